/*
 * Applying an INSERT, UPDATE, DELETE or MERGE as a set (src/dispatch/change.h).
 *
 * Core plans the statement as usual, and a node of ours then comes between its ModifyTable and the
 * rest.  That node applies the set, and lets only the contended rows through.
 */
#ifndef TD_PLANNER_TARGET_SET_H
#define TD_PLANNER_TARGET_SET_H

#include "nodes/execnodes.h"

#include "src/dispatch/change.h"
#include "src/planner/fragment.h"

/* target_set.c.  If the top statement is to be applied as a set, gives it the CTE for that. */
extern bool td_target_plan_set(TdStatement *statement, TdScope *scope);

/* Puts the node into core's plan of such a statement, and leaves any other plan alone. */
extern void td_target_finish_set(const TdStatement *statement, PlannedStmt *plan);

/* Whether nothing but the table's own constraints watches the rows that the statement changes. */
extern bool td_target_is_unwatched(const Query *query, Relation rel);

/*
 * target_rows.c.  It gives the attributes that are not dropped, none in a DELETE, and the controls.
 * NULL if a constraint or a generated column reads the whole row or a system column.
 */
extern Query *td_target_select_changes(const Query *statement, Relation rel);

/* Whether a row, which is range table entry 1, fails NOT NULL, a CHECK or its partition's bounds.
 */
extern Expr *td_target_violation(Relation rel);

/* target_node.c.  What the planner tells the node. */
typedef enum TdSetItem
{
	TD_SET_COMMAND,
	TD_SET_TABLE,	/* its place in the range table */
	TD_SET_SUBPLAN, /* the number of the CTE's plan */
	TD_SET_KEEPS_KEY,
	TD_SET_KEEPS_PLACE,
	TD_SET_KEEPS_UNIQUE,
	TD_SET_KEEPS_INDEXES,
	TD_SET_INSERTS
} TdSetItem;

/* target_set.c.  Those items for a statement, with 0 for the subplan. */
extern List *td_target_describe(const Query *query, Relation rel);

/* For a keyed change, the first two items do. */
extern void td_target_insert_node(PlannedStmt *plan, List *items, List *keyed);
extern void td_target_node_init(void);

/* Where that node keeps `keyed`; NULL for another plan. */
extern ListCell *td_target_keyed_cell(Plan *plan);

/*
 * target_keyed.c.  The first looks at a statement before it is planned.  If it agrees, the second
 * puts the node into the plan, provided that one node can run the statement alone.  To the node of
 * a set it adds what the nodes need to change the contended rows themselves.  The third has them
 * change the rows of the key, or those that the set has left, if one is given.
 */
extern bool td_target_may_be_keyed(const Query *query);
extern void td_target_ship_keyed(PlannedStmt *plan);
extern void td_target_run_keyed(const List *keyed, PlanState *node, Relation shell,
								const TdChangeOutcome *set, TdChangeOutcome *outcome);

/*
 * For CREATE TABLE AS, once the table exists.  If it is a shell and the plan is nothing but steps,
 * has the nodes fill it, and sets *rows.  The plan must not be run then.
 */
extern bool td_target_fill(PlanState *plan, ResultRelInfo *result, EState *estate, uint64 *rows);

#endif
