/*
 * CALL and EXEC.  Both become PostgreSQL's CALL, but a macro whose one result has a known shape
 * becomes a SELECT, so that drivers can describe and fetch it like any query.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "src/dialect/dialect.h"
#include "src/dialect/names.h"
#include "src/dialect/proc/routine.h"

typedef struct Call
{
	TdStatement statement;
	TdObjectKind kind;
	TdName name;
	List *arguments; /* TdExpr; NULL where a macro's is left out */
	List *names;	 /* char *: of a macro's named arguments */
} Call;

static int
find_parameter(List *parameters, const char *name)
{
	for (int i = 0; i < list_length(parameters); i++)
		if (strcmp(((const TdParameter *) list_nth(parameters, i))->column->name, name) == 0)
			return i;
	return -1;
}

/* One argument per parameter, NULL where it is left out; fewer if PostgreSQL has defaults. */
static List *
match_arguments(const TdTranslator *translator, const Call *call, List *parameters)
{
	int given = list_length(call->arguments);
	int count = list_length(parameters);
	bool by_name = call->names != NIL || (given == 0 && call->kind == TD_OBJECT_MACRO);
	List *arguments = NIL;

	if (!by_name &&
		(given > count ||
		 (given < count && !((const TdParameter *) list_nth(parameters, given))->optional)))
		td_script_error(translator, call->name.location, ERRCODE_UNDEFINED_FUNCTION,
						call->kind == TD_OBJECT_PROCEDURE ? 5531
						: given < count					  ? 3816
														  : 3817,
						"%s \"%s\" takes %d arguments, not %d", td_object_classes[call->kind].noun,
						call->name.name, count, given);
	if (!by_name)
		return call->arguments;
	while (list_length(arguments) < count)
		arguments = lappend(arguments, NULL);
	for (int i = 0; i < given; i++)
	{
		int place = find_parameter(parameters, list_nth(call->names, i));

		if (place < 0 || list_nth(arguments, place))
			td_script_error(translator, call->name.location, ERRCODE_UNDEFINED_PARAMETER, 3810,
							"parameter \"%s\" of macro \"%s\" does not exist or is given twice",
							(const char *) list_nth(call->names, i), call->name.name);
		lfirst(list_nth_cell(arguments, place)) = list_nth(call->arguments, i);
	}
	return arguments;
}

static const char *
argument_sql(TdTranslator *translator, const TdParameter *parameter, const TdExpr *argument)
{
	const TdColumnDef *column = parameter->column;

	if (parameter->in && argument)
		return td_translate_cast(translator, td_translate_expr(translator, argument), &column->type,
								 TD_CAST_ASSIGN, argument->location)
			.sql;

	/* A driver binds a marker for an OUT parameter too, so it must stay in the text. */
	const char *value = argument && argument->kind == TD_EXPR_PARAMETER
							? psprintf("$%d", argument->number)
							: "NULL";

	if (parameter->in && column->has_default == TD_YES)
		value = td_column_default_sql(td_translator_create(column->default_value.request
															   ? column->default_value.request
															   : ""),
									  column);
	return psprintf("CAST(%s AS %s)", value, td_type_sql(&column->type));
}

static bool
find_placeholder(TdTranslator *translator, List *names, bool colon, TdValue *value)
{
	const TdVariable *parameter =
		td_program_find(translator->variables, TD_VARIABLE_VALUE, NULL, llast(names));

	if (parameter)
		*value = (TdValue){.sql = psprintf("CAST(NULL AS %s)", td_type_sql(&parameter->type)),
						   .type = parameter->type};
	return parameter != NULL;
}

/* The macro's only SELECT, if it has no statement besides that could return or change a shape. */
static const TdStatement *
only_query(const TdProgram *program)
{
	const TdStatement *query = NULL;
	ListCell *cell;

	foreach(cell, program ? program->statements : NIL)
	{
		const TdStatement *statement = lfirst(cell);

		if (!statement->change && strcmp(statement->tag, "ABORT") != 0 &&
			(query || !statement->query))
			return NULL;
		if (statement->query)
			query = statement;
	}
	return query;
}

/* The columns of a macro's one result as its owner sees them, or NIL. */
static List *
result_columns(const TdObject *macro)
{
	TdProgram *program = td_routine_macro_program(macro);
	const TdStatement *statement = only_query(program);
	List *columns = NIL;

	if (!statement || td_dialect_field_mode)
		return NIL;

	TdActing acting = td_script_act_as(macro->owner, false);
	TdTranslator *translator = td_translator_create(statement->request);

	td_lookup_enter_home(translator, td_note_read(ProcedureRelationId, macro->oid, 0));
	translator->find_variable = find_placeholder;
	translator->variables = program->root;
	td_translate_query(translator, statement->query, &columns);
	td_script_end_acting(acting);
	return columns;
}

