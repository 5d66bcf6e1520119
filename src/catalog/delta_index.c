/*
 * The catalog side of the delta's hash index.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "src/compat/constraint.h"
#include "src/catalog/catalog.h"
#include "src/catalog/delta_index.h"

#define KEY_FUNCTION "delta_key"
#define NAME_SUFFIX "delta_hash"

PG_FUNCTION_INFO_V1(td_sql_is_delta_index);

static bool
is_key_call(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;
	ListCell *cell;

	if (node == NULL || !IsA(node, FuncExpr) || !td_catalog_is_function(call->funcid, KEY_FUNCTION))
		return false;
	foreach(cell, call->args)
		if (!IsA(lfirst(cell), Var) || lfirst_node(Var, cell)->varattno <= 0)
			return false;
	return true;
}

/* The key expressions of a delta index, or NIL for any other. */
static List *
key_calls(HeapTuple tuple)
{
	Form_pg_index form = (Form_pg_index) GETSTRUCT(tuple);
	bool isnull;
	List *calls;

	if (form->indkey.values[0] != 0 || form->indnatts > TD_DELTA_KEYS ||
		heap_attisnull(tuple, Anum_pg_index_indpred, NULL))
		return NIL;
	calls = stringToNode(
		TextDatumGetCString(SysCacheGetAttr(INDEXRELID, tuple, Anum_pg_index_indexprs, &isnull)));
	if (list_length(calls) != form->indnatts || !is_key_call(linitial(calls)) ||
		!is_key_call(llast(calls)))
		return NIL;
	return calls;
}

bool
td_table_is_delta_index(Relation index)
{
	return index->rd_rel->relam == BTREE_AM_OID && key_calls(index->rd_indextuple) != NIL;
}

bool
td_delta_index_is(Oid oid)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(oid));
	bool found;

	if (!HeapTupleIsValid(tuple))
		return false;
	found = key_calls(tuple) != NIL;
	ReleaseSysCache(tuple);
	return found;
}

Datum
td_sql_is_delta_index(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(td_delta_index_is(PG_GETARG_OID(0)));
}

bool
td_delta_index_is_statement(const IndexStmt *statement)
{
	const Node *key = linitial_node(IndexElem, statement->indexParams)->expr;
	const List *name;

	if (key == NULL || !IsA(key, FuncCall))
		return is_key_call(key);
	name = ((const FuncCall *) key)->funcname;
	if (strcmp(strVal(llast(name)), KEY_FUNCTION) != 0)
		return false;
	if (list_length(name) == 1)
		return FunctionIsVisible(td_catalog_function(KEY_FUNCTION, 1));
	return strcmp(strVal(list_nth(name, list_length(name) - 2)), "tdext") == 0;
}

static TdDeltaKey
read_key(const FuncExpr *call)
{
	TdDeltaKey key = {.ncolumns = list_length(call->args)};

	key.columns = palloc(key.ncolumns * sizeof(AttrNumber));
	key.hashers = palloc(key.ncolumns * sizeof(TdHasher));
	for (int i = 0; i < key.ncolumns; i++)
	{
		const Var *column = list_nth(call->args, i);

		key.columns[i] = column->varattno;
		key.hashers[i] = td_rowhash_hasher(column->vartype, column->varcollid);
	}
	return key;
}

static int
needed_keys(const TdTable *table)
{
	if (table->index_kind != TD_INDEX_PRIMARY)
		return 0;
	return table->multiset || table->unique ? 1 : 2;
}

List *
td_delta_index_find(Relation rel, const TdTable *table)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));
		Form_pg_index form;
		List *calls;

		if (!HeapTupleIsValid(tuple))
			continue;
		form = (Form_pg_index) GETSTRUCT(tuple);
		calls = form->indisready ? key_calls(tuple) : NIL;
		if (calls != NIL)
		{
			TdDeltaIndex *index = palloc0(sizeof(TdDeltaIndex));

			index->oid = form->indexrelid;
			index->nkeys = list_length(calls);
			for (int i = 0; i < index->nkeys; i++)
				index->keys[i] = read_key(list_nth(calls, i));
			index->usable =
				form->indisvalid && index->nkeys == needed_keys(table) &&
				index->keys[0].ncolumns == table->nkeys &&
				memcmp(index->keys[0].columns, table->keys, table->nkeys * sizeof(AttrNumber)) == 0;
			found = lappend(found, index);
		}
		ReleaseSysCache(tuple);
	}
	return found;
}

