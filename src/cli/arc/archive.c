/*
 * The ARCHIVE statement.
 */
#include <stdlib.h>
#include <string.h>

#include "src/cli/arc/arc.h"
#include "src/cli/arc/dump.h"
#include "src/cli/failure.h"
#include "src/cli/progress.h"
#include "src/cli/server.h"

#define MAX_TRIES 5
#define ROWS_PER_PROGRESS 16384

static const char columns_query[] =
	"SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute"
	" WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''";

const char *
td_arc_partitions(const TdObject *table)
{
	return td_server_value(
		"SELECT tdext.partitions_of(tdext.translate($1))",
		td_pool_printf("SELECT 1 FROM %s WHERE %s", table->identity, table->item->condition));
}

static TdObjects
choose_objects(const TdArcStatement *statement, TdArchiveKind kind)
{
	TdObjects objects = td_objects_list();
	TdObject *end = objects.list + objects.count;
	bool any = false;

	td_objects_choose(&objects, statement, NULL);
	if (kind == TD_ARCHIVE_JOURNAL)
		td_arc_choose_journals(&objects);
	for (const TdObject *object = objects.list; object < end; object++)
	{
		TdObject *journal = object->choice == TD_CHOSEN && *object->journal != '\0'
								? td_objects_find_identity(&objects, object->journal)
								: NULL;

		if (journal != NULL && journal->choice != TD_CHOSEN)
			journal->choice = TD_NEEDED;
	}
	for (const TdObject *object = objects.list; object < end; object++)
	{
		if (object->choice == TD_UNCHOSEN)
			continue;

		TdObject *database = td_objects_find_database(&objects, object->database);

		if (database != NULL && database->choice == TD_UNCHOSEN)
			database->choice = TD_NEEDED;
		any = true;
	}
	if (!any)
		td_fail("the statement excludes all that it names");
	return objects;
}

static void
lock_tables(const TdObjects *objects)
{
	TdText names = {0};

	for (const TdObject *object = objects->list; object < objects->list + objects->count; object++)
		if (object->choice == TD_CHOSEN &&
			(object->kind == TD_OBJECT_TABLE || object->kind == TD_OBJECT_PARENT))
			td_text_printf(&names, "%sONLY %s", names.length > 0 ? ", " : "", object->identity);
	if (names.length > 0)
		td_server_run(td_pool_printf("LOCK %s IN ACCESS SHARE MODE", td_pool_take(&names)));
}

/* The locks come before the snapshot, to which a later TRUNCATE or rewrite would show no rows. */
static void
begin_snapshot(TdContents *contents, const TdArcStatement *statement)
{
	for (int tries = 1;; tries++)
	{
		TdObjects before = choose_objects(statement, contents->kind);

		td_server_run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
		lock_tables(&before);
		contents->objects = choose_objects(statement, contents->kind);
		lock_tables(&contents->objects);
		if (contents->kind == TD_ARCHIVE_JOURNAL || td_dump_definitions(contents))
			return;
		if (tries == MAX_TRIES)
			td_fail_with(TD_EXIT_FATAL, "pg_dump could not read the definitions in %d tries",
						 tries);
		printf("**** Starting again, as another session may be waiting to change a table\n");
		td_server_run("ROLLBACK");
	}
}

static void
add_definition(TdContents *contents, TdObject *object, TdPhase phase, const char *sql)
{
	if (sql != NULL)
		*td_pool_push(contents->definitions, contents->count) =
			(TdDefinition){object, phase, "STATE", "", sql};
}

/* What sequences have reached, which is read after the snapshot and so covers all of its rows. */
static void
add_states(TdContents *contents)
{
	for (int i = 0, count = contents->count; i < count; i++)
	{
		TdDefinition definition = contents->definitions[i];
		TdObject *object = definition.object;
		const char *name = td_pool_printf("%s.%s", td_pool_quote(object->database, '"'),
										  td_pool_quote(definition.name, '"'));

		if (object->choice != TD_CHOSEN && object->choice != TD_NEEDED)
			continue;
		if (strcmp(definition.type, "SEQUENCE") == 0 && object->kind != TD_OBJECT_JOURNAL)
			add_definition(contents, object, TD_AFTER_ROWS,
						   td_server_value(
							   td_pool_printf("SELECT format('SELECT setval(%%L::\"regclass\", %%s,"
											  " %%L)', $1::text, last_value, is_called) FROM %s",
											  name),
							   name));
		else if (strcmp(definition.type, "MATERIALIZED VIEW") == 0)
			add_definition(
				contents, object, TD_REFRESH,
				td_server_value("SELECT 'REFRESH MATERIALIZED VIEW ' || oid::regclass FROM"
								" pg_class WHERE oid = $1::regclass AND relispopulated",
								name));
	}
}

