/*
 * Running PostgreSQL expressions over batches.
 *
 * A Var stands for batch column varattno - 1, whatever its varno; its type and typmod must be the
 * column's.  Params must have been replaced by Consts.  A part without Vars or volatile functions
 * is computed when the first row needs it, and then kept.
 *
 * Results and errors are those of core's executor, and no error comes from a row that CASE, AND,
 * OR, COALESCE or an earlier qual keeps from the failing part.  What has no kernel runs through
 * fmgr or ExecEvalExpr.  Compiled forms are local to a process, live in the memory context current
 * at compilation, and leave the expression trees unchanged.
 */
#ifndef TD_VECTOR_EXPR_H
#define TD_VECTOR_EXPR_H

#include "nodes/primnodes.h"

#include "src/vector/vector.h"

typedef struct TdProjection TdProjection;
typedef struct TdPredicate TdPredicate;

/*
 * Whether an expression that has been through eval_const_expressions() can be compiled once its
 * Params are replaced: all can but those with subqueries, aggregates, window or set-returning
 * functions, and whole-row Vars.  Parallel safety and volatility are the caller's
 * concern.
 */
extern bool td_expr_supported(Node *expr);

/* A Const for each element of a non-null array. */
extern List *td_expr_array_elements(const Const *array);

/* A list of Exprs, not TargetEntries.  What they have in common is computed once. */
extern TdProjection *td_projection_compile(List *exprs);

/* The type of output column `column`, counted from 0. */
extern const TdType *td_projection_type(const TdProjection *projection, int column);

/* One column per expression.  A bare Var costs nothing.  Unused input columns may be NULL. */
extern TdBatch *td_projection_run(TdProjection *projection, const TdBatch *input, TdArena *arena);

/* A list of boolean Exprs that must all be true. */
extern TdPredicate *td_predicate_compile(List *quals);

/* Whether some row could make it raise an error, and its rough cost for a row. */
extern bool td_predicate_can_fail(const TdPredicate *predicate);
extern double td_predicate_cost(const TdPredicate *predicate);

/* Returns how many rows pass, and sets *rows to their ascending numbers, in the arena. */
extern int td_predicate_run(TdPredicate *predicate, const TdBatch *input, const TdRow **rows,
							TdArena *arena);

/* One flag per input row: whether it passes.  For FILTER clauses and residual join conditions. */
extern const bool *td_predicate_flags(TdPredicate *predicate, const TdBatch *input, TdArena *arena);

#endif
