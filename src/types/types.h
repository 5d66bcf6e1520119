/*
 * Entry points of the types module.
 */
#ifndef TD_TYPES_TYPES_H
#define TD_TYPES_TYPES_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_types_init(void);

#endif
