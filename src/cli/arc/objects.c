/*
 * Listing the objects of a server, and choosing objects by the names in a statement.
 */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/cli/arc/objects.h"
#include "src/cli/failure.h"
#include "src/cli/server.h"

/*
 * What belongs to an extension is left out, and so is a part of another object.  tdext.tables would
 * wait for the lock of every table.
 */
static const char list_query[] =
	"WITH journals AS MATERIALIZED (SELECT journal FROM tdext.journals),"
	" member AS (SELECT classid, objid, refobjid FROM pg_depend"
	"  WHERE refclassid = 'pg_namespace'::regclass AND deptype = 'n'"
	"  AND classid <> 'pg_extension'::regclass"
	"  UNION SELECT tableoid, oid, oid FROM pg_namespace)"
	" SELECT m.classid, m.objid,"
	"  CASE WHEN m.classid = n.tableoid THEN 'd' WHEN j.journal IS NOT NULL THEN 'j'"
	"   WHEN p.oid IS NOT NULL THEN 'x' ELSE coalesce(c.relkind::text, 'o') END,"
	"  nspname, s.name, tdext.full_name(s.name, m.classid, m.objid),"
	"  CASE WHEN m.classid = n.tableoid THEN tdext.note(m.classid, m.objid) ->> 'parent'"
	"   ELSE (SELECT inhparent::regclass::text FROM pg_inherits"
	"    WHERE inhrelid = c.oid AND c.relispartition) END,"
	"  (SELECT min(journal::text) FROM pg_constraint k"
	"   JOIN pg_depend d ON (d.classid, d.objid) = (k.tableoid, k.oid)"
	"   JOIN journals ON (d.refclassid, d.refobjid) = (c.tableoid, journal)"
	"   WHERE conrelid = c.oid AND journal <> c.oid AND conname = 'tdext_definition'),"
	"  i.type, i.identity,"
	"  pg_get_userbyid(coalesce(c.relowner, p.proowner, y.typowner,"
	"   CASE WHEN m.classid = n.tableoid THEN nspowner END))"
	" FROM member m JOIN pg_namespace n ON n.oid = m.refobjid"
	" LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (m.classid, m.objid)"
	" LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (m.classid, m.objid)"
	" LEFT JOIN pg_type y ON (y.tableoid, y.oid) = (m.classid, m.objid)"
	" LEFT JOIN journals j ON j.journal = c.oid,"
	" pg_identify_object(m.classid, m.objid, 0) i,"
	" LATERAL (SELECT CASE WHEN m.classid = n.tableoid THEN nspname"
	"  ELSE coalesce(c.relname, p.proname, y.typname, '') END) s (name)"
	" WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND i.identity IS NOT NULL"
	" AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid) = (n.tableoid, n.oid)"
	"  AND deptype = 'e')"
	" AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.objsubid) ="
	"  (m.classid, m.objid, 0) AND (deptype = 'e' OR deptype IN ('a', 'i')"
	"  AND coalesce(c.relkind, 'S') = 'S'))"
	" ORDER BY 1, 2";

TdObjects
td_objects_list(void)
{
	PGresult *result = td_server_query(list_query, 0, NULL);
	TdObjects objects = {td_pool_alloc(PQntuples(result) * sizeof(TdObject)), PQntuples(result)};

	for (int row = 0; row < objects.count; row++)
	{
		TdObject *object = &objects.list[row];
		const char **texts[] = {&object->database, &object->name,	 &object->written,
								&object->parent,   &object->journal, &object->type,
								&object->identity, &object->owner};
		const int first_text = 3;

		*object = (TdObject){(TdObjectKind) *PQgetvalue(result, row, 2),
							 .catalog = strtoul(PQgetvalue(result, row, 0), NULL, 10),
							 .oid = strtoul(PQgetvalue(result, row, 1), NULL, 10),
							 .archived = TD_CHOSEN,
							 .columns = "",
							 .condition = "",
							 .partitions = "",
							 .position = "",
							 .choice = TD_UNCHOSEN};
		for (int i = 0; i < TD_COUNT(texts); i++)
			*texts[i] = td_server_text(result, row, first_text + i);
	}
	PQclear(result);
	td_objects_index(&objects);
	return objects;
}

