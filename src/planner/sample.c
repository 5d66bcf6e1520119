/*
 * Statistics for the columns of tdext tables that have never been analyzed.
 *
 * Users query a table as soon as they have loaded it, and a join order chosen blind can be a
 * hundred times too slow.  So a few thousand values go through ANALYZE's own arithmetic.  A backend
 * keeps the result until the table is altered or its size changes markedly.  The sample of a
 * distributed table comes from all its slices in equal parts.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "commands/vacuum.h"
#include "common/pg_prng.h"
#include "libpq/pqformat.h"
#include "optimizer/plancat.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "src/bynet/service.h"
#include "src/catalog/placement.h"
#include "src/catalog/retired.h"
#include "src/catalog/portable.h"
#include "src/catalog/shard.h"
#include "src/compat/planner.h"
#include "src/planner/sample.h"
#include "src/store/column.h"
#include "src/store/reader.h"
#include "src/txn/remote.h"

#define SAMPLE_ROWS 3072
#define SAMPLE_CONTAINERS 48
#define STATISTICS_TARGET 50
#define STALE_RATIO 1.25

#define SERVICE "planner.sample"

/* ANALYZE does not look at longer values either. */
#define MAX_VALUE_BYTES 1100

typedef struct Sample
{
	VacAttrStats stats; /* first, so that fetch_value() can find the rest */
	int wanted;
	int count;
	Datum values[SAMPLE_ROWS];
	bool nulls[SAMPLE_ROWS];
} Sample;

typedef struct CacheKey
{
	Oid relid;
	int attno;
} CacheKey;

typedef struct CacheEntry
{
	CacheKey key;
	double rows;
	HeapTuple tuple;
} CacheEntry;

static HTAB *cache;

static void
forget_table(Datum argument, Oid relid)
{
	HASH_SEQ_STATUS status;
	CacheEntry *entry;

	hash_seq_init(&status, cache);
	while ((entry = hash_seq_search(&status)) != NULL)
	{
		if (OidIsValid(relid) && entry->key.relid != relid)
			continue;
		heap_freetuple(entry->tuple);
		hash_search(cache, &entry->key, HASH_REMOVE, NULL);
	}
}

static void
add_value(Sample *sample, Datum value, bool isnull)
{
	const FormData_pg_type *type = sample->stats.attrtype;

	if (!isnull && type->typlen == -1 && toast_raw_datum_size(value) > MAX_VALUE_BYTES)
		return;
	sample->values[sample->count] = isnull ? 0 : datumCopy(value, type->typbyval, type->typlen);
	sample->nulls[sample->count++] = isnull;
}

/* One row at random from each of `wanted` equal stretches.  Deleted rows are not told apart. */
static void
sample_container(Sample *sample, Relation table, TdEntry *entry, uint32 wanted)
{
	uint32 rows = entry->summary.rows;
	uint16 *selection = palloc(sizeof(uint16) * wanted);
	Datum *values = palloc(sizeof(Datum) * wanted);
	bool *nulls = palloc(sizeof(bool) * wanted);
	TdReader *reader = td_reader_open(table, entry);
	TdColumn *column =
		td_column_open(td_reader_container(reader), (AttrNumber) sample->stats.tupattnum);
	pg_prng_state random;

	pg_prng_seed(&random, entry->id);
	for (uint64 i = 0; i < wanted; i++)
		selection[i] =
			(uint16) pg_prng_uint64_range(&random, i * rows / wanted, (i + 1) * rows / wanted - 1);
	td_column_nulls(column, (TdRows){0, wanted, selection}, nulls);
	td_column_datums(column, (TdRows){0, wanted, selection}, values);
	for (uint32 i = 0; i < wanted; i++)
		add_value(sample, values[i], nulls[i]);
	td_reader_close(reader);
}

/* One of `count` entries that are evenly spread over the list. */
static TdEntry *
spread_entry(const TdEntryList *list, int64 index, int count)
{
	return list->entries[index * list->count / count];
}

/* Returns false, having sampled nothing, if most rows are in the delta. */
static bool
sample_containers(Sample *sample, Relation table, double table_rows)
{
	TdEntryList list = td_directory_list(table, GetActiveSnapshot());
	int count = Min(list.count, SAMPLE_CONTAINERS);
	double packed_rows = 0, chosen_rows = 0;

	for (int i = 0; i < list.count; i++)
		packed_rows += list.entries[i]->summary.rows;
	if (packed_rows < table_rows / 2)
		return false;
	for (int64 i = 0; i < count; i++)
		chosen_rows += spread_entry(&list, i, count)->summary.rows;
	for (int64 i = 0; i < count; i++)
	{
		TdEntry *entry = spread_entry(&list, i, count);
		uint32 wanted = (uint32) (entry->summary.rows * Min(1, sample->wanted / chosen_rows));

		if (wanted > 0)
			sample_container(sample, table, entry,
							 Min(wanted, (uint32) (sample->wanted - sample->count)));
	}
	return true;
}

