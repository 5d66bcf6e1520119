/*
 * The envelope in which td_remote_call() sends a request to the service "txn.call".
 *
 *   flags, isolation level                           1 byte each
 *   the PE's process                                 4
 *   the node's nesting level, 0 for no transaction   4
 *   the level that a new handle belongs to           4
 *   settings                                         settings.c
 *   the number of handles to close, and their names  4, 8 each
 *   with TD_ENVELOPE_HORIZON, the PE's horizon       8
 *   with TD_ENVELOPE_WRITES, xid, subxid, command    8, 4, 4
 *   without TD_ENVELOPE_RESUMES, a view              view.c
 *   with TD_ENVELOPE_KEEPS, the PE's own xmin        4
 *   the request
 */
#ifndef TD_TXN_ENVELOPE_H
#define TD_TXN_ENVELOPE_H

#define TD_ENVELOPE_HORIZON 0x01
#define TD_ENVELOPE_WRITES 0x02
#define TD_ENVELOPE_RESUMES 0x04
#define TD_ENVELOPE_KEEPS 0x08	/* the node keeps the twin of the view */
#define TD_ENVELOPE_LATEST 0x10 /* the view only says what to wait for */

extern void td_twin_init(void);

/* handle.c, on a node.  A call begins with the level for new handles, and ends with a leave. */
extern void td_handle_init(void);
extern void td_handle_begin_call(int owner_level);
extern void td_handle_leave(void);
extern void td_handle_close_named(uint64 name);

#endif
