/*
 * Taking a tree of joins apart, and estimating the join of any set of its leaves.  An estimate
 * depends on the set alone, not on the order in which it is joined.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"

#include "src/planner/joingraph.h"
#include "src/planner/passes.h"

typedef struct Collector
{
	TdJoinGraph *graph;
	int joins;
	List *quals;
} Collector;

bool
td_join_graph_absorbs(const TdRel *rel)
{
	if (rel->kind == TD_REL_FILTER)
		return td_join_graph_absorbs(rel->left);
	return rel->kind == TD_REL_JOIN && rel->join != TD_JOIN_FULL && rel->join != TD_JOIN_SINGLE;
}

static void
collect(Collector *collector, TdRel *rel)
{
	TdJoinGraph *graph = collector->graph;

	if (!td_join_graph_absorbs(rel) || collector->joins == TD_MAX_JOIN_LEAVES - 1)
	{
		graph->leaves[graph->count++].rel = rel;
		return;
	}
	collector->joins += rel->kind == TD_REL_JOIN;
	collect(collector, rel->left);
	if (rel->kind == TD_REL_JOIN && rel->join != TD_JOIN_INNER)
	{
		graph->dependent |= TD_LEAF(graph->count);
		graph->leaves[graph->count++] = (TdLeaf){.rel = rel->right, .join = rel};
		return;
	}
	if (rel->kind == TD_REL_JOIN)
		collect(collector, rel->right);
	collector->quals = list_concat(collector->quals, rel->quals);
}

static TdLeafSet
leaves_of(const TdJoinGraph *graph, void *expr)
{
	Bitmapset *columns = td_expr_columns(expr);
	TdLeafSet set = 0;

	for (int i = 0; i < graph->count; i++)
	{
		if (bms_overlap(columns, graph->leaves[i].columns))
			set |= TD_LEAF(i);
	}
	return set;
}

/* The one independent leaf that an expression is computed from, or -1. */
static int
member_leaf(const TdJoinGraph *graph, Expr *expr)
{
	TdLeafSet set = leaves_of(graph, expr);

	if (pg_popcount64(set) != 1 || (set & graph->dependent) != 0)
		return -1;
	return pg_rightmost_one_pos64(set);
}

static TdClass *
find_class(TdJoinGraph *graph, const TdEquality *equality, Expr *expr, int leaf)
{
	ListCell *cell, *member;

	foreach(cell, graph->classes)
	{
		TdClass *class = lfirst(cell);

		foreach(member, class->members)
		{
			if (class->opno == equality->opno && class->collation == equality->collation &&
				equal(((TdClassMember *) lfirst(member))->expr, expr))
				return class;
		}
	}

	TdClass *class = palloc(sizeof(TdClass));
	TdClassMember *only = palloc(sizeof(TdClassMember));

	*only = (TdClassMember){expr, leaf};
	*class = (TdClass){equality->opno, equality->collation, list_make1(only), TD_LEAF(leaf)};
	graph->classes = lappend(graph->classes, class);
	return class;
}

static bool
add_to_classes(TdJoinGraph *graph, Expr *qual)
{
	TdEquality equality;

	if (!td_equality_parse(qual, &equality) || equality.nulls_equal)
		return false;

	int left_leaf = member_leaf(graph, equality.left);
	int right_leaf = member_leaf(graph, equality.right);

	if (left_leaf < 0 || right_leaf < 0 || left_leaf == right_leaf)
		return false;

	TdClass *left = find_class(graph, &equality, equality.left, left_leaf);
	TdClass *right = find_class(graph, &equality, equality.right, right_leaf);

	if (left == right)
		return true;
	if ((left->leaves & right->leaves) != 0)
		return false;
	left->members = list_concat(left->members, right->members);
	left->leaves |= right->leaves;
	graph->classes = list_delete_ptr(graph->classes, right);
	return true;
}

