/*
 * Offers core's planner the probe and the row scan.
 */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "src/catalog/catalog.h"
#include "src/catalog/comparison.h"
#include "src/catalog/placement.h"
#include "src/store/directory.h"
#include "src/planner/planner.h"
#include "src/planner/rowscan.h"
#include "src/planner/rowscan_exec.h"
#include "src/planner/rowscan_keys.h"
#include "src/planner/rowscan_shell.h"

/* In units of cpu_operator_cost. */
#define PROBE_COST 100
#define CONTAINER_TEST_COST 4
#define PACKED_ROW_COST 16

#define MAX_PARAMETERIZATIONS 16

/* A key, and the conditions that gave it. */
typedef struct Match
{
	List *key;
	List *clauses;
	double hashes;
} Match;

static bool row_scans = true;
static set_rel_pathlist_hook_type next_pathlist;

/* The key is NIL unless every column has operands. */
static Match
match_key(const TdTable *table, Index varno, const List *clauses)
{
	Match match = {.hashes = 1};

	for (int place = 0; place < table->nkeys; place++)
	{
		List *best = NIL;
		RestrictInfo *source = NULL;
		ListCell *cell;

		foreach(cell, clauses)
		{
			RestrictInfo *clause = lfirst(cell);
			List *operands = td_keys_match(table, place, varno, clause->clause);

			if (operands != NIL && (best == NIL || td_keys_count(operands) < td_keys_count(best)))
			{
				best = operands;
				source = clause;
			}
		}
		if (best == NIL)
			return (Match){NIL};
		match.key = lappend(match.key, best);
		match.clauses = list_append_unique_ptr(match.clauses, source);
		match.hashes *= td_keys_count(best);
	}
	return match;
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = extract_actual_clauses(clauses, false);
	plan->scan.scanrelid = rel->relid;
	plan->flags = path->flags;
	plan->custom_exprs = copyObject(path->custom_private);
	plan->custom_private =
		list_make2(path->custom_private == NIL ? copyObject(td_planner_fallback_reasons()) : NIL,
				   makeBoolean(root->tuple_fraction <= 0));
	plan->methods =
		path->custom_private != NIL ? &td_rowscan_probe_methods : &td_rowscan_scan_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = "TdextRowScan",
											   .PlanCustomPath = make_plan};

static CustomPath *
make_path(const Path *like)
{
	CustomPath *path = makeNode(CustomPath);

	path->path = *like;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->methods = &path_methods;
	return path;
}

/* Adds a path if the conditions, with those that the outer relations allow, give a key. */
static void
add_probe_path(PlannerInfo *root, RelOptInfo *rel, Relation relation, Relids outer)
{
	const TdTable *table = td_table_get(relation);
	ParamPathInfo *parameters = get_baserel_parampathinfo(root, rel, outer);
	List *clauses =
		list_concat_copy(rel->baserestrictinfo, parameters ? parameters->ppi_clauses : NIL);
	Match match = match_key(table, rel->relid, clauses);
	double containers = rel->tuples / TD_CONTAINER_MAX_ROWS + 1;
	double rows = parameters ? parameters->ppi_rows : rel->rows;
	double found = match.hashes;

	/* A shell's rows cost their transfer, however they are found. */
	Cost row_cost =
		td_placement_is_shell(relation) ? cpu_tuple_cost : PACKED_ROW_COST * cpu_operator_cost;
	CustomPath *path;
	QualCost checks;

	if (match.key == NIL)
		return;
	if (table->unique)
		rows = clamp_row_est(Min(rows, match.hashes));
	else
		found = rel->tuples *
				clauselist_selectivity(root, match.clauses, (int) rel->relid, JOIN_INNER, NULL);
	if (parameters == NULL)
		rel->rows = rows;
	cost_qual_eval(&checks, clauses, root);
	path = make_path(&(Path){.parent = rel,
							 .pathtarget = rel->reltarget,
							 .param_info = parameters,
							 .parallel_safe = rel->consider_parallel,
							 .rows = rows});
	path->path.startup_cost = checks.startup + rel->reltarget->cost.startup;
	if (td_placement_is_shell(relation))
		path->path.startup_cost += td_shellscan_call_cost(relation, match.hashes);
	path->path.total_cost =
		path->path.startup_cost + rows * rel->reltarget->cost.per_tuple +
		match.hashes * (PROBE_COST + containers * CONTAINER_TEST_COST) * cpu_operator_cost +
		found * (row_cost + checks.per_tuple);
	path->custom_private = match.key;
	add_path(rel, &path->path);
}

