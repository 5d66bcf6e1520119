/*
 * Applying records as sets: they are copied to a staging table, and each statement runs once,
 * joined with it.
 *
 * Changes to one row must keep the order of their records.  So records that share a target's
 * primary index are numbered, and each number is a round of its own.
 */
#include <stdlib.h>
#include <string.h>

#include "src/cli/apply.h"
#include "src/cli/rejects.h"
#include "src/cli/server.h"

#define MAX_ROUNDS 16
#define VOLATILE_TABLE                                                                             \
	"CREATE MULTISET VOLATILE TABLE %s (%s) NO PRIMARY INDEX ON COMMIT PRESERVE ROWS"

typedef struct TdSetPlan
{
	/* By target: the expressions that give a record's primary index; NULL if order is no matter. */
	const char *keys[TD_JOB_MAX_TARGETS];
} TdSetPlan;

/* One attempt.  Once a statement has failed, the rest are not sent. */
typedef struct Run
{
	TdApply *apply;
	const TdRecord *records;
	int staged;
	const char *source; /* the table that has the round's records */
	const char *round;	/* the condition that picks them, or NULL */
	TdText repeats;		/* int: the records that repeat a key, and are still to be applied */
	bool failed;
} Run;

static bool
sets_column(const TdDml *dml, const TdTable *table, const TdColumn *column)
{
	for (TdWords words = td_words_open(dml->set ? dml->set : ""); !td_words_done(&words);
		 td_words_until(&words, ","), td_words_accept(&words, ","))
	{
		const char *name = "";

		while (words.kind == TD_WORD_PLAIN || words.kind == TD_WORD_QUOTED)
		{
			name = td_words_value(&words);
			td_words_accept(&words, ".");
		}
		if (td_table_column(table, name) == column)
			return true;
	}
	return false;
}

/*
 * Can it give up a value of another unique key?  Whether a record with another primary index may
 * take that value then depends on which of the two comes first.
 */
static bool
frees_other_key(const TdDml *dml, const TdTable *table)
{
	for (const TdColumn *column = table->columns; column < table->columns + table->count; column++)
		if (column->in_other_key &&
			(dml->kind == TD_DML_DELETE || sets_column(dml, table, column) ||
			 (dml->kind == TD_DML_UPDATE && column->generated)))
			return true;
	return false;
}

/* The primary index that a statement changes, if it is all known from the record. */
static const char *
key_of(const TdDml *dml, const TdTable *table)
{
	const char *key = "";

	for (const TdColumn *column = table->columns; column < table->columns + table->count; column++)
	{
		int i = 0;

		if (!column->in_primary_index)
			continue;
		while (i < dml->value_count && dml->values[i].column != column)
			i++;
		if (i == dml->value_count || sets_column(dml, table, column))
			return NULL;
		key = td_pool_printf("%s%s%s", key, *key ? ", " : "", td_dml_converted(&dml->values[i]));
	}
	return *key ? key : NULL;
}

/* Do all of the statements on the target agree on how a record gives the key? */
static bool
plan_key(const TdApply *apply, int target, const char **key)
{
	const TdImport *import = apply->import;
	bool keyed = true;
	bool only_inserts = true;
	int statements = 0;

	for (const TdAction *action = import->actions; action < import->actions + import->action_count;
		 action++)
	{
		const TdDml *dmls[] = {action->dml, action->insert_if_missing};

		for (int i = 0; action->target == target && i < 2 && dmls[i] != NULL; i++)
		{
			const char *own = key_of(dmls[i], apply->job->targets[target].table);

			own = own ? td_dml_bind(own, import->layout, TD_BIND_STAGE) : NULL;
			keyed &= dmls[i]->is_simple && own != NULL && (*key == NULL || strcmp(*key, own) == 0);
			/* A set's count does not say which record changed more than one row. */
			keyed &= action->marks.extra == 0;
			keyed &= !frees_other_key(dmls[i], apply->job->targets[target].table);
			only_inserts &= dmls[i]->kind == TD_DML_INSERT;
			statements++;
			*key = own;
		}
	}
	if (only_inserts && statements <= 1)
		*key = NULL;
	return keyed || (only_inserts && statements <= 1);
}

