/*
 * Rewriting DISTINCT aggregates and grouping sets into the plain grouping that steps do.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "src/planner/aggregates.h"
#include "src/planner/exprs.h"

static bool
is_count(const Aggref *aggregate)
{
	return aggregate->aggfnoid == F_COUNT_ANY || aggregate->aggfnoid == F_COUNT_ ||
		   aggregate->aggfnoid == F_REGR_COUNT;
}

static bool
is_builtin(const Aggref *aggregate, const char *name)
{
	return aggregate->aggfnoid < FirstGenbkiObjectId &&
		   strcmp(get_func_name(aggregate->aggfnoid), name) == 0;
}

/* min, max, bool_and and bool_or give one of their inputs. */
static bool
picks_extreme(const Aggref *aggregate)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate->aggfnoid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate->aggfnoid);

	bool sorts = OidIsValid(((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop);

	ReleaseSysCache(tuple);
	return sorts;
}

static bool
is_exact_average(const Aggref *aggregate)
{
	return aggregate->aggtype == NUMERICOID && is_builtin(aggregate, "avg");
}

static Expr *
first_argument(const Aggref *aggregate)
{
	return linitial_node(TargetEntry, aggregate->args)->expr;
}

bool
td_aggregates_depend_on_order(const Aggref *aggregate)
{
	if (picks_extreme(aggregate))
		return false;

	char category;
	bool preferred;

	get_type_category_preferred(aggregate->aggtype, &category, &preferred);
	return aggregate->aggfnoid >= FirstGenbkiObjectId ||
		   (category != TYPCATEGORY_NUMERIC && category != TYPCATEGORY_TIMESPAN);
}

static void
check_null_when_empty(TdPlanning *planning, const Aggref *aggregate)
{
	if (aggregate->aggfnoid >= FirstGenbkiObjectId && !picks_extreme(aggregate))
		td_refuse(planning, "the value of aggregate %s for no rows is not known",
				  get_func_name(aggregate->aggfnoid));
}

TdRel *
td_aggregates_fill_empty(TdPlanning *planning, TdRel *group, TdRel *join)
{
	ListCell *column, *aggregate;

	forboth(column, group->columns, aggregate, group->exprs)
	{
		int outer = lfirst_int(column);

		check_null_when_empty(planning, lfirst(aggregate));
		if (!is_count(lfirst(aggregate)))
			continue;
		lfirst_int(column) = td_tree_column_for(planning, lfirst(aggregate));
		join = td_rel_define(
			join, outer,
			td_make_coalesce(td_tree_var(planning, lfirst_int(column)), td_make_bigint(0)));
	}
	return join;
}

bool
td_aggregates_can_split(const Aggref *aggregate)
{
	return aggregate->aggdistinct == NIL &&
		   (is_count(aggregate) || is_builtin(aggregate, "sum") || is_exact_average(aggregate) ||
			picks_extreme(aggregate));
}

static Expr *
add_sum(TdPlanning *planning, TdRel *upper, Expr *partial)
{
	return td_rel_add_function(planning, upper, (Expr *) td_make_aggregate("sum", partial, NULL));
}

Expr *
td_aggregates_split(TdPlanning *planning, Aggref *aggregate, TdRel *lower, TdRel *upper)
{
	if (is_exact_average(aggregate))
	{
		Expr *argument = first_argument(aggregate);
		Aggref *sum = td_make_aggregate("sum", argument, aggregate->aggfilter);
		Aggref *count = td_make_aggregate("count", argument, aggregate->aggfilter);

		planning->functions = list_append_unique_oid(planning->functions, aggregate->aggfnoid);
		return td_make_operator(
			"/", add_sum(planning, upper, td_rel_add_function(planning, lower, (Expr *) sum)),
			add_sum(planning, upper, td_rel_add_function(planning, lower, (Expr *) count)));
	}

	Expr *partial = td_rel_add_function(planning, lower, (Expr *) aggregate);

	if (picks_extreme(aggregate))
	{
		Aggref *again = copyObject(aggregate);

		again->args = list_make1(makeTargetEntry(partial, 1, NULL, false));
		again->aggfilter = NULL;
		return td_rel_add_function(planning, upper, (Expr *) again);
	}

	Expr *total = td_make_cast(add_sum(planning, upper, partial), aggregate->aggtype);

	return is_count(aggregate) ? td_make_coalesce(total, td_make_bigint(0)) : total;
}

static TdRel *
make_group(TdRel *input, const List *keys)
{
	TdRel *group = td_rel_make(TD_REL_GROUP, input);

	group->keys = list_copy(keys);
	return group;
}

static bool
all_can_split(const List *aggregates)
{
	ListCell *cell;

	foreach(cell, aggregates)
	{
		if (!td_aggregates_can_split(lfirst(cell)))
			return false;
	}
	return true;
}

static bool
same_distinct_input(const Aggref *first, const Aggref *second)
{
	return equal(first->args, second->args) && equal(first->aggfilter, second->aggfilter) &&
		   equal(first->aggdistinct, second->aggdistinct);
}

static int
find_distinct_input(const List *inputs, const Aggref *aggregate)
{
	ListCell *cell;

	foreach(cell, inputs)
	{
		if (same_distinct_input(lfirst(cell), aggregate))
			return foreach_current_index(cell);
	}
	return -1;
}

/* Makes a key of `lower` that holds `value` in one branch, and NULL in any others. */
static Expr *
add_branch_key(TdPlanning *planning, TdRel *lower, TdRel *expand, int branch, Expr *value,
			   const SortGroupClause *clause)
{
	ListCell *row;

	if (expand != NULL)
	{
		expand->columns = lappend_int(expand->columns, td_tree_column_for(planning, value));
		foreach(row, expand->exprs)
			lfirst(row) = lappend(
				lfirst(row), foreach_current_index(row) == branch ? value : td_make_null(value));
		value = td_tree_var(planning, llast_int(expand->columns));
	}

	TdSortKey *key = clause ? td_rel_key(planning, &lower->left, value, clause)
							: td_tree_key(planning, td_rel_compute(planning, &lower->left, value));

	if (td_keys_find(lower->keys, key->column) == NULL)
		lower->keys = lappend(lower->keys, key);
	return td_tree_var(planning, key->column);
}

/*
 * Makes keys of `lower` from the arguments and the filter of a DISTINCT aggregate.  Returns the
 * aggregate as it is computed above `lower`, from the rows of its branch.
 */
static Aggref *
group_by_arguments(TdPlanning *planning, TdRel *lower, TdRel *expand, int branch, Aggref *aggregate)
{
	Aggref *plain = copyObject(aggregate);
	Expr *filter = aggregate->aggfilter;
	ListCell *cell;

	foreach(cell, plain->aggdistinct)
	{
		TargetEntry *entry = get_sortgroupclause_tle(lfirst(cell), plain->args);
		Expr *value = entry->expr;
		Oid type = exprType((Node *) value);

		if (!td_equality_hashes(lfirst_node(SortGroupClause, cell)->eqop, type))
			td_refuse(planning, "type %s cannot be hashed", format_type_be(type));
		if (filter != NULL)
			value = td_make_case(filter, value, td_make_null(value));
		entry->expr = add_branch_key(planning, lower, expand, branch, value, lfirst(cell));
	}
	plain->aggdistinct = NIL;
	if (filter != NULL)
		plain->aggfilter = add_branch_key(planning, lower, expand, branch, filter, NULL);
	return plain;
}

static Expr *
in_branch(Expr *branch, int number, Expr *filter)
{
	if (branch == NULL)
		return filter;

	Expr *test = td_make_operator("=", branch, td_make_bigint(number));

	return filter ? make_andclause(list_make2(test, filter)) : test;
}

/* The one row of a branch carries a finished aggregate through the upper grouping. */
static Expr *
carry_through(TdPlanning *planning, Aggref *aggregate, TdRel *lower, TdRel *upper, Expr *condition)
{
	Oid type = aggregate->aggtype;

	check_null_when_empty(planning, aggregate);
	if (!OidIsValid(td_aggregate_function("max", type)))
	{
		td_refuse(planning, "aggregate %s is mixed with DISTINCT aggregates",
				  get_func_name(aggregate->aggfnoid));
		return td_make_null((Expr *) aggregate);
	}

	Aggref *pick = td_make_aggregate(
		"max", td_rel_add_function(planning, lower, (Expr *) aggregate), condition);

	pick->inputcollid = pick->aggcollid = aggregate->aggcollid;
	return td_rel_add_function(planning, upper, (Expr *) pick);
}

/* Gives each row once for each number below `count`, and returns the number. */
static Expr *
add_branches(TdPlanning *planning, TdRel **rel, int count)
{
	int column = td_tree_add_column(planning, INT8OID, -1, InvalidOid, "branch");

	*rel = td_rel_make(TD_REL_EXPAND, *rel);
	(*rel)->columns = list_make1_int(column);
	for (int i = 0; i < count; i++)
		(*rel)->exprs = lappend((*rel)->exprs, list_make1(td_make_bigint(i)));
	return td_tree_var(planning, column);
}

/*
 * A lower grouping by the keys and the arguments removes duplicates.  Different arguments take
 * different branches, each a copy of the input.  Other aggregates ride along in the first branch if
 * they can be split, and else take one of their own.
 */
static TdRel *
rewrite_distinct(TdPlanning *planning, TdRel *group)
{
	List *inputs = NIL, *others = NIL;
	ListCell *cell, *column;

	foreach(cell, group->exprs)
	{
		if (lfirst_node(Aggref, cell)->aggdistinct == NIL)
			others = lappend(others, lfirst(cell));
		else if (find_distinct_input(inputs, lfirst(cell)) < 0)
			inputs = lappend(inputs, lfirst(cell));
	}
	if (inputs == NIL)
		return group;

	int own_branch = list_length(inputs);
	int branches = own_branch + !all_can_split(others);
	TdRel *lower = make_group(group->left, group->keys);
	TdRel *upper = make_group(lower, group->keys);
	TdRel *result = upper;
	Expr *branch = branches > 1 ? add_branches(planning, &lower->left, branches) : NULL;

	TdRel *expand = branch ? lower->left : NULL;
	List *deduplicated = NIL;

	if (branch != NULL)
		lower->keys = lappend(lower->keys, td_tree_key(planning, ((Var *) branch)->varno));
	foreach(cell, inputs)
		deduplicated =
			lappend(deduplicated, group_by_arguments(planning, lower, expand,
													 foreach_current_index(cell), lfirst(cell)));
	forboth(column, group->columns, cell, group->exprs)
	{
		Aggref *aggregate = copyObject(lfirst_node(Aggref, cell));
		bool splits = td_aggregates_can_split(aggregate);
		Expr *value;

		if (aggregate->aggdistinct != NIL)
		{
			int number = find_distinct_input(inputs, aggregate);
			const Aggref *model = list_nth(deduplicated, number);

			aggregate->args = model->args;
			aggregate->aggdistinct = NIL;
			aggregate->aggfilter = in_branch(branch, number, model->aggfilter);
			value = td_rel_add_function(planning, upper, (Expr *) aggregate);
		}
		else
		{
			aggregate->aggfilter = in_branch(branch, splits ? 0 : own_branch, aggregate->aggfilter);
			value = splits ? td_aggregates_split(planning, aggregate, lower, upper)
						   : carry_through(planning, aggregate, lower, upper,
										   in_branch(branch, own_branch, NULL));
		}
		result = td_rel_define(result, lfirst_int(column), value);
	}
	return result;
}

/* Gives each row once for each set, with NULL for the keys that the set leaves out. */
static TdRel *
expand_sets(TdPlanning *planning, const TdRel *group, TdRel *input, List **keys)
{
	TdRel *expand = td_rel_make(TD_REL_EXPAND, input);
	ListCell *set, *cell;

	foreach(cell, group->keys)
	{
		TdSortKey *key = copyObject(lfirst(cell));

		key->column = td_tree_column_for(planning, td_tree_var(planning, key->column));
		expand->columns = lappend_int(expand->columns, key->column);
		*keys = lappend(*keys, key);
	}
	expand->columns = lappend_int(
		expand->columns, td_tree_add_column(planning, INT8OID, -1, InvalidOid, "grouping_set"));
	*keys = lappend(*keys, td_tree_key(planning, llast_int(expand->columns)));
	foreach(set, group->sets)
	{
		List *row = NIL;

		foreach(cell, group->keys)
		{
			int column = ((TdSortKey *) lfirst(cell))->column;
			Expr *var = td_tree_var(planning, column);

			row = lappend(row, list_member_int(lfirst(set), column) ? var : td_make_null(var));
		}
		expand->exprs =
			lappend(expand->exprs, lappend(row, td_make_bigint(foreach_current_index(set))));
	}
	return expand;
}

/* The numbers of the empty sets, which give a row even without input; NULL if there are none. */
static TdRel *
empty_sets(TdPlanning *planning, const TdRel *group)
{
	TdRel *values = td_rel_make(TD_REL_VALUES, NULL);
	ListCell *set;

	values->columns =
		list_make1_int(td_tree_add_column(planning, INT8OID, -1, InvalidOid, "empty_set"));
	foreach(set, group->sets)
	{
		if (lfirst(set) == NIL)
			values->exprs =
				lappend(values->exprs, list_make1(td_make_bigint(foreach_current_index(set))));
	}
	return values->exprs ? values : NULL;
}

/* Where it can, this groups by all keys first, so that only groups are copied for each set. */
static TdRel *
rewrite_sets(TdPlanning *planning, TdRel *group)
{
	TdRel *finest = all_can_split(group->exprs) ? make_group(group->left, group->keys) : NULL;
	TdRel *upper = make_group(NULL, NIL);
	TdRel *empty = empty_sets(planning, group);
	List *values = NIL;
	ListCell *cell, *other;

	if (group->keys == NIL)
		finest = NULL;
	upper->left = expand_sets(planning, group, finest ? finest : group->left, &upper->keys);
	foreach(cell, group->exprs)
		values = lappend(values, finest ? td_aggregates_split(planning, lfirst(cell), finest, upper)
										: td_rel_add_function(planning, upper, lfirst(cell)));

	Expr *set = td_tree_var(planning, llast_int(upper->left->columns));
	TdRel *join = NULL;
	TdRel *result;

	if (empty != NULL)
	{
		Expr *wanted = td_tree_var(planning, linitial_int(empty->columns));

		join =
			td_rel_join(TD_JOIN_FULL, upper, empty, list_make1(td_make_operator("=", set, wanted)));
		result = td_aggregates_fill_empty(planning, upper, join);
		join->left = rewrite_distinct(planning, upper);
		set = td_make_coalesce(set, wanted);
	}
	else
		result = rewrite_distinct(planning, upper);

	result = td_rel_make(TD_REL_PROJECT, result);
	result->columns = lappend_int(list_copy(group->columns), group->set_column);
	result->exprs = lappend(values, set);
	forboth(cell, group->keys, other, upper->keys)
	{
		result->columns = lappend_int(result->columns, ((TdSortKey *) lfirst(cell))->column);
		result->exprs =
			lappend(result->exprs, td_tree_var(planning, ((TdSortKey *) lfirst(other))->column));
	}
	return result;
}

/* A key that is computed from other keys, or from nothing, can be computed once for each group. */
static TdRel *
lift_computed_keys(TdPlanning *planning, TdRel *group)
{
	const TdRel *below = group->left;
	Bitmapset *plain = NULL;
	TdRel *above = td_rel_make(TD_REL_PROJECT, group);
	ListCell *cell, *column, *expr;

	if (below->kind != TD_REL_PROJECT || group->sets != NIL)
		return NULL;
	foreach(cell, group->keys)
	{
		int number = ((TdSortKey *) lfirst(cell))->column;
		const TdTreeColumn *info = td_tree_column(planning, number);

		if (!list_member_int(below->columns, number) &&
			td_type_equal_is_identical(info->type, info->typmod, info->collation))
			plain = bms_add_member(plain, number);
	}
	forboth(column, below->columns, expr, below->exprs)
	{
		TdSortKey *key = td_keys_find(group->keys, lfirst_int(column));

		if (key == NULL || list_length(group->keys) == 1 || !td_expr_within(lfirst(expr), plain))
			continue;
		group->keys = list_delete_ptr(list_copy(group->keys), key);
		td_rel_define(above, key->column, lfirst(expr));
	}
	return above->columns ? above : NULL;
}

TdRel *
td_aggregates_rewrite(TdPlanning *planning, TdRel *rel)
{
	ListCell *cell;

	td_rel_map_inputs(planning, rel, td_aggregates_rewrite);
	if (rel->kind != TD_REL_GROUP)
		return rel;
	foreach(cell, rel->exprs)
	{
		if (picks_extreme(lfirst(cell)))
			lfirst_node(Aggref, cell)->aggdistinct = NIL;
	}
	TdRel *above = lift_computed_keys(planning, rel);

	rel = rel->sets ? rewrite_sets(planning, rel) : rewrite_distinct(planning, rel);
	if (above == NULL)
		return rel;
	above->left = rel;
	return above;
}
