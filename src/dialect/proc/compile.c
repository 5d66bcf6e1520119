/*
 * Writes a program as the body of a PL/pgSQL routine; see README.md.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "src/dialect/dialect.h"
#include "src/dialect/names.h"
#include "src/dialect/proc/program.h"

/* Raised to leave the transaction's block; never seen outside the routine. */
#define ROLLBACK_STATE "'TDRB0'"

/* Up to this many steps are told apart by one CASE; more are halved by IF. */
#define STEPS_PER_CASE 8

typedef struct Compiler
{
	const TdProgram *program;
	List *row_columns;
	const char *result;
	bool ansi;			/* a transaction is always open */
	bool handles;		/* the routine catches errors, for its handlers or to defer them */
	bool transactional; /* it begins or rolls back transactions */
	StringInfoData text;
	int depth;
} Compiler;

static void line(Compiler *compiler, const char *format, ...) pg_attribute_printf(2, 3);

static void
line(Compiler *compiler, const char *format, ...)
{
	appendStringInfoSpaces(&compiler->text, 2 * compiler->depth);
	for (int needed = 1; needed > 0;)
	{
		va_list arguments;

		enlargeStringInfo(&compiler->text, needed);
		va_start(arguments, format);
		needed = appendStringInfoVA(&compiler->text, format, arguments);
		va_end(arguments);
	}
	appendStringInfoChar(&compiler->text, '\n');
}

/* The innermost block, from this one outward, whose handlers cover its statements. */
static const TdBlock *
handling_block(const TdBlock *block)
{
	while (block && block->handlers == NIL)
		block = block->is_action ? block->parent->parent : block->parent;
	return block;
}

static const TdBlock *
next_handling_block(const TdBlock *block)
{
	return handling_block(block->parent);
}

static bool
names_condition(const TdHandler *handler, const char *sqlstate, const TdVariable *condition)
{
	ListCell *cell;

	foreach(cell, handler->sqlstates)
		if (strcmp(lfirst(cell), sqlstate) == 0)
			return true;
	return list_member_ptr(handler->conditions, condition);
}

static bool
covers_class(const TdHandler *handler, const char *sqlstate)
{
	if (strncmp(sqlstate, "01", 2) == 0)
		return handler->warning;
	return strncmp(sqlstate, "02", 2) == 0 ? handler->not_found : handler->exception;
}

/* Within a block, a handler that names the condition comes before one for its class. */
static const TdHandler *
find_handler(const TdBlock *block, const char *sqlstate, const TdVariable *condition)
{
	ListCell *cell;

	for (block = handling_block(block); block; block = next_handling_block(block))
	{
		foreach(cell, block->handlers)
			if (names_condition(lfirst(cell), sqlstate, condition))
				return lfirst(cell);
		foreach(cell, block->handlers)
			if (covers_class(lfirst(cell), sqlstate))
				return lfirst(cell);
	}
	return NULL;
}

/* The same choice for an error, as arms of a CASE over the state that it sets. */
static void
write_choice(Compiler *compiler, const TdBlock *block)
{
	ListCell *handlers;
	ListCell *cell;

	for (; block; block = next_handling_block(block))
	{
		foreach(handlers, block->handlers)
		{
			const TdHandler *handler = lfirst(handlers);

			foreach(cell, handler->sqlstates)
				line(compiler, "WHEN " TD_VAR_RAISED " = '%s' THEN %d", (const char *) lfirst(cell),
					 handler->start.address);
			foreach(cell, handler->conditions)
				line(compiler, "WHEN " TD_VAR_CONDITION " = %s THEN %d",
					 td_name_literal(((const TdVariable *) lfirst(cell))->name),
					 handler->start.address);
		}
		foreach(handlers, block->handlers)
			if (((const TdHandler *) lfirst(handlers))->exception)
			{
				line(compiler, "WHEN true THEN %d",
					 ((TdHandler *) lfirst(handlers))->start.address);
				return;
			}
	}
	line(compiler, "WHEN true THEN NULL::integer");
}

