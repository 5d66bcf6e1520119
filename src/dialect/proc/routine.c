/*
 * CREATE and REPLACE of macros, procedures and SQL functions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "utils/syscache.h"

#include "src/dialect/dialect.h"
#include "src/dialect/names.h"
#include "src/dialect/proc/routine.h"

typedef struct Routine
{
	TdCommand command;
	TdObjectKind kind;
	TdName name;
	bool replace;
	List *parameters;
	const char *parameter_text;
	bool invoker;
	TdProgram *program;

	/* A function. */
	TdType result;
	TdFragment value;
	bool deterministic;
	bool strict;
	const char *specific;
} Routine;

static List *
parse_parameters(TdParser *parser)
{
	List *parameters = NIL;

	if (!td_parser_accept(parser, "("))
		return NIL;
	while (!td_parser_accept(parser, ")"))
	{
		TdParameter *parameter = palloc0(sizeof(TdParameter));
		TdConstraints constraints = {0};

		if (parameters != NIL)
			td_parser_expect(parser, ",");
		parameter->out = td_parser_at(parser, "OUT") || td_parser_at(parser, "INOUT");
		parameter->in = !td_parser_at(parser, "OUT");
		if (parameter->out || td_parser_at(parser, "IN"))
			td_parser_next(parser);
		parameter->column = td_column_parse(parser, &constraints);
		if (parameter->column->type.kind == TD_TYPE_UNKNOWN)
			td_parser_error(parser, "a data type");
		if (td_parser_accept(parser, "AS LOCATOR") || constraints.checks != NIL)
			td_parser_unsupported(parser, parameter->column->location,
								  "a locator or a constraint on a parameter");
		if (list_length(parameters) == FUNC_MAX_ARGS)
			td_parser_unsupported(parser, parameter->column->location,
								  psprintf("a list of more than %d parameters", FUNC_MAX_ARGS));
		parameters = lappend(parameters, parameter);
	}
	return parameters;
}

static TdProgram *
start_program(const Routine *routine)
{
	TdProgram *program = td_program_create();
	ListCell *cell;

	foreach(cell, routine->parameters)
	{
		const TdColumnDef *column = ((const TdParameter *) lfirst(cell))->column;
		const char *sql = psprintf("$%d", foreach_current_index(cell) + 1);

		td_program_declare(program, program->root, TD_VARIABLE_VALUE, column->name, sql)->type =
			column->type;
		if (column->nullable == TD_NO && routine->kind == TD_OBJECT_MACRO)
			td_program_add(program, TD_OP_PLPGSQL)->text = psprintf(
				"IF %s IS NULL THEN RAISE not_null_violation USING MESSAGE = %s, "
				"DETAIL = 'Teradata error 3811.'; END IF;",
				sql, td_name_literal(psprintf("parameter \"%s\" must not be null", column->name)));
	}
	return program;
}

static void
declare_status(TdProgram *program)
{
	TdType state = td_type_varchar(5, TD_CASE_BLIND);

	state.kind = TD_TYPE_CHAR;
	td_program_declare(program, program->root, TD_VARIABLE_VALUE, "sqlstate", TD_VAR_SQLSTATE)
		->type = state;
	td_program_declare(program, program->root, TD_VARIABLE_VALUE, "sqlcode", TD_VAR_SQLCODE)->type =
		td_type_make(TD_TYPE_SMALLINT);
	td_program_declare(program, program->root, TD_VARIABLE_VALUE, "activity_count", TD_VAR_ACTIVITY)
		->type = td_type_decimal(18, 0);
}

static bool
parse_characteristic(TdParser *parser, Routine *routine)
{
	static const char *const without_effect[] = {"LANGUAGE SQL",
												 "CONTAINS SQL",
												 "MODIFIES SQL DATA",
												 "READS SQL DATA",
												 "NOT DETERMINISTIC",
												 "CALLED ON NULL INPUT",
												 "COLLATION INVOKER",
												 "SQL SECURITY DEFINER",
												 "SQL SECURITY OWNER",
												 "SQL SECURITY CREATOR",
												 NULL};

	if (td_parser_accept(parser, "DYNAMIC RESULT SETS") || td_parser_accept(parser, "INLINE TYPE"))
		td_parser_integer(parser);
	else if (td_parser_accept(parser, "SQL SECURITY INVOKER"))
		routine->invoker = true;
	else if (td_parser_accept(parser, "DETERMINISTIC"))
		routine->deterministic = true;
	else if (td_parser_accept(parser, "RETURNS NULL ON NULL INPUT"))
		routine->strict = true;
	else if (td_parser_accept(parser, "SPECIFIC"))
		routine->specific = td_parser_object_name(parser).name;
	else
		return td_parser_accept_any(parser, without_effect) >= 0;
	return true;
}

