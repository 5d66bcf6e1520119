/*
 * The session adapter, which lets a client send Teradata SQL as it is.  See README.md.
 */
#ifndef TD_SESSION_SESSION_H
#define TD_SESSION_SESSION_H

/* Registers hooks; called once, when the server preloads the library. */
extern void td_session_init(void);

#endif
