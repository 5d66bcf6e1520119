/*
 * Planning the roll of one table: which images to undo and which to redo.
 */
#ifndef TD_COMMANDS_JOURNAL_PLAN_H
#define TD_COMMANDS_JOURNAL_PLAN_H

#include "src/commands/journal_timeline.h"

typedef struct TdRollRequest
{
	const TdTimeline *timeline;
	const TdArea *area; /* the one that was asked for */
	bool forward;
	const TdEvent *checkpoint; /* NULL for the journal's start or end */
} TdRollRequest;

typedef struct TdRollPlan
{
	int64 event;	   /* that it goes to */
	TdPosition target; /* its key is that of the images */
	TdSpans *undone;
	TdSpans *redone;
	TdSpans *restored; /* the events whose images come from the restored area */
	bool replays;	   /* the table is as it was restored, so the roll only moves its position */
	bool needless;	   /* it is at the end already, or past it */
} TdRollPlan;

/* The checkpoint of that name and event, either of which may be absent; NULL if both are. */
extern const TdEvent *td_roll_find_checkpoint(const TdRollRequest *request, const char *name,
											  const int64 *event);

/* Raises an error for a gap, a barrier, or a journal that does not belong to the table's state. */
extern TdRollPlan td_roll_plan(const TdRollRequest *request, Relation rel);

#endif
