/*
 * What the writers of a group spool leave for its readers: partial groups, in partitions by hash.
 */
#ifndef TD_EXEC_GROUP_SPOOL_H
#define TD_EXEC_GROUP_SPOOL_H

#include "port/atomics.h"

#include "src/exec/group/table.h"
#include "src/exec/pages.h"

typedef struct TdGroups
{
	int partition_bits;		 /* the top bits of the hash */
	TdPageList *partitions;	 /* either these or the loose groups are empty once it is complete */
	TdPageList *loose;		 /* groups from tables too small to be worth partitioning */
	pg_atomic_uint32 tables; /* how many sets of distinct groups have been written */
	bool has_nulls[FLEXIBLE_ARRAY_MEMBER];
} TdGroups;

extern const TdSourceMethods td_group_reader_methods;

#endif
