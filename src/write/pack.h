/*
 * Moving rows into new containers, beside concurrent readers and writers.
 *
 * Each call is one bounded step, to be committed soon: writers of the rows that it moved wait until
 * then.  The caller holds ShareUpdateExclusiveLock on the table until it commits, has an active
 * snapshot, and runs as the table's owner in a restricted security context.  Steps never wait for a
 * row; one that is locked or being changed stays where it is.
 */
#ifndef TD_WRITE_PACK_H
#define TD_WRITE_PACK_H

#include "src/store/directory.h"

/*
 * Packs up to about max_rows rows of the delta into one run, starting at block *cursor, and returns
 * how many it moved.  Leaves *cursor at the block to go on from, or InvalidBlockNumber at the end.
 * With cold_only it takes only rows that every snapshot sees.  The old copies count as dead tuples;
 * VACUUM frees their space.
 */
extern uint64 td_pack_delta(Relation rel, BlockNumber *cursor, uint64 max_rows, bool cold_only);

/*
 * Rewrites the live rows of these containers as one run, retires each container that is left with
 * none, and returns how many rows it moved.  Given one container, this reclaims its deleted rows.
 * Containers that all belong to one run stay in it.
 */
extern uint64 td_pack_merge(Relation rel, TdEntry **entries, int count);

typedef struct TdWear
{
	uint32 deleted; /* rows that the active snapshot does not see */
	uint32 marks;	/* what a scan reads to learn that; td_pack_fold() leaves 256 at most */
} TdWear;

/* Needs only AccessShareLock.  Costs one index probe, and a tuple fetch for each mark. */
extern TdWear td_pack_wear(Relation rel, TdEntry *entry);

/* Replaces the marks that everyone sees by a bitmap for each block.  Moves no row. */
extern void td_pack_fold(Relation rel, TdEntry *entry);

/* What tdext.pack() does: packs the whole delta and leaves one run without deleted rows. */
extern void td_pack_table(Relation rel);

typedef struct TdCaller
{
	Oid user;
	int security;
	int settings_level;
} TdCaller;

/*
 * Index expressions and partitioning functions are the owner's code, so they run as the owner, in
 * a restricted security context.  Abort restores the caller too.
 */
extern TdCaller td_pack_become_owner(Relation rel);
extern void td_pack_restore_caller(TdCaller caller);

/* Calls pack between those two. */
extern void td_pack_as_owner(Relation rel, void (*pack)(Relation rel));

#endif
