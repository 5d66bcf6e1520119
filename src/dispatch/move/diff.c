/*
 * Compares two snapshots of a table, place by place.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "src/store/cursor.h"
#include "src/store/delta.h"
#include "src/store/visibility.h"
#include "src/dispatch/move/diff.h"

typedef struct Walk
{
	Relation rel;
	const TdDiff *diff;
	TdCursor *cursor;
	TdValues row;
	MemoryContext row_context;
	uint64 found;
} Walk;

static void
visit_row(const Walk *walk, TdImageKind kind, TdValues row)
{
	MemoryContext caller = MemoryContextSwitchTo(walk->row_context);

	walk->diff->visit(&(TdRowChange){kind, .before = row, .after = row}, walk->diff->argument);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(walk->row_context);
}

static void
compare_delta(Walk *walk, TdImageKind kind, Snapshot seeing, Snapshot other)
{
	TdDeltaScan *scan = td_delta_begin(walk->rel, seeing);

	for (TupleTableSlot *slot; (slot = td_delta_next(scan)) != NULL;)
	{
		CHECK_FOR_INTERRUPTS();
		if (other != NULL && table_tuple_satisfies_snapshot(walk->rel, slot, other))
			continue;
		walk->found++;
		if (walk->diff->visit == NULL)
			continue;
		slot_getallattrs(slot);
		visit_row(walk, kind, (TdValues){slot->tts_values, slot->tts_isnull});
	}
	td_delta_end(scan);
}

/* The rows that are in the first set and not in the second. */
static void
visit_packed(Walk *walk, TdEntry *entry, TdImageKind kind, const uint64 *seen, const uint64 *other)
{
	uint64 rows[TD_CONTAINER_WORDS];

	for (int i = 0; i < TD_CONTAINER_WORDS; i++)
		rows[i] = seen[i] & ~other[i];

	uint64 count = pg_popcount((const char *) rows, sizeof(rows));

	walk->found += count;
	if (count == 0 || walk->diff->visit == NULL)
		return;
	if (kind == TD_IMAGE_INSERT && walk->diff->take != NULL &&
		walk->diff->take(entry, rows, walk->diff->argument))
		return;
	if (!td_cursor_open(walk->cursor, walk->rel, entry))
		elog(ERROR, "container %u of table \"%s\" has vanished", entry->id,
			 RelationGetRelationName(walk->rel));
	memcpy(walk->cursor->wanted, rows, sizeof(rows));
	while (td_cursor_step(walk->cursor, true))
	{
		CHECK_FOR_INTERRUPTS();
		td_cursor_values(walk->cursor, walk->row.values, walk->row.nulls);
		visit_row(walk, kind, walk->row);
	}
}

/* One of the entries is NULL if its snapshot does not see the container. */
static void
compare_container(Walk *walk, TdEntry *old, TdEntry *new)
{
	uint64 before[TD_CONTAINER_WORDS] = {0};
	uint64 after[TD_CONTAINER_WORDS] = {0};

	CHECK_FOR_INTERRUPTS();
	if (old != NULL)
		(void) td_visibility_live(walk->rel, old, walk->diff->before, before);
	if (new != NULL)
		(void) td_visibility_live(walk->rel, new, walk->diff->after, after);
	visit_packed(walk, old, TD_IMAGE_DELETE, before, after);
	visit_packed(walk, new, TD_IMAGE_INSERT, after, before);
}

static uint32
id_at(TdEntryList list, int place)
{
	return place < list.count ? list.entries[place]->id : PG_UINT32_MAX;
}

/* Returns where to go on, or 0. */
static uint32
compare_containers(Walk *walk)
{
	const TdDiff *diff = walk->diff;
	TdEntryList old = diff->before ? td_directory_list(walk->rel, diff->before) : (TdEntryList){0};
	TdEntryList new = td_directory_list(walk->rel, diff->after);

	for (int i = 0, j = 0; i < old.count || j < new.count;)
	{
		uint32 id = Min(id_at(old, i), id_at(new, j));
		TdEntry *was = id_at(old, i) == id ? old.entries[i++] : NULL;
		TdEntry *is = id_at(new, j) == id ? new.entries[j++] : NULL;

		if (id < diff->next)
			continue;
		compare_container(walk, was, is);
		if (diff->portion > 0 && walk->found >= diff->portion)
			return id + 1;
	}
	return 0;
}

uint64
td_diff_run(Relation rel, TdDiff *diff)
{
	int columns = RelationGetNumberOfAttributes(rel);
	Walk walk = {rel,
				 diff,
				 td_cursor_create(RelationGetDescr(rel)),
				 {palloc(columns * sizeof(Datum)), palloc(columns * sizeof(bool))},
				 AllocSetContextCreate(CurrentMemoryContext, "tdext diff", ALLOCSET_DEFAULT_SIZES)};

	if (diff->before != NULL)
		compare_delta(&walk, TD_IMAGE_DELETE, diff->before, diff->after);
	if (diff->next == 0)
		compare_delta(&walk, TD_IMAGE_INSERT, diff->after, diff->before);
	diff->next = compare_containers(&walk);
	td_cursor_free(walk.cursor);
	MemoryContextDelete(walk.row_context);
	return walk.found;
}
