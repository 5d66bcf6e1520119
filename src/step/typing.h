/*
 * Checking expressions that come from another instance, so that running them cannot misread a
 * value.  Each function raises an error, and returns only if all is well.
 */
#ifndef TD_STEP_TYPING_H
#define TD_STEP_TYPING_H

#include "access/tupdesc.h"

#include "src/step/step.h"

/* What an expression may refer to. */
typedef struct TdScope
{
	const TdPlan *plan; /* for Params; NULL if there may be none */
	List *columns;		/* for Vars: an Expr with the type of each */
	TupleDesc desc;		/* instead, a table's attributes */
	Oid case_type;		/* for a CaseTestExpr */
} TdScope;

extern void td_typing_require(bool condition, const char *fault);

/* A type that values can have. */
extern void td_typing_require_type(Oid type);

/* A value of one type can stand where the other is wanted. */
extern void td_typing_require_match(Oid given, Oid wanted);

/* Unless `wanted` is InvalidOid, the expressions must be of that type. */
extern void td_typing_check(const TdScope *scope, const Node *expr, Oid wanted);
extern void td_typing_check_list(const TdScope *scope, const List *exprs, Oid wanted);

/* A function of that prokind takes arguments of these types, a list of OIDs, and gives that. */
extern void td_typing_check_call(Oid function, char kind, const List *types, bool variadic,
								 Oid result);

/* A comparison that takes two values of these types. */
extern void td_typing_check_comparison(Oid operator_id, Oid left, Oid right);

/* The types of the expressions, as a list of OIDs. */
extern List *td_typing_types(const List *exprs);

#endif
