/*
 * For join ordering on a cluster: by which of a join graph's keys the rows of its leaves are
 * placed.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"

#include "src/catalog/table.h"
#include "src/planner/joinplaces.h"
#include "src/planner/movecost.h"

#define MAX_KEYS 64

typedef struct Keys
{
	int count;
	Bitmapset *columns[MAX_KEYS];
} Keys;

static int
find_key(const Keys *keys, int column)
{
	for (int i = 0; i < keys->count; i++)
	{
		if (bms_is_member(column, keys->columns[i]))
			return i;
	}
	return -1;
}

static void
equate(Keys *keys, Expr *first, Expr *second)
{
	const Var *left = (Var *) td_expr_strip(first), *right = (Var *) td_expr_strip(second);

	if (!IsA(left, Var) || !IsA(right, Var))
		return;

	int key = Max(find_key(keys, left->varno), find_key(keys, right->varno));

	if (key < 0 && keys->count < MAX_KEYS)
		key = keys->count++;
	if (key >= 0)
		keys->columns[key] =
			bms_add_member(bms_add_member(keys->columns[key], left->varno), right->varno);
}

static void
equate_across(Keys *keys, const List *quals, const Bitmapset *right)
{
	TdEquality equality;
	ListCell *cell;

	foreach(cell, quals)
	{
		if (td_equality_across(lfirst(cell), right, &equality))
			equate(keys, equality.left, equality.right);
	}
}

static void
collect_keys(Keys *keys, const TdJoinGraph *graph)
{
	ListCell *class, *cell;

	foreach(class, graph->classes)
	{
		const List *members = ((TdClass *) lfirst(class))->members;

		for_each_from(cell, members, 1)
			equate(keys, ((TdClassMember *) linitial(members))->expr,
				   ((TdClassMember *) lfirst(cell))->expr);
	}
	for (int i = 0; i < graph->count; i++)
	{
		const TdLeaf *leaf = &graph->leaves[i];

		if (leaf->join != NULL)
			equate_across(keys, leaf->join->quals, leaf->columns);
	}
}

static Bitmapset *
primary_index_columns(const TdPlanning *planning, const TdRel *scan)
{
	Relation relation = table_open(scan->origin->relid, NoLock);
	const TdTable *table = td_table_get(relation);
	Bitmapset *columns = NULL;
	ListCell *cell;

	table_close(relation, NoLock);
	foreach(cell, scan->columns)
	{
		for (int i = 0; i < table->nkeys; i++)
		{
			if (td_tree_column(planning, lfirst_int(cell))->attno == table->keys[i])
				columns = bms_add_member(columns, lfirst_int(cell));
		}
	}
	return bms_num_members(columns) == table->nkeys ? columns : NULL;
}

/* The probe side of a join is taken to stay where it is. */
static Bitmapset *
placing_columns(const TdPlanning *planning, const TdRel *rel)
{
	check_stack_depth();
	if (rel->kind == TD_REL_SCAN)
		return rel->origin->is_shell ? primary_index_columns(planning, rel) : NULL;
	if (rel->left == NULL || rel->kind == TD_REL_SORT)
		return NULL;

	Bitmapset *below = placing_columns(planning, rel->build_left ? rel->right : rel->left);

	if (rel->kind != TD_REL_GROUP && rel->kind != TD_REL_WINDOW)
		return below;

	Bitmapset *keys = td_keys_columns(rel->keys);

	return below != NULL && bms_is_subset(below, keys) ? below : keys;
}

static TdKeySet
placing_keys(const Keys *keys, const Bitmapset *columns)
{
	TdKeySet set = 0;

	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
	{
		int key = find_key(keys, column);

		if (key < 0)
			return 0;
		set |= UINT64CONST(1) << key;
	}
	return set;
}

static TdJoinPlace
place_of(const TdPlanning *planning, const Keys *keys, const TdRel *rel, const Bitmapset *columns)
{
	TdJoinPlace place = {.placed = placing_keys(keys, placing_columns(planning, rel))};

	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
	{
		int key = find_key(keys, column);

		if (key < 0)
			continue;
		place.keys |= UINT64CONST(1) << key;

		double share =
			td_estimate_domain(planning, (Expr *) td_tree_var(planning, column)).top_share;

		if (td_move_is_hot(share, planning->nodes))
		{
			place.hot |= UINT64CONST(1) << key;
			place.hot_share = Max(place.hot_share, share);
		}
	}
	return place;
}

TdJoinPlace *
td_join_places(const TdJoinGraph *graph)
{
	TdJoinPlace *places = palloc(sizeof(TdJoinPlace) * graph->count);
	Keys keys = {0};

	collect_keys(&keys, graph);
	for (int i = 0; i < graph->count; i++)
		places[i] =
			place_of(graph->planning, &keys, graph->leaves[i].rel, graph->leaves[i].columns);
	return places;
}

TdJoinPlace *
td_join_places_of_sides(const TdPlanning *planning, const TdRel *join)
{
	TdJoinPlace *places = palloc(sizeof(TdJoinPlace) * 2);
	const Bitmapset *right = td_rel_outputs(join->right);
	Keys keys = {0};

	equate_across(&keys, join->quals, right);
	places[0] = place_of(planning, &keys, join->left, td_rel_outputs(join->left));
	places[1] = place_of(planning, &keys, join->right, right);
	return places;
}
