/*
 * Version differences in the values, indexes and mirrors that shards have.
 */
#ifndef TD_COMPAT_SHARD_H
#define TD_COMPAT_SHARD_H

#include "utils/rangetypes.h"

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
