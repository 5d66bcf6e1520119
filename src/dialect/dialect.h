/*
 * Entry points of the dialect module.
 */
#ifndef TD_DIALECT_DIALECT_H
#define TD_DIALECT_DIALECT_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_dialect_init(void);

#endif