TdSetPlan *
td_apply_plan_sets(const TdApply *apply)
{
	const TdLayout *layout = apply->import->layout;
	TdSetPlan *plan = td_pool_alloc(sizeof(TdSetPlan));
	TdText columns = {0};

	for (int target = 0; target < apply->job->target_count; target++)
		if (!plan_key(apply, target, &plan->keys[target]))
			return NULL;

	td_text_add(&columns, "tdext_record INTEGER, tdext_number BIGINT");
	for (int i = 0; i < layout->count; i++)
		if (layout->fields[i].expression == NULL)
			td_text_printf(&columns, ", tdext_f%d %s", i, layout->fields[i].type.sql);

	const char *list = td_pool_take(&columns);

	td_server_run(td_pool_printf(VOLATILE_TABLE, "tdext_stage", list));
	td_server_run(td_pool_printf(VOLATILE_TABLE, "tdext_rounds",
								 td_pool_printf("%s, tdext_round INTEGER", list)));
	td_server_run(td_pool_printf(VOLATILE_TABLE, "tdext_missing", "tdext_absent INTEGER"));
	return plan;
}

void
td_apply_end_sets(void)
{
	td_server_run("DROP TABLE tdext_stage; DROP TABLE tdext_rounds; DROP TABLE tdext_missing");
}

/* Returns a good result, or NULL. */
static PGresult *
query(Run *run, const char *sql)
{
	if (run->failed)
		return NULL;

	PGresult *result = PQexec(td_server, sql);

	if (td_server_succeeded(result))
		return result;

	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	/* A statement that is valid for one record need not be in our rewriting for a set. */
	if (state != NULL && (strncmp(state, "42", 2) == 0 || strncmp(state, "0A", 2) == 0))
	{
		printf(" *** Warning: applying records one by one: %s\n", td_server_error_text(result));
		run->apply->sets = NULL;
		PQclear(result);
	}
	else
		td_apply_survived(result);
	run->failed = true;
	return NULL;
}

/* The one value of a query, or the activity count of another statement. */
static int64_t
number(Run *run, const char *sql)
{
	PGresult *result = query(run, sql);
	int64_t value = 0;

	if (result != NULL)
		value = PQntuples(result) > 0 ? strtoll(PQgetvalue(result, 0, 0), NULL, 10)
									  : td_server_activity_count(result);
	PQclear(result);
	return value;
}

static bool
stage(Run *run, int count)
{
	TdApply *apply = run->apply;
	const TdLayout *layout = apply->import->layout;

	td_server_run("TRUNCATE tdext_stage");
	td_server_run("COPY tdext_stage FROM STDIN");
	for (int record = 0; record < count; record++)
	{
		if (!td_apply_decode(apply, &run->records[record]))
			continue;
		td_text_printf(&apply->rows, "%d\t%lld\t", record, (long long) run->records[record].number);
		for (int i = 0; i < layout->count; i++)
			if (layout->fields[i].expression == NULL)
				td_server_copy_value(&apply->rows, apply->decoder.values[i].text,
									 apply->decoder.values[i].length);
		td_server_copy_end_row(&apply->rows);
		run->staged++;
		td_server_copy_send(&apply->rows);
	}
	return td_apply_survived(td_server_copy_finish(&apply->rows));
}

static const char *
bound(const Run *run, const char *sql)
{
	return td_dml_bind(sql, run->apply->import->layout, TD_BIND_STAGE);
}

/* To MultiLoad a repeated unique key is a violation, even if the rest of the row repeats too. */
static bool
logs_duplicates(const TdJob *job, const TdAction *action)
{
	return (action->marks.duplicate & (1U << TD_DML_INSERT)) ||
		   (job->utility != TD_FASTLOAD &&
			job->targets[action->target].table->has_unique_primary_index);
}

/* `expected` is the number of records that the filter picks. */
static void
insert(Run *run, const TdAction *action, const TdDml *dml, const char *filter, int64_t expected)
{
	int64_t *counts = run->apply->job->counts.of[action->target];
	int64_t stored =
		number(run, td_pool_printf("INSERT INTO %s (%s) SELECT %s FROM %s WHERE %s",
								   dml->table_name, td_dml_columns(dml),
								   bound(run, td_dml_values(dml)), run->source, filter));

	/* A SET table has dropped some duplicates, without saying which. */
	if (stored < expected && logs_duplicates(run->apply->job, action))
		run->failed = true;
	counts[TD_INSERTED] += stored;
	counts[TD_DUPLICATES] += expected - stored;
}

