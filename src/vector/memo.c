/*
 * Evaluating a term of one column once for each distinct value.
 *
 * The values are told apart by their dictionary codes, or, for a costly term of integers that lie
 * close together (dates, above all), by their distance from a base.  An entry is computed when a
 * row first needs it, so no error comes from a value that no selected row has.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "src/vector/cell.h"
#include "src/codec/simd.h"
#include "src/vector/term.h"

/* Integers get this many entries, the last of them for null. */
#define WINDOW_ENTRIES 16384
#define WINDOW_SPAN (WINDOW_ENTRIES - 2)

/* Past this much of long results, the term is evaluated row by row until the dictionary changes. */
#define MEMO_BYTES ((Size) 4 * 1024 * 1024)

typedef struct TdMemo
{
	MemoryContext context;
	uint64 source_id; /* the column's dictionary, or 0 for a window of integers */
	int64 base;
	uint64 result_id;
	int entries;
	int unknown_count;
	Size bytes;

	/* By entry. */
	bool *unknown;
	bool *nulls;
	void *values; /* bools, or cells */

	/* Numerics again, as scaled integers, for as long as they all have one scale. */
	int64 *decimals;
	int scale; /* -1 before the first */

	bool has_nulls;
	int64 min;
	int64 max;
} TdMemo;

static Size
value_size(const TdType *type)
{
	return type->kind == TD_KIND_BOOL ? sizeof(bool) : type->cell_size;
}

static void
reset_memo(TdTerm *term, uint64 source_id, int64 base, int entries)
{
	TdMemo *memo = term->memo;
	MemoryContext context;

	if (memo == NULL)
	{
		memo = term->memo = MemoryContextAlloc(term->home, sizeof(TdMemo));
		memo->context = AllocSetContextCreate(term->home, "tdext memo", ALLOCSET_SMALL_SIZES);
	}
	context = memo->context;
	MemoryContextReset(context);
	*memo = (TdMemo){.context = context,
					 .source_id = source_id,
					 .base = base,
					 .result_id = td_vector_new_dictionary_id(),
					 .entries = entries,
					 .unknown_count = entries,
					 .unknown = memset(MemoryContextAlloc(context, entries), true, entries),
					 .nulls = MemoryContextAllocZero(context, entries),
					 .values = MemoryContextAlloc(context, entries * value_size(&term->type)),
					 .min = PG_INT64_MAX,
					 .scale = -1,
					 .max = PG_INT64_MIN};
	if (term->type.kind == TD_KIND_DECIMAL)
		memo->decimals = MemoryContextAlloc(context, entries * sizeof(int64));
}

static void
remember_decimals(TdMemo *memo, const TdVector *result, const TdRow *codes)
{
	if (result->kind != TD_KIND_DECIMAL || result->dscales != NULL ||
		(memo->scale >= 0 && memo->scale != result->scale))
	{
		memo->decimals = NULL;
		return;
	}
	memo->scale = result->scale;
	for (int i = 0; i < result->count; i++)
		memo->decimals[codes[i]] = result->ints[td_vector_index(result, i)];
}

static void
remember(TdTerm *term, const TdVector *result, const TdRow *codes, TdArena *arena)
{
	TdMemo *memo = term->memo;
	Size size = value_size(&term->type);
	const char *values = term->type.kind == TD_KIND_BOOL
							 ? td_vector_flatten(result, arena)->values
							 : td_cells_from_vector(&term->type, result, arena);

	for (int i = 0; i < result->count; i++)
	{
		void *entry = memcpy((char *) memo->values + codes[i] * size, values + i * size, size);
		TdText *cell = entry;

		memo->nulls[codes[i]] = td_vector_is_null(result, i);
		memo->has_nulls |= memo->nulls[codes[i]];
		if (size == sizeof(TdText) && !td_text_is_inline(cell))
		{
			cell->pointer = memcpy(MemoryContextAlloc(memo->context, cell->length), cell->pointer,
								   cell->length);
			memo->bytes += cell->length;
		}
	}
	if (memo->decimals != NULL)
		remember_decimals(memo, result, codes);
	if (result->kind == TD_KIND_INT || memo->decimals != NULL)
	{
		result = td_vector_measure(result, arena);
		memo->min = Min(memo->min, result->min);
		memo->max = Max(memo->max, result->max);
	}
}

