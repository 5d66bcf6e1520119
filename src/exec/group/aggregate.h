/*
 * The aggregates of a group spool: which accumulators they need, and how they are finished.
 */
#ifndef TD_EXEC_GROUP_AGGREGATE_H
#define TD_EXEC_GROUP_AGGREGATE_H

#include "src/exec/group/accumulator.h"

typedef struct TdAggregates TdAggregates;

/* Adds the accumulators' fields to the layout.  Their states refer to memory in `states`. */
extern TdAggregates *td_aggregates_create(List *aggrefs, TdRowLayout *layout, MemoryContext states);

/* The expressions that td_aggregates_add() needs for all rows. */
extern List *td_aggregates_arguments(const TdAggregates *aggregates);

/* Whether rows must be packed before they are copied, and merged before they are finished. */
extern bool td_aggregates_need_packing(const TdAggregates *aggregates);

/* Sets the states of a zeroed row to those of an empty group. */
extern void td_aggregates_init_row(TdAggregates *aggregates, char *row);

/*
 * The next four leave garbage in the arena.  The targets need only rows, width, groups and count;
 * group_count is how many groups there are.
 */
extern void td_aggregates_add(TdAggregates *aggregates, TdTargets targets, uint32 group_count,
							  const TdBatch *input, const TdVector *const *arguments,
							  TdArena *arena);
extern void td_aggregates_merge(TdAggregates *aggregates, TdTargets targets, const char *rows,
								TdArena *arena);
extern void td_aggregates_pack(TdAggregates *aggregates, char *rows, int count, TdArena *arena);

/* Sets a vector for each aggregate, over consecutive rows. */
extern void td_aggregates_finish(TdAggregates *aggregates, char *rows, int count,
								 const TdVector **results, TdArena *arena);

#endif
