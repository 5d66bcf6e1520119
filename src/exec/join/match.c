/*
 * Matching batches of left rows against a join table, and forming the join's output.
 *
 * All left rows of a batch walk their chains together, one link in each pass, so that cache misses
 * overlap.  The pairs with equal keys are collected into batches for the residual condition.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "src/exec/join/dictionary.h"
#include "src/exec/join/match.h"
#include "src/vector/expr.h"

#define FEW_WALKERS 16
#define MOST_PASSES (TD_BATCH_ROWS / FEW_WALKERS)

struct TdMatcher
{
	const TdJoinShape *shape;
	TdJoinKind join;
	TdPredicate *residual; /* may be NULL */
	TdType *types;		   /* of the left columns */
	bool gives_pairs;
	bool marks_left;
	bool only_marks_right;
	bool needs_one_match; /* it only asks whether a left row has any */
	TdArena *arena;

	const TdJoinTable *table;
	TdLeftRows left;
	bool finished;
	TdPairs walking; /* each with the next right row to try */
	TdPairs pairs;
	bool pairs_in_order; /* by left row, with none twice */
	bool matched[TD_BATCH_ROWS];
};

static TdPairs
make_pairs(void)
{
	return (TdPairs){palloc((TD_BATCH_ROWS + 8) * sizeof(TdRow)),
					 palloc((TD_BATCH_ROWS + 8) * sizeof(char *))};
}

TdMatcher *
td_match_create(const TdJoinShape *shape, List *residual)
{
	TdMatcher *matcher = palloc0(sizeof(TdMatcher));
	TdJoinKind join = shape->probe->join;

	matcher->shape = shape;
	matcher->join = join;
	matcher->residual = residual != NIL ? td_predicate_compile(residual) : NULL;
	matcher->types = td_layout_types(shape->left_columns);
	matcher->needs_one_match = join == TD_JOIN_SEMI || join == TD_JOIN_ANTI || join == TD_JOIN_MARK;
	matcher->only_marks_right = join == TD_JOIN_RIGHT_SEMI || join == TD_JOIN_RIGHT_ANTI;
	matcher->gives_pairs = !matcher->needs_one_match && !matcher->only_marks_right;
	matcher->marks_left = matcher->needs_one_match || join == TD_JOIN_LEFT ||
						  join == TD_JOIN_FULL || join == TD_JOIN_SINGLE;
	matcher->arena = td_arena_create();
	matcher->walking = make_pairs();
	matcher->pairs = make_pairs();
	matcher->finished = true;
	return matcher;
}

/* Keeps the pairs whose flag has the wanted value. */
static void
keep_pairs(TdPairs *pairs, const bool *restrict flags, bool wanted)
{
	TdRow *restrict left = pairs->left;
	char **restrict right = pairs->right;
	int count = pairs->count;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		left[kept] = left[i];
		right[kept] = right[i];
		kept += flags[i] == wanted;
	}
	pairs->count = kept;
}

static void
stop_matched_left_rows(TdMatcher *matcher)
{
	bool done[TD_BATCH_ROWS];

	for (int i = 0; i < matcher->walking.count; i++)
		done[i] = matcher->left.matched[matcher->walking.left[i]];
	keep_pairs(&matcher->walking, done, false);
}

void
td_match_begin(TdMatcher *matcher, const TdJoinTable *table, const TdLeftRows *left)
{
	int count = left->batch->count;

	matcher->table = table;
	matcher->left = *left;
	matcher->finished = !matcher->marks_left || left->more_tables;
	td_arena_reset(matcher->arena);
	td_join_table_heads(table, left->keys, left->hashes,
						td_join_null_keys(matcher->shape, left->keys, count, matcher->arena), count,
						&matcher->walking);
	if (left->matched == NULL)
		matcher->left.matched = memset(matcher->matched, false, count);
	else if (matcher->needs_one_match)
		stop_matched_left_rows(matcher);
}

