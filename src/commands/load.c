/*
 * Registration of the load module.
 */
#include "postgres.h"

#include "src/commands/load.h"

void
td_load_init(void)
{
}
