/*
 * Runs the Teradata statements and expressions that a compiled routine holds as text.
 *
 * Each comes with a list of declarations, such as "total DECIMAL(9,2), r CURSOR", and a row of
 * their values.  Anyone can call these functions, so the two are not trusted to agree: a value
 * enters the translation as a literal that is cast to the declared type.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "src/base/errors.h"
#include "src/dialect/dialect.h"
#include "src/dialect/names.h"
#include "src/dialect/proc/invocation.h"
#include "src/dialect/proc/result.h"
#include "src/dialect/proc/routine.h"

/* The fields of a composite value. */
typedef struct Row
{
	TupleDesc desc;
	Datum *values;
	bool *nulls;
} Row;

typedef struct Binding
{
	TdVariableKind kind;
	TdName name; /* its schema is the block's label */
	TdType type;
	int field;
} Binding;

typedef struct Environment
{
	List *bindings;
	Row row;
} Environment;

static Row
open_row(Datum datum)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(datum);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	Row row = {lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(header),
										   HeapTupleHeaderGetTypMod(header))};

	row.values = palloc(sizeof(Datum) * row.desc->natts);
	row.nulls = palloc(sizeof(bool) * row.desc->natts);
	heap_deform_tuple(&tuple, row.desc, row.values, row.nulls);
	return row;
}

static TdValue
field_literal(const Row *row, int field, const TdType *type)
{
	const char *text = "NULL";
	Oid output;
	bool varlena;

	if (!row->nulls[field])
	{
		getTypeOutputInfo(TupleDescAttr(row->desc, field)->atttypid, &output, &varlena);
		text = td_name_literal(OidOutputFunctionCall(output, row->values[field]));
	}
	return (TdValue){.sql = psprintf("CAST(%s AS %s)", text, td_type_sql(type)), .type = *type};
}

static TdType
field_type(const Row *row, int field)
{
	Form_pg_attribute attribute = TupleDescAttr(row->desc, field);

	return td_type_from_oid(attribute->atttypid, attribute->atttypmod);
}

static Row
current_row(const TdResult *cursor)
{
	if (!cursor->current || TTS_EMPTY(cursor->current))
		ereport(ERROR, (errcode(ERRCODE_INVALID_CURSOR_STATE), errmsg("cursor is not on a row"),
						td_errnumber(7631)));
	slot_getallattrs(cursor->current);
	return (Row){cursor->desc, cursor->current->tts_values, cursor->current->tts_isnull};
}

static bool
find_field(const Environment *environment, const Binding *binding, const char *name, TdValue *value)
{
	Oid type = TupleDescAttr(environment->row.desc, binding->field)->atttypid;
	Datum datum = environment->row.values[binding->field];
	bool loop = binding->kind == TD_VARIABLE_LOOP_ROW;

	if (environment->row.nulls[binding->field] || (loop ? type != INT4OID : !type_is_rowtype(type)))
		return false;

	Row row = loop ? current_row(td_result_find(DatumGetInt32(datum))) : open_row(datum);

	for (int field = 0; field < row.desc->natts; field++)
		if (strcmp(td_name_fold(NameStr(TupleDescAttr(row.desc, field)->attname)), name) == 0)
		{
			TdType declared = field_type(&row, field);

			*value = field_literal(&row, field, &declared);
			return true;
		}
	return false;
}

/* For WHERE CURRENT OF. */
static bool
find_portal(const Environment *environment, const Binding *binding, TdValue *value)
{
	const Row *row = &environment->row;

	if (TupleDescAttr(row->desc, binding->field)->atttypid != INT4OID)
		return false;

	const TdResult *cursor =
		td_result_find(row->nulls[binding->field] ? 0 : DatumGetInt32(row->values[binding->field]));

	if (cursor->portal)
		*value = (TdValue){.sql = td_name_quote(cursor->portal)};
	return cursor->portal != NULL;
}

