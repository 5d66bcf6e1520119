/*
 * Registration of the store module.
 */
#include "postgres.h"

#include "src/store/store.h"

const TableAmRoutine *td_store_routine;

void
td_store_init(void)
{
}
