/*
 * Checking many rows at once against the constraints that one shard cannot enforce: exclusion
 * constraints, and unique indexes whose key does not fix the slice.
 *
 * The writer first stores all its rows with their index entries, on all nodes, and then has the PE
 * look for their keys in the other shards.  That is right under concurrent writers of any kind.
 */
#ifndef TD_DISPATCH_INDEX_CHECK_H
#define TD_DISPATCH_INDEX_CHECK_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* On the PE: does td_indexcheck_new_rows() have anything to do for this shell? */
extern bool td_indexcheck_is_needed(Relation shell);

/*
 * On a node: notes new containers of a shard, whose ids are listed as OIDs, for the check below.
 * The functions of row_shard.h note their rows themselves.  Notes end with the transaction.
 */
extern void td_indexcheck_note_containers(Relation shard, const List *containers);

/*
 * On the PE: checks the rows that the nodes have noted for a shell, and raises core's error for a
 * violation.  Makes no call if the table has no such constraint.  Deferrable constraints are left
 * out: they have triggers, so their tables are written row by row.
 */
extern void td_indexcheck_new_rows(Relation shell);

/*
 * On the PE, once the shards have built an index: checks all rows against it if it is such a
 * constraint, deferrable or not, and raises the error of core's index build.
 */
extern void td_indexcheck_all_rows(Relation shell, Relation index);

/* Registers the service; called once, when the server preloads the library. */
extern void td_indexcheck_init(void);

#endif
