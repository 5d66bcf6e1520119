/*
 * A node's side of a move.  Its inbox lasts for the whole move, and the PE has it emptied only once
 * every sender has finished.
 */
#include "postgres.h"

#include "access/table.h"
#include "libpq/pqformat.h"
#include "utils/snapmgr.h"

#include "src/catalog/portable.h"
#include "src/catalog/shard.h"
#include "src/bynet/service.h"
#include "src/txn/handle.h"
#include "src/txn/twin.h"
#include "src/dispatch/move/deal.h"
#include "src/dispatch/move/intake.h"
#include "src/dispatch/move/service.h"

#define REPLY_BYTES (1024 * 1024)

static const TdHandleKind inbox_kind = {"move inbox"};

static void
serve_open(StringInfo request, StringInfo reply)
{
	TdHandle *handle = td_handle_open(request, &inbox_kind);
	TdToken token = td_token_get(request);
	int last_slice = td_service_get_node(request);
	MemoryContext caller = MemoryContextSwitchTo(handle->context);

	handle->state = td_inbox_open(token, last_slice + 1);
	MemoryContextSwitchTo(caller);
}

static TdDiff
get_diff(StringInfo request)
{
	TdDiff diff = {.after = GetActiveSnapshot()};

	if (pq_getmsgbyte(request))
		diff.before = td_twin_get_snapshot(request);
	diff.portion = pq_getmsgint64(request);
	diff.next = pq_getmsgint(request, 4);
	return diff;
}

static void
put_outcome(StringInfo reply, const TdDiff *diff, TdDealt dealt)
{
	UnregisterSnapshot(diff->before);
	pq_sendint64(reply, dealt.rows);
	pq_sendint64(reply, dealt.travelled);
	pq_sendint32(reply, diff->next);
}

static void
serve_count(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), AccessShareLock);
	TdDiff diff = get_diff(request);

	put_outcome(reply, &diff, (TdDealt){td_diff_run(shard, &diff)});
	table_close(shard, NoLock);
}

/* Returns the members that follow the deal. */
static List *
get_deal(StringInfo request, TdDeal *deal)
{
	bool is_member[PG_UINT8_MAX + 1] = {true};
	List *members = NIL;

	pq_copymsgbytes(request, (char *) deal, sizeof(TdDeal));
	while (request->cursor < request->len)
	{
		members = lappend(members, td_link_get_member(request));
		is_member[((TdMember *) llast(members))->id] = true;
	}
	for (int cell = 0; cell < TD_LAYOUT_CELLS; cell++)
	{
		int slice = deal->owners[cell];

		if (slice < 1 || slice > TD_MAX_NODES || !is_member[deal->nodes[slice][0]] ||
			!is_member[deal->nodes[slice][1]])
			td_portable_reject("A move names an unknown slice or node.");
	}
	return members;
}

static void
serve_send(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), AccessShareLock);
	TdDiff diff = get_diff(request);
	TdToken token = td_token_get(request);
	TdDeal deal;
	TdStream *stream = td_stream_open(token, get_deal(request, &deal));
	TdShardGuard guard = td_shard_enter(shard);
	TdDealt dealt = td_deal_run(shard, &diff, &deal, stream);

	td_shard_leave(guard);
	put_outcome(reply, &diff, dealt);
	table_close(shard, NoLock);
}

static void
serve_take_in(StringInfo request, StringInfo reply)
{
	TdInbox *inbox = td_handle_resume(request, &inbox_kind)->state;
	TdShardId id = td_shard_get(request);
	bool fills = pq_getmsgbyte(request) != 0;
	StringInfo batch = makeStringInfo();

	if (td_inbox_next(inbox, id.slice, 0, batch) < 0)
		return;

	Relation shard = td_shard_open(id, RowExclusiveLock);
	TdShardGuard guard = td_shard_enter(shard);

	PushActiveSnapshot(GetLatestSnapshot());

	TdIntake *intake = td_intake_begin(shard, fills);

	do
		td_intake_add(intake, batch->data, batch->len);
	while (td_inbox_next(inbox, id.slice, 0, batch) >= 0);
	td_intake_finish(intake);
	PopActiveSnapshot();
	td_shard_leave(guard);
	table_close(shard, NoLock);
}

/* Returns some batches, each after its length; none once the queue is empty. */
static void
serve_hand_over(StringInfo request, StringInfo reply)
{
	TdInbox *inbox = td_handle_resume(request, &inbox_kind)->state;
	int queue = td_service_get_node(request);
	StringInfo batch = makeStringInfo();

	while (reply->len < REPLY_BYTES && td_inbox_next(inbox, queue, 0, batch) >= 0)
	{
		pq_sendint32(reply, batch->len);
		appendBinaryStringInfo(reply, batch->data, batch->len);
	}
}

void
td_moveservice_init(void)
{
	td_service_register("move.open", serve_open);
	td_service_register("move.count", serve_count);
	td_service_register("move.send", serve_send);
	td_service_register("move.take_in", serve_take_in);
	td_service_register("move.hand_over", serve_hand_over);
}
