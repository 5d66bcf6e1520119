/*
 * Version differences in what the session adapter uses.
 */
#ifndef TD_COMPAT_SESSION_H
#define TD_COMPAT_SESSION_H

#include "libpq/libpq.h"
#include "parser/analyze.h"

#if PG_VERSION_NUM >= 170000
#define td_compat_receive_buffer_has_data() (pq_buffer_remaining_data() > 0)
#else
#define td_compat_receive_buffer_has_data() pq_buffer_has_data()
#endif

#if PG_VERSION_NUM >= 160000
#define td_compat_jumble_query(query, text) JumbleQuery(query)
#else
#define td_compat_jumble_query(query, text) JumbleQuery(query, text)
#endif

/* The trailing parameter of ExecutorRun(), which 18 dropped. */
#if PG_VERSION_NUM >= 180000
#define TD_EXECUTE_ONCE_PARAMETER
#define TD_EXECUTE_ONCE_ARGUMENT
#else
#define TD_EXECUTE_ONCE_PARAMETER , bool execute_once
#define TD_EXECUTE_ONCE_ARGUMENT , execute_once
#endif

#endif
