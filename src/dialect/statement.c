/*
 * Parsing a statement of any family with its modifiers, and turning it into PostgreSQL text.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/lockcmds.h"
#include "nodes/makefuncs.h"
#include "storage/lockdefs.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"

#include "src/dialect/control.h"
#include "src/dialect/dialect.h"
#include "src/dialect/grammar/grammar.h"
#include "src/dialect/rewrite/rewrite.h"

#define MAX_FAMILIES 8

static TdStatementFamily families[MAX_FAMILIES];
static int family_count = 0;

/* A statement of this transaction has taken a lock while it was translated. */
static bool took_lock = false;

void
td_statement_register(TdStatementFamily family)
{
	if (family_count == MAX_FAMILIES)
		elog(ERROR, "too many families of statements");
	families[family_count++] = family;
}

static char *
translate_query(const TdStatement *statement, TdTranslator *translator)
{
	TdRows rows = td_query_rows(translator, statement->query, TD_OUTPUT_CLIENT);

	return translator->field_mode ? td_report_sql(translator, rows) : rows.sql;
}

static char *
translate_change(const TdStatement *statement, TdTranslator *translator)
{
	return td_change_sql(translator, statement->change);
}

/* LOCKING without a statement. */
static void
execute_nothing(const TdStatement *statement, TdTranslator *translator)
{
}

/* USING (name type, ...) names the statement's parameters. */
static List *
parse_using(TdParser *parser)
{
	List *fields = NIL;

	if (!td_parser_accept(parser, "USING"))
		return NIL;

	bool parenthesized = td_parser_accept(parser, "(");

	do
	{
		TdColumn *field = palloc0(sizeof(TdColumn));

		field->name = td_parser_name(parser);

		bool enclosed = td_parser_accept(parser, "(");

		field->type = td_parse_type(parser);
		while (td_parse_type_attribute(parser, &field->type) ||
			   (enclosed && td_parser_accept(parser, ",")))
			continue;
		if (enclosed)
			td_parser_expect(parser, ")");
		fields = lappend(fields, field);
	} while (td_parser_accept(parser, ","));
	if (parenthesized)
		td_parser_expect(parser, ")");
	return fields;
}

static TdStatement *
parse_body(TdParser *parser, bool has_locks)
{
	static const char *const tags[] = {"INSERT", "UPDATE", "DELETE", "MERGE"};
	TdStatement *statement;

	for (int i = 0; i < family_count; i++)
		if ((statement = families[i](parser)) != NULL)
			return statement;
	if ((statement = td_control_parse(parser)) != NULL)
		return statement;

	statement = palloc0(sizeof(TdStatement));
	td_parse_refuse_temporal(parser);
	if ((statement->change = td_parse_change(parser)) != NULL)
	{
		statement->tag = tags[statement->change->kind];
		statement->translate = translate_change;
	}
	else if (td_parse_at_query(parser))
	{
		statement->query = td_parse_query(parser);
		statement->tag = "SELECT";
		statement->translate = translate_query;
	}
	else if (has_locks && (td_parser_accept(parser, "NULL") || td_parser_at_end(parser)))
		*statement = (TdStatement){
			.kind = TD_STATEMENT_COMMAND, .tag = "LOCK TABLE", .execute = execute_nothing};
	else
		td_parser_error(parser, "a statement");
	return statement;
}

TdStatement *
td_statement_parse_part(TdParser *parser)
{
	int first = parser->position;

	td_parser_enter(parser);

	List *locks = td_parse_locking(parser);
	List *fields = parse_using(parser);

	locks = list_concat(locks, td_parse_locking(parser));

	TdStatement *statement = parse_body(parser, locks != NIL);

	td_parser_leave(parser);
	statement->request = parser->request;
	statement->location = parser->tokens[first].location;
	statement->length = td_parser_last_end(parser) - statement->location;
	statement->locks = locks;
	statement->using_fields = fields;
	statement->parameter_count = list_length(fields);
	for (int i = first; i < parser->position; i++)
		if (parser->tokens[i].kind == TD_TOKEN_PARAMETER)
			statement->parameter_count =
				Max(statement->parameter_count,
					Min(strtol(parser->tokens[i].text, NULL, 10), PG_UINT16_MAX));
	return statement;
}

TdStatement *
td_statement_parse(TdParser *parser)
{
	TdStatement *statement = td_statement_parse_part(parser);

	if (!td_parser_at_end(parser))
		td_parser_error(parser, "the end of the statement");
	return statement;
}

/* A prepared statement takes its locks again only if it is translated again. */
static void
forget_locking_plans(XactEvent event, void *unused)
{
	if (took_lock &&
		(event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE))
	{
		took_lock = false;
		ResetPlanCache();
	}
}

static void
lock_relation(Oid relid, const TdLocking *locking)
{
	static bool registered = false;
	LockStmt *lock = makeNode(LockStmt);

	if (!registered)
		RegisterXactCallback(forget_locking_plans, NULL);
	registered = took_lock = true;
	lock->relations = list_make1(
		makeRangeVar(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid), -1));
	lock->mode = locking->mode;
	lock->nowait = locking->nowait;
	LockTableCommand(lock);
}

/* LOCKING ROW FOR WRITE before a query locks its tables; a change locks its own rows. */
static void
take_locks(const TdStatement *statement, TdTranslator *translator)
{
	ListCell *cell;
	ListCell *relation;

	foreach(cell, statement->locks)
	{
		const TdLocking *locking = lfirst(cell);

		if (locking->mode == NoLock)
			continue;
		if (locking->object.name != NULL)
			lock_relation(td_translate_find_relation(translator, &locking->object, false), locking);
		else if (statement->query != NULL)
			foreach(relation, translator->relations)
				lock_relation(lfirst_oid(relation), locking);
	}
}

static char *
as_do_block(const TdStatement *statement)
{
	return psprintf(
		"DO LANGUAGE teradata %s",
		td_name_literal(pnstrdup(statement->request + statement->location, statement->length)));
}

char *
td_statement_show(const TdStatement *statement, TdTranslator *translator)
{
	if (statement->using_fields != NIL)
		translator->using_fields = statement->using_fields;
	translator->relations = NIL;
	if (statement->translate != NULL)
		return statement->translate(statement, translator);
	return statement->kind == TD_STATEMENT_COMMAND ? as_do_block(statement)
												   : pstrdup(statement->native_text);
}

char *
td_statement_sql(const TdStatement *statement, TdTranslator *translator)
{
	if (statement->kind == TD_STATEMENT_COMMAND)
		return as_do_block(statement);

	char *sql = td_statement_show(statement, translator);

	take_locks(statement, translator);
	return sql;
}

void
td_statement_execute(const TdStatement *statement, TdTranslator *translator)
{
	take_locks(statement, translator);
	statement->execute(statement, translator);
}
