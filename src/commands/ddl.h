/*
 * CREATE and ALTER of tdext tables in PostgreSQL's spelling.
 */
#ifndef TD_COMMANDS_DDL_H
#define TD_COMMANDS_DDL_H

/* Registers hooks; called once, when the server preloads the library. */
extern void td_ddl_init(void);

#endif
