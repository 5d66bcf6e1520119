/*
 * ARC scripts.  The first statement that fails ends the script, so that none deletes a journal that
 * the one before could not archive.
 */
#include <stdarg.h>
#include <string.h>

#include "src/cli/arc/arc.h"
#include "src/cli/failure.h"
#include "src/cli/server.h"
#include "src/cli/support.h"
#include "src/cli/utilities.h"

/* What an archive's text must not depend on, and what must not end a long statement. */
static const char settings[] =
	"SET search_path = ''; SET quote_all_identifiers = on; SET standard_conforming_strings = on;"
	" SET IntervalStyle = postgres; SET lc_monetary = 'C'; SET xmloption = content;"
	" SET array_nulls = on; SET row_security = off; SET check_function_bodies = off;"
	" SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET jit = off";

static bool has_warned;

void
td_arc_warn(const char *format, ...)
{
	va_list arguments;

	fputs("**** Warning: ", stdout);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
	has_warned = true;
}

static TdArchiveKind
parse_kind(TdWords *words)
{
	TdArchiveKind kind = td_words_at(words, "JOURNAL")		? TD_ARCHIVE_JOURNAL
						 : td_words_at(words, "DICTIONARY") ? TD_ARCHIVE_DICTIONARY
															: TD_ARCHIVE_DATA;

	td_words_expect(words, "DATA|DICTIONARY|JOURNAL");
	td_words_expect(words, "TABLES|TABLE");
	return kind;
}

static void
command_archive(TdWords *words)
{
	TdArchiveKind kind = parse_kind(words);

	td_arc_archive(
		td_arc_parse(words, TD_ARC_FILE | (kind == TD_ARCHIVE_DATA ? TD_ARC_PARTITIONS : 0)), kind);
}

static void
command_restore(TdWords *words)
{
	TdArchiveKind kind = parse_kind(words);
	const TdArcStatement *statement =
		td_arc_parse(words, TD_ARC_FILE | TD_ARC_PARTITIONS | TD_ARC_COPY);

	td_arc_restore(statement, kind);
}

static void
command_checkpoint(TdWords *words)
{
	td_arc_checkpoint(td_arc_parse(words, TD_ARC_CHECKPOINT));
}

static void
command_rollback(TdWords *words)
{
	td_arc_roll(td_arc_parse(words, TD_ARC_ROLL), false);
}

static void
command_rollforward(TdWords *words)
{
	td_arc_roll(td_arc_parse(words, TD_ARC_ROLL), true);
}

static void
command_delete_saved(TdWords *words)
{
	td_arc_delete_journal(td_arc_parse(words, 0), "saved");
}

static void
command_delete_restored(TdWords *words)
{
	td_arc_delete_journal(td_arc_parse(words, 0), "restored");
}

static TdObjects
parse_objects(TdWords *words)
{
	const TdArcStatement *statement = td_arc_parse(words, 0);
	TdObjects objects = td_objects_list();

	td_objects_choose(&objects, statement, NULL);
	return objects;
}

static void
command_delete_database(TdWords *words)
{
	TdObjects objects = parse_objects(words);

	td_server_run("BEGIN");
	for (const TdObject *object = objects.list; object < objects.list + objects.count; object++)
	{
		if (object->item != NULL && (object->item->name.object || object->item->excluded_count > 0))
			td_fail("DELETE DATABASE takes whole databases");
		if (object->choice == TD_CHOSEN && object->kind == TD_OBJECT_DATABASE)
			td_server_value("SELECT tdext.run($1)",
							td_pool_printf("DELETE DATABASE %s", object->identity));
	}
	td_server_run("COMMIT");
}

static void
command_revalidate(TdWords *words)
{
	TdObjects objects = parse_objects(words);

	td_server_run("BEGIN");
	for (const TdObject *table = objects.list; table < objects.list + objects.count; table++)
	{
		const char *sql =
			table->choice == TD_CHOSEN && td_objects_is_relation(table)
				? td_server_value(
					  "SELECT string_agg(format('ALTER TABLE %s VALIDATE CONSTRAINT %I',"
					  " conrelid::regclass, conname), ';') FROM pg_constraint WHERE contype"
					  " = 'f' AND NOT convalidated AND $1::regclass IN (conrelid, confrelid)",
					  table->identity)
				: NULL;

		if (sql != NULL)
			td_server_run(sql);
	}
	td_server_run("COMMIT");
}

static void
command_build(TdWords *words)
{
	parse_kind(words);
	parse_objects(words);
	printf("**** A restore builds every index, so none is left to build\n");
}

static void
command_release(TdWords *words)
{
	td_arc_parse(words, 0);
	printf("**** No lock outlasts its statement, so none is left to release\n");
}

