/*
 * The headers that a node needs to describe itself in EXPLAIN.
 */
#ifndef TD_COMPAT_EXPLAIN_OUTPUT_H
#define TD_COMPAT_EXPLAIN_OUTPUT_H

#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#endif