static void
sample_first_rows(Sample *sample, Relation table)
{
	TupleTableSlot *slot = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);

	for (int i = 0; i < sample->wanted && table_scan_getnextslot(scan, ForwardScanDirection, slot);
		 i++)
	{
		bool isnull;
		Datum value = slot_getattr(slot, sample->stats.tupattnum, &isnull);

		add_value(sample, value, isnull);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
}

static Datum
fetch_value(VacAttrStatsP stats, int row, bool *isnull)
{
	*isnull = ((Sample *) stats)->nulls[row];
	return ((Sample *) stats)->values[row];
}

static void
describe_column(VacAttrStats *stats, Form_pg_attribute attribute)
{
	HeapTuple type = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(attribute->atttypid));

	if (!HeapTupleIsValid(type))
		elog(ERROR, "cache lookup failed for type %u", attribute->atttypid);
	stats->attrtypid = attribute->atttypid;
	stats->attrtypmod = attribute->atttypmod;
	stats->attrcollid = attribute->attcollation;
	stats->attrtype = (Form_pg_type) GETSTRUCT(type);
	stats->anl_context = CurrentMemoryContext;
	stats->tupattnum = attribute->attnum;
	td_compat_set_statistics_target(stats, attribute, STATISTICS_TARGET);
	std_typanalyze(stats);
}

static Sample *
create_sample(Relation table, AttrNumber attno, int wanted)
{
	Sample *sample = palloc0(sizeof(Sample));

	sample->wanted = wanted;
	describe_column(&sample->stats, TupleDescAttr(RelationGetDescr(table), attno - 1));
	return sample;
}

static void
sample_table(Sample *sample, Relation table, double rows)
{
	if (!sample_containers(sample, table, rows))
		sample_first_rows(sample, table);
}

/* The request names a shard, a column, its type and a number of values.  The reply has values. */
static void
serve_sample(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), AccessShareLock);
	int attno = (int) pq_getmsgint(request, sizeof(int16));
	Oid type_id = td_portable_get_type(request);
	int wanted = (int) pq_getmsgint(request, sizeof(int16));
	BlockNumber pages;
	double rows, visible;

	if (attno < 1 || attno > RelationGetNumberOfAttributes(shard) || wanted > SAMPLE_ROWS ||
		TupleDescAttr(RelationGetDescr(shard), attno - 1)->atttypid != type_id)
		td_portable_reject("The shard has no such column to sample.");

	Sample *sample = create_sample(shard, (AttrNumber) attno, wanted);
	TdPortableType type = td_portable_type(type_id);

	estimate_rel_size(shard, NULL, &pages, &rows, &visible);
	sample_table(sample, shard, rows);
	table_close(shard, NoLock);
	for (int i = 0; i < sample->count; i++)
	{
		pq_sendbyte(reply, sample->nulls[i]);
		if (!sample->nulls[i])
			td_portable_put_datum(reply, &type, sample->values[i]);
	}
}

static void
sample_shards(Sample *sample, const TdPlacement *placement)
{
	const TdLayout *layout = placement->layout;
	Snapshot snapshot = GetActiveSnapshot();
	TdPortableType type = td_portable_type(sample->stats.attrtypid);
	List *calls = NIL;
	ListCell *cell;

	for (int i = 0; i < layout->nslices; i++)
	{
		StringInfo request = makeStringInfo();

		td_service_request(request, SERVICE);
		td_shard_put(request, placement->storage, layout->slices[i]);
		pq_sendint16(request, (uint16) sample->stats.tupattnum);
		td_portable_put_type(request, sample->stats.attrtypid);
		pq_sendint16(request, (uint16) (sample->wanted / layout->nslices));
		calls =
			lappend(calls, td_remote_call(td_placement_server(placement, layout->slices[i], NULL),
										  request, (TdRemoteAccess){.snapshot = snapshot}));
	}
	foreach(cell, td_call_wait_all(calls))
	{
		StringInfo reply = lfirst(cell);

		while (reply->cursor < reply->len && sample->count < sample->wanted)
		{
			bool isnull = pq_getmsgbyte(reply) != 0;

			add_value(sample, isnull ? 0 : td_portable_get_datum(reply, &type), isnull);
		}
	}
}

static Datum
make_numbers(const float4 *numbers, int count)
{
	Datum *datums = palloc(sizeof(Datum) * count);

	for (int i = 0; i < count; i++)
		datums[i] = Float4GetDatum(numbers[i]);
	return PointerGetDatum(
		construct_array(datums, count, FLOAT4OID, sizeof(float4), true, TYPALIGN_INT));
}

