/*
 * From a table's position and a checkpoint to the events between them, and all the reasons for
 * which a roll is refused.
 */
#include "postgres.h"

#include "catalog/pg_collation_d.h"
#include "utils/formatting.h"
#include "utils/rel.h"

#include "src/catalog/table.h"
#include "src/commands/journal_access.h"
#include "src/commands/journal_plan.h"

/* Where a table stands, in the numbers of the area that the roll uses. */
typedef struct Standing
{
	TdPosition position;
	int64 event; /* of its last change, or the one that it was rolled or restored to */
	bool is_restored;
} Standing;

static const char *
journal_name(const TdRollRequest *request)
{
	return RelationGetRelationName(request->timeline->journal);
}

static const char *
area_name(const TdRollRequest *request)
{
	return request->area == &request->timeline->restored ? "restored" : "current";
}

static char *
folded(const char *name)
{
	return str_tolower(name, strlen(name), DEFAULT_COLLATION_OID);
}

const TdEvent *
td_roll_find_checkpoint(const TdRollRequest *request, const char *name, const int64 *event)
{
	const TdEvent *found = NULL;
	ListCell *cell;

	if (name == NULL && event == NULL)
		return NULL;
	foreach(cell, request->area->events)
	{
		const TdEvent *each = lfirst(cell);

		if ((!td_event_is(each, TD_EVENT_CHECKPOINT) && !td_event_is(each, TD_EVENT_SAVE)) ||
			(event != NULL && each->number != *event) ||
			(name != NULL && strcmp(folded(each->name), folded(name)) != 0))
			continue;

		/* The checkpoint at the start belongs to the journal before. */
		if (found == NULL || !request->forward || found->number == request->area->start)
			found = each;
	}
	if (found == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("the %s area of journal \"%s\" has no checkpoint%s%s", area_name(request),
						journal_name(request), name != NULL ? psprintf(" \"%s\"", name) : "",
						event != NULL ? psprintf(" of event " INT64_FORMAT, *event) : "")));
	return found;
}

static _Noreturn void
refuse(const TdRollRequest *request, Relation rel, const char *cause, const char *detail)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot roll table \"%s\" %s%s", RelationGetRelationName(rel),
						   request->forward ? "forward" : "back", cause),
					detail != NULL ? errdetail_internal("%s", detail) : 0));
}

static int64
highest(const TdSpans *events)
{
	return events->count > 0 ? events->items[events->count - 1].high : 0;
}

static Standing
find_standing(const TdRollRequest *request, Relation rel)
{
	const TdArea *current = &request->timeline->current;
	int64 key = td_table_get(rel)->journal_key;
	const TdEvent *last = td_timeline_last(current, key, TD_EVENT_IMAGES, TD_EVENT_BARRIER,
										   TD_EVENT_ROLL, TD_EVENT_POSITION, NULL);

	if (last != NULL && td_event_is(last, TD_EVENT_POSITION))
	{
		TdPosition position = td_position_parse(last->detail);

		if (strcmp(position.origin, request->area->origin) == 0)
			return (Standing){position, highest(position.events), true};
	}
	if (current->origin == NULL || strcmp(current->origin, request->area->origin) != 0)
		refuse(request, rel, " with a journal of another origin",
			   "The table must be restored from an archive of the same system as the journal, "
			   "and not have changed since.");

	Standing standing = {td_timeline_position(current, key, PG_INT64_MAX)};

	if (last != NULL)
		standing.event =
			td_event_is(last, TD_EVENT_ROLL) ? strtoi64(last->detail, NULL, 10) : last->number;
	return standing;
}

/* The current area ends, for a table, where the last series of restores or else of rolls began. */
static int64
end_of_current(const TdArea *area, int64 key, bool is_restored)
{
	const char *kind = is_restored ? TD_EVENT_POSITION : TD_EVENT_ROLL;
	int64 end = PG_INT64_MAX;

	for (int i = list_length(area->events) - 1; i >= 0; i--)
	{
		const TdEvent *event = list_nth(area->events, i);

		if (event->table_key != key)
			continue;
		if (!td_event_is(event, kind))
			break;
		end = event->number - 1;
	}
	return end;
}

static void
note_highest(TupleTableSlot *row, void *event)
{
	*(int64 *) event = DatumGetInt64(row->tts_values[0]);
}

