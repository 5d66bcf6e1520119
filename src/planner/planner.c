/*
 * Registration of the planner module.
 */
#include "postgres.h"

#include "src/planner/planner.h"

void
td_planner_init(void)
{
}
