/*
 * Mirroring the PE's transaction and subtransactions on a node, as late as possible.
 *
 * A subtransaction that aborts cancels its own calls, and must not hit those of others.  So a link
 * is drained whenever its caller changes.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "src/txn/launcher.h"
#include "src/txn/participant.h"
#include "src/txn/settings.h"

typedef struct Savepoint
{
	int level;
	uint64 number;
} Savepoint;

/* What a node's backend has been told, which outlasts a transaction. */
typedef struct Told
{
	uint64 generation;
	uint32 settings;
} Told;

List *td_participants;

static TdParticipant *by_node[TD_MAX_NODES + 1];
static Told told[TD_MAX_NODES + 1];
static uint64 savepoints_made;

TdParticipant *
td_participant_find(int node)
{
	return node >= 1 && node <= TD_MAX_NODES ? by_node[node] : NULL;
}

static TdParticipant *
add_participant(int node, TdLink *link)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	TdParticipant *participant = palloc(sizeof(TdParticipant));

	if (td_participants == NIL)
		td_launcher_want_resolver();
	*participant = (TdParticipant){.node = node, .link = link};
	initStringInfo(&participant->closes);
	td_participants = lappend(td_participants, participant);
	MemoryContextSwitchTo(caller);
	return by_node[node] = participant;
}

static Savepoint *
innermost(const TdParticipant *participant)
{
	return participant->savepoints != NIL ? llast(participant->savepoints) : NULL;
}

static int
innermost_level(const TdParticipant *participant)
{
	return participant->savepoints != NIL ? innermost(participant)->level : 1;
}

/* Returns its number. */
static uint64
pop_savepoint(TdParticipant *participant)
{
	uint64 number = innermost(participant)->number;

	pfree(innermost(participant));
	participant->savepoints = list_delete_last(participant->savepoints);
	return number;
}

static TdCall *
send_about_savepoint(TdCall *(*send)(TdLink *, const char *), TdLink *link, const char *verb,
					 uint64 number)
{
	char statement[64];

	snprintf(statement, sizeof(statement), "%s s" UINT64_FORMAT, verb, number);
	return send(link, statement);
}

static void
push_savepoint(TdParticipant *participant, int level)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Savepoint *savepoint = palloc(sizeof(Savepoint));

	*savepoint = (Savepoint){level, ++savepoints_made};
	participant->savepoints = lappend(participant->savepoints, savepoint);
	MemoryContextSwitchTo(caller);
	if (participant->savepointed != NULL)
		td_call_forget(participant->savepointed);

	/* Not queued: an abort needs its reply while the next call is still running. */
	participant->savepointed =
		send_about_savepoint(td_link_sql, participant->link, "SAVEPOINT", savepoint->number);
}

static void
change_caller(TdParticipant *participant, TdCaller caller)
{
	if (participant->busy_level == caller.level &&
		participant->has_busy_cursor == (caller.cursor != NULL) &&
		(caller.cursor == NULL || strcmp(participant->busy_cursor, caller.cursor->name) == 0))
		return;
	if (participant->busy_level != 0)
		td_link_drain(participant->link, 0);
	participant->busy_level = caller.level;
	participant->has_busy_cursor = caller.cursor != NULL;
	if (caller.cursor != NULL)
		strlcpy(participant->busy_cursor, caller.cursor->name, NAMEDATALEN);
}

TdParticipant *
td_participant_ready(int node, TdCaller caller, bool needs_transaction)
{
	TdParticipant *participant = td_participant_find(node);

	/* A link that has lost a transaction stays closed, so that its calls fail. */
	if (participant == NULL || participant->begun_level == 0)
	{
		TdLink *link = td_link_get(td_member_get(node), TD_LINK_SESSION);

		participant = participant ? participant : add_participant(node, link);
	}
	change_caller(participant, caller);

	/* If one of these statements fails, so does the call that follows it. */
	if (participant->begun_level == 0 && needs_transaction)
	{
		td_call_forget(td_link_queue_sql(participant->link, "BEGIN"));
		participant->begun_level = caller.level;
	}
	if (participant->released != 0)
		td_call_forget(send_about_savepoint(td_link_queue_sql, participant->link, "RELEASE",
											participant->released));
	participant->released = 0;
	if (participant->begun_level != 0 && innermost_level(participant) < caller.level)
		push_savepoint(participant, caller.level);
	return participant;
}

int
td_participant_depth(const TdParticipant *participant, int level)
{
	int count = list_length(participant->savepoints);

	while (count > 0 && ((Savepoint *) list_nth(participant->savepoints, count - 1))->level > level)
		count--;
	return participant->begun_level != 0 ? count + 1 : 0;
}

