/*
 * Tells the statements of this family apart by their first words.
 */
#include "postgres.h"

#include "src/dialect/ddl/database.h"
#include "src/dialect/ddl/journal.h"
#include "src/dialect/ddl/map.h"
#include "src/dialect/ddl/query_log.h"
#include "src/dialect/ddl/rights.h"
#include "src/dialect/ddl/statements.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/proc/result.h"
#include "src/dialect/proc/routine.h"

/* Objects of Teradata's that tdext lacks, as they follow CREATE, ALTER or DROP. */
static const char *const lacking_objects[] = {"AUTHORIZATION",
											  "CAST",
											  "CONSTRAINT",
											  "CONSTRUCTOR METHOD",
											  "ERROR TABLE",
											  "EXTERNAL ROLE",
											  "FOREIGN SERVER",
											  "FOREIGN TABLE",
											  "FUNCTION MAPPING",
											  "GLOP SET",
											  "INSTANCE METHOD",
											  "METHOD",
											  "SPECIFIC METHOD",
											  "ORDERING",
											  "REPLICATION",
											  "TRANSFORM",
											  "TYPE",
											  "ZONE",
											  "AVRO SCHEMA",
											  "CSV SCHEMA",
											  "DATALAKE",
											  "COMPUTE GROUP",
											  "COMPUTE PROFILE",
											  NULL};

static const char *const lacking_statements[] = {"BEGIN QUERY CAPTURE",
												 "END QUERY CAPTURE",
												 "BEGIN LOGGING",
												 "END LOGGING",
												 "COLLECT DEMOGRAPHICS",
												 "BEGIN ISOLATED LOADING",
												 "END ISOLATED LOADING",
												 "BEGIN CONCURRENT",
												 "END CONCURRENT",
												 "LOGGING ONLINE ARCHIVE",
												 "LOGGING INCREMENTAL",
												 "INCREMENTAL RESTORE",
												 "INITIATE INDEX",
												 "INITIATE PARTITION",
												 "RESTART INDEX",
												 "DUMP EXPLAIN",
												 NULL};

static void
refuse_lacking(const TdParser *parser, const char *verb)
{
	int found = td_parser_at_any(parser, lacking_objects);

	if (found >= 0)
		td_parser_unsupported(parser, td_parser_location(parser),
							  psprintf("%s %s", verb, lacking_objects[found]));
}

static TdStatement *
parse_replaceable(TdParser *parser, bool replace)
{
	TdStatement *statement = td_view_parse(parser, replace, false);

	if (!statement)
		statement = td_routine_parse(parser, replace, false);
	return statement ? statement : td_trigger_parse(parser, replace);
}

static TdStatement *
parse_replace(TdParser *parser)
{
	refuse_lacking(parser, "REPLACE");

	TdStatement *statement = parse_replaceable(parser, true);

	if (!statement)
		td_parser_error(parser, "VIEW, MACRO, PROCEDURE, FUNCTION or TRIGGER");
	return statement;
}

/* The first of these that knows the statement. */
static TdStatement *
parse_first(TdParser *parser, const TdStatementFamily *families, const char *expected)
{
	int start = parser->position;

	for (; *families; families++)
	{
		TdStatement *statement = (*families)(parser);

		if (statement)
			return statement;
		parser->position = start;
	}
	td_parser_error(parser, expected);
}

static TdStatement *
parse_new_table(TdParser *parser)
{
	return td_table_parse_create(parser, false);
}

static TdStatement *
parse_new_replaceable(TdParser *parser)
{
	return parse_replaceable(parser, false);
}

static TdStatement *
parse_create(TdParser *parser)
{
	static const TdStatementFamily families[] = {
		parse_new_table,		  parse_new_replaceable, td_index_parse_create, td_view_parse_index,
		td_database_parse_create, td_role_parse_create,	 td_map_parse_create,	NULL};

	if (td_parser_accept(parser, "OR REPLACE"))
		return parse_replace(parser);
	refuse_lacking(parser, "CREATE");
	return parse_first(parser, families, "the kind of object to create");
}

static TdStatement *
parse_drop(TdParser *parser)
{
	static const TdStatementFamily families[] = {td_object_parse_drop,	 td_statistics_parse_drop,
												 td_database_parse_drop, td_role_parse_drop,
												 td_map_parse_drop,		 NULL};

	refuse_lacking(parser, "DROP");
	if (td_parser_accept(parser, "INDEX"))
		return td_index_parse_drop(parser);
	return parse_first(parser, families, "the kind of object to drop");
}

