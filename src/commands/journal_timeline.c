/*
 * Reading the events of a journal, and working out positions.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "src/commands/journal_access.h"
#include "src/commands/journal_timeline.h"

#define POSITION_VERSION "1"
#define ORIGIN_LENGTH 36

typedef struct Reading
{
	TdTimeline *timeline;
	MemoryContext context;
} Reading;

static const char *
text_of(const TupleTableSlot *row, int column)
{
	return row->tts_isnull[column] ? "" : TextDatumGetCString(row->tts_values[column]);
}

static void
add_event(TupleTableSlot *row, void *arg)
{
	Reading *reading = arg;
	TdTimeline *timeline = reading->timeline;
	TdArea *area = DatumGetBool(row->tts_values[5]) ? &timeline->restored : &timeline->current;
	MemoryContext caller = MemoryContextSwitchTo(reading->context);
	TdEvent *event = palloc(sizeof(TdEvent));

	*event = (TdEvent){DatumGetInt64(row->tts_values[0]), text_of(row, 1),
					   row->tts_isnull[2] ? 0 : DatumGetInt64(row->tts_values[2]), text_of(row, 3),
					   text_of(row, 4)};
	area->events = lappend(area->events, event);
	MemoryContextSwitchTo(caller);
	if (td_event_is(event, TD_EVENT_START))
	{
		if (area->origin != NULL)
			ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
							errmsg("journal \"%s\" holds the rows of two journals",
								   RelationGetRelationName(timeline->journal))));
		area->origin = event->detail;
		area->start = event->number;
	}
	if (td_event_is(event, TD_EVENT_START) || td_event_is(event, TD_EVENT_SAVE))
		area->saved = event->number;
}

TdTimeline *
td_timeline_read(Relation journal)
{
	Reading reading = {palloc0(sizeof(TdTimeline)), CurrentMemoryContext};
	TdTimeline *timeline = reading.timeline;

	timeline->journal = journal;
	td_journal_query(
		journal,
		"SELECT event, kind, table_key, name, detail, restored FROM journal WHERE kind <> 'images' "
		"UNION ALL SELECT max(event), 'images', table_key, NULL, NULL, false FROM journal j "
		"WHERE kind = 'images' AND NOT restored AND NOT EXISTS "
		"(SELECT FROM journal WHERE kind = 'roll' AND NOT restored AND event = j.event) "
		"GROUP BY table_key ORDER BY 1",
		add_event, &reading);
	timeline->current.end = PG_INT64_MAX;
	timeline->restored.end = timeline->restored.saved;
	return timeline;
}

const TdEvent *
td_timeline_last(const TdArea *area, int64 table_key, ...)
{
	for (int i = list_length(area->events) - 1; i >= 0; i--)
	{
		const TdEvent *event = list_nth(area->events, i);
		const char *kind;
		va_list kinds;

		if (event->table_key != table_key)
			continue;
		va_start(kinds, table_key);
		do
			kind = va_arg(kinds, const char *);
		while (kind != NULL && !td_event_is(event, kind));
		va_end(kinds);
		if (kind != NULL)
			return event;
	}
	return NULL;
}

TdPosition
td_timeline_position(const TdArea *area, int64 table_key, int64 event)
{
	TdPosition position = {area->origin, table_key, td_spans_empty()};
	const TdEvent *restore = NULL;
	ListCell *cell;

	foreach(cell, area->events)
	{
		const TdEvent *each = lfirst(cell);

		if (each->table_key == table_key && each->number <= event &&
			td_event_is(each, TD_EVENT_POSITION))
			restore = each;
	}
	if (restore != NULL)
	{
		TdPosition base = td_position_parse(restore->detail);

		/* A state from elsewhere counts as one event that has no images. */
		if (base.table_key == table_key && strcmp(base.origin, area->origin) == 0)
			position.events = base.events;
		else
			td_spans_add(position.events, -restore->number, -restore->number);
	}
	td_spans_add(position.events, restore != NULL ? restore->number + 1 : 1, event);
	td_spans_normalize(position.events);
	return position;
}

TdSpans *
td_timeline_minus(const TdSpans *a, const TdSpans *b)
{
	TdSpans *rest = td_spans_empty();
	int next = 0;

	for (int i = 0; i < a->count; i++)
	{
		TdSpan span = a->items[i];
		bool covered = false;

		while (next < b->count && b->items[next].high < span.low)
			next++;
		for (int j = next; j < b->count && b->items[j].low <= span.high && !covered; j++)
		{
			if (b->items[j].low > span.low)
				td_spans_add(rest, span.low, b->items[j].low - 1);
			covered = b->items[j].high >= span.high;
			if (!covered)
				span.low = b->items[j].high + 1;
		}
		if (!covered)
			td_spans_add(rest, span.low, span.high);
	}
	return rest;
}

char *
td_position_text(TdPosition position)
{
	StringInfo text = makeStringInfo();

	appendStringInfo(text, POSITION_VERSION " %s " INT64_FORMAT, position.origin,
					 position.table_key);
	for (int i = 0; i < position.events->count; i++)
		appendStringInfo(text, " " INT64_FORMAT ":" INT64_FORMAT, position.events->items[i].low,
						 position.events->items[i].high);
	return text->data;
}

/* Reads the separator and a number that leaves room for arithmetic. */
static bool
take_number(const char **text, char separator, int64 *number)
{
	char *end;

	if (**text != separator)
		return false;
	*number = strtoi64(*text + 1, &end, 10);

	bool valid = end > *text + 1 && *number > PG_INT64_MIN + 1 && *number < PG_INT64_MAX - 1;

	*text = end;
	return valid;
}

TdPosition
td_position_parse(const char *text)
{
	Size prefix = strlen(POSITION_VERSION " ");
	TdPosition position = {.events = td_spans_empty()};
	bool valid =
		strncmp(text, POSITION_VERSION " ", prefix) == 0 && strlen(text) > prefix + ORIGIN_LENGTH;

	if (valid)
	{
		position.origin = pnstrdup(text + prefix, ORIGIN_LENGTH);
		text += prefix + ORIGIN_LENGTH;
		valid = take_number(&text, ' ', &position.table_key);
	}
	while (valid && *text != '\0')
	{
		TdSpan span = {0};

		valid = take_number(&text, ' ', &span.low) && take_number(&text, ':', &span.high);
		td_spans_add(position.events, span.low, span.high);
	}
	if (!valid)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("a position in a journal is malformed, or of an unknown version")));
	td_spans_normalize(position.events);
	return position;
}
