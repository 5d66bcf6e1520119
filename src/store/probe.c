/*
 * The primary-index probe.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/predicate.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "src/compat/index_scan.h"
#include "src/catalog/comparison.h"
#include "src/catalog/delta_index.h"
#include "src/catalog/ranges.h"
#include "src/store/column.h"
#include "src/store/delta.h"
#include "src/store/probe.h"
#include "src/store/visibility.h"

/* From this many rows on, it pays to treat those of a container together. */
#define MANY_ROWS 64
#define BATCH_ROWS 1024

struct TdProbe
{
	Relation rel;
	const TdTable *table;
	Snapshot snapshot;
	const Bitmapset *columns;
	bool whole;
	TdProbeKey key;
	TdProbeCounts counts;
	MemoryContext row_context;

	/* The delta is scanned whole if its index is not built yet, or is newer than the snapshot. */
	const TdDeltaIndex *delta_index;
	Relation index;
	IndexScanDesc index_scan;
	TdDeltaScan *delta_scan;
	bool delta_started;
	bool delta_done;

	TdEntryList entries; /* count is -1 until they are listed */
	int next_entry;
	TdEntry *entry;
	uint16 *rows; /* of that entry, with the hash */
	uint32 nrows;
	uint32 capacity;
	uint32 next_row;
	bool rows_visible; /* the snapshot sees them all */
};

static bool
covers_snapshot(Relation index, Snapshot snapshot)
{
	return !index->rd_index->indcheckxmin || !IsMVCCSnapshot(snapshot) ||
		   TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
								 TransactionXmin);
}

static void
open_delta(TdProbe *probe, int nkeys)
{
	ListCell *cell;

	foreach(cell, probe->table->delta_indexes)
		if (((const TdDeltaIndex *) lfirst(cell))->usable)
			probe->delta_index = lfirst(cell);
	if (probe->delta_index)
		probe->index = index_open(probe->delta_index->oid, AccessShareLock);
	if (probe->index && covers_snapshot(probe->index, probe->snapshot))
		probe->index_scan = td_compat_index_beginscan(probe->rel, probe->index, probe->snapshot,
													  Min(nkeys, probe->delta_index->nkeys));
	else
		probe->delta_scan = td_delta_begin(probe->rel, probe->snapshot);
}

TdProbe *
td_probe_begin(Relation rel, Snapshot snapshot, const Bitmapset *columns, bool whole)
{
	TdProbe *probe = palloc0(sizeof(TdProbe));

	probe->rel = rel;
	probe->table = td_table_get(rel);
	probe->snapshot = snapshot;
	probe->columns = columns;
	probe->whole = whole;
	probe->entries.count = -1;
	probe->capacity = MANY_ROWS;
	probe->rows = palloc(probe->capacity * sizeof(uint16));
	probe->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext probe", ALLOCSET_DEFAULT_SIZES);

	/* A load adds no index entry, so nothing finer would notice it. */
	PredicateLockRelation(rel, snapshot);
	return probe;
}

void
td_probe_start(TdProbe *probe, TdProbeKey key)
{
	probe->key = key;
	probe->delta_started = probe->delta_done = false;
	probe->next_entry = 0;
	probe->nrows = probe->next_row = 0;
	if (!IsMVCCSnapshot(probe->snapshot) && probe->entries.count >= 0)
	{
		if (probe->entries.entries)
			pfree(probe->entries.entries);
		probe->entries.count = -1;
	}
}

static void
start_delta(TdProbe *probe)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(probe));
	TupleTableSlot *row = probe->key.row;
	ScanKeyData keys[TD_DELTA_KEYS];

	if (probe->index_scan == NULL && probe->delta_scan == NULL)
		open_delta(probe, row ? TD_DELTA_KEYS : 1);
	if (probe->delta_scan)
		td_delta_set_range(probe->delta_scan, 0, td_delta_blocks(probe->rel));
	else
	{
		int nkeys = probe->index_scan->numberOfKeys;

		ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT4EQ,
					Int32GetDatum((int32) probe->key.hash));
		if (nkeys == TD_DELTA_KEYS)
		{
			MemoryContextSwitchTo(probe->row_context);
			ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_INT4EQ,
						Int32GetDatum(td_delta_index_key(&probe->delta_index->keys[1],
														 row->tts_values, row->tts_isnull)));
			MemoryContextSwitchTo(GetMemoryChunkContext(probe));
		}
		index_rescan(probe->index_scan, keys, nkeys, NULL, 0);
	}
	probe->delta_started = true;
	MemoryContextSwitchTo(caller);
}

