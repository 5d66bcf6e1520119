/*
 * Finding the rows of a table that have one row hash, without scanning it.
 *
 * A probe reads the delta through its hash index, then each container whose hash range, partitions
 * and Bloom filter allow the hash.  Different keys can share a hash: the caller compares them.
 */
#ifndef TD_STORE_PROBE_H
#define TD_STORE_PROBE_H

#include "executor/tuptable.h"

#include "src/catalog/eliminate.h"
#include "src/store/reader.h"

typedef struct TdProbe TdProbe;

typedef struct TdProbeKey
{
	uint32 hash;
	const TdPartitionSet *partitions;
	int64 partition;	 /* if positive, the only one to search */
	TupleTableSlot *row; /* if set, fully deformed: rows that differ from it may be left out */
} TdProbeKey;

typedef struct TdProbeCounts
{
	uint64 containers_read;
	uint64 containers_skipped;
	uint64 rows; /* packed rows that had the hash */
} TdProbeCounts;

/*
 * Prepares to probe a table that has a primary index, in the current context.  Packed rows come
 * with only the given attribute numbers, and no system column but ctid and tableoid, unless whole.
 */
extern TdProbe *td_probe_begin(Relation rel, Snapshot snapshot, const Bitmapset *columns,
							   bool whole);

/* Starts over.  What the key points to must last until the next start. */
extern void td_probe_start(TdProbe *probe, TdProbeKey key);

/*
 * Store the next visible row in a slot of the table's own type, or return false; the row lasts
 * until the next call.  Read the delta first.  Under a dirty snapshot, a row that is being packed
 * may come twice, and the snapshot tells whom to wait for.
 */
extern bool td_probe_next_delta(TdProbe *probe, TupleTableSlot *slot);
extern bool td_probe_next_packed(TdProbe *probe, TupleTableSlot *slot);

extern const TdProbeCounts *td_probe_counts(const TdProbe *probe);
extern void td_probe_end(TdProbe *probe);

/* Stores some columns of a packed row, visible or not, allocating in the current context. */
extern void td_probe_fetch(Relation rel, TdEntry *entry, uint32 row, const Bitmapset *columns,
						   TupleTableSlot *slot);

#endif
