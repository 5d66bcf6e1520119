/*
 * Registration of the exec module.
 */
#include "postgres.h"

#include "src/exec/exec.h"

void
td_exec_init(void)
{
}
