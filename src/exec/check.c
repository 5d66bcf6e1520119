/*
 * Checking a plan: every number that it holds, the types of all columns and expressions, and the
 * rules of step.h on which the operators rely.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type_d.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"

#include "src/catalog/layout.h"
#include "src/exec/check.h"
#include "src/exec/group/split.h"
#include "src/exec/methods.h"
#include "src/exec/window.h"
#include "src/step/columns.h"
#include "src/step/needs.h"
#include "src/step/typing.h"

#define WRONG_SPOOL "A spool is not of the kind that its use needs."
#define WRONG_WIDTH "Columns or keys differ in number."
#define WRONG_EXCHANGE "An exchange does not fit its nodes or its inbox."
#define WRONG_AGGREGATE "An aggregate cannot be computed."
#define WRONG_FRAME "A window's frame is not valid."

#define require td_typing_require

typedef struct Checking
{
	const TdPlan *plan;
	int *readers; /* by spool: the scans that read it, and the probes of it */
} Checking;

static const TdSpool *
get_spool(const TdPlan *plan, int number)
{
	require(number >= 1 && number <= list_length(plan->spools), "A spool does not exist.");
	return td_step_spool(plan, number);
}

static const void *
get_spool_of_kind(const TdPlan *plan, int number, TdNodeKind kind)
{
	require(get_spool(plan, number)->base.kind == kind, WRONG_SPOOL);
	return td_step_spool(plan, number);
}

static void
check_positions(const List *positions, int width)
{
	ListCell *cell;

	foreach(cell, positions)
		require(lfirst_int(cell) >= 1 && lfirst_int(cell) <= width, "A column does not exist.");
}

static void
check_columns(const List *given, const List *wanted)
{
	require(list_length(given) == list_length(wanted), WRONG_WIDTH);
	for (int i = 0; i < list_length(given); i++)
		td_typing_require_match(exprType(list_nth(given, i)), exprType(list_nth(wanted, i)));
}

static void
check_equality(Oid equality, const Node *left, const Node *right)
{
	TdType types[2];

	td_type_init(&types[0], exprType(left), -1);
	td_type_init(&types[1], exprType(right), -1);
	require(OidIsValid(equality) && td_key_supported(equality, types[0].oid, types[1].oid),
			"A key cannot be hashed.");
	td_typing_check_comparison(equality, exprType(left), exprType(right));
}

/* Integers of different widths may meet. */
static void
check_key_types(const Node *left, const Node *right)
{
	TdType types[2];

	td_type_init(&types[0], exprType(left), -1);
	td_type_init(&types[1], exprType(right), -1);
	if (types[0].kind != types[1].kind || types[0].kind == TD_KIND_DATUM)
		td_typing_require_match(exprType(left), exprType(right));
}

static void
check_hash_key(Oid equality, const Node *expr)
{
	TdType type;
	Oid left;
	Oid right;

	require(OidIsValid(equality), "A key cannot be hashed.");
	op_input_types(equality, &left, &right);
	td_type_init(&type, exprType(expr), -1);
	if (type.kind != TD_KIND_INT || get_typtype(left) == TYPTYPE_PSEUDO)
	{
		check_equality(equality, expr, expr);
		return;
	}
	td_type_init(&type, left, -1);
	require(type.kind == TD_KIND_INT && td_key_supported(equality, left, right),
			"A key cannot be hashed.");
}

static void
check_hash_keys(const TdScope *scope, const List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		const TdHashKey *key = lfirst(cell);

		td_typing_check(scope, (Node *) key->expr, InvalidOid);
		check_hash_key(key->equality, (Node *) key->expr);
	}
}

static void
check_sort_keys(const List *keys, const List *columns)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		TdSortKey *key = lfirst(cell);

		check_positions(list_make1_int(key->column), list_length(columns));

		Oid type = exprType(list_nth(columns, key->column - 1));

		key->equality = get_equality_op_for_ordering_op(key->sort_operator, NULL);
		require(OidIsValid(key->equality), "A key has no order.");
		td_typing_check_comparison(key->sort_operator, type, type);
	}
}

