/*
 * Scan keys between the PE and the nodes.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/genam.h"
#include "access/hash.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_type_d.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/rangetypes.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "src/compat/index_scan.h"
#include "src/catalog/table.h"
#include "src/store/tid.h"
#include "src/txn/twin.h"
#include "src/dispatch/index_key.h"

#define KEY_FLAGS                                                                                  \
	(SK_ISNULL | SK_ROW_HEADER | SK_ROW_MEMBER | SK_ROW_END | SK_SEARCHARRAY | SK_SEARCHNULL |     \
	 SK_SEARCHNOTNULL)

/* What tells two passes of a search apart: the entries that led to no row. */
typedef struct Misses
{
	uint64 count;
	uint64 digest;
} Misses;

static Oid
operand_type(Relation index, const ScanKeyData *key)
{
	return OidIsValid(key->sk_subtype) ? key->sk_subtype : index->rd_opcintype[key->sk_attno - 1];
}

/* The type of what is indexed, which the index may store as another. */
static Oid
indexed_type(Relation index, int place)
{
	const int16 *columns = index->rd_index->indkey.values;
	int expression = 0;

	if (columns[place] != 0)
		return getBaseType(get_atttype(index->rd_index->indrelid, columns[place]));
	for (int i = 0; i < place; i++)
		expression += columns[i] == 0;
	return getBaseType(exprType(list_nth(RelationGetIndexExpressions(index), expression)));
}

static Oid
element_type(Oid range)
{
	return get_range_subtype(type_is_multirange(range) ? get_multirange_range(range) : range);
}

/* The type of a value that is not NULL, of which a polymorphic operator says too little. */
static Oid
value_type(Relation index, const ScanKeyData *key)
{
	Datum value = key->sk_argument;
	Oid type = key->sk_flags & SK_SEARCHARRAY ? ANYARRAYOID : operand_type(index, key);

	switch (type)
	{
		case ANYARRAYOID:
			return get_array_type(ARR_ELEMTYPE(DatumGetArrayTypeP(value)));
		case ANYRANGEOID:
			return RangeTypeGetOid(DatumGetRangeTypeP(value));
		case ANYMULTIRANGEOID:
			return MultirangeTypeGetOid(DatumGetMultirangeTypeP(value));
		case RECORDOID:
			return HeapTupleHeaderGetTypeId(DatumGetHeapTupleHeader(value));
		case ANYENUMOID:
			return indexed_type(index, key->sk_attno - 1);
		case ANYELEMENTOID:
			return element_type(indexed_type(index, key->sk_attno - 1));
		default:
			return type;
	}
}