static int
block_number(const TdBlock *block)
{
	return ((const TdHandler *) linitial(block->handlers))->start.address;
}

static int
resume_address(const TdInstruction *instruction, int address)
{
	return instruction->resume ? instruction->resume->address : address + 1;
}

/* An error without a handler ends the routine; invocation.h tells why that may be by a return. */
static void
write_unhandled(Compiler *compiler)
{
	line(compiler, "IF \"Step\" IS NULL THEN");
	if (compiler->ansi)
		line(compiler, "  RAISE;");
	else
		line(compiler,
			 "  IF NOT tdext.defer_error(\"Native\", " TD_VAR_MESSAGE
			 ", \"Detail\", \"Hint\") THEN RAISE; END IF; \"Step\" := %d;",
			 list_length(compiler->program->instructions) + 1);
	line(compiler, "END IF;");
}

static void
write_exception_clause(Compiler *compiler)
{
	List *blocks = NIL;
	List *places = NIL;
	List *resumes = NIL;
	ListCell *cell;

	foreach(cell, compiler->program->instructions)
	{
		const TdInstruction *instruction = lfirst(cell);
		TdBlock *block = unconstify(TdBlock *, handling_block(instruction->block));

		if (block)
			blocks = list_append_unique_ptr(blocks, block);
		places = lappend(places, psprintf("%d", block ? block_number(block) : 0));
		resumes = lappend(
			resumes, psprintf("%d", resume_address(instruction, foreach_current_index(cell) + 1)));
	}
	line(compiler, "EXCEPTION WHEN OTHERS THEN");
	compiler->depth++;
	line(compiler, "IF SQLSTATE = " ROLLBACK_STATE " THEN RAISE; END IF;");
	line(compiler,
		 "GET STACKED DIAGNOSTICS \"Native\" = RETURNED_SQLSTATE, " TD_VAR_MESSAGE
		 " = MESSAGE_TEXT, \"Detail\" = PG_EXCEPTION_DETAIL, \"Hint\" = PG_EXCEPTION_HINT;");
	line(compiler, TD_VAR_SQLCODE " := tdext.error_number(\"Native\", \"Detail\");");
	line(compiler, TD_VAR_RAISED " := tdext.error_state(\"Native\", " TD_VAR_SQLCODE ");");
	line(compiler, TD_VAR_SQLSTATE " := " TD_VAR_RAISED "; " TD_VAR_ACTIVITY " := 0;");
	line(compiler,
		 "IF \"Native\" <> '" TD_USER_CONDITION "' THEN " TD_VAR_CONDITION " := ''; END IF;");
	line(compiler, "\"Resume\" := ('{%s}'::integer[])[\"Step\"];", td_script_join(resumes, ","));
	line(compiler, "\"Step\" := CASE ('{%s}'::integer[])[\"Step\"]", td_script_join(places, ","));
	line(compiler, "WHEN 0 THEN NULL::integer");
	foreach(cell, blocks)
	{
		line(compiler, "WHEN %d THEN CASE", block_number(lfirst(cell)));
		compiler->depth++;
		write_choice(compiler, lfirst(cell));
		compiler->depth--;
		line(compiler, "END");
	}
	line(compiler, "END;");
	write_unhandled(compiler);
	if (compiler->transactional && !compiler->ansi)
		line(compiler, "IF \"Depth\" > 0 THEN RAISE SQLSTATE " ROLLBACK_STATE "; END IF;");
	compiler->depth--;
}

/* Sets the status for a condition that is no error, and goes to its handler if there is one. */
static void
write_not_found(Compiler *compiler, const TdInstruction *instruction, int address)
{
	const TdHandler *handler = find_handler(instruction->block, "02000", NULL);

	line(compiler,
		 "  " TD_VAR_SQLCODE " := 7632; " TD_VAR_SQLSTATE " := '02000'; " TD_VAR_ACTIVITY " := 0;");
	line(compiler, "  " TD_VAR_RAISED " := '02000'; " TD_VAR_MESSAGE " := 'no data found';");
	if (handler)
		line(compiler,
			 "  \"Native\" := '02000'; \"Resume\" := %d; \"Step\" := %d; CONTINUE request;",
			 address + 1, handler->start.address);
}

