/*
 * Loading a shell.  The PE checks each row and makes a record of it, and the nodes sort the records
 * of their slices into runs.  td_load_begin() does this by itself; only workers need more.
 */
#ifndef TD_DISPATCH_LOAD_H
#define TD_DISPATCH_LOAD_H

#include "access/parallel.h"

#include "src/write/load.h"

/* Registers the outlet and the nodes' services; called once, when the library is loaded. */
extern void td_spread_init(void);

/*
 * Workers have no links, so they pass their records to the leader, through queues that take this
 * much shared memory.  The leader creates them before it launches workers, and attaches afterwards.
 */
extern Size td_spread_queues_size(int workers);
extern void td_spread_create_queues(void *queues, int workers);
extern void td_spread_attach(TdLoad *load, void *queues, const ParallelContext *context);

/*
 * Sends on what the workers have passed, and returns false if there was nothing; the latch is set
 * when there is more.  Workers stand still unless the leader calls this.
 */
extern bool td_spread_forward(TdLoad *load);

/* Does so until all workers have left. */
extern void td_spread_detach(TdLoad *load);

/* A worker's beginning and end. */
extern void td_spread_join(TdLoad *load, void *queues, dsm_segment *segment);
extern void td_spread_leave(TdLoad *load);

/* What precedes each record in a request.  Instances agree on their byte order. */
typedef struct TdRecordHead
{
	TdRecordKey key;
	uint32 size;
} TdRecordHead;

StaticAssertDecl(sizeof(TdRecordHead) == 24, "the head of a record is a wire format");

/* load_node.c */
extern void td_spread_register_services(void);

/* A table's executor state for writes outside any plan, in a child of the current context. */
extern EState *td_spread_open_target(Relation rel, CommandId cid, ResultRelInfo **result);
extern void td_spread_close_target(EState *estate, ResultRelInfo *result);

#endif
