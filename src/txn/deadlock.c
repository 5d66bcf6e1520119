/*
 * Asking for a search of the graph of waits, and choosing victims.
 *
 * Instances report their waits at different moments, so a wait counts only if two gatherings in a
 * row have it.  A victim's waits are ignored until it has rolled back, so a cycle costs one victim.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/hsearch.h"

#include "src/base/shared.h"
#include "src/txn/deadlock.h"
#include "src/txn/launcher.h"
#include "src/txn/participant.h"
#include "src/txn/waits.h"

/* How many waits of a cycle the error describes. */
#define TOLD_WAITS 8

#define POLL_MS 1000

/* A slower node is left out.  That can only hide a cycle, and its sessions ask again. */
#define GATHER_MS 500

typedef enum InquiryState
{
	IDLE,
	ASKING,
	VICTIM
} InquiryState;

/* One for each PGPROC. */
typedef struct Inquiry
{
	InquiryState state;
	Oid database;
	int pid;
	uint64 number; /* tells a session's inquiries apart */
	int length;	   /* of the victim's cycle */
	TdWait cycle[TOLD_WAITS];
} Inquiry;

/* A process that a search has reached, along waits in one instance or in several. */
typedef struct Place
{
	TdProcess process;
	int node; /* of all waits so far, or SEVERAL */
} Place;

#define SEVERAL (-1)

typedef struct Step
{
	Place place; /* the key */
	const TdWait *wait;
	const struct Step *previous;
} Step;

typedef struct Waiter
{
	TdProcess process; /* the key */
	List *waits;
} Waiter;

static bool has_asked;

static Size
size_of_inquiries(void)
{
	return MaxBackends * sizeof(Inquiry);
}

static TdSharedArea area = {.name = "tdext deadlocks", .size = size_of_inquiries};

static Inquiry *
inquiry_at(Size index)
{
	return (Inquiry *) area.address + index;
}

static Inquiry *
own_inquiry(void)
{
	return inquiry_at(MyProc - ProcGlobal->allProcs);
}

static void
set_own_state(InquiryState state)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	*own_inquiry() = (Inquiry){.state = state,
							   .database = MyDatabaseId,
							   .pid = MyProcPid,
							   .number = own_inquiry()->number + 1};
	LWLockRelease(area.lock);
	has_asked = state != IDLE;
}

void
td_deadlock_withdraw(void)
{
	if (has_asked)
		set_own_state(IDLE);
}

static Inquiry
read_inquiry(const Inquiry *inquiry)
{
	LWLockAcquire(area.lock, LW_SHARED);

	Inquiry copy = *inquiry;

	LWLockRelease(area.lock);
	return copy;
}

static const char *
name_instance(int node)
{
	const TdMember *member = td_member_find(node);

	return member != NULL ? psprintf("node \"%s\"", member->name) : "the PE";
}

static const char *
name_process(TdProcess process)
{
	if (process.node == 0)
		return psprintf("%d", process.pid);
	return psprintf("%d of %s", process.pid, name_instance(process.node));
}

static void
report_deadlock(const Inquiry *inquiry)
{
	StringInfoData detail;

	initStringInfo(&detail);
	for (int i = 0; i < inquiry->length; i++)
		appendStringInfo(&detail, "%sProcess %s waits for a lock on %s; blocked by process %s.",
						 i > 0 ? "\n" : "", name_process(inquiry->cycle[i].waiter),
						 name_instance(inquiry->cycle[i].node),
						 name_process(inquiry->cycle[i].blocker));
	ereport(ERROR, (errcode(ERRCODE_T_R_DEADLOCK_DETECTED), errmsg("deadlock detected"),
					errdetail_internal("%s", detail.data)));
}

static int
count_pending_calls(void)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, td_participants)
		count += td_link_pending(((TdParticipant *) lfirst(cell))->link);
	return count;
}

/* Waits for the answer only as long as no call ends. */
static void
ask(int round)
{
	int pending = count_pending_calls();

	if (pending == 0 || RecoveryInProgress())
		return;
	set_own_state(ASKING);
	td_launcher_want_resolver();
	td_launcher_wake_resolver();
	while (read_inquiry(own_inquiry()).state == ASKING && count_pending_calls() == pending)
	{
		td_link_poll(POLL_MS);
		CHECK_FOR_INTERRUPTS();
	}

	Inquiry answer = read_inquiry(own_inquiry());

	if (answer.state == VICTIM)
		report_deadlock(&answer);
	td_deadlock_withdraw();
}

static bool
is_in_state(const Inquiry *inquiry, InquiryState state)
{
	return inquiry->state == state && inquiry->database == MyDatabaseId;
}

