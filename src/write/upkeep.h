/*
 * Entry points of the upkeep module.
 */
#ifndef TD_WRITE_UPKEEP_H
#define TD_WRITE_UPKEEP_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_upkeep_init(void);

#endif
