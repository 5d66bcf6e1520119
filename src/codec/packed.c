/*
 * Frame of reference over paged bytes: runs the kernels of bitpack.c in place on each page, and
 * on a small copy where codes straddle two.
 */
#include "postgres.h"

#include "src/codec/packed.h"
#include "src/codec/simd.h"

/* The width, the base and the step. */
#define HEADER_SIZE (1 + 2 * sizeof(uint64))

/* Bytes copied to get over a page's end; at least eight codes of any width. */
#define BRIDGE_SIZE 96

/* Consecutive codes in contiguous memory. */
typedef struct Span
{
	const uint8 *bytes;
	int bit;
	uint32 count;
	uint8 bridge[BRIDGE_SIZE + 1 + TD_SOURCE_SLACK];
} Span;

static TD_KERNEL void
find_bounds(const int64 *values, uint32 count, int64 *min, int64 *max)
{
	int64 least = values[0];
	int64 greatest = values[0];

	for (uint32 i = 1; i < count; i++)
	{
		least = Min(least, values[i]);
		greatest = Max(greatest, values[i]);
	}
	*min = least;
	*max = greatest;
}

void
td_packed_bounds(const int64 *values, uint32 count, int64 *min, int64 *max)
{
	find_bounds(values, count, min, max);
}

TdFrame
td_packed_frame(const int64 *values, uint32 count)
{
	int64 min = 0;
	int64 max = 0;

	if (count > 0)
		find_bounds(values, count, &min, &max);
	if (min == max)
		return (TdFrame){(uint64) min, 1, 0};

	uint64 range = (uint64) max - (uint64) min;
	uint64 step = range;

	for (uint32 i = 0; i < count && step > 1; i++)
		for (uint64 rest = ((uint64) values[i] - (uint64) min) % step; rest != 0;)
		{
			uint64 next = step % rest;

			step = rest;
			rest = next;
		}

	int width = td_word_width(range / step);

	return (TdFrame){(uint64) min, step, width > TD_BITPACK_MAX_WIDTH ? 64 : width};
}

Size
td_packed_size(int width, uint32 count)
{
	return HEADER_SIZE + ((Size) count * width + 7) / 8;
}

void
td_packed_write(StringInfo out, const TdFrame *frame, const int64 *values, uint32 count)
{
	Size size = td_packed_size(frame->width, count);
	uint8 *header = td_word_reserve(out, size);

	header[0] = (uint8) frame->width;
	td_word_store(header + 1, frame->base);
	td_word_store(header + 1 + sizeof(uint64), frame->step);
	td_bitpack_pack(frame, values, count, header + HEADER_SIZE);
	out->len += (int) size;
}

void
td_packed_encode(StringInfo out, const int64 *values, uint32 count)
{
	TdFrame frame = td_packed_frame(values, count);

	td_packed_write(out, &frame, values, count);
}

void
td_packed_open(TdPacked *packed, TdSlice *input, uint32 count)
{
	uint8 header[HEADER_SIZE];

	td_slice_read(input, header, HEADER_SIZE);

	TdFrame frame = {td_word_load(header + 1), td_word_load(header + 1 + sizeof(uint64)),
					 header[0]};

	if ((frame.width > TD_BITPACK_MAX_WIDTH && frame.width != 64) || frame.step == 0)
		td_source_corrupt(input->source, "packed integers have an invalid frame");
	packed->frame = frame;
	packed->bits = td_slice_take(input, td_packed_size(frame.width, count) - HEADER_SIZE);
}

/* Finds all of the wanted codes from the row on, or a positive multiple of eight of them. */
static void
find_span(const TdPacked *packed, uint32 row, uint32 wanted, Span *span)
{
	uint32 width = packed->frame.width;
	uint64 bit = (uint64) row * width;
	uint32 available;

	span->bit = (int) (bit % 8);
	span->bytes = td_slice_window(packed->bits, bit / 8, &available);
	if (available >= (uint64) wanted * width / 8 + TD_SOURCE_SLACK)
		span->count = wanted;
	else if (available >= width + TD_SOURCE_SLACK)
		span->count = Min((available - TD_SOURCE_SLACK) / width * 8, wanted);
	else
	{
		span->count = Min(BRIDGE_SIZE / width * 8, wanted);
		span->bytes = td_slice_view(packed->bits, bit / 8,
									(span->bit + span->count * width + 7) / 8, span->bridge);
	}
}

