/*
 * Writes and reads the query log.  A record is a line: the format's version, the database, the
 * user, and the length of the JSON object that follows, whose keys are columns of DBC.QryLogV.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "common/string.h"
#include "executor/instrument.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "src/dialect/ddl/database.h"
#include "src/dialect/ddl/lookup.h"
#include "src/dialect/ddl/query_log.h"
#include "src/dialect/proc/conditions.h"

#define LOG_VERSION 1
#define LOG_FILE "tdext_query_log"
#define OLD_LOG_FILE LOG_FILE ".old"
#define MAX_FILE_BYTES (32 * 1024 * 1024)

/* The lengths of the view's columns. */
#define NAME_CHARS 128
#define APPLICATION_CHARS 30
#define TYPE_CHARS 20
#define ERROR_CHARS 1024
#define BAND_CHARS 6160
#define WHOLE_TEXT_CHARS 1000000

typedef struct Request
{
	char *text;
	Oid user;
	TdNote *fields;
	double cpu_seconds; /* both as they stood at its start */
	int64 blocks;
	uint64 rows;
	bool answered; /* a request that was only prepared is not logged */
} Request;

static MemoryContext request_memory;
static Request *current;
static int request_count;

static double
cpu_seconds(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (double) (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
		   (double) (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / USECS_PER_SEC;
}

static int64
blocks_used(void)
{
	return pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read +
		   pgBufferUsage.local_blks_hit + pgBufferUsage.local_blks_read;
}

static void
set_text(TdNote *fields, const char *key, const char *value, int chars)
{
	if (value && value[0] && chars > 0)
		td_note_set(fields, key,
					pnstrdup(value, pg_mbcharcliplen(value, (int) strlen(value), chars)));
}

/* Of sessions that find the file full together, only one still finds it under its name. */
static void
rotate(int file)
{
	struct stat written;
	struct stat named;

	if (fstat(file, &written) == 0 && written.st_size > MAX_FILE_BYTES &&
		stat(LOG_FILE, &named) == 0 && named.st_ino == written.st_ino &&
		rename(LOG_FILE, OLD_LOG_FILE) != 0)
		ereport(LOG_SERVER_ONLY,
				(errcode_for_file_access(), errmsg("could not rename \"%s\": %m", LOG_FILE)));
}

/* The request is over, so a failure must not reach the client.  One write keeps a line whole. */
static void
append_record(Oid user, const char *json)
{
	const char *line =
		psprintf("\n%d %u %u %zu %s\n", LOG_VERSION, MyDatabaseId, user, strlen(json), json);
	int file = BasicOpenFile(LOG_FILE, O_WRONLY | O_APPEND | O_CREAT | PG_BINARY);

	if (file >= 0 && write(file, line, strlen(line)) == (ssize_t) strlen(line))
		rotate(file);
	else
		ereport(LOG_SERVER_ONLY,
				(errcode_for_file_access(), errmsg("could not write to \"%s\": %m", LOG_FILE)));
	if (file >= 0)
		close(file);
}

static void
finish(void)
{
	MemoryContext outer = MemoryContextSwitchTo(request_memory);
	Request *request = current;
	TdNote *fields = request->fields;

	current = NULL;
	td_note_set(fields, "ended", timestamptz_to_str(GetCurrentTimestamp()));
	td_note_set(fields, "numresultrows", psprintf(UINT64_FORMAT, request->rows));
	td_note_set(fields, "ampcputime", psprintf("%.6f", cpu_seconds() - request->cpu_seconds));
	td_note_set(fields, "totaliocount", psprintf(INT64_FORMAT, blocks_used() - request->blocks));
	if (request->answered)
		append_record(request->user, td_note_text(fields));
	MemoryContextSwitchTo(outer);
	MemoryContextReset(request_memory);
}

static TdNote *
describe(const char *request, const char *tag, const TdQueryLogRule *rule)
{
	TdNote *fields = td_note_create();
	const char *masked = td_password_mask(request);
	List *databases = td_lookup_default_databases();
	TimestampTz now = GetCurrentTimestamp();

	td_note_set(fields, "started", timestamptz_to_str(now));
	td_note_set(fields, "queryid", psprintf(INT64_FORMAT "%02d", (int64) now, MyProcPid % 100));
	td_note_set(fields, "sessionid", psprintf("%d", MyProcPid));
	td_note_set(fields, "requestnum", psprintf("%d", request_count));
	td_note_set(fields, "errorcode", "0");
	set_text(fields, "username", GetUserNameFromId(GetSessionUserId(), false), NAME_CHARS);
	set_text(fields, "defaultdatabase", databases ? linitial(databases) : NULL, NAME_CHARS);
	set_text(fields, "acctstring", td_session_state_account_string(), NAME_CHARS);
	set_text(fields, "queryband", td_session_state_bands(), BAND_CHARS);
	set_text(fields, "appid", application_name, APPLICATION_CHARS);
	set_text(fields, "statementtype", tag, TYPE_CHARS);
	set_text(fields, "querytext", masked ? masked : request, rule->text_chars);
	set_text(fields, "sqltext", masked ? masked : request, rule->whole_text ? WHOLE_TEXT_CHARS : 0);
	return fields;
}

void
td_query_log_begin(const char *request, const char *tag)
{
	TdQueryLogRule rule;

	if (current && strcmp(current->text, request) == 0)
		return;
	if (current)
		finish();

	const char *user = IsTransactionState() ? GetUserNameFromId(GetSessionUserId(), true) : NULL;

	if (!user || !td_query_log_find_rule(user, &rule))
		return;
	if (!request_memory)
		request_memory =
			AllocSetContextCreate(TopMemoryContext, "tdext query log", ALLOCSET_DEFAULT_SIZES);

	MemoryContext outer = MemoryContextSwitchTo(request_memory);
	Request *started = palloc(sizeof(Request));

	request_count = request_count % PG_INT32_MAX + 1;
	*started = (Request){.text = pstrdup(request),
						 .user = GetSessionUserId(),
						 .fields = describe(request, tag, &rule),
						 .cpu_seconds = cpu_seconds(),
						 .blocks = blocks_used()};
	current = started;
	MemoryContextSwitchTo(outer);
}

static void
note_error(Request *request)
{
	MemoryContext outer = MemoryContextSwitchTo(request_memory);
	ErrorData *error = CopyErrorData();

	td_note_set(request->fields, "errorcode",
				psprintf("%d", td_condition_teradata_number(error->sqlerrcode, error->detail)));
	set_text(request->fields, "errortext", error->message, ERROR_CHARS);
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		td_note_set(request->fields, "abortflag", "T");
	MemoryContextSwitchTo(outer);
}

void
td_query_log_reply(char type, const char *body)
{
	if (!current)
		return;
	if (type == 'C' && strrchr(body, ' '))
		current->rows += strtou64(strrchr(body, ' '), NULL, 10);
	else if (type == 'E')
		note_error(current);
	current->answered |= type == 'C' || type == 'E' || type == 's';
	if (type == 'Z')
		finish();
}

/* The JSON of a line, unless it is torn, or of another version, database or hidden user. */
static const char *
visible_record(const char *line)
{
	char *rest;
	unsigned long version = strtoul(line, &rest, 10);
	Oid database = (Oid) strtoul(rest, &rest, 10);
	Oid user = (Oid) strtoul(rest, &rest, 10);
	unsigned long length = strtoul(rest, &rest, 10);

	if (version != LOG_VERSION || database != MyDatabaseId ||
		strlen(rest) != length + strlen(" \n"))
		return NULL;
	if (!has_privs_of_role(GetUserId(), user) &&
		!has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS))
		return NULL;
	return rest;
}

static void
read_records(const char *path, const ReturnSetInfo *result)
{
	FILE *file = AllocateFile(path, PG_BINARY_R);
	StringInfoData line;

	if (!file && errno == ENOENT)
		return;
	if (!file)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not open file \"%s\": %m", path)));
	initStringInfo(&line);
	while (pg_get_line_buf(file, &line))
	{
		const char *json = visible_record(line.data);
		bool isnull = false;

		CHECK_FOR_INTERRUPTS();
		if (!json)
			continue;

		Datum value = CStringGetTextDatum(json);

		tuplestore_putvalues(result->setResult, result->setDesc, &value, &isnull);
		pfree(DatumGetPointer(value));
	}
	FreeFile(file);
}

PG_FUNCTION_INFO_V1(td_query_log_records);

Datum
td_query_log_records(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	read_records(OLD_LOG_FILE, (ReturnSetInfo *) fcinfo->resultinfo);
	read_records(LOG_FILE, (ReturnSetInfo *) fcinfo->resultinfo);
	return (Datum) 0;
}
