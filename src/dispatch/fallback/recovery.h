/*
 * The recovery worker, which brings stale copies up to date and drops those that are not wanted.
 */
#ifndef TD_DISPATCH_FALLBACK_RECOVERY_H
#define TD_DISPATCH_FALLBACK_RECOVERY_H

#include "src/catalog/shard.h"
#include "src/bynet/link.h"

extern void td_recovery_init(void);

/* Starts one for the database if there is work, unless this process has one running. */
extern void td_recovery_start_if_needed(void);

/* Once the transaction has committed, starts one for the table and waits for it. */
extern void td_recovery_await_at_commit(Oid relid);

/* Start the calls that drop a shard if it exists, with its recovery journal; or only the latter. */
extern List *td_recovery_drop_shard(TdShardId shard, int node);
extern TdCall *td_recovery_empty_journal(TdShardId shard, int node);

#endif
