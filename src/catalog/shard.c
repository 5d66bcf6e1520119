/*
 * Finds a node's shards and their indexes.
 */
#include "postgres.h"

#include "access/table.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "src/catalog/catalog.h"
#include "src/catalog/shard.h"
#include "src/catalog/twin.h"

void
td_shard_put(StringInfo message, int64 storage, int slice)
{
	pq_sendint64(message, storage);
	pq_sendbyte(message, slice);
}

TdShardId
td_shard_get(StringInfo message)
{
	TdShardId id;

	id.storage = pq_getmsgint64(message);
	id.slice = pq_getmsgbyte(message);
	return id;
}

static Oid
shard_oid(TdShardId id)
{
	return td_twin_find((TdTwinKey){TD_TWIN_SHARD, id.slice, id.storage});
}

Relation
td_shard_open(TdShardId id, LOCKMODE lock)
{
	Oid relid = shard_oid(id);
	Relation rel = OidIsValid(relid) ? try_table_open(relid, lock) : NULL;

	if (rel == NULL || !td_catalog_is_tdext(rel))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 errmsg("the node has no shard for slice %d of storage " INT64_FORMAT, id.slice,
						id.storage),
				 errhint("If it has lost its disk, restore or truncate the tables that had no "
						 "FALLBACK.")));
	return rel;
}

char *
td_shard_schema(TdShardId id)
{
	return psprintf(TD_SHARD_SCHEMA_PREFIX INT64_FORMAT "_%d", id.storage, id.slice);
}

bool
td_shard_identify(Relation rel, TdShardId *id)
{
	char *schema = get_namespace_name(RelationGetNamespace(rel));
	TdShardId found = {0};
	char *end;

	if (strncmp(schema, TD_SHARD_SCHEMA_PREFIX, strlen(TD_SHARD_SCHEMA_PREFIX)) == 0)
	{
		found.storage = strtoi64(schema + strlen(TD_SHARD_SCHEMA_PREFIX), &end, 10);
		found.slice = *end == '_' ? (int) strtol(end + 1, NULL, 10) : 0;
	}
	pfree(schema);
	if (found.slice == 0 || shard_oid(found) != RelationGetRelid(rel))
		return false;
	if (id != NULL)
		*id = found;
	return true;
}

Oid
td_shard_index(Relation shard, Oid origin)
{
	Oid index = td_twin_find((TdTwinKey){RelationRelationId, RelationGetRelid(shard), origin});

	if (!OidIsValid(index))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("a shard of table \"%s\" lacks index %u",
							   RelationGetRelationName(shard), origin)));
	return index;
}

Oid
td_shard_index_origin(Relation shard, Oid index)
{
	ListCell *cell;

	foreach(cell, td_twin_list(RelationRelationId, RelationGetRelid(shard)))
		if (((const TdTwin *) lfirst(cell))->object == index)
			return (Oid) ((const TdTwin *) lfirst(cell))->key.origin;
	return InvalidOid;
}

TdShardGuard
td_shard_enter(Relation shard)
{
	TdShardGuard guard;

	GetUserIdAndSecContext(&guard.user, &guard.security);
	SetUserIdAndSecContext(shard->rd_rel->relowner, guard.security | SECURITY_RESTRICTED_OPERATION);
	guard.settings = NewGUCNestLevel();
	return guard;
}

void
td_shard_leave(TdShardGuard guard)
{
	AtEOXact_GUC(false, guard.settings);
	SetUserIdAndSecContext(guard.user, guard.security);
}
