/*
 * Registration of the store module.
 */
#include "postgres.h"

#include "src/store/store.h"

void
td_store_init(void)
{
}
