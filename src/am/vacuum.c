/*
 * VACUUM: heap's for the delta, then a pass over the indexes for dead packed rows.
 *
 * Packed TIDs are never reused, so that pass only frees space.  The annex is vacuumed and frozen as
 * any TOAST relation is.  Rows leave their containers only by moves, which need a transaction id.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/pgstat_internal.h"
#include "utils/snapmgr.h"

#include "src/am/callbacks.h"
#include "src/catalog/table.h"
#include "src/store/delta.h"
#include "src/store/entry.h"
#include "src/store/estimate.h"
#include "src/store/marks.h"
#include "src/wal/wal.h"

/* A container that someone may still see. */
typedef struct Survivor
{
	uint32 id;
	uint32 blocks;
	uint64 *dead; /* NULL if no row is */
} Survivor;

typedef struct Census
{
	TdCounters counters;
	ItemPointerData counters_tid;
	Survivor *survivors;
	int count;
	uint64 surviving_rows;
	uint64 live_rows;
	uint64 deleted_rows;   /* in live containers */
	TransactionId horizon; /* the newest transaction that ended a dead row */
} Census;

static void
advance_horizon(Census *census, TransactionId xid)
{
	if (TransactionIdFollows(xid, census->horizon))
		census->horizon = xid;
}

static void
add_rows(uint64 *bits, const TdMark *mark, uint32 container)
{
	for (int word = 0; word < TD_BLOCK_WORDS; word++)
		bits[(mark->block - container) * TD_BLOCK_WORDS + word] |= mark->rows[word];
}

static void
count_container(Census *census, TdAnnex *annex, TdCachedEntry *cached)
{
	const TdEntry *entry = &cached->entry;
	Survivor *survivor = &census->survivors[census->count++];
	TdMarkList list = td_marks_of_container(annex, entry);
	uint64 deleted[TD_CONTAINER_WORDS] = {0};

	*survivor = (Survivor){entry->id, td_tid_blocks_for(entry->summary.rows), NULL};

	uint32 words = survivor->blocks * TD_BLOCK_WORDS;

	for (TdMark *mark = list.marks; mark < list.marks + list.count; mark++)
	{
		if (mark->writer.state != TD_WRITER_COMMITTED)
			continue;
		add_rows(deleted, mark, entry->id);
		if (!td_writer_settled(&mark->writer, annex->table))
			continue;
		if (survivor->dead == NULL)
			survivor->dead = palloc0(words * sizeof(uint64));
		add_rows(survivor->dead, mark, entry->id);
		advance_horizon(census, mark->writer.xid);
	}
	td_marks_free(&list);
	census->surviving_rows +=
		entry->summary.rows - (survivor->dead ? td_bits_count(survivor->dead, words) : 0);
	if (td_entry_visible(cached, annex->table, SnapshotSelf))
	{
		census->deleted_rows += td_bits_count(deleted, words);
		census->live_rows += entry->summary.rows - td_bits_count(deleted, words);
	}
}

static void
take_census(Census *census, Relation rel)
{
	TdAnnex annex;

	td_annex_require(&annex, rel, AccessShareLock);

	/* With this lock, each id below next_block has its entry or never will. */
	td_annex_lock(&annex, TD_COUNTERS_LOCK);

	TdDirectory *directory = td_directory_open(&annex);

	td_annex_unlock(&annex, TD_COUNTERS_LOCK);
	*census = (Census){.counters = directory->counters,
					   .counters_tid = directory->counters_tid,
					   .survivors = palloc(directory->count * sizeof(Survivor))};
	for (int i = 0; i < directory->count; i++)
	{
		TdCachedEntry *cached = directory->entries[i];

		td_vacuum_delay_point(false);
		if (td_entry_visible(cached, rel, SnapshotAny))
			count_container(census, &annex, cached);
		else if (cached->remover.state == TD_WRITER_COMMITTED)
			advance_horizon(census, cached->remover.xid);
	}
	td_annex_close(&annex);
}

static int
compare_block(const void *key, const void *member)
{
	uint32 block = *(const uint32 *) key;
	const Survivor *survivor = member;

	return block < survivor->id ? -1 : block - survivor->id >= survivor->blocks;
}

