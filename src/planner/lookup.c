/*
 * Recognising the queries that core's executor answers faster than steps, which always scan: those
 * that indexes answer from a few rows, and those that are almost all about heap tables.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "src/catalog/catalog.h"
#include "src/catalog/table.h"
#include "src/planner/estimate.h"
#include "src/planner/exprs.h"
#include "src/planner/passes.h"

/* Fetching a row through an index takes as long as scanning this many. */
#define ROWS_PER_FETCH 300
#define ALWAYS_FEW_ROWS 100
#define SMALL_TABLE_ROWS 1000
#define FEW_PROBES 10
#define FEW_PROBED_ROWS 10000
#define ROWS_PER_CONTAINER 60000

/* A nested loop into a distributed table calls a node for each outer row. */
#define ROWS_PER_CALL 20000
#define ALWAYS_FEW_CALLS 20

/* Heap tables outweigh tdext tables when they are this large, and this many times larger. */
#define LARGE_HEAP_ROWS 100000
#define NEGLIGIBLE_RATIO 100

typedef struct Access
{
	const TdRel *scan;
	double rows;  /* that core would fetch; 0 until a way is found */
	double loops; /* the outer rows of that way */
} Access;

typedef struct Survey
{
	TdPlanning *planning;
	List *accesses;
	List *equalities; /* TdEquality, from joins */
} Survey;

static void
survey_tree(Survey *survey, const TdRel *rel)
{
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == TD_REL_SCAN && rel->origin->feed == NULL)
	{
		Access *access = palloc0(sizeof(Access));

		access->scan = rel;
		survey->accesses = lappend(survey->accesses, access);
	}
	foreach(cell, rel->kind == TD_REL_JOIN ? rel->quals : NIL)
	{
		TdEquality *equality = palloc(sizeof(TdEquality));

		if (td_equality_parse(lfirst(cell), equality))
			survey->equalities = lappend(survey->equalities, equality);
	}
	foreach(cell, td_rel_inputs(rel))
		survey_tree(survey, lfirst(cell));
}

static Survey
survey_all(const TdPlanning *planning)
{
	Survey survey = {unconstify(TdPlanning *, planning)};
	ListCell *cell;

	survey_tree(&survey, planning->top);
	foreach(cell, planning->shared)
	{
		if (((TdShared *) lfirst(cell))->used)
			survey_tree(&survey, ((TdShared *) lfirst(cell))->rel);
	}
	return survey;
}

bool
td_lookup_scans_tdext(const TdPlanning *planning)
{
	ListCell *cell;

	foreach(cell, survey_all(planning).accesses)
	{
		if (((Access *) lfirst(cell))->scan->origin->is_tdext)
			return true;
	}
	return false;
}

/* The attribute of the table that an expression is, or 0. */
static AttrNumber
attribute_of(const TdPlanning *planning, Expr *expr, const TdOrigin *table)
{
	TdOrigin *origin;
	Expr *local = (Expr *) td_estimate_in_table_terms(planning, (Node *) expr, &origin);

	if (local == NULL || origin != table || !IsA(td_expr_strip(local), Var))
		return 0;
	return Max(0, ((Var *) td_expr_strip(local))->varattno);
}

/* The attribute that a qual compares with values, or 0. */
static AttrNumber
compared_attribute(const TdPlanning *planning, Expr *qual, const TdOrigin *table, Oid *opno)
{
	List *args = NIL;

	if (IsA(qual, OpExpr))
	{
		args = ((OpExpr *) qual)->args;
		*opno = ((OpExpr *) qual)->opno;
	}
	else if (IsA(qual, ScalarArrayOpExpr) && ((ScalarArrayOpExpr *) qual)->useOr)
	{
		args = ((ScalarArrayOpExpr *) qual)->args;
		*opno = ((ScalarArrayOpExpr *) qual)->opno;
	}
	if (list_length(args) != 2 ||
		contain_var_clause(linitial(args)) == contain_var_clause(lsecond(args)))
		return 0;
	return attribute_of(planning,
						contain_var_clause(linitial(args)) ? linitial(args) : lsecond(args), table);
}

