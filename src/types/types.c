/*
 * Registration of the caches that Teradata's types keep.
 */
#include "postgres.h"

#include "src/types/strings.h"
#include "src/types/types.h"

void
td_types_init(void)
{
	td_string_init();
}
