/*
 * Statements that steer the session or the transaction, and those that are PostgreSQL's own.
 */
#ifndef TD_DIALECT_CONTROL_H
#define TD_DIALECT_CONTROL_H

#include "src/dialect/statement.h"

/* NULL, with the position unchanged, if no such statement comes next. */
extern TdStatement *td_control_parse(TdParser *parser);

#endif
