/*
 * The rules about duplicates that belong to a whole statement.
 *
 * INSERT ... SELECT drops the duplicate rows of a SET table, and ON CONFLICT DO NOTHING drops any
 * duplicate.  Only a BEFORE ROW trigger can make core's executor pass over a row, so such a
 * statement gets one, in its own copy of each target's trigger list.
 *
 * An UPDATE may pass through duplicates, as SET k = k + 1 does; they count if they outlast it.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "partitioning/partdesc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/compat/constraint.h"
#include "src/catalog/catalog.h"
#include "src/catalog/shard.h"
#include "src/catalog/table.h"
#include "src/store/directory.h"
#include "src/txn/twin.h"
#include "src/write/unique.h"
#include "src/write/unique_row.h"

PG_FUNCTION_INFO_V1(td_sql_drop_duplicate);

/* Fingerprinting a packed row costs about as much as comparing this many. */
#define FINGERPRINT_COST 16

/* Probes that compare no more rows than this are as cheap as any. */
#define FREE_COMPARISONS 256

/* The updated rows of one table that are checked again when the statement ends. */
typedef struct Suspects
{
	Oid relid;
	ItemPointerData *tids;
	size_t count;
	size_t capacity;
	int64 budget; /* of comparisons, before all its rows become suspects */
} Suspects;

/* A table that has the trigger. */
typedef struct Target
{
	ResultRelInfo *result;
	bool identical; /* drops only rows that are equal in every column */
} Target;

/* An INSERT into a partitioned table, whose partitions core opens as it meets their rows. */
typedef struct Routing
{
	ModifyTableState *insert;
	ExecProcNodeMtd next_row;
} Routing;

/* A running statement that writes.  Statements nest but never interleave. */
typedef struct Statement
{
	struct Statement *outer;
	EState *estate; /* NULL on a node, for a command of the PE */
	MemoryContext context;
	SubTransactionId subtransaction;
	Oid shard; /* on a node: the one that the command updates */
	CommandId cid;
	List *targets;
	List *routings;
	List *suspects;
	List *same_keys; /* OIDs of the tables whose unique primary index it leaves alone */
	MemoryContextCallback pop;
} Statement;

static Statement *running;
static List *commands; /* on a node: the Statements that are not settled */
static bool (*session_is_strict)(void);
static ExecutorStart_hook_type next_start;
static ExecutorFinish_hook_type next_finish;

static void
pop_statement(void *statement)
{
	commands = list_delete_ptr(commands, statement);
	for (Statement **link = &running; *link; link = &(*link)->outer)
		if (*link == statement)
		{
			*link = (*link)->outer;
			return;
		}
}

/* The memory of a failed statement can outlive its subtransaction, as in an SQL function. */
static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *unused)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	while (running && running->subtransaction >= id)
		running = running->outer;
	while (commands != NIL && ((Statement *) llast(commands))->subtransaction >= id)
		MemoryContextDelete(((Statement *) llast(commands))->context);
}

static Suspects *
find_suspects(Relation rel)
{
	for (int i = running ? list_length(running->suspects) - 1 : -1; i >= 0; i--)
		if (((Suspects *) list_nth(running->suspects, i))->relid == RelationGetRelid(rel))
			return list_nth(running->suspects, i);
	return NULL;
}

static Suspects *
suspects_of(Relation rel)
{
	Suspects *suspects = find_suspects(rel);
	MemoryContext caller;
	TdEntryList list;

	if (suspects)
		return suspects;
	list = td_directory_list(rel, SnapshotSelf);
	caller = MemoryContextSwitchTo(running->context);
	suspects = palloc(sizeof(Suspects));
	*suspects = (Suspects){RelationGetRelid(rel), palloc(sizeof(ItemPointerData)), .capacity = 1};
	for (int i = 0; i < list.count; i++)
		suspects->budget += (int64) list.entries[i]->summary.rows * FINGERPRINT_COST;
	running->suspects = lappend(running->suspects, suspects);
	MemoryContextSwitchTo(caller);
	return suspects;
}

