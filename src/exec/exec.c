/*
 * Registration of the executor of step plans.
 */
#include "postgres.h"

#include "src/exec/exec.h"
#include "src/exec/region.h"
#include "src/exec/workers.h"
#include "src/store/view.h"

void
td_exec_init(void)
{
	td_step_init();
	td_view_init();
	td_region_init();
	td_pool_init();
	td_workers_init();
}
