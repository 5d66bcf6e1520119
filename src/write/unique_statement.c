/*
 * The rules about duplicates that belong to a whole statement.
 *
 * INSERT ... SELECT drops the duplicate rows of a SET table, and ON CONFLICT DO NOTHING drops any
 * duplicate.  Only a BEFORE ROW trigger can make core's executor pass over a row, so such a
 * statement gets one, in its own copy of the trigger list.
 *
 * An UPDATE may pass through duplicates, as SET k = k + 1 does; they count if they outlast it.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"

#include "src/catalog/catalog.h"
#include "src/catalog/table.h"
#include "src/write/unique.h"
#include "src/write/unique_row.h"

PG_FUNCTION_INFO_V1(td_sql_drop_duplicate);

typedef struct Suspect
{
	Oid relid;
	ItemPointerData tid;
} Suspect;

/* A running statement that writes.  Statements nest but never interleave. */
typedef struct Statement
{
	struct Statement *outer;
	EState *estate;
	List *inserts; /* the ModifyTableStates that have the trigger */
	Suspect *suspects;
	size_t count;
	size_t capacity;
	MemoryContextCallback pop;
} Statement;

static Statement *running;
static bool (*session_is_strict)(void);
static ExecutorStart_hook_type next_start;
static ExecutorFinish_hook_type next_finish;

static void
pop_statement(void *statement)
{
	for (Statement **link = &running; *link; link = &(*link)->outer)
		if (*link == statement)
		{
			*link = (*link)->outer;
			return;
		}
}

bool
td_unique_postpone(Relation rel, ItemPointerData tid)
{
	if (running == NULL)
		return false;
	if (running->suspects == NULL)
	{
		running->capacity = 64;
		running->suspects =
			MemoryContextAlloc(running->estate->es_query_cxt, running->capacity * sizeof(Suspect));
	}
	else if (running->count == running->capacity)
	{
		running->capacity *= 2;
		running->suspects = repalloc_huge(running->suspects, running->capacity * sizeof(Suspect));
	}
	running->suspects[running->count++] = (Suspect){RelationGetRelid(rel), tid};
	return true;
}

static void
recheck_suspects(Statement *statement)
{
	td_unique_row_release();
	for (size_t i = 0; i < statement->count; i++)
	{
		Relation rel = table_open(statement->suspects[i].relid, NoLock);

		CHECK_FOR_INTERRUPTS();
		td_unique_row_recheck(rel, statement->suspects[i].tid);
		table_close(rel, NoLock);
	}
	statement->count = 0;
}

static ModifyTableState *
insert_with_trigger(const Trigger *trigger)
{
	ListCell *cell;

	if (running == NULL)
		return NULL;
	foreach(cell, running->inserts)
	{
		const TriggerDesc *triggers =
			((ModifyTableState *) lfirst(cell))->resultRelInfo->ri_TrigDesc;

		if (trigger == &triggers->triggers[triggers->numtriggers - 1])
			return lfirst(cell);
	}
	return NULL;
}

static bool
ignores_conflicts(const ModifyTable *plan)
{
	return plan->onConflictAction == ONCONFLICT_NOTHING && plan->arbiterIndexes == NIL;
}

Datum
td_sql_drop_duplicate(PG_FUNCTION_ARGS)
{
	const TriggerData *call = (const TriggerData *) fcinfo->context;
	ModifyTableState *insert =
		CALLED_AS_TRIGGER(fcinfo) ? insert_with_trigger(call->tg_trigger) : NULL;
	const TupleConstr *constraints;
	TupleTableSlot *row;
	bool exists;

	if (insert == NULL)
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function \"drop_duplicate\" is for tdext's own use")));

	/* Core computes generated columns after its triggers, so work on a copy. */
	row = call->tg_trigslot;
	constraints = RelationGetDescr(call->tg_relation)->constr;
	if (constraints && constraints->has_generated_stored)
	{
		row = ExecCopySlot(ExecGetTriggerOldSlot(running->estate, insert->resultRelInfo), row);
		ExecComputeStoredGenerated(insert->resultRelInfo, running->estate, row, CMD_INSERT);
	}
	exists = td_unique_row_exists(call->tg_relation, row,
								  !ignores_conflicts((ModifyTable *) insert->ps.plan));
	return PointerGetDatum(exists ? NULL : call->tg_trigtuple);
}

