/*
 * Built-in functions of any type: NULL handling, attributes, hashing, the session, and JSON.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/json.h"

#include "src/dialect/rewrite/function.h"

/* Not PostgreSQL's CURRENT_USER, which inside a macro or procedure is its owner. */
#define CHOSEN_ROLE "NULLIF(pg_catalog.current_setting('role'), 'none')"

/* COALESCE, GREATEST and the like: all arguments take one type. */
static TdValue
choose_one(TdCall *call)
{
	TdType type = td_cast_to_common(call->translator, call->args, call->location);

	return td_value(type, "%s", td_call_expand(call, call->builtin->template));
}

/* Unlike PostgreSQL's, these are NULL if any argument is. */
static TdValue
extreme(TdCall *call)
{
	TdValue value = choose_one(call);

	return td_value(value.type, "CASE WHEN pg_catalog.num_nulls(%s) = 0 THEN %s END",
					td_call_expand(call, "%*"), value.sql);
}

static TdValue
null_if(TdCall *call)
{
	TdValue value = td_call_arg(call, 0);
	TdValue left = value;
	TdValue right = td_call_arg(call, 1);

	td_predicate_comparable(call->translator, &left, &right, call->location);
	if (value.type.kind == TD_TYPE_UNKNOWN)
		value = left;

	/* NULLIF returns its first argument in the type that the comparison gave it. */
	if (td_rewrite_same(left.sql, value.sql) &&
		(td_type_oid(&left.type) == td_type_oid(&right.type) || td_type_is_integer(&right.type)))
		return td_value(value.type, "NULLIF(%s, %s)", left.sql, right.sql);
	return td_value(value.type, "CASE WHEN %s = %s THEN NULL ELSE %s END", left.sql, right.sql,
					value.sql);
}

static TdValue
zero_if_null(TdCall *call)
{
	TdValue value = td_call_arg(call, 0);

	return td_value(value.type, "COALESCE(%s, %s)", value.sql,
					value.type.kind == TD_TYPE_DECIMAL	  ? psprintf("0.%.*d", value.type.scale, 0)
					: td_type_oid(&value.type) == INT2OID ? "0::smallint"
														  : "0");
}

static TdValue
if_not_null(TdCall *call)
{
	TdValue tested = td_select_finish(td_call_arg(call, 0), TD_OUTPUT_NESTED);
	TdType type =
		td_cast_to_common(call->translator, list_copy_tail(call->args, 1), call->location);

	return td_value(type, "CASE WHEN %s IS NOT NULL THEN %s END", tested.sql,
					td_call_expand(call, "%2 ELSE %3"));
}

/* DECODE(x, search, result, ... [, default]), where NULL matches NULL. */
static TdValue
decode(TdCall *call)
{
	int count = list_length(call->args);
	List *results = NIL;
	StringInfoData sql;

	for (int i = 2; i < count; i += 2)
		results = lappend(results, list_nth(call->args, i));
	if (count % 2 == 0)
		results = lappend(results, llast(call->args));

	TdType type = td_cast_to_common(call->translator, results, call->location);

	initStringInfo(&sql);
	for (int i = 1; i + 1 < count; i += 2)
	{
		TdValue left = td_call_arg(call, 0);
		TdValue right = td_call_arg(call, i);

		td_predicate_comparable(call->translator, &left, &right, call->location);
		appendStringInfo(&sql, " WHEN %s %s %s THEN %s",
						 td_rewrite_mark(call->translator, call->location, left.sql),
						 right.literal != NULL ? "=" : "IS NOT DISTINCT FROM", right.sql,
						 td_call_arg(call, i + 1).sql);
	}
	if (count % 2 == 0)
		appendStringInfo(&sql, " ELSE %s", td_call_arg(call, count - 1).sql);
	return td_value(type, "CASE%s END", sql.data);
}

static TdValue
string_constant(const char *text)
{
	TdValue value = td_value_from_text(
		td_type_varchar(Max((int) strlen(text), 60), TD_CASE_DEFAULT), td_name_literal(text));

	value.literal = text;
	return value;
}

static TdValue
type_of(TdCall *call)
{
	TdType type = td_call_arg(call, 0).type;

	return string_constant(
		psprintf("%s%s", td_type_name(&type),
				 type.charset == TD_CHARSET_UNICODE ? " CHARACTER SET UNICODE" : ""));
}

static TdValue
format_of(TdCall *call)
{
	TdType type = td_call_arg(call, 0).type;

	return string_constant(td_type_format(&type));
}

static TdValue
title_of(TdCall *call)
{
	const TdExpr *arg = linitial(call->expr->args);
	const char *title = td_call_arg(call, 0).type.title;

	if (title == NULL)
		title = arg->kind == TD_EXPR_COLUMN
					? arg->text
					: pnstrdup(call->translator->request + arg->start, arg->end - arg->start);
	return string_constant(title);
}

