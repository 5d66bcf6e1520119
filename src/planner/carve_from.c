/*
 * Carving items of a FROM clause, with the conditions among them, into a subquery.  Only items that
 * those conditions connect go together, so that no product is formed that core would have avoided.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "src/compat/planner.h"
#include "src/planner/carve.h"
#include "src/planner/eligible.h"
#include "src/planner/tables.h"

typedef struct Carving
{
	TdStatement *statement;
	TdScope *scope;
	bool keep_correlation;
	bool partial;
} Carving;

typedef struct Part
{
	List *items;
	List *quals;
	Bitmapset *indexes; /* of its range table entries */
} Part;

/* Collects the Vars of one query level, at any depth, outside a part. */
typedef struct Uses
{
	const Part *skipped;
	int depth;
	List *vars;
	bool reaches_outside;
} Uses;

static bool
uses_walker(Node *node, void *context)
{
	Uses *uses = context;

	if (node == NULL || (uses->skipped != NULL && (list_member_ptr(uses->skipped->items, node) ||
												   list_member_ptr(uses->skipped->quals, node))))
		return false;
	if (IsA(node, Var) && (int) ((Var *) node)->varlevelsup == uses->depth)
		uses->vars = lappend(uses->vars, node);
	else if (IsA(node, Var))
		uses->reaches_outside |= (int) ((Var *) node)->varlevelsup > uses->depth;
	if (!IsA(node, Query))
		return expression_tree_walker(node, uses_walker, context);
	uses->depth++;
	query_tree_walker((Query *) node, uses_walker, context, 0);
	uses->depth--;
	return false;
}

static Bitmapset *
indexes_used(Node *expr)
{
	Uses uses = {0};
	Bitmapset *indexes = NULL;
	ListCell *cell;

	uses_walker(expr, &uses);
	foreach(cell, uses.vars)
		indexes = bms_add_member(indexes, lfirst_node(Var, cell)->varno);
	return indexes;
}

static bool
indexes_walker(Node *node, void *indexes)
{
	if (node != NULL && IsA(node, RangeTblRef))
		*(Bitmapset **) indexes =
			bms_add_member(*(Bitmapset **) indexes, ((RangeTblRef *) node)->rtindex);
	else if (node != NULL && IsA(node, JoinExpr))
		*(Bitmapset **) indexes =
			bms_add_member(*(Bitmapset **) indexes, ((JoinExpr *) node)->rtindex);
	return expression_tree_walker(node, indexes_walker, indexes);
}

static Bitmapset *
indexes_of(Node *item)
{
	Bitmapset *indexes = NULL;

	indexes_walker(item, &indexes);
	return indexes;
}

/* A range table in which the entries that are (or are not) in the set are blank. */
static List *
blank_entries(const List *rtable, const Bitmapset *indexes, bool members)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (bms_is_member(foreach_current_index(cell) + 1, indexes) == members)
		{
			RangeTblEntry *blank = makeNode(RangeTblEntry);

			blank->rtekind = RTE_RESULT;
			blank->eref = makeAlias("carved", NIL);
			rte = blank;
		}
		result = lappend(result, rte);
	}
	return result;
}

/* The Vars outside the part that refer into it. */
static List *
vars_into(const Query *query, const Part *part)
{
	Query rest = *query;
	Uses uses = {part};
	List *vars = NIL;
	ListCell *cell;

	rest.rtable = blank_entries(query->rtable, part->indexes, true);
	query_tree_walker(&rest, uses_walker, &uses, 0);
	foreach(cell, uses.vars)
	{
		if (bms_is_member(lfirst_node(Var, cell)->varno, part->indexes))
			vars = lappend(vars, lfirst(cell));
	}
	return vars;
}

/* Returns the position of each Var in the select list. */
static List *
select_vars(Query *lower, const List *vars, const List *rtable)
{
	List *positions = NIL;
	ListCell *cell, *known;

	foreach(cell, vars)
	{
		Var *var = copyObject(lfirst_node(Var, cell));
		AttrNumber position = 0;

		foreach(known, lower->targetList)
		{
			const Var *other = (Var *) lfirst_node(TargetEntry, known)->expr;

			if (other->varno == var->varno && other->varattno == var->varattno)
				position = lfirst_node(TargetEntry, known)->resno;
		}
		if (position == 0)
		{
			char *name = get_rte_attribute_name(list_nth(rtable, var->varno - 1), var->varattno);

			position = (AttrNumber) (list_length(lower->targetList) + 1);
			var->varlevelsup = 0;
			lower->targetList =
				lappend(lower->targetList, makeTargetEntry((Expr *) var, position, name, false));
		}
		positions = lappend_int(positions, position);
	}
	return positions;
}

