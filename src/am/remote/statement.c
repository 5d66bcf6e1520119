/*
 * The state of statements that write to shells: rows to recall, shards to settle, rows to send.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "src/catalog/catalog.h"
#include "src/write/load.h"
#include "src/am/remote/forward.h"
#include "src/am/remote/statement.h"

#define DEFERRED_BYTES (256 * 1024)

typedef struct RowKey
{
	Oid relid;
	ItemPointerData tid;
	uint16 padding;
} RowKey;

typedef struct KnownRow
{
	RowKey key;
	TdRemoteRow row;
	uint64 stands_in; /* the generation in which it was written, or 0 */
} KnownRow;

/* A shell that the statement writes. */
typedef struct Target
{
	Relation shell;
	Bitmapset *unsettled; /* slices */
	int inserted;		  /* rows, counted up to the one that decides whether to defer */
	bool searches;		  /* for a duplicate before each row */
	TdPortableRow *codec; /* set if its rows are deferred */
	TdPlacement placement;
	StringInfo requests[TD_MAX_NODES + 1];
} Target;

/* Statements nest but never interleave. */
typedef struct Statement
{
	struct Statement *outer;
	QueryDesc *query;
	MemoryContext context;
	SubTransactionId subtransaction;
	MemoryContextCallback pop;
	List *targets;

	MemoryContext known_context;
	HTAB *known;
	size_t known_bytes;

	Target *holder;
	int held_slice;

	int may_defer; /* 0 until that is decided, then 1 or -1 */
	size_t deferred_bytes;
} Statement;

static Statement *running;
static uint64 generation; /* counts the statements that may have changed rows behind our back */
static ExecutorStart_hook_type next_start;
static ExecutorFinish_hook_type next_finish;

static bool
has_result(const List *results, Relation shell)
{
	for (int i = list_length(results) - 1; i >= 0; i--)
		if (((const ResultRelInfo *) list_nth(results, i))->ri_RelationDesc == shell)
			return true;
	return false;
}

/* NULL unless the running statement has the shell open to write it, and is not in a savepoint. */
static Target *
target_of(Relation shell)
{
	if (running == NULL || running->subtransaction != GetCurrentSubTransactionId())
		return NULL;
	for (int i = list_length(running->targets) - 1; i >= 0; i--)
		if (((Target *) list_nth(running->targets, i))->shell == shell)
			return list_nth(running->targets, i);

	const EState *estate = running->query->estate;

	if (!has_result(estate->es_opened_result_relations, shell) &&
		!has_result(estate->es_tuple_routing_result_relations, shell))
		return NULL;

	MemoryContext caller = MemoryContextSwitchTo(running->context);
	Target *target = palloc0(sizeof(Target));

	target->shell = shell;
	running->targets = lappend(running->targets, target);
	MemoryContextSwitchTo(caller);
	return target;
}

static Target *
writer_of(Relation shell, CommandId cid)
{
	return running && running->query->estate->es_output_cid == cid ? target_of(shell) : NULL;
}

static KnownRow *
find_row(Relation shell, ItemPointerData tid, HASHACTION action)
{
	RowKey key = {RelationGetRelid(shell), tid};

	return running && running->known ? hash_search(running->known, &key, action, NULL) : NULL;
}

