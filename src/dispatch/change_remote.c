/*
 * The PE's calls for a change of a shell.  One call to each node applies it.  If nodes may have to
 * forward rows to each other, an earlier call opens their inboxes.
 */
#include "postgres.h"

#include "libpq/pqformat.h"

#include "src/catalog/shard.h"
#include "src/bynet/service.h"
#include "src/bynet/stream.h"
#include "src/txn/serial.h"
#include "src/write/load.h"
#include "src/dispatch/change_set.h"
#include "src/dispatch/change_remote.h"
#include "src/dispatch/index_check.h"
#include "src/dispatch/row_call.h"
#include "src/dispatch/run.h"

typedef struct Job
{
	TdChangeRun *change;
	Relation shell;
	TdPlacement placement;
	List *servers; /* of each slice */
	List *nodes;   /* those that are called */
	TdToken token;
} Job;

void
td_change_put_list(StringInfo message, const List *numbers)
{
	pq_sendint32(message, list_length(numbers));
	for (int i = 0; i < list_length(numbers); i++)
		pq_sendint32(message, IsA(numbers, OidList) ? list_nth_oid(numbers, i)
													: (uint32) list_nth_int(numbers, i));
}

List *
td_change_get_list(StringInfo message, NodeTag type)
{
	List *numbers = NIL;

	for (uint32 left = pq_getmsgint(message, 4); left > 0; left--)
	{
		uint32 number = pq_getmsgint(message, 4);

		numbers =
			type == T_OidList ? lappend_oid(numbers, number) : lappend_int(numbers, (int) number);
	}
	return numbers;
}

static TdCall *
start_call(const TdChangeRun *change, int node, const StringInfoData *request)
{
	return td_remote_call(node, request,
						  (TdRemoteAccess){.writes = true, .cid = change->estate->es_output_cid});
}

/* A node may be waiting for rows from one that has failed, so the first answer is taken first. */
static StringInfo
next_reply(Relation shell, List **calls)
{
	int first = td_call_wait_any(*calls);
	TdCall *call = list_nth(*calls, first);

	*calls = list_delete_nth_cell(*calls, first);
	return td_rowcall_wait(shell, call);
}

static void
open_inboxes(Job *job)
{
	StringInfo request = makeStringInfo();
	List *calls = NIL;

	job->token = td_token_make();
	td_service_request(request, "change.listen");
	td_token_put(request, job->token);
	for (int i = 0; i < list_length(job->nodes); i++)
		calls = lappend(calls, start_call(job->change, list_nth_int(job->nodes, i), request));
	td_call_wait_all(calls);
}

static void
put_placement(StringInfo request, const Job *job)
{
	const TdLayout *layout = job->placement.layout;

	pq_sendint64(request, job->placement.storage);
	td_change_put_list(request, job->servers);
	pq_sendbytes(request, (const char *) layout->slices, layout->nslices);
	pq_sendbytes(request, (const char *) layout->owners, sizeof(layout->owners));
}

static void
put_shape(StringInfo request, const Job *job)
{
	const TdChangeShape *shape = job->change->shape;

	pq_sendbyte(request, shape->command);
	pq_sendbyte(request, shape->has_controls);
	pq_sendbyte(request, shape->drops);
	pq_sendbyte(request, shape->keeps_key);
	pq_sendbyte(request, shape->keeps_place);
	pq_sendbyte(request, shape->keeps_unique);
	pq_sendbyte(request, shape->keeps_indexes);
	pq_sendbyte(request, shape->forwards);
	td_change_put_list(request, shape->sources);
	td_portable_put_row(request, td_portable_row(RelationGetDescr(job->shell)), shape->constants,
						shape->nulls);
}