/* Looks ahead, since an external routine's parameters have a grammar of their own. */
static void
refuse_external(const TdParser *parser, TdObjectKind kind)
{
	TdParser ahead = *parser;

	while (!td_parser_at_end(&ahead) && !td_parser_at(&ahead, "BEGIN") &&
		   !td_parser_at(&ahead, "RETURN"))
	{
		if (td_parser_at(&ahead, "EXTERNAL NAME") || td_parser_at(&ahead, "EXTERNAL ;") ||
			td_parser_at(&ahead, "LANGUAGE C") || td_parser_at(&ahead, "LANGUAGE CPP") ||
			td_parser_at(&ahead, "LANGUAGE JAVA") || td_parser_at(&ahead, "LANGUAGE R"))
			td_parser_unsupported(parser, td_parser_location(&ahead),
								  psprintf("an external %s", td_object_classes[kind].noun));
		if (td_parser_at(&ahead, "("))
			td_parser_skip_parentheses(&ahead);
		else
			td_parser_next(&ahead);
	}
}

static void
parse_body(TdParser *parser, Routine *routine)
{
	routine->program = start_program(routine);
	if (routine->kind == TD_OBJECT_MACRO)
	{
		td_parser_expect(parser, "AS (");
		td_program_parse_requests(parser, routine->program);
		td_parser_expect(parser, ")");
		return;
	}
	if (routine->kind == TD_OBJECT_FUNCTION)
	{
		td_parser_expect(parser, "RETURNS");
		routine->result = td_parse_type(parser);
		while (td_parse_type_attribute(parser, &routine->result))
			continue;
	}
	while (parse_characteristic(parser, routine))
		continue;
	if (routine->kind == TD_OBJECT_FUNCTION)
	{
		td_parser_expect(parser, "RETURN");
		routine->value = td_template_parse(parser, td_parse_value);
		return;
	}
	routine->program->is_procedure = true;
	declare_status(routine->program);
	td_program_parse_statement(parser, routine->program);
}

static char *
dollar_quoted(const char *body)
{
	const char *tag = "$body$";

	for (int attempt = 1; strstr(body, tag); attempt++)
		tag = psprintf("$body%d$", attempt);
	return psprintf("%s\n%s%s", tag, body, tag);
}

char *
td_routine_body_sql(const char *schema, bool invoker, const TdProgram *program, List *row_columns,
					const char *result)
{
	return psprintf("LANGUAGE plpgsql SECURITY %s SET search_path = pg_catalog, pg_temp "
					"SET " TD_HOME_DATABASES " = %s SET tdext.session_mode = '%s' AS %s",
					invoker ? "INVOKER" : "DEFINER",
					td_name_literal(td_lookup_home_setting(schema)),
					td_dialect_session_mode == TD_MODE_ANSI ? "ansi" : "teradata",
					dollar_quoted(td_program_compile(program, row_columns, result)));
}

static char *
function_sql(const Routine *routine)
{
	return psprintf(
		"RETURNS %s LANGUAGE sql %s%s RETURN %s", td_type_sql(&routine->result),
		routine->deterministic ? "STABLE PARALLEL SAFE" : "VOLATILE",
		routine->strict ? " STRICT" : "",
		td_program_value_sql(routine->program->root, &routine->value, &routine->result));
}

static void
create_routine(const void *command, TdScript *script)
{
	const Routine *routine = command;
	const char *schema = td_lookup_new_schema(script, &routine->name);
	const char *name = td_name_qualify(schema, routine->name.name);
	TdDefinition definition = {routine->kind, schema, routine->name, routine->replace};
	List *parameters = NIL;
	List *types = NIL;
	ListCell *cell;

	foreach(cell, routine->parameters)
	{
		const TdParameter *parameter = lfirst(cell);

		types = lappend(types, td_type_sql(&parameter->column->type));
		parameters =
			lappend(parameters,
					psprintf("%s%s %s %s", parameter->in ? "IN" : "", parameter->out ? "OUT" : "",
							 td_name_quote(parameter->column->name), (const char *) llast(types)));
	}
	if (routine->kind == TD_OBJECT_FUNCTION)
	{
		definition.signature = psprintf("%s(%s)", name, td_script_join(types, ", "));
		definition.sql = psprintf("FUNCTION %s(%s) %s", name, td_script_join(parameters, ", "),
								  function_sql(routine));
	}
	else
		definition.sql =
			psprintf("PROCEDURE %s(%s) %s", name, td_script_join(parameters, ", "),
					 td_routine_body_sql(schema, routine->invoker, routine->program, NIL, ""));
	definition.note = td_note_create();
	td_note_set(definition.note, "parameters", routine->parameter_text);
	td_lookup_note_home(definition.note, schema);
	td_note_set(definition.note, "specific", routine->specific ? routine->specific : "");
	td_note_set(definition.note, "result",
				routine->kind == TD_OBJECT_FUNCTION ? td_column_type_text(&routine->result) : "");
	td_object_define(script, &definition);
}

