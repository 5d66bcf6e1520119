/*
 * The row-at-a-time scan of a table: its containers in the order of their ids, then its delta.
 *
 * Start it with table_beginscan() or table_beginscan_parallel().  The calls below narrow it; they
 * come before the first row or right after a rescan, and stay in force.  They are not for shells:
 * see remote/remote.h.
 */
#ifndef TD_AM_SCAN_H
#define TD_AM_SCAN_H

#include "access/tableam.h"

#include "src/store/reader.h"

/*
 * Decodes only these attribute numbers; in packed rows the others read as NULL, and of the system
 * columns only ctid and tableoid can be read.  The values stay valid until the next row is fetched.
 */
extern void td_scan_set_columns(TableScanDesc base, const Bitmapset *attnums);

/*
 * Chooses the rows of a container to read.  Returns the number of ranges, 0 to skip the container,
 * and points *ranges at them: ascending, disjoint, and allocated in the current context, which
 * lasts while the container is read.  Opening the reader has read no page.
 */
typedef int (*TdScanFilter)(const TdEntry *entry, TdReader *reader, TdRowRange **ranges, void *arg);

extern void td_scan_set_filter(TableScanDesc base, TdScanFilter filter, void *arg);

#endif
