/*
 * How each aggregate function is made from accumulators.
 */
#ifndef TD_EXEC_GROUP_RECIPE_H
#define TD_EXEC_GROUP_RECIPE_H

#include "src/exec/group/accumulator.h"

#define TD_RECIPE_PARTS 3

typedef struct TdAggregate TdAggregate;

typedef struct TdRecipe
{
	const TdAccumulatorMethods *parts[TD_RECIPE_PARTS];

	/* One of these two: the results of consecutive rows, or of one, in the arena's context. */
	const TdVector *(*finish_rows)(const TdAggregate *aggregate, char *rows, size_t width,
								   int count, TdArena *arena);
	Datum (*finish_row)(const TdAggregate *aggregate, char *row, bool *is_null);

	/* Of a variance or standard deviation. */
	bool sample;
	bool root;
} TdRecipe;

struct TdAggregate
{
	TdRecipe recipe;
	TdType type;
	TdAccumulator *parts[TD_RECIPE_PARTS];
	int states; /* the argument that brings it partial states, or -1 */
};

/* An aggregate without a recipe of its own gets the one that calls its functions. */
extern TdRecipe td_recipe_find(const Aggref *aggref);

/* The TdAccumulator.detail for a part of the aggregate's recipe. */
extern void *td_recipe_detail(const Aggref *aggref, const TdAccumulator *accumulator);

#endif