static char *
select_sql(const TdObject *macro, const char *arguments, List *columns)
{
	List *items = NIL;
	List *definitions = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		const TdColumn *column = lfirst(cell);
		int place = foreach_current_index(cell);

		items = lappend(items, psprintf("c%d AS %s", place, td_name_quote(column->name)));
		definitions = lappend(definitions, psprintf("c%d %s", place, td_type_sql(&column->type)));
	}
	return psprintf("SELECT %s FROM tdext.exec_macro(%s, ROW(%s)) AS result (%s)",
					td_script_join(items, ", "), td_name_literal(macro->sql), arguments,
					td_script_join(definitions, ", "));
}

static char *
translate_call(const TdStatement *statement, TdTranslator *translator)
{
	const Call *call = (const Call *) statement;
	TdObject routine = td_lookup_object(translator, &call->name, call->kind, false);
	List *parameters = td_routine_parameters(&routine);
	List *arguments = NIL;
	List *columns = NIL;
	ListCell *cell;

	if (!DatumGetBool(DirectFunctionCall2(has_function_privilege_id, ObjectIdGetDatum(routine.oid),
										  CStringGetTextDatum("EXECUTE"))))
		td_script_error(translator, call->name.location, ERRCODE_INSUFFICIENT_PRIVILEGE, 3523,
						"permission denied for %s %s", td_object_classes[call->kind].noun,
						routine.name);
	foreach(cell, match_arguments(translator, call, parameters))
		arguments = lappend(
			arguments,
			pstrdup(argument_sql(translator, list_nth(parameters, foreach_current_index(cell)),
								 lfirst(cell))));
	if (call->kind == TD_OBJECT_MACRO)
		columns = result_columns(&routine);
	if (columns != NIL)
		return select_sql(&routine, td_script_join(arguments, ", "), columns);
	return psprintf("CALL %s(%s)",
					td_name_qualify(get_namespace_name(routine.schema), routine.name),
					td_script_join(arguments, ", "));
}

bool
td_call_is_call(const TdStatement *statement)
{
	return statement->translate == translate_call &&
		   ((const Call *) statement)->kind == TD_OBJECT_PROCEDURE;
}

List *
td_call_arguments(const TdStatement *call)
{
	return ((const Call *) call)->arguments;
}

List *
td_call_outputs(const TdStatement *call, const TdTranslator *translator)
{
	TdObject routine =
		td_lookup_object(translator, &((const Call *) call)->name, TD_OBJECT_PROCEDURE, false);
	List *outputs = NIL;
	ListCell *cell;

	foreach(cell, td_routine_parameters(&routine))
		if (((const TdParameter *) lfirst(cell))->out)
			outputs = lappend_int(outputs, foreach_current_index(cell) + 1);
	return outputs;
}

static void
parse_argument(TdParser *parser, Call *call)
{
	bool macro = call->kind == TD_OBJECT_MACRO;
	bool named =
		macro && td_parser_at_name(parser) && strcmp(td_parser_peek(parser, 1)->word, "=") == 0;

	if (call->arguments != NIL && named != (call->names != NIL))
		td_parser_error_at(parser, td_parser_location(parser),
						   "arguments are given either all by name or all by position");
	if (named)
	{
		call->names = lappend(call->names, td_parser_name(parser));
		td_parser_next(parser);
	}

	bool omitted = macro && !named && (td_parser_at(parser, ",") || td_parser_at(parser, ")"));

	call->arguments = lappend(call->arguments, omitted ? NULL : td_parse_value(parser));
}

TdStatement *
td_call_parse(TdParser *parser, TdObjectKind kind)
{
	Call *call = palloc0(sizeof(Call));

	/* Without a tag, EXEC completes as its translation or the macro's last statement does. */
	call->statement = (TdStatement){.kind = TD_STATEMENT_SQL,
									.tag = kind == TD_OBJECT_MACRO ? "" : "CALL",
									.translate = translate_call};
	call->kind = kind;
	call->name = td_parser_object_name(parser);
	if (!td_parser_accept(parser, "( )") && td_parser_accept(parser, "("))
	{
		do
			parse_argument(parser, call);
		while (td_parser_accept(parser, ","));
		td_parser_expect(parser, ")");
	}
	return &call->statement;
}
