/*
 * The resolver: a background worker in each database of the PE that has nodes.
 *
 * About once a second it surveys every node: it tells it the PE's horizon, and finishes the
 * prepared transactions that no session will.  It also looks for deadlocks when a session asks.
 */
#ifndef TD_TXN_RESOLVER_H
#define TD_TXN_RESOLVER_H

#include "datatype/timestamp.h"

#include "src/catalog/member.h"

/*
 * Called in the resolver after each round, in a transaction of its own that commits afterwards.
 * silent_since[n] is when node n first failed a survey since the last that it answered, or 0.
 * An error ends the resolver, and a new one starts.
 */
extern void (*td_resolver_round_hook)(const TimestampTz *silent_since);

#endif