static void
add_condition(TdJoinGraph *graph, Expr *qual, TdLeafSet leaves, double selectivity)
{
	TdCondition *condition = palloc(sizeof(TdCondition));
	TdEquality equality;

	*condition = (TdCondition){qual, leaves, selectivity};
	condition->hashed = td_equality_parse(qual, &equality) &&
						(leaves_of(graph, equality.left) & leaves_of(graph, equality.right)) == 0;
	graph->conditions = lappend(graph->conditions, condition);
}

/* The leaves have already dropped the rows that fail what an OR implies about each alone. */
static double
remaining_selectivity(const TdJoinGraph *graph, Expr *qual)
{
	double selectivity = td_estimate_selectivity(graph->planning, list_make1(qual));

	for (int i = 0; i < graph->count; i++)
	{
		Expr *implied = td_implied_by_arms(qual, graph->leaves[i].columns);

		if (implied != NULL && graph->leaves[i].join == NULL)
			selectivity /= Max(1e-9, td_estimate_selectivity(graph->planning, list_make1(implied)));
	}
	return Min(1, selectivity);
}

/* Without statistics, the smallest table in the class is taken to hold its values once each. */
static void
estimate_class(const TdJoinGraph *graph, TdClass *class)
{
	int count = list_length(class->members);
	TdDomain *domains = palloc(sizeof(TdDomain) * count);
	double smallest = 0;

	for (int i = 0; i < count; i++)
	{
		TdClassMember *member = list_nth(class->members, i);
		double rows = Max(td_estimate_table_rows(graph->planning, member->expr),
						  graph->leaves[member->leaf].rel->rows);

		domains[i] = td_estimate_domain(graph->planning, member->expr);
		smallest = i == 0 ? rows : Min(smallest, rows);
	}

	double common = td_estimate_common_values(domains, count);

	for (int i = 0; i < count; i++)
	{
		TdClassMember *member = list_nth(class->members, i);
		double present = Min(domains[i].distinct, graph->leaves[member->leaf].rel->rows);

		member->values = common > 0 ? Max(common, present) : smallest;
	}
}

static TdClassMember *
member_in(const TdClass *class, TdLeafSet set)
{
	ListCell *cell;

	foreach(cell, class->members)
	{
		TdClassMember *member = lfirst(cell);

		if (set & TD_LEAF(member->leaf))
			return member;
	}
	return NULL;
}

/* A key of several columns has no more values than the smaller of its two tables has rows. */
static void
correct_for_composite_key(TdJoinGraph *graph, int first, int second)
{
	TdLeafSet pair = TD_LEAF(first) | TD_LEAF(second);
	double product = 1, most = 1, table_rows = 0;
	ListCell *cell;

	foreach(cell, graph->classes)
	{
		TdClass *class = lfirst(cell);

		if ((class->leaves & pair) != pair)
			continue;

		TdClassMember *a = member_in(class, TD_LEAF(first));
		TdClassMember *b = member_in(class, TD_LEAF(second));

		product *= Max(a->values, b->values);
		most = Max(most, Max(a->values, b->values));
		table_rows = Max(table_rows, Min(Max(td_estimate_table_rows(graph->planning, a->expr),
											 graph->leaves[first].rel->rows),
										 Max(td_estimate_table_rows(graph->planning, b->expr),
											 graph->leaves[second].rel->rows)));
	}
	graph->leaves[first].composite[second] = Max(1, product / Max(most, table_rows));
}

static void
describe_dependent_leaf(TdJoinGraph *graph, int index)
{
	TdLeaf *leaf = &graph->leaves[index];
	TdEquality equality;
	ListCell *cell;

	leaf->requires = leaves_of(graph, leaf->join->quals) & ~TD_LEAF(index);
	leaf->match = td_estimate_match(graph->planning, leaf->join->quals, leaf->rel);
	foreach(cell, leaf->join->quals)
		leaf->hashed |= td_equality_across(lfirst(cell), leaf->columns, &equality);
}

