/*
 * Partition elimination: the row partitions that can hold rows satisfying some conditions.
 *
 * A set may hold more partitions than needed, never fewer, so the conditions must still be applied
 * to the rows.  NULL stands for every partition, and every function here accepts it.  A set is for
 * the containers that the active snapshot sees.
 */
#ifndef TD_CATALOG_ELIMINATE_H
#define TD_CATALOG_ELIMINATE_H

#include "nodes/execnodes.h"

#include "src/catalog/table.h"

/* One palloc'd piece without pointers, which may be copied to shared memory. */
typedef struct TdPartitionSet TdPartitionSet;

/*
 * The partitions for a list of ANDed, constant-folded conditions, in which the table's columns are
 * Vars with this varno and their attribute numbers.  Understands comparisons, IN lists, IS NULL,
 * AND, OR and conditions on PARTITION.  Operands without Vars (parameters, stable functions) are
 * evaluated in econtext; if that is NULL, operands with parameters are passed over.
 */
extern TdPartitionSet *td_eliminate_by_quals(const TdTable *table, List *quals, int varno,
											 ExprContext *econtext);

/* Narrows a set to rows whose column lies from min to max, both of the column's type. */
extern TdPartitionSet *td_eliminate_by_bounds(const TdTable *table, const TdPartitionSet *set,
											  AttrNumber column, Datum min, Datum max);

/* Does the set hold an internal partition number from first to last? */
extern bool td_eliminate_overlaps(const TdPartitionSet *set, int64 first, int64 last);

/* How many of the table's partitioning->defined partitions the set holds; 1 if unpartitioned. */
extern int64 td_eliminate_count(const TdTable *table, const TdPartitionSet *set);

extern Size td_eliminate_size(const TdPartitionSet *set);

#endif
