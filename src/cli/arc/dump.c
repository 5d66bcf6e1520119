/*
 * Running pg_dump, and reading the table of contents of its custom format.  That has each object's
 * SQL apart, with its dependencies.
 */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/cli/arc/dump.h"
#include "src/cli/failure.h"
#include "src/cli/progress.h"
#include "src/cli/server.h"

/* The format's minor versions, from PostgreSQL 15 to 18. */
#define OLDEST_VERSION 14
#define VERSION_WITH_ALGORITHM 15
#define VERSION_WITH_RELKIND 16
#define TIME_FIELDS 7
#define SECTION_NONE 1
#define SECTION_POST_DATA 4
#define MAX_ENTRY_ID (1 << 28)

typedef struct Dump
{
	const unsigned char *at;
	const unsigned char *end;
	int version;
	int integer_size;
	int offset_size;
} Dump;

typedef struct Entry
{
	int id;
	const char *catalog;
	const char *oid;
	int section;
	TdDefinition definition;
	int *dependencies;
	int dependency_count;
} Entry;

/* Each address, followed by those of the objects that it is a part of. */
static const char wholes_query[] =
	"WITH RECURSIVE up (entry, classid, objid, depth) AS ("
	" SELECT n - 1, c, o, 0 FROM unnest($1::oid[], $2::oid[]) WITH ORDINALITY u (c, o, n)"
	" UNION SELECT entry, refclassid, refobjid, depth + 1"
	" FROM up JOIN pg_depend USING (classid, objid) WHERE deptype IN ('a', 'i') AND depth < 3)"
	" SELECT entry, classid, objid FROM up ORDER BY entry, depth";

/* In the child: hands the session's parameters on, in the environment, where no one else sees them.
 */
static _Noreturn void
execute_pg_dump(char **arguments)
{
	char program[PATH_MAX] = "";
	const char *options = PQoptions(td_server);

	for (const PQconninfoOption *option = PQconninfo(td_server); option->keyword != NULL; option++)
		if (option->envvar != NULL && option->val != NULL && *option->val != '\0')
			setenv(option->envvar, option->val, 1);
	setenv("PGHOST", PQhost(td_server), 1);
	setenv("PGHOSTADDR", PQhostaddr(td_server), 1);
	setenv("PGPORT", PQport(td_server), 1);
	setenv("PGOPTIONS", td_pool_printf("%s -c tdext.dialect=postgres", options ? options : ""), 1);

	/* The one that is installed beside this program has the server's version. */
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) > 0)
		execv(td_pool_printf("%s/pg_dump", dirname(program)), arguments);
	execvp("pg_dump", arguments);
	fprintf(stderr, "tdext: could not run pg_dump: %s\n", strerror(errno));
	_exit(1);
}

static char **
make_arguments(const TdContents *contents)
{
	const TdObjects *objects = &contents->objects;
	const char *fixed[] = {
		"pg_dump",
		"--schema-only",
		"--format=custom",
		"--quote-all-identifiers",
		"--no-password",
		td_pool_printf("--encoding=%s", contents->encoding),
		td_pool_printf("--lock-wait-timeout=%d", TD_DUMP_LOCK_SECONDS * 1000),
		td_pool_printf("--snapshot=%s", td_server_value("SELECT pg_export_snapshot()", NULL))};
	char **arguments = td_pool_alloc(sizeof(fixed) + (objects->count + 1) * sizeof(char *));
	char **next = mempcpy(arguments, fixed, sizeof(fixed));

	for (const TdObject *database = objects->list; database < objects->list + objects->count;
		 database++)
	{
		if (database->kind != TD_OBJECT_DATABASE || database->choice == TD_UNCHOSEN)
			continue;
		*next++ = td_pool_printf("--schema=%s", database->identity);
		/* It would lock them, which takes the right to read them. */
		for (const TdObject *object = objects->list; object < objects->list + objects->count;
			 object++)
			if (strchr("rjp", (int) object->kind) && object->choice != TD_CHOSEN &&
				object->choice != TD_NEEDED && strcmp(object->database, database->name) == 0)
				*next++ = td_pool_printf("--exclude-table=%s", object->identity);
	}
	return arguments;
}

