/*
 * The fastest way to apply records: an INSERT of bare fields becomes a COPY into its table.
 */
#include <string.h>
#include <strings.h>

#include "src/cli/apply.h"
#include "src/cli/fingerprint.h"
#include "src/cli/screen.h"
#include "src/cli/server.h"

#define MAX_LINE_BYTES 65536

typedef struct TdCopyPlan
{
	const char *sql;
	int *fields;		 /* for each of the INSERT's values */
	int key_end;		 /* so many of them hold all of a unique primary index; or 0 */
	bool avoids_repeats; /* of that index, or else of whole rows */

	/* Set if a line without these bytes needs only its delimiters replaced. */
	const char *special;
	TdColumn *columns;
} TdCopyPlan;

/* A record whose key is looked up after the next one is read, which hides the cache miss. */
typedef struct Waiting
{
	TdRecord record;
	TdText bytes; /* of the record, and then of its row if it has one */
	int64_t hash;
	bool is_there;
} Waiting;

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

static int
find_key_end(const TdTable *table, const TdDml *dml)
{
	int missing = 0;
	int end = 0;

	for (int i = 0; i < table->count; i++)
		missing += table->columns[i].in_primary_index;
	while (missing > 0 && end < dml->value_count)
		missing -= dml->values[end++].column->in_primary_index;
	return table->has_unique_primary_index && missing == 0 ? end : 0;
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
	plan->key_end = find_key_end(table, dml);
	plan->avoids_repeats = plan->key_end > 0 || (table->is_set && dml->value_count == table->count);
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

/* Decodes the record and appends its row, unless it rejects it or is unsure of it. */
static TdVerdict
append_record(TdApply *apply, const TdRecord *record)
{
	TdProblem problem = td_decode_record(&apply->decoder, record);
	const TdAction *action = problem.number == 0 ? apply->import->actions : NULL;
	TdVerdict verdict = action != NULL ? append_row(apply, &problem) : TD_VALUE_BAD;

	if (verdict == TD_VALUE_BAD)
		td_apply_reject(apply, (TdReject){keep(apply, record), action, NULL, problem});
	return verdict;
}

/* For a decoded record that has no row. */
static int64_t
hash_values(TdApply *apply)
{
	const TdAssignment *values = apply->import->actions[0].dml->values;
	int64_t hash = 0;

	for (int i = 0; i < apply->copy->key_end; i++)
	{
		TdValue value = apply->decoder.values[apply->copy->fields[i]];

		if (values[i].column->in_primary_index)
			apply->keeps_order &=
				td_screen_value(values[i].column, value, &(TdProblem){0}) == TD_VALUE_GOOD &&
				td_seen_hash(&hash, values[i].column, value);
	}
	return hash;
}

static int64_t
hash_row(TdApply *apply, const char *at, size_t length)
{
	const TdAssignment *values = apply->import->actions[0].dml->values;
	int64_t hash = 0;

	if (apply->copy->key_end == 0)
		return td_fingerprint_add(0, at, length);
	for (int i = 0; i < apply->copy->key_end; i++, at++)
	{
		const char *text = at;
		bool is_null = at[0] == '\\' && at[1] == 'N';

		while (*at != '\t' && *at != '\n')
			at++;
		if (values[i].column->in_primary_index)
			apply->keeps_order &=
				td_seen_hash(&hash, values[i].column, (TdValue){is_null ? NULL : text, at - text});
	}
	return hash;
}

/* Takes back the row that begins at `start`, which is empty for an unsure record. */
static void
hold_back(TdApply *apply, Waiting *waiting, const TdRecord *record, size_t start)
{
	size_t length = apply->rows.length - start;

	waiting->hash =
		length > 0 ? hash_row(apply, apply->rows.data + start, length) : hash_values(apply);
	td_seen_prefetch(&apply->seen, waiting->hash);
	td_text_clear(&waiting->bytes);
	td_text_append(&waiting->bytes, record->bytes, record->length);
	if (length > 0)
		td_text_append(&waiting->bytes, apply->rows.data + start, length);
	waiting->record = *record;
	waiting->record.bytes = waiting->bytes.data;
	waiting->is_there = true;
	apply->rows.length = start;
}

static void
count_or_leave_out(TdApply *apply, const TdRecord *record, bool has_row)
{
	if (has_row)
		apply->job->counts.of[apply->import->actions[0].target][TD_INSERTED]++;
	else
		td_text_append(&apply->unsure, keep(apply, record), sizeof(*record));
}

/* A record that may be a duplicate is left out, since it would fail the whole COPY. */
static void
release(TdApply *apply, Waiting *waiting)
{
	if (!waiting->is_there)
		return;

	size_t length = waiting->bytes.length - waiting->record.length;
	bool has_row = !td_seen_add(&apply->seen, waiting->hash) && length > 0;

	if (has_row)
		td_text_append(&apply->rows, waiting->bytes.data + waiting->record.length, length);
	count_or_leave_out(apply, &waiting->record, has_row);
	waiting->is_there = false;
}

bool
td_apply_copy(TdApply *apply, TdRecordSource next, void *source)
{
	const TdTable *table = apply->job->targets[apply->import->actions[0].target].table;
	Waiting waiting[2] = {0};
	int last = 0;

	td_text_clear(&apply->unsure);
	apply->kept_bytes = 0;
	apply->keeps_order = apply->copy->key_end > 0 && !table->has_other_keys;
	td_server_run(apply->copy->sql);
	for (TdRecord record; next(source, &record);)
	{
		size_t start = apply->rows.length;

		if (!append_line(apply, &record) && append_record(apply, &record) == TD_VALUE_BAD)
			continue;
		if (apply->copy->avoids_repeats)
		{
			last = !last;
			hold_back(apply, &waiting[last], &record, start);
			release(apply, &waiting[!last]);
		}
		else
			count_or_leave_out(apply, &record, apply->rows.length > start);
		td_server_copy_send(&apply->rows);
	}
	release(apply, &waiting[last]);
	for (int i = 0; i < TD_COUNT(waiting); i++)
		td_text_free(&waiting[i].bytes);
	return td_apply_survived(td_server_copy_finish(&apply->rows));
}
