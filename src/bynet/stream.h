/*
 * Streams from node to node: an inbox, named by a random token, to which peers append over side
 * links.
 *
 * An append never waits for the inbox's owner, since what passes the budget is spilled; so streams
 * cannot deadlock.  The PE makes the token, has each node open its inbox, and only after all have
 * answered lets anyone send.  What is sent to an inbox that is gone is dropped: its owner has
 * failed, and that is the error for the PE to report.  An owner knows that it has everything when
 * each sender has ended.
 */
#ifndef TD_BYNET_STREAM_H
#define TD_BYNET_STREAM_H

#include "src/bynet/link.h"
#include "src/exec/queue.h"

typedef struct TdToken
{
	uint64 words[2];
} TdToken;

typedef struct TdInbox TdInbox;
typedef struct TdStream TdStream;

/* Called once, when the library is loaded. */
extern void td_stream_init(void);

extern TdToken td_token_make(void);
extern void td_token_put(StringInfo message, TdToken token);
extern TdToken td_token_get(StringInfo message);

/*
 * An inbox with queues numbered from 0 and a budget of tdext.query_memory.  It lasts until the
 * current memory context is deleted, as by an abort, or the process exits.
 */
extern TdInbox *td_inbox_open(TdToken token, int queues);

/* The same over queues of the caller's pool; the array is in that pool, and may have NULLs. */
extern TdInbox *td_inbox_publish(TdToken token, TdPool *pool, TdQueue **queues, int count);

extern TdQueue *td_inbox_queue(const TdInbox *inbox, int queue);

/*
 * For the owner.  Like td_queue_take(), but while the queue is empty and fewer than that many
 * senders have ended it waits, serving its own links and taking interrupts.
 */
extern int td_inbox_next(TdInbox *inbox, int queue, int senders, StringInfo buffer);

/*
 * This node's way to the inboxes with that token on the TdMembers, among which it may be itself.
 * It lives in the current memory context, and connects to a peer when it first sends to it.
 */
extern TdStream *td_stream_open(TdToken token, List *members);

/* The same for the PE, which is sender 0 and has its own way to call a node. */
typedef TdCall *(*TdStreamCall)(int node, const StringInfoData *request);

extern TdStream *td_stream_open_over(TdToken token, List *members, TdStreamCall call);

/* Both wait only if the peer's link has too much under way, and may raise an earlier failure. */
extern void td_stream_send(TdStream *stream, int node, int queue, const char *data, int size);
extern void td_stream_end(TdStream *stream, int node, int queue);

/* An end that goes with the next message, so that the ends of several queues can share one. */
extern void td_stream_end_lazily(TdStream *stream, int node, int queue);

/* Sends all that has been held back. */
extern void td_stream_push(TdStream *stream);

/*
 * Does that or, if there is nothing to send, sleeps until the latch is set or for a while, serving
 * the links and raising their failures.
 */
extern void td_stream_wait(TdStream *stream);

/* Waits until all has arrived.  A service that has sent must do so before it returns. */
extern void td_stream_flush(TdStream *stream);

#endif
