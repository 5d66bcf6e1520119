/*
 * The types of the columns that pass through a step.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "src/step/columns.h"

static List *
pick_columns(List *columns, List *positions)
{
	List *picked = NIL;
	ListCell *cell;

	foreach(cell, positions)
		picked = lappend(picked, list_nth(columns, lfirst_int(cell) - 1));
	return picked;
}

/* For several lists of expressions, which need not agree on type modifiers. */
static List *
common_columns(List *rows)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, rows != NIL ? linitial(rows) : NIL)
		columns = lappend(columns, makeNullConst(exprType(lfirst(cell)), -1, InvalidOid));
	return columns;
}

static List *
spool_columns(const TdSpool *spool)
{
	List *keys = NIL;
	ListCell *cell;

	if (td_step_is(spool, TdWindowSpool))
		return list_concat_copy(spool->inputs, ((const TdWindowSpool *) spool)->functions);
	if (!td_step_is(spool, TdGroupSpool))
		return spool->inputs;
	foreach(cell, ((const TdGroupSpool *) spool)->keys)
		keys = lappend(keys, ((TdHashKey *) lfirst(cell))->expr);
	return list_concat(keys, ((const TdGroupSpool *) spool)->aggregates);
}

static List *
columns_after(const TdPlan *plan, const TdNode *node, List *input)
{
	switch (node->kind)
	{
		case TD_TdTableScan:
			return pick_columns(((TdTableScan *) node)->columns, ((TdTableScan *) node)->outputs);
		case TD_TdSpoolScan:
			return spool_columns(td_step_spool(plan, ((TdSpoolScan *) node)->spool));
		case TD_TdValues:
			return common_columns(((TdValues *) node)->rows);
		case TD_TdFeed:
			return ((TdFeed *) node)->columns;
		case TD_TdProject:
			return ((TdProject *) node)->exprs;
		case TD_TdExpand:
			return common_columns(((TdExpand *) node)->projections);
		case TD_TdNumber:
			return lappend(list_copy(input), makeNullConst(INT8OID, -1, InvalidOid));
		case TD_TdProbe:
			input = list_concat_copy(input, td_step_spool(plan, ((TdProbe *) node)->spool)->inputs);
			return pick_columns(lappend(input, makeBoolConst(false, true)),
								((TdProbe *) node)->outputs);
		default:
			return input;
	}
}

List *
td_step_columns(const TdPlan *plan, const TdStep *step, int operators)
{
	List *columns = columns_after(plan, step->source, NIL);

	for (int i = 0; i < operators; i++)
		columns = columns_after(plan, list_nth(step->operators, i), columns);
	return columns;
}
