/*
 * The node's command ids for those of the PE, within one transaction.
 */
#ifndef TD_TXN_COMMANDS_H
#define TD_TXN_COMMANDS_H

/* The id that a command writes with. */
extern CommandId td_commands_for_write(CommandId pe);

/* The curcid of a snapshot that sees the PE's commands before that one. */
extern CommandId td_commands_for_snapshot(CommandId pe);

extern void td_commands_at_end_of_transaction(void);

#endif
