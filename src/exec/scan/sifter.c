/*
 * The conditions of a table scan: its quals, its join filters and the cutoff of a top-N.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"

#include "src/exec/scan/sifter.h"
#include "src/exec/scan/zone.h"
#include "src/vector/expr.h"

/* Costs per row, in the units of td_predicate_cost(). */
#define WORD_COST 2.0
#define STRING_COST 30.0
#define BITMAP_COST 2.0
#define BLOOM_COST 5.0

/* A sieve that lets more than this share of a sample through rests for a while. */
#define SAMPLE_ROWS 8192
#define WEAK_BITMAP 0.9
#define WEAK_BLOOM 0.7
#define RESTING_ROWS (32 * SAMPLE_ROWS)

/* The share of rows that a condition drops is measured over about this many. */
#define MEMORY_ROWS (64.0 * 1024)

typedef struct Condition
{
	int column_count;
	int *columns;
	bool can_fail;

	/* A qual. */
	TdPredicate *predicate;
	TdZoneTest *zone;

	/* Or a join filter. */
	const TdSieve *sieve;
	TdKeyOps *key;
	TdProjection *projection;
	bool is_column;
	int64 resting_rows;

	/* Or the cutoff of a top-N. */
	const TdCutoff *cutoff;

	double cost; /* for the rows in hand */
	double rows_in;
	double rows_out;
} Condition;

/* A test of a column's packed integers or codes. */
typedef struct PackedRange
{
	int column;
	int64 min;
	int64 max;
	bool drops_nulls; /* the packed test says nothing about null rows, so they need another */
} PackedRange;

struct TdSifter
{
	TdInput *input;
	TdScanStats *stats;
	TdArena *arena;
	List *conditions;
	TdBatch batch;

	/* What remains to be done for the rows in hand. */
	int range_count;
	PackedRange *ranges;
	List *pending;
};

static Condition *
add_condition(TdSifter *sifter, Expr *expr)
{
	Condition *condition = palloc0(sizeof(Condition));
	ListCell *cell;
	Bitmapset *seen = NULL;
	List *vars = pull_var_clause((Node *) expr, 0);

	condition->columns = palloc(list_length(vars) * sizeof(int));
	foreach(cell, vars)
	{
		int column = lfirst_node(Var, cell)->varattno - 1;

		if (!bms_is_member(column, seen))
			condition->columns[condition->column_count++] = column;
		seen = bms_add_member(seen, column);
	}
	sifter->conditions = lappend(sifter->conditions, condition);
	return condition;
}

TdSifter *
td_sifter_create(TdInput *input, List *quals, TdScanStats *stats)
{
	TdSifter *sifter = palloc0(sizeof(TdSifter));
	ListCell *cell;

	sifter->input = input;
	sifter->stats = stats;
	sifter->arena = td_arena_create();
	sifter->ranges = palloc(input->width * sizeof(PackedRange));
	sifter->batch.width = input->width;
	sifter->batch.columns = palloc0(input->width * sizeof(TdVector *));
	foreach(cell, quals)
	{
		Condition *condition = add_condition(sifter, lfirst(cell));

		condition->predicate = td_predicate_compile(list_make1(lfirst(cell)));
		condition->can_fail = td_predicate_can_fail(condition->predicate);
		condition->zone = td_zone_compile(input, lfirst(cell));
	}
	return sifter;
}

void
td_sifter_add_sieve(TdSifter *sifter, Expr *expr, const TdSieve *sieve, TdKeyOps *key)
{
	Condition *condition = add_condition(sifter, expr);

	condition->sieve = sieve;
	condition->key = key;
	condition->projection = td_projection_compile(list_make1(expr));
	condition->is_column = IsA(expr, Var);
}

void
td_sifter_add_cutoff(TdSifter *sifter, const TdCutoff *cutoff)
{
	Condition *condition =
		add_condition(sifter, (Expr *) makeVar(1, (AttrNumber) (cutoff->column + 1),
											   cutoff->order->type.oid, -1, InvalidOid, 0));

	condition->cutoff = cutoff;
}

