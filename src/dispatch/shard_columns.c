/*
 * Describes columns, and makes a node's relation match the description.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "libpq/pqformat.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "src/catalog/portable.h"
#include "src/bynet/service.h"
#include "src/dispatch/shard_columns.h"
#include "src/dispatch/shard_text.h"

typedef struct Column
{
	FormData_pg_attribute form; /* of a dropped column, only the length and alignment count */
	Datum missing;				/* if form.atthasmissing */
} Column;

struct TdColumns
{
	int count;
	Column items[FLEXIBLE_ARRAY_MEMBER];
};

static void
put_column(StringInfo message, TupleDesc desc, int place, TdMirrorNeeds *needs)
{
	Form_pg_attribute column = TupleDescAttr(desc, place);
	TdPortableType type = td_portable_type(column->atttypid);
	bool isnull;
	Datum missing = getmissingattr(desc, place + 1, &isnull);

	td_mirror_need(needs, TypeRelationId, column->atttypid);
	td_mirror_need(needs, CollationRelationId, column->attcollation);
	td_service_put_string(message, NameStr(column->attname));
	td_portable_put_type(message, column->atttypid);
	pq_sendint32(message, column->atttypmod);
	td_portable_put_collation(message, column->attcollation);
	pq_sendbyte(message, column->attstorage);
	pq_sendbyte(message, column->attcompression);
	pq_sendbyte(message, !isnull);
	if (!isnull)
		td_portable_put_datum(message, &type, missing);
}

void
td_columns_put(StringInfo message, TupleDesc desc, TdMirrorNeeds *needs)
{
	pq_sendint16(message, desc->natts);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		pq_sendbyte(message, column->attisdropped);
		if (column->attisdropped)
		{
			pq_sendint16(message, column->attlen);
			pq_sendbyte(message, column->attalign);
		}
		else
			put_column(message, desc, i, needs);
	}
}

static char
get_letter(StringInfo message, const char *allowed, bool may_be_none)
{
	char letter = (char) pq_getmsgbyte(message);

	if (letter == '\0' ? !may_be_none : strchr(allowed, letter) == NULL)
		td_portable_reject("A column has an unknown way of storage.");
	return letter;
}

static void
get_column(StringInfo message, Column *column)
{
	Form_pg_attribute form = &column->form;

	form->attisdropped = pq_getmsgbyte(message) != 0;
	if (form->attisdropped)
	{
		form->atttypid = INT4OID;
		form->atttypmod = -1;
		form->attlen = (int16) pq_getmsgint(message, 2);
		form->attalign = get_letter(message, "csid", false);
		if (form->attlen == 0 || form->attlen < -2)
			td_portable_reject("A column has an impossible length.");
		return;
	}
	namestrcpy(&form->attname, td_shardtext_get_name(message));
	form->atttypid = td_portable_get_type(message);
	form->atttypmod = (int32) pq_getmsgint(message, 4);
	form->attcollation = td_portable_get_collation(message);
	form->attstorage = get_letter(message, "pexm", false);
	form->attcompression = get_letter(message, "pl", true);
	form->atthasmissing = pq_getmsgbyte(message) != 0;

	TdPortableType type = td_portable_type(form->atttypid);

	form->attlen = type.length;
	form->attbyval = type.by_value;
	form->attalign = type.align;
	if (form->atthasmissing)
		column->missing = td_portable_get_datum(message, &type);
}

TdColumns *
td_columns_get(StringInfo message)
{
	int count = (int) pq_getmsgint(message, 2);

	if (count > MaxHeapAttributeNumber)
		td_portable_reject("A table has too many columns.");

	TdColumns *columns = palloc0(sizeof(TdColumns) + count * sizeof(Column));

	columns->count = count;
	for (int i = 0; i < count; i++)
		get_column(message, &columns->items[i]);
	return columns;
}

static ColumnDef *
definition_of(const TdColumns *columns, int place, bool named)
{
	const FormData_pg_attribute *form = &columns->items[place].form;

	return makeColumnDef(named && !form->attisdropped ? NameStr(form->attname)
													  : psprintf("........tdext.%d", place + 1),
						 form->atttypid, form->atttypmod, form->attcollation);
}

List *
td_columns_definitions(const TdColumns *columns)
{
	List *definitions = NIL;

	for (int i = 0; i < columns->count; i++)
		definitions = lappend(definitions, definition_of(columns, i, true));
	return definitions;
}

static TupleDesc
current_columns(Oid relid)
{
	Relation rel = relation_open(relid, AccessShareLock);
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(rel));

	relation_close(rel, NoLock);
	return desc;
}

static bool
differs_in_type(const FormData_pg_attribute *old, const FormData_pg_attribute *new)
{
	return !old->attisdropped && !new->attisdropped &&
		   (old->atttypid != new->atttypid || old->atttypmod != new->atttypmod ||
			old->attcollation != new->attcollation);
}

