/*
 * What both sides of a join work out from the plan, and the state that they share.
 */
#ifndef TD_EXEC_JOIN_SHAPE_H
#define TD_EXEC_JOIN_SHAPE_H

#include "src/exec/operator.h"
#include "src/exec/pages.h"

/* A right row starts with this, and its flags follow at once. */
typedef struct TdJoinRow
{
	union
	{
		uint64 hash;			/* until it is inserted; not set if the key is one integer */
		struct TdJoinRow *next; /* in its chain */
	};
	bool matched;
} TdJoinRow;

/* Finds the chain of rows that may have a key. */
typedef struct TdJoinTable
{
	pg_atomic_uint64 *slots;
	uint64 size;
	bool direct; /* the slot is the integer key minus `low`, and its chain has only that key */
	int64 low;
	int shift;		 /* otherwise, the slot is the hash shifted right */
	bool duplicates; /* two rows have one key */
} TdJoinTable;

typedef struct TdJoinKeyState
{
	int64 min; /* of an integer key */
	int64 max;
	TdSieve *sieve;
} TdJoinKeyState;

/* The shared state of a join spool.  The lock guards the counts and ranges while it is filled. */
typedef struct TdJoinState
{
	slock_t lock;
	int64 rows_seen; /* with those that were dropped for a null key */
	bool saw_null_key;
	TdJoinKeyState *keys;
	bool *has_nulls;

	TdPageList *rows;
	TdPage **pages;
	TdJoinTable table;
	struct TdJoinDictionary **dictionaries; /* for each stored column, or NULL */

	/* Once it is set, both sides go to partitions on disk, by the low bits of their hash. */
	bool spilled;
	int partition_bits;
	TdPageList *right_partitions;
	TdPageList *left_partitions;
	bool *left_has_nulls;
} TdJoinState;

typedef struct TdJoinShape
{
	TdJoinState *state;
	TdMemory *memory;
	const TdProbe *probe; /* with Params, so only for its form */
	bool keeps_unmatched_right;
	bool marks_right;

	int key_count;
	TdKeyOps **keys;
	bool *nulls_equal;
	bool one_integer; /* the only key is an integer, and nulls do not match */

	List *left_columns;
	int left_width;
	int right_width;
	Bitmapset *residual_columns; /* numbered from 0, the right after the left */
	Bitmapset *used_columns;	 /* by the residual or the outputs */

	TdRowLayout *layout; /* of right rows: the keys, and then the other columns that are used */
	int *stored_at;		 /* for each right column, its place in the layout, or -1 */
	int *codes_at;		 /* for each stored column, the offset of its dictionary code, or 0 */
	uint64 *dictionary_ids;
} TdJoinShape;

/* In the current memory context.  The spool's site has no shared state while it is being created.
 */
extern TdJoinShape *td_join_shape(const TdSite *site);

/* The cells and, if hashes is not NULL, the hashes of a batch's keys. */
extern TdCells *td_join_key_cells(const TdJoinShape *shape, const TdVector *const *keys, int count,
								  uint64 *hashes, TdArena *arena);

/* Flags the rows that a null key keeps from matching; NULL if there are none. */
extern const bool *td_join_null_keys(const TdJoinShape *shape, const TdCells *keys, int count,
									 TdArena *arena);

/* The hash of a right row that has not been inserted. */
static inline uint64
td_join_row_hash(const TdJoinShape *shape, const char *row)
{
	return shape->one_integer ? td_hash_word(*(const uint64 *) (row + shape->layout->offsets[0]))
							  : ((const TdJoinRow *) row)->hash;
}

#endif
