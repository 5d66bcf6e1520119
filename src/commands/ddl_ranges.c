/*
 * tdext.alter_ranges() and tdext.to_current(): Teradata's ADD RANGE, DROP RANGE and TO CURRENT.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "catalog/namespace.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "src/catalog/catalog.h"
#include "src/catalog/clause.h"
#include "src/catalog/definition.h"
#include "src/catalog/numbering.h"
#include "src/catalog/partition.h"
#include "src/catalog/ranges_edit.h"
#include "src/commands/ddl_migrate.h"

/* DROP RANGE WHERE tries its condition on each partition. */
#define MAX_TESTED_PARTITIONS 100000000

PG_FUNCTION_INFO_V1(td_sql_alter_ranges);
PG_FUNCTION_INFO_V1(td_sql_to_current);

static const char *const change_stops[] = {"ADD", "DROP", NULL};

/* Checks ownership before it locks, so that nobody else can make others wait. */
static Relation
open_for_altering(FunctionCallInfo fcinfo)
{
	Oid relid = PG_GETARG_OID(0);
	Relation rel;

	if (PG_ARGISNULL(0) || get_rel_name(relid) == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE), errmsg("the table to alter does not exist")));
	PreventCommandIfReadOnly("ALTER TABLE");
	RangeVarCallbackOwnsRelation(makeRangeVar(NULL, get_rel_name(relid), -1), relid, InvalidOid,
								 NULL);
	rel = table_open(relid, AccessExclusiveLock);
	if (!td_catalog_is_tdext(rel) || td_table_get(rel)->partitioning == NULL)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("\"%s\" is not a tdext table with row partitioning",
							   RelationGetRelationName(rel))));
	if (RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot alter temporary tables of other sessions")));
	CheckTableNotInUse(rel, "ALTER TABLE");
	return rel;
}

static TdOrphanRule
orphan_rule(FunctionCallInfo fcinfo, int first)
{
	TdOrphanRule rule = {!PG_ARGISNULL(first) && PG_GETARG_BOOL(first),
						 PG_ARGISNULL(first + 1) ? InvalidOid : PG_GETARG_OID(first + 1)};

	if (rule.deletes && OidIsValid(rule.save_table))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("WITH DELETE and WITH INSERT cannot be used together")));
	if (!PG_ARGISNULL(first + 1) &&
		(rule.save_table == PG_GETARG_OID(0) || get_rel_name(rule.save_table) == NULL))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("WITH INSERT needs another table")));
	return rule;
}

/* Turns a level's ring so that the first partition which it keeps has the digit that it had. */
static int64
keeping_rotation(const TdLevel *old, const TdLevel *new)
{
	int64 ring = old->maximum - td_overflow_count(new->overflow);
	int64 shift;
	int64 start;
	Datum pivot;
	bool inside;

	if (old->ranges == NULL || old->ranges->compare)
		return old->rotation % ring;
	start = Max(old->ranges->ranges[0].low, new->ranges->ranges[0].low);
	if (start == PG_INT64_MIN)
		return old->rotation % ring;
	pivot = td_ranges_datum(old->ranges->bound_type, start);
	shift = td_partition_digit(old, Max(td_ranges_locate(old->ranges, pivot, &inside), 1)) -
			(Max(td_ranges_locate(new->ranges, pivot, &inside), 1) - 1);
	return shift < 0 ? shift + ring : shift % ring;
}

/* Keeps each level's maximum, using up or giving back its ADD, unless one has outgrown it. */
static void
renumber(Relation rel, List *markers)
{
	const TdPartitioning *partitioning = td_table_get(rel)->partitioning;
	List *levels = td_definition_levels(markers);
	bool fits = true;

	for (int i = 0; i < partitioning->nlevels; i++)
	{
		const TdLevel *old = &partitioning->levels[i];
		FuncExpr *marker = list_nth(levels, i);
		TdLevel new = td_partition_read_level(marker);

		if (new.defined == old->defined && equal(new.number, old->number))
			continue;
		if (new.add >= 0)
			td_marker_set_integer(marker, TD_LEVEL_ARG_ADD, Max(old->maximum - new.defined, 0));
		else if (old->maximum == old->defined && new.defined < old->defined)
			td_marker_set_integer(marker, TD_LEVEL_ARG_ADD, old->maximum - new.defined);
		fits &= new.defined <= old->maximum;
		if (fits)
			td_marker_set_integer(marker, TD_LEVEL_ARG_ROTATION, keeping_rotation(old, &new));
	}
	if (!fits)
		td_numbering_assign(rel, markers);
}

