/*
 * Making, storing and caching layouts.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "commands/sequence.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "varatt.h"

#include "src/catalog/layout.h"
#include "src/catalog/registry.h"

/* The TdLayouts that this backend has read, and the registry that they came from. */
static List *known;
static Oid known_from;

void
td_layout_complete(TdLayout *layout)
{
	memset(layout->sizes, 0, sizeof(layout->sizes));
	for (int cell = 0; cell < TD_LAYOUT_CELLS; cell++)
	{
		int slice = layout->owners[cell];

		if (slice < 1 || slice > TD_MAX_NODES || layout->buddies[slice] > TD_MAX_NODES)
			ereport(ERROR,
					(errcode(ERRCODE_DATA_CORRUPTED), errmsg("layout %d is damaged", layout->id)));
		layout->ranks[cell] = layout->sizes[slice]++;
	}
	layout->nslices = 0;
	for (int slice = 1; slice <= TD_MAX_NODES; slice++)
		if (layout->sizes[slice] > 0)
			layout->slices[layout->nslices++] = slice;
}

bool
td_layout_equals(const TdLayout *a, const TdLayout *b)
{
	return memcmp(a->owners, b->owners, sizeof(a->owners)) == 0 &&
		   memcmp(a->buddies, b->buddies, sizeof(a->buddies)) == 0;
}

bool
td_layout_has_node(const TdLayout *layout, int node, bool as_buddy)
{
	return layout->sizes[node] > 0 ||
		   (as_buddy && memchr(layout->buddies, node, sizeof(layout->buddies)) != NULL);
}

static void
read_bytes(Datum datum, uint8 *into, size_t size)
{
	bytea *bytes = DatumGetByteaPP(datum);

	if (VARSIZE_ANY_EXHDR(bytes) != size)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED), errmsg("a stored layout is damaged")));
	memcpy(into, VARDATA_ANY(bytes), size);
}

static Datum
make_bytes(const uint8 *from, size_t size)
{
	bytea *bytes = palloc(VARHDRSZ + size);

	SET_VARSIZE(bytes, VARHDRSZ + size);
	memcpy(VARDATA(bytes), from, size);
	return PointerGetDatum(bytes);
}

static void
read_row(Relation rel, HeapTuple tuple, TdLayout *layout)
{
	Datum values[3];
	bool nulls[3];

	heap_deform_tuple(tuple, RelationGetDescr(rel), values, nulls);
	layout->id = DatumGetInt32(values[0]);
	read_bytes(values[1], layout->owners, sizeof(layout->owners));
	read_bytes(values[2], layout->buddies, sizeof(layout->buddies));
}

static const TdLayout *
load(int32 id)
{
	Relation rel = table_open(known_from, AccessShareLock);
	TdLayout layout;
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(id));

	SysScanDesc scan = td_registry_scan(rel, NULL, 1, &key);
	HeapTuple tuple = systable_getnext(scan);

	if (tuple == NULL)
		elog(ERROR, "layout %d is missing", id);
	read_row(rel, tuple, &layout);
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	td_layout_complete(&layout);

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	known = lappend(known, memcpy(palloc(sizeof(layout)), &layout, sizeof(layout)));
	MemoryContextSwitchTo(caller);
	return llast(known);
}

/* An extension that is dropped and made again gives out the same ids. */
static void
forget(Datum argument, Oid relid)
{
	if (!OidIsValid(relid) || relid == known_from)
		known_from = InvalidOid;
}

static void
check_registry(void)
{
	static Oid last;

	if (!OidIsValid(last))
		CacheRegisterRelcacheCallback(forget, 0);
	known_from = td_registry_oid("layout_registry");
	if (known_from != last)
		known = NIL;
	last = known_from;
}

const TdLayout *
td_layout_get(int32 id)
{
	ListCell *cell;

	if (!OidIsValid(known_from))
		check_registry();
	foreach(cell, known)
		if (((TdLayout *) lfirst(cell))->id == id)
			return lfirst(cell);
	return load(id);
}

