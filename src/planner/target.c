/*
 * Finding the rows of a set-based UPDATE, DELETE or MERGE with steps.
 *
 * The steps only take the place of the scan of the target table.  Core still joins the rows that
 * they find, and tests their conditions again after a concurrent update, so isolation is core's.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "src/catalog/catalog.h"
#include "src/compat/planner.h"
#include "src/planner/carve.h"
#include "src/planner/eligible.h"
#include "src/planner/target.h"

/* The columns that core's plan needs of the table; false if it needs more than columns. */
static bool
find_attributes(Query *query, FromExpr *from, List **attributes)
{
	RangeTblEntry *rte = rt_fetch(query->resultRelation, query->rtable);
	List *exprs = list_make3(query->targetList, from, rte->securityQuals);
	ListCell *cell;

	foreach(cell, pull_vars_of_level((Node *) exprs, 0))
	{
		const Var *var = lfirst(cell);

		if (var->varno != query->resultRelation)
			continue;
		if (var->varattno <= 0)
			return false;
		*attributes = list_append_unique_int(*attributes, var->varattno);
	}
	return true;
}

static void
select_attribute(Query *rows, const Query *query, AttrNumber attno)
{
	Oid type = TIDOID, collation = InvalidOid;
	int32 typmod = -1;

	if (attno > 0)
		get_atttypetypmodcoll(rt_fetch(query->resultRelation, query->rtable)->relid, attno, &type,
							  &typmod, &collation);

	Var *var = makeVar(query->resultRelation, attno, type, typmod, collation, 0);
	AttrNumber position = (AttrNumber) (list_length(rows->targetList) + 1);

	rows->targetList =
		lappend(rows->targetList, makeTargetEntry((Expr *) var, position, NULL, false));
}

SortGroupClause *
td_target_group_clause(TargetEntry *entry)
{
	SortGroupClause *clause = makeNode(SortGroupClause);

	get_sort_group_operators(((Var *) entry->expr)->vartype, false, false, false, &clause->sortop,
							 &clause->eqop, NULL, &clause->hashable);
	clause->tleSortGroupRef = entry->ressortgroupref = entry->resno;
	return clause;
}

static TdVerdict
try_rows(TdStatement *statement, TdScope *scope, FromExpr *from, const TdTarget *target)
{
	Query *query = scope->query;
	Query *rows = td_fragment_new_query();
	ListCell *cell;

	rows->rtable = query->rtable;
	rows->jointree = from;
	rows->hasSubLinks = query->hasSubLinks;
	td_compat_take_permissions(rows, query);
	rows = copyObject(rows);
	select_attribute(rows, query, SelfItemPointerAttributeNumber);
	foreach(cell, target->attributes)
		select_attribute(rows, query, (AttrNumber) lfirst_int(cell));
	/* A join may find a row many times. */
	foreach(cell, list_length(from->fromlist) > 1 ? rows->targetList : NIL)
		rows->distinctClause = lappend(rows->distinctClause, td_target_group_clause(lfirst(cell)));
	/* Rows that lie together are changed much faster together. */
	rows->sortClause = list_truncate(list_copy(rows->distinctClause), 1);
	td_carve_move_down(rows);

	TdVerdict verdict = td_fragment_replace(statement, rows, scope, false);

	if (verdict != TD_VERDICT_REPLACED)
		return verdict;

	TdFragment *fragment = llast(statement->fragments);

	fragment->target = palloc(sizeof(TdTarget));
	*fragment->target = *target;

	query->cteList = lappend(query->cteList, td_fragment_subplan(rows, pstrdup("target rows")));
	return verdict;
}

static RangeTblRef *
target_item(const Query *query)
{
	RangeTblRef *table = makeNode(RangeTblRef);

	table->rtindex = query->resultRelation;
	return table;
}

/* The join that gives the rows to change; NULL if any row of the table may be one. */
static FromExpr *
changed_rows(const Query *query)
{
	if (query->commandType != CMD_MERGE)
		return query->jointree->quals ? query->jointree : NULL;

	Node *condition = td_compat_merge_condition(query);

	if (condition == NULL)
		return NULL;
	return makeFromExpr(lcons(target_item(query), list_copy(query->jointree->fromlist)), condition);
}

/* The table alone, with the conditions on it that the engine can test. */
static FromExpr *
own_conditions(const Query *query, Node *condition)
{
	List *quals = NIL;
	ListCell *cell, *var;

	foreach(cell, make_ands_implicit((Expr *) condition))
	{
		bool own = td_eligible_obstacle(lfirst(cell)) == NULL && !checkExprHasSubLink(lfirst(cell));

		foreach(var, pull_vars_of_level(lfirst(cell), 0))
			own &= lfirst_node(Var, var)->varno == query->resultRelation;
		if (own)
			quals = lappend(quals, lfirst(cell));
	}
	return quals ? makeFromExpr(list_make1(target_item(query)), (Node *) make_ands_explicit(quals))
				 : NULL;
}

void
td_target_plan(TdStatement *statement, TdScope *scope)
{
	Query *query = scope->query;
	RangeTblEntry *rte = rt_fetch(query->resultRelation, query->rtable);
	TdTarget target = {.exact = true};
	FromExpr *from = changed_rows(query);

	if (from == NULL || !td_catalog_is_tdext_oid(rte->relid) ||
		(rte->inh && has_subclass(rte->relid)) || !find_attributes(query, from, &target.attributes))
		return;

	/* What is volatile must not be evaluated a second time. */
	if (td_eligible_obstacle(from->quals) == NULL && !contain_volatile_functions((Node *) query) &&
		!query->hasModifyingCTE && try_rows(statement, scope, from, &target) != TD_VERDICT_REFUSED)
		return;

	from = own_conditions(query, from->quals);
	target.exact = false;
	if (from != NULL && !contain_volatile_functions((Node *) rte->securityQuals))
		try_rows(statement, scope, from, &target);
}
