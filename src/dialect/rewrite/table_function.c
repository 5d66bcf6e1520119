/*
 * Functions and table operators in FROM, and EXPAND ON, which is a join with one.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "src/dialect/parser.h"
#include "src/dialect/rewrite/function.h"

static List *
add_column(List *columns, const char *name, TdType type)
{
	TdColumn *column = palloc0(sizeof(TdColumn));

	column->name = name;
	column->type = type;
	return lappend(columns, column);
}

/* STRTOK_SPLIT_TO_TABLE and REGEXP_SPLIT_TO_TABLE: (key, string, ...) to (key, number, token). */
static TdRows
split_to_table(TdTranslator *translator, const TdExpr *call, bool by_pattern)
{
	List *args = td_rewrite_values(translator, call->args);
	List *strings = NIL;
	TdRows rows = {0};
	ListCell *cell;

	if (list_length(args) != 3 && !(by_pattern && list_length(args) == 4))
		td_rewrite_error(translator, call->location, ERRCODE_UNDEFINED_FUNCTION, 5589,
						 "%s takes a key, a string and its delimiters", call->text);
	for_each_from(cell, args, 1)
		strings = lappend(strings, unconstify(char *, td_value_text(td_cast_to_string(
														  translator, *(TdValue *) lfirst(cell),
														  call->location))));

	TdValue key = td_select_finish(*(TdValue *) linitial(args), TD_OUTPUT_NESTED);
	TdValue token = td_value_from_text(
		td_type_varchar(TD_MAX_STRING_LENGTH, ((TdValue *) lsecond(args))->type.case_rule),
		"\"split token\"");

	rows.sql =
		psprintf("SELECT %s, \"split number\"::integer, %s FROM tdext.%s(%s) WITH ORDINALITY "
				 "AS \"split tokens\" (\"split token\", \"split number\")",
				 key.sql, token.sql, by_pattern ? "regexp_split" : "strtok_split",
				 td_rewrite_join(strings, ", "));
	rows.columns = add_column(NIL, "outkey", key.type);
	rows.columns = add_column(rows.columns, by_pattern ? "token_ndx" : "tokennum",
							  td_type_make(TD_TYPE_INTEGER));
	rows.columns = add_column(rows.columns, "token", token.type);
	return rows;
}

/* CSVLD(string, delimiter, quote): as many fields as RETURNS lists. */
static TdRows
split_fields(TdTranslator *translator, const TdFrom *from)
{
	List *strings = NIL;
	List *fields = NIL;
	TdRows rows = {0};
	ListCell *cell;

	if (list_length(from->function->args) != 3 || from->column_types == NIL)
		td_rewrite_error(translator, from->location, ERRCODE_UNDEFINED_FUNCTION, 5589,
						 "csvld takes a string, a delimiter and a quote, and needs RETURNS");
	foreach(cell, td_rewrite_values(translator, from->function->args))
		strings = lappend(strings, unconstify(char *, td_value_text(td_cast_to_string(
														  translator, *(TdValue *) lfirst(cell),
														  from->location))));
	for (int i = 1; i <= list_length(from->column_types); i++)
	{
		TdValue field =
			td_value_from_text(td_type_make(TD_TYPE_VARCHAR), psprintf("\"csv fields\"[%d]", i));

		fields = lappend(fields, unconstify(char *, field.sql));
		rows.columns = add_column(rows.columns, "field", field.type);
	}
	rows.sql = psprintf("SELECT %s FROM tdext.csv_fields(%s) AS \"csv fields\"",
						td_rewrite_join(fields, ", "), td_rewrite_join(strings, ", "));
	return rows;
}

static TdRows
catalog_function(TdTranslator *translator, const TdFrom *from)
{
	Oid function;
	TdValue value = td_function_from_catalog(translator, from->function, &function);
	TdRows rows = {.sql = psprintf("SELECT * FROM %s", value.sql)};
	TupleDesc desc;

	if (get_func_result_type(function, NULL, &desc) == TYPEFUNC_COMPOSITE)
	{
		for (int i = 0; i < desc->natts; i++)
		{
			Form_pg_attribute attribute = TupleDescAttr(desc, i);

			if (!attribute->attisdropped)
				rows.columns =
					add_column(rows.columns, td_name_fold(NameStr(attribute->attname)),
							   td_type_from_oid(attribute->atttypid, attribute->atttypmod));
		}
	}
	else if (value.type.oid == RECORDOID)
		td_translate_unsupported(translator, from->location,
								 "a table function without fixed columns");
	else
		rows.columns =
			add_column(NIL, from->alias != NULL ? from->alias : from->function->text, value.type);
	return rows;
}

