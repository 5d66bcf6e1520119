/*
 * Reports what the servers themselves, and the PE, say of a cluster.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/cli/failure.h"
#include "src/cli/server.h"
#include "src/cli/standby.h"
#include "src/cli/status.h"

#define LINE_FORMAT "%-8s %-6s %-8s %-12s %-7s %s\n"
#define MAX_TABLES "20"

typedef struct Line
{
	const TdInstance *instance;
	bool running;
	double bytes; /* of its shards; negative if unknown */
} Line;

static void
measure(void *argument)
{
	Line *line = argument;

	td_instance_connect(line->instance, TD_CLUSTER_DATABASE);
	line->bytes = strtod(
		td_server_value("SELECT coalesce(sum(pg_total_relation_size(relid)), 0) FROM tdext.tables",
						NULL),
		NULL);
}

/* A node without a data directory has no line of its own yet. */
static bool
print_line(const char *name, const Line *line, const char *state, const char *stale)
{
	bool running = line != NULL && line->running;

	printf(LINE_FORMAT, name, line ? td_pool_printf("%d", line->instance->port) : "",
		   running ? "running"
		   : line  ? "stopped"
				   : "missing",
		   state, stale, line && line->bytes >= 0 ? td_pool_printf("%.1f", line->bytes / 1e6) : "");
	return running && strcmp(state, "up") == 0;
}

static bool
print_members(const Line *lines, int count)
{
	PGresult *nodes = td_server_query(
		"SELECT name, state, (SELECT count(*) FROM tdext.stale_copies c WHERE c.node = n.name) "
		"FROM tdext.nodes n WHERE id > 0 ORDER BY id",
		0, NULL);
	bool all = true;

	for (int row = 0; row < PQntuples(nodes); row++)
	{
		const Line *line = NULL;

		for (int i = 1; i < count; i++)
			if (strcmp(lines[i].instance->name, PQgetvalue(nodes, row, 0)) == 0)
				line = &lines[i];
		all &= print_line(PQgetvalue(nodes, row, 0), line, PQgetvalue(nodes, row, 1),
						  PQgetvalue(nodes, row, 2));
	}
	PQclear(nodes);
	return all;
}

static void
print_skew(const Line *lines, int count)
{
	double total = 0;
	double most = 0;
	int known = 0;

	for (int i = 1; i < count; i++)
		if (lines[i].bytes >= 0)
		{
			total += lines[i].bytes;
			most = lines[i].bytes > most ? lines[i].bytes : most;
			known++;
		}
	if (total > 0)
		printf("\nSkew: the fullest node holds %.2f times the mean.\n", most * known / total);
}

static void
print_unprotected(void)
{
	PGresult *tables = td_server_query(
		"SELECT format('%I.%I', schema_name, table_name), protection, count(*) OVER () FROM tdext.tables "
		"WHERE protection <> 'fallback' ORDER BY fallback DESC, 1 LIMIT " MAX_TABLES,
		0, NULL);

	if (PQntuples(tables) > 0)
		printf("\nUnprotected tables (%s; the view tdext.tables has all):\n",
			   PQgetvalue(tables, 0, 2));
	for (int row = 0; row < PQntuples(tables); row++)
		printf("  %-40s %s\n", PQgetvalue(tables, row, 0), PQgetvalue(tables, row, 1));
	PQclear(tables);
}

static void
print_moves(void)
{
	PGresult *moves = td_server_query(
		"SELECT relid, concat_ws(', ', state, 'to ' || map, rows_copied || ' of about ' || "
		"greatest(rows_copied, rows_expected) || ' rows', error), count(*) OVER () FROM tdext.moves "
		"WHERE state <> 'done' ORDER BY state = 'queued', relid LIMIT " MAX_TABLES,
		0, NULL);

	if (PQntuples(moves) > 0)
		printf("\nMoves (%s; the view tdext.moves has all):\n", PQgetvalue(moves, 0, 2));
	for (int row = 0; row < PQntuples(moves); row++)
		printf("  %-40s %s\n", PQgetvalue(moves, row, 0), PQgetvalue(moves, row, 1));
	PQclear(moves);
}

bool
td_status_print(const TdInstance *instances, int count, const TdInstance *standby)
{
	Line *lines = td_pool_alloc(count * sizeof(Line));

	for (int i = 0; i < count; i++)
	{
		lines[i] = (Line){&instances[i], td_instance_is_running(&instances[i]), -1};
		if (i > 0 && lines[i].running)
			(void) td_failure_catch(measure, &lines[i]);
	}

	bool has_pe = lines[0].running;

	if (has_pe)
		td_instance_connect(&instances[0], TD_CLUSTER_DATABASE);
	printf(LINE_FORMAT, "instance", "port", "server", "state", "to copy", "MB");

	bool all = print_line("pe", &lines[0], has_pe ? "up" : "down", "");

	if (standby->port != 0)
		all &= print_line(standby->name, &(Line){standby, td_instance_is_running(standby), -1},
						  has_pe ? td_standby_state() : "", "");
	if (has_pe)
		all &= print_members(lines, count);
	for (int i = 1; !has_pe && i < count; i++)
		(void) print_line(instances[i].name, &lines[i], "", "");
	print_skew(lines, count);
	if (has_pe)
	{
		print_moves();
		print_unprotected();
	}
	return all;
}
