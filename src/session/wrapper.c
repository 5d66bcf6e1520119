/*
 * The wrapper: SELECT 'tag' AS "tdext statement", offset, $tdN$text$tdN$
 *
 * The plan cache keeps the wrapper's parse tree, so a prepared statement is translated anew
 * whenever core analyzes it again, such as after DDL.
 */
#include "postgres.h"

#include "common/string.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/parse_param.h"
#include "parser/parser.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/backend_status.h"
#include "utils/memutils.h"

#include "src/catalog/catalog.h"
#include "src/compat/session.h"
#include "src/dialect/ddl/query_log.h"
#include "src/dialect/dialect.h"
#include "src/session/reply.h"
#include "src/session/wrapper.h"

#define MARKER "tdext statement"
#define BEFORE_TAG "SELECT '"
#define AFTER_TAG "' AS \"" MARKER "\", "

/* The parts of a wrapper, pointing into its text. */
typedef struct Wrapper
{
	const char *tag;
	int tag_length;
	int offset;
	const char *text;
	int length;
} Wrapper;

/* What is known of a statement so far, for placing its errors in the client's request. */
typedef struct ErrorPlace
{
	int offset;
	const TdStatement *statement;
	const TdTranslation *translation;
} ErrorPlace;

static const char *current_request;
static post_parse_analyze_hook_type next_analyze_hook;
static ExecutorRun_hook_type next_run_hook;
static ProcessUtility_hook_type next_utility_hook;

void
td_wrapper_append(StringInfo sql, const char *tag, int offset, const char *text, int length)
{
	int zeros = 0;

	/* The quote is $td$ with more zeros than follow any "$td" in the text. */
	for (const char *at = text; (at = memmem(at, text + length - at, "$td", 3)) != NULL; at += 3)
		zeros = Max(zeros, (int) strspn(at + 3, "0") + 1);
	char *quote = psprintf("$td%0*d$", zeros + 1, 0);

	appendStringInfo(sql, BEFORE_TAG "%s" AFTER_TAG "%d, %s", tag, offset, quote);
	appendBinaryStringInfo(sql, text, length);
	appendStringInfoString(sql, quote);
}

bool
td_wrapper_occurs_in(const char *sql)
{
	return strstr(sql, AFTER_TAG) != NULL;
}

static bool
unpack(const char *sql, Wrapper *wrapper)
{
	if (strncmp(sql, BEFORE_TAG, strlen(BEFORE_TAG)) != 0)
		return false;
	wrapper->tag = sql + strlen(BEFORE_TAG);
	wrapper->tag_length = (int) strcspn(wrapper->tag, "'");

	const char *at = wrapper->tag + wrapper->tag_length;
	char *quote;

	if (strncmp(at, AFTER_TAG, strlen(AFTER_TAG)) != 0)
		return false;
	wrapper->offset = strtoint(at + strlen(AFTER_TAG), &quote, 10);
	if (strncmp(quote, ", $td", strlen(", $td")) != 0)
		return false;
	quote += strlen(", ");

	const char *quote_end = strchr(quote + 1, '$');

	if (quote_end == NULL)
		return false;
	wrapper->text = quote_end + 1;
	quote = pnstrdup(quote, wrapper->text - quote);
	at = strstr(wrapper->text, quote);
	pfree(quote);
	wrapper->length = at ? (int) (at - wrapper->text) : 0;
	return at != NULL;
}

void
td_wrapper_begin_message(const char *request)
{
	current_request = request;
	td_reply_expect_tag(NULL);
}

/* Shows the client's own text in pg_stat_activity and the log, and its tag in the reply. */
static void
announce(const Wrapper *wrapper)
{
	char *tag = pnstrdup(wrapper->tag, wrapper->tag_length);

	td_reply_expect_tag(tag);
	td_query_log_begin(current_request ? current_request : pnstrdup(wrapper->text, wrapper->length),
					   tag);
	pfree(tag);
	if (current_request != NULL && debug_query_string == current_request)
		return;

	MemoryContext caller_context = MemoryContextSwitchTo(MessageContext);
	uint64 query_id = pgstat_get_my_query_id();

	debug_query_string =
		current_request ? current_request : pnstrdup(wrapper->text, wrapper->length);
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
	pgstat_report_query_id(query_id, true);
	MemoryContextSwitchTo(caller_context);
}

static void
place_error(void *argument)
{
	const ErrorPlace *place = argument;
	int position = geterrposition();

	if (position > 0 && place->translation != NULL)
		position = td_dialect_request_position(place->statement, place->translation, position);
	errposition(position > 0 ? position + place->offset : 0);
}

