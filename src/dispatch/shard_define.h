/*
 * The node's side of shard_ddl.h.
 */
#ifndef TD_DISPATCH_SHARD_DEFINE_H
#define TD_DISPATCH_SHARD_DEFINE_H

/* Registers its services. */
extern void td_sharddefine_init(void);

/* Runs a utility statement through the hooks. */
extern void td_sharddefine_run(const char *statement);

#endif
