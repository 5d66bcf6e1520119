/*
 * What the callbacks that concern a whole relation do for a shell, whose own files stay empty.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"

#include "src/compat/shard.h"
#include "src/catalog/shard.h"
#include "src/store/entry.h"
#include "src/store/estimate.h"
#include "src/bynet/service.h"
#include "src/journal/capture.h"
#include "src/dispatch/shard_ddl.h"
#include "src/dispatch/shard_size.h"
#include "src/am/callbacks.h"

/* The callbacks for local tables. */
static TableAmRoutine local;

/* Only TRUNCATE gives an existing table a new file. */
static void
set_new_file(Relation rel, const TdFileLocator *file, char persistence, TransactionId *frozen_xid,
			 MultiXactId *oldest_multi)
{
	td_capture_catch_up();
	if (memcmp(file, &td_file_locator(rel), sizeof(TdFileLocator)) != 0)
		td_capture_truncate(rel);
	local.TD_SET_NEW_FILE(rel, file, persistence, frozen_xid, oldest_multi);
	if (td_placement_is_shell(rel))
		td_shardddl_truncate(rel);
}

static void
truncate_in_place(Relation rel)
{
	td_capture_truncate(rel);
	local.relation_nontransactional_truncate(rel);
	if (td_placement_is_shell(rel))
		td_shardddl_truncate(rel);
}

static void
copy_for_cluster(Relation old_table, Relation new_table, Relation index, bool use_sort,
				 TransactionId oldest_xmin, TransactionId *xid_cutoff, MultiXactId *multi_cutoff,
				 double *kept, double *removed, double *recently_dead)
{
	local.relation_copy_for_cluster(old_table, new_table, index, use_sort, oldest_xmin, xid_cutoff,
									multi_cutoff, kept, removed, recently_dead);
	if (!td_placement_is_shell(old_table))
		return;
	td_shardddl_cluster(old_table, index);
	*kept = td_shardsize_rows(old_table);
}

static double
build_index(Relation rel, Relation index, IndexInfo *info, bool allow_sync, bool any_visible,
			bool progress, BlockNumber first_block, BlockNumber block_count,
			IndexBuildCallback callback, void *callback_arg, TableScanDesc scan)
{
	if (!td_placement_is_shell(rel))
		return local.index_build_range_scan(rel, index, info, allow_sync, any_visible, progress,
											first_block, block_count, callback, callback_arg, scan);
	td_index_check_method(index, any_visible, first_block, block_count);
	if (scan != NULL)
		table_endscan(scan);
	td_shardddl_build_index(rel, index, info);
	return td_shardsize_rows(rel);
}

static void
validate_index_rows(Relation rel, Relation index, IndexInfo *info, Snapshot snapshot,
					ValidateIndexState *state)
{
	if (td_placement_is_shell(rel))
		td_shardddl_validate_index(rel, index, snapshot);
	else
		local.index_validate_scan(rel, index, info, snapshot, state);
}

static void
estimate_size(Relation rel, int32 *widths, BlockNumber *pages, double *tuples, double *all_visible)
{
	if (!td_placement_is_shell(rel))
	{
		local.relation_estimate_size(rel, widths, pages, tuples, all_visible);
		return;
	}
	*tuples = td_shardsize_rows(rel);
	*pages = td_shardsize_blocks(rel, widths);
	*all_visible = 0;

	/* As heap does, keep plans for a new table from counting on its staying tiny. */
	if (rel->rd_rel->reltuples < 0 && *pages < TD_NEW_TABLE_PAGES)
	{
		*pages = TD_NEW_TABLE_PAGES;
		if (*tuples == 0)
			*tuples = TD_NEW_TABLE_PAGES * td_estimate_density(rel, widths);
	}
}

static void
vacuum_relation(Oid relid, VacuumParams params)
{
	Relation rel = table_open(relid, ShareUpdateExclusiveLock);
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_VACUUM);

	table_relation_vacuum(rel, &params, strategy);
	FreeAccessStrategy(strategy);
	table_close(rel, NoLock);
}

/* Replies with the shard's rows. */
static void
serve_vacuum(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), ShareUpdateExclusiveLock);
	TdShardGuard guard = td_shard_enter(shard);
	VacuumParams params = {.freeze_table_age = -1,
						   .multixact_freeze_table_age = -1,
						   .log_min_duration = -1,
						   .nworkers = -1};
	bool freezes = pq_getmsgbyte(request) != 0;
	BlockNumber pages;
	double rows;
	double all_visible;

	params.options = VACOPT_VACUUM | (pq_getmsgbyte(request) ? VACOPT_DISABLE_PAGE_SKIPPING : 0);
	params.index_cleanup = pq_getmsgbyte(request) ? VACOPTVALUE_AUTO : VACOPTVALUE_DISABLED;
	params.truncate = pq_getmsgbyte(request) ? VACOPTVALUE_ENABLED : VACOPTVALUE_DISABLED;
	params.freeze_min_age = params.multixact_freeze_min_age = freezes ? 0 : -1;
	if (freezes)
		params.freeze_table_age = params.multixact_freeze_table_age = 0;
	vacuum_relation(RelationGetRelid(shard), params);
	vacuum_relation(shard->rd_rel->reltoastrelid, params);
	td_shard_leave(guard);
	CommandCounterIncrement();
	td_estimate_size(shard, NULL, &pages, &rows, &all_visible);
	pq_sendfloat8(reply, td_directory_of(shard) ? rows : Max(shard->rd_rel->reltuples, 0));
	table_close(shard, NoLock);
}

static double
vacuum_shards(Relation rel, const VacuumParams *params)
{
	TdPlacement placement = td_placement_get(rel, NULL);
	StringInfo body = makeStringInfo();
	double rows = 0;
	ListCell *cell;

	pq_sendbyte(body, params->freeze_min_age == 0);
	pq_sendbyte(body, (params->options & VACOPT_DISABLE_PAGE_SKIPPING) != 0);
	pq_sendbyte(body, params->index_cleanup != VACOPTVALUE_DISABLED);
	pq_sendbyte(body, params->truncate != VACOPTVALUE_DISABLED);
	foreach(cell, td_shardddl_maintain(&placement, "shard.vacuum", body, (TdRemoteAccess){0}))
		rows += pq_getmsgfloat8(lfirst(cell));
	return rows;
}

/* Nodes have their own autovacuum, and the PE's must get past wraparound without them. */
static void
vacuum_table(Relation rel, VacuumParams *params, BufferAccessStrategy strategy)
{
	if (!td_placement_is_shell(rel))
	{
		local.relation_vacuum(rel, params, strategy);
		return;
	}

	double rows =
		MyBackendType == B_AUTOVAC_WORKER ? td_shardsize_rows(rel) : vacuum_shards(rel, params);
	VacuumParams own = *params;

	own.truncate = VACOPTVALUE_DISABLED;
	td_am_heap->relation_vacuum(rel, &own, strategy);
	td_shardsize_measured(rel);
	td_vacuum_report_rows(rel, rows, RelationGetIndexList(rel) != NIL);
}

void
td_shell_install(TableAmRoutine *routine)
{
	local = *routine;
	routine->TD_SET_NEW_FILE = set_new_file;
	routine->relation_nontransactional_truncate = truncate_in_place;
	routine->relation_copy_for_cluster = copy_for_cluster;
	routine->index_build_range_scan = build_index;
	routine->index_validate_scan = validate_index_rows;
	routine->relation_estimate_size = estimate_size;
	routine->relation_vacuum = vacuum_table;
	td_service_register("shard.vacuum", serve_vacuum);
}
