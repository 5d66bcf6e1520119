/*
 * Describes a shell's indexes, and makes a shard's match them.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_opclass.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "src/compat/load.h"
#include "src/compat/shard.h"
#include "src/catalog/delta_index.h"
#include "src/catalog/portable.h"
#include "src/catalog/shard.h"
#include "src/catalog/twin.h"
#include "src/bynet/service.h"
#include "src/dispatch/shard_indexes.h"
#include "src/dispatch/shard_text.h"

typedef enum IndexState
{
	INDEX_EMPTY,   /* waits for a concurrent build */
	INDEX_READY,   /* gets an entry for each row */
	INDEX_DEAD,	   /* waits for a concurrent drop */
	INDEX_PENDING, /* core will rebuild it in this command */
} IndexState;

typedef struct Described
{
	Oid origin;
	IndexState state;
	bool immediate;
	char *name;
	List *options;
	StringInfoData body; /* read only to make the twin, once the columns match */
} Described;

static Node *
stored_expression(HeapTuple tuple, AttrNumber column)
{
	bool isnull;
	Datum stored = SysCacheGetAttr(INDEXRELID, tuple, column, &isnull);

	return isnull ? NULL : stringToNode(TextDatumGetCString(stored));
}

static void
put_class(StringInfo message, Oid class, TdMirrorNeeds *needs)
{
	HeapTuple tuple = SearchSysCache1(CLAOID, ObjectIdGetDatum(class));
	Form_pg_opclass form = (Form_pg_opclass) GETSTRUCT(tuple);

	td_mirror_need(needs, OperatorClassRelationId, class);
	td_service_put_string(message, get_namespace_name(form->opcnamespace));
	td_service_put_string(message, NameStr(form->opcname));
	ReleaseSysCache(tuple);
}

static void
put_key(StringInfo message, HeapTuple tuple, int place, TdMirrorNeeds *needs)
{
	bool isnull;
	const oidvector *collations = (const oidvector *) DatumGetPointer(
		SysCacheGetAttr(INDEXRELID, tuple, Anum_pg_index_indcollation, &isnull));
	const oidvector *classes = (const oidvector *) DatumGetPointer(
		SysCacheGetAttr(INDEXRELID, tuple, Anum_pg_index_indclass, &isnull));
	const int2vector *orders = (const int2vector *) DatumGetPointer(
		SysCacheGetAttr(INDEXRELID, tuple, Anum_pg_index_indoption, &isnull));

	td_mirror_need(needs, CollationRelationId, collations->values[place]);
	td_portable_put_collation(message, collations->values[place]);
	put_class(message, classes->values[place], needs);
	td_shardtext_put_options(message, get_attoptions(((Form_pg_index) GETSTRUCT(tuple))->indexrelid,
													 (int16) (place + 1)));
	pq_sendint16(message, orders->values[place]);
}

static void
put_body(StringInfo message, Relation shell, HeapTuple tuple, TdMirrorNeeds *needs)
{
	Form_pg_index form = (Form_pg_index) GETSTRUCT(tuple);
	List *expressions = (List *) stored_expression(tuple, Anum_pg_index_indexprs);
	Oid method = GetSysCacheOid1(RELOID, Anum_pg_class_relam, form->indexrelid);
	int next = 0;

	td_mirror_need(needs, AccessMethodRelationId, method);
	td_service_put_string(message, get_am_name(method));
	pq_sendbyte(message, form->indnatts);
	pq_sendbyte(message, form->indnkeyatts);
	pq_sendbyte(message, form->indisunique && !form->indisexclusion);
	pq_sendbyte(message, form->indnullsnotdistinct);
	for (int i = 0; i < form->indnatts; i++)
	{
		td_service_put_string(message, get_attname(form->indexrelid, (AttrNumber) (i + 1), false));
		pq_sendint16(message, form->indkey.values[i]);
		if (form->indkey.values[i] == 0)
			td_shardtext_put_expression(message, shell, list_nth(expressions, next++), needs);
		if (i < form->indnkeyatts)
			put_key(message, tuple, i, needs);
	}
	td_shardtext_put_expression(message, shell, stored_expression(tuple, Anum_pg_index_indpred),
								needs);
}

static IndexState
state_of(const FormData_pg_index *form, Oid building)
{
	if (form->indexrelid == building)
		return INDEX_READY;
	if (!form->indislive)
		return INDEX_DEAD;
	if (ReindexIsProcessingIndex(form->indexrelid))
		return INDEX_PENDING;
	return form->indisready ? INDEX_READY : INDEX_EMPTY;
}

static void
put_index(StringInfo message, Relation shell, Oid index, Oid building, TdMirrorNeeds *needs)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	StringInfo body = makeStringInfo();

	if (!HeapTupleIsValid(tuple))
		return;
	put_body(body, shell, tuple, needs);
	pq_sendint32(message, index);
	pq_sendbyte(message, state_of((Form_pg_index) GETSTRUCT(tuple), building));
	pq_sendbyte(message, ((Form_pg_index) GETSTRUCT(tuple))->indimmediate);
	td_service_put_string(message, get_rel_name(index));
	td_shardtext_put_options(message, td_shardtext_options_of(index));
	pq_sendint32(message, body->len);
	pq_sendbytes(message, body->data, body->len);
	ReleaseSysCache(tuple);
}

