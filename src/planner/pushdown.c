/*
 * Moving conditions toward the scans.  On the way, outer joins whose NULLs a condition rejects
 * become inner joins, marks that must be true or false become semi and anti joins, and shared trees
 * with one reader take that reader's place.
 *
 * A condition from above always joins a list behind those that were there, so it is never tested
 * on a row that an inner condition of the same scan rejects.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "src/planner/exprs.h"
#include "src/planner/passes.h"

/* Rows with NULL in one of the `strict` columns will be dropped further up. */
static TdRel *push(TdPlanning *planning, TdRel *rel, List *quals, const Bitmapset *strict);

static Bitmapset *
strict_columns(List *quals)
{
	return find_nonnullable_rels((Node *) quals);
}

static List *
rewrite_quals(TdPlanning *planning, List *quals, const List *columns, const List *exprs)
{
	List *rewritten = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		if (bms_overlap_list(td_expr_columns(lfirst(cell)), columns))
			rewritten = list_concat(rewritten,
									td_expr_conjuncts(planning, (Expr *) td_expr_substitute(
																	lfirst(cell), columns, exprs)));
		else
			rewritten = lappend(rewritten, lfirst(cell));
	}
	return rewritten;
}

/* Removes from *quals, and returns, those that use only `columns`. */
static List *
take_within(List **quals, const Bitmapset *columns)
{
	List *taken = NIL, *kept = NIL;
	ListCell *cell;

	foreach(cell, *quals)
	{
		if (td_expr_within(lfirst(cell), columns))
			taken = lappend(taken, lfirst(cell));
		else
			kept = lappend(kept, lfirst(cell));
	}
	*quals = kept;
	return taken;
}

/* Strips the conditions that could as well be tested above `rel`, innermost first. */
static List *
hoist_quals(TdRel **rel, List *quals)
{
	TdRel *node = *rel;

	check_stack_depth();
	if (node->kind == TD_REL_FILTER)
	{
		*rel = node->left;
		return list_concat(hoist_quals(rel, quals), node->quals);
	}
	if (node->kind != TD_REL_JOIN || node->join == TD_JOIN_FULL)
		return quals;
	quals = hoist_quals(&node->left, quals);
	if (node->join == TD_JOIN_INNER)
	{
		quals = list_concat(hoist_quals(&node->right, quals), node->quals);
		node->quals = NIL;
	}
	return quals;
}

static List *
add_implied_by_arms(List *implied, const List *quals, const Bitmapset *columns)
{
	ListCell *cell;

	foreach(cell, quals)
		implied = list_concat_unique(implied,
									 make_ands_implicit(td_implied_by_arms(lfirst(cell), columns)));
	return implied;
}

static TdRel *
push_into_inner_join(TdPlanning *planning, TdRel *join, List *quals, const Bitmapset *strict)
{
	Bitmapset *left = td_rel_outputs(join->left);
	Bitmapset *right = td_rel_outputs(join->right);

	strict = bms_union(strict, strict_columns(quals));
	quals = td_implied_by_equalities(list_copy(quals), quals, quals, bms_union(left, right));

	List *left_quals = take_within(&quals, left);
	List *right_quals = take_within(&quals, right);

	join->quals = quals;
	join->left = push(planning, join->left, add_implied_by_arms(left_quals, quals, left), strict);
	join->right =
		push(planning, join->right, add_implied_by_arms(right_quals, quals, right), strict);
	return join;
}

/* Any join that keeps or drops left rows as a whole. */
static TdRel *
push_into_left_join(TdPlanning *planning, TdRel *join, List *quals, const Bitmapset *strict)
{
	Bitmapset *left = td_rel_outputs(join->left);
	Bitmapset *right = td_rel_outputs(join->right);
	Bitmapset *right_strict = NULL;
	List *left_quals = take_within(&quals, left);
	List *right_quals = NIL;

	if (!join->null_aware)
	{
		right_strict = strict_columns(join->quals);
		right_quals = take_within(&join->quals, right);
		right_quals = add_implied_by_arms(right_quals, join->quals, right);
		right_quals = td_implied_by_equalities(right_quals, left_quals, join->quals, right);
	}
	if (join->join == TD_JOIN_SEMI)
	{
		strict = bms_union(strict, right_strict);
		left_quals = list_concat(left_quals, take_within(&join->quals, left));
	}
	join->left = push(planning, join->left, add_implied_by_arms(left_quals, quals, left), strict);
	join->right = push(planning, join->right, right_quals, right_strict);
	return td_rel_filter(join, quals);
}

