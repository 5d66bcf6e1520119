/*
 * Calls of built-in functions: finding the row, converting the arguments, filling the template.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "src/dialect/rewrite/builtins.h"
#include "src/dialect/rewrite/function.h"

static const TdBuiltin *const function_tables[] = {td_aggregate_builtins,
												   td_general_builtins,
												   td_string_builtins,
												   td_number_builtins,
												   td_date_builtins,
												   td_period_builtins,
												   NULL};
static const TdBuiltin *const method_tables[] = {td_method_builtins, NULL};

static bool
takes(const TdBuiltin *builtin, int count)
{
	const char *parameters = builtin->parameters;
	int required = strcspn(parameters, "/*");

	if (strchr(parameters, '*') != NULL)
		return count >= required;
	return count >= required && count <= (int) strlen(parameters) - (parameters[required] == '/');
}

/* The row for that many arguments, or for any number if the count is negative. */
static const TdBuiltin *
find_builtin(const TdBuiltin *const *tables, const char *name, int count)
{
	for (; *tables != NULL; tables++)
		for (const TdBuiltin *builtin = *tables; builtin->name != NULL; builtin++)
			if (builtin->name[0] == name[0] && strcmp(builtin->name, name) == 0 &&
				(count < 0 || takes(builtin, count)))
				return builtin;
	return NULL;
}

bool
td_builtin_exists(const char *name)
{
	return find_builtin(function_tables, name, -1) != NULL;
}

bool
td_builtin_is_method(const char *name)
{
	return find_builtin(method_tables, name, -1) != NULL;
}

static char
parameter_letter(const TdBuiltin *builtin, int index)
{
	char letter = 'a';

	for (const char *at = builtin->parameters; *at != '\0' && *at != '*' && index >= 0; at++)
		if (*at != '/')
		{
			letter = *at;
			index--;
		}
	return letter;
}

static TdTypeKind
kind_of_letter(char letter)
{
	static const char letters[] = "ilfndbjmz?";
	static const TdTypeKind kinds[] = {
		TD_TYPE_INTEGER, TD_TYPE_BIGINT, TD_TYPE_FLOAT,		TD_TYPE_NUMBER,	   TD_TYPE_DATE,
		TD_TYPE_VARBYTE, TD_TYPE_JSON,	 TD_TYPE_TIMESTAMP, TD_TYPE_TIMESTAMP, TD_TYPE_BOOLEAN};

	return kinds[strchr(letters, letter) - letters];
}

static TdValue
convert_argument(const TdCall *call, TdValue value, char letter)
{
	switch (letter)
	{
		case 'a':
			return value;
		case 's':
			return td_cast_to_string(call->translator, value, call->location);
		case 'x':
			return td_arithmetic_operand(call->translator, value, call->location);
		case 'k':
			return td_cast_to_datetime(call->translator, value, call->location);
		case 't':
			if (value.type.kind == TD_TYPE_TIME)
				return td_cast_to(call->translator, value, TD_TYPE_TIMESTAMP, call->location);
			return td_cast_to_datetime(call->translator, value, call->location);
		case 'p':
			if (value.type.kind == TD_TYPE_PERIOD)
				return value;
			return td_cast_to(call->translator, value, TD_TYPE_PERIOD, call->location);
		default:
			return td_cast_to(call->translator, value, kind_of_letter(letter), call->location);
	}
}

static const char *
argument_sql(const TdCall *call, int index)
{
	TdValue value = td_call_arg(call, index);

	return parameter_letter(call->builtin, index) == 's' ? td_value_text(value) : value.sql;
}

char *
td_call_expand(const TdCall *call, const char *template)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (const char *at = template; *at != '\0'; at++)
	{
		if (*at != '%')
			appendStringInfoChar(&sql, *at);
		else if (*++at != '*')
			appendStringInfoString(&sql, argument_sql(call, *at - '1'));
		else
			for (int i = 0; i < list_length(call->args); i++)
				appendStringInfo(&sql, "%s%s", i > 0 ? ", " : "", argument_sql(call, i));
	}

	char *fitted = pnstrdup(sql.data, sql.len);

	pfree(sql.data);
	return fitted;
}

