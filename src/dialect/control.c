/*
 * Statements that steer the session or the transaction, and those that are PostgreSQL's own.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "parser/parser.h"
#include "tcop/utility.h"

#include "src/base/errors.h"
#include "src/types/dates.h"
#include "src/dialect/control.h"
#include "src/dialect/dialect.h"
#include "src/dialect/grammar/grammar.h"
#include "src/dialect/rewrite/rewrite.h"

/* ABORT or ROLLBACK with a message or a condition. */
typedef struct Abort
{
	TdStatement statement;
	const char *message;
	TdQuery *test;
} Abort;

/* PostgreSQL's text around a Teradata statement: EXPLAIN, COPY (query) and DECLARE. */
typedef struct Wrapper
{
	TdStatement statement;
	const char *before;
	TdStatement *inner;
	const char *after;
} Wrapper;

static TdStatement *
make_native(TdStatementKind kind, const char *tag, const char *text)
{
	TdStatement *statement = palloc0(sizeof(TdStatement));

	statement->kind = kind;
	statement->tag = tag;
	statement->native_text = text;
	return statement;
}

static char *
take_rest(TdParser *parser)
{
	int location = td_parser_location(parser);

	while (!td_parser_at_end(parser))
		td_parser_next(parser);
	return td_parser_text_since(parser, location);
}

static void
shift_position(void *arg)
{
	const TdParser *parser = arg;
	int position = geterrposition();

	if (position > 0)
		errposition(position + pg_mbstrlen_with_len(parser->request, td_parser_location(parser)));
}

static TdStatement *
parse_native(TdParser *parser)
{
	TdParser start = *parser;
	ErrorContextCallback callback = {error_context_stack, shift_position, &start};
	const char *text = take_rest(parser);

	error_context_stack = &callback;

	List *parsed = raw_parser(text, RAW_PARSE_DEFAULT);

	error_context_stack = callback.previous;
	if (list_length(parsed) != 1)
		td_parser_error(&start, "one statement");
	return make_native(TD_STATEMENT_NATIVE, CreateCommandName(linitial_node(RawStmt, parsed)->stmt),
					   text);
}

static char *
translate_abort(const TdStatement *statement, TdTranslator *translator)
{
	const Abort *abort = (const Abort *) statement;
	const char *condition = "true";

	if (abort->test != NULL)
		condition =
			psprintf("EXISTS (%s)", td_query_rows(translator, abort->test, TD_OUTPUT_NESTED).sql);
	return psprintf("SELECT WHERE tdext.abort_if(%s, %s)", condition,
					td_name_literal(abort->message));
}

/* ABORT ['message'] [FROM tables] [WHERE condition]; with neither it is a plain ROLLBACK. */
static TdStatement *
parse_abort(TdParser *parser)
{
	Abort *abort = palloc0(sizeof(Abort));
	TdQuery test = {.location = td_parser_next(parser)->location};

	td_parser_accept(parser, "WORK");
	if (td_parser_at_end(parser))
		return make_native(TD_STATEMENT_NATIVE, "ROLLBACK", "ROLLBACK");
	abort->message = td_parser_at_kind(parser, TD_TOKEN_STRING)
						 ? td_parser_string(parser)
						 : "user-generated transaction abort";
	if (td_parser_accept(parser, "FROM"))
		test.from = td_parse_from_list(parser);
	if (td_parser_accept(parser, "WHERE"))
		test.where = td_parse_expr(parser);
	if (test.from != NIL || test.where != NULL)
	{
		TdSelectItem *item = palloc0(sizeof(TdSelectItem));

		item->expr = td_parse_node(TD_EXPR_NULL, test.location);
		test.items = list_make1(item);
		abort->test = palloc(sizeof(TdQuery));
		*abort->test = test;
	}
	abort->statement =
		(TdStatement){.kind = TD_STATEMENT_SQL, .tag = "ABORT", .translate = translate_abort};
	return &abort->statement;
}

static TdStatement *
parse_bracket(TdParser *parser, TdStatementKind kind)
{
	const char *text = kind == TD_STATEMENT_BEGIN ? "BEGIN" : "COMMIT";

	if (td_dialect_session_mode == TD_MODE_ANSI)
		ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
						errmsg("BT and ET are not allowed in ANSI mode"), td_errnumber(3706),
						td_scanner_errposition(parser->request, td_parser_location(parser))));
	take_rest(parser);
	return make_native(kind, text, text);
}

static bool
is_whole_statement(const TdParser *parser, const char *phrase)
{
	TdParser probe = *parser;

	return td_parser_accept(&probe, phrase) && td_parser_at_end(&probe);
}

