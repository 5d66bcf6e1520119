/*
 * Binding range table entries: tables, subqueries, CTEs, VALUES, and feeds for everything else.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xlog.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "partitioning/partdesc.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "src/catalog/catalog.h"
#include "src/catalog/placement.h"
#include "src/compat/planner.h"
#include "src/planner/bind.h"
#include "src/planner/exprs.h"
#include "src/planner/fragment.h"
#include "src/planner/tables.h"

#define MAX_PARTITIONS 128

/* A subquery or CTE that has been bound to a shared tree. */
typedef struct Repeatable
{
	Query *query;
	List *ctes; /* those outside the query that it reads */
	TdShared *shared;
} Repeatable;

/* What a Query needs from the levels around it. */
typedef struct Reach
{
	TdScope *scope; /* level 1, seen from the Query */
	int depth;
	bool correlated;
	List *ctes;
	List *cte_entries; /* the RangeTblEntry of each */
	List *cte_depths;
} Reach;

static CommonTableExpr *
find_cte(const TdScope *owner, const char *name)
{
	ListCell *cell;

	foreach(cell, owner->query->cteList)
	{
		if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename, name) == 0)
			return lfirst(cell);
	}
	elog(ERROR, "could not find CTE \"%s\"", name);
}

static bool
reach_walker(Node *node, void *context)
{
	Reach *reach = context;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		reach->correlated |= (int) ((Var *) node)->varlevelsup > reach->depth;
	else if (IsA(node, Aggref))
		reach->correlated |= (int) ((Aggref *) node)->agglevelsup > reach->depth;
	else if (IsA(node, RangeTblEntry))
	{
		RangeTblEntry *rte = (RangeTblEntry *) node;
		int levels = (int) rte->ctelevelsup - reach->depth;

		if (rte->rtekind != RTE_CTE || levels <= 0)
			return false;
		reach->correlated |= rte->self_reference;
		reach->ctes =
			lappend(reach->ctes, find_cte(td_scope_up(reach->scope, levels - 1), rte->ctename));
		reach->cte_entries = lappend(reach->cte_entries, rte);
		reach->cte_depths = lappend_int(reach->cte_depths, reach->depth);
		return false;
	}
	else if (IsA(node, Query))
	{
		reach->depth++;
		query_tree_walker((Query *) node, reach_walker, reach, QTW_EXAMINE_RTES_BEFORE);
		reach->depth--;
		return false;
	}
	return expression_tree_walker(node, reach_walker, reach);
}

static Reach
measure_reach(TdScope *scope, Query *query)
{
	Reach reach = {.scope = scope, .depth = -1};

	reach_walker((Node *) query, &reach);
	return reach;
}

/* How many levels `owner` is above `scope`; -1 if it is not above it. */
static int
levels_outside(const TdScope *owner, const TdScope *scope)
{
	for (int levels = 0; scope != NULL; scope = scope->parent, levels++)
	{
		if (scope == owner)
			return levels;
	}
	return -1;
}

/*
 * A feed becomes a CTE of the replaced query, whose own CTEs stay with it.  Returns false unless
 * all that the feed refers to is in sight from there.  It arrives as if it were a subquery of
 * `scope`.
 */
static bool
relocate_feed(TdScope *scope, Query *feed)
{
	Reach reach = measure_reach(scope, feed);
	ListCell *entry, *depth;

	forboth(entry, reach.cte_entries, depth, reach.cte_depths)
	{
		RangeTblEntry *rte = lfirst(entry);
		TdScope *owner = td_scope_up(scope, (int) rte->ctelevelsup - lfirst_int(depth) - 1);
		int levels = levels_outside(owner, scope->planning->replaced);

		if (levels < 0)
			return false;
		rte->ctelevelsup = lfirst_int(depth) + 1 + levels;
	}
	return !reach.correlated;
}

static int
add_origin_column(TdPlanning *planning, TdRel *scan, const RangeTblEntry *rte, const Var *var,
				  char *name)
{
	int number = td_tree_add_column(planning, var->vartype, var->vartypmod, var->varcollid, name);
	TdTreeColumn *column = td_tree_column(planning, number);

	column->alias = rte->eref->aliasname;
	column->origin = scan->origin;
	column->attno = var->varattno;
	scan->columns = lappend_int(scan->columns, number);
	return number;
}