/* Flags the pairs whose keys differ. */
static void
compare_keys(const TdMatcher *matcher, const TdPairs *pairs, bool *differs)
{
	const TdJoinShape *shape = matcher->shape;
	memset(differs, false, pairs->count);
	for (int i = 0; i < shape->key_count && !matcher->table->direct; i++)
		td_layout_compare(shape->layout, i, shape->keys[i], matcher->left.keys[i], pairs->left,
						  pairs->right, pairs->count, differs);
}

/* Moves the flagged pairs one link on, and drops the others and those at the end of a chain. */
static void
walk_on(TdPairs *walking, const bool *restrict flags)
{
	TdRow *restrict left = walking->left;
	char **restrict right = walking->right;
	int count = walking->count;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		TdJoinRow *next = ((TdJoinRow *) right[i])->next;

		td_layout_prefetch(right, i, count, 0);
		left[kept] = left[i];
		right[kept] = (char *) next;
		kept += flags[i] & (next != NULL);
	}
	walking->count = kept;
}

static void
take_all_walking(TdMatcher *matcher)
{
	TdPairs spare = matcher->pairs;

	matcher->pairs = matcher->walking;
	matcher->walking = (TdPairs){spare.left, spare.right};
}

/* Ends the walk of every left row at its first equal key. */
static void
collect_first_matches(TdMatcher *matcher)
{
	TdPairs *walking = &matcher->walking;
	TdPairs *pairs = &matcher->pairs;
	bool differs[TD_BATCH_ROWS];
	TdRow places[TD_BATCH_ROWS + 8];
	char *found[TD_BATCH_ROWS];

	matcher->pairs_in_order = true;
	compare_keys(matcher, walking, differs);
	take_all_walking(matcher);
	if (memchr(differs, true, pairs->count) == NULL)
		return;

	/* The few that met another key first walk on, and then correct their pairs. */
	int late = td_rows_from_flags(differs, pairs->count, places);

	for (int i = 0; i < late; i++)
	{
		walking->left[i] = pairs->left[places[i]];
		walking->right[i] = pairs->right[places[i]];
		found[walking->left[i]] = NULL;
	}
	walking->count = late;
	for (walk_on(walking, td_all_true); walking->count > 0; walk_on(walking, differs))
	{
		CHECK_FOR_INTERRUPTS();
		compare_keys(matcher, walking, differs);
		for (int i = 0; i < walking->count; i++)
			found[walking->left[i]] = differs[i] ? NULL : walking->right[i];
	}

	bool any_missing = false;

	memset(differs, false, pairs->count);
	for (int i = 0; i < late; i++)
	{
		pairs->right[places[i]] = found[pairs->left[places[i]]];
		any_missing |= differs[places[i]] = pairs->right[places[i]] == NULL;
	}
	if (any_missing)
		keep_pairs(pairs, differs, false);
}

/*
 * A join that only marks right rows need not pair a marked one again.  Without a residual the walk
 * can end there, for whoever marked the row goes on to mark the rest of the chain.
 */
static void
skip_marked_right_rows(const TdMatcher *matcher, bool *differs, bool *goes_on)
{
	for (int i = 0; i < matcher->walking.count; i++)
	{
		bool marked = ((TdJoinRow *) matcher->walking.right[i])->matched;

		goes_on[i] = matcher->residual != NULL || differs[i] || !marked;
		differs[i] |= marked;
	}
}

/* Collects pairs with equal keys for as long as a whole pass is sure to fit. */
static void
collect_matches(TdMatcher *matcher)
{
	TdPairs *walking = &matcher->walking;
	TdRow *restrict left = matcher->pairs.left;
	char **restrict right = matcher->pairs.right;
	bool only_marks = matcher->only_marks_right;
	bool differs[TD_BATCH_ROWS];
	bool goes_on[TD_BATCH_ROWS];
	int count = 0;

	for (int pass = 0;
		 pass < MOST_PASSES && walking->count > 0 && count + walking->count <= TD_BATCH_ROWS;
		 pass++)
	{
		const TdPairs now = *walking;

		compare_keys(matcher, walking, differs);
		if (only_marks)
			skip_marked_right_rows(matcher, differs, goes_on);
		for (int i = 0; i < now.count; i++)
		{
			left[count] = now.left[i];
			right[count] = now.right[i];
			count += !differs[i];
		}
		walk_on(walking, only_marks ? goes_on : td_all_true);
	}
	matcher->pairs.count = count;
	matcher->pairs_in_order = false;
}