/* Fills tdext_missing with the records that match no row, and returns how many they are. */
static int64_t
find_missing(Run *run, const TdAction *action, const char *filter)
{
	const TdDml *dml = action->dml;

	number(run, "TRUNCATE tdext_missing");

	int64_t missing = number(
		run,
		td_pool_printf("INSERT INTO tdext_missing SELECT tdext_record FROM %s WHERE %s AND NOT "
					   "EXISTS (SELECT 1 FROM %s WHERE %s)",
					   run->source, filter, dml->table_name, bound(run, dml->where)));

	if (missing > 0 &&
		(action->insert_if_missing == NULL || action->marks.missing & (1U << dml->kind)))
	{
		PGresult *result = query(run, "SELECT tdext_absent FROM tdext_missing ORDER BY 1");

		for (int row = 0; row < PQntuples(result); row++)
			td_apply_missing(run->apply,
							 &run->records[strtol(PQgetvalue(result, row, 0), NULL, 10)], action);
		PQclear(result);
	}
	return missing;
}

/* A condition for the records whose only fault can be a repeated key, which has no NULL. */
static const char *
has_no_other_fault(const Run *run, const TdAction *action)
{
	const TdTarget *target = &run->apply->job->targets[action->target];
	const TdDml *dml = action->dml;
	const char *condition = "1 = 1";

	if (target->table->has_checks || target->table->has_other_keys || !target->table->is_plain ||
		target->violation_table == NULL)
		return "1 = 0";
	for (const TdAssignment *value = dml->values; value < dml->values + dml->value_count; value++)
		if (value->column->not_null || value->column->in_primary_index)
			condition = td_pool_printf("%s AND %s IS NOT NULL", condition, td_dml_converted(value));
	return bound(run, condition);
}

/* For the `count` records in tdext_missing.  Those that may fail otherwise follow one by one. */
static void
reject_repeats(Run *run, const TdAction *action, int64_t count)
{
	static const char repeats[] =
		"FROM tdext_stage WHERE tdext_record IN (SELECT tdext_absent FROM tdext_missing)";
	TdApply *apply = run->apply;
	int64_t *counts = apply->job->counts.of[action->target];
	const char *plain = has_no_other_fault(run, action);
	PGresult *others = query(
		run, td_pool_printf("SELECT tdext_record %s AND NOT (%s) ORDER BY 1", repeats, plain));

	if (PQntuples(others) < count)
	{
		const char *log = td_rejects_violation(apply, action, action->dml, "tdext_number",
											   TD_ERROR_DUPLICATE_KEY);
		const char *differs =
			apply->job->utility == TD_FASTLOAD
				? td_pool_printf("NOT EXISTS (%s)", td_rejects_find_row(action->dml, true))
				: "1 = 1";
		int64_t logged = number(run, td_pool_printf("%s %s AND %s AND %s", bound(run, log), repeats,
													plain, bound(run, differs)));

		counts[TD_VIOLATIONS] += logged;
		counts[TD_DUPLICATES] += count - PQntuples(others) - logged;
		apply->repeats_key = true;
	}
	for (int row = 0; row < PQntuples(others) && !run->failed; row++)
		td_text_append(&run->repeats, &(int){(int) strtol(PQgetvalue(others, row, 0), NULL, 10)},
					   sizeof(int));
	PQclear(others);
}

