/*
 * The callbacks of a shell, which forward to its shards.  README.md gives the whole picture.
 */
#ifndef TD_AM_REMOTE_REMOTE_H
#define TD_AM_REMOTE_REMOTE_H

#include "access/tableam.h"

#include "src/dispatch/row_gather.h"

/* Puts itself in front of the routine's callbacks, and registers the services that answer it. */
extern void td_remote_install(TableAmRoutine *routine);

/* Is this the scan of a shell? */
extern bool td_remote_is_scan(TableScanDesc scan);

/*
 * Makes such a scan start again, on the rows and columns that the query asks for.  The scan
 * supplies the snapshot; a rescan goes back to all rows.  Values last until the next row is
 * fetched.
 */
extern void td_remote_narrow_scan(TableScanDesc base, const TdRowQuery *query);

/* Over all its passes. */
extern TdGatherCounts td_remote_scan_counts(TableScanDesc base);

#endif