static int
compare_addresses(const void *left, const void *right)
{
	const TdObject *a = left;
	const TdObject *b = right;

	if (a->catalog != b->catalog)
		return a->catalog < b->catalog ? -1 : 1;
	return (a->oid > b->oid) - (a->oid < b->oid);
}

TdObject *
td_objects_find(const TdObjects *objects, uint32_t catalog, uint32_t oid)
{
	return bsearch(&(TdObject){.catalog = catalog, .oid = oid}, objects->list, objects->count,
				   sizeof(TdObject), compare_addresses);
}

static int
compare_identities(const void *left, const void *right)
{
	return strcmp((*(TdObject *const *) left)->identity, (*(TdObject *const *) right)->identity);
}

void
td_objects_index(TdObjects *objects)
{
	objects->by_identity = td_pool_alloc(objects->count * sizeof(TdObject *));
	for (int i = 0; i < objects->count; i++)
		objects->by_identity[i] = &objects->list[i];
	qsort(objects->by_identity, objects->count, sizeof(TdObject *), compare_identities);
}

TdObject *
td_objects_find_identity(const TdObjects *objects, const char *identity)
{
	const TdObject *key = &(TdObject){.identity = identity};
	TdObject **first = objects->by_identity;
	TdObject **found = objects->count == 0 ? NULL
										   : bsearch(&key, first, objects->count,
													 sizeof(TdObject *), compare_identities);

	if (found == NULL)
		return NULL;
	while (found > first && compare_identities(found - 1, &key) == 0)
		found--;
	for (TdObject **at = found; at < first + objects->count && compare_identities(at, &key) == 0;
		 at++)
		if ((*at)->choice == TD_CHOSEN)
			return *at;
	return *found;
}

TdObject *
td_objects_find_database(const TdObjects *objects, const char *stored)
{
	return td_objects_find_identity(objects, td_pool_quote(stored, '"'));
}

/* Names are case-blind, but PostgreSQL's dialect can make two that differ only in case. */
const char *
td_objects_resolve(const TdObjects *objects, const char *database, const char *written)
{
	const char *found = NULL;

	for (const TdObject *object = objects->list; object < objects->list + objects->count; object++)
	{
		if (database == NULL
				? object->kind != TD_OBJECT_DATABASE
				: object->kind == TD_OBJECT_DATABASE || strcmp(object->database, database) != 0)
			continue;
		if (strcmp(object->name, written) == 0)
			return object->name;
		if (strcasecmp(object->written, written) == 0 &&
			(!found || strcmp(object->name, found) > 0))
			found = object->name;
	}
	return found;
}

bool
td_objects_is_relation(const TdObject *object)
{
	return strchr("rpvmf", (int) object->kind) != NULL;
}

const char *
td_objects_describe(const TdObject *object)
{
	if (object->kind == TD_OBJECT_DATABASE)
		return td_pool_printf("database %s", object->identity);
	return td_pool_printf("%s %s", object->kind == TD_OBJECT_JOURNAL ? "journal" : object->type,
						  object->identity);
}

static bool
is_named(const TdObject *object, const char *name)
{
	return strcasecmp(object->written, name) == 0 || strcasecmp(object->name, name) == 0;
}

bool
td_objects_is_excluded(const TdArcItem *item, const TdObject *object)
{
	for (int i = 0; i < item->excluded_count; i++)
	{
		const TdArcName *name = &item->excluded[i];

		if (object->kind != TD_OBJECT_DATABASE && is_named(object, name->object) &&
			(name->database == NULL || !item->with_descendants ||
			 strcasecmp(name->database, object->database) == 0))
			return true;
	}
	return false;
}

