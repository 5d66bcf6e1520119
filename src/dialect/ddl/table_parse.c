/*
 * The grammar of CREATE TABLE.
 */
#include "postgres.h"

#include "src/dialect/ddl/table.h"

/* The words between CREATE and TABLE; false if this is no CREATE TABLE. */
static bool
parse_kind(TdParser *parser, TdTableDef *table)
{
	static const char *const lacking[] = {"FOREIGN TABLE", "TRACE TABLE", "ERROR TABLE", NULL};

	for (;;)
	{
		int found = td_parser_at_any(parser, lacking);

		if (found >= 0)
			td_parser_unsupported(parser, td_parser_location(parser),
								  psprintf("CREATE %s", lacking[found]));
		if (td_parser_accept(parser, "SET"))
			table->multiset = TD_NO;
		else if (td_parser_accept(parser, "MULTISET"))
			table->multiset = TD_YES;
		else if (td_parser_accept(parser, "VOLATILE") || td_parser_accept(parser, "TEMPORARY"))
			table->lifetime = TD_LIFETIME_VOLATILE;
		else if (td_parser_accept(parser, "GLOBAL TEMPORARY"))
			table->lifetime = TD_LIFETIME_GLOBAL_TEMPORARY;
		else
			return td_parser_accept(parser, "TABLE");
	}
}

static void
parse_column_group(TdParser *parser, TdTableDef *table)
{
	const char *format = td_parser_at(parser, "(") ? NULL : td_parser_next(parser)->word;
	List *names = NIL;

	td_parser_expect(parser, "(");
	do
	{
		TdColumnDef *column = td_column_parse(parser, &table->constraints);

		table->columns = lappend(table->columns, column);
		names = lappend(names, pstrdup(column->name));
	} while (td_parser_accept(parser, ","));
	td_parser_expect(parser, ")");
	table->groups = lappend(table->groups, td_partitioning_group(parser, format, names));
}

static void
parse_elements(TdParser *parser, TdTableDef *table)
{
	static const char *const groups[] = {"(", "ROW (", "COLUMN (", NULL};
	static const char *const indexes[] = {"UNIQUE PRIMARY INDEX", "PRIMARY INDEX", "UNIQUE INDEX",
										  "INDEX (", NULL};

	td_parser_expect(parser, "(");
	do
	{
		if (td_parser_at_any(parser, groups) >= 0)
			parse_column_group(parser, table);
		else if (td_parser_at_any(parser, indexes) >= 0)
			td_table_parse_layout(parser, table);
		else if (td_column_at_constraint(parser))
			td_column_parse_constraint(parser, &table->constraints);
		else if (td_parser_at(parser, "NORMALIZE ON") || td_parser_at(parser, "NORMALIZE ALL"))
			td_parser_unsupported(parser, td_parser_location(parser), "a normalized table");
		else
			table->columns = lappend(table->columns, td_column_parse(parser, &table->constraints));
	} while (td_parser_accept(parser, ","));
	td_parser_expect(parser, ")");
}

static bool
parse_primary(TdParser *parser, TdTableDef *table)
{
	int location = td_parser_location(parser);
	bool unique = td_parser_accept(parser, "UNIQUE PRIMARY INDEX");
	TdPrimaryKind kind;

	if (td_parser_at(parser, "PRIMARY TIME INDEX"))
		td_parser_unsupported(parser, location, "PRIMARY TIME INDEX");
	if (unique || td_parser_accept(parser, "PRIMARY INDEX"))
		kind = TD_PRIMARY_INDEX;
	else if (td_parser_accept(parser, "PRIMARY AMP INDEX") ||
			 td_parser_accept(parser, "PRIMARY AMP"))
		kind = TD_PRIMARY_AMP;
	else if (td_parser_accept(parser, "NO PRIMARY INDEX"))
		kind = TD_PRIMARY_NONE;
	else
		return false;
	if (table->primary_kind != TD_PRIMARY_UNSTATED)
		td_parser_error_at(parser, location, "a table has only one primary index");
	table->primary_kind = kind;
	if (kind != TD_PRIMARY_NONE)
		table->primary = *td_index_parse(parser, unique);
	return true;
}

