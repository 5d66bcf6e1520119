/*
 * Registration of the am module.
 */
#include "postgres.h"

#include "src/am/am.h"

void
td_am_init(void)
{
}