static bool
next_scanned(TdProbe *probe, TupleTableSlot *slot)
{
	TupleTableSlot *row;

	while ((row = td_delta_next(probe->delta_scan)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(probe->row_context);
		uint32 hash;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(probe->row_context);
		slot_getallattrs(row);
		hash = td_table_row_hash(probe->table, row->tts_values, row->tts_isnull);
		MemoryContextSwitchTo(caller);
		if (hash == probe->key.hash &&
			table_tuple_fetch_row_version(probe->rel, &row->tts_tid, probe->snapshot, slot))
			return true;
	}
	return false;
}

bool
td_probe_next_delta(TdProbe *probe, TupleTableSlot *slot)
{
	MemoryContext caller;

	if (probe->delta_done)
		return false;
	if (!probe->delta_started)
		start_delta(probe);
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(probe));
	probe->delta_done = probe->delta_scan
							? !next_scanned(probe, slot)
							: !index_getnext_slot(probe->index_scan, ForwardScanDirection, slot);
	MemoryContextSwitchTo(caller);
	return !probe->delta_done;
}

static uint32
hash_of_row(const TdTable *table, TdColumn **keys, uint32 row)
{
	uint64 sum = 0;

	for (int i = 0; i < table->nkeys; i++)
	{
		bool isnull;
		Datum value = td_column_fetch(keys[i], row, &isnull);

		if (!isnull)
			sum += td_rowhash_datum(&table->hashers[i], value);
	}
	return td_rowhash_finish(sum);
}

/* The first of the rows whose hash is at least the given one, which may be 2^32. */
static uint32
first_at_least(const TdTable *table, TdColumn **keys, TdRowRange rows, uint64 hash)
{
	while (rows.first < rows.end)
	{
		uint32 middle = (rows.first + rows.end) / 2;

		if (hash_of_row(table, keys, middle) < hash)
			rows.first = middle + 1;
		else
			rows.end = middle;
	}
	return rows.first;
}

/* Hashes are not stored, so the search between two fences computes them from the keys. */
static TdRowRange
rows_with_hash(const TdProbe *probe, TdContainer *container, TdRowRange rows)
{
	const TdTable *table = probe->table;
	uint32 hash = probe->key.hash;
	TdColumn *keys[TD_MAX_INDEX_COLUMNS];

	rows = td_container_find_hash(container, rows, hash);
	for (int i = 0; i < table->nkeys; i++)
		keys[i] = td_column_open(container, table->keys[i]);
	rows.first = first_at_least(table, keys, rows, hash);

	/* Most keys have no row here, or one. */
	for (uint32 row = rows.first; row < Min(rows.first + 2, rows.end); row++)
		if (hash_of_row(table, keys, row) != hash)
			return (TdRowRange){rows.first, row};
	rows.end = first_at_least(table, keys, rows, (uint64) hash + 1);
	return rows;
}

/* Clears the bits of rows that differ from the sought one in a column of integers or dates. */
static void
compare_integers(const TdProbe *probe, TdContainer *container, TdRowRange rows, uint64 *bits)
{
	const TupleTableSlot *row = probe->key.row;

	for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
	{
		Oid type = TupleDescAttr(row->tts_tupleDescriptor, i)->atttypid;
		TdColumn *column;
		int64 value;

		if (row->tts_isnull[i] || !td_comparison_is_ordinal(type))
			continue;
		column = td_column_open(container, (AttrNumber) (i + 1));
		value = td_ranges_ordinal(type, row->tts_values[i]);
		td_column_between(column, rows.first, rows.end - rows.first, value, value, bits);
	}
}