static bool
find_variable(TdTranslator *translator, List *names, bool colon, TdValue *value)
{
	const Environment *environment = translator->variables;
	const char *qualifier = list_length(names) == 2 ? linitial(names) : NULL;
	ListCell *cell;

	foreach(cell, list_length(names) <= 2 ? environment->bindings : NIL)
	{
		const Binding *binding = lfirst(cell);
		const TdName *name = &binding->name;

		if (binding->kind != TD_VARIABLE_VALUE)
		{
			if (qualifier && strcmp(qualifier, name->name) == 0)
				return find_field(environment, binding, llast(names), value);
			if (!qualifier && strcmp(llast(names), name->name) == 0)
				return find_portal(environment, binding, value);
		}
		else if (strcmp(llast(names), name->name) == 0 &&
				 (!qualifier || (name->schema && strcmp(qualifier, name->schema) == 0)))
		{
			*value = field_literal(&environment->row, binding->field, &binding->type);
			return true;
		}
	}
	return false;
}

static TdType
parse_type(TdParser *parser)
{
	TdType type = td_parse_type(parser);

	while (td_parse_type_attribute(parser, &type))
		continue;
	return type;
}

static char *
text_argument(FunctionCallInfo fcinfo, int place)
{
	if (PG_ARGISNULL(place))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("the text of a statement is null, or it has not been prepared"),
						td_errnumber(7687)));
	return text_to_cstring(PG_GETARG_TEXT_PP(place));
}

static Row
row_argument(FunctionCallInfo fcinfo, int place)
{
	return PG_ARGISNULL(place) ? (Row){CreateTemplateTupleDesc(0)}
							   : open_row(PG_GETARG_DATUM(place));
}

static TdTranslator *
create_translator(const char *request)
{
	TdTranslator *translator = td_translator_create(request);
	List *home = td_lookup_home_databases();

	translator->default_schema = home ? linitial(home) : NULL;
	return translator;
}

/* A translator for the text, declarations and values that start at this argument. */
static TdTranslator *
bind_arguments(FunctionCallInfo fcinfo, int first)
{
	TdTranslator *translator = create_translator(text_argument(fcinfo, first));
	TdParser *parser = td_parser_create(text_argument(fcinfo, first + 1));
	Environment *environment = palloc0(sizeof(Environment));

	environment->row = row_argument(fcinfo, first + 2);
	for (int field = 0; field < environment->row.desc->natts; field++)
	{
		Binding *binding = palloc0(sizeof(Binding));

		binding->field = field;
		binding->name = td_parser_object_name(parser);
		binding->kind = td_parser_accept(parser, "CURSOR") ? TD_VARIABLE_LOOP_ROW
						: td_parser_accept(parser, "ROW")  ? TD_VARIABLE_TRIGGER_ROW
														   : TD_VARIABLE_VALUE;
		if (binding->kind == TD_VARIABLE_VALUE)
			binding->type = parse_type(parser);
		td_parser_accept(parser, ",");
		environment->bindings = lappend(environment->bindings, binding);
	}
	translator->find_variable = find_variable;
	translator->variables = environment;
	return translator;
}

/* The values after USING, for the markers of a dynamic statement. */
static ParamListInfo
bind_markers(TdTranslator *translator, Row row)
{
	ParamListInfo parameters = makeParamList(row.desc->natts);
	Oid *types = palloc(sizeof(Oid) * row.desc->natts);

	for (int i = 0; i < row.desc->natts; i++)
	{
		types[i] = TupleDescAttr(row.desc, i)->atttypid;
		parameters->params[i] =
			(ParamExternData){row.values[i], row.nulls[i], PARAM_FLAG_CONST, types[i]};
	}
	translator->parameter_types = types;
	translator->parameter_count = row.desc->natts;
	return parameters;
}

static TdStatement *
parse_one(const TdTranslator *translator)
{
	TdParser *parser = td_parser_create(translator->request);

	parser->allow_into = true;

	TdStatement *statement = td_statement_parse(parser);

	while (td_parser_accept(parser, ";"))
		continue;
	if (td_parser_peek(parser, 0)->kind != TD_TOKEN_END)
		td_parser_error(parser, "one statement only");
	return statement;
}

PG_FUNCTION_INFO_V1(td_embedded_run);

/* (text, declarations, values): runs a statement, queues its rows and returns its count. */
Datum
td_embedded_run(PG_FUNCTION_ARGS)
{
	TdTranslator *translator = bind_arguments(fcinfo, 0);
	TdStatement *statement = parse_one(translator);
	TdResult *cursor = td_result_create();

	translator->field_mode = statement->query && td_invocation_wants_reports();

	uint64 count = td_statement_run(statement, translator, NULL, td_result_receiver(cursor));

	td_invocation_count(statement, count);
	td_result_queue(cursor, false);
	PG_RETURN_INT64((int64) count);
}

