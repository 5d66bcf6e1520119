/*
 * The calls by which nodes apply a change to their shards.  change_node.c answers them.
 */
#ifndef TD_DISPATCH_CHANGE_REMOTE_H
#define TD_DISPATCH_CHANGE_REMOTE_H

#include "src/dispatch/change.h"

/* Has the nodes apply the rows that the holders have, and fills in the outcome. */
extern void td_change_remote_apply(TdChangeRun *change, const struct TdDispatch *dispatch,
								   const List *holders, bool stands_back);

/* Runs the postponed checks, and those of constraints that span slices. */
extern void td_change_remote_check(TdChangeRun *change);

/* change.c.  Sorts the contended rows, and counts the others in the shell's statistics. */
extern void td_change_settle_outcome(Relation shell, TdChangeOutcome *outcome);

/* Lists of integers and of container ids in messages. */
extern void td_change_put_list(StringInfo message, const List *numbers);
extern List *td_change_get_list(StringInfo message, NodeTag type);

#endif
