/*
 * Finding the rows of a set-based UPDATE or DELETE with steps.
 */
#ifndef TD_PLANNER_TARGET_H
#define TD_PLANNER_TARGET_H

#include "nodes/execnodes.h"

#include "src/planner/fragment.h"

/*
 * target.c.  If steps can find the rows that the statement changes, or a superset, appends a CTE
 * that gives each once: its ctid, then the columns that the statement's plan reads.
 */
extern void td_target_plan(TdStatement *statement, TdScope *scope);

/* What td_target_plan() has made for a query. */
typedef struct TdTarget
{
	List *attributes; /* integers, for the columns after the ctid */
	bool exact;		  /* the steps have tested the whole WHERE clause */
	List *set; /* instead, the TdSetItems of a change that is applied as a set (target_set.h) */
} TdTarget;

/* target_scan.c.  Gives the statement's table the path that reads that CTE, if there is one. */
extern void td_target_add_path(PlannerInfo *root, RelOptInfo *rel);
extern void td_target_init(void);

/* Where a set is applied, that path reads only the contended rows, which this gives to the plan. */
extern void td_target_scan_only(PlanState *plan, const ItemPointerData *tids, size_t count);

/* Makes a column of a select list a key of grouping. */
extern SortGroupClause *td_target_group_clause(TargetEntry *entry);

/* target_values.c, for a change of one table that was written with `ctes` CTEs. */
extern void td_target_plan_values(TdStatement *statement, TdScope *scope, int ctes);

#endif