/* Returns a semi or anti join under the mark's new definition, or NULL if the mark must stay. */
static TdRel *
settle_mark(TdPlanning *planning, TdRel *join, const List *quals)
{
	int mark = linitial_int(join->columns);
	Expr *var = td_tree_var(planning, mark);
	bool matched = list_member(quals, var);

	if (!matched && !list_member(quals, make_notclause(var)))
		return NULL;
	join->join = matched ? TD_JOIN_SEMI : TD_JOIN_ANTI;
	join->null_aware &= !matched;
	join->columns = NIL;
	return td_rel_define(join, mark, (Expr *) makeBoolConst(matched, false));
}

/* A left join whose matches are all dropped by IS NULL is an anti join. */
static TdRel *
settle_unmatched(TdPlanning *planning, TdRel *join, const List *quals)
{
	Bitmapset *right = td_rel_outputs(join->right);
	Bitmapset *set_by_match = bms_intersect(strict_columns(join->quals), right);
	TdRel *rel = NULL;
	ListCell *cell;

	foreach(cell, quals)
	{
		Var *var = find_forced_null_var(lfirst(cell));

		if (var != NULL && bms_is_member(var->varno, set_by_match))
			rel = join;
	}
	if (rel == NULL)
		return NULL;
	join->join = TD_JOIN_ANTI;
	foreach(cell, td_tree_vars(planning, td_columns_list(right)))
		rel = td_rel_define(rel, lfirst_node(Var, cell)->varno, td_make_null(lfirst(cell)));
	return rel;
}

static void
reduce_outer_join(TdRel *join, const Bitmapset *strict)
{
	if (join->join == TD_JOIN_FULL && bms_overlap(strict, td_rel_outputs(join->right)))
	{
		TdRel *preserved = join->right;

		join->right = join->left;
		join->left = preserved;
		join->join = TD_JOIN_LEFT;
	}
	else if (join->join == TD_JOIN_FULL && bms_overlap(strict, td_rel_outputs(join->left)))
		join->join = TD_JOIN_LEFT;
	if (join->join == TD_JOIN_LEFT && bms_overlap(strict, td_rel_outputs(join->right)))
		join->join = TD_JOIN_INNER;
}

static TdRel *
push_into_join(TdPlanning *planning, TdRel *join, List *quals, const Bitmapset *strict)
{
	TdRel *settled = NULL;

	strict = bms_union(strict, strict_columns(quals));
	reduce_outer_join(join, strict);
	if (join->join == TD_JOIN_MARK)
		settled = settle_mark(planning, join, quals);
	else if (join->join == TD_JOIN_LEFT)
		settled = settle_unmatched(planning, join, quals);
	if (settled != NULL)
		return push(planning, settled, quals, strict);
	if (join->join == TD_JOIN_FULL)
	{
		join->left = push(planning, join->left, NIL, NULL);
		join->right = push(planning, join->right, NIL, NULL);
		return td_rel_filter(join, quals);
	}
	quals = list_concat(hoist_quals(&join, NIL), quals);
	if (join->join == TD_JOIN_INNER)
		return push_into_inner_join(planning, join, quals, strict);
	return push_into_left_join(planning, join, quals, strict);
}

/*
 * Those of the columns whose equal values are alike.  A condition on another could split a group
 * that holds 'a' and 'A', so none is moved into a grouping unless core would move it too.
 */
static Bitmapset *
alike_when_equal(const TdPlanning *planning, const Bitmapset *columns)
{
	Bitmapset *alike = NULL;

	for (int number = -1; (number = bms_next_member(columns, number)) >= 0;)
	{
		const TdTreeColumn *column = td_tree_column(planning, number);

		if (td_type_equal_is_identical(column->type, column->typmod, column->collation))
			alike = bms_add_member(alike, number);
	}
	return alike;
}