static int32
find_equal(Relation rel, const TdLayout *layout)
{
	SysScanDesc scan = td_registry_scan(rel, NULL, 0, NULL);
	TdLayout other;
	int32 id = 0;

	for (HeapTuple tuple; id == 0 && (tuple = systable_getnext(scan)) != NULL;)
	{
		read_row(rel, tuple, &other);
		if (td_layout_equals(&other, layout))
			id = other.id;
	}
	systable_endscan(scan);
	return id;
}

const TdLayout *
td_layout_store(const TdLayout *layout)
{
	Relation rel = td_registry_open("layout_registry", RowExclusiveLock);
	int32 id = find_equal(rel, layout);

	if (id == 0)
	{
		id = (int32) nextval_internal(td_registry_oid("layout_ids"), false);

		Datum values[] = {Int32GetDatum(id), make_bytes(layout->owners, sizeof(layout->owners)),
						  make_bytes(layout->buddies, sizeof(layout->buddies))};

		td_registry_put(rel, NULL, values, NULL);
		CommandCounterIncrement();
	}
	table_close(rel, NoLock);
	return td_layout_get(id);
}

/* A node without a clique is alone in its own. */
static int
compare_cliques(const TdMember *a, const TdMember *b)
{
	if (a->clique != NULL && b->clique != NULL)
		return strcmp(a->clique, b->clique);
	return a->clique ? -1 : b->clique ? 1 : a->id - b->id;
}

static int
compare_members(const ListCell *a, const ListCell *b)
{
	int order = compare_cliques(lfirst(a), lfirst(b));

	return order ? order : ((TdMember *) lfirst(a))->id - ((TdMember *) lfirst(b))->id;
}

/*
 * With the nodes in a ring, clique by clique, a step as long as the largest clique leaves any.  If
 * that one has more than half of them, its nodes share the others as buddies.
 */
static void
choose_buddies(TdLayout *layout, const List *nodes)
{
	List *ring = NIL;
	int count = list_length(nodes);
	int largest = 0;
	int largest_at = 0;

	for (int i = 0; i < count; i++)
		ring = lappend(ring, (void *) td_member_get(list_nth_int(nodes, i)));
	list_sort(ring, compare_members);
	for (int i = 0, first = 0; i < count; i++)
	{
		if (compare_cliques(list_nth(ring, first), list_nth(ring, i)) != 0)
			first = i;
		if (i - first + 1 > largest)
		{
			largest = i - first + 1;
			largest_at = first;
		}
	}
	for (int i = 0; count > 1 && i < count; i++)
	{
		int buddy = largest == count ? i + 1
					: i < largest	 ? largest + i % (count - largest)
									 : i + largest;
		const TdMember *member = list_nth(ring, (largest_at + i) % count);

		layout->buddies[member->id] =
			((TdMember *) list_nth(ring, (largest_at + buddy) % count))->id;
	}
}

TdLayout *
td_layout_spread(const TdLayout *old, const List *nodes)
{
	TdLayout *layout = palloc0(sizeof(TdLayout));
	int wanted[TD_MAX_NODES + 1] = {0};
	int count = list_length(nodes);
	int next = 0;

	choose_buddies(layout, nodes);
	for (int i = 0; i < count; i++)
		wanted[list_nth_int(nodes, i)] = TD_LAYOUT_CELLS / count + (i < TD_LAYOUT_CELLS % count);
	for (int cell = 0; old != NULL && cell < TD_LAYOUT_CELLS; cell++)
		if (wanted[old->owners[cell]] > 0)
		{
			layout->owners[cell] = old->owners[cell];
			wanted[old->owners[cell]]--;
		}
	for (int cell = 0; cell < TD_LAYOUT_CELLS; cell++)
		if (layout->owners[cell] == 0)
		{
			while (wanted[next] == 0)
				next++;
			layout->owners[cell] = next;
			wanted[next]--;
		}
	td_layout_complete(layout);
	return layout;
}