static TdCall *
start_applying(const Job *job, int node, const TdDispatch *held, bool stands_back)
{
	StringInfo request = makeStringInfo();

	td_service_request(request, "change.apply");
	pq_sendbyte(request, held != NULL);
	if (held != NULL)
		td_dispatch_put_held(request, held, node);
	put_placement(request, job);
	put_shape(request, job);
	pq_sendbyte(request, stands_back);

	/* A shard has its share of what makes the statement a large one. */
	pq_sendint32(request, Max(td_load_min_rows / (2 * list_length(job->servers)), 1));
	if (job->change->shape->forwards)
	{
		td_token_put(request, job->token);
		pq_sendint32(request, list_length(job->nodes));
		for (int i = 0; i < list_length(job->nodes); i++)
			td_link_put_member(request, td_member_get(list_nth_int(job->nodes, i)));
	}
	return td_remote_call(node, request,
						  (TdRemoteAccess){.writes = true,
										   .cid = job->change->estate->es_output_cid,
										   .resumes = held != NULL});
}

static void
take_outcome(const Job *job, StringInfo reply)
{
	TdChangeOutcome *outcome = &job->change->outcome;

	for (int slice; (slice = pq_getmsgbyte(reply)) != 0;)
	{
		TdPostponedCheck *check = palloc(sizeof(TdPostponedCheck));

		if (!td_rowcall_has_slice(&job->placement, slice))
			td_rowcall_malformed("outcome of a change");
		*check = (TdPostponedCheck){slice, td_change_get_list(reply, T_OidList)};
		job->change->postponed = lappend(job->change->postponed, check);
	}
	for (int kind = 0; kind < TD_ACTION_COUNT; kind++)
		outcome->rows[kind] += pq_getmsgint64(reply);
	outcome->forwarded += pq_getmsgint64(reply);

	int count = (reply->len - reply->cursor) / (int) sizeof(ItemPointerData);

	if (count > 0)
		pq_copymsgbytes(reply, (char *) td_changeset_add_contended(outcome, count),
						count * (int) sizeof(ItemPointerData));
	pq_getmsgend(reply);
}

void
td_change_remote_apply(TdChangeRun *change, const TdDispatch *dispatch, const List *holders,
					   bool stands_back)
{
	Relation shell = change->result->ri_RelationDesc;
	Job job = {change, shell, td_placement_get(shell, NULL)};
	List *calls = NIL;

	td_serial_write(shell);
	for (int i = 0; i < job.placement.layout->nslices; i++)
	{
		int node = td_placement_server(&job.placement, job.placement.layout->slices[i], NULL);

		job.servers = lappend_int(job.servers, node);
		if (change->shape->forwards || list_member_int(holders, node))
			job.nodes = list_append_unique_int(job.nodes, node);
	}
	if (change->shape->forwards)
		open_inboxes(&job);
	for (int i = 0; i < list_length(job.nodes); i++)
	{
		int node = list_nth_int(job.nodes, i);

		calls = lappend(calls,
						start_applying(&job, node, list_member_int(holders, node) ? dispatch : NULL,
									   stands_back));
	}
	while (calls != NIL)
		take_outcome(&job, next_reply(shell, &calls));
}

void
td_change_remote_check(TdChangeRun *change)
{
	Relation shell = change->result->ri_RelationDesc;
	TdPlacement placement = td_placement_get(shell, NULL);
	List *calls = NIL;
	ListCell *cell;

	/* The rows that core's executor has changed may still be on their way. */
	td_remote_flush();
	foreach(cell, change->postponed)
	{
		const TdPostponedCheck *check = lfirst(cell);
		StringInfo request = makeStringInfo();

		td_rowcall_request(request, "change.check", &placement, check->slice);
		td_change_put_list(request, check->containers);
		calls =
			lappend(calls, start_call(change, td_placement_server(&placement, check->slice, NULL),
									  request));
	}
	while (calls != NIL)
		next_reply(shell, &calls);
	if (!change->shape->keeps_indexes || !change->shape->keeps_key)
		td_indexcheck_new_rows(shell);
}
