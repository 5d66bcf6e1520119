/*
 * The twins of a shell's indexes.  Each goes through the states of its original, in the same
 * transactions, so that CONCURRENTLY blocks no writer on a node either.
 */
#ifndef TD_DISPATCH_SHARD_INDEXES_H
#define TD_DISPATCH_SHARD_INDEXES_H

#include "utils/relcache.h"

#include "src/dispatch/mirror.h"

/*
 * On the PE: describes the indexes of a shell.  The one that core is building, if any, counts as
 * built; those that it is about to rebuild are left as they are.
 */
extern void td_shardindex_put_all(StringInfo message, Relation shell, Oid building,
								  TdMirrorNeeds *needs);

/* On a node: reads them as a list for the next two. */
extern List *td_shardindex_get_all(StringInfo message);

/* Drops the twins of indexes that are gone, before the columns change. */
extern void td_shardindex_drop_others(Oid shard, const List *indexes);

/*
 * Makes, renames and retires twins, and builds that of the given index anew.  Returns whether that
 * build met a broken HOT chain, so that older snapshots must not use the index.
 */
extern bool td_shardindex_match(Oid shard, const List *indexes, Oid building);

/* Renames the index that has this name in the shard's schema, if there is one. */
extern void td_shardindex_free_name(Oid shard, const char *name);

/* The second and third phases of a concurrent build; the latter under the active snapshot. */
extern void td_shardindex_build_concurrently(Relation shard, Oid origin);
extern void td_shardindex_validate(Relation shard, Oid origin);

#endif
