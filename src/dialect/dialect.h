/*
 * What a session needs to run Teradata SQL: split a request, then translate each statement.
 */
#ifndef TD_DIALECT_DIALECT_H
#define TD_DIALECT_DIALECT_H

#include "src/dialect/statement.h"

/* tdext.session_mode */
typedef enum TdSessionMode
{
	TD_MODE_TERADATA,
	TD_MODE_ANSI
} TdSessionMode;

extern int td_dialect_session_mode;

/* tdext.dateform = 'ansidate': the default FORMAT of a DATE is YYYY-MM-DD, not YY/MM/DD. */
extern int td_dialect_ansi_dates;

/* tdext.field_mode: results come as text through their FORMAT, under their TITLE. */
extern bool td_dialect_field_mode;

/* The rows that the last statement of tdext.run() or DO LANGUAGE teradata touched. */
extern uint64 td_dialect_activity_count;

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_dialect_init(void);

/*
 * Parses a whole request into a list of TdStatement, NIL if it is empty.  Needs no transaction.
 * Raises 42601, 0A000 or a limit, with a position in the request, which must outlive the list.
 */
extern List *td_dialect_parse(const char *request);

typedef struct TdTranslation
{
	char *sql;	 /* exactly one PostgreSQL statement; ? has become $n */
	List *marks; /* private */
} TdTranslation;

/*
 * Translates a statement of any kind; needs a transaction.  Parameters past the count, or of type
 * InvalidOid or UNKNOWNOID, are left to inference.  Errors raised here point into the request.
 */
extern TdTranslation *td_dialect_translate(const TdStatement *statement, const Oid *parameter_types,
										   int parameter_count);

/* The same with a translator that the caller has set up. */
extern TdTranslation *td_dialect_translate_with(const TdStatement *statement,
												TdTranslator *translator);

/* Maps an error position in the translation to one in the request (characters from 1; 0: none). */
extern int td_dialect_request_position(const TdStatement *statement,
									   const TdTranslation *translation, int position);

/* Teradata's number for a SQLSTATE, or 0. */
extern int td_dialect_error_number(int sqlstate);

/* An error context callback that adds Teradata's number to the errors that PostgreSQL raises. */
extern void td_dialect_number_errors(void *unused);

#endif
