/*
 * A table's partitioning as text.
 */
#ifndef TD_CATALOG_DEPARSE_H
#define TD_CATALOG_DEPARSE_H

#include "utils/relcache.h"

/* The partition_by option that would define the same partitioning, or NULL if there is none. */
extern char *td_deparse_partitioning(Relation rel);

/* One level, counted from 0, with its ADD. */
extern char *td_deparse_level(Relation rel, int place);

/* What follows BETWEEN in a RANGE_N level, without the closing parenthesis. */
extern char *td_deparse_ranges(Relation rel, int place);

#endif