static void
add_trigger(ResultRelInfo *target, int instrument)
{
	TriggerDesc *triggers =
		target->ri_TrigDesc ? target->ri_TrigDesc : palloc0(sizeof(TriggerDesc));
	int count = triggers->numtriggers + 1;
	Trigger *list = palloc0(count * sizeof(Trigger));

	for (int i = 0; i < count - 1; i++)
		list[i] = triggers->triggers[i];
	list[count - 1] =
		(Trigger){.tgname = "drop_duplicate",
				  .tgfoid = td_catalog_function("drop_duplicate", 0),
				  .tgtype = TRIGGER_TYPE_ROW | TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_INSERT,
				  .tgenabled = TRIGGER_FIRES_ALWAYS,
				  .tgisinternal = true};
	triggers->triggers = list;
	triggers->numtriggers = count;
	triggers->trig_insert_before_row = true;
	target->ri_TrigDesc = triggers;
	target->ri_TrigFunctions = palloc0(count * sizeof(FmgrInfo));
	target->ri_TrigWhenExprs = palloc0(count * sizeof(ExprState *));
	if (instrument)
		target->ri_TrigInstrument = InstrAlloc(count, instrument, false);
}

/* The parser gives this name to the query of INSERT ... SELECT, and the planner keeps its entry. */
bool
td_unique_is_from_query(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_SUBQUERY && entry->eref &&
			strcmp(entry->eref->aliasname, "*SELECT*") == 0)
			return !session_is_strict();
	}
	return false;
}

static void
watch_insert(Statement *statement, PlanState *node)
{
	ModifyTableState *insert = (ModifyTableState *) node;
	const TdTable *table;

	if (!IsA(node, ModifyTableState) || insert->operation != CMD_INSERT ||
		!td_catalog_is_tdext(insert->resultRelInfo->ri_RelationDesc))
		return;
	table = td_table_get(insert->resultRelInfo->ri_RelationDesc);
	if (ignores_conflicts((ModifyTable *) node->plan)
			? td_table_checks_duplicates(table)
			: !table->multiset &&
				  ((ModifyTable *) node->plan)->onConflictAction != ONCONFLICT_UPDATE &&
				  td_unique_is_from_query(statement->estate->es_plannedstmt))
	{
		add_trigger(insert->resultRelInfo, statement->estate->es_instrument);
		statement->inserts = lappend(statement->inserts, insert);
	}
}

static void
start_statement(QueryDesc *query, int flags)
{
	Statement *statement;
	MemoryContext caller;
	ListCell *cell;

	(next_start ? next_start : standard_ExecutorStart)(query, flags);
	if ((query->operation == CMD_SELECT && !query->plannedstmt->hasModifyingCTE) ||
		(flags & EXEC_FLAG_EXPLAIN_ONLY) || !OidIsValid(td_catalog_am()))
		return;
	caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	statement = palloc0(sizeof(Statement));
	statement->estate = query->estate;
	watch_insert(statement, query->planstate);
	foreach(cell, query->estate->es_auxmodifytables)
		watch_insert(statement, lfirst(cell));
	statement->pop = (MemoryContextCallback){pop_statement, statement};
	MemoryContextRegisterResetCallback(query->estate->es_query_cxt, &statement->pop);
	statement->outer = running;
	running = statement;
	MemoryContextSwitchTo(caller);
}

static void
finish_statement(QueryDesc *query)
{
	Statement *statement = running;

	while (statement && statement->estate != query->estate)
		statement = statement->outer;

	/* First so that AFTER triggers meet no duplicate, then for what WITH clauses wrote last. */
	if (statement && query->estate->es_auxmodifytables == NIL)
		recheck_suspects(statement);
	(next_finish ? next_finish : standard_ExecutorFinish)(query);
	if (statement)
	{
		recheck_suspects(statement);
		pop_statement(statement);
	}
}

void
td_unique_init(bool (*is_strict)(void))
{
	session_is_strict = is_strict;
	next_start = ExecutorStart_hook;
	ExecutorStart_hook = start_statement;
	next_finish = ExecutorFinish_hook;
	ExecutorFinish_hook = finish_statement;
}