static void
add_row(TdProbe *probe, uint32 row)
{
	if (probe->nrows == probe->capacity)
	{
		probe->capacity *= 2;
		probe->rows = repalloc(probe->rows, probe->capacity * sizeof(uint16));
	}
	probe->rows[probe->nrows++] = (uint16) row;
}

static void
add_rows(TdProbe *probe, TdContainer *container, TdRowRange rows)
{
	uint32 count = rows.end - rows.first;
	uint64 bits[TD_CONTAINER_WORDS];

	probe->counts.rows += count;
	if (probe->key.row == NULL || count < MANY_ROWS)
	{
		for (uint32 row = rows.first; row < rows.end; row++)
			add_row(probe, row);
		return;
	}
	memset(bits, 0xFF, sizeof(bits));
	compare_integers(probe, container, rows, bits);
	for (uint32 base = 0; base < count; base += 64)
		for (uint64 word = bits[base / 64]; word != 0; word &= word - 1)
			if (base + pg_rightmost_one_pos64(word) < count)
				add_row(probe, rows.first + base + pg_rightmost_one_pos64(word));
}

/* Keeps the rows that hash in one column as the sought row does. */
static void
compare_hashes(TdProbe *probe, TdContainer *container, const FormData_pg_attribute *attribute)
{
	TdColumn *column = td_column_open(container, attribute->attnum);
	TdHasher hasher = td_rowhash_hasher(attribute->atttypid, attribute->attcollation);
	uint64 sought = td_rowhash_datum(&hasher, probe->key.row->tts_values[attribute->attnum - 1]);
	MemoryContext batch =
		AllocSetContextCreate(CurrentMemoryContext, "tdext probe batch", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(batch);
	uint32 kept = 0;

	for (uint32 done = 0; done < probe->nrows; done += BATCH_ROWS)
	{
		TdRows rows = td_rows_selected(0, probe->rows + done, Min(probe->nrows - done, BATCH_ROWS));
		Datum values[BATCH_ROWS];
		bool nulls[BATCH_ROWS];

		td_column_nulls(column, rows, nulls);
		td_column_datums(column, rows, values);
		for (uint32 i = 0; i < rows.count; i++)
			if (!nulls[i] && td_rowhash_datum(&hasher, values[i]) == sought)
				probe->rows[kept++] = probe->rows[done + i];
		MemoryContextReset(batch);
	}
	probe->nrows = kept;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(batch);
}

/* Column by column, the rows of a skewed primary index are ruled out far faster than row by row. */
static void
compare_other_columns(TdProbe *probe, TdContainer *container)
{
	const TupleTableSlot *row = probe->key.row;

	for (int i = 0; i < row->tts_tupleDescriptor->natts && probe->nrows >= MANY_ROWS; i++)
	{
		const FormData_pg_attribute *attribute = TupleDescAttr(row->tts_tupleDescriptor, i);

		if (!row->tts_isnull[i] && bms_is_member(i + 1, probe->columns) &&
			i + 1 != probe->table->keys[0] && !td_comparison_is_ordinal(attribute->atttypid))
			compare_hashes(probe, container, attribute);
	}
}

static void
drop_deleted_rows(TdProbe *probe)
{
	uint64 deleted[TD_CONTAINER_WORDS];
	uint32 kept = 0;

	probe->rows_visible = true;
	if (td_visibility_deleted(probe->rel, probe->entry, probe->snapshot, deleted) == 0)
		return;
	for (uint32 i = 0; i < probe->nrows; i++)
		if ((deleted[probe->rows[i] / 64] >> (probe->rows[i] % 64) & 1) == 0)
			probe->rows[kept++] = probe->rows[i];
	probe->nrows = kept;
}

static bool
wants_partitions(const TdProbeKey *key, int64 first, int64 last)
{
	if (key->partition > 0)
		return first <= key->partition && key->partition <= last;
	return td_eliminate_overlaps(key->partitions, first, last);
}

/* By halves, since a container can hold thousands of partitions of which few are wanted. */
static void
search_partitions(TdProbe *probe, TdContainer *container, const TdPartitionRange *parts,
				  uint32 count)
{
	if (count == 0 ||
		!wants_partitions(&probe->key, parts[0].partition, parts[count - 1].partition))
		return;
	if (count == 1)
		add_rows(probe, container, rows_with_hash(probe, container, parts->rows));
	else
	{
		search_partitions(probe, container, parts, count / 2);
		search_partitions(probe, container, parts + count / 2, count - count / 2);
	}
}

/* Returns false if the container is ruled out without reading any column. */
static bool
search_container(TdProbe *probe)
{
	const TdContainerSummary *summary = &probe->entry->summary;
	const TdProbeKey *key = &probe->key;
	TdReader *reader;
	bool possible;

	if (key->hash < summary->min_hash || key->hash > summary->max_hash ||
		!wants_partitions(key, summary->min_partition, summary->max_partition))
		return false;
	reader = td_reader_borrow(probe->rel, probe->entry);
	possible = td_container_may_hold(td_reader_source(reader), summary, key->hash);
	if (possible)
	{
		TdContainer *container = td_reader_container(reader);
		uint32 count;
		const TdPartitionRange *parts = td_container_partitions(container, &count);

		search_partitions(probe, container, parts, count);
		if (key->row)
			compare_other_columns(probe, container);
	}
	td_reader_return(reader);
	if (probe->nrows >= MANY_ROWS && IsMVCCSnapshot(probe->snapshot))
		drop_deleted_rows(probe);
	return possible;
}

void
td_probe_fetch(Relation rel, TdEntry *entry, uint32 row, const Bitmapset *columns,
			   TupleTableSlot *slot)
{
	TdReader *reader = td_reader_borrow(rel, entry);
	int column = -1;

	ExecClearTuple(slot);
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
	while ((column = bms_next_member(columns, column)) >= 0)
		slot->tts_values[column - 1] =
			td_column_fetch(td_column_open(td_reader_container(reader), (AttrNumber) column), row,
							&slot->tts_isnull[column - 1]);
	td_reader_return(reader);
	ExecStoreVirtualTuple(slot);
	slot->tts_tid = td_tid_make(entry->id, row);
	slot->tts_tableOid = RelationGetRelid(rel);
}

static bool
fetch_row(TdProbe *probe, uint32 row, TupleTableSlot *slot)
{
	ItemPointerData tid = td_tid_make(probe->entry->id, row);

	if (probe->whole)
		return table_tuple_fetch_row_version(probe->rel, &tid, probe->snapshot, slot);
	if (!probe->rows_visible && !td_visibility_row(probe->rel, probe->entry, row, probe->snapshot))
		return false;
	td_probe_fetch(probe->rel, probe->entry, row, probe->columns, slot);
	return true;
}

bool
td_probe_next_packed(TdProbe *probe, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(probe));
	bool found = false;

	if (probe->entries.count < 0)
		probe->entries = td_directory_list(probe->rel, probe->snapshot);
	MemoryContextSwitchTo(probe->row_context);
	while (!found && (probe->next_row < probe->nrows || probe->next_entry < probe->entries.count))
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(probe->row_context);
		if (probe->next_row < probe->nrows)
		{
			found = fetch_row(probe, probe->rows[probe->next_row++], slot);
			continue;
		}
		probe->entry = probe->entries.entries[probe->next_entry++];
		probe->nrows = probe->next_row = 0;
		probe->rows_visible = false;
		if (search_container(probe))
			probe->counts.containers_read++;
		else
			probe->counts.containers_skipped++;
	}
	MemoryContextSwitchTo(caller);
	return found;
}

const TdProbeCounts *
td_probe_counts(const TdProbe *probe)
{
	return &probe->counts;
}

void
td_probe_end(TdProbe *probe)
{
	if (probe->index_scan)
		index_endscan(probe->index_scan);
	if (probe->index)
		index_close(probe->index, NoLock);
	if (probe->delta_scan)
		td_delta_end(probe->delta_scan);
	MemoryContextDelete(probe->row_context);
}