const char *
td_table_function(TdTranslator *translator, const TdFrom *from)
{
	const char *name = from->function->text;
	bool by_pattern = strcmp(name, "regexp_split_to_table") == 0;
	TdRows rows;

	if (by_pattern || strcmp(name, "strtok_split_to_table") == 0)
		rows = split_to_table(translator, from->function, by_pattern);
	else
		rows = strcmp(name, "csvld") == 0 ? split_fields(translator, from)
										  : catalog_function(translator, from);

	if (list_length(from->column_types) == list_length(rows.columns))
		rows =
			td_query_convert(translator, rows, from->column_types, TD_CAST_ASSIGN, from->location);
	return psprintf("LATERAL (%s) AS %s", rows.sql,
					td_from_derived(translator, from->alias != NULL ? from->alias : name,
									from->columns, rows.columns, from->location));
}

/* The argument of a USING clause, or the fallback, as a string. */
static const char *
operator_option(TdTranslator *translator, const TdFrom *from, const char *name,
				const char *fallback)
{
	ListCell *cell;

	foreach(cell, from->options)
	{
		const TdExpr *option = lfirst(cell);

		if (strcmp(option->text, name) == 0 &&
			((TdExpr *) linitial(option->args))->kind == TD_EXPR_LITERAL)
			return ((TdExpr *) linitial(option->args))->text;
	}
	if (fallback == NULL)
		td_rewrite_error(translator, from->location, ERRCODE_SYNTAX_ERROR, 3706,
						 "%s needs %s with a literal", from->table.name, name);
	return fallback;
}

/* A member of one of COLEXPR's objects as text, or NULL. */
static const char *
json_member(Datum array, int index, const char *key)
{
	Datum path[] = {CStringGetTextDatum(psprintf("%d", index)), CStringGetTextDatum(key)};
	bool missing;
	Datum member = jsonb_get_element(DatumGetJsonbP(array), path, lengthof(path), &missing, true);

	return missing ? NULL : TextDatumGetCString(member);
}

static TdValue
json_table_column(TdTranslator *translator, const TdFrom *from, Datum columns, int index,
				  const char *document)
{
	const char *path = json_member(columns, index, "jsonpath");
	const char *type = json_member(columns, index, "type");
	const char *from_root = json_member(columns, index, "fromRoot");

	if (json_member(columns, index, "ordinal") != NULL)
		return td_value_of(TD_TYPE_INTEGER, "(matches.place - 1)::integer");
	if (path == NULL || type == NULL)
		td_rewrite_error(translator, from->location, ERRCODE_SYNTAX_ERROR, 3706,
						 "each column of COLEXPR needs a jsonpath and a type");

	const char *text = psprintf("tdext.json_extract_value(%s, %s)",
								from_root != NULL && strcmp(from_root, "true") == 0
									? document
									: "matches.item::pg_catalog.json",
								td_name_literal(path));

	return td_cast(translator, td_value_from_text(td_type_make(TD_TYPE_VARCHAR), text),
				   td_parse_type(td_parser_create(type)), TD_CAST_ASSIGN, from->location);
}

/* The input is a key, a document and further columns; COLEXPR's columns replace the document. */
static TdRows
json_table(TdTranslator *translator, const TdFrom *from, TdRows input)
{
	const char *source;
	List *values = td_query_open(translator, input, &source);
	Datum columns = DirectFunctionCall1(
		jsonb_in, CStringGetDatum(operator_option(translator, from, "colexpr", NULL)));
	int count = DatumGetInt32(DirectFunctionCall1(jsonb_array_length, columns));
	List *items = NIL;
	TdRows rows = {0};

	if (list_length(values) < 2)
		td_rewrite_error(translator, from->location, ERRCODE_SYNTAX_ERROR, 3706,
						 "json_table needs a key and a document");

	const char *document =
		td_cast_to(translator, *(TdValue *) lsecond(values), TD_TYPE_JSON, from->location).sql;

	for (int i = 0; i < list_length(values); i++)
		for (int j = 0; j < (i == 1 ? count : 1); j++)
		{
			TdValue value = i == 1 ? json_table_column(translator, from, columns, j, document)
								   : *(TdValue *) list_nth(values, i);

			items = lappend(items, unconstify(char *, value.sql));
			rows.columns = add_column(rows.columns,
									  i == 1 ? psprintf("column%d", j + 1)
											 : ((TdColumn *) list_nth(input.columns, i))->name,
									  value.type);
		}
	rows.sql = psprintf(
		"SELECT %s FROM %s, pg_catalog.jsonb_path_query(%s::pg_catalog.jsonb, tdext.json_path(%s), silent => true) "
		"WITH ORDINALITY AS matches (item, place)",
		td_rewrite_join(items, ", "), source, document,
		td_name_literal(operator_option(translator, from, "rowexpr", NULL)));
	return rows;
}

