/*
 * Built-in functions of numbers and bits.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "src/dialect/rewrite/function.h"

/* ROUND and TRUNC keep the type of a number; of a date they take a unit. */
static TdValue
round_or_trunc(TdCall *call)
{
	TdValue value = td_call_arg(call, 0);
	const char *name = call->builtin->name;
	bool has_second = list_length(call->args) == 2;

	if (td_type_is_datetime(&value.type) ||
		(has_second && !td_type_is_number(&value.type) &&
		 td_type_is_string(&((TdValue *) lsecond(call->args))->type)))
		return td_value_of(TD_TYPE_DATE, "tdext.%s_date(%s, %s)", name,
						   td_cast_to(call->translator, td_cast_to_wall_clock(value),
									  TD_TYPE_TIMESTAMP, call->location)
							   .sql,
						   has_second ? td_value_text(td_cast_to_string(
											call->translator, td_call_arg(call, 1), call->location))
									  : "'DD'");

	value = td_arithmetic_operand(call->translator, value, call->location);

	TdType type = value.type;
	const char *sql = psprintf("pg_catalog.%s(%s::numeric, %s)", name, value.sql,
							   has_second ? td_cast_to(call->translator, td_call_arg(call, 1),
													   TD_TYPE_INTEGER, call->location)
												.sql
										  : "0");

	if (type.kind == TD_TYPE_DECIMAL)
		type.precision = Min(type.precision + 1, TD_MAX_DECIMAL_DIGITS);
	else if (type.kind == TD_TYPE_NUMBER)
		type = td_type_make(TD_TYPE_NUMBER);
	else if (td_type_is_integer(&type))
		type.kind = Max(type.kind, TD_TYPE_INTEGER);
	type.oid = InvalidOid;
	return type.kind == TD_TYPE_NUMBER ? td_value(type, "%s", sql)
									   : td_value_exact(td_value(type, "%s", sql));
}

/* CEILING and FLOOR keep the type, scale included. */
static TdValue
whole_number(TdCall *call)
{
	TdValue value = td_call_arg(call, 0);

	if (td_type_is_integer(&value.type))
		return value;
	value = td_call_apply(call);
	if (value.type.kind != TD_TYPE_DECIMAL)
		return value;
	value.type.precision = Min(value.type.precision + 1, TD_MAX_DECIMAL_DIGITS);
	return td_value_exact(value);
}

static TdValue
absolute(TdCall *call)
{
	TdValue *value = linitial(call->args);

	if (value->type.kind != TD_TYPE_INTERVAL)
		*value = td_arithmetic_operand(call->translator, *value, call->location);
	else
		return td_value(value->type, "GREATEST(%s, - %s)", value->sql, value->sql);
	return td_call_apply(call);
}

static TdValue
modulo(TdCall *call)
{
	return td_arithmetic_apply(call->translator, td_call_arg(call, 0), "MOD", td_call_arg(call, 1),
							   call->location);
}

static int
integer_bytes(const TdType *type)
{
	return 1 << (type->kind - TD_TYPE_BYTEINT);
}

/* Bit functions work on bytes; an integer goes there and back with the width of its type. */
static TdValue
bit_operand(const TdCall *call, TdValue value)
{
	if (td_type_is_bytes(&value.type))
		return value;
	if (!td_type_is_integer(&value.type))
		value = td_cast_to(call->translator, value,
						   value.type.kind == TD_TYPE_UNKNOWN ? TD_TYPE_INTEGER : TD_TYPE_BIGINT,
						   call->location);
	return td_value((TdType){.kind = TD_TYPE_BYTE, .length = integer_bytes(&value.type)},
					"tdext.integer_to_bytes(%s, %d)", value.sql, integer_bytes(&value.type));
}

static TdValue
bit_function(TdCall *call)
{
	TdType given = td_call_arg(call, 0).type;
	TdValue *first = linitial(call->args);

	*first = bit_operand(call, *first);

	TdValue result = td_call_apply(call);

	if (call->builtin->result != '1' || td_type_is_bytes(&given))
		return result;
	return td_cast_to(call->translator, result,
					  td_type_is_integer(&given) ? given.kind : TD_TYPE_BIGINT, call->location);
}

