/*
 * Runs or shows the PostgreSQL statements of a command.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "src/base/errors.h"
#include "src/dialect/ddl/script.h"
#include "src/dialect/names.h"

/* va_start() must be repeated for each attempt, so this cannot be a function. */
#define FORMAT_ARGUMENTS(text, format)                                                             \
	do                                                                                             \
	{                                                                                              \
		initStringInfo(text);                                                                      \
		for (int needed = 1; needed > 0;)                                                          \
		{                                                                                          \
			va_list arguments;                                                                     \
                                                                                                   \
			enlargeStringInfo(text, needed);                                                       \
			va_start(arguments, format);                                                           \
			needed = appendStringInfoVA(text, format, arguments);                                  \
			va_end(arguments);                                                                     \
		}                                                                                          \
	} while (0)

TdScript *
td_script_create(TdTranslator *translator, const char *source)
{
	TdScript *script = palloc0(sizeof(TdScript));

	script->translator = translator;
	script->source = source;
	script->running = true;
	initStringInfo(&script->text);
	return script;
}

static TdScript *
perform(const TdStatement *statement, TdTranslator *translator, bool running)
{
	TdScript *script = td_script_create(
		translator, pnstrdup(statement->request + statement->location, statement->length));

	script->running = running;
	((const TdCommand *) statement)->body(statement, script);
	return script;
}

static char *
show_command(const TdStatement *statement, TdTranslator *translator)
{
	TdScript *script = perform(statement, translator, false);

	/* A command that only changes notes has no other spelling. */
	if (script->text.len == 0)
		return psprintf("DO LANGUAGE teradata %s", td_name_literal(script->source));
	return script->text.data;
}

static void
run_command(const TdStatement *statement, TdTranslator *translator)
{
	perform(statement, translator, true);
}

void *
td_script_command(Size size, const char *tag, TdCommandBody body)
{
	TdCommand *command = palloc0(size);

	command->statement.kind = TD_STATEMENT_COMMAND;
	command->statement.tag = tag;
	command->statement.translate = show_command;
	command->statement.execute = run_command;
	command->body = body;
	return command;
}

bool
td_script_is_command(const TdStatement *statement, TdCommandBody body)
{
	return statement->execute == run_command && ((const TdCommand *) statement)->body == body;
}

typedef struct Fixed
{
	TdStatement statement;
	const char *sql;
} Fixed;

static char *
translate_fixed(const TdStatement *statement, TdTranslator *translator)
{
	return pstrdup(((const Fixed *) statement)->sql);
}

TdStatement *
td_script_fixed(const char *tag, const char *sql)
{
	Fixed *fixed = palloc0(sizeof(Fixed));

	fixed->statement.kind = TD_STATEMENT_SQL;
	fixed->statement.tag = tag;
	fixed->statement.translate = translate_fixed;
	fixed->sql = sql;
	return &fixed->statement;
}

static void
execute(const char *sql)
{
	MemoryContext context = CurrentMemoryContext;
	int result = SPI_execute(sql, false, 0);

	MemoryContextSwitchTo(context);
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));
}

void
td_script_emit(TdScript *script, const char *format, ...)
{
	StringInfoData sql;

	FORMAT_ARGUMENTS(&sql, format);
	if (script->running)
		execute(sql.data);
	else
		appendStringInfo(&script->text, "%s%s", script->text.len > 0 ? ";\n" : "", sql.data);
	pfree(sql.data);
}

List *
td_script_query(const char *format, ...)
{
	MemoryContext context = CurrentMemoryContext;
	StringInfoData sql;
	List *rows = NIL;

	FORMAT_ARGUMENTS(&sql, format);

	TdActing acting = td_script_act_as(GetUserId(), false);

	SPI_connect();
	execute(sql.data);
	MemoryContextSwitchTo(context);
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		char **row = palloc(sizeof(char *) * SPI_tuptable->tupdesc->natts);

		for (int j = 0; j < SPI_tuptable->tupdesc->natts; j++)
			row[j] = SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, j + 1);
		rows = lappend(rows, row);
	}
	SPI_finish();
	td_script_end_acting(acting);
	return rows;
}

int
td_script_try(void (*work)(void *data), void *data)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	volatile int sqlstate = 0;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		work(data);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(context);
		CurrentResourceOwner = owner;
		if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
			ReThrowError(error);
		sqlstate = error->sqlerrcode;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return sqlstate;
}

void
td_script_error(const TdTranslator *translator, int location, int sqlstate, int number,
				const char *format, ...)
{
	StringInfoData message;

	FORMAT_ARGUMENTS(&message, format);
	ereport(ERROR, (errcode(sqlstate), errmsg_internal("%s", message.data),
					number ? td_errnumber(number) : 0,
					translator ? td_translate_errposition(translator, location) : 0));
}

char *
td_script_join(List *strings, const char *separator)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach(cell, strings)
		appendStringInfo(&text, "%s%s", foreach_current_index(cell) > 0 ? separator : "",
						 (const char *) lfirst(cell));
	return text.data;
}

char *
td_script_names(List *names)
{
	List *quoted = NIL;
	ListCell *cell;

	foreach(cell, names)
		quoted = lappend(quoted, pstrdup(td_name_quote(lfirst(cell))));
	return td_script_join(quoted, ", ");
}

char *
td_script_array(List *strings)
{
	List *literals = NIL;
	ListCell *cell;

	foreach(cell, strings)
		literals = lappend(literals, td_name_literal(lfirst(cell)));
	return psprintf("ARRAY[%s]::pg_catalog.text[]", td_script_join(literals, ", "));
}

TdActing
td_script_act_as(Oid user, bool restricted)
{
	TdActing acting;

	GetUserIdAndSecContext(&acting.user, &acting.security_context);
	SetUserIdAndSecContext(user, acting.security_context | SECURITY_LOCAL_USERID_CHANGE |
									 (restricted ? SECURITY_RESTRICTED_OPERATION : 0));
	acting.settings_level = NewGUCNestLevel();
	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	return acting;
}

void
td_script_end_acting(TdActing acting)
{
	AtEOXact_GUC(false, acting.settings_level);
	SetUserIdAndSecContext(acting.user, acting.security_context);
}
