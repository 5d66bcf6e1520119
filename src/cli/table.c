/*
 * Describing a table from the catalogs.  A Teradata session passes these queries through, since
 * they name pg_catalog.
 */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/cli/failure.h"
#include "src/cli/server.h"
#include "src/cli/table.h"

#define TYPMOD_HEADER 4
#define UNLIMITED INT32_MAX

static const char table_query[] =
	"SELECT c.oid, pg_catalog.format('%s.%I', c.relnamespace::pg_catalog.regnamespace, c.relname),"
	" c.relkind IN ('r', 'p') AND NOT c.relhasrules AND NOT c.relrowsecurity,"
	" EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal),"
	" (SELECT pg_catalog.concat(',', pg_catalog.string_agg(confrelid || ',', ''))"
	"  FROM pg_catalog.pg_constraint WHERE conrelid = c.oid AND contype = 'f'), c.relname,"
	" EXISTS (SELECT FROM pg_catalog.pg_constraint"
	"  WHERE conrelid = c.oid AND contype = 'c' AND conname <> 'tdext_definition')"
	" FROM pg_catalog.pg_class c WHERE c.oid = $1::pg_catalog.regclass";

static const char column_query[] =
	"SELECT a.attname, t.typname, a.atttypmod, a.attnotnull,"
	" a.attgenerated <> '' OR a.attidentity <> '' OR"
	"  coalesce(pg_catalog.pg_get_expr(d.adbin, d.adrelid) LIKE '%nextval(%', false)"
	" FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = a.atttypid"
	" LEFT JOIN pg_catalog.pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)"
	" WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum";

static const char index_query[] =
	"SELECT NOT multiset, index_kind, pg_catalog.unnest(index_columns)"
	" FROM tdext.tables WHERE relid = $1::pg_catalog.oid";

/* An index with an expression or a predicate is taken to depend on every column. */
static const char other_keys_query[] =
	"SELECT a.attname FROM pg_catalog.pg_index i, tdext.tables t, pg_catalog.pg_attribute a"
	" WHERE i.indrelid = $1::pg_catalog.oid AND t.relid = i.indrelid AND a.attrelid = i.indrelid"
	" AND (i.indisexclusion OR i.indisunique AND NOT t.index_columns <@ tdext.column_names("
	"  i.indrelid, (i.indkey::pg_catalog.int2[])[0:i.indnkeyatts - 1]))"
	" AND (a.attnum = ANY (i.indkey) OR i.indexprs IS NOT NULL OR i.indpred IS NOT NULL)";

static char *
copy_value(const PGresult *result, int row, int column)
{
	return PQgetisnull(result, row, column) ? NULL : td_server_text(result, row, column);
}

static bool
is_true(const PGresult *result, int row, int column)
{
	return *PQgetvalue(result, row, column) == 't';
}

static void
classify(TdColumn *column, const char *type, int typmod)
{
	static const struct
	{
		const char *names;
		TdColumnKind kind;
		int64_t limit;
	} types[] = {
		{"byteint", TD_COLUMN_INTEGER, INT8_MAX},
		{"int2", TD_COLUMN_INTEGER, INT16_MAX},
		{"int4", TD_COLUMN_INTEGER, INT32_MAX},
		{"int8", TD_COLUMN_INTEGER, INT64_MAX},
		{"numeric", TD_COLUMN_DECIMAL, 38},
		{"float4|float8", TD_COLUMN_FLOAT, 30},
		{"date", TD_COLUMN_DATE},
		{"time", TD_COLUMN_TIME},
		{"timestamp|timestamptz", TD_COLUMN_TIMESTAMP},
		{"text|varchar|bpchar|varchar_ci|varchar_cs|char_ci|char_cs", TD_COLUMN_STRING, UNLIMITED},
	};
	TdWords name = td_words_open(type);

	for (int i = 0; i < TD_COUNT(types); i++)
	{
		if (td_words_token_is(&name, types[i].names))
		{
			column->kind = types[i].kind;
			column->limit = types[i].limit;
		}
	}
	if (column->kind == TD_COLUMN_TIME || column->kind == TD_COLUMN_TIMESTAMP)
		column->scale = typmod < 0 ? 6 : typmod;
	else if (typmod < TYPMOD_HEADER)
		column->scale = column->kind == TD_COLUMN_INTEGER ? 0 : UNLIMITED;
	else if (column->kind == TD_COLUMN_STRING)
		column->limit = typmod - TYPMOD_HEADER;
	else if (column->kind == TD_COLUMN_DECIMAL)
	{
		column->scale = (typmod - TYPMOD_HEADER) & 0xFFFF;
		column->limit = ((typmod - TYPMOD_HEADER) >> 16) - column->scale;
		if (column->limit < 0)
			column->kind = TD_COLUMN_OTHER; /* a scale that is negative or past the precision */
	}
}

