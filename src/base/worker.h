/*
 * What the background workers of tdext have in common.
 */
#ifndef TD_BASE_WORKER_H
#define TD_BASE_WORKER_H

#include "postmaster/bgworker.h"

/* A worker that starts once recovery has finished, and is not restarted. */
extern BackgroundWorker td_worker_describe(const char *name, const char *function);

/* Sets up signals and connects, to no database if that is InvalidOid. */
extern void td_worker_start(Oid database);

/*
 * Adds to the flags in PGPROC.statusFlags.  With PROC_IS_AUTOVACUUM, core cancels the worker when a
 * session waits for one of its locks, and ends it when its database is dropped, copied or renamed.
 */
extern void td_worker_add_status(uint8 flags);

/* Reads the configuration again if a signal has asked for that. */
extern void td_worker_reload_settings(void);

#endif
