/*
 * Planning one fragment: the passes in their order, and the shell that core sees in its place.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planmain.h"

#include "src/compat/planner.h"
#include "src/planner/aggregates.h"
#include "src/planner/explain.h"
#include "src/planner/exprs.h"
#include "src/planner/fragment.h"
#include "src/planner/passes.h"

Query *
td_fragment_new_query(void)
{
	Query *query = makeNode(Query);
	RangeTblRef *reference = makeNode(RangeTblRef);

	reference->rtindex = 1;
	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(list_make1(reference), NULL);
	return query;
}

RangeTblEntry *
td_fragment_subquery_entry(Query *query, const char *name)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	List *names = NIL;
	ListCell *cell;

	foreach(cell, query->targetList)
	{
		TargetEntry *entry = lfirst(cell);

		if (!entry->resjunk)
			names =
				lappend(names, makeString(entry->resname ? entry->resname : pstrdup("?column?")));
	}
	rte->rtekind = RTE_SUBQUERY;
	rte->subquery = query;
	rte->eref = makeAlias(name, names);
	rte->inFromCl = true;
	return rte;
}

PlannerInfo *
td_fragment_new_root(void)
{
	PlannerInfo *root = makeNode(PlannerInfo);

	root->glob = makeNode(PlannerGlobal);
	root->parse = td_fragment_new_query();
	root->query_level = 1;
	root->planner_cxt = CurrentMemoryContext;
	root->wt_param_id = -1;
	return root;
}

void
td_statement_note(TdStatement *statement, const char *reason)
{
	statement->reasons = list_append_unique(statement->reasons, makeString(pstrdup(reason)));
}

/* No SQL text can make a constant of type internal, so the mark cannot be forged. */
TdFragment *
td_fragment_of(const RangeTblEntry *rte)
{
	if (rte->rtekind != RTE_VALUES || linitial(rte->values_lists) == NIL)
		return NULL;

	const Const *mark = linitial(linitial(rte->values_lists));

	if (!IsA(mark, Const) || mark->consttype != INTERNALOID || mark->constisnull)
		return NULL;
	return (TdFragment *) DatumGetPointer(mark->constvalue);
}

TdFragment *
td_fragment_in(const Query *query)
{
	return query->rtable ? td_fragment_of(llast(query->rtable)) : NULL;
}

List *
td_fragment_params(const RangeTblEntry *rte)
{
	return list_copy_tail(linitial(rte->values_lists), 1);
}

/* A constant of the select list stays in the shell.  Its type may be one that no column has. */
static bool
stays_in_shell(const TargetEntry *entry)
{
	return IsA(entry->expr, Const) ||
		   (IsA(entry->expr, Param) && exprType((Node *) entry->expr) == UNKNOWNOID);
}

static void
drop_shell_outputs(TdPlanning *planning, const Query *query)
{
	List *outputs = NIL;
	ListCell *output, *entry;

	forboth(output, planning->outputs, entry, query->targetList)
	{
		if (!stays_in_shell(lfirst(entry)))
			outputs = lappend_int(outputs, lfirst_int(output));
	}
	planning->outputs = outputs;
}

/* Two rows, since core would replace the columns of a single one by its expressions. */
static RangeTblEntry *
make_marked_entry(TdFragment *fragment, List *params)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	List *row = lcons(makeConst(INTERNALOID, -1, InvalidOid, sizeof(Datum),
								PointerGetDatum(fragment), false, true),
					  params);

	rte->rtekind = RTE_VALUES;
	rte->values_lists = list_make2(row, copyObject(row));
	rte->eref = makeAlias("steps", NIL);
	rte->inFromCl = true;
	return rte;
}

static List *
make_shell_targets(const Query *query, RangeTblEntry *rte, int index)
{
	List *targets = NIL;
	ListCell *cell;

	foreach(cell, query->targetList)
	{
		TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));
		Node *expr = (Node *) entry->expr;

		if (entry->resjunk)
			break;
		entry->ressortgroupref = 0;
		targets = lappend(targets, entry);
		if (stays_in_shell(entry))
			continue;
		rte->coltypes = lappend_oid(rte->coltypes, exprType(expr));
		rte->coltypmods = lappend_int(rte->coltypmods, exprTypmod(expr));
		rte->colcollations = lappend_oid(rte->colcollations, exprCollation(expr));
		rte->eref->colnames = lappend(
			rte->eref->colnames, makeString(entry->resname ? entry->resname : pstrdup("?column?")));
		entry->expr = (Expr *) makeVar(index, (AttrNumber) list_length(rte->coltypes),
									   exprType(expr), exprTypmod(expr), exprCollation(expr), 0);
	}
	return targets;
}

CommonTableExpr *
td_fragment_subplan(Query *query, char *name)
{
	CommonTableExpr *cte = makeNode(CommonTableExpr);

	cte->ctename = name;
	cte->ctequery = (Node *) query;
	cte->ctematerialized = CTEMaterializeAlways;
	cte->cterefcount = 1;
	cte->location = -1;
	return cte;
}

