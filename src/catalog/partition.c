/*
 * The levels of a partitioning, their numbering, and the partition of a row.
 *
 * An internal number is 1 plus a mixed-radix number with a digit per level.  A level's ordinary
 * partitions lie on a ring, starting at its rotation, and NO RANGE and UNKNOWN take its highest
 * digits.  So adding or dropping ranges at either end renumbers no stored row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_oper.h"
#include "utils/lsyscache.h"

#include "src/base/errors.h"
#include "src/catalog/catalog.h"
#include "src/catalog/definition.h"
#include "src/catalog/describe.h"
#include "src/catalog/partition.h"

typedef struct LevelState
{
	AttrNumber column; /* the test of a RANGE_N, if it is a plain column */
	ExprState *number; /* otherwise */
} LevelState;

struct TdPartitioner
{
	const TdTable *table;
	TupleDesc desc;
	TupleTableSlot *slot; /* NULL if no level has an expression to evaluate */
	ExprContext *econtext;
	int failed_level;
	LevelState levels[FLEXIBLE_ARRAY_MEMBER];
};

static Expr *
simplified(const Node *expression)
{
	return expression_planner((Expr *) expression);
}

static void
read_case(TdLevel *level, const FuncExpr *call)
{
	const ArrayExpr *conditions = linitial(call->args);
	ListCell *cell;

	if (!IsA(conditions, ArrayExpr) || conditions->multidims || list_length(call->args) != 2)
		return;
	level->kind = TD_LEVEL_CASE;
	level->overflow = td_overflow_parse(td_marker_text(call, 1), "CASE");
	level->ordinary = list_length(conditions->elements);
	foreach(cell, conditions->elements)
		level->conditions = lappend(level->conditions, simplified(lfirst(cell)));
}

TdLevel
td_partition_read_level(const FuncExpr *marker)
{
	TdLevel level = {.kind = TD_LEVEL_COLUMN, .ordinary = 1};

	level.add = td_marker_integer(marker, TD_LEVEL_ARG_ADD);
	level.maximum = td_marker_integer(marker, TD_LEVEL_ARG_MAXIMUM);
	level.folded = (Expr *) td_constant_integer(1);
	if (td_marker_kind(marker) == TD_MARKER_ROW_LEVEL)
	{
		FuncExpr *call = list_nth(marker->args, TD_LEVEL_ARG_NUMBER);
		Expr *source = list_nth(marker->args, TD_LEVEL_ARG_SOURCE);

		level.kind = TD_LEVEL_EXPRESSION;
		level.ordinary = TD_NARROW_PARTITIONS;
		level.rotation = td_marker_integer(marker, TD_LEVEL_ARG_ROTATION);
		level.number = (Expr *) call;
		level.source = IsA(source, Const) ? NULL : source;
		if (IsA(call, FuncExpr) && td_catalog_is_function(call->funcid, "range_n"))
		{
			level.kind = TD_LEVEL_RANGE;
			level.ranges = td_ranges_from_call(call);
			level.overflow = level.ranges->overflow;
			level.ordinary = level.ranges->count;
			level.test = simplified(linitial(call->args));
		}
		else if (IsA(call, FuncExpr) && td_catalog_is_function(call->funcid, "case_n"))
			read_case(&level, call);
		level.folded = simplified((Node *) call);
	}
	level.defined = level.ordinary + td_overflow_count(level.overflow);
	return level;
}

static int64
ring_size(const TdLevel *level)
{
	return level->maximum - td_overflow_count(level->overflow);
}

