/*
 * Dropping the columns, aggregates, joins and sorts that nothing uses.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "src/planner/exprs.h"
#include "src/planner/passes.h"

/* `ordered` says that the order of the rows matters above. */
static TdRel *prune(TdPlanning *planning, TdRel *rel, const Bitmapset *needed, bool ordered);

static bool
scalar_walker(Node *node, void *context)
{
	TdPlanning *planning = context;

	if (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
	{
		TdShared *shared = list_nth(planning->shared, ((Param *) node)->paramid - 1);

		shared->used = true;
		shared->needed = bms_make_singleton(linitial_int(shared->columns));
	}
	return expression_tree_walker(node, scalar_walker, context);
}

static Bitmapset *
use(TdPlanning *planning, List *exprs)
{
	scalar_walker((Node *) exprs, planning);
	return td_expr_columns((Node *) exprs);
}

static List *
keep_needed(const List *items, const List *columns, const Bitmapset *needed)
{
	List *kept = NIL;
	ListCell *item, *column;

	forboth(item, items, column, columns)
	{
		if (bms_is_member(lfirst_int(column), needed))
			kept = lappend(kept, lfirst(item));
	}
	return kept;
}

static void
drop_definitions(TdRel *rel)
{
	bool in_rows =
		rel->kind == TD_REL_VALUES || rel->kind == TD_REL_UNION || rel->kind == TD_REL_EXPAND;
	List *columns = NIL;
	ListCell *cell;

	if (in_rows)
	{
		foreach(cell, rel->exprs)
			lfirst(cell) = keep_needed(lfirst(cell), rel->columns, rel->needed);
	}
	else
		rel->exprs = keep_needed(rel->exprs, rel->columns, rel->needed);
	foreach(cell, rel->columns)
	{
		if (bms_is_member(lfirst_int(cell), rel->needed))
			columns = lappend_int(columns, lfirst_int(cell));
	}
	rel->columns = columns;
}

static void
read_shared(const TdRel *reader)
{
	TdShared *shared = reader->shared;
	ListCell *outer, *inner;

	shared->used = true;
	forboth(outer, reader->columns, inner, shared->columns)
	{
		if (bms_is_member(lfirst_int(outer), reader->needed))
			shared->needed = bms_add_member(shared->needed, lfirst_int(inner));
	}
}

/* Whether the right side is a grouping, each of whose keys the join fixes. */
static bool
matches_once(const TdRel *join)
{
	const TdRel *group = join->right;
	Bitmapset *right = td_rel_outputs(group);
	Bitmapset *fixed = NULL;
	ListCell *cell;

	if (group->kind != TD_REL_GROUP || group->sets != NIL)
		return td_rel_at_most_one_row(group);
	foreach(cell, join->quals)
	{
		TdEquality equality;

		if (!td_equality_across(lfirst(cell), right, &equality) || !IsA(equality.right, Var))
			continue;

		TdSortKey *key = td_keys_find(group->keys, ((Var *) equality.right)->varno);

		if (key != NULL && td_equality_matches_key(equality.opno, equality.collation, key))
			fixed = bms_add_member(fixed, key->column);
	}
	return bms_equal(fixed, td_keys_columns(group->keys));
}

/* Whether the node gives its input's rows, and nothing that is needed. */
static bool
is_idle(const TdRel *rel, bool ordered)
{
	switch (rel->kind)
	{
		case TD_REL_PROJECT:
		case TD_REL_WINDOW:
			return rel->columns == NIL;
		case TD_REL_FILTER:
			return rel->quals == NIL;
		case TD_REL_SORT:
			return !ordered && rel->count == NULL && rel->offset == NULL;
		case TD_REL_JOIN:
			return bms_is_subset(rel->needed, td_rel_outputs(rel->left)) &&
				   (rel->join == TD_JOIN_MARK || rel->join == TD_JOIN_SINGLE ||
					(rel->join == TD_JOIN_LEFT && matches_once(rel)));
		default:
			return false;
	}
}

static bool
passes_order(const TdRel *rel, bool ordered)
{
	if (rel->kind == TD_REL_SORT || rel->kind == TD_REL_WINDOW)
		return rel->keys == NIL && rel->order == NIL;
	return ordered && rel->kind != TD_REL_JOIN && rel->kind != TD_REL_GROUP;
}

static TdRel *
prune(TdPlanning *planning, TdRel *rel, const Bitmapset *needed, bool ordered)
{
	ListCell *branch, *exprs;

	check_stack_depth();
	rel->needed = bms_intersect(needed, td_rel_outputs(rel));
	if (rel->kind == TD_REL_SHARED)
		read_shared(rel);
	else if (rel->kind != TD_REL_SCAN && rel->kind != TD_REL_JOIN)
		drop_definitions(rel);
	if (is_idle(rel, ordered))
		return prune(planning, rel->left, needed, ordered);

	Bitmapset *below = use(planning, td_rel_expressions(rel));

	below = bms_join(below, bms_join(td_keys_columns(rel->keys), td_keys_columns(rel->order)));
	if (rel->kind != TD_REL_GROUP)
		below = bms_add_members(below, rel->needed);
	if (rel->left != NULL)
		rel->left = prune(planning, rel->left, below, passes_order(rel, ordered));
	if (rel->right != NULL)
		rel->right = prune(planning, rel->right, below, false);
	forboth(branch, rel->branches, exprs, rel->exprs)
		lfirst(branch) = prune(planning, lfirst(branch), td_expr_columns(lfirst(exprs)), false);
	return rel;
}

void
td_prune(TdPlanning *planning)
{
	ListCell *cell;

	foreach(cell, planning->shared)
	{
		TdShared *shared = lfirst(cell);

		shared->used = false;
		shared->needed = NULL;
	}
	planning->top =
		prune(planning, planning->top,
			  td_expr_columns((Node *) td_tree_vars(planning, planning->outputs)), true);
	for (int i = list_length(planning->shared) - 1; i >= 0; i--)
	{
		TdShared *shared = list_nth(planning->shared, i);

		if (shared->used)
			shared->rel = prune(planning, shared->rel, shared->needed, !shared->scalar);
	}
}
