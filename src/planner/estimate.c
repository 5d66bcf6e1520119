/*
 * Estimates of rows and costs, built on core's statistics.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "src/planner/estimate.h"
#include "src/planner/exprs.h"

#define SCAN_COST 0.5	  /* per row of the table */
#define HEAP_SCAN_COST 40 /* the same for a heap table or a feed */
#define VALUE_COST 1.0	  /* to decode, compute or copy one value */
#define GROUP_COST 4.0	  /* per input row */
#define NEW_GROUP_COST 25.0
#define SORT_COST 40.0
#define CACHED_ROWS 20000.0

#define UNKNOWN_SELECTIVITY 0.3
#define UNKNOWN_EQUALITY_SELECTIVITY 0.1

/* An anti join is seldom written to return nothing, whatever the statistics suggest. */
#define LEAST_UNMATCHED 0.1

/* Dates fall in few years, months or weekdays. */
#define DATE_PART_VALUES 30

typedef struct TableTerms
{
	const TdPlanning *planning;
	TdOrigin *origin;
	bool failed;
} TableTerms;

/* Follows columns that merely rename others. */
static const TdTreeColumn *
source_column(const TdPlanning *planning, const Var *var)
{
	const TdTreeColumn *column = td_tree_column(planning, var->varno);

	while (column->definition != NULL && IsA(td_expr_strip(column->definition), Var))
		column = td_tree_column(planning, ((Var *) td_expr_strip(column->definition))->varno);
	return column;
}

static Node *
table_terms_mutator(Node *node, void *context)
{
	TableTerms *terms = context;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, table_terms_mutator, context);

	const TdTreeColumn *column = source_column(terms->planning, (Var *) node);

	terms->failed |= column->origin == NULL || column->origin->feed != NULL ||
					 column->type != exprType(node) ||
					 (terms->origin != NULL && terms->origin != column->origin);
	terms->origin = column->origin;
	return (Node *) makeVar(1, column->attno, column->type, column->typmod, column->collation, 0);
}

Node *
td_estimate_in_table_terms(const TdPlanning *planning, Node *expr, TdOrigin **origin)
{
	TableTerms terms = {planning};
	Node *translated = table_terms_mutator(expr, &terms);

	*origin = terms.origin;
	return terms.failed || terms.origin == NULL ? NULL : translated;
}

double
td_estimate_table_rows(const TdPlanning *planning, Expr *expr)
{
	expr = td_expr_strip(expr);

	TdOrigin *origin = IsA(expr, Var) ? source_column(planning, (Var *) expr)->origin : NULL;

	return origin ? td_statistics_rows(origin) : 0;
}

static bool
is_date_part(const Expr *expr)
{
	Oid function = IsA(expr, FuncExpr) ? ((const FuncExpr *) expr)->funcid : InvalidOid;

	return function == F_EXTRACT_TEXT_DATE || function == F_EXTRACT_TEXT_TIMESTAMP ||
		   function == F_EXTRACT_TEXT_TIMESTAMPTZ || function == F_DATE_PART_TEXT_DATE ||
		   function == F_DATE_PART_TEXT_TIMESTAMP || function == F_DATE_PART_TEXT_TIMESTAMPTZ;
}

static TdDomain
column_domain(const TdPlanning *planning, const Var *var)
{
	TdTreeColumn *column = unconstify(TdTreeColumn *, source_column(planning, var));

	if (column->domain == NULL)
	{
		TdDomain domain = {0, 1, 0};

		if (column->origin != NULL)
			domain = td_statistics_domain(column);
		else if (column->definition != NULL)
			domain = td_estimate_domain(planning, column->definition);
		column->domain = palloc(sizeof(TdDomain));
		*column->domain = domain;
	}

	TdDomain domain = *column->domain;

	if (domain.distinct > 0)
		domain.distinct = Max(1, domain.distinct * column->fraction);
	return domain;
}

TdDomain
td_estimate_domain(const TdPlanning *planning, Expr *expr)
{
	TdDomain domain = {0, 1, 0};
	ListCell *cell;

	check_stack_depth();
	expr = td_expr_strip(expr);
	if (IsA(expr, Var))
		return column_domain(planning, (Var *) expr);
	if (IsA(expr, Aggref) || IsA(expr, WindowFunc))
		return domain;
	domain.distinct = 1;
	foreach(cell, td_tree_vars(planning, td_columns_list(td_expr_columns((Node *) expr))))
		domain.distinct *= column_domain(planning, lfirst(cell)).distinct;
	if (exprType((Node *) expr) == BOOLOID)
		domain.distinct = 2;
	else if (is_date_part(expr))
		domain.distinct = DATE_PART_VALUES;
	return domain;
}

/*
 * The side with the most values is taken for the key that the others refer to.  Only its values in
 * the narrowest range can match: a calendar holds far more dates than sales do.
 */
