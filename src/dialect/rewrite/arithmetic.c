/*
 * Arithmetic, with Teradata's result types.
 *
 * PostgreSQL's numeric gives sums and products the same scale as Teradata does, so only a quotient
 * needs a function.  Precision is checked where a value leaves the query or is stored.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "src/dialect/rewrite/rewrite.h"

typedef struct Operation
{
	TdTranslator *translator;
	TdValue left;
	const char *symbol;
	TdValue right;
	int location;
} Operation;

static _Noreturn void
invalid_operation(const Operation *op)
{
	td_rewrite_error(op->translator, op->location, ERRCODE_UNDEFINED_FUNCTION, 5407,
					 "invalid operation: %s %s %s", td_type_name(&op->left.type), op->symbol,
					 td_type_name(&op->right.type));
}

static bool
is(const Operation *op, const char *symbol)
{
	return strcmp(op->symbol, symbol) == 0;
}

static TdValue
infix(const Operation *op, TdType type)
{
	return td_value(type, "(%s %s %s)", op->left.sql, is(op, "MOD") ? "%" : op->symbol,
					op->right.sql);
}

TdValue
td_arithmetic_operand(TdTranslator *translator, TdValue value, int location)
{
	if (td_type_is_number(&value.type))
		return td_type_is_integer(&value.type) ? value : td_value_plain(value);
	if (value.type.kind == TD_TYPE_UNKNOWN && !td_value_is_null(&value))
		return td_cast_to(translator, value, TD_TYPE_NUMBER, location);
	return td_cast_to(translator, value,
					  td_type_is_string(&value.type) ? TD_TYPE_FLOAT : TD_TYPE_INTEGER, location);
}

static TdValue
integer_operation(Operation *op)
{
	Oid left = td_type_oid(&op->left.type);
	Oid right = td_type_oid(&op->right.type);
	TdType type = td_type_make(Max(Max(op->left.type.kind, op->right.type.kind), TD_TYPE_INTEGER));

	if (left == INT2OID && right == INT2OID)
		op->left.sql = psprintf("%s::integer", op->left.sql);
	if (type.kind == TD_TYPE_INTEGER && (left == INT8OID || right == INT8OID))
		type.oid = INT8OID;
	return infix(op, type);
}

static TdValue
decimal_operation(const Operation *op)
{
	const TdType *a = &op->left.type;
	const TdType *b = &op->right.type;
	bool mixed = td_type_is_integer(a) || td_type_is_integer(b);
	int scale = is(op, "*") ? a->scale + b->scale : Max(a->scale, b->scale);
	int precision = TD_MAX_DECIMAL_DIGITS;

	if (is(op, "/") || is(op, "MOD"))
		precision = td_type_is_integer(b) ? a->precision : precision;
	else if (!mixed && is(op, "*"))
		precision = a->precision + b->precision;
	else if (!mixed)
		precision = 1 + scale + Max(a->precision - a->scale, b->precision - b->scale);

	TdType type =
		td_type_decimal(Min(precision, TD_MAX_DECIMAL_DIGITS), Min(scale, TD_MAX_DECIMAL_DIGITS));

	if (is(op, "/"))
		return td_value(type, "tdext.decimal_divide(%s, %s, %d)", op->left.sql, op->right.sql,
						scale);
	if (scale > type.scale)
		return td_value(type, "tdext.round_even(%s, %d)", infix(op, type).sql, type.scale);
	return infix(op, type);
}

static TdValue
number_operation(Operation *op)
{
	op->left = td_arithmetic_operand(op->translator, op->left, op->location);
	op->right = td_arithmetic_operand(op->translator, op->right, op->location);

	TdTypeKind kind = is(op, "**") ? TD_TYPE_FLOAT : Max(op->left.type.kind, op->right.type.kind);

	if (kind <= TD_TYPE_BIGINT)
		return integer_operation(op);
	if (kind == TD_TYPE_DECIMAL)
		return decimal_operation(op);
	if (kind == TD_TYPE_NUMBER && is(op, "/"))
		return td_value_of(kind, "tdext.number_divide(%s, %s)", op->left.sql, op->right.sql);
	if (kind == TD_TYPE_NUMBER)
		return infix(op, td_type_make(kind));

	op->left = td_cast_to(op->translator, op->left, TD_TYPE_FLOAT, op->location);
	op->right = td_cast_to(op->translator, op->right, TD_TYPE_FLOAT, op->location);
	if (is(op, "**"))
		return td_value_of(kind, "pg_catalog.power(%s, %s)", op->left.sql, op->right.sql);
	if (is(op, "MOD"))
		return td_value_of(kind, "tdext.float_mod(%s, %s)", op->left.sql, op->right.sql);
	return infix(op, td_type_make(kind));
}

/* A datetime plus or minus an interval.  A step in months fails on a day that does not exist. */
static TdValue
shift_datetime(const Operation *op, TdValue moment)
{
	const TdType *span = &op->right.type;
	TdType type = moment.type;
	TdValue result;

	type.title = NULL;
	if (span->first <= TD_FIELD_MONTH && !OidIsValid(span->oid))
	{
		if (type.kind == TD_TYPE_TIME)
			invalid_operation(op);
		result = td_value(type, "tdext.add_interval(%s, %s%s)", moment.sql, is(op, "-") ? "- " : "",
						  op->right.sql);
	}
	else if (type.kind == TD_TYPE_DATE)
		result = td_value(type, "(%s %s tdext.interval_days(%s))", moment.sql, op->symbol,
						  op->right.sql);
	else
	{
		type.scale = Max(type.scale, span->scale);
		result = td_value(type, "(%s %s %s)", moment.sql, op->symbol, op->right.sql);
	}
	if (OidIsValid(span->oid) && type.kind == TD_TYPE_DATE)
		result =
			td_value(type, "(%s %s %s)::pg_catalog.date", moment.sql, op->symbol, op->right.sql);
	result.zone = moment.zone;
	return result;
}