/* The entries of the relations come along unreferenced, so that core locks and checks them. */
static void
become_shell(Query *query, TdFragment *fragment, const TdPlanning *planning)
{
	Query *shell = planning->checks;
	RangeTblEntry *rte = make_marked_entry(fragment, planning->params);
	ListCell *cell;

	shell->rtable = lappend(shell->rtable, rte);
	linitial_node(RangeTblRef, shell->jointree->fromlist)->rtindex = list_length(shell->rtable);
	shell->targetList = make_shell_targets(query, rte, list_length(shell->rtable));
	shell->cteList = list_copy(query->cteList);
	foreach(cell, fragment->feeds)
		shell->cteList =
			lappend(shell->cteList,
					td_fragment_subplan(lfirst(cell),
										psprintf("feed %d", foreach_current_index(cell) + 1)));

	/* OFFSET 0 keeps core from merging the shell into a query around it. */
	if (query != fragment->statement->top)
		shell->limitOffset = (Node *) td_make_bigint(0);
	shell->querySource = query->querySource;
	shell->queryId = query->queryId;
	shell->canSetTag = query->canSetTag;
	shell->hasRecursive = query->hasRecursive;
	shell->hasModifyingCTE = query->hasModifyingCTE;
	shell->hasRowSecurity = query->hasRowSecurity;
	shell->stmt_location = query->stmt_location;
	shell->stmt_len = query->stmt_len;
	*query = *shell;
}

static TdPlanning *
bind(TdStatement *statement, Query *query, TdScope *outside)
{
	TdPlanning *planning = palloc0(sizeof(TdPlanning));

	planning->bound_params = statement->bound_params;
	planning->root = statement->root;
	planning->checks = td_fragment_new_query();
	td_bind(planning, query, outside);
	return planning;
}

static void
apply_to_all(TdPlanning *planning, TdRel *(*pass)(TdPlanning *, TdRel *) )
{
	ListCell *cell;

	foreach(cell, planning->shared)
	{
		TdShared *shared = lfirst(cell);

		if (shared->used && planning->refusal == NULL)
			shared->rel = pass(planning, shared->rel);
	}
	if (planning->refusal == NULL)
		planning->top = pass(planning, planning->top);
}

static TdVerdict
simplify(TdStatement *statement, TdPlanning *planning)
{
	if (planning->refusal != NULL)
		return TD_VERDICT_REFUSED;
	td_prune(planning);
	if (!td_lookup_scans_tdext(planning))
		return TD_VERDICT_NO_TABLE;
	td_pushdown(planning);
	td_prune(planning);

	const char *reason = td_lookup_is_faster(planning);

	if (reason == NULL)
		return TD_VERDICT_REPLACED;
	td_statement_note(statement, reason);
	return TD_VERDICT_CORE_FASTER;
}

static TdFragment *
make_fragment(TdStatement *statement, TdPlanning *planning)
{
	TdFragment *fragment = palloc0(sizeof(TdFragment));
	ListCell *cell;

	apply_to_all(planning, td_aggregates_rewrite);
	if (planning->refusal != NULL)
		return NULL;
	td_prune(planning);
	apply_to_all(planning, td_order_joins);
	td_prune(planning);
	apply_to_all(planning, td_preaggregate);
	if (planning->regrouped)
	{
		td_prune(planning);
		apply_to_all(planning, td_order_joins);
		td_prune(planning);
	}

	fragment->statement = statement;
	fragment->plan = td_lower(planning, &fragment->feeds);
	fragment->labels = td_explain_labels(planning, fragment->plan);
	fragment->functions = planning->functions;
	fragment->cost = planning->top->fixed_cost + planning->top->stream_cost;
	foreach(cell, planning->functions)
		record_plan_function_dependency(statement->root, lfirst_oid(cell));
	return planning->refusal ? NULL : fragment;
}

TdVerdict
td_fragment_replace(TdStatement *statement, Query *query, TdScope *outside, bool partial)
{
	TdPlanning *planning = bind(statement, query, outside);

	drop_shell_outputs(planning, query);

	TdVerdict verdict = simplify(statement, planning);
	TdFragment *fragment =
		verdict == TD_VERDICT_REPLACED ? make_fragment(statement, planning) : NULL;

	if (planning->refusal != NULL)
	{
		td_statement_note(statement, planning->refusal);
		return TD_VERDICT_REFUSED;
	}
	if (fragment == NULL)
		return verdict;
	statement->reasons = list_concat_unique(statement->reasons, planning->notes);
	statement->fragments = lappend(statement->fragments, fragment);
	fragment->plan->partial = partial;
	become_shell(query, fragment, planning);
	return verdict;
}

bool
td_fragment_core_is_faster(TdStatement *statement, Query *query, TdScope *outside)
{
	Query *rows = td_fragment_new_query();

	rows->rtable = query->rtable;
	rows->jointree = query->jointree;
	rows->cteList = query->cteList;
	rows->hasSubLinks = query->hasSubLinks;
	td_compat_take_permissions(rows, query);
	return simplify(statement, bind(statement, rows, outside)) == TD_VERDICT_CORE_FASTER;
}
