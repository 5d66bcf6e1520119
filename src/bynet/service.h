/*
 * The node's side of a call: named services behind the one SQL function tdext.node_call().
 *
 * Requests and replies are written with pq_send*() and read with pq_getmsg*(), which raise an error
 * at the end of a short message.  A handler distrusts every count, length and number in a request.
 */
#ifndef TD_BYNET_SERVICE_H
#define TD_BYNET_SERVICE_H

#include "lib/stringinfo.h"

/* The version of all that travels between instances.  A node refuses any other. */
#define TD_WIRE_VERSION 1

/*
 * Runs in a memory context that ends with the call, with search_path pg_catalog and as the
 * bootstrap superuser, so it switches to a role without rights before it runs a user's code.
 * Whatever it leaves unread is an error.  The reply may hold bytes already: only append to it.
 */
typedef void (*TdServiceHandler)(StringInfo request, StringInfo reply);

/* Called when the library is loaded.  The name is a literal, such as "row.insert". */
extern void td_service_register(const char *name, TdServiceHandler handler);

/* A request begins with the name of its service.  The first appends that to an initialized string.
 */
extern void td_service_request(StringInfo request, const char *name);
extern void td_service_run(StringInfo request, StringInfo reply);

/* The id of this node in a backend that serves a link; otherwise 0. */
extern int td_service_node(void);

/* Reads a node id or slice number that pq_sendbyte() wrote, and checks its range. */
extern int td_service_get_node(StringInfo message);

/* Strings of any length, without conversion of their encoding.  The result is in the message. */
extern void td_service_put_string(StringInfo message, const char *string);
extern const char *td_service_get_string(StringInfo message);

#endif