static const TdTable *
definition_of(Oid relid)
{
	Relation relation = table_open(relid, NoLock);
	const TdTable *table = td_table_get(relation);

	table_close(relation, NoLock);
	return table;
}

static Bitmapset *
primary_index_of(Oid relid)
{
	const TdTable *table = td_catalog_is_tdext_oid(relid) ? definition_of(relid) : NULL;
	Bitmapset *keys = NULL;

	for (int i = 0; table != NULL && table->index_kind == TD_INDEX_PRIMARY && i < table->nkeys; i++)
		keys = bms_add_member(keys, table->keys[i]);
	return keys;
}

bool
td_lookup_fixes_primary_index(const RangeTblEntry *rte, Node *condition)
{
	Bitmapset *keys =
		rte->rtekind == RTE_RELATION && condition ? primary_index_of(rte->relid) : NULL;
	ListCell *cell;

	if (keys == NULL)
		return false;
	foreach(cell, make_ands_implicit((Expr *) condition))
	{
		const OpExpr *qual = lfirst(cell);

		if (!IsA(qual, OpExpr) || list_length(qual->args) != 2 ||
			!(IsA(lsecond(qual->args), Const) || IsA(lsecond(qual->args), Param)))
			continue;

		const Var *var = (Var *) td_expr_strip(linitial(qual->args));

		if (IsA(var, Var) && var->varattno > 0 && op_hashjoinable(qual->opno, var->vartype))
			keys = bms_del_member(keys, var->varattno);
	}
	return bms_is_empty(keys);
}

/* In fetches.  Where rows are partitioned, a key may be in any container. */
static double
probe_cost(TdOrigin *origin)
{
	if (definition_of(origin->relid)->partitioning == NULL)
		return 1;
	return Max(1, td_statistics_rows(origin) / ROWS_PER_CONTAINER);
}

static List *
usable_indexes(TdOrigin *origin)
{
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, td_statistics_table(origin)->indexlist)
	{
		if (lfirst_node(IndexOptInfo, cell)->indpred == NIL)
			indexes = lappend(indexes, lfirst(cell));
	}
	return indexes;
}

static double
selected_rows(const TdPlanning *planning, TdOrigin *origin, List *quals)
{
	TdOrigin *same;
	List *local = (List *) td_estimate_in_table_terms(planning, (Node *) quals, &same);

	return clamp_row_est(td_statistics_rows(origin) * td_statistics_selectivity(origin, local));
}

static int
count_values(const Expr *qual)
{
	const Const *list =
		IsA(qual, ScalarArrayOpExpr) ? lsecond(((const ScalarArrayOpExpr *) qual)->args) : NULL;

	if (list == NULL || !IsA(list, Const) || list->constisnull)
		return 1;

	ArrayType *array = DatumGetArrayTypeP(list->constvalue);

	return ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
}

/* The quals that fix the primary index, with their number of probes; NIL if they allow none. */
static List *
probing_quals(const TdPlanning *planning, const TdRel *scan, double *probes)
{
	Bitmapset *keys = primary_index_of(scan->origin->relid);
	Bitmapset *fixed = NULL;
	List *quals = NIL;
	ListCell *cell;

	*probes = 1;
	foreach(cell, keys ? scan->quals : NIL)
	{
		Oid opno;
		AttrNumber attno = compared_attribute(planning, lfirst(cell), scan->origin, &opno);

		if (attno != 0 && bms_is_member(attno, keys) && get_mergejoin_opfamilies(opno) != NIL)
		{
			fixed = bms_add_member(fixed, attno);
			quals = lappend(quals, lfirst(cell));
			*probes *= count_values(lfirst(cell));
		}
	}
	return bms_equal(fixed, keys) ? quals : NIL;
}

/* The rows that a probe of the primary index fetches, or 0 if the quals allow none. */
static double
probed_rows(const TdPlanning *planning, const TdRel *scan)
{
	double probes;
	List *quals = probing_quals(planning, scan, &probes);

	if (quals == NIL)
		return 0;

	/* The rows of one hash lie together, so they cost far less than a fetch each. */
	double rows = selected_rows(planning, scan->origin, quals);

	if (rows > FEW_PROBED_ROWS)
		return rows / 2;
	return probes > FEW_PROBES ? probes * probe_cost(scan->origin) : Min(rows, FEW_PROBES);
}

