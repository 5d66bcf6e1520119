/*
 * COPY FROM through the bulk loader.
 */
#ifndef TD_COMMANDS_LOAD_COPY_H
#define TD_COMMANDS_LOAD_COPY_H

#include "nodes/parsenodes.h"

/* Runs the statement, or returns false, having read no input, to leave it to core. */
extern bool td_copy_try(const CopyStmt *statement, const char *text, uint64 *rows);

#endif
