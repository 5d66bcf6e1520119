/*
 * Entry points of the functions that add and drop nodes.
 */
#ifndef TD_COMMANDS_MEMBERSHIP_H
#define TD_COMMANDS_MEMBERSHIP_H

/* Keeps their connection strings out of the log; called once, when the library is loaded. */
extern void td_membership_init(void);

#endif
