/*
 * Entry points of the am module.
 */
#ifndef TD_AM_AM_H
#define TD_AM_AM_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_am_init(void);

#endif
