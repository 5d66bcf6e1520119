/*
 * The row hashes by which an exchange routes, and the search for hot ones.
 */
#ifndef TD_EXEC_EXCHANGE_ROUTE_H
#define TD_EXEC_EXCHANGE_ROUTE_H

#include "storage/spin.h"

#include "src/step/step.h"
#include "src/vector/vector.h"

/* The most that one node finds for one exchange. */
#define TD_HOT_HASHES 64

typedef struct TdRouter TdRouter;

/* Shared: the hashes whose rows this node keeps.  The list only grows. */
typedef struct TdHotList
{
	slock_t lock;
	int count;
	uint32 hashes[TD_HOT_HASHES];
} TdHotList;

extern TdRouter *td_router_create(const TdExchangeSpool *exchange, int self);

/* Makes the router look for hot hashes among that many nodes, and keep their rows here. */
extern void td_router_keep_hot(TdRouter *router, TdHotList *list, int nodes);

/* The row hash of the exchange's keys in each row. */
extern const uint32 *td_router_hashes(TdRouter *router, const TdBatch *batch, TdArena *arena);

/* The node for each row. */
extern const uint8 *td_router_nodes(TdRouter *router, const TdBatch *batch, TdArena *arena);

#endif
