/*
 * The services that make, change and drop a node's shards.
 *
 * The PE has excluded whatever conflicts, so the locks that these take wait only for the node's own
 * upkeep and for commits that are on their way.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_namespace.h"
#include "catalog/toasting.h"
#include "commands/tablecmds.h"
#include "commands/user.h"
#include "executor/spi.h"
#include "libpq/pqformat.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "src/compat/shard.h"
#include "src/catalog/definition.h"
#include "src/catalog/delta_index.h"
#include "src/catalog/shard.h"
#include "src/catalog/twin.h"
#include "src/bynet/service.h"
#include "src/write/unique.h"
#include "src/dispatch/shard_columns.h"
#include "src/dispatch/shard_define.h"
#include "src/dispatch/shard_indexes.h"
#include "src/dispatch/shard_text.h"

void
td_sharddefine_run(const char *statement)
{
	SPI_connect();
	if (SPI_execute(statement, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not run \"%s\"", statement);
	SPI_finish();
	CommandCounterIncrement();
}

static TdTwinKey
key_of(TdShardId id)
{
	return (TdTwinKey){TD_TWIN_SHARD, id.slice, id.storage};
}

static Oid
lock_shard(TdShardId id, LOCKMODE lock)
{
	Relation shard = td_shard_open(id, lock);
	Oid relid = RelationGetRelid(shard);

	table_close(shard, NoLock);
	return relid;
}

static Oid
create_shard(TdShardId id, char *name, const TdColumns *columns)
{
	CreateStmt *statement = makeNode(CreateStmt);

	NamespaceCreate(td_shard_schema(id), BOOTSTRAP_SUPERUSERID, false);
	CommandCounterIncrement();
	statement->relation = makeRangeVar(td_shard_schema(id), name, -1);
	statement->tableElts = td_columns_definitions(columns);
	statement->accessMethod = "tdext";

	Oid relid = DefineRelation(statement, RELKIND_RELATION, InvalidOid, NULL, NULL).objectId;

	CommandCounterIncrement();
	NewRelationCreateToastTable(relid, 0);
	td_twin_set(key_of(id), relid);
	return relid;
}

/* The role that stands for one of the PE's.  It cannot log in, nor name any shard. */
static Oid
role_for(Oid origin)
{
	char *name = psprintf("tdext_owner_%u", origin);

	if (!OidIsValid(get_role_oid(name, true)))
		LockSharedObject(AuthIdRelationId, origin, 1, ExclusiveLock);
	if (!OidIsValid(get_role_oid(name, true)))
		td_sharddefine_run(psprintf("CREATE ROLE %s", name));
	return get_role_oid(name, false);
}

static void
set_owner(Oid relid, Oid origin)
{
	Relation shard = table_open(relid, NoLock);
	Oid owner = shard->rd_rel->relowner;

	table_close(shard, NoLock);

	/* Handing it back would only cost a lock. */
	if (!OidIsValid(origin) || owner == role_for(origin))
		return;
	ATExecChangeOwner(relid, role_for(origin), true, AccessExclusiveLock);
	CommandCounterIncrement();
}

/* Both name their columns' types. */
static void
drop_definition(Oid relid)
{
	Relation shard = table_open(relid, AccessExclusiveLock);

	td_delta_index_drop(shard);
	td_definition_store(shard, NIL);
	table_close(shard, NoLock);
}

/* The rows lie as the new definition wants them, or else the PE is about to rewrite the table. */
static void
match_definition(Oid relid, StringInfo request)
{
	Relation shard = table_open(relid, NoLock);
	TdShardGuard guard = td_shard_enter(shard);
	List *markers = td_shardtext_get_markers(request, shard);

	(void) td_table_build(shard, markers);
	td_shard_leave(guard);
	if (!equal(markers, td_definition_read(shard)))
	{
		LockRelationOid(relid, AccessExclusiveLock);
		td_definition_store(shard, markers);
	}
	td_delta_index_sync(shard);
	table_close(shard, NoLock);
}