TdValue
td_function_count(TdTypeKind kind, const char *sql)
{
	return (TdValue){.sql = sql,
					 .type = {.kind = kind, .oid = kind != TD_TYPE_BIGINT ? INT8OID : InvalidOid}};
}

/* A string result compares as the string that it was made from. */
static TdType
string_result(const TdCall *call, bool same_length)
{
	TdType type = td_type_varchar(TD_MAX_STRING_LENGTH, TD_CASE_DEFAULT);
	TdType first = call->args != NIL ? td_call_arg(call, 0).type : type;

	if (!td_type_is_string(&first))
		return type;
	type.case_rule = first.case_rule;
	type.charset = first.charset;
	if (first.kind == TD_TYPE_CLOB)
		type.kind = TD_TYPE_CLOB;
	if (same_length || first.length == TD_NO_LIMIT || first.kind == TD_TYPE_CLOB)
		type.length = first.length;
	return type;
}

TdValue
td_call_apply(TdCall *call)
{
	char result = call->builtin->result;
	TdValue value = {.sql = td_call_expand(call, call->builtin->template)};

	if (result == 's' || result == 'S')
		return td_value_from_text(string_result(call, result == 'S'), value.sql);
	if (result == 'c')
		return td_function_count(TD_TYPE_INTEGER, value.sql);
	value.type = result == '1' ? td_call_arg(call, 0).type : td_type_make(kind_of_letter(result));
	value.type.title = NULL;
	value.type.with_zone |= result == 'z';
	value.exact = strchr("ilfd?", result) != NULL;
	return value;
}

static bool
is_aggregate(const TdBuiltin *builtin)
{
	for (const TdBuiltin *row = td_aggregate_builtins; row->name != NULL; row++)
		if (row == builtin)
			return true;
	return false;
}

/* (start, end) OVERLAPS (start, end) has its rows' members as arguments. */
static List *
flattened_arguments(const TdExpr *expr)
{
	List *args = NIL;
	ListCell *cell;

	if (strcmp(expr->text, "overlaps") != 0)
		return expr->args;
	foreach(cell, expr->args)
	{
		TdExpr *arg = lfirst(cell);

		args = arg->kind == TD_EXPR_ROW ? list_concat(args, arg->args) : lappend(args, arg);
	}
	return args;
}

TdValue
td_function(TdTranslator *translator, const TdExpr *expr)
{
	const TdBuiltin *const *tables = expr->kind == TD_EXPR_METHOD ? method_tables : function_tables;
	List *args = flattened_arguments(expr);
	TdCall call = {translator, find_builtin(tables, expr->text, list_length(args)), expr, NIL,
				   expr->location};
	Oid function;
	ListCell *cell;

	if (expr->kind == TD_EXPR_METHOD && call.builtin == NULL)
		td_translate_unsupported(translator, expr->location, psprintf("method %s", expr->text));
	if (expr->names != NIL || call.builtin == NULL)
		return td_function_from_catalog(translator, expr, &function);
	if ((expr->window != NULL || expr->distinct || expr->order != NIL || expr->ignore_nulls) &&
		!is_aggregate(call.builtin))
		td_rewrite_error(translator, expr->location, ERRCODE_WRONG_OBJECT_TYPE, 3706,
						 "%s is neither an aggregate nor a window function", expr->text);

	call.args = td_rewrite_values(translator, args);
	foreach(cell, call.args)
	{
		TdValue *arg = lfirst(cell);

		*arg = convert_argument(&call, *arg,
								parameter_letter(call.builtin, foreach_current_index(cell)));
	}
	return call.builtin->handler != NULL ? call.builtin->handler(&call) : td_call_apply(&call);
}
