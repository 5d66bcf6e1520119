/*
 * Preparing the quals of a table scan, once their parameters are known.
 */
#ifndef TD_EXEC_SCAN_QUALS_H
#define TD_EXEC_SCAN_QUALS_H

#include "nodes/pg_list.h"

/*
 * Quals that pass the same rows, in the form by which a scan skips most.  What columns are compared
 * with is computed, as an index scan does before it starts.  A qual that limits a column through a
 * cast, or by a list, is joined by the plain bounds that it implies.
 */
extern List *td_quals_settle(List *quals);

#endif
