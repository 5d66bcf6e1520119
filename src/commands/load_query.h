/*
 * Loading the result of a query.  Both calls precede ExecutorRun(), and change nothing unless the
 * target can be loaded.
 */
#ifndef TD_COMMANDS_LOAD_QUERY_H
#define TD_COMMANDS_LOAD_QUERY_H

#include "executor/execdesc.h"

extern void td_query_load_init(void);

/* INSERT ... SELECT. */
extern void td_query_divert_insert(QueryDesc *query);

/* CREATE TABLE AS, SELECT INTO and CREATE MATERIALIZED VIEW. */
extern void td_query_divert_creation(QueryDesc *query);

#endif
