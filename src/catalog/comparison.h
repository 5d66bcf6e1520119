/*
 * Comparisons of an expression with a constant, and the interval of values that satisfy them.
 * "Ordinal" types are the integers, date and the timestamps (td_ranges_ordinal).
 */
#ifndef TD_CATALOG_COMPARISON_H
#define TD_CATALOG_COMPARISON_H

#include "access/stratnum.h"
#include "nodes/execnodes.h"

#include "src/catalog/spans.h"

/* subject OP value, where OP is in the default btree family of the subject's type. */
typedef struct TdComparison
{
	Expr *subject;
	Oid subject_type; /* as the operator sees it */
	StrategyNumber strategy;
	Oid family;
	Oid collation;
	Oid value_type;
	NullableDatum value;
} TdComparison;

/*
 * Evaluates an operand that has no Vars, volatile functions or subplans; returns NULL for any
 * other, and for one with parameters if econtext is NULL.  The result is in the current context.
 */
extern Const *td_comparison_evaluate(Expr *operand, ExprContext *econtext);

/* Fills in all but the value, for subject OP x.  False if OP does not order the subject's type. */
extern bool td_comparison_describe(TdComparison *comparison, Expr *subject, Oid operator,
								   Oid collation);

/* Splits a binary operator, in either order, into a comparison and its side that has no Vars. */
extern Expr *td_comparison_split(TdComparison *comparison, const OpExpr *clause);

extern bool td_comparison_is_ordinal(Oid type);

/* Looks through casts that change neither a value nor its order. */
extern Expr *td_comparison_strip(Expr *expression);

/* Does an expression never decrease as its part base, of an ordinal type, grows? */
extern bool td_comparison_is_monotonic(Expr *expression, Expr *base);

/*
 * An interval that holds every value of base, of an ordinal type, that satisfies the comparison;
 * low > high if there is none.  False if the subject is not monotonic in base.
 */
extern bool td_comparison_solve(const TdComparison *comparison, Expr *base, TdSpan *solution);

/*
 * Maps an interval of base to one that holds the values of a monotonic expression, whose type is
 * ordinal too.
 */
extern TdSpan td_comparison_map(Expr *expression, Expr *base, TdSpan span);

#endif
