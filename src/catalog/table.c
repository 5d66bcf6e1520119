/*
 * Interprets the markers of a table, and caches the result.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "commands/policy.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "src/compat/constraint.h"
#include "src/catalog/definition.h"
#include "src/catalog/delta_index.h"
#include "src/catalog/partition.h"

typedef struct CacheEntry
{
	Oid relid;
	TdTable *table; /* alone in its memory context */
} CacheEntry;

/* A definition while it is being read. */
typedef struct Reading
{
	TdTable *table;
	TupleDesc desc;
	TdLevel *levels;
	int nlevels;
	bool all_but;
	Bitmapset *grouped;
} Reading;

static HTAB *cache;
static const TdTable *latest;
static uint64 invalidations;

static Form_pg_attribute
stored_column(const Reading *reading, const Node *node)
{
	const Var *column = (const Var *) node;
	Form_pg_attribute attribute;

	if (!IsA(node, Var) || column->varattno <= 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
						errmsg("table \"%s\" can be placed only by its own ordinary columns",
							   reading->table->name)));
	attribute = TupleDescAttr(reading->desc, column->varattno - 1);
	if (td_compat_is_virtual(attribute))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("table \"%s\" cannot be placed by virtual generated column \"%s\"",
							   reading->table->name, NameStr(attribute->attname))));
	return attribute;
}

static void
read_index(Reading *reading, const FuncExpr *marker, TdMarkerKind kind)
{
	TdTable *table = reading->table;
	Bitmapset *seen = NULL;
	ListCell *cell;

	if (table->index_kind != TD_INDEX_NONE)
		td_definition_reject("It has two primary indexes.");
	if (list_length(marker->args) > TD_MAX_INDEX_COLUMNS)
		ereport(ERROR, (errcode(ERRCODE_TOO_MANY_COLUMNS),
						errmsg("the primary index of table \"%s\" has more than %d columns",
							   table->name, TD_MAX_INDEX_COLUMNS)));
	table->index_kind = kind == TD_MARKER_PRIMARY_AMP ? TD_INDEX_AMP : TD_INDEX_PRIMARY;
	table->unique = kind == TD_MARKER_UNIQUE_PRIMARY_INDEX;
	foreach(cell, marker->args)
	{
		Form_pg_attribute column = stored_column(reading, lfirst(cell));
		TdHasher hasher = td_rowhash_hasher(column->atttypid, column->attcollation);

		if (bms_is_member(column->attnum, seen))
			ereport(ERROR,
					(errcode(ERRCODE_DUPLICATE_COLUMN),
					 errmsg("column \"%s\" appears twice in the primary index of table \"%s\"",
							NameStr(column->attname), table->name)));
		if (hasher.kind == TD_HASH_NONE)
			ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
							errmsg("column \"%s\" cannot be in the primary index of table \"%s\"",
								   NameStr(column->attname), table->name),
							errdetail("Values of type %s have no row hash.",
									  format_type_be(column->atttypid))));
		seen = bms_add_member(seen, column->attnum);
		table->keys[table->nkeys] = column->attnum;
		table->hashers[table->nkeys++] = hasher;
	}
	table->placement_columns = bms_join(table->placement_columns, seen);
}

static void
read_option(TdTable *table, const FuncExpr *marker)
{
	const char *name = td_marker_text(marker, 0);
	char *value = td_marker_text(marker, 1);

	if (strcmp(name, "primary_index_name") == 0)
		table->index_name = value;
	else if (strcmp(name, "compression") == 0 && strcmp(value, "zstd") == 0)
		table->zstd = true;
	else if (strcmp(name, "before_journal") == 0)
		table->before_journal = value;
	else if (strcmp(name, "after_journal") == 0)
		table->after_journal = value;
	else if (strcmp(name, "map") == 0)
		table->map = value;
	else if (strcmp(name, "colocate") == 0)
		table->colocation = value;
	else if (!(strcmp(name, "multiset") == 0 && parse_bool(value, &table->multiset)) &&
			 !(strcmp(name, "is_journal") == 0 && parse_bool(value, &table->is_journal)) &&
			 !(strcmp(name, "fallback") == 0 && parse_bool(value, &table->fallback)))
		td_definition_reject("It has an unknown option.");
}

