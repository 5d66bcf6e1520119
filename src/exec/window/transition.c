/*
 * Any aggregate over a moving frame, through its own transition and final functions.
 *
 * Rows that leave the frame are taken out by the inverse transition function if there is one and
 * it agrees; otherwise the aggregate starts over.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "src/exec/window/function.h"

struct TdFrameAggregate
{
	TdWindowCall *call;
	WindowAggState *node; /* what AggCheckCallContext() looks for; it has the state's context */
	MemoryContext scratch;
	FunctionCallInfo forward;
	FunctionCallInfo inverse; /* these two may be NULL */
	FunctionCallInfo final;
	int16 state_length;
	bool state_by_value;
	NullableDatum initial;

	/* The state holds `count` of the rows from `start` up to `end`. */
	NullableDatum state;
	int64 count;
	int64 start;
	int64 end;
};

static FunctionCallInfo
prepare_call(const TdFrameAggregate *aggregate, Oid function, Expr *expr, int arg_count)
{
	if (!OidIsValid(function))
		return NULL;

	FmgrInfo *info = palloc(sizeof(FmgrInfo));
	FunctionCallInfo fcinfo = palloc0(SizeForFunctionCallInfo(arg_count));

	fmgr_info(function, info);
	fmgr_info_set_expr((Node *) expr, info);
	InitFunctionCallInfoData(*fcinfo, info, arg_count, aggregate->call->plan->inputcollid,
							 (Node *) aggregate->node, NULL);
	for (int a = 0; a < arg_count; a++)
		fcinfo->args[a].isnull = true;
	return fcinfo;
}

static void
read_initial_value(TdFrameAggregate *aggregate, HeapTuple tuple, bool moving, Oid state_type)
{
	Datum literal = SysCacheGetAttr(
		AGGFNOID, tuple, moving ? Anum_pg_aggregate_aggminitval : Anum_pg_aggregate_agginitval,
		&aggregate->initial.isnull);
	Oid input;
	Oid parameter;

	if (aggregate->initial.isnull)
		return;
	getTypeInputInfo(state_type, &input, &parameter);
	aggregate->initial.value =
		OidInputFunctionCall(input, TextDatumGetCString(literal), parameter, -1);
}

static void
prepare_functions(TdFrameAggregate *aggregate, HeapTuple tuple)
{
	const WindowFunc *plan = aggregate->call->plan;
	Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(tuple);
	bool moving = OidIsValid(form->aggminvtransfn) &&
				  form->aggmfinalmodify == AGGMODIFY_READ_ONLY &&
				  !(aggregate->call->clause->frameOptions & FRAMEOPTION_START_UNBOUNDED_PRECEDING);
	Oid forward = moving ? form->aggmtransfn : form->aggtransfn;
	Oid inverse = moving ? form->aggminvtransfn : InvalidOid;
	Oid final = moving ? form->aggmfinalfn : form->aggfinalfn;
	int arg_count = list_length(plan->args);
	int final_count = (moving ? form->aggmfinalextra : form->aggfinalextra) ? arg_count + 1 : 1;
	Oid types[FUNC_MAX_ARGS];
	Expr *exprs[3] = {NULL};

	for (int a = 0; a < arg_count; a++)
		types[a] = exprType(list_nth(plan->args, a));

	Oid state_type = resolve_aggregate_transtype(
		plan->winfnoid, moving ? form->aggmtranstype : form->aggtranstype, types, arg_count);

	build_aggregate_transfn_expr(types, arg_count, 0, false, state_type, plan->inputcollid, forward,
								 inverse, &exprs[0], &exprs[1]);
	if (OidIsValid(final))
		build_aggregate_finalfn_expr(types, final_count, state_type, plan->wintype,
									 plan->inputcollid, final, &exprs[2]);
	aggregate->forward = prepare_call(aggregate, forward, exprs[0], arg_count + 1);
	aggregate->inverse = prepare_call(aggregate, inverse, exprs[1], arg_count + 1);
	aggregate->final = prepare_call(aggregate, final, exprs[2], final_count);
	get_typlenbyval(state_type, &aggregate->state_length, &aggregate->state_by_value);
	read_initial_value(aggregate, tuple, moving, state_type);
}

TdFrameAggregate *
td_transition_create(TdWindowCall *call)
{
	TdFrameAggregate *aggregate = palloc0(sizeof(TdFrameAggregate));
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->plan->winfnoid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", call->plan->winfnoid);
	aggregate->call = call;
	aggregate->node = makeNode(WindowAggState);
	aggregate->node->curaggcontext =
		AllocSetContextCreate(CurrentMemoryContext, "tdext frame state", ALLOCSET_DEFAULT_SIZES);
	aggregate->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "tdext frame row", ALLOCSET_DEFAULT_SIZES);
	prepare_functions(aggregate, tuple);
	ReleaseSysCache(tuple);
	return aggregate;
}

