/*
 * The restart log.
 */
#include <stdlib.h>
#include <string.h>

#include "src/cli/failure.h"
#include "src/cli/fingerprint.h"
#include "src/cli/restart.h"
#include "src/cli/server.h"
#include "src/cli/table.h"

#define LOG_FORMAT_VERSION 1
#define LOCK_CLASS "1952736632" /* of our advisory locks: "tdex" */

bool
td_restart_open(const char *log_table)
{
	if (td_table_oid(log_table) == NULL)
		td_server_run(td_pool_printf("CREATE MULTISET TABLE %s (step BIGINT NOT NULL, "
									 "state VARCHAR(32000)) UNIQUE PRIMARY INDEX (step)",
									 log_table));

	const char *oid = td_table_oid(log_table);

	if (td_table_column(td_table_find(oid), "step") == NULL)
		td_fail("table %s exists, but is not a restart log", log_table);

	/* The session of a killed run lives until it next talks to its client, and may yet commit. */
	td_server_value(
		"SELECT pg_catalog.pg_advisory_lock(" LOCK_CLASS ", $1::pg_catalog.oid::integer)", oid);
	if (td_table_oid(log_table) == NULL)
		td_fail("another run of this job has just finished it");
	return td_server_value(td_pool_printf("SELECT TOP 1 step FROM %s", log_table), NULL) != NULL;
}

void
td_restart_drop(const char *log_table)
{
	td_server_run(td_pool_printf("DROP TABLE %s", log_table));
}

/* Keys hold file names, which need not be valid text, so the table has their fingerprints. */
static long long
step_of(const char *key)
{
	return td_fingerprint_add(0, key, strlen(key));
}

bool
td_restart_read(const char *log_table, const char *key, int64_t *numbers, int count)
{
	char *state = td_server_value(
		td_pool_printf("SELECT state FROM %s WHERE step = %lld", log_table, step_of(key)), NULL);

	if (state != NULL && strtol(state, &state, 10) != LOG_FORMAT_VERSION)
		td_fail("restart log %s was written by another version of tdext", log_table);
	for (int i = 0; i < count; i++)
		numbers[i] = state ? strtoll(state, &state, 10) : 0;
	return state != NULL;
}

void
td_restart_write(const char *log_table, const char *key, const int64_t *numbers, int count)
{
	const void *mark = td_pool_mark();
	TdText state = {0};

	td_text_printf(&state, "%d", LOG_FORMAT_VERSION);
	for (int i = 0; i < count; i++)
		td_text_printf(&state, " %lld", (long long) numbers[i]);

	const char *text = td_pool_take(&state);

	if (td_server_run(td_pool_printf("UPDATE %s SET state = '%s' WHERE step = %lld", log_table,
									 text, step_of(key))) == 0)
		td_server_run(
			td_pool_printf("INSERT INTO %s VALUES (%lld, '%s')", log_table, step_of(key), text));
	td_pool_release(mark);
}
