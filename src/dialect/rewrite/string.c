/*
 * Built-in functions of strings and bytes.
 */
#include "postgres.h"

#include "src/dialect/rewrite/function.h"

static bool
on_bytes(const TdCall *call)
{
	return td_type_is_bytes(&((TdValue *) linitial(call->args))->type);
}

static TdValue
string_arg(const TdCall *call, int index)
{
	return td_cast_to_string(call->translator, td_call_arg(call, index), call->location);
}

static TdValue
bytes_arg(const TdCall *call, int index)
{
	return td_cast_to(call->translator, td_call_arg(call, index), TD_TYPE_VARBYTE, call->location);
}

/* The type of a part of a string or byte string. */
static TdType
part_type(TdType whole)
{
	if (whole.kind == TD_TYPE_CHAR || whole.kind == TD_TYPE_BYTE)
		whole.kind++;
	whole.format = whole.title = NULL;
	return whole;
}

static TdValue
substring(TdCall *call)
{
	TdValue value = on_bytes(call) ? td_call_arg(call, 0) : string_arg(call, 0);
	TdType type = part_type(value.type);
	const char *rest = td_call_expand(call, list_length(call->args) == 3 ? "%2, %3" : "%2");
	const TdExpr *length = llast(call->expr->args);

	if (list_length(call->args) == 3 && length->kind == TD_EXPR_LITERAL &&
		td_type_is_integer(&length->type))
	{
		long most = Max(strtol(length->text, NULL, 10), 0);

		if (most <= TD_MAX_STRING_LENGTH && (type.length == TD_NO_LIMIT || most < type.length))
			type.length = most;
	}
	if (on_bytes(call))
		return td_value(type, "pg_catalog.substr(%s, %s)", value.sql, rest);
	return td_value_from_text(type,
							  psprintf("pg_catalog.substr(%s, %s)", td_value_text(value), rest));
}

/* The template holds the name of PostgreSQL's function. */
static TdValue
trim(TdCall *call)
{
	const char *function = call->builtin->template;
	TdValue value = td_call_arg(call, 0);
	bool plain = list_length(call->args) == 1;

	if (on_bytes(call))
		return td_value(part_type(value.type), "pg_catalog.%s(%s, %s)", function, value.sql,
						plain ? "E'\\\\x00'::pg_catalog.bytea" : bytes_arg(call, 1).sql);

	TdValue string = string_arg(call, 0);

	/* CAST already leaves out the blanks around a number. */
	if (plain && td_type_is_number(&value.type) && strcmp(function, "btrim") == 0)
		return td_cast(call->translator, value, string.type, TD_CAST_EXPLICIT, call->location);
	return td_value_from_text(part_type(string.type),
							  psprintf("pg_catalog.%s(%s%s%s)", function, td_value_text(string),
									   plain ? "" : ", ",
									   plain ? "" : td_value_text(string_arg(call, 1))));
}

/* INDEX and POSITION follow the rule of comparisons about case. */
static TdValue
find(TdCall *call)
{
	if (on_bytes(call))
		return td_value_of(TD_TYPE_INTEGER, "pg_catalog.position(%s, %s)", td_call_arg(call, 0).sql,
						   bytes_arg(call, 1).sql);

	TdValue string = string_arg(call, 0);
	TdValue sought = string_arg(call, 1);
	bool exact = td_type_is_case_specific(&string.type) || td_type_is_case_specific(&sought.type);

	return td_value_of(TD_TYPE_INTEGER, "%s(%s, %s)",
					   exact ? "pg_catalog.strpos" : "tdext.index_blind", td_value_text(string),
					   td_value_text(sought));
}

static TdValue
length(TdCall *call)
{
	return td_value_of(TD_TYPE_INTEGER, "pg_catalog.%s(%s)",
					   on_bytes(call) ? "octet_length" : call->builtin->template,
					   on_bytes(call) ? td_call_arg(call, 0).sql
									  : td_value_text(string_arg(call, 0)));
}

