/*
 * SERIALIZABLE for distributed tables.  Nodes know nothing of it: the PE reports each table that a
 * transaction reads or writes to core's conflict detection, as a whole.
 *
 * Both functions return at once at other isolation levels, are cheap when repeated, and may raise
 * a serialization failure.
 */
#ifndef TD_TXN_SERIAL_H
#define TD_TXN_SERIAL_H

#include "utils/rel.h"
#include "utils/snapshot.h"

/* Before any scan, lookup, fetch or step reads the shell's shards under that snapshot. */
extern void td_serial_read(Relation shell, Snapshot snapshot);

/* Before any insert, update, delete or load changes them.  Locking a row is no write. */
extern void td_serial_write(Relation shell);

extern void td_serial_init(void);

#endif
