/*
 * When a load can stand in for row-by-row inserts, and when workers can share it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/partcache.h"
#include "utils/syscache.h"

#include "src/compat/load.h"
#include "src/catalog/catalog.h"
#include "src/write/load.h"

/* Only a volatile function sees the rows of the running statement, and only by running SQL. */
static bool
may_run_queries(const FormData_pg_proc *function)
{
	return function->provolatile == PROVOLATILE_VOLATILE && function->prolang != ClanguageId &&
		   function->prolang != INTERNALlanguageId;
}

static bool
function_may_read_tables(Oid function, void *context)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);

	bool may = may_run_queries((Form_pg_proc) GETSTRUCT(tuple));

	ReleaseSysCache(tuple);
	return may;
}

static bool
expression_may_read_tables(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return check_functions_in_node(node, function_may_read_tables, NULL) ||
		   expression_tree_walker(node, expression_may_read_tables, NULL);
}

bool
td_load_may_read_tables(Node *expression)
{
	return expression_may_read_tables(expression, NULL);
}

/*
 * Any kind of plan node may hold expressions, but every plan lists the users' functions that it
 * depends on.  It names them only by their hashes in the catalog cache, so this tries each one.
 */
bool
td_load_plan_may_read_tables(const PlannedStmt *statement)
{
	List *hashes = NIL;
	ScanKeyData key;
	ListCell *cell;
	HeapTuple tuple;
	bool may = false;

	foreach(cell, statement->invalItems)
		if (lfirst_node(PlanInvalItem, cell)->cacheId == PROCOID)
			hashes = lappend_oid(hashes, lfirst_node(PlanInvalItem, cell)->hashValue);
	if (hashes == NIL)
		return false;
	ScanKeyInit(&key, Anum_pg_proc_oid, BTGreaterEqualStrategyNumber, F_OIDGE,
				ObjectIdGetDatum(FirstNormalObjectId));

	Relation functions = table_open(ProcedureRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(functions, ProcedureOidIndexId, true, NULL, 1, &key);

	while (!may && (tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(tuple);

		may = may_run_queries(function) &&
			  list_member_oid(hashes,
							  GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function->oid)));
	}
	systable_endscan(scan);
	table_close(functions, AccessShareLock);
	list_free(hashes);
	return may;
}

bool
td_load_expression_is_parallel_safe(Node *expression)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->havingQual = expression;
	return max_parallel_hazard(query) == PROPARALLEL_SAFE;
}

List *
td_load_check_expressions(Relation rel)
{
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;
	List *expressions = NIL;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		if (strcmp(constraints->check[i].ccname, TD_DEFINITION_NAME) != 0 &&
			td_compat_check_is_enforced(&constraints->check[i]))
			expressions = lappend(expressions, stringToNode(constraints->check[i].ccbin));
	return expressions;
}

static bool
has_insert_triggers(const TriggerDesc *triggers)
{
	return triggers != NULL &&
		   (triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
			triggers->trig_insert_before_statement || triggers->trig_insert_after_statement ||
			triggers->trig_insert_new_table);
}

bool
td_load_possible(Relation rel)
{
	return td_catalog_is_tdext(rel) && !has_insert_triggers(rel->trigdesc) && !IsInParallelMode() &&
		   td_append_possible(rel) &&
		   !td_load_may_read_tables((Node *) td_load_check_expressions(rel));
}

bool
td_load_is_parallel_safe(Relation rel)
{
	const TdPartitioning *partitioning = td_table_get(rel)->partitioning;
	TupleDesc desc = RelationGetDescr(rel);
	List *expressions = td_load_check_expressions(rel);

	if (RelationUsesLocalBuffers(rel))
		return false;
	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->attgenerated && !TupleDescAttr(desc, i)->attisdropped)
			expressions = lappend(expressions, build_column_default(rel, i + 1));
	for (int i = 0; partitioning != NULL && i < partitioning->nlevels; i++)
		expressions = lappend(expressions, partitioning->levels[i].folded);
	expressions = lappend(expressions, RelationGetPartitionQual(rel));
	return td_load_expression_is_parallel_safe((Node *) expressions);
}