static bool
is_column(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class, EquivalenceMember *member,
		  void *column)
{
	const Var *var = (const Var *) td_comparison_strip(member->em_expr);

	return IsA(var, Var) && var->varno == (int) rel->relid &&
		   var->varattno == *(const AttrNumber *) column;
}

/* The sets of other relations from which a join can supply one column of the key. */
static List *
suppliers(PlannerInfo *root, RelOptInfo *rel, const TdTable *table, int place)
{
	List *clauses = list_copy(rel->joininfo);
	AttrNumber column = table->keys[place];
	List *found = NIL;
	ListCell *cell;

	if (rel->has_eclass_joins)
		clauses =
			list_concat(clauses, generate_implied_equalities_for_column(
									 root, rel, is_column, &column, rel->lateral_referencers));
	foreach(cell, clauses)
	{
		RestrictInfo *clause = lfirst(cell);

		if (join_clause_is_movable_to(clause, rel) &&
			td_keys_match(table, place, rel->relid, clause->clause) != NIL)
			found =
				lappend(found, bms_del_member(bms_copy(clause->clause_relids), (int) rel->relid));
	}
	return found;
}

static List *
with_set(List *sets, Relids set)
{
	ListCell *cell;

	foreach(cell, sets)
		if (bms_equal(lfirst(cell), set))
			return sets;
	return list_length(sets) < MAX_PARAMETERIZATIONS ? lappend(sets, set) : sets;
}

static void
add_join_probe_paths(PlannerInfo *root, RelOptInfo *rel, Relation relation)
{
	const TdTable *table = td_table_get(relation);
	List *sets = list_make1(rel->lateral_relids);

	for (int place = 0; place < table->nkeys; place++)
	{
		int known = list_length(sets);
		ListCell *cell;

		foreach(cell, suppliers(root, rel, table, place))
			for (int i = 0; i < (place == 0 ? 1 : known); i++)
				sets = with_set(sets, bms_union(list_nth(sets, i), lfirst(cell)));
	}
	for (int i = 1; i < list_length(sets); i++)
		add_probe_path(root, rel, relation, list_nth(sets, i));
}

/* The row scan takes the place of a sequential one, if core has kept that. */
static void
replace_scans(List *paths)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		const Path *sequential = lfirst(cell);
		CustomPath *path;

		if (sequential->pathtype != T_SeqScan)
			continue;
		path = make_path(sequential);
		path->flags |= CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
		lfirst(cell) = path;
	}
}

static bool
is_current_of(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
		if (IsA(lfirst_node(RestrictInfo, cell)->clause, CurrentOfExpr))
			return true;
	return false;
}

static void
add_own_paths(PlannerInfo *root, RelOptInfo *rel, Relation relation)
{
	const TdTable *table = td_table_get(relation);

	if (table->index_kind == TD_INDEX_PRIMARY && enable_indexscan)
	{
		add_probe_path(root, rel, relation, rel->lateral_relids);

		/* Core cannot adapt our key to the partitions of a join's other side. */
		if (rel->reloptkind == RELOPT_BASEREL || !enable_partitionwise_join)
			add_join_probe_paths(root, rel, relation);
	}
	if (table->markers != NIL || td_placement_is_shell(relation) ||
		td_directory_list(relation, SnapshotAny).count > 0)
	{
		replace_scans(rel->pathlist);
		replace_scans(rel->partial_pathlist);
	}
}

static void
add_paths(PlannerInfo *root, RelOptInfo *rel, Index varno, RangeTblEntry *entry)
{
	if (next_pathlist)
		next_pathlist(root, rel, varno, entry);
	if (entry->rtekind != RTE_RELATION || entry->inh || IS_DUMMY_REL(rel) ||
		!td_catalog_is_tdext_oid(entry->relid))
		return;

	Relation relation = table_open(entry->relid, NoLock);

	if (td_placement_is_shell(relation))
		td_shellscan_adjust_paths(rel, relation);
	if (row_scans && !entry->tablesample && !is_current_of(rel))
		add_own_paths(root, rel, relation);
	table_close(relation, NoLock);
}

void
td_rowscan_init(void)
{
	DefineCustomBoolVariable(
		"tdext.enable_row_scan",
		"Lets PostgreSQL's executor probe primary indexes, and skip columns, partitions and containers.",
		"Off leaves it sequential scans and secondary indexes.", &row_scans, true, PGC_USERSET,
		GUC_EXPLAIN, NULL, NULL, NULL);
	RegisterCustomScanMethods(&td_rowscan_probe_methods);
	RegisterCustomScanMethods(&td_rowscan_scan_methods);
	td_shellscan_init();
	next_pathlist = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_paths;
}
