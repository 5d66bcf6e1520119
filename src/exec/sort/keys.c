/*
 * Sorting rows in memory, by radix on one word of the normalized key at a time.
 *
 * Rows that tie on a word go on to the key's next word, or to the next key.  Values that have no
 * normalized form, such as strings in a locale's collation, are first sorted by their bytes.  That
 * brings equal ones together and most strings near their places, so the merge sort that follows
 * needs few of the costly comparisons.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"

#include "src/exec/sort/keys.h"

#define FEW_WORDS 24
#define FEW_ROWS 6
#define MOST_RADIX_BITS 11
#define PREFETCH_DISTANCE 16
#define GATHERED_CELLS 256
#define PRESORTED_BYTES 256

TdRowKeys *
td_keys_create(const TdRowLayout *layout, List *sort_keys)
{
	TdRowKeys *keys = palloc(offsetof(TdRowKeys, keys) + list_length(sort_keys) * sizeof(TdRowKey));

	keys->layout = layout;
	keys->count = list_length(sort_keys);
	for (int k = 0; k < keys->count; k++)
	{
		const TdSortKey *key = list_nth(sort_keys, k);
		int column = key->column - 1;

		keys->keys[k] = (TdRowKey){
			.column = column,
			.flag = layout->flags + column,
			.offset = layout->offsets[column],
			.nulls_first = key->nulls_first,
			.order = td_order_create(key->sort_operator, key->collation, &layout->types[column])};
	}
	return keys;
}

uint64 *
td_keys_words(const TdOrder *order, bool nulls_first, int depth, TdCells cells, int count,
			  TdArena *arena)
{
	uint64 *words = td_arena_array(arena, uint64, count);

	td_order_prefixes(order, cells.cells, count, depth, words);
	if (cells.nulls != NULL)
		for (int i = 0; i < count; i++)
			if (cells.nulls[i])
				words[i] = nulls_first ? 0 : PG_UINT64_MAX;
	return words;
}

static inline void
insert_by_words(TdSortEntry *entries, size_t count)
{
	for (size_t i = 1; i < count; i++)
	{
		TdSortEntry moving = entries[i];
		size_t place = i;

		for (; place > 0 && entries[place - 1].word > moving.word; place--)
			entries[place] = entries[place - 1];
		entries[place] = moving;
	}
}

/* Each pass takes the highest bits in which the words differ, so it goes at most 16 deep. */
static void
sort_by_words(TdSortEntry *entries, TdSortEntry *spare, size_t count)
{
	uint32 ends[1 << MOST_RADIX_BITS];
	uint64 min = entries[0].word;
	uint64 max = min;
	bool sorted = true;

	if (count <= FEW_WORDS)
	{
		insert_by_words(entries, count);
		return;
	}
	for (size_t i = 1; i < count; i++)
	{
		sorted &= entries[i].word >= max;
		min = Min(min, entries[i].word);
		max = Max(max, entries[i].word);
	}
	if (sorted)
		return;
	CHECK_FOR_INTERRUPTS();

	int bits = Min(pg_leftmost_one_pos64(count) + 1, MOST_RADIX_BITS);
	int shift = Max(pg_leftmost_one_pos64(max - min) + 1 - bits, 0);
	size_t buckets = ((max - min) >> shift) + 1;
	uint32 largest = 0;

	memset(ends, 0, buckets * sizeof(uint32));
	for (size_t i = 0; i < count; i++)
		ends[(entries[i].word - min) >> shift]++;
	for (uint32 b = 0, start = 0; b < buckets; b++)
	{
		uint32 size = ends[b];

		largest = Max(largest, size);
		ends[b] = start;
		start += size;
	}
	for (size_t i = 0; i < count; i++)
		spare[ends[(entries[i].word - min) >> shift]++] = entries[i];
	memcpy(entries, spare, count * sizeof(TdSortEntry));
	if (shift == 0)
		return;
	for (uint32 b = 0, start = 0; b < buckets && largest > FEW_WORDS; start = ends[b++])
		if (ends[b] - start > FEW_WORDS)
			sort_by_words(entries + start, spare + start, ends[b] - start);
	insert_by_words(entries, count);
}

