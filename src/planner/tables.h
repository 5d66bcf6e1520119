/*
 * Finding out cheaply whether a query reads tdext tables.
 */
#ifndef TD_PLANNER_TABLES_H
#define TD_PLANNER_TABLES_H

#include "nodes/parsenodes.h"

/* The relation is locked.  A partitioned table is judged by its first partition. */
extern bool td_tables_involve_tdext(Oid relid, char relkind);

/* With `or_cte`, a reference to a CTE counts too, since that may be defined further out. */
extern bool td_tables_in_query(Query *query, bool or_cte);

#endif