static TdValue
hash_row(TdCall *call)
{
	ListCell *cell;

	foreach(cell, call->args)
		*(TdValue *) lfirst(cell) = td_select_finish(*(TdValue *) lfirst(cell), TD_OUTPUT_NESTED);
	return td_value((TdType){.kind = TD_TYPE_BYTE, .length = 4}, "%s",
					td_call_expand(call, "tdext.hashrow(%*)"));
}

static TdValue
hash_amp(TdCall *call)
{
	const TdExpr *map = call->expr->operand;
	const char *colocation = map != NULL && map->operand != NULL && call->args != NIL
								 ? psprintf(", colocate => %s", td_name_literal(map->operand->text))
								 : "";

	return td_value_of(TD_TYPE_INTEGER, "tdext.%s(%s%s%s%s)", call->builtin->name,
					   td_call_expand(call, "%*"),
					   map == NULL		   ? ""
					   : call->args != NIL ? ", map => "
										   : "map => ",
					   map != NULL ? td_name_literal(map->text) : "", colocation);
}

/* Names of users and databases never compare by case. */
static TdValue
session_name(TdCall *call)
{
	return td_value_from_text(td_type_varchar(TD_MAX_NAME_CHARS, TD_CASE_BLIND),
							  psprintf("%s::pg_catalog.text", call->builtin->template));
}

TdValue
td_function_json_path(TdValue json, List *path)
{
	StringInfoData steps;
	ListCell *cell;

	initStringInfo(&steps);
	appendStringInfoChar(&steps, '$');
	foreach(cell, path)
	{
		const char *step = lfirst(cell);

		if (step[0] == '[' || strcmp(step, ".") == 0)
			appendStringInfoString(&steps, step);
		else
		{
			appendStringInfoChar(&steps, '.');
			escape_json(&steps, step);
		}
	}
	return td_value_from_text(
		td_type_varchar(TD_MAX_STRING_LENGTH, TD_CASE_DEFAULT),
		psprintf("tdext.json_dot(%s, %s)", td_value_plain(json).sql, td_name_literal(steps.data)));
}

static TdValue
json_get_value(TdCall *call)
{
	TdValue text = td_value_from_text(td_type_make(TD_TYPE_VARCHAR),
									  td_call_expand(call, call->builtin->template));

	return td_cast(call->translator, text, call->expr->type, TD_CAST_TRY, call->location);
}

/* clang-format off */
const TdBuiltin td_general_builtins[] = {
	{"coalesce", "a*", 0, "COALESCE(%*)", choose_one},
	{"nvl", "aa", 0, "COALESCE(%*)", choose_one},
	{"nvl2", "aaa", 0, NULL, if_not_null},
	{"greatest", "a*", 0, "GREATEST(%*)", extreme},
	{"least", "a*", 0, "LEAST(%*)", extreme},
	{"nullif", "aa", 0, NULL, null_if},
	{"nullifzero", "x", '1', "NULLIF(%1, 0)"},
	{"zeroifnull", "x", 0, NULL, zero_if_null},
	{"decode", "aaa*", 0, NULL, decode},

	{"type", "a", 0, NULL, type_of},
	{"format", "a", 0, NULL, format_of},
	{"title", "a", 0, NULL, title_of},

	{"hashrow", "/a*", 0, NULL, hash_row},
	{"hashbucket", "/b", 'i', "tdext.hashbucket(%*)"},
	{"hashamp", "/i", 0, NULL, hash_amp},
	{"hashbakamp", "/i", 0, NULL, hash_amp},

	{"user", "", 0, "SESSION_USER", session_name},
	{"session_user", "", 0, "SESSION_USER", session_name},
	{"current_user", "", 0, "COALESCE(" CHOSEN_ROLE ", SESSION_USER)", session_name},
	{"database", "", 0, "tdext.default_database()", session_name},
	{"account", "", 0, "tdext.account()", session_name},
	{"role", "", 0, CHOSEN_ROLE, session_name},
	{"current_role", "", 0, CHOSEN_ROLE, session_name},
	{"profile", "", 0, "tdext.profile()", session_name},
	{"session", "", 'i', "pg_catalog.pg_backend_pid()"},
	{"true", "", '?', "true"},
	{"false", "", '?', "false"},

	{"json_compose", "a*", 'j', "pg_catalog.json_build_object(%*)"},
	{"json_check", "s", 's', "tdext.json_check(%1)"},
	{"jsongetvalue", "js", 0, "tdext.json_extract_value(%1, %2)", json_get_value},
	{0}
};

const TdBuiltin td_method_builtins[] = {
	{"jsonextract", "js", 'j', "tdext.json_extract(%1, %2)"},
	{"jsonextractvalue", "js", 's', "tdext.json_extract_value(%1, %2)"},
	{"jsonextractlargevalue", "js", 's', "tdext.json_extract_value(%1, %2)"},
	{"existvalue", "js", 'i', "(tdext.json_extract(%1, %2) IS NOT NULL)::integer"},
	{0}
};
/* clang-format on */
