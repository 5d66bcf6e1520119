/*
 * A node's objects, by what the PE calls them.
 *
 *   class              scope             origin          object
 *   TD_TWIN_SHARD      slice             storage id      the shard
 *   pg_class           the shard         the PE's index  its twin
 *   any other catalog  0                 the PE's object its mirror
 */
#ifndef TD_CATALOG_TWIN_H
#define TD_CATALOG_TWIN_H

#include "nodes/pg_list.h"

#define TD_TWIN_SHARD InvalidOid

typedef struct TdTwinKey
{
	Oid class;
	Oid scope;
	int64 origin;
} TdTwinKey;

typedef struct TdTwin
{
	TdTwinKey key;
	Oid object;
} TdTwin;

/* The object, or InvalidOid.  Relations are cached. */
extern Oid td_twin_find(TdTwinKey key);

/* The TdTwins of one class and scope. */
extern List *td_twin_list(Oid class, Oid scope);

/* Records the object, or with InvalidOid forgets it, and makes that visible. */
extern void td_twin_set(TdTwinKey key, Oid object);

#endif
