/*
 * Registration of the upkeep module.
 */
#include "postgres.h"

#include "src/write/upkeep.h"

void
td_upkeep_init(void)
{
}
