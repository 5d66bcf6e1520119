/*
 * Learning a symbol table, and compressing with it.
 *
 * Each round compresses a sample with the current table, counts symbols and adjacent pairs, and
 * keeps those symbols and joined pairs that would cover the most bytes.
 */
#include "postgres.h"

#include "src/codec/symbols.h"

#define ROUNDS 6
#define SAMPLE_SIZE (24 * 1024)
#define MAX_SAMPLED_STRING 512
#define LONG_SLOT_BITS 11
#define CANDIDATE_SLOT_BITS 16

/* A match is a code, with the number of bytes it covers above it. */
#define MATCH(code, size) ((uint16) ((size) << 8 | (code)))
#define MATCH_CODE(match) ((uint8) (match))
#define MATCH_SIZE(match) ((uint32) (match) >> 8)

/* A symbol of 3 bytes or more.  Of those that start alike, only one can be kept. */
typedef struct LongSlot
{
	uint64 word;
	uint32 match;
	uint32 unused_bits;
} LongSlot;

struct TdSymbolEncoder
{
	TdSymbolTable table;
	LongSlot longs[1 << LONG_SLOT_BITS];
	uint16 singles[1 << 8];
	uint16 pairs[1 << 16]; /* the best match of at most two bytes */
};

typedef struct Candidate
{
	uint64 word;
	uint32 size;
	uint32 gain;
} Candidate;

/* The sample gives at most two candidates a byte, and few of them are distinct. */
typedef struct Tally
{
	uint32 count;
	uint16 slots[1 << CANDIDATE_SLOT_BITS];
	Candidate candidates[1 << (CANDIDATE_SLOT_BITS - 1)];
} Tally;

static inline int
compare_candidates(const Candidate *a, const Candidate *b)
{
	if (a->gain != b->gain)
		return a->gain > b->gain ? -1 : 1;
	if (a->word != b->word)
		return a->word > b->word ? -1 : 1;
	return (int) b->size - (int) a->size;
}

#define ST_SORT sort_candidates
#define ST_ELEMENT_TYPE Candidate
#define ST_COMPARE(a, b) compare_candidates(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static inline uint32
long_slot(uint64 word)
{
	return ((uint32) word << 8) * 0x9E3779B1U >> (32 - LONG_SLOT_BITS);
}

/* Written with masks, since which kind of symbol matches is unpredictable. */
static inline uint32
find_match(const TdSymbolEncoder *encoder, uint64 word, uint32 remaining)
{
	const LongSlot *slot = &encoder->longs[long_slot(word)];
	uint32 brief = remaining > 1 ? encoder->pairs[(uint16) word] : encoder->singles[(uint8) word];
	uint32 found =
		((word ^ slot->word) << slot->unused_bits == 0) & (MATCH_SIZE(slot->match) - 1 < remaining);

	return brief ^ ((brief ^ slot->match) & -found);
}

static void
count_candidate(Tally *tally, uint64 word, uint32 size)
{
	uint64 slot = ((word + size) * UINT64CONST(0x9E3779B97F4A7C15)) >> (64 - CANDIDATE_SLOT_BITS);

	for (; tally->slots[slot] != 0; slot = (slot + 1) & td_word_mask(CANDIDATE_SLOT_BITS))
	{
		Candidate *candidate = &tally->candidates[tally->slots[slot] - 1];

		if (candidate->word == word && candidate->size == size)
		{
			/* A single byte counts for more, since without it an escape doubles its size. */
			candidate->gain += size == 1 ? 4 : size;
			return;
		}
	}
	if (tally->count < lengthof(tally->candidates))
	{
		tally->candidates[tally->count++] = (Candidate){word, size, 0};
		tally->slots[slot] = (uint16) tally->count;
	}
}

static void
count_string(Tally *tally, const TdSymbolEncoder *encoder, TdBytes string, bool join)
{
	uint32 previous = 0;

	for (uint32 at = 0; at < string.size; at += previous)
	{
		uint64 word = td_word_load(string.data + at);
		uint32 size = MATCH_SIZE(find_match(encoder, word, string.size - at));

		count_candidate(tally, word & td_word_mask(8 * (int) size), size);
		if (join && previous > 0 && previous < TD_SYMBOL_MAX_SIZE)
		{
			uint32 joined = Min(previous + size, TD_SYMBOL_MAX_SIZE);

			word = td_word_load(string.data + at - previous);
			count_candidate(tally, word & td_word_mask(8 * (int) joined), joined);
		}
		previous = size;
	}
}

