/*
 * Sets passwords, and keeps those in CREATE USER and MODIFY USER out of logs, errors and views.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/makefuncs.h"
#include "pgstat.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"

#include "src/dialect/ddl/database.h"
#include "src/dialect/names.h"

static emit_log_hook_type next_log_hook;

/* The end of the first occurrence of a word, in any case; or NULL. */
static const char *
after_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	for (const char *c = text; *c; c++)
		if (pg_ascii_toupper(*c) == (unsigned char) word[0] &&
			pg_strncasecmp(c, word, length) == 0 &&
			(c == text || !isalnum((unsigned char) c[-1])) && !isalnum((unsigned char) c[length]) &&
			c[length] != '_')
			return c + length;
	return NULL;
}

static const char *
skip_blanks(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

/* Whether USER comes next, or a comment that may hide it. */
static bool
user_follows(const char *text)
{
	text = skip_blanks(text);
	return pg_strncasecmp(text, "USER", strlen("USER")) == 0 || *text == '/' || *text == '-';
}

static const char *
after_user_statement(const char *text, const char *verb)
{
	while (text && (text = after_word(text, verb)) && !user_follows(text))
		continue;
	return text;
}

/*
 * Where a password starts, or NULL.  The statement may lie within quotes of any depth, so this
 * reads characters, not tokens.  PostgreSQL's own CREATE USER has neither AS nor an equals sign.
 */
static const char *
find_password(const char *text)
{
	const char *create = after_user_statement(text, "CREATE");
	const char *modify = after_user_statement(text, "MODIFY");
	const char *start = !create || (modify && modify < create) ? modify : create;
	const char *as = start ? after_word(start, "AS") : NULL;

	for (const char *at = start; at && (at = after_word(at, "PASSWORD"));)
		if (*skip_blanks(at) == '=' || (as && as < at))
			return at;
	return NULL;
}

/* Nothing tells where a password ends under unknown quoting, so all after it goes too. */
char *
td_password_mask(const char *text)
{
	const char *password = find_password(text);

	return password ? psprintf("%.*s = ********", (int) (password - text), text) : NULL;
}

static void
mask_field(char **field)
{
	char *text = td_password_mask(*field);

	if (text)
		*field = text;
}

static void
mask_report(ErrorData *report)
{
	mask_field(&report->message);
	mask_field(&report->detail);
	mask_field(&report->context);
	if (find_password(report->internalquery))
	{
		report->internalquery = NULL;
		report->internalpos = 0;
	}
	if (find_password(debug_query_string))
	{
		report->hide_stmt = true;
		report->cursorpos = 0;
	}
	if (next_log_hook)
		next_log_hook(report);
}

void
td_password_hide_activity(void)
{
	const char *text = td_password_mask(debug_query_string);

	if (text)
		pgstat_report_activity(STATE_RUNNING, text);
}

/* As a parse tree, so that no statement text holds the password. */
void
td_password_set(TdScript *script, const char *user, const char *password)
{
	const char *shown = psprintf("ALTER ROLE %s PASSWORD NULL", td_name_quote(user));

	if (!script->running)
	{
		td_script_emit(script, "%s%s", shown, password ? " /* the password is left out */" : "");
		return;
	}

	PlannedStmt *statement = makeNode(PlannedStmt);
	AlterRoleStmt *alter = makeNode(AlterRoleStmt);

	alter->role = makeNode(RoleSpec);
	alter->role->roletype = ROLESPEC_CSTRING;
	alter->role->rolename = pstrdup(user);
	alter->role->location = -1;
	alter->options = list_make1(
		makeDefElem("password", password ? (Node *) makeString(pstrdup(password)) : NULL, -1));
	alter->action = 1;
	statement->commandType = CMD_UTILITY;
	statement->utilityStmt = (Node *) alter;
	statement->stmt_location = -1;
	ProcessUtility(statement, shown, false, PROCESS_UTILITY_QUERY, NULL, NULL, None_Receiver, NULL);
	CommandCounterIncrement();
}

void
td_password_init(void)
{
	next_log_hook = emit_log_hook;
	emit_log_hook = mask_report;
}
