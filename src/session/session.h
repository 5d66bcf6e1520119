/*
 * Entry points of the session module.
 */
#ifndef TD_SESSION_SESSION_H
#define TD_SESSION_SESSION_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_session_init(void);

#endif
