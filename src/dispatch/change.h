/*
 * Applying the rows of an INSERT, UPDATE, DELETE or MERGE to a table as a set.
 *
 * A query yields what is to become of each row, and the instance that holds the row applies that.
 * It never waits for a row.  Those that others have changed or locked are contended: the caller
 * hands them to core's executor or to change_keyed.h, which wait and recheck as on heap.
 */
#ifndef TD_DISPATCH_CHANGE_H
#define TD_DISPATCH_CHANGE_H

#include "nodes/execnodes.h"

struct TdDispatch;

/* These numbers are values in the query's result. */
typedef enum TdChangeAction
{
	TD_ACTION_INSERT,
	TD_ACTION_UPDATE,
	TD_ACTION_DELETE
} TdChangeAction;

#define TD_ACTION_COUNT (TD_ACTION_DELETE + 1)

/* The last columns of that result. */
typedef enum TdChangeControl
{
	TD_CONTROL_TID,	  /* of the row to update or delete */
	TD_CONTROL_KIND,  /* an integer */
	TD_CONTROL_FAILS, /* true if the new row violates NOT NULL, a CHECK or its partition's bounds */
	TD_CONTROL_COLUMNS
} TdChangeControl;

/* What the result means. */
typedef struct TdChangeShape
{
	CmdType command;
	bool has_controls; /* otherwise every row is inserted */
	List *sources;	   /* integers: for each attribute, its column from 1, or 0 for a constant */
	Datum *constants;  /* by attribute */
	bool *nulls;
	bool drops;			/* inserted rows that a SET table has already */
	bool keeps_key;		/* no update assigns to the primary index */
	bool keeps_place;	/* nor to a column of the partitioning */
	bool keeps_unique;	/* nor to a key that a foreign key could refer to */
	bool keeps_indexes; /* nor to an indexed column, and no row is inserted */
	bool forwards;		/* a new row may belong to another slice than the one that it arrives at */
} TdChangeShape;

typedef struct TdChangeOutcome
{
	uint64 rows[TD_ACTION_COUNT];
	uint64 forwarded; /* rows that one node has sent to another */
	ItemPointerData *contended;
	size_t ncontended;
} TdChangeOutcome;

typedef struct TdChangeRun
{
	TdChangeOutcome outcome; /* the contended rows are in the order of their TIDs */

	/* The rest is private. */
	ResultRelInfo *result;
	EState *estate;
	const TdChangeShape *shape;
	bool has_turn;
	List *postponed; /* of TdPostponedCheck */
} TdChangeRun;

/* Registers the nodes' services; called once, when the library is loaded. */
extern void td_change_init(void);

/* A shape in which every attribute of the table is a constant NULL, in the current context. */
extern TdChangeShape *td_change_shape(Relation rel, CmdType command);

/*
 * Both run in the estate's memory context, under its snapshot and command.  The first reads a plan
 * and changes a local table.  The second changes a shell, for which the listed nodes hold the rows.
 */
extern TdChangeRun *td_change_local(ResultRelInfo *result, EState *estate,
									const TdChangeShape *shape, PlanState *rows);
extern TdChangeRun *td_change_held(ResultRelInfo *result, EState *estate,
								   const TdChangeShape *shape, const struct TdDispatch *dispatch,
								   const List *holders);

/* Whether only core's executor may change rows that exist.  A set then finds them all contended. */
extern bool td_change_needs_core(const ResultRelInfo *result, const EState *estate);

extern bool td_change_is_contended(const TdChangeOutcome *outcome, const ItemPointerData *tid);

/* Checks for duplicates.  Call it once the contended rows have been changed as well. */
extern void td_change_finish(TdChangeRun *change);

#endif
