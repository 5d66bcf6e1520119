/*
 * The definitions within a MultiLoad or TPump task.
 */
#include <string.h>
#include <strings.h>

#include "src/cli/failure.h"
#include "src/cli/task.h"

#define BIT(kind) (1U << (kind))

static TdLayout *
current_layout(const TdTask *task)
{
	if (task->layout_count == 0)
		td_fail("this command must follow LAYOUT");
	return task->layouts[task->layout_count - 1];
}

static void
command_layout(TdTask *task, TdWords *words)
{
	TdLayout *layout = td_pool_alloc(sizeof(TdLayout));

	layout->name = td_words_value(words);
	layout->indicators = td_words_accept(words, "INDICATORS");
	*td_pool_push(task->layouts, task->layout_count) = layout;
}

/* FIELD name {position type | expression} [NULLIF condition] [DROP ... {BLANKS | NULLS}] [KEY] */
static void
command_field(TdTask *task, TdWords *words)
{
	TdLayout *layout = current_layout(task);
	const char *name =
		td_words_at(words, "*") || td_words_at_number(words) ? NULL : td_words_value(words);
	TdField *field =
		td_record_add_field(layout, name ? name : td_pool_printf("filler %d", layout->count));
	TdWords after_number = *words;

	td_words_next(&after_number);
	if (td_words_at(words, "*") ||
		(td_words_at_number(words) && after_number.kind == TD_WORD_PLAIN))
	{
		int64_t position = td_words_accept(words, "*") ? 0 : td_words_number(words);

		if (position > TD_FIELD_MAX_SIZE)
			td_fail("a field starts within the first %d bytes", TD_FIELD_MAX_SIZE);
		field->position = (int) position;
		field->type = td_field_parse_type(words);
	}
	else
		field->expression = td_words_until(words, "NULLIF|KEY");

	if (td_words_accept(words, "NULLIF"))
		field->null_if = td_words_until(words, "DROP|KEY");
	if (td_words_accept(words, "DROP"))
	{
		do
		{
			const char **drop =
				td_words_at(words, "LEADING") ? &field->drop_leading : &field->drop_trailing;

			td_words_expect(words, "LEADING|TRAILING");
			*drop = td_words_at(words, "BLANKS") ? " " : "";
			td_words_expect(words, "BLANKS|NULLS");
		} while (td_words_accept(words, "AND"));
	}
	td_words_accept(words, "KEY"); /* records are always applied in order */
}

static void
command_table(TdTask *task, TdWords *words)
{
	TdLayout *layout = current_layout(task);
	const TdTable *table = td_table_find_teradata(td_words_name(words));

	for (int i = 0; i < table->count; i++)
	{
		TdWords type = td_words_open(table->columns[i].type);

		td_record_add_field(layout, table->columns[i].name)->type = td_field_parse_type(&type);
	}
}

/* {MARK | IGNORE} {DUPLICATE | MISSING | EXTRA} [INSERT | UPDATE | DELETE] ROWS */
static void
parse_mark(TdWords *words, TdMarks *marks, TdMarks *stated)
{
	bool marked = td_words_at(words, "MARK");

	td_words_expect(words, "MARK|IGNORE");

	bool duplicate = td_words_at(words, "DUPLICATE");
	bool missing = td_words_at(words, "MISSING");
	unsigned *bits = duplicate ? &marks->duplicate : missing ? &marks->missing : &marks->extra;

	td_words_expect(words, "DUPLICATE|MISSING|EXTRA");

	unsigned kinds = td_words_accept(words, "INSERT")	? BIT(TD_DML_INSERT)
					 : td_words_accept(words, "UPDATE") ? BIT(TD_DML_UPDATE)
					 : td_words_accept(words, "DELETE") ? BIT(TD_DML_DELETE)
														: ~0U;

	td_words_accept(words, "ROWS");
	*bits = marked ? *bits | kinds : *bits & ~kinds;
	stated->missing |= missing ? kinds : 0;
}

static void
command_dml(TdTask *task, TdWords *words)
{
	td_words_expect(words, "LABEL");

	const char *name = td_words_value(words);
	TdLabel *label = td_pool_push(task->labels, task->label_count);
	TdMarks stated = {0};

	label->name = name;
	label->marks = (TdMarks){~0U, ~0U, task->job.utility == TD_TPUMP ? ~0U : 0};
	while (!td_words_done(words))
	{
		if (td_words_accept(words, "DO INSERT FOR"))
		{
			label->is_upsert = true;
			td_words_accept(words, "MISSING UPDATE");
			td_words_accept(words, "ROWS");
		}
		/* TPump's hints for routing records to sessions. */
		else if (td_words_accept(words, "SERIALIZEON|USE ("))
		{
			td_words_until(words, "");
			td_words_expect(words, ")");
		}
		else
			parse_mark(words, &label->marks, &stated);
	}
	if (label->is_upsert && !(stated.missing & BIT(TD_DML_UPDATE)))
		label->marks.missing &= ~BIT(TD_DML_UPDATE);
}

