/*
 * The grammar of a procedure's blocks, declarations, branches and loops.
 */
#include "postgres.h"

#include "src/dialect/names.h"
#include "src/dialect/proc/program.h"

/* Looking a name up takes time in proportion to these. */
#define MAX_VARIABLES 10000

static TdLabel *
new_label(void)
{
	return palloc0(sizeof(TdLabel));
}

static void
parse_statements(TdParser *parser, TdProgram *program)
{
	static const char *const ends[] = {"END", "ELSE", "ELSEIF", "WHEN", "UNTIL", NULL};

	while (td_parser_at_any(parser, ends) < 0 || td_parser_at(parser, "END TRANSACTION"))
	{
		if (!td_parser_at(parser, ";"))
			td_program_parse_statement(parser, program);
		td_parser_expect(parser, ";");
	}
}

static TdVariable *
declare(const TdParser *parser, TdProgram *program, TdVariableKind kind, const char *name)
{
	TdBlock alone = {.variables = program->current->variables};

	if (td_program_find(&alone, kind, NULL, name))
		td_parser_error_at(parser, td_parser_location(parser),
						   psprintf("\"%s\" is declared twice in one block", name));
	if (Max(list_length(program->variables), list_length(alone.variables)) >= MAX_VARIABLES)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("a procedure can declare at most %d names", MAX_VARIABLES)));
	return td_program_declare(program, program->current, kind, name, NULL);
}

static void
parse_variables(TdParser *parser, TdProgram *program)
{
	TdConstraints constraints = {0};
	List *names = NIL;
	ListCell *cell;

	while (td_parser_peek(parser, 1)->word[0] == ',')
	{
		names = lappend(names, td_parser_name(parser));
		td_parser_next(parser);
	}

	TdColumnDef *declared = td_column_parse(parser, &constraints);

	if (declared->type.kind == TD_TYPE_UNKNOWN)
		td_parser_error(parser, "a data type");
	foreach(cell, lappend(names, pstrdup(declared->name)))
	{
		TdVariable *variable = declare(parser, program, TD_VARIABLE_VALUE, lfirst(cell));
		TdInstruction *assign = td_program_add(program, TD_OP_ASSIGN);
		TdTarget *target = palloc0(sizeof(TdTarget));

		variable->type = declared->type;
		target->variable = variable;
		assign->targets = list_make1(target);
		assign->declared = declared;
	}
}

static void
release_cursor(TdProgram *program, const TdVariable *cursor)
{
	td_program_add(program, TD_OP_PLPGSQL)->text =
		psprintf("%s := tdext.cursor_release(%s);", cursor->sql, cursor->sql);
}

/* A block that is entered again finds its cursors closed. */
static void
parse_cursor(TdParser *parser, TdProgram *program)
{
	static const char *const options[] = {"NO SCROLL", "SCROLL", "INSENSITIVE", NULL};
	TdVariable *cursor = declare(parser, program, TD_VARIABLE_CURSOR, td_parser_name(parser));

	while (td_parser_accept_any(parser, options) >= 0)
		continue;
	td_parser_expect(parser, "CURSOR");
	td_parser_accept(parser, "WITHOUT RETURN");
	cursor->returned = td_parser_accept(parser, "WITH RETURN");
	td_parser_accept(parser, "ONLY");
	cursor->to_client = td_parser_accept(parser, "TO CLIENT");
	td_parser_accept(parser, "TO CALLER");
	td_parser_expect(parser, "FOR");
	if (td_parser_peek(parser, 1)->word[0] == ';')
		cursor->prepared = td_program_prepared(program, td_parser_name(parser));
	else
		cursor->query = td_program_parse_cursor_query(parser);
	release_cursor(program, cursor);
}

