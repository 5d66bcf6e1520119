/*
 * What the files that implement links share.
 */
#ifndef TD_BYNET_LINK_STATE_H
#define TD_BYNET_LINK_STATE_H

#include <libpq-fe.h>

#include "datatype/timestamp.h"
#include "lib/ilist.h"

#include "src/bynet/link.h"

/* A third kind of link only asks whether a silent node is alive. */
#define TD_LINK_PROBE (TD_LINK_SIDE + 1)
#define TD_LINK_KINDS (TD_LINK_PROBE + 1)

typedef enum TdCallKind
{
	TD_CALL_PREPARE, /* of the statement that requests use */
	TD_CALL_HELLO,
	TD_CALL_REQUEST,
	TD_CALL_SQL
} TdCallKind;

typedef enum TdCallState
{
	TD_CALL_UNSENT, /* the link is still connecting */
	TD_CALL_SENT,
	TD_CALL_DONE
} TdCallState;

struct TdCall
{
	TdLink *link;
	dlist_node in_link; /* until it is done */
	dlist_node in_all;
	TdCallKind kind;
	TdCallState state;
	bool syncs;	  /* a Sync message follows it */
	bool dropped; /* nobody will take its outcome */
	bool quiet;	  /* nor hear of its failure */
	SubTransactionId owner;
	char *payload; /* while unsent */
	int length;
	PGresult *result;
	ErrorData *error;
};

/* What this backend knows of a node. */
typedef struct TdPeer
{
	TdMember member;
	TdLink *links[TD_LINK_KINDS];
	TimestampTz heard;	/* when any of its links last had input */
	TimestampTz probed; /* when a probe began that is still unanswered, or 0 */
	int64 excused;		/* the microseconds since then that do not count */
} TdPeer;

struct TdLink
{
	TdPeer *peer;
	int kind;
	PGconn *conn; /* NULL while closed */
	bool connecting;
	uint32 events;	 /* what its socket must be waited for */
	uint32 awaited;	 /* what the wait set has for it */
	int position;	 /* in the wait set */
	bool needs_sync; /* the last call has none */
	uint64 generation;
	uint64 checked_in; /* the transaction in which it was last seen to be alive */
	int remote_pid;
	dlist_head calls; /* under way, oldest first */
	int ncalls;
	ErrorData *first_error; /* what made the node's transaction fail, or closed the link */
	ErrorData *unheard;		/* the error of a dropped call */
};

/* Holds links, calls and their errors. */
extern MemoryContext td_link_context;

extern List *td_link_all;

/* The links that are not closed.  Whoever changes it, or a socket, sets td_link_set_is_stale. */
extern List *td_link_open;
extern bool td_link_set_is_stale;

extern void td_link_init(void);
extern void td_wait_init(void);

/* link.c */
extern TdLink *td_link_of_peer(TdPeer *peer, int kind);
extern void td_link_serve(TdLink *link);
extern void td_link_fail(TdLink *link, const ErrorData *error);
extern void td_link_fail_connection(TdLink *link); /* with libpq's message */

/* call.c.  The first four follow a link's life: it starts to connect, has, is ready, and closes. */
extern void td_call_begin_with(TdLink *link, const StringInfoData *hello);
extern void td_call_send_unsent(TdLink *link);
extern void td_call_exchange(TdLink *link);
extern void td_call_fail_all(TdLink *link);
extern void td_link_flush(TdLink *link);
extern void td_call_free(TdCall *call);

/* Gives up all calls, or the dropped ones on side links of a subtransaction and its children. */
extern void td_call_abandon(SubTransactionId owner, bool all);

/*
 * fault.c.  Errors are allocated in td_link_context; td_fault_raise() frees its own, and
 * td_fault_copy() allocates in the given context.
 */
extern ErrorData *td_fault_make(const TdLink *link, const char *problem, const char *detail);
extern ErrorData *td_fault_from_result(const TdLink *link, const PGresult *result);
extern ErrorData *td_fault_copy(const ErrorData *error, MemoryContext context);
extern void td_fault_clear(ErrorData **error);
extern void td_fault_raise(ErrorData **error);

#endif
