/*
 * The functions that show a table's storage.
 */
#ifndef TD_COMMANDS_INSPECT_H
#define TD_COMMANDS_INSPECT_H

#include "nodes/execnodes.h"

#include "src/catalog/placement.h"

typedef enum TdInspection
{
	TD_INSPECT_BLOCKS,
	TD_INSPECT_CHECK,
	TD_INSPECT_SALVAGE
} TdInspection;

/* Registers the services of shards. */
extern void td_inspect_init(void);

/*
 * Opens a tdext table with AccessShareLock, for a user who may read all its columns and rows.
 * Anyone else is refused before the lock is asked for.
 */
extern Relation td_inspect_open(Oid relid);

/* The body of a set-returning function: inspects the table, or each of its shards. */
extern Datum td_inspect_run(FunctionCallInfo fcinfo, Oid relid, TdInspection kind);

/* Each adds its rows about a local table or a shard, and returns how many it warned of skipping. */
extern uint64 td_inspect_blocks(Relation rel, ReturnSetInfo *result);
extern uint64 td_inspect_check(Relation rel, ReturnSetInfo *result);
extern uint64 td_inspect_salvage(Relation rel, ReturnSetInfo *result);

/* Counts, in the order of the slices, the rows whose hash belongs to another slice. */
extern void td_inspect_count_strays(const TdPlacement *placement, int64 *strays);
extern void td_inspect_serve_census(StringInfo request, StringInfo reply);

#endif