static void
check_optional(const TdScope *scope, const void *expr, Oid type)
{
	if (expr != NULL)
		td_typing_check(scope, expr, type);
}

static void
check_final_aggregate(const TdScope *scope, const Aggref *final, const Aggref *whole)
{
	TdRecipe recipe = td_recipe_find(whole);

	require(list_length(final->aggdirectargs) == 1 && final->aggfilter == NULL, WRONG_AGGREGATE);
	td_typing_check_list(scope, final->aggdirectargs,
						 td_split_passes_result(&recipe) ? whole->aggtype : BYTEAOID);
}

static void
check_aggregate(const TdScope *scope, const Aggref *aggref)
{
	const Aggref *whole = td_split_whole(aggref);
	ListCell *cell;

	require(list_length(aggref->args) == list_length(aggref->aggargtypes), WRONG_AGGREGATE);
	foreach(cell, aggref->args)
		td_typing_check(scope, (Node *) lfirst_node(TargetEntry, cell)->expr,
						list_nth_oid(aggref->aggargtypes, foreach_current_index(cell)));
	check_optional(scope, aggref->aggfilter, BOOLOID);
	td_typing_check_call(aggref->aggfnoid, PROKIND_AGGREGATE, aggref->aggargtypes,
						 aggref->aggvariadic, whole->aggtype);
	require(td_aggregate_supported(whole), WRONG_AGGREGATE);
	if (aggref->aggsplit == AGGSPLIT_FINAL_DESERIAL)
		check_final_aggregate(scope, aggref, whole);
	else
		require(aggref->aggdirectargs == NIL &&
					(aggref->aggsplit == AGGSPLIT_SIMPLE ||
					 (aggref->aggsplit == AGGSPLIT_INITIAL_SERIAL && aggref->aggtype == BYTEAOID)),
				WRONG_AGGREGATE);
	if (aggref->aggsplit == AGGSPLIT_INITIAL_SERIAL)
	{
		TdRecipe recipe = td_recipe_find(whole);

		require(!td_split_passes_result(&recipe), WRONG_AGGREGATE);
	}
}

static void
check_bound(const TdPlan *plan, const TdWindowSpool *spool, Node *offset, Oid in_range, bool wanted)
{
	const TdScope scope = {plan};

	require((offset != NULL) == wanted, WRONG_FRAME);
	if (offset == NULL || !(((WindowClause *) spool->clause)->frameOptions & FRAMEOPTION_RANGE))
	{
		check_optional(&scope, offset, INT8OID);
		return;
	}
	require(list_length(spool->order_keys) == 1, WRONG_FRAME);
	td_typing_check(&scope, offset, InvalidOid);

	int column = ((TdSortKey *) linitial(spool->order_keys))->column;
	Oid type = exprType(list_nth(spool->spool.inputs, column - 1));

	td_typing_check_call(in_range, PROKIND_FUNCTION,
						 list_make5_oid(type, type, exprType(offset), BOOLOID, BOOLOID), false,
						 BOOLOID);
}

static bool
has_one_of(int options, int choices)
{
	return pg_popcount32(options & choices) == 1;
}

static void
check_window(const TdScope *scope, const TdWindowSpool *spool)
{
	const WindowClause *clause = (WindowClause *) spool->clause;
	int options = clause->frameOptions;
	ListCell *cell;

	check_sort_keys(spool->partition_keys, scope->columns);
	check_sort_keys(spool->order_keys, scope->columns);
	require(has_one_of(options, FRAMEOPTION_RANGE | FRAMEOPTION_ROWS | FRAMEOPTION_GROUPS) &&
				has_one_of(options, FRAMEOPTION_START_UNBOUNDED_PRECEDING |
										FRAMEOPTION_START_CURRENT_ROW | FRAMEOPTION_START_OFFSET) &&
				has_one_of(options, FRAMEOPTION_END_UNBOUNDED_FOLLOWING |
										FRAMEOPTION_END_CURRENT_ROW | FRAMEOPTION_END_OFFSET),
			WRONG_FRAME);
	check_bound(scope->plan, spool, clause->startOffset, clause->startInRangeFunc,
				options & FRAMEOPTION_START_OFFSET);
	check_bound(scope->plan, spool, clause->endOffset, clause->endInRangeFunc,
				options & FRAMEOPTION_END_OFFSET);
	foreach(cell, spool->functions)
	{
		const WindowFunc *function = lfirst(cell);

		td_typing_check_list(scope, function->args, InvalidOid);
		check_optional(scope, function->aggfilter, BOOLOID);
		td_typing_check_call(function->winfnoid,
							 function->winagg ? PROKIND_AGGREGATE : PROKIND_WINDOW,
							 td_typing_types(function->args), false, function->wintype);
		require(td_window_supported(clause, function) &&
					(function->winagg || function->aggfilter == NULL),
				WRONG_AGGREGATE);
	}
}