double
td_estimate_common_values(const TdDomain *domains, int count)
{
	const TdDomain *largest = &domains[0];
	double least = 0, narrowest = 0;

	for (int i = 0; i < count; i++)
	{
		double width = domains[i].high - domains[i].low + 1;

		if (domains[i].distinct > largest->distinct)
			largest = &domains[i];
		if (domains[i].distinct > 0 && (least == 0 || domains[i].distinct < least))
			least = domains[i].distinct;
		if (width > 0 && (narrowest == 0 || width < narrowest))
			narrowest = width;
	}
	if (largest->low > largest->high)
		return largest->distinct;
	return Max(least, largest->distinct * narrowest / (largest->high - largest->low + 1));
}

/* If a qual is on one column, the share of that column's values that its scan lets through. */
static double
remaining_fraction(const TdPlanning *planning, Expr *qual)
{
	int column;

	if (!bms_get_singleton_member(td_expr_columns((Node *) qual), &column))
		return 1;
	return Max(1e-9, source_column(planning, (Var *) td_tree_var(planning, column))->fraction);
}

static double
clause_selectivity_of(const TdPlanning *planning, Expr *qual)
{
	TdEquality equality;
	TdOrigin *origin;
	ListCell *cell;

	check_stack_depth();
	if (is_andclause(qual))
		return td_estimate_selectivity(planning, ((BoolExpr *) qual)->args);
	if (is_orclause(qual))
	{
		double rejected = 1;

		foreach(cell, ((BoolExpr *) qual)->args)
			rejected *= 1 - clause_selectivity_of(planning, lfirst(cell));
		return 1 - rejected;
	}
	if (!contain_var_clause((Node *) qual))
		return 1;

	/* Outer joins make NULLs that no table knows of. */
	Node *local = td_estimate_in_table_terms(planning, (Node *) qual, &origin);

	if (local != NULL && !IsA(qual, NullTest))
		return Min(1, td_statistics_selectivity(origin, list_make1(local)) /
						  remaining_fraction(planning, qual));
	if (IsA(qual, OpExpr) && get_oprrest(((OpExpr *) qual)->opno) == F_NEQSEL)
		return 1 - UNKNOWN_EQUALITY_SELECTIVITY;
	if (!td_equality_parse(qual, &equality))
		return UNKNOWN_SELECTIVITY;

	double values = Max(td_estimate_domain(planning, equality.left).distinct,
						td_estimate_domain(planning, equality.right).distinct);

	return values > 1 ? 1 / values : UNKNOWN_EQUALITY_SELECTIVITY;
}

double
td_estimate_selectivity(const TdPlanning *planning, List *quals)
{
	double selectivity = 1;
	ListCell *cell;

	foreach(cell, quals)
		selectivity *= clause_selectivity_of(planning, lfirst(cell));
	return selectivity;
}

TdMatch
td_estimate_match(const TdPlanning *planning, List *quals, const TdRel *right)
{
	Bitmapset *columns = td_rel_outputs(right);
	double values = 1, most_values = 1, table_rows = 0, residual = 1;
	ListCell *cell;

	foreach(cell, quals)
	{
		TdEquality equality;

		if (!td_equality_across(lfirst(cell), columns, &equality))
		{
			residual *= clause_selectivity_of(planning, lfirst(cell));
			continue;
		}

		TdDomain sides[2] = {td_estimate_domain(planning, equality.left),
							 td_estimate_domain(planning, equality.right)};
		double common = td_estimate_common_values(sides, 2);
		double left_rows = td_estimate_table_rows(planning, equality.left);

		if (common == 0)
			common = left_rows > 0 ? left_rows : right->rows;
		common = Max(common, Min(sides[1].distinct, right->rows));
		values *= common;
		most_values = Max(most_values, common);
		table_rows = Max(table_rows, left_rows);
	}

	/* Several keys together have no more values than their table has rows. */
	if (table_rows > 0)
		values = Max(most_values, Min(values, table_rows));

	double rows = right->rows / values * residual;

	return (TdMatch){rows, 1 - exp(-rows)};
}

double
td_estimate_rows_per_left_row(TdJoinKind kind, TdMatch match)
{
	switch (kind)
	{
		case TD_JOIN_INNER:
			return match.rows;
		case TD_JOIN_SEMI:
			return match.chance;
		case TD_JOIN_ANTI:
			return Max(1 - match.chance, LEAST_UNMATCHED);
		case TD_JOIN_LEFT:
		case TD_JOIN_FULL:
			return Max(1, match.rows);
		default:
			return 1;
	}
}

double
td_estimate_cache_misses(double rows)
{
	return 1 + log2(1 + rows / CACHED_ROWS) / 2;
}