bool
td_table_parse_layout(TdParser *parser, TdTableDef *table)
{
	bool unique = td_parser_accept(parser, "UNIQUE INDEX");

	if (unique || td_parser_accept(parser, "INDEX"))
		table->constraints.indexes =
			lappend(table->constraints.indexes, td_index_parse(parser, unique));
	else if (table->levels == NIL && td_parser_accept(parser, "PARTITION BY"))
		table->levels = td_partitioning_parse(parser);
	else if (!parse_primary(parser, table))
		return false;
	table->has_layout = true;
	return true;
}

static void
parse_source_query(TdParser *parser, TdTableDef *table)
{
	static const char *const operators[] = {"UNION", "INTERSECT", "EXCEPT", "MINUS", NULL};
	TdParser after = *parser;
	bool enclosed = td_parser_at(parser, "(");

	if (enclosed)
	{
		td_parser_skip_parentheses(&after);
		enclosed = td_parser_at_any(&after, operators) < 0;
	}
	if (enclosed)
		td_parser_next(parser);
	td_parse_locking(parser);
	table->query = td_parse_query(parser);
	if (enclosed)
		td_parser_expect(parser, ")");
}

static void
parse_source(TdParser *parser, TdTableDef *table)
{
	bool enclosed = td_parser_at(parser, "(");

	table->with_data = true;
	if (td_parse_at_query(parser) || td_parser_at(parser, "( LOCKING") ||
		td_parser_at(parser, "( LOCK"))
	{
		parse_source_query(parser, table);
		return;
	}
	td_parser_accept(parser, "(");
	table->source = td_parser_object_name(parser);
	if (enclosed)
		td_parser_expect(parser, ")");
}

static bool
parse_ending(TdParser *parser, TdTableDef *table)
{
	static const char *const statistics[] = {"AND STATISTICS", "AND STATS", "AND STAT", NULL};
	static const char *const none[] = {"AND NO STATISTICS", "AND NO STATS", "AND NO STAT", NULL};
	bool copies = table->query || table->source.name;

	if (td_parser_accept(parser, "ON COMMIT PRESERVE ROWS"))
		table->preserve_rows = true;
	else if (td_parser_accept(parser, "ON COMMIT DELETE ROWS"))
		table->preserve_rows = false;
	else if (td_parser_at(parser, "WITH SYSTEM VERSIONING"))
		td_parser_unsupported(parser, td_parser_location(parser), "a system-versioned table");
	else if (copies && td_parser_accept(parser, "WITH DATA"))
		table->with_data = true;
	else if (copies && td_parser_accept(parser, "WITH NO DATA"))
		table->with_data = false;
	else if (copies && td_parser_accept_any(parser, statistics) >= 0)
		table->with_statistics = true;
	else
		return copies && td_parser_accept_any(parser, none) >= 0;
	return true;
}

static void
require_types(const TdParser *parser, const TdTableDef *table)
{
	ListCell *cell;

	if (table->columns == NIL)
		td_parser_error(parser, "a list of columns or AS");
	foreach(cell, table->columns)
	{
		const TdColumnDef *column = lfirst(cell);

		if (column->type.kind == TD_TYPE_UNKNOWN)
			td_parser_error_at(parser, column->location,
							   psprintf("column \"%s\" needs a data type", column->name));
	}
}

TdStatement *
td_table_parse_create(TdParser *parser, bool abbreviated)
{
	TdTableDef *table = td_script_command(sizeof(TdTableDef), "CREATE TABLE", td_table_create);

	if (!abbreviated && !parse_kind(parser, table))
		return NULL;
	table->if_not_exists = td_parser_accept(parser, "IF NOT EXISTS");
	table->name = td_parser_object_name(parser);
	table->options = td_table_options_create();
	for (;;)
	{
		bool comma = td_parser_accept(parser, ",");

		if (td_table_parse_option(parser, &table->options))
			continue;
		if (comma && !td_parser_at(parser, "("))
			td_parser_error(parser, "a table option");
		break;
	}
	if (td_parser_at(parser, "("))
		parse_elements(parser, table);
	if (td_parser_accept(parser, "AS"))
		parse_source(parser, table);
	else
		require_types(parser, table);
	for (;;)
	{
		bool comma = td_parser_accept(parser, ",");

		if (td_table_parse_layout(parser, table) || parse_ending(parser, table))
			continue;
		if (td_column_at_constraint(parser))
			td_column_parse_constraint(parser, &table->constraints);
		else if (comma)
			td_parser_error(parser, "an index");
		else
			return &table->command.statement;
	}
}