/* Returns the item that replaces the part, or NULL.  The caller removes its items and quals. */
static Node *
carve_part(const Carving *carving, const Part *part, TdVerdict *verdict)
{
	Query *query = carving->scope->query;
	Query *lower = td_fragment_new_query();
	List *vars = vars_into(query, part);
	ListCell *var, *position;

	lower->rtable = blank_entries(query->rtable, part->indexes, false);
	lower->jointree =
		makeFromExpr(part->items, part->quals ? (Node *) make_ands_explicit(part->quals) : NULL);
	lower->hasSubLinks = query->hasSubLinks;
	td_compat_take_permissions(lower, query);
	*verdict = TD_VERDICT_NO_TABLE;
	if (!td_tables_in_query(lower, true))
		return NULL;
	lower = copyObject(lower);

	List *positions = select_vars(lower, vars, query->rtable);

	td_carve_move_down(lower);
	*verdict = td_fragment_replace(carving->statement, lower, carving->scope, carving->partial);
	if (*verdict != TD_VERDICT_REPLACED)
		return NULL;

	RangeTblRef *reference = makeNode(RangeTblRef);

	query->rtable = lappend(blank_entries(query->rtable, part->indexes, true),
							td_fragment_subquery_entry(lower, "steps"));
	reference->rtindex = list_length(query->rtable);
	forboth(var, vars, position, positions)
	{
		Var *changed = lfirst(var);

		td_compat_forget_nulling(changed, part->indexes);
		changed->varnosyn = changed->varno = reference->rtindex;
		changed->varattnosyn = changed->varattno = (AttrNumber) lfirst_int(position);
	}
	return (Node *) reference;
}

static bool
can_move(const Carving *carving, Node *qual, bool with_subqueries)
{
	Uses uses = {0};

	uses_walker(qual, &uses);
	return td_eligible_obstacle(qual) == NULL &&
		   !(carving->keep_correlation && uses.reaches_outside) &&
		   (with_subqueries || !checkExprHasSubLink(qual));
}

/* The statement's target stays, and so does what depends on the items before it. */
static bool
must_stay(const Query *query, Node *item)
{
	const RangeTblEntry *rte = IsA(item, RangeTblRef)
								   ? list_nth(query->rtable, ((RangeTblRef *) item)->rtindex - 1)
								   : NULL;

	if (query->resultRelation != 0 && bms_is_member(query->resultRelation, indexes_of(item)))
		return true;
	if (rte == NULL || !rte->lateral)
		return false;

	Uses uses = {0};

	range_table_entry_walker(unconstify(RangeTblEntry *, rte), uses_walker, &uses, 0);
	return uses.vars != NIL;
}

/* The first of the items, with all that movable quals connect to it. */
static Part
connected_part(const Carving *carving, const List *items, const List *quals, bool with_subqueries)
{
	Part part = {list_make1(linitial(items)), NIL, indexes_of(linitial(items))};
	Bitmapset *available = indexes_of((Node *) items);
	ListCell *qual, *item;

	for (int before = -1; before != list_length(part.items);)
	{
		before = list_length(part.items);
		part.quals = NIL;
		foreach(qual, quals)
		{
			Bitmapset *used = indexes_used(lfirst(qual));

			if (!bms_overlap(used, part.indexes) || !bms_is_subset(used, available) ||
				!can_move(carving, lfirst(qual), with_subqueries))
				continue;
			part.quals = lappend(part.quals, lfirst(qual));
			foreach(item, items)
			{
				if (bms_overlap(used, indexes_of(lfirst(item))))
					part.items = list_append_unique_ptr(part.items, lfirst(item));
			}
			part.indexes = indexes_of((Node *) part.items);
		}
	}
	return part;
}

/* Moves the items and conditions of inner joins, and nested ANDs, into two flat lists. */
static void
flatten(Node *node, List **items, List **quals)
{
	ListCell *cell;

	check_stack_depth();
	if (node == NULL)
		return;
	if (IsA(node, List) || is_andclause(node))
	{
		foreach(cell, IsA(node, List) ? (List *) node : ((BoolExpr *) node)->args)
			flatten(lfirst(cell), items, quals);
	}
	else if (IsA(node, FromExpr))
		flatten((Node *) list_make2(((FromExpr *) node)->fromlist, ((FromExpr *) node)->quals),
				items, quals);
	else if (IsA(node, JoinExpr) && ((JoinExpr *) node)->jointype == JOIN_INNER)
		flatten((Node *) list_make3(((JoinExpr *) node)->larg, ((JoinExpr *) node)->rarg,
									((JoinExpr *) node)->quals),
				items, quals);
	else if (IsA(node, JoinExpr) || IsA(node, RangeTblRef))
		*items = lappend(*items, node);
	else
		*quals = lappend(*quals, node);
}

