/*
 * Rewriting the client's Query and Parse messages into ones that core can parse.
 */
#ifndef TD_SESSION_REQUEST_H
#define TD_SESSION_REQUEST_H

#include "src/session/channel.h"

/*
 * Appends the message to `out`, with each Teradata statement in a wrapper, and says whether there
 * was one.  Raises no error: a bad request comes out in a form on which core raises it.  What it
 * allocates must live until core has finished with the message.
 */
extern bool td_request_rewrite(const TdMessage *message, StringInfo out);

#endif
