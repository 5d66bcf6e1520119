/*
 * The wrapper: a SELECT that carries one Teradata statement through core's grammar, and is
 * replaced by the statement's translation when core has analyzed it.
 */
#ifndef TD_SESSION_WRAPPER_H
#define TD_SESSION_WRAPPER_H

#include "lib/stringinfo.h"

/* Adds the hooks that open wrappers to this process. */
extern void td_wrapper_install(void);

/* `offset` is the number of characters before the statement in its request. */
extern void td_wrapper_append(StringInfo sql, const char *tag, int offset, const char *text,
							  int length);

/* Core's next message has this request as its text (NULL if none); it must outlive the message. */
extern void td_wrapper_begin_message(const char *request);

/* Has this part of a rewritten request a wrapper? */
extern bool td_wrapper_occurs_in(const char *sql);

#endif