/* UPPER and LOWER keep the type of a CHAR. */
static TdValue
change_case(TdCall *call)
{
	TdType type = td_call_arg(call, 0).type;

	type.title = NULL;
	type.uppercase = false;
	return td_value_from_text(type, td_call_expand(call, call->builtin->template));
}

/* A number is padded without the blanks of its FORMAT. */
static TdValue
pad(TdCall *call)
{
	TdValue *value = linitial(call->args);

	if (td_type_is_number(&value->type))
		*value = td_cast(call->translator, *value, string_arg(call, 0).type, TD_CAST_EXPLICIT,
						 call->location);
	*value = string_arg(call, 0);
	value->sql = td_value_text(*value);
	return td_call_apply(call);
}

static TdValue
concatenate(TdCall *call)
{
	return td_rewrite_concat(call->translator, call->args, call->location);
}

static TdValue
one_character(TdCall *call)
{
	return td_value_from_text(td_type_varchar(1, TD_CASE_DEFAULT),
							  td_call_expand(call, call->builtin->template));
}

/* All strings share the database's encoding, so only a move to LATIN can lose anything. */
static TdValue
translate(TdCall *call)
{
	const char *direction = td_call_arg(call, 1).literal;
	const char *target = direction != NULL ? strstr(direction, "_to_") : NULL;
	TdValue value = td_call_arg(call, 0);
	bool checks = call->builtin->result == 'i';

	if (target == NULL || (strcmp(target, "_to_latin") != 0 && strcmp(target, "_to_unicode") != 0))
		td_translate_unsupported(call->translator, call->location,
								 "TRANSLATE other than to LATIN or UNICODE");
	if (strcmp(target, "_to_latin") == 0)
		return td_call_apply(call);
	value.type.charset = TD_CHARSET_UNICODE;
	return checks
			   ? td_value_of(TD_TYPE_INTEGER, "(0 * pg_catalog.length(%s))", td_value_text(value))
			   : value;
}

/* TO_CHAR without a picture writes a number in its shortest form and a date in ISO form. */
static TdValue
to_char(TdCall *call)
{
	TdValue value = td_call_arg(call, 0);
	TdType type = td_type_varchar(4000, TD_CASE_DEFAULT);

	if (td_type_is_string(&value.type) && list_length(call->args) == 1)
		return value;
	if (list_length(call->args) == 1)
	{
		value.type.format = td_type_is_number(&value.type)	  ? "FN9"
							: value.type.kind == TD_TYPE_DATE ? "YYYY/MM/DD"
															  : NULL;
		return td_cast(call->translator, value, type, TD_CAST_EXPLICIT, call->location);
	}
	if (!td_type_is_number(&value.type) && !td_type_is_datetime(&value.type) &&
		value.type.kind != TD_TYPE_INTERVAL)
		value = td_cast_to(call->translator, value, TD_TYPE_NUMBER, call->location);
	else if (value.type.kind == TD_TYPE_DATE || value.type.kind == TD_TYPE_TIME)
		value = td_cast_to(call->translator, value, TD_TYPE_TIMESTAMP, call->location);
	value = td_cast_to_wall_clock(value);
	return td_value_from_text(type,
							  psprintf("pg_catalog.to_char(%s, %s)", value.sql,
									   td_call_expand(call, td_type_is_number(&value.type)
																? "%2"
																: "tdext.oracle_picture(%2)")));
}

