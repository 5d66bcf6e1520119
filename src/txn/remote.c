/*
 * Putting requests into envelopes, deferred writes, and the PE's names for handles.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "tcop/pquery.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "src/bynet/service.h"
#include "src/txn/envelope.h"
#include "src/txn/handle.h"
#include "src/txn/participant.h"
#include "src/txn/remote.h"
#include "src/txn/view.h"

struct TdHandleName
{
	uint64 name;
	bool used[TD_MAX_NODES + 1];
	MemoryContextCallback callback;
};

typedef enum DeferredState
{
	NOTHING_DEFERRED,
	BUFFERED,
	FLUSHING,
	LOST /* a flush has failed in a subtransaction that did not own the writes */
} DeferredState;

static struct
{
	DeferredState state;
	const TdDeferredWrites *writes;
	void *arg;
	int level;
} deferred;

static uint64 names_given;

void (*td_remote_write_hook)(int node, CommandId cid);

void
td_remote_flush(void)
{
	if (deferred.state == LOST)
		ereport(ERROR, (errcode(ERRCODE_TRANSACTION_ROLLBACK),
						errmsg("an earlier write of this transaction has failed on its way to a "
							   "node")));
	if (deferred.state != BUFFERED)
		return;
	deferred.state = FLUSHING;
	deferred.writes->flush(deferred.arg);
	deferred.state = NOTHING_DEFERRED;
}

void
td_remote_defer(const TdDeferredWrites *writes, void *arg)
{
	int level = GetCurrentTransactionNestLevel();

	if (deferred.state == BUFFERED && deferred.writes == writes && deferred.arg == arg &&
		deferred.level == level)
		return;
	if (deferred.state == FLUSHING)
		elog(ERROR, "a write cannot be deferred while others are flushed");
	td_remote_flush();
	deferred.state = BUFFERED;
	deferred.writes = writes;
	deferred.arg = arg;
	deferred.level = level;
}

void
td_remote_at_end_of_level(int level, bool commits)
{
	DeferredState state = deferred.state;

	if (commits)
	{
		deferred.level = Min(deferred.level, level - 1);
		return;
	}
	if (deferred.level >= level)
		deferred.state = NOTHING_DEFERRED;
	else if (state == FLUSHING)
		deferred.state = LOST;
	if (deferred.state != state && state != LOST)
		deferred.writes->discard(deferred.arg);
}

/* The cursor that is running, if a subtransaction that began after it is the current one. */
static Portal
outer_cursor(int level)
{
	if (ActivePortal == NULL || ActivePortal->createLevel >= level)
		return NULL;
	for (ResourceOwner owner = CurrentResourceOwner; owner; owner = ResourceOwnerGetParent(owner))
		if (owner == CurTransactionResourceOwner)
			return NULL;
	return ActivePortal;
}

static TdCaller
current_caller(void)
{
	int level = GetCurrentTransactionNestLevel();

	if (deferred.state == FLUSHING)
		return (TdCaller){.level = deferred.level};
	return (TdCaller){level, outer_cursor(level)};
}

static int
choose_flags(TdRemoteAccess access, bool is_first)
{
	int flags = access.writes ? TD_ENVELOPE_WRITES : 0;

	if (access.resumes)
		return flags | TD_ENVELOPE_RESUMES;
	if (access.snapshot == NULL)
		return flags | TD_ENVELOPE_LATEST | (is_first || !access.writes ? TD_ENVELOPE_HORIZON : 0);

	/* One snapshot serves many statements, and is derived only once. */
	if (access.keeps || access.writes || (IsolationUsesXactSnapshot() && IsTransactionBlock()))
		return flags | TD_ENVELOPE_KEEPS;
	return flags;
}

static void
put_write(StringInfo message, TdCaller caller, CommandId cid)
{
	TransactionId subxid = InvalidTransactionId;

	if (caller.level == GetCurrentTransactionNestLevel())
		subxid = IsInParallelMode() ? GetCurrentTransactionIdIfAny() : GetCurrentTransactionId();
	pq_sendint64(message, U64FromFullTransactionId(GetTopFullTransactionId()));
	pq_sendint32(message, subxid);
	pq_sendint32(message, cid);
}

static void
put_head(StringInfo message, TdParticipant *participant, TdCaller caller, int flags)
{
	int owner_level = caller.cursor != NULL ? caller.cursor->createLevel : caller.level;

	td_service_request(message, "txn.call");
	pq_sendbyte(message, flags);
	pq_sendbyte(message, XactIsoLevel);
	pq_sendint32(message, MyProc->lockGroupLeader ? MyProc->lockGroupLeader->pid : MyProcPid);
	pq_sendint32(message, td_participant_depth(participant, caller.level));
	pq_sendint32(message, td_participant_depth(participant, owner_level));
	td_participant_put_settings(participant, message);
	pq_sendint32(message, participant->closes.len / sizeof(uint64));
	appendBinaryStringInfo(message, participant->closes.data, participant->closes.len);
	resetStringInfo(&participant->closes);
}

