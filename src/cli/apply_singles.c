/*
 * Applying records one by one, with the script's own statements.  This way always works, and it
 * alone can say which record an error belongs to.
 */
#include <string.h>

#include "src/cli/apply.h"
#include "src/cli/server.h"

/* The names of an action's prepared statements, or NULL. */
typedef struct TdRowPlan
{
	const char *condition;
	const char *statement;
	const char *insert_if_missing;
} TdRowPlan;

static const char *
prepare(const TdLayout *layout, const char *bound_sql)
{
	const char *name;

	PQclear(td_server_check(td_dml_prepare(bound_sql, layout, &name)));
	return name;
}

TdRowPlan *
td_apply_plan_singles(const TdApply *apply)
{
	const TdImport *import = apply->import;
	const TdLayout *layout = import->layout;
	TdRowPlan *plans = td_pool_alloc(import->action_count * sizeof(TdRowPlan));

	for (int i = 0; i < import->action_count; i++)
	{
		const TdAction *action = &import->actions[i];

		plans[i].statement =
			prepare(layout, td_dml_bind(action->dml->text, layout, TD_BIND_PARAMETERS));
		if (action->insert_if_missing != NULL)
			plans[i].insert_if_missing = prepare(
				layout, td_dml_bind(action->insert_if_missing->text, layout, TD_BIND_PARAMETERS));
		if (action->condition != NULL)
			plans[i].condition =
				prepare(layout, td_pool_printf("SELECT 1 WHERE %s",
											   td_dml_bind_condition(action->condition, layout,
																	 TD_BIND_PARAMETERS)));
	}
	return plans;
}

static void
undo(void)
{
	td_server_run("ROLLBACK TO SAVEPOINT tdext_record");
}

/* The field without whose value the statement does not fail in the same way; or NULL. */
static const char *
find_culprit(TdApply *apply, const char *statement, const PGresult *error)
{
	const TdLayout *layout = apply->import->layout;
	const char *message = PQresultErrorField(error, PG_DIAG_MESSAGE_PRIMARY);
	TdValue *values = apply->decoder.values;

	for (int i = 0; i < layout->count; i++)
	{
		TdValue value = values[i];

		if (value.text == NULL)
			continue;
		values[i].text = NULL;

		PGresult *result = td_dml_execute(statement, layout, values);
		const char *now = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
		bool same = now != NULL && strcmp(now, message) == 0;

		values[i] = value;
		PQclear(result);
		undo();
		if (!same)
			return layout->fields[i].name;
	}
	return NULL;
}

static void
reject(TdApply *apply, const TdRecord *record, const TdAction *action, const TdDml *dml,
	   const char *statement, const PGresult *error)
{
	const char *state = PQresultErrorField(error, PG_DIAG_SQLSTATE);
	const char *column = PQresultErrorField(error, PG_DIAG_COLUMN_NAME);
	TdProblem problem = {td_server_error_number(error), NULL, td_server_error_text(error)};
	bool is_conversion = strncmp(state, "22", 2) == 0;
	bool repeats_key = strcmp(state, "23505") == 0;
	/* FastLoad's second error table is for the unique primary index alone. */
	bool is_violation =
		apply->job->utility == TD_FASTLOAD ? repeats_key : !is_conversion && column == NULL;

	if (problem.number == TD_ERROR_DUPLICATE_ROW && dml != NULL)
	{
		td_apply_duplicate(apply, record, action, dml);
		return;
	}
	if (column != NULL)
		problem.field = td_pool_copy(column, strlen(column));
	else if (is_conversion)
		problem.field = find_culprit(apply, statement, error);
	td_apply_reject(apply, (TdReject){record, action, is_violation ? dml : NULL, problem});
	apply->repeats_key |= repeats_key;
}

/* Returns the activity count, or -1 having rejected the record.  `dml` is NULL for a condition. */
static int64_t
execute(TdApply *apply, const TdRecord *record, const TdAction *action, const TdDml *dml,
		const char *statement)
{
	PGresult *result = td_dml_execute(statement, apply->import->layout, apply->decoder.values);
	int64_t count = -1;

	if (td_server_blames_data(result))
	{
		undo();
		reject(apply, record, action, dml, statement, result);
	}
	else
		count = td_server_activity_count(td_server_check(result));
	PQclear(result);
	if (dml != NULL && count > 0)
	{
		apply->job->counts.of[action->target][dml->kind] += count;
		td_server_run("RELEASE SAVEPOINT tdext_record; SAVEPOINT tdext_record");
	}
	return count;
}

static void
apply_action(TdApply *apply, const TdRecord *record, const TdAction *action, const TdRowPlan *plan)
{
	const TdDml *dml = action->dml;

	if (plan->condition != NULL && execute(apply, record, action, NULL, plan->condition) <= 0)
		return;

	int64_t count = execute(apply, record, action, dml, plan->statement);

	if (count > 1 && (action->marks.extra & (1U << dml->kind)))
		td_apply_reject(
			apply,
			(TdReject){
				record, action, dml, {TD_ERROR_EXTRA_ROWS, NULL, "more than one row matches"}});
	if (count != 0 || dml->kind == TD_DML_INSERT)
		return;
	td_apply_missing(apply, record, action);
	if (plan->insert_if_missing != NULL)
		execute(apply, record, action, action->insert_if_missing, plan->insert_if_missing);
}

void
td_apply_singles(TdApply *apply, const TdRecord *records, int count)
{
	if (count == 0)
		return;
	td_server_run("SAVEPOINT tdext_record");
	for (const TdRecord *record = records; record < records + count; record++)
		if (td_apply_decode(apply, record))
			for (int i = 0; i < apply->import->action_count; i++)
				apply_action(apply, record, &apply->import->actions[i], &apply->singles[i]);
	td_server_run("RELEASE SAVEPOINT tdext_record");
}
