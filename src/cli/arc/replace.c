/*
 * Dropping the objects that a restore replaces.  Teradata binds views and references by name, so
 * those from outside are set aside first and made again at the end.
 */
#include <string.h>

#include "src/cli/arc/arc.h"
#include "src/cli/arc/replace.h"
#include "src/cli/failure.h"
#include "src/cli/server.h"

#define STILL_NEEDED "2BP01"
#define BROKEN_REFERENCE "23503"
#define NO_PARENT_KEY "3F000|42P01|42703|42830"

typedef struct Statements
{
	const char **list;
	int count;
} Statements;

struct TdReplacement
{
	Statements views;
	Statements foreign_keys;
	Statements triggers;
	Statements publications;
};

/*
 * In these queries $1 has the relations that are dropped, and $2 the tables that get rows in place.
 * Each row has a statement for now and one for later.
 */
#define WITH_TABLES "WITH given (dropped, filled) AS (SELECT $1::oid[], $2::oid[]) "

static const char obstacle_query[] = WITH_TABLES
	"SELECT format('partition %s would be dropped with its table', inhrelid::regclass)"
	" FROM given, pg_inherits JOIN pg_class ON oid = inhrelid"
	" WHERE inhparent = ANY (dropped) AND inhrelid <> ALL (dropped) AND relispartition"
	" UNION ALL SELECT format('table %s receives rows from a subscription', srrelid::regclass)"
	" FROM given, pg_subscription_rel WHERE srrelid = ANY (dropped)";

/* Replacing a view takes from its notes that it was written in Teradata's dialect. */
static const char views_query[] = WITH_TABLES
	"SELECT head || 'SELECT ' || (SELECT concat(string_agg(format('NULL::%s %s AS %I',"
	"   format_type(atttypid, atttypmod), 'COLLATE ' || nullif(attcollation, 0)::regcollation,"
	"   attname), ', ' ORDER BY attnum)) FROM pg_attribute WHERE attrelid = c.oid),"
	"  concat(head, pg_get_viewdef(c.oid), (SELECT string_agg(format('SECURITY LABEL FOR tdext'"
	"   || ' ON %s %s IS %L;', CASE objsubid WHEN 0 THEN 'VIEW' ELSE 'COLUMN' END,"
	"   (pg_identify_object(classoid, objoid, objsubid)).identity, label), '') FROM pg_seclabel"
	"   WHERE (classoid, objoid, provider) = (c.tableoid, c.oid, 'tdext')))"
	" FROM given, pg_class c, format('CREATE OR REPLACE VIEW %s %s AS ', c.oid::regclass,"
	"  'WITH (' || array_to_string(reloptions, ', ') || ')') head"
	" WHERE relkind = 'v' AND relpersistence <> 't' AND c.oid <> ALL (dropped) AND c.oid IN ("
	"  SELECT ev_class FROM pg_rewrite r JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)"
	"  WHERE refclassid = c.tableoid AND refobjid = ANY (dropped))";

static const char foreign_keys_query[] = WITH_TABLES
	"SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),"
	"  CASE WHEN conrelid <> ALL (dropped) THEN format('ALTER TABLE %s ADD CONSTRAINT %I %s;"
	"   COMMENT ON CONSTRAINT %2$I ON %1$s IS %4$L', conrelid::regclass, conname,"
	"   pg_get_constraintdef(oid), obj_description(oid, 'pg_constraint')) END"
	" FROM given, pg_constraint WHERE contype = 'f' AND conparentid = 0"
	" AND (confrelid = ANY (dropped || filled) OR conrelid = ANY (filled))";

static const char triggers_query[] =
	WITH_TABLES "SELECT format('ALTER TABLE %s DISABLE TRIGGER %I', tgrelid::regclass, tgname),"
				"  format('ALTER TABLE %s ENABLE %s TRIGGER %I', tgrelid::regclass,"
				"   CASE tgenabled WHEN 'A' THEN 'ALWAYS' END, tgname)"
				" FROM given, pg_trigger"
				" WHERE tgrelid = ANY (filled) AND NOT tgisinternal AND tgenabled IN ('O', 'A')";

static const char publications_query[] = WITH_TABLES
	"SELECT NULL, format('ALTER PUBLICATION %I ADD TABLE ONLY %s %s %s', pubname, prrelid::regclass,"
	"  (SELECT '(' || string_agg(quote_ident(attname), ', ') || ')' FROM pg_attribute"
	"   WHERE attrelid = prrelid AND attnum = ANY (prattrs)),"
	"  'WHERE (' || pg_get_expr(prqual, prrelid) || ')')"
	" FROM given, pg_publication_rel JOIN pg_publication p ON p.oid = prpubid"
	" WHERE prrelid = ANY (dropped)"
	" UNION ALL SELECT DISTINCT NULL, 'TRUNCATE ' || name::regclass"
	" FROM given, pg_publication_tables, format('%I.%I', schemaname, tablename) name"
	" JOIN pg_class c ON true JOIN pg_namespace n ON n.oid = relnamespace"
	" WHERE c.oid = ANY (dropped) AND (nspname, relname) = (schemaname, tablename) ORDER BY 2";