PG_FUNCTION_INFO_V1(td_embedded_run_dynamic);

/* (text, values for its markers): runs any number of statements, whose rows go nowhere. */
Datum
td_embedded_run_dynamic(PG_FUNCTION_ARGS)
{
	const char *request = text_argument(fcinfo, 0);
	int waiting = td_result_queue_length();
	uint64 count = 0;
	ListCell *cell;

	foreach(cell, td_dialect_parse(request))
	{
		const TdStatement *statement = lfirst(cell);
		TdTranslator *translator = create_translator(request);
		ParamListInfo parameters = bind_markers(translator, row_argument(fcinfo, 1));

		if (statement->kind != TD_STATEMENT_BEGIN && statement->kind != TD_STATEMENT_END)
			count = td_statement_run(statement, translator, parameters, NULL);
	}
	td_result_discard(waiting, true);
	PG_RETURN_INT64((int64) count);
}

static void
open_portal(TdResult *cursor, const TdStatement *statement, TdTranslator *translator,
			ParamListInfo parameters)
{
	SPIParseOpenOptions options = {.params = parameters, .cursorOptions = CURSOR_OPT_NO_SCROLL};

	if (!statement->query)
		td_script_error(NULL, -1, ERRCODE_INVALID_CURSOR_DEFINITION, 3706,
						"an updatable cursor needs a SELECT");
	SPI_connect();

	const char *sql =
		psprintf("%s FOR UPDATE", td_translate_query(translator, statement->query, NULL));

	cursor->portal =
		MemoryContextStrdup(cursor->context, SPI_cursor_parse_open(NULL, sql, &options)->name);
	SPI_finish();
}

/* The cursor gets the row of OUT parameters, or the error that the procedure defers. */
static void
open_call(TdResult *cursor, const TdStatement *call, TdTranslator *translator,
		  ParamListInfo parameters)
{
	List *outputs = td_call_outputs(call, translator);
	MemoryContext outer = MemoryContextSwitchTo(cursor->context);

	cursor->sources = list_copy(outputs);
	MemoryContextSwitchTo(outer);
	td_invocation_expect(cursor);
	PG_TRY();
	{
		td_statement_run(call, translator, parameters, td_result_receiver(cursor));
	}
	PG_FINALLY();
	{
		td_invocation_expect(NULL);
	}
	PG_END_TRY();
}

PG_FUNCTION_INFO_V1(td_embedded_open);

/* (handle so far, text, declarations, values, values for markers, 'fetch', 'update' or 'return') */
Datum
td_embedded_open(PG_FUNCTION_ARGS)
{
	if (!PG_ARGISNULL(0))
		ereport(ERROR, (errcode(ERRCODE_INVALID_CURSOR_STATE), errmsg("cursor is already open"),
						td_errnumber(7610)));

	TdTranslator *translator = bind_arguments(fcinfo, 1);
	ParamListInfo parameters = bind_markers(translator, row_argument(fcinfo, 4));
	TdStatement *statement = parse_one(translator);
	const char *purpose = text_argument(fcinfo, 5);
	int waiting = td_result_queue_length();
	TdResult *cursor = td_result_create();

	translator->field_mode =
		statement->query && strcmp(purpose, "return") == 0 && td_invocation_wants_reports();
	if (strcmp(purpose, "update") == 0)
		open_portal(cursor, statement, translator, parameters);
	else if (td_call_is_call(statement))
		open_call(cursor, statement, translator, parameters);
	else
		td_statement_run(statement, translator, parameters, td_result_receiver(cursor));
	td_result_discard(waiting, true);
	cursor->user = GetUserId();
	PG_RETURN_INT32(cursor->handle);
}

/* The value of a PostgreSQL expression, as the type that the calling function returns. */
static Datum
select_value(FunctionCallInfo fcinfo, const char *sql)
{
	Oid type = get_fn_expr_rettype(fcinfo->flinfo);
	int16 length;
	bool by_value;

	get_typlenbyval(type, &length, &by_value);
	SPI_connect();
	if (SPI_execute(psprintf("SELECT CAST(%s AS %s)", sql,
							 format_type_extended(
								 type, -1, FORMAT_TYPE_FORCE_QUALIFY | FORMAT_TYPE_TYPEMOD_GIVEN)),
					false, 0) != SPI_OK_SELECT ||
		SPI_processed != 1 || SPI_gettypeid(SPI_tuptable->tupdesc, 1) != type)
		elog(ERROR, "an expression did not give one value");

	Datum value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &fcinfo->isnull);

	if (!fcinfo->isnull && length == -1)
		value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
	if (!fcinfo->isnull)
		value = SPI_datumTransfer(value, by_value, length);
	SPI_finish();
	return value;
}

