/*
 * Finding groups without hashing, when keys are dictionary codes or integers in a narrow range.
 *
 * Each key is an axis of an array, and position 0 on an axis stands for NULL.  The array is only a
 * cache in front of the hash table: when a batch does not fit the axes, they change and it is
 * wiped.
 */
#include "postgres.h"

#include "src/codec/simd.h"
#include "src/exec/group/shortcut.h"

#define ALWAYS_AFFORDABLE 65536
#define LARGEST_WITH_DICTIONARY 262144
#define LARGEST (8 * 1024 * 1024)

/* Wiping an entry costs so much less than hashing a row. */
#define ENTRIES_PER_ROW 8

typedef enum AxisKind
{
	AXIS_NULL,
	AXIS_BOOL,
	AXIS_RANGE,
	AXIS_DICTIONARY,
	AXIS_TEXT /* one short string */
} AxisKind;

typedef struct Axis
{
	AxisKind kind;
	uint64 size; /* with the position of NULL */
	int64 low;
	int scale;
	uint64 dictionary_id;
	TdText text;
} Axis;

struct TdShortcut
{
	TdMemory *memory;
	int key_count;
	Axis *axes;
	Axis *wanted;
	uint32 *groups;
	uint64 allocated;
	uint64 largest;
	bool valid;
	int64 credit; /* entries that may yet be wiped */
	int pause;	  /* batches to leave alone, after one that did not fit */
	int failures;
};

TdShortcut *
td_shortcut_create(int key_count, TdMemory *memory)
{
	TdShortcut *shortcut = palloc0(sizeof(TdShortcut));

	shortcut->memory = memory;
	shortcut->key_count = key_count;
	shortcut->axes = palloc0(key_count * sizeof(Axis));
	shortcut->wanted = palloc0(key_count * sizeof(Axis));
	shortcut->largest = Min(td_memory_task_limit(memory) / 4 / sizeof(uint32), LARGEST);
	shortcut->credit = 4 * ALWAYS_AFFORDABLE;
	return shortcut;
}

void
td_shortcut_free(TdShortcut *shortcut)
{
	if (shortcut->groups != NULL)
		td_memory_free(shortcut->memory, shortcut->groups);
}

void
td_shortcut_forget(TdShortcut *shortcut)
{
	shortcut->valid = false;
}

static bool
is_all_null(const TdVector *vector)
{
	return vector->nulls != NULL && memchr(vector->nulls, false, vector->count) == NULL;
}

static bool
covers(const Axis *axis, const TdVector *vector)
{
	return axis->kind == AXIS_RANGE && axis->scale == vector->scale && vector->min >= axis->low &&
		   (uint64) vector->max - (uint64) axis->low < axis->size - 1;
}

/* A range is given a margin on each side where it grows, since it is likely to grow again. */
static bool
widen_range(Axis *axis, const TdVector *vector, uint64 largest)
{
	int128 first_margin = ((int128) vector->max - vector->min) / 64;
	int128 low = Max(vector->min - first_margin, PG_INT64_MIN);
	int128 high = vector->max + first_margin;

	if (axis->kind == AXIS_RANGE && axis->scale == vector->scale)
	{
		int128 old_high = (int128) axis->low + (int128) axis->size - 2;
		int128 margin = (int128) (axis->size / 8);
		int128 wide_low = vector->min < axis->low ? Max(low - margin, PG_INT64_MIN) : axis->low;
		int128 wide_high = vector->max > old_high ? high + margin : old_high;

		if (wide_high - wide_low < (int128) largest)
		{
			low = wide_low;
			high = wide_high;
		}
	}
	if (high - low >= (int128) largest)
		return false;
	*axis = (Axis){AXIS_RANGE, (uint64) (high - low + 2), (int64) low, vector->scale};
	return true;
}

/* Changes an axis so that the vector fits it, if that can be done.  *changed is never cleared. */
static bool
fit_axis(Axis *axis, const TdVector *vector, uint64 largest, bool *changed, TdArena *arena)
{
	Axis fitting;

	if (is_all_null(vector))
		fitting = axis->size > 0 ? *axis : (Axis){AXIS_NULL, 1};
	else if (vector->form == TD_FORM_DICTIONARY)
		fitting =
			(Axis){AXIS_DICTIONARY, vector->entries + 1, .dictionary_id = vector->dictionary_id};
	else if (vector->kind == TD_KIND_BOOL)
		fitting = (Axis){AXIS_BOOL, 3};
	else if (vector->kind == TD_KIND_TEXT && vector->form == TD_FORM_CONSTANT &&
			 td_text_is_inline(vector->texts))
		fitting = (Axis){AXIS_TEXT, 2, .text = vector->texts[0]};
	else if (vector->kind == TD_KIND_INT || vector->kind == TD_KIND_DECIMAL)
	{
		if (covers(axis, vector))
			return true;
		if ((uint64) vector->max - (uint64) vector->min >= ALWAYS_AFFORDABLE)
			vector = td_vector_measure(vector, arena);
		if (covers(axis, vector))
			return true;
		*changed = true;
		return widen_range(axis, vector, largest);
	}
	else
		return false;

	*changed |= fitting.kind != axis->kind || fitting.size != axis->size ||
				fitting.dictionary_id != axis->dictionary_id ||
				!td_text_identical(&fitting.text, &axis->text);
	*axis = fitting;
	return true;
}