static void
check_owners(const TdPlan *plan, const TdExchangeSpool *exchange)
{
	bool by_slice = exchange->movement == TD_MOVE_BY_SLICE;
	int first = 0;

	require(list_length(exchange->owners) % 2 == 0, WRONG_EXCHANGE);
	for (int i = 0; i < list_length(exchange->owners); i += 2)
	{
		int end = list_nth_int(exchange->owners, i);
		int node = list_nth_int(exchange->owners, i + 1);

		require(end > first && end <= TD_LAYOUT_CELLS &&
					(list_member_int(plan->nodes, node) || (by_slice && node == 0)),
				WRONG_EXCHANGE);
		first = end;
	}
	if (by_slice)
		require(list_length(exchange->keys) == 1 &&
					exprType(list_nth(exchange->spool.inputs, linitial_int(exchange->keys) - 1)) ==
						TIDOID,
				WRONG_EXCHANGE);
	else if (exchange->movement == TD_MOVE_REDISTRIBUTE && exchange->keys != NIL)
		require(first == TD_LAYOUT_CELLS, WRONG_EXCHANGE);
}

static void
check_exchange(const TdPlan *plan, const TdExchangeSpool *exchange, int number)
{
	const TdInboxSpool *inbox = get_spool_of_kind(plan, exchange->inbox, TD_TdInboxSpool);
	TdMovement movement = exchange->movement;

	require(!inbox->from_pe && inbox->exchange == number, WRONG_EXCHANGE);
	require((unsigned) movement <= TD_MOVE_HOT && movement != TD_MOVE_GATHER, WRONG_EXCHANGE);
	check_columns(exchange->spool.inputs, inbox->spool.inputs);
	check_positions(exchange->keys, list_length(exchange->spool.inputs));
	check_owners(plan, exchange);
	if (movement != TD_MOVE_HOT && exchange->hot_inbox == 0)
		return;
	inbox = get_spool_of_kind(plan, exchange->hot_inbox, TD_TdInboxSpool);
	require(exchange->keys != NIL && !inbox->from_pe && exchange->hot_inbox != exchange->inbox &&
				(movement == TD_MOVE_HOT ||
				 (movement == TD_MOVE_REDISTRIBUTE && inbox->exchange == number)),
			WRONG_EXCHANGE);
}

static void
check_inbox(const TdPlan *plan, const TdInboxSpool *inbox, int number)
{
	if (inbox->from_pe)
		return;

	const TdExchangeSpool *exchange = get_spool_of_kind(plan, inbox->exchange, TD_TdExchangeSpool);

	require(exchange->inbox == number ||
				(exchange->hot_inbox == number && exchange->movement == TD_MOVE_REDISTRIBUTE),
			WRONG_EXCHANGE);
}

