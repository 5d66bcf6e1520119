/*
 * The events of a journal, and which of them lie between two states of a table.
 * src/journal/README.md explains positions.
 */
#ifndef TD_COMMANDS_JOURNAL_TIMELINE_H
#define TD_COMMANDS_JOURNAL_TIMELINE_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "src/catalog/spans.h"

/* A row of a journal that holds no images, or the last change of a table. */
typedef struct TdEvent
{
	int64 number;
	const char *kind;
	int64 table_key;
	const char *name;
	const char *detail;
} TdEvent;

/* The current or the restored area.  It has the images of the events after start, up to end. */
typedef struct TdArea
{
	const char *origin; /* of the journal that wrote it; NULL if the area is empty */
	int64 start;
	int64 saved; /* the last checkpoint with SAVE; no less than start */
	int64 end;
	List *events; /* of TdEvent, in order */
} TdArea;

typedef struct TdTimeline
{
	Relation journal;
	TdArea current;
	TdArea restored;
} TdTimeline;

/* A state of a table: the sum of the images that have this key and one of these events. */
typedef struct TdPosition
{
	const char *origin;
	int64 table_key;
	TdSpans *events;
} TdPosition;

/* Of a state that no journal leads to. */
#define TD_UNKNOWN_POSITION "1 00000000-0000-0000-0000-000000000000 0"

/* Reads under the active snapshot, into the current context. */
extern TdTimeline *td_timeline_read(Relation journal);

static inline bool
td_event_is(const TdEvent *event, const char *kind)
{
	return strcmp(event->kind, kind) == 0;
}

/* The state that a table had at an event of the area. */
extern TdPosition td_timeline_position(const TdArea *area, int64 table_key, int64 event);

/* The table's last event in the area of one of the kinds, a list that ends with NULL; or NULL. */
extern const TdEvent *td_timeline_last(const TdArea *area, int64 table_key, ...);

/* The members of a that b lacks.  Both are normalized, and so is the result. */
extern TdSpans *td_timeline_minus(const TdSpans *a, const TdSpans *b);

extern char *td_position_text(TdPosition position);
extern TdPosition td_position_parse(const char *text);

#endif
