/*
 * Solves comparisons for the value that they constrain.  A comparison across types, or through a
 * cast, EXTRACT(YEAR) or date_trunc(), is solved by bisection with core's own functions.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "src/catalog/comparison.h"
#include "src/catalog/ranges.h"

/* Every monotonic function is defined over these years. */
#define FIRST_SAFE_YEAR 1
#define LAST_SAFE_YEAR 9999

static bool
needs_more_than_parameters(Node *node, void *has_parameters)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
	{
		*(bool *) has_parameters = true;
		return ((Param *) node)->paramkind != PARAM_EXTERN &&
			   ((Param *) node)->paramkind != PARAM_EXEC;
	}
	if (IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, SubLink) || IsA(node, SubPlan) ||
		IsA(node, AlternativeSubPlan) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
		IsA(node, GroupingFunc) || IsA(node, CurrentOfExpr))
		return true;
	return expression_tree_walker(node, needs_more_than_parameters, has_parameters);
}

Const *
td_comparison_evaluate(Expr *operand, ExprContext *econtext)
{
	Oid type = exprType((Node *) operand);
	bool has_parameters = false;
	Const *result;

	if (IsA(operand, Const))
		return (Const *) operand;
	if (needs_more_than_parameters((Node *) operand, &has_parameters) ||
		contain_volatile_functions((Node *) operand))
		return NULL;
	if (!has_parameters)
		return (Const *) evaluate_expr(copyObject(operand), type, -1,
									   exprCollation((Node *) operand));
	if (econtext == NULL)
		return NULL;
	result = makeNullConst(type, -1, exprCollation((Node *) operand));
	result->constvalue =
		ExecEvalExpr(ExecInitExprWithParams(operand, econtext->ecxt_param_list_info), econtext,
					 &result->constisnull);
	if (!result->constisnull && result->constlen == -1)
		result->constvalue = PointerGetDatum(PG_DETOAST_DATUM(result->constvalue));
	return result;
}