static void
serve_define(StringInfo request, StringInfo reply)
{
	int settings = td_shardtext_fix_settings();
	TdShardId id = td_shard_get(request);
	bool is_new = pq_getmsgbyte(request) != 0;
	Oid building = pq_getmsgint(request, 4);
	char *name = td_shardtext_get_name(request);
	TdColumns *columns = td_columns_get(request);
	List *options = td_shardtext_get_options(request);
	List *indexes = td_shardindex_get_all(request);
	Oid owner = pq_getmsgint(request, 4);
	Oid relid = is_new ? create_shard(id, name, columns) : lock_shard(id, AccessShareLock);

	td_shardindex_drop_others(relid, indexes);
	if (td_columns_retyped(relid, columns))
		drop_definition(relid);
	td_columns_match(relid, columns);
	if (strcmp(get_rel_name(relid), name) != 0)
	{
		td_shardindex_free_name(relid, name);
		RenameRelationInternal(relid, name, true, false);
		CommandCounterIncrement();
	}
	td_shardtext_set_options(relid, options);
	set_owner(relid, owner);
	match_definition(relid, request);
	pq_sendbyte(reply, td_shardindex_match(relid, indexes, building));
	AtEOXact_GUC(true, settings);
}

static void
serve_extend(StringInfo request, StringInfo reply)
{
	Oid relid = lock_shard(td_shard_get(request), AccessShareLock);

	td_columns_extend(relid, td_columns_get(request));
}

static void
serve_drop(StringInfo request, StringInfo reply)
{
	TdShardId id = td_shard_get(request);
	ListCell *cell;

	if (!OidIsValid(td_twin_find(key_of(id))))
		return;

	Oid relid = lock_shard(id, AccessExclusiveLock);

	foreach(cell, td_twin_list(RelationRelationId, relid))
		td_twin_set(((const TdTwin *) lfirst(cell))->key, InvalidOid);
	td_twin_set(key_of(id), InvalidOid);
	performDeletion(&(ObjectAddress){NamespaceRelationId, get_rel_namespace(relid)}, DROP_CASCADE,
					PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY);
}

static void
serve_truncate(StringInfo request, StringInfo reply)
{
	TdShardId id = td_shard_get(request);
	bool exists = OidIsValid(td_twin_find(key_of(id)));

	pq_sendbyte(reply, exists);
	if (!exists)
		return;

	char *name = get_rel_name(lock_shard(id, AccessExclusiveLock));

	td_sharddefine_run(
		psprintf("TRUNCATE ONLY %s", quote_qualified_identifier(td_shard_schema(id), name)));
}

static void
serve_check_duplicates(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), AccessExclusiveLock);
	TdShardGuard guard = td_shard_enter(shard);

	(void) td_unique_check_table(shard, false);
	td_shard_leave(guard);
	table_close(shard, NoLock);
}

static void
serve_build_index(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), ShareUpdateExclusiveLock);

	td_shardindex_build_concurrently(shard, pq_getmsgint(request, 4));
	table_close(shard, NoLock);
}

static void
serve_validate_index(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), ShareUpdateExclusiveLock);

	td_shardindex_validate(shard, pq_getmsgint(request, 4));
	table_close(shard, NoLock);
}

static void
serve_cluster(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), AccessExclusiveLock);
	Oid origin = pq_getmsgint(request, 4);

	td_compat_cluster(shard, OidIsValid(origin) ? td_shard_index(shard, origin) : InvalidOid);
}

void
td_sharddefine_init(void)
{
	td_service_register("shard.define", serve_define);
	td_service_register("shard.extend", serve_extend);
	td_service_register("shard.drop", serve_drop);
	td_service_register("shard.truncate", serve_truncate);
	td_service_register("shard.check_duplicates", serve_check_duplicates);
	td_service_register("shard.build_index", serve_build_index);
	td_service_register("shard.validate_index", serve_validate_index);
	td_service_register("shard.cluster", serve_cluster);
}