/* Leaves its output in the pool; false if it has failed. */
static bool
run_pg_dump(char **arguments, Dump *dump)
{
	const size_t chunk = 64 << 10;
	TdText output = {0};
	int ends[2];
	int status = 0;

	fflush(NULL);

	pid_t child = pipe(ends) == 0 ? fork() : -1;

	if (child < 0)
		td_fail_with(TD_EXIT_FATAL, "could not run pg_dump: %s", strerror(errno));
	if (child == 0)
	{
		dup2(ends[1], STDOUT_FILENO);
		close(ends[0]);
		execute_pg_dump(arguments);
	}
	close(ends[1]);
	for (ssize_t count; (count = read(ends[0], td_text_reserve(&output, chunk), chunk)) > 0;)
		output.length += count;
	close(ends[0]);

	size_t length = output.length;

	dump->at = (const unsigned char *) td_pool_take(&output);
	dump->end = dump->at + length;
	return waitpid(child, &status, 0) == child && status == 0;
}

static _Noreturn void
fail_on_format(void)
{
	td_fail_with(TD_EXIT_FATAL, "the output of pg_dump is not in a format that this program knows; "
								"it needs the pg_dump of PostgreSQL 15 to 18");
}

static const unsigned char *
read_bytes(Dump *dump, long count)
{
	if (count > dump->end - dump->at)
		fail_on_format();
	dump->at += count;
	return dump->at - count;
}

/* A sign, then the magnitude with its low byte first. */
static int
read_integer(Dump *dump)
{
	const unsigned char *bytes = read_bytes(dump, 1 + dump->integer_size);
	unsigned number = 0;

	for (int i = dump->integer_size; i > 0; i--)
		number = number << 8 | bytes[i];
	return (bytes[0] ? -1 : 1) * (int) (number & INT_MAX);
}

static const char *
read_string(Dump *dump)
{
	int length = read_integer(dump);

	return length < 0 ? "" : td_pool_copy((const char *) read_bytes(dump, length), length);
}

static void
skip_strings(Dump *dump, int count)
{
	while (count-- > 0)
		read_string(dump);
}

static void
read_head(Dump *dump)
{
	/* The magic, three numbers of the version, two sizes and the kind of archive. */
	const unsigned char *head = read_bytes(dump, 11);

	dump->version = head[6];
	dump->integer_size = head[8];
	dump->offset_size = head[9];
	if (memcmp(head, "PGDMP\1", 6) != 0 || dump->version < OLDEST_VERSION ||
		dump->version > VERSION_WITH_RELKIND)
		fail_on_format();
	read_bytes(dump, dump->version >= VERSION_WITH_ALGORITHM ? 1 : 1 + dump->integer_size);
	for (int i = 0; i < TIME_FIELDS; i++)
		read_integer(dump);
	skip_strings(dump, 3); /* the database and two releases */
}

/* The settings that a relation's SQL relies on.  A tablespace that is gone is replaced. */
static const char *
settings_for(const char *type, const char *tablespace, const char *access_method)
{
	const char *sql = "";

	if (*access_method != '\0')
		sql = td_pool_printf("SET LOCAL default_table_access_method = %s;\n",
							 td_pool_quote(access_method, '\''));
	if (*access_method == '\0' && strcmp(type, "TABLE") != 0 && strcmp(type, "INDEX") != 0 &&
		strcmp(type, "CONSTRAINT") != 0)
		return sql;
	return td_pool_printf("%sSELECT set_config('default_tablespace', coalesce(min(spcname::text), "
						  "''), true) FROM pg_tablespace WHERE spcname = %s;\n",
						  sql, td_pool_quote(tablespace, '\''));
}

