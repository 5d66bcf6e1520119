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
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "src/catalog/member.h"
#include "src/bynet/admission.h"

/* Connections of a node that are left to administrators, recovery and probes. */
#define SPARE_CONNECTIONS 10
#define PATIENCE_MS 60000

typedef struct Places
{
	pg_atomic_uint32 taken;
	pg_atomic_uint32 residents;
	ConditionVariable freed;
	int capacities[TD_MAX_NODES + 1]; /* 0 until the node has been heard from */
} Places;

static Places *places;
static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;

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
		int known = places->capacities[((TdMember *) lfirst(cell))->id];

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
		pg_atomic_fetch_sub_u32(&places->residents, 1);
	if (entered)
	{
		pg_atomic_fetch_sub_u32(&places->taken, 1);
		ConditionVariableSignal(&places->freed);
	}
	entered = resident = false;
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

	while (!try_to_take(&places->taken, limit = count_places()))
	{
		if (TimestampDifferenceExceeds(began, GetCurrentTimestamp(), PATIENCE_MS))
			ereport(ERROR, (errcode(ERRCODE_TOO_MANY_CONNECTIONS),
							errmsg("too many sessions are using the nodes"),
							errdetail("All %u places stayed taken for a minute.", limit),
							errhint("Raise max_connections on the nodes, or "
									"tdext.max_node_sessions if it is set.")));
		ConditionVariableTimedSleep(&places->freed, 1000, PG_WAIT_EXTENSION);
	}
	entered = true;
	ConditionVariableCancelSleep();
}

bool
td_admission_stay(void)
{
	if (!entered || resident)
		return true;
	resident = try_to_take(&places->residents, limit * 3 / 4);
	if (!resident)
		leave(0, 0);
	return resident;
}

void
td_admission_note_capacity(int node, int connections)
{
	places->capacities[node] = connections;
}

static void
request_places(void)
{
	if (previous_request_hook)
		previous_request_hook();
	RequestAddinShmemSpace(sizeof(Places));
}

static void
create_places(void)
{
	bool found;

	if (previous_startup_hook)
		previous_startup_hook();
	places = ShmemInitStruct("tdext node sessions", sizeof(Places), &found);
	if (found)
		return;
	memset(places, 0, sizeof(Places));
	pg_atomic_init_u32(&places->taken, 0);
	pg_atomic_init_u32(&places->residents, 0);
	ConditionVariableInit(&places->freed);
}

void
td_admission_init(void)
{
	DefineCustomIntVariable("tdext.max_node_sessions",
							"The most sessions that are connected to the nodes at one time.",
							"Others wait. 0 derives it from the nodes' max_connections.",
							&max_sessions, 0, 0, INT_MAX / 4, PGC_SIGHUP, 0, NULL, NULL, NULL);
	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_places;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = create_places;
}
