/*
 * Views: which of the PE's transactions a snapshot of the PE sees, in a form that nodes can use.
 *
 * The PE's transaction ids are 64 bits wide wherever they leave the PE.
 */
#ifndef TD_TXN_VIEW_H
#define TD_TXN_VIEW_H

#include "lib/stringinfo.h"
#include "utils/snapshot.h"

typedef struct TdView
{
	uint64 xmin;
	uint64 xmax;
	CommandId curcid;
	uint32 count;
	uint64 running[FLEXIBLE_ARRAY_MEMBER]; /* ascending */
} TdView;

/* On the PE.  NULL stands for a snapshot of this moment. */
extern void td_view_put(StringInfo message, Snapshot snapshot);
extern TdView *td_view_now(void);

/* On the PE: every snapshot sees all before the result as ended.  0 on a standby, which cannot
 * know. */
extern uint64 td_view_horizon(void);

/* On a node. */
extern TdView *td_view_get(StringInfo message);
extern TdView *td_view_copy(const TdView *view, MemoryContext context);
extern bool td_view_hides(const TdView *view, uint64 pe_xid);

/* Whether both see the same transactions, whatever commands they see. */
extern bool td_view_equals(const TdView *a, const TdView *b);

#endif
