/*
 * Decorrelation, by one of two methods.
 *
 * Pulling moves the conditions that mention the outer side up into the join, and groups by their
 * inner sides on the way.  The subquery then runs once for all keys, less those that a join filter
 * drops, so this is only done when it cannot raise an error for a key that nobody asked about.
 *
 * The general method computes the domain, the distinct values of the outer columns that the
 * subquery uses, and pushes a join with it down until nothing below is correlated.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "src/planner/aggregates.h"
#include "src/planner/decorrelate.h"
#include "src/planner/exprs.h"

typedef struct Pull
{
	TdPlanning *planning;
	const Bitmapset *outer;
	bool trial; /* only find out whether it can be done */
} Pull;

typedef struct Domain
{
	TdPlanning *planning;
	Bitmapset *outer;
	List *columns;	  /* of the outer side */
	TdShared *values; /* its columns match those */
} Domain;

static bool pull(const Pull *context, TdRel *rel, List **pulled);
static List *push_domain(const Domain *domain, TdRel **rel);

bool
td_decorrelate_may_fail(const TdRel *rel)
{
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == TD_REL_SHARED)
	{
		if (rel->shared->may_fail == 0)
			rel->shared->may_fail = 1 + td_decorrelate_may_fail(rel->shared->rel);
		return rel->shared->may_fail > 1;
	}
	if ((rel->kind == TD_REL_JOIN && rel->join == TD_JOIN_SINGLE) ||
		td_expr_may_fail((Node *) td_rel_expressions(rel)))
		return true;
	foreach(cell, td_rel_inputs(rel))
	{
		if (td_decorrelate_may_fail(lfirst(cell)))
			return true;
	}
	return false;
}

static void
pull_quals(const Pull *context, TdRel *rel, List **pulled)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, rel->quals)
	{
		if (td_expr_uses(lfirst(cell), context->outer))
			*pulled = lappend(*pulled, lfirst(cell));
		else
			kept = lappend(kept, lfirst(cell));
	}
	if (!context->trial)
		rel->quals = kept;
}

/* An equality with the outer side picks one group, once its inner side is a key. */
static bool
pull_through_group(const Pull *context, TdRel *group, List **pulled)
{
	Bitmapset *inner = td_rel_outputs(group->left);
	List *below = NIL;
	ListCell *cell;

	if (group->sets != NIL || td_expr_uses((Node *) group->exprs, context->outer) ||
		!pull(context, group->left, &below))
		return false;
	foreach(cell, below)
	{
		Expr *qual = lfirst(cell);
		TdEquality equality;

		if (td_expr_uses((Node *) qual, inner))
		{
			if (!td_equality_across(qual, inner, &equality))
				return false;

			TdSortKey *key = td_step_make(TdSortKey);
			int column = td_tree_column_for(context->planning, equality.right);

			key->column = column;
			key->equality = td_equality_operator_for(&equality, equality.right);
			key->collation = equality.collation;
			if (!context->trial)
			{
				group->left = td_rel_define(group->left, column, equality.right);
				group->keys = lappend(group->keys, key);
				equality.right = td_tree_var(context->planning, column);
				qual = td_equality_make(&equality);
			}
		}
		*pulled = lappend(*pulled, qual);
	}
	return true;
}

static bool
pull(const Pull *context, TdRel *rel, List **pulled)
{
	check_stack_depth();
	if (!td_rel_uses(rel, context->outer))
		return true;
	if (rel->kind == TD_REL_FILTER || (rel->kind == TD_REL_JOIN && rel->join == TD_JOIN_INNER))
	{
		if (!pull(context, rel->left, pulled) ||
			(rel->right != NULL && !pull(context, rel->right, pulled)))
			return false;
		pull_quals(context, rel, pulled);
		return true;
	}
	if (td_expr_uses((Node *) td_rel_expressions(rel), context->outer))
		return false;
	switch (rel->kind)
	{
		case TD_REL_GROUP:
			return rel->keys != NIL && pull_through_group(context, rel, pulled);
		case TD_REL_JOIN:
			return rel->join != TD_JOIN_FULL && !td_rel_uses(rel->right, context->outer) &&
				   pull(context, rel->left, pulled);
		case TD_REL_SORT:
			return rel->count == NULL && rel->offset == NULL && pull(context, rel->left, pulled);
		case TD_REL_PROJECT:
			return pull(context, rel->left, pulled);
		default:
			return false;
	}
}

