/*
 * The statements of a load script.
 */
#include <string.h>

#include "src/cli/dml.h"
#include "src/cli/failure.h"
#include "src/cli/server.h"

/* Leaves the words after the table's name. */
static const char *
parse_head(TdWords *words, TdDmlKind *kind)
{
	if (td_words_accept(words, "INSERT|INS"))
		*kind = TD_DML_INSERT;
	else if (td_words_accept(words, "UPDATE|UPD"))
		*kind = TD_DML_UPDATE;
	else if (td_words_accept(words, "DELETE|DEL"))
		*kind = TD_DML_DELETE;
	else
		td_words_fail(words, "INSERT, UPDATE or DELETE");
	td_words_accept(words, "INTO|FROM");

	const char *start = words->text;

	/* The name ends before the ".*" of a wildcard INSERT. */
	do
		td_words_value(words);
	while (!td_words_at(words, ". *") && td_words_accept(words, "."));
	return td_pool_copy(start, words->previous_end - start);
}

TdDml *
td_dml_parse(const char *text)
{
	TdDml *dml = td_pool_alloc(sizeof(TdDml));
	TdWords words = td_words_open(text);

	dml->table_name = parse_head(&words, &dml->kind);
	while (!td_words_done(&words))
		td_words_next(&words);
	dml->text = td_pool_copy(text, words.previous_end - text);
	return dml;
}

static const TdColumn *
require_column(const TdDml *dml, const TdTable *table, const char *name)
{
	const TdColumn *column = td_table_column(table, name);

	if (column == NULL)
		td_fail("table %s has no column %s", dml->table_name, name);
	return column;
}

static void
assign(TdDml *dml, const TdColumn *column, const char *value)
{
	*td_pool_push(dml->values, dml->value_count) = (TdAssignment){column, *value ? value : "NULL"};
}

static int
parse_list(TdWords *words, char ***items)
{
	int count = 0;

	td_words_expect(words, "(");
	do
		*td_pool_push(*items, count) = td_words_until(words, ",");
	while (td_words_accept(words, ","));
	td_words_expect(words, ")");
	return count;
}

static void
analyze_insert(TdDml *dml, TdWords *words, const TdTable *table)
{
	char **names = NULL;
	char **values = NULL;
	int name_count = 0;

	if (td_words_accept(words, ". *"))
	{
		for (int i = 0; i < table->count; i++)
			assign(dml, &table->columns[i],
				   td_pool_printf(":%s", td_pool_quote(table->columns[i].name, '"')));
		return;
	}
	td_words_accept(words, "VALUES");

	int count = parse_list(words, &values);

	if (td_words_accept(words, "VALUES"))
	{
		names = values;
		name_count = count;
		values = NULL;
		count = parse_list(words, &values);
	}
	for (int i = 0; i < count; i++)
	{
		TdWords value = td_words_open(values[i]);
		TdWords after_name = value;

		td_words_next(&after_name);
		if (names == NULL && td_words_accept(&after_name, "="))
			assign(dml, require_column(dml, table, td_words_value(&value)), after_name.text);
		else if (count != (names ? name_count : table->count))
			td_fail("the INSERT has %d values for %d columns", count,
					names ? name_count : table->count);
		else
			assign(dml, names ? require_column(dml, table, names[i]) : &table->columns[i],
				   values[i]);
	}
}

char *
td_dml_converted(const TdAssignment *assignment)
{
	const TdColumn *column = assignment->column;
	bool has_format = strcasestr(assignment->value, "FORMAT") != NULL;

	if (column->format == NULL || has_format || column->kind == TD_COLUMN_STRING)
		return td_pool_printf("CAST((%s) AS %s)", assignment->value, column->type);
	return td_pool_printf("CAST((%s) AS %s FORMAT %s)", assignment->value, column->type,
						  td_pool_quote(column->format, '\''));
}

/*
 * Notes a term "primary index column = fields", and returns it with the fields converted to the
 * column's type.  MultiLoad does the same to find the row, and it lets the server probe.
 */
