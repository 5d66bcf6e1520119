/*
 * Teradata's DDL, routines and dictionary.
 */
#ifndef TD_COMMANDS_DICTIONARY_H
#define TD_COMMANDS_DICTIONARY_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_dictionary_init(void);

#endif