/* Returns NULL, having changed nothing, if the conditions cannot be pulled up. */
static TdRel *
join_by_pulling(TdPlanning *planning, TdJoinKind kind, TdRel *left, TdRel *right, List *quals,
				List *guards)
{
	bool total = right->kind == TD_REL_GROUP && right->keys == NIL && quals == NIL &&
				 (kind == TD_JOIN_LEFT || kind == TD_JOIN_INNER);
	bool (*method)(const Pull *, TdRel *, List **) = total ? pull_through_group : pull;
	Pull context = {planning, td_rel_outputs(left), true};
	List *pulled = NIL;

	if (td_decorrelate_may_fail(right) || !method(&context, right, &pulled))
		return NULL;
	context.trial = false;
	pulled = list_copy(guards);
	method(&context, right, &pulled);
	if (!total)
		return td_rel_join(kind, left, right, list_concat(pulled, quals));
	return td_aggregates_fill_empty(planning, right,
									td_rel_join(TD_JOIN_LEFT, left, right, pulled));
}

static List *
domain_keys(const Domain *domain, const List *columns)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, columns)
		keys = lappend(keys, td_tree_key(domain->planning, lfirst_int(cell)));
	return keys;
}

static List *
match_domains(const Domain *domain, const List *first, const List *second)
{
	TdPlanning *planning = domain->planning;
	List *quals = NIL;
	ListCell *a, *b;

	forboth(a, first, b, second)
	{
		TdSortKey *key = td_tree_key(planning, lfirst_int(a));

		if (planning->refusal != NULL)
			break;
		quals = lappend(quals, td_make_not_distinct(key, td_tree_var(planning, lfirst_int(a)),
													td_tree_var(planning, lfirst_int(b))));
	}
	return quals;
}

static Node *
localize(const Domain *domain, void *expr, const List *columns)
{
	return td_expr_substitute(expr, domain->columns, td_tree_vars(domain->planning, columns));
}

static List *
push_into_join(const Domain *domain, TdRel *join)
{
	bool right_needs = td_rel_uses(join->right, domain->outer);

	if (join->join == TD_JOIN_FULL)
		td_refuse(domain->planning, "a full join depends on an outer query");
	if (join->join == TD_JOIN_INNER && right_needs && !td_rel_uses(join->left, domain->outer))
		return push_domain(domain, &join->right);

	List *columns = push_domain(domain, &join->left);

	if (right_needs)
		join->quals = list_concat(match_domains(domain, columns, push_domain(domain, &join->right)),
								  join->quals);
	return columns;
}

/* An aggregate without keys gives a row even for the values that select none. */
static List *
push_into_group(const Domain *domain, TdRel **rel)
{
	TdPlanning *planning = domain->planning;
	TdRel *group = *rel;
	List *columns = push_domain(domain, &group->left);
	bool total = group->keys == NIL;

	if (group->sets != NIL)
		td_refuse(planning, "grouping sets depend on an outer query");
	group->exprs = (List *) localize(domain, group->exprs, columns);
	group->keys = list_concat(domain_keys(domain, columns), group->keys);
	if (!total)
		return columns;

	TdRel *values = td_shared_read(planning, domain->values);

	*rel = td_aggregates_fill_empty(
		planning, group,
		td_rel_join(TD_JOIN_LEFT, values, group, match_domains(domain, values->columns, columns)));
	return values->columns;
}

static bool
is_count(const Expr *expr)
{
	return expr == NULL ||
		   (IsA(expr, Const) && DatumGetInt64(((const Const *) expr)->constvalue) >= 0);
}

/* A limit for each value of the domain. */
static List *
push_into_sort(const Domain *domain, TdRel **rel)
{
	TdRel *sort = *rel;
	List *columns = push_domain(domain, &sort->left);
	List *quals = NIL;

	*rel = sort->left;
	if (sort->count == NULL && sort->offset == NULL)
		return columns;
	if (!is_count(sort->count) || !is_count(sort->offset))
		td_refuse(domain->planning, "a correlated subquery has a limit that is not a constant");

	Expr *number =
		td_rel_number_rows(domain->planning, rel, domain_keys(domain, columns), sort->order);

	if (sort->offset != NULL)
	{
		quals = list_make1(td_make_operator(">", number, sort->offset));
		number = td_make_operator("-", number, sort->offset);
	}
	if (sort->count != NULL)
		quals = lappend(quals, td_make_operator("<=", number, sort->count));
	*rel = td_rel_filter(*rel, quals);
	return columns;
}

static List *
push_into_union(const Domain *domain, TdRel *rel)
{
	TdPlanning *planning = domain->planning;
	List *columns = NIL;
	ListCell *branch, *exprs, *cell;

	forboth(branch, rel->branches, exprs, rel->exprs)
	{
		TdRel *input = lfirst(branch);
		List *local = push_domain(domain, &input);

		lfirst(branch) = input;
		lfirst(exprs) = list_concat((List *) localize(domain, lfirst(exprs), local),
									td_tree_vars(planning, local));
	}
	foreach(cell, td_tree_vars(planning, domain->columns))
		columns = lappend_int(columns, td_tree_column_for(planning, lfirst(cell)));
	rel->columns = list_concat_copy(rel->columns, columns);
	return columns;
}

