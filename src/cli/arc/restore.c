/*
 * The RESTORE and COPY statements.  Each checks the whole archive and then is one transaction.
 */
#include <string.h>

#include "src/cli/arc/arc.h"
#include "src/cli/arc/rename.h"
#include "src/cli/arc/replace.h"
#include "src/cli/failure.h"
#include "src/cli/progress.h"
#include "src/cli/server.h"

#define NO_SUCH_ROLE "42704|22023"
#define NOT_ALLOWED "42501"

typedef struct Restore
{
	TdArchiveKind kind;
	TdArchive *archive;
	TdContents *contents;
	TdObjects *objects;
	bool *is_made; /* by object: its definitions are run */
	int64_t rows;
} Restore;

static bool
is_partial(const TdObject *object)
{
	return *object->condition != '\0' || object->item->condition != NULL;
}

static void
check_kind(const Restore *restore, const char *file)
{
	TdArchiveKind has = restore->contents->kind;

	if (has == restore->kind || (has == TD_ARCHIVE_DATA && restore->kind == TD_ARCHIVE_DICTIONARY))
		return;
	td_fail_with(TD_EXIT_FATAL, "archive \"%s\" holds %s", file,
				 has == TD_ARCHIVE_JOURNAL ? "journals, not tables"
				 : has == TD_ARCHIVE_DATA  ? "tables, not journals"
										   : "only definitions");
}

/* What becomes of an object on the server: it is dropped if chosen, and gets rows if needed. */
static TdChoice
fate_of(const Restore *restore, const TdObject *present)
{
	const TdObject *database = td_objects_find_database(restore->objects, present->database);
	const TdObject *object = td_objects_find_identity(restore->objects, present->identity);

	if (present->kind == TD_OBJECT_DATABASE || present->kind == TD_OBJECT_JOURNAL)
		return TD_UNCHOSEN;
	if (object != NULL && object->choice == TD_CHOSEN)
		return is_partial(object) ? TD_NEEDED : TD_CHOSEN;
	if ((object != NULL && object->choice != TD_UNCHOSEN) || database == NULL ||
		database->choice != TD_CHOSEN || td_objects_is_excluded(database->item, present))
		return TD_UNCHOSEN;
	printf("**** %s is not in the archive, and is dropped\n", td_objects_describe(present));
	return TD_CHOSEN;
}

static bool
excludes_any(const TdArcItem *item, const TdObjects *objects)
{
	for (int i = 0; i < objects->count; i++)
		if (td_objects_is_excluded(item, &objects->list[i]))
			return true;
	return false;
}

/* A name with a typing error would leave the table that was meant to be dropped. */
static void
check_exclusions(const Restore *restore, const TdArcStatement *statement, const TdObjects *present)
{
	for (const TdArcItem *item = statement->items; item < statement->items + statement->count;
		 item++)
	{
		for (int i = 0; i < item->excluded_count; i++)
		{
			TdArcItem one = *item;

			one.excluded = &item->excluded[i];
			one.excluded_count = 1;
			if (!excludes_any(&one, restore->objects) && !excludes_any(&one, present))
				td_fail("the excluded table %s is neither in the archive nor on the server",
						one.excluded->object);
		}
	}
}

static TdReplacement *
drop_replaced(const Restore *restore, TdObjects *present)
{
	for (TdObject *object = present->list; object < present->list + present->count; object++)
	{
		object->choice = fate_of(restore, object);
		if (restore->kind != TD_ARCHIVE_DICTIONARY || object->kind != TD_OBJECT_TABLE ||
			object->choice != TD_CHOSEN)
			continue;
		td_server_run(td_pool_printf("LOCK ONLY %s", object->identity));
		if (td_server_value(td_pool_printf("SELECT 1 FROM ONLY %s LIMIT 1", object->identity),
							NULL))
			td_fail_with(
				TD_EXIT_FATAL,
				"%s has rows, which a restore of definitions alone would lose; drop it first",
				td_objects_describe(object));
	}
	return td_replace_begin(present);
}

/* Makes what is missing by now.  A chosen routine that could not be dropped is replaced in place.
 */
static void
decide_what_to_make(Restore *restore)
{
	TdObjects present = td_objects_list();

	restore->is_made = td_pool_alloc(restore->objects->count * sizeof(bool));
	for (int i = 0; i < restore->objects->count; i++)
	{
		const TdObject *object = &restore->objects->list[i];

		if (object->choice != TD_CHOSEN && object->choice != TD_NEEDED)
			continue;

		const TdObject *same = td_objects_find_identity(&present, object->identity);

		if (same != NULL && same->kind != object->kind)
			td_fail_with(TD_EXIT_FATAL, "%s is in the way of %s", td_objects_describe(same),
						 td_objects_describe(object));
		restore->is_made[i] =
			same == NULL || (object->kind == TD_OBJECT_ROUTINE && object->choice == TD_CHOSEN);
		if (object->kind == TD_OBJECT_DATABASE || object->choice != TD_CHOSEN ||
			td_objects_find_database(&present, object->database) != NULL)
			continue;

		const TdObject *database = td_objects_find_database(restore->objects, object->database);

		if (database == NULL || database->choice == TD_UNCHOSEN)
			td_server_run(td_pool_printf("CREATE SCHEMA IF NOT EXISTS %s",
										 td_pool_quote(object->database, '"')));
	}
}

