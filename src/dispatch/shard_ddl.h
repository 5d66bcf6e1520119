/*
 * The PE's side of making, changing and dropping shards, all in its own transaction.
 *
 * Nodes do not replay DDL.  The PE describes a shell, and each node makes its shard match; a
 * description that has not changed is not sent.  The caller has locked the shell.
 */
#ifndef TD_DISPATCH_SHARD_DDL_H
#define TD_DISPATCH_SHARD_DDL_H

#include "nodes/execnodes.h"

#include "src/catalog/placement.h"
#include "src/txn/remote.h"
#include "src/dispatch/mirror.h"

/* Registers the services of shards and mirrors. */
extern void td_shardddl_init(void);

/*
 * Calls a service for each shard, with the shard's name and then the body, which may be NULL.
 * Returns the replies in the order of the layout's slices.
 */
extern List *td_shardddl_call(const TdPlacement *placement, const char *service,
							  const StringInfoData *body, TdRemoteAccess access);

/* The same for upkeep, which the other copies of a FALLBACK table get too. */
extern List *td_shardddl_maintain(const TdPlacement *placement, const char *service,
								  const StringInfoData *body, TdRemoteAccess access);

/* The access of a call that changes shards. */
extern TdRemoteAccess td_shardddl_writing(void);

/* Adds what all shells of the database need mirrored. */
extern void td_shardddl_add_needs(TdMirrorNeeds *needs);

/* Makes the shards match the shell, whose catalog must agree with their rows. */
extern void td_shardddl_match(Relation shell);

/* Makes an empty shard for a slice, on a node that has none but has the mirrors. */
extern void td_shardddl_make(Relation shell, int slice, int node);

/* Makes one shard that has missed some DDL match the shell. */
extern void td_shardddl_match_one(Relation shell, int slice, int node);

/*
 * Makes empty shards, with their copies, for a new record that no relation has yet, and completes
 * the record.  The table may be local.
 */
extern TdPlacement td_shardddl_make_spare(Relation rel, TdPlacementRecord *record);

/* For the middle of a command: makes the shards if there are none, or else only adds columns. */
extern void td_shardddl_catch_up(Relation shell);

/*
 * Drops the shards and the placement of a relation, if it has them.  rewritten is the table whose
 * transient relation it is, if any.
 */
extern void td_shardddl_drop(Oid relid, Oid rewritten);

extern void td_shardddl_truncate(Relation shell);

/* Raises the error for a duplicate in a SET table or a unique primary index. */
extern void td_shardddl_check_duplicates(Relation shell);

/* What the callbacks of the access method do for a shell. */
extern void td_shardddl_build_index(Relation shell, Relation index, IndexInfo *info);
extern void td_shardddl_validate_index(Relation shell, Relation index, Snapshot snapshot);

/*
 * VACUUM FULL, or with an index CLUSTER: each node rewrites its shards, and their indexes, in
 * place.  The shell keeps its placement.
 */
extern void td_shardddl_cluster(Relation shell, Relation index);

/*
 * Call when core has swapped the files of a table and the transient relation of its rewrite.
 * Returns whether the table has new shards, or is about to get them.
 */
extern bool td_shardddl_swap(Oid relid, Oid transient);

#endif
