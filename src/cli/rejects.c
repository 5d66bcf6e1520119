/*
 * The error tables of a load job.  The first holds records as they were read; the second holds
 * rows, in the target's own columns, that broke a rule of the table.
 */
#include <stdlib.h>
#include <string.h>

#include "src/cli/failure.h"
#include "src/cli/rejects.h"
#include "src/cli/server.h"

#define MAX_RECORD_BYTES 64000
#define MAX_CAUSE_BYTES 1000

#define SEQUENCES "ImportSeq INTEGER, DMLSeq INTEGER, SMTSeq INTEGER, ApplySeq INTEGER"
#define TEXT(name, size) name " VARCHAR(" #size ") CHARACTER SET UNICODE"

static const char fastload_columns[] =
	"ErrorCode INTEGER, " TEXT("ErrorFieldName", 128) ", SourceSeq BIGINT, " TEXT(
		"ErrorText", 1000) ", DataParcel VARBYTE(64000)";
static const char multiload_columns[] = SEQUENCES ", ErrorCode INTEGER, " TEXT(
	"ErrorField", 128) ", SourceSeq BIGINT, " TEXT("ErrorText", 1000) ", HostData VARBYTE(64000)";
static const char violation_columns[] = ", " SEQUENCES ", SourceSeq BIGINT, Uniqueness INTEGER, "
										"DBCErrorCode INTEGER, " TEXT("DBCErrorField", 128);

void
td_rejects_require_no_tables(const TdTarget *target)
{
	const char *names[] = {target->error_table, target->violation_table};

	for (int i = 0; i < TD_COUNT(names); i++)
		if (names[i] != NULL && td_table_oid(names[i]) != NULL)
			td_fail_with(TD_EXIT_FATAL,
						 "RDBMS error 3803: error table %s already exists; drop it first",
						 names[i]);
}

static void
create_table(const char *name, const char *columns)
{
	if (td_table_oid(name) == NULL)
		td_server_run(
			td_pool_printf("CREATE MULTISET TABLE %s (%s) NO PRIMARY INDEX", name, columns));
}

void
td_rejects_create_tables(const TdJob *job, TdTarget *target)
{
	bool is_fastload = job->utility == TD_FASTLOAD;
	TdText columns = {0};

	create_table(target->error_table, is_fastload ? fastload_columns : multiload_columns);
	target->error_table_qualified = td_table_find(td_table_oid(target->error_table))->qualified;
	if (target->violation_table == NULL)
		return;

	for (int i = 0; i < target->table->count; i++)
	{
		const TdColumn *column = &target->table->columns[i];

		td_text_printf(&columns, "%s%s %s", i > 0 ? ", " : "", td_pool_quote(column->name, '"'),
					   column->type);
		if (column->format != NULL)
			td_text_printf(&columns, " FORMAT %s", td_pool_quote(column->format, '\''));
	}
	td_text_add(&columns, is_fastload ? "" : violation_columns);
	create_table(target->violation_table, td_pool_take(&columns));
}

static void
drop_if_empty(const char *name)
{
	if (name != NULL && td_table_oid(name) != NULL &&
		td_server_value(td_pool_printf("SELECT TOP 1 1 FROM %s", name), NULL) == NULL)
		td_server_run(td_pool_printf("DROP TABLE %s", name));
}

void
td_rejects_drop_empty_tables(const TdJob *job)
{
	for (int i = 0; i < job->target_count; i++)
	{
		drop_if_empty(job->targets[i].error_table);
		drop_if_empty(job->targets[i].violation_table);
	}
}

static int
target_of(const TdReject *reject)
{
	return reject->action ? reject->action->target : 0;
}

/* Runs a statement whose values may not convert, and undoes it if so or if it is only a test. */
static PGresult *
try_statement(TdApply *apply, const char *sql, bool keep)
{
	const TdLayout *layout = apply->import->layout;
	const char *name;

	td_server_run("SAVEPOINT tdext_reject");
	PQclear(td_server_check(
		td_dml_prepare(td_dml_bind(sql, layout, TD_BIND_PARAMETERS), layout, &name)));

	PGresult *result = td_dml_execute(name, layout, apply->decoder.values);

	td_server_run(td_pool_printf(
		"%sRELEASE SAVEPOINT tdext_reject; DEALLOCATE %s",
		keep && td_server_succeeded(result) ? "" : "ROLLBACK TO SAVEPOINT tdext_reject; ", name));
	return result;
}

const char *
td_rejects_find_row(const TdDml *dml, bool has_key)
{
	TdText sql = {0};

	td_text_printf(&sql, "SELECT 1 FROM %s WHERE 1 = 1", dml->table_name);
	for (const TdAssignment *each = dml->values; each < dml->values + dml->value_count; each++)
	{
		const char *column = td_pool_quote(each->column->name, '"');
		const char *value = td_dml_converted(each);

		td_text_printf(&sql, " AND (%s = %s", column, value);
		if (!each->column->not_null && !(has_key && each->column->in_primary_index))
			td_text_printf(&sql, " OR %s IS NULL AND %s IS NULL", column, value);
		td_text_add(&sql, ")");
	}
	return td_pool_take(&sql);
}