static void
read_level(Reading *reading, const FuncExpr *marker, TdMarkerKind kind)
{
	TdTable *table = reading->table;
	ListCell *cell;

	if (kind == TD_MARKER_COLUMN_LEVEL)
	{
		if (table->column_level != 0)
			ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
							errmsg("table \"%s\" has more than one COLUMN level", table->name)));
		table->column_level = reading->nlevels + 1;
		table->auto_compress = td_marker_integer(marker, TD_LEVEL_ARG_COMPRESS);
		reading->all_but = td_marker_integer(marker, TD_LEVEL_ARG_ALL_BUT);
	}
	foreach(cell, pull_var_clause(linitial(marker->args), 0))
		table->placement_columns =
			bms_add_member(table->placement_columns, stored_column(reading, lfirst(cell))->attnum);
	reading->levels[reading->nlevels++] = td_partition_read_level(marker);
}

static TdColumnGroup *
add_group(Reading *reading, int capacity)
{
	TdColumnGroup *group = &reading->table->groups[reading->table->ngroups++];

	group->auto_compress = reading->table->auto_compress;
	group->columns = palloc(capacity * sizeof(AttrNumber));
	return group;
}

static void
read_group(Reading *reading, const FuncExpr *marker)
{
	const RowExpr *columns = list_nth(marker->args, TD_GROUP_ARG_COLUMNS);
	int64 format = td_marker_integer(marker, TD_GROUP_ARG_FORMAT);
	TdColumnGroup *group;
	ListCell *cell;

	if (!IsA(columns, RowExpr) || columns->args == NIL || reading->table->column_level == 0 ||
		format < TD_GROUP_UNSTATED || format > TD_GROUP_ROW)
		td_definition_reject("It has a malformed column group.");
	group = add_group(reading, list_length(columns->args));
	group->format = (TdGroupFormat) format;
	group->auto_compress = td_marker_integer(marker, TD_GROUP_ARG_COMPRESS);
	foreach(cell, columns->args)
	{
		Form_pg_attribute column = stored_column(reading, lfirst(cell));

		if (bms_is_member(column->attnum, reading->grouped))
			ereport(ERROR,
					(errcode(ERRCODE_DUPLICATE_COLUMN),
					 errmsg("column \"%s\" is in more than one column partition of table \"%s\"",
							NameStr(column->attname), reading->table->name)));
		reading->grouped = bms_add_member(reading->grouped, column->attnum);
		group->columns[group->ncolumns++] = column->attnum;
	}
}

/* Without ALL BUT, the columns that no group lists share one more. */
static void
group_the_rest(Reading *reading)
{
	TdColumnGroup *group = NULL;

	for (int i = 0; i < reading->desc->natts; i++)
	{
		if (TupleDescAttr(reading->desc, i)->attisdropped || bms_is_member(i + 1, reading->grouped))
			continue;
		if (group == NULL)
			group = add_group(reading, reading->desc->natts);
		group->columns[group->ncolumns++] = (AttrNumber) (i + 1);
	}
}

TdTable *
td_table_build(Relation rel, List *markers)
{
	TdTable *table = palloc0(sizeof(TdTable));
	Reading reading = {.table = table, .desc = RelationGetDescr(rel), .all_but = true};
	ListCell *cell;

	table->relid = RelationGetRelid(rel);
	table->name = pstrdup(RelationGetRelationName(rel));
	table->multiset = table->auto_compress = true;
	table->markers = markers;
	table->groups = palloc0((list_length(markers) + 1) * sizeof(TdColumnGroup));
	reading.levels = palloc(list_length(markers) * sizeof(TdLevel));
	foreach(cell, markers)
	{
		const FuncExpr *marker = lfirst(cell);
		TdMarkerKind kind = td_marker_kind(marker);

		if (kind == TD_MARKER_TABLE_OPTION)
			read_option(table, marker);
		else if (kind == TD_MARKER_ROW_LEVEL || kind == TD_MARKER_COLUMN_LEVEL)
			read_level(&reading, marker, kind);
		else if (kind == TD_MARKER_COLUMN_GROUP)
			read_group(&reading, marker);
		else if (kind == TD_MARKER_JOURNAL)
		{
			table->journal = (Oid) td_marker_integer(marker, 0);
			table->journal_key = td_marker_integer(marker, 1);
		}
		else
			read_index(&reading, marker, kind);
	}
	if (!reading.all_but)
		group_the_rest(&reading);
	table->partitioning = td_partition_combine(reading.levels, reading.nlevels);
	if (!table->multiset && table->index_kind != TD_INDEX_PRIMARY)
		ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
						errmsg("SET table \"%s\" needs a primary index", table->name),
						errhint("Give it one, or make it MULTISET.")));
	return table;
}

