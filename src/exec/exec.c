/*
 * Registration of the exec module.
 */
#include "postgres.h"

#include "src/exec/exec.h"
#include "src/step/step.h"

void
td_exec_init(void)
{
	td_step_init();
}