TdPartitioning *
td_partition_combine(TdLevel *levels, int nlevels)
{
	TdPartitioning *partitioning;

	if (nlevels == 0 || (nlevels == 1 && levels[0].kind == TD_LEVEL_COLUMN))
		return NULL;
	if (nlevels > TD_MAX_LEVELS)
		td_definition_reject("It has too many levels.");
	partitioning = palloc(sizeof(TdPartitioning));
	*partitioning =
		(TdPartitioning){.nlevels = nlevels, .levels = levels, .defined = 1, .maximum = 1};
	for (int i = nlevels - 1; i >= 0; i--)
	{
		TdLevel *level = &levels[i];

		level->stride = partitioning->maximum;
		if (level->defined > level->maximum || level->rotation < 0 ||
			level->rotation >= ring_size(level) ||
			pg_mul_s64_overflow(level->stride, level->maximum, &partitioning->maximum))
			td_definition_reject("Its partitions do not fit their numbers.");
		partitioning->defined *= level->defined;
	}
	partitioning->wide = partitioning->maximum > TD_NARROW_PARTITIONS;
	return partitioning;
}

int64
td_partition_digit(const TdLevel *level, int64 number)
{
	int64 before_wrap = ring_size(level) - level->rotation;

	if (number > level->ordinary)
		return ring_size(level) + (number - level->ordinary - 1);
	return number <= before_wrap ? level->rotation + number - 1 : number - before_wrap - 1;
}

int64
td_partition_number(const TdLevel *level, int64 digit)
{
	if (digit >= ring_size(level))
		return level->ordinary + (digit - ring_size(level)) + 1;
	if (digit >= level->rotation)
		return digit - level->rotation + 1;
	return digit + (ring_size(level) - level->rotation) + 1;
}

int64
td_partition_external(const TdTable *table, int64 internal)
{
	int64 external = 1;

	if (table->partitioning == NULL)
		return table->column_level == 0 ? 0 : 1;
	for (int i = 0; i < table->partitioning->nlevels; i++)
	{
		const TdLevel *level = &table->partitioning->levels[i];
		int64 digit = (internal - 1) / level->stride % level->maximum;

		external += (td_partition_number(level, digit) - 1) * level->stride;
	}
	return external;
}

static Expr *
arithmetic(char *symbol, Expr *left, Expr *right)
{
	List *name = list_make2(makeString("pg_catalog"), makeString(symbol));
	Expr *result = make_opclause(LookupOperName(NULL, name, INT8OID, INT8OID, false, -1), INT8OID,
								 false, left, right, InvalidOid, InvalidOid);

	set_opfuncid((OpExpr *) result);
	return result;
}

Expr *
td_partition_expression(const TdTable *table, int level)
{
	const TdPartitioning *partitioning = table->partitioning;
	Expr *sum = NULL;

	if (partitioning == NULL)
		return (Expr *) td_constant_integer(table->column_level != 0 && level <= 1);
	if (level > partitioning->nlevels)
		return (Expr *) td_constant_integer(0);
	if (level > 0)
		return partitioning->levels[level - 1].folded;
	for (int i = partitioning->nlevels - 1; i >= 0; i--)
	{
		const TdLevel *part = &partitioning->levels[i];
		Expr *term = part->folded;

		if (sum != NULL && part->kind == TD_LEVEL_COLUMN)
			continue;
		if (sum != NULL)
		{
			term = arithmetic("-", term, (Expr *) td_constant_integer(1));
			term = arithmetic("*", term, (Expr *) td_constant_integer(part->stride));
			term = arithmetic("+", term, sum);
		}
		sum = term;
	}
	return sum;
}

static Node *
rebind_vars(Node *node, void *like)
{
	if (node != NULL && IsA(node, Var))
	{
		const Var *column = (const Var *) node;
		Var *copy = copyObject((Var *) like);

		copy->varattno = copy->varattnosyn = column->varattno;
		copy->varnosyn = copy->varno;
		copy->vartype = column->vartype;
		copy->vartypmod = column->vartypmod;
		copy->varcollid = column->varcollid;
		return (Node *) copy;
	}
	return expression_tree_mutator(node, rebind_vars, like);
}

Expr *
td_partition_rebind(const Expr *expression, const Var *like)
{
	return (Expr *) rebind_vars(copyObject((Node *) expression), (void *) like);
}

