/*
 * The hash map, which hands each AMP a range of buckets.
 *
 * One instance has one map.  Its AMP count does not depend on the machine, so HASHAMP answers
 * alike on a standby or after a restore; workers claim containers, not AMPs.
 */
#ifndef TD_CATALOG_MAP_H
#define TD_CATALOG_MAP_H

#include "src/base/rowhash.h"

#define TD_DEFAULT_MAP "td_map1"
#define TD_MAP_AMPS 16

static inline int
td_map_amp(int32 bucket)
{
	return bucket / (TD_BUCKET_COUNT / TD_MAP_AMPS);
}

static inline int
td_map_fallback_amp(int32 bucket)
{
	return (td_map_amp(bucket) + TD_MAP_AMPS / 2) % TD_MAP_AMPS;
}

/* The stored spelling of a map's name, in any case; raises an error if there is no such map. */
extern const char *td_map_lookup(const char *name);

#endif
