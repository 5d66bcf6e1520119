/*
 * Comparing rows for UNIQUE PRIMARY INDEX and SET, and searching for one row's duplicate.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"
#include "varatt.h"

#include "src/compat/constraint.h"
#include "src/base/casefold.h"
#include "src/base/errors.h"
#include "src/catalog/comparison.h"
#include "src/catalog/describe.h"
#include "src/write/unique_key.h"
#include "src/write/unique_lock.h"

static void
add_column(TdUniqueKey *key, const FormData_pg_attribute *attribute)
{
	TdKeyColumn *column = &key->columns[key->ncolumns++];
	TypeCacheEntry *type =
		lookup_type_cache(getBaseType(attribute->atttypid), TYPECACHE_EQ_OPR_FINFO);

	column->number = attribute->attnum;
	column->hasher = td_rowhash_hasher(type->type_id, attribute->attcollation);
	column->padded = column->hasher.kind == TD_HASH_STRING && type->type_id < FirstNormalObjectId;
	column->equal = OidIsValid(type->eq_opr) ? &type->eq_opr_finfo : NULL;
	key->numbers = bms_add_member(key->numbers, attribute->attnum);
}

/* Equal strings or decimals can still be told apart by an expression, and so lie apart. */
static bool
fixes_partition(const TdUniqueKey *key)
{
	const TdPartitioning *partitioning = key->table->partitioning;

	for (int i = 0; partitioning && i < partitioning->nlevels; i++)
	{
		ListCell *cell;

		foreach(cell, pull_var_clause((Node *) partitioning->levels[i].number, 0))
			if (!bms_is_member(lfirst_node(Var, cell)->varattno, key->numbers) ||
				!td_comparison_is_ordinal(getBaseType(lfirst_node(Var, cell)->vartype)))
				return false;
	}
	return partitioning != NULL;
}

TdUniqueKey *
td_unique_key(Relation rel, bool whole_row)
{
	TupleDesc desc = RelationGetDescr(rel);
	TdUniqueKey *key = palloc0(offsetof(TdUniqueKey, columns) + desc->natts * sizeof(TdKeyColumn));
	const TdTable *table = td_table_get(rel);

	key->table = table;
	if (table->unique && !whole_row)
		for (int i = 0; i < table->nkeys; i++)
			add_column(key, TupleDescAttr(desc, table->keys[i] - 1));
	else
		for (int i = 0; i < desc->natts; i++)
			if (!TupleDescAttr(desc, i)->attisdropped &&
				!td_compat_is_virtual(TupleDescAttr(desc, i)))
				add_column(key, TupleDescAttr(desc, i));
	if (fixes_partition(key))
		key->partitioner = td_partition_begin(table, desc);
	return key;
}

static bool
padded_equal(Datum a, Datum b)
{
	struct varlena *left = PG_DETOAST_DATUM_PACKED(a);
	struct varlena *right = PG_DETOAST_DATUM_PACKED(b);
	size_t length = td_casefold_trimmed_length(VARDATA_ANY(left), VARSIZE_ANY_EXHDR(left));

	return length == td_casefold_trimmed_length(VARDATA_ANY(right), VARSIZE_ANY_EXHDR(right)) &&
		   memcmp(VARDATA_ANY(left), VARDATA_ANY(right), length) == 0;
}

static bool
values_equal(const TdKeyColumn *column, const FormData_pg_attribute *attribute, Datum a, Datum b)
{
	if (column->padded)
		return padded_equal(a, b);
	if (column->equal)
		return DatumGetBool(FunctionCall2Coll(column->equal, attribute->attcollation, a, b));
	return datum_image_eq(a, b, attribute->attbyval, attribute->attlen);
}

bool
td_unique_key_equal(const TdUniqueKey *key, TupleTableSlot *a, TupleTableSlot *b)
{
	slot_getallattrs(a);
	slot_getallattrs(b);
	for (int i = 0; i < key->ncolumns; i++)
	{
		int index = key->columns[i].number - 1;

		if (a->tts_isnull[index] != b->tts_isnull[index])
			return false;
		if (!a->tts_isnull[index] &&
			!values_equal(&key->columns[i], TupleDescAttr(a->tts_tupleDescriptor, index),
						  a->tts_values[index], b->tts_values[index]))
			return false;
	}
	return true;
}

void
td_unique_key_report(Relation rel, const TdUniqueKey *key, TupleTableSlot *row)
{
	const TdTable *table = key->table;
	int number = table->unique ? 2801 : 2802;
	List *columns = NIL;
	char *shown;

	for (int i = 0; i < key->ncolumns; i++)
		columns = lappend_int(columns, key->columns[i].number);
	slot_getallattrs(row);
	shown = td_describe_values(RelationGetRelid(rel), RelationGetDescr(rel), columns,
							   row->tts_values, row->tts_isnull);
	ereport(ERROR,
			(errcode(ERRCODE_UNIQUE_VIOLATION),
			 table->unique
				 ? errmsg("duplicate key value violates the unique primary index of table \"%s\"",
						  table->name)
				 : errmsg("duplicate row in SET table \"%s\"", table->name),
			 shown ? td_errnumber_detail(number, "%s %s already exists.",
										 table->unique ? "Key" : "Row", shown)
				   : td_errnumber(number),
			 errtable(rel)));
}

