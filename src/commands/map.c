/*
 * The DEFAULT MAP of databases, users and profiles, and the right to use a sparse map.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_namespace.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "src/base/errors.h"
#include "src/catalog/catalog.h"
#include "src/catalog/map.h"
#include "src/catalog/placement.h"
#include "src/dialect/ddl/database.h"
#include "src/dialect/ddl/notes.h"
#include "src/commands/map.h"

PG_FUNCTION_INFO_V1(td_sql_map_parent);
PG_FUNCTION_INFO_V1(td_sql_table_map);

static const TdMap *
map_in(const TdNote *note)
{
	const char *name = td_note_get(note, "map");

	return name ? td_map_find(name) : NULL;
}

/* A user's profile overrides what the user has. */
static const TdMap *
map_of_database(Oid schema)
{
	if (!OidIsValid(schema))
		return NULL;

	const TdNote *note = td_note_read(NamespaceRelationId, schema, 0);
	const char *profile = td_note_get(note, "profile");
	Oid role = profile ? get_role_oid(td_role_of_profile(profile), true) : InvalidOid;
	const TdMap *map = OidIsValid(role) ? map_in(td_note_read(AuthIdRelationId, role, 0)) : NULL;

	return map ? map : map_in(note);
}

/* NULL if the choice is left to the system. */
static const TdMap *
inherited_map(Oid schema)
{
	const TdMap *map = map_of_database(schema);

	if (map == NULL)
		map =
			map_of_database(get_namespace_oid(GetUserNameFromId(GetSessionUserId(), false), true));
	return map;
}

List *
td_map_inherit(List *options, const RangeVar *table)
{
	ListCell *cell;

	foreach(cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, "map") == 0)
			return options;

	const TdMap *map = inherited_map(RangeVarGetCreationNamespace(table));

	if (map == NULL && td_map_default()->parent != NULL)
		map = td_map_default();
	if (map == NULL)
		return options;
	return lappend(options, makeDefElem("map", (Node *) makeString(pstrdup(map->name)), -1));
}

static bool
is_granted(const TdMap *map, Oid role)
{
	return DatumGetBool(DirectFunctionCall3(has_type_privilege_id_id, ObjectIdGetDatum(role),
											ObjectIdGetDatum(map->domain),
											CStringGetTextDatum("USAGE")));
}

/* Teradata's DDL may run as the owner of a database, on behalf of the session's user. */
void
td_map_check_use(Relation rel, const char *name)
{
	const TdMap *map = td_map_find(name);

	if (map == NULL || map->parent == NULL || is_granted(map, GetUserId()) ||
		is_granted(map, GetOuterUserId()))
		return;

	const TdMap *inherited = inherited_map(RelationGetNamespace(rel));

	if (inherited == NULL || inherited->domain != map->domain)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied for map \"%s\"", map->name), td_errnumber(3523),
						errhint("Its owner can grant it with tdext.grant_map() or GRANT MAP.")));
}

/* The contiguous map whose AMPs a sparse one uses now; NULL if there is no such sparse map. */
Datum
td_sql_map_parent(PG_FUNCTION_ARGS)
{
	const TdMap *map = td_map_find_sparse(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	if (map == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(map->parent->name));
}

/* The colocation name of a table on a sparse map, and whether its rows lie where that says. */
Datum
td_sql_table_map(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	Relation rel = td_catalog_is_tdext_oid(relid) ? try_table_open(relid, AccessShareLock) : NULL;
	TupleDesc desc;

	if (rel == NULL)
		PG_RETURN_NULL();

	const TdMap *map = td_map_find(td_placement_map(rel));
	const char *colocation = map && map->parent ? td_placement_colocation(rel) : NULL;
	Datum values[] = {colocation ? CStringGetTextDatum(colocation) : 0,
					  BoolGetDatum(td_placement_on_map(rel) != NULL)};

	table_close(rel, AccessShareLock);
	(void) get_call_result_type(fcinfo, NULL, &desc);
	PG_RETURN_DATUM(HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(desc), values, (bool[]){colocation == NULL, false})));
}