static TdStatement *
parse_transaction(TdParser *parser)
{
	static const char *const native_rollbacks[] = {"ROLLBACK TO",		   "ROLLBACK WORK TO",
												   "ROLLBACK TRANSACTION", "ROLLBACK AND",
												   "ROLLBACK PREPARED",	   NULL};

	if (is_whole_statement(parser, "BT") || is_whole_statement(parser, "BEGIN TRANSACTION"))
		return parse_bracket(parser, TD_STATEMENT_BEGIN);
	if (is_whole_statement(parser, "ET") || is_whole_statement(parser, "END TRANSACTION"))
		return parse_bracket(parser, TD_STATEMENT_END);
	if (td_parser_accept(parser, "COMMIT WORK RELEASE") ||
		td_parser_accept(parser, "COMMIT RELEASE"))
		return make_native(TD_STATEMENT_NATIVE, "COMMIT", "COMMIT");
	if (td_parser_at(parser, "ABORT") ||
		(td_parser_at(parser, "ROLLBACK") && td_parser_at_any(parser, native_rollbacks) < 0))
		return parse_abort(parser);
	return NULL;
}

static TdStatement *
parse_time_zone(TdParser *parser)
{
	const char *zone = "DEFAULT";
	int location = td_parser_location(parser);

	if (!td_parser_accept(parser, "LOCAL") && !td_parser_accept(parser, "USER") &&
		!td_parser_accept(parser, "DEFAULT"))
	{
		TdExpr *literal = td_parser_at_name(parser) && !td_parser_at(parser, "INTERVAL")
							  ? td_parse_string_node(td_parser_written_name(parser), location)
							  : td_parse_literal(parser);

		if (literal == NULL || literal->kind != TD_EXPR_LITERAL)
			td_parser_unsupported(parser, location, "a time zone that is not a literal");
		zone = td_name_literal(td_date_zone_name(literal->text));
	}
	return make_native(TD_STATEMENT_NATIVE, "SET", psprintf("SET TIME ZONE %s", zone));
}

static void
execute_without_effect(const TdStatement *statement, TdTranslator *translator)
{
	ereport(NOTICE, (errmsg("%.*s has no effect", statement->length,
							statement->request + statement->location)));
}

/* What only asks for advice, or for the one behaviour that tdext has. */
static TdStatement *
parse_without_effect(TdParser *parser)
{
	static const char *const phrases[] = {"DIAGNOSTIC HELPSTATS",
										  "DIAGNOSTIC VERBOSEEXPLAIN",
										  "SET SESSION COLLATION ASCII",
										  "SET SESSION COLLATION CHARSET_COLL",
										  "SET SESSION CALENDAR = TERADATA",
										  "SET SESSION CHARACTER SET UNICODE PASS THROUGH",
										  NULL};

	if (td_parser_at_any(parser, phrases) < 0)
		return NULL;

	TdStatement *statement = make_native(TD_STATEMENT_COMMAND, "SET", take_rest(parser));

	statement->execute = execute_without_effect;
	return statement;
}

static TdStatement *
parse_session_setting(TdParser *parser)
{
	static const char *const settings[][2] = {
		{"DATEFORM = ANSIDATE", "SET tdext.dateform = ansidate"},
		{"DATEFORM = INTEGERDATE", "SET tdext.dateform = integerdate"},
		{"CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL RU",
		 "SET default_transaction_isolation = 'read uncommitted'"},
		{"CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SR",
		 "SET default_transaction_isolation = serializable"}};
	static const char *const lacking[] = {"CALENDAR",
										  "CHARACTER SET",
										  "COLLATION",
										  "CONSTRAINT",
										  "DEBUG",
										  "DOT NOTATION",
										  "FOR",
										  "FUNCTION TRACE",
										  "JSON",
										  "OVERRIDE",
										  "SEARCHUIFDBPATH",
										  "SUBSCRIBER",
										  "UDFSEARCHPATH",
										  "CURRENT",
										  "VALIDTIME",
										  "TRANSACTIONTIME",
										  "NONSEQUENCED",
										  "SEQUENCED",
										  "ANSIQUALIFIER",
										  "AS OF",
										  NULL};
	TdParser probe = *parser;

	if (!td_parser_accept(&probe, "SS") && !td_parser_accept(&probe, "SET SESSION"))
		return NULL;
	for (size_t i = 0; i < lengthof(settings); i++)
		if (td_parser_accept(&probe, settings[i][0]))
		{
			parser->position = probe.position;
			return make_native(TD_STATEMENT_NATIVE, "SET", settings[i][1]);
		}

	int found = td_parser_at_any(&probe, lacking);

	if (found >= 0)
		td_parser_unsupported(parser, td_parser_location(&probe),
							  psprintf("SET SESSION %s", lacking[found]));
	return NULL;
}

static bool
has_plan(const char *sql)
{
	static const char *const verbs[] = {"SELECT", "WITH",  "INSERT", "UPDATE",
										"DELETE", "MERGE", "("};

	for (size_t i = 0; i < lengthof(verbs); i++)
		if (strncmp(sql, verbs[i], strlen(verbs[i])) == 0)
			return true;
	return false;
}

