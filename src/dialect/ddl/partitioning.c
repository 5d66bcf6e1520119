/*
 * PARTITION BY: its grammar, its translation to the option partition_by, and its text for SHOW.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "src/catalog/catalog.h"
#include "src/catalog/deparse.h"
#include "src/catalog/partition.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

static const char *
parse_auto_compress(TdParser *parser)
{
	if (td_parser_accept(parser, "NO AUTO COMPRESS"))
		return " NO AUTO COMPRESS";
	return td_parser_accept(parser, "AUTO COMPRESS") ? " AUTO COMPRESS" : "";
}

/* Spells a column partition, taking what may follow its columns. */
char *
td_partitioning_group(TdParser *parser, const char *format, List *columns)
{
	return psprintf("%s(%s)%s", format ? format : "", td_script_names(columns),
					parse_auto_compress(parser));
}

static char *
parse_group(TdParser *parser)
{
	const char *format = NULL;

	if (td_parser_at(parser, "ROW") || td_parser_at(parser, "COLUMN"))
		format = td_parser_next(parser)->word;
	return td_partitioning_group(parser, format,
								 td_parser_at(parser, "(") ? td_parser_name_list(parser)
														   : list_make1(td_parser_name(parser)));
}

static void
parse_columnar(TdParser *parser, TdLevelDef *level)
{
	const char *compress = parse_auto_compress(parser);
	bool all_but = td_parser_accept(parser, "ALL BUT");
	List *groups = NIL;

	level->columnar = psprintf("COLUMN%s", compress);
	if (!all_but && !td_parser_at(parser, "("))
		return;
	td_parser_expect(parser, "(");
	do
		groups = lappend(groups, parse_group(parser));
	while (td_parser_accept(parser, ","));
	td_parser_expect(parser, ")");
	level->has_groups = true;
	level->columnar =
		psprintf("COLUMN%s %s(%s)", compress[0] ? compress : parse_auto_compress(parser),
				 all_but ? "ALL BUT " : "", td_script_join(groups, ", "));
}

static TdLevelDef *
parse_level(TdParser *parser)
{
	TdLevelDef *level = palloc0(sizeof(TdLevelDef));
	TdParser test = *parser;

	if (td_parser_accept(parser, "COLUMN"))
		parse_columnar(parser, level);
	else
	{
		level->number = td_template_parse(parser, td_parse_value);
		if (level->number.expr->kind == TD_EXPR_RANGE_N)
		{
			while (td_parser_accept(&test, "("))
				continue;
			td_parser_expect(&test, "RANGE_N (");
			level->test = td_template_parse(&test, td_parse_value);
		}
	}
	level->add = -1;
	if (td_parser_at(parser, "ADD") && td_parser_peek(parser, 1)->kind == TD_TOKEN_INTEGER)
	{
		td_parser_next(parser);
		level->add = td_parser_integer(parser);
	}
	return level;
}

List *
td_partitioning_parse(TdParser *parser)
{
	static const char *const operators[] = {"+", "-", "*", "/", "MOD", "**", "(", NULL};
	TdParser after = *parser;
	List *levels = NIL;

	if (td_parser_at(parser, "("))
		td_parser_skip_parentheses(&after);
	if (!td_parser_at(parser, "(") || td_parser_at_any(&after, operators) >= 0)
		return list_make1(parse_level(parser));
	td_parser_next(parser);
	do
		levels = lappend(levels, parse_level(parser));
	while (td_parser_accept(parser, ","));
	td_parser_expect(parser, ")");
	return levels;
}

static const char *
bound_sql(TdTranslator *scope, const TdType *test, const TdExpr *bound)
{
	if (bound->kind == TD_EXPR_STAR)
		return "*";

	TdValue value = td_translate_expr(scope, bound);

	if (td_type_is_datetime(test) ? value.type.kind != test->kind
								  : td_type_is_number(test) && td_type_is_string(&value.type))
	{
		TdType plain = *test;

		plain.format = NULL;
		value = td_translate_cast(scope, value, &plain, TD_CAST_IMPLICIT, bound->location);
	}
	return value.sql;
}

static const char *
unmatched_sql(TdUnmatched unmatched, const char *no_match)
{
	if (unmatched == TD_UNMATCHED_UNKNOWN)
		return "UNKNOWN";
	return psprintf("%s%s", no_match,
					unmatched == TD_UNMATCHED_TOGETHER ? " OR UNKNOWN"
					: unmatched == TD_UNMATCHED_APART  ? ", UNKNOWN"
													   : "");
}

char *
td_partitioning_ranges_sql(TdTranslator *scope, const TdType *test, List *ranges,
						   TdUnmatched unmatched)
{
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, ranges)
	{
		const TdRangeSpec *range = lfirst(cell);

		parts =
			lappend(parts, psprintf("%s%s%s%s%s", bound_sql(scope, test, range->start),
									range->end ? " AND " : "",
									range->end ? bound_sql(scope, test, range->end) : "",
									range->size ? " EACH " : "",
									range->size ? td_translate_expr(scope, range->size).sql : ""));
	}
	if (unmatched != TD_UNMATCHED_NONE)
		parts = lappend(parts, pstrdup(unmatched_sql(unmatched, "NO RANGE")));
	return td_script_join(parts, ", ");
}