static void
check_spool(const TdPlan *plan, const TdSpool *spool, int number)
{
	const TdScope scope = {plan, spool->inputs};
	const TdScope constants = {plan};
	ListCell *cell;

	require(list_length(spool->inputs) <= PG_INT16_MAX, WRONG_WIDTH);
	if (td_step_is(spool, TdScalarSpool) || td_step_is(spool, TdSieveSpool))
		require(list_length(spool->inputs) == 1, WRONG_WIDTH);
	if (td_step_is(spool, TdSieveSpool))
		check_hash_key(((const TdSieveSpool *) spool)->equality, linitial(spool->inputs));
	else if (td_step_is(spool, TdJoinSpool))
		check_hash_keys(&scope, ((const TdJoinSpool *) spool)->keys);
	else if (td_step_is(spool, TdGroupSpool))
	{
		check_hash_keys(&scope, ((const TdGroupSpool *) spool)->keys);
		foreach(cell, ((const TdGroupSpool *) spool)->aggregates)
			check_aggregate(&scope, lfirst(cell));
	}
	else if (td_step_is(spool, TdSortSpool))
	{
		check_sort_keys(((const TdSortSpool *) spool)->keys, spool->inputs);
		check_optional(&constants, ((const TdSortSpool *) spool)->offset, INT8OID);
		check_optional(&constants, ((const TdSortSpool *) spool)->count, INT8OID);
	}
	else if (td_step_is(spool, TdWindowSpool))
		check_window(&scope, (const TdWindowSpool *) spool);
	else if (td_step_is(spool, TdExchangeSpool))
		check_exchange(plan, (const TdExchangeSpool *) spool, number);
	else if (td_step_is(spool, TdInboxSpool))
		check_inbox(plan, (const TdInboxSpool *) spool, number);
}

static void
check_join_filter(const TdScope *scope, const TdJoinFilter *filter)
{
	const TdSpool *spool = get_spool(scope->plan, filter->spool);

	td_typing_check(scope, (Node *) filter->expr, InvalidOid);
	if (td_step_is(spool, TdSieveSpool))
	{
		check_key_types((Node *) filter->expr, linitial(spool->inputs));
		return;
	}
	require(td_step_is(spool, TdJoinSpool), WRONG_SPOOL);

	const List *keys = ((const TdJoinSpool *) spool)->keys;

	check_positions(list_make1_int(filter->key), list_length(keys));
	check_key_types((Node *) filter->expr,
					(Node *) ((TdHashKey *) list_nth(keys, filter->key - 1))->expr);
}

static void
check_table_scan(const TdPlan *plan, const TdTableScan *scan)
{
	const TdScope scope = {plan, scan->columns};
	ListCell *cell;

	foreach(cell, scan->columns)
	{
		require(IsA(lfirst(cell), Var), "A scan has a column that is none.");
		td_typing_require_type(exprType(lfirst(cell)));
	}
	td_typing_check_list(&scope, scan->quals, BOOLOID);
	foreach(cell, scan->join_filters)
		check_join_filter(&scope, lfirst(cell));
	check_positions(scan->outputs, list_length(scan->columns));
	require(list_length(scan->slices) == list_length(scan->servers), WRONG_WIDTH);
	check_positions(scan->slices, TD_MAX_NODES);
}

static void
check_rows(const TdScope *scope, const List *rows)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		td_typing_check_list(scope, lfirst(cell), InvalidOid);
		check_columns(lfirst(cell), linitial(rows));
	}
}

static void
check_source(Checking *checking, const TdNode *source)
{
	const TdPlan *plan = checking->plan;

	if (td_step_is(source, TdTableScan))
		check_table_scan(plan, (const TdTableScan *) source);
	else if (td_step_is(source, TdValues))
		check_rows(&(TdScope){plan}, ((const TdValues *) source)->rows);
	else
	{
		int number = ((const TdSpoolScan *) source)->spool;

		require(td_methods_of_spool(get_spool(plan, number))->reader != NULL, WRONG_SPOOL);
		checking->readers[number - 1]++;
	}
}

