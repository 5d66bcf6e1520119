/*
 * The table access method: heap's callbacks for whatever concerns only the delta, and ours for the
 * rest.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_am_d.h"
#include "catalog/storage.h"
#include "fmgr.h"

#include "src/am/am.h"
#include "src/am/callbacks.h"
#include "src/am/remote/remote.h"
#include "src/store/entry.h"
#include "src/store/estimate.h"
#include "src/store/store.h"
#include "src/write/pack_eager.h"

const TableAmRoutine *td_am_heap;

static TableAmRoutine routine;

/* Core rebuilds the indexes before it empties the TOAST relation, and they would find its rows. */
static void
truncate_in_place(Relation rel)
{
	td_am_heap->relation_nontransactional_truncate(rel);
	if (OidIsValid(rel->rd_rel->reltoastrelid))
	{
		Relation toast = table_open(rel->rd_rel->reltoastrelid, AccessExclusiveLock);

		RelationTruncate(toast, 0);
		table_close(toast, NoLock);
	}
	td_directory_forget(RelationGetRelid(rel));
}

static bool
needs_toast_table(Relation rel)
{
	return true;
}

static Oid
toast_access_method(Relation rel)
{
	return HEAP_TABLE_AM_OID;
}

static void
set_scan_callbacks(void)
{
	routine.scan_begin = td_scan_begin;
	routine.scan_end = td_scan_end;
	routine.scan_rescan = td_scan_rescan;
	routine.scan_getnextslot = td_scan_next;
	routine.parallelscan_estimate = td_scan_parallel_estimate;
	routine.parallelscan_initialize = td_scan_parallel_initialize;
	routine.parallelscan_reinitialize = td_scan_parallel_reinitialize;
	routine.scan_sample_next_block = td_sample_next_block;
	routine.scan_sample_next_tuple = td_sample_next_tuple;
	routine.scan_analyze_next_block = td_analyze_next_block;
	routine.scan_analyze_next_tuple = td_analyze_next_tuple;

	/* Without these the planner considers neither TID range scans nor bitmap scans. */
	routine.scan_set_tidrange = NULL;
	routine.scan_getnextslot_tidrange = NULL;
	routine.scan_bitmap_next_tuple = NULL;
	td_clear_bitmap_block_callback(&routine);
}

static void
set_row_callbacks(void)
{
	routine.index_fetch_tuple = td_fetch_by_index;
	routine.index_delete_tuples = td_fetch_deletable;
	routine.tuple_fetch_row_version = td_fetch_row_version;
	routine.tuple_tid_valid = td_fetch_tid_valid;
	routine.tuple_get_latest_tid = td_fetch_latest_tid;
	routine.tuple_satisfies_snapshot = td_fetch_satisfies_snapshot;
	routine.tuple_insert = td_modify_insert;
	routine.multi_insert = td_modify_multi_insert;
	routine.tuple_complete_speculative = td_modify_complete_speculative;
	routine.tuple_delete = td_modify_delete;
	routine.tuple_update = td_modify_update;
	routine.tuple_lock = td_lock_row;
	routine.finish_bulk_insert = td_rewrite_finish;
}

static void
set_relation_callbacks(void)
{
	routine.relation_nontransactional_truncate = truncate_in_place;
	routine.relation_copy_for_cluster = td_cluster_copy;
	routine.relation_vacuum = td_vacuum_table;
	routine.index_build_range_scan = td_index_build_scan;
	routine.index_validate_scan = td_index_validate_scan;
	routine.relation_size = td_analyze_relation_size;
	routine.relation_estimate_size = td_estimate_size;
	routine.relation_needs_toast_table = needs_toast_table;
	routine.relation_toast_am = toast_access_method;
}

void
td_am_init(void)
{
	td_am_heap = GetHeapamTableAmRoutine();
	routine = *td_am_heap;
	set_scan_callbacks();
	set_row_callbacks();
	set_relation_callbacks();
	td_shell_install(&routine);
	td_remote_install(&routine);
	td_store_routine = &routine;
	td_analyze_init();
	td_pack_eager_init();
}

PG_FUNCTION_INFO_V1(td_am_handler);

Datum
td_am_handler(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(&routine);
}
