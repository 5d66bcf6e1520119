/*
 * Carrying run-time join filters from a join down to the scans whose rows they can drop.
 *
 * The lists hold TdOffers, whose expressions are over tree columns.  A filter that is offered
 * to a node says that any of its rows may be dropped if the expression's value is not a key of the
 * spool.  Nothing has to be dropped: the join itself decides.
 */
#ifndef TD_PLANNER_JOINFILTER_H
#define TD_PLANNER_JOINFILTER_H

#include "src/planner/exprs.h"

typedef struct TdOffer
{
	Expr *expr;
	Oid opno;
	Oid collation;
	int spool;
	int key;
} TdOffer;

/* Appends the filters that a join's own keys (TdEquality, probe side left) give its probe side. */
extern List *td_join_filters_of(const TdPlanning *planning, List *offers, const TdRel *join,
								const List *keys, int spool, bool build_was_offered);

/* Those of the offers to `rel` that hold for one of its inputs too. */
extern List *td_join_filters_for(const List *offers, const TdRel *rel, const TdRel *input);

#endif