static void
parse_handled_condition(TdParser *parser, const TdProgram *program, TdHandler *handler)
{
	int location = td_parser_location(parser);

	if (td_parser_accept(parser, "SQLEXCEPTION"))
		handler->exception = true;
	else if (td_parser_accept(parser, "SQLWARNING"))
		handler->warning = true;
	else if (td_parser_accept(parser, "NOT FOUND"))
		handler->not_found = true;
	else if (td_parser_at(parser, "SQLSTATE"))
		handler->sqlstates =
			lappend(handler->sqlstates, pstrdup(td_program_parse_sqlstate(parser)));
	else
	{
		TdVariable *condition =
			td_program_find(program->current, TD_VARIABLE_CONDITION, NULL, td_parser_name(parser));

		if (!condition)
			td_parser_error_at(parser, location, "no such condition is declared");
		if (condition->sqlstate)
			handler->sqlstates = lappend(handler->sqlstates, pstrdup(condition->sqlstate));
		else
			handler->conditions = lappend(handler->conditions, condition);
	}
}

static void
parse_handler(TdParser *parser, TdProgram *program, bool continues)
{
	TdBlock *block = program->current;
	TdHandler *handler = palloc0(sizeof(TdHandler));
	TdLabel *after = new_label();
	int resumption = continues ? ++program->resumptions : 0;

	do
		parse_handled_condition(parser, program, handler);
	while (td_parser_accept(parser, ","));
	block->handlers = lappend(block->handlers, handler);
	td_program_add_jump(program, after);
	td_program_place(program, &handler->start);
	td_program_open_block(program, NULL)->is_action = true;
	if (continues)
		td_program_add(program, TD_OP_PLPGSQL)->text =
			psprintf("\"Resume %d\" := \"Resume\";", resumption);
	td_program_parse_statement(parser, program);
	td_program_close_block(program);
	if (continues)
		td_program_add(program, TD_OP_PLPGSQL)->text = psprintf(
			TD_SUCCEEDED " " TD_VAR_ACTIVITY " := 0; \"Step\" := \"Resume %d\"; CONTINUE steps;",
			resumption);
	else
		td_program_add_jump(program, &block->end);
	td_program_place(program, after);
}

static void
parse_declaration(TdParser *parser, TdProgram *program)
{
	static const char *const cursors[] = {"CURSOR", "SCROLL", "NO SCROLL", "INSENSITIVE", NULL};
	TdParser second = *parser;

	td_parser_next(&second);
	if (program->current->is_action || program->current == program->root)
		td_parser_error_at(parser, td_parser_location(parser), "DECLARE must be in a BEGIN block");
	if (td_parser_accept(parser, "CONTINUE HANDLER FOR"))
		parse_handler(parser, program, true);
	else if (td_parser_accept(parser, "EXIT HANDLER FOR"))
		parse_handler(parser, program, false);
	else if (td_parser_at_any(&second, cursors) >= 0)
		parse_cursor(parser, program);
	else if (td_parser_at(&second, "CONDITION"))
	{
		TdVariable *condition =
			declare(parser, program, TD_VARIABLE_CONDITION, td_parser_name(parser));

		td_parser_next(parser);
		if (td_parser_accept(parser, "FOR"))
			condition->sqlstate = td_program_parse_sqlstate(parser);
	}
	else
		parse_variables(parser, program);
}

static void
parse_end(TdParser *parser, TdProgram *program, const char *phrase)
{
	const char *label = program->current->label;

	td_parser_expect(parser, phrase);

	int location = td_parser_location(parser);

	if (!td_parser_at_end(parser) && td_parser_at_name(parser))
	{
		const char *written = td_parser_name(parser);

		if (label && strcmp(written, label) != 0)
			td_parser_error_at(parser, location,
							   psprintf("end label \"%s\" differs from \"%s\"", written, label));
	}
	td_program_close_block(program);
}

static void
parse_block(TdParser *parser, TdProgram *program, const char *label)
{
	td_program_open_block(program, label);
	parse_statements(parser, program);
	parse_end(parser, program, "END");
}

