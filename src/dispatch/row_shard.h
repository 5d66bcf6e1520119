/*
 * On a node: changing single rows of a shard, with their index entries and the checks of the
 * primary index, of SET and of unique indexes within the shard.  NOT NULL, CHECK and generated
 * columns are the caller's, and so are the constraints that index_check.h names.
 *
 * Everything here runs in a call that writes, as td_twin_command().  TIDs are the shard's.
 */
#ifndef TD_DISPATCH_ROW_SHARD_H
#define TD_DISPATCH_ROW_SHARD_H

#include "access/tableam.h"
#include "nodes/pg_list.h"

#include "src/catalog/shard.h"

typedef struct TdShardWriter
{
	/* The caller may set these between rows. */
	Snapshot crosscheck;
	bool no_wait;	/* a row that is being changed gives TM_BeingModified */
	bool keeps_key; /* the statement assigns to no column of the primary index */

	/*
	 * Set before the first row by a caller that sees to the constraints across slices row by row.
	 * New keys stay out of the indexes that have these OIDs on the PE, until td_shardrow_admit().
	 */
	bool caller_checks;
	List *withheld;

	TupleTableSlot *slot; /* of the shard's own kind, for the caller's use */

	/* What the last change found. */
	TM_FailureData failure;
	LockTupleMode lock_mode;
	bool reindexed;	 /* the row needed index entries: it is new, or no heap-only version */
	List *conflicts; /* the PE's OIDs of the unique indexes that may now have its key twice */
	List *kept;		 /* those of the withheld ones that got an entry, as its key is the old one */

	bool unsettled; /* td_shardrow_settle() has something to do */

	/* The rest is private. */
	Relation shard;
	MemoryContext context;
	bool opened;
	List *indexes;
	TupleTableSlot *old_row;
	TdShardGuard guard;
} TdShardWriter;

/*
 * Begins on a shard that is locked for writing, in a child of the current context.  End the writer
 * in the call that began it; that is cheap enough to do for each batch.  In between, the caller is
 * within td_shard_enter().
 */
extern TdShardWriter *td_shardrow_begin(Relation shard);
extern void td_shardrow_end(TdShardWriter *writer);

/* These set slot->tts_tid.  An arrival is the new version of a row that has left another slice. */
extern void td_shardrow_insert(TdShardWriter *writer, TupleTableSlot *slot);
extern void td_shardrow_arrive(TdShardWriter *writer, TupleTableSlot *slot);

/* Inserts the row unless a SET table has it already, and returns whether it did. */
extern bool td_shardrow_insert_distinct(TdShardWriter *writer, TupleTableSlot *slot);

/*
 * The two halves of a speculative insertion, which may be in different calls.  The first notes
 * conflicts in place of errors.  The second needs the row in writer->slot.
 */
extern void td_shardrow_speculate(TdShardWriter *writer, uint32 token);
extern void td_shardrow_conclude(TdShardWriter *writer, uint32 token, bool succeeded);

/* Adds the row in writer->slot to a withheld index. */
extern void td_shardrow_admit(TdShardWriter *writer, Oid origin);

/* As table_tuple_fetch_row_version(), in any call, but for a TID that may name no block. */
extern bool td_shardrow_fetch(Relation shard, ItemPointerData tid, Snapshot snapshot,
							  TupleTableSlot *slot);

/* As table_tuple_update() and table_tuple_delete().  A row that leaves goes to another slice. */
extern TM_Result td_shardrow_update(TdShardWriter *writer, ItemPointer tid, TupleTableSlot *slot);
extern TM_Result td_shardrow_delete(TdShardWriter *writer, ItemPointer tid, bool leaves);

/*
 * Updated and arrived rows may pass through duplicates of the primary index or of SET, as those of
 * SET k = k + 1 do.  This raises the error for the ones that the current command has left, in any
 * shard of this node.  Call it once the command has made all its changes on all nodes.
 */
extern void td_shardrow_settle(void);

/* Raises an error unless a TID from the PE names a row, as heap takes for granted. */
extern void td_shardrow_require(Relation shard, ItemPointerData tid);

#endif