/* What a join filter tests for each row of the batch; *nulls may be set to NULL. */
static const int64 *
sieve_words(Condition *condition, const TdBatch *batch, const bool **nulls, TdArena *arena)
{
	const TdVector *values = td_projection_run(condition->projection, batch, arena)->columns[0];

	*nulls = values->nulls;
	if (condition->key->integer)
		return td_cells_from_vector(&condition->key->type, values, arena);

	uint64 *hashes = td_arena_array(arena, uint64, batch->count);

	td_key_hash(condition->key, values, false, hashes, arena);
	return (const int64 *) hashes;
}

static const bool *
test_sieve(Condition *condition, const TdBatch *batch, TdArena *arena)
{
	const bool *nulls;
	const int64 *words = sieve_words(condition, batch, &nulls, arena);
	const bool *passes = td_sieve_flags(condition->sieve, words, batch->count, arena);

	if (nulls == NULL)
		return passes;
	return td_flags_and(passes, td_flags_not(nulls, batch->count, arena), batch->count, arena);
}

static const bool *
test_batch(TdSifter *sifter, Condition *condition)
{
	if (condition->sieve != NULL)
		return test_sieve(condition, &sifter->batch, sifter->arena);
	if (condition->cutoff != NULL)
		return td_cutoff_test(condition->cutoff, sifter->batch.columns[condition->columns[0]],
							  sifter->arena);
	return td_predicate_flags(condition->predicate, &sifter->batch, sifter->arena);
}

/* False if the column's ranges now exclude each other. */
static bool
add_range(TdSifter *sifter, int column, int64 min, int64 max)
{
	PackedRange *range = sifter->ranges;

	while (range < sifter->ranges + sifter->range_count && range->column != column)
		range++;
	if (range == sifter->ranges + sifter->range_count)
	{
		bool has_nulls = td_column_stats(td_input_stored(sifter->input, column))->nulls > 0;

		*range = (PackedRange){column, min, max, has_nulls};
		sifter->range_count++;
	}
	range->min = Max(range->min, min);
	range->max = Min(range->max, max);
	return range->min <= range->max;
}

/*
 * Runs a condition of one column on its dictionary, if that is small.  When the codes that pass
 * are a range, that takes the condition's place, and the verdict is that all other rows pass.
 */
static TdVerdict
judge_by_dictionary(TdSifter *sifter, Condition *condition)
{
	int column = condition->columns[0];
	TdInput *input = sifter->input;

	if (input->columns[column].type.kind != TD_KIND_TEXT ||
		td_column_dictionary_size(td_input_stored(input, column)) >= TD_BATCH_ROWS)
		return TD_VERDICT_SOME;

	const TdVector *entries = td_input_entries(input, column);

	if (entries == NULL)
		return TD_VERDICT_SOME;
	td_arena_reset(sifter->arena);
	sifter->batch.count = entries->count;
	sifter->batch.columns[column] = entries;

	const bool *passes = test_batch(sifter, condition);
	TdRow *codes = td_arena_array(sifter->arena, TdRow, entries->count + 8);
	int count = td_rows_from_flags(passes, entries->count, codes);

	if (count == 0 || count == entries->count)
		return count == 0 ? TD_VERDICT_NONE : TD_VERDICT_ALL;
	if (td_sifter_rows(codes, count).selection != NULL ||
		td_vector_is_null(entries, codes[count - 1]) ||
		td_column_dictionary_size(td_input_stored(input, column)) == 1)
		return TD_VERDICT_SOME;
	return add_range(sifter, column, codes[0], codes[count - 1]) ? TD_VERDICT_ALL : TD_VERDICT_NONE;
}

static TdVerdict
judge_by_bounds(TdSifter *sifter, Condition *condition)
{
	TdInput *input = sifter->input;

	if (condition->predicate != NULL)
		return td_zone_judge(condition->zone, input);
	if (condition->cutoff != NULL ? !condition->cutoff->order->integer
								  : !condition->is_column || !condition->key->integer)
		return TD_VERDICT_SOME;
	if (!td_input_has_integers(input, condition->columns[0]))
		return TD_VERDICT_SOME;

	const TdType *type =
		condition->cutoff != NULL ? &condition->cutoff->order->type : &condition->key->type;
	const TdColumnStats *stats = td_column_stats(td_input_stored(input, condition->columns[0]));

	if (stats->kind == TD_COLUMN_DECIMAL && stats->scale != type->scale)
		return TD_VERDICT_SOME;
	if (condition->cutoff != NULL
			? td_cutoff_admits(condition->cutoff, stats->min, stats->max, stats->nulls > 0) ||
				  !td_cutoff_is_set(condition->cutoff)
			: td_sieve_overlaps(condition->sieve, stats->min, stats->max))
		return TD_VERDICT_SOME;
	return TD_VERDICT_NONE;
}