/* The same for a few left rows with long chains, where a pass would cost more than its pairs. */
static void
collect_long_chains(TdMatcher *matcher)
{
	TdPairs walking = matcher->walking;
	TdPairs pairs = {matcher->pairs.left, matcher->pairs.right};
	bool differs[TD_BATCH_ROWS];

	for (int i = 0; walking.count > 0 && pairs.count < TD_BATCH_ROWS;
		 i = i + 1 < walking.count ? i + 1 : 0)
	{
		pairs.left[pairs.count] = walking.left[i];
		pairs.right[pairs.count++] = walking.right[i];
		walking.right[i] = (char *) ((TdJoinRow *) walking.right[i])->next;
		if (walking.right[i] == NULL)
		{
			walking.left[i] = walking.left[--walking.count];
			walking.right[i] = walking.right[walking.count];
		}
	}
	compare_keys(matcher, &pairs, differs);
	keep_pairs(&pairs, differs, false);
	matcher->walking = walking;
	matcher->pairs = pairs;
	matcher->pairs_in_order = false;
}

/* One column for some pairs.  A side whose rows are NULL gives nulls. */
static const TdVector *
make_column(TdMatcher *matcher, int column, const TdPairs *pairs, bool in_order)
{
	const TdJoinShape *shape = matcher->shape;
	TdArena *arena = matcher->arena;

	if (column >= shape->left_width)
	{
		int place = shape->stored_at[column - shape->left_width];

		if (pairs->right == NULL)
			return td_vector_null(&shape->layout->types[place], pairs->count, arena);
		return td_join_dictionary_vector(shape, place, pairs->right, pairs->count, arena);
	}
	if (pairs->left == NULL)
		return td_vector_null(&matcher->types[column], pairs->count, arena);

	const TdBatch *batch = matcher->left.batch;

	if (in_order && pairs->count == batch->count)
		return batch->columns[column];
	return td_vector_take(batch->columns[column], pairs->left, pairs->count, arena);
}

static void
apply_residual(TdMatcher *matcher)
{
	const TdJoinShape *shape = matcher->shape;
	TdPairs *pairs = &matcher->pairs;
	int width = shape->left_width + shape->right_width;
	TdBatch *batch = td_batch_create(width, pairs->count, matcher->arena);

	memset(batch->columns, 0, width * sizeof(TdVector *));
	for (int column = -1; (column = bms_next_member(shape->residual_columns, column)) >= 0;)
		batch->columns[column] = make_column(matcher, column, pairs, matcher->pairs_in_order);
	keep_pairs(pairs, td_predicate_flags(matcher->residual, batch, matcher->arena), true);
}

static void
mark_pairs(TdMatcher *matcher)
{
	const TdPairs pairs = matcher->pairs;
	bool *matched = matcher->left.matched;

	if (matcher->join == TD_JOIN_SINGLE)
	{
		for (int i = 0; i < pairs.count; i++)
		{
			if (matched[pairs.left[i]])
				ereport(ERROR,
						(errcode(ERRCODE_CARDINALITY_VIOLATION),
						 errmsg("more than one row returned by a subquery used as an expression")));
			matched[pairs.left[i]] = true;
		}
	}
	else if (matcher->marks_left)
		for (int i = 0; i < pairs.count; i++)
			matched[pairs.left[i]] = true;

	/* Writing a flag that is set already would take the line from other processors' caches. */
	for (int i = 0; i < pairs.count && matcher->shape->marks_right; i++)
		if (!((TdJoinRow *) pairs.right[i])->matched)
			((TdJoinRow *) pairs.right[i])->matched = true;
}

