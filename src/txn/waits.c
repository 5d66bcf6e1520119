/*
 * Gathering lock waits, and tdext.blocking_pids().
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "src/base/shared.h"
#include "src/bynet/link.h"
#include "src/bynet/service.h"
#include "src/txn/waits.h"

PG_FUNCTION_INFO_V1(td_sql_blocking_pids);

/* One for each PGPROC.  An entry is stale if the pid is no longer that of its process. */
typedef struct Servant
{
	int pid;
	int pe_pid;
} Servant;

static Size
size_of_servants(void)
{
	return MaxBackends * sizeof(Servant);
}

static TdSharedArea area = {.name = "tdext servants", .size = size_of_servants};

void
td_waits_serve_for(int pe_pid)
{
	Servant *self = (Servant *) area.address + (MyProc - ProcGlobal->allProcs);

	if (self->pid == MyProcPid && self->pe_pid == pe_pid)
		return;
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	*self = (Servant){MyProcPid, pe_pid};
	LWLockRelease(area.lock);
}

static TdProcess
identify(int pid)
{
	const Servant *servants = area.address;
	TdProcess process = {td_service_node(), pid};

	LWLockAcquire(area.lock, LW_SHARED);
	for (int i = 0; process.node != 0 && i < MaxBackends; i++)
		if (servants[i].pid == pid && ProcGlobal->allProcs[i].pid == pid &&
			ProcGlobal->allProcs[i].databaseId == MyDatabaseId)
			process = (TdProcess){0, servants[i].pe_pid};
	LWLockRelease(area.lock);
	return process;
}

static List *
add_wait(List *waits, TdWait wait)
{
	return lappend(waits, memcpy(palloc(sizeof(wait)), &wait, sizeof(wait)));
}

/* A parallel worker counts as its leader.  A prepared transaction is process 0. */
static List *
local_waits(void)
{
	List *waits = NIL;

	for (int i = 0; i < MaxBackends; i++)
	{
		const volatile PGPROC *process = &ProcGlobal->allProcs[i];
		const volatile PGPROC *leader = process->lockGroupLeader;
		int pid = leader != NULL ? leader->pid : process->pid;

		if (pid == 0 || process->waitLock == NULL)
			continue;

		ArrayType *blockers =
			DatumGetArrayTypeP(DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(pid)));
		const int32 *pids = (int32 *) ARR_DATA_PTR(blockers);

		for (int n = ArrayGetNItems(ARR_NDIM(blockers), ARR_DIMS(blockers)) - 1; n >= 0; n--)
			waits = add_wait(waits, (TdWait){identify(pid), identify(pids[n]), td_service_node()});
	}
	return waits;
}

static void
put_process(StringInfo message, TdProcess process)
{
	pq_sendbyte(message, process.node == 0);
	pq_sendint32(message, process.pid);
}

static TdProcess
get_process(StringInfo message, int node)
{
	TdProcess process = {.node = pq_getmsgbyte(message) ? 0 : node};

	process.pid = (int) pq_getmsgint(message, 4);
	return process;
}

static void
serve_waits(StringInfo request, StringInfo reply)
{
	const List *waits = local_waits();
	ListCell *cell;

	foreach(cell, waits)
	{
		put_process(reply, ((TdWait *) lfirst(cell))->waiter);
		put_process(reply, ((TdWait *) lfirst(cell))->blocker);
	}
}

static void
await_answers(const List *calls, int patience_ms)
{
	TimestampTz began = GetCurrentTimestamp();
	ListCell *cell;

	foreach(cell, calls)
		while (!td_call_is_done(lfirst(cell)) &&
			   !TimestampDifferenceExceeds(began, GetCurrentTimestamp(), patience_ms))
		{
			td_link_poll(patience_ms);
			CHECK_FOR_INTERRUPTS();
		}
}

List *
td_waits_gather(const List *members, int patience_ms)
{
	List *calls = NIL;
	StringInfoData request;
	ListCell *member;
	ListCell *call;

	initStringInfo(&request);
	td_service_request(&request, "txn.waits");
	foreach(member, members)
		calls = lappend(calls, td_link_call(td_link_get(lfirst(member), TD_LINK_SIDE), &request));

	List *waits = local_waits();

	await_answers(calls, patience_ms);
	forboth(member, members, call, calls)
	{
		if (!td_call_is_done(lfirst(call)))
		{
			td_call_forget(lfirst(call));
			continue;
		}

		StringInfo reply = td_call_try(lfirst(call), NULL);
		TdWait wait = {.node = ((TdMember *) lfirst(member))->id};

		while (reply != NULL && reply->cursor < reply->len)
		{
			wait.waiter = get_process(reply, wait.node);
			wait.blocker = get_process(reply, wait.node);
			waits = add_wait(waits, wait);
		}
	}
	return waits;
}

Datum
td_sql_blocking_pids(PG_FUNCTION_ARGS)
{
	TdProcess session = {0, PG_GETARG_INT32(0)};
	const List *waits = td_waits_gather(td_member_list(), td_link_timeout_ms);
	Datum *pids = palloc(list_length(waits) * sizeof(Datum));
	int count = 0;
	ListCell *cell;

	foreach(cell, waits)
	{
		const TdWait *wait = lfirst(cell);

		if (td_waits_same_process(wait->waiter, session))
			pids[count++] = Int32GetDatum(wait->blocker.node == 0 ? wait->blocker.pid : 0);
	}
	PG_RETURN_ARRAYTYPE_P(construct_array(pids, count, INT4OID, sizeof(int32), true, TYPALIGN_INT));
}

void
td_waits_init(void)
{
	td_shared_reserve(&area);
	td_service_register("txn.waits", serve_waits);
}
