/*
 * Aggregates in two halves, with an exchange between them.
 *
 * Counts, sums, minima and maxima hand over their plain results.  Any other partial aggregate is
 * marked AGGSPLIT_INITIAL_SERIAL, and gives the states of its accumulators as a bytea.  Every final
 * one is marked AGGSPLIT_FINAL_DESERIAL.
 */
#ifndef TD_EXEC_GROUP_SPLIT_H
#define TD_EXEC_GROUP_SPLIT_H

#include "src/exec/group/recipe.h"

/* The aggregate that a half comes from, as far as its recipe and accumulators depend on it. */
extern Aggref *td_split_whole(const Aggref *half);

/* Whether the halves of an aggregate with this recipe hand over its result. */
extern bool td_split_passes_result(const TdRecipe *recipe);

/* The TdRecipe.finish_rows of a partial aggregate that hands over states. */
extern const TdVector *td_split_export(const TdAggregate *aggregate, char *rows, size_t width,
									   int count, TdArena *arena);

/* Merges such states, which it distrusts, into the groups. */
extern void td_split_import(const TdAggregate *aggregate, TdTargets targets, const TdVector *states,
							TdArena *arena);

#endif