static HeapTuple
make_tuple(const VacAttrStats *stats, TupleDesc descriptor)
{
	const FormData_pg_type *type = stats->attrtype;
	Datum values[Natts_pg_statistic] = {0};
	bool nulls[Natts_pg_statistic] = {0};

	values[Anum_pg_statistic_stanullfrac - 1] = Float4GetDatum(stats->stanullfrac);
	values[Anum_pg_statistic_stawidth - 1] = Int32GetDatum(stats->stawidth);
	values[Anum_pg_statistic_stadistinct - 1] = Float4GetDatum(stats->stadistinct);
	for (int i = 0; i < STATISTIC_NUM_SLOTS; i++)
	{
		values[Anum_pg_statistic_stakind1 - 1 + i] = Int16GetDatum(stats->stakind[i]);
		values[Anum_pg_statistic_staop1 - 1 + i] = ObjectIdGetDatum(stats->staop[i]);
		values[Anum_pg_statistic_stacoll1 - 1 + i] = ObjectIdGetDatum(stats->stacoll[i]);
		nulls[Anum_pg_statistic_stanumbers1 - 1 + i] = stats->numnumbers[i] == 0;
		nulls[Anum_pg_statistic_stavalues1 - 1 + i] = stats->numvalues[i] == 0;
		if (stats->numnumbers[i] > 0)
			values[Anum_pg_statistic_stanumbers1 - 1 + i] =
				make_numbers(stats->stanumbers[i], stats->numnumbers[i]);
		if (stats->numvalues[i] > 0)
			values[Anum_pg_statistic_stavalues1 - 1 + i] =
				PointerGetDatum(construct_array(stats->stavalues[i], stats->numvalues[i], type->oid,
												type->typlen, type->typbyval, type->typalign));
	}
	return heap_form_tuple(descriptor, values, nulls);
}

static HeapTuple
analyze_column(Oid relid, AttrNumber attno, double rows)
{
	Relation table = table_open(relid, NoLock);
	Sample *sample = create_sample(table, attno, SAMPLE_ROWS);
	bool has_moved =
		td_member_list() != NIL && !IsInParallelMode() && td_retired_list(relid) != NIL;

	/* Planning began before the table was locked, and so perhaps before its move. */
	if (has_moved)
		PushActiveSnapshot(GetLatestSnapshot());

	TdPlacement placement = td_placement_get(table, GetActiveSnapshot());

	if (placement.layout != NULL)
		sample_shards(sample, &placement);
	else
		sample_table(sample, table, rows);
	if (has_moved)
		PopActiveSnapshot();
	table_close(table, NoLock);
	if (sample->count == 0)
		return NULL;
	sample->stats.compute_stats(&sample->stats, fetch_value, sample->count,
								Max(rows, sample->count));
	if (!sample->stats.stats_valid)
		return NULL;

	Relation catalog = table_open(StatisticRelationId, AccessShareLock);
	HeapTuple tuple = make_tuple(&sample->stats, RelationGetDescr(catalog));

	table_close(catalog, AccessShareLock);
	return tuple;
}

static void
remember(const CacheKey *key, HeapTuple tuple, double rows)
{
	MemoryContext caller = MemoryContextSwitchTo(CacheMemoryContext);
	HeapTuple copy = heap_copytuple(tuple);
	bool found;
	CacheEntry *entry = hash_search(cache, key, HASH_ENTER, &found);

	if (found)
		heap_freetuple(entry->tuple);
	entry->tuple = copy;
	entry->rows = rows;
	MemoryContextSwitchTo(caller);
}

HeapTuple
td_sample_statistics(Oid relid, AttrNumber attno, double rows)
{
	CacheKey key = {relid, attno};

	if (cache == NULL)
	{
		HASHCTL control = {.keysize = sizeof(CacheKey), .entrysize = sizeof(CacheEntry)};

		cache = hash_create("tdext sampled statistics", 64, &control, HASH_ELEM | HASH_BLOBS);
		CacheRegisterRelcacheCallback(forget_table, 0);
	}

	const CacheEntry *entry = hash_search(cache, &key, HASH_FIND, NULL);

	if (entry != NULL && rows < entry->rows * STALE_RATIO && entry->rows < rows * STALE_RATIO)
		return heap_copytuple(entry->tuple);

	/* Under SERIALIZABLE a sample would count as a read of the whole table. */
	if (!ActiveSnapshotSet() || IsolationIsSerializable())
		return NULL;

	MemoryContext work =
		AllocSetContextCreate(CurrentMemoryContext, "tdext sample", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);
	HeapTuple tuple = analyze_column(relid, attno, rows);

	MemoryContextSwitchTo(caller);
	if (tuple != NULL)
	{
		remember(&key, tuple, rows);
		tuple = heap_copytuple(tuple);
	}
	MemoryContextDelete(work);
	return tuple;
}

void
td_sample_init(void)
{
	td_service_register(SERVICE, serve_sample);
}
