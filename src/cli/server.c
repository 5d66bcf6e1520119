/*
 * The program's one connection.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "src/cli/failure.h"
#include "src/cli/server.h"

#define NO_TERADATA_NUMBER 9999
#define COPY_PACKET_BYTES (64 << 10)

TdServerOptions td_server_options;
PGconn *td_server;

/* What a LOGON says; each may be NULL. */
typedef struct Logon
{
	const char *service;
	const char *host;
	const char *user;
	const char *password;
} Logon;

static void
print_notice(void *argument, const PGresult *notice)
{
	if (strcmp(PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED), "WARNING") == 0)
		printf(" *** Warning: %s\n", PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY));
}

static PGconn *
open_connection(const Logon *logon)
{
	const TdServerOptions *options = &td_server_options;
	const char *encoding =
		options->encoding || getenv("PGCLIENTENCODING") ? options->encoding : "UTF8";
	const char *keys[] = {"dbname",
						  "service",
						  "host",
						  "port",
						  "user",
						  "password",
						  "client_encoding",
						  "fallback_application_name",
						  NULL};
	const char *values[] = {options->database,
							logon->service,
							options->host ? options->host : logon->host,
							options->port,
							options->user ? options->user : logon->user,
							logon->password,
							encoding,
							"tdext",
							NULL};

	return PQconnectdbParams(keys, values, 1);
}

static bool
failed_with(const PGconn *connection, const char *text)
{
	return PQstatus(connection) != CONNECTION_OK && strstr(PQerrorMessage(connection), text);
}

static void
establish(Logon *logon)
{
	td_server_logoff();

	PGconn *connection = open_connection(logon);

	/* libpq has no other way to ask whether it knows a service. */
	if (logon->service != NULL && failed_with(connection, "service"))
	{
		PQfinish(connection);
		logon->host = logon->service;
		logon->service = NULL;
		connection = open_connection(logon);
	}
	if (PQstatus(connection) != CONNECTION_OK && PQconnectionNeedsPassword(connection) &&
		isatty(STDIN_FILENO))
	{
		PQfinish(connection);
		logon->password = getpass("Password: ");
		connection = open_connection(logon);
	}
	if (PQstatus(connection) != CONNECTION_OK)
	{
		const char *message = PQerrorMessage(connection);
		char *cause = td_pool_copy(message, strcspn(message, "\n"));

		PQfinish(connection);
		td_fail("logon failed: %s", cause);
	}
	td_server = connection;
	PQsetNoticeReceiver(td_server, print_notice, NULL);
	td_server_run("SET DateStyle = 'ISO'; SET bytea_output = 'hex'; SET extra_float_digits = 3");
}

void
td_server_connect(void)
{
	establish(&(Logon){0});
	td_server_run("SET tdext.dialect = 'postgres'");
}

/* Cuts off what stands before the separator, without its blanks and double quotes. */
static char *
next_part(const char **logon, char separator)
{
	const char *start = *logon + strspn(*logon, " \t");
	const char *closing = *start == '"' ? strchr(start + 1, '"') : NULL;
	const char *end = strchrnul(closing ? closing : start, separator);

	*logon = end + (*end != '\0');
	if (closing != NULL)
		return td_pool_copy(start + 1, closing - start - 1);
	while (end > start && isspace((unsigned char) end[-1]))
		end--;
	return end > start ? td_pool_copy(start, end - start) : NULL;
}

/* Without a closing semicolon or comment.  A password may have either mark within it. */
static size_t
logon_length(const char *text)
{
	bool quoted = false;
	const char *at = text;

	for (; *at != '\0'; at++)
	{
		quoted ^= *at == '"';
		if (!quoted && *at == ';' && (at[1] == '\0' || isspace((unsigned char) at[1])))
			break;
		if (!quoted && isspace((unsigned char) *at) && strncmp(at + 1, "/*", 2) == 0)
			break;
	}
	return at - text;
}

void
td_server_logon(const char *text)
{
	Logon logon = {0};

	text = td_pool_copy(text, logon_length(text));
	if (text[strcspn(text, "/,")] == '/')
		logon.service = next_part(&text, '/');
	if (td_server_options.host != NULL || getenv("PGHOST") != NULL)
		logon.service = NULL;

	char *user = next_part(&text, ',');

	/* Teradata's names are case-blind, and tdext stores them in lower case. */
	for (char *at = user; at != NULL && *at != '\0'; at++)
		*at = (char) tolower((unsigned char) *at);
	logon.user = user;
	logon.password = next_part(&text, ',');
	establish(&logon);

	if (td_server_options.ansi_dates)
		td_server_run("SET tdext.dateform = 'ansidate'");
	td_server_run(td_pool_printf("SET tdext.session_mode = '%s'; SET tdext.dialect = 'teradata'",
								 td_server_options.ansi_mode ? "ansi" : "teradata"));
}

void
td_server_logoff(void)
{
	PQfinish(td_server);
	td_server = NULL;
}

void
td_server_set_charset(const char *name)
{
	static const char *const names[][2] = {
		{"ASCII", "LATIN1"},		 {"LATIN1_0A", "LATIN1"},	   {"LATIN9_0A", "LATIN9"},
		{"LATIN1252_0A", "WIN1252"}, {"LATIN1252_3A0", "WIN1252"}, {"KANJIEUC_0U", "EUC_JP"}};
	static char chosen[32];

	for (int i = 0; i < TD_COUNT(names); i++)
		if (strcasecmp(name, names[i][0]) == 0)
			name = names[i][1];
	/* In the others, a byte of a wide character can look like a separator or a quote. */
	if (!pg_valid_server_encoding_id(pg_char_to_encoding(name)))
		td_fail("character set %s is not supported; convert the files to UTF8", name);
	snprintf(chosen, sizeof(chosen), "%s", name);
	td_server_options.encoding = chosen;
	if (td_server != NULL && PQsetClientEncoding(td_server, chosen) != 0)
		td_fail("%s", PQerrorMessage(td_server));
}