static TdValue
shift_period(const Operation *op)
{
	TdType element = td_type_element(&op->left.type);

	return td_value(
		op->left.type, "tdext.period(%s, %s)",
		shift_datetime(op, td_value(element, "pg_catalog.lower(%s)", op->left.sql)).sql,
		shift_datetime(op, td_value(element, "pg_catalog.upper(%s)", op->left.sql)).sql);
}

static TdValue
interval_operation(Operation *op)
{
	TdType type = op->left.type;

	type.precision = Max(type.precision, 4);
	if (op->right.type.kind == TD_TYPE_INTERVAL && (is(op, "+") || is(op, "-")))
	{
		List *both = list_make2(&op->left, &op->right);

		type = td_cast_to_common(op->translator, both, op->location);
		type.precision = Max(type.precision, 4);
	}
	else if (op->right.type.kind != TD_TYPE_INTERVAL && (is(op, "*") || is(op, "/")))
		op->right = td_cast_to(op->translator, op->right, TD_TYPE_FLOAT, op->location);
	else
		invalid_operation(op);

	/* A multiple, as in n * INTERVAL '1' SECOND, may have more digits than a declared type. */
	TdType roomy = type;

	roomy.precision = TD_INTERVAL_MAX_DIGITS;

	TdValue result =
		td_cast(op->translator, infix(op, type), roomy, TD_CAST_IMPLICIT, op->location);

	result.type = type;
	return result;
}

TdValue
td_arithmetic_difference(TdTranslator *translator, TdValue left, TdValue right, TdType interval,
						 int location)
{
	TdType common = td_cast_to_common(translator, list_make2(&left, &right), location);
	const char *base = common.with_zone ? "timestamp with time zone" : "timestamp";

	if (!td_type_is_datetime(&common))
	{
		left = td_cast_to_datetime(translator, left, location);
		right = td_cast_to_datetime(translator, right, location);
	}
	if (common.kind == TD_TYPE_TIME)
	{
		left.sql = psprintf("('2000-01-01'::pg_catalog.date + %s)", left.sql);
		right.sql = psprintf("('2000-01-01'::pg_catalog.date + %s)", right.sql);
	}

	TdValue span = td_value(interval, "tdext.difference(%s::%s::timestamp, %s::%s::timestamp, %d)",
							left.sql, base, right.sql, base, interval.last);

	/* Between instants, a change of the session's offset must not count. */
	if (common.with_zone && interval.last >= TD_FIELD_HOUR)
		span = td_value(
			interval,
			"tdext.difference(pg_catalog.timezone('UTC', %s), pg_catalog.timezone('UTC', %s), %d)",
			left.sql, right.sql, interval.last);
	return td_cast(translator, span, interval, TD_CAST_IMPLICIT, location);
}