static TdStatement *
parse_alter(TdParser *parser)
{
	TdObjectName name = {0};
	int location = td_parser_location(parser);

	refuse_lacking(parser, "ALTER");
	td_object_parse_kind(parser, &name);
	if (name.kind == TD_OBJECT_TABLE)
		return td_table_parse_alter(parser);
	if (name.kind == TD_OBJECT_TRIGGER)
		return td_trigger_parse_alter(parser);
	if (name.kind == TD_OBJECT_PROCEDURE)
		return td_routine_parse_compile(parser);
	if (name.kind == TD_OBJECT_ANY)
		td_parser_error(parser, "TABLE or TRIGGER");
	td_parser_unsupported(parser, location,
						  psprintf("ALTER %s", td_object_classes[name.kind].phrase));
}

static TdStatement *
parse_modify(TdParser *parser)
{
	static const TdStatementFamily families[] = {td_database_parse_modify, td_role_parse_modify,
												 NULL};

	return parse_first(parser, families, "DATABASE, USER or PROFILE");
}

static TdStatement *
parse_collect(TdParser *parser)
{
	static const TdStatementFamily families[] = {td_statistics_parse_collect, NULL};

	return parse_first(parser, families, "STATISTICS");
}

static TdStatement *
parse_ct(TdParser *parser)
{
	return td_table_parse_create(parser, true);
}

static TdStatement *
parse_cv(TdParser *parser)
{
	return td_view_parse(parser, false, true);
}

static TdStatement *
parse_cm(TdParser *parser)
{
	return td_routine_parse(parser, false, true);
}

static TdStatement *
parse_grant(TdParser *parser)
{
	TdStatement *statement = td_map_parse_grant(parser, false);

	return statement ? statement : td_grant_parse(parser, false);
}

static TdStatement *
parse_revoke(TdParser *parser)
{
	TdStatement *statement = td_map_parse_grant(parser, true);

	return statement ? statement : td_grant_parse(parser, true);
}

static TdStatement *
parse_call(TdParser *parser)
{
	return td_call_parse(parser, TD_OBJECT_PROCEDURE);
}

static TdStatement *
parse_exec(TdParser *parser)
{
	return td_call_parse(parser, TD_OBJECT_MACRO);
}

static TdStatement *
parse_statement(TdParser *parser)
{
	static const struct
	{
		const char *verb;
		TdStatementFamily parse;
	} verbs[] = {
		{"CREATE", parse_create},
		{"REPLACE", parse_replace},
		{"DROP", parse_drop},
		{"ALTER", parse_alter},
		{"MODIFY", parse_modify},
		{"RENAME", td_object_parse_rename},
		{"COMMENT", td_comment_parse},
		{"COLLECT", parse_collect},
		{"CT", parse_ct},
		{"CV", parse_cv},
		{"CM", parse_cm},
		{"GRANT", parse_grant},
		{"REVOKE", parse_revoke},
		{"GIVE", td_database_parse_give},
		{"DELETE", td_database_parse_delete},
		{"DEL", td_database_parse_delete},
		{"HELP", td_help_parse},
		{"SHOW", td_help_parse_show},
		{"CALL", parse_call},
		{"EXEC", parse_exec},
		{"EXECUTE", parse_exec},
	};
	int start = parser->position;
	int lacking = td_parser_at_any(parser, lacking_statements);

	if (lacking >= 0)
		td_parser_unsupported(parser, td_parser_location(parser), lacking_statements[lacking]);
	if (td_parser_at(parser, "CHECKPOINT"))
		return td_journal_parse_checkpoint(parser);
	if (td_parser_at(parser, "CREATE EXTENSION") || td_parser_at(parser, "DROP EXTENSION"))
		return NULL;

	TdStatement *logging = td_query_log_parse(parser);

	if (logging)
		return logging;
	for (size_t i = 0; i < lengthof(verbs); i++)
		if (td_parser_accept(parser, verbs[i].verb))
		{
			TdStatement *statement = verbs[i].parse(parser);

			if (!statement)
				parser->position = start;
			return statement;
		}
	return td_session_state_parse(parser);
}

void
td_statements_init(void)
{
	td_note_init();
	td_lookup_init();
	td_column_init();
	td_temporary_init();
	td_password_init();
	td_session_state_init();
	td_result_init();
	td_statement_register(parse_statement);
}