bool
td_indexkey_is_portable(Relation index, const ScanKeyData *key)
{
	if (key->sk_flags & SK_ISNULL)
		return true;
	if (key->sk_flags & SK_ROW_HEADER)
	{
		for (key = (ScanKey) DatumGetPointer(key->sk_argument);; key++)
		{
			if (!td_indexkey_is_portable(index, key))
				return false;
			if (key->sk_flags & SK_ROW_END)
				return true;
		}
	}

	Oid type = value_type(index, key);

	return OidIsValid(type) && td_portable_has_type(type);
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Is this the equality that the row hash of the column agrees with? */
static bool
is_usual_equality(Relation index, const ScanKeyData *key, const FormData_pg_attribute *column)
{
	const TypeCacheEntry *type = lookup_type_cache(
		getBaseType(column->atttypid), TYPECACHE_BTREE_OPFAMILY | TYPECACHE_HASH_OPFAMILY);
	Oid family = index->rd_opfamily[key->sk_attno - 1];

	return index->rd_indcollation[key->sk_attno - 1] == column->attcollation &&
		   ((family == type->btree_opf && key->sk_strategy == BTEqualStrategyNumber) ||
			(family == type->hash_opf && key->sk_strategy == HTEqualStrategyNumber));
}

/* Adds the hash of the value that a key gives one column of the primary index, if it gives one. */
static bool
add_hash(Relation shell, int place, Relation index, const ScanKeyData *key, uint64 *sum)
{
	const TdTable *table = td_table_get(shell);
	const FormData_pg_attribute *column =
		TupleDescAttr(RelationGetDescr(shell), table->keys[place] - 1);

	if (index->rd_index->indkey.values[key->sk_attno - 1] != table->keys[place])
		return false;
	if (key->sk_flags & SK_SEARCHNULL)
		return true;
	if ((key->sk_flags & KEY_FLAGS) != 0 || !is_usual_equality(index, key, column))
		return false;

	Oid own = getBaseType(column->atttypid);
	Oid given = value_type(index, key);
	TdHasher hasher = table->hashers[place];

	if (is_integer(own) && is_integer(given))
		hasher = td_rowhash_hasher(given, InvalidOid);
	else if (given != own && given != index->rd_opcintype[key->sk_attno - 1])
		return false;
	*sum += td_rowhash_datum(&hasher, key->sk_argument);
	return true;
}

int
td_indexkey_slice(Relation shell, const TdPlacement *placement, Relation index,
				  const ScanKeyData *keys, int count)
{
	int columns = td_table_get(shell)->nkeys;
	uint64 sum = 0;

	for (int place = 0; place < columns; place++)
	{
		int i = 0;

		while (i < count && !add_hash(shell, place, index, &keys[i], &sum))
			i++;
		if (i == count)
			return 0;
	}
	return columns > 0 ? td_layout_slice(placement->layout, td_rowhash_finish(sum)) : 0;
}

int
td_indexkey_of_conflicts(Relation index, const Datum *values, const bool *isnull, ScanKey keys)
{
	int count = IndexRelationGetNumberOfKeyAttributes(index);
	uint16 *strategies = NULL;
	Oid *operators;
	Oid *functions;

	if (index->rd_index->indisexclusion)
		RelationGetExclusionInfo(index, &operators, &functions, &strategies);
	for (int i = 0; i < count; i++)
	{
		if (isnull[i] && !index->rd_index->indnullsnotdistinct)
			return 0;
		keys[i] = (ScanKeyData){.sk_flags = isnull[i] ? SK_ISNULL | SK_SEARCHNULL : 0,
								.sk_attno = (AttrNumber) (i + 1),
								.sk_strategy = strategies ? strategies[i] : BTEqualStrategyNumber,
								.sk_argument = values[i]};
	}
	return count;
}

static void
put_key(StringInfo message, Relation index, const ScanKeyData *key)
{
	pq_sendint16(message, key->sk_flags & KEY_FLAGS);
	pq_sendint16(message, key->sk_attno);
	pq_sendint16(message, key->sk_strategy);
	if (key->sk_flags & SK_ROW_HEADER)
	{
		const ScanKeyData *members = (ScanKey) DatumGetPointer(key->sk_argument);
		int count = 1;

		while (!(members[count - 1].sk_flags & SK_ROW_END))
			count++;
		td_indexkey_put(message, index, members, count);
		return;
	}
	td_portable_put_type(message, key->sk_subtype);
	if (!(key->sk_flags & SK_ISNULL))
	{
		TdPortableType type = td_portable_type(value_type(index, key));

		td_portable_put_type(message, type.type);
		td_portable_put_datum(message, &type, key->sk_argument);
	}
}

void
td_indexkey_put(StringInfo message, Relation index, const ScanKeyData *keys, int count)
{
	pq_sendint16(message, count);
	for (int i = 0; i < count; i++)
		put_key(message, index, &keys[i]);
}

/* A member of a row comparison has the function that orders its values, any other its operator. */
static RegProcedure
key_function(Relation index, const ScanKeyData *key)
{
	Oid family = index->rd_opfamily[key->sk_attno - 1];
	Oid left = index->rd_opcintype[key->sk_attno - 1];
	Oid right = operand_type(index, key);
	RegProcedure function;

	if (key->sk_flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL))
		return InvalidOid;
	if (key->sk_flags & SK_ROW_MEMBER)
		function = get_opfamily_proc(family, left, right, 1);
	else
		function = get_opcode(get_opfamily_member(family, left, right, (int16) key->sk_strategy));
	if (!RegProcedureIsValid(function))
		td_rowcall_malformed("index operator");
	return function;
}

static Datum
get_value(StringInfo message, Relation index, const ScanKeyData *key)
{
	TdPortableType type = td_portable_type(td_portable_get_type(message));
	Oid compared = key->sk_flags & SK_SEARCHARRAY ? get_element_type(type.type) : type.type;

	if (!OidIsValid(compared) || !IsBinaryCoercible(compared, operand_type(index, key)))
		td_rowcall_malformed("type of index key");
	return td_portable_get_datum(message, &type);
}

static ScanKey get_keys(StringInfo message, Relation index, int *count, bool in_row);

/* Flags that only a btree understands, or that contradict each other, would mislead the index. */
static bool
flags_make_sense(Relation index, int flags, bool in_row, bool last)
{
	int place = flags & (SK_ROW_MEMBER | SK_ROW_END);

	if (in_row)
		return (flags & ~SK_ISNULL) == (SK_ROW_MEMBER | (last ? SK_ROW_END : 0));
	if (flags & (SK_SEARCHNULL | SK_SEARCHNOTNULL))
		return flags == (SK_ISNULL | SK_SEARCHNULL) || flags == (SK_ISNULL | SK_SEARCHNOTNULL);
	if (flags & SK_ROW_HEADER)
		return flags == SK_ROW_HEADER && index->rd_rel->relam == BTREE_AM_OID;
	return (flags & ~KEY_FLAGS) == 0 && place == 0 &&
		   (!(flags & SK_SEARCHARRAY) || index->rd_indam->amsearcharray);
}