static void
fill_table(TdSymbolEncoder *encoder, const Candidate *candidates, uint32 count)
{
	TdSymbolTable *table = &encoder->table;
	int code = 0;

	memset(encoder, 0, offsetof(TdSymbolEncoder, singles));
	for (size_t byte = 0; byte < lengthof(encoder->singles); byte++)
		encoder->singles[byte] = MATCH(TD_SYMBOL_ESCAPE, 1);
	for (uint32 i = 0; i < count && code < TD_SYMBOL_ESCAPE; i++)
	{
		const Candidate *next = &candidates[i];
		LongSlot *slot = &encoder->longs[long_slot(next->word)];

		if (next->size > 2 && slot->match != 0)
			continue;
		if (next->size > 2)
			*slot = (LongSlot){next->word, MATCH(code, next->size), 64 - 8 * next->size};
		else if (next->size == 1)
			encoder->singles[next->word] = MATCH(code, 1);
		td_word_store(table->bytes[code], next->word);
		table->sizes[code++] = (uint8) next->size;
	}
	for (size_t at = 0; at < lengthof(encoder->pairs); at += lengthof(encoder->singles))
		memcpy(&encoder->pairs[at], encoder->singles, sizeof(encoder->singles));
	while (code-- > 0)
		if (table->sizes[code] == 2)
			encoder->pairs[td_word_load(table->bytes[code])] = MATCH(code, 2);
}

/* Drops the candidates that were seen only once, and puts the best first. */
static uint32
rank_candidates(Tally *tally)
{
	uint32 kept = 0;

	for (uint32 i = 0; i < tally->count; i++)
		if (tally->candidates[i].gain > 0)
			tally->candidates[kept++] = tally->candidates[i];
	sort_candidates(tally->candidates, kept);
	return kept;
}

TdSymbolEncoder *
td_symbols_train(const TdBytes *strings, uint32 count, uint64 total_size)
{
	TdSymbolEncoder *encoder = palloc(sizeof(TdSymbolEncoder));
	Tally *tally = palloc(sizeof(Tally));
	uint32 stride = (uint32) (total_size / (uint64) SAMPLE_SIZE) + 1;

	fill_table(encoder, NULL, 0);
	for (uint32 round = 1; round <= ROUNDS; round++)
	{
		memset(tally, 0, offsetof(Tally, candidates));
		for (uint32 i = round % stride; i < count; i += stride)
		{
			TdBytes sample = {strings[i].data, Min(strings[i].size, MAX_SAMPLED_STRING)};

			count_string(tally, encoder, sample, round < ROUNDS);
		}
		fill_table(encoder, tally->candidates, rank_candidates(tally));
	}
	pfree(tally);
	return encoder;
}

const TdSymbolTable *
td_symbols_table(const TdSymbolEncoder *encoder)
{
	return &encoder->table;
}

uint32
td_symbols_compress(const TdSymbolEncoder *encoder, TdBytes string, uint8 *out)
{
	uint32 size = 0;

	for (uint32 at = 0; at < string.size;)
	{
		uint64 word = td_word_load(string.data + at);
		uint32 match = find_match(encoder, word, string.size - at);

		out[size] = MATCH_CODE(match);
		out[size + 1] = (uint8) word;
		size += 1 + (MATCH_CODE(match) == TD_SYMBOL_ESCAPE);
		at += MATCH_SIZE(match);
	}
	return size;
}

void
td_symbols_read(TdSymbolTable *table, TdSlice *input)
{
	uint8 longest = 0;

	td_slice_read(input, table, sizeof(*table));
	for (size_t code = 0; code < lengthof(table->sizes); code++)
		longest = Max(longest, table->sizes[code]);
	if (longest > TD_SYMBOL_MAX_SIZE)
		td_source_corrupt(input->source, "a symbol is too long");
}