void
td_server_set_dateform(TdWords *words)
{
	td_server_options.ansi_dates = td_words_at(words, "ANSIDATE");
	td_words_expect(words, "ANSIDATE|INTEGERDATE");
	if (td_server != NULL)
		td_server_run(td_pool_printf("SET tdext.dateform = '%s'",
									 td_server_options.ansi_dates ? "ansidate" : "integerdate"));
}

bool
td_server_succeeded(const PGresult *result)
{
	ExecStatusType status = PQresultStatus(result);

	return status != PGRES_FATAL_ERROR && status != PGRES_BAD_RESPONSE;
}

int
td_server_error_number(const PGresult *result)
{
	static const char prefix[] = "Teradata error ";
	const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);

	if (detail == NULL || strncmp(detail, prefix, strlen(prefix)) != 0)
		return NO_TERADATA_NUMBER;
	return (int) strtol(detail + strlen(prefix), NULL, 10);
}

char *
td_server_error_text(const PGresult *result)
{
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

	if (message == NULL)
		message = PQerrorMessage(td_server);
	return td_pool_copy(message, strcspn(message, "\n"));
}

bool
td_server_blames_data(const PGresult *result)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	/* Cardinality violations, data exceptions and integrity constraint violations. */
	return state != NULL && state[0] == '2' && strchr("123", state[1]) != NULL;
}

PGresult *
td_server_check(PGresult *result)
{
	if (td_server_succeeded(result))
		return result;

	int number = td_server_error_number(result);
	char *text = td_server_error_text(result);

	PQclear(result);
	td_fail_with(TD_EXIT_FATAL, "RDBMS error %d: %s", number, text);
}

void
td_server_require_session(void)
{
	if (td_server == NULL)
		td_fail("this needs a session; LOGON first");
}

PGresult *
td_server_query(const char *sql, int count, const char *const *parameters)
{
	td_server_require_session();
	return td_server_check(PQexecParams(td_server, sql, count, NULL, parameters, NULL, NULL, 0));
}

int64_t
td_server_activity_count(PGresult *result)
{
	return strtoll(PQcmdTuples(result), NULL, 10);
}

int64_t
td_server_run(const char *sql)
{
	td_server_require_session();

	PGresult *result = td_server_check(PQexec(td_server, sql));
	int64_t count = td_server_activity_count(result);

	PQclear(result);
	return count;
}

char *
td_server_text(const PGresult *result, int row, int column)
{
	return td_pool_copy(PQgetvalue(result, row, column), PQgetlength(result, row, column));
}

char *
td_server_value(const char *sql, const char *parameter)
{
	PGresult *result = td_server_query(sql, parameter != NULL, &parameter);
	char *value = NULL;

	if (PQntuples(result) > 0 && !PQgetisnull(result, 0, 0))
		value = td_server_text(result, 0, 0);
	PQclear(result);
	return value;
}

/* If the server has given up, td_server_copy_end() finds out why. */
static void
send_rows(const char *rows, size_t length)
{
	for (size_t at = 0; at < length; at += COPY_PACKET_BYTES)
		(void) PQputCopyData(td_server, rows + at,
							 length - at < COPY_PACKET_BYTES ? (int) (length - at)
															 : COPY_PACKET_BYTES);
}

void
td_server_copy_send(TdText *rows)
{
	if (rows->length < COPY_PACKET_BYTES / 2)
		return;
	send_rows(rows->data, rows->length);
	td_text_clear(rows);
}

PGresult *
td_server_copy_finish(TdText *rows)
{
	PGresult *result = td_server_copy_end(rows->data, rows->length);

	td_text_clear(rows);
	return result;
}

PGresult *
td_server_copy_end(const char *rows, size_t length)
{
	send_rows(rows, length);
	(void) PQputCopyEnd(td_server, NULL);
	return td_server_result();
}

PGresult *
td_server_result(void)
{
	PGresult *result = PQgetResult(td_server);

	for (PGresult *extra; (extra = PQgetResult(td_server)) != NULL;)
		PQclear(extra);
	return result;
}

void
td_server_copy_value(TdText *rows, const char *value, size_t length)
{
	char *start = td_text_reserve(rows, 2 * length + sizeof("\\N"));
	char *out = start;

	if (value == NULL)
		out = mempcpy(out, "\\N", 2);
	for (size_t i = 0; value != NULL && i < length; i++)
	{
		char byte = value[i];

		if (byte == '\\' || byte == '\t' || byte == '\n' || byte == '\r')
		{
			*out++ = '\\';
			byte = byte == '\t' ? 't' : byte == '\n' ? 'n' : byte == '\r' ? 'r' : byte;
		}
		*out++ = byte;
	}
	*out++ = '\t';
	rows->length += out - start;
}

void
td_server_copy_end_row(TdText *rows)
{
	rows->data[rows->length - 1] = '\n';
}

void
td_server_append_bytes(TdText *text, const char *bytes, size_t length)
{
	static const char digits[] = "0123456789abcdef";

	td_text_add(text, "\\x");
	for (size_t i = 0; i < length; i++)
		td_text_append(text, (char[]){digits[(bytes[i] >> 4) & 15], digits[bytes[i] & 15]}, 2);
}
