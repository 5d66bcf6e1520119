/*
 * Keeping journals out of publications.  Their rows mean nothing on a subscriber, and would spoil a
 * journal of the same name there.  src/store/logical.h keeps their changes from being decoded.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "replication/walsender.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "src/catalog/catalog.h"
#include "src/commands/journal_access.h"
#include "src/commands/journal_publication.h"

static planner_hook_type next_planner;

static bool
lists_published_tables(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, lists_published_tables, NULL, 0);
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == F_PG_GET_PUBLICATION_TABLES)
		return true;
	return expression_tree_walker(node, lists_published_tables, NULL);
}

static Expr *
is_another_relation(int varno, Oid journal)
{
	Var *column = makeVar(varno, Anum_pg_class_oid, OIDOID, -1, InvalidOid, 0);
	Const *value =
		makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(journal), false, true);

	return (Expr *) makeFuncExpr(F_OIDNE, BOOLOID, list_make2(column, value), InvalidOid,
								 InvalidOid, COERCE_EXPLICIT_CALL);
}

/* Takes the journal out of every scan of pg_class, as a policy would. */
static bool
hide_journal(Node *node, void *journal)
{
	ListCell *cell;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, hide_journal, journal);
	foreach(cell, ((Query *) node)->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->relid == RelationRelationId)
			entry->securityQuals =
				lappend(entry->securityQuals,
						is_another_relation(foreach_current_index(cell) + 1, *(Oid *) journal));
	}
	return query_tree_walker((Query *) node, hide_journal, journal, 0);
}

static void
hide_listed_journal(TupleTableSlot *row, void *arg)
{
	Query *query = arg;
	Oid journal = DatumGetObjectId(row->tts_values[0]);
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(query));

	(void) hide_journal((Node *) query, &journal);
	MemoryContextSwitchTo(caller);
}

/*
 * Core has no way to leave a table out of FOR ALL TABLES or FOR TABLES IN SCHEMA.  But a subscriber
 * learns its tables from a query on its replication connection, which joins them with pg_class.
 */
static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo parameters)
{
	if (am_db_walsender && lists_published_tables((Node *) query, NULL) && td_catalog_present())
		td_journal_visit("SELECT journal FROM tdext.journals", hide_listed_journal, query);
	return (next_planner ? next_planner : standard_planner)(query, text, options, parameters);
}

static const List *
published_objects(const Node *statement)
{
	const AlterPublicationStmt *alter = (const AlterPublicationStmt *) statement;

	if (IsA(statement, CreatePublicationStmt))
		return ((const CreatePublicationStmt *) statement)->pubobjects;
	return IsA(statement, AlterPublicationStmt) && alter->action != AP_DropObjects
			   ? alter->pubobjects
			   : NIL;
}

void
td_journal_check_publication(const Node *statement)
{
	ListCell *cell;

	foreach(cell, published_objects(statement))
	{
		const PublicationTable *table = lfirst_node(PublicationObjSpec, cell)->pubtable;

		if (table != NULL && td_journal_open_if_owned(table->relation) != NULL)
			ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
							errmsg("cannot publish journal \"%s\"", table->relation->relname),
							errhint("Publish the tables whose changes it holds.")));
	}
}

void
td_journal_publication_init(void)
{
	next_planner = planner_hook;
	planner_hook = plan_query;
}