/* Makes a value the state, in the state's own memory. */
static void
adopt_state(TdFrameAggregate *aggregate, NullableDatum value)
{
	NullableDatum old = aggregate->state;

	if (!aggregate->state_by_value && (old.isnull || value.isnull || old.value != value.value))
	{
		MemoryContext caller = MemoryContextSwitchTo(aggregate->node->curaggcontext);

		if (!value.isnull)
			value.value = datumCopy(value.value, false, aggregate->state_length);
		if (!old.isnull)
			pfree(DatumGetPointer(old.value));
		MemoryContextSwitchTo(caller);
	}
	aggregate->state = value;
}

static void
start_over(TdFrameAggregate *aggregate, int64 row)
{
	MemoryContextReset(aggregate->node->curaggcontext);
	aggregate->state.isnull = true;
	adopt_state(aggregate, aggregate->initial);
	aggregate->count = 0;
	aggregate->start = aggregate->end = row;
}

/* Sets the call's arguments from a row; false if the function is not to see the row. */
static bool
load_arguments(const TdFrameAggregate *aggregate, FunctionCallInfo fcinfo, const char *row)
{
	const TdWindowCall *call = aggregate->call;

	CHECK_FOR_INTERRUPTS();
	if (!td_window_passes(call, row))
		return false;
	fcinfo->args[0] = aggregate->state;
	for (int a = 1; a < fcinfo->nargs; a++)
	{
		int column = list_nth_int(call->args, a - 1);

		fcinfo->args[a].isnull = td_window_is_null(call, row, column);
		if (!fcinfo->args[a].isnull)
			fcinfo->args[a].value =
				td_cell_to_datum(&call->layout->types[column], td_window_cell(call, row, column));
		else if (fcinfo->flinfo->fn_strict)
			return false;
	}
	return true;
}

static NullableDatum
invoke(FunctionCallInfo fcinfo)
{
	Datum value;

	fcinfo->isnull = false;
	value = FunctionCallInvoke(fcinfo);
	return (NullableDatum){value, fcinfo->isnull};
}

static void
take_in(TdFrameAggregate *aggregate, const char *row)
{
	FunctionCallInfo fcinfo = aggregate->forward;

	if (!load_arguments(aggregate, fcinfo, row))
		return;

	/* A strict function without an initial value starts from the first input. */
	if (!fcinfo->flinfo->fn_strict || !aggregate->state.isnull)
		adopt_state(aggregate, invoke(fcinfo));
	else if (aggregate->count == 0)
		adopt_state(aggregate, fcinfo->args[1]);
	if (aggregate->inverse != NULL && aggregate->state.isnull)
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("moving-aggregate transition function must not return null")));
	aggregate->count++;
}

/* False if the aggregate must start over instead. */
static bool
take_out(TdFrameAggregate *aggregate, const char *row)
{
	if (!load_arguments(aggregate, aggregate->inverse, row))
		return true;
	if (--aggregate->count == 0)
		return false;
	adopt_state(aggregate, invoke(aggregate->inverse));
	return !aggregate->state.isnull;
}

static void
slide(TdFrameAggregate *aggregate, int64 start, int64 end)
{
	TdWindowCall *call = aggregate->call;

	if (start >= aggregate->end || (start > aggregate->start && aggregate->inverse == NULL))
		start_over(aggregate, start);
	while (aggregate->start < start)
	{
		if (!take_out(aggregate, td_cursor_row(&call->other, aggregate->start++)))
			start_over(aggregate, start);
		MemoryContextReset(aggregate->scratch);
	}
	for (; aggregate->end < end; aggregate->end++)
	{
		take_in(aggregate, td_cursor_row(&call->tail, aggregate->end));
		MemoryContextReset(aggregate->scratch);
	}
}

Datum
td_transition_result(TdFrameAggregate *aggregate, int64 start, int64 end, bool *is_null)
{
	const TdType *type = &aggregate->call->type;
	FunctionCallInfo final = aggregate->final;
	MemoryContext caller = MemoryContextSwitchTo(aggregate->scratch);

	slide(aggregate, start, end);

	NullableDatum result = aggregate->state;

	if (final != NULL)
	{
		final->args[0] = result;
		if (final->flinfo->fn_strict && (result.isnull || final->nargs > 1))
			result.isnull = true;
		else
			result = invoke(final);
	}
	MemoryContextSwitchTo(caller);
	*is_null = result.isnull;
	result.value = result.isnull ? 0 : datumCopy(result.value, type->by_value, type->length);
	MemoryContextReset(aggregate->scratch);
	return result.value;
}
