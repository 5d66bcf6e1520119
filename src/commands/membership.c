/*
 * tdext.add_node(), alter_node(), rebuild_node() and drop_node(), and the contiguous maps that they
 * make.
 */
#include "postgres.h"

#include <libpq-fe.h>

#include "access/xact.h"
#include "catalog/pg_type_d.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "src/catalog/map.h"
#include "src/bynet/hello.h"
#include "src/dispatch/fallback/fallback.h"
#include "src/commands/membership.h"
#include "src/commands/move.h"
#include "src/commands/move_job.h"

PG_FUNCTION_INFO_V1(td_sql_add_node);
PG_FUNCTION_INFO_V1(td_sql_alter_node);
PG_FUNCTION_INFO_V1(td_sql_rebuild_node);
PG_FUNCTION_INFO_V1(td_sql_drain_node);
PG_FUNCTION_INFO_V1(td_sql_drop_node);

static emit_log_hook_type next_log;

static bool
may_hold_password(const char *statement)
{
	return statement != NULL && (strcasestr(statement, "add_node") != NULL ||
								 strcasestr(statement, "alter_node") != NULL ||
								 strcasestr(statement, "rebuild_node") != NULL);
}

static void
hide_passwords(ErrorData *error)
{
	if (may_hold_password(debug_query_string) || may_hold_password(error->context))
	{
		error->hide_stmt = error->hide_ctx = true;
		error->internalquery = NULL;
		if (error->elevel == LOG && may_hold_password(error->message))
		{
			error->message = pstrdup("statement: (hidden, since it may hold a node's password)");
			error->detail = NULL;
		}
	}
	if (next_log)
		next_log(error);
}

void
td_membership_init(void)
{
	next_log = emit_log_hook;
	emit_log_hook = hide_passwords;
}

static void
begin_change(FunctionCallInfo fcinfo, int required)
{
	if (!superuser())
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("only a superuser may change the nodes of a cluster")));
	for (int i = 0; i < required; i++)
		if (PG_ARGISNULL(i))
			ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
							errmsg("a node's name and connection string must not be null")));
	PreventCommandIfReadOnly("a change of nodes");
	if (td_member_membership().cluster != 0)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("this database is a node"), errhint("Connect to the PE.")));
	td_map_lock_for_change();
}

/* libpq's own complaints quote the string. */
static char *
conninfo_argument(FunctionCallInfo fcinfo)
{
	char *conninfo = text_to_cstring(PG_GETARG_TEXT_PP(1));
	PQconninfoOption *options = PQconninfoParse(conninfo, NULL);

	if (options == NULL || conninfo[0] == '\0')
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("the node's connection string is not valid"),
				 errhint("Write it as in \"host=... port=... dbname=... user=tdext_node\".")));
	PQconninfoFree(options);
	return conninfo;
}

static char *
clique_argument(FunctionCallInfo fcinfo)
{
	char *clique = PG_ARGISNULL(2) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(2));

	return clique[0] ? clique : NULL;
}

/* The name of some table that has the map, whatever the transaction's snapshot, or NULL. */
static char *
table_on(const TdMap *map)
{
	Oid type = TEXTOID;
	Datum name = CStringGetTextDatum(map->name);
	MemoryContext caller = CurrentMemoryContext;
	char *table = NULL;

	SPI_connect();
	SPI_execute_snapshot(
		SPI_prepare("SELECT t.relid FROM tdext.tables t JOIN pg_catalog.pg_class c "
					"ON c.oid OPERATOR(pg_catalog.=) t.relid::pg_catalog.oid "
					"WHERE t.map OPERATOR(pg_catalog.=) $1 "
					"AND c.relpersistence OPERATOR(pg_catalog.<>) 't'",
					1, &type),
		&name, NULL, GetLatestSnapshot(), InvalidSnapshot, true, false, 1);
	if (SPI_processed > 0)
		table = MemoryContextStrdup(caller,
									SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1));
	SPI_finish();
	return table;
}

/* The ids of the nodes that new maps are to have. */
static List *
serving_nodes(void)
{
	List *nodes = NIL;
	ListCell *cell;

	foreach(cell, td_member_list())
		if (!td_map_is_drained(((TdMember *) lfirst(cell))->id))
			nodes = lappend_int(nodes, ((TdMember *) lfirst(cell))->id);
	return nodes;
}

/* An even layout that differs least from the old one; NULL without nodes. */
static const TdLayout *
spread_over(const TdLayout *old, List *nodes)
{
	list_sort(nodes, list_int_cmp);
	return nodes ? td_layout_store(td_layout_spread(old, nodes)) : NULL;
}

/*
 * The changes that one transaction makes to the nodes share a new map.  A system without tables
 * keeps the name of its first map, since scripts that come from Teradata spell that name out.
 */
static void
make_map(List *nodes)
{
	static FullTransactionId made_in;
	static int made_number;
	List *maps = td_map_list();
	const TdMap *newest = llast(maps);
	bool is_ours = FullTransactionIdEquals(made_in, GetTopFullTransactionId()) &&
				   made_number == newest->number;
	bool replaces = (is_ours || newest->layout == NULL) && table_on(newest) == NULL;
	int before = list_length(maps) - (replaces ? 2 : 1);

	made_in = GetTopFullTransactionId();
	made_number = newest->number + !replaces;
	td_map_store(
		made_number,
		spread_over(before < 0 ? NULL : ((TdMap *) list_nth(maps, before))->layout, nodes));
}