static TdType
target_type(const Compiler *compiler, const TdTarget *target)
{
	ListCell *cell;

	if (!target->field)
		return target->variable->type;
	foreach(cell, compiler->row_columns)
		if (strcmp(((const TdColumn *) lfirst(cell))->name, target->field) == 0)
			return ((const TdColumn *) lfirst(cell))->type;
	td_script_error(NULL, -1, ERRCODE_UNDEFINED_COLUMN, 5628, "column \"%s\" does not exist",
					target->field);
}

static const char *
target_sql(const TdTarget *target)
{
	return target->field ? psprintf("%s.%s", target->variable->sql, td_name_quote(target->field))
						 : target->variable->sql;
}

static void
write_assignment(Compiler *compiler, const TdInstruction *assign)
{
	const TdTarget *target = linitial(assign->targets);
	const TdColumnDef *declared = assign->declared;
	TdType type = target_type(compiler, target);
	const char *value = "NULL";

	if (assign->value.expr)
		value = td_program_value_sql(assign->block, &assign->value, &type);
	else if (declared && declared->default_value.expr)
		value = td_program_value_sql(assign->block, &declared->default_value, &type);
	else if (declared && declared->has_default == TD_YES)
		value = td_column_default_sql(td_translator_create(""), declared);
	else if (!declared)
	{
		TdValue source = {
			.sql = psprintf("CAST(%s AS %s)", assign->text, td_type_base_sql(&assign->source_type)),
			.type = assign->source_type};

		value =
			td_translate_cast(td_translator_create(""), source, &type, TD_CAST_EXPLICIT, -1).sql;
	}
	line(compiler, "%s := %s;", target_sql(target), value);
}

static void
write_targets(Compiler *compiler, const TdInstruction *instruction, const char *handle)
{
	ListCell *cell;

	foreach(cell, instruction->targets)
	{
		const TdTarget *target = lfirst(cell);

		if (!target->variable)
			continue;

		TdType type = target_type(compiler, target);

		line(compiler, "  %s := tdext.cursor_value(%s, %s, %d, %s);", target_sql(target),
			 target_sql(target), handle, foreach_current_index(cell) + 1,
			 td_name_literal(td_column_type_text(&type)));
	}
}

static void
write_fetch(Compiler *compiler, const TdInstruction *fetch, int address)
{
	const char *handle = fetch->variable->sql;

	line(compiler, "IF tdext.cursor_fetch(%s, '%s', %d) THEN", handle, fetch->text,
		 list_length(fetch->targets));
	write_targets(compiler, fetch, handle);
	if (!fetch->jump)
		line(compiler, "  " TD_SUCCEEDED " " TD_VAR_ACTIVITY " := 1;");
	line(compiler, "ELSE");
	if (fetch->jump)
		line(compiler, "  \"Step\" := %d; CONTINUE steps;", fetch->jump->address);
	else
		write_not_found(compiler, fetch, address);
	line(compiler, "END IF;");
}

static void
write_open_row(Compiler *compiler, const TdInstruction *run)
{
	line(compiler, "\"Row\" := tdext.cursor_release(\"Row\");");
	line(compiler, "\"Row\" := tdext.cursor_open(NULL, %s, ROW());",
		 td_program_embed(run->block, &run->value));
}

static void
write_take_row(Compiler *compiler, const TdInstruction *run, int address)
{
	bool call = run->operation == TD_OP_RETURNED;

	line(compiler, "IF tdext.cursor_fetch(\"Row\", 'only', %d) THEN",
		 call ? 0 : list_length(run->targets));
	write_targets(compiler, run, "\"Row\"");
	line(compiler, "  " TD_SUCCEEDED " " TD_VAR_ACTIVITY " := 1;");
	line(compiler, "ELSE");
	if (call)
		line(compiler, "  " TD_SUCCEEDED " " TD_VAR_ACTIVITY " := 0;");
	else
		write_not_found(compiler, run, address);
	line(compiler, "END IF;");
}

