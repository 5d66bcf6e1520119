/*
 * A fragment is a Query that the engine runs.  In the tree that core goes on to plan, it is reduced
 * to a shell that selects from a marked VALUES entry, and that entry is given our CustomPath.
 */
#ifndef TD_PLANNER_FRAGMENT_H
#define TD_PLANNER_FRAGMENT_H

#include "src/planner/bind.h"

/* The planning of one statement. */
typedef struct TdStatement
{
	ParamListInfo bound_params;
	PlannerInfo *root; /* its glob collects what the plan depends on */
	Query *top;
	List *fragments;
	List *reasons; /* String: why parts are left to core */
} TdStatement;

typedef struct TdFragment
{
	TdStatement *statement;
	TdPlan *plan;
	double cost;
	List *labels;			 /* see td_explain_labels() */
	List *functions;		 /* OIDs */
	List *feeds;			 /* the Query of each; they are the shell's last CTEs */
	struct TdTarget *target; /* if it finds the rows of an UPDATE or DELETE */
} TdFragment;

typedef enum TdVerdict
{
	TD_VERDICT_REPLACED,
	TD_VERDICT_REFUSED,		/* a smaller part may do */
	TD_VERDICT_NO_TABLE,	/* the engine would only pass on what core feeds it */
	TD_VERDICT_CORE_FASTER, /* leave all of it alone */
} TdVerdict;

/*
 * Makes a SELECT the shell of a fragment, which is appended to the statement's, or else leaves it
 * unchanged.  `outside` is the level around it.  `partial` says that its reader may stop early.
 */
extern TdVerdict td_fragment_replace(TdStatement *statement, Query *query, TdScope *outside,
									 bool partial);

/* Whether core's executor would find the rows of a statement's FROM and WHERE faster. */
extern bool td_fragment_core_is_faster(TdStatement *statement, Query *query, TdScope *outside);

/* The fragment that a range table entry stands for, or NULL. */
extern TdFragment *td_fragment_of(const RangeTblEntry *rte);

/* The fragment that a query is the shell of, or NULL. */
extern TdFragment *td_fragment_in(const Query *query);

/* Core plans a materialized CTE as a subplan, which our nodes can run. */
extern CommonTableExpr *td_fragment_subplan(Query *query, char *name);

/* What core evaluates for the fragment's parameters. */
extern List *td_fragment_params(const RangeTblEntry *rte);

extern void td_statement_note(TdStatement *statement, const char *reason);

/* "SELECT FROM" range table entry 1, which the caller adds. */
extern Query *td_fragment_new_query(void);
extern RangeTblEntry *td_fragment_subquery_entry(Query *query, const char *name);

/* Enough of a PlannerInfo for constant folding and selectivity. */
extern PlannerInfo *td_fragment_new_root(void);

#endif
