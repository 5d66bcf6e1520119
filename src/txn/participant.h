/*
 * Participants: the nodes that the PE's transaction has called, and how far the transaction and
 * savepoints of each have followed it.  A level is one of GetCurrentTransactionNestLevel().
 */
#ifndef TD_TXN_PARTICIPANT_H
#define TD_TXN_PARTICIPANT_H

#include "utils/portal.h"

#include "src/bynet/link.h"

/* On whose behalf a call is made. */
typedef struct TdCaller
{
	int level;
	Portal cursor; /* if it is that of an outer level, and so outlives this one */
} TdCaller;

typedef struct TdParticipant
{
	int node;
	TdLink *link;
	int begun_level; /* the outermost level that relies on the node's transaction; 0 without one */
	int wrote_level; /* the outermost whose writes stand; 0 if none do */

	List *savepoints;	 /* the innermost last; only levels that have called have one */
	uint64 released;	 /* the number of a savepoint that the node has yet to release, or 0 */
	TdCall *savepointed; /* the SAVEPOINT that was sent last */

	/* Every call under way is this caller's. */
	int busy_level;
	char busy_cursor[NAMEDATALEN];
	bool has_busy_cursor;

	bool holds_snapshots;  /* in twins or handles */
	StringInfoData closes; /* the names of released handles, as in a message */
} TdParticipant;

/* The TdParticipants of the current transaction, in the order of their first calls. */
extern List *td_participants;

extern TdParticipant *td_participant_find(int node);

/* Makes the node ready for a call, with a transaction if it has or `needs` one. */
extern TdParticipant *td_participant_ready(int node, TdCaller caller, bool needs_transaction);

/* The node's nesting level for a level of the PE. */
extern int td_participant_depth(const TdParticipant *participant, int level);

/* Writes the session's settings into a call, unless the node has them. */
extern void td_participant_put_settings(TdParticipant *participant, StringInfo message);

/* None of the rest raises an error.  These end the calls under way: all, or those of a level. */
extern void td_participant_cancel(const List *participants);
extern void td_participant_cancel_level(int level);

extern void td_participant_commit_level(TdParticipant *participant, int level);

/* After that.  These return a call whose end releases the locks of what is rolled back, or NULL. */
extern TdCall *td_participant_abort_level(TdParticipant *participant, int level);
extern TdCall *td_participant_abort(TdParticipant *participant);

/* After the rollback of a level.  If only that relied on a lost link, the link may connect again.
 */
extern void td_participant_leave_level(TdParticipant *participant, int level);

/* Ends the transaction of a node that has not written. */
extern void td_participant_dismiss(TdParticipant *participant);

extern void td_participant_forget_all(void);

/* remote.c: what it keeps beside participants. */
extern void td_remote_init(void);
extern void td_remote_at_end_of_level(int level, bool commits);

#endif
