/*
 * The CustomScan that runs a fragment's steps.
 */
#ifndef TD_PLANNER_NODE_H
#define TD_PLANNER_NODE_H

/* Registers the node, and the hook that gives it to the marked entry of each shell. */
#include "nodes/execnodes.h"

#include "src/dispatch/run.h"
#include "src/planner/distribute/distribute.h"

extern void td_node_init(void);

extern bool td_node_is_steps(const PlanState *node);

/* Makes the result stay on the nodes.  The destination must last as long as the plan state. */
extern void td_node_set_destination(PlanState *steps, const TdDestination *destination);

/*
 * Instead of ExecProcNode() for steps with a destination: runs them until each of *nodes holds its
 * part of the result.  The columns are those of the fragment's select list that are not constants.
 * The plan state keeps the run, and ends it.
 */
extern TdDispatch *td_node_hold(PlanState *steps, const List **nodes);

#endif