/* Runs each statement apart, so that one for a missing role does not undo a REVOKE. */
static void
grant_rights(const char *sql)
{
	for (TdWords words = td_words_open(sql); words.kind != TD_WORD_END; td_words_next(&words))
	{
		const char *statement = td_words_until(&words, "");
		const char *cause = td_replace_try(statement, NO_SUCH_ROLE "|" NOT_ALLOWED);

		if (cause != NULL)
			td_arc_warn("%s; left out: %s", cause, statement);
	}
}

static void
run_definition(const Restore *restore, const TdDefinition *definition)
{
	TdWords words = td_words_open(definition->sql);

	if (definition->phase == TD_GRANTS)
		grant_rights(definition->sql);
	else if (strcmp(definition->type, "FK CONSTRAINT") == 0)
		td_replace_add_foreign_key(definition->sql);
	else if (td_words_at(&words, "CREATE FUNCTION|PROCEDURE|AGGREGATE") &&
			 td_words_accept(&words, "CREATE"))
		td_server_run(td_pool_printf("CREATE OR REPLACE %s", words.text));
	else if (strcmp(definition->type, "SCHEMA") == 0)
		td_server_run(
			td_pool_printf("CREATE SCHEMA IF NOT EXISTS %s", definition->object->identity));
	else if (restore->kind == TD_ARCHIVE_DATA || strcmp(definition->type, "STATE") != 0)
		td_server_run(definition->sql);
}

static void
run_phase(const Restore *restore, TdPhase phase, bool of_journals)
{
	const TdContents *contents = restore->contents;

	for (int n = 0; n < contents->count; n++)
	{
		const TdDefinition *definition = &contents->definitions[n];
		const void *mark = td_pool_mark();

		if (definition->phase == phase &&
			restore->is_made[definition->object - restore->objects->list] &&
			(phase != TD_AFTER_ROWS ||
			 (definition->object->kind == TD_OBJECT_JOURNAL) == of_journals))
			run_definition(restore, definition);
		td_pool_release(mark);
	}
}

/* Returns how many rows the server has taken. */
static int64_t
send_rows(Restore *restore, const TdObject *object, const char *copy)
{
	double expected = (double) td_archive_rows(restore->archive, object->section);
	size_t length;

	td_server_run(copy);
	td_archive_seek(restore->archive, object->section);
	for (const char *bytes; (bytes = td_archive_read(restore->archive, &length)) != NULL;)
	{
		double sent = expected * td_archive_section_fraction(restore->archive, object->section);

		/* If the server has given up, the end finds out why. */
		(void) PQputCopyData(td_server, bytes, (int) length);
		td_progress_show(restore->rows + (int64_t) sent, td_archive_fraction(restore->archive));
	}

	PGresult *result = td_server_check(td_server_copy_end(NULL, 0));
	int64_t rows = td_server_activity_count(result);

	PQclear(result);
	td_progress_end();
	restore->rows += rows;
	printf("**** %s: %lld rows restored\n", td_objects_describe(object), (long long) rows);
	return rows;
}

/* Only rows that both conditions cover are replaced, since the archive has no others. */
static const char *
delete_partitions(const TdObject *table)
{
	const char *condition =
		td_pool_printf("%s AND %s", *table->partitions ? table->partitions : "true",
					   table->item->condition ? td_arc_partitions(table) : "true");

	td_server_run(td_pool_printf("LOCK ONLY %s IN EXCLUSIVE MODE; DELETE FROM ONLY %s WHERE %s",
								 table->identity, table->identity, condition));
	return td_pool_printf(" WHERE %s", condition);
}

static void
load_table(Restore *restore, const TdObject *table)
{
	const char *columns = *table->columns ? td_pool_printf(" (%s)", table->columns) : "";
	const char *filter = is_partial(table) ? delete_partitions(table) : "";
	int64_t rows = send_rows(
		restore, table, td_pool_printf("COPY %s%s FROM STDIN%s", table->identity, columns, filter));

	if (table->item->condition == NULL && rows != td_archive_rows(restore->archive, table->section))
		td_fail_with(TD_EXIT_FATAL, "%s has taken %lld of its %lld rows",
					 td_objects_describe(table), (long long) rows,
					 (long long) td_archive_rows(restore->archive, table->section));
}