static void
check_probe(Checking *checking, const TdScope *left, const TdProbe *probe)
{
	const TdJoinSpool *spool = get_spool_of_kind(checking->plan, probe->spool, TD_TdJoinSpool);
	const TdScope both = {left->plan, list_concat_copy(left->columns, spool->spool.inputs)};
	int left_width = list_length(left->columns);
	int width = list_length(both.columns);
	TdJoinKind join = probe->join;
	ListCell *cell;

	checking->readers[probe->spool - 1]++;
	require((unsigned) join <= TD_JOIN_SINGLE, "A join is of no known kind.");
	require(list_length(probe->keys) == list_length(spool->keys), WRONG_WIDTH);
	td_typing_check_list(left, probe->keys, InvalidOid);
	for (int i = 0; i < list_length(probe->keys); i++)
		check_key_types(list_nth(probe->keys, i),
						(Node *) ((TdHashKey *) list_nth(spool->keys, i))->expr);
	td_typing_check_list(&both, probe->residual, BOOLOID);
	require(!probe->null_aware || ((join == TD_JOIN_ANTI || join == TD_JOIN_MARK) &&
								   list_length(probe->keys) == 1 && probe->residual == NIL),
			"A join cannot be aware of nulls.");
	check_positions(probe->outputs, width + (join == TD_JOIN_MARK));
	foreach(cell, probe->outputs)
	{
		bool is_right = lfirst_int(cell) > left_width && lfirst_int(cell) <= width;

		require(is_right ? join != TD_JOIN_SEMI && join != TD_JOIN_ANTI && join != TD_JOIN_MARK
						 : join != TD_JOIN_RIGHT_SEMI && join != TD_JOIN_RIGHT_ANTI,
				"A join does not give this column.");
	}
}

static void
check_step(Checking *checking, const TdStep *step)
{
	const TdPlan *plan = checking->plan;
	const TdSpool *spool = get_spool(plan, step->spool);
	ListCell *cell;

	check_source(checking, step->source);
	foreach(cell, step->operators)
	{
		const TdNode *node = lfirst(cell);
		const TdScope scope = {plan, td_step_columns(plan, step, foreach_current_index(cell))};

		if (td_step_is(node, TdSelect))
			td_typing_check_list(&scope, ((const TdSelect *) node)->quals, BOOLOID);
		else if (td_step_is(node, TdProject))
			td_typing_check_list(&scope, ((const TdProject *) node)->exprs, InvalidOid);
		else if (td_step_is(node, TdExpand))
			check_rows(&scope, ((const TdExpand *) node)->projections);
		else if (td_step_is(node, TdRepeat))
			td_typing_check(&scope, (Node *) ((const TdRepeat *) node)->count, INT8OID);
		else if (td_step_is(node, TdProbe))
			check_probe(checking, &scope, (const TdProbe *) node);
	}
	require(!td_step_is(spool, TdInboxSpool), WRONG_SPOOL);
	check_columns(td_step_columns(plan, step, list_length(step->operators)), spool->inputs);
}

static void
check_uses(const Checking *checking)
{
	const TdPlan *plan = checking->plan;
	List *outputs =
		plan->result != 0 ? lappend_int(list_copy(plan->gathers), plan->result) : plan->gathers;
	ListCell *cell;

	foreach(cell, outputs)
	{
		get_spool_of_kind(plan, lfirst_int(cell), TD_TdRowSpool);
		require(checking->readers[lfirst_int(cell) - 1]++ == 0, WRONG_SPOOL);
	}
	foreach(cell, plan->spools)
	{
		const TdSpool *spool = lfirst(cell);
		int readers = checking->readers[foreach_current_index(cell)];

		if (!td_step_is(spool, TdRowSpool) && !td_step_is(spool, TdInboxSpool))
			require(readers <= 1 && readers >= td_step_is(spool, TdJoinSpool),
					"A spool has too many readers, or too few.");
	}
}

void
td_check_plan(TdPlan *plan)
{
	Checking checking = {plan, palloc0(list_length(plan->spools) * sizeof(int))};
	int last = 0;
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		require(lfirst_int(cell) > last && lfirst_int(cell) <= TD_MAX_NODES,
				"A node is not valid.");
		last = lfirst_int(cell);
	}
	require(list_member_int(plan->nodes, plan->site), "It is meant for other nodes.");
	foreach(cell, plan->spools)
		check_spool(plan, lfirst(cell), foreach_current_index(cell) + 1);
	foreach(cell, plan->steps)
		check_step(&checking, lfirst(cell));
	check_uses(&checking);
	require(td_needs_set_phases(plan, false), "Its steps wait for each other.");
}
