/*
 * Entry points of the wal module.
 */
#ifndef TD_WAL_WAL_H
#define TD_WAL_WAL_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_wal_init(void);

#endif