static char *
arguments_sql(const TdInstruction *instruction)
{
	List *values = NIL;
	ListCell *cell;

	foreach(cell, instruction->arguments)
		values = lappend(values, td_program_argument_sql(instruction->block, lfirst(cell)));
	return psprintf("ROW(%s)", td_script_join(values, ", "));
}

static char *
text_sql(const TdInstruction *instruction)
{
	TdType type = td_type_make(TD_TYPE_CLOB);

	type.length = TD_NO_LIMIT;
	return td_program_value_sql(instruction->block, &instruction->value, &type);
}

static void
write_open(Compiler *compiler, const TdInstruction *open)
{
	const TdVariable *cursor = open->variable;

	line(compiler, "%s := tdext.cursor_open(%s, %s, %s, '%s');", cursor->sql, cursor->sql,
		 cursor->prepared ? psprintf("%s, '', ROW()", cursor->prepared->sql)
						  : td_program_embed(open->block, &cursor->query),
		 arguments_sql(open),
		 cursor->updatable						? "update"
		 : cursor->fetched || !cursor->returned ? "fetch"
												: "return");
	line(compiler, TD_VAR_ACTIVITY " := tdext.cursor_count(%s); " TD_SUCCEEDED, cursor->sql);
}

#define IS_EXCEPTION "pg_catalog.left(" TD_VAR_RAISED ", 2) NOT IN ('00', '01', '02')"

/* A condition that the routine handles itself is no error, and undoes nothing. */
static void
write_signal(Compiler *compiler, const TdInstruction *signal, int address)
{
	const char *name = signal->variable ? signal->variable->name : "";
	const TdHandler *handler =
		signal->text ? find_handler(signal->block, signal->text, signal->variable) : NULL;

	if (signal->value.expr)
		line(compiler, TD_VAR_MESSAGE " := coalesce(%s, '');", text_sql(signal));
	else if (signal->text)
		line(compiler, TD_VAR_MESSAGE " := %s;",
			 td_name_literal(psprintf("unhandled condition %s", name[0] ? name : signal->text)));
	if (signal->text)
	{
		line(compiler, "\"Native\" := '%s'; \"Detail\" := 'Teradata error 7603.';", signal->text);
		line(compiler, TD_VAR_RAISED " := \"Native\"; " TD_VAR_SQLSTATE " := \"Native\";");
		line(compiler, TD_VAR_SQLCODE " := 7603; " TD_VAR_CONDITION " := %s;",
			 td_name_literal(name));
	}
	if (handler)
	{
		line(compiler, "\"Resume\" := %d; \"Step\" := %d; CONTINUE steps;", address + 1,
			 handler->start.address);
		return;
	}
	line(compiler, "IF " IS_EXCEPTION " THEN");
	line(compiler, "  RAISE USING ERRCODE = \"Native\", MESSAGE = " TD_VAR_MESSAGE
				   ", DETAIL = tdext.error_detail(\"Native\", \"Detail\");");
	line(compiler, "ELSIF " TD_VAR_RAISED " = '00000' THEN");
	line(compiler, "  RAISE SQLSTATE '0K000' USING MESSAGE = 'RESIGNAL outside a handler';");
	line(compiler, "ELSE");
	line(compiler, "  RAISE WARNING USING ERRCODE = \"Native\", MESSAGE = " TD_VAR_MESSAGE ";");
	line(compiler, "END IF;");
}