int32
td_delta_index_key(const TdDeltaKey *key, const Datum *values, const bool *nulls)
{
	uint64 sum = 0;

	for (int i = 0; i < key->ncolumns; i++)
		if (!nulls[key->columns[i] - 1])
			sum += td_rowhash_datum(&key->hashers[i], values[key->columns[i] - 1]);
	return (int32) td_rowhash_finish(sum);
}

static Var *
column_var(const FormData_pg_attribute *column)
{
	return makeVar(1, column->attnum, column->atttypid, column->atttypmod, column->attcollation, 0);
}

static IndexElem *
key_element(List *columns, char *name)
{
	IndexElem *element = makeNode(IndexElem);

	element->indexcolname = name;
	element->expr = (Node *) makeFuncExpr(td_catalog_function(KEY_FUNCTION, 1), INT4OID, columns,
										  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	return element;
}

/* Any subset of the columns serves, as the key only narrows the search for an equal row. */
static List *
row_columns(TupleDesc desc)
{
	List *columns = NIL;

	for (int i = 0; i < desc->natts && list_length(columns) < FUNC_MAX_ARGS; i++)
		if (!TupleDescAttr(desc, i)->attisdropped && !td_compat_is_virtual(TupleDescAttr(desc, i)))
			columns = lappend(columns, column_var(TupleDescAttr(desc, i)));
	return columns;
}

static char *
choose_name(Relation rel)
{
	return ChooseRelationName(RelationGetRelationName(rel), NULL, NAME_SUFFIX,
							  RelationGetNamespace(rel), false);
}

static void
create_index(Relation rel, const TdTable *table)
{
	IndexStmt *statement = makeNode(IndexStmt);
	TupleDesc desc = RelationGetDescr(rel);
	List *columns = NIL;

	for (int i = 0; i < table->nkeys; i++)
		columns = lappend(columns, column_var(TupleDescAttr(desc, table->keys[i] - 1)));
	statement->indexParams = list_make1(key_element(columns, "row_hash"));
	if (needed_keys(table) == 2)
		statement->indexParams =
			lappend(statement->indexParams, key_element(row_columns(desc), "whole_row"));
	statement->idxname = choose_name(rel);
	statement->relation = makeRangeVar(get_namespace_name(RelationGetNamespace(rel)),
									   pstrdup(RelationGetRelationName(rel)), -1);
	statement->accessMethod = "btree";
	statement->whereClause = makeBoolConst(false, false);
	statement->transformed = true;
	if (OidIsValid(rel->rd_rel->reltablespace))
		statement->tableSpace = get_tablespace_name(rel->rd_rel->reltablespace);
	td_compat_define_index(RelationGetRelid(rel), statement);
	CommandCounterIncrement();
}

static void
drop_others(Relation rel, Oid kept)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		ObjectAddress address = {RelationRelationId, lfirst_oid(cell)};

		if (address.objectId == kept || !td_delta_index_is(address.objectId))
			continue;
		performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
		CommandCounterIncrement();
	}
}

void
td_delta_index_drop(Relation rel)
{
	drop_others(rel, InvalidOid);
}

static Oid
usable_index(const TdTable *table)
{
	ListCell *cell;

	foreach(cell, table->delta_indexes)
		if (((const TdDeltaIndex *) lfirst(cell))->usable)
			return ((const TdDeltaIndex *) lfirst(cell))->oid;
	return InvalidOid;
}

void
td_delta_index_sync(Relation rel)
{
	const TdTable *table = td_table_get(rel);
	Oid kept = usable_index(table);

	/* pg_upgrade brings the old index along, file and all. */
	if (IsBinaryUpgrade)
		return;
	drop_others(rel, kept);
	if (!OidIsValid(kept) && needed_keys(table) > 0)
		create_index(rel, table);
}

void
td_delta_index_rename(Relation rel)
{
	Oid index = usable_index(td_table_get(rel));
	char *wanted = makeObjectName(RelationGetRelationName(rel), NULL, NAME_SUFFIX);

	if (OidIsValid(index) && strcmp(get_rel_name(index), wanted) != 0)
		RenameRelationInternal(index, choose_name(rel), true, true);
}