const char *
td_rejects_violation(const TdApply *apply, const TdAction *action, const TdDml *dml,
					 const char *number, int error)
{
	const char *table = apply->job->targets[action->target].violation_table;

	if (apply->job->utility == TD_FASTLOAD)
		return td_pool_printf("INSERT INTO %s (%s) SELECT %s", table, td_dml_columns(dml),
							  td_dml_values(dml));
	return td_pool_printf("INSERT INTO %s (%s, ImportSeq, DMLSeq, SMTSeq, ApplySeq, SourceSeq, "
						  "Uniqueness, DBCErrorCode) SELECT %s, %d, %d, %d, %d, %s, 0, %d",
						  table, td_dml_columns(dml), td_dml_values(dml), apply->import->number,
						  action->label_number, action->statement_number, action->apply_number,
						  number, error);
}

/*
 * A row that repeats a unique key is a duplicate, not a violation, if all of its values repeat too.
 * FastLoad only counts those.
 */
static bool
is_whole_duplicate(TdApply *apply, const TdDml *dml)
{
	PGresult *result = try_statement(apply, td_rejects_find_row(dml, false), false);
	bool found = PQntuples(result) > 0;

	PQclear(result);
	return found;
}

/* False if the row cannot be built, so that the record must go to the first table. */
static bool
write_violation(TdApply *apply, const TdReject *reject)
{
	const TdAction *action = reject->action;
	const TdDml *dml = reject->dml;
	const char *table = apply->job->targets[action->target].violation_table;
	const char *number = td_pool_printf("%lld", (long long) reject->record->number);
	int64_t *counts = apply->job->counts.of[action->target];

	if (table == NULL || dml->value_count == 0)
		return false;
	td_decode_record(&apply->decoder, reject->record);
	if (apply->job->utility == TD_FASTLOAD && is_whole_duplicate(apply, dml))
	{
		counts[TD_DUPLICATES]++;
		return true;
	}
	if (!td_apply_survived(try_statement(
			apply, td_rejects_violation(apply, action, dml, number, reject->problem.number), true)))
		return false;
	counts[TD_VIOLATIONS]++;
	return true;
}

static void
append_number(TdText *rows, long long number)
{
	td_text_printf(rows, "%lld\t", number);
}

/* Cuts between characters, given that no client encoding has ASCII bytes within one. */
static void
append_text(TdText *rows, const char *text, size_t most)
{
	size_t length = text ? strlen(text) : 0;

	if (length > most)
		for (length = most; length > 0 && (text[length - 1] & 0x80) != 0;)
			length--;
	td_server_copy_value(rows, text, length);
}

static void
append_record(TdApply *apply, const TdReject *reject)
{
	static const TdAction no_action;
	const TdAction *action = reject->action ? reject->action : &no_action;
	const TdRecord *record = reject->record;
	TdText *rows = &apply->rows;

	if (apply->job->utility != TD_FASTLOAD)
		td_text_printf(rows, "%d\t%d\t%d\t%d\t", apply->import->number, action->label_number,
					   action->statement_number, action->apply_number);
	append_number(rows, reject->problem.number);
	append_text(rows, reject->problem.field, 128);
	append_number(rows, record->number);
	append_text(rows, reject->problem.cause, MAX_CAUSE_BYTES);
	td_text_add(rows, "\\"); /* COPY's escape of the backslash that follows */
	td_server_append_bytes(rows, record->bytes,
						   record->length < MAX_RECORD_BYTES ? record->length : MAX_RECORD_BYTES);
	td_text_add(rows, "\n");
	td_server_copy_send(rows);
}

void
td_rejects_write(TdApply *apply)
{
	TdReject *rejects = (TdReject *) apply->rejects.data;
	size_t count = 0;
	bool used[TD_JOB_MAX_TARGETS] = {false};

	for (size_t i = 0; i < apply->rejects.length / sizeof(TdReject); i++)
	{
		const void *mark = td_pool_mark();

		if (rejects[i].dml == NULL || !write_violation(apply, &rejects[i]))
		{
			used[target_of(&rejects[i])] = true;
			rejects[count++] = rejects[i];
		}
		td_pool_release(mark);
	}
	for (int target = 0; target < apply->job->target_count; target++)
	{
		if (!used[target])
			continue;
		td_server_run(td_pool_printf("COPY %s FROM STDIN",
									 apply->job->targets[target].error_table_qualified));
		for (size_t i = 0; i < count; i++)
			if (target_of(&rejects[i]) == target)
				append_record(apply, &rejects[i]);

		PGresult *result = td_server_check(td_server_copy_finish(&apply->rows));

		apply->job->counts.of[target][TD_REJECTED] += td_server_activity_count(result);
		PQclear(result);
	}
	apply->rejects.length = 0;
}
