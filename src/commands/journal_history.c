/*
 * tdext.history(): the images of a table as rows of its own type, guarded like the table.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "src/compat/constraint.h"
#include "src/compat/session.h"
#include "src/catalog/catalog.h"
#include "src/catalog/table.h"
#include "src/journal/batch.h"
#include "src/journal/flush.h"
#include "src/write/pack.h"
#include "src/commands/journal_access.h"

PG_FUNCTION_INFO_V1(td_sql_history);

/* The columns of the result.  The query of the journal has the batch in place of the last two. */
enum
{
	COLUMN_EVENT,
	COLUMN_CHANGED_AT,
	COLUMN_CHANGED_BY,
	COLUMN_CHANGE,
	COLUMN_IMAGE,
	COLUMN_COUNT
};

typedef struct History
{
	Relation rel;
	const TdShape *shape;
	int64 last_barrier;
	TupleDesc desc;
	Tuplestorestate *rows;
} History;

static void
add_image(const History *history, const TupleTableSlot *source, const char *change, TdValues row)
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT] = {false};
	HeapTuple tuple = heap_form_tuple(history->shape->desc, row.values, row.nulls);

	memcpy(values, source->tts_values, COLUMN_CHANGE * sizeof(Datum));
	memcpy(nulls, source->tts_isnull, COLUMN_CHANGE * sizeof(bool));
	values[COLUMN_CHANGE] = CStringGetTextDatum(change);
	values[COLUMN_IMAGE] = HeapTupleGetDatum(tuple);
	tuplestore_putvalues(history->rows, history->desc, values, nulls);
	heap_freetuple(tuple);
}

static void
add_batch(TupleTableSlot *source, void *arg)
{
	static const char *const before[] = {[TD_IMAGE_DELETE] = "delete",
										 [TD_IMAGE_UPDATE] = "before update",
										 [TD_IMAGE_TRUNCATE] = "truncate"};
	const History *history = arg;
	bool outdated = DatumGetInt64(source->tts_values[COLUMN_EVENT]) < history->last_barrier;
	TdCaller caller = td_pack_become_owner(history->rel);
	int level = td_shape_fix_settings(history->shape);
	TdChangesReader *reader =
		td_changes_open(DatumGetByteaPP(source->tts_values[COLUMN_CHANGE]), history->shape,
						outdated ? TD_CHANGES_OUTDATED : TD_CHANGES_STORED);
	const TdRowChange *change;

	while ((change = td_changes_next(reader)) != NULL)
	{
		if (change->kind != TD_IMAGE_INSERT)
			add_image(history, source, before[change->is_half ? TD_IMAGE_UPDATE : change->kind],
					  change->before);
		if (change->kind == TD_IMAGE_INSERT || change->kind == TD_IMAGE_UPDATE)
			add_image(history, source,
					  change->kind == TD_IMAGE_INSERT && !change->is_half ? "insert"
																		  : "after update",
					  change->after);
	}
	td_shape_restore_settings(level);
	td_pack_restore_caller(caller);
}

static void
note_barrier(TupleTableSlot *row, void *history)
{
	((History *) history)->last_barrier = DatumGetInt64(row->tts_values[0]);
}

static void
read_history(History *history, int64 after_event)
{
	const TdTable *table = td_table_get(history->rel);
	Relation journal = td_journal_open(table->journal, AccessShareLock);
	const char *own = psprintf("NOT restored AND table_key = " INT64_FORMAT, table->journal_key);

	td_journal_query(
		journal,
		psprintf("SELECT event FROM journal WHERE %s AND kind IN ('barrier', 'position') "
				 "ORDER BY event DESC LIMIT 1",
				 own),
		note_barrier, history);
	td_journal_query(journal,
					 psprintf("SELECT event, written_at, written_by, images FROM journal WHERE %s "
							  "AND images IS NOT NULL AND event > " INT64_FORMAT
							  " ORDER BY event, part",
							  own, after_event),
					 add_batch, history);
	table_close(journal, NoLock);
}

static Query *
analyze(const char *sql, QueryEnvironment *environment)
{
	return linitial(pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(sql)), sql, NULL, 0,
													   environment));
}