static void
depend_on_type(const ObjectAddress *address, const FormData_pg_attribute *new)
{
	Relation depend = table_open(DependRelationId, RowExclusiveLock);
	ObjectAddress type = {TypeRelationId, new->atttypid};
	ObjectAddress collation = {CollationRelationId, new->attcollation};
	ScanKeyData keys[3];

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ, address->classId);
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ, address->objectId);
	ScanKeyInit(&keys[2], Anum_pg_depend_objsubid, BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(address->objectSubId));

	SysScanDesc scan = systable_beginscan(depend, DependDependerIndexId, true, NULL, 3, keys);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
		CatalogTupleDelete(depend, &tuple->t_self);
	systable_endscan(scan);
	table_close(depend, RowExclusiveLock);
	recordDependencyOn(address, &type, DEPENDENCY_NORMAL);
	if (OidIsValid(new->attcollation))
		recordDependencyOn(address, &collation, DEPENDENCY_NORMAL);
}

/* Changes the catalog's row, since ALTER TABLE would convert values and evaluate defaults. */
static void
store_column(Oid relid, int place, const Column *column, bool named)
{
	const FormData_pg_attribute *new = &column->form;
	Relation catalog = table_open(AttributeRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy2(ATTNUM, relid, Int16GetDatum(place + 1));
	Form_pg_attribute form = (Form_pg_attribute) GETSTRUCT(tuple);
	int missing_column = Anum_pg_attribute_attmissingval;
	bool isnull = !new->atthasmissing;
	Datum missing = column->missing;

	if (differs_in_type(form, new))
	{
		depend_on_type(&(ObjectAddress){RelationRelationId, relid, place + 1}, new);
		RemoveStatistics(relid, (AttrNumber) (place + 1));
	}
	if (!new->attisdropped)
	{
		if (named)
			form->attname = new->attname;
		form->atttypid = new->atttypid;
		form->atttypmod = new->atttypmod;
		form->attcollation = new->attcollation;
		form->attstorage = new->attstorage;
		form->attcompression = new->attcompression;
	}
	form->attlen = new->attlen;
	form->attbyval = new->attbyval;
	form->attalign = new->attalign;
	form->atthasmissing = new->atthasmissing;
	if (new->atthasmissing)
		missing = PointerGetDatum(
			construct_array(&missing, 1, new->atttypid, new->attlen, new->attbyval, new->attalign));
	tuple = heap_modify_tuple_by_cols(tuple, RelationGetDescr(catalog), 1, &missing_column,
									  &missing, &isnull);
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
}

static void
drop_column(Oid relid, int place)
{
	performDeletion(&(ObjectAddress){RelationRelationId, relid, place + 1}, DROP_CASCADE,
					PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY);
	CommandCounterIncrement();
}

void
td_columns_extend(Oid relid, const TdColumns *columns)
{
	int present = current_columns(relid)->natts;
	List *steps = NIL;

	for (int i = present; i < columns->count; i++)
	{
		AlterTableCmd *step = makeNode(AlterTableCmd);

		step->subtype = AT_AddColumn;
		step->def = (Node *) definition_of(columns, i, false);
		steps = lappend(steps, step);
	}
	if (steps == NIL)
		return;
	AlterTableInternal(relid, steps, false);
	CommandCounterIncrement();
	for (int i = present; i < columns->count; i++)
		if (columns->items[i].form.atthasmissing)
			store_column(relid, i, &columns->items[i], false);
	CommandCounterIncrement();
}

bool
td_columns_retyped(Oid relid, const TdColumns *columns)
{
	TupleDesc desc = current_columns(relid);

	for (int i = 0; i < Min(desc->natts, columns->count); i++)
		if (differs_in_type(TupleDescAttr(desc, i), &columns->items[i].form))
			return true;
	return false;
}

/* A missing value that the PE has forgotten in a rewrite does no harm. */
static bool
needs_change(const FormData_pg_attribute *old, const FormData_pg_attribute *new)
{
	if (new->attisdropped)
		return !old->attisdropped;
	if (old->attisdropped)
		td_portable_reject("It has a column that is dropped here.");
	return differs_in_type(old, new) || strcmp(NameStr(old->attname), NameStr(new->attname)) != 0 ||
		   old->attstorage != new->attstorage || old->attcompression != new->attcompression ||
		   (new->atthasmissing && !old->atthasmissing);
}

void
td_columns_match(Oid relid, const TdColumns *columns)
{
	td_columns_extend(relid, columns);

	TupleDesc desc = current_columns(relid);

	if (desc->natts != columns->count)
		td_portable_reject("It has fewer columns than the relation here.");
	for (int i = 0; i < columns->count; i++)
	{
		if (!needs_change(TupleDescAttr(desc, i), &columns->items[i].form))
			continue;
		LockRelationOid(relid, AccessExclusiveLock);
		if (columns->items[i].form.attisdropped)
			drop_column(relid, i);
		store_column(relid, i, &columns->items[i], true);
		CommandCounterIncrement();
	}
}
