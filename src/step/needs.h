/*
 * Which spools the parts of a plan wait for.
 */
#ifndef TD_STEP_NEEDS_H
#define TD_STEP_NEEDS_H

#include "nodes/bitmapset.h"

#include "src/step/step.h"

/* The scalar spools that a node and those under it name. */
extern Bitmapset *td_needs_params(const TdNode *node);

/* The spools that must be complete before a step starts, or a spool is created. */
extern Bitmapset *td_needs_of_step(const TdStep *step);
extern Bitmapset *td_needs_of_spool(const TdSpool *spool);

/*
 * Sets the phases of steps and spools, as part.h defines them.  In a plan that is only the nodes'
 * part, those of inboxes from the PE are given.  False if some of them wait for each other.
 */
extern bool td_needs_set_phases(TdPlan *plan, bool whole);

#endif
