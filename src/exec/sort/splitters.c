/*
 * A batch of binary searches among the splitters, one word of the normalized keys at a time.
 *
 * Each row keeps the span of splitters that it has tied with so far.  Most spans are empty after
 * the first word.  Only where words cannot decide are whole rows compared.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "src/exec/sort/splitters.h"

/* Rows that tie on this many words are compared whole. */
#define MOST_LEVELS 12

/* The first word is looked up in a table of this many equal slices of the splitters' range. */
#define SLICE_BITS 12

/* One word of the normalized keys. */
typedef struct Level
{
	int key;
	int depth;
	uint64 words[2 * TD_MOST_RANGES]; /* of each splitter; a search may look past the last */
	uint8 tie_ends[TD_MOST_RANGES];	  /* the first later splitter with another word */
} Level;

struct TdSplitters
{
	const TdRowKeys *keys;
	int count;
	char *rows[TD_MOST_RANGES];
	int level_count;
	Level levels[MOST_LEVELS];
	int shift;
	uint8 slice_starts[(1 << SLICE_BITS) + 1]; /* how many splitters lie in earlier slices */
};

/* The rows of a batch that are still being searched for. */
typedef struct Search
{
	int count;
	char **rows;
	TdRow *positions;
	uint8 *lows; /* by position: the splitters from low up to high are still in question */
	uint8 *highs;
} Search;

static uint64 *
level_words(const TdRowKeys *keys, const Level *level, char *const *rows, int count, TdArena *arena)
{
	const TdRowKey *key = &keys->keys[level->key];

	return td_keys_words(key->order, key->nulls_first, level->depth,
						 td_layout_gather(keys->layout, key->column, rows, count, arena), count,
						 arena);
}

/* How many words it takes to hold the key of every splitter, as far as it has any. */
static int
count_depths(const TdSplitters *splitters, const TdRowKey *key)
{
	uint32 longest = 0;
	int depths = 0;

	for (int s = 0; s < splitters->count && key->order->type.kind == TD_KIND_TEXT; s++)
		longest = Max(longest, ((const TdText *) (splitters->rows[s] + key->offset))->length);
	while (td_order_has_prefix(key->order, depths) &&
		   (depths == 0 || (uint32) depths * 8 < longest))
		depths++;
	return depths;
}

static void
add_level(TdSplitters *splitters, int key, int depth, TdArena *arena)
{
	Level *level = &splitters->levels[splitters->level_count++];

	level->key = key;
	level->depth = depth;
	memcpy(level->words,
		   level_words(splitters->keys, level, splitters->rows, splitters->count, arena),
		   splitters->count * sizeof(uint64));
	for (int s = splitters->count - 1; s >= 0; s--)
		level->tie_ends[s] = s + 1 < splitters->count && level->words[s + 1] == level->words[s]
								 ? level->tie_ends[s + 1]
								 : s + 1;
}

static inline size_t
slice_of(const TdSplitters *splitters, uint64 word)
{
	uint64 min = splitters->levels[0].words[0];

	return Min((Max(word, min) - min) >> splitters->shift, (1 << SLICE_BITS) - 1);
}

static void
make_slices(TdSplitters *splitters)
{
	const uint64 *words = splitters->levels[0].words;
	int below = 0;

	splitters->shift = Max(
		pg_leftmost_one_pos64((words[splitters->count - 1] - words[0]) | 1) + 1 - SLICE_BITS, 0);
	for (size_t slice = 0; slice < lengthof(splitters->slice_starts); slice++)
	{
		while (below < splitters->count && slice_of(splitters, words[below]) < slice)
			below++;
		splitters->slice_starts[slice] = below;
	}
}

TdSplitters *
td_splitters_create(const TdRowKeys *keys, const TdPageList *rows)
{
	TdSplitters *splitters = palloc0(sizeof(TdSplitters));
	TdArena *arena = td_arena_create();

	splitters->keys = keys;
	for (const TdPage *page = rows->first; page != NULL; page = page->next)
		for (size_t i = 0; i < (size_t) page->count; i++)
			splitters->rows[splitters->count++] = page->data + i * keys->layout->width;
	for (int k = 0; k < keys->count; k++)
	{
		int depths = count_depths(splitters, &keys->keys[k]);

		for (int depth = 0; depth < depths && splitters->level_count < MOST_LEVELS; depth++)
			add_level(splitters, k, depth, arena);
		if (depths == 0)
			break;
	}
	make_slices(splitters);
	return splitters;
}

