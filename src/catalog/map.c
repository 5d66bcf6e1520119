/*
 * Maps by name, the default map, and the AMPs of a layout.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"

#include "src/catalog/catalog.h"
#include "src/catalog/map.h"
#include "src/catalog/registry.h"

PG_FUNCTION_INFO_V1(td_sql_default_map);

static const TdMap local_map = {TD_LOCAL_MAP};
static char *default_name;

static void *
build_map(const Datum *values, const bool *nulls)
{
	TdMap *map = palloc0(sizeof(TdMap));

	map->number = DatumGetInt32(values[0]);
	map->name = psprintf("td_map%d", map->number);
	map->layout = nulls[1] ? NULL : td_layout_get(DatumGetInt32(values[1]));
	return map;
}

static TdRegistryCache maps = {"map_registry", build_map};

void
td_map_init(void)
{
	DefineCustomStringVariable("tdext.default_map", "The map of new tables that name none.",
							   "Empty means the newest contiguous map.", &default_name, "",
							   PGC_USERSET, 0, NULL, NULL, NULL);
}

List *
td_map_list(void)
{
	return td_registry_cached(&maps);
}

const TdMap *
td_map_find_contiguous(const char *name)
{
	ListCell *cell;

	foreach(cell, td_map_list())
		if (pg_strcasecmp(((TdMap *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return pg_strcasecmp(name, TD_LOCAL_MAP) == 0 ? td_map_local() : NULL;
}

const TdMap *
td_map_find(const char *name)
{
	const TdMap *map = td_map_find_contiguous(name);

	return map ? map : td_map_find_sparse(name);
}

bool
td_map_is_drained(int node)
{
	bool in_some = false;
	bool in_last = false;
	ListCell *cell;

	foreach(cell, td_map_list())
	{
		const TdLayout *layout = ((const TdMap *) lfirst(cell))->layout;

		in_last = layout != NULL && layout->sizes[node] > 0;
		in_some |= in_last;
	}
	return in_some && !in_last;
}

const TdMap *
td_map_lookup(const char *name)
{
	const TdMap *map = td_map_find(name);

	if (map == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("map \"%s\" does not exist", name),
				 errhint("The view tdext.maps lists the maps.")));
	return map;
}

const TdMap *
td_map_default(void)
{
	return default_name[0] ? td_map_lookup(default_name) : llast(td_map_list());
}

const TdMap *
td_map_local(void)
{
	ListCell *cell;

	foreach(cell, td_map_list())
		if (((TdMap *) lfirst(cell))->layout == NULL)
			return lfirst(cell);
	return &local_map;
}

void
td_map_lock_for_use(void)
{
	LockRelationOid(td_registry_oid(maps.name), RowShareLock);
}

void
td_map_lock_for_change(void)
{
	LockRelationOid(td_registry_oid(maps.name), ExclusiveLock);
}

static void
write_map(int number, const TdLayout *layout, bool remove)
{
	Relation rel = td_registry_open(maps.name, RowExclusiveLock);
	Datum values[] = {Int32GetDatum(number), Int32GetDatum(layout ? layout->id : 0)};
	bool nulls[] = {false, layout == NULL};
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT4EQ, values[0]);
	td_registry_replace(td_registry_scan(rel, NULL, 1, &key), remove ? NULL : values, nulls);
	td_registry_changed(rel);
	table_close(rel, NoLock);
}

void
td_map_store(int number, const TdLayout *layout)
{
	write_map(number, layout, false);
}

void
td_map_remove(int number)
{
	write_map(number, NULL, true);
}

int
td_map_amp_count(const TdLayout *layout)
{
	return TD_NODE_AMPS * (layout ? layout->nslices : 1);
}

static int
first_amp(const TdLayout *layout, int slice)
{
	const uint8 *place = memchr(layout->slices, slice, layout->nslices);

	return (int) (place - layout->slices) * TD_NODE_AMPS;
}

int
td_map_amp(const TdLayout *layout, int32 bucket)
{
	if (layout == NULL)
		return bucket / (TD_BUCKET_COUNT / TD_NODE_AMPS);

	int cell = bucket / TD_CELL_BUCKETS;
	int slice = layout->owners[cell];
	int64 rank = (int64) layout->ranks[cell] * TD_CELL_BUCKETS + bucket % TD_CELL_BUCKETS;

	return first_amp(layout, slice) +
		   (int) (rank * TD_NODE_AMPS / ((int64) layout->sizes[slice] * TD_CELL_BUCKETS));
}

/* Without a second node it is an AMP of the same one, which holds no copy. */
int
td_map_fallback_amp(const TdLayout *layout, int amp)
{
	int buddy = layout ? layout->buddies[layout->slices[amp / TD_NODE_AMPS]] : 0;

	if (buddy == 0 || layout->sizes[buddy] == 0)
		return amp ^ (TD_NODE_AMPS / 2);
	return first_amp(layout, buddy) + amp % TD_NODE_AMPS;
}

Datum
td_sql_default_map(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(td_map_default()->name));
}
