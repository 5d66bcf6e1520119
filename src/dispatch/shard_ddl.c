/*
 * Describes shells to the nodes.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "src/catalog/copies.h"
#include "src/catalog/options.h"
#include "src/catalog/registry.h"
#include "src/catalog/shard.h"
#include "src/catalog/table.h"
#include "src/bynet/service.h"
#include "src/dispatch/fallback/fallback.h"
#include "src/dispatch/index_check.h"
#include "src/dispatch/shard_columns.h"
#include "src/dispatch/shard_ddl.h"
#include "src/dispatch/shard_define.h"
#include "src/dispatch/shard_indexes.h"
#include "src/dispatch/shard_rows.h"
#include "src/dispatch/shard_text.h"

typedef struct Description
{
	StringInfoData bytes;
	TdMirrorNeeds needs;
	uint64 fingerprint;
} Description;

/* The shell whose shards VACUUM FULL or CLUSTER has just rewritten, and in which subtransaction. */
static struct
{
	Oid relid;
	TransactionId xid;
} clustered;

void
td_shardddl_init(void)
{
	td_sharddefine_init();
	td_shardrows_init();
	td_service_register("mirror.define", td_mirror_serve_define);
	td_service_register("mirror.drop", td_mirror_serve_drop);
	td_service_register("mirror.keep", td_mirror_serve_keep);
	td_service_register("mirror.forget", td_mirror_serve_forget);
}

List *
td_shardddl_call(const TdPlacement *placement, const char *service, const StringInfoData *body,
				 TdRemoteAccess access)
{
	List *calls = NIL;
	StringInfoData request;

	initStringInfo(&request);
	for (int i = 0; i < placement->layout->nslices; i++)
	{
		int slice = placement->layout->slices[i];
		int node = td_placement_server(placement, slice, access.snapshot);

		if (node == 0)
			continue;
		resetStringInfo(&request);
		td_service_request(&request, service);
		td_shard_put(&request, placement->storage, slice);
		if (body != NULL)
			appendBinaryStringInfo(&request, body->data, body->len);
		calls = lappend(calls, td_remote_call(node, &request, access));
	}
	pfree(request.data);
	return td_call_wait_all(calls);
}

TdRemoteAccess
td_shardddl_writing(void)
{
	return (TdRemoteAccess){.writes = true, .cid = GetCurrentCommandId(true)};
}

static TdPlacement
placement_of(Oid relid, const TdPlacementRecord *record)
{
	return (TdPlacement){record->storage, td_layout_get(record->layout), relid, record->fallback,
						 .writing = true};
}

static List *
call_all_copies(TdPlacement placement, const char *service, const StringInfoData *body,
				TdRemoteAccess access)
{
	TdPlacement other = td_fallback_other(placement);
	List *replies;

	td_fallback_flush(&placement);
	replies = td_shardddl_call(&placement, service, body, access);
	if (placement.fallback)
		replies = list_concat(replies, td_shardddl_call(&other, service, body, access));
	return replies;
}

static List *
change_shards(Relation shell, const TdPlacementRecord *record, const char *service,
			  const StringInfoData *body)
{
	return call_all_copies(placement_of(RelationGetRelid(shell), record), service, body,
						   td_shardddl_writing());
}

/* The same for what a copy that is stale could not make up for by matching the description. */
static List *
rework_shards(Relation shell, const TdPlacementRecord *record, const char *service,
			  const StringInfoData *body)
{
	TdPlacement placement = placement_of(RelationGetRelid(shell), record);

	td_fallback_lose_stale(&placement);
	return change_shards(shell, record, service, body);
}

List *
td_shardddl_maintain(const TdPlacement *placement, const char *service, const StringInfoData *body,
					 TdRemoteAccess access)
{
	TdPlacement spare = td_fallback_spare(*placement);

	if (placement->fallback)
		(void) td_shardddl_call(&spare, service, body, access);
	return td_shardddl_call(placement, service, body, access);
}

