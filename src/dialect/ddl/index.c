/*
 * Secondary indexes.  Each is a btree.  Teradata names an index within its table and PostgreSQL
 * within its schema, so the btree's name is generated and its comment holds Teradata's definition,
 * which tdext.secondary_indexes() reads.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "src/dialect/ddl/object.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

/* CREATE INDEX or DROP INDEX. */
typedef struct IndexCommand
{
	TdCommand command;
	TdName table;
	List *indexes; /* TdIndexDef */
	bool if_absent;
} IndexCommand;

static void
parse_ordering(TdParser *parser, TdIndexDef *index)
{
	if (td_parser_accept(parser, "ORDER BY"))
	{
		index->order = td_parser_accept(parser, "HASH") ? "HASH" : "VALUES";
		td_parser_accept(parser, "VALUES");
		index->order_column =
			linitial(td_parser_at(parser, "(") ? td_parser_name_list(parser) : index->columns);
	}
	if (!td_parser_accept(parser, "WITH LOAD IDENTITY"))
		td_parser_accept(parser, "WITH NO LOAD IDENTITY");
}

static TdIndexDef *
parse_index_name(TdParser *parser)
{
	TdIndexDef *index = palloc0(sizeof(TdIndexDef));

	index->location = td_parser_location(parser);
	if (td_parser_at_name(parser))
		index->name = td_parser_object_name(parser).name;
	index->all = td_parser_accept(parser, "ALL");
	return index;
}

TdIndexDef *
td_index_parse(TdParser *parser, bool unique)
{
	TdIndexDef *index = parse_index_name(parser);

	index->unique = unique;
	index->columns = td_parser_name_list(parser);
	parse_ordering(parser, index);
	return index;
}

static bool
same_columns(List *a, List *b)
{
	ListCell *left;
	ListCell *right;
	int shared = 0;

	foreach(left, a)
		foreach(right, b)
			shared += strcmp(lfirst(left), lfirst(right)) == 0;
	return shared == list_length(a) && shared == list_length(b);
}

/* The indexes in order of creation; *btrees gets the stored name of each. */
static List *
read_indexes(Oid relid, List **btrees)
{
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, td_script_query(
					  "SELECT index_type, index_name, is_unique, is_all, ordering, order_column, "
					  "(SELECT string_agg(quote_ident(c), ',') FROM unnest(columns) c), btree "
					  "FROM tdext.secondary_indexes(%u) ORDER BY index_number",
					  relid))
	{
		char **row = lfirst(cell);
		TdIndexDef *index = palloc0(sizeof(TdIndexDef));

		index->role = row[0][0] == 'K'	 ? TD_ROLE_PRIMARY_KEY
					  : row[0][0] == 'U' ? TD_ROLE_UNIQUE_CONSTRAINT
										 : TD_ROLE_INDEX;
		index->name = row[1];
		index->location = -1;
		index->unique = row[2][0] == 't';
		index->all = row[3][0] == 't';
		index->order = row[4];
		index->order_column = row[5];
		SplitIdentifierString(row[6], ',', &index->columns);
		indexes = lappend(indexes, index);
		*btrees = lappend(*btrees, row[7]);
	}
	return indexes;
}

List *
td_index_list(Oid relid)
{
	List *btrees = NIL;

	return read_indexes(relid, &btrees);
}

static bool
exists(Oid relid, const TdIndexDef *index)
{
	ListCell *cell;

	foreach(cell, td_index_list(relid))
	{
		const TdIndexDef *other = lfirst(cell);

		if (index->name && other->name && strcmp(index->name, other->name) == 0)
			return true;
		if (same_columns(index->columns, other->columns) && !index->order && !other->order &&
			index->role == other->role)
			return true;
	}
	return false;
}

static char *
definition_comment(const TdIndexDef *index, const char *number)
{
	const char *order = "";
	ListCell *cell;

	foreach(cell, index->columns)
		if (index->order && strcmp(lfirst(cell), index->order_column) == 0)
			order = psprintf(" ORDER BY %s %d", index->order, foreach_current_index(cell) + 1);
	return psprintf("Teradata index %s%s%s%s%s", number, index->all ? " ALL" : "", order,
					index->name ? " NAMED " : "", index->name ? index->name : "");
}

void
td_index_create(TdScript *script, const char *schema, const char *table, const TdIndexDef *index)
{
	Oid relid = td_table_oid(script, schema, table);
	const char *target = td_name_qualify(schema, table);
	const char *columns = td_script_names(index->columns);
	const char *btree = ChooseRelationName(
		table, index->name ? index->name : td_script_join(index->columns, "_"),
		index->unique ? "key" : "idx", LookupExplicitNamespace(schema, true), true);
	const char *number = *(char **) linitial(td_script_query(
		"SELECT coalesce(max(index_number), 0) + 4 FROM tdext.secondary_indexes(%u)", relid));
	ListCell *cell;

	if (script->running)
	{
		foreach(cell, index->columns)
			td_lookup_column(script->translator, relid, lfirst(cell), index->location);
		if (exists(relid, index))
			td_script_error(script->translator, index->location, ERRCODE_DUPLICATE_OBJECT, 3534,
							"table \"%s\" already has an index of that name or on those columns",
							table);
	}
	if (index->role != TD_ROLE_INDEX)
		td_script_emit(
			script, "ALTER TABLE %s ADD CONSTRAINT %s %s (%s)", target, td_name_quote(btree),
			index->role == TD_ROLE_PRIMARY_KEY ? "PRIMARY KEY" : "UNIQUE NULLS NOT DISTINCT",
			columns);
	else
		td_script_emit(script, "CREATE %sINDEX %s ON %s (%s)%s", index->unique ? "UNIQUE " : "",
					   td_name_quote(btree), target, columns,
					   index->unique ? " NULLS NOT DISTINCT" : "");
	td_script_emit(script, "COMMENT ON INDEX %s IS %s", td_name_qualify(schema, btree),
				   td_name_literal(definition_comment(index, number)));
}