/* Callers may still hold the definition, so it goes when the transaction ends. */
static void
retire(CacheEntry *entry)
{
	MemoryContext context = GetMemoryChunkContext(entry->table);

	if (TopTransactionContext)
		MemoryContextSetParent(context, TopTransactionContext);
	else
		MemoryContextDelete(context);
	hash_search(cache, &entry->relid, HASH_REMOVE, NULL);
}

static void
invalidate(Datum argument, Oid relid)
{
	HASH_SEQ_STATUS scan;
	CacheEntry *entry;

	invalidations++;
	latest = NULL;
	if (cache == NULL)
		return;
	if (OidIsValid(relid))
	{
		entry = hash_search(cache, &relid, HASH_FIND, NULL);
		if (entry)
			retire(entry);
		return;
	}
	hash_seq_init(&scan, cache);
	while ((entry = hash_seq_search(&scan)) != NULL)
		retire(entry);
}

void
td_table_init(void)
{
	CacheRegisterRelcacheCallback(invalidate, 0);
}

/* Simplifying its expressions can run the owner's functions, which must not gain the reader's
 * rights. */
static TdTable *
build_as_owner(Relation rel)
{
	List *markers = td_definition_read(rel);
	TdTable *table;
	Oid user;
	int security;
	int settings;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(rel->rd_rel->relowner, security | SECURITY_RESTRICTED_OPERATION);
	settings = NewGUCNestLevel();
	table = td_table_build(rel, markers);
	AtEOXact_GUC(false, settings);
	SetUserIdAndSecContext(user, security);
	return table;
}

/* Reads the definition into a context of its own, under the transaction's. */
static TdTable *
load(Relation rel)
{
	MemoryContext context =
		AllocSetContextCreate(TopTransactionContext, "tdext table", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TdTable *table;

	if (OidIsValid(rel->rd_rel->relrewrite))
	{
		Relation original = table_open(rel->rd_rel->relrewrite, AccessShareLock);

		table = build_as_owner(original);
		table->relid = RelationGetRelid(rel);
		table_close(original, NoLock);
	}
	else
	{
		table = build_as_owner(rel);
		table->defined_by = td_definition_writer(rel);
		table->delta_indexes = td_delta_index_find(rel, table);
		table->writes_images =
			OidIsValid(table->journal) &&
			OidIsValid(get_relation_policy_oid(table->relid, TD_JOURNAL_POLICY, true));
	}
	MemoryContextSwitchTo(caller);
	return table;
}

const TdTable *
td_table_get(Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	uint64 before = invalidations;
	CacheEntry *entry;
	TdTable *table;

	if (latest && latest->relid == relid)
		return latest;
	if (cache == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(CacheEntry)};

		cache = hash_create("tdext tables", 64, &control, HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(cache, &relid, HASH_FIND, NULL);
	if (entry)
		return latest = entry->table;

	/* What was read across an invalidation suits the caller's lock, but may not outlast it. */
	table = load(rel);
	if (invalidations == before)
	{
		entry = hash_search(cache, &relid, HASH_ENTER, NULL);
		entry->table = table;
		MemoryContextSetParent(GetMemoryChunkContext(table), CacheMemoryContext);
	}
	return table;
}