/* A journal always has it, so that a table can be rolled forward after its node's disk is lost. */
static bool
wants_fallback(Relation shell, const TdPlacementRecord *record)
{
	const TdTable *table = td_table_get(shell);
	const TdLayout *layout = td_layout_get(record->layout);

	return (table->fallback || table->is_journal) && layout->buddies[layout->slices[0]] != 0;
}

static void
follow_fallback(Relation shell, TdPlacementRecord *record)
{
	TdPlacement before = placement_of(RelationGetRelid(shell), record);

	if (record->fallback == wants_fallback(shell, record))
		return;
	record->fallback = !record->fallback;

	TdPlacement after = placement_of(RelationGetRelid(shell), record);

	if (record->fingerprint == 0)
		td_fallback_begin_table(&after);
	else if (record->fallback)
		td_fallback_turn_on(&after);
	else
		td_fallback_turn_off(&before);
	CacheInvalidateRelcache(shell);
}

static TdPlacementRecord
record_of(Relation shell)
{
	TdPlacementRecord record;

	if (!td_placement_read(RelationGetRelid(shell), &record))
		elog(ERROR, "table \"%s\" has no placement", RelationGetRelationName(shell));
	return record;
}

/* The transient relation of a rewrite is described as the table that it will become. */
static Description
describe(Relation shell, Oid building)
{
	const TdTable *table = td_table_get(shell);
	int settings = td_shardtext_fix_settings();
	Description description = {0};
	StringInfo bytes = &description.bytes;
	StringInfo markers = makeStringInfo();

	initStringInfo(bytes);
	td_service_put_string(bytes, table->name);
	td_columns_put(bytes, RelationGetDescr(shell), &description.needs);
	td_shardtext_put_options(bytes, td_shardtext_options_of(RelationGetRelid(shell)));
	td_shardindex_put_all(bytes, shell, building, &description.needs);
	td_shardtext_put_markers(markers, shell, td_options_without_map(table->markers),
							 &description.needs);
	pq_sendint32(bytes, description.needs.calls_user_code ? shell->rd_rel->relowner : InvalidOid);
	appendBinaryStringInfo(bytes, markers->data, markers->len);
	AtEOXact_GUC(true, settings);
	description.fingerprint =
		hash_bytes_extended((const uint8 *) bytes->data, bytes->len, table->fallback) | 1;
	return description;
}

void
td_shardddl_add_needs(TdMirrorNeeds *needs)
{
	ListCell *cell;

	foreach(cell, td_placement_tables_on(0))
	{
		Relation shell = try_table_open(lfirst_oid(cell), AccessShareLock);

		if (shell == NULL)
			continue;
		needs->objects = list_concat(needs->objects, describe(shell, InvalidOid).needs.objects);
		table_close(shell, AccessShareLock);
	}
}

/*
 * Some commands on one table may run together, such as two CREATE INDEX.  Each description must
 * include what the other did, so they take turns from here until they commit.
 */
static void
take_turn(Relation shell)
{
	LockDatabaseObject(td_registry_oid("placement_registry"), RelationGetRelid(shell), 0,
					   ExclusiveLock);
}

/* Returns whether a shard met a broken HOT chain while it built that index. */
static bool
send_description(Relation shell, Oid building)
{
	take_turn(shell);

	Description description = describe(shell, building);
	TdPlacementRecord record = record_of(shell);
	StringInfo body = makeStringInfo();
	bool broken = false;
	ListCell *cell;

	if (record.fingerprint == 0)
		td_mirror_prepare_nodes(td_layout_get(record.layout));
	td_mirror_provide(&description.needs);
	follow_fallback(shell, &record);
	pq_sendbyte(body, record.fingerprint == 0);
	pq_sendint32(body, building);
	appendBinaryStringInfo(body, description.bytes.data, description.bytes.len);
	foreach(cell, change_shards(shell, &record, "shard.define", body))
		broken |= pq_getmsgbyte(lfirst(cell)) != 0;
	record.fingerprint = description.fingerprint;
	td_placement_write(RelationGetRelid(shell), &record);
	CommandCounterIncrement();
	return broken;
}