static Datum
adopt(Relation rel, List *markers, TdOrphanRule rule)
{
	Oid relid = RelationGetRelid(rel);

	renumber(rel, markers);
	table_close(rel, NoLock);
	return Int64GetDatum((int64) td_migrate_table(relid, markers, rule));
}

Datum
td_sql_to_current(PG_FUNCTION_ARGS)
{
	Relation rel = open_for_altering(fcinfo);
	List *markers = copyObject(td_table_get(rel)->markers);
	bool moving = false;
	ListCell *cell;

	foreach(cell, td_definition_levels(markers))
		if (td_partition_read_level(lfirst(cell)).source != NULL)
		{
			td_numbering_resolve(rel, lfirst(cell));
			moving = true;
		}
	if (!moving)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("the partitioning of table \"%s\" does not use the current date or time",
						RelationGetRelationName(rel))));
	return adopt(rel, markers, orphan_rule(fcinfo, 1));
}

/* Reads RANGE[#Ln].  Without a number it is the first level that partitions rows. */
static int
read_place(Relation rel, TdWords *words)
{
	const TdPartitioning *partitioning = td_table_get(rel)->partitioning;
	int place = partitioning->levels[0].kind == TD_LEVEL_COLUMN;

	td_words_expect(words, "RANGE");
	if (td_words_accept(words, "#"))
	{
		for (place = 0;
			 place < TD_MAX_LEVELS && !td_words_accept(words, psprintf("L%d", place + 1));)
			place++;
		if (place == TD_MAX_LEVELS)
			td_words_fail(words, "a level, such as L1");
	}
	if (place >= partitioning->nlevels || partitioning->levels[place].kind != TD_LEVEL_RANGE)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("partitioning level %d of table \"%s\" is not a RANGE_N", place + 1,
							   RelationGetRelationName(rel))));
	if (partitioning->levels[place].source != NULL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("the ranges of table \"%s\" follow the current date",
							   RelationGetRelationName(rel)),
						errhint("Use TO CURRENT, or set a new partitioning.")));
	return place;
}

/* The ranges after BETWEEN, as bounds for the same test; nranges is 0 if there are only options. */
static TdRanges *
read_ranges(Relation rel, TdWords *words, const TdRanges *like)
{
	List *arguments = td_clause_ranges(words);
	TypeCast *test = makeNode(TypeCast);
	A_Const *null = makeNode(A_Const);
	FuncExpr *call;

	if (linitial_node(A_ArrayExpr, arguments)->elements == NIL)
	{
		TdRanges *options = palloc0(sizeof(TdRanges));

		options->overflow =
			td_overflow_parse(strVal(&llast_node(A_Const, arguments)->val), "RANGE");
		return options;
	}
	if (like->compare)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("ranges of strings cannot be added to or dropped from table \"%s\"",
							   RelationGetRelationName(rel)),
						errhint("Set a new partitioning.")));
	null->isnull = true;
	test->arg = (Node *) null;
	test->typeName = makeTypeNameFromOid(like->test_type, -1);
	call = (FuncExpr *) td_clause_analyze(
		rel,
		(Node *) makeFuncCall(list_make2(makeString("tdext"), makeString("range_n")),
							  lcons(test, arguments), COERCE_EXPLICIT_CALL, -1),
		INT8OID);
	call->args = lappend(call->args, makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
											   Int32GetDatum(like->zone), false, true));
	return td_ranges_from_call(call);
}

/* PARTITION and PARTITION#Ln are the level's number.  Unquoted, the latter reads as an XOR. */
static Node *
partition_column(ParseState *state, ColumnRef *reference)
{
	const char *level = state->p_ref_hook_state;
	const char *name =
		list_length(reference->fields) == 1 ? NameListToString(reference->fields) : "";

	if (strcmp(name, level) == 0)
		return (Node *) td_constant_integer(0);
	if (pg_strcasecmp(name, "partition") == 0 ||
		pg_strcasecmp(name, psprintf("partition#%s", level)) == 0)
		return (Node *) makeVar(1, 1, INT8OID, -1, InvalidOid, 0);
	return NULL;
}

