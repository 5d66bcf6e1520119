/*
 * A sequence of 1 to 65,536 integers, in whichever encoding suits it.
 */
#ifndef TD_CODEC_INTEGERS_H
#define TD_CODEC_INTEGERS_H

#include "src/codec/effort.h"
#include "src/codec/runs.h"

/* These numbers are on disk. */
typedef enum TdIntegerEncoding
{
	TD_INTEGERS_PACKED = 1,
	TD_INTEGERS_RUNS = 2,
	TD_INTEGERS_DICTIONARY = 3
} TdIntegerEncoding;

typedef struct TdIntegers
{
	TdIntegerEncoding encoding;
	TdPacked packed; /* the values, or the dictionary's codes */
	TdRuns *runs;
	uint32 entry_count; /* 0 without a dictionary */
	TdPacked entries;	/* in ascending order */
	int64 *dictionary;	/* the entries, once they are decoded */
	MemoryContext context;
} TdIntegers;

/* The size is that of a plain value, from 1 to 8 bytes. */
extern void td_integers_encode(StringInfo out, const int64 *values, uint32 rows, int size,
							   TdEffort effort);

/* Either may allocate, then and later, in the context that is current now. */
extern void td_integers_open(TdIntegers *integers, TdSlice *input, uint32 rows);
extern void td_integers_constant(TdIntegers *integers, int64 value);

/* Decodes into integers of 1, 2, 4 or 8 bytes, dropping the high bits. */
extern void td_integers_decode(TdIntegers *integers, TdRows rows, int size, void *out);
extern int64 td_integers_get(TdIntegers *integers, uint32 row);

/* Clears bit i (bit i % 64 of word i / 64) unless i < count and row first + i is in range. */
extern void td_integers_between(TdIntegers *integers, uint32 first, uint32 count, int64 low,
								int64 high, uint64 *bits);

/* For a dictionary only. */
extern const int64 *td_integers_dictionary(TdIntegers *integers);
extern void td_integers_codes(TdIntegers *integers, TdRows rows, uint16 *out);

/* Reports corruption unless every code is below the limit. */
extern void td_integers_check_codes(TdSource *source, const uint16 *codes, uint32 count,
									uint32 limit);

extern const char *td_integers_encoding_name(const TdIntegers *integers);

#endif
