/*
 * A sieve summarizes the keys of a join's build side, so that a scan can drop rows that cannot
 * match, and whole containers and partitions, before it decodes anything else.
 *
 * It holds words: the cells of an integer key (TdKeyOps.integer), or else td_key_hash() of that one
 * key column.  Integers in a narrow range get an exact bitmap, anything else a Bloom filter.  A
 * sieve is one piece of memory without pointers, so it can be shared.  Null keys never pass.
 */
#ifndef TD_VECTOR_SIEVE_H
#define TD_VECTOR_SIEVE_H

#include "port/atomics.h"

#include "src/vector/vector.h"

typedef struct TdSieve
{
	int64 min;
	int64 max;
	bool exact; /* bit (word - min) says whether the word was added */
	int shift;	/* of a Bloom filter: hash >> shift picks the 64-bit block */
	uint64 blocks;
	pg_atomic_uint64 bits[FLEXIBLE_ARRAY_MEMBER];
} TdSieve;

/*
 * For at most `count` words between min and max; for hashes pass PG_INT64_MIN and PG_INT64_MAX, and
 * for no words min > max.  The size is at most 1 MB or four bytes a word, whichever is more.
 */
extern Size td_sieve_size(uint64 count, int64 min, int64 max);
extern void td_sieve_init(TdSieve *sieve, uint64 count, int64 min, int64 max);

/* Several processes may add at once.  `nulls` may be NULL. */
extern void td_sieve_add(TdSieve *sieve, const int64 *words, const bool *nulls, int count);

/*
 * Lists the positions of those among up to a batch of words that may have been added, and returns
 * how many.  `positions` needs room for count + 8.
 */
extern int td_sieve_select(const TdSieve *sieve, const int64 *words, int count, TdRow *positions);

/* The same as a flag for each word. */
extern const bool *td_sieve_flags(const TdSieve *sieve, const int64 *words, int count,
								  TdArena *arena);

/* Whether any word from min to max may have been added. */
extern bool td_sieve_overlaps(const TdSieve *sieve, int64 min, int64 max);

#endif