static TdSpans *
partitions_where(TdWords *words, int place, const TdRanges *ranges)
{
	ParseState *state = make_parsestate(NULL);
	ExprContext *econtext = CreateStandaloneExprContext();
	TupleDesc desc = CreateTemplateTupleDesc(1);
	TdSpans *numbers = td_spans_empty();
	Node *condition;
	ExprState *test;

	if (ranges->compare || ranges->count > MAX_TESTED_PARTITIONS)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("DROP RANGE WHERE needs a level of at most %d ranges that are not strings",
						MAX_TESTED_PARTITIONS)));
	state->p_pre_columnref_hook = partition_column;
	state->p_ref_hook_state = psprintf("l%d", place + 1);
	condition = transformExpr(state, td_words_expression(words, change_stops),
							  EXPR_KIND_PARTITION_EXPRESSION);
	condition = coerce_to_boolean(state, condition, "WHERE");
	assign_expr_collations(state, condition);
	test = ExecInitCheck(list_make1(expression_planner((Expr *) condition)), NULL);
	TupleDescInitEntry(desc, 1, "partition", INT8OID, -1, 0);
	econtext->ecxt_scantuple =
		ExecStoreAllNullTuple(MakeSingleTupleTableSlot(desc, &TTSOpsVirtual));
	econtext->ecxt_scantuple->tts_isnull[0] = false;
	for (int64 number = 1; number <= ranges->count; number++)
	{
		bool isnull;

		CHECK_FOR_INTERRUPTS();
		ResetExprContext(econtext);
		econtext->ecxt_scantuple->tts_values[0] = Int64GetDatum(number);
		if (!DatumGetBool(ExecEvalExprSwitchContext(test, econtext, &isnull)) || isnull)
			continue;
		if (numbers->count > 0 && numbers->items[numbers->count - 1].high == number - 1)
			numbers->items[numbers->count - 1].high = number;
		else
			td_spans_add(numbers, number, number);
	}
	return numbers;
}

static TdOverflow
change_overflow(TdOverflow now, TdOverflow change, bool adds)
{
	bool shared = (adds ? change : now).unknown == 1 && (adds ? change : now).no_match == 1;
	bool no_match = change.no_match ? adds : now.no_match != 0;
	bool unknown = change.unknown ? adds : now.unknown != 0;

	if (td_overflow_count(change) == 0)
		return now;
	if ((change.no_match && (now.no_match != 0) == adds) ||
		(change.unknown && (now.unknown != 0) == adds))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("cannot %s %s: the level has \"%s\"", adds ? "add" : "drop",
							   td_overflow_text(change, "RANGE"), td_overflow_text(now, "RANGE"))));
	return (TdOverflow){no_match, unknown ? 1 + (no_match && !shared) : 0};
}

static void
read_change(Relation rel, TdWords *words, TdRanges **levels)
{
	bool adds = td_words_accept(words, "ADD");
	TdRanges *change;
	int place;

	if (!adds && !td_words_accept(words, "DROP"))
		td_words_fail(words, "\"ADD\" or \"DROP\"");
	place = read_place(rel, words);
	if (levels[place] == NULL)
		levels[place] = td_ranges_from_call(
			(const FuncExpr *) td_table_get(rel)->partitioning->levels[place].number);
	if (!adds && td_words_accept(words, "WHERE"))
	{
		levels[place] =
			td_ranges_without(levels[place], partitions_where(words, place, levels[place]));
		return;
	}
	td_words_expect(words, "BETWEEN");
	change = read_ranges(rel, words, levels[place]);
	if (change->nranges > 0)
		levels[place] =
			adds ? td_ranges_with(levels[place], change)
				 : td_ranges_without(levels[place], td_ranges_find(levels[place], change));
	levels[place]->overflow = change_overflow(levels[place]->overflow, change->overflow, adds);
}

Datum
td_sql_alter_ranges(PG_FUNCTION_ARGS)
{
	Relation rel = open_for_altering(fcinfo);
	List *markers = copyObject(td_table_get(rel)->markers);
	TdWords *words = td_words_scan(PG_ARGISNULL(1) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(1)));
	TdRanges *levels[TD_MAX_LEVELS] = {NULL};
	ListCell *cell;

	do
		read_change(rel, words, levels);
	while (td_words_accept(words, ",") || words->next < words->count);

	foreach(cell, td_definition_levels(markers))
	{
		const TdRanges *ranges = levels[foreach_current_index(cell)];
		ListCell *number = list_nth_cell(lfirst_node(FuncExpr, cell)->args, TD_LEVEL_ARG_NUMBER);

		if (ranges && ranges->nranges == 0)
			ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
							errmsg("cannot drop every range of table \"%s\"",
								   RelationGetRelationName(rel))));
		if (ranges)
			lfirst(number) =
				td_ranges_to_call(ranges, linitial(lfirst_node(FuncExpr, number)->args));
	}
	return adopt(rel, markers, orphan_rule(fcinfo, 2));
}
