/*
 * Teradata's transaction rules: BT and ET nest, an error ends a transaction that BT opened, and in
 * ANSI mode a request opens a transaction and an error undoes only that request.
 */
#ifndef TD_SESSION_TRANSACTION_H
#define TD_SESSION_TRANSACTION_H

/* Adds the hooks that follow transactions to this process. */
extern void td_transaction_install(void);

/* The PostgreSQL text that stands for BT, or for ET. */
extern const char *td_transaction_bracket(bool opening);

/* Statements to run ahead of a client message of this type, or NULL. */
extern const char *td_transaction_before(char type, bool translated);

/* The client was sent an error with this SQLSTATE. */
extern void td_transaction_note_error(int code);

/* A request ended with this ReadyForQuery status: statements to run before saying so, or NULL. */
extern const char *td_transaction_after(char status);

#endif
