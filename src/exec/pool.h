/*
 * A pool is all the query memory and temporary files of one run, divided into accounts.
 */
#ifndef TD_EXEC_POOL_H
#define TD_EXEC_POOL_H

#include "src/exec/memory.h"

typedef struct TdPool TdPool;

/* One process's use of a pool. */
typedef struct TdPoolUser TdPoolUser;

extern void td_pool_init(void);

/*
 * A new pool.  Those of one query, for which any address can stand, share the budget that the
 * settings give.  The current memory context holds a reference to the pool, which is dropped when
 * the context is deleted or the process exits.
 */
extern TdPool *td_pool_create(const void *query, int accounts, int processes);

/* Gives the current memory context a reference to a pool of any process. */
extern void td_pool_hold(TdPool *pool);

/* The last reference to be dropped frees everything.  Neither raises an error. */
extern void td_pool_add_reference(TdPool *pool);
extern void td_pool_drop_reference(TdPool *pool);

/* Temporary files belong to the current resource owner; closing leaves them to other processes. */
extern TdPoolUser *td_pool_open(TdPool *pool, int process);
extern void td_pool_close(TdPoolUser *user);

/* This process's handle on an account, numbered from 0. */
extern TdMemory *td_pool_account(TdPoolUser *user, int account);

/* A handle for a process that need not have opened the pool.  It cannot spill, and may be pfreed.
 */
extern TdMemory *td_pool_visit(TdPool *pool, int account);

/*
 * An account also has one file that any process may use, with any handle.  The callers order their
 * writes; one at offset 0 begins the file anew.
 */
extern void td_pool_write_common(TdMemory *memory, int64 offset, const void *data, size_t size);
extern void td_pool_read_common(TdMemory *memory, int64 offset, void *data, size_t size);

/* Frees all that an account holds, and deletes its files.  Nobody may use it again. */
extern void td_pool_empty(TdMemory *memory);

/* Closes this process's files of accounts that others have emptied, which frees their space. */
extern void td_pool_tidy(TdPoolUser *user);

extern int64 td_pool_budget(const TdPool *pool);
extern int64 td_pool_peak(TdPool *pool);
extern int64 td_pool_spilled(TdMemory *memory);

#endif