static Node *
field_of_image(Var *var, replace_rte_variables_context *context)
{
	Relation rel = context->callback_arg;
	Var *image =
		makeVar(1, COLUMN_IMAGE + 1, rel->rd_rel->reltype, -1, InvalidOid, var->varlevelsup);

	if (var->varattno == InvalidAttrNumber)
		return (Node *) image;
	if (var->varattno < 0 ||
		td_compat_is_virtual(TupleDescAttr(RelationGetDescr(rel), var->varattno - 1)))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("a policy of table \"%s\" reads a column that its history lacks",
							   RelationGetRelationName(rel))));

	FieldSelect *field = makeNode(FieldSelect);

	field->arg = (Expr *) image;
	field->fieldnum = var->varattno;
	field->resulttype = var->vartype;
	field->resulttypmod = var->vartypmod;
	field->resultcollid = var->varcollid;
	return (Node *) field;
}

/* A query of the images, under the conditions that the rewriter puts on a query of the table. */
static Query *
guarded_query(Relation rel, const char *sql, QueryEnvironment *environment)
{
	const Query *model =
		analyze(psprintf("SELECT FROM ONLY %s",
						 quote_qualified_identifier(get_namespace_name(RelationGetNamespace(rel)),
													RelationGetRelationName(rel))),
				NULL);
	Query *query = analyze(sql, environment);
	Node *policies = (Node *) make_ands_explicit(rt_fetch(1, model->rtable)->securityQuals);

	query->jointree->quals = replace_rte_variables(policies, 1, 0, field_of_image, rel, NULL);
	query->hasSubLinks = model->hasSubLinks;
	query->hasRowSecurity = true;
	return query;
}

static void
apply_policies(const History *history, Tuplestorestate *result, MemoryContext result_context)
{
	static const char *const sql = "SELECT * FROM images";
	EphemeralNamedRelationData images = {
		.md = {.name = "images",
			   .tupdesc = history->desc,
			   .enrtype = ENR_NAMED_TUPLESTORE,
			   .enrtuples = (double) tuplestore_tuple_count(history->rows)},
		.reldata = history->rows};
	QueryEnvironment *environment = create_queryEnv();
	DestReceiver *receiver = CreateTuplestoreDestReceiver();
	bool execute_once pg_attribute_unused() = true;

	register_ENR(environment, &images);
	SetTuplestoreDestReceiverParams(receiver, result, result_context, false, NULL, NULL);

	PlannedStmt *plan = pg_plan_query(guarded_query(history->rel, sql, environment), sql, 0, NULL);
	QueryDesc *query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot, receiver,
									   NULL, environment, 0);

	ExecutorStart(query, 0);
	ExecutorRun(query, ForwardScanDirection, 0 TD_EXECUTE_ONCE_ARGUMENT);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	tuplestore_end(history->rows);
}

static Relation
open_table(FunctionCallInfo fcinfo)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	Oid relid = get_typ_typrelid(type);

	if (!td_catalog_is_tdext_oid(relid))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("%s is not the row type of a tdext table", format_type_be(type)),
						errhint("Call it as tdext.history(NULL::name_of_table).")));
	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relid));

	Relation rel = table_open(relid, AccessShareLock);

	if (!OidIsValid(td_table_get(rel)->journal))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("table \"%s\" has no journal", RelationGetRelationName(rel))));
	return rel;
}

Datum
td_sql_history(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (const ReturnSetInfo *) fcinfo->resultinfo;
	Relation rel = open_table(fcinfo);
	bool guarded = check_enable_rls(RelationGetRelid(rel), InvalidOid, false) == RLS_ENABLED;

	InitMaterializedSRF(fcinfo, 0);

	History history = {rel, td_shape_make(CreateTupleDescCopy(RelationGetDescr(rel))), 0,
					   result->setDesc,
					   guarded ? tuplestore_begin_heap(false, false, work_mem) : result->setResult};

	td_flush_changes();
	CommandCounterIncrement();
	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();
	read_history(&history, PG_ARGISNULL(1) ? 0 : PG_GETARG_INT64(1));
	if (guarded)
		apply_policies(&history, result->setResult, result->econtext->ecxt_per_query_memory);
	PopActiveSnapshot();
	table_close(rel, NoLock);
	return (Datum) 0;
}
