/*
 * The statements that reach the bulk loader: COPY FROM, INSERT ... SELECT and CREATE TABLE AS.
 */
#ifndef TD_COMMANDS_LOAD_H
#define TD_COMMANDS_LOAD_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_load_init(void);

#endif