/* Several statements that succeed or fail as one. */
static void
parse_request(TdParser *parser, TdProgram *program)
{
	td_program_add(program, TD_OP_BEGIN);
	parse_statements(parser, program);
	td_parser_expect(parser, "END REQUEST");
	td_program_add(program, TD_OP_COMMIT)->text = "REQUEST";
}

static void
add_test(TdProgram *program, TdFragment condition, TdLabel *otherwise, TdLabel *end)
{
	TdInstruction *test = td_program_add(program, TD_OP_JUMP_UNLESS);

	test->value = condition;
	test->jump = otherwise;
	test->resume = end;
}

static void
parse_branch(TdParser *parser, TdProgram *program, TdFragment condition, TdLabel *end)
{
	TdLabel *next = new_label();

	add_test(program, condition, next, end);
	td_parser_expect(parser, "THEN");
	parse_statements(parser, program);
	td_program_add_jump(program, end);
	td_program_place(program, next);
}

static void
parse_if(TdParser *parser, TdProgram *program)
{
	TdLabel *end = new_label();

	do
		parse_branch(parser, program, td_template_parse(parser, td_parse_expr), end);
	while (td_parser_accept(parser, "ELSEIF"));
	if (td_parser_accept(parser, "ELSE"))
		parse_statements(parser, program);
	td_parser_expect(parser, "END IF");
	td_program_place(program, end);
}

static void
parse_case(TdParser *parser, TdProgram *program)
{
	TdLabel *end = new_label();
	TdFragment operand = {0};

	if (!td_parser_at(parser, "WHEN"))
		operand = td_template_parse(parser, td_parse_value);
	td_parser_expect(parser, "WHEN");
	do
	{
		TdFragment test = td_template_parse(parser, td_parse_expr);

		if (operand.expr)
			test = td_template_parse(
				td_parser_create(psprintf("(%s) = (%s)", td_template_source(&operand),
										  td_template_source(&test))),
				td_parse_expr);
		parse_branch(parser, program, test, end);
	} while (td_parser_accept(parser, "WHEN"));
	if (td_parser_accept(parser, "ELSE"))
		parse_statements(parser, program);
	else
		td_program_add(program, TD_OP_PLPGSQL)->text =
			"RAISE SQLSTATE '20000' USING MESSAGE = 'case not found', "
			"DETAIL = 'Teradata error 7601.';";
	td_parser_expect(parser, "END CASE");
	td_program_place(program, end);
}

static TdBlock *
open_loop(TdProgram *program, const char *label)
{
	TdBlock *loop = td_program_open_block(program, label);

	loop->repeat = new_label();
	td_program_place(program, loop->repeat);
	return loop;
}

static void
parse_loop_body(TdParser *parser, TdProgram *program, const char *end)
{
	parse_statements(parser, program);
	td_program_add_jump(program, program->current->repeat);
	parse_end(parser, program, end);
}

static void
parse_while(TdParser *parser, TdProgram *program, const char *label)
{
	TdBlock *loop = open_loop(program, label);

	add_test(program, td_template_parse(parser, td_parse_expr), &loop->end, &loop->end);
	td_parser_expect(parser, "DO");
	parse_loop_body(parser, program, "END WHILE");
}

static void
parse_repeat(TdParser *parser, TdProgram *program, const char *label)
{
	TdBlock *loop = open_loop(program, label);

	parse_statements(parser, program);
	td_parser_expect(parser, "UNTIL");
	add_test(program, td_template_parse(parser, td_parse_expr), loop->repeat, &loop->end);
	parse_end(parser, program, "END REPEAT");
}