static const char *
analyze_term(TdDml *dml, const TdTable *table, const char *term)
{
	TdWords words = td_words_open(term);
	const TdColumn *column = NULL;

	while (words.kind == TD_WORD_PLAIN || words.kind == TD_WORD_QUOTED)
	{
		column = td_table_column(table, td_words_value(&words));
		if (!td_words_accept(&words, "."))
			break;
	}
	if (column == NULL || !column->in_primary_index || !td_words_accept(&words, "=") ||
		strchr(words.text, ':') == NULL)
		return term;
	assign(dml, column, words.text);
	if (column->kind == TD_COLUMN_STRING)
		return term;
	return td_pool_printf("%.*s %s", (int) (words.previous_end - term), term,
						  td_dml_converted(&dml->values[dml->value_count - 1]));
}

static void
analyze_where(TdDml *dml, TdWords *words, const TdTable *table)
{
	TdWords ahead = *words;
	const char *where = "";

	td_words_until(&ahead, "OR");
	if (!td_words_done(&ahead))
	{
		dml->where = td_words_until(words, "");
		return;
	}
	do
		where = td_pool_printf("%s%s%s", where, *where ? " AND " : "",
							   analyze_term(dml, table, td_words_until(words, "AND")));
	while (td_words_accept(words, "AND"));
	dml->where = where;
}

TdDml *
td_dml_analyze(const TdDml *parsed, const TdTable *table, const TdLayout *layout)
{
	TdDml *dml = memcpy(td_pool_alloc(sizeof(TdDml)), parsed, sizeof(TdDml));
	TdWords words = td_words_open(dml->text);
	TdWords ahead = words;

	td_dml_bind(dml->text, layout, TD_BIND_PARAMETERS); /* names an unknown field early */
	parse_head(&words, &dml->kind);
	if (dml->kind == TD_DML_INSERT)
	{
		analyze_insert(dml, &words, table);
		td_words_expect_done(&words);
		dml->text = td_pool_printf("INSERT INTO %s (%s) VALUES (%s)", dml->table_name,
								   td_dml_columns(dml), td_dml_values(dml));
		dml->is_simple = true;
		return dml;
	}

	td_words_until(&ahead, "ELSE");
	if (dml->kind == TD_DML_UPDATE && td_words_accept(&words, "SET"))
		dml->set = td_words_until(&words, "WHERE");
	if (td_words_done(&ahead) && td_words_accept(&words, "WHERE"))
	{
		const char *head = td_pool_copy(dml->text, words.previous_end - dml->text);

		analyze_where(dml, &words, table);
		td_words_expect_done(&words);
		dml->text = td_pool_printf("%s %s", head, dml->where);
		dml->is_simple = true;
	}
	return dml;
}

char *
td_dml_columns(const TdDml *dml)
{
	TdText list = {0};

	for (int i = 0; i < dml->value_count; i++)
	{
		td_text_add(&list, i > 0 ? ", " : "");
		td_text_quote(&list, dml->values[i].column->name, '"');
	}
	return td_pool_take(&list);
}

char *
td_dml_values(const TdDml *dml)
{
	TdText list = {0};

	for (int i = 0; i < dml->value_count; i++)
		td_text_printf(&list, "%s%s", i > 0 ? ", " : "", dml->values[i].value);
	return td_pool_take(&list);
}

/* How far a binding goes: a field's own condition and expression see only what is in the record. */
typedef enum Scope
{
	IN_STATEMENT,
	IN_CONDITION,
	IN_LAYOUT
} Scope;

static char *bind(const char *sql, const TdLayout *layout, TdBinding binding, Scope scope);