int64
td_packed_get(const TdPacked *packed, uint32 row)
{
	const TdFrame *frame = &packed->frame;
	Span span;

	if (frame->width == 0)
		return (int64) frame->base;
	find_span(packed, row, 1, &span);

	uint64 code = (td_word_load(span.bytes) >> span.bit) & td_word_mask(frame->width);

	return (int64) (frame->base + code * frame->step);
}

static void
decode_range(const TdPacked *packed, uint32 first, uint32 count, int size, char *out)
{
	Span span;

	for (uint32 done = 0; done < count; done += span.count)
	{
		find_span(packed, first + done, count - done, &span);
		td_bitpack_unpack(&packed->frame, span.bytes, span.bit, span.count, size,
						  out + (Size) done * size);
	}
}

static pg_attribute_always_inline void
gather(const TdPacked *packed, TdRows rows, int size, void *out)
{
	TdFrame frame = packed->frame;
	uint64 mask = td_word_mask(frame.width);
	uint32 last = rows.selection[rows.count - 1];
	Span span;

	for (uint32 i = 0; i < rows.count;)
	{
		uint32 start = rows.selection[i];

		find_span(packed, rows.first + start, last - start + 1, &span);

		const uint8 *bytes = span.bytes;
		uint32 origin = span.bit - start * frame.width;
		uint32 end = start + span.count;

		for (; i < rows.count && rows.selection[i] < end; i++)
		{
			uint32 bit = origin + rows.selection[i] * (uint32) frame.width;
			uint64 code = (td_word_load(bytes + bit / 8) >> (bit % 8)) & mask;

			td_bitpack_put(out, size, i, frame.base + code * frame.step);
		}
	}
}

static pg_attribute_always_inline void
decode_sized(const TdPacked *packed, TdRows rows, int size, void *out)
{
	uint64 base = packed->frame.base;

	if (packed->frame.width == 0)
		for (uint32 i = 0; i < rows.count; i++)
			td_bitpack_put(out, size, i, base);
	else if (rows.selection == NULL)
		decode_range(packed, rows.first, rows.count, size, out);
	else if (rows.count > 0)
		gather(packed, rows, size, out);
}

static TD_KERNEL void
decode_packed(const TdPacked *packed, TdRows rows, int size, void *out)
{
	if (size == sizeof(int64))
		decode_sized(packed, rows, sizeof(int64), out);
	else if (size == sizeof(int32))
		decode_sized(packed, rows, sizeof(int32), out);
	else if (size == sizeof(int16))
		decode_sized(packed, rows, sizeof(int16), out);
	else
		decode_sized(packed, rows, sizeof(int8), out);
}

void
td_packed_decode(const TdPacked *packed, TdRows rows, int size, void *out)
{
	decode_packed(packed, rows, size, out);
}

void
td_packed_between(const TdPacked *packed, uint32 first, uint32 count, int64 low, int64 high,
				  uint8 *out)
{
	const TdFrame *frame = &packed->frame;
	int64 base = (int64) frame->base;
	uint64 mask = td_word_mask(frame->width);
	uint64 low_code = low <= base ? 0 : ((uint64) low - frame->base - 1) / frame->step + 1;
	uint64 high_code = Min(((uint64) high - frame->base) / frame->step, mask);
	Span span;

	if (high < base || low_code > high_code)
		memset(out, 0, (count + 7) / 8);
	else if (low_code == 0 && high_code == mask)
		memset(out, 0xFF, (count + 7) / 8);
	else
		for (uint32 done = 0; done < count; done += span.count)
		{
			find_span(packed, first + done, count - done, &span);
			td_bitpack_between(frame->width, span.bytes, span.bit, span.count, low_code, high_code,
							   out + done / 8);
		}
}