static int64
find_target(const TdRollRequest *request, const Standing *standing)
{
	const TdArea *area = request->area;
	int64 key = standing->position.table_key;
	int64 event = area->start;
	ListCell *cell;

	if (request->checkpoint != NULL)
		return request->checkpoint->number;
	if (request->forward && area->end < PG_INT64_MAX)
		return area->end;
	if (request->forward)
	{
		event = end_of_current(area, key, standing->is_restored);
		if (event == PG_INT64_MAX)
			td_journal_query(request->timeline->journal,
							 psprintf("SELECT greatest(max(event), " INT64_FORMAT ") FROM journal "
									  "WHERE NOT restored AND table_key = " INT64_FORMAT,
									  area->start, key),
							 note_highest, &event);
		return event;
	}
	foreach(cell, area->events)
		if (((const TdEvent *) lfirst(cell))->table_key == key &&
			strcmp(((const TdEvent *) lfirst(cell))->detail, TD_BARRIER_BEGIN) == 0)
			event = ((const TdEvent *) lfirst(cell))->number;
	return event;
}

static TdSpans *
events_of(const TdArea *area)
{
	TdSpans *events = td_spans_empty();

	td_spans_add(events, area->start + 1, area->end);
	return events;
}

/* The areas that the roll may read: also the current one, if the restored area came from it. */
static List *
usable_areas(const TdRollRequest *request)
{
	const TdArea *current = &request->timeline->current;
	List *areas = list_make1(unconstify(TdArea *, request->area));

	if (request->area != current && current->origin != NULL &&
		strcmp(current->origin, request->area->origin) == 0)
		areas = lappend(areas, unconstify(TdArea *, current));
	return areas;
}

static void
check_crossing(const TdRollRequest *request, Relation rel, int64 key, const TdSpans *crossed)
{
	const TdSpans *missing = crossed;
	ListCell *area;
	ListCell *cell;

	foreach(area, usable_areas(request))
	{
		missing = td_timeline_minus(missing, events_of(lfirst(area)));
		foreach(cell, ((const TdArea *) lfirst(area))->events)
		{
			const TdEvent *event = lfirst(cell);

			if (event->table_key == key && td_event_is(event, TD_EVENT_BARRIER) &&
				td_spans_overlap(crossed->items, crossed->count, event->number, event->number))
				refuse(request, rel, psprintf(" across %s", event->detail),
					   psprintf("That is event " INT64_FORMAT " of journal \"%s\".", event->number,
								journal_name(request)));
		}
	}
	if (missing->count > 0)
		refuse(request, rel, " across a gap in its journal",
			   psprintf("It needs the events from " INT64_FORMAT ", which the %s area of journal "
						"\"%s\" lacks; that area begins after event " INT64_FORMAT ".",
						missing->items[0].low, area_name(request), journal_name(request),
						request->area->start));
}

TdRollPlan
td_roll_plan(const TdRollRequest *request, Relation rel)
{
	Standing standing = find_standing(request, rel);
	int64 key = standing.position.table_key;
	TdRollPlan plan = {find_target(request, &standing), .replays = standing.is_restored};

	/* A position is the owner's word, so it must not open the images of other tables. */
	if (key != td_table_get(rel)->journal_key &&
		!td_journal_permits(RelationGetRelid(request->timeline->journal), "RS"))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied for journal %s", journal_name(request)),
						errdetail("Table \"%s\" is a copy of another table.",
								  RelationGetRelationName(rel))));
	plan.target = td_timeline_position(request->area, key, plan.event);
	plan.undone = td_timeline_minus(standing.position.events, plan.target.events);
	plan.redone = td_timeline_minus(plan.target.events, standing.position.events);
	plan.restored =
		request->area == &request->timeline->restored ? events_of(request->area) : td_spans_empty();
	if (request->forward && standing.event > plan.event)
	{
		if (plan.redone->count > 0)
			refuse(request, rel, ", as it has changed since it was restored", NULL);
		if (request->checkpoint != NULL)
			refuse(request, rel, " to a checkpoint that it has passed", NULL);
		plan.needless = true;
		return plan;
	}
	if (standing.is_restored && plan.redone->count > 0 && td_table_get(rel)->after_journal == NULL)
		refuse(request, rel, " to a state after the one that it was restored to",
			   "That takes an after journal.");
	if ((plan.redone->count > 0 && plan.redone->items[0].low < 0) ||
		(plan.undone->count > 0 && plan.undone->items[0].low < 0))
		refuse(request, rel, " across its restore from elsewhere", NULL);
	check_crossing(request, rel, key, plan.redone);
	check_crossing(request, rel, key, plan.undone);
	return plan;
}