static void
parse_for(TdParser *parser, TdProgram *program, const char *label)
{
	const char *row = td_parser_name(parser);
	const char *name = row;

	td_parser_expect(parser, "AS");
	if (strcmp(td_parser_peek(parser, 1)->word, "CURSOR") == 0)
	{
		name = td_parser_name(parser);
		td_parser_expect(parser, "CURSOR FOR");
	}

	TdBlock hidden = {0};
	TdVariable *cursor = td_program_declare(program, &hidden, TD_VARIABLE_CURSOR, name, NULL);

	cursor->query = td_program_parse_cursor_query(parser);
	release_cursor(program, cursor);

	TdInstruction *open = td_program_add(program, TD_OP_OPEN);
	TdBlock *loop = open_loop(program, label);
	TdInstruction *fetch = td_program_add(program, TD_OP_FETCH);

	open->variable = fetch->variable = cursor;
	open->resume = fetch->resume = fetch->jump = &loop->end;
	fetch->text = "next";
	loop->variables = hidden.variables;
	td_program_declare(program, loop, TD_VARIABLE_LOOP_ROW, row, cursor->sql);
	td_parser_expect(parser, "DO");
	parse_loop_body(parser, program, "END FOR");
	release_cursor(program, cursor);
}

static void
parse_leave(TdParser *parser, TdProgram *program, bool iterate)
{
	int location = td_parser_location(parser);
	const char *label = td_parser_name(parser);
	TdBlock *block = program->current;

	while (block && !(block->label && strcmp(block->label, label) == 0))
		block = block->parent;
	if (!block || (iterate && !block->repeat))
		td_parser_error_at(parser, location,
						   psprintf("no enclosing %s has the label \"%s\"",
									iterate ? "loop" : "block or loop", label));
	td_program_add_jump(program, iterate ? block->repeat : &block->end);
}

static bool
parse_compound(TdParser *parser, TdProgram *program, const char *label)
{
	if (td_parser_accept(parser, "BEGIN REQUEST"))
		parse_request(parser, program);
	else if (!td_parser_at(parser, "BEGIN TRANSACTION") && td_parser_accept(parser, "BEGIN"))
		parse_block(parser, program, label);
	else if (td_parser_accept(parser, "WHILE"))
		parse_while(parser, program, label);
	else if (td_parser_accept(parser, "REPEAT"))
		parse_repeat(parser, program, label);
	else if (td_parser_accept(parser, "FOR"))
		parse_for(parser, program, label);
	else if (td_parser_accept(parser, "LOOP"))
	{
		open_loop(program, label);
		parse_loop_body(parser, program, "END LOOP");
	}
	else
		return false;
	return true;
}

static void
parse_other(TdParser *parser, TdProgram *program)
{
	if (td_parser_accept(parser, "DECLARE"))
		parse_declaration(parser, program);
	else if (td_parser_accept(parser, "IF"))
		parse_if(parser, program);
	else if (td_parser_accept(parser, "CASE"))
		parse_case(parser, program);
	else if (td_parser_accept(parser, "LEAVE"))
		parse_leave(parser, program, false);
	else if (td_parser_accept(parser, "ITERATE"))
		parse_leave(parser, program, true);
	else
		td_program_parse_simple(parser, program);
}

/* In IF :x the colon belongs to the variable. */
static bool
at_label(const TdParser *parser)
{
	static const char *const verbs[] = {"IF", "WHILE", "PREPARE", "EXECUTE", "EXEC", NULL};

	return td_parser_at_name(parser) && td_parser_peek(parser, 1)->word[0] == ':' &&
		   td_parser_at_any(parser, verbs) < 0;
}

void
td_program_parse_statement(TdParser *parser, TdProgram *program)
{
	const char *label = NULL;

	td_parser_enter(parser);
	if (at_label(parser))
	{
		label = td_parser_name(parser);
		td_parser_next(parser);
	}
	if (!parse_compound(parser, program, label))
	{
		if (label)
			td_program_open_block(program, label);
		parse_other(parser, program);
		if (label)
			td_program_close_block(program);
	}
	td_parser_leave(parser);
}