/* Conditions on one column alone thin out its distinct values. */
static void
note_column_fractions(TdPlanning *planning, const TdRel *scan)
{
	ListCell *column, *cell;

	foreach(column,
			td_columns_list(bms_intersect(td_expr_columns((Node *) scan->quals), scan->needed)))
	{
		Bitmapset *alone = bms_make_singleton(lfirst_int(column));
		List *quals = NIL;
		TdOrigin *origin;

		foreach(cell, scan->quals)
		{
			if (bms_equal(td_expr_columns(lfirst(cell)), alone))
				quals = lappend(quals, lfirst(cell));
		}
		quals = (List *) td_estimate_in_table_terms(planning, (Node *) quals, &origin);
		if (quals != NIL)
			td_tree_column(planning, lfirst_int(column))->fraction =
				td_statistics_selectivity(origin, quals);
	}
}

static void
estimate_scan(TdPlanning *planning, TdRel *scan)
{
	double rows = td_statistics_rows(scan->origin);
	TdOrigin *origin;
	List *quals = (List *) td_estimate_in_table_terms(planning, (Node *) scan->quals, &origin);

	scan->rows = rows * (quals ? td_statistics_selectivity(origin, quals)
							   : td_estimate_selectivity(planning, scan->quals));
	scan->fixed_cost = rows * (scan->origin->is_tdext ? SCAN_COST : HEAP_SCAN_COST);
	scan->stream_cost = VALUE_COST * (rows * list_length(scan->quals) / 2 +
									  scan->rows * bms_num_members(scan->needed));
	note_column_fractions(planning, scan);
}

/* The keys from one table together have no more values than it has rows. */
static double
count_groups(const TdPlanning *planning, const TdRel *group)
{
	double input = group->left->rows;
	double groups = 1;
	List *seen = NIL;
	ListCell *first, *cell;

	foreach(first, group->keys)
	{
		Var *var = (Var *) td_tree_var(planning, ((TdSortKey *) lfirst(first))->column);
		TdOrigin *origin = source_column(planning, var)->origin;
		double values = 1;

		if (origin != NULL && list_member_ptr(seen, origin))
			continue;
		seen = lappend(seen, origin);
		for_each_from(cell, group->keys, foreach_current_index(first))
		{
			Var *key = (Var *) td_tree_var(planning, ((TdSortKey *) lfirst(cell))->column);
			double distinct = column_domain(planning, key).distinct;

			if (cell == first || (origin && source_column(planning, key)->origin == origin))
				values *= distinct > 0 ? distinct : Max(DEFAULT_NUM_DISTINCT, input / 10);
		}
		groups = Min(groups * (origin ? Min(values, td_statistics_rows(origin)) : values), 1e18);
	}
	return groups * -expm1(-input / groups);
}

static double
limited_rows(const TdRel *sort)
{
	const Const *count = (const Const *) sort->count;

	if (count == NULL)
		return sort->left->rows;
	if (!IsA(count, Const))
		return sort->left->rows / 10;
	return Min(sort->left->rows, (double) DatumGetInt64(count->constvalue));
}

static void
estimate_unary(TdPlanning *planning, TdRel *rel)
{
	double input = rel->left->rows;

	rel->rows = input;
	rel->fixed_cost = rel->left->fixed_cost;
	rel->stream_cost = rel->left->stream_cost +
					   input * VALUE_COST * (list_length(rel->exprs) + list_length(rel->quals));
	if (rel->kind == TD_REL_FILTER)
		rel->rows *= td_estimate_selectivity(planning, rel->quals);
	else if (rel->kind == TD_REL_EXPAND)
		rel->rows *= list_length(rel->exprs);
	else if (rel->kind == TD_REL_GROUP)
	{
		rel->rows = rel->keys ? count_groups(planning, rel) : 1;
		rel->stream_cost += input * GROUP_COST + rel->rows * NEW_GROUP_COST;
	}
	else if (rel->kind == TD_REL_WINDOW)
		rel->stream_cost += input * SORT_COST;
	else if (rel->kind == TD_REL_SORT)
	{
		rel->rows = limited_rows(rel);
		rel->fixed_cost += rel->stream_cost + rel->rows * SORT_COST;
		rel->stream_cost = 0;
	}
}

void
td_estimate(TdPlanning *planning, TdRel *rel)
{
	ListCell *cell;

	rel->rows = rel->fixed_cost = rel->stream_cost = 0;
	if (rel->kind == TD_REL_SCAN)
		estimate_scan(planning, rel);
	else if (rel->kind == TD_REL_VALUES)
		rel->rows = list_length(rel->exprs);
	else if (rel->kind == TD_REL_SHARED)
	{
		rel->rows = rel->shared->rel->rows;
		rel->fixed_cost = rel->rows * VALUE_COST * bms_num_members(rel->needed);
	}
	else if (rel->left != NULL)
		estimate_unary(planning, rel);
	foreach(cell, rel->branches)
	{
		const TdRel *branch = lfirst(cell);

		rel->rows += branch->rows;
		rel->fixed_cost += branch->fixed_cost;
		rel->stream_cost += branch->stream_cost;
	}
	rel->rows = clamp_row_est(rel->rows);
}