static void
start_knowing(Statement *statement)
{
	if (statement->known_context == NULL)
		statement->known_context =
			AllocSetContextCreate(statement->context, "tdext known rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(statement->known_context);

	HASHCTL control = {
		.keysize = sizeof(RowKey), .entrysize = sizeof(KnownRow), .hcxt = statement->known_context};

	statement->known =
		hash_create("tdext known rows", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	statement->known_bytes = 0;
}

void
td_statement_remember(Relation shell, const TdRemoteRow *row, bool just_written)
{
	if (!row->head.has_system || target_of(shell) == NULL)
		return;
	if (running->known == NULL || running->known_bytes > (size_t) work_mem * 1024)
		start_knowing(running);

	KnownRow *known = find_row(shell, row->head.tid, HASH_ENTER);

	known->row = *row;
	known->row.values =
		memcpy(MemoryContextAlloc(running->known_context, row->length), row->values, row->length);
	known->stands_in = just_written ? generation : 0;
	running->known_bytes += sizeof(KnownRow) + row->length;
}

bool
td_statement_recall(Relation shell, ItemPointerData tid, TdRemoteRow *row)
{
	const KnownRow *known = find_row(shell, tid, HASH_FIND);

	if (known != NULL)
		*row = known->row;
	return known != NULL;
}

void
td_statement_forget(Relation shell, ItemPointerData tid)
{
	(void) find_row(shell, tid, HASH_REMOVE);
}

bool
td_statement_row_stands(Relation shell, ItemPointerData tid)
{
	const KnownRow *known = find_row(shell, tid, HASH_FIND);

	return known != NULL && known->stands_in == generation;
}

void
td_statement_row_ended(Relation shell, ItemPointerData tid)
{
	KnownRow *known = find_row(shell, tid, HASH_FIND);

	if (known != NULL)
		known->stands_in = 0;
}

static TdCall *
start_settling(Relation shell, int slice, CommandId cid)
{
	TdPlacement placement = td_placement_get(shell, NULL);
	StringInfoData request;

	td_rowcall_request(&request, "row.settle", &placement, slice);
	return td_rowcall_write(&placement, slice, &request, cid, NULL);
}

void
td_statement_settle_later(Relation shell, int slice, CommandId cid)
{
	Target *target = writer_of(shell, cid);

	if (target == NULL)
	{
		td_rowcall_wait(shell, start_settling(shell, slice, cid));
		return;
	}

	MemoryContext caller = MemoryContextSwitchTo(running->context);

	target->unsettled = bms_add_member(target->unsettled, slice);
	MemoryContextSwitchTo(caller);
}

static void
let_go(Statement *statement)
{
	Target *holder = statement->holder;

	statement->holder = NULL;
	if (holder != NULL)
	{
		TdPlacement placement = td_placement_get(holder->shell, NULL);
		StringInfoData request;

		td_rowcall_request(&request, "row.release", &placement, statement->held_slice);
		td_call_drop(td_rowcall_write(&placement, statement->held_slice, &request,
									  statement->query->estate->es_output_cid, NULL));
	}
}

void
td_statement_hold_at(Relation shell, int slice)
{
	Target *target = target_of(shell);

	if (target == NULL)
		elog(ERROR, "no statement writes to table \"%s\"", RelationGetRelationName(shell));
	if (running->holder != target || running->held_slice != slice)
		let_go(running);
	target->searches = true;
	running->holder = target;
	running->held_slice = slice;
}

void
td_statement_hold_ended(Relation shell)
{
	if (running != NULL && running->holder != NULL && running->holder->shell == shell)
		running->holder = NULL;
}

static void
send_deferred_rows(void *arg)
{
	Statement *statement = arg;
	MemoryContext caller = td_forward_enter();
	List *calls = NIL;
	List *shells = NIL;
	ListCell *cell;

	foreach(cell, statement->targets)
	{
		Target *target = lfirst(cell);

		for (int slice = 1; target->codec != NULL && slice <= TD_MAX_NODES; slice++)
		{
			StringInfo request = target->requests[slice];

			if (request == NULL)
				continue;
			target->requests[slice] = NULL;
			calls = lappend(calls, td_rowcall_write(&target->placement, slice, request,
													statement->query->estate->es_output_cid, NULL));
			shells = lappend(shells, target->shell);
			pfree(request);
		}
	}
	statement->deferred_bytes = 0;
	for (int i = 0; i < list_length(calls); i++)
		td_rowcall_wait(list_nth(shells, i), list_nth(calls, i));
	td_forward_leave(caller);
}

/* The rows end with the memory of their statement, which has failed. */
static void
discard_deferred_rows(void *arg)
{
}

static const TdDeferredWrites deferred_rows = {send_deferred_rows, discard_deferred_rows};

static bool
reads_system_column(Node *node, void *unused)
{
	if (node != NULL && IsA(node, Var))
		return ((Var *) node)->varattno < 0;
	return expression_tree_walker(node, reads_system_column, NULL);
}

/* A volatile function might catch the error of an earlier row, which is not its own. */
static bool
statement_may_defer(const QueryDesc *query)
{
	const ModifyTableState *insert = (const ModifyTableState *) query->planstate;

	return query->operation == CMD_INSERT && !query->plannedstmt->hasModifyingCTE &&
		   IsA(insert, ModifyTableState) &&
		   !reads_system_column((Node *) ((ModifyTable *) insert->ps.plan)->returningLists, NULL) &&
		   (insert->mt_partition_tuple_routing == NULL ||
			insert->rootResultRelInfo->ri_TrigDesc == NULL) &&
		   !td_load_plan_may_read_tables(query->plannedstmt);
}

static bool
has_row_triggers(Relation shell)
{
	return shell->trigdesc != NULL &&
		   (shell->trigdesc->trig_insert_before_row || shell->trigdesc->trig_insert_after_row);
}

static void
decide_deferral(Statement *statement, Target *target)
{
	if (target->searches || has_row_triggers(target->shell))
		return;
	if (statement->may_defer == 0)
		statement->may_defer = statement_may_defer(statement->query) ? 1 : -1;

	TdShellIndexes indexes = td_forward_prepare_indexes(target->shell);

	if (statement->may_defer > 0 && indexes.withheld == NIL && !indexes.has_exclusion)
	{
		MemoryContext caller = MemoryContextSwitchTo(statement->context);

		target->placement = td_placement_get(target->shell, NULL);
		target->codec = td_portable_row(RelationGetDescr(target->shell));
		MemoryContextSwitchTo(caller);
	}
}

static StringInfo
request_for(Statement *statement, Target *target, int slice)
{
	if (target->requests[slice] == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(statement->context);

		target->requests[slice] = palloc(sizeof(StringInfoData));
		td_forward_request_insert(target->requests[slice], &target->placement, slice, 0, 0, NIL);
		MemoryContextSwitchTo(caller);
	}
	return target->requests[slice];
}

/* The first row goes at once, so that a statement with no other pays nothing for this. */
bool
td_statement_defer_row(Relation shell, TupleTableSlot *slot, CommandId cid)
{
	Target *target = writer_of(shell, cid);

	if (target != NULL && target->inserted < 2 && ++target->inserted == 2)
		decide_deferral(running, target);
	if (target == NULL || target->codec == NULL)
		return false;

	int slice = td_forward_slice_of(shell, &target->placement, slot);

	td_remote_defer(&deferred_rows, running);

	StringInfo request = request_for(running, target, slice);
	int before = request->len;

	td_portable_put_row(request, target->codec, slot->tts_values, slot->tts_isnull);
	running->deferred_bytes += request->len - before;
	if (running->deferred_bytes >= DEFERRED_BYTES)
		td_remote_flush();

	/* Core only passes this on to the indexes, which have no use for it. */
	ItemPointerSet(&slot->tts_tid, MaxBlockNumber, FirstOffsetNumber);
	slot->tts_tableOid = RelationGetRelid(shell);
	return true;
}

static void
settle(Statement *statement)
{
	ListCell *cell;

	if (statement->deferred_bytes > 0)
		td_remote_flush();
	let_go(statement);
	foreach(cell, statement->targets)
	{
		Target *target = lfirst(cell);
		List *calls = NIL;

		for (int slice = 0; (slice = bms_next_member(target->unsettled, slice)) > 0;)
			calls = lappend(calls, start_settling(target->shell, slice,
												  statement->query->estate->es_output_cid));
		target->unsettled = NULL;
		for (int i = 0; i < list_length(calls); i++)
			td_rowcall_wait(target->shell, list_nth(calls, i));
	}
}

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

/* The memory of a failed statement can outlive its subtransaction, as in an SQL function. */
static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *unused)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && running && running->subtransaction >= id)
		running = running->outer;
}