/* The options of COPY, and the place in the journal that the rows will stand at. */
static void
prepare_table(const Restore *restore, const TdObject *table)
{
	const TdArcItem *item = table->item;
	const char *options =
		td_pool_printf("%s%s", item->no_fallback ? ", NO FALLBACK" : "",
					   item->no_journal && *table->journal ? ", NO BEFORE JOURNAL, NO AFTER JOURNAL"
					   : item->journal.object && *table->journal
						   ? td_pool_printf(", WITH JOURNAL TABLE = %s.%s",
											td_pool_quote(item->journal.database, '"'),
											td_pool_quote(item->journal.object, '"'))
						   : "");
	const char *place[] = {table->identity, *table->position && restore->kind == TD_ARCHIVE_DATA
												? table->position
												: NULL};

	if (*options != '\0' &&
		td_server_value("SELECT 1 FROM tdext.tables WHERE relid = $1::regclass", table->identity))
		td_server_value("SELECT tdext.run($1)",
						td_pool_printf("ALTER TABLE %s%s", table->identity, options));
	if (*table->journal != '\0' && !is_partial(table))
		PQclear(td_server_query("SELECT tdext.begin_restore($1, $2)", 2, place));
}

/* A user who may not give an object to its former owner keeps it. */
static void
give_to_owners(const Restore *restore)
{
	for (int i = 0; i < restore->objects->count; i++)
	{
		const TdObject *object = &restore->objects->list[i];

		if (!restore->is_made[i] || *object->owner == '\0' ||
			strcmp(object->owner, PQuser(td_server)) == 0)
			continue;
		if (td_server_value("SELECT to_regrole(quote_ident($1))", object->owner) == NULL)
			td_arc_warn("role \"%s\" does not exist, so %s is yours", object->owner,
						td_objects_describe(object));
		else
			td_replace_try(td_pool_printf("ALTER %s %s OWNER TO %s", object->type, object->identity,
										  td_pool_quote(object->owner, '"')),
						   NOT_ALLOWED);
	}
}

static void
restore_tables(Restore *restore, TdObjects *present)
{
	const TdObject *objects = restore->objects->list;

	td_contents_add_needs(restore->contents);

	TdReplacement *replacement = drop_replaced(restore, present);

	decide_what_to_make(restore);
	run_phase(restore, TD_BEFORE_ROWS, false);
	run_phase(restore, TD_AFTER_ROWS, true);
	for (int i = 0; i < restore->objects->count; i++)
		if (restore->is_made[i] && objects[i].kind == TD_OBJECT_TABLE)
			prepare_table(restore, &objects[i]);
	td_replace_publish(replacement);
	for (int i = 0; i < restore->objects->count && restore->kind == TD_ARCHIVE_DATA; i++)
		if (objects[i].choice == TD_CHOSEN && objects[i].section > 0)
			load_table(restore, &objects[i]);
	run_phase(restore, TD_AFTER_ROWS, false);
	td_replace_end(replacement);
	give_to_owners(restore);
	run_phase(restore, TD_GRANTS, false);
	td_server_run("SET LOCAL row_security = on");
	run_phase(restore, TD_REFRESH, false);
}

static void
restore_journals(Restore *restore)
{
	for (int i = 0; i < restore->objects->count; i++)
	{
		const TdObject *journal = &restore->objects->list[i];

		if (journal->choice != TD_CHOSEN || journal->section == 0)
			continue;
		if (!td_server_value("SELECT 1 FROM tdext.journals WHERE journal = to_regclass($1)",
							 journal->identity))
			td_fail_with(TD_EXIT_FATAL, "%s does not exist; restore its database first",
						 td_objects_describe(journal));
		td_server_run("CREATE TEMPORARY TABLE tdext_records OF tdext.journal_record USING heap");
		send_rows(restore, journal, "COPY pg_temp.tdext_records FROM STDIN");
		td_server_value("SELECT tdext.restore_journal($1, 'pg_temp.tdext_records')",
						journal->identity);
		td_server_run("DROP TABLE pg_temp.tdext_records");
	}
}

void
td_arc_restore(const TdArcStatement *statement, TdArchiveKind kind)
{
	Restore restore = {kind, td_archive_open(statement->file)};

	restore.contents = td_contents_read(restore.archive);
	restore.objects = &restore.contents->objects;
	check_kind(&restore, statement->file);
	td_objects_choose(restore.objects, statement, statement->file);
	for (int i = 0; i < restore.objects->count; i++)
	{
		const TdObject *object = &restore.objects->list[i];

		if (object->choice == TD_CHOSEN && is_partial(object) &&
			(kind != TD_ARCHIVE_DATA || object->kind != TD_OBJECT_TABLE))
			td_fail("chosen partitions go with RESTORE DATA of a table that holds rows itself");
	}

	td_server_run("BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE");
	td_server_value("SELECT set_config('client_encoding', $1, true)", restore.contents->encoding);

	TdObjects present = td_objects_list();

	check_exclusions(&restore, statement, &present);
	td_rename_contents(restore.contents, &present);
	if (kind == TD_ARCHIVE_JOURNAL)
		restore_journals(&restore);
	else
		restore_tables(&restore, &present);
	td_server_run("COMMIT");
}