static void carve_list(const Carving *carving, FromExpr *from);

/* Each side of an outer join that stays is tried on its own, a preserved one with its quals. */
static void
carve_sides(const Carving *carving, FromExpr *parent, JoinExpr *join)
{
	FromExpr *left = makeFromExpr(list_make1(join->larg), NULL);
	FromExpr *right = makeFromExpr(list_make1(join->rarg), NULL);
	FromExpr *preserved = join->jointype == JOIN_LEFT ? left : right;
	List *moved = NIL;
	ListCell *cell;

	foreach(cell, join->jointype != JOIN_FULL ? (List *) parent->quals : NIL)
	{
		if (bms_is_subset(indexes_used(lfirst(cell)), indexes_of((Node *) preserved)) &&
			can_move(carving, lfirst(cell), true))
			moved = lappend(moved, lfirst(cell));
	}
	parent->quals = (Node *) list_difference_ptr((List *) parent->quals, moved);
	preserved->quals = (Node *) moved;
	join->larg = (Node *) left;
	join->rarg = (Node *) right;
	carve_list(carving, left);
	carve_list(carving, right);
}

/* A bare table among others is better left where core can probe it and knows its statistics. */
static bool
is_worthwhile(const Query *query, const Part *part)
{
	if (part->quals != NIL || !IsA(linitial(part->items), RangeTblRef))
		return true;
	return equal(query->jointree->fromlist, part->items) &&
		   list_nth_node(RangeTblEntry, query->rtable, bms_singleton_member(part->indexes) - 1)
				   ->rtekind == RTE_RELATION;
}

/* While this works, from->quals is a plain list, so that the walkers see every condition. */
static void
carve_list(const Carving *carving, FromExpr *from)
{
	Query *query = carving->scope->query;
	List *items = NIL, *quals = NIL, *pending = NIL;
	ListCell *cell;

	flatten((Node *) from, &items, &quals);
	from->fromlist = items;
	from->quals = (Node *) quals;
	foreach(cell, items)
	{
		if (!must_stay(query, lfirst(cell)))
			pending = lappend(pending, lfirst(cell));
	}
	while (pending != NIL)
	{
		Part part = connected_part(carving, pending, (List *) from->quals, true);
		TdVerdict verdict = TD_VERDICT_NO_TABLE;
		Node *carved = is_worthwhile(query, &part) ? carve_part(carving, &part, &verdict) : NULL;

		if (verdict == TD_VERDICT_REFUSED && checkExprHasSubLink((Node *) part.quals))
		{
			part = connected_part(carving, pending, (List *) from->quals, false);
			carved = is_worthwhile(query, &part) ? carve_part(carving, &part, &verdict) : NULL;
		}
		pending = list_difference_ptr(pending, part.items);
		if (carved != NULL)
		{
			from->fromlist = lcons(carved, list_difference_ptr(from->fromlist, part.items));
			from->quals = (Node *) list_difference_ptr((List *) from->quals, part.quals);
		}
		foreach(cell, verdict == TD_VERDICT_REFUSED ? part.items : NIL)
		{
			if (IsA(lfirst(cell), JoinExpr))
				carve_sides(carving, from, lfirst(cell));
		}
	}
	from->quals = from->quals ? (Node *) make_ands_explicit((List *) from->quals) : NULL;
}

/* A join lists every column of its inputs; those that nothing uses must not be carried up. */
static void
forget_unused_aliases(Query *query)
{
	Uses uses = {0};
	ListCell *alias, *cell;

	query_tree_walker(query, uses_walker, &uses, QTW_IGNORE_JOINALIASES);
	for (int index = list_length(query->rtable); index > 0; index--)
	{
		foreach(alias, list_nth_node(RangeTblEntry, query->rtable, index - 1)->joinaliasvars)
		{
			bool used = false;

			foreach(cell, uses.vars)
			{
				const Var *var = lfirst(cell);

				used |= var->varno == index &&
						(var->varattno == 0 || var->varattno == foreach_current_index(alias) + 1);
			}
			if (used)
				uses_walker(lfirst(alias), &uses);
			else
				lfirst(alias) = NULL;
		}
	}
}

void
td_carve_from(TdStatement *statement, TdScope *scope, bool keep_correlation, bool partial)
{
	Carving carving = {statement, scope, keep_correlation, partial};

	forget_unused_aliases(scope->query);
	carve_list(&carving, scope->query->jointree);
}