TdPartitioner *
td_partition_begin(const TdTable *table, TupleDesc desc)
{
	const TdPartitioning *partitioning = table->partitioning;
	TdPartitioner *partitioner;

	if (partitioning == NULL)
		return NULL;
	partitioner =
		palloc0(offsetof(TdPartitioner, levels) + partitioning->nlevels * sizeof(LevelState));
	partitioner->table = table;
	partitioner->desc = CreateTupleDescCopy(desc);
	for (int i = 0; i < partitioning->nlevels; i++)
	{
		const TdLevel *level = &partitioning->levels[i];

		/* Comparing strings may detoast them, so it needs the expression's memory. */
		if (level->kind == TD_LEVEL_RANGE && IsA(level->test, Var) && !level->ranges->compare)
			partitioner->levels[i].column = ((const Var *) level->test)->varattno;
		else if (level->kind != TD_LEVEL_COLUMN)
			partitioner->levels[i].number = ExecInitExpr(level->folded, NULL);
		if (partitioner->levels[i].number && partitioner->slot == NULL)
		{
			partitioner->slot = MakeSingleTupleTableSlot(partitioner->desc, &TTSOpsVirtual);
			ExecStoreAllNullTuple(partitioner->slot);
			partitioner->econtext = CreateStandaloneExprContext();
			partitioner->econtext->ecxt_scantuple = partitioner->slot;
		}
	}
	return partitioner;
}

static void
fill_slot(TdPartitioner *partitioner, const Datum *values, const bool *nulls)
{
	int column = -1;

	ResetExprContext(partitioner->econtext);
	while ((column = bms_next_member(partitioner->table->placement_columns, column)) >= 0)
	{
		partitioner->slot->tts_values[column - 1] = values[column - 1];
		partitioner->slot->tts_isnull[column - 1] = nulls[column - 1];
	}
}

int64
td_partition_try_row(TdPartitioner *partitioner, const Datum *values, const bool *nulls)
{
	const TdPartitioning *partitioning;
	int64 internal = 1;

	if (partitioner == NULL)
		return 0;
	if (partitioner->slot)
		fill_slot(partitioner, values, nulls);
	partitioning = partitioner->table->partitioning;
	for (int i = 0; i < partitioning->nlevels; i++)
	{
		const TdLevel *level = &partitioning->levels[i];
		const LevelState *state = &partitioner->levels[i];
		int64 number = 1;

		if (state->column)
			number = td_ranges_number(level->ranges, values[state->column - 1],
									  nulls[state->column - 1]);
		else if (state->number)
		{
			bool isnull;
			Datum result = ExecEvalExprSwitchContext(state->number, partitioner->econtext, &isnull);

			number = isnull ? 0 : DatumGetInt64(result);
		}
		if (number < 1 || number > level->defined)
		{
			partitioner->failed_level = i;
			return -1;
		}
		internal += td_partition_digit(level, number) * level->stride;
	}
	return internal;
}

static void
report_no_partition(const TdPartitioner *partitioner, const Datum *values, const bool *nulls)
{
	const TdTable *table = partitioner->table;
	const TdLevel *level = &table->partitioning->levels[partitioner->failed_level];
	List *columns = NIL;
	char *shown;
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) level->number, 0))
		columns = list_append_unique_int(columns, lfirst_node(Var, cell)->varattno);
	shown = td_describe_values(table->relid, partitioner->desc, columns, values, nulls);
	ereport(ERROR,
			(errcode(ERRCODE_CHECK_VIOLATION),
			 errmsg("row fits no partition of table \"%s\"", table->name),
			 shown ? td_errnumber_detail(5728, "Failing row has %s.", shown) : td_errnumber(5728)));
}

int64
td_partition_of_row(TdPartitioner *partitioner, const Datum *values, const bool *nulls)
{
	int64 internal = td_partition_try_row(partitioner, values, nulls);

	if (unlikely(internal < 0))
		report_no_partition(partitioner, values, nulls);
	return internal;
}