static void
read_entry(Dump *dump, Entry *entry)
{
	TdDefinition *definition = &entry->definition;

	if ((entry->id = read_integer(dump)) < 0 || entry->id > MAX_ENTRY_ID)
		fail_on_format();
	read_integer(dump); /* whether it has rows */
	entry->catalog = read_string(dump);
	entry->oid = read_string(dump);
	definition->name = read_string(dump);
	definition->type = read_string(dump);
	entry->section = read_integer(dump);

	const char *sql = read_string(dump);

	skip_strings(dump, 3); /* DROP, COPY and the schema */

	const char *tablespace = read_string(dump);
	const char *access_method = read_string(dump);

	definition->sql =
		td_pool_printf("%s%s", settings_for(definition->type, tablespace, access_method), sql);
	if (dump->version >= VERSION_WITH_RELKIND)
		read_integer(dump);
	skip_strings(dump, 2); /* the owner, and whether it has oids */
	for (const char *id; *(id = read_string(dump)) != '\0';)
		*td_pool_push(entry->dependencies, entry->dependency_count) = (int) strtol(id, NULL, 10);
	read_bytes(dump, 1 + dump->offset_size);
}

static void
find_wholes(Entry *entries, int count, const TdObjects *objects)
{
	TdText catalogs = {0};
	TdText oids = {0};

	for (int i = 0; i < count; i++)
	{
		td_text_printf(&catalogs, "%s%s", i > 0 ? "," : "", entries[i].catalog);
		td_text_printf(&oids, "%s%s", i > 0 ? "," : "", entries[i].oid);
	}

	const char *arrays[] = {td_pool_printf("{%s}", td_pool_take(&catalogs)),
							td_pool_printf("{%s}", td_pool_take(&oids))};
	PGresult *result = td_server_query(wholes_query, 2, arrays);

	for (int row = 0; row < PQntuples(result); row++)
	{
		TdDefinition *definition =
			&entries[strtol(PQgetvalue(result, row, 0), NULL, 10)].definition;

		if (definition->object == NULL)
			definition->object =
				td_objects_find(objects, strtoul(PQgetvalue(result, row, 1), NULL, 10),
								strtoul(PQgetvalue(result, row, 2), NULL, 10));
	}
	PQclear(result);
}

/* A comment, label or grant has no address; it depends first on its object, and shares its phase.
 */
static void
add_definitions(TdContents *contents, Entry *entries, int count)
{
	int highest = 0;

	for (int i = 0; i < count; i++)
		highest = entries[i].id > highest ? entries[i].id : highest;

	const TdDefinition **by_id = td_pool_alloc((highest + 1) * sizeof(TdDefinition *));

	for (int i = 0; i < count; i++)
		by_id[entries[i].id] = &entries[i].definition;
	for (Entry *entry = entries; entry < entries + count; entry++)
	{
		TdDefinition *definition = &entry->definition;

		definition->phase = entry->section == SECTION_POST_DATA ? TD_AFTER_ROWS : TD_BEFORE_ROWS;
		for (int i = 0; i < entry->dependency_count; i++)
		{
			int id = entry->dependencies[i];
			const TdDefinition *other = id > 0 && id <= highest ? by_id[id] : NULL;

			if (other == NULL || other->object == NULL)
				continue;
			if (definition->object == NULL && strcmp(entry->catalog, "0") == 0)
				definition->object = other->object;
			if (entry->section == SECTION_NONE && other->phase == TD_AFTER_ROWS)
				definition->phase = TD_AFTER_ROWS;
			*td_pool_push(definition->needs, definition->need_count) = other->object;
		}
		if (strstr(definition->type, "ACL") != NULL)
			definition->phase = TD_GRANTS;
		if (definition->object != NULL)
			*td_pool_push(contents->definitions, contents->count) = *definition;
	}
}

bool
td_dump_definitions(TdContents *contents)
{
	double started = td_progress_clock();
	Dump dump = {0};
	Entry *entries = NULL;
	int count = 0;

	if (!run_pg_dump(make_arguments(contents), &dump))
	{
		if (td_progress_clock() - started >= TD_DUMP_LOCK_SECONDS)
			return false;
		td_fail_with(TD_EXIT_FATAL, "pg_dump could not read the definitions");
	}
	read_head(&dump);
	for (int left = read_integer(&dump); left > 0; left--)
		read_entry(&dump, td_pool_push(entries, count));
	find_wholes(entries, count, &contents->objects);
	add_definitions(contents, entries, count);
	return true;
}