static void
start_statement(QueryDesc *query, int flags)
{
	(next_start ? next_start : standard_ExecutorStart)(query, flags);
	if ((query->operation == CMD_SELECT && !query->plannedstmt->hasModifyingCTE) ||
		(flags & EXEC_FLAG_EXPLAIN_ONLY) || !OidIsValid(td_catalog_am()) || td_member_list() == NIL)
		return;

	MemoryContext context = query->estate->es_query_cxt;
	Statement *statement = MemoryContextAlloc(context, sizeof(Statement));

	*statement = (Statement){.outer = running,
							 .query = query,
							 .context = context,
							 .subtransaction = GetCurrentSubTransactionId(),
							 .pop = {pop_statement, statement}};
	MemoryContextRegisterResetCallback(context, &statement->pop);
	running = statement;
	generation++;
}

static void
finish_statement(QueryDesc *query)
{
	Statement *statement = running;

	while (statement && statement->query != query)
		statement = statement->outer;

	/* First so that AFTER triggers meet no duplicate, then for what WITH clauses wrote last. */
	if (statement && query->estate->es_auxmodifytables == NIL)
		settle(statement);
	(next_finish ? next_finish : standard_ExecutorFinish)(query);
	if (statement)
	{
		settle(statement);
		pop_statement(statement);
	}
}

void
td_forward_statements_init(void)
{
	RegisterSubXactCallback(end_subtransaction, NULL);
	next_start = ExecutorStart_hook;
	ExecutorStart_hook = start_statement;
	next_finish = ExecutorFinish_hook;
	ExecutorFinish_hook = finish_statement;
}
