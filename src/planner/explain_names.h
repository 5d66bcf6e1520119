/*
 * Writing the expressions of a step plan as SQL.
 */
#ifndef TD_PLANNER_EXPLAIN_NAMES_H
#define TD_PLANNER_EXPLAIN_NAMES_H

#include "src/step/step.h"

typedef struct TdNames TdNames;

/* With `qualify`, a column is written with the name of its table. */
extern TdNames *td_names_create(List *labels, bool qualify);
extern char *td_names_expr(TdNames *names, Expr *expr);

/* The name by which the query knows the table of a scan, or NULL. */
extern const char *td_names_alias(const TdNames *names, const TdTableScan *scan);

#endif