/* For an import's only statement, on a target with a unique primary index. */
static void
insert_new_keys(Run *run, const TdAction *action, const char *key, const char *filter,
				int64_t picked)
{
	const TdDml *dml = action->dml;
	const char *same_key = "1 = 1";

	for (const TdAssignment *value = dml->values; value < dml->values + dml->value_count; value++)
		if (value->column->in_primary_index)
			same_key =
				td_pool_printf("%s AND %s = %s", same_key, td_pool_quote(value->column->name, '"'),
							   bound(run, td_dml_converted(value)));

	int64_t repeats = number(
		run, td_pool_printf(
				 "TRUNCATE tdext_missing; INSERT INTO tdext_missing SELECT tdext_record FROM "
				 "tdext_stage WHERE %s AND EXISTS (SELECT 1 FROM %s WHERE %s) UNION SELECT "
				 "tdext_record FROM tdext_stage WHERE %s QUALIFY ROW_NUMBER() OVER (PARTITION BY "
				 "%s ORDER BY tdext_record) > 1",
				 filter, dml->table_name, same_key, filter, bound(run, key)));

	insert(run, action, dml,
		   td_pool_printf("%s AND NOT EXISTS (SELECT 1 FROM tdext_missing WHERE tdext_absent = "
						  "tdext_record)",
						  filter),
		   picked - repeats);
	if (repeats > 0)
		reject_repeats(run, action, repeats);
}

static void
apply_action(Run *run, const TdAction *action)
{
	const TdDml *dml = action->dml;
	const char *filter = run->round ? run->round : "1 = 1";

	if (action->condition != NULL)
		filter = td_pool_printf(
			"%s AND (%s)", filter,
			td_dml_bind_condition(action->condition, run->apply->import->layout, TD_BIND_STAGE));

	int64_t picked =
		run->round == NULL && action->condition == NULL
			? run->staged
			: number(run, td_pool_printf("SELECT COUNT(*) FROM %s WHERE %s", run->source, filter));

	if (picked == 0)
		return;
	if (dml->kind == TD_DML_INSERT)
	{
		const TdTable *table = run->apply->job->targets[action->target].table;
		const char *key = key_of(dml, table);

		if (run->apply->import->action_count == 1 && table->has_unique_primary_index && key != NULL)
			insert_new_keys(run, action, key, filter, picked);
		else
			insert(run, action, dml, filter, picked);
		return;
	}

	int64_t missing = find_missing(run, action, filter);
	const char *change = dml->kind == TD_DML_UPDATE
							 ? td_pool_printf("UPDATE %s FROM %s SET %s", dml->table_name,
											  run->source, bound(run, dml->set))
							 : td_pool_printf("DELETE %s FROM %s", dml->table_name, run->source);

	if (missing < picked)
		run->apply->job->counts.of[action->target][dml->kind] += number(
			run, td_pool_printf("%s WHERE %s AND (%s)", change, filter, bound(run, dml->where)));
	if (missing > 0 && action->insert_if_missing != NULL)
		insert(run, action, action->insert_if_missing,
			   "tdext_record IN (SELECT tdext_absent FROM tdext_missing)", missing);
}

static void
apply_to_target(Run *run, int target, const char *key)
{
	const TdImport *import = run->apply->import;
	int64_t rounds = 1;

	if (key != NULL)
		rounds = number(run, td_pool_printf("SELECT MAX(n) FROM (SELECT COUNT(*) AS n "
											"FROM tdext_stage GROUP BY %s) AS per_key",
											key));
	run->failed |= rounds > MAX_ROUNDS;
	run->source = rounds > 1 ? "tdext_rounds" : "tdext_stage";
	if (rounds > 1)
		number(run, td_pool_printf("TRUNCATE tdext_rounds; INSERT INTO tdext_rounds "
								   "SELECT tdext_stage.*, ROW_NUMBER() OVER (PARTITION BY %s "
								   "ORDER BY tdext_record) FROM tdext_stage",
								   key));
	for (int round = 1; round <= rounds && !run->failed; round++)
	{
		run->round = rounds > 1 ? td_pool_printf("tdext_round = %d", round) : NULL;
		for (int i = 0; i < import->action_count; i++)
			if (import->actions[i].target == target)
				apply_action(run, &import->actions[i]);
	}
}

bool
td_apply_sets(TdApply *apply, const TdRecord *records, int count)
{
	const TdSetPlan *plan = apply->sets;
	const void *mark = td_pool_mark();
	Run run = {apply, records};

	run.failed = !stage(&run, count);
	for (int target = 0; target < apply->job->target_count; target++)
		apply_to_target(&run, target, plan->keys[target]);
	td_pool_release(mark);
	for (size_t i = 0; i < run.repeats.length / sizeof(int); i++)
		td_apply_singles(apply, &records[((const int *) run.repeats.data)[i]], 1);
	td_text_free(&run.repeats);
	return !run.failed;
}
