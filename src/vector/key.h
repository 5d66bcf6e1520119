/*
 * Hashing, equality and ordering of one key column, for joins, groups and sorts.
 *
 * Keys and orders are local to a process and live in the memory context current at their creation.
 * Hashes agree between the processes of a query, and are never stored on disk beyond it.
 */
#ifndef TD_VECTOR_KEY_H
#define TD_VECTOR_KEY_H

#include "src/vector/cell.h"

typedef struct TdKeyOps
{
	TdType type;  /* make the cells of both sides with this */
	bool bitwise; /* values are equal only when their cells are identical */
	bool integer; /* bitwise, and the cells are int64s: ranges and direct addressing work */
	struct TdKeyMethod *method;
} TdKeyOps;

/* Whether td_key_create() takes this equality operator: it must be hashable. */
extern bool td_key_supported(Oid equality, Oid left_type, Oid right_type);

/* For grouping, pass the same type twice. */
extern TdKeyOps *td_key_create(Oid equality, Oid collation, const TdType *left,
							   const TdType *right);

/*
 * Hashes a vector of either side into hashes[], or with `combine` mixes it into what is there.  All
 * 64 bits are good.  Nulls hash alike.  Each dictionary entry is hashed once.
 */
extern void td_key_hash(TdKeyOps *key, const TdVector *vector, bool combine, uint64 *hashes,
						TdArena *arena);

extern bool td_key_equal_slow(const TdKeyOps *key, const void *a, const void *b);

/* Compares two non-null cells.  Unless key->bitwise a mismatch is slow: compare hashes first. */
static inline bool
td_key_equal(const TdKeyOps *key, const void *a, const void *b)
{
	if (key->type.cell_size == 8 ? *(const uint64 *) a == *(const uint64 *) b
								 : td_text_identical(a, b))
		return true;
	return !key->bitwise && td_key_equal_slow(key, a, b);
}

/* What td_key_hash() gives for a non-null cell of an integer key. */
static inline uint64
td_hash_word(uint64 word)
{
	word *= UINT64CONST(0x9e3779b97f4a7c15);
	word ^= word >> 32;
	word *= UINT64CONST(0xd6e8feb86659fd93);
	return word ^ (word >> 32);
}

/* How td_key_hash() mixes a further column's hash in. */
static inline uint64
td_hash_combine(uint64 so_far, uint64 next)
{
	return (so_far ^ (so_far >> 29)) * UINT64CONST(0xbf58476d1ce4e5b9) + next;
}

typedef struct TdOrder
{
	TdType type;
	bool descending;
	bool integer; /* the cells compare as int64s, in reverse if descending */
	bool exact;	  /* equal prefixes mean equal values: see td_order_prefixes() */
	struct TdOrderMethod *method;
} TdOrder;

/* `ordering` is the < or > of a btree operator family, as in a SortGroupClause or aggsortop. */
extern TdOrder *td_order_create(Oid ordering, Oid collation, const TdType *type);

/* Negative when non-null cell a comes before b under the operator, zero when they tie. */
extern int td_order_compare(const TdOrder *order, const void *a, const void *b);

#define TD_ORDER_DEPTH 8

/*
 * A word of the normalized key of each cell.  Of two values whose words agree at all lesser depths,
 * the one with the smaller word comes earlier.  Equal words decide nothing unless order->exact.
 * Where td_order_has_prefix() is false, all words are zero.
 */
extern void td_order_prefixes(const TdOrder *order, const void *cells, int count, int depth,
							  uint64 *prefixes);
extern bool td_order_has_prefix(const TdOrder *order, int depth);

#endif
