/*
 * Shards, as the node that holds them finds them.
 *
 * A shard is a local tdext table in a schema of its own.  It has its shell's name, attribute
 * numbers, types, definition and indexes, but no NOT NULL, CHECK, default, trigger or policy.  Its
 * indexes are unique and deferrable as the shell's are, without a trigger to recheck; the twin of
 * an exclusion constraint is a plain index.
 */
#ifndef TD_CATALOG_SHARD_H
#define TD_CATALOG_SHARD_H

#include "lib/stringinfo.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

#define TD_SHARD_SCHEMA_PREFIX "tdext_shard_"

typedef struct TdShardId
{
	int64 storage;
	int slice;
} TdShardId;

/* Names a shard in a request, and reads the name. */
extern void td_shard_put(StringInfo message, int64 storage, int slice);
extern TdShardId td_shard_get(StringInfo message);

/* Locks and opens it, or raises an error if the node does not hold it.  Close with table_close().
 */
extern Relation td_shard_open(TdShardId id, LOCKMODE lock);

/* The name of its schema. */
extern char *td_shard_schema(TdShardId id);

/* Is this relation a shard, and which?  id may be NULL. */
extern bool td_shard_identify(Relation rel, TdShardId *id);

/*
 * The shard's twin of the index that has this OID on the PE; raises an error if it has none.  The
 * delta's hash index has no twin: each shard makes its own.
 */
extern Oid td_shard_index(Relation shard, Oid origin);

/* The other way; InvalidOid for the delta's hash index. */
extern Oid td_shard_index_origin(Relation shard, Oid index);

typedef struct TdShardGuard
{
	Oid user;
	int security;
	int settings;
} TdShardGuard;

/*
 * Whatever may evaluate a shard's index or partitioning expressions runs between these two: as its
 * owner, in a restricted operation.  A shard that calls users' functions belongs to a role without
 * other rights.  They are cheap, and after an error the abort does the second.
 */
extern TdShardGuard td_shard_enter(Relation shard);
extern void td_shard_leave(TdShardGuard guard);

#endif