/* Ends the search for one row, by comparing it whole. */
static void
settle(const TdSplitters *splitters, Search *search, int i)
{
	int low = search->lows[search->positions[i]];
	int high = search->highs[search->positions[i]];

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (td_keys_compare(splitters->keys, 0, splitters->keys->count, splitters->rows[middle],
							search->rows[i]) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	search->lows[search->positions[i]] = low;
}

static inline bool
same_value(const TdRowKey *key, const char *a, const char *b)
{
	return a[key->flag] == b[key->flag] && td_keys_identical(key, a, b);
}

/* Equal words need not mean equal values.  Settles the rows for which this key's did not. */
static void
leave_key(const TdSplitters *splitters, const TdRowKey *key, Search *search)
{
	int kept = 0;

	if (key->order->exact && !splitters->keys->layout->has_nulls[key->column])
		return;
	for (int i = 0; i < search->count; i++)
	{
		TdRow position = search->positions[i];

		if (!same_value(key, search->rows[i], splitters->rows[search->lows[position]]) ||
			!same_value(key, search->rows[i], splitters->rows[search->highs[position] - 1]))
		{
			settle(splitters, search, i);
			continue;
		}
		search->rows[kept] = search->rows[i];
		search->positions[kept++] = position;
	}
	search->count = kept;
}

/* Narrows each span by one word.  All searches take a step together, so that none waits. */
static void
search_level(const Level *level, const uint64 *restrict words, Search *search, TdArena *arena)
{
	uint32 *restrict lows = td_arena_array(arena, uint32, search->count);
	uint32 *restrict highs = td_arena_array(arena, uint32, search->count);
	int count = search->count;
	uint32 widest = 1;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		lows[i] = search->lows[search->positions[i]];
		highs[i] = search->highs[search->positions[i]];
		widest |= highs[i] - lows[i];
	}
	for (uint32 step = pg_prevpower2_32(widest); step > 0; step /= 2)
		for (int i = 0; i < count; i++)
		{
			uint32 next = lows[i] + step;

			lows[i] += step & -(uint32) ((next <= highs[i]) & (level->words[next - 1] < words[i]));
		}
	for (int i = 0; i < count; i++)
	{
		TdRow position = search->positions[i];

		search->lows[position] = lows[i];
		search->highs[position] = Min(highs[i], level->tie_ends[lows[i]]);
		search->rows[kept] = search->rows[i];
		search->positions[kept] = position;
		kept += (lows[i] < highs[i]) & (level->words[lows[i]] == words[i]);
	}
	search->count = kept;
}

/* Starts each span as the splitters of the row's slice.  Most slices have none. */
static void
look_up_slices(const TdSplitters *splitters, uint64 *words, Search *search)
{
	Search own = *search;
	int kept = 0;

	for (int i = 0; i < own.count; i++)
	{
		const uint8 *starts = &splitters->slice_starts[slice_of(splitters, words[i])];

		own.lows[i] = starts[0];
		own.highs[i] = starts[1];
		own.positions[kept] = i;
		kept += starts[0] != starts[1];
	}
	for (int i = 0; i < kept; i++)
	{
		own.rows[i] = own.rows[own.positions[i]];
		words[i] = words[own.positions[i]];
	}
	search->count = kept;
}

const uint8 *
td_splitters_find(const TdSplitters *splitters, char **rows, int count, TdArena *arena)
{
	const TdRowKeys *keys = splitters->keys;
	Search search = {.count = count,
					 .rows =
						 memcpy(td_arena_array(arena, char *, count), rows, count * sizeof(char *)),
					 .positions = td_arena_array(arena, TdRow, count + 8),
					 .lows = memset(td_arena_alloc(arena, count), 0, count),
					 .highs = memset(td_arena_alloc(arena, count), splitters->count, count)};

	td_rows_from_flags(td_all_true, count, search.positions);
	for (int l = 0; l < splitters->level_count && search.count > 0; l++)
	{
		const Level *level = &splitters->levels[l];

		if (level->depth == 0 && level->key > 0)
			leave_key(splitters, &keys->keys[level->key - 1], &search);

		uint64 *words = level_words(keys, level, search.rows, search.count, arena);

		if (l == 0)
			look_up_slices(splitters, words, &search);
		search_level(level, words, &search, arena);
	}

	/* A row that equals the first splitter of its span is in place. */
	for (int i = 0; i < search.count; i++)
	{
		const char *first = splitters->rows[search.lows[search.positions[i]]];
		bool same = true;

		for (int k = 0; k < keys->count && same; k++)
			same = same_value(&keys->keys[k], search.rows[i], first);
		if (!same)
			settle(splitters, &search, i);
	}
	return search.lows;
}
