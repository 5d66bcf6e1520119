/*
 * Registration of the ddl module.
 */
#include "postgres.h"

#include "src/commands/ddl.h"

void
td_ddl_init(void)
{
}
