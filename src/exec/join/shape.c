/*
 * What both sides of a join work out from the plan.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "src/exec/join/dictionary.h"
#include "src/exec/schedule.h"
#include "src/step/columns.h"

static void
find_probe(TdJoinShape *shape, const TdPlan *plan, int spool)
{
	ListCell *step;
	ListCell *cell;

	foreach(step, plan->steps)
	{
		foreach(cell, ((TdStep *) lfirst(step))->operators)
		{
			if (td_step_is(lfirst(cell), TdProbe) && ((TdProbe *) lfirst(cell))->spool == spool)
			{
				shape->probe = lfirst(cell);
				shape->left_columns =
					td_step_columns(plan, lfirst(step), foreach_current_index(cell));
				return;
			}
		}
	}
	elog(ERROR, "no step probes spool %d", spool);
}

static bool
collect_columns(Node *node, void *columns)
{
	if (node != NULL && IsA(node, Var))
		*(Bitmapset **) columns =
			bms_add_member(*(Bitmapset **) columns, ((Var *) node)->varattno - 1);
	return expression_tree_walker(node, collect_columns, columns);
}

static void
prepare_keys(TdJoinShape *shape, const TdJoinSpool *spool)
{
	const TdType *left_types = td_layout_types(shape->probe->keys);

	shape->key_count = list_length(spool->keys);
	shape->keys = palloc(shape->key_count * sizeof(TdKeyOps *));
	shape->nulls_equal = palloc(shape->key_count * sizeof(bool));
	for (int i = 0; i < shape->key_count; i++)
	{
		const TdHashKey *key = list_nth(spool->keys, i);

		shape->keys[i] = td_key_create(key->equality, key->collation,
									   td_layout_types(list_make1(key->expr)), &left_types[i]);
		shape->nulls_equal[i] = key->nulls_equal;
	}
	shape->one_integer = shape->key_count == 1 && shape->keys[0]->integer && !shape->nulls_equal[0];
}

/* The key whose cells are also those of a right column, or -1. */
static int
key_holding(const TdJoinShape *shape, const TdJoinSpool *spool, int column, const TdType *type)
{
	for (int i = 0; i < shape->key_count; i++)
	{
		const Expr *expr = ((TdHashKey *) list_nth(spool->keys, i))->expr;
		const TdType *key_type = &shape->keys[i]->type;

		if (IsA(expr, Var) && ((const Var *) expr)->varattno == column + 1 &&
			key_type->oid == type->oid && key_type->cell_size == type->cell_size &&
			key_type->scale == type->scale)
			return i;
	}
	return -1;
}

static void
lay_out_rows(TdJoinShape *shape, const TdJoinSpool *spool)
{
	const TdType *right_types = td_layout_types(spool->spool.inputs);
	TdType *types = palloc((shape->key_count + shape->right_width) * sizeof(TdType));
	int count = 0;

	for (; count < shape->key_count; count++)
		types[count] = shape->keys[count]->type;
	shape->stored_at = palloc(shape->right_width * sizeof(int));
	for (int i = 0; i < shape->right_width; i++)
	{
		shape->stored_at[i] = key_holding(shape, spool, i, &right_types[i]);
		if (shape->stored_at[i] < 0 && bms_is_member(shape->left_width + i, shape->used_columns))
		{
			shape->stored_at[i] = count;
			types[count++] = right_types[i];
		}
	}
	shape->layout = td_layout_create(offsetof(TdJoinRow, matched) + sizeof(bool), types, count,
									 shape->state != NULL ? shape->state->has_nulls : NULL);
}

TdJoinShape *
td_join_shape(const TdSite *site)
{
	const TdJoinSpool *spool = (const TdJoinSpool *) site->node;
	TdJoinShape *shape = palloc0(sizeof(TdJoinShape));
	ListCell *cell;

	shape->state = site->shared;
	shape->memory = site->memory;
	find_probe(shape, site->run->plan, td_schedule_spool_number(site));

	TdJoinKind join = shape->probe->join;

	shape->keeps_unmatched_right =
		join == TD_JOIN_RIGHT || join == TD_JOIN_FULL || join == TD_JOIN_RIGHT_ANTI;
	shape->marks_right = shape->keeps_unmatched_right || join == TD_JOIN_RIGHT_SEMI;
	shape->left_width = list_length(shape->left_columns);
	shape->right_width = list_length(spool->spool.inputs);
	collect_columns((Node *) shape->probe->residual, &shape->residual_columns);
	shape->used_columns = bms_copy(shape->residual_columns);
	foreach(cell, shape->probe->outputs)
		shape->used_columns = bms_add_member(shape->used_columns, lfirst_int(cell) - 1);
	prepare_keys(shape, spool);
	lay_out_rows(shape, spool);
	td_join_dictionary_plan(shape, spool);
	return shape;
}

TdCells *
td_join_key_cells(const TdJoinShape *shape, const TdVector *const *keys, int count, uint64 *hashes,
				  TdArena *arena)
{
	TdCells *cells = td_arena_array(arena, TdCells, shape->key_count);

	if (hashes != NULL && shape->key_count == 0)
		memset(hashes, 0, count * sizeof(uint64));
	for (int i = 0; i < shape->key_count; i++)
	{
		cells[i] = td_layout_cells(&shape->keys[i]->type, keys[i], arena);
		if (hashes != NULL)
			td_key_hash(shape->keys[i], keys[i], i > 0, hashes, arena);
	}
	return cells;
}

const bool *
td_join_null_keys(const TdJoinShape *shape, const TdCells *keys, int count, TdArena *arena)
{
	const bool *nulls = NULL;

	for (int key = 0; key < shape->key_count; key++)
	{
		if (keys[key].nulls == NULL || shape->nulls_equal[key])
			continue;
		if (nulls == NULL)
		{
			nulls = keys[key].nulls;
			continue;
		}

		bool *either = td_arena_array(arena, bool, count);

		for (int i = 0; i < count; i++)
			either[i] = nulls[i] | keys[key].nulls[i];
		nulls = either;
	}
	return nulls != NULL && memchr(nulls, true, count) != NULL ? nulls : NULL;
}