bool
td_unique_postpone(Relation rel, ItemPointerData tid)
{
	Suspects *suspects;

	if (running == NULL)
		return false;
	suspects = suspects_of(rel);
	if (suspects->count == suspects->capacity)
	{
		suspects->capacity *= 2;
		suspects->tids = repalloc_huge(suspects->tids, suspects->capacity * sizeof(tid));
	}
	suspects->tids[suspects->count++] = tid;
	return true;
}

void
td_unique_charge(Relation rel, uint64 rows)
{
	if (running && rows > FREE_COMPARISONS)
		suspects_of(rel)->budget -= (int64) rows;
}

bool
td_unique_is_overdrawn(Relation rel)
{
	const Suspects *suspects = find_suspects(rel);

	return suspects && suspects->budget < 0;
}

static void
recheck_suspects(Statement *statement)
{
	ListCell *cell;

	td_unique_row_release();
	foreach(cell, statement->suspects)
	{
		const Suspects *suspects = lfirst(cell);
		Relation rel = table_open(suspects->relid, NoLock);

		if (suspects->budget < 0)
			td_unique_rows_recheck(rel, suspects->tids, suspects->count);
		for (size_t i = 0; suspects->budget >= 0 && i < suspects->count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			td_unique_row_recheck(rel, suspects->tids[i]);
		}
		table_close(rel, NoLock);
	}
	statement->suspects = NIL;
}

/* Lives until the context is deleted. */
static Statement *
create_statement(MemoryContext context)
{
	Statement *statement = MemoryContextAllocZero(context, sizeof(Statement));

	statement->context = context;
	statement->subtransaction = GetCurrentSubTransactionId();
	statement->pop = (MemoryContextCallback){pop_statement, statement};
	MemoryContextRegisterResetCallback(context, &statement->pop);
	return statement;
}

static Statement *
find_command(Oid shard)
{
	for (int i = list_length(commands) - 1; i >= 0; i--)
	{
		Statement *command = list_nth(commands, i);

		if (command->cid == td_twin_command() && (!OidIsValid(shard) || command->shard == shard))
			return command;
	}
	return NULL;
}

void
td_unique_enter_command(Relation shard, bool keeps_key)
{
	Statement *command = find_command(RelationGetRelid(shard));
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	if (command == NULL)
	{
		command = create_statement(
			AllocSetContextCreate(TopTransactionContext, "tdext command", ALLOCSET_SMALL_SIZES));
		command->shard = RelationGetRelid(shard);
		command->cid = td_twin_command();
		commands = lappend(commands, command);
	}
	MemoryContextSwitchTo(command->context);
	list_free(command->same_keys);
	command->same_keys =
		keeps_key && td_table_get(shard)->unique ? list_make1_oid(command->shard) : NIL;
	MemoryContextSwitchTo(caller);
	command->outer = running;
	running = command;
}

bool
td_unique_leave_command(void)
{
	Statement *command = running;

	running = command->outer;
	if (command->suspects != NIL)
		return true;
	MemoryContextDelete(command->context);
	return false;
}

void
td_unique_settle_command(Oid shard)
{
	Statement *command;

	td_unique_row_release();
	while ((command = find_command(shard)) != NULL)
	{
		Relation rel = table_open(command->shard, NoLock);
		TdShardGuard guard = td_shard_enter(rel);

		recheck_suspects(command);
		td_shard_leave(guard);
		table_close(rel, NoLock);
		MemoryContextDelete(command->context);
	}
}

bool
td_unique_is_arrival(Relation rel)
{
	return running && running->shard == RelationGetRelid(rel);
}

static Target *
target_with_trigger(const Trigger *trigger)
{
	ListCell *cell;

	foreach(cell, running ? running->targets : NIL)
	{
		const TriggerDesc *triggers = ((Target *) lfirst(cell))->result->ri_TrigDesc;

		if (trigger == &triggers->triggers[triggers->numtriggers - 1])
			return lfirst(cell);
	}
	ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
					errmsg("function \"drop_duplicate\" is for tdext's own use")));
}

