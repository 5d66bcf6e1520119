/*
 * The distribution pass: rewrites a step plan for the places where its tables lie.
 */
#ifndef TD_PLANNER_DISTRIBUTE_DISTRIBUTE_H
#define TD_PLANNER_DISTRIBUTE_DISTRIBUTE_H

#include "src/catalog/placement.h"
#include "src/step/step.h"

/* Asks for a result that stays on the nodes, each row on the server of its slice of a table. */
typedef struct TdDestination
{
	TdPlacement placement;

	/*
	 * With TD_MOVE_REDISTRIBUTE, the keys are the result's columns for the primary index, of its
	 * types and collations; if there are none, any of the table's servers will do.  With
	 * TD_MOVE_BY_SLICE, the one key is a column of that table's global TIDs.
	 */
	TdMovement movement;
	List *keys;
} TdDestination;

typedef struct TdDistributeInput
{
	Snapshot snapshot;
	List *params;					  /* as in TdRunInput; NIL leaves them open, for EXPLAIN */
	const TdDestination *destination; /* or NULL, for the PE */
	List *labels;					  /* see td_explain_labels(); set to those of the new plan */
} TdDistributeInput;

/*
 * Returns a plan for src/dispatch/run.h in the current context, or NULL if all stays on the PE.
 * It is for one run: it holds the values of parameters and of stable functions.  The caller has
 * locked the tables and has an active snapshot.
 */
extern TdPlan *td_distribute(const TdPlan *plan, TdDistributeInput *input);

#endif
