/*
 * Carrying run-time join filters from a join down to the scans whose rows they can drop.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "src/planner/estimate.h"
#include "src/planner/joinfilter.h"

/* A whole table with more than this share of the probe side's values makes no useful filter. */
#define WORTHWHILE_SHARE 0.5

static bool
is_restricted(const TdRel *rel)
{
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == TD_REL_JOIN ? rel->join == TD_JOIN_SEMI || rel->join == TD_JOIN_ANTI
								 : rel->quals != NIL || rel->count != NULL)
		return true;
	if (rel->kind == TD_REL_SHARED)
	{
		if (rel->shared->restricted == 0)
			rel->shared->restricted = 1 + is_restricted(rel->shared->rel);
		return rel->shared->restricted > 1;
	}
	if (rel->kind == TD_REL_VALUES || (rel->kind == TD_REL_SCAN && rel->origin->feed != NULL))
		return true;
	foreach(cell, td_rel_inputs(rel))
	{
		if (is_restricted(lfirst(cell)))
			return true;
	}
	return false;
}

static bool
lacks_values(const TdPlanning *planning, const TdRel *build, const TdEquality *key)
{
	double probed = td_estimate_domain(planning, key->left).distinct;
	double built = td_estimate_domain(planning, key->right).distinct;

	return probed == 0 ||
		   Min(built > 0 ? built : build->rows, build->rows) < WORTHWHILE_SHARE * probed;
}

static List *
add_offer(List *offers, const TdOffer *model, Expr *expr)
{
	ListCell *cell;

	if (!contain_var_clause((Node *) expr) || !td_expr_is_total((Node *) expr))
		return offers;
	foreach(cell, offers)
	{
		const TdOffer *known = lfirst(cell);

		if (known->spool == model->spool && known->key == model->key && equal(known->expr, expr))
			return offers;
	}

	TdOffer *offer = palloc(sizeof(TdOffer));

	*offer = *model;
	offer->expr = expr;
	return lappend(offers, offer);
}

List *
td_join_filters_of(const TdPlanning *planning, List *offers, const TdRel *join, const List *keys,
				   int spool, bool build_was_offered)
{
	const TdRel *build = join->build_left ? join->left : join->right;
	bool drops_probe_rows = join->join == TD_JOIN_INNER || join->join == TD_JOIN_SEMI ||
							(join->build_left && join->join != TD_JOIN_FULL);
	bool restricted = build_was_offered || is_restricted(build);
	ListCell *cell;

	foreach(cell, drops_probe_rows ? keys : NIL)
	{
		const TdEquality *key = lfirst(cell);
		TdOffer model = {NULL, key->opno, key->collation, spool, foreach_current_index(cell) + 1};

		if (!key->nulls_equal && (restricted || lacks_values(planning, build, key)))
			offers = add_offer(offers, &model, key->left);
	}
	return offers;
}

/*
 * A filter never enters a side that the join would null-extend or count as absent, unless it comes
 * through an equality: the rows that it drops then match only rows that are dropped anyway.
 */
static List *
pass_join(List *passed, const TdOffer *offer, const TdRel *join, const TdRel *input)
{
	Bitmapset *columns = td_rel_outputs(input);
	bool is_left = input == join->left;
	ListCell *cell;

	if (join->join == TD_JOIN_FULL)
		return passed;
	if (td_expr_within((Node *) offer->expr, columns))
		return is_left || join->join == TD_JOIN_INNER ? add_offer(passed, offer, offer->expr)
													  : passed;
	if (join->null_aware || (is_left && join->join != TD_JOIN_INNER))
		return passed;
	foreach(cell, join->quals)
	{
		TdEquality equality;

		if (td_equality_across(lfirst(cell), columns, &equality) && equality.opno == offer->opno &&
			equality.collation == offer->collation && equal(equality.left, offer->expr))
			passed = add_offer(passed, offer, equality.right);
	}
	return passed;
}

/* Whole groups and window partitions may go, but never part of one. */
static bool
drops_whole_groups(const TdOffer *offer, const List *keys)
{
	Expr *expr = td_expr_strip(offer->expr);
	const TdSortKey *key = IsA(expr, Var) ? td_keys_find(keys, ((Var *) expr)->varno) : NULL;

	return key != NULL && td_equality_matches_key(offer->opno, offer->collation, key);
}

static Expr *
in_terms_of(const TdOffer *offer, const List *columns, const List *exprs)
{
	return (Expr *) td_expr_substitute((Node *) offer->expr, columns, exprs);
}

static List *
pass(List *passed, const TdOffer *offer, const TdRel *rel, const TdRel *input)
{
	ListCell *branch, *exprs;
	bool holds;

	switch (rel->kind)
	{
		case TD_REL_JOIN:
			return pass_join(passed, offer, rel, input);
		case TD_REL_PROJECT:
			return add_offer(passed, offer, in_terms_of(offer, rel->columns, rel->exprs));
		case TD_REL_UNION:
			forboth(branch, rel->branches, exprs, rel->exprs)
			{
				if (lfirst(branch) == input)
					passed =
						add_offer(passed, offer, in_terms_of(offer, rel->columns, lfirst(exprs)));
			}
			return passed;
		case TD_REL_GROUP:
		case TD_REL_WINDOW:
			holds = drops_whole_groups(offer, rel->keys);
			break;
		case TD_REL_SORT:
			holds = rel->count == NULL && rel->offset == NULL;
			break;
		case TD_REL_BARRIER:
			holds = IsA(td_expr_strip(offer->expr), Var) && offer->opno < FirstGenbkiObjectId;
			break;
		default:
			holds = td_expr_within((Node *) offer->expr, td_rel_outputs(input));
			break;
	}
	return holds ? add_offer(passed, offer, offer->expr) : passed;
}

List *
td_join_filters_for(const List *offers, const TdRel *rel, const TdRel *input)
{
	List *passed = NIL;
	ListCell *cell;

	foreach(cell, offers)
		passed = pass(passed, lfirst(cell), rel, input);
	return passed;
}