static bool
is_dead(ItemPointer tid, void *arg)
{
	const Census *census = arg;
	uint32 block = td_tid_block(tid);

	if (!td_tid_is_packed(tid) || block >= census->counters.next_block)
		return false;

	const Survivor *survivor =
		bsearch(&block, census->survivors, census->count, sizeof(Survivor), compare_block);

	return !survivor ||
		   (survivor->dead && td_bits_test(survivor->dead, td_tid_row(tid, survivor->id)));
}

/* Returns how many entries are left. */
static double
sweep_index(Census *census, Relation rel, Relation index, double rows,
			BufferAccessStrategy strategy)
{
	IndexVacuumInfo info = {.index = index,
							.estimated_count = true,
							.message_level = DEBUG2,
							.num_heap_tuples = rows,
							.strategy = strategy};

	td_vacuum_info_set_table(&info, rel);

	IndexBulkDeleteResult *result =
		index_vacuum_cleanup(&info, index_bulk_delete(&info, NULL, is_dead, census));

	return result ? result->num_index_tuples : rows;
}

static void
record_sweep(const Census *census, Relation rel, uint64 dead_rows)
{
	TdAnnex annex;
	TdItem item;

	td_annex_require(&annex, rel, RowExclusiveLock);

	TdCounters counters = td_counters_begin_change(&annex, census->counters_tid, &item);

	counters.rows_swept = dead_rows;
	td_counters_end_change(&annex, &item, &counters);
	td_annex_close(&annex);
}

void
td_vacuum_report_rows(Relation rel, double rows, bool has_indexes)
{
	BlockNumber all_visible;
	PgStat_EntryRef *entry;

	visibilitymap_count(rel, &all_visible, NULL);
	td_update_relstats(rel, td_delta_blocks(rel), rows, all_visible, has_indexes);
	if (!pgstat_track_counts)
		return;
	entry = pgstat_get_entry_ref_locked(PGSTAT_KIND_RELATION, MyDatabaseId, RelationGetRelid(rel),
										false);
	td_stat_live_tuples(&((PgStatShared_Relation *) entry->shared_stats)->stats) = (int64) rows;
	pgstat_unlock_entry(entry);
}

static void
vacuum_packed(Relation rel, const VacuumParams *params, BufferAccessStrategy strategy,
			  Relation *indexes, const float4 *former_entries, int index_count)
{
	double delta_rows = td_delta_count_rows(rel);
	Census census;

	take_census(&census, rel);

	double rows = delta_rows + (double) census.live_rows;
	uint64 dead_rows = census.counters.rows_written - census.surviving_rows;
	bool sweep =
		dead_rows != census.counters.rows_swept && params->index_cleanup != VACOPTVALUE_DISABLED;

	if (sweep && index_count > 0)
		td_wal_horizon(rel, census.horizon);
	for (int i = 0; i < index_count; i++)
	{
		double entries = RelationGetIndexPredicate(indexes[i]) ? former_entries[i] : rows;

		if (td_table_is_delta_index(indexes[i]))
			continue;
		if (sweep)
			entries = sweep_index(&census, rel, indexes[i], rows, strategy);
		td_update_relstats(indexes[i], RelationGetNumberOfBlocks(indexes[i]), entries, 0, false);
	}
	if (sweep)
		record_sweep(&census, rel, dead_rows);
	td_estimate_measured(rel, delta_rows, census.deleted_rows);
	td_vacuum_report_rows(rel, rows, index_count > 0);
}

void
td_vacuum_table(Relation rel, VacuumParams *params, BufferAccessStrategy strategy)
{
	VacuumParams delta_params = *params;
	Relation *indexes;
	int index_count;

	vac_open_indexes(rel, RowExclusiveLock, &index_count, &indexes);

	float4 *former_entries = palloc(index_count * sizeof(float4));

	for (int i = 0; i < index_count; i++)
		former_entries[i] = indexes[i]->rd_rel->reltuples;
	if (td_delta_blocks(rel) == 1 && td_directory_of(rel))
		delta_params.truncate = VACOPTVALUE_DISABLED;
	td_am_heap->relation_vacuum(rel, &delta_params, strategy);
	if (td_directory_of(rel))
	{
		td_delta_keep_block(rel);
		vacuum_packed(rel, params, strategy, indexes, former_entries, index_count);
	}
	vac_close_indexes(index_count, indexes, NoLock);
}