TdTable *
td_table_find(const char *name)
{
	TdTable *table = td_pool_alloc(sizeof(TdTable));
	PGresult *result = td_server_query(table_query, 1, &name);

	table->oid = copy_value(result, 0, 0);
	table->qualified = copy_value(result, 0, 1);
	table->is_plain = is_true(result, 0, 2);
	table->has_triggers = is_true(result, 0, 3);
	table->parents = copy_value(result, 0, 4);
	table->name = copy_value(result, 0, 5);
	table->has_checks = is_true(result, 0, 6);
	PQclear(result);

	result = td_server_query(column_query, 1, &table->oid);
	for (int row = 0; row < PQntuples(result); row++)
	{
		TdColumn *column = td_pool_push(table->columns, table->count);

		column->name = copy_value(result, row, 0);
		classify(column, PQgetvalue(result, row, 1),
				 (int) strtol(PQgetvalue(result, row, 2), NULL, 10));
		column->not_null = is_true(result, row, 3);
		column->generated = is_true(result, row, 4);
	}
	PQclear(result);
	return table;
}

const char *
td_table_oid(const char *name)
{
	PGresult *result = PQexec(td_server, td_pool_printf("SELECT * FROM %s WHERE 1 = 0", name));
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	const char *oid = NULL;

	if (state == NULL || strcmp(state, "42P01") != 0)
		oid = td_pool_printf("%u", PQftable(td_server_check(result), 0));
	PQclear(result);
	return oid;
}

static void
describe_keys(TdTable *table)
{
	PGresult *result = td_server_query(index_query, 1, &table->oid);

	for (int row = 0; row < PQntuples(result); row++)
	{
		table->is_set = is_true(result, row, 0);
		table->has_primary_index = true;
		table->has_unique_primary_index = strncmp(PQgetvalue(result, row, 1), "unique", 6) == 0;
		for (int i = 0; i < table->count; i++)
			table->columns[i].in_primary_index |=
				strcmp(table->columns[i].name, PQgetvalue(result, row, 2)) == 0;
	}
	PQclear(result);

	result = td_server_query(other_keys_query, 1, &table->oid);
	table->has_other_keys = PQntuples(result) > 0;
	for (int row = 0; row < PQntuples(result); row++)
		for (int i = 0; i < table->count; i++)
			table->columns[i].in_other_key |=
				strcmp(table->columns[i].name, PQgetvalue(result, row, 0)) == 0;
	PQclear(result);
}

TdTable *
td_table_find_teradata(const char *name)
{
	const char *oid = td_table_oid(name);

	if (oid == NULL)
		td_fail_with(TD_EXIT_FATAL, "RDBMS error 3807: object %s does not exist", name);

	TdTable *table = td_table_find(oid);
	const char *select = td_pool_printf("SELECT * FROM %s", name);
	PGresult *result = td_server_query(
		"SELECT type, format, uppercase FROM tdext.describe($1::pg_catalog.text)", 1, &select);

	for (int i = 0; i < table->count && i < PQntuples(result); i++)
	{
		table->columns[i].type = copy_value(result, i, 0);
		table->columns[i].format = copy_value(result, i, 1);
		table->columns[i].uppercase = is_true(result, i, 2);
	}
	PQclear(result);
	describe_keys(table);
	return table;
}

const TdColumn *
td_table_column(const TdTable *table, const char *name)
{
	TdWords words = td_words_open(name);

	if (words.kind == TD_WORD_QUOTED)
		name = td_words_value(&words);
	for (int i = 0; i < table->count; i++)
		if (strcasecmp(table->columns[i].name, name) == 0)
			return &table->columns[i];
	return NULL;
}