static const char *
number_sql(TdTranslator *scope, const TdExpr *expr)
{
	TdType integer = td_type_make(TD_TYPE_INTEGER);
	List *parts = NIL;
	ListCell *cell;

	if (expr->kind == TD_EXPR_RANGE_N)
	{
		TdValue test = td_translate_expr(scope, expr->operand);

		return psprintf("RANGE_N(%s BETWEEN %s)", test.sql,
						td_partitioning_ranges_sql(scope, &test.type, expr->args, expr->unmatched));
	}
	if (expr->kind != TD_EXPR_CASE_N)
		return td_translate_cast(scope, td_translate_expr(scope, expr), &integer, TD_CAST_EXPLICIT,
								 expr->location)
			.sql;
	foreach(cell, expr->args)
		parts = lappend(parts, pstrdup(td_translate_condition(scope, lfirst(cell))));
	if (expr->unmatched != TD_UNMATCHED_NONE)
		parts = lappend(parts, pstrdup(unmatched_sql(expr->unmatched, "NO CASE")));
	return psprintf("CASE_N(%s)", td_script_join(parts, ", "));
}

char *
td_partitioning_sql(TdTranslator *scope, List *levels, List *groups)
{
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, levels)
	{
		const TdLevelDef *level = lfirst(cell);
		const char *sql = level->columnar ? level->columnar : number_sql(scope, level->number.expr);

		if (level->columnar && groups != NIL)
		{
			if (level->has_groups)
				td_script_error(scope, -1, ERRCODE_INVALID_TABLE_DEFINITION, 3706,
								"columns are grouped both in their list and in PARTITION BY");
			sql = psprintf("%s ALL BUT (%s)", sql, td_script_join(groups, ", "));
		}
		parts = lappend(parts, level->add < 0 ? pstrdup(sql)
											  : psprintf("%s ADD " INT64_FORMAT, sql, level->add));
	}
	return psprintf("(%s)", td_script_join(parts, ", "));
}

/* The translation of an expression is no Teradata SQL, so SHOW TABLE needs the user's own. */
void
td_partitioning_record(Oid relid, List *levels)
{
	List *numbers = NIL;
	List *tests = NIL;
	ListCell *cell;

	foreach(cell, levels)
	{
		const TdLevelDef *level = lfirst(cell);

		numbers =
			lappend(numbers,
					level->columnar ? pstrdup("") : td_template_of_fragment(relid, &level->number));
		tests = lappend(tests, level->test.expr ? td_template_of_fragment(relid, &level->test)
												: pstrdup(""));
	}

	TdNote *note = td_note_read(RelationRelationId, relid, 0);

	td_note_set_list(note, "level", numbers);
	td_note_set_list(note, "test", tests);
	td_note_write(RelationRelationId, relid, 0, note);
}

static char *
recorded_text(Oid relid, const TdNote *note, const char *key, int index)
{
	const char *template = td_note_get(note, psprintf("%s.%d", key, index + 1));

	return template && template[0] ? td_template_render(relid, template) : NULL;
}

/* Ranges come from the definition, which ALTER TABLE changes, unless they move with the date. */
static char *
level_text(Relation relation, const TdNote *note, int index)
{
	const TdPartitioning *partitioning = td_table_get(relation)->partitioning;
	const TdLevel *level = partitioning ? &partitioning->levels[index] : NULL;
	bool fixed_ranges = level && level->kind == TD_LEVEL_RANGE && !level->source;
	char *text =
		recorded_text(RelationGetRelid(relation), note, fixed_ranges ? "test" : "level", index);

	if (!text || !level)
		return td_deparse_level(relation, index);
	if (fixed_ranges)
		text = psprintf("RANGE_N(%s BETWEEN %s)", text, td_deparse_ranges(relation, index));
	return level->add < 0 ? text : psprintf("%s ADD " INT64_FORMAT, text, level->add);
}

PG_FUNCTION_INFO_V1(td_partitioning_levels_sql);

/* The levels of a table's PARTITION BY in Teradata's spelling; NULL if it has none. */
Datum
td_partitioning_levels_sql(PG_FUNCTION_ARGS)
{
	Relation relation = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	ArrayBuildState *levels = NULL;

	if (!relation)
		PG_RETURN_NULL();
	if (td_catalog_is_tdext(relation))
	{
		const TdTable *table = td_table_get(relation);
		TdNote *note = td_note_read(RelationRelationId, table->relid, 0);
		int count = table->partitioning ? table->partitioning->nlevels : table->column_level;

		for (int i = 0; i < count; i++)
			levels = accumArrayResult(levels, CStringGetTextDatum(level_text(relation, note, i)),
									  false, TEXTOID, CurrentMemoryContext);
	}
	relation_close(relation, AccessShareLock);
	if (!levels)
		PG_RETURN_NULL();
	return makeArrayResult(levels, CurrentMemoryContext);
}