void
td_participant_put_settings(TdParticipant *participant, StringInfo message)
{
	Told *node = &told[participant->node];
	uint64 generation = td_link_generation(participant->link);

	node->settings = td_shipped_put(message, node->generation == generation ? node->settings : 0);
	node->generation = generation;
}

/* A cancel may hit the COMMIT that ended a node's last transaction, and leave that open. */
void
td_participant_cancel(const List *participants)
{
	List *links = NIL, *outside = NIL;
	ListCell *cell;

	foreach(cell, participants)
	{
		const TdParticipant *participant = lfirst(cell);

		told[participant->node].settings = 0;
		links = lappend(links, participant->link);
		if (participant->begun_level == 0 && td_link_pending(participant->link) > 0)
			outside = lappend(outside, participant->link);
	}
	td_link_cancel(links);
	foreach(cell, outside)
		td_call_forget(td_link_sql(lfirst(cell), "ROLLBACK"));
	list_free(links);
	list_free(outside);
}

void
td_participant_commit_level(TdParticipant *participant, int level)
{
	participant->begun_level = Min(participant->begun_level, level - 1);
	participant->wrote_level = Min(participant->wrote_level, level - 1);
	participant->busy_level = Min(participant->busy_level, level - 1);
	if (innermost_level(participant) < level)
		return;

	/* The savepoint can stand for the parent, unless that has one. */
	if (td_participant_depth(participant, level - 1) ==
			td_participant_depth(participant, level - 2) &&
		level > 2)
		innermost(participant)->level = level - 1;
	else
		participant->released = pop_savepoint(participant);
}

/* Whether the calls under way read ahead for a cursor that can still be fetched from. */
static bool
serves_live_cursor(const TdParticipant *participant)
{
	Portal cursor = participant->has_busy_cursor ? GetPortalByName(participant->busy_cursor) : NULL;

	return cursor != NULL && cursor->status == PORTAL_READY;
}

static TdCall *
roll_back_savepoint(TdParticipant *participant)
{
	uint64 number = pop_savepoint(participant);

	participant->released = 0;
	td_call_forget(
		send_about_savepoint(td_link_queue_sql, participant->link, "ROLLBACK TO", number));
	return send_about_savepoint(td_link_sql, participant->link, "RELEASE", number);
}

static bool
has_called_in(const TdParticipant *participant, int level)
{
	return participant->busy_level >= level || innermost_level(participant) >= level;
}

void
td_participant_cancel_level(int level)
{
	List *busy = NIL;
	ListCell *cell;

	foreach(cell, td_participants)
	{
		TdParticipant *participant = lfirst(cell);

		if (!has_called_in(participant, level) || serves_live_cursor(participant))
			continue;

		/* A cancel must not hit the SAVEPOINT that is to be rolled back to. */
		if (participant->savepointed != NULL)
			td_call_try(participant->savepointed, NULL);
		participant->savepointed = NULL;
		busy = lappend(busy, participant);
	}
	td_participant_cancel(busy);
	list_free(busy);
}

TdCall *
td_participant_abort_level(TdParticipant *participant, int level)
{
	TdCall *rollback = NULL;

	told[participant->node].settings = 0;
	if (!has_called_in(participant, level))
		return NULL;

	/* No caller has this level, so the next drains the link, and cannot cancel the rollback. */
	participant->busy_level = -1;
	if (innermost_level(participant) >= level)
		rollback = roll_back_savepoint(participant);
	if (rollback != NULL && participant->wrote_level == 0)
	{
		td_call_forget(rollback);
		rollback = NULL;
	}
	if (participant->wrote_level >= level)
		participant->wrote_level = 0;
	return rollback;
}

void
td_participant_leave_level(TdParticipant *participant, int level)
{
	if (participant->begun_level >= level)
		participant->begun_level = td_link_generation(participant->link) != 0 ? level - 1 : 0;
}

TdCall *
td_participant_abort(TdParticipant *participant)
{
	if (participant->begun_level == 0)
		return NULL;

	TdCall *rollback = td_link_sql(participant->link, "ROLLBACK");

	if (participant->wrote_level != 0)
		return rollback;
	td_call_forget(rollback);
	return NULL;
}

void
td_participant_dismiss(TdParticipant *participant)
{
	if (td_link_pending(participant->link) > 0)
		td_participant_cancel(list_make1(participant));
	if (participant->begun_level != 0)
		td_call_forget(td_link_sql(participant->link, "COMMIT"));
}

void
td_participant_forget_all(void)
{
	ListCell *cell;

	foreach(cell, td_participants)
		by_node[((TdParticipant *) lfirst(cell))->node] = NULL;
	td_participants = NIL;
}
