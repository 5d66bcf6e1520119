/*
 * Computing the correlated subqueries of an UPDATE's SET clause for all rows at once.
 *
 * Steps compute a subquery for each distinct value of the columns that it takes from the table, and
 * core joins the table to the results.  The subquery itself stays for a row that finds no partner:
 * one with a NULL there, or one that another session has changed meanwhile.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/typcache.h"

#include "src/compat/planner.h"
#include "src/planner/carve.h"
#include "src/planner/eligible.h"
#include "src/planner/exprs.h"
#include "src/planner/target.h"

typedef struct Update
{
	TdStatement *statement;
	TdScope *scope;
	Query *rows; /* its table and WHERE clause, before any join is added */
	int ctes;	 /* how many it was written with */
} Update;

static Oid
equality_of(const Var *var)
{
	return lookup_type_cache(var->vartype, TYPECACHE_EQ_OPR)->eq_opr;
}

/* The table's columns in a subquery; NIL unless equal values of them give it equal results. */
static List *
find_keys(SubLink *sublink)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, pull_vars_of_level((Node *) sublink, 0))
	{
		const Var *var = lfirst(cell);

		if (!IsA(var, Var) || var->varattno <= 0 ||
			!td_type_equal_is_identical(var->vartype, var->vartypmod, var->varcollid) ||
			!td_equality_hashes(equality_of(var), var->vartype))
			return NIL;
		keys = list_append_unique(keys, makeVar(var->varno, var->varattno, var->vartype,
												var->vartypmod, var->varcollid, 0));
	}
	return keys;
}

/* SELECT keys, subquery FROM table WHERE ... GROUP BY keys */
static Query *
select_values(const Update *update, const List *keys, SubLink *sublink)
{
	Query *values = copyObject(update->rows);
	ListCell *cell;

	foreach(cell, lappend(list_copy(keys), sublink))
	{
		AttrNumber position = (AttrNumber) (foreach_current_index(cell) + 1);
		TargetEntry *entry = makeTargetEntry(copyObject(lfirst(cell)), position, NULL, false);

		values->targetList = lappend(values->targetList, entry);
		if (position <= list_length(keys))
			values->groupClause = lappend(values->groupClause, td_target_group_clause(entry));
	}
	td_carve_move_down(values);
	return values;
}

/* Makes the values a CTE, so that no plan of core's computes them twice.  Returns its columns. */
static List *
add_values(const Update *update, Query *values)
{
	Query *query = update->scope->query;
	char *name = psprintf("subquery values %d", list_length(query->rtable));
	RangeTblEntry *rte = td_fragment_subquery_entry(values, name);
	List *columns = NIL;
	ListCell *cell;

	query->cteList =
		list_insert_nth(query->cteList, update->ctes, td_fragment_subplan(values, name));
	query->rtable = lappend(query->rtable, rte);
	rte->rtekind = RTE_CTE;
	rte->subquery = NULL;
	rte->ctename = name;
	foreach(cell, values->targetList)
	{
		Var *var = makeVarFromTargetEntry(list_length(query->rtable), lfirst(cell));

		rte->coltypes = lappend_oid(rte->coltypes, var->vartype);
		rte->coltypmods = lappend_int(rte->coltypmods, var->vartypmod);
		rte->colcollations = lappend_oid(rte->colcollations, var->varcollid);
		columns = lappend(columns, var);
	}
	return columns;
}

/* Left-joins the query's one FROM item to its last range table entry; returns the join's index. */
static int
join_values(Query *query, const List *keys, const List *columns)
{
	JoinExpr *join = makeNode(JoinExpr);
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	RangeTblRef *values = makeNode(RangeTblRef);
	List *quals = NIL;
	ListCell *key, *column;

	forboth(key, keys, column, columns)
	{
		Var *var = lfirst(key);

		quals =
			lappend(quals, make_opclause(equality_of(var), BOOLOID, false, (Expr *) var,
										 copyObject(lfirst(column)), InvalidOid, var->varcollid));
	}
	values->rtindex = list_length(query->rtable);
	rte->rtekind = RTE_JOIN;
	rte->jointype = join->jointype = JOIN_LEFT;
	rte->eref = makeAlias("unnamed_join", NIL);
	query->rtable = lappend(query->rtable, rte);
	join->rtindex = list_length(query->rtable);
	join->larg = linitial(query->jointree->fromlist);
	join->rarg = (Node *) values;
	join->quals = (Node *) make_ands_explicit(quals);
	query->jointree->fromlist = list_make1(join);
	return join->rtindex;
}

static Node *
replace_subquery(const Update *update, SubLink *sublink)
{
	List *keys = find_keys(sublink);
	Query *values = select_values(update, keys, sublink);

	if (keys == NIL ||
		td_fragment_replace(update->statement, values, update->scope, false) != TD_VERDICT_REPLACED)
		return (Node *) sublink;

	List *columns = add_values(update, values);
	int join = join_values(update->scope->query, keys, columns);

	td_compat_add_nulling(linitial(columns), join);
	td_compat_add_nulling(llast(columns), join);
	return (Node *) td_make_case(td_make_null_test(linitial(columns), IS_NOT_NULL), llast(columns),
								 (Expr *) sublink);
}

/* Goes only where every row goes. */
static Node *
assignment_mutator(Node *node, void *update)
{
	if (node == NULL || IsA(node, CaseExpr) || IsA(node, BoolExpr) || IsA(node, RowCompareExpr))
		return node;
	if (IsA(node, SubLink))
		return ((SubLink *) node)->subLinkType == EXPR_SUBLINK
				   ? replace_subquery(update, (SubLink *) node)
				   : node;
	if (!IsA(node, CoalesceExpr))
		return expression_tree_mutator(node, assignment_mutator, update);

	ListCell *first = list_head(((CoalesceExpr *) node)->args);

	lfirst(first) = assignment_mutator(lfirst(first), update);
	return node;
}

void
td_target_plan_values(TdStatement *statement, TdScope *scope, int ctes)
{
	Query *query = scope->query;
	Update update = {statement, scope, td_fragment_new_query(), ctes};

	if (query->commandType != CMD_UPDATE || !query->hasSubLinks || query->hasModifyingCTE ||
		td_eligible_obstacle(query->jointree->quals) != NULL ||
		contain_volatile_functions((Node *) query))
		return;
	update.rows->rtable = list_copy(query->rtable);
	update.rows->jointree = makeFromExpr(query->jointree->fromlist, query->jointree->quals);
	update.rows->hasSubLinks = true;
	td_compat_take_permissions(update.rows, query);
	query->targetList = (List *) assignment_mutator((Node *) query->targetList, &update);
}
