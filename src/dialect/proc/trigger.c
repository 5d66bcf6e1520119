/*
 * Triggers.  The trigger function bears the Teradata name and the note.  PostgreSQL fires triggers
 * in order of name, so the trigger itself is named by its ORDER and the function's OID.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "utils/lsyscache.h"

#include "src/dialect/names.h"
#include "src/dialect/proc/routine.h"

#define LAST_ORDER 32767

typedef struct Trigger
{
	TdCommand command;
	TdName name;
	bool replace;
	bool disabled;
	const char *timing;
	const char *event;
	List *columns; /* UPDATE OF */
	TdName table;
	int order;
	bool each_row;
	const char *tables[2]; /* the names of the old and the new rows as tables */
	TdProgram *program;
} Trigger;

static const char *const ages[] = {"OLD", "NEW"};

static void
parse_referencing(TdParser *parser, Trigger *trigger)
{
	static const char *const forms[] = {"OLD_TABLE", "NEW_TABLE", "OLD TABLE",
										"NEW TABLE", "OLD ROW",	  "NEW ROW",
										"OLD",		 "NEW",		  NULL};
	TdProgram *program = trigger->program;
	int form;

	if (td_parser_at(parser, "OLD_NEW_TABLE"))
		td_parser_unsupported(parser, td_parser_location(parser), "OLD_NEW_TABLE");
	while ((form = td_parser_accept_any(parser, forms)) >= 0)
	{
		td_parser_accept(parser, "AS");
		if (form < 4)
			trigger->tables[form % 2] = td_parser_name(parser);
		else
			td_program_declare(program, program->root, TD_VARIABLE_TRIGGER_ROW,
							   td_parser_name(parser), ages[form % 2]);
		td_parser_accept(parser, ",");
	}
}

/* The translator reads tables by name, so the changed rows are copied to a temporary one. */
static void
add_transition_steps(Trigger *trigger, bool create)
{
	for (int age = 0; age < 2; age++)
	{
		if (!trigger->tables[age])
			continue;

		const char *name = td_name_quote(trigger->tables[age]);

		td_program_add(trigger->program, TD_OP_PLPGSQL)->text =
			create ? psprintf("CREATE TEMPORARY TABLE %s USING heap AS SELECT * FROM \"%s rows\";",
							  name, ages[age])
				   : psprintf("DROP TABLE pg_temp.%s;", name);
	}
}

static void
parse_action(TdParser *parser, Trigger *trigger)
{
	TdProgram *program = trigger->program;
	TdLabel *end = palloc0(sizeof(TdLabel));

	add_transition_steps(trigger, true);
	if (td_parser_accept(parser, "WHEN"))
	{
		TdInstruction *test = td_program_add(program, TD_OP_JUMP_UNLESS);

		td_parser_expect(parser, "(");
		test->value = td_template_parse(parser, td_parse_expr);
		test->jump = end;
		td_parser_expect(parser, ")");
	}

	bool atomic = td_parser_accept(parser, "BEGIN ATOMIC");
	bool enclosed = td_parser_accept(parser, "(");

	if (atomic || enclosed)
		td_program_parse_requests(parser, program);
	else
		td_program_parse_request(parser, program);
	if (enclosed)
		td_parser_expect(parser, ")");
	if (atomic)
		td_parser_expect(parser, "END");
	td_program_place(program, end);
	add_transition_steps(trigger, false);
}

static void
create_trigger(const void *command, TdScript *script)
{
	const Trigger *trigger = command;
	TdObject table = td_lookup_object(script->translator, &trigger->table, TD_OBJECT_TABLE, false);
	const char *schema = td_lookup_new_schema(script, &trigger->name);
	const char *function = td_name_qualify(schema, trigger->name.name);
	TdDefinition definition = {TD_OBJECT_TRIGGER, schema, trigger->name, trigger->replace};
	StringInfoData referencing;

	if (td_temporary_is_template(table.oid))
		td_translate_unsupported(script->translator, trigger->table.location,
								 "a trigger on a global temporary table");
	definition.note = td_note_create();
	definition.sql =
		psprintf("FUNCTION %s() RETURNS trigger %s", function,
				 td_routine_body_sql(schema, false, trigger->program, td_column_list(table.oid),
									 strcmp(trigger->event, "DELETE") == 0 ? "OLD" : "NEW"));
	initStringInfo(&referencing);
	for (int age = 0; age < 2; age++)
		if (trigger->tables[age])
			appendStringInfo(&referencing, "%s %s TABLE AS \"%s rows\"",
							 referencing.len ? "" : " REFERENCING", ages[age], ages[age]);

	const char *name =
		psprintf("\"%05d %010u\"", trigger->order, td_object_define(script, &definition).oid);

	td_script_emit(script, "CREATE TRIGGER %s %s %s%s%s ON %s%s FOR EACH %s EXECUTE FUNCTION %s()",
				   name, trigger->timing, trigger->event, trigger->columns ? " OF " : "",
				   td_script_names(trigger->columns), table.sql, referencing.data,
				   trigger->each_row ? "ROW" : "STATEMENT", function);
	if (trigger->disabled)
		td_script_emit(script, "ALTER TABLE %s DISABLE TRIGGER %s", table.sql, name);
}

