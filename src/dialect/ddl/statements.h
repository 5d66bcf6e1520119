/*
 * The family of statements that define and describe objects, and that call routines.
 */
#ifndef TD_DIALECT_DDL_STATEMENTS_H
#define TD_DIALECT_DDL_STATEMENTS_H

/* Adds the family to the grammar and sets up its modules; called while the library loads. */
extern void td_statements_init(void);

#endif