PG_FUNCTION_INFO_V1(td_embedded_evaluate);

/* (a value of the result's type, its Teradata type or '' for a condition, text, ...) */
Datum
td_embedded_evaluate(PG_FUNCTION_ARGS)
{
	const char *spelling = text_argument(fcinfo, 1);
	TdTranslator *translator = bind_arguments(fcinfo, 2);
	TdExpr *expr = td_parse_expr(td_parser_create(translator->request));

	if (!spelling[0])
		return select_value(fcinfo, td_translate_condition(translator, expr));

	TdType type = parse_type(td_parser_create(spelling));

	return select_value(fcinfo, td_translate_cast(translator, td_translate_expr(translator, expr),
												  &type, TD_CAST_ASSIGN, expr->location)
									.sql);
}

/* The column for a target; -1 if it is an argument that a CALL only reads. */
static int
column_of_target(const TdResult *cursor, int target)
{
	if (cursor->sources == NIL)
		return target - 1;
	for (int i = 0; i < list_length(cursor->sources); i++)
		if (list_nth_int(cursor->sources, i) == target)
			return i;
	return -1;
}

PG_FUNCTION_INFO_V1(td_embedded_cursor_value);

/* (a variable's value so far, handle, place among the targets, the variable's Teradata type) */
Datum
td_embedded_cursor_value(PG_FUNCTION_ARGS)
{
	TdResult *cursor = td_result_find(PG_ARGISNULL(1) ? 0 : PG_GETARG_INT32(1));
	Row row = current_row(cursor);
	int field = column_of_target(cursor, PG_ARGISNULL(2) ? 0 : Max(PG_GETARG_INT32(2), 0));
	TdType type = parse_type(td_parser_create(text_argument(fcinfo, 3)));

	if (field < 0 || field >= row.desc->natts)
	{
		fcinfo->isnull = PG_ARGISNULL(0);
		return PG_GETARG_DATUM(0);
	}
	if (row.nulls[field])
		PG_RETURN_NULL();

	Form_pg_attribute attribute = TupleDescAttr(row.desc, field);
	TdType source = field_type(&row, field);

	if (attribute->atttypid == get_fn_expr_rettype(fcinfo->flinfo) && !type.uppercase &&
		strcmp(td_type_name(&source), td_type_name(&type)) == 0)
		return datumCopy(row.values[field], attribute->attbyval, attribute->attlen);
	return select_value(fcinfo, td_translate_cast(create_translator(""),
												  field_literal(&row, field, &source), &type,
												  TD_CAST_ASSIGN, -1)
									.sql);
}

PG_FUNCTION_INFO_V1(td_embedded_exec_macro);

/* (macro, its arguments): the rows of its one SELECT. */
Datum
td_embedded_exec_macro(PG_FUNCTION_ARGS)
{
	TdObject macro = td_lookup_by_oid(ProcedureRelationId, PG_GETARG_OID(0));
	TdTranslator *translator = td_translator_create("");
	SPIExecuteOptions options = {.params = bind_markers(translator, row_argument(fcinfo, 1))};
	int waiting = td_result_queue_length();
	List *markers = NIL;

	if (!OidIsValid(macro.oid) || macro.kind != TD_OBJECT_MACRO)
		td_script_error(NULL, -1, ERRCODE_UNDEFINED_FUNCTION, 3824, "the macro does not exist");
	for (int i = 1; i <= translator->parameter_count; i++)
		markers = lappend(markers, psprintf("$%d", i));
	SPI_connect();
	SPI_execute_extended(psprintf("CALL %s(%s)",
								  td_name_qualify(get_namespace_name(macro.schema), macro.name),
								  td_script_join(markers, ", ")),
						 &options);
	SPI_finish();
	if (td_result_queue_length() != waiting + 1)
		td_script_error(NULL, -1, ERRCODE_FEATURE_NOT_SUPPORTED, 0,
						"macro \"%s\" no longer returns exactly one result", macro.name);
	return td_result_return_rows(fcinfo, td_result_dequeue(waiting));
}
