/*
 * Registration of the dialect module.
 */
#include "postgres.h"

#include "src/dialect/dialect.h"

void
td_dialect_init(void)
{
}