/* Unlike the relation cache's list, this has the dead ones too. */
static List *
all_indexes(Oid relid)
{
	Relation catalog = table_open(IndexRelationId, AccessShareLock);
	List *indexes = NIL;
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_index_indrelid, BTEqualStrategyNumber, F_OIDEQ, relid);

	SysScanDesc scan = systable_beginscan(catalog, IndexIndrelidIndexId, true, NULL, 1, &key);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
		indexes = lappend_oid(indexes, ((Form_pg_index) GETSTRUCT(tuple))->indexrelid);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_sort(indexes, list_oid_cmp);
	return indexes;
}

void
td_shardindex_put_all(StringInfo message, Relation shell, Oid building, TdMirrorNeeds *needs)
{
	ListCell *cell;

	foreach(cell, all_indexes(RelationGetRelid(shell)))
		if (!td_delta_index_is(lfirst_oid(cell)))
			put_index(message, shell, lfirst_oid(cell), building, needs);
	pq_sendint32(message, InvalidOid);
}

List *
td_shardindex_get_all(StringInfo message)
{
	List *indexes = NIL;

	for (Oid origin; OidIsValid(origin = pq_getmsgint(message, 4));)
	{
		Described *index = palloc0(sizeof(Described));

		index->origin = origin;
		index->state = pq_getmsgbyte(message);
		index->immediate = pq_getmsgbyte(message) != 0;
		index->name = td_shardtext_get_name(message);
		index->options = td_shardtext_get_options(message);
		index->body.len = (int) pq_getmsgint(message, 4);
		index->body.data = (char *) pq_getmsgbytes(message, index->body.len);
		if (index->state > INDEX_PENDING)
			td_portable_reject("An index is in an unknown state.");
		indexes = lappend(indexes, index);
	}
	return indexes;
}

/* Its row of the catalog, copied. */
static const FormData_pg_index *
flags_of(Oid index)
{
	HeapTuple tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for index %u", index);
	return (Form_pg_index) GETSTRUCT(tuple);
}

/* The PE has waited for its transactions, but their commits may still be on the way here. */
static void
wait_for_users(Oid shard, LOCKMODE conflicting)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, shard);
	WaitForLockers(tag, conflicting, false);
}

static bool
is_described(const List *indexes, int64 origin)
{
	ListCell *cell;

	foreach(cell, indexes)
		if (((const Described *) lfirst(cell))->origin == origin)
			return true;
	return false;
}

void
td_shardindex_drop_others(Oid shard, const List *indexes)
{
	ListCell *cell;

	foreach(cell, td_twin_list(RelationRelationId, shard))
	{
		const TdTwin *twin = lfirst(cell);

		if (is_described(indexes, twin->key.origin))
			continue;

		bool dead = !flags_of(twin->object)->indislive;

		LockRelationOid(shard, dead ? ShareUpdateExclusiveLock : AccessExclusiveLock);
		performDeletion(&(ObjectAddress){RelationRelationId, twin->object}, DROP_RESTRICT,
						PERFORM_DELETION_INTERNAL | (dead ? PERFORM_DELETION_CONCURRENT_LOCK : 0));
		td_twin_set(twin->key, InvalidOid);
	}
}

static Datum
stored_options(List *options)
{
	return transformRelOptions(0, options, NULL, NULL, false, false);
}

static void
get_key(StringInfo body, Oid method, TdIndexColumns *columns, int place)
{
	columns->collations[place] = td_portable_get_collation(body);

	char *schema = td_shardtext_get_name(body);
	char *name = td_shardtext_get_name(body);

	columns->classes[place] =
		get_opclass_oid(method, list_make2(makeString(schema), makeString(name)), false);
	columns->class_options[place] = stored_options(td_shardtext_get_options(body));
	columns->orders[place] = (int16) pq_getmsgint(body, 2);
}

static IndexInfo *
get_body(StringInfo body, Relation shard, TdIndexColumns *columns)
{
	IndexInfo *info = makeNode(IndexInfo);

	info->ii_Context = CurrentMemoryContext;
	info->ii_Am = get_index_am_oid(td_shardtext_get_name(body), false);
	info->ii_NumIndexAttrs = pq_getmsgbyte(body);
	info->ii_NumIndexKeyAttrs = pq_getmsgbyte(body);
	info->ii_Unique = pq_getmsgbyte(body) != 0;
	info->ii_NullsNotDistinct = pq_getmsgbyte(body) != 0;
	if (info->ii_NumIndexKeyAttrs < 1 || info->ii_NumIndexKeyAttrs > info->ii_NumIndexAttrs ||
		info->ii_NumIndexAttrs > INDEX_MAX_KEYS)
		td_portable_reject("An index has an impossible number of columns.");
	for (int i = 0; i < info->ii_NumIndexAttrs; i++)
	{
		columns->names = lappend(columns->names, td_shardtext_get_name(body));

		int column = (int) pq_getmsgint(body, 2);
		Node *expression = column == 0 ? td_shardtext_get_expression(body, shard) : NULL;

		if (column > RelationGetNumberOfAttributes(shard) || (column == 0 && expression == NULL))
			td_portable_reject("An index has an unknown column.");
		info->ii_IndexAttrNumbers[i] = (AttrNumber) column;
		if (expression != NULL)
			info->ii_Expressions = lappend(info->ii_Expressions, expression);
		if (i < info->ii_NumIndexKeyAttrs)
			get_key(body, info->ii_Am, columns, i);
	}
	info->ii_Predicate = make_ands_implicit((Expr *) td_shardtext_get_expression(body, shard));
	pq_getmsgend(body);
	return info;
}

