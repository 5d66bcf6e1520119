/*
 * What is special about scanning a shell with core's executor: the paths that it may use, the
 * conditions that nodes apply, and the nodes that EXPLAIN names.
 */
#ifndef TD_PLANNER_ROWSCAN_SHELL_H
#define TD_PLANNER_ROWSCAN_SHELL_H

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

#include "src/compat/explain_output.h"

/* Installs a hook; part of td_rowscan_init(). */
extern void td_shellscan_init(void);

/* Keeps core's paths for a shell out of parallel workers, and charges them for their calls. */
extern void td_shellscan_adjust_paths(RelOptInfo *rel, Relation shell);

/* The cost of calling the nodes that may have this many row hashes. */
extern Cost td_shellscan_call_cost(Relation shell, double hashes);

/*
 * Those of a scan's conditions that nodes can apply, as TdRowQuery wants them, in the current
 * context.  One that may raise an error is among them only if the plan reads all rows anyway.
 */
extern List *td_shellscan_conditions(const Scan *plan, ExprContext *econtext, bool reads_all,
									 bool *raise);

/* Names the nodes with these ids; with NULL and by_key, says that the keys will decide. */
extern void td_shellscan_explain(const Bitmapset *nodes, bool by_key, ExplainState *explain);

#endif
