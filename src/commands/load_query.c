/*
 * INSERT ... SELECT and CREATE TABLE AS through the bulk loader.
 *
 * Nobody knows beforehand how many rows a query has, so the first are held back.  If it ends with
 * too few, core gets them after all and runs as if nothing had come between.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/tuplestore.h"

#include "src/catalog/catalog.h"
#include "src/catalog/placement.h"
#include "src/store/logical.h"
#include "src/write/load.h"
#include "src/write/unique.h"
#include "src/dispatch/load.h"
#include "src/planner/target_set.h"
#include "src/commands/load_query.h"

/* Rows on their way from a query to a table. */
typedef struct Feed
{
	ResultRelInfo *result;
	EState *estate;
	bool from_query;	   /* rather than from VALUES */
	Tuplestorestate *held; /* until the load begins */
	TupleTableSlot *held_slot;
	TdLoad *load;
	TupleTableSlot *row; /* of the table's own descriptor */
	uint64 rows;
	uint64 loaded;
} Feed;

/* Takes the place of the ModifyTable node's child when there are few rows. */
typedef struct Replay
{
	PlanState state;
	Feed *feed;
} Replay;

typedef struct Receiver
{
	DestReceiver base;
	DestReceiver *core;
	EState *query_estate;
	PlanState *plan;
	Feed *feed; /* NULL if the new table cannot be loaded */
} Receiver;

static object_access_hook_type next_object_access;

/* While core creates the table of a query, the first relation that it makes is that table. */
static Oid *awaited_relation;

static Feed *
feed_begin(ResultRelInfo *result, EState *estate, TupleDesc input, bool from_query)
{
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Feed *feed = palloc0(sizeof(Feed));

	feed->result = result;
	feed->estate = estate;
	feed->from_query = from_query;
	feed->held = tuplestore_begin_heap(false, false, work_mem);
	feed->held_slot = ExecInitExtraTupleSlot(estate, input, &TTSOpsMinimalTuple);
	MemoryContextSwitchTo(caller);
	return feed;
}

/* Returns NULL when there are no more. */
static TupleTableSlot *
next_held_row(Feed *feed)
{
	if (feed->held != NULL && !tuplestore_gettupleslot(feed->held, true, false, feed->held_slot))
	{
		tuplestore_end(feed->held);
		feed->held = NULL;
	}
	return feed->held != NULL ? feed->held_slot : NULL;
}

static void
load_row(Feed *feed, TupleTableSlot *input)
{
	TupleTableSlot *row = ExecClearTuple(feed->row);
	int count = row->tts_tupleDescriptor->natts;

	slot_getallattrs(input);
	memcpy(row->tts_values, input->tts_values, sizeof(Datum) * count);
	memcpy(row->tts_isnull, input->tts_isnull, sizeof(bool) * count);
	ExecStoreVirtualTuple(row);
	ResetPerTupleExprContext(feed->estate);

	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(feed->estate));

	td_load_row(feed->load, row, ++feed->loaded);
	MemoryContextSwitchTo(caller);
}

static void
start_loading(Feed *feed)
{
	MemoryContext caller = MemoryContextSwitchTo(feed->estate->es_query_cxt);
	TupleDesc desc = RelationGetDescr(feed->result->ri_RelationDesc);

	feed->load = td_load_begin(feed->result, feed->estate, feed->from_query);
	td_load_check_references(feed->load);
	feed->row = ExecInitExtraTupleSlot(feed->estate, desc, &TTSOpsVirtual);
	MemoryContextSwitchTo(caller);
	while (next_held_row(feed) != NULL)
		load_row(feed, feed->held_slot);
}

static void
feed_row(Feed *feed, TupleTableSlot *input)
{
	feed->rows++;
	if (feed->load == NULL && feed->rows >= (uint64) td_load_min_rows)
		start_loading(feed);
	if (feed->load != NULL)
		load_row(feed, input);
	else
		tuplestore_puttupleslot(feed->held, input);
}

static TupleTableSlot *
replay_row(PlanState *state)
{
	return next_held_row(((Replay *) state)->feed);
}

/* Runs core's ModifyTable node, with the held rows as its input. */
static void
insert_held_rows(ModifyTableState *node, ExecProcNodeMtd modify_table, Feed *feed)
{
	PlanState *child = outerPlanState(node);
	Replay replay = {*child, feed};

	replay.state.ExecProcNode = replay_row;
	replay.state.chgParam = NULL;
	outerPlanState(node) = &replay.state;
	modify_table(&node->ps);
	outerPlanState(node) = child;
}

/* Core's own function, which is the same for every ModifyTable node but has no exported name. */
static ExecProcNodeMtd core_modify_table;

static TupleTableSlot *
run_insert(PlanState *state)
{
	ModifyTableState *node = castNode(ModifyTableState, state);
	PlanState *child = outerPlanState(node);

	if (node->mt_done)
		return NULL;

	Feed *feed = feed_begin(node->resultRelInfo, state->state, ExecGetResultType(child),
							td_unique_is_from_query(node));

	for (TupleTableSlot *input = ExecProcNode(child); !TupIsNull(input);
		 input = ExecProcNode(child))
		feed_row(feed, input);
	if (feed->load == NULL)
	{
		insert_held_rows(node, core_modify_table, feed);
		return NULL;
	}

	uint64 dropped = td_load_finish(feed->load);

	if (node->canSetTag)
		state->state->es_processed += feed->rows - dropped;
	node->mt_done = true;
	return NULL;
}

