/*
 * The cap on sessions that have links to nodes.
 *
 * An idle session cannot be asked to close its links.  So only some sessions, the residents, keep
 * them between transactions, and the other places always come free again.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "src/base/shared.h"
#include "src/catalog/member.h"
#include "src/bynet/admission.h"

/* Connections of a node that are left to administrators, recovery and probes. */
#define SPARE_CONNECTIONS 10
#define PATIENCE_MS 60000

/* Places beyond the cap, for sessions that the holders of places may be waiting for. */
#define SPARE_PLACES 2

typedef struct Places
{
	pg_atomic_uint32 taken;
	pg_atomic_uint32 residents;
	ConditionVariable freed;
	int capacities[TD_MAX_NODES + 1]; /* 0 until the node has been heard from */
} Places;

static Size
size_of_places(void)
{
	return sizeof(Places);
}

static void
create_places(void *address)
{
	Places *places = address;

	pg_atomic_init_u32(&places->taken, 0);
	pg_atomic_init_u32(&places->residents, 0);
	ConditionVariableInit(&places->freed);
}

static TdSharedArea area = {
	.name = "tdext node sessions", .size = size_of_places, .create = create_places};

static Places *
shared(void)
{
	return area.address;
}

static int max_sessions;
static uint32 limit; /* as it was when this session entered */
static bool entered;
static bool resident;

/* A node serves each session's two links, and one from each other node. */
static uint32
count_places(void)
{
	List *members = td_member_list();
	int capacity = INT_MAX;
	ListCell *cell;

	if (max_sessions > 0)
		return max_sessions;
	foreach(cell, members)
	{
		int known = shared()->capacities[((TdMember *) lfirst(cell))->id];

		capacity = Min(capacity, known > 0 ? known : MaxConnections);
	}
	return Max((capacity - SPARE_CONNECTIONS) / (list_length(members) + 1), 2);
}

static bool
try_to_take(pg_atomic_uint32 *counter, uint32 most)
{
	for (uint32 seen = pg_atomic_read_u32(counter); seen < most;)
		if (pg_atomic_compare_exchange_u32(counter, &seen, seen + 1))
			return true;
	return false;
}

static void
leave(int code, Datum argument)
{
	if (resident)
		pg_atomic_fetch_sub_u32(&shared()->residents, 1);
	if (entered)
	{
		pg_atomic_fetch_sub_u32(&shared()->taken, 1);
		ConditionVariableSignal(&shared()->freed);
	}
	entered = resident = false;
}

static bool
blocks_others(void)
{
	for (int i = 0; i < MaxBackends; i++)
	{
		const volatile PGPROC *process = &ProcGlobal->allProcs[i];

		if (process->waitLock == NULL)
			continue;

		ArrayType *blockers =
			DatumGetArrayTypeP(DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(process->pid)));
		const int32 *pids = (int32 *) ARR_DATA_PTR(blockers);

		for (int n = ArrayGetNItems(ARR_NDIM(blockers), ARR_DIMS(blockers)) - 1; n >= 0; n--)
			if (pids[n] == MyProcPid)
				return true;
	}
	return false;
}

void
td_admission_enter(void)
{
	/* A background worker serves a session that has a place, or the whole cluster. */
	if (entered || MyBackendType != B_BACKEND)
		return;
	if (limit == 0)
		before_shmem_exit(leave, 0);

	TimestampTz began = GetCurrentTimestamp();

	while (!try_to_take(&shared()->taken, limit = count_places()))
	{
		if (TimestampDifferenceExceeds(began, GetCurrentTimestamp(), DeadlockTimeout) &&
			blocks_others() && try_to_take(&shared()->taken, limit + SPARE_PLACES))
			break;
		if (TimestampDifferenceExceeds(began, GetCurrentTimestamp(), PATIENCE_MS))
			ereport(ERROR, (errcode(ERRCODE_TOO_MANY_CONNECTIONS),
							errmsg("too many sessions are using the nodes"),
							errdetail("All %u places stayed taken for a minute.", limit),
							errhint("Raise max_connections on the nodes, or "
									"tdext.max_node_sessions if it is set.")));
		ConditionVariableTimedSleep(&shared()->freed, Min(DeadlockTimeout, 1000),
									PG_WAIT_EXTENSION);
	}
	entered = true;
	ConditionVariableCancelSleep();
}

bool
td_admission_stay(void)
{
	if (!entered || resident)
		return true;
	resident = try_to_take(&shared()->residents, limit * 3 / 4);
	if (!resident)
		leave(0, 0);
	return resident;
}

void
td_admission_note_capacity(int node, int connections)
{
	shared()->capacities[node] = connections;
}

void
td_admission_init(void)
{
	DefineCustomIntVariable("tdext.max_node_sessions",
							"The most sessions that are connected to the nodes at one time.",
							"Others wait. 0 derives it from the nodes' max_connections.",
							&max_sessions, 0, 0, INT_MAX / 4, PGC_SIGHUP, 0, NULL, NULL, NULL);
	td_shared_reserve(&area);
}