static void
get_key(StringInfo message, Relation index, ScanKey key, bool in_row, bool last)
{
	int members;

	key->sk_flags = (int) pq_getmsgint(message, 2);
	key->sk_attno = (AttrNumber) pq_getmsgint(message, 2);
	key->sk_strategy = pq_getmsgint(message, 2);
	if (key->sk_attno < 1 || key->sk_attno > IndexRelationGetNumberOfKeyAttributes(index) ||
		!flags_make_sense(index, key->sk_flags, in_row, last))
		td_rowcall_malformed("index key");
	if (key->sk_flags & SK_ROW_HEADER)
	{
		key->sk_argument = PointerGetDatum(get_keys(message, index, &members, true));
		if (members == 0)
			td_rowcall_malformed("index key");
		return;
	}
	key->sk_subtype = td_portable_get_type(message);
	ScanKeyEntryInitialize(key, key->sk_flags, key->sk_attno, key->sk_strategy, key->sk_subtype,
						   index->rd_indcollation[key->sk_attno - 1], key_function(index, key),
						   key->sk_flags & SK_ISNULL ? (Datum) 0 : get_value(message, index, key));
}

static ScanKey
get_keys(StringInfo message, Relation index, int *count, bool in_row)
{
	*count = (int) pq_getmsgint(message, 2);

	ScanKey keys = palloc0(*count * sizeof(ScanKeyData));

	for (int i = 0; i < *count; i++)
		get_key(message, index, &keys[i], in_row, i == *count - 1);
	return keys;
}

ScanKey
td_indexkey_get(StringInfo message, Relation index, int *count)
{
	return get_keys(message, index, count, false);
}

static TransactionId
pe_transaction(TransactionId local)
{
	return TransactionIdIsValid(local) ? td_twin_pe_transaction(local) : InvalidTransactionId;
}

bool
td_indexkey_wait(Relation shard, ItemPointerData tid, const SnapshotData *dirty, bool always,
				 TdRowWait *wait)
{
	bool inserting = TransactionIdIsValid(dirty->xmin);
	TransactionId local = inserting ? dirty->xmin : dirty->xmax;
	TransactionId remote = always ? InvalidTransactionId : pe_transaction(local);
	uint32 token = inserting ? dirty->speculativeToken : 0;

	*wait = inserting ? (TdRowWait){.xmin = remote, .token = token} : (TdRowWait){.xmax = remote};
	if (!TransactionIdIsValid(local) || TransactionIdIsValid(remote))
		return false;
	if (token != 0)
		SpeculativeInsertionWait(local, token);
	else
		XactLockTableWait(local, shard, &tid, XLTW_InsertIndex);
	return true;
}

/* A row that was moved can be reached from its old place as well. */
static List *
with_row(List *rows, const TdRowHead *head, bool met_move)
{
	ListCell *cell;

	foreach(cell, met_move ? rows : NIL)
		if (ItemPointerEquals(&((TdRowHead *) lfirst(cell))->tid, (ItemPointer) &head->tid))
			return rows;
	return lappend(rows, memcpy(palloc(sizeof(TdRowHead)), head, sizeof(TdRowHead)));
}

/* Returns false if it has waited, and must start again. */
static bool
search_once(TdDirtySearch *search, IndexScanDesc scan, List **rows, Misses *misses)
{
	SnapshotData *dirty = scan->xs_snapshot;
	bool has_self = ItemPointerIsValid(&search->self);
	bool met_move = false;
	ItemPointer entry;

	while ((entry = index_getnext_tid(scan, ForwardScanDirection)) != NULL)
	{
		uint64 place = (uint64) ItemPointerGetBlockNumber(entry) << 16 | entry->ip_posid;

		CHECK_FOR_INTERRUPTS();
		if (has_self && ItemPointerEquals(entry, &search->self))
			continue;
		dirty->speculativeToken = 0;
		if (!index_fetch_heap(scan, search->slot))
		{
			misses->count++;
			misses->digest += td_rowhash_int((int64) place);
			continue;
		}

		TdRowHead head = td_rowcall_head(search->slot, false);

		if (has_self && ItemPointerEquals(&head.tid, &search->self))
			continue;
		if (td_indexkey_wait(search->shard, head.tid, dirty, search->waits, &head.wait))
			return false;
		search->recheck |= scan->xs_recheck;
		met_move |= td_tid_is_packed(&head.tid) && !ItemPointerEquals(&head.tid, entry);
		*rows = with_row(*rows, &head, met_move);
	}
	return true;
}

/*
 * The scan may have read the index before a new version's entry was there, and find the old version
 * dead by the time that it gets to it.  So a pass counts only if it meets no new dead row.
 */
List *
td_indexkey_search(TdDirtySearch *search, ScanKey keys, int count)
{
	SnapshotData dirty;
	Misses before = {0};
	List *rows;

	InitDirtySnapshot(dirty);

	IndexScanDesc scan = td_compat_index_beginscan(search->shard, search->index, &dirty, count);

	for (;;)
	{
		Misses misses = {0};

		rows = NIL;
		index_rescan(scan, keys, count, NULL, 0);

		bool whole = search_once(search, scan, &rows, &misses);

		if (whole && (misses.count == 0 || memcmp(&misses, &before, sizeof(Misses)) == 0))
			break;
		before = whole ? misses : (Misses){0};
		list_free_deep(rows);
	}
	ExecClearTuple(search->slot);
	index_endscan(scan);
	return rows;
}