/* The template is the operator. */
static TdValue
bitwise(TdCall *call)
{
	TdValue left = td_call_arg(call, 0);
	TdValue right = td_call_arg(call, 1);

	if (td_type_is_bytes(&left.type))
		return td_value(left.type, "tdext.combine_bits(%s, %s, '%s')", left.sql,
						bit_operand(call, right).sql, call->builtin->template);
	for (int i = 0; i < 2; i++)
	{
		TdValue *arg = list_nth(call->args, i);

		if (!td_type_is_integer(&arg->type))
			*arg = td_cast_to(call->translator, *arg, TD_TYPE_BIGINT, call->location);
	}

	TdType type = td_cast_to_common(call->translator, call->args, call->location);

	return td_value(type, "(%s %s %s)", td_call_arg(call, 0).sql, call->builtin->template,
					td_call_arg(call, 1).sql);
}

static TdValue
to_byte(TdCall *call)
{
	return bit_operand(call, td_call_arg(call, 0));
}

/* clang-format off */
const TdBuiltin td_number_builtins[] = {
	{"abs", "a", '1', "pg_catalog.abs(%1)", absolute},
	{"round", "a/a", 0, NULL, round_or_trunc},
	{"trunc", "a/a", 0, NULL, round_or_trunc},
	{"ceiling", "x", '1', "pg_catalog.ceil(%1)", whole_number},
	{"ceil", "x", '1', "pg_catalog.ceil(%1)", whole_number},
	{"floor", "x", '1', "pg_catalog.floor(%1)", whole_number},
	{"mod", "aa", 0, NULL, modulo},
	{"sign", "x", 'i', "pg_catalog.sign(%1)::integer"},
	{"power", "ff", 'f', "pg_catalog.power(%*)"},
	{"sqrt", "f", 'f', "pg_catalog.sqrt(%1)"},
	{"exp", "f", 'f', "pg_catalog.exp(%1)"},
	{"ln", "f", 'f', "pg_catalog.ln(%1)"},
	{"log", "f", 'f', "pg_catalog.log(%1)"},
	{"sin", "f", 'f', "pg_catalog.sin(%1)"},
	{"cos", "f", 'f', "pg_catalog.cos(%1)"},
	{"tan", "f", 'f', "pg_catalog.tan(%1)"},
	{"asin", "f", 'f', "pg_catalog.asin(%1)"},
	{"acos", "f", 'f', "pg_catalog.acos(%1)"},
	{"atan", "f", 'f', "pg_catalog.atan(%1)"},
	{"atan2", "ff", 'f', "pg_catalog.atan2(%2, %1)"},
	{"sinh", "f", 'f', "pg_catalog.sinh(%1)"},
	{"cosh", "f", 'f', "pg_catalog.cosh(%1)"},
	{"tanh", "f", 'f', "pg_catalog.tanh(%1)"},
	{"asinh", "f", 'f', "pg_catalog.asinh(%1)"},
	{"acosh", "f", 'f', "pg_catalog.acosh(%1)"},
	{"atanh", "f", 'f', "pg_catalog.atanh(%1)"},
	{"degrees", "f", 'f', "pg_catalog.degrees(%1)"},
	{"radians", "f", 'f', "pg_catalog.radians(%1)"},
	{"width_bucket", "nnni", 'i', "pg_catalog.width_bucket(%*)"},
	{"random", "ii", 'i', "tdext.random(%*)"},

	{"bitand", "aa", 0, "&", bitwise},
	{"bitor", "aa", 0, "|", bitwise},
	{"bitxor", "aa", 0, "#", bitwise},
	{"bitnot", "a", '1', "tdext.combine_bits(%1, '', '~')", bit_function},
	{"shiftleft", "ai", '1', "tdext.move_bits(%1, %2, true, false)", bit_function},
	{"shiftright", "ai", '1', "tdext.move_bits(%1, %2, false, false)", bit_function},
	{"rotateleft", "ai", '1', "tdext.move_bits(%1, %2, true, true)", bit_function},
	{"rotateright", "ai", '1', "tdext.move_bits(%1, %2, false, true)", bit_function},
	{"setbit", "ai/i", '1', "tdext.setbit(%*)", bit_function},
	{"getbit", "ai", 'i', "tdext.getbit(%*)", bit_function},
	{"countset", "a/i", 'i', "tdext.countset(%*)", bit_function},
	{"subbitstr", "aii", 'b', "tdext.subbitstr(%*)", bit_function},
	{"to_byte", "a", 0, NULL, to_byte},
	{0}
};
/* clang-format on */