static bool
scalar_walker(Node *node, void *context)
{
	if (node != NULL && IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC;
	return expression_tree_walker(node, scalar_walker, context);
}

static TdRel *
push_into_shared(TdPlanning *planning, TdRel *reader, List *quals, const Bitmapset *strict)
{
	TdShared *shared = reader->shared;
	List *vars = td_tree_vars(planning, shared->columns);
	List *asked = NIL;
	ListCell *cell;

	if (shared->readers == 1)
	{
		TdRel *renamed = td_rel_make(TD_REL_PROJECT, shared->rel);

		renamed->columns = reader->columns;
		renamed->exprs = vars;
		shared->rel = NULL;
		return push(planning, renamed, quals, strict);
	}

	/* A scalar subquery may itself read the shared tree. */
	foreach(cell, quals)
	{
		Bitmapset *columns = td_expr_columns(lfirst(cell));

		if (td_expr_is_total(lfirst(cell)) && !scalar_walker(lfirst(cell), NULL) &&
			bms_equal(columns, alike_when_equal(planning, columns)))
			asked = lappend(asked, td_expr_substitute(lfirst(cell), reader->columns, vars));
	}
	if (reader->follows)
		asked = list_make1(makeBoolConst(false, false));
	shared->unfiltered |= asked == NIL;
	shared->conditions = lappend(shared->conditions, make_ands_explicit(asked));
	return td_rel_filter(reader, quals);
}

static TdRel *
push_into_union(TdPlanning *planning, TdRel *rel, List *quals)
{
	ListCell *branch, *exprs;

	forboth(branch, rel->branches, exprs, rel->exprs)
		lfirst(branch) = push(planning, lfirst(branch),
							  rewrite_quals(planning, quals, rel->columns, lfirst(exprs)), NULL);
	return rel;
}

/* Removes from *quals, and returns, those that may be tested below a node with one input. */
static List *
take_passing(const TdPlanning *planning, const TdRel *rel, List **quals)
{
	List *passing = NIL;
	ListCell *cell;

	switch (rel->kind)
	{
		case TD_REL_GROUP:
		case TD_REL_WINDOW:
			if (rel->keys == NIL || rel->sets != NIL)
				return NIL;
			passing = take_within(quals, td_keys_columns(rel->keys));
			return add_implied_by_arms(passing, *quals,
									   alike_when_equal(planning, td_keys_columns(rel->keys)));
		case TD_REL_SORT:
			if (rel->count != NULL || rel->offset != NULL)
				return NIL;
			return take_within(quals, td_rel_outputs(rel->left));
		case TD_REL_BARRIER:
			foreach(cell, *quals)
			{
				if (!contain_leaked_vars(lfirst(cell)) && contain_var_clause(lfirst(cell)))
					passing = lappend(passing, lfirst(cell));
			}
			*quals = list_difference_ptr(*quals, passing);
			return passing;
		default:
			return take_within(quals, td_rel_outputs(rel->left));
	}
}

static TdRel *
push(TdPlanning *planning, TdRel *rel, List *quals, const Bitmapset *strict)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (td_expr_rejects_all(quals))
	{
		TdRel *empty = td_rel_make(TD_REL_VALUES, NULL);

		empty->columns = td_columns_list(td_rel_outputs(rel));
		return empty;
	}
	switch (rel->kind)
	{
		case TD_REL_SCAN:
			rel->quals = list_concat_unique(rel->quals, quals);
			return rel;
		case TD_REL_VALUES:
			return td_rel_filter(rel, quals);
		case TD_REL_SHARED:
			return push_into_shared(planning, rel, quals, strict);
		case TD_REL_FILTER:
			return push(planning, rel->left, list_concat_copy(rel->quals, quals), strict);
		case TD_REL_PROJECT:
			rel->left = push(planning, rel->left,
							 rewrite_quals(planning, quals, rel->columns, rel->exprs), strict);
			return rel;
		case TD_REL_JOIN:
			return push_into_join(planning, rel, quals, strict);
		case TD_REL_UNION:
			return push_into_union(planning, rel, quals);
		default:
			quals = list_copy(quals);
			rel->left = push(planning, rel->left, take_passing(planning, rel, &quals), NULL);
			return td_rel_filter(rel, quals);
	}
}

/* A shared tree comes after all its readers, and need only give the rows that one of them wants. */
void
td_pushdown(TdPlanning *planning)
{
	planning->top = push(planning, planning->top, NIL, NULL);
	for (int i = list_length(planning->shared) - 1; i >= 0; i--)
	{
		TdShared *shared = list_nth(planning->shared, i);
		List *quals = NIL;

		/* An unused tree may ask about columns that have been pruned from the trees it reads. */
		if (!shared->used || shared->rel == NULL || (!shared->scalar && shared->conditions == NIL))
			continue;
		if (!shared->scalar && !shared->unfiltered)
			quals = td_expr_conjuncts(planning, make_orclause(shared->conditions));
		shared->rel = push(planning, shared->rel, quals, NULL);
	}
}
