/*
 * The grammar of the statements in a procedure, macro or trigger that hold no other statement.
 */
#include "postgres.h"

#include "src/dialect/names.h"
#include "src/dialect/proc/program.h"
#include "src/dialect/proc/routine.h"

static TdFragment
span_since(const TdParser *parser, int start)
{
	return (TdFragment){
		.request = parser->request, .start = start, .end = td_parser_last_end(parser)};
}

TdFragment
td_program_parse_cursor_query(TdParser *parser)
{
	int start = td_parser_location(parser);

	td_parse_locking(parser);
	if (td_parser_at(parser, "HELP") || td_parser_at(parser, "SHOW"))
		td_statement_parse_part(parser);
	else
		td_parse_query(parser);

	TdFragment query = span_since(parser, start);

	if (!td_parser_accept(parser, "FOR READ ONLY"))
		td_parser_accept(parser, "FOR UPDATE");
	return query;
}

const char *
td_program_parse_sqlstate(TdParser *parser)
{
	td_parser_expect(parser, "SQLSTATE");
	td_parser_accept(parser, "VALUE");

	int location = td_parser_location(parser);
	char *sqlstate = td_parser_string(parser);

	for (char *c = sqlstate; *c; c++)
		*c = (char) pg_ascii_toupper(*c);
	if (strlen(sqlstate) != 5 || strspn(sqlstate, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") != 5 ||
		strncmp(sqlstate, "00", 2) == 0)
		td_parser_error_at(parser, location,
						   "a SQLSTATE is five letters or digits, not of class 00");
	return sqlstate;
}

TdVariable *
td_program_prepared(TdProgram *program, const char *name)
{
	TdVariable *statement = td_program_find(program->root, TD_VARIABLE_STATEMENT, NULL, name);

	return statement
			   ? statement
			   : td_program_declare(program, program->root, TD_VARIABLE_STATEMENT, name, NULL);
}

/* The variable that [:]name, label.name or row.column stands for; none if there is no such. */
static TdTarget *
find_target(const TdProgram *program, const char *first, const char *second)
{
	TdTarget *target = palloc0(sizeof(TdTarget));

	target->variable = second ? td_program_find(program->current, TD_VARIABLE_VALUE, first, second)
							  : td_program_find(program->current, TD_VARIABLE_VALUE, NULL, first);
	if (!target->variable && second)
		*target = (TdTarget){
			td_program_find(program->current, TD_VARIABLE_TRIGGER_ROW, NULL, first), second};
	return target;
}

static TdTarget *
target_of_expr(const TdProgram *program, const TdExpr *expr)
{
	List *names =
		expr->kind == TD_EXPR_COLUMN || expr->kind == TD_EXPR_VARIABLE ? expr->names : NIL;

	if (names == NIL || list_length(names) > 2)
		return palloc0(sizeof(TdTarget));
	return find_target(program, linitial(names), list_length(names) > 1 ? lsecond(names) : NULL);
}

static TdTarget *
require_target(const TdParser *parser, TdTarget *target, int location)
{
	if (!target->variable)
		td_parser_error_at(parser, location, "no such variable or parameter is declared");
	return target;
}

static TdTarget *
parse_target(TdParser *parser, const TdProgram *program)
{
	int location = td_parser_location(parser);

	td_parser_accept(parser, ":");

	const char *first = td_parser_name(parser);
	const char *second = td_parser_accept(parser, ".") ? td_parser_name(parser) : NULL;

	return require_target(parser, find_target(program, first, second), location);
}

static void
parse_set(TdParser *parser, TdProgram *program)
{
	do
	{
		TdInstruction *assign = td_program_add(program, TD_OP_ASSIGN);

		assign->targets = list_make1(parse_target(parser, program));
		td_parser_expect(parser, "=");
		assign->value = td_template_parse(parser, td_parse_value);
	} while (td_parser_accept(parser, ","));
}

static List *
parse_using(TdParser *parser)
{
	List *arguments = NIL;

	while (td_parser_accept(parser, arguments ? "," : "USING"))
	{
		TdFragment *argument = palloc(sizeof(TdFragment));

		*argument = td_template_parse(parser, td_parse_value);
		arguments = lappend(arguments, argument);
	}
	return arguments;
}

static TdInstruction *
parse_cursor_use(TdParser *parser, TdProgram *program, TdOperation operation)
{
	TdInstruction *instruction = td_program_add(program, operation);
	int location = td_parser_location(parser);

	instruction->variable =
		td_program_find(program->current, TD_VARIABLE_CURSOR, NULL, td_parser_name(parser));
	if (!instruction->variable)
		td_parser_error_at(parser, location, "no such cursor is declared");
	return instruction;
}

static void
parse_fetch(TdParser *parser, TdProgram *program)
{
	bool first = td_parser_accept(parser, "FIRST FROM");

	if (!td_parser_accept(parser, "NEXT FROM"))
		td_parser_accept(parser, "FROM");

	TdInstruction *fetch = parse_cursor_use(parser, program, TD_OP_FETCH);

	fetch->variable->fetched = true;
	fetch->text = first ? "first" : "next";
	td_parser_expect(parser, "INTO");
	do
		fetch->targets = lappend(fetch->targets, parse_target(parser, program));
	while (td_parser_accept(parser, ","));
}

static bool
parse_cursor_statement(TdParser *parser, TdProgram *program)
{
	if (td_parser_accept(parser, "OPEN"))
	{
		TdInstruction *open = parse_cursor_use(parser, program, TD_OP_OPEN);

		open->arguments = parse_using(parser);
	}
	else if (td_parser_accept(parser, "FETCH"))
		parse_fetch(parser, program);
	else if (td_parser_accept(parser, "CLOSE"))
		parse_cursor_use(parser, program, TD_OP_CLOSE);
	else if (td_parser_at(parser, "ALLOCATE"))
		td_parser_unsupported(parser, td_parser_location(parser), "ALLOCATE CURSOR");
	else
		return false;
	return true;
}

static bool
parse_dynamic(TdParser *parser, TdProgram *program)
{
	static const char *const system[] = {"CALL DBC . SYSEXECSQL (", "CALL SYSEXECSQL (", NULL};
	bool call = td_parser_accept_any(parser, system) >= 0;
	TdInstruction *instruction;

	if (call || td_parser_accept(parser, "EXECUTE IMMEDIATE"))
	{
		instruction = td_program_add(program, TD_OP_EXECUTE);
		instruction->value = td_template_parse(parser, td_parse_value);
		if (call)
			td_parser_expect(parser, ")");
		instruction->arguments = parse_using(parser);
	}
	else if (td_parser_accept(parser, "PREPARE"))
	{
		instruction = td_program_add(program, TD_OP_PREPARE);
		instruction->variable = td_program_prepared(program, td_parser_name(parser));
		td_parser_expect(parser, "FROM");
		instruction->value = td_template_parse(parser, td_parse_value);
	}
	else if (td_parser_at(parser, "EXECUTE") &&
			 td_program_find(program->root, TD_VARIABLE_STATEMENT, NULL,
							 td_name_fold(td_parser_peek(parser, 1)->text)))
	{
		td_parser_next(parser);
		instruction = td_program_add(program, TD_OP_EXECUTE);
		instruction->variable = td_program_prepared(program, td_parser_name(parser));
		instruction->arguments = parse_using(parser);
	}
	else if (td_parser_accept(parser, "DEALLOCATE PREPARE"))
		td_program_add(program, TD_OP_PLPGSQL)->text =
			psprintf("%s := NULL;", td_program_prepared(program, td_parser_name(parser))->sql);
	else
		return false;
	return true;
}

static void
parse_signal(TdParser *parser, TdProgram *program, bool again)
{
	TdInstruction *signal = td_program_add(program, TD_OP_SIGNAL);
	int location = td_parser_location(parser);

	if (td_parser_at(parser, "SQLSTATE"))
		signal->text = td_program_parse_sqlstate(parser);
	else if (!again || td_parser_at_name(parser))
	{
		signal->variable =
			td_program_find(program->current, TD_VARIABLE_CONDITION, NULL, td_parser_name(parser));
		if (!signal->variable)
			td_parser_error_at(parser, location, "no such condition is declared");
		signal->text = signal->variable->sqlstate ? signal->variable->sqlstate : TD_USER_CONDITION;
	}
	for (const char *separator = "SET"; td_parser_accept(parser, separator); separator = ",")
	{
		bool message = strcmp(td_parser_name(parser), "message_text") == 0;

		td_parser_expect(parser, "=");

		TdFragment value = td_template_parse(parser, td_parse_value);

		if (message)
			signal->value = value;
	}
}

static void
parse_diagnostics(TdParser *parser, TdProgram *program)
{
	static const struct
	{
		const char *item;
		const char *sql;
		bool number;
	} items[] = {
		{"MESSAGE_TEXT", TD_VAR_MESSAGE},
		{"MESSAGE_LENGTH", "pg_catalog.length(" TD_VAR_MESSAGE ")", true},
		{"RETURNED_SQLSTATE", TD_VAR_RAISED},
		{"CONDITION_IDENTIFIER", TD_VAR_CONDITION},
		{"CONDITION_NUMBER", "1", true},
		{"ROW_COUNT", TD_VAR_ACTIVITY, true},
		{"NUMBER", "(" TD_VAR_SQLSTATE " <> '00000')::integer", true},
		{"MORE", "'N'"},
		{"CLASS_ORIGIN",
		 "CASE WHEN " TD_VAR_RAISED " ~ '^[0-4A-H]' THEN 'ISO-9075' ELSE 'Teradata' END"},
		{"SUBCLASS_ORIGIN",
		 "CASE WHEN " TD_VAR_RAISED " ~ '^[0-4A-H].[0-4A-H]' THEN 'ISO-9075' ELSE 'Teradata' END"},
	};

	if (td_parser_accept(parser, "EXCEPTION") || td_parser_accept(parser, "CONDITION"))
	{
		td_parser_accept(parser, ":");
		td_parser_next(parser);
	}
	do
	{
		TdInstruction *assign = td_program_add(program, TD_OP_ASSIGN);
		size_t i = 0;

		assign->targets = list_make1(parse_target(parser, program));
		td_parser_expect(parser, "=");
		while (i < lengthof(items) && !td_parser_accept(parser, items[i].item))
			i++;
		if (i == lengthof(items))
			td_parser_unsupported(parser, td_parser_location(parser), "this diagnostics item");
		assign->source_type = items[i].number ? td_type_make(TD_TYPE_BIGINT)
											  : td_type_varchar(TD_NO_LIMIT, TD_CASE_BLIND);
		assign->text = items[i].sql;
	} while (td_parser_accept(parser, ","));
}

/* The operation of BT, ET, COMMIT or a bare ROLLBACK; else TD_OP_RUN, with nothing taken. */
static TdOperation
parse_transaction(TdParser *parser)
{
	static const char *const begin[] = {"BT", "BEGIN TRANSACTION", NULL};
	static const char *const commit[] = {"ET", "END TRANSACTION", "COMMIT WORK", "COMMIT", NULL};
	static const char *const rollback[] = {"ROLLBACK WORK ;", "ROLLBACK ;", "ABORT ;", NULL};

	if (td_parser_accept_any(parser, begin) >= 0)
		return TD_OP_BEGIN;
	if (td_parser_accept_any(parser, commit) >= 0)
		return TD_OP_COMMIT;
	if (td_parser_accept_any(parser, rollback) < 0)
		return TD_OP_RUN;
	parser->position--;
	return TD_OP_ROLLBACK;
}

static TdStatement *
parse_sql(TdParser *parser, TdProgram *program)
{
	TdInstruction *run = td_program_add(program, TD_OP_RUN);
	bool outer = parser->allow_into;
	int start = td_parser_location(parser);
	ListCell *cell;

	parser->allow_into = program->is_procedure;

	TdStatement *statement = td_statement_parse_part(parser);
	const TdQuery *query = statement->query;

	parser->allow_into = outer;
	run->value = span_since(parser, start);
	while (query && query->into == NIL && query->branches != NIL)
		query = linitial(query->branches);
	foreach(cell, query ? query->into : NIL)
	{
		const TdExpr *expr = lfirst(cell);

		run->operation = TD_OP_RUN_INTO;
		run->targets = lappend(run->targets,
							   require_target(parser, target_of_expr(program, expr), expr->start));
	}
	if (statement->change && statement->change->cursor)
	{
		TdVariable *cursor =
			td_program_find(program->current, TD_VARIABLE_CURSOR, NULL, statement->change->cursor);

		if (!cursor)
			td_parser_error_at(parser, start, "no such cursor is declared");
		cursor->updatable = true;
	}
	if (program->is_procedure && td_call_is_call(statement))
	{
		TdInstruction *returned = td_program_add(program, TD_OP_RETURNED);

		run->operation = TD_OP_CALL;
		run->resume = palloc(sizeof(TdLabel));
		td_program_place(program, run->resume);
		foreach(cell, td_call_arguments(statement))
			returned->targets = lappend(returned->targets, target_of_expr(program, lfirst(cell)));
	}
	return statement;
}

static bool
at_assignment(const TdParser *parser)
{
	static const char *const settings[] = {"SET QUERY_BAND", "SET SESSION", "SET TIME ZONE", NULL};

	return td_parser_at(parser, "SET") && td_parser_at_any(parser, settings) < 0;
}

void
td_program_parse_simple(TdParser *parser, TdProgram *program)
{
	TdOperation transaction = parse_transaction(parser);

	if (transaction != TD_OP_RUN)
		td_program_add(program, transaction);
	else if (at_assignment(parser) && td_parser_accept(parser, "SET"))
		parse_set(parser, program);
	else if (td_parser_accept(parser, "SIGNAL"))
		parse_signal(parser, program, false);
	else if (td_parser_accept(parser, "RESIGNAL"))
		parse_signal(parser, program, true);
	else if (td_parser_accept(parser, "GET DIAGNOSTICS"))
		parse_diagnostics(parser, program);
	else if (!parse_cursor_statement(parser, program) && !parse_dynamic(parser, program))
		parse_sql(parser, program);
}

/* The whole is one transaction anyway, so BT and ET in it do nothing, and ROLLBACK ends it. */
void
td_program_parse_request(TdParser *parser, TdProgram *program)
{
	TdOperation transaction = parse_transaction(parser);

	td_parser_enter(parser);
	if (transaction == TD_OP_ROLLBACK)
		td_program_add(program, TD_OP_PLPGSQL)->text =
			"RAISE SQLSTATE '40000' USING MESSAGE = 'user-generated transaction abort', "
			"DETAIL = 'Teradata error 3514.';";
	else if (transaction == TD_OP_RUN && at_assignment(parser) &&
			 td_program_find(program->root, TD_VARIABLE_TRIGGER_ROW, NULL,
							 td_name_fold(td_parser_peek(parser, 1)->text)) &&
			 td_parser_accept(parser, "SET"))
		parse_set(parser, program);
	else if (transaction == TD_OP_RUN)
		program->statements = lappend(program->statements, parse_sql(parser, program));
	td_parser_leave(parser);
}

void
td_program_parse_requests(TdParser *parser, TdProgram *program)
{
	while (!td_parser_at(parser, ")") &&
		   (!td_parser_at(parser, "END") || td_parser_at(parser, "END TRANSACTION")))
	{
		if (!td_parser_at(parser, ";"))
			td_program_parse_request(parser, program);
		if (!td_parser_at(parser, ")"))
			td_parser_expect(parser, ";");
	}
}
