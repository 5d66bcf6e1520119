/*
 * ALTER TABLE ... MODIFY, TO CURRENT and REVALIDATE: changes to where rows lie.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "src/catalog/catalog.h"
#include "src/catalog/partition.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

typedef struct RangeChange
{
	const char *verb; /* "ADD" or "DROP" */
	int level;
	int location;
	List *ranges; /* TdRangeSpec */
	TdUnmatched unmatched;
	TdExpr *where;
} RangeChange;

struct TdLayoutChange
{
	bool to_current;
	TdPrimaryKind kind;
	TdChoice unique;
	TdChoice named;
	TdIndexDef index; /* its columns may be NIL */
	bool unpartition;
	List *levels;		 /* TdLevelDef */
	List *range_changes; /* RangeChange */
	bool with_delete;
	TdName save_table;
};

static bool
at_range_change(const TdParser *parser, int ahead)
{
	const char *verb = td_parser_peek(parser, ahead)->word;
	const char *noun = td_parser_peek(parser, ahead + 1)->word;

	return (strcmp(verb, "ADD") == 0 || strcmp(verb, "DROP") == 0) &&
		   (strcmp(noun, "RANGE") == 0 || strncmp(noun, "RANGE#L", strlen("RANGE#L")) == 0);
}

static RangeChange *
parse_range_change(TdParser *parser)
{
	RangeChange *change = palloc0(sizeof(RangeChange));

	change->location = td_parser_location(parser);
	change->verb = td_parser_next(parser)->word;

	const char *level = strchr(td_parser_next(parser)->word, '#');

	change->level = level ? (int) Min(strtoul(level + 2, NULL, 10), TD_MAX_LEVELS + 1) : 1;
	if (change->verb[0] == 'D' && td_parser_accept(parser, "WHERE"))
	{
		change->where = td_parse_expr(parser);
		return change;
	}
	if (!td_parser_at(parser, "NO RANGE") && !td_parser_at(parser, "UNKNOWN"))
		td_parser_expect(parser, "BETWEEN");
	change->ranges = td_parse_ranges(parser, &change->unmatched);
	return change;
}

static void
parse_primary(TdParser *parser, TdLayoutChange *change)
{
	static const char *const kinds[] = {
		"NO PRIMARY INDEX", "NO PRIMARY", "PRIMARY AMP INDEX", "PRIMARY AMP", "PRIMARY INDEX",
		"PRIMARY",			NULL};

	if (td_parser_accept(parser, "UNIQUE"))
		change->unique = TD_YES;
	else if (td_parser_accept(parser, "NOT UNIQUE"))
		change->unique = TD_NO;

	int kind = td_parser_accept_any(parser, kinds);

	if (kind < 0)
		return;
	change->kind = kind < 2 ? TD_PRIMARY_NONE : kind < 4 ? TD_PRIMARY_AMP : TD_PRIMARY_INDEX;
	change->index.location = td_parser_location(parser);
	if (td_parser_accept(parser, "NOT NAMED"))
		change->named = TD_NO;
	else if (td_parser_at_name(parser) && !at_range_change(parser, 0) &&
			 !td_parser_at(parser, "PARTITION BY"))
	{
		change->named = TD_YES;
		change->index.name = td_parser_name(parser);
	}
	if (td_parser_at(parser, "("))
		change->index.columns = td_parser_name_list(parser);
}

static void
parse_modify(TdParser *parser, TdLayoutChange *change)
{
	int first = parser->position;

	parse_primary(parser, change);
	if (td_parser_accept(parser, "NOT PARTITIONED"))
		change->unpartition = true;
	else if (td_parser_accept(parser, "PARTITION BY"))
		change->levels = td_partitioning_parse(parser);
	while (at_range_change(parser, td_parser_at(parser, ",")))
	{
		td_parser_accept(parser, ",");
		change->range_changes = lappend(change->range_changes, parse_range_change(parser));
	}
	if (parser->position == first)
		td_parser_error(parser, "a change of the primary index or the partitioning");
}

/* Returns NULL if no such change comes next. */
TdLayoutChange *
td_layout_parse(TdParser *parser)
{
	TdLayoutChange *change = palloc0(sizeof(TdLayoutChange));

	if (td_parser_accept(parser, "TO CURRENT"))
		change->to_current = true;
	else if (td_parser_accept(parser, "REVALIDATE"))
		td_parser_accept(parser, "PRIMARY INDEX");
	else if (td_parser_accept(parser, "MODIFY") || at_range_change(parser, 0))
		parse_modify(parser, change);
	else
		return NULL;
	change->with_delete = td_parser_accept(parser, "WITH DELETE");
	if (td_parser_accept(parser, "WITH INSERT"))
	{
		td_parser_accept(parser, "INTO");
		change->save_table = td_parser_object_name(parser);
	}
	return change;
}

/* Whether it runs no code of a user's, and touches no other table. */
bool
td_layout_is_plain(const TdLayoutChange *change)
{
	bool plain = change->save_table.name == NULL;
	ListCell *cell;

	foreach(cell, change->levels)
		plain &= td_template_is_plain(((const TdLevelDef *) lfirst(cell))->number.expr);
	foreach(cell, change->range_changes)
	{
		const RangeChange *ranges = lfirst(cell);

		plain &=
			td_template_is_plain(ranges->where) && td_template_ranges_are_plain(ranges->ranges);
	}
	return plain;
}

