/*
 * VACUUM FULL and CLUSTER.
 *
 * Every row is encoded afresh, since core is about to forget the defaults of added columns.  Rows
 * that everyone sees go into frozen containers.  Those that only some snapshots see keep their xmin
 * and xmax: as tuples of the delta or, for a recent container, as a container again.
 */
#include "postgres.h"

#include "access/rewriteheap.h"
#include "access/xact.h"
#include "catalog/pg_am_d.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "src/am/callbacks.h"
#include "src/store/append.h"
#include "src/store/delta.h"
#include "src/store/entry.h"
#include "src/store/estimate.h"
#include "src/store/marks.h"
#include "src/store/row.h"

typedef struct Run
{
	Relation table;
	TdBuilder *builder; /* NULL until it has a row */
	TransactionId xmin;
	uint32 id;
} Run;

typedef struct Copy
{
	Relation old_table;
	TransactionId oldest_xmin;
	RewriteState delta;
	Tuplesortstate *sort;
	Run frozen;
	Run recent;
	Datum *values;
	bool *isnull;
	int64 kept;
	int64 written;
	int64 removed;
	int64 recently_dead;
} Copy;

static void
store_image(const TdContainerImage *image, void *arg)
{
	Run *run = arg;

	td_append_container(run->table, image,
						(TdAppendOptions){.cid = GetCurrentCommandId(true), .xmin = run->xmin},
						&run->id);
}

static void
finish_run(Run *run)
{
	if (run->builder)
		td_builder_finish(run->builder);
	run->builder = NULL;
	run->id = 0;
}

/* The run for a tuple that is not dead, or NULL if it belongs in the delta. */
static Run *
run_for(Copy *copy, HeapTuple tuple)
{
	HeapTupleHeader header = tuple->t_data;
	TransactionId xmin = HeapTupleHeaderGetXmin(header);

	if (!(header->t_infomask & HEAP_XMAX_INVALID) && !HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask))
		return NULL;
	if (TransactionIdPrecedes(xmin, copy->oldest_xmin))
		return &copy->frozen;
	if (copy->sort || !td_tid_is_packed(&tuple->t_self))
		return NULL;
	if (copy->recent.xmin != xmin)
		finish_run(&copy->recent);
	copy->recent.xmin = xmin;
	return &copy->recent;
}

static void
write_row(Copy *copy, HeapTuple tuple)
{
	TupleDesc desc = RelationGetDescr(copy->old_table);
	Run *run = run_for(copy, tuple);

	heap_deform_tuple(tuple, desc, copy->values, copy->isnull);
	for (int i = 0; i < desc->natts; i++)
		copy->isnull[i] |= TupleDescAttr(desc, i)->attisdropped;
	pgstat_progress_update_param(PROGRESS_CLUSTER_HEAP_TUPLES_WRITTEN, ++copy->written);
	if (run && run->builder == NULL)
		run->builder = td_builder_begin(copy->old_table, store_image, run);
	if (run && td_builder_add(run->builder, copy->values, copy->isnull, copy->written))
		return;

	HeapTuple fresh = heap_form_tuple(desc, copy->values, copy->isnull);

	rewrite_heap_tuple(copy->delta, tuple, fresh);
	heap_freetuple(fresh);
}

static void
keep_row(Copy *copy, HeapTuple tuple)
{
	pgstat_progress_update_param(PROGRESS_CLUSTER_HEAP_TUPLES_SCANNED, ++copy->kept);
	if (copy->sort)
		tuplesort_putheaptuple(copy->sort, tuple);
	else
		write_row(copy, tuple);
}

/* Gives each row the transaction that ended it, if any.  None but our own is in progress. */
static void
find_deleters(Copy *copy, TdEntry *entry, TransactionId *deleters)
{
	TdWriter *remover = &td_entry_cached(entry)->remover;
	TdAnnex annex;

	memset(deleters, 0, entry->summary.rows * sizeof(TransactionId));
	td_annex_require(&annex, copy->old_table, AccessShareLock);

	TdMarkList list = td_marks_of_container(&annex, entry);

	for (TdMark *mark = list.marks; mark < list.marks + list.count; mark++)
		for (uint32 i = 0; mark->kind != TD_MARK_LOCK && i < TD_BLOCK_ROWS; i++)
		{
			TransactionId *deleter = &deleters[(mark->block - entry->id) * TD_BLOCK_ROWS + i];

			if (td_bits_test(mark->rows, i) && *deleter != FrozenTransactionId)
				*deleter = mark->kind == TD_MARK_FOLD ? FrozenTransactionId : mark->writer.xid;
		}
	td_marks_free(&list);
	td_annex_close(&annex);
	if (td_writer_refresh(remover) != TD_WRITER_NONE)
		for (uint32 row = 0; row < entry->summary.rows; row++)
			if (!TransactionIdIsValid(deleters[row]))
				deleters[row] = remover->xid;
}