/* Computes the entries that these rows are the first to use. */
static void
learn(TdTerm *term, const TdFrame *frame, const TdVector *input, const TdRow *codes)
{
	TdMemo *memo = term->memo;
	TdArena *arena = frame->arena;
	TdRow *rows = td_arena_array(arena, TdRow, frame->count);
	bool *restrict unknown = memo->unknown;
	TdBatch *batch;
	TdFrame distinct;
	int count = 0;

	for (int i = 0; i < frame->count; i++)
		if (unlikely(unknown[codes[i]]))
		{
			unknown[codes[i]] = false;
			rows[count++] = i;
		}
	if (count == 0)
		return;
	memo->unknown_count -= count;

	batch = td_batch_create(term->column + 1, count, arena);
	batch->columns[term->column] =
		td_vector_flatten(td_vector_take(input, rows, count, arena), arena);
	distinct = td_frame_begin(batch, arena);
	distinct.is_distinct = true;
	remember(term, term->run(term, &distinct),
			 td_values_take(codes, sizeof(TdRow), rows, count, arena), arena);
}

static const TdVector *
recall(const TdTerm *term, const TdRow *codes, int count, TdArena *arena)
{
	const TdMemo *memo = term->memo;
	TdKind kind = term->type.kind;
	const bool *nulls =
		memo->has_nulls ? td_values_take(memo->nulls, 1, codes, count, arena) : NULL;
	TdVector *vector = td_vector_wrap(kind, memo->values, count, arena);

	vector->nulls = nulls;
	if (kind == TD_KIND_TEXT)
	{
		vector->form = TD_FORM_DICTIONARY;
		vector->codes = codes;
		vector->entry_nulls = memo->nulls;
		vector->entries = memo->entries;
		vector->dictionary_id = memo->result_id;
		return vector;
	}
	if (memo->decimals != NULL)
	{
		vector->values = td_values_take(memo->decimals, sizeof(int64), codes, count, arena);
		vector->scale = memo->scale;
	}
	else
		vector->values = td_values_take(memo->values, value_size(&term->type), codes, count, arena);
	if (memo->decimals == NULL && (kind == TD_KIND_DECIMAL || kind == TD_KIND_DATUM))
		return td_cells_to_vector(&term->type, vector->values, nulls, count, arena);
	vector->min = memo->min;
	vector->max = memo->max;
	return vector;
}

TD_KERNEL static const TdRow *
window_codes(const TdVector *input, int64 base, TdArena *arena)
{
	TdRow *restrict codes = td_arena_array(arena, TdRow, input->count);
	const int64 *restrict values = input->ints;
	const uint8 *restrict nulls = (const uint8 *) input->nulls;
	int count = input->count;

	for (int i = 0; i < count; i++)
		codes[i] = (TdRow) (values[i] - base);
	if (nulls != NULL)
		for (int i = 0; i < count; i++)
			codes[i] = nulls[i] ? WINDOW_ENTRIES - 1 : codes[i];
	return codes;
}

static bool
fits_window(const TdVector *column)
{
	return column->min <= column->max && column->min > PG_INT64_MIN / 2 &&
		   column->max < PG_INT64_MAX / 2 && column->max - column->min <= WINDOW_SPAN / 2;
}

/*
 * Readies the memo for a flat column of integers.  It looks at the whole batch, so that the memo
 * stays the same for all its frames.  A window that must move often does not pay, and is given up.
 */
static bool
place_window(TdTerm *term, const TdVector *column, TdArena *arena)
{
	const TdMemo *memo = term->memo;

	if (term->cost < TD_COST_CALENDAR || term->window_debt > 4 * WINDOW_ENTRIES)
		return false;
	if (!fits_window(column))
		column = td_vector_measure(column, arena);
	if (!fits_window(column))
	{
		term->window_debt += WINDOW_ENTRIES / 4;
		return false;
	}
	if (memo != NULL && memo->source_id == 0 && column->min >= memo->base &&
		column->max <= memo->base + WINDOW_SPAN)
	{
		term->window_debt = Max(term->window_debt - column->count, 0);
		return true;
	}
	term->window_debt += WINDOW_ENTRIES / 2;
	reset_memo(term, 0, column->min - (WINDOW_SPAN - (column->max - column->min)) / 2,
			   WINDOW_ENTRIES);
	return true;
}

const TdVector *
td_memo_eval(TdTerm *term, const TdFrame *frame)
{
	const TdVector *column = frame->batch->columns[term->column];
	const TdVector *input;
	const TdRow *codes;

	if (frame->is_distinct)
		return NULL;
	if (column->form == TD_FORM_DICTIONARY)
	{
		if (term->memo == NULL || term->memo->source_id != column->dictionary_id)
			reset_memo(term, column->dictionary_id, 0, column->entries);
	}
	else if (column->form != TD_FORM_FLAT || column->kind != TD_KIND_INT ||
			 !place_window(term, column, frame->arena))
		return NULL;
	if (term->memo->bytes > MEMO_BYTES)
		return NULL;

	input = td_term_eval(term->column_term, frame);
	codes = input->form == TD_FORM_DICTIONARY ? input->codes
											  : window_codes(input, term->memo->base, frame->arena);
	if (term->memo->unknown_count > 0)
		learn(term, frame, input, codes);
	return recall(term, codes, frame->count, frame->arena);
}
