/*
 * The conditions that give the values of a primary index, and the row hashes that follow from them.
 *
 * A key is a list with an item per column of the index.  Each item lists operands, one of which the
 * column must equal.  An operand is a list of an expression and a boolean Const, which tells
 * whether the expression gives an array of values.
 */
#ifndef TD_PLANNER_ROWSCAN_KEYS_H
#define TD_PLANNER_ROWSCAN_KEYS_H

#include "nodes/execnodes.h"

#include "src/catalog/table.h"

/* The operands that a condition gives for one column of the index, by its place; or NIL. */
extern List *td_keys_match(const TdTable *table, int place, Index varno, Expr *clause);

/* How many values a column's operands are expected to give. */
extern double td_keys_count(const List *operands);

/* Is every operand of a key a constant? */
extern bool td_keys_are_constant(const List *key);

typedef struct TdKeyState TdKeyState;

extern TdKeyState *td_keys_begin(const List *key, PlanState *parent);

/*
 * Evaluates the operands and returns the distinct row hashes, in the current context, with their
 * number in *count.  That is -1 if the columns' values have too many combinations.
 */
extern uint32 *td_keys_hashes(const TdKeyState *state, ExprContext *econtext, int *count);

#endif