static void
write_transaction(Compiler *compiler, const TdInstruction *instruction, int address)
{
	line(compiler, "\"Step\" := %d;", address + 1);
	if (instruction->operation == TD_OP_ROLLBACK)
		line(compiler, "IF %s THEN RAISE SQLSTATE " ROLLBACK_STATE "; END IF;",
			 compiler->ansi ? "true" : "\"Depth\" > 0");
	else if (!compiler->transactional)
		return;
	else if (compiler->ansi)
	{
		if (instruction->operation == TD_OP_COMMIT && !instruction->text)
			line(compiler, "CONTINUE transaction;");
	}
	else if (instruction->operation == TD_OP_BEGIN)
		line(compiler, "\"Depth\" := \"Depth\" + 1; CONTINUE transaction WHEN \"Depth\" = 1;");
	else
		line(compiler, "\"Depth\" := greatest(\"Depth\" - 1, 0); "
					   "CONTINUE transaction WHEN \"Depth\" = 0;");
}

/* Returns whether the instruction may have written, so that its subtransaction should end. */
static bool
write_work(Compiler *compiler, const TdInstruction *instruction, int address)
{
	switch (instruction->operation)
	{
		case TD_OP_RUN:
			line(compiler, TD_VAR_ACTIVITY " := tdext.run_embedded(%s); " TD_SUCCEEDED,
				 td_program_embed(instruction->block, &instruction->value));
			return true;
		case TD_OP_EXECUTE:
			line(compiler, TD_VAR_ACTIVITY " := tdext.run_dynamic(%s, %s); " TD_SUCCEEDED,
				 instruction->variable ? instruction->variable->sql : text_sql(instruction),
				 arguments_sql(instruction));
			return true;
		case TD_OP_RUN_INTO:
			write_open_row(compiler, instruction);
			write_take_row(compiler, instruction, address);
			return true;
		case TD_OP_CALL:
			write_open_row(compiler, instruction);
			return true;
		case TD_OP_RETURNED:
			write_take_row(compiler, instruction, address);
			break;
		case TD_OP_OPEN:
			write_open(compiler, instruction);
			return true;
		case TD_OP_FETCH:
			write_fetch(compiler, instruction, address);
			break;
		case TD_OP_CLOSE:
			line(compiler, "%s := tdext.cursor_close(%s); " TD_SUCCEEDED,
				 instruction->variable->sql, instruction->variable->sql);
			break;
		case TD_OP_PREPARE:
			line(compiler, "%s := %s; " TD_SUCCEEDED, instruction->variable->sql,
				 text_sql(instruction));
			break;
		case TD_OP_ASSIGN:
			write_assignment(compiler, instruction);
			break;
		case TD_OP_SIGNAL:
			write_signal(compiler, instruction, address);
			break;
		case TD_OP_PLPGSQL:
			line(compiler, "%s", instruction->text);
			break;
		default:
			write_transaction(compiler, instruction, address);
			break;
	}
	return false;
}

static void
write_step(Compiler *compiler, const TdInstruction *instruction, int address)
{
	if (instruction->operation == TD_OP_JUMP)
		line(compiler, "\"Step\" := %d;", instruction->jump->address);
	else if (instruction->operation == TD_OP_JUMP_UNLESS)
		line(compiler, "\"Step\" := CASE WHEN %s THEN %d ELSE %d END;",
			 td_program_condition_sql(instruction->block, &instruction->value), address + 1,
			 instruction->jump->address);
	else
	{
		bool writes = write_work(compiler, instruction, address);

		if (writes && compiler->program->is_procedure)
			line(compiler, "PERFORM tdext.next_request();");
		line(compiler, "\"Step\" := %d;%s", address + 1,
			 writes && compiler->handles ? " CONTINUE request;" : "");
	}
}

static void
write_return(Compiler *compiler)
{
	List *returned = NIL;
	List *to_client = NIL;
	List *others = list_make1("\"Row\"");
	ListCell *cell;

	foreach(cell, compiler->program->variables)
	{
		const TdVariable *variable = lfirst(cell);
		List **list = variable->to_client ? &to_client : variable->returned ? &returned : &others;

		if (variable->kind == TD_VARIABLE_CURSOR)
			*list = lappend(*list, pstrdup(variable->sql));
	}
	line(compiler,
		 "PERFORM tdext.cursors_end(ARRAY[%s]::integer[], ARRAY[%s]::integer[], ARRAY[%s]);",
		 td_script_join(returned, ", "), td_script_join(to_client, ", "),
		 td_script_join(others, ", "));
	line(compiler, "RETURN%s%s;", compiler->result[0] ? " " : "", compiler->result);
}