/* Has core read one entry of the scope's query, or an entry made up for a subquery (index 0). */
static TdBound
bind_feed(TdScope *scope, RangeTblEntry *original, int index, const char *reason)
{
	TdPlanning *planning = scope->planning;
	Query *feed = td_fragment_new_query();
	RangeTblEntry *rte = td_compat_copy_rte(feed, scope->query, copyObject(original));
	TdBound bound = {td_rel_make(TD_REL_SCAN, NULL)};
	List *security = rte->securityQuals;
	List *names, *vars;
	ListCell *name, *var;

	rte->securityQuals = NIL;
	IncrementVarSublevelsUp_rtable(feed->rtable, 1, 0);
	if (security != NIL)
	{
		IncrementVarSublevelsUp((Node *) security, 1, 1);
		ChangeVarNodes((Node *) security, index, 1, 0);
		rte->securityQuals = security;
		feed->hasSubLinks = checkExprHasSubLink((Node *) security);
	}
	feed->hasSubLinks |= rte->rtekind != RTE_SUBQUERY && scope->query->hasSubLinks;
	if (!relocate_feed(scope, feed))
		td_refuse(planning, "%s", reason);
	planning->notes = list_append_unique(planning->notes, makeString(pstrdup(reason)));

	bound.rel->origin = palloc0(sizeof(TdOrigin));
	bound.rel->origin->feed = feed;
	expandRTE(rte, 1, 0, TD_COMPAT_EXPAND_DEFAULTS, true, &names, &vars);
	forboth(name, names, var, vars)
	{
		Expr *expr = NULL;

		if (IsA(lfirst(var), Var))
			expr = td_tree_var(planning, add_origin_column(planning, bound.rel, rte, lfirst(var),
														   strVal(lfirst(name))));
		bound.exprs = lappend(bound.exprs, expr);
	}
	return bound;
}

/* The expressions follow the attributes of `shape`, which is the table or an ancestor of it. */
static TdBound
bind_scan(TdScope *scope, const RangeTblEntry *rte, Relation table, TupleDesc shape)
{
	TdPlanning *planning = scope->planning;
	TdBound bound = {td_rel_make(TD_REL_SCAN, NULL)};

	bound.rel->origin = palloc0(sizeof(TdOrigin));
	bound.rel->origin->relid = RelationGetRelid(table);
	bound.rel->origin->is_tdext = td_catalog_is_tdext(table);
	bound.rel->origin->is_shell = td_placement_is_shell(table);
	if (bound.rel->origin->is_shell)
		planning->nodes = Max(planning->nodes, td_placement_get(table, NULL).layout->nslices);
	for (int i = 0; i < shape->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(shape, i);
		char *name = pstrdup(NameStr(attribute->attname));
		Expr *expr = NULL;

		if (!attribute->attisdropped)
		{
			AttrNumber attno = shape == RelationGetDescr(table) ? attribute->attnum
																: attnameAttNum(table, name, false);
			Var *var = makeVar(1, attno, attribute->atttypid, attribute->atttypmod,
							   attribute->attcollation, 0);
			int column = add_origin_column(planning, bound.rel, rte, var, name);

			td_tree_column(planning, column)->not_null = td_compat_is_not_null(table, attno);
			expr = td_tree_var(planning, column);
		}
		bound.exprs = lappend(bound.exprs, expr);
	}

	Var *ctid = makeVar(1, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0);

	bound.ctid = td_tree_var(planning, add_origin_column(planning, bound.rel, rte, ctid, "ctid"));
	return bound;
}

static bool
is_scannable(Relation table)
{
	char kind = table->rd_rel->relkind;

	if ((kind != RELKIND_RELATION && kind != RELKIND_MATVIEW) || !RelationIsPopulated(table) ||
		RELATION_IS_OTHER_TEMP(table) || (!RelationIsPermanent(table) && RecoveryInProgress()))
		return false;
	return td_catalog_is_tdext(table) || table->rd_rel->relam == HEAP_TABLE_AM_OID;
}

/*
 * The leaves of a partitioned table, locked; NIL unless they are few and all tdext tables.  Core
 * prunes a long list of partitions faster than scans of them would find nothing.
 */
