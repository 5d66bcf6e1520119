/*
 * Parsing the input of COPY FROM on several processes.
 */
#ifndef TD_COMMANDS_LOAD_PARALLEL_H
#define TD_COMMANDS_LOAD_PARALLEL_H

#include "src/commands/load_parse.h"

/* Whether workers can read the table's types, check its rows, and follow the options. */
extern bool td_copy_is_parallel_safe(CopyFromState copy);

/* Whether the input has proved long enough to pay for starting workers. */
extern bool td_copy_deserves_workers(const TdCopyInput *input);

/* Loads one run.  Returns false if that has reached the end of the input. */
extern bool td_copy_in_parallel(TdCopyParser *parser, const CopyStmt *statement);

#endif