static int
unused_id(const char *name)
{
	int id = 1;
	ListCell *cell;

	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN || strcmp(name, "local") == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_NAME),
				 errmsg("a node's name has 1 to %d bytes, and is not \"local\"", NAMEDATALEN - 1)));
	foreach(cell, td_member_list())
	{
		const TdMember *member = lfirst(cell);

		if (strcmp(member->name, name) == 0)
			ereport(ERROR, (errcode(ERRCODE_DUPLICATE_OBJECT),
							errmsg("node \"%s\" already exists", name)));
		id += member->id == id;
	}
	if (id > TD_MAX_NODES)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("a cluster has at most %d nodes", TD_MAX_NODES)));
	return id;
}

Datum
td_sql_add_node(PG_FUNCTION_ARGS)
{
	begin_change(fcinfo, 2);

	TdMember member = {.name = text_to_cstring(PG_GETARG_TEXT_PP(0)),
					   .conninfo = conninfo_argument(fcinfo),
					   .clique = clique_argument(fcinfo)};

	member.id = unused_id(member.name);
	td_link_greet(&member, TD_HELLO_JOIN);
	td_member_store(&member);
	make_map(serving_nodes());
	PG_RETURN_VOID();
}

/* The monitor may have changed that meanwhile. */
static void
store_keeping_state(TdMember *member)
{
	td_fallback_lock_fence();
	member->state = td_member_get(member->id)->state;
	td_member_store(member);
}

Datum
td_sql_rebuild_node(PG_FUNCTION_ARGS)
{
	begin_change(fcinfo, 1);

	TdMember member = *td_member_named(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	if (!PG_ARGISNULL(1))
		member.conninfo = conninfo_argument(fcinfo);
	td_link_greet(&member, TD_HELLO_JOIN);
	store_keeping_state(&member);
	td_fallback_write_off(member.id);
	PG_RETURN_VOID();
}

Datum
td_sql_alter_node(PG_FUNCTION_ARGS)
{
	begin_change(fcinfo, 1);

	TdMember member = *td_member_named(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	const TdMap *newest = llast(td_map_list());

	if (!PG_ARGISNULL(1))
	{
		member.conninfo = conninfo_argument(fcinfo);
		td_link_greet(&member, TD_HELLO_SERVE);
	}
	if (!PG_ARGISNULL(2))
		member.clique = clique_argument(fcinfo);
	store_keeping_state(&member);
	if (spread_over(newest->layout, serving_nodes()) != newest->layout)
		make_map(serving_nodes());
	PG_RETURN_VOID();
}

/* Makes a newest map of these nodes, unless the newest has as many. */
static void
remap(List *nodes)
{
	const TdMap *newest = llast(td_map_list());

	if (list_length(nodes) != (newest->layout ? newest->layout->nslices : 0))
		td_map_store(newest->number + 1, spread_over(newest->layout, nodes));
}

/* A table stays on its sparse map, which follows the newest contiguous one off a drained node. */
static const char *
refuge_of(Oid relid)
{
	TdPlacementRecord record;
	const TdMap *map =
		td_placement_read(relid, &record) ? td_map_find_sparse(NameStr(record.map)) : NULL;

	return pstrdup((map ? map : (const TdMap *) llast(td_map_list()))->name);
}

Datum
td_sql_drain_node(PG_FUNCTION_ARGS)
{
	begin_change(fcinfo, 1);

	int node = td_member_named(text_to_cstring(PG_GETARG_TEXT_PP(0)))->id;
	bool drains = PG_ARGISNULL(1) || PG_GETARG_BOOL(1);
	ListCell *cell;

	remap((drains ? list_delete_int : list_append_unique_int)(serving_nodes(), node));
	foreach(cell, drains ? td_placement_tables_on(node) : NIL)
		td_mover_queue(lfirst_oid(cell), refuge_of(lfirst_oid(cell)), NULL, TD_MOVER_WORKERS);
	PG_RETURN_VOID();
}

/* The buddies of a node that is down have its rows, so its FALLBACK tables can leave it at once. */
static void
vacate(const TdMember *member)
{
	List *tables = td_placement_tables_on(member->id);
	TdPlacementRecord record;
	ListCell *cell;

	foreach(cell, tables)
		if (td_placement_read(lfirst_oid(cell), &record) &&
			(member->state != TD_MEMBER_DOWN || !record.fallback))
			ereport(ERROR, (errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
							errmsg("node \"%s\" holds rows of table %s", member->name,
								   quote_identifier(get_rel_name(lfirst_oid(cell)))),
							errhint("Move its tables away first, as tdext.drain_node() does.")));
	if (tables != NIL)
		remap(list_delete_int(serving_nodes(), member->id));
	foreach(cell, tables)
		td_move_table(lfirst_oid(cell), refuge_of(lfirst_oid(cell)), NULL);
}

/*
 * Drops the maps that include the node, and makes one of the others unless there is one.  The node
 * is not contacted: it may be dead, and the transaction may yet roll back.
 */
Datum
td_sql_drop_node(PG_FUNCTION_ARGS)
{
	begin_change(fcinfo, 1);

	const TdMember *member = td_member_named(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	vacate(member);

	List *nodes = list_delete_int(serving_nodes(), member->id);
	List *maps = td_map_list();
	const TdMap *newest = llast(maps);
	const TdMap *kept = NULL;
	ListCell *cell;

	foreach(cell, maps)
	{
		const TdMap *map = lfirst(cell);

		if (map->layout != NULL && td_layout_has_node(map->layout, member->id, false))
			td_map_remove(map->number);
		else
			kept = map;
	}
	td_fallback_lock_fence();
	td_member_remove(member->id);
	if (kept == NULL || (kept->layout ? kept->layout->nslices : 0) != list_length(nodes))
		td_map_store(kept ? newest->number + 1 : 1, spread_over(newest->layout, nodes));
	PG_RETURN_VOID();
}