static void
fill_words(const TdRowKey *key, int depth, TdSortEntry *entries, size_t count)
{
	for (size_t done = 0; done < count; done += GATHERED_CELLS)
	{
		int part = (int) Min(count - done, GATHERED_CELLS);
		const TdSortEntry *own = entries + done;
		TdText cells[GATHERED_CELLS];
		uint64 words[GATHERED_CELLS];

		for (int i = 0; i < part; i++)
			if (key->order->type.cell_size == sizeof(TdText))
				cells[i] = *(const TdText *) (own[i].row + key->offset);
			else
				((uint64 *) cells)[i] = *(const uint64 *) (own[i].row + key->offset);
		td_order_prefixes(key->order, cells, part, depth, words);
		for (int i = 0; i < part; i++)
			entries[done + i].word = words[i];
	}
}

static bool
all_identical(const TdRowKey *key, const TdSortEntry *entries, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (!td_keys_identical(key, entries[0].row, entries[i].row))
			return false;
	return true;
}

/* Eight bytes of a cell's value, from an offset on. */
static inline uint64
raw_word(const TdRowKey *key, const char *row, uint32 offset)
{
	const TdText *cell = (const TdText *) (row + key->offset);
	uint64 word = 0;

	if (key->order->type.cell_size != sizeof(TdText))
		return *(const uint64 *) cell;
	if (cell->length >= offset + 8)
		memcpy(&word, td_text_data(cell) + offset, 8);
	else if (cell->length > offset)
		memcpy(&word, td_text_data(cell) + offset, cell->length - offset);
	return pg_ntoh64(word);
}

/* Afterwards, entries that share a word are adjacent and have identical cells. */
static void
sort_by_bytes(const TdRowKey *key, uint32 offset, TdSortEntry *entries, TdSortEntry *spare,
			  size_t count)
{
	bool identical = all_identical(key, entries, count);

	if (identical || offset == PRESORTED_BYTES)
	{
		for (size_t i = 0; i < count; i++)
			entries[i].word = (uintptr_t) &entries[identical ? 0 : i];
		return;
	}
	for (size_t i = 0; i < count; i++)
		entries[i].word = raw_word(key, entries[i].row, offset);
	sort_by_words(entries, spare, count);
	for (size_t start = 0, end = 1; start < count; start = end++)
	{
		while (end < count && entries[end].word == entries[start].word)
			end++;
		sort_by_bytes(key, offset + 8, entries + start, spare, end - start);
	}
}

static inline int
compare_entries(const TdRowKey *key, const TdSortEntry *a, const TdSortEntry *b)
{
	CHECK_FOR_INTERRUPTS();
	if (a->word == b->word)
		return 0;
	return td_order_compare(key->order, a->row + key->offset, b->row + key->offset);
}

/* How many of the sorted entries do not come after the bound.  Fewer take fewer comparisons. */
static size_t
count_up_to(const TdRowKey *key, const TdSortEntry *entries, size_t count, const TdSortEntry *bound)
{
	size_t low = 0;
	size_t high = count;

	while (low < high)
	{
		size_t probe = low + Min(low / 2, (high - low) / 2);

		if (compare_entries(key, &entries[probe], bound) <= 0)
			low = probe + 1;
		else
			high = probe;
	}
	return low;
}

static void
merge_sort(const TdRowKey *key, TdSortEntry *entries, TdSortEntry *spare, size_t count)
{
	size_t half = count / 2;

	if (entries[0].word == entries[count - 1].word)
		return;
	merge_sort(key, entries, spare, half);
	merge_sort(key, entries + half, spare, count - half);
	if (compare_entries(key, &entries[half - 1], &entries[half]) <= 0)
		return;

	const TdSortEntry *next[] = {memcpy(spare, entries, half * sizeof(TdSortEntry)),
								 entries + half};
	size_t left[] = {half, count - half};

	/* The halves take turns.  After the first turn, the next entry is known to be due. */
	for (size_t side = 0, due = 0; left[side] > 0; side = !side, due = 1)
	{
		size_t taken = left[!side] == 0 ? left[side]
										: due + count_up_to(key, next[side] + due, left[side] - due,
															next[!side]);

		memmove(entries, next[side], taken * sizeof(TdSortEntry));
		entries += taken;
		next[side] += taken;
		left[side] -= taken;
	}
}

