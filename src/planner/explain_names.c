/*
 * Writing the expressions of a step plan as SQL.  A computed column is written as its definition,
 * and core's deparser sees each other column as a table of its own.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/ruleutils.h"

#include "src/planner/explain.h"
#include "src/planner/explain_names.h"

/* Definitions within definitions are abridged past this depth, as they can double at each. */
#define MAX_DEFINITION_DEPTH 6

struct TdNames
{
	List *labels;
	bool qualify;
	int depth;
	PlannedStmt *statement; /* its range table has an entry for each name in the expression */
	List *table_names;
};

typedef struct Labelling
{
	const TdPlanning *planning;
	List *labels;
} Labelling;

static Node *label_mutator(Node *node, void *context);

static Node *
definition_mutator(Node *node, void *context)
{
	const Labelling *labelling = context;

	if (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
	{
		Param *param = copyObject((Param *) node);

		param->paramid =
			((TdShared *) list_nth(labelling->planning->shared, param->paramid - 1))->spool;
		return (Node *) param;
	}
	if (node != NULL && IsA(node, Var))
		return label_mutator(node, context);
	return expression_tree_mutator(node, definition_mutator, context);
}

static Node *
label_mutator(Node *node, void *context)
{
	Labelling *labelling = context;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, label_mutator, context);

	const TdTreeColumn *column = td_tree_column(labelling->planning, ((Var *) node)->varno);
	ListCell *label = list_nth_cell(labelling->labels, ((Var *) node)->varno - 1);

	if (lfirst(label) == NULL && column->definition != NULL)
		lfirst(label) = definition_mutator((Node *) column->definition, context);
	else if (lfirst(label) == NULL)
		lfirst(label) =
			makeAlias(column->alias ? column->alias : "", list_make1(makeString(column->name)));
	return node;
}

List *
td_explain_labels(const TdPlanning *planning, const TdPlan *plan)
{
	Labelling labelling = {planning, NIL};

	for (int i = 0; i < list_length(planning->columns); i++)
		labelling.labels = lappend(labelling.labels, NULL);
	td_step_mutate(&plan->base, label_mutator, &labelling);
	return labelling.labels;
}

TdNames *
td_names_create(List *labels, bool qualify)
{
	TdNames *names = palloc0(sizeof(TdNames));

	names->labels = labels;
	names->qualify = qualify;
	return names;
}

static Node *
named_var(TdNames *names, const Node *like, char *table, char *column)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = RTE_VALUES;
	rte->eref = makeAlias("column", list_make1(makeString(column)));
	names->statement->rtable = lappend(names->statement->rtable, rte);
	names->table_names = lappend(names->table_names, table && *table ? table : NULL);
	return (Node *) makeVar(list_length(names->table_names), 1, exprType(like), exprTypmod(like),
							exprCollation(like), 0);
}

static Node *display_mutator(Node *node, void *context);

static Node *
display_var(TdNames *names, const Var *var)
{
	/* The distribution pass does not name the computed columns that it merely passes on. */
	if (var->varno == 0)
		return named_var(names, (const Node *) var, NULL, psprintf("column_%d", var->varattno));

	Node *label = list_nth(names->labels, var->varno - 1);

	if (IsA(label, Alias))
		return named_var(names, (const Node *) var, ((Alias *) label)->aliasname,
						 strVal(linitial(((Alias *) label)->colnames)));
	if (IsA(label, Var))
		return display_var(names, (Var *) label);
	if (names->depth == MAX_DEFINITION_DEPTH)
		return named_var(names, (const Node *) var, NULL, psprintf("value_%d", var->varno));
	names->depth++;
	label = display_mutator(label, names);
	names->depth--;
	return label;
}

static Node *
display_mutator(Node *node, void *context)
{
	TdNames *names = context;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
		return display_var(names, (Var *) node);
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		return named_var(names, node, NULL, psprintf("spool_%d", ((Param *) node)->paramid));
	if (IsA(node, Aggref) && DO_AGGSPLIT_COMBINE(((Aggref *) node)->aggsplit))
	{
		/* The second half of an aggregate is shown as the whole. */
		const Var *state = linitial(((Aggref *) node)->aggdirectargs);
		Aggref *whole =
			(Aggref *) display_mutator(list_nth(names->labels, state->varno - 1), names);

		whole->aggsplit = AGGSPLIT_SIMPLE;
		return (Node *) whole;
	}
	if (IsA(node, WindowFunc))
	{
		/* Core would look for the window in a plan of its own. */
		const WindowFunc *function = (WindowFunc *) node;

		node =
			(Node *) makeFuncExpr(function->winfnoid, function->wintype, function->args,
								  function->wincollid, function->inputcollid, COERCE_EXPLICIT_CALL);
	}
	return expression_tree_mutator(node, display_mutator, context);
}

char *
td_names_expr(TdNames *names, Expr *expr)
{
	names->statement = makeNode(PlannedStmt);
	names->table_names = NIL;

	Node *display = display_mutator((Node *) expr, names);

	return deparse_expression(display,
							  deparse_context_for_plan_tree(names->statement, names->table_names),
							  names->qualify, false);
}

const char *
td_names_alias(const TdNames *names, const TdTableScan *scan)
{
	if (scan->columns == NIL)
		return NULL;
	return list_nth_node(Alias, names->labels, linitial_node(Var, scan->columns)->varno - 1)
		->aliasname;
}