static char *
translate_wrapper(const TdStatement *statement, TdTranslator *translator)
{
	const Wrapper *wrapper = (const Wrapper *) statement;
	const TdStatement *inner = wrapper->inner;
	const char *sql = td_statement_show(inner, translator);

	if (inner->kind == TD_STATEMENT_SQL && has_plan(sql))
		return psprintf("%s %s%s", wrapper->before, sql, wrapper->after);

	/* A statement without a plan is explained by its translation. */
	return psprintf("SELECT pg_catalog.string_to_table(%s, E'\\n') AS \"QUERY PLAN\"",
					td_name_literal(sql));
}

static Wrapper *
make_wrapper(const char *tag, const char *before)
{
	Wrapper *wrapper = palloc0(sizeof(Wrapper));

	wrapper->statement =
		(TdStatement){.kind = TD_STATEMENT_SQL, .tag = tag, .translate = translate_wrapper};
	wrapper->before = before;
	wrapper->after = "";
	return wrapper;
}

static TdStatement *
parse_explain(TdParser *parser)
{
	static const char *const options[] = {"ANALYZE", "ANALYSE", "VERBOSE", NULL};
	int location = td_parser_location(parser);

	td_parser_expect(parser, "EXPLAIN");
	if (td_parser_at(parser, "(") && !td_parse_at_query(parser))
		td_parser_skip_parentheses(parser);
	while (td_parser_accept_any(parser, options) >= 0)
		continue;

	Wrapper *wrapper = make_wrapper("EXPLAIN", td_parser_text_since(parser, location));

	if (td_parser_accept(parser, "IN XML"))
	{
		td_parser_accept(parser, "NODDLTEXT");
		wrapper->before = "EXPLAIN (FORMAT XML)";
	}
	wrapper->inner = td_statement_parse(parser);
	return &wrapper->statement;
}

static TdStatement *
parse_wrapped_query(TdParser *parser, const char *tag, int location)
{
	Wrapper *wrapper = make_wrapper(tag, td_parser_text_since(parser, location));

	if (!td_parse_at_query(parser) && !td_parser_at(parser, "LOCKING") &&
		!td_parser_at(parser, "LOCK"))
		td_parser_error(parser, "a query");
	wrapper->inner = td_statement_parse_part(parser);
	wrapper->after = take_rest(parser);
	return &wrapper->statement;
}

static TdStatement *
parse_declare(TdParser *parser)
{
	int location = td_parser_next(parser)->location;

	while (!td_parser_at_end(parser) && !td_parser_at(parser, "FOR"))
		td_parser_next(parser);
	td_parser_expect(parser, "FOR");
	return parse_wrapped_query(parser, "DECLARE CURSOR", location);
}

TdStatement *
td_control_parse(TdParser *parser)
{
	static const char *const native[] = {"ANALYZE",
										 "BEGIN",
										 "CHECKPOINT",
										 "CLOSE",
										 "COMMIT",
										 "COPY",
										 "CREATE EXTENSION",
										 "DEALLOCATE",
										 "DISCARD",
										 "DO",
										 "DROP EXTENSION",
										 "END",
										 "FETCH",
										 "LISTEN",
										 "MOVE",
										 "NOTIFY",
										 "PREPARE TRANSACTION",
										 "RELEASE",
										 "RESET",
										 "ROLLBACK",
										 "SAVEPOINT",
										 "SET",
										 "SHOW",
										 "START",
										 "TRUNCATE",
										 "UNLISTEN",
										 "VACUUM",
										 NULL};
	static const char *const lacking[] = {
		"DIAGNOSTIC",	 "DUMP EXPLAIN",  "BEGIN ISOLATED", "END ISOLATED", "BEGIN CONCURRENT",
		"BEGIN LOGGING", "END LOGGING",	  "BEGIN QUERY",	"END QUERY",	"EXECUTE FUNCTION",
		"FLUSH",		 "ECHO",		  "INITIATE",		"RESTART",		"RELEASE MLOAD",
		"RELEASE LOCK",	 "BEGIN LOADING", "END LOADING",	"LOGGING",		NULL};
	int location = td_parser_location(parser);
	int found = td_parser_at_any(parser, lacking);
	TdStatement *statement;

	if ((statement = parse_without_effect(parser)) != NULL)
		return statement;
	if (found >= 0)
		td_parser_unsupported(parser, location, lacking[found]);
	if ((statement = parse_transaction(parser)) != NULL ||
		(statement = parse_session_setting(parser)) != NULL)
		return statement;
	if (td_parser_accept(parser, "SET TIME ZONE"))
		return parse_time_zone(parser);
	if (td_parser_at(parser, "EXPLAIN") || td_parser_accept(parser, "STATIC") ||
		td_parser_accept(parser, "DYNAMIC"))
		return parse_explain(parser);
	if (td_parser_accept(parser, "COPY ("))
		return parse_wrapped_query(parser, "COPY", location);
	if (td_parser_at(parser, "DECLARE"))
		return parse_declare(parser);
	return td_parser_at_any(parser, native) >= 0 ? parse_native(parser) : NULL;
}