static void
define_one(Relation shell, int slice, int node, bool is_new)
{
	Description description = describe(shell, InvalidOid);
	StringInfo request = makeStringInfo();

	td_service_request(request, "shard.define");
	td_shard_put(request, record_of(shell).storage, slice);
	pq_sendbyte(request, is_new);
	pq_sendint32(request, InvalidOid);
	appendBinaryStringInfo(request, description.bytes.data, description.bytes.len);
	(void) td_call_wait(td_remote_call(node, request, td_shardddl_writing()));
}

static TdCall *
ask_to_make(const Description *description, TdShardId shard, int node)
{
	StringInfo request = makeStringInfo();

	td_service_request(request, "shard.define");
	td_shard_put(request, shard.storage, shard.slice);
	pq_sendbyte(request, true);
	pq_sendint32(request, InvalidOid);
	appendBinaryStringInfo(request, description->bytes.data, description->bytes.len);
	return td_remote_call(node, request, td_shardddl_writing());
}

void
td_shardddl_make(Relation shell, int slice, int node)
{
	Description description = describe(shell, InvalidOid);

	(void) td_call_wait(
		ask_to_make(&description, (TdShardId){record_of(shell).storage, slice}, node));
}

TdPlacement
td_shardddl_make_spare(Relation rel, TdPlacementRecord *record)
{
	Description description = describe(rel, InvalidOid);
	const TdLayout *layout = td_layout_get(record->layout);
	List *calls = NIL;

	record->fallback = wants_fallback(rel, record);
	record->fingerprint = description.fingerprint;

	TdPlacement placement = placement_of(RelationGetRelid(rel), record);

	td_mirror_prepare_nodes(layout);
	td_mirror_provide(&description.needs);
	td_fallback_begin_table(&placement);
	for (int i = 0; i < 2 * layout->nslices; i++)
	{
		TdShardId shard = {record->storage, layout->slices[i / 2]};
		int node = i % 2 ? layout->buddies[shard.slice] : shard.slice;

		if ((node == shard.slice || record->fallback) &&
			td_copies_state(shard, node, NULL) == TD_COPY_CURRENT)
			calls = lappend(calls, ask_to_make(&description, shard, node));
	}
	(void) td_call_wait_all(calls);
	return placement;
}

void
td_shardddl_match_one(Relation shell, int slice, int node)
{
	define_one(shell, slice, node, false);
}

void
td_shardddl_match(Relation shell)
{
	take_turn(shell);

	uint64 fingerprint = record_of(shell).fingerprint;

	if (fingerprint == 0 || fingerprint != describe(shell, InvalidOid).fingerprint)
		(void) send_description(shell, InvalidOid);

	/* To send, it has taken the lock once more. */
	UnlockDatabaseObject(td_registry_oid("placement_registry"), RelationGetRelid(shell), 0,
						 ExclusiveLock);
}

void
td_shardddl_catch_up(Relation shell)
{
	TdPlacementRecord record = record_of(shell);
	StringInfo body = makeStringInfo();
	TdMirrorNeeds needs = {0};

	if (record.fingerprint == 0)
	{
		(void) send_description(shell, InvalidOid);
		return;
	}
	td_columns_put(body, RelationGetDescr(shell), &needs);
	td_mirror_provide(&needs);
	(void) change_shards(shell, &record, "shard.extend", body);
}

void
td_shardddl_drop(Oid relid, Oid rewritten)
{
	TdPlacementRecord record;

	if (clustered.relid == rewritten)
		clustered.relid = InvalidOid;
	if (!td_placement_read(relid, &record))
		return;

	TdPlacement placement = placement_of(relid, &record);

	if (record.fingerprint != 0)
		td_fallback_drop_table(&placement);
	td_placement_write(relid, NULL);
}

