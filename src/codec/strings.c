/*
 * Byte strings, stored end to end.  A string is found from the anchor before it and the sizes of
 * the strings between, which takes far less room than an offset for each.
 */
#include "postgres.h"

#include "varatt.h"
#include "utils/memutils.h"

#include "src/codec/strings.h"
#include "src/codec/zstd_blocks.h"

#define ANCHOR_ROWS 32
#define BLOCK_ROWS 1024

/* A wider gap between chosen rows is jumped rather than summed over. */
#define MAX_GAP (4 * ANCHOR_ROWS)

/* Symbols pay for much short text, and zstd for long. */
#define MIN_SYMBOLS_TOTAL (4 * sizeof(TdSymbolTable))
#define MAX_SYMBOLS_AVERAGE 200
#define MAX_SYMBOLS_STRING 4000
#define MAX_CODES (2 * MAX_SYMBOLS_STRING)

/* Short strings are copied in one move of this size. */
#define SHORT_COPY TD_SOURCE_SLACK

/* Rows near one another, and where their strings are. */
typedef struct Block
{
	TdRows rows;
	uint32 origin; /* the row of offsets[0] */
	uint32 offsets[BLOCK_ROWS + 1];
} Block;

/* The part of the data that lies in the current page, less the slack. */
typedef struct Window
{
	const uint8 *bytes;
	uint32 start;
	int64 end;
} Window;

static uint32
anchor_count(uint32 count)
{
	return (count + ANCHOR_ROWS - 1) / ANCHOR_ROWS;
}

static bool
write_symbols(StringInfo out, const TdBytes *strings, uint32 count, uint64 total, int64 *sizes)
{
	TdSymbolEncoder *encoder = td_symbols_train(strings, count, total);
	int start = out->len;

	appendBinaryStringInfo(out, (const char *) td_symbols_table(encoder), sizeof(TdSymbolTable));
	for (uint32 i = 0; i < count; i++)
	{
		__builtin_prefetch(strings[Min(i + 4, count - 1)].data);
		sizes[i] = td_symbols_compress(encoder, strings[i], td_word_reserve(out, (Size) MAX_CODES));
		out->len += (int) sizes[i];
	}
	pfree(encoder);
	if ((uint64) (out->len - start) < total / 8 * 7)
		return true;
	out->len = start;
	return false;
}

static TdStringEncoding
write_data(StringInfo out, const TdBytes *strings, uint32 count, TdEffort effort, int64 *sizes)
{
	uint64 total = 0;
	uint32 longest = 0;
	int start = out->len;

	for (uint32 i = 0; i < count; i++)
	{
		total += strings[i].size;
		longest = Max(longest, strings[i].size);
	}

	bool is_long = longest > MAX_SYMBOLS_STRING || total / count > MAX_SYMBOLS_AVERAGE;

	if (effort == TD_EFFORT_AUTO && !is_long && total >= MIN_SYMBOLS_TOTAL &&
		write_symbols(out, strings, count, total, sizes))
		return TD_STRINGS_SYMBOLS;
	td_word_reserve(out, total);
	for (uint32 i = 0; i < count; i++)
	{
		memcpy(out->data + out->len, strings[i].data, strings[i].size);
		out->len += (int) strings[i].size;
		sizes[i] = strings[i].size;
	}
	if (effort == TD_EFFORT_AUTO && is_long &&
		td_zstd_compress_tail(out, start, TD_ZSTD_SMALL_BLOCK))
		return TD_STRINGS_ZSTD;
	return TD_STRINGS_PLAIN;
}

void
td_strings_encode(StringInfo out, const TdBytes *strings, uint32 count, TdEffort effort)
{
	int64 *sizes = palloc(sizeof(int64) * (count + anchor_count(count)));
	int64 *anchors = sizes + count;
	int header = out->len;
	int64 offset = 0;

	appendStringInfoSpaces(out, 1 + sizeof(uint32));

	TdStringEncoding encoding = write_data(out, strings, count, effort, sizes);
	uint32 data_size = out->len - header - 1 - sizeof(uint32);

	out->data[header] = (char) encoding;
	memcpy(out->data + header + 1, &data_size, sizeof(data_size));
	for (uint32 i = 0; i < count; i++)
	{
		if (i % ANCHOR_ROWS == 0)
			anchors[i / ANCHOR_ROWS] = offset;
		offset += sizes[i];
	}
	td_packed_encode(out, anchors, anchor_count(count));
	td_packed_encode(out, sizes, count);
	pfree(sizes);
}

void
td_strings_open(TdStrings *strings, TdSlice *input, uint32 count)
{
	uint8 encoding;
	uint32 data_size;

	td_slice_read(input, &encoding, sizeof(encoding));
	td_slice_read(input, &data_size, sizeof(data_size));
	*strings = (TdStrings){.encoding = encoding, .data = td_slice_take(input, data_size)};
	if (encoding == TD_STRINGS_SYMBOLS)
	{
		strings->symbols = palloc(sizeof(TdSymbolTable));
		td_symbols_read(strings->symbols, &strings->data);
	}
	else if (encoding == TD_STRINGS_ZSTD)
		strings->data = td_zstd_open(&strings->data);
	else if (encoding != TD_STRINGS_PLAIN)
		td_source_corrupt(input->source, "strings have an unknown encoding");
	td_packed_open(&strings->anchors, input, anchor_count(count));
	td_packed_open(&strings->sizes, input, count);
}