void
td_search_begin(TdSearch *search, Relation rel, const TdUniqueKey *key, const TdUniqueKey *fetched)
{
	*search = (TdSearch){.rel = rel, .key = key};
	InitDirtySnapshot(search->dirty);
	search->probe = td_probe_begin(rel, &search->dirty, fetched->numbers, false);
	search->found = table_slot_create(rel, NULL);
}

void
td_search_end(TdSearch *search)
{
	ExecDropSingleTupleTableSlot(search->found);
	td_probe_end(search->probe);
}

void
td_search_start(TdSearch *search, TupleTableSlot *row)
{
	const TdTable *table = search->key->table;
	TdProbeKey key = {.row = table->unique ? NULL : row};

	slot_getallattrs(row);
	key.hash = td_table_row_hash(table, row->tts_values, row->tts_isnull);
	key.partition =
		td_partition_try_row(search->key->partitioner, row->tts_values, row->tts_isnull);
	search->row = row;
	td_probe_start(search->probe, key);
}

static TransactionId
undecided_transaction(const TdSearch *search)
{
	return TransactionIdIsValid(search->dirty.xmin) ? search->dirty.xmin : search->dirty.xmax;
}

TdVerdict
td_search_judge(TdSearch *search)
{
	ItemPointer own = &search->row->tts_tid;

	if ((ItemPointerIsValid(own) && ItemPointerEquals(own, &search->found->tts_tid)) ||
		!td_unique_key_equal(search->key, search->row, search->found))
		return TD_VERDICT_UNIQUE;
	return TransactionIdIsValid(undecided_transaction(search)) ? TD_VERDICT_WAIT
															   : TD_VERDICT_DUPLICATE;
}

TdVerdict
td_search_delta(TdSearch *search)
{
	TdVerdict verdict = TD_VERDICT_UNIQUE;

	while (verdict == TD_VERDICT_UNIQUE && td_probe_next_delta(search->probe, search->found))
		verdict = td_search_judge(search);
	return verdict;
}

const TdEntry *
td_search_container(const TdSearch *search)
{
	return td_directory_find(search->rel, td_tid_block(&search->found->tts_tid));
}

/* A load that has yet to check its rows will find ours, and wait for us. */
static bool
is_left_to_loader(const TdSearch *search)
{
	if (!TransactionIdIsValid(search->dirty.xmin))
		return false;

	const TdEntry *entry = td_search_container(search);

	return entry == NULL || td_unique_run_is_unchecked(search->rel, entry->run);
}

TdVerdict
td_search_packed(TdSearch *search)
{
	TdVerdict verdict = TD_VERDICT_UNIQUE;

	while (verdict == TD_VERDICT_UNIQUE && td_probe_next_packed(search->probe, search->found))
		if (!is_left_to_loader(search))
			verdict = td_search_judge(search);
	return verdict;
}

void
td_search_wait(TdSearch *search)
{
	ItemPointerData tid = search->found->tts_tid;

	ExecClearTuple(search->found);
	XactLockTableWait(undecided_transaction(search), search->rel, &tid, XLTW_InsertIndexUnique);
}

void
td_search_rely_on(TdSearch *search, Snapshot snapshot)
{
	SnapshotData all_commands = *snapshot;

	PredicateLockRelation(search->rel, snapshot);
	all_commands.curcid = InvalidCommandId;
	if (!table_tuple_satisfies_snapshot(search->rel, search->found, &all_commands))
		ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
						errmsg("could not serialize access due to concurrent update")));
}

LOCKTAG
td_search_lock(Relation rel, const TdTable *table, TupleTableSlot *row)
{
	slot_getallattrs(row);
	return td_unique_lock(rel, TD_LOCK_HASH,
						  td_table_row_hash(table, row->tts_values, row->tts_isnull),
						  ExclusiveLock);
}

bool
td_search_table(TdSearch *search, TupleTableSlot *row)
{
	for (;;)
	{
		LOCKTAG lock = td_search_lock(search->rel, search->key->table, row);
		TdVerdict verdict;

		td_search_start(search, row);
		verdict = td_search_delta(search);
		if (verdict == TD_VERDICT_UNIQUE)
			verdict = td_search_packed(search);
		LockRelease(&lock, ExclusiveLock, false);
		if (verdict != TD_VERDICT_WAIT)
			return verdict == TD_VERDICT_DUPLICATE;
		td_search_wait(search);
	}
}