static bool
index_serves(const TdPlanning *planning, const IndexOptInfo *index, Expr *qual, TdOrigin *origin)
{
	Oid opno;
	AttrNumber attno = compared_attribute(planning, qual, origin, &opno);

	if (attno != 0)
		return attno == index->indexkeys[0] && op_in_opfamily(opno, index->opfamily[0]);
	if (index->indexkeys[0] != 0 || !IsA(qual, OpExpr))
		return false;

	Node *operand =
		td_estimate_in_table_terms(planning, linitial(((OpExpr *) qual)->args), &origin);

	return equal(operand, linitial(index->indexprs)) &&
		   op_in_opfamily(((OpExpr *) qual)->opno, index->opfamily[0]);
}

/* The fewest rows that an index finds by the scan's own quals, or 0 if none applies. */
static double
rows_by_constants(const TdPlanning *planning, const TdRel *scan)
{
	double fewest = probed_rows(planning, scan);
	ListCell *index, *cell;

	foreach(index, scan->quals ? usable_indexes(scan->origin) : NIL)
	{
		List *quals = NIL;

		foreach(cell, scan->quals)
		{
			if (index_serves(planning, lfirst(index), lfirst(cell), scan->origin))
				quals = lappend(quals, lfirst(cell));
		}
		if (quals == NIL)
			continue;

		double rows = selected_rows(planning, scan->origin, quals);

		fewest = fewest > 0 ? Min(fewest, rows) : rows;
	}
	return fewest;
}

/* How many rows have been fetched from the table that an expression reads; 0 if none yet. */
static double
rows_at_hand(const Survey *survey, Expr *expr)
{
	TdOrigin *origin;
	ListCell *cell;

	if (td_estimate_in_table_terms(survey->planning, (Node *) expr, &origin) == NULL)
		return 0;
	foreach(cell, survey->accesses)
	{
		if (((Access *) lfirst(cell))->scan->origin == origin)
			return ((Access *) lfirst(cell))->rows;
	}
	return 0;
}

/* The rows that a nested loop fetches by index for the rows already at hand, or 0. */
static double
rows_by_joins(const Survey *survey, Access *access)
{
	TdOrigin *origin = access->scan->origin;
	Bitmapset *keys = primary_index_of(origin->relid);
	Bitmapset *fixed = NULL;
	double rows = 0, probes = 0;
	ListCell *cell;

	foreach(cell, survey->equalities)
	{
		const TdEquality *equality = lfirst(cell);
		bool on_left = attribute_of(survey->planning, equality->left, origin) != 0;
		Expr *own = on_left ? equality->left : equality->right;
		AttrNumber attno = attribute_of(survey->planning, own, origin);
		double outer = attno ? rows_at_hand(survey, on_left ? equality->right : equality->left) : 0;

		if (outer == 0)
			continue;

		double distinct = td_estimate_domain(survey->planning, own).distinct;
		double found = outer * (distinct > 0 ? Max(1, td_statistics_rows(origin) / distinct) : 1);

		fixed = bms_add_member(fixed, attno);
		rows = rows > 0 ? Min(rows, found) : found;
		probes = Max(probes, outer);
	}
	access->loops = probes;
	if (keys != NULL && bms_is_subset(keys, fixed))
		return Max(rows, probes * probe_cost(origin));
	foreach(cell, fixed ? usable_indexes(origin) : NIL)
	{
		if (bms_is_member(Max(0, lfirst_node(IndexOptInfo, cell)->indexkeys[0]), fixed))
			return rows;
	}
	return 0;
}

