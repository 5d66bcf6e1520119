/*
 * Binding turns a rewritten Query into a logical tree.  Subqueries are pulled up as it goes: a
 * query binds to a tree and, for each output, an expression over the tree's columns.
 */
#ifndef TD_PLANNER_BIND_H
#define TD_PLANNER_BIND_H

#include "src/planner/tree.h"

typedef struct TdBound
{
	TdRel *rel;
	List *exprs;
	Expr *ctid; /* of a scanned table */
} TdBound;

/* One level of Query. */
typedef struct TdScope
{
	TdPlanning *planning; /* NULL for a level that core runs, around the query being replaced */
	struct TdScope *parent;
	Query *query;

	List **entries; /* by range table index - 1: an expression for each attribute */

	Expr **ctids; /* likewise, for a table that is scanned on its own */

	/* Where the joins of subqueries go.  The ON clause of an outer join has two places. */
	TdRel **input;
	TdRel **other_input;
	List *guards; /* conditions that hold whenever the expression being bound is evaluated */
	bool in_condition;

	/* Above grouping and windows: parts of the Query, and the columns that hold their values. */
	bool grouped;
	List *computed;
	List *computed_values;
} TdScope;

/* Which results of a boolean expression must be told apart. */
typedef enum TdTruth
{
	TD_TRUTH_EXACT,
	TD_TRUTH_NULL_AS_FALSE,
	TD_TRUTH_NULL_AS_TRUE
} TdTruth;

/* bind_query.c.  Sets planning->top and outputs, or refusal.  The query is not changed. */
extern void td_bind(TdPlanning *planning, Query *query, TdScope *outside);
extern TdBound td_bind_query(TdPlanning *planning, TdScope *parent, Query *query);
extern TdScope *td_scope_up(TdScope *scope, int levels);

/* Notes that part of the Query now has a value, for td_bind_expr() to find. */
extern void td_scope_remember(TdScope *scope, Node *part, Expr *value);

/* bind_from.c */
extern TdRel *td_bind_from(TdScope *scope, Node *item);
extern TdRel *td_bind_where(TdScope *scope, TdRel *input, Node *condition);

/* bind_source.c.  A subquery that the engine cannot take is fed to it, if it can be. */
extern TdBound td_bind_entry(TdScope *scope, int index);
extern TdBound td_bind_subquery(TdScope *scope, Query *query, bool may_share);

/* bind_expr.c.  The results are folded and checked against the allow-list. */
extern Expr *td_bind_expr(TdScope *scope, Node *expr);
extern List *td_bind_condition(TdScope *scope, Node *condition);

/* Binds an expression that may not depend on any row. */
extern Expr *td_bind_constant(TdScope *scope, Node *expr);

/* bind_sublink.c.  `test` is bound but for its PARAM_SUBLINKs. */
extern Expr *td_bind_sublink(TdScope *scope, const SubLink *sublink, Expr *test, TdTruth truth);

/* bind_group.c.  These replace *scope->input. */
extern void td_bind_grouping(TdScope *scope);
extern void td_bind_windows(TdScope *scope);
extern TdSortKey *td_bind_group_key(TdScope *scope, TdRel **rel, Expr *expr,
									const SortGroupClause *clause);

/* bind_percentile.c.  The aggregate's value above `group`, or NULL if it is no plain percentile. */
extern Expr *td_bind_percentile(TdScope *scope, TdRel *group, const Aggref *aggregate);

/* bind_setop.c */
extern TdBound td_bind_set_operation(TdScope *scope, Node *node);
extern TdBound td_bind_union(TdPlanning *planning, List *branches, List *columns);

#endif
