/*
 * Cutting a distributed plan into the PE's part and the nodes'.
 *
 * Each exchange gets an inbox spool, which its readers read instead.  On the nodes a gather becomes
 * a row spool.  A global filter becomes a duplication of the keys and a sieve spool.  For hot keys,
 * a redistribution tells all nodes which row hashes it has kept rows for, and an exchange of kind
 * TD_MOVE_HOT then sends the join spool's rows with those hashes to all other nodes.
 *
 * A node never waits for the PE, which may need its link for something else.  So the work is in
 * phases: what the PE sends before it has gathered anything belongs to phase 0, and what it sends
 * on the strength of a gather of phase p belongs to p + 1.  The PE sends all that a phase needs,
 * and then has all nodes run it.
 */
#ifndef TD_STEP_PART_H
#define TD_STEP_PART_H

#include "src/step/step.h"

/* Spools keep their numbers in both parts, where those of the other site are left empty. */
typedef struct TdParts
{
	TdPlan *pe;
	TdPlan *nodes;	  /* the same for all; its site is not set */
	List *pe_steps;	  /* integers: the number of each step in the whole plan, or 0 if it is new */
	List *node_steps; /* the same */
	List *origins; /* integers: for each spool, that of the whole plan on whose behalf it works */
	int last_phase;
	bool has_inboxes; /* on the nodes */
	bool has_peers;	  /* nodes send to nodes */
} TdParts;

/* The parts share expressions with the plan, which is not changed. */
extern TdParts *td_part_split(const TdPlan *plan);

#endif