const char *
td_replace_try(const char *sql, const char *states)
{
	td_server_run("SAVEPOINT tdext_try");

	PGresult *result = PQexec(td_server, sql);
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
	const char *cause = NULL;

	if (state != NULL && strstr(states, state) != NULL)
		cause = td_pool_printf("%s%s%.*s", td_server_error_text(result), detail ? ": " : "",
							   detail ? (int) strcspn(detail, "\n") : 0, detail ? detail : "");
	PQclear(cause ? result : td_server_check(result));
	td_server_run(cause ? "ROLLBACK TO tdext_try; RELEASE tdext_try" : "RELEASE tdext_try");
	return cause;
}

void
td_replace_add_foreign_key(const char *sql)
{
	const char *cause = td_replace_try(sql, BROKEN_REFERENCE "|" NO_PARENT_KEY);
	TdWords words = td_words_open(sql);

	if (cause == NULL)
		return;

	const char *addition = td_words_until(&words, "");

	if (td_replace_try(td_pool_printf("%s NOT VALID%s", addition, words.text), NO_PARENT_KEY))
		td_arc_warn("a foreign key is left out, as %s: %s", cause, addition);
	else
		td_arc_warn("%s; the key holds only for new rows until REVALIDATE REFERENCES", cause);
}

static const char *
list_oids(const TdObjects *objects, TdChoice choice)
{
	TdText oids = {0};

	for (const TdObject *object = objects->list; object < objects->list + objects->count; object++)
		if (object->choice == choice && td_objects_is_relation(object))
			td_text_printf(&oids, ",%u", object->oid);
	return td_pool_printf("{0%s}", td_pool_take(&oids));
}

/* Runs the statements for now, and returns those for later. */
static Statements
set_aside(const char *query, const char *const *tables)
{
	PGresult *result = td_server_query(query, 2, tables);
	Statements now = {0};
	Statements later = {0};

	for (int row = 0; row < PQntuples(result); row++)
	{
		if (!PQgetisnull(result, row, 0))
			*td_pool_push(now.list, now.count) = td_server_text(result, row, 0);
		if (!PQgetisnull(result, row, 1))
			*td_pool_push(later.list, later.count) = td_server_text(result, row, 1);
	}
	PQclear(result);
	for (int i = 0; i < now.count; i++)
		td_server_run(now.list[i]);
	return later;
}

/* Newer objects mostly depend on older ones, so few passes are made. */
static void
drop_chosen(const TdObjects *objects)
{
	bool *dropped = td_pool_alloc(objects->count * sizeof(bool));
	const char *obstacle = NULL;

	for (bool progress = true; progress;)
	{
		progress = false;
		obstacle = NULL;
		for (int i = objects->count - 1; i >= 0; i--)
		{
			const TdObject *object = &objects->list[i];

			if (object->choice != TD_CHOSEN || dropped[i])
				continue;

			const char *type =
				strcmp(object->type, "statistics object") ? object->type : "statistics";
			const char *cause = td_replace_try(
				td_pool_printf("DROP %s IF EXISTS %s", type, object->identity), STILL_NEEDED);

			progress |= dropped[i] = cause == NULL;
			if (cause != NULL && td_objects_is_relation(object))
				obstacle = cause;
		}
	}
	if (obstacle != NULL)
		td_fail_with(TD_EXIT_FATAL, "%s", obstacle);
}

TdReplacement *
td_replace_begin(const TdObjects *present)
{
	TdReplacement *replacement = td_pool_alloc(sizeof(TdReplacement));
	const char *tables[] = {list_oids(present, TD_CHOSEN), list_oids(present, TD_NEEDED)};
	PGresult *obstacles = td_server_query(obstacle_query, 2, tables);
	const char *obstacle = PQntuples(obstacles) > 0 ? td_server_text(obstacles, 0, 0) : NULL;

	PQclear(obstacles);
	if (obstacle != NULL)
		td_fail_with(TD_EXIT_FATAL, "%s, so it cannot be replaced", obstacle);
	replacement->publications = set_aside(publications_query, tables);
	replacement->views = set_aside(views_query, tables);
	replacement->foreign_keys = set_aside(foreign_keys_query, tables);
	replacement->triggers = set_aside(triggers_query, tables);
	drop_chosen(present);
	return replacement;
}

void
td_replace_publish(const TdReplacement *replacement)
{
	/* A table that the archive does not have is gone. */
	for (int i = 0; i < replacement->publications.count; i++)
		td_replace_try(replacement->publications.list[i], "42P01");
}

void
td_replace_end(const TdReplacement *replacement)
{
	for (int i = 0; i < replacement->views.count; i++)
	{
		TdWords words = td_words_open(replacement->views.list[i]);
		const char *cause = td_replace_try(words.text, "42P01|42703|42P16|42883|42804");

		td_words_expect(&words, "CREATE OR REPLACE VIEW");
		if (cause != NULL)
			td_fail_with(TD_EXIT_FATAL, "view %s would no longer work: %s", td_words_name(&words),
						 cause);
	}
	for (int i = 0; i < replacement->foreign_keys.count; i++)
		td_replace_add_foreign_key(replacement->foreign_keys.list[i]);
	for (int i = 0; i < replacement->triggers.count; i++)
		td_server_run(replacement->triggers.list[i]);
}
