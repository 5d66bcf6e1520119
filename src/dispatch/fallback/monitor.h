/*
 * The monitor, which runs in the resolver and keeps the states of the nodes.
 */
#ifndef TD_DISPATCH_FALLBACK_MONITOR_H
#define TD_DISPATCH_FALLBACK_MONITOR_H

#include "src/catalog/member.h"

extern void td_monitor_init(void);

/* Changes a node's state if it still is the one given.  Takes the fence lock. */
extern void td_monitor_set_state(int node, TdMemberState from, TdMemberState to);

#endif