/* Takes as many of the rows as one block can.  The offsets then ascend and lie in the data. */
static void
locate_block(const TdStrings *strings, TdRows rows, Block *block)
{
	uint32 anchor = td_rows_at(rows, 0) / ANCHOR_ROWS;
	uint32 origin = anchor * ANCHOR_ROWS;
	uint32 taken = 1;

	if (rows.selection == NULL)
		taken = origin + BLOCK_ROWS - rows.first;
	else
		while (taken < rows.count && td_rows_at(rows, taken) < origin + BLOCK_ROWS &&
			   rows.selection[taken] - rows.selection[taken - 1] <= MAX_GAP)
			taken++;
	block->rows = td_rows_part(rows, 0, taken);
	block->origin = origin;

	uint32 span = td_rows_at(block->rows, block->rows.count - 1) - origin + 1;
	uint64 offset = (uint32) td_packed_get(&strings->anchors, anchor);

	block->offsets[0] = (uint32) offset;
	td_packed_decode(&strings->sizes, td_rows_range(origin, span), sizeof(uint32),
					 block->offsets + 1);
	for (uint32 i = 1; i <= span; i++)
	{
		offset += block->offsets[i];
		block->offsets[i] = (uint32) offset;
	}
	if (offset > strings->data.size)
		td_source_corrupt(strings->data.source, "a string lies outside its column");
}

/* Returns the bytes, followed by slack, or NULL if they come too near the end of a page. */
static inline const uint8 *
find_in_window(const TdStrings *strings, Window *window, uint32 start, uint32 end)
{
	if (unlikely(end > window->end))
	{
		uint32 available;

		if (start == end)
			return NULL;
		window->bytes = td_slice_window(strings->data, start, &available);
		window->start = start;
		window->end = (int64) start + available - TD_SOURCE_SLACK;
		if (end > window->end)
		{
			window->end = -1;
			return NULL;
		}
	}
	return window->bytes + (start - window->start);
}

static pg_noinline uint32
decode_across_pages(const TdStrings *strings, uint32 start, uint32 size, uint8 *out)
{
	uint8 codes[MAX_CODES + TD_SOURCE_SLACK];

	if (strings->symbols == NULL)
	{
		td_slice_copy(strings->data, start, size, out);
		return size;
	}
	if (size > MAX_CODES)
		td_source_corrupt(strings->data.source, "a compressed string is too long");
	return td_symbols_expand(strings->symbols, td_slice_view(strings->data, start, size, codes),
							 size, out);
}

static uint8 *
allocate_block(const TdStrings *strings, const Block *block, TdStringPlacement placement)
{
	uint64 size = 0;

	for (uint32 i = 0; i < block->rows.count; i++)
	{
		const uint32 *bounds = &block->offsets[td_rows_at(block->rows, i) - block->origin];

		size += bounds[1] - bounds[0];
	}
	if (strings->symbols)
		size *= TD_SYMBOL_MAX_SIZE;
	size += (uint64) block->rows.count * (VARHDRSZ + placement.align) + placement.skew +
			TD_SOURCE_SLACK;
	if (!AllocSizeIsValid(size))
		td_source_corrupt(strings->data.source, "strings are too long");
	return (uint8 *) palloc(size) + placement.skew;
}

static void
decode_block(const TdStrings *strings, const Block *block, TdStringPlacement placement, Datum *out)
{
	const TdSymbolTable *symbols = strings->symbols;
	uint8 *next = allocate_block(strings, block, placement);
	Window window = {NULL, 0, -1};

	for (uint32 i = 0; i < block->rows.count; i++)
	{
		const uint32 *bounds = &block->offsets[td_rows_at(block->rows, i) - block->origin];
		const uint8 *bytes = find_in_window(strings, &window, bounds[0], bounds[1]);
		uint32 size = bounds[1] - bounds[0];

		if (unlikely(bytes == NULL))
			size = decode_across_pages(strings, bounds[0], size, next + VARHDRSZ);
		else if (symbols)
			size = td_symbols_expand(symbols, bytes, size, next + VARHDRSZ);
		else if (size <= SHORT_COPY)
			memcpy(next + VARHDRSZ, bytes, SHORT_COPY);
		else
			memcpy(next + VARHDRSZ, bytes, size);
		SET_VARSIZE(next, VARHDRSZ + size);
		out[i] = PointerGetDatum(next);
		next += TYPEALIGN(placement.align, VARHDRSZ + size);
	}
}

void
td_strings_decode(const TdStrings *strings, TdRows rows, TdStringPlacement placement, Datum *out)
{
	Block block;

	for (uint32 done = 0; done < rows.count; done += block.rows.count)
	{
		locate_block(strings, td_rows_part(rows, done, rows.count), &block);
		decode_block(strings, &block, placement, out + done);
	}
}

const char *
td_strings_encoding_name(const TdStrings *strings)
{
	if (strings->encoding == TD_STRINGS_SYMBOLS)
		return "symbol table";
	return strings->encoding == TD_STRINGS_ZSTD ? "zstd" : "plain";
}