static bool
has_few_rows(const Plan *plan)
{
	if (IsA(plan, ValuesScan))
		return list_length(((const ValuesScan *) plan)->values_lists) < td_load_min_rows;
	return IsA(plan, Result) && plan->lefttree == NULL && td_load_min_rows > 1;
}

/* Whether the child's columns are the table's, with nothing to drop or to convert. */
static bool
yields_table_rows(const PlanState *child, TupleDesc table)
{
	TupleDesc desc = child->ps_ResultTupleDesc;

	if (desc->natts != table->natts)
		return false;
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(table, i)->attisdropped && !TupleDescAttr(table, i)->attgenerated &&
			TupleDescAttr(table, i)->atttypid != TupleDescAttr(desc, i)->atttypid)
			return false;
	return true;
}

void
td_query_divert_insert(QueryDesc *query)
{
	if (!IsA(query->planstate, ModifyTableState))
		return;

	ModifyTableState *node = (ModifyTableState *) query->planstate;
	const ModifyTable *plan = (const ModifyTable *) node->ps.plan;
	Relation rel = node->resultRelInfo->ri_RelationDesc;

	if (has_few_rows(outerPlan(plan)) || plan->onConflictAction != ONCONFLICT_NONE ||
		plan->returningLists != NIL || plan->withCheckOptionLists != NIL ||
		query->plannedstmt->hasModifyingCTE || !td_load_possible(rel) ||
		!yields_table_rows(outerPlanState(node), RelationGetDescr(rel)) ||
		td_load_plan_may_read_tables(query->plannedstmt))
		return;
	core_modify_table = node->ps.ExecProcNodeReal;
	ExecSetExecProcNode(&node->ps, run_insert);
}

static void
object_access(ObjectAccessType access, Oid class, Oid object, int subid, void *arg)
{
	if (awaited_relation != NULL && access == OAT_POST_CREATE && class == RelationRelationId &&
		subid == 0)
	{
		*awaited_relation = object;
		awaited_relation = NULL;
	}
	if (next_object_access != NULL)
		next_object_access(access, class, object, subid, arg);
}

static Oid
create_table(Receiver *receiver, int operation, TupleDesc desc)
{
	static Oid created;

	created = InvalidOid;
	awaited_relation = &created;
	PG_TRY();
	{
		receiver->core->rStartup(receiver->core, operation, desc);
	}
	PG_FINALLY();
	{
		awaited_relation = NULL;
	}
	PG_END_TRY();
	return created;
}

static TupleTableSlot *
no_row(PlanState *state)
{
	return NULL;
}

static void
receiver_startup(DestReceiver *self, int operation, TupleDesc desc)
{
	Receiver *receiver = (Receiver *) self;
	Relation rel = table_open(create_table(receiver, operation, desc), NoLock);

	if (!td_load_possible(rel))
	{
		table_close(rel, NoLock);
		return;
	}

	ResultRelInfo *result;
	EState *estate = td_spread_open_target(rel, GetCurrentCommandId(true), &result);

	GetCurrentTransactionId();
	receiver->feed = feed_begin(result, estate, desc, true);
	if (td_target_fill(receiver->plan, result, estate, &receiver->query_estate->es_processed))
		ExecSetExecProcNode(receiver->plan, no_row);
}

static bool
receiver_receive(TupleTableSlot *slot, DestReceiver *self)
{
	Receiver *receiver = (Receiver *) self;

	if (receiver->feed == NULL)
		return receiver->core->receiveSlot(slot, receiver->core);
	feed_row(receiver->feed, slot);
	return true;
}

static void
receiver_shutdown(DestReceiver *self)
{
	Receiver *receiver = (Receiver *) self;
	Feed *feed = receiver->feed;

	if (feed != NULL)
	{
		Relation rel = feed->result->ri_RelationDesc;

		/* In the delta, a node or logical decoding would see a duplicate before it is dropped. */
		if (feed->load == NULL && feed->rows > 0 && td_unique_drops_duplicates(rel) &&
			(td_placement_is_shell(rel) || td_logical_wanted(rel)))
			start_loading(feed);
		if (feed->load != NULL)
			receiver->query_estate->es_processed -= td_load_finish(feed->load);
		while (next_held_row(feed) != NULL)
			receiver->core->receiveSlot(feed->held_slot, receiver->core);
		td_spread_close_target(feed->estate, feed->result);
		table_close(rel, NoLock);
		receiver->feed = NULL;
	}
	receiver->core->rShutdown(receiver->core);
}

static void
receiver_destroy(DestReceiver *self)
{
	((Receiver *) self)->core->rDestroy(((Receiver *) self)->core);
}

void
td_query_divert_creation(QueryDesc *query)
{
	Receiver *receiver = MemoryContextAllocZero(query->estate->es_query_cxt, sizeof(Receiver));

	receiver->base = (DestReceiver){receiver_receive, receiver_startup, receiver_shutdown,
									receiver_destroy, DestNone};
	receiver->core = query->dest;
	receiver->query_estate = query->estate;
	receiver->plan = query->planstate;
	query->dest = &receiver->base;
}

void
td_query_load_init(void)
{
	next_object_access = object_access_hook;
	object_access_hook = object_access;
}
