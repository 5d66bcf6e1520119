/*
 * Unique indexes across slices.  A lock on the PE, on the hash of the key, stands in for the lock
 * on the leaf page under which a btree searches and inserts.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "src/base/rowhash.h"
#include "src/store/tid.h"
#include "src/write/unique_lock.h"
#include "src/dispatch/index_key.h"
#include "src/dispatch/index_row.h"
#include "src/dispatch/row_gather.h"

/* A search for one key, and what it has found. */
typedef struct Search
{
	const TdIndexRow *row;
	ScanKeyData keys[INDEX_MAX_KEYS];
	int nkeys;
	LOCKTAG gate;
	LOCKTAG key;
	int live;
	int undecided;
} Search;

bool
td_indexrow_is_withheld(Relation shell, Relation index)
{
	const FormData_pg_index *form = index->rd_index;

	return form->indisunique && form->indisready && !form->indisexclusion &&
		   (!form->indimmediate || !td_placement_index_fixes_slice(shell, index));
}

/* Equal for keys that the index finds equal.  Columns with an unusual equality are left out. */
static uint32
hash_key(const TdIndexRow *row)
{
	Relation index = row->index;
	uint64 sum = 0;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		Oid type = getBaseType(TupleDescAttr(RelationGetDescr(index), i)->atttypid);
		TdHasher hasher = td_rowhash_hasher(type, index->rd_indcollation[i]);

		if (!row->isnull[i] &&
			lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf == index->rd_opfamily[i])
			sum += td_rowhash_datum(&hasher, row->values[i]);
	}
	return td_rowhash_finish(sum);
}

static void
count_rows(Search *search, bool waits)
{
	SnapshotData dirty;
	TdRemoteRow found;

	InitDirtySnapshot(dirty);

	TdGather *gather =
		td_gather_begin(search->row->shell, &(TdRowQuery){.source = TD_ROWS_INDEX,
														  .snapshot = &dirty,
														  .index = search->row->index,
														  .keys = search->keys,
														  .nkeys = search->nkeys,
														  .waits = waits});

	search->live = search->undecided = 0;
	while (td_gather_next(gather, true, &found))
		if (TransactionIdIsValid(found.head.wait.xmin) ||
			TransactionIdIsValid(found.head.wait.xmax))
			search->undecided++;
		else
			search->live++;
	td_gather_end(gather);
}

static void
unlock_key(Search *search)
{
	LockRelease(&search->key, ExclusiveLock, false);
	LockRelease(&search->gate, ShareLock, false);
}

/*
 * Returns with the key locked, unless it has a NULL and can conflict with nothing.  If patient,
 * waits, without the lock, until it is certain whether more than `allowed` rows have the key.
 */
static bool
search_key(Search *search, const TdIndexRow *row, int allowed, bool patient)
{
	*search = (Search){.row = row};
	search->nkeys = td_indexkey_of_conflicts(row->index, row->values, row->isnull, search->keys);
	if (search->nkeys == 0)
		return false;

	uint32 hash = hash_key(row);

	for (;;)
	{
		search->gate = td_unique_lock(row->index, TD_LOCK_GATE, 0, ShareLock);
		search->key = td_unique_lock(row->index, TD_LOCK_HASH, hash, ExclusiveLock);
		count_rows(search, false);
		if (!patient || search->live > allowed || search->live + search->undecided <= allowed)
			return true;
		unlock_key(search);
		count_rows(search, true);
	}
}

static void
report_duplicate(const TdIndexRow *row, bool building)
{
	const char *name = RelationGetRelationName(row->index);
	char *key = BuildIndexValueDescription(row->index, unconstify(Datum *, row->values),
										   unconstify(bool *, row->isnull));

	if (building)
		ereport(ERROR,
				(errcode(ERRCODE_UNIQUE_VIOLATION),
				 errmsg("could not create unique index \"%s\"", name),
				 key ? errdetail("Key %s is duplicated.", key) : errdetail("Duplicate keys exist."),
				 errtableconstraint(row->shell, name)));
	ereport(ERROR, (errcode(ERRCODE_UNIQUE_VIOLATION),
					errmsg("duplicate key value violates unique constraint \"%s\"", name),
					key ? errdetail("Key %s already exists.", key) : 0,
					errtableconstraint(row->shell, name)));
}

static void
add_entry(const TdIndexRow *row)
{
	TdPlacement placement = td_placement_get(row->shell, NULL);
	int slice = td_tid_slice(&row->tid);
	StringInfoData request;

	td_rowcall_request(&request, "row.admit", &placement, slice);
	td_rowcall_put_tid(&request, row->tid);
	pq_sendint32(&request, RelationGetRelid(row->index));
	td_rowcall_wait(row->shell,
					td_rowcall_write(&placement, slice, &request, GetCurrentCommandId(true), NULL));
}

bool
td_indexrow_admit(const TdIndexRow *row, IndexUniqueCheck check)
{
	Search search;
	bool locked = search_key(&search, row, 0, check == UNIQUE_CHECK_YES);

	if (check == UNIQUE_CHECK_YES && search.live > 0)
		report_duplicate(row, false);
	add_entry(row);
	if (locked)
		unlock_key(&search);
	return search.live + search.undecided == 0;
}

void
td_indexrow_verify(const TdIndexRow *row, bool building)
{
	Search search;

	if (search_key(&search, row, 1, true))
		unlock_key(&search);
	if (search.live > 1)
		report_duplicate(row, building);
}

void
td_indexrow_await_admissions(Relation index)
{
	LOCKTAG gate = td_unique_lock(index, TD_LOCK_GATE, 0, ExclusiveLock);

	LockRelease(&gate, ExclusiveLock, false);
}