static char *
field_sql(const TdLayout *layout, int index, TdBinding binding, Scope scope)
{
	const TdField *field = &layout->fields[index];
	char *sql;

	if (field->expression != NULL && scope == IN_LAYOUT)
		td_fail("the computed field %s cannot be used in the layout itself", field->name);
	if (field->expression != NULL)
		sql = td_pool_printf("(%s)", bind(field->expression, layout, binding, IN_LAYOUT));
	else if (binding == TD_BIND_STAGE)
		sql = td_pool_printf("tdext_f%d", index);
	else
		sql = td_pool_printf("CAST($%d AS %s)", index + 1, field->type.sql);
	if (field->null_if == NULL || scope == IN_LAYOUT)
		return sql;
	return td_pool_printf("(CASE WHEN %s THEN NULL ELSE %s END)",
						  bind(field->null_if, layout, binding, IN_LAYOUT), sql);
}

static char *
bind(const char *sql, const TdLayout *layout, TdBinding binding, Scope scope)
{
	const char **pieces = NULL;
	int count = 0;
	TdText bound = {0};

	for (TdWords words = td_words_open(sql); words.kind != TD_WORD_END;)
	{
		const char *start = words.text;
		bool has_colon = td_words_accept(&words, ":");

		if (words.kind != TD_WORD_PLAIN && words.kind != TD_WORD_QUOTED)
		{
			if (!has_colon)
				td_words_next(&words);
			continue;
		}

		const char *name = td_words_value(&words);
		int index = td_record_find_field(layout, name, strlen(name));

		if (has_colon && index < 0)
			td_fail("no field is named %s", name);
		if (index >= 0 && (has_colon || scope != IN_STATEMENT))
		{
			*td_pool_push(pieces, count) = td_pool_printf("%.*s %s ", (int) (start - sql), sql,
														  field_sql(layout, index, binding, scope));
			sql = words.previous_end;
		}
	}
	for (int i = 0; i < count; i++)
		td_text_add(&bound, pieces[i]);
	td_text_add(&bound, sql);
	return td_pool_take(&bound);
}

char *
td_dml_bind(const char *sql, const TdLayout *layout, TdBinding binding)
{
	return bind(sql, layout, binding, IN_STATEMENT);
}

char *
td_dml_bind_condition(const char *sql, const TdLayout *layout, TdBinding binding)
{
	return bind(sql, layout, binding, IN_CONDITION);
}

PGresult *
td_dml_prepare(const char *bound_sql, const TdLayout *layout, const char **name)
{
	enum
	{
		BYTEA = 17,
		INT8 = 20,
		FLOAT8 = 701,
		VARCHAR = 1043,
		DATE = 1082,
		NUMERIC = 1700
	};
	static const Oid oids[] = {
		[TD_FIELD_CHAR] = VARCHAR,	[TD_FIELD_VARCHAR] = VARCHAR, [TD_FIELD_BYTE] = BYTEA,
		[TD_FIELD_VARBYTE] = BYTEA, [TD_FIELD_INTEGER] = INT8,	  [TD_FIELD_DECIMAL] = NUMERIC,
		[TD_FIELD_FLOAT] = FLOAT8,	[TD_FIELD_DATE] = DATE,		  [TD_FIELD_TIME] = VARCHAR};
	static int prepared;
	Oid types[TD_RECORD_MAX_FIELDS];

	for (int i = 0; i < layout->count; i++)
		types[i] = oids[layout->fields[i].type.kind];
	*name = td_pool_printf("tdext_%d", ++prepared);
	return PQprepare(td_server, *name, bound_sql, layout->count, types);
}

void
td_dml_send(const char *name, const TdLayout *layout, const TdValue *values)
{
	const void *mark = td_pool_mark();
	const char *parameters[TD_RECORD_MAX_FIELDS];

	for (int i = 0; i < layout->count; i++)
		parameters[i] = values[i].text ? td_pool_copy(values[i].text, values[i].length) : NULL;
	if (!PQsendQueryPrepared(td_server, name, layout->count, parameters, NULL, NULL, 0))
		td_fail_with(TD_EXIT_FATAL, "the session was lost: %s", td_server_error_text(NULL));
	td_pool_release(mark);
}

PGresult *
td_dml_execute(const char *name, const TdLayout *layout, const TdValue *values)
{
	td_dml_send(name, layout, values);
	return td_server_result();
}