static void
command_logging(TdWords *words)
{
	parse_objects(words);
	printf("**** Each ARCHIVE reads a snapshot of its own, so nothing is logged for it\n");
}

static void
command_query_band(TdWords *words)
{
	td_server_value("SELECT tdext.run($1)",
					td_pool_printf("SET QUERY_BAND %s", td_words_until(words, "")));
}

static void
print_object(const TdContents *contents, const TdArchive *archive, const TdObject *object,
			 bool is_long)
{
	printf("     %s", td_objects_describe(object));
	if (object->section > 0)
		printf(": %lld rows", (long long) td_archive_rows(archive, object->section));
	if (*object->condition != '\0')
		printf(" where %s", object->condition);
	puts(object->archived == TD_EXCLUDED ? " (excluded)"
		 : object->archived == TD_NEEDED ? " (needed by others)"
										 : "");
	for (int i = 0; i < contents->count && is_long; i++)
		if (contents->definitions[i].object == object && *contents->definitions[i].name != '\0')
			printf("       %s %s\n", contents->definitions[i].type, contents->definitions[i].name);
}

static void
command_analyze(TdWords *words)
{
	const TdArcStatement *statement = td_arc_parse(words, TD_ARC_FILE | TD_ARC_ANALYZE);
	TdArchive *archive = td_archive_open(statement->file);
	TdContents *contents = td_contents_read(archive);
	const TdObjects *objects = &contents->objects;

	td_objects_choose(&contents->objects, statement, statement->file);
	printf("**** \"%s\" is a sound %s archive of %lld bytes, taken at %s\n", statement->file,
		   contents->kind == TD_ARCHIVE_DATA	  ? "data"
		   : contents->kind == TD_ARCHIVE_JOURNAL ? "journal"
												  : "dictionary",
		   (long long) td_archive_size(archive), contents->created);
	for (int databases = 1; databases >= 0; databases--)
		for (const TdObject *object = objects->list; object < objects->list + objects->count;
			 object++)
			if ((object->kind == TD_OBJECT_DATABASE) == databases &&
				(statement->count == 0 || object->choice != TD_UNCHOSEN))
				print_object(contents, archive, object, statement->is_long);
}

static void
run_statement(TdWords *words)
{
	static const struct
	{
		const char *start;
		void (*run)(TdWords *words);
	} commands[] = {
		{"ANALYZE", command_analyze},
		{"ARCHIVE|DUMP", command_archive},
		{"RESTORE|COPY", command_restore},
		{"CHECKPOINT", command_checkpoint},
		{"ROLLBACK", command_rollback},
		{"ROLLFORWARD", command_rollforward},
		{"DELETE SAVED JOURNAL", command_delete_saved},
		{"DELETE RESTORED JOURNAL", command_delete_restored},
		{"DELETE DATABASE", command_delete_database},
		{"REVALIDATE REFERENCES FOR", command_revalidate},
		{"BUILD", command_build},
		{"RELEASE LOCK", command_release},
		{"LOGGING ONLINE ARCHIVE ON|OFF FOR", command_logging},
		{"SET QUERY_BAND", command_query_band},
	};
	int i = 0;

	while (i < TD_COUNT(commands) && !td_words_accept(words, commands[i].start))
		i++;
	if (i == TD_COUNT(commands))
		td_fail("unknown or unsupported statement \"%.*s\"", (int) words->length, words->text);
	if (commands[i].run != command_analyze)
		td_server_require_session();
	commands[i].run(words);
	td_archive_close();
	printf("**** STATEMENT COMPLETED\n");
}

static void
run_script(void *argument)
{
	TdScript *script = argument;
	const void *mark = td_pool_mark();

	for (const char *command; (command = td_script_next(script)) != NULL; td_pool_release(mark))
	{
		TdWords words = td_words_open(command);

		printf("\n%s\n", td_script_without_password(command));
		td_words_accept(&words, ".");
		if (td_words_accept(&words, "LOGON"))
		{
			td_server_logon(words.previous_end);
			td_server_run("SET tdext.dialect = 'postgres'");
			td_server_run(settings);
		}
		else if (td_words_at(&words, "LOGOFF|QUIT"))
			return;
		else if (!td_words_done(&words) && !td_words_at(&words, "LOGMECH"))
			run_statement(&words);
	}
}

int
td_arc_run(TdScript *script)
{
	int code = td_support_catch(script, run_script, script);

	td_archive_close();
	if (code == 0 && has_warned)
		code = TD_EXIT_WARNING;
	printf("**** ARC has ended with severity %d\n", code);
	return code;
}
