/*
 * Built-in functions and predicates of periods, which PostgreSQL holds as half-open ranges.
 */
#include "postgres.h"

#include <math.h>

#include "src/dialect/rewrite/function.h"

/* The smallest step of a date, time or timestamp. */
static const char *
granule(const TdType *type)
{
	return type->kind == TD_TYPE_DATE
			   ? "1"
			   : psprintf("'%.*f second'::interval", type->scale, pow(10, -type->scale));
}

static TdValue
construct(TdCall *call)
{
	TdValue *begin = linitial(call->args);

	if (begin->type.kind != TD_TYPE_UNKNOWN || list_length(call->args) == 1)
		*begin = td_cast_to_datetime(call->translator, *begin, call->location);
	if (list_length(call->args) == 1)
		call->args = lappend(
			call->args,
			td_value_copy(td_value(begin->type, "(%s + %s)", begin->sql, granule(&begin->type))));
	else if (((TdExpr *) lsecond(call->expr->args))->text != NULL &&
			 pg_strcasecmp(((TdExpr *) lsecond(call->expr->args))->text, "until_changed") == 0)
		*(TdValue *) lsecond(call->args) = td_predicate_until_changed(begin->type);

	TdType type = td_cast_to_common(call->translator, call->args, call->location);

	if (!td_type_is_datetime(&type))
		td_rewrite_error(call->translator, call->location, ERRCODE_DATATYPE_MISMATCH, 9102,
						 "a PERIOD needs dates, times or timestamps");
	type.element = type.kind;
	type.kind = TD_TYPE_PERIOD;
	return td_value(type, "%s", td_call_expand(call, "tdext.period(%1, %2)"));
}

static TdValue
bound(TdCall *call)
{
	TdType element = td_type_element(&((TdValue *) linitial(call->args))->type);

	return td_value(element, "%s", td_call_expand(call, call->builtin->template));
}

static TdValue
last(TdCall *call)
{
	TdValue end = bound(call);

	return td_value(end.type, "(%s - %s)", end.sql, granule(&end.type));
}

/* NEXT and PRIOR; the template is the operator. */
static TdValue
neighbour(TdCall *call)
{
	TdValue value = td_call_arg(call, 0);

	return td_value(value.type, "(%s %s %s)", value.sql, call->builtin->template,
					granule(&value.type));
}

static TdValue
duration(TdCall *call)
{
	TdValue period = td_call_arg(call, 0);
	TdType element = td_type_element(&period.type);

	return td_arithmetic_difference(
		call->translator, td_value(element, "pg_catalog.upper(%s)", period.sql),
		td_value(element, "pg_catalog.lower(%s)", period.sql), call->expr->type, call->location);
}

static TdValue
of_two_periods(TdCall *call)
{
	td_cast_to_common(call->translator, call->args, call->location);
	return td_call_apply(call);
}

/*
 * Either operand may be an instant, which is the period of one granule that starts at it.  Under
 * MEETS, an instant touches a period when it lies just before its start or at its end.
 */
static TdValue
relate(TdCall *call)
{
	TdValue *left = linitial(call->args);
	TdValue *right = lsecond(call->args);
	TdValue *period = left->type.kind == TD_TYPE_PERIOD ? left : right;
	TdValue *other = period == left ? right : left;

	if (period->type.kind != TD_TYPE_PERIOD)
		td_rewrite_error(call->translator, call->location, ERRCODE_DATATYPE_MISMATCH, 5407,
						 "%s needs a PERIOD", call->builtin->name);
	if (other->type.kind != TD_TYPE_PERIOD)
	{
		TdType element = td_type_element(&period->type);
		TdValue instant =
			td_cast(call->translator, *other, element, TD_CAST_IMPLICIT, call->location);

		*other = td_value(period->type, "tdext.period(%s, %s + %s)", instant.sql, instant.sql,
						  granule(&element));
	}
	return of_two_periods(call);
}

/* (start, end or interval) OVERLAPS (start, end or interval), as in the SQL standard. */
static TdValue
overlaps_rows(TdCall *call)
{
	for (int i = 0; i < 4; i += 2)
	{
		TdValue *start = list_nth(call->args, i);
		TdValue *end = list_nth(call->args, i + 1);

		if (end->type.kind == TD_TYPE_INTERVAL && start->type.kind != TD_TYPE_INTERVAL)
			*end = td_arithmetic_apply(call->translator, *start, "+", *end, call->location);
	}
	return of_two_periods(call);
}

static TdValue
until_changed(TdCall *call)
{
	return td_predicate_until_changed(td_type_make(TD_TYPE_DATE));
}

/* clang-format off */
const TdBuiltin td_period_builtins[] = {
	{"period", "a/a", 0, NULL, construct},
	{"until_changed", "", 0, NULL, until_changed},
	{"begin", "p", 0, "pg_catalog.lower(%1)", bound},
	{"end", "p", 0, "pg_catalog.upper(%1)", bound},
	{"last", "p", 0, "pg_catalog.upper(%1)", last},
	{"next", "k", 0, "+", neighbour},
	{"prior", "k", 0, "-", neighbour},
	{"interval", "p", 0, NULL, duration},
	{"p_intersect", "pp", '1', "NULLIF(%1 * %2, 'empty')", of_two_periods},
	{"p_normalize", "pp", '1', "tdext.period_union(%1, %2)", of_two_periods},
	{"ldiff", "pp", '1', "tdext.period_before(%1, %2)", of_two_periods},
	{"rdiff", "pp", '1', "tdext.period_after(%1, %2)", of_two_periods},
	{"overlaps", "aa", '?', "(%1 && %2)", relate},
	{"overlaps", "aaaa", '?', "((%1, %2) OVERLAPS (%3, %4))", overlaps_rows},
	{"contains", "aa", '?', "(%1 @> %2)", relate},
	{"equals", "aa", '?', "(%1 = %2)", relate},
	{"meets", "aa", '?', "(%1 -|- %2)", relate},
	{"precedes", "aa", '?', "(%1 << %2)", relate},
	{"succeeds", "aa", '?', "(%1 >> %2)", relate},
	{"immediately precedes", "aa", '?', "(pg_catalog.upper(%1) = pg_catalog.lower(%2))", relate},
	{"immediately succeeds", "aa", '?', "(pg_catalog.lower(%1) = pg_catalog.upper(%2))", relate},
	{0}
};
/* clang-format on */
