/*
 * Entry points of the store module.
 */
#ifndef TD_STORE_STORE_H
#define TD_STORE_STORE_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_store_init(void);

#endif
