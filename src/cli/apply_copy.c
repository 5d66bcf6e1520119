/*
 * The fastest way to apply records: an INSERT of bare fields becomes a COPY into its table.
 */
#include <string.h>
#include <strings.h>

#include "src/cli/apply.h"
#include "src/cli/screen.h"
#include "src/cli/server.h"

#define MAX_LINE_BYTES 65536

typedef struct TdCopyPlan
{
	const char *sql;
	int *fields; /* for each of the INSERT's values */

	/* Set if a line without these bytes needs only its delimiters replaced. */
	const char *special;
	TdColumn *columns;
} TdCopyPlan;

/* Is it a picture that reads exactly the ISO spelling, as td_screen_value() assumes? */
static bool
reads_iso(const char *format, TdColumnKind kind)
{
	static const char date[] = "YYYY-MM-DD";

	if (format == NULL)
		return true;
	if (kind == TD_COLUMN_DATE)
		return strcasecmp(format, date) == 0;
	/* A picture with an implied point, or with letters, changes what digits mean. */
	return kind == TD_COLUMN_STRING || (kind != TD_COLUMN_TIME && kind != TD_COLUMN_TIMESTAMP &&
										strspn(format, "-0123456789Zz(),.") == strlen(format));
}

/* The field whose text COPY would store just as the INSERT stores the value; or -1. */
static int
bare_field(const TdAssignment *assignment, const TdLayout *layout)
{
	const TdColumn *column = assignment->column;
	const char *format = column->format;
	TdWords words = td_words_open(assignment->value);

	if (!td_words_accept(&words, ":") || column->generated || column->uppercase)
		return -1;

	const char *name = td_words_value(&words);
	int index = td_record_find_field(layout, name, strlen(name));
	const TdField *field = &layout->fields[index];

	if (column->kind == TD_COLUMN_DATE &&
		(td_words_accept(&words, "( DATE , FORMAT") || td_words_accept(&words, "( FORMAT")))
	{
		format = td_words_value(&words);
		td_words_accept(&words, ")");
	}
	if (!td_words_done(&words) || field->null_if != NULL || field->expression != NULL)
		return -1;
	switch (field->type.kind)
	{
		case TD_FIELD_CHAR:
		case TD_FIELD_VARCHAR:
			return reads_iso(format, column->kind) ? index : -1;
		case TD_FIELD_INTEGER:
		case TD_FIELD_DECIMAL:
			return column->kind == TD_COLUMN_INTEGER || column->kind == TD_COLUMN_DECIMAL ? index
																						  : -1;
		case TD_FIELD_DATE:
			return column->kind == TD_COLUMN_DATE ? index : -1;
		default:
			return -1;
	}
}

static void
plan_lines(TdCopyPlan *plan, const TdImport *import, const TdDml *dml)
{
	const TdRecordFormat *format = &import->format;
	const TdField *fields = import->layout->fields;

	if (format->kind != TD_RECORD_VARTEXT || format->delimiter[1] != '\0' ||
		strchr("0123456789.-", format->delimiter[0]) != NULL || format->quote_required ||
		format->trim_leading || format->trim_trailing || import->layout->count != dml->value_count)
		return;
	plan->columns = td_pool_alloc(dml->value_count * sizeof(TdColumn));
	for (int i = 0; i < dml->value_count; i++)
	{
		if (plan->fields[i] != i || fields[i].drop_leading || fields[i].drop_trailing)
			return;
		plan->columns[i] = *dml->values[i].column;
	}
	plan->special =
		td_pool_printf("\\\n\r%s%c", format->delimiter[0] == '\t' ? "" : "\t", format->quote);
}

