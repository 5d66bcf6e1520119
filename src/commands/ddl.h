/*
 * Entry points of the ddl module.
 */
#ifndef TD_COMMANDS_DDL_H
#define TD_COMMANDS_DDL_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_ddl_init(void);

#endif