static List *
scannable_partitions(TdPlanning *planning, const RangeTblEntry *rte, Relation parent)
{
	List *leaves = NIL;
	ListCell *cell;

	if (!td_tables_involve_tdext(rte->relid, RELKIND_PARTITIONED_TABLE) ||
		RelationGetPartitionDesc(parent, true)->nparts > MAX_PARTITIONS)
		return NIL;
	foreach(cell, find_all_inheritors(rte->relid, rte->rellockmode, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		bool scannable = is_scannable(table) && td_catalog_is_tdext(table);
		RangeTblEntry *lock = makeNode(RangeTblEntry);

		lock->rtekind = RTE_RELATION;
		lock->relid = lfirst_oid(cell);
		lock->relkind = table->rd_rel->relkind;
		lock->rellockmode = rte->rellockmode;
		lock->eref = rte->eref;
		planning->checks->rtable = lappend(planning->checks->rtable, lock);
		table_close(table, NoLock);
		if (scannable)
			leaves = lappend_oid(leaves, lock->relid);
		else if (lock->relkind != RELKIND_PARTITIONED_TABLE)
			return NIL;
	}
	return list_length(leaves) <= MAX_PARTITIONS ? leaves : NIL;
}

static TdBound
bind_partitions(TdScope *scope, const RangeTblEntry *rte, List *tables, TupleDesc shape)
{
	List *branches = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		TdBound *branch = palloc(sizeof(TdBound));

		*branch = bind_scan(scope, rte, table, shape);
		branches = lappend(branches, branch);
		table_close(table, NoLock);
	}
	return td_bind_union(scope->planning, branches, NIL);
}

/* Each level of row security is tested before anything above it that could leak. */
static TdRel *
bind_security(TdScope *scope, const RangeTblEntry *rte, TdRel *rel)
{
	ListCell *cell;

	foreach(cell, rte->securityQuals)
		rel = td_rel_make(TD_REL_BARRIER, td_bind_where(scope, rel, lfirst(cell)));
	return rel;
}

static TdBound
bind_table(TdScope *scope, RangeTblEntry *rte, int index)
{
	Relation table = table_open(rte->relid, NoLock);
	bool plain = rte->tablesample == NULL && !td_compat_has_virtual_columns(table);
	bool is_parent = rte->inh && has_subclass(rte->relid);
	List *leaves = NIL;
	TdBound bound = {0};

	if (plain && is_parent && rte->relkind == RELKIND_PARTITIONED_TABLE)
		leaves = scannable_partitions(scope->planning, rte, table);
	if (leaves != NIL)
		bound = bind_partitions(scope, rte, leaves, RelationGetDescr(table));
	else if (plain && !is_parent && is_scannable(table))
		bound = bind_scan(scope, rte, table, RelationGetDescr(table));
	table_close(table, NoLock);
	if (bound.rel == NULL)
		return bind_feed(scope, rte, index,
						 psprintf("steps cannot scan %s", get_rel_name(rte->relid)));
	scope->entries[index - 1] = bound.exprs;
	scope->ctids[index - 1] = bound.ctid;
	bound.rel = bind_security(scope, rte, bound.rel);
	return bound;
}

static TdBound
read_shared(TdPlanning *planning, TdShared *shared)
{
	TdRel *reader = td_shared_read(planning, shared);

	return (TdBound){reader, td_tree_vars(planning, reader->columns)};
}

static bool
same_pointers(const List *first, const List *second)
{
	return list_length(first) == list_length(second) && list_difference_ptr(first, second) == NIL;
}

/* Binds a query so that all equal ones share its tree.  A tree with one reader is put back later.
 */
static TdBound
bind_repeatable(TdPlanning *planning, TdScope *parent, Query *query)
{
	Reach reach = measure_reach(parent, query);
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, planning->repeatable)
	{
		Repeatable *known = lfirst(cell);

		if (known->query == query || (!reach.correlated && same_pointers(known->ctes, reach.ctes) &&
									  equal(known->query, query)))
			return read_shared(planning, known->shared);
	}

	TdBound bound = td_bind_query(planning, parent, query);

	if (planning->refusal != NULL || reach.correlated || td_rel_is_correlated(bound.rel))
		return bound;
	foreach(cell, bound.exprs)
		columns = lappend_int(columns, td_rel_compute(planning, &bound.rel, lfirst(cell)));

	Repeatable *repeatable = palloc(sizeof(Repeatable));

	*repeatable = (Repeatable){query, reach.ctes, td_shared_add(planning, bound.rel, columns)};
	planning->repeatable = lappend(planning->repeatable, repeatable);
	return read_shared(planning, repeatable->shared);
}

