/*
 * Making and inspecting logical trees.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/typcache.h"

#include "src/planner/exprs.h"
#include "src/planner/tree.h"

#define MAX_COLUMNS 200000
#define MAX_REASON_LENGTH 256

void
td_refuse(TdPlanning *planning, const char *format, ...)
{
	char reason[MAX_REASON_LENGTH];
	va_list arguments;

	if (planning->refusal != NULL)
		return;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	planning->refusal = pstrdup(reason);
}

int
td_tree_add_column(TdPlanning *planning, Oid type, int32 typmod, Oid collation, char *name)
{
	TdTreeColumn *column = palloc0(sizeof(TdTreeColumn));

	column->type = type;
	column->typmod = typmod;
	column->collation = collation;
	column->name = name;
	column->fraction = 1;
	planning->columns = lappend(planning->columns, column);
	if (list_length(planning->columns) > MAX_COLUMNS)
		td_refuse(planning, "the query has more than %d intermediate columns", MAX_COLUMNS);
	return list_length(planning->columns);
}

int
td_tree_column_for(TdPlanning *planning, Expr *definition)
{
	Node *node = (Node *) definition;
	int column = td_tree_add_column(planning, exprType(node), exprTypmod(node), exprCollation(node),
									"value");

	td_tree_column(planning, column)->definition = definition;
	return column;
}

Expr *
td_tree_var(const TdPlanning *planning, int column)
{
	const TdTreeColumn *info = td_tree_column(planning, column);

	return (Expr *) makeVar(column, 1, info->type, info->typmod, info->collation, 0);
}

List *
td_tree_vars(const TdPlanning *planning, const List *columns)
{
	List *vars = NIL;
	ListCell *cell;

	foreach(cell, columns)
		vars = lappend(vars, td_tree_var(planning, lfirst_int(cell)));
	return vars;
}

TdJoinKind
td_join_flipped(TdJoinKind kind)
{
	if (kind == TD_JOIN_LEFT)
		return TD_JOIN_RIGHT;
	if (kind == TD_JOIN_SEMI)
		return TD_JOIN_RIGHT_SEMI;
	return kind == TD_JOIN_ANTI ? TD_JOIN_RIGHT_ANTI : kind;
}

TdRel *
td_rel_make(TdRelKind kind, TdRel *input)
{
	TdRel *rel = palloc0(sizeof(TdRel));

	rel->kind = kind;
	rel->left = input;
	return rel;
}

TdRel *
td_rel_one_row(void)
{
	TdRel *rel = td_rel_make(TD_REL_VALUES, NULL);

	rel->exprs = list_make1(NIL);
	return rel;
}

TdRel *
td_rel_filter(TdRel *input, List *quals)
{
	if (quals == NIL)
		return input;

	TdRel *rel = td_rel_make(TD_REL_FILTER, input);

	rel->quals = quals;
	return rel;
}

TdRel *
td_rel_join(TdJoinKind join, TdRel *left, TdRel *right, List *quals)
{
	TdRel *rel = td_rel_make(TD_REL_JOIN, left);

	rel->join = join;
	rel->right = right;
	rel->quals = quals;
	return rel;
}

TdRel *
td_rel_define(TdRel *input, int column, Expr *expr)
{
	TdRel *rel = input;

	if (rel->kind != TD_REL_PROJECT ||
		bms_overlap_list(td_expr_columns((Node *) expr), rel->columns))
		rel = td_rel_make(TD_REL_PROJECT, input);
	rel->columns = lappend_int(rel->columns, column);
	rel->exprs = lappend(rel->exprs, expr);
	return rel;
}

int
td_rel_compute(TdPlanning *planning, TdRel **rel, Expr *expr)
{
	if (IsA(expr, Var) && bms_is_member(((Var *) expr)->varno, td_rel_outputs(*rel)))
		return ((Var *) expr)->varno;
	if ((*rel)->kind == TD_REL_PROJECT)
	{
		ListCell *column, *known;

		forboth(column, (*rel)->columns, known, (*rel)->exprs)
		{
			if (equal(lfirst(known), expr))
				return lfirst_int(column);
		}
	}

	int column = td_tree_column_for(planning, expr);

	*rel = td_rel_define(*rel, column, expr);
	return column;
}

TdSortKey *
td_rel_key(TdPlanning *planning, TdRel **rel, Expr *expr, const SortGroupClause *clause)
{
	TdSortKey *key = td_step_make(TdSortKey);

	key->column = td_rel_compute(planning, rel, expr);
	key->sort_operator = clause->sortop;
	key->equality = clause->eqop;
	key->collation = exprCollation((Node *) expr);
	key->nulls_first = clause->nulls_first;
	return key;
}

TdSortKey *
td_tree_key(TdPlanning *planning, int column)
{
	const TdTreeColumn *info = td_tree_column(planning, column);
	TypeCacheEntry *type = lookup_type_cache(info->type, TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR);
	TdSortKey *key = td_step_make(TdSortKey);

	if (!OidIsValid(type->lt_opr) || !td_equality_hashes(type->eq_opr, info->type))
		td_refuse(planning, "type %s cannot be hashed", format_type_be(info->type));
	key->column = column;
	key->sort_operator = type->lt_opr;
	key->equality = type->eq_opr;
	key->collation = info->collation;
	return key;
}

TdSortKey *
td_keys_find(const List *keys, int column)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		TdSortKey *key = lfirst(cell);

		if (key->column == column)
			return key;
	}
	return NULL;
}

Bitmapset *
td_keys_columns(const List *keys)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach(cell, keys)
		columns = bms_add_member(columns, ((TdSortKey *) lfirst(cell))->column);
	return columns;
}

Expr *
td_rel_add_function(TdPlanning *planning, TdRel *rel, Expr *function)
{
	ListCell *column, *known;

	forboth(column, rel->columns, known, rel->exprs)
	{
		if (equal(lfirst(known), function))
			return td_tree_var(planning, lfirst_int(column));
	}
	rel->columns = lappend_int(rel->columns, td_tree_column_for(planning, function));
	rel->exprs = lappend(rel->exprs, function);
	return td_tree_var(planning, llast_int(rel->columns));
}

Expr *
td_rel_number_rows(TdPlanning *planning, TdRel **rel, List *keys, List *order)
{
	WindowFunc *function = makeNode(WindowFunc);
	TdRel *window = td_rel_make(TD_REL_WINDOW, *rel);

	function->winfnoid = F_ROW_NUMBER;
	function->wintype = INT8OID;
	function->location = -1;
	window->keys = keys;
	window->order = order;
	window->window = makeNode(WindowClause);
	window->window->frameOptions = FRAMEOPTION_DEFAULTS;
	*rel = window;
	return td_rel_add_function(planning, window, (Expr *) function);
}

TdShared *
td_shared_add(TdPlanning *planning, TdRel *rel, List *columns)
{
	TdShared *shared = palloc0(sizeof(TdShared));

	shared->rel = rel;
	shared->columns = columns;
	planning->shared = lappend(planning->shared, shared);
	return shared;
}

TdRel *
td_shared_read(TdPlanning *planning, TdShared *shared)
{
	TdRel *reader = td_rel_make(TD_REL_SHARED, NULL);
	ListCell *cell;

	reader->shared = shared;
	shared->readers++;
	foreach(cell, shared->columns)
		reader->columns = lappend_int(
			reader->columns, td_tree_column_for(planning, td_tree_var(planning, lfirst_int(cell))));
	return reader;
}

TdShared *
td_rel_share(TdPlanning *planning, TdRel **rel)
{
	TdRel *reader = td_rel_make(TD_REL_SHARED, NULL);

	reader->columns = td_columns_list(td_rel_outputs(*rel));
	reader->shared = td_shared_add(planning, *rel, list_copy(reader->columns));
	reader->shared->readers++;
	*rel = reader;
	return reader->shared;
}

List *
td_rel_inputs(const TdRel *rel)
{
	if (rel->left == NULL)
		return rel->branches;
	return rel->right ? list_make2(rel->left, rel->right) : list_make1(rel->left);
}

void
td_rel_map_inputs(TdPlanning *planning, TdRel *rel, TdRel *(*pass)(TdPlanning *, TdRel *) )
{
	ListCell *cell;

	check_stack_depth();
	if (rel->left != NULL)
		rel->left = pass(planning, rel->left);
	if (rel->right != NULL)
		rel->right = pass(planning, rel->right);
	foreach(cell, rel->branches)
		lfirst(cell) = pass(planning, lfirst(cell));
}

List *
td_rel_expressions(const TdRel *rel)
{
	List *all = list_make4(rel->exprs, rel->quals, rel->offset, rel->count);

	if (rel->window != NULL)
		all = lappend(lappend(all, rel->window->startOffset), rel->window->endOffset);
	return all;
}

Bitmapset *
td_rel_outputs(const TdRel *rel)
{
	Bitmapset *outputs = NULL;
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == TD_REL_GROUP)
		outputs = td_keys_columns(rel->keys);
	else if (rel->left != NULL)
		outputs = td_rel_outputs(rel->left);
	if (rel->kind == TD_REL_JOIN && rel->join != TD_JOIN_SEMI && rel->join != TD_JOIN_ANTI &&
		rel->join != TD_JOIN_MARK)
		outputs = bms_join(outputs, td_rel_outputs(rel->right));
	if (rel->set_column != 0)
		outputs = bms_add_member(outputs, rel->set_column);
	foreach(cell, rel->columns)
		outputs = bms_add_member(outputs, lfirst_int(cell));
	return outputs;
}

static void
collect_columns(const TdRel *rel, Bitmapset **used, Bitmapset **made)
{
	ListCell *cell;

	check_stack_depth();
	*used = bms_join(*used, td_expr_columns((Node *) td_rel_expressions(rel)));
	if (rel->set_column != 0)
		*made = bms_add_member(*made, rel->set_column);
	foreach(cell, rel->columns)
		*made = bms_add_member(*made, lfirst_int(cell));
	foreach(cell, td_rel_inputs(rel))
		collect_columns(lfirst(cell), used, made);
}

Bitmapset *
td_rel_free_columns(const TdRel *rel)
{
	Bitmapset *used = NULL;
	Bitmapset *made = NULL;

	collect_columns(rel, &used, &made);
	return bms_del_members(used, made);
}

bool
td_rel_uses(const TdRel *rel, const Bitmapset *columns)
{
	return bms_overlap(td_rel_free_columns(rel), columns);
}

bool
td_rel_is_correlated(const TdRel *rel)
{
	return !bms_is_empty(td_rel_free_columns(rel));
}

bool
td_rel_at_most_one_row(const TdRel *rel)
{
	check_stack_depth();
	switch (rel->kind)
	{
		case TD_REL_VALUES:
			return list_length(rel->exprs) <= 1;
		case TD_REL_SHARED:
			return td_rel_at_most_one_row(rel->shared->rel);
		case TD_REL_GROUP:
			return rel->keys == NIL && rel->sets == NIL;
		case TD_REL_SORT:
			return equal(rel->count, td_make_bigint(1)) || td_rel_at_most_one_row(rel->left);
		case TD_REL_FILTER:
		case TD_REL_PROJECT:
		case TD_REL_WINDOW:
		case TD_REL_BARRIER:
			return td_rel_at_most_one_row(rel->left);
		default:
			return false;
	}
}

bool
td_rel_never_null(const TdPlanning *planning, const TdRel *rel, Expr *expr)
{
	check_stack_depth();
	expr = td_expr_strip(expr);
	if (IsA(expr, Const))
		return !((Const *) expr)->constisnull;
	if (!IsA(expr, Var))
		return false;

	int column = ((Var *) expr)->varno;

	if (list_member_int(rel->columns, column))
		return rel->kind == TD_REL_SCAN && td_tree_column(planning, column)->not_null;
	if (rel->left == NULL || rel->sets != NIL)
		return false;
	if (rel->kind != TD_REL_JOIN)
		return td_rel_never_null(planning, rel->left, expr);
	return (rel->join != TD_JOIN_FULL && td_rel_never_null(planning, rel->left, expr)) ||
		   (rel->join == TD_JOIN_INNER && td_rel_never_null(planning, rel->right, expr));
}