static double
estimate_cost(TdSifter *sifter, const Condition *condition)
{
	TdInput *input = sifter->input;
	double cost = condition->predicate != NULL ? td_predicate_cost(condition->predicate)
				  : condition->sieve != NULL && !condition->sieve->exact ? BLOOM_COST
																		 : BITMAP_COST;

	for (int i = 0; i < condition->column_count; i++)
	{
		const TdInputColumn *column = &input->columns[condition->columns[i]];
		bool coded = input->entry != NULL && column->entries != NULL;

		if (coded && condition->column_count == 1)
			return WORD_COST;
		cost += column->type.cell_size == 8 || coded ? WORD_COST : STRING_COST;
	}
	return cost + 1;
}

/* Finds a cheaper way than running a condition on decoded rows, or else makes it pending. */
static bool
plan_condition(TdSifter *sifter, Condition *condition)
{
	TdVerdict verdict = TD_VERDICT_SOME;
	TdRange range;
	int column;

	if (td_zone_range(condition->zone, sifter->input, &column, &range))
		return add_range(sifter, column, range.min, range.max);
	if (condition->column_count == 1 && !condition->can_fail && condition->cutoff == NULL)
		verdict = judge_by_dictionary(sifter, condition);
	if (verdict == TD_VERDICT_SOME)
	{
		condition->cost = estimate_cost(sifter, condition);
		sifter->pending = lappend(sifter->pending, condition);
	}
	return verdict != TD_VERDICT_NONE;
}

static void
forget_plan(TdSifter *sifter)
{
	sifter->range_count = 0;
	list_free(sifter->pending);
	sifter->pending = NIL;
}

bool
td_sifter_open_container(TdSifter *sifter)
{
	List *open = NIL;
	bool possible = true;
	ListCell *cell;

	forget_plan(sifter);
	foreach(cell, sifter->conditions)
	{
		TdVerdict verdict = possible ? judge_by_bounds(sifter, lfirst(cell)) : TD_VERDICT_NONE;

		possible = verdict != TD_VERDICT_NONE;
		if (verdict == TD_VERDICT_SOME)
			open = lappend(open, lfirst(cell));
	}
	foreach(cell, open)
		possible = possible && plan_condition(sifter, lfirst(cell));
	list_free(open);
	return possible;
}

void
td_sifter_open_tuples(TdSifter *sifter)
{
	ListCell *cell;

	forget_plan(sifter);
	sifter->pending = list_copy(sifter->conditions);
	foreach(cell, sifter->pending)
		((Condition *) lfirst(cell))->cost = estimate_cost(sifter, lfirst(cell));
}

bool
td_sifter_passes_all(const TdSifter *sifter)
{
	return sifter->range_count == 0 && sifter->pending == NIL;
}

/* What it costs to drop a row.  A condition that has never run is taken to drop half. */
static double
price(const Condition *condition)
{
	return condition->cost * (condition->rows_in + 2) /
		   (condition->rows_in - condition->rows_out + 1);
}

static void
order_pending(List *pending)
{
	for (int i = 1; i < list_length(pending); i++)
	{
		Condition *moving = list_nth(pending, i);
		int place = i;

		for (; place > 0 && !moving->can_fail; place--)
		{
			Condition *before = list_nth(pending, place - 1);

			if (!before->can_fail && price(before) <= price(moving))
				break;
			lfirst(list_nth_cell(pending, place)) = before;
		}
		lfirst(list_nth_cell(pending, place)) = moving;
	}
}

/* Copies the rows at some positions to `kept`, which may trail `rows` in one array; returns how
 * many. */
static int
keep_positions(const TdRow *rows, int count, const TdRow *restrict positions, int found,
			   TdRow *kept)
{
	TdRow first = rows[0];

	if (rows[count - 1] - first == count - 1)
		for (int i = 0; i < found; i++)
			kept[i] = first + positions[i];
	else
		for (int i = 0; i < found; i++)
			kept[i] = rows[positions[i]];
	return found;
}