/* The left operand is a date, time or timestamp. */
static TdValue
datetime_operation(Operation *op)
{
	const TdType *left = &op->left.type;
	bool additive = is(op, "+") || is(op, "-");

	if (additive && op->right.type.kind == TD_TYPE_INTERVAL)
		return shift_datetime(op, op->left);
	if (is(op, "-") && op->right.literal != NULL && td_type_is_string(&op->right.type) &&
		strpbrk(op->right.literal + (op->right.literal[0] != '\0'), "-/") != NULL)
		op->right = td_cast(op->translator, op->right, *left, TD_CAST_IMPLICIT, op->location);
	if (is(op, "-") && left->kind == TD_TYPE_DATE && op->right.type.kind == TD_TYPE_DATE)
		return infix(op, td_type_make(TD_TYPE_INTEGER));
	if (is(op, "-") && td_type_is_datetime(&op->right.type))
	{
		TdType span = td_type_make(TD_TYPE_INTERVAL);

		span.precision = TD_INTERVAL_MAX_DIGITS;
		return td_arithmetic_difference(op->translator, op->left, op->right, span, op->location);
	}
	if (left->kind != TD_TYPE_DATE)
		invalid_operation(op);
	if (!additive || op->right.type.kind == TD_TYPE_DATE)
		return number_operation(op);

	TdType type = *left;

	type.title = NULL;
	op->right = td_cast_to(op->translator, op->right, TD_TYPE_INTEGER, op->location);
	return infix(op, type);
}

static bool
is_temporal(const TdType *type)
{
	return td_type_is_datetime(type) || type->kind == TD_TYPE_PERIOD;
}

TdValue
td_arithmetic_apply(TdTranslator *translator, TdValue left, const char *symbol, TdValue right,
					int location)
{
	Operation op = {translator, left, symbol, right, location};

	if ((is(&op, "+") && is_temporal(&right.type) && !is_temporal(&left.type)) ||
		(is(&op, "*") && right.type.kind == TD_TYPE_INTERVAL))
	{
		op.left = right;
		op.right = left;
	}
	if (op.right.type.kind == TD_TYPE_INTERVAL && op.left.type.kind == TD_TYPE_UNKNOWN)
		op.left = td_cast_to(translator, op.left, TD_TYPE_TIMESTAMP, location);
	else if (td_type_is_string(&op.left.type) && (op.right.type.kind == TD_TYPE_INTERVAL ||
												  (is(&op, "-") && is_temporal(&op.right.type))))
		op.left = td_cast_to_datetime(translator, op.left, location);

	if (td_type_is_datetime(&op.left.type))
		return datetime_operation(&op);
	if (op.left.type.kind == TD_TYPE_INTERVAL)
		return interval_operation(&op);
	if (op.left.type.kind == TD_TYPE_PERIOD && op.right.type.kind == TD_TYPE_INTERVAL &&
		(is(&op, "+") || is(&op, "-")))
		return shift_period(&op);
	if (op.right.type.kind > TD_TYPE_DATE || op.left.type.kind > TD_TYPE_DATE)
		invalid_operation(&op);
	return number_operation(&op);
}

/* Walks a chain such as a + b + c from its left end, freeing the text of each partial result. */
TdValue
td_arithmetic(TdTranslator *translator, const TdExpr *expr)
{
	const TdScope *scope = translator->scope;
	bool staging = scope != NULL && (scope->staging || scope->sampled != NIL);
	List *chain = NIL;

	do
	{
		chain = lappend(chain, unconstify(TdExpr *, expr));
		expr = linitial(expr->args);
	} while (expr->kind == TD_EXPR_ARITHMETIC && !staging);

	TdValue result = td_translate_expr(translator, expr);

	for (int i = list_length(chain) - 1; i >= 0; i--)
	{
		const TdExpr *step = list_nth(chain, i);
		TdValue left = result;
		TdValue right = td_translate_expr(translator, lsecond(step->args));

		if (step->type.kind == TD_TYPE_INTERVAL)
			result = td_arithmetic_difference(translator, left, right, step->type, step->location);
		else
			result = td_arithmetic_apply(translator, left, step->text, right, step->location);

		/* A period's bounds repeat the operand, so only there can a chain outgrow its text. */
		if (result.type.kind == TD_TYPE_PERIOD)
			td_rewrite_mark(translator, step->location, result.sql);
		if (step != llast(chain))
			pfree(unconstify(char *, left.sql));
	}
	return result;
}
