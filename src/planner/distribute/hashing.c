/*
 * What is known about which node a row is on, and how that carries through expressions.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "src/planner/distribute/hashing.h"

static TdHasher
hasher_of(Expr *expr)
{
	return td_rowhash_hasher(exprType((Node *) expr), exprCollation((Node *) expr));
}

bool
td_hashing_follows(Expr *expr, Oid equality, Oid collation)
{
	TdHasher hasher = hasher_of(expr);
	Oid type = getBaseType(exprType((Node *) expr));

	if (hasher.kind == TD_HASH_NONE ||
		equality != lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr)
		return false;
	return !OidIsValid(collation) || collation == hasher.collation ||
		   get_collation_isdeterministic(collation);
}

/* One kind for all that hash equal values alike. */
static TdHashKind
family_of(TdHashKind kind)
{
	if (kind == TD_HASH_INT2 || kind == TD_HASH_INT4 || kind == TD_HASH_INT8)
		return TD_HASH_NUMERIC;
	return kind == TD_HASH_FLOAT4 ? TD_HASH_FLOAT8 : kind;
}

bool
td_hashing_agrees(Expr *first, Expr *second)
{
	TdHasher one = hasher_of(first), other = hasher_of(second);

	if (family_of(one.kind) != family_of(other.kind))
		return false;
	if (one.kind != TD_HASH_OPCLASS)
		return one.kind != TD_HASH_NONE;
	return one.function->fn_oid == other.function->fn_oid && one.collation == other.collation;
}

static Expr *
cast_argument(Expr *expr)
{
	if (IsA(expr, RelabelType))
		return ((RelabelType *) expr)->arg;
	switch (IsA(expr, FuncExpr) ? ((FuncExpr *) expr)->funcid : InvalidOid)
	{
		case F_INT4_INT2:
		case F_INT8_INT2:
		case F_INT8_INT4:
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_FLOAT8_FLOAT4:
		case F_TEXT_BPCHAR:
			return linitial(((FuncExpr *) expr)->args);
		default:
			return NULL;
	}
}

int
td_hashing_column(Expr *expr)
{
	while (!IsA(expr, Var))
	{
		Expr *argument = cast_argument(expr);

		if (argument == NULL || !td_hashing_agrees(expr, argument))
			return 0;
		expr = argument;
	}
	return ((Var *) expr)->varattno;
}

TdHashing
td_hashing_by(const TdRoute *route, const List *columns)
{
	TdHashing hashing = {columns != NIL ? route : NULL};
	ListCell *cell;

	foreach(cell, columns)
		hashing.terms = lappend(hashing.terms, bms_make_singleton(lfirst_int(cell)));
	return hashing;
}

static Bitmapset *
carry_columns(const Bitmapset *old, const List *sources)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach(cell, sources)
	{
		if (bms_is_member(lfirst_int(cell), old))
			columns = bms_add_member(columns, foreach_current_index(cell) + 1);
	}
	return columns;
}

TdHashing
td_hashing_carry(const TdHashing *hashing, const List *sources)
{
	TdHashing carried = {hashing->route, NIL, carry_columns(hashing->tids, sources)};
	ListCell *cell;

	foreach(cell, hashing->terms)
	{
		Bitmapset *term = carry_columns(lfirst(cell), sources);

		if (term == NULL)
			return (TdHashing){.tids = carried.tids};
		carried.terms = lappend(carried.terms, term);
	}
	return carried;
}

/* TIDs of different tables may be equal and yet on different nodes, so they are forgotten. */
TdHashing
td_hashing_common(const TdHashing *first, const TdHashing *second)
{
	TdHashing common = {first->route};
	ListCell *one, *other;

	if (first->route != second->route || list_length(first->terms) != list_length(second->terms))
		return (TdHashing){0};
	forboth(one, first->terms, other, second->terms)
	{
		if (!bms_overlap(lfirst(one), lfirst(other)))
			return (TdHashing){0};
		common.terms = lappend(common.terms, bms_intersect(lfirst(one), lfirst(other)));
	}
	return common;
}

bool
td_hashing_gathers(const TdHashing *hashing, const List *columns)
{
	TdHashing carried = td_hashing_carry(hashing, columns);

	return carried.route != NULL || carried.tids != NULL;
}

List *
td_hashing_match(const TdHashing *hashing, const List *columns)
{
	List *matches = NIL;
	ListCell *term;

	foreach(term, hashing->terms)
	{
		int index = 0;

		while (index < list_length(columns) &&
			   (list_member_int(matches, index) ||
				!bms_is_member(list_nth_int(columns, index), lfirst(term))))
			index++;
		if (index == list_length(columns))
			return NIL;
		matches = lappend_int(matches, index);
	}
	return matches;
}
