/*
 * The program's one connection.
 */
#ifndef TD_CLI_SERVER_H
#define TD_CLI_SERVER_H

#include <libpq-fe.h>

#include "src/cli/words.h"

/* From the command line, each NULL if not given; and how the next session is to start. */
typedef struct TdServerOptions
{
	const char *host;
	const char *port;
	const char *user;
	const char *database;
	const char *encoding;
	bool ansi_mode;
	bool ansi_dates;
} TdServerOptions;

extern TdServerOptions td_server_options;
extern PGconn *td_server; /* NULL until logged on */

/* Connects as psql does, in PostgreSQL's dialect. */
extern void td_server_connect(void);

/* Connects in the Teradata dialect; `text` is "[host/]user[,password[,account]]". */
extern void td_server_logon(const char *text);
extern void td_server_logoff(void);
extern void td_server_require_session(void);

/* Takes the name of one of Teradata's session character sets, or of a PostgreSQL encoding. */
extern void td_server_set_charset(const char *name);

/* Takes INTEGERDATE or ANSIDATE. */
extern void td_server_set_dateform(TdWords *words);

extern bool td_server_succeeded(const PGresult *result);

/* Teradata's number for a failed result; 9999 if it has none. */
extern int td_server_error_number(const PGresult *result);

/* A failed result's message, in the pool. */
extern char *td_server_error_text(const PGresult *result);

/* Did the data cause the error, and not the statement, the server or the connection? */
extern bool td_server_blames_data(const PGresult *result);

/* Returns a successful result; fails the command with any other. */
extern PGresult *td_server_check(PGresult *result);

/* Runs one statement with text parameters, or fails. */
extern PGresult *td_server_query(const char *sql, int count, const char *const *parameters);

/* Runs a request, or fails; returns its last statement's activity count. */
extern int64_t td_server_run(const char *sql);

/* The first value of a query's result, in the pool; NULL if there is none. */
extern char *td_server_value(const char *sql, const char *parameter);

/* A value of a result in the pool; NULL is an empty string. */
extern char *td_server_text(const PGresult *result, int row, int column);

/* The result, good or bad, of the one statement that has been sent. */
extern PGresult *td_server_result(void);

extern int64_t td_server_activity_count(PGresult *result);

/*
 * After a COPY ... FROM STDIN has been run: sends and clears the rows if they are enough for a
 * packet.  The other two send the last rows and return the result, good or bad.
 */
extern void td_server_copy_send(TdText *rows);
extern PGresult *td_server_copy_finish(TdText *rows);
extern PGresult *td_server_copy_end(const char *rows, size_t length);

/* Appends a value to a row in COPY's text format, with a tab after it; NULL is NULL. */
extern void td_server_copy_value(TdText *rows, const char *value, size_t length);
extern void td_server_copy_end_row(TdText *rows);

/* Appends bytes as the text of a bytea value. */
extern void td_server_append_bytes(TdText *text, const char *bytes, size_t length);

#endif
