/*
 * Where the rows of a distributed table lie.  On the PE such a table is an empty shell, and its
 * rows are in one shard for each slice of its layout.  shard.h has the node's side.
 */
#ifndef TD_CATALOG_PLACEMENT_H
#define TD_CATALOG_PLACEMENT_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "src/catalog/map.h"

/* Owns no memory, and may be copied within a process. */
typedef struct TdPlacement
{
	int64 storage;			/* names the shards; never used again */
	const TdLayout *layout; /* NULL if the rows lie in the relation itself */
	Oid relid;
	bool fallback; /* each slice has a second shard, on its buddy */
	bool writing;  /* with fallback: the relation is locked for writing, or for locking rows */
	bool other;	   /* see td_fallback_other() */
} TdPlacement;

/*
 * Is this locked relation, of any kind, a shell?  Costs a few instructions, and is always false on
 * one instance and on a node.  True also for the transient relation of a shell's rewrite.
 */
extern bool td_placement_is_shell(Relation rel);

/* The same without opening or locking it; false if it does not exist. */
extern bool td_placement_is_shell_oid(Oid relid);

/*
 * The placement of a locked relation, for rows that are read under the snapshot.  That costs a
 * buffer access, so ask once for each scan.  With NULL or a snapshot that is not MVCC it is the
 * newest one, which writers use, and costs no more than td_placement_is_shell().
 *
 * In the middle of DDL this first makes the shards, or the columns that they still lack, so no call
 * of the caller's may be half written.  While ALTER TABLE rewrites a table its shards keep the old
 * column types: decode by the descriptor of the slot, as heap does.
 */
extern TdPlacement td_placement_get(Relation rel, Snapshot snapshot);

/*
 * Raises a serialization failure if the table has moved to or from the PE since the snapshot.
 * td_placement_get() does this, and whoever reads a local table without that must.
 */
extern void td_placement_check_snapshot(Relation rel, Snapshot snapshot);

/* The same if a cursor of this transaction has read shards that the table has left since. */
extern void td_placement_check_cursors(Relation shell);

/* Told of each placement that td_placement_get() gives for a shell. */
extern void (*td_placement_use_hook)(Relation shell, int64 storage);

/*
 * The node that serves a slice for that snapshot, which may be NULL as above.  For a table with
 * fallback this may wait for a failover, and raises an error if no node can.
 */
extern int td_placement_server(const TdPlacement *placement, int slice, Snapshot snapshot);

/* Whether a locked relation is a shell with fallback.  It has no side effects. */
extern bool td_placement_has_fallback(Relation rel);

/* The name of the map of a tdext relation. */
extern const char *td_placement_map(Relation rel);

/* Its colocation name, should that map be sparse. */
extern const char *td_placement_colocation(Relation rel);

/* That map, colocated, if the rows lie as it says today; otherwise NULL. */
extern const TdMap *td_placement_on_map(Relation rel);

/*
 * Do rows with equal keys in this unique or exclusion index of a shell always lie in one slice?
 */
extern bool td_placement_index_fixes_slice(Relation rel, Relation index);

/* The OIDs of the shells that have a shard on the node; with 0, of all shells. */
extern List *td_placement_tables_on(int node);

/* The rest is for the code that makes and drops shards. */

typedef struct TdPlacementRecord
{
	int64 storage;
	int32 layout;
	bool fallback;
	NameData map;
	uint64 fingerprint; /* of the description that the shards match; 0 while there are none */
} TdPlacementRecord;

/* Reads the newest record of a relation; returns false if it has none. */
extern bool td_placement_read(Oid relid, TdPlacementRecord *record);

/*
 * Stores it, or removes it if it is NULL.  The caller then invalidates the relation, unless only
 * the fingerprint has changed, and increments the command counter.
 */
extern void td_placement_write(Oid relid, const TdPlacementRecord *record);

/* The shell that has the storage now, or InvalidOid. */
extern Oid td_placement_table_of(int64 storage);

/* A record with a new storage id, for a map that is not local. */
extern TdPlacementRecord td_placement_allot(const char *map, const TdLayout *layout);

/* Does the node have a shard? */
extern bool td_placement_any_on(int node);

/* Answers td_placement_server() for a table with fallback. */
extern int (*td_placement_server_hook)(const TdPlacement *placement, int slice, Snapshot snapshot);

/* Set while some shards lag behind their shells; td_placement_get() calls it first. */
extern void (*td_placement_catch_up_hook)(Relation shell);

#endif