TdRows
td_table_operator(TdTranslator *translator, const TdFrom *from)
{
	TdRows input = td_from_rows(translator, from->left);
	const char *source;

	if (strcmp(from->table.name, "json_table") == 0)
		return json_table(translator, from, input);

	TdValue document = *(TdValue *) linitial(td_query_open(translator, input, &source));
	TdValue key =
		td_value_from_text(td_type_varchar(TD_MAX_STRING_LENGTH, TD_CASE_SPECIFIC), "paths.path");

	return (TdRows){
		.sql = psprintf("SELECT %s FROM %s, tdext.json_keys(%s, %s, %s) AS paths (path)", key.sql,
						source, td_cast_to(translator, document, TD_TYPE_JSON, from->location).sql,
						td_name_literal(operator_option(translator, from, "depth", "2147483647")),
						td_name_literal(operator_option(translator, from, "quotes", "y"))),
		.columns = add_column(NIL, "jsonkeys", key.type)};
}

/* The distance between the points of an anchor, and its name for tdext.calendar_day(). */
static const char *
anchor_step(TdTranslator *translator, const char *anchor, int location)
{
	static const char *const steps[][2] = {{"day", "1 day"},
										   {"week_begin", "7 days"},
										   {"week_end", "7 days"},
										   {"month_begin", "1 month"},
										   {"month_end", "1 month"},
										   {"quarter_begin", "3 months"},
										   {"quarter_end", "3 months"},
										   {"year_begin", "1 year"},
										   {"year_end", "1 year"},
										   {"sunday", "7 days"},
										   {"monday", "7 days"},
										   {"tuesday", "7 days"},
										   {"wednesday", "7 days"},
										   {"thursday", "7 days"},
										   {"friday", "7 days"},
										   {"saturday", "7 days"}};

	for (size_t i = 0; i < lengthof(steps); i++)
		if (strcmp(anchor, steps[i][0]) == 0)
			return psprintf("'%s'::interval, '%s'", steps[i][1], steps[i][0]);
	td_translate_unsupported(translator, location, psprintf("anchor %s", anchor));
}

static const char *
expansion_step(TdTranslator *translator, const TdExpand *expand, const TdType *element,
			   int location)
{
	if (expand->anchor != NULL)
		return psprintf("%s, %s", anchor_step(translator, expand->anchor, location),
						expand->anchor_period ? "true" : "false");
	if (expand->step != NULL)
		return td_cast(translator, td_translate_expr(translator, expand->step),
					   td_type_from_oid(INTERVALOID, -1), TD_CAST_IMPLICIT, location)
			.sql;
	return element->kind == TD_TYPE_DATE ? "'1 day'::interval"
										 : psprintf("'1 second'::interval / 1e%d", element->scale);
}

const char *
td_table_expand(TdTranslator *translator, const TdExpand *expand, int location)
{
	const TdQuery *query = translator->scope->query;

	if (query->group != NIL || query->qualify != NULL || query->normalize)
		td_translate_unsupported(translator, location,
								 "EXPAND ON with GROUP BY, QUALIFY or NORMALIZE");

	TdValue period = td_select_group_key(translator, expand->period);
	TdType element = td_type_element(&period.type);

	if (period.type.kind != TD_TYPE_PERIOD)
		td_rewrite_error(translator, expand->period->location, ERRCODE_DATATYPE_MISMATCH, 9303,
						 "EXPAND ON needs a PERIOD");
	if (element.kind == TD_TYPE_TIME)
		td_translate_unsupported(translator, location, "EXPAND ON a period of times");
	if (expand->within != NULL)
		period.sql = psprintf("(%s * %s)", period.sql,
							  td_cast(translator, td_translate_expr(translator, expand->within),
									  period.type, TD_CAST_IMPLICIT, location)
								  .sql);

	const char *base = td_type_base_sql(&element);
	const char *sql = psprintf(
		"SELECT tdext.period(\"expanded steps\".first::%s, \"expanded steps\".next::%s) FROM tdext.expand_period("
		"pg_catalog.isempty(%s), pg_catalog.lower(%s)::timestamp, pg_catalog.upper(%s)::timestamp, %s) AS \"expanded steps\"",
		base, base, period.sql, period.sql, period.sql,
		expansion_step(translator, expand, &element, location));
	const char *alias = td_from_derived(translator, NULL, NIL,
										add_column(NIL, expand->name, period.type), location);

	return psprintf("LATERAL (%s) AS %s", sql, alias);
}
