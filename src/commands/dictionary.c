/*
 * Registration of the dictionary module.
 */
#include "postgres.h"

#include "src/commands/dictionary.h"

void
td_dictionary_init(void)
{
}