static void
plan_sections(TdContents *contents)
{
	TdObjectKind with_rows =
		contents->kind == TD_ARCHIVE_JOURNAL ? TD_OBJECT_JOURNAL : TD_OBJECT_TABLE;
	int sections = 0;

	for (int i = 0; i < contents->objects.count; i++)
	{
		TdObject *object = &contents->objects.list[i];

		if (object->choice != TD_CHOSEN)
			continue;
		if (object->item->condition != NULL && object->kind != TD_OBJECT_TABLE)
			td_fail("PARTITIONS WHERE goes with a table that holds rows itself");
		if (object->kind != with_rows)
			continue;
		object->section = ++sections;
		if (object->kind == TD_OBJECT_JOURNAL)
			continue;

		const char *columns = td_server_value(columns_query, object->identity);
		const char *position =
			*object->journal
				? td_server_value("SELECT tdext.journal_position($1)", object->identity)
				: NULL;

		object->columns = columns ? columns : "";
		object->position = position ? position : "";
		if (object->item->condition == NULL)
			continue;
		object->condition = object->item->condition;
		object->partitions = td_arc_partitions(object);
	}
}

static const char *
source_of(const TdObject *object)
{
	if (object->kind == TD_OBJECT_JOURNAL)
		return td_pool_printf("(SELECT * FROM tdext.saved_journal(%s))",
							  td_pool_quote(object->identity, '\''));
	if (*object->condition != '\0')
		return td_pool_printf("(SELECT %s FROM ONLY %s WHERE %s)", object->columns,
							  object->identity, object->partitions);
	if (*object->columns == '\0')
		return object->identity;
	return td_pool_printf("%s (%s)", object->identity, object->columns);
}

static int64_t
write_rows(TdArchive *archive, const TdObject *object, int64_t before, double expected)
{
	int64_t rows = 0;
	char *row;

	td_server_run(td_pool_printf("COPY %s TO STDOUT", source_of(object)));
	for (int length; (length = PQgetCopyData(td_server, &row, false)) > 0; PQfreemem(row))
	{
		td_archive_write(archive, row, length);
		if (++rows % ROWS_PER_PROGRESS == 0)
			td_progress_show(before + rows, (double) (before + rows) < expected
												? (double) (before + rows) / expected
												: -1);
	}
	PQclear(td_server_check(td_server_result()));
	td_archive_end_section(archive, rows);
	return rows;
}

static double
estimate_rows(const TdObjects *objects)
{
	TdText oids = {0};

	for (const TdObject *object = objects->list; object < objects->list + objects->count; object++)
		if (object->section > 0)
			td_text_printf(&oids, ",%u", object->oid);
	return strtod(td_server_value("SELECT coalesce(sum(greatest(reltuples::float8, 0)), 0) FROM "
								  "pg_class WHERE oid = ANY ($1::oid[])",
								  td_pool_printf("{0%s}", td_pool_take(&oids))),
				  NULL);
}

void
td_arc_archive(const TdArcStatement *statement, TdArchiveKind kind)
{
	TdContents contents = {
		kind, .encoding = td_pool_printf("%s", PQparameterStatus(td_server, "client_encoding"))};
	const TdObjects *objects = &contents.objects;
	TdArchive *archive = td_archive_create(statement->file);
	int64_t total = 0;

	begin_snapshot(&contents, statement);
	contents.created = td_server_value("SELECT current_timestamp(0)", NULL);
	td_contents_add_needs(&contents);
	if (kind != TD_ARCHIVE_DICTIONARY)
	{
		add_states(&contents);
		plan_sections(&contents);
	}
	td_contents_write(&contents, archive);

	double expected = estimate_rows(objects);

	for (const TdObject *object = objects->list; object < objects->list + objects->count; object++)
	{
		if (object->section == 0)
			continue;

		int64_t rows = write_rows(archive, object, total, expected);

		total += rows;
		td_progress_end();
		printf("**** %s: %lld rows archived\n", td_objects_describe(object), (long long) rows);
	}
	td_server_run("COMMIT");
	td_archive_finish(archive);
	printf("**** \"%s\" has %lld rows in %lld bytes\n", statement->file, (long long) total,
		   (long long) td_archive_size(archive));
}