void
td_task_statement(TdTask *task, const char *statement)
{
	if (task->label_count == 0)
		td_fail("a statement in a task must follow DML LABEL");

	TdLabel *label = &task->labels[task->label_count - 1];

	*td_pool_push(label->statements, label->count) = td_dml_parse(statement);
}

static int
find_target(TdTask *task, const TdDml *dml)
{
	int declared = task->job.target_count;
	int target = td_job_target(&task->job, dml->table_name);

	if (target >= declared && task->job.utility == TD_MULTILOAD)
		td_fail("table %s is not among the TABLES of BEGIN MLOAD", dml->table_name);
	return target;
}

/* APPLY label [WHERE condition] */
static void
parse_apply(TdTask *task, TdImport *import, TdWords *words, int apply_number)
{
	const char *name = td_words_value(words);
	const char *condition = td_words_accept(words, "WHERE") ? td_words_until(words, "APPLY") : NULL;
	int number = task->label_count;

	while (number > 0 && strcasecmp(task->labels[number - 1].name, name) != 0)
		number--;
	if (number == 0)
		td_fail("no DML LABEL is named %s", name);

	const TdLabel *label = &task->labels[number - 1];

	if (label->count == 0)
		td_fail("DML LABEL %s has no statement", name);
	for (int i = 0; i < label->count; i++)
	{
		TdAction action = {label->statements[i],
						   NULL,
						   condition,
						   label->marks,
						   find_target(task, label->statements[i]),
						   apply_number,
						   number,
						   i + 1};

		if (label->is_upsert)
		{
			if (action.dml->kind != TD_DML_UPDATE || ++i == label->count ||
				label->statements[i]->kind != TD_DML_INSERT ||
				find_target(task, label->statements[i]) != action.target)
				td_fail("DO INSERT needs an UPDATE and then an INSERT of the same table");
			action.insert_if_missing = label->statements[i];
		}
		*td_pool_push(import->actions, import->action_count) = action;
	}
}

static const TdLayout *
find_layout(const TdTask *task, const char *name)
{
	for (int i = task->layout_count - 1; i >= 0; i--)
		if (strcasecmp(task->layouts[i]->name, name) == 0)
			return task->layouts[i];
	td_fail("no LAYOUT is named %s", name);
}

static void
command_import(TdTask *task, TdWords *words)
{
	TdImport import = {task->import_count + 1, .first = 1};
	int applies = 0;

	td_words_expect(words, "INFILE");
	import.path = td_words_path(words);
	while (!td_words_done(words))
	{
		if (td_words_accept(words, "FROM"))
			import.first = td_words_number(words);
		else if (td_words_accept(words, "FOR"))
			import.last = import.first + td_words_number(words) - 1;
		else if (td_words_accept(words, "THRU"))
			import.last = td_words_number(words);
		else if (td_words_accept(words, "LAYOUT"))
			import.layout = find_layout(task, td_words_value(words));
		else if (td_words_accept(words, "APPLY"))
			parse_apply(task, &import, words, ++applies);
		else if (!td_words_accept(words, "FREE|HOLD") &&
				 !(td_words_accept(words, "FORMAT") &&
				   td_record_parse_format(words, &import.format)))
			td_words_fail(words, "FROM, FOR, THRU, FORMAT, LAYOUT or APPLY");
	}
	if (import.layout == NULL)
		td_fail("IMPORT needs a LAYOUT");
	import.format.indicators = import.layout->indicators;
	*td_pool_push(task->imports, task->import_count) = import;
}

bool
td_task_command(TdTask *task, TdWords *words)
{
	if (td_words_accept(words, "LAYOUT"))
		command_layout(task, words);
	else if (td_words_accept(words, "FIELD|FILLER"))
		command_field(task, words);
	else if (td_words_accept(words, "TABLE"))
		command_table(task, words);
	else if (td_words_accept(words, "DML"))
		command_dml(task, words);
	else if (td_words_accept(words, "IMPORT"))
		command_import(task, words);
	else
		return false;
	return true;
}