static bool
indexes_reach_all(const Survey *survey)
{
	double fetched = 0, scanned = 0, calls = 0;
	bool progress = false;
	ListCell *cell;

	foreach(cell, survey->accesses)
	{
		Access *access = lfirst(cell);

		access->rows = rows_by_constants(survey->planning, access->scan);
		progress |= access->rows > 0;
	}
	if (!progress)
		return false;
	while (progress)
	{
		progress = false;
		foreach(cell, survey->accesses)
		{
			Access *access = lfirst(cell);

			if (access->rows > 0)
				continue;
			access->rows = rows_by_joins(survey, access);
			progress |= access->rows > 0;
		}
	}
	foreach(cell, survey->accesses)
	{
		const Access *access = lfirst(cell);
		double rows = td_statistics_rows(access->scan->origin);

		if (access->rows == 0 && rows > SMALL_TABLE_ROWS)
			return false;
		fetched += access->rows;
		scanned += rows;
		calls += access->scan->origin->is_shell ? access->loops : 0;
	}
	return fetched <= Max(ALWAYS_FEW_ROWS, scanned / ROWS_PER_FETCH) &&
		   calls <= Max(ALWAYS_FEW_CALLS, scanned / ROWS_PER_CALL);
}

static bool
btree_starts_with(const TdPlanning *planning, TdOrigin *origin, Expr *expr)
{
	AttrNumber attno = attribute_of(planning, expr, origin);
	ListCell *cell;

	foreach(cell, attno ? usable_indexes(origin) : NIL)
	{
		const IndexOptInfo *index = lfirst(cell);

		if (index->relam == BTREE_AM_OID && index->indexkeys[0] == attno)
			return true;
	}
	return false;
}

/* The first few rows in the order of a btree, or its least and greatest values. */
static bool
btree_end_suffices(const TdPlanning *planning)
{
	const TdRel *rel = planning->top;
	ListCell *cell;

	while (rel->kind == TD_REL_PROJECT)
		rel = rel->left;

	const TdRel *scan = rel->left;

	if (scan == NULL || scan->kind != TD_REL_SCAN || scan->origin->feed != NULL)
		return false;

	double few = td_statistics_rows(scan->origin) * td_estimate_selectivity(planning, scan->quals) /
				 ROWS_PER_FETCH;

	if (rel->kind == TD_REL_SORT && rel->order != NIL && rel->count != NULL)
		return (!IsA(rel->count, Const) ||
				(double) DatumGetInt64(((Const *) rel->count)->constvalue) < few) &&
			   btree_starts_with(
				   planning, scan->origin,
				   td_tree_var(planning, ((TdSortKey *) linitial(rel->order))->column));
	if (rel->kind != TD_REL_GROUP || rel->keys != NIL || rel->exprs == NIL || few < 1)
		return false;
	foreach(cell, rel->exprs)
	{
		const Aggref *aggregate = lfirst(cell);
		const char *name = get_func_name(aggregate->aggfnoid);

		if ((strcmp(name, "min") != 0 && strcmp(name, "max") != 0) || aggregate->args == NIL ||
			aggregate->aggfilter != NULL ||
			!btree_starts_with(planning, scan->origin,
							   linitial_node(TargetEntry, aggregate->args)->expr))
			return false;
	}
	return true;
}

static bool
heap_outweighs_tdext(const Survey *survey)
{
	double heap = 0, tdext = 0;
	ListCell *cell;

	foreach(cell, survey->accesses)
	{
		TdOrigin *origin = ((Access *) lfirst(cell))->scan->origin;

		*(origin->is_tdext ? &tdext : &heap) += td_statistics_rows(origin);
	}
	return heap >= LARGE_HEAP_ROWS && heap > tdext * NEGLIGIBLE_RATIO;
}

const char *
td_lookup_is_faster(TdPlanning *planning)
{
	Survey survey = survey_all(planning);
	ListCell *cell;

	foreach(cell, survey.accesses)
	{
		const TdRel *scan = ((Access *) lfirst(cell))->scan;
		double probes;

		scan->origin->unsampled = scan->origin->is_shell &&
								  probing_quals(planning, scan, &probes) != NIL &&
								  probes <= FEW_PROBES;
	}
	if (heap_outweighs_tdext(&survey))
		return "nearly all rows come from heap tables";
	if (indexes_reach_all(&survey) || btree_end_suffices(planning))
		return "an index finds the few rows";
	return NULL;
}