static const char *
parse_choice(TdParser *parser, const char *const *words, const char *expected)
{
	int word = td_parser_accept_any(parser, words);

	if (word < 0)
		td_parser_error(parser, expected);
	return words[word];
}

static void
parse_event(TdParser *parser, Trigger *trigger)
{
	static const char *const timings[] = {"BEFORE", "AFTER", NULL};
	static const char *const events[] = {"INSERT", "UPDATE", "DELETE", NULL};

	if (td_parser_at(parser, "INSTEAD OF"))
		td_parser_unsupported(parser, td_parser_location(parser), "an INSTEAD OF trigger");
	trigger->timing = parse_choice(parser, timings, "BEFORE or AFTER");
	trigger->event = parse_choice(parser, events, "INSERT, UPDATE or DELETE");
	if (td_parser_at(parser, "OF (") && td_parser_accept(parser, "OF"))
		trigger->columns = td_parser_name_list(parser);
	else
		while (td_parser_accept(parser, trigger->columns ? "," : "OF"))
			trigger->columns = lappend(trigger->columns, td_parser_name(parser));
	td_parser_expect(parser, "ON");
	trigger->table = td_parser_object_name(parser);
}

TdStatement *
td_trigger_parse(TdParser *parser, bool replace)
{
	if (!td_parser_accept(parser, "TRIGGER"))
		return NULL;

	Trigger *trigger = td_script_command(sizeof(Trigger), "CREATE TRIGGER", create_trigger);
	int64 order = LAST_ORDER;

	trigger->replace = replace;
	trigger->program = td_program_create();
	trigger->name = td_parser_object_name(parser);
	trigger->disabled = td_parser_accept(parser, "DISABLED");
	td_parser_accept(parser, "ENABLED");
	parse_event(parser, trigger);
	if (td_parser_accept(parser, "ORDER"))
		order = td_parser_integer(parser);
	if (order < 0 || order > LAST_ORDER)
		td_parser_error_at(parser, trigger->name.location, "ORDER must be from 0 to 32767");
	trigger->order = (int) order;
	if (td_parser_accept(parser, "REFERENCING"))
		parse_referencing(parser, trigger);
	trigger->each_row = td_parser_accept(parser, "FOR EACH ROW");
	td_parser_accept(parser, "FOR EACH STATEMENT");
	parse_action(parser, trigger);
	return &trigger->command.statement;
}

/* The name is a trigger's, or a table's for all its triggers. */
static void
alter_trigger(const void *command, TdScript *script)
{
	const Trigger *trigger = command;
	TdObject object = td_lookup_object(script->translator, &trigger->name, TD_OBJECT_ANY, false);
	ListCell *cell;

	if (object.kind != TD_OBJECT_TABLE)
		object = td_lookup_object(script->translator, &trigger->name, TD_OBJECT_TRIGGER, false);
	foreach(cell,
			td_script_query("SELECT tgrelid::regclass, tgname FROM pg_trigger "
							"WHERE NOT tgisinternal AND %s = %u",
							object.kind == TD_OBJECT_TABLE ? "tgrelid" : "tgfoid", object.oid))
		td_script_emit(script, "ALTER TABLE %s %s TRIGGER %s", ((char **) lfirst(cell))[0],
					   trigger->disabled ? "DISABLE" : "ENABLE",
					   td_name_quote(((char **) lfirst(cell))[1]));
}

TdStatement *
td_trigger_parse_alter(TdParser *parser)
{
	static const char *const states[] = {"ENABLED", "DISABLED", NULL};
	Trigger *trigger = td_script_command(sizeof(Trigger), "ALTER TRIGGER", alter_trigger);

	trigger->name = td_parser_object_name(parser);
	if (td_parser_at(parser, "TIMESTAMP"))
		td_parser_unsupported(parser, td_parser_location(parser), "ALTER TRIGGER ... TIMESTAMP");
	trigger->disabled = parse_choice(parser, states, "ENABLED or DISABLED")[0] == 'D';
	return &trigger->command.statement;
}