/* The types that the client gave; asking core's hook is the only way to them. */
static Oid *
parameter_types(ParseState *pstate, int count)
{
	if (count == 0 || pstate->p_paramref_hook == NULL)
		return NULL;
	if (count > PG_UINT16_MAX)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("a statement can have at most %d parameters", PG_UINT16_MAX)));

	Oid *types = palloc(count * sizeof(Oid));

	for (int i = 0; i < count; i++)
	{
		ParamRef reference = {.type = T_ParamRef, .number = i + 1, .location = -1};

		types[i] = castNode(Param, pstate->p_paramref_hook(pstate, &reference))->paramtype;
	}
	return types;
}

static Query *
analyze_translation(ParseState *wrapper_state, const char *sql)
{
	ParseState *pstate = make_parsestate(NULL);

	pstate->p_sourcetext = sql;
	pstate->p_queryEnv = wrapper_state->p_queryEnv;
	pstate->p_paramref_hook = wrapper_state->p_paramref_hook;
	pstate->p_coerce_param_hook = wrapper_state->p_coerce_param_hook;
	pstate->p_ref_hook_state = wrapper_state->p_ref_hook_state;

	Query *query =
		transformTopLevelStmt(pstate, linitial_node(RawStmt, raw_parser(sql, RAW_PARSE_DEFAULT)));

	if (pstate->p_coerce_param_hook != NULL)
		check_variable_parameters(pstate, query);
	free_parsestate(pstate);
	return query;
}

static Query *
translate(ParseState *pstate, const Wrapper *wrapper)
{
	ErrorPlace place = {.offset = wrapper->offset};
	ErrorContextCallback placing = {error_context_stack, place_error, &place};

	if (!td_catalog_present())
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("the Teradata dialect needs the tdext extension in this database"),
				 errhint("Run SET tdext.dialect = 'postgres', then CREATE EXTENSION tdext.")));

	error_context_stack = &placing;
	List *statements = td_dialect_parse(pnstrdup(wrapper->text, wrapper->length));

	if (list_length(statements) != 1)
		ereport(ERROR, (errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
						errmsg("could not split the request into statements")));
	place.statement = linitial(statements);

	Oid *types = parameter_types(pstate, place.statement->parameter_count);

	place.translation =
		td_dialect_translate(place.statement, types, types ? place.statement->parameter_count : 0);

	Query *query = analyze_translation(pstate, place.translation->sql);

	error_context_stack = placing.previous;
	return query;
}

static bool
is_wrapper(const Query *query)
{
	if (query->commandType != CMD_SELECT || list_length(query->targetList) != 3)
		return false;

	const char *name = linitial_node(TargetEntry, query->targetList)->resname;

	return name != NULL && strcmp(name, MARKER) == 0;
}

static void
open_wrapper(ParseState *pstate, Query *query, JumbleState *jumble)
{
	Wrapper wrapper;

	if (is_wrapper(query) && unpack(pstate->p_sourcetext + Max(query->stmt_location, 0), &wrapper))
	{
		announce(&wrapper);
		*query = *translate(pstate, &wrapper);
		query->stmt_location = (int) (wrapper.text - pstate->p_sourcetext);
		query->stmt_len = wrapper.length;

		/* The constants that it locates are in the translation, which nobody else sees. */
		if (jumble != NULL)
			(void) td_compat_jumble_query(query, pstate->p_sourcetext);
		jumble = NULL;
	}
	if (next_analyze_hook)
		next_analyze_hook(pstate, query, jumble);
}

/* Execute runs a wrapper that an earlier message opened, and core reports the wrapper's text. */
static void
announce_prepared(void)
{
	Wrapper wrapper;

	if (debug_query_string != NULL && unpack(debug_query_string, &wrapper))
		announce(&wrapper);
}

static void
run_plan(QueryDesc *query, ScanDirection direction, uint64 count TD_EXECUTE_ONCE_PARAMETER)
{
	announce_prepared();
	(next_run_hook ? next_run_hook : standard_ExecutorRun)(query, direction,
														   count TD_EXECUTE_ONCE_ARGUMENT);
}

static void
run_utility(PlannedStmt *plan, const char *text, bool read_only_tree, ProcessUtilityContext context,
			ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *receiver,
			QueryCompletion *completion)
{
	announce_prepared();
	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		plan, text, read_only_tree, context, parameters, environment, receiver, completion);

	/* A statement that C code runs is a DO, which has no count of its own. */
	if (context == PROCESS_UTILITY_TOPLEVEL && IsA(plan->utilityStmt, DoStmt) &&
		td_reply_expects_tag())
		SetQueryCompletion(completion, CMDTAG_SELECT, td_dialect_activity_count);
}

void
td_wrapper_install(void)
{
	next_analyze_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = open_wrapper;
	next_run_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_plan;
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = run_utility;
}
