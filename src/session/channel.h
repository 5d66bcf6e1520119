/*
 * The bytes between the client and core's message loop: reading the client ahead of core, and
 * handing core messages of our own making.
 */
#ifndef TD_SESSION_CHANNEL_H
#define TD_SESSION_CHANNEL_H

#include "lib/stringinfo.h"

/* A client message, valid until the channel is next read or released. */
typedef struct TdMessage
{
	char type;
	const char *body;
	int length;
} TdMessage;

typedef enum TdReadResult
{
	TD_READ_MESSAGE,	 /* a whole message arrived */
	TD_READ_INTERRUPTED, /* core has an interrupt to serve */
	TD_READ_FOR_CORE	 /* end of input or a broken frame, which core must see for itself */
} TdReadResult;

/* Takes over the client's input, including what core has buffered but not yet consumed. */
extern void td_channel_claim(void);

/* Gives the unread input back, so that core reads the client directly again. */
extern void td_channel_release(void);

/* Is the unread input small enough for td_channel_release()?  Always true between messages. */
extern bool td_channel_can_release(void);

/* Waits for the next message of a claimed channel. */
extern TdReadResult td_channel_read(TdMessage *message);

/*
 * Makes `bytes` the next input that core reads.  With `as_idle`, core gets them through its
 * ordinary read from the client, which is where it serves the interrupts of an idle session.
 */
extern void td_channel_feed(const StringInfo bytes, bool as_idle);

/* Drops whatever core has not consumed of the last feed. */
extern void td_channel_withdraw(void);

/* Every write to the client goes between these two, as a feed may have the port. */
extern void td_channel_begin_output(void);
extern void td_channel_end_output(void);

#endif