TdStatement *
td_routine_parse(TdParser *parser, bool replace, bool abbreviated)
{
	TdObjectKind kind = abbreviated || td_parser_accept(parser, "MACRO") ? TD_OBJECT_MACRO
						: td_parser_accept(parser, "PROCEDURE")			 ? TD_OBJECT_PROCEDURE
						: td_parser_accept(parser, "FUNCTION")			 ? TD_OBJECT_FUNCTION
																		 : TD_OBJECT_ANY;

	if (kind == TD_OBJECT_ANY)
		return NULL;

	Routine *routine = td_script_command(
		sizeof(Routine), psprintf("CREATE %s", td_object_classes[kind].phrase), create_routine);

	if (kind == TD_OBJECT_FUNCTION && td_parser_at(parser, "MAPPING"))
		td_parser_unsupported(parser, td_parser_location(parser), "a function mapping");
	if (kind != TD_OBJECT_MACRO)
		refuse_external(parser, kind);
	routine->kind = kind;
	routine->replace = replace;
	routine->name = td_parser_object_name(parser);

	int start = td_parser_location(parser);

	routine->parameters = parse_parameters(parser);
	routine->parameter_text = td_parser_text_since(parser, start);
	parse_body(parser, routine);
	return &routine->command.statement;
}

static void
check_procedure(const void *command, TdScript *script)
{
	TdObject procedure = td_lookup_object(script->translator, &((const Routine *) command)->name,
										  TD_OBJECT_PROCEDURE, false);

	td_lookup_lock_owned(script, &procedure, AccessShareLock);
}

TdStatement *
td_routine_parse_compile(TdParser *parser)
{
	static const char *const options[] = {"WITH", "NO", "SPL", "WARNING", "PRINT", ",", NULL};
	Routine *routine = td_script_command(sizeof(Routine), "ALTER PROCEDURE", check_procedure);

	routine->name = td_parser_object_name(parser);
	td_parser_accept(parser, "LANGUAGE SQL");
	if (!td_parser_accept(parser, "COMPILE"))
		td_parser_unsupported(parser, td_parser_location(parser), "an external procedure");
	while (td_parser_accept_any(parser, options) >= 0)
		continue;
	return &routine->command.statement;
}

List *
td_routine_parameters(const TdObject *routine)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(routine->oid));
	const char *text =
		td_note_get(td_note_read(ProcedureRelationId, routine->oid, 0), "parameters");
	List *written = text ? parse_parameters(td_parser_create(text)) : NIL;
	List *parameters = NIL;
	Oid *types;
	char **names;
	char *modes;

	if (!HeapTupleIsValid(tuple))
		return NIL;

	int count = get_func_arg_info(tuple, &types, &names, &modes);

	if (list_length(written) == count)
		return written;
	for (int i = 0; i < count; i++)
	{
		TdParameter *parameter = palloc0(sizeof(TdParameter));

		parameter->column = palloc0(sizeof(TdColumnDef));
		parameter->column->name = parameter->column->written_name = names ? names[i] : "";
		parameter->column->type = td_type_from_oid(types[i], -1);
		parameter->in = !modes || modes[i] != PROARGMODE_OUT;
		parameter->out = modes && (modes[i] == PROARGMODE_OUT || modes[i] == PROARGMODE_INOUT);
		parameter->optional = i >= count - ((Form_pg_proc) GETSTRUCT(tuple))->pronargdefaults;
		parameters = lappend(parameters, parameter);
	}
	return parameters;
}

TdProgram *
td_routine_macro_program(const TdObject *macro)
{
	const char *text = td_note_get(td_note_read(ProcedureRelationId, macro->oid, 0), "text");
	const TdStatement *statement = text ? td_statement_parse(td_parser_create(text)) : NULL;

	if (!statement || !td_script_is_command(statement, create_routine))
		return NULL;
	return ((const Routine *) statement)->program;
}
