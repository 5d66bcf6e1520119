/*
 * ARC's statements on journals: CHECKPOINT, DELETE JOURNAL, ROLLBACK and ROLLFORWARD.
 */
#include <string.h>

#include "src/cli/arc/arc.h"
#include "src/cli/failure.h"
#include "src/cli/server.h"

void
td_arc_choose_journals(TdObjects *objects)
{
	bool any = false;

	for (TdObject *object = objects->list; object < objects->list + objects->count; object++)
	{
		if (object->choice == TD_CHOSEN && object->kind == TD_OBJECT_JOURNAL)
			any = true;
		else if (object->choice == TD_CHOSEN && object->item->name.object != NULL)
			td_fail_with(TD_EXIT_FATAL, "%s is not a journal", td_objects_describe(object));
		else
			object->choice = TD_UNCHOSEN;
	}
	if (!any)
		td_fail_with(TD_EXIT_FATAL, "no database that the statement names has a journal");
}

static TdObjects
find_journals(const TdArcStatement *statement)
{
	TdObjects objects = td_objects_list();

	td_objects_choose(&objects, statement, NULL);
	td_arc_choose_journals(&objects);
	return objects;
}

/* All waiting comes first, since the first checkpoint keeps writers of its journal from ending. */
void
td_arc_checkpoint(const TdArcStatement *statement)
{
	TdObjects objects = find_journals(statement);

	td_server_run("BEGIN ISOLATION LEVEL READ COMMITTED");
	for (const TdObject *journal = objects.list; journal < objects.list + objects.count; journal++)
		if (journal->choice == TD_CHOSEN && !statement->access_lock)
			td_server_value("SELECT tdext.wait_for_writers($1)", journal->identity);
	for (const TdObject *journal = objects.list; journal < objects.list + objects.count; journal++)
	{
		const char *parameters[] = {journal->identity, statement->checkpoint,
									statement->with_save ? "true" : "false"};

		if (journal->choice != TD_CHOSEN)
			continue;

		PGresult *result =
			td_server_query("SELECT tdext.checkpoint($1, $2, $3, wait => false)", 3, parameters);

		printf("**** %s: the checkpoint has event number %s\n", td_objects_describe(journal),
			   PQgetvalue(result, 0, 0));
		PQclear(result);
	}
	td_server_run("COMMIT");
}

static void
delete_area(const char *journal, const char *area)
{
	PQclear(
		td_server_query("SELECT tdext.delete_journal($1, $2)", 2, (const char *[]){journal, area}));
	printf("**** journal %s: the %s area is deleted\n", journal, area);
}

void
td_arc_delete_journal(const TdArcStatement *statement, const char *area)
{
	TdObjects objects = find_journals(statement);

	td_server_run("BEGIN ISOLATION LEVEL READ COMMITTED");
	for (const TdObject *journal = objects.list; journal < objects.list + objects.count; journal++)
		if (journal->choice == TD_CHOSEN)
			delete_area(journal->identity, area);
	td_server_run("COMMIT");
}

/*
 * The tables of each journal: those in $1, which were named, and those in $2 that have the right
 * kind of image.
 */
static const char rolled_query[] =
	"SELECT journal_table, array_agg(t::regclass)"
	" FROM unnest($1::oid[] || $2::oid[]) t, tdext.journal_options(t) WHERE t = ANY ($1)"
	" OR CASE $3 WHEN 'back' THEN before_journal ELSE after_journal END <> 'no'"
	" GROUP BY 1 ORDER BY 1";

/* A journal that is named stands for its tables. */
static PGresult *
find_rolled_tables(const TdArcStatement *statement, const char *direction)
{
	TdObjects objects = td_objects_list();
	TdText lists[2] = {0};

	td_objects_choose(&objects, statement, NULL);
	for (const TdObject *object = objects.list; object < objects.list + objects.count; object++)
	{
		const TdObject *journal = td_objects_find_identity(&objects, object->journal);
		bool is_named = object->choice == TD_CHOSEN && object->item->name.object != NULL;
		TdText *list = &lists[!is_named];

		if (journal == NULL && is_named && object->kind != TD_OBJECT_JOURNAL)
			td_fail_with(TD_EXIT_FATAL, "%s has no journal", td_objects_describe(object));
		if (journal != NULL &&
			(object->choice == TD_CHOSEN ||
			 (journal->choice == TD_CHOSEN && journal->item->name.object != NULL)))
			td_text_printf(list, "%s%u", list->length > 0 ? "," : "", object->oid);
	}

	const char *parameters[] = {td_pool_printf("{%s}", td_pool_take(&lists[0])),
								td_pool_printf("{%s}", td_pool_take(&lists[1])), direction};

	return td_server_query(rolled_query, 3, parameters);
}

static void
roll_tables(const TdArcStatement *statement, const char *direction, const char *tables)
{
	const char *parameters[] = {tables,
								direction,
								statement->checkpoint,
								statement->event,
								statement->restored_journal ? "restored" : "current",
								statement->dry_run ? "true" : "false"};
	PGresult *result = td_server_query(
		"SELECT table_name, deleted, inserted FROM tdext.roll($1, $2, $3, $4, $5, $6)", 6,
		parameters);

	for (int row = 0; row < PQntuples(result); row++)
		printf("**** table %s: %s rows %sdeleted, %s inserted\n", PQgetvalue(result, row, 0),
			   PQgetvalue(result, row, 1), statement->dry_run ? "would be " : "",
			   PQgetvalue(result, row, 2));
	PQclear(result);
}

void
td_arc_roll(const TdArcStatement *statement, bool forward)
{
	const char *direction = forward ? "forward" : "back";

	td_server_run("BEGIN ISOLATION LEVEL READ COMMITTED");

	PGresult *journals = find_rolled_tables(statement, direction);

	if (PQntuples(journals) == 0)
		td_fail_with(TD_EXIT_FATAL, "no table that the statement names has %s journal",
					 forward ? "an after" : "a before");
	for (int row = 0; row < PQntuples(journals); row++)
	{
		roll_tables(statement, direction, PQgetvalue(journals, row, 1));
		if (!forward && statement->restored_journal && !statement->keeps_journal &&
			!statement->dry_run)
			delete_area(PQgetvalue(journals, row, 0), "restored");
	}
	PQclear(journals);
	td_server_run("COMMIT");
}