static const TdBatch *
make_output(TdMatcher *matcher, const TdPairs *pairs, bool in_order, const TdVector *mark)
{
	const TdJoinShape *shape = matcher->shape;
	List *outputs = shape->probe->outputs;
	TdBatch *batch = td_batch_create(list_length(outputs), pairs->count, matcher->arena);

	for (int i = 0; i < batch->width && pairs->count > 0; i++)
	{
		int column = list_nth_int(outputs, i) - 1;

		batch->columns[i] = column == shape->left_width + shape->right_width
								? mark
								: make_column(matcher, column, pairs, in_order);
	}
	return batch;
}

/* Flags the left rows for which IN is neither true nor false; NULL if there can be none. */
static const bool *
find_unknown(TdMatcher *matcher)
{
	const TdJoinState *state = matcher->shape->state;
	int count = matcher->left.batch->count;

	if (!matcher->shape->probe->null_aware || state->rows_seen == 0)
		return NULL;
	if (!state->saw_null_key)
		return matcher->left.keys[0].nulls;

	bool *unknown = td_arena_array(matcher->arena, bool, count);

	for (int i = 0; i < count; i++)
		unknown[i] = !matcher->left.matched[i];
	return unknown;
}

/* What the left rows give by themselves, once all their matches are known. */
static const TdBatch *
finish_left_rows(TdMatcher *matcher)
{
	int count = matcher->left.batch->count;
	const bool *matched = matcher->left.matched;
	const bool *unknown = find_unknown(matcher);
	TdPairs rows = {matcher->pairs.left, NULL, count};

	if (matcher->join == TD_JOIN_MARK)
	{
		TdVector *mark = td_vector_wrap(TD_KIND_BOOL, matched, count, matcher->arena);

		mark->nulls = unknown;
		return make_output(matcher, &rows, true, mark);
	}
	if (matcher->join != TD_JOIN_SEMI)
	{
		bool *restrict alone = td_arena_array(matcher->arena, bool, count);

		if (unknown == NULL)
			unknown = td_all_false;
		for (int i = 0; i < count; i++)
			alone[i] = !(matched[i] | unknown[i]);
		matched = alone;
	}
	rows.count = td_rows_from_flags(matched, count, rows.left);
	return make_output(matcher, &rows, true, NULL);
}

const TdBatch *
td_match_next(TdMatcher *matcher)
{
	while (matcher->walking.count > 0)
	{
		CHECK_FOR_INTERRUPTS();
		td_arena_reset(matcher->arena);
		if (!matcher->table->duplicates || (matcher->needs_one_match && matcher->residual == NULL))
			collect_first_matches(matcher);
		else if (matcher->walking.count < FEW_WALKERS && !matcher->only_marks_right)
			collect_long_chains(matcher);
		else
			collect_matches(matcher);
		if (matcher->residual != NULL && matcher->pairs.count > 0)
			apply_residual(matcher);
		mark_pairs(matcher);
		if (matcher->needs_one_match)
			stop_matched_left_rows(matcher);
		if (matcher->gives_pairs && matcher->pairs.count > 0)
			return make_output(matcher, &matcher->pairs, matcher->pairs_in_order, NULL);
	}
	if (matcher->finished)
		return NULL;
	matcher->finished = true;
	td_arena_reset(matcher->arena);
	return finish_left_rows(matcher);
}

const TdBatch *
td_match_right_rows(TdMatcher *matcher, char *rows, int count)
{
	size_t width = matcher->shape->layout->width;
	bool wanted = matcher->join == TD_JOIN_RIGHT_SEMI;
	TdPairs chosen = {NULL, matcher->pairs.right};

	for (int i = 0; i < count; i++)
	{
		chosen.right[chosen.count] = rows + i * width;
		chosen.count += ((TdJoinRow *) (rows + i * width))->matched == wanted;
	}
	td_arena_reset(matcher->arena);
	return make_output(matcher, &chosen, false, NULL);
}
