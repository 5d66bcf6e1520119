/*
 * Registration of the types module.
 */
#include "postgres.h"

#include "src/types/types.h"

void
td_types_init(void)
{
}