/* Whether it gives few rows for much work, so that a spool of them is cheaper than a second run. */
static bool
condenses(const Query *query)
{
	return query->hasAggs || query->groupClause || query->distinctClause || query->hasWindowFuncs ||
		   (query->setOperations && !castNode(SetOperationStmt, query->setOperations)->all);
}

/* Binds the query of an entry, and failing that has core feed the entry. */
static TdBound
bind_or_feed(TdScope *scope, RangeTblEntry *rte, TdScope *parent, Query *query, bool share)
{
	TdPlanning *planning = scope->planning;
	const char *earlier = planning->refusal;
	int notes = list_length(planning->notes);
	TdBound bound =
		share ? bind_repeatable(planning, parent, query) : td_bind_query(planning, parent, query);
	const char *reason = planning->refusal;

	if (reason == earlier)
		return bound;
	planning->refusal = NULL;
	planning->notes = list_truncate(planning->notes, notes);
	return bind_feed(scope, rte, 0, reason);
}

TdBound
td_bind_subquery(TdScope *scope, Query *query, bool may_share)
{
	return bind_or_feed(scope, td_fragment_subquery_entry(query, "subquery"), scope, query,
						may_share && condenses(query));
}

/* Whether running it again is as cheap as reading a spool of it. */
static bool
is_plain_scan(const Query *query)
{
	return !condenses(query) && !query->hasSubLinks && query->limitCount == NULL &&
		   query->limitOffset == NULL && list_length(query->rtable) == 1 &&
		   linitial_node(RangeTblEntry, query->rtable)->rtekind == RTE_RELATION;
}

static TdBound
bind_cte(TdScope *scope, RangeTblEntry *rte)
{
	TdScope *owner = td_scope_up(scope, (int) rte->ctelevelsup);
	CommonTableExpr *cte = find_cte(owner, rte->ctename);
	Query *query = castNode(Query, cte->ctequery);

	if (cte->cterecursive || query->commandType != CMD_SELECT)
		return bind_feed(scope, rte, 0, psprintf("%s is recursive or changes rows", cte->ctename));

	bool share = cte->cterefcount > 1 && cte->ctematerialized != CTEMaterializeNever &&
				 !is_plain_scan(query);
	TdBound bound = bind_or_feed(scope, rte, owner, query, share);

	if (cte->ctematerialized == CTEMaterializeAlways ||
		(cte->cterefcount > 1 && cte->ctematerialized == CTEMaterializeDefault && !share))
		bound.rel = td_rel_make(TD_REL_BARRIER, bound.rel);
	return bound;
}

static TdBound
bind_values(TdScope *scope, const RangeTblEntry *rte)
{
	TdPlanning *planning = scope->planning;
	TdRel *values = td_rel_make(TD_REL_VALUES, NULL);
	ListCell *row, *cell;

	for (int i = 0; i < list_length(rte->coltypes); i++)
		values->columns = lappend_int(values->columns,
									  td_tree_add_column(planning, list_nth_oid(rte->coltypes, i),
														 list_nth_int(rte->coltypmods, i),
														 list_nth_oid(rte->colcollations, i),
														 strVal(list_nth(rte->eref->colnames, i))));
	foreach(row, rte->values_lists)
	{
		List *exprs = NIL;

		foreach(cell, (List *) lfirst(row))
			exprs = lappend(exprs, td_bind_expr(scope, lfirst(cell)));
		values->exprs = lappend(values->exprs, exprs);
	}
	return (TdBound){values, td_tree_vars(planning, values->columns)};
}

TdBound
td_bind_entry(TdScope *scope, int index)
{
	RangeTblEntry *rte = list_nth(scope->query->rtable, index - 1);
	TdRel **saved_input = scope->input;
	TdBound bound;

	scope->input = NULL;
	if (rte->rtekind == RTE_RELATION)
		bound = bind_table(scope, rte, index);
	else if (rte->rtekind == RTE_CTE)
		bound = bind_cte(scope, rte);
	else if (rte->rtekind == RTE_VALUES)
		bound = bind_values(scope, rte);
	else if (rte->rtekind == RTE_SUBQUERY)
	{
		bound = bind_or_feed(scope, rte, scope, rte->subquery, condenses(rte->subquery));
		if (rte->security_barrier)
			bound.rel = td_rel_make(TD_REL_BARRIER, bound.rel);
	}
	else
		bound = bind_feed(scope, rte, index,
						  psprintf("%s is a function or a transition table", rte->eref->aliasname));
	scope->input = saved_input;
	return bound;
}
