/*
 * Links: a backend's libpq connections to nodes, and the calls on them.
 *
 * A link runs its calls in order, and any number may be under way on any number of links.  Every
 * wait serves all links, takes interrupts, and raises an error that names the node once that has
 * shown no sign of life for tdext.node_timeout.  Most callers want src/txn/remote.h instead.
 */
#ifndef TD_BYNET_LINK_H
#define TD_BYNET_LINK_H

#include "lib/stringinfo.h"

#include "src/catalog/member.h"

typedef enum TdLinkKind
{
	TD_LINK_SESSION, /* carries this session's transaction; only src/txn/ calls on it */
	TD_LINK_SIDE	 /* each call is its own transaction: streams, monitoring, recovery */
} TdLinkKind;

typedef struct TdLink TdLink;

/* A call lasts until its reply is taken, it is dropped, or the top transaction ends. */
typedef struct TdCall TdCall;

/*
 * The backend's link of that kind, which lasts as long as the process.  This starts to connect if
 * the link is closed, or if it is idle outside a transaction and turns out to be dead; it does not
 * wait.  The member need not come from the catalog, so a node can reach its peers.
 */
extern TdLink *td_link_get(const TdMember *member, TdLinkKind kind);

/*
 * A number that changes each time the link connects, and is 0 while it is closed.  A call on a
 * closed link fails: only td_link_get() opens one.
 */
extern uint64 td_link_generation(const TdLink *link);

/* Both send at once what the socket takes, and copy the rest.  Neither waits. */
extern TdCall *td_link_call(TdLink *link, const StringInfoData *request);
extern TdCall *td_link_sql(TdLink *link, const char *statement); /* the reply is the command tag */

/* Holds back sending until the next td_link_call() or wait, so that several go in one packet. */
extern TdCall *td_link_queue_sql(TdLink *link, const char *statement);

/*
 * Waits, ends the call, and returns its reply in the current context.  The node's error is raised
 * here with its SQLSTATE and fields.  In a failed transaction that is the link's first error.
 */
extern StringInfo td_call_wait(TdCall *call);

/*
 * Waits for all, in order of arrival, so the first failure is raised at once.  Returns the replies
 * in the order of the list.
 */
extern List *td_call_wait_all(const List *calls);

/* Waits until one of the calls has its reply or has failed, and returns its place in the list. */
extern int td_call_wait_any(const List *calls);

/* Whether td_call_wait() would return at once. */
extern bool td_call_is_done(TdCall *call);

/* Gives up the reply.  If the call fails, the next wait on its link raises that error. */
extern void td_call_drop(TdCall *call);

/* Gives up the reply and any error. */
extern void td_call_forget(TdCall *call);

/*
 * For commit, abort and monitoring, where no error may be raised: waits without taking interrupts,
 * ends the call, and returns NULL if it failed, with the error in *error if that is not NULL.
 * The link is closed if its node is dead, or has taken ten times tdext.node_timeout.
 */
extern StringInfo td_call_try(TdCall *call, ErrorData **error);

/*
 * Cancels what runs on the TdLinks, all at once, waits for it to end and forgets the errors of
 * dropped calls; other calls keep their outcome.  Closes a link if that takes too long.  Raises no
 * error.
 */
extern void td_link_cancel(const List *links);

/* Closing rolls back the node's transaction, unless that is prepared.  Raises no error. */
extern void td_link_close(TdLink *link);

/* Whether it is connected, and busy or has heard from its node within that time. */
extern bool td_link_seems_alive(TdLink *link, int within_ms);

/* How many calls are under way. */
extern int td_link_pending(const TdLink *link);

/* The process that serves the link, once it has answered a call; otherwise 0. */
extern int td_link_remote_pid(const TdLink *link);

/*
 * Called while a wait that takes interrupts goes on, about every deadlock_timeout, with the number
 * of earlier calls in that wait.  It may call on side links, and may raise an error.
 */
extern void (*td_link_waiting_hook)(int round);

/*
 * Serves all links once: for callers that wait for something else as well.  With a timeout, it
 * sleeps until a link or the latch needs attention, and resets the latch.
 */
extern void td_link_poll(long timeout_ms);

/* Waits until at most that many calls are under way on the link: flow control for dropped calls. */
extern void td_link_drain(TdLink *link, int calls);

/* A node's way to reach a peer: the PE writes the member into a request, and the node reads it. */
extern void td_link_put_member(StringInfo message, const TdMember *member);
extern TdMember *td_link_get_member(StringInfo message);

extern int td_link_timeout_ms; /* tdext.node_timeout */

#endif