/* Correlated VALUES are an expansion of one row. */
static List *
push_into_values(const Domain *domain, TdRel *rel)
{
	rel->kind = TD_REL_EXPAND;
	rel->left = td_shared_read(domain->planning, domain->values);
	return rel->left->columns;
}

/* Makes *rel give its rows for every value of the domain; returns the columns that say which. */
static List *
push_domain(const Domain *domain, TdRel **rel)
{
	TdRel *node = *rel;
	List *columns;

	check_stack_depth();
	if (!td_rel_uses(node, domain->outer))
	{
		TdRel *values = td_shared_read(domain->planning, domain->values);

		*rel = td_rel_join(TD_JOIN_INNER, node, values, NIL);
		return values->columns;
	}
	if (node->kind == TD_REL_GROUP)
		return push_into_group(domain, rel);
	if (node->kind == TD_REL_SORT)
		return push_into_sort(domain, rel);
	if (node->kind == TD_REL_UNION)
		return push_into_union(domain, node);
	if (node->kind == TD_REL_VALUES)
		columns = push_into_values(domain, node);
	else if (node->kind == TD_REL_JOIN)
		columns = push_into_join(domain, node);
	else
		columns = push_domain(domain, &node->left);
	if (node->kind == TD_REL_WINDOW)
		node->keys = list_concat(domain_keys(domain, columns), node->keys);
	node->quals = (List *) localize(domain, node->quals, columns);
	node->exprs = (List *) localize(domain, node->exprs, columns);
	return columns;
}

/* Values that are equal but not alike, as 1.0 and 1.00 are, are told apart by their text. */
static List *
identifying_columns(TdPlanning *planning, TdRel **left, const Bitmapset *used)
{
	List *columns = td_columns_list(used);
	ListCell *cell;

	foreach(cell, td_columns_list(used))
	{
		const TdTreeColumn *column = td_tree_column(planning, lfirst_int(cell));

		if (td_type_equal_is_identical(column->type, column->typmod, column->collation))
			continue;

		CoerceViaIO *text = makeNode(CoerceViaIO);

		text->arg = td_tree_var(planning, lfirst_int(cell));
		text->resulttype = TEXTOID;
		text->resultcollid = C_COLLATION_OID;
		text->coerceformat = COERCE_EXPLICIT_CAST;
		text->location = -1;
		columns = lappend_int(columns, td_rel_compute(planning, left, (Expr *) text));
	}
	return columns;
}

TdRel *
td_decorrelate_askers(TdPlanning *planning, TdRel **outer, List *guards)
{
	TdShared *shared = td_rel_share(planning, outer);
	TdRel *reader = td_shared_read(planning, shared);
	List *vars = td_tree_vars(planning, reader->columns);

	reader->follows = true;
	return td_rel_filter(reader,
						 (List *) td_expr_substitute((Node *) guards, shared->columns, vars));
}

static TdRel *
join_by_domain(TdPlanning *planning, TdJoinKind kind, TdRel *left, TdRel *right, List *quals,
			   List *guards)
{
	Domain domain = {planning, bms_intersect(td_rel_free_columns(right), td_rel_outputs(left))};

	domain.columns = identifying_columns(planning, &left, domain.outer);
	if (td_rel_is_correlated(left) || !td_expr_within((Node *) guards, td_rel_outputs(left)))
	{
		td_refuse(planning, "correlated subqueries are nested");
		return td_rel_join(kind, left, right, quals);
	}

	TdRel *distinct = td_rel_make(TD_REL_GROUP, td_decorrelate_askers(planning, &left, guards));
	const TdRel *reader = guards ? distinct->left->left : distinct->left;
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, domain.columns)
		columns = lappend_int(
			columns,
			list_nth_int(reader->columns, td_columns_position(left->columns, lfirst_int(cell))));
	distinct->keys = domain_keys(&domain, columns);
	domain.values = td_shared_add(planning, distinct, columns);
	columns = push_domain(&domain, &right);
	return td_rel_join(kind, left, right,
					   list_concat(match_domains(&domain, domain.columns, columns), quals));
}

TdRel *
td_decorrelate(TdPlanning *planning, TdJoinKind kind, TdRel *left, TdRel *right, List *quals,
			   List *guards)
{
	if (!td_rel_uses(right, td_rel_outputs(left)))
	{
		if (guards != NIL && td_decorrelate_may_fail(right))
			td_refuse(planning, "a subquery that may fail must run only if a row needs it");
		return td_rel_join(kind, left, right,
						   list_concat_copy(kind == TD_JOIN_SINGLE ? guards : NIL, quals));
	}

	TdRel *join =
		join_by_pulling(planning, kind, left, right, quals, kind == TD_JOIN_SINGLE ? guards : NIL);

	return join ? join : join_by_domain(planning, kind, left, right, quals, guards);
}
