/*
 * The service "txn.call": puts a node's backend in the place of the PE's, and runs a request.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "src/bynet/service.h"
#include "src/txn/branch.h"
#include "src/txn/commands.h"
#include "src/txn/envelope.h"
#include "src/txn/history.h"
#include "src/txn/settings.h"
#include "src/txn/twin.h"
#include "src/txn/waits.h"

#define MAX_KEPT 16

/* A twin that later calls get again, so that they find rows in the same places. */
typedef struct Kept
{
	TdView *view;
	Snapshot twin;
} Kept;

/* In the order of their first use. */
static Kept kept[MAX_KEPT];
static int nkept;

static CommandId command = InvalidCommandId;
static int isolation;

CommandId
td_twin_command(void)
{
	if (command == InvalidCommandId)
		ereport(ERROR,
				(errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("a call writes without saying so")));
	return command;
}

int
td_twin_isolation(void)
{
	return isolation;
}

static void
release_kept(int index)
{
	UnregisterSnapshotFromOwner(kept[index].twin, TopTransactionResourceOwner);
	pfree(kept[index].view);
	nkept--;
	memmove(&kept[index], &kept[index + 1], (nkept - index) * sizeof(Kept));
}

static void
release_all_kept(void)
{
	while (nkept > 0)
		release_kept(nkept - 1);
}

/* The PE has no snapshot left that is older than its xmin. */
static void
release_older_than(TransactionId pe_xmin)
{
	for (int i = nkept - 1; i >= 0; i--)
		if (TransactionIdPrecedes((TransactionId) kept[i].view->xmin, pe_xmin))
			release_kept(i);
}

/* The first twin always stays, to hold back the horizon for the others. */
static void
keep(const TdView *view, Snapshot twin)
{
	Kept entry = {td_view_copy(view, TopTransactionContext),
				  RegisterSnapshotOnOwner(twin, TopTransactionResourceOwner)};

	if (nkept == MAX_KEPT)
		release_kept(1);
	kept[nkept++] = entry;
}

static Snapshot
find_kept(const TdView *view)
{
	for (int i = nkept - 1; i >= 0; i--)
		if (td_view_equals(kept[i].view, view))
			return kept[i].twin;
	return NULL;
}

static void
catch_up(const TdView *view)
{
	td_branch_recall();
	td_branch_await(view);
	AcceptInvalidationMessages();
}

static void
push_twin(const TdView *view, bool keeps)
{
	CommandId curcid = td_commands_for_snapshot(view->curcid);
	Snapshot known = find_kept(view);
	Snapshot twin = known;

	while (twin == NULL)
	{
		catch_up(view);
		twin = td_history_derive(view);
	}
	PushCopiedSnapshot(twin);
	GetActiveSnapshot()->curcid = curcid;
	if (keeps && known == NULL)
		keep(view, GetActiveSnapshot());
}

Snapshot
td_twin_get_snapshot(StringInfo request)
{
	push_twin(td_view_get(request), false);

	Snapshot twin = RegisterSnapshot(GetActiveSnapshot());

	PopActiveSnapshot();
	return twin;
}

static void
push_snapshot(StringInfo request, int flags)
{
	const TdView *view = td_view_get(request);

	if (flags & TD_ENVELOPE_LATEST)
	{
		catch_up(view);
		PushActiveSnapshot(GetLatestSnapshot());
		return;
	}
	if (flags & TD_ENVELOPE_KEEPS)
		release_older_than(pq_getmsgint(request, 4));
	push_twin(view, flags & TD_ENVELOPE_KEEPS);
}

static void
begin_write(StringInfo request)
{
	uint64 pe_xid = pq_getmsgint64(request);
	TransactionId pe_subxid = pq_getmsgint(request, 4);

	td_branch_recall();
	td_branch_note_write(pe_xid, pe_subxid);
	command = td_commands_for_write(pq_getmsgint(request, 4));
}

/* Above all, nothing may be written outside the transaction that the PE has begun. */
static void
check_level(uint32 level, int flags)
{
	if (level != (IsTransactionBlock() ? GetCurrentTransactionNestLevel() : 0) ||
		(level == 0 && (flags & (TD_ENVELOPE_WRITES | TD_ENVELOPE_KEEPS))))
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
						errmsg("the node's transaction is not the one that the PE expects")));
}

static void
serve_call(StringInfo request, StringInfo reply)
{
	int flags = pq_getmsgbyte(request);

	command = InvalidCommandId;
	isolation = pq_getmsgbyte(request);
	td_waits_serve_for((int) pq_getmsgint(request, 4));
	check_level(pq_getmsgint(request, 4), flags);
	td_handle_begin_call((int) pq_getmsgint(request, 4));
	td_shipped_apply(request);
	for (uint32 closes = pq_getmsgint(request, 4); closes > 0; closes--)
		td_handle_close_named(pq_getmsgint64(request));
	if (flags & TD_ENVELOPE_HORIZON)
	{
		td_branch_recall();
		td_history_advance(pq_getmsgint64(request));
	}
	if (flags & TD_ENVELOPE_WRITES)
		begin_write(request);
	if (!(flags & TD_ENVELOPE_RESUMES))
		push_snapshot(request, flags);

	/* So that the command counter moves on, and later snapshots of the node's own see the write. */
	if (flags & TD_ENVELOPE_WRITES)
		(void) GetCurrentCommandId(true);
	td_service_run(request, reply);
	td_handle_leave();
	if (!(flags & TD_ENVELOPE_RESUMES))
		PopActiveSnapshot();
}

/* The PE has no snapshot at all.  The envelope has closed its handles. */
static void
serve_rest(StringInfo request, StringInfo reply)
{
	release_all_kept();
}

static void
end_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		release_all_kept();
		if (event == XACT_EVENT_PRE_COMMIT && TransactionIdIsValid(GetTopTransactionIdIfAny()))
			td_history_add_local();
		return;
	}
	nkept = 0;
	command = InvalidCommandId;
	td_commands_at_end_of_transaction();
	td_branch_at_end_of_transaction(event == XACT_EVENT_PREPARE);
	if (event == XACT_EVENT_ABORT)
		td_shipped_note_rollback();
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		td_shipped_note_rollback();
}

void
td_twin_init(void)
{
	td_service_register("txn.call", serve_call);
	td_service_register("txn.rest", serve_rest);
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