void
td_shardddl_truncate(Relation shell)
{
	TdPlacementRecord record = record_of(shell);
	TdPlacement placement = placement_of(RelationGetRelid(shell), &record);

	if (record.fingerprint == 0)
		return;
	td_fallback_discard(&placement);

	List *replies = rework_shards(shell, &record, "shard.truncate", NULL);

	/* This is how a table without fallback gets over the loss of a disk. */
	for (int i = 0; i < placement.layout->nslices; i++)
	{
		int slice = placement.layout->slices[i];

		if (pq_getmsgbyte(list_nth(replies, i)) == 0)
			td_shardddl_make(shell, slice, td_placement_server(&placement, slice, NULL));
	}
}

void
td_shardddl_check_duplicates(Relation shell)
{
	if (!td_table_checks_duplicates(td_table_get(shell)))
		return;
	td_shardddl_match(shell);

	TdPlacementRecord record = record_of(shell);

	(void) change_shards(shell, &record, "shard.check_duplicates", NULL);
}

static StringInfo
index_body(Relation index)
{
	StringInfo body = makeStringInfo();

	pq_sendint32(body, index ? RelationGetRelid(index) : InvalidOid);
	return body;
}

static bool
is_clustered(Oid relid)
{
	return clustered.relid == relid && clustered.xid == GetCurrentTransactionIdIfAny();
}

/* Nodes know no privileges.  Preparing an expression checks those on its functions. */
static void
check_may_evaluate(const IndexInfo *info)
{
	EState *state = CreateExecutorState();

	(void) ExecPrepareExprList(info->ii_Expressions, state);
	(void) ExecPrepareQual(info->ii_Predicate, state);
	FreeExecutorState(state);
}

void
td_shardddl_build_index(Relation shell, Relation index, IndexInfo *info)
{
	if (is_clustered(RelationGetRelid(shell)) || td_table_is_delta_index(index))
		return;
	check_may_evaluate(info);
	if (info->ii_Concurrent)
	{
		TdPlacementRecord record = record_of(shell);

		(void) rework_shards(shell, &record, "shard.build_index", index_body(index));
		return;
	}
	if (ReindexIsProcessingIndex(RelationGetRelid(index)))
	{
		TdPlacementRecord record = record_of(shell);
		TdPlacement placement = placement_of(RelationGetRelid(shell), &record);

		td_fallback_lose_stale(&placement);
	}
	info->ii_BrokenHotChain |= send_description(shell, RelationGetRelid(index));

	/* Core checks an exclusion constraint by itself, once the index may be scanned. */
	if (info->ii_Unique && info->ii_ExclusionOps == NULL)
		td_indexcheck_all_rows(shell, index);
}

/* Writers have checked their own rows against the index since it was built. */
void
td_shardddl_validate_index(Relation shell, Relation index, Snapshot snapshot)
{
	TdPlacement placement = td_placement_get(shell, NULL);
	TdRemoteAccess access = td_shardddl_writing();

	if (td_table_is_delta_index(index))
		return;
	access.snapshot = snapshot;
	td_fallback_lose_stale(&placement);
	(void) call_all_copies(placement, "shard.validate_index", index_body(index), access);
	if (index->rd_index->indisunique)
		td_indexcheck_all_rows(shell, index);
}

void
td_shardddl_cluster(Relation shell, Relation index)
{
	TdPlacementRecord record = record_of(shell);

	(void) rework_shards(shell, &record, "shard.cluster", index_body(index));
	clustered.relid = RelationGetRelid(shell);
	clustered.xid = GetCurrentTransactionId();
}

bool
td_shardddl_swap(Oid relid, Oid transient)
{
	TdPlacementRecord old;
	TdPlacementRecord new;
	bool had_old = td_placement_read(relid, &old);
	bool has_new = td_placement_read(transient, &new);

	if (is_clustered(relid) || (!had_old && !has_new))
		return false;
	td_placement_write(relid, has_new ? &new : NULL);
	td_placement_write(transient, had_old ? &old : NULL);
	return has_new;
}