/* clang-format off */
const TdBuiltin td_string_builtins[] = {
	{"substr", "ai/i", 0, NULL, substring},
	{"trim", "a/a", 0, "btrim", trim},
	{"ltrim", "a/a", 0, "ltrim", trim},
	{"rtrim", "a/a", 0, "rtrim", trim},
	{"index", "aa", 0, NULL, find},
	{"upper", "s", 0, "pg_catalog.upper(%1)", change_case},
	{"ucase", "s", 0, "pg_catalog.upper(%1)", change_case},
	{"lower", "s", 0, "pg_catalog.lower(%1)", change_case},
	{"lcase", "s", 0, "pg_catalog.lower(%1)", change_case},
	{"concat", "a*", 0, NULL, concatenate},
	{"character_length", "a", 0, "length", length},
	{"char_length", "a", 0, "length", length},
	{"characters", "a", 0, "length", length},
	{"character", "a", 0, "length", length},
	{"mcharacters", "a", 0, "length", length},
	{"chars", "a", 0, "length", length},
	{"char", "a", 0, "length", length},
	{"length", "a", 0, "length", length},
	{"octet_length", "a", 0, "octet_length", length},
	{"bytes", "a", 0, "octet_length", length},
	{"byte", "a", 0, "octet_length", length},
	{"chr", "i", 0, "pg_catalog.chr(%1)", one_character},
	{"ascii", "s", 'i', "pg_catalog.ascii(NULLIF(%1, ''))"},
	{"char2hexint", "s", 's', "tdext.char2hexint(%1)"},
	{"left", "si", 'S', "pg_catalog.left(%1, %2)"},
	{"td_left", "si", 'S', "pg_catalog.left(%1, %2)"},
	{"right", "si", 'S', "pg_catalog.right(%1, %2)"},
	{"td_right", "si", 'S', "pg_catalog.right(%1, %2)"},
	{"reverse", "s", 'S', "pg_catalog.reverse(%1)"},
	{"initcap", "s", 'S', "pg_catalog.initcap(%1)"},
	{"lpad", "ai/s", 's', "pg_catalog.lpad(%*)", pad},
	{"rpad", "ai/s", 's', "pg_catalog.rpad(%*)", pad},
	{"oreplace", "ss", 's', "pg_catalog.replace(%1, COALESCE(%2, ''), '')"},
	{"oreplace", "sss", 's', "pg_catalog.replace(%1, COALESCE(%2, ''), COALESCE(%3, ''))"},
	{"otranslate", "sss", 'S', "pg_catalog.translate(%1, COALESCE(%2, ''), COALESCE(%3, ''))"},
	{"instr", "ss/ii", 'i', "tdext.instr(%*)"},
	{"locate", "ss", 'i', "pg_catalog.strpos(%2, %1)"},
	{"locate", "ssi", 'i', "tdext.instr(%2, %1, %3)"},
	{"strtok", "s/si", 'S', "tdext.strtok(%*)"},
	{"nvp", "ssi", 'S', "tdext.nvp(%1, %2, occurrence => %3)"},
	{"nvp", "ss/ssi", 'S', "tdext.nvp(%*)"},
	{"soundex", "s", 's', "tdext.soundex(%1)"},
	{"editdistance", "ss/iiii", 'i', "tdext.editdistance(%*)"},
	{"ngram", "ssi/i", 'i', "tdext.ngram(%*)"},
	{"translate", "ss", 'S', "tdext.to_latin(%1, false)", translate},
	{"translate with error", "ss", 'S', "tdext.to_latin(%1, true)", translate},
	{"translate_chk", "ss", 'i', "tdext.first_not_latin(%1)", translate},
	{"regexp_similar", "ss/s", 'i', "tdext.regexp_similar(%*)"},
	{"regexp_substr", "ss/iis", 'S', "tdext.regexp_substr(%*)"},
	{"regexp_instr", "ss/iiis", 'i', "tdext.regexp_instr(%*)"},
	{"regexp_replace", "ss/siis", 's', "tdext.regexp_replace(%*)"},
	{"to_char", "a/s", 0, NULL, to_char},
	{"to_number", "s", 'n', "tdext.try_number(NULLIF(pg_catalog.btrim(%1), ''), -1e308, 1e308)"},
	{"to_number", "ss", 'n', "tdext.to_number(%1, %2)"},
	{"from_bytes", "bs", 's', "tdext.from_bytes(%*)"},
	{"to_bytes", "ss", 'b', "tdext.to_bytes(%*)"},
	{"hash_md5", "s", 's', "pg_catalog.upper(pg_catalog.md5(%1))"},
	{0}
};
/* clang-format on */
