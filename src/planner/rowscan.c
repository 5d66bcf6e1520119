/*
 * Registration of the rowscan module.
 */
#include "postgres.h"

#include "src/planner/rowscan.h"

void
td_rowscan_init(void)
{
}
