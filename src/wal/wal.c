/*
 * Registration of the wal module.
 */
#include "postgres.h"

#include "src/wal/wal.h"

void
td_wal_init(void)
{
}