static Oid
create_twin(Oid relid, Described *index)
{
	bool empty = index->state == INDEX_EMPTY;
	Relation shard = table_open(relid, empty ? ShareUpdateExclusiveLock : ShareLock);
	TdIndexColumns columns = {0};
	IndexInfo *info = get_body(&index->body, shard, &columns);

	info->ii_ReadyForInserts = !empty;
	info->ii_Concurrent = empty;

	TdShardGuard guard = td_shard_enter(shard);
	Oid twin =
		td_compat_create_index(shard, index->name, info, &columns, stored_options(index->options),
							   empty ? INDEX_CREATE_CONCURRENT | INDEX_CREATE_SKIP_BUILD : 0);

	td_shard_leave(guard);
	table_close(shard, NoLock);
	td_twin_set((TdTwinKey){RelationRelationId, relid, index->origin}, twin);
	return twin;
}

static void
set_state(Oid shard, Oid twin, IndexStateFlagsAction action)
{
	index_set_state_flags(twin, action);
	CacheInvalidateRelcacheByRelid(shard);
	CommandCounterIncrement();
}

static void
set_immediate(Oid twin, bool immediate)
{
	Relation catalog = table_open(IndexRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(twin));

	((Form_pg_index) GETSTRUCT(tuple))->indimmediate = immediate;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

static void
rename_twin(Oid twin, const char *name)
{
	RenameRelationInternal(twin, name, true, true);
	CommandCounterIncrement();
}

/* REINDEX CONCURRENTLY swaps two names, and the delta's index may have chosen this one. */
void
td_shardindex_free_name(Oid shard, const char *name)
{
	Oid holder = get_relname_relid(name, get_rel_namespace(shard));

	if (OidIsValid(holder) && holder != shard)
		rename_twin(holder, psprintf("........tdext.%u", holder));
}

static bool
match_index(Oid shard, Described *index, bool building)
{
	Oid twin = td_twin_find((TdTwinKey){RelationRelationId, shard, index->origin});

	if (!OidIsValid(twin))
	{
		if (index->state == INDEX_DEAD || index->state == INDEX_PENDING)
			return false;
		td_shardindex_free_name(shard, index->name);
		twin = create_twin(shard, index);
	}
	else
	{
		if (strcmp(get_rel_name(twin), index->name) != 0)
		{
			td_shardindex_free_name(shard, index->name);
			rename_twin(twin, index->name);
		}
		td_shardtext_set_options(twin, index->options);
		if (building)
			td_compat_reindex(twin, RELPERSISTENCE_PERMANENT);
		CommandCounterIncrement();
	}
	if (flags_of(twin)->indimmediate != index->immediate)
		set_immediate(twin, index->immediate);
	if (index->state == INDEX_DEAD && flags_of(twin)->indislive)
	{
		set_state(shard, twin, INDEX_DROP_CLEAR_VALID);
		set_state(shard, twin, INDEX_DROP_SET_DEAD);
	}
	return building && flags_of(twin)->indcheckxmin;
}

bool
td_shardindex_match(Oid shard, const List *indexes, Oid building)
{
	bool broken = false;
	ListCell *cell;

	foreach(cell, indexes)
	{
		Described *index = lfirst(cell);

		broken |= match_index(shard, index, index->origin == building);
	}
	return broken;
}

void
td_shardindex_build_concurrently(Relation shard, Oid origin)
{
	Oid twin = td_shard_index(shard, origin);

	if (flags_of(twin)->indisready || !flags_of(twin)->indislive)
		td_portable_reject("It builds an index that is not waiting for that.");
	wait_for_users(RelationGetRelid(shard), ShareLock);
	index_concurrently_build(RelationGetRelid(shard), twin);
	CacheInvalidateRelcache(shard);
}

void
td_shardindex_validate(Relation shard, Oid origin)
{
	Oid twin = td_shard_index(shard, origin);

	if (!flags_of(twin)->indisready || flags_of(twin)->indisvalid)
		td_portable_reject("It validates an index that is not waiting for that.");

	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());

	validate_index(RelationGetRelid(shard), twin, snapshot);
	UnregisterSnapshot(snapshot);
	set_state(RelationGetRelid(shard), twin, INDEX_CREATE_SET_VALID);
}