static bool
adopt_wanted_axes(TdShortcut *shortcut)
{
	uint64 largest = shortcut->largest;
	uint64 size = 1;

	for (int i = 0; i < shortcut->key_count; i++)
	{
		if (shortcut->wanted[i].kind == AXIS_DICTIONARY)
			largest = Min(largest, LARGEST_WITH_DICTIONARY);
		size *= shortcut->wanted[i].size;
		if (size > largest)
			return false;
	}
	if ((int64) size > shortcut->credit)
		return false;
	if (size > shortcut->allocated)
	{
		td_shortcut_free(shortcut);
		shortcut->groups = td_memory_alloc(shortcut->memory, size * sizeof(uint32));
		shortcut->allocated = TYPEALIGN(TD_MEMORY_BLOCK / sizeof(uint32), size);
	}
	shortcut->credit -= (int64) size;
	memset(shortcut->groups, 0xff, size * sizeof(uint32));
	memcpy(shortcut->axes, shortcut->wanted, shortcut->key_count * sizeof(Axis));
	shortcut->valid = true;
	return true;
}

static bool
fit_axes(TdShortcut *shortcut, const TdVector *const *keys, TdArena *arena)
{
	bool changed = !shortcut->valid;

	memcpy(shortcut->wanted, shortcut->axes, shortcut->key_count * sizeof(Axis));
	for (int i = 0; i < shortcut->key_count; i++)
		if (!fit_axis(&shortcut->wanted[i], keys[i], shortcut->largest, &changed, arena))
			return false;
	if (!changed || adopt_wanted_axes(shortcut))
		return true;

	/* Ranges that have grown too wide together may fit again if they start afresh. */
	memset(shortcut->axes, 0, shortcut->key_count * sizeof(Axis));
	shortcut->valid = false;
	return false;
}

TD_KERNEL static void
add_dictionary_axis(uint32 *restrict codes, const TdRow *restrict entries, uint32 size, int count)
{
	for (int i = 0; i < count; i++)
		codes[i] = codes[i] * size + entries[i] + 1;
}

TD_KERNEL static void
add_range_axis(uint32 *restrict codes, const int64 *restrict values, const uint8 *restrict nulls,
			   uint32 before_low, uint32 size, int count)
{
	if (nulls == NULL)
		for (int i = 0; i < count; i++)
			codes[i] = codes[i] * size + ((uint32) values[i] - before_low);
	else
		for (int i = 0; i < count; i++)
			codes[i] = codes[i] * size + (((uint32) values[i] - before_low) & (nulls[i] - 1U));
}

static void
add_axis(uint32 *codes, const Axis *axis, const TdVector *vector, int count, TdArena *arena)
{
	uint32 size = (uint32) axis->size;

	if (is_all_null(vector))
		for (int i = 0; i < count; i++)
			codes[i] *= size;
	else if (axis->kind == AXIS_DICTIONARY)
		add_dictionary_axis(codes, vector->codes, size, count);
	else if (axis->kind == AXIS_RANGE)
		add_range_axis(codes, td_vector_flatten(vector, arena)->ints, (const uint8 *) vector->nulls,
					   (uint32) axis->low - 1, size, count);
	else
	{
		const bool *flags =
			axis->kind == AXIS_BOOL ? td_vector_flatten(vector, arena)->bools : td_all_false;

		for (int i = 0; i < count; i++)
			codes[i] = codes[i] * size + (td_vector_is_null(vector, i) ? 0 : 1 + flags[i]);
	}
}

uint32 *
td_shortcut_encode(TdShortcut *shortcut, const TdVector *const *keys, int count, uint32 *codes,
				   TdArena *arena)
{
	shortcut->credit += (int64) count * ENTRIES_PER_ROW;
	if (shortcut->pause > 0)
	{
		shortcut->pause--;
		return NULL;
	}
	if (!fit_axes(shortcut, keys, arena))
	{
		shortcut->pause = shortcut->failures;
		shortcut->failures = Min(shortcut->failures + 1, 16);
		return NULL;
	}
	shortcut->failures = 0;
	memset(codes, 0, count * sizeof(uint32));
	for (int i = 0; i < shortcut->key_count; i++)
		add_axis(codes, &shortcut->axes[i], keys[i], count, arena);
	return shortcut->groups;
}
