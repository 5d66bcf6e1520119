/*
 * The sort keys of rows, and sorting rows that are in memory.
 */
#ifndef TD_EXEC_SORT_KEYS_H
#define TD_EXEC_SORT_KEYS_H

#include "src/exec/layout.h"
#include "src/step/step.h"

typedef struct TdRowKey
{
	int column; /* from 0 */
	int flag;	/* where its null flag and its cell are in a row */
	int offset;
	bool nulls_first;
	TdOrder *order;
} TdRowKey;

typedef struct TdRowKeys
{
	const TdRowLayout *layout;
	int count;
	TdRowKey keys[FLEXIBLE_ARRAY_MEMBER];
} TdRowKeys;

typedef struct TdSortEntry
{
	uint64 word;
	char *row;
} TdSortEntry;

/* From a list of TdSortKey. */
extern TdRowKeys *td_keys_create(const TdRowLayout *layout, List *keys);

/* Whether two rows have the same cell for a key.  That of a null is zero. */
static inline bool
td_keys_identical(const TdRowKey *key, const char *a, const char *b)
{
	if (key->order->type.cell_size == sizeof(TdText))
		return td_text_identical((const TdText *) (a + key->offset),
								 (const TdText *) (b + key->offset));
	return *(const uint64 *) (a + key->offset) == *(const uint64 *) (b + key->offset);
}

/* Compares two rows by the keys from `first` up to `end`. */
static inline int
td_keys_compare(const TdRowKeys *keys, int first, int end, const char *a, const char *b)
{
	for (const TdRowKey *key = &keys->keys[first]; key < &keys->keys[end]; key++)
	{
		int order;

		if (a[key->flag] | b[key->flag])
			order = key->nulls_first ? b[key->flag] - a[key->flag] : a[key->flag] - b[key->flag];
		else if (key->order->integer)
		{
			int64 left = *(const int64 *) (a + key->offset);
			int64 right = *(const int64 *) (b + key->offset);

			order = key->order->descending ? (left < right) - (left > right)
										   : (left > right) - (left < right);
		}
		else if (td_keys_identical(key, a, b))
			continue;
		else
			order = td_order_compare(key->order, a + key->offset, b + key->offset);
		if (order != 0)
			return order;
	}
	return 0;
}

/* td_order_prefixes() with nulls, whose words are all the least or all the greatest. */
extern uint64 *td_keys_words(const TdOrder *order, bool nulls_first, int depth, TdCells cells,
							 int count, TdArena *arena);

/* Sorts entries by their rows.  `spare` has room for as many; the words need not be set. */
extern void td_keys_sort(const TdRowKeys *keys, TdSortEntry *entries, TdSortEntry *spare,
						 size_t count);

#endif