static bool
matches(const TdIndexDef *wanted, const TdIndexDef *index)
{
	if (wanted->name)
		return index->name && strcmp(wanted->name, index->name) == 0;
	if (wanted->role != TD_ROLE_INDEX && wanted->role != index->role)
		return false;
	if (wanted->order && (!index->order || strcmp(wanted->order, index->order) != 0))
		return false;
	return wanted->columns == NIL || same_columns(wanted->columns, index->columns);
}

bool
td_index_drop(TdScript *script, const TdObject *table, const TdIndexDef *wanted)
{
	List *btrees = NIL;
	ListCell *cell;

	foreach(cell, read_indexes(table->oid, &btrees))
	{
		const TdIndexDef *index = lfirst(cell);
		const char *btree = list_nth(btrees, foreach_current_index(cell));

		if (!matches(wanted, index))
			continue;
		if (index->role == TD_ROLE_INDEX)
			td_script_emit(script, "DROP INDEX %s",
						   td_name_qualify(get_namespace_name_or_temp(table->schema), btree));
		else
			td_script_emit(script, "ALTER TABLE %s DROP CONSTRAINT %s", table->sql,
						   td_name_quote(btree));
		return true;
	}
	return false;
}

static void
create_indexes(const void *data, TdScript *script)
{
	const IndexCommand *command = data;
	TdObject table = td_lookup_object(script->translator, &command->table, TD_OBJECT_ANY, false);
	ListCell *cell;

	if (table.kind == TD_OBJECT_JOIN_INDEX)
		td_translate_unsupported(script->translator, command->table.location,
								 "CREATE INDEX on a join index");
	table = td_lookup_object(script->translator, &command->table, TD_OBJECT_TABLE, false);
	TdChanger changer = td_object_begin_change(script, &table, td_object_is_lent(&table, "IX"),
											   ShareRowExclusiveLock);

	foreach(cell, command->indexes)
		if (!command->if_absent || !exists(table.oid, lfirst(cell)))
			td_index_create(script, get_namespace_name_or_temp(table.schema), table.name,
							lfirst(cell));
	td_object_end_change(changer);
}

static void
drop_index(const void *data, TdScript *script)
{
	const IndexCommand *command = data;
	const TdIndexDef *index = linitial(command->indexes);
	TdObject table = td_lookup_object(script->translator, &command->table, TD_OBJECT_TABLE, false);

	TdChanger changer = td_object_begin_change(script, &table, td_object_is_lent(&table, "IX"),
											   AccessExclusiveLock);

	if (!td_index_drop(script, &table, index) && !command->if_absent)
		td_script_error(script->translator, index->location, ERRCODE_UNDEFINED_OBJECT, 3526,
						"table \"%s\" has no such index", table.name);
	td_object_end_change(changer);
}

static void
parse_table(TdParser *parser, IndexCommand *command)
{
	td_parser_expect(parser, "ON");
	td_parser_accept(parser, "TEMPORARY");
	command->table = td_parser_object_name(parser);
}

/* The columns come before ON, or after the table as in other databases. */
TdStatement *
td_index_parse_create(TdParser *parser)
{
	if (!td_parser_at(parser, "INDEX") && !td_parser_at(parser, "UNIQUE INDEX"))
		return NULL;

	IndexCommand *command = td_script_command(sizeof(IndexCommand), "CREATE INDEX", create_indexes);
	TdIndexDef *index;

	do
	{
		bool unique = td_parser_accept(parser, "UNIQUE");

		td_parser_expect(parser, "INDEX");
		command->if_absent |= td_parser_accept(parser, "IF NOT EXISTS");
		index = parse_index_name(parser);
		index->unique = unique;
		command->indexes = lappend(command->indexes, index);
		if (td_parser_at(parser, "ON"))
			break;
		index->columns = td_parser_name_list(parser);
		parse_ordering(parser, index);
	} while (td_parser_accept(parser, ","));
	parse_table(parser, command);
	if (index->columns == NIL)
		index->columns = td_parser_name_list(parser);
	return &command->command.statement;
}

TdStatement *
td_index_parse_drop(TdParser *parser)
{
	IndexCommand *command = td_script_command(sizeof(IndexCommand), "DROP INDEX", drop_index);

	command->if_absent = td_parser_accept(parser, "IF EXISTS");

	TdIndexDef *index = parse_index_name(parser);

	if (!index->name || td_parser_at(parser, "("))
	{
		index->columns = td_parser_name_list(parser);
		parse_ordering(parser, index);
	}
	command->indexes = list_make1(index);
	parse_table(parser, command);
	return &command->command.statement;
}