static bool
is_duplicate(Relation rel, TupleTableSlot *row, bool identical)
{
	/* As in core, ON CONFLICT also minds REPEATABLE READ. */
	bool relies = identical ? IsolationIsSerializable() : IsolationUsesXactSnapshot();
	Snapshot snapshot = relies ? GetTransactionSnapshot() : NULL;

	return td_unique_row_exists(rel, row, identical, snapshot);
}

Datum
td_sql_drop_duplicate(PG_FUNCTION_ARGS)
{
	const TriggerData *call = (const TriggerData *) fcinfo->context;
	const Target *target;
	const TupleConstr *constraints;
	TupleTableSlot *row;

	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra =
			target_with_trigger(CALLED_AS_TRIGGER(fcinfo) ? call->tg_trigger : NULL);
	target = fcinfo->flinfo->fn_extra;

	/* Core computes generated columns after its triggers, so work on a copy. */
	row = call->tg_trigslot;
	constraints = RelationGetDescr(call->tg_relation)->constr;
	if (constraints && constraints->has_generated_stored)
	{
		row = ExecCopySlot(ExecGetTriggerOldSlot(running->estate, target->result), row);
		ExecComputeStoredGenerated(target->result, running->estate, row, CMD_INSERT);
	}
	return PointerGetDatum(
		is_duplicate(call->tg_relation, row, target->identical) ? NULL : call->tg_trigtuple);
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

static bool
is_inserted_query(const RangeTblEntry *entry)
{
	return entry->rtekind == RTE_SUBQUERY && entry->eref &&
		   strcmp(entry->eref->aliasname, "*SELECT*") == 0;
}

/*
 * A plan does not tell VALUES from SELECT, but it keeps the range table entry that the parser makes
 * for the query.  That follows the target's, unless a view or rule has changed the target.
 */
bool
td_unique_is_from_query(const ModifyTableState *insert)
{
	const PlannedStmt *statement = insert->ps.state->es_plannedstmt;
	int target = (int) ((const ModifyTable *) insert->ps.plan)->nominalRelation;
	ListCell *cell;

	foreach(cell, statement->rtable)
		if (is_inserted_query(lfirst(cell)) &&
			(!statement->hasModifyingCTE || foreach_current_index(cell) == target))
			return true;
	return false;
}

bool
td_unique_drops_duplicates(Relation rel)
{
	return !td_table_get(rel)->multiset && !session_is_strict();
}

static bool
ignores_conflicts(const ModifyTableState *insert)
{
	const ModifyTable *plan = (const ModifyTable *) insert->ps.plan;

	return plan->onConflictAction == ONCONFLICT_NOTHING && plan->arbiterIndexes == NIL;
}

static bool
has_trigger(const ResultRelInfo *result)
{
	const TriggerDesc *triggers = result->ri_TrigDesc;

	return triggers && !OidIsValid(triggers->triggers[triggers->numtriggers - 1].tgoid);
}

static void
watch_target(Statement *statement, const ModifyTableState *insert, ResultRelInfo *result)
{
	Relation rel = result->ri_RelationDesc;
	bool identical = !ignores_conflicts(insert);
	MemoryContext caller;
	Target *target;

	if (!td_catalog_is_tdext(rel) || has_trigger(result) ||
		!(identical ? td_unique_drops_duplicates(rel)
					: td_table_checks_duplicates(td_table_get(rel))))
		return;
	caller = MemoryContextSwitchTo(statement->estate->es_query_cxt);
	add_trigger(result, statement->estate->es_instrument);
	target = palloc(sizeof(Target));
	*target = (Target){result, identical};
	statement->targets = lappend(statement->targets, target);
	MemoryContextSwitchTo(caller);
}

/* Stands in for the child of an INSERT, and finds each row's partition before core does. */
static TupleTableSlot *
route_row(PlanState *child)
{
	Statement *statement = running;
	const Routing *routing = linitial(statement->routings);
	ModifyTableState *insert;
	TupleTableSlot *row;

	for (int i = 1; outerPlanState(routing->insert) != child; i++)
		routing = list_nth(statement->routings, i);
	insert = routing->insert;
	row = routing->next_row(child);
	if (!TupIsNull(row))
		watch_target(statement, insert,
					 ExecFindPartition(insert, insert->rootResultRelInfo,
									   insert->mt_partition_tuple_routing, row, statement->estate));
	return row;
}

static bool
may_have_tdext_partition(Relation rel)
{
	const PartitionDescData *partitions = RelationGetPartitionDesc(rel, true);

	for (int i = 0; i < partitions->nparts; i++)
		if (!partitions->is_leaf[i] || td_catalog_is_tdext_oid(partitions->oids[i]))
			return true;
	return false;
}

static void
watch_insert(Statement *statement, ModifyTableState *insert)
{
	if (((ModifyTable *) insert->ps.plan)->onConflictAction == ONCONFLICT_UPDATE ||
		!(ignores_conflicts(insert) || td_unique_is_from_query(insert)))
		return;
	if (insert->mt_partition_tuple_routing == NULL)
		watch_target(statement, insert, insert->resultRelInfo);
	else if (may_have_tdext_partition(insert->rootResultRelInfo->ri_RelationDesc))
	{
		Routing *routing = palloc(sizeof(Routing));

		*routing = (Routing){insert, outerPlanState(insert)->ExecProcNodeReal};
		statement->routings = lappend(statement->routings, routing);
		ExecSetExecProcNode(outerPlanState(insert), route_row);
	}
}

/* The definition is always true, but core would parse and plan it for every statement. */
static void
skip_definition(ResultRelInfo *result)
{
	const TupleConstr *constraints = RelationGetDescr(result->ri_RelationDesc)->constr;

	if (td_catalog_is_tdext(result->ri_RelationDesc) && constraints &&
		constraints->num_check == 1 &&
		strcmp(constraints->check[0].ccname, TD_DEFINITION_NAME) == 0)
		*td_compat_prepared_checks(result) = palloc0(sizeof(ExprState *));
}

bool
td_unique_keeps_key(Relation rel)
{
	return running && list_member_oid(running->same_keys, RelationGetRelid(rel));
}

static void
watch_update(Statement *statement, ResultRelInfo *result)
{
	Relation rel = result->ri_RelationDesc;
	const TdTable *table = td_catalog_is_tdext(rel) ? td_table_get(rel) : NULL;
	const Bitmapset *assigned;

	if (table == NULL || !table->unique || statement->estate->es_plannedstmt->hasModifyingCTE ||
		(result->ri_TrigDesc && result->ri_TrigDesc->trig_update_before_row))
		return;
	assigned = ExecGetUpdatedCols(result, statement->estate);
	for (int i = 0; i < table->nkeys; i++)
		if (bms_is_member(table->keys[i] - FirstLowInvalidHeapAttributeNumber, assigned) ||
			TupleDescAttr(RelationGetDescr(rel), table->keys[i] - 1)->attgenerated)
			return;
	statement->same_keys = lappend_oid(statement->same_keys, RelationGetRelid(rel));
}

static void
watch_node(Statement *statement, PlanState *node)
{
	ModifyTableState *writer = (ModifyTableState *) node;

	if (!IsA(node, ModifyTableState))
		return;
	for (int i = 0; i < writer->mt_nrels; i++)
	{
		skip_definition(&writer->resultRelInfo[i]);
		if (writer->operation == CMD_UPDATE || writer->operation == CMD_MERGE)
			watch_update(statement, &writer->resultRelInfo[i]);
	}
	if (writer->operation == CMD_INSERT)
		watch_insert(statement, writer);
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
	statement = create_statement(query->estate->es_query_cxt);
	statement->estate = query->estate;
	watch_node(statement, query->planstate);
	foreach(cell, query->estate->es_auxmodifytables)
		watch_node(statement, lfirst(cell));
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
	RegisterSubXactCallback(end_subtransaction, NULL);
	next_start = ExecutorStart_hook;
	ExecutorStart_hook = start_statement;
	next_finish = ExecutorFinish_hook;
	ExecutorFinish_hook = finish_statement;
}
