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
#include "catalog/pg_trigger.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/partcache.h"
#include "utils/syscache.h"

#include "src/compat/load.h"
#include "src/catalog/catalog.h"
#include "src/catalog/member.h"
#include "src/catalog/placement.h"
#include "src/write/load.h"
#include "src/write/load_reference.h"

typedef bool (*FunctionTest)(const FormData_pg_proc *function);

static bool
may_run_queries(const FormData_pg_proc *function)
{
	return function->oid >= FirstNormalObjectId && function->prolang != ClanguageId &&
		   function->prolang != INTERNALlanguageId;
}

/* Only a volatile function sees the rows of the running statement, and only by running SQL. */
static bool
may_see_new_rows(const FormData_pg_proc *function)
{
	return function->provolatile == PROVOLATILE_VOLATILE && may_run_queries(function);
}

static bool
function_passes(Oid function, void *test)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);

	bool passes = (*(FunctionTest *) test)((Form_pg_proc) GETSTRUCT(tuple));

	ReleaseSysCache(tuple);
	return passes;
}

static bool
expression_calls(Node *node, void *test)
{
	if (node == NULL)
		return false;
	return check_functions_in_node(node, function_passes, test) ||
		   expression_tree_walker(node, expression_calls, test);
}

bool
td_load_may_read_tables(Node *expression)
{
	return expression_calls(expression, &(FunctionTest){may_see_new_rows});
}

/*
 * Any kind of plan node may hold expressions, but every plan lists the users' functions that it
 * depends on.  It names them only by their hashes in the catalog cache, so this tries each one.
 */
static bool
plan_calls(const PlannedStmt *statement, FunctionTest test)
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

		may = test(function) &&
			  list_member_oid(hashes,
							  GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function->oid)));
	}
	systable_endscan(scan);
	table_close(functions, AccessShareLock);
	list_free(hashes);
	return may;
}

bool
td_load_plan_may_read_tables(const PlannedStmt *statement)
{
	return plan_calls(statement, may_see_new_rows);
}

bool
td_load_plan_needs_leader(const PlannedStmt *statement, bool will_write)
{
	return statement->invalItems != NIL &&
		   (will_write || TransactionIdIsValid(GetTopTransactionIdIfAny())) &&
		   td_member_list() != NIL && plan_calls(statement, may_run_queries);
}

bool
td_load_expression_is_parallel_safe(Node *expression)
{
	Query *query = makeNode(Query);

	/* See td_load_plan_needs_leader(). */
	if (td_member_list() != NIL && expression_calls(expression, &(FunctionTest){may_run_queries}))
		return false;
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

/* A local table loses little by checking its foreign keys row by row. */
static bool
has_insert_triggers(Relation rel)
{
	const TriggerDesc *triggers = rel->trigdesc;
	List *keys;

	return triggers != NULL &&
		   (triggers->trig_insert_before_row || triggers->trig_insert_before_statement ||
			triggers->trig_insert_after_statement || triggers->trig_insert_new_table ||
			(triggers->trig_insert_after_row &&
			 !(td_placement_is_shell(rel) && td_reference_keys(rel, TRIGGER_TYPE_INSERT, &keys))));
}

bool
td_load_possible(Relation rel)
{
	return td_catalog_is_tdext(rel) && !has_insert_triggers(rel) && !IsInParallelMode() &&
		   td_append_possible(rel) &&
		   !td_load_may_read_tables((Node *) td_load_check_expressions(rel));
}

bool
td_load_is_parallel_safe(Relation rel)
{
	const TdPartitioning *partitioning = td_table_get(rel)->partitioning;
	TupleDesc desc = RelationGetDescr(rel);
	List *expressions = td_load_check_expressions(rel);

	if (RelationUsesLocalBuffers(rel) ||
		(rel->trigdesc != NULL && rel->trigdesc->trig_insert_after_row))
		return false;
	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->attgenerated && !TupleDescAttr(desc, i)->attisdropped)
			expressions = lappend(expressions, build_column_default(rel, i + 1));
	for (int i = 0; partitioning != NULL && i < partitioning->nlevels; i++)
		expressions = lappend(expressions, partitioning->levels[i].folded);
	expressions = lappend(expressions, RelationGetPartitionQual(rel));
	return td_load_expression_is_parallel_safe((Node *) expressions);
}