static void
copy_container(Copy *copy, TdCursor *cursor, TdEntry *entry, TransactionId *deleters)
{
	if (!td_cursor_open(cursor, copy->old_table, entry))
		return;
	find_deleters(copy, entry, deleters);
	memset(cursor->wanted, 0, sizeof(cursor->wanted));
	for (uint32 row = 0; row < entry->summary.rows; row++)
	{
		if (TransactionIdIsValid(deleters[row]) &&
			TransactionIdPrecedes(deleters[row], copy->oldest_xmin))
			copy->removed++;
		else
			td_bits_set(cursor->wanted, row);
	}
	while (td_cursor_step(cursor, true))
	{
		HeapTuple tuple = td_row_from_cursor(copy->old_table, entry, cursor);

		if (TransactionIdIsValid(deleters[cursor->row]))
		{
			tuple->t_data->t_infomask &= ~HEAP_XMAX_INVALID;
			tuple->t_data->t_infomask2 |= HEAP_KEYS_UPDATED;
			HeapTupleHeaderSetXmax(tuple->t_data, deleters[cursor->row]);
			copy->recently_dead++;
		}
		keep_row(copy, tuple);
		heap_freetuple(tuple);
	}
}

static void
copy_containers(Copy *copy)
{
	TdEntryList list = td_directory_list(copy->old_table, SnapshotAny);
	TdCursor *cursor = td_cursor_create(RelationGetDescr(copy->old_table));
	TransactionId *deleters = palloc(TD_CONTAINER_MAX_ROWS * sizeof(TransactionId));

	for (int i = 0; i < list.count; i++)
		copy_container(copy, cursor, list.entries[i], deleters);
	pfree(deleters);
	td_cursor_free(cursor);
}

static void
copy_tuple(Copy *copy, HeapTuple tuple, Buffer buffer)
{
	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	HTSV_Result state = HeapTupleSatisfiesVacuum(tuple, copy->oldest_xmin, buffer);

	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (state == HEAPTUPLE_DEAD)
	{
		bool predecessor_too = rewrite_heap_dead_tuple(copy->delta, tuple);

		copy->removed += 1 + predecessor_too;
		copy->recently_dead -= predecessor_too;
		return;
	}
	copy->recently_dead +=
		state == HEAPTUPLE_RECENTLY_DEAD || state == HEAPTUPLE_DELETE_IN_PROGRESS;
	if (!td_tid_is_packed(&tuple->t_data->t_ctid))
	{
		keep_row(copy, tuple);
		return;
	}

	/* The rewrite would hold a moved tuple back for a successor that never comes. */
	HeapTuple unlinked = heap_copytuple(tuple);

	unlinked->t_data->t_ctid = tuple->t_self;
	keep_row(copy, unlinked);
	heap_freetuple(unlinked);
}

static void
copy_delta(Copy *copy)
{
	TdDeltaScan *scan = td_delta_begin(copy->old_table, SnapshotAny);
	TupleTableSlot *slot;

	pgstat_progress_update_param(PROGRESS_CLUSTER_TOTAL_HEAP_BLKS,
								 td_delta_blocks(copy->old_table));
	while ((slot = td_delta_next(scan)) != NULL)
	{
		BufferHeapTupleTableSlot *row = (BufferHeapTupleTableSlot *) slot;

		CHECK_FOR_INTERRUPTS();
		pgstat_progress_update_param(PROGRESS_CLUSTER_HEAP_BLKS_SCANNED,
									 ItemPointerGetBlockNumber(&slot->tts_tid) + 1);
		copy_tuple(copy, row->base.tuple, row->buffer);
	}
	td_delta_end(scan);
}

static void
write_sorted(Copy *copy)
{
	HeapTuple tuple;

	pgstat_progress_update_param(PROGRESS_CLUSTER_PHASE, PROGRESS_CLUSTER_PHASE_SORT_TUPLES);
	tuplesort_performsort(copy->sort);
	pgstat_progress_update_param(PROGRESS_CLUSTER_PHASE, PROGRESS_CLUSTER_PHASE_WRITE_NEW_HEAP);
	while ((tuple = tuplesort_getheaptuple(copy->sort, true)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		write_row(copy, tuple);
	}
	tuplesort_end(copy->sort);
}

void
td_cluster_copy(Relation old_table, Relation new_table, Relation index, bool use_sort,
				TransactionId oldest_xmin, TransactionId *xid_cutoff, MultiXactId *multi_cutoff,
				double *kept, double *removed, double *recently_dead)
{
	TupleDesc desc = RelationGetDescr(old_table);
	Copy copy = {.old_table = old_table,
				 .oldest_xmin = oldest_xmin,
				 .frozen = {.table = new_table, .xmin = FrozenTransactionId},
				 .recent = {.table = new_table},
				 .values = palloc(desc->natts * sizeof(Datum)),
				 .isnull = palloc(desc->natts * sizeof(bool))};

	if (index && index->rd_rel->relam != BTREE_AM_OID)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("tdext table \"%s\" can be clustered only on a btree index",
							   RelationGetRelationName(old_table))));
	copy.delta = begin_heap_rewrite(old_table, new_table, oldest_xmin, *xid_cutoff, *multi_cutoff);
	if (index)
		copy.sort =
			tuplesort_begin_cluster(desc, index, maintenance_work_mem, NULL, TUPLESORT_NONE);
	pgstat_progress_update_param(PROGRESS_CLUSTER_PHASE, PROGRESS_CLUSTER_PHASE_SEQ_SCAN_HEAP);
	copy_containers(&copy);
	copy_delta(&copy);
	if (copy.sort)
		write_sorted(&copy);
	finish_run(&copy.frozen);
	finish_run(&copy.recent);
	end_heap_rewrite(copy.delta);
	if (td_directory_of(new_table))
	{
		td_delta_keep_block(new_table);
		td_estimate_measured(new_table, td_delta_count_rows(new_table), 0);
	}
	*kept += (double) copy.kept;
	*removed += (double) copy.removed;
	*recently_dead += (double) copy.recently_dead;
}