/* Every database descends from DBC. */
static bool
descends_from(const TdObjects *objects, const TdObject *database, const char *ancestor)
{
	/* Anyone can write a note, so the owners may form a ring. */
	for (int steps = 0; database != NULL && steps <= objects->count; steps++)
	{
		if (is_named(database, ancestor) || strcasecmp(database->parent, ancestor) == 0)
			return true;
		database = td_objects_find_database(objects, database->parent);
	}
	return strcasecmp(ancestor, "DBC") == 0;
}

static bool
is_excluded_database(const TdObjects *objects, const TdArcStatement *statement,
					 const TdObject *database)
{
	for (int i = 0; i < statement->exclusion_count; i++)
	{
		const TdArcExclusion *exclusion = &statement->exclusions[i];

		if (is_named(database, exclusion->first) ||
			(exclusion->with_descendants && descends_from(objects, database, exclusion->first)) ||
			(exclusion->last != NULL && strcasecmp(database->written, exclusion->first) >= 0 &&
			 strcasecmp(database->written, exclusion->last) <= 0))
			return true;
	}
	return false;
}

static void
choose(TdObjects *objects, TdObject *object, const TdArcItem *item)
{
	if (object->choice == TD_CHOSEN && (object->item->has_source || item->has_source ||
										object->item->condition != item->condition))
		td_fail("the statement names %s twice", td_objects_describe(object));
	if (object->choice == TD_CHOSEN || object->archived == TD_NEEDED)
		return;
	object->item = item;
	object->choice = td_objects_is_excluded(item, object) ? TD_EXCLUDED : object->archived;
	if (object->kind != TD_OBJECT_PARENT || object->choice != TD_CHOSEN)
		return;
	for (TdObject *other = objects->list; other < objects->list + objects->count; other++)
		if (other->kind != TD_OBJECT_DATABASE && other->item != item &&
			strcmp(other->parent, object->identity) == 0)
			choose(objects, other, item);
}

/* Chooses all in a database, or what has the name; false if nothing is there to choose. */
static bool
choose_in(TdObjects *objects, const char *database, const char *name, const TdArcItem *item)
{
	bool found = false;

	for (TdObject *object = objects->list; object < objects->list + objects->count; object++)
	{
		if (strcmp(object->database, database) != 0 ||
			(name != NULL &&
			 (object->kind == TD_OBJECT_DATABASE || strcmp(object->name, name) != 0)))
			continue;
		if (object->item != item)
			choose(objects, object, item);
		found |= object->archived == TD_CHOSEN;
	}
	return found;
}

static bool
choose_item(TdObjects *objects, const TdArcStatement *statement, const TdArcItem *item)
{
	const char *database = td_objects_resolve(objects, NULL, item->source.database);
	bool found = false;

	if (item->source.object != NULL)
	{
		const char *name =
			database ? td_objects_resolve(objects, database, item->source.object) : NULL;

		return name != NULL && choose_in(objects, database, name, item);
	}
	for (const TdObject *object = objects->list; object < objects->list + objects->count; object++)
	{
		if (object->kind != TD_OBJECT_DATABASE ||
			!(item->with_descendants ? descends_from(objects, object, item->source.database)
									 : object->name == database))
			continue;
		found |= is_excluded_database(objects, statement, object) ||
				 choose_in(objects, object->name, NULL, item);
	}
	return found;
}

void
td_objects_choose(TdObjects *objects, const TdArcStatement *statement, const char *file)
{
	for (int i = 0; i < statement->count; i++)
	{
		const TdArcItem *item = &statement->items[i];
		const TdArcName *name = &item->source;
		const char *text =
			name->object ? td_pool_printf("%s.%s", name->database, name->object) : name->database;

		if (choose_item(objects, statement, item))
			continue;
		if (file != NULL)
			td_fail_with(TD_EXIT_FATAL, "%s is not in archive \"%s\"", text, file);
		if (name->object == NULL && strcasecmp(name->database, "DBC") == 0)
			td_fail("DBC has no objects of its own; (DBC) ALL means every database");
		td_fail_with(TD_EXIT_FATAL, "RDBMS error %s %s does not exist",
					 name->object ? "3807: object" : "3802: database", text);
	}
}