/* Sorts the entries by one key, and sets each word to the rank of its value. */
static void
rank_entries(const TdRowKey *key, TdSortEntry *entries, TdSortEntry *spare, size_t count)
{
	sort_by_bytes(key, 0, entries, spare, count);
	merge_sort(key, entries, spare, count);
	for (size_t i = 0, rank = 0; i < count; i++)
	{
		bool rises = i + 1 < count && compare_entries(key, &entries[i], &entries[i + 1]) != 0;

		entries[i].word = rank;
		rank += rises;
	}
}

/* Moves the nulls to their end, keeping the order within both parts; returns how many they are. */
static size_t
separate_nulls(const TdRowKey *key, TdSortEntry *entries, TdSortEntry *spare, size_t count)
{
	size_t front = 0;
	size_t back = 0;

	for (size_t i = 0; i < count; i++)
		if (entries[i].row[key->flag] == key->nulls_first)
			entries[front++] = entries[i];
		else
			spare[back++] = entries[i];
	memcpy(entries + front, spare, back * sizeof(TdSortEntry));
	return key->nulls_first ? front : back;
}

static void
insert_by_rows(const TdRowKeys *keys, int first, TdSortEntry *entries, size_t count)
{
	for (size_t i = 1; i < count; i++)
	{
		char *moving = entries[i].row;
		size_t place = i;

		for (; place > 0 &&
			   td_keys_compare(keys, first, keys->count, entries[place - 1].row, moving) > 0;
			 place--)
			entries[place].row = entries[place - 1].row;
		entries[place].row = moving;
	}
}

/* The entries tie on the keys before number k, and on the words of that key before `depth`. */
static void
sort_range(const TdRowKeys *keys, int k, int depth, TdSortEntry *entries, TdSortEntry *spare,
		   size_t count)
{
	if (k == keys->count)
		return;
	if (count <= FEW_ROWS)
	{
		insert_by_rows(keys, k, entries, count);
		return;
	}
	check_stack_depth();

	const TdRowKey *key = &keys->keys[k];
	bool has_prefix = td_order_has_prefix(key->order, depth);
	bool exact = key->order->exact || !has_prefix;

	if (depth == 0 && keys->layout->has_nulls[key->column])
	{
		size_t nulls = separate_nulls(key, entries, spare, count);

		count -= nulls;
		sort_range(keys, k + 1, 0, key->nulls_first ? entries : entries + count, spare, nulls);
		entries += key->nulls_first ? nulls : 0;
		if (count == 0)
			return;
	}
	if (has_prefix)
		fill_words(key, depth, entries, count);
	else
		rank_entries(key, entries, spare, count);
	sort_by_words(entries, spare, count);
	if (exact && k + 1 == keys->count)
		return;
	for (size_t start = 0, end = 1; start < count; start = end++)
	{
		__builtin_prefetch(entries[Min(start + PREFETCH_DISTANCE, count - 1)].row);
		while (end < count && entries[end].word == entries[start].word)
			end++;
		if (end - start == 1)
			continue;
		if (exact || all_identical(key, entries + start, end - start))
			sort_range(keys, k + 1, 0, entries + start, spare, end - start);
		else
			sort_range(keys, k, depth + 1, entries + start, spare, end - start);
	}
}

void
td_keys_sort(const TdRowKeys *keys, TdSortEntry *entries, TdSortEntry *spare, size_t count)
{
	Assert(count <= PG_UINT32_MAX);
	sort_range(keys, 0, 0, entries, spare, count);
}