static int
keep_flagged(const TdRow *rows, const bool *flags, int count, TdRow *kept)
{
	TdRow positions[TD_BATCH_ROWS + 8];

	return keep_positions(rows, count, positions, td_rows_from_flags(flags, count, positions),
						  kept);
}

/* Keeps the rows of the sifter's batch that pass a condition. */
static int
keep_passing(TdSifter *sifter, Condition *condition, const TdRow *rows, TdRow *kept)
{
	const TdBatch *batch = &sifter->batch;

	if (condition->is_column && batch->columns[condition->columns[0]]->nulls == NULL)
	{
		TdRow positions[TD_BATCH_ROWS + 8];
		const bool *nulls;
		const int64 *words = sieve_words(condition, batch, &nulls, sifter->arena);

		return keep_positions(rows, batch->count, positions,
							  td_sieve_select(condition->sieve, words, batch->count, positions),
							  kept);
	}
	return keep_flagged(rows, test_batch(sifter, condition), batch->count, kept);
}

static int
drop_nulls(TdSifter *sifter, int column, TdRow *rows, int count)
{
	int kept = 0;

	for (int done = 0; done < count; done += TD_BATCH_ROWS)
	{
		int part = Min(count - done, TD_BATCH_ROWS);
		bool nulls[TD_BATCH_ROWS];

		td_arena_reset(sifter->arena);
		td_column_nulls(td_input_stored(sifter->input, column), td_sifter_rows(rows + done, part),
						nulls);
		kept +=
			keep_flagged(rows + done, td_flags_not(nulls, part, sifter->arena), part, rows + kept);
	}
	return kept;
}

static void
record_outcome(Condition *condition, int rows_in, int rows_out)
{
	if (condition->rows_in > MEMORY_ROWS)
	{
		condition->rows_in /= 2;
		condition->rows_out /= 2;
	}
	condition->rows_in += rows_in;
	condition->rows_out += rows_out;
	if (condition->sieve != NULL && condition->rows_in >= SAMPLE_ROWS &&
		condition->rows_out >
			condition->rows_in * (condition->sieve->exact ? WEAK_BITMAP : WEAK_BLOOM))
	{
		condition->resting_rows = RESTING_ROWS;
		condition->rows_in /= 8;
		condition->rows_out /= 8;
	}
}

static int
apply_condition(TdSifter *sifter, Condition *condition, TdRow *rows, int count)
{
	int kept = 0;

	if (condition->cutoff != NULL && !td_cutoff_is_set(condition->cutoff))
		return count;
	if (condition->resting_rows > 0)
	{
		condition->resting_rows -= count;
		return count;
	}
	for (int done = 0; done < count; done += TD_BATCH_ROWS)
	{
		int part = Min(count - done, TD_BATCH_ROWS);
		TdRows chosen = td_sifter_rows(rows + done, part);

		CHECK_FOR_INTERRUPTS();
		td_arena_reset(sifter->arena);
		sifter->batch.count = part;
		for (int i = 0; i < condition->column_count; i++)
			sifter->batch.columns[condition->columns[i]] =
				td_input_vector(sifter->input, condition->columns[i], chosen, sifter->arena);
		kept += keep_passing(sifter, condition, rows + done, rows + kept);
	}
	record_outcome(condition, count, kept);
	if (condition->sieve != NULL)
		sifter->stats->rows_join_filtered += count - kept;
	return kept;
}

static bool
any_bit(const uint64 *bits, int words)
{
	for (int i = 0; i < words; i++)
		if (bits[i] != 0)
			return true;
	return false;
}

int
td_sifter_run(TdSifter *sifter, uint32 first, uint32 count, uint64 *bits, TdRow *rows)
{
	int words = (int) (count + 63) / 64;
	ListCell *cell;

	for (int r = 0; r < sifter->range_count && any_bit(bits, words); r++)
	{
		const PackedRange *range = &sifter->ranges[r];

		td_column_between(td_input_stored(sifter->input, range->column), first, count, range->min,
						  range->max, bits);
	}

	int found = td_rows_from_bits(bits, words, (int) first, rows);

	for (int r = 0; r < sifter->range_count; r++)
		if (sifter->ranges[r].drops_nulls)
			found = drop_nulls(sifter, sifter->ranges[r].column, rows, found);
	order_pending(sifter->pending);
	foreach(cell, sifter->pending)
		found = apply_condition(sifter, lfirst(cell), rows, found);
	return found;
}
