/*
 * Building the client-side protocol messages that the adapter feeds to core.
 */
#ifndef TD_SESSION_MESSAGE_H
#define TD_SESSION_MESSAGE_H

#include "lib/stringinfo.h"

/* Append a body between these two; begin returns what end needs to fill in the length. */
extern int td_message_begin(StringInfo out, char type);
extern void td_message_end(StringInfo out, int start);

/* A Close of a portal that never exists: it does nothing but earn a CloseComplete. */
extern void td_message_append_probe(StringInfo out);

/*
 * Runs the statements, which are separated by semicolons, and ends with Sync.  Unlike a Query
 * message, this leaves the client's unnamed statement and portal alone.
 */
extern void td_message_append_statements(StringInfo out, const char *sql);

#endif