TdCall *
td_remote_call(int node, const StringInfoData *request, TdRemoteAccess access)
{
	if (IsParallelWorker() && (access.writes || TransactionIdIsValid(GetTopTransactionIdIfAny())))
		ereport(ERROR, (errcode(ERRCODE_INVALID_TRANSACTION_STATE),
						errmsg("a parallel worker cannot use a distributed table in a transaction "
							   "that writes"),
						errhint("Label functions that use such tables PARALLEL RESTRICTED.")));
	td_remote_flush();
	if (access.writes && td_remote_write_hook != NULL)
		td_remote_write_hook(node, access.cid);

	TdCaller caller = current_caller();
	int flags = choose_flags(access, td_participant_find(node) == NULL);
	TdParticipant *participant = td_participant_ready(
		node, caller, access.writes || access.keeps || (flags & TD_ENVELOPE_KEEPS));
	StringInfoData message;

	initStringInfo(&message);
	put_head(&message, participant, caller, flags);
	if (flags & TD_ENVELOPE_HORIZON)
		pq_sendint64(&message, td_view_horizon());
	if (flags & TD_ENVELOPE_WRITES)
		put_write(&message, caller, access.cid);
	if (!(flags & TD_ENVELOPE_RESUMES))
		td_view_put(&message, access.snapshot);
	if (flags & TD_ENVELOPE_KEEPS)
		pq_sendint32(&message, MyProc->xmin);
	appendBinaryStringInfo(&message, request->data, request->len);
	participant->holds_snapshots |= access.keeps;
	if (access.writes && participant->wrote_level == 0)
		participant->wrote_level = caller.level;

	TdCall *call = td_link_call(participant->link, &message);

	pfree(message.data);
	return call;
}

/*
 * A session that idles in a READ COMMITTED transaction has no snapshot, and so must not hold back
 * VACUUM on a node either, unless it has written there.  This runs when a portal is dropped.
 */
static void
rest_nodes(ResourceReleasePhase phase, bool commits, bool is_top_level, void *argument)
{
	ListCell *cell;

	if (td_participants == NIL || phase != RESOURCE_RELEASE_AFTER_LOCKS || !commits ||
		ActivePortal != NULL || !IsTransactionState() || !IsTransactionBlock() ||
		deferred.state != NOTHING_DEFERRED || HaveRegisteredOrActiveSnapshot())
		return;
	foreach(cell, td_participants)
	{
		TdParticipant *participant = lfirst(cell);
		StringInfoData request;

		/* Under another caller the link would have to be drained, which may raise an error. */
		if (!participant->holds_snapshots || participant->wrote_level != 0 ||
			participant->begun_level == 0 || participant->has_busy_cursor ||
			participant->busy_level != GetCurrentTransactionNestLevel())
			continue;
		initStringInfo(&request);
		td_service_request(&request, "txn.rest");
		td_call_forget(
			td_remote_call(participant->node, &request, (TdRemoteAccess){.resumes = true}));

		/* The portal of that call has a snapshot too. */
		td_call_forget(td_link_sql(participant->link, "CLOSE ALL"));
		participant->holds_snapshots = false;
		pfree(request.data);
	}
}

void
td_remote_init(void)
{
	RegisterResourceReleaseCallback(rest_nodes, NULL);
}

void
td_remote_put_snapshot(StringInfo request, Snapshot snapshot)
{
	td_view_put(request, snapshot);
}

bool
td_remote_has_written(int node)
{
	td_remote_flush();

	const TdParticipant *participant = td_participant_find(node);

	return participant != NULL && participant->wrote_level != 0;
}

List *
td_remote_written_nodes(void)
{
	List *nodes = NIL;

	for (int node = 1; node <= TD_MAX_NODES; node++)
		if (td_remote_has_written(node))
			nodes = lappend_int(nodes, node);
	return nodes;
}

static void
release_name(void *name)
{
	td_handle_release(name);
}

TdHandleName *
td_handle_name(void)
{
	TdHandleName *name = palloc(sizeof(TdHandleName));

	*name = (TdHandleName){.name = ++names_given, .callback = {.func = release_name, .arg = name}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &name->callback);
	return name;
}

void
td_handle_put(StringInfo request, TdHandleName *name, int node)
{
	Assert(node >= 1 && node <= TD_MAX_NODES);
	name->used[node] = true;
	pq_sendint64(request, name->name);
}

void
td_handle_release(TdHandleName *name)
{
	ListCell *cell;

	foreach(cell, td_participants)
	{
		TdParticipant *participant = lfirst(cell);

		if (name->used[participant->node] && participant->begun_level != 0)
			pq_sendint64(&participant->closes, name->name);
	}
	memset(name->used, 0, sizeof(name->used));
	name->name = ++names_given;
}