bool
td_deadlock_is_asked(void)
{
	bool asked = false;

	LWLockAcquire(area.lock, LW_SHARED);
	for (int i = 0; !asked && i < MaxBackends; i++)
		asked = is_in_state(inquiry_at(i), ASKING);
	LWLockRelease(area.lock);
	return asked;
}

static HTAB *
make_table(Size key_size, Size entry_size)
{
	HASHCTL control = {.keysize = key_size, .entrysize = entry_size, .hcxt = CurrentMemoryContext};

	return hash_create("tdext waits", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* The Waiters of the waits that are seen twice. */
static HTAB *
gather_graph(const List *members)
{
	HTAB *seen = make_table(sizeof(TdWait), sizeof(TdWait));
	HTAB *graph = make_table(sizeof(TdProcess), sizeof(Waiter));
	const List *waits = td_waits_gather(members, GATHER_MS);
	ListCell *cell;

	foreach(cell, waits)
		hash_search(seen, lfirst(cell), HASH_ENTER, NULL);

	/* A cycle between instances has two waits at least. */
	waits = list_length(waits) >= 2 ? td_waits_gather(members, GATHER_MS) : NIL;
	foreach(cell, waits)
	{
		TdWait *wait = lfirst(cell);
		bool found;

		if (hash_search(seen, wait, HASH_FIND, NULL) == NULL)
			continue;

		Waiter *waiter = hash_search(graph, &wait->waiter, HASH_ENTER, &found);

		waiter->waits = lappend(found ? waiter->waits : NIL, wait);
	}
	return graph;
}

/*
 * The last step of a shortest cycle through the process, or NULL.  A cycle within one instance is
 * left to that, which may undo it without a victim.
 */
static const Step *
find_cycle(HTAB *graph, TdProcess origin)
{
	HTAB *reached = make_table(sizeof(Place), sizeof(Step));
	Step start = {.place.process = origin};
	List *queue = list_make1(&start);

	for (int i = 0; i < list_length(queue); i++)
	{
		const Step *from = list_nth(queue, i);
		const Waiter *waiter = hash_search(graph, &from->place.process, HASH_FIND, NULL);

		for (int n = 0; waiter != NULL && n < list_length(waiter->waits); n++)
		{
			const TdWait *wait = list_nth(waiter->waits, n);
			Place place = {wait->blocker,
						   i == 0 || from->place.node == wait->node ? wait->node : SEVERAL};
			bool found;
			Step *step = hash_search(reached, &place, HASH_ENTER, &found);

			if (found)
				continue;
			*step = (Step){place, wait, i == 0 ? NULL : from};
			if (!td_waits_same_process(place.process, origin))
				queue = lappend(queue, step);
			else if (place.node == SEVERAL)
				return step;
		}
	}
	hash_destroy(reached);
	return NULL;
}

/* Does nothing if the session has stopped waiting since it asked. */
static void
answer(int index, const Inquiry *asked, const Step *last)
{
	Inquiry *inquiry = inquiry_at(index);
	int length = 0;

	for (const Step *step = last; step != NULL; step = step->previous)
		length++;
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	if (inquiry->state == ASKING && inquiry->number == asked->number)
	{
		inquiry->state = last != NULL ? VICTIM : IDLE;
		inquiry->length = Min(length, TOLD_WAITS);
		for (const Step *step = last; step != NULL; step = step->previous)
			if (--length < TOLD_WAITS)
				inquiry->cycle[length] = *step->wait;
		SetLatch(&ProcGlobal->allProcs[index].procLatch);
	}
	LWLockRelease(area.lock);
}

void
td_deadlock_search(const List *members)
{
	Inquiry *inquiries = palloc(size_of_inquiries());

	LWLockAcquire(area.lock, LW_SHARED);
	memcpy(inquiries, area.address, size_of_inquiries());
	LWLockRelease(area.lock);

	HTAB *graph = gather_graph(members);

	for (int i = 0; i < MaxBackends; i++)
		if (is_in_state(&inquiries[i], VICTIM))
			hash_search(graph, &(TdProcess){0, inquiries[i].pid}, HASH_REMOVE, NULL);
	for (int i = 0; i < MaxBackends; i++)
	{
		TdProcess session = {0, inquiries[i].pid};

		if (!is_in_state(&inquiries[i], ASKING))
			continue;

		const Step *last = find_cycle(graph, session);

		if (last != NULL)
			hash_search(graph, &session, HASH_REMOVE, NULL);
		answer(i, &inquiries[i], last);
	}
	hash_destroy(graph);
	pfree(inquiries);
}

void
td_deadlock_init(void)
{
	td_shared_reserve(&area);
	td_link_waiting_hook = ask;
}
