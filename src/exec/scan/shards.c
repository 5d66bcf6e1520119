/*
 * The scan of a node that serves several slices of a table, or none: a table scan of each shard,
 * with their morsels end to end.
 */
#include "postgres.h"

#include "src/exec/methods.h"

typedef struct Shard
{
	void *shared;
	int64 first_morsel;
	int64 end_morsel;
} Shard;

typedef struct ShardScan
{
	TdSite *site;
	int count;
	void *current;
	void *scans[FLEXIBLE_ARRAY_MEMBER]; /* each is opened when first needed */
} ShardScan;

static int
count_shards(const TdSite *site)
{
	return list_length(((const TdTableScan *) site->node)->shards);
}

static TdSite *
site_of_shard(const TdSite *site, int index, void *shared)
{
	TdSite *own = palloc(sizeof(TdSite));
	TdTableScan *scan = palloc(sizeof(TdTableScan));

	*scan = *(const TdTableScan *) site->node;
	scan->shards = list_make1_oid(list_nth_oid(scan->shards, index));
	scan->slices = list_make1_int(list_nth_int(scan->slices, index));
	*own = *site;
	own->node = &scan->base;
	own->shared = shared;
	return own;
}

static int64
prepare_shards(TdSite *site)
{
	Shard *shards = td_memory_alloc_small(site->memory, count_shards(site) * sizeof(Shard));
	int64 morsels = 0;

	for (int i = 0; i < count_shards(site); i++)
	{
		TdSite *own = site_of_shard(site, i, NULL);
		int64 more = td_table_scan_methods.prepare(own);

		shards[i] = (Shard){own->shared, morsels, morsels + more};
		morsels += more;
	}
	site->shared = shards;
	return morsels;
}

static void *
open_shards(TdSite *site)
{
	ShardScan *scan = palloc0(offsetof(ShardScan, scans) + count_shards(site) * sizeof(void *));

	scan->site = site;
	scan->count = count_shards(site);
	return scan;
}

static void
begin_morsel(void *local, int64 morsel)
{
	ShardScan *scan = local;
	const Shard *shards = scan->site->shared;
	int i = 0;

	while (morsel >= shards[i].end_morsel)
		i++;
	if (scan->scans[i] == NULL)
		scan->scans[i] = td_table_scan_methods.open(site_of_shard(scan->site, i, shards[i].shared));
	scan->current = scan->scans[i];
	td_table_scan_methods.begin_morsel(scan->current, morsel - shards[i].first_morsel);
}

static const TdBatch *
next_batch(void *local)
{
	return td_table_scan_methods.next(((ShardScan *) local)->current);
}

static void
count_scans(void *local, TdScanStats *stats)
{
	ShardScan *scan = local;

	for (int i = 0; i < scan->count; i++)
		if (scan->scans[i] != NULL)
			td_table_scan_methods.count(scan->scans[i], stats);
}

static void
close_scans(void *local)
{
	ShardScan *scan = local;

	for (int i = 0; i < scan->count; i++)
		if (scan->scans[i] != NULL)
			td_table_scan_methods.close(scan->scans[i]);
}

const TdSourceMethods td_shards_scan_methods = {
	.prepare = prepare_shards,
	.open = open_shards,
	.begin_morsel = begin_morsel,
	.next = next_batch,
	.count = count_scans,
	.close = close_scans,
};
