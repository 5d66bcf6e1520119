/*
 * The keys that a load has seen, as a Bloom filter of a fixed size.
 */
#ifndef TD_CLI_SEEN_H
#define TD_CLI_SEEN_H

#include "src/cli/record.h"
#include "src/cli/table.h"

/* Starts as zeros. */
typedef struct TdSeenKeys
{
	uint64_t *words;
	int64_t count;
} TdSeenKeys;

/*
 * Adds a value that td_screen_value() finds good to the hash of a key, which starts at 0.  Returns
 * false if an equal value, spelled otherwise, might give another hash.
 */
extern bool td_seen_hash(int64_t *hash, const TdColumn *column, TdValue value);

/* Starts fetching what td_seen_add() will read. */
extern void td_seen_prefetch(TdSeenKeys *seen, int64_t hash);

/* Notes a key, and says whether it may have been noted before.  A yes is rarely wrong. */
extern bool td_seen_add(TdSeenKeys *seen, int64_t hash);

/* Whether it holds so many keys that wrong answers are getting common. */
extern bool td_seen_is_full(const TdSeenKeys *seen);

/* Forgets all keys, and frees the memory. */
extern void td_seen_clear(TdSeenKeys *seen);

#endif
