/*
 * Registration of the catalog module.
 */
#include "postgres.h"

#include "src/catalog/catalog.h"

void
td_catalog_init(void)
{
}
