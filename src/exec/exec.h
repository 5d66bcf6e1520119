/*
 * Entry points of the exec module.
 */
#ifndef TD_EXEC_EXEC_H
#define TD_EXEC_EXEC_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_exec_init(void);

#endif
