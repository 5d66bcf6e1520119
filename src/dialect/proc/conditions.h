/*
 * The conditions that a procedure's handlers see.
 */
#ifndef TD_DIALECT_PROC_CONDITIONS_H
#define TD_DIALECT_PROC_CONDITIONS_H

/* PostgreSQL's code for the five characters of a SQLSTATE; 0 for any other text. */
extern int td_condition_code(const char *state);

/* Teradata's number for an error; the detail may be NULL. */
extern int td_condition_teradata_number(int sqlstate, const char *detail);

#endif
