/*
 * Conditions that follow from others, and can be tested earlier.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "src/planner/exprs.h"
#include "src/planner/passes.h"

/* The fields that OpExpr and ScalarArrayOpExpr have in common. */
typedef struct Comparison
{
	Oid *opno;
	Oid *function;
	Oid collation;
	List *args;
} Comparison;

static bool
open_comparison(Expr *qual, Comparison *comparison)
{
	OpExpr *single = (OpExpr *) qual;
	ScalarArrayOpExpr *array = (ScalarArrayOpExpr *) qual;

	if (IsA(qual, OpExpr))
		*comparison =
			(Comparison){&single->opno, &single->opfuncid, single->inputcollid, single->args};
	else if (IsA(qual, ScalarArrayOpExpr))
		*comparison = (Comparison){&array->opno, &array->opfuncid, array->inputcollid, array->args};
	else
		return false;
	return list_length(comparison->args) == 2;
}

/* The operator that means the same with `type` on one side, if it shares the equality's family. */
static Oid
counterpart(Oid opno, const TdEquality *equality, int side, Oid type)
{
	Oid types[2];
	ListCell *cell;

	op_input_types(opno, &types[0], &types[1]);
	if (td_type_is_integer(type))
		types[side] = type;
	foreach(cell, get_mergejoin_opfamilies(equality->opno))
	{
		int strategy = get_op_opfamily_strategy(opno, lfirst_oid(cell));

		if (strategy != 0)
			return get_opfamily_member(lfirst_oid(cell), types[0], types[1], (int16) strategy);
	}
	return InvalidOid;
}

/* `qual` with `to` in place of `from`, if it compares that with a constant; else NULL. */
static Expr *
transfer(Expr *qual, const TdEquality *equality, Expr *from, Expr *to)
{
	Comparison comparison;

	if (!open_comparison(qual, &comparison) || comparison.collation != equality->collation)
		return NULL;

	int side = equal(linitial(comparison.args), from) ? 0 : 1;

	if (!equal(list_nth(comparison.args, side), from) || (side == 1 && !IsA(qual, OpExpr)) ||
		contain_var_clause(list_nth(comparison.args, 1 - side)))
		return NULL;

	Oid opno = counterpart(*comparison.opno, equality, side, exprType((Node *) to));

	if (!OidIsValid(opno))
		return NULL;
	qual = copyObject(qual);
	open_comparison(qual, &comparison);
	*comparison.opno = opno;
	*comparison.function = get_opcode(opno);
	lfirst(list_nth_cell(comparison.args, side)) = to;
	return qual;
}

List *
td_implied_by_equalities(List *implied, const List *known, const List *equalities,
						 const Bitmapset *columns)
{
	List *facts = list_copy(known);
	List *parsed = NIL;
	ListCell *fact, *cell;

	foreach(cell, equalities)
	{
		TdEquality *equality = palloc(sizeof(TdEquality));

		if (td_equality_parse(lfirst(cell), equality) && !equality->nulls_equal &&
			IsA(td_expr_strip(equality->left), Var) && IsA(td_expr_strip(equality->right), Var))
			parsed = lappend(parsed, equality);
	}

	/* The loop reaches the facts that it appends. */
	foreach(fact, facts)
	{
		Expr *qual = lfirst(fact);

		CHECK_FOR_INTERRUPTS();
		foreach(cell, parsed)
		{
			TdEquality *equality = lfirst(cell);
			Expr *derived = transfer(qual, equality, equality->left, equality->right);

			if (derived == NULL)
				derived = transfer(qual, equality, equality->right, equality->left);
			if (derived == NULL || list_member(facts, derived))
				continue;
			facts = lappend(facts, derived);
			if (td_expr_within((Node *) derived, columns))
				implied = list_append_unique(implied, derived);
		}
	}
	return implied;
}

Expr *
td_implied_by_arms(Expr *qual, const Bitmapset *columns)
{
	List *arms = NIL;
	ListCell *arm, *cell;

	check_stack_depth();
	if (!is_orclause(qual))
		return NULL;
	foreach(arm, ((BoolExpr *) qual)->args)
	{
		List *asked = NIL;

		foreach(cell, make_ands_implicit(lfirst(arm)))
		{
			Expr *part = lfirst(cell);

			if (!td_expr_within((Node *) part, columns))
				part = td_implied_by_arms(part, columns);
			if (part != NULL && td_expr_uses((Node *) part, columns) &&
				!td_expr_may_fail((Node *) part))
				asked = lappend(asked, part);
		}
		if (asked == NIL)
			return NULL;
		arms = list_append_unique(arms, make_ands_explicit(asked));
	}
	return list_length(arms) == 1 ? linitial(arms) : make_orclause(arms);
}