/* The step after the last instruction returns. */
static void
write_steps(Compiler *compiler, int first, int last)
{
	List *instructions = compiler->program->instructions;
	int middle = first + (last - first) / 2;

	compiler->depth++;
	if (last - first >= STEPS_PER_CASE)
	{
		line(compiler, "IF \"Step\" <= %d THEN", middle);
		write_steps(compiler, first, middle);
		line(compiler, "ELSE");
		write_steps(compiler, middle + 1, last);
	}
	for (int address = first; last - first < STEPS_PER_CASE && address <= last; address++)
	{
		CHECK_FOR_INTERRUPTS();
		line(compiler, "%s \"Step\" = %d THEN", address == first ? "IF" : "ELSIF", address);
		compiler->depth++;
		if (address > list_length(instructions))
			write_return(compiler);
		else
			write_step(compiler, list_nth(instructions, address - 1), address);
		compiler->depth--;
	}
	line(compiler, "END IF;");
	compiler->depth--;
}

static void
write_declarations(Compiler *compiler)
{
	ListCell *cell;

	line(compiler, "#variable_conflict use_column");
	line(compiler, "DECLARE");
	compiler->depth++;
	line(compiler,
		 "\"Step\" integer := 1; \"Resume\" integer; \"Depth\" integer := 0; \"Row\" integer;");
	line(compiler, TD_VAR_SQLCODE " smallint := 0; " TD_VAR_SQLSTATE
								  " tdext.char_ci := '00000'; " TD_VAR_ACTIVITY " numeric := 0;");
	line(compiler,
		 TD_VAR_RAISED " text := '00000'; " TD_VAR_MESSAGE " text := ''; " TD_VAR_CONDITION
					   " text := ''; \"Native\" text; \"Detail\" text; \"Hint\" text;");
	for (int i = 1; i <= compiler->program->resumptions; i++)
		line(compiler, "\"Resume %d\" integer;", i);
	foreach(cell, compiler->program->variables)
	{
		const TdVariable *variable = lfirst(cell);

		line(compiler, "%s %s;", variable->sql,
			 variable->kind == TD_VARIABLE_VALUE	? td_type_sql(&variable->type)
			 : variable->kind == TD_VARIABLE_CURSOR ? "integer"
													: "text");
	}
	compiler->depth--;
}

char *
td_program_compile(const TdProgram *program, List *row_columns, const char *result)
{
	Compiler state = {program, row_columns, result, td_dialect_session_mode == TD_MODE_ANSI};
	Compiler *compiler = &state;
	ListCell *cell;

	compiler->handles = program->is_procedure && !compiler->ansi;
	foreach(cell, program->instructions)
	{
		const TdInstruction *instruction = lfirst(cell);

		compiler->handles |= instruction->block->handlers != NIL;
		compiler->transactional |=
			instruction->operation == TD_OP_BEGIN || instruction->operation == TD_OP_ROLLBACK;
	}
	initStringInfo(&compiler->text);
	write_declarations(compiler);
	line(compiler, "BEGIN");
	if (compiler->transactional)
		line(compiler, "<<transaction>> LOOP BEGIN");
	if (compiler->handles)
		line(compiler, "<<request>> LOOP BEGIN");
	line(compiler, "<<steps>> LOOP");
	write_steps(compiler, 1, list_length(program->instructions) + 1);
	line(compiler, "END LOOP;");
	if (compiler->handles)
	{
		write_exception_clause(compiler);
		line(compiler, "END; END LOOP;");
	}
	if (compiler->transactional)
		line(compiler,
			 "EXCEPTION WHEN SQLSTATE " ROLLBACK_STATE " THEN \"Depth\" := 0; END; END LOOP;");
	line(compiler, "END");
	return compiler->text.data;
}