TdJoinGraph *
td_join_graph(TdPlanning *planning, TdRel *rel, TdRel *(*prepare)(TdPlanning *, TdRel *) )
{
	TdJoinGraph *graph = palloc0(sizeof(TdJoinGraph));
	Collector collector = {graph};
	ListCell *cell;

	graph->planning = planning;
	collect(&collector, rel);
	for (int i = 0; i < graph->count; i++)
	{
		TdLeaf *leaf = &graph->leaves[i];

		leaf->rel = prepare(planning, leaf->rel);
		leaf->columns = td_rel_outputs(leaf->rel);
		if (leaf->join == NULL)
			continue;
		if (leaf->join->columns != NIL)
			leaf->columns = bms_add_member(leaf->columns, linitial_int(leaf->join->columns));
		describe_dependent_leaf(graph, i);
	}
	foreach(cell, collector.quals)
	{
		TdLeafSet leaves = leaves_of(graph, lfirst(cell));

		if (!add_to_classes(graph, lfirst(cell)))
			add_condition(graph, lfirst(cell), leaves ? leaves : TD_LEAF(0),
						  remaining_selectivity(graph, lfirst(cell)));
	}
	foreach(cell, graph->classes)
		estimate_class(graph, lfirst(cell));
	for (int first = 0; first < graph->count; first++)
	{
		graph->leaves[first].composite = palloc(sizeof(double) * first);
		for (int second = 0; second < first; second++)
			correct_for_composite_key(graph, first, second);
	}
	return graph;
}

/* Each member but the one with the fewest values divides the product of the leaves. */
static double
class_selectivity(const TdClass *class, TdLeafSet set)
{
	double selectivity = 1, fewest = 0;
	ListCell *cell;

	foreach(cell, class->members)
	{
		const TdClassMember *member = lfirst(cell);

		if ((set & TD_LEAF(member->leaf)) == 0)
			continue;
		if (fewest > 0)
			selectivity /= Max(fewest, member->values);
		fewest = fewest > 0 ? Min(fewest, member->values) : member->values;
	}
	return selectivity;
}

double
td_join_graph_rows(const TdJoinGraph *graph, TdLeafSet set)
{
	long double rows = 1;
	ListCell *cell;

	for (TdLeafSet rest = set; rest != 0; rest &= rest - 1)
	{
		int index = pg_rightmost_one_pos64(rest);
		const TdLeaf *leaf = &graph->leaves[index];
		double correction = 1;

		for (TdLeafSet earlier = set & (TD_LEAF(index) - 1); earlier != 0; earlier &= earlier - 1)
			correction = Max(correction, leaf->composite[pg_rightmost_one_pos64(earlier)]);
		rows *= correction;
		rows *= leaf->join ? td_estimate_rows_per_left_row(leaf->join->join, leaf->match)
						   : leaf->rel->rows;
	}
	foreach(cell, graph->classes)
		rows *= class_selectivity(lfirst(cell), set);
	foreach(cell, graph->conditions)
	{
		const TdCondition *condition = lfirst(cell);

		if ((condition->leaves & ~set) == 0)
			rows *= condition->selectivity;
	}
	return clamp_row_est((double) rows);
}

/* A single leaf has had no join at which its own conditions could be tested. */
static bool
decided_in(const TdCondition *condition, TdLeafSet set)
{
	return (condition->leaves & ~set) == 0 && pg_popcount64(set) > 1;
}

List *
td_join_graph_quals(const TdJoinGraph *graph, TdLeafSet left, TdLeafSet right)
{
	List *quals = NIL;
	ListCell *cell;

	foreach(cell, graph->classes)
	{
		const TdClass *class = lfirst(cell);

		if ((class->leaves & left) != 0 && (class->leaves & right) != 0)
		{
			TdEquality equality = {member_in(class, left)->expr, member_in(class, right)->expr,
								   class->opno, class->collation};

			quals = lappend(quals, td_equality_make(&equality));
		}
	}
	foreach(cell, graph->conditions)
	{
		const TdCondition *condition = lfirst(cell);

		if ((condition->leaves & ~(left | right)) == 0 && !decided_in(condition, left) &&
			!decided_in(condition, right))
			quals = lappend(quals, condition->qual);
	}
	return quals;
}
