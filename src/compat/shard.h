/*
 * Version differences in the values, indexes and mirrors that shards have.
 */
#ifndef TD_COMPAT_SHARD_H
#define TD_COMPAT_SHARD_H

#include "catalog/index.h"
#include "commands/cluster.h"
#include "pgstat.h"
#include "utils/rangetypes.h"
#include "utils/rel.h"

#if PG_VERSION_NUM < 160000
#define TD_SET_NEW_FILE relation_set_new_filenode
#define td_pending_truncation(status) ((status)->t_counts.t_truncdropped)
#define td_pending_live_tuples(status) ((status)->t_counts.t_delta_live_tuples)
#define td_changes_since_analyze(entry) ((entry)->changes_since_analyze)
#define td_was_measured(entry) ((entry)->analyze_count + (entry)->autovac_analyze_count > 0)
#else
#define TD_SET_NEW_FILE relation_set_new_filelocator
#define td_pending_truncation(status) ((status)->counts.truncdropped)
#define td_pending_live_tuples(status) ((status)->counts.delta_live_tuples)
#define td_changes_since_analyze(entry) ((entry)->mod_since_analyze)
#define td_was_measured(entry) ((entry)->analyze_count + (entry)->autoanalyze_count > 0)
#endif

/* What index_create() needs beyond the IndexInfo. */
typedef struct TdIndexColumns
{
	List *names;
	Oid collations[INDEX_MAX_KEYS];
	Oid classes[INDEX_MAX_KEYS];
	Datum class_options[INDEX_MAX_KEYS];
	int16 orders[INDEX_MAX_KEYS];
} TdIndexColumns;

static inline Oid
td_compat_create_index(Relation table, const char *name, IndexInfo *info, TdIndexColumns *columns,
					   Datum options, bits16 flags)
{
#if PG_VERSION_NUM >= 170000
	return index_create(table, name, InvalidOid, InvalidOid, InvalidOid, InvalidOid, info,
						columns->names, info->ii_Am, InvalidOid, columns->collations,
						columns->classes, columns->class_options, columns->orders, NULL, options,
						flags, 0, false, true, NULL);
#else
	info->ii_OpclassOptions = columns->class_options;
	return index_create(table, name, InvalidOid, InvalidOid, InvalidOid, InvalidOid, info,
						columns->names, info->ii_Am, InvalidOid, columns->collations,
						columns->classes, columns->orders, options, flags, 0, false, true, NULL);
#endif
}

/* Closes the table, which is locked exclusively.  Without an index it is VACUUM FULL. */
static inline void
td_compat_cluster(Relation table, Oid index)
{
	ClusterParams params = {0};

#if PG_VERSION_NUM >= 180000
	cluster_rel(table, index, &params);
#else
	Oid relid = RelationGetRelid(table);

	RelationClose(table);
	cluster_rel(relid, index, &params);
#endif
}

static inline RangeType *
td_compat_range_serialize(TypeCacheEntry *type, RangeBound *lower, RangeBound *upper, bool empty)
{
#if PG_VERSION_NUM >= 160000
	return range_serialize(type, lower, upper, empty, NULL);
#else
	return range_serialize(type, lower, upper, empty);
#endif
}

#endif