bool
td_comparison_describe(TdComparison *comparison, Expr *subject, Oid operator, Oid collation)
{
	*comparison = (TdComparison){.subject = subject, .collation = collation};
	if (!OidIsValid(operator))
		return false;
	op_input_types(operator, & comparison->subject_type, &comparison->value_type);
	comparison->family =
		lookup_type_cache(comparison->subject_type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	if (OidIsValid(comparison->family))
		comparison->strategy = get_op_opfamily_strategy(operator, comparison->family);
	return comparison->strategy != InvalidStrategy;
}

Expr *
td_comparison_split(TdComparison *comparison, const OpExpr *clause)
{
	Expr *left;
	Expr *right;

	if (!IsA(clause, OpExpr) || list_length(clause->args) != 2)
		return NULL;
	left = linitial(clause->args);
	right = lsecond(clause->args);
	if (!contain_var_clause((Node *) right))
		return td_comparison_describe(comparison, left, clause->opno, clause->inputcollid) ? right
																						   : NULL;
	if (!contain_var_clause((Node *) left) &&
		td_comparison_describe(comparison, right, get_commutator(clause->opno),
							   clause->inputcollid))
		return left;
	return NULL;
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

bool
td_comparison_is_ordinal(Oid type)
{
	return is_integer(type) || type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

static Oid
base_type(const Expr *expression)
{
	return getBaseType(exprType((const Node *) expression));
}

Expr *
td_comparison_strip(Expr *expression)
{
	for (;;)
	{
		if (IsA(expression, RelabelType) &&
			(base_type(expression) == base_type(((RelabelType *) expression)->arg) ||
			 !get_typbyval(base_type(expression))))
			expression = ((RelabelType *) expression)->arg;
		else if (IsA(expression, FuncExpr))
			switch (((FuncExpr *) expression)->funcid)
			{
				case F_INT2_INT4:
				case F_INT2_INT8:
				case F_INT4_INT2:
				case F_INT4_INT8:
				case F_INT8_INT2:
				case F_INT8_INT4:
					expression = linitial(((FuncExpr *) expression)->args);
					break;
				default:
					return expression;
			}
		else
			return expression;
	}
}

static bool
is_year(const Expr *expression)
{
	const FuncExpr *call = (const FuncExpr *) expression;
	const Const *field;

	if (!IsA(call, FuncExpr) ||
		(call->funcid != F_EXTRACT_TEXT_DATE && call->funcid != F_EXTRACT_TEXT_TIMESTAMP))
		return false;
	field = linitial(call->args);
	return IsA(field, Const) && !field->constisnull &&
		   pg_strcasecmp(TextDatumGetCString(field->constvalue), "year") == 0;
}

bool
td_comparison_is_monotonic(Expr *expression, Expr *base)
{
	const FuncExpr *call = (const FuncExpr *) td_comparison_strip(expression);

	check_stack_depth();
	if (equal(call, base))
		return td_comparison_is_ordinal(base_type(base));
	if (!IsA(call, FuncExpr))
		return false;
	switch (call->funcid)
	{
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_DATE_TIMESTAMP:
		case F_TIMESTAMP_DATE:
			break;
		case F_INT4_NUMERIC:
		case F_INT8_NUMERIC:
			if (!is_year(linitial(call->args)))
				return false;
			break;
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
			if (!IsA(linitial(call->args), Const) || linitial_node(Const, call->args)->constisnull)
				return false;
			break;
		default:
			if (!is_year((const Expr *) call))
				return false;
	}
	return td_comparison_is_monotonic(llast(call->args), base);
}

/* The value of a monotonic expression; that of an integer one is always given as bigint. */
static Datum
apply(Expr *expression, Expr *base, int64 ordinal)
{
	const FuncExpr *call = (const FuncExpr *) td_comparison_strip(expression);
	Datum argument;

	if (equal(call, base))
		return td_ranges_datum(base_type(base) == DATEOID ? DATEOID : INT8OID, ordinal);
	argument = apply(llast(call->args), base, ordinal);
	if (list_length(call->args) == 2)
		return OidFunctionCall2(call->funcid, linitial_node(Const, call->args)->constvalue,
								argument);
	if (call->funcresulttype == NUMERICOID)
		return DirectFunctionCall1(int8_numeric, argument);
	if (is_integer(call->funcresulttype))
		return DirectFunctionCall1(numeric_int8, argument);
	return OidFunctionCall1(call->funcid, argument);
}

static TdSpan
safe_domain(Oid type)
{
	int64 first = date2j(FIRST_SAFE_YEAR, 1, 1) - POSTGRES_EPOCH_JDATE;
	int64 last = date2j(LAST_SAFE_YEAR, 12, 31) - POSTGRES_EPOCH_JDATE;

	if (is_integer(type))
		return (TdSpan){PG_INT64_MIN + 1, PG_INT64_MAX - 1};
	return type == DATEOID ? (TdSpan){first, last}
						   : (TdSpan){first * USECS_PER_DAY, last * USECS_PER_DAY};
}

TdSpan
td_comparison_map(Expr *expression, Expr *base, TdSpan span)
{
	TdSpan domain = safe_domain(base_type(base));
	Oid type = base_type(expression) == DATEOID ? DATEOID : INT8OID;
	TdSpan image = {PG_INT64_MIN, PG_INT64_MAX};

	if (span.low > span.high || equal(td_comparison_strip(expression), base))
		return span;
	if (span.low >= domain.low)
		image.low = td_ranges_ordinal(type, apply(expression, base, Min(span.low, domain.high)));
	if (span.high <= domain.high)
		image.high = td_ranges_ordinal(type, apply(expression, base, Max(span.high, domain.low)));
	return image;
}

/* The first value of the domain whose image compares above threshold; domain.high + 1 if none. */
static int64
first_above(const TdComparison *comparison, Expr *base, FmgrInfo *compare, int threshold)
{
	TdSpan domain = safe_domain(base_type(base));
	int64 low = domain.low;
	int64 high = domain.high + 1;

	while (low < high)
	{
		int64 middle = (int64) ((uint64) low + ((uint64) high - (uint64) low) / 2);
		Datum image = apply(comparison->subject, base, middle);

		if (DatumGetInt32(FunctionCall2(compare, image, comparison->value.value)) > threshold)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static bool
bisect(const TdComparison *comparison, Expr *base, TdSpan *solution)
{
	Oid left = is_integer(comparison->subject_type) ? INT8OID : comparison->subject_type;
	Oid function =
		get_opfamily_proc(comparison->family, left, comparison->value_type, BTORDER_PROC);
	TdSpan domain = safe_domain(base_type(base));
	StrategyNumber strategy = comparison->strategy;
	FmgrInfo compare;

	/* Local times that a change of clocks skips are out of order as instants. */
	if (!OidIsValid(function) || (left == TIMESTAMPOID && comparison->value_type == TIMESTAMPTZOID))
		return false;
	fmgr_info(function, &compare);
	if (strategy >= BTEqualStrategyNumber)
		solution->low =
			first_above(comparison, base, &compare, strategy == BTGreaterStrategyNumber ? 0 : -1);
	if (strategy <= BTEqualStrategyNumber)
		solution->high =
			first_above(comparison, base, &compare, strategy == BTLessStrategyNumber ? -1 : 0) - 1;
	if (solution->low <= domain.low)
		solution->low = PG_INT64_MIN;
	if (solution->high >= domain.high)
		solution->high = PG_INT64_MAX;
	return true;
}

bool
td_comparison_solve(const TdComparison *comparison, Expr *base, TdSpan *solution)
{
	Oid type = base_type(base);
	StrategyNumber strategy = comparison->strategy;
	int64 value;

	if (!td_comparison_is_monotonic(comparison->subject, base))
		return false;
	*solution = (TdSpan){PG_INT64_MIN, PG_INT64_MAX};
	if (comparison->value.isnull)
	{
		*solution = (TdSpan){1, 0};
		return true;
	}
	if (!equal(td_comparison_strip(comparison->subject), base) ||
		(is_integer(type) ? !is_integer(comparison->value_type) : comparison->value_type != type))
		return bisect(comparison, base, solution);

	value = td_ranges_ordinal(comparison->value_type, comparison->value.value);
	if (strategy >= BTEqualStrategyNumber)
		solution->low = value + (strategy == BTGreaterStrategyNumber && value < PG_INT64_MAX);
	if (strategy <= BTEqualStrategyNumber)
		solution->high = value - (strategy == BTLessStrategyNumber && value > PG_INT64_MIN);
	return true;
}
