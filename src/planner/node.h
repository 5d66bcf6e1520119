/*
 * The CustomScan that runs a fragment's steps.
 */
#ifndef TD_PLANNER_NODE_H
#define TD_PLANNER_NODE_H

/* Registers the node, and the hook that gives it to the marked entry of each shell. */
extern void td_node_init(void);

#endif