TdCopyPlan *
td_apply_plan_copy(const TdApply *apply)
{
	const TdAction *action = &apply->import->actions[0];
	const TdTable *table = apply->job->targets[action->target].table;
	const TdDml *dml = action->dml;
	TdCopyPlan *plan = td_pool_alloc(sizeof(TdCopyPlan));

	if (apply->import->action_count > 1 || dml->kind != TD_DML_INSERT ||
		action->condition != NULL || !table->is_plain)
		return NULL;
	plan->fields = td_pool_alloc(dml->value_count * sizeof(int));
	for (int i = 0; i < dml->value_count; i++)
		if ((plan->fields[i] = bare_field(&dml->values[i], apply->import->layout)) < 0)
			return NULL;
	plan_lines(plan, apply->import, dml);
	plan->sql = td_pool_printf("COPY %s (%s) FROM STDIN", table->qualified, td_dml_columns(dml));
	return plan;
}

/* Appends the row of a record that need not be decoded; false for any other. */
static bool
append_line(TdApply *apply, const TdRecord *record)
{
	const TdCopyPlan *plan = apply->copy;
	const TdLayout *layout = apply->import->layout;

	if (plan->special == NULL || record->length > MAX_LINE_BYTES)
		return false;

	char *line = td_text_reserve(&apply->rows, record->length + 1 +
												   (size_t) layout->count * TD_SCREEN_NULL_BYTES);
	char *end = mempcpy(line, record->bytes, record->length);

	*end = '\0';
	if (strcspn(line, plan->special) < record->length)
		return false;
	*end = apply->import->format.delimiter[0];
	if ((end = td_screen_line(plan->columns, layout, line, end)) != NULL)
		apply->rows.length += end - line;
	return end != NULL;
}

/* Appends the decoded record's row if all of its values are good. */
static TdVerdict
append_row(TdApply *apply, TdProblem *problem)
{
	const TdDml *dml = apply->import->actions[0].dml;
	size_t start = apply->rows.length;

	for (int i = 0; i < dml->value_count; i++)
	{
		int field = apply->copy->fields[i];
		TdValue value = apply->decoder.values[field];
		TdVerdict verdict = td_screen_value(dml->values[i].column, value, problem);

		if (verdict != TD_VALUE_GOOD)
		{
			problem->field = apply->import->layout->fields[field].name;
			apply->rows.length = start;
			return verdict;
		}
		td_server_copy_value(&apply->rows, value.text, value.length);
	}
	td_server_copy_end_row(&apply->rows);
	return TD_VALUE_GOOD;
}

/* A copy in the pool. */
static const TdRecord *
keep(TdApply *apply, const TdRecord *record)
{
	TdRecord *copy = td_pool_alloc(sizeof(TdRecord) + record->length);

	*copy = *record;
	copy->bytes = memcpy(copy + 1, record->bytes, record->length);
	apply->kept_bytes += sizeof(TdRecord) + sizeof(TdReject) + record->length;
	return copy;
}

/* Appends the record's row; or rejects the record or leaves it for later, and returns false. */
static bool
append_record(TdApply *apply, const TdRecord *record)
{
	TdProblem problem = td_decode_record(&apply->decoder, record);
	const TdAction *action = problem.number == 0 ? apply->import->actions : NULL;
	TdVerdict verdict = action != NULL ? append_row(apply, &problem) : TD_VALUE_BAD;

	if (verdict == TD_VALUE_UNSURE)
		td_text_append(&apply->unsure, keep(apply, record), sizeof(*record));
	else if (verdict == TD_VALUE_BAD)
		td_apply_reject(apply, (TdReject){keep(apply, record), action, NULL, problem});
	return verdict == TD_VALUE_GOOD;
}

bool
td_apply_copy(TdApply *apply, TdRecordSource next, void *source)
{
	const TdAction *action = &apply->import->actions[0];

	td_text_clear(&apply->unsure);
	apply->kept_bytes = 0;
	td_server_run(apply->copy->sql);
	for (TdRecord record; next(source, &record);)
	{
		if (append_line(apply, &record) || append_record(apply, &record))
			apply->job->counts.of[action->target][TD_INSERTED]++;
		td_server_copy_send(&apply->rows);
	}
	return td_apply_survived(td_server_copy_finish(&apply->rows));
}