static const TdTable *
definition(const TdScript *script, const TdObject *table)
{
	Relation relation = relation_open(table->oid, AccessShareLock);

	if (!td_catalog_is_tdext(relation))
		td_script_error(script->translator, -1, ERRCODE_WRONG_OBJECT_TYPE, 3853,
						"\"%s\" is not a tdext table", table->name);

	const TdTable *result = td_table_get(relation);

	relation_close(relation, NoLock);
	return result;
}

/* What the statement leaves unsaid about the primary index stays as it is. */
static void
change_primary(TdScript *script, const TdObject *table, const TdLayoutChange *change,
			   TdNote *stored)
{
	const TdTable *old = definition(script, table);
	TdIndexDef index = change->index;

	if (change->kind == TD_PRIMARY_NONE)
	{
		td_script_emit(script, "ALTER TABLE %s SET (multiset = true)", table->sql);
		td_script_emit(script, "ALTER TABLE %s RESET (primary_index)", table->sql);
		return;
	}
	if (index.columns == NIL && change->unique == TD_UNSTATED && change->named == TD_UNSTATED)
		return;
	for (int i = 0; change->index.columns == NIL && i < old->nkeys; i++)
		index.columns = lappend(index.columns, get_attname(table->oid, old->keys[i], false));
	index.unique = change->unique == TD_UNSTATED ? old->unique : change->unique == TD_YES;
	if (change->named == TD_UNSTATED)
		index.name = old->index_name;
	else if (change->named == TD_NO)
		td_script_emit(script, "ALTER TABLE %s RESET (primary_index_name)", table->sql);
	td_table_set_primary(stored, change->kind, &index);
}

static const char *
partition_condition(const TdScript *script, const TdExpr *where)
{
	List *columns = NIL;

	for (int level = 0; level <= TD_MAX_LEVELS; level++)
	{
		TdColumn *column = palloc0(sizeof(TdColumn));

		column->name = level == 0 ? "partition" : psprintf("partition#l%d", level);
		column->type = td_type_make(TD_TYPE_BIGINT);
		columns = lappend(columns, column);
	}
	return td_translate_condition(td_column_scope(script->translator, columns), where);
}

static char *
range_change_sql(const TdScript *script, const TdObject *table, const RangeChange *change)
{
	const TdPartitioning *partitioning = definition(script, table)->partitioning;

	if (!partitioning || change->level < 1 || change->level > partitioning->nlevels ||
		partitioning->levels[change->level - 1].kind != TD_LEVEL_RANGE)
		td_script_error(script->translator, change->location, ERRCODE_INVALID_TABLE_DEFINITION,
						3732, "level %d of table \"%s\" is not partitioned by RANGE_N",
						change->level, table->name);
	if (change->where)
		return psprintf("DROP RANGE#L%d WHERE %s", change->level,
						partition_condition(script, change->where));

	Node *test = (Node *) partitioning->levels[change->level - 1].test;
	TdType type = td_type_from_oid(exprType(test), exprTypmod(test));

	return psprintf(
		"%s RANGE#L%d %s%s", change->verb, change->level, change->ranges ? "BETWEEN " : "",
		td_partitioning_ranges_sql(script->translator, &type, change->ranges, change->unmatched));
}

static void
move_rows(TdScript *script, const TdObject *table, const TdLayoutChange *change)
{
	const char *save = "NULL";
	List *changes = NIL;
	ListCell *cell;

	if (change->save_table.name)
		save = td_name_literal(
			td_lookup_object(script->translator, &change->save_table, TD_OBJECT_TABLE, false).sql);

	const char *leftovers = psprintf("%s, %s", change->with_delete ? "true" : "false", save);

	foreach(cell, change->range_changes)
		changes = lappend(changes, range_change_sql(script, table, lfirst(cell)));
	if (change->to_current)
		td_script_emit(script, "SELECT tdext.to_current(%s, %s)", td_name_literal(table->sql),
					   leftovers);
	else
		td_script_emit(script, "SELECT tdext.alter_ranges(%s, %s, %s)", td_name_literal(table->sql),
					   td_name_literal(td_script_join(changes, ", ")), leftovers);
}

void
td_layout_apply(TdScript *script, const TdObject *table, const TdLayoutChange *change)
{
	TdNote *stored = td_note_create();

	if (change->unpartition)
		td_script_emit(script, "ALTER TABLE %s RESET (partition_by)", table->sql);
	if (change->kind != TD_PRIMARY_UNSTATED)
		change_primary(script, table, change, stored);
	if (change->levels != NIL)
		td_note_set(
			stored, "partition_by",
			td_partitioning_sql(td_column_scope(script->translator, td_column_list(table->oid)),
								change->levels, NIL));
	if (stored->keys != NIL)
		td_script_emit(script, "ALTER TABLE %s SET (%s)", table->sql, td_table_options_sql(stored));
	if (script->running && change->levels != NIL)
		td_partitioning_record(table->oid, change->levels);
	if (change->to_current || change->range_changes != NIL)
		move_rows(script, table, change);
	if (script->running && (change->to_current || change->levels != NIL))
	{
		TdNote *note = td_note_read(RelationRelationId, table->oid, 0);

		td_note_set(note, "resolved", td_note_now());
		td_note_write(RelationRelationId, table->oid, 0, note);
	}
}
