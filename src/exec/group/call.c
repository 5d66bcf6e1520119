/*
 * Aggregates without an accumulator of their own, run through their transition functions.
 *
 * The functions are called as core's Agg node calls them in a partial and a final phase, with just
 * enough of an AggState for AggCheckCallContext() and its kin.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "src/catalog/portable.h"
#include "src/exec/group/accumulator.h"

typedef struct State
{
	TdText packed; /* the value's bytes, if it is by reference, while the row travels */
	Datum value;
	bool begun; /* it has been given the initial value */
	bool is_null;
	bool adopts; /* a strict function's first input becomes the value */
} State;

typedef struct Call
{
	AggState *node;
	Oid collation;
	int arg_count;
	TdType *arg_types;
	Oid state_type;
	int16 state_length;
	bool state_by_value;
	Datum initial;
	bool initial_is_null;
	TdPortableType portable; /* of the state as it travels; set when first needed */
	FunctionCallInfo transition;
	FunctionCallInfo combine;
	FunctionCallInfo serialize; /* these three may be NULL */
	FunctionCallInfo deserialize;
	FunctionCallInfo final;
} Call;

static HeapTuple
find_aggregate(Oid function)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", function);
	return tuple;
}

/* Queries rely on these seeing the rows of a sorted subquery in order. */
static bool
depends_on_order(Oid function)
{
	return function == F_ARRAY_AGG_ANYARRAY || function == F_ARRAY_AGG_ANYNONARRAY ||
		   function == F_STRING_AGG_TEXT_TEXT || function == F_STRING_AGG_BYTEA_BYTEA;
}

bool
td_call_supported(const Aggref *aggref)
{
	HeapTuple tuple = find_aggregate(aggref->aggfnoid);
	Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(tuple);
	bool supported = OidIsValid(form->aggcombinefn) &&
					 (form->aggtranstype != INTERNALOID ||
					  (OidIsValid(form->aggserialfn) && OidIsValid(form->aggdeserialfn)));

	ReleaseSysCache(tuple);
	return supported && !depends_on_order(aggref->aggfnoid) &&
		   func_parallel(aggref->aggfnoid) == PROPARALLEL_SAFE;
}

bool
td_call_can_travel(const Aggref *aggref)
{
	HeapTuple tuple = find_aggregate(aggref->aggfnoid);
	Oid types[FUNC_MAX_ARGS];
	int count = get_aggregate_argtypes(unconstify(Aggref *, aggref), types);
	Oid state_type = resolve_aggregate_transtype(
		aggref->aggfnoid, ((Form_pg_aggregate) GETSTRUCT(tuple))->aggtranstype, types, count);

	ReleaseSysCache(tuple);
	return td_portable_has_type(state_type);
}

static FunctionCallInfo
prepare_function(const Call *call, Oid function, Expr *expr, int arg_count)
{
	FmgrInfo *info = palloc(sizeof(FmgrInfo));
	FunctionCallInfo fcinfo = palloc0(SizeForFunctionCallInfo(arg_count));

	fmgr_info(function, info);
	fmgr_info_set_expr((Node *) expr, info);
	InitFunctionCallInfoData(*fcinfo, info, arg_count, call->collation, (Node *) call->node, NULL);
	for (int i = 0; i < arg_count; i++)
		fcinfo->args[i].isnull = true;
	return fcinfo;
}

static void
prepare_functions(Call *call, const Aggref *aggref, Form_pg_aggregate form, Oid *types, int count)
{
	Expr *expr;

	build_aggregate_transfn_expr(types, count, 0, aggref->aggvariadic, call->state_type,
								 call->collation, form->aggtransfn, InvalidOid, &expr, NULL);
	call->transition = prepare_function(call, form->aggtransfn, expr, 1 + call->arg_count);
	build_aggregate_transfn_expr(&call->state_type, 1, 0, false, call->state_type, call->collation,
								 form->aggcombinefn, InvalidOid, &expr, NULL);
	call->combine = prepare_function(call, form->aggcombinefn, expr, 2);
	if (call->state_type == INTERNALOID)
	{
		build_aggregate_serialfn_expr(form->aggserialfn, &expr);
		call->serialize = prepare_function(call, form->aggserialfn, expr, 1);
		build_aggregate_deserialfn_expr(form->aggdeserialfn, &expr);
		call->deserialize = prepare_function(call, form->aggdeserialfn, expr, 2);
		call->deserialize->args[1].isnull = false;
	}
	if (OidIsValid(form->aggfinalfn))
	{
		int arg_count = form->aggfinalextra ? 1 + count : 1;

		build_aggregate_finalfn_expr(types, arg_count, call->state_type, aggref->aggtype,
									 call->collation, form->aggfinalfn, &expr);
		call->final = prepare_function(call, form->aggfinalfn, expr, arg_count);
	}
}

static AggState *
make_agg_state(const Aggref *aggref, MemoryContext states)
{
	AggState *node = makeNode(AggState);

	node->curaggcontext = makeNode(ExprContext);
	node->curaggcontext->ecxt_per_query_memory = CurrentMemoryContext;
	node->curaggcontext->ecxt_per_tuple_memory = states;
	node->tmpcontext = makeNode(ExprContext);
	node->curpertrans = palloc0(sizeof(AggStatePerTransData));
	node->curpertrans->aggref = unconstify(Aggref *, aggref);
	return node;
}

void *
td_call_prepare(const Aggref *aggref, MemoryContext states)
{
	HeapTuple tuple = find_aggregate(aggref->aggfnoid);
	Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(tuple);
	Call *call = palloc0(sizeof(Call));
	Oid types[FUNC_MAX_ARGS];
	int count = get_aggregate_argtypes(unconstify(Aggref *, aggref), types);
	ListCell *cell;

	call->node = make_agg_state(aggref, states);
	call->collation = aggref->inputcollid;
	call->arg_count = list_length(aggref->args);
	call->arg_types = palloc(call->arg_count * sizeof(TdType));
	foreach(cell, aggref->args)
	{
		Node *arg = (Node *) lfirst_node(TargetEntry, cell)->expr;

		td_type_init(&call->arg_types[foreach_current_index(cell)], exprType(arg), exprTypmod(arg));
	}
	call->state_type =
		resolve_aggregate_transtype(aggref->aggfnoid, form->aggtranstype, types, count);
	get_typlenbyval(call->state_type, &call->state_length, &call->state_by_value);
	prepare_functions(call, aggref, form, types, count);

	Datum spelled =
		SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval, &call->initial_is_null);

	if (!call->initial_is_null)
	{
		Oid input;
		Oid input_param;

		getTypeInputInfo(call->state_type, &input, &input_param);
		call->initial = OidInputFunctionCall(input, TextDatumGetCString(spelled), input_param, -1);
	}
	ReleaseSysCache(tuple);
	return call;
}

static bool
is_own_expanded(const TdAccumulator *accumulator, Datum value, bool is_null)
{
	const Call *call = accumulator->detail;

	return DatumIsReadWriteExpandedObject(value, is_null, call->state_length) &&
		   MemoryContextGetParent(DatumGetEOHP(value)->eoh_context) == accumulator->context;
}

/* Replaces the value by a copy of another, unless a function has expanded that among the states. */
static void
set_value(TdAccumulator *accumulator, State *state, Datum value, bool is_null)
{
	const Call *call = accumulator->detail;
	Datum old = state->is_null ? (Datum) 0 : state->value;

	if (is_null)
		value = (Datum) 0;
	state->value = value;
	state->is_null = is_null;
	if (call->state_by_value || value == old)
		return;

	MemoryContext caller = MemoryContextSwitchTo(accumulator->context);

	if (!is_null && !is_own_expanded(accumulator, value, false))
		state->value = datumCopy(value, false, call->state_length);
	if (is_own_expanded(accumulator, old, old == (Datum) 0))
		DeleteExpandedObject(old);
	else if (old != (Datum) 0)
		pfree(DatumGetPointer(old));
	MemoryContextSwitchTo(caller);
}

static void
begin_state(TdAccumulator *accumulator, State *state)
{
	const Call *call = accumulator->detail;

	call->node->tmpcontext->ecxt_per_tuple_memory = CurrentMemoryContext;
	if (state->begun)
		return;
	state->begun = true;
	state->is_null = true;
	state->adopts = call->initial_is_null;
	set_value(accumulator, state, call->initial, call->initial_is_null);
}

/* Calls the transition or combine function, whose arguments after the first are set. */
static void
advance(TdAccumulator *accumulator, State *state, FunctionCallInfo fcinfo)
{
	begin_state(accumulator, state);
	if (fcinfo->flinfo->fn_strict)
	{
		for (int i = 1; i < fcinfo->nargs; i++)
			if (fcinfo->args[i].isnull)
				return;
		if (state->adopts)
		{
			state->adopts = false;
			set_value(accumulator, state, fcinfo->args[1].value, false);
			return;
		}
		if (state->is_null)
			return;
	}
	fcinfo->args[0] = (NullableDatum){state->value, state->is_null};
	fcinfo->isnull = false;

	Datum value = FunctionCallInvoke(fcinfo);

	set_value(accumulator, state, value, fcinfo->isnull);
}

static void
add_rows(TdAccumulator *accumulator, const TdTargets *targets, const TdVector *const *args,
		 TdArena *arena)
{
	const Call *call = accumulator->detail;
	const Datum *datums[FUNC_MAX_ARGS];

	for (int arg = 0; arg < call->arg_count; arg++)
		datums[arg] = td_vector_to_datums(&call->arg_types[arg], args[arg], arena);
	for (int i = 0; i < targets->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		for (int arg = 0; arg < call->arg_count; arg++)
			call->transition->args[1 + arg] =
				(NullableDatum){datums[arg][i], td_vector_is_null(args[arg], i)};
		advance(accumulator, td_accumulator_state(accumulator, targets, targets->groups[i]),
				call->transition);
	}
}

static Datum
call_with(FunctionCallInfo fcinfo, Datum value, bool *is_null)
{
	fcinfo->args[0] = (NullableDatum){value, *is_null};
	fcinfo->isnull = false;
	for (int i = 0; i < fcinfo->nargs && fcinfo->flinfo->fn_strict; i++)
		fcinfo->isnull |= fcinfo->args[i].isnull;
	value = fcinfo->isnull ? (Datum) 0 : FunctionCallInvoke(fcinfo);
	*is_null = fcinfo->isnull;
	return value;
}

static void
pack_state(TdAccumulator *accumulator, void *packed, TdArena *arena)
{
	const Call *call = accumulator->detail;
	State *state = packed;
	Datum value = state->value;

	if (!state->begun || state->is_null)
		return;
	begin_state(accumulator, state);
	if (call->serialize != NULL)
		value = call_with(call->serialize, value, &state->is_null);
	else if (call->state_by_value)
		return;
	else if (is_own_expanded(accumulator, value, false))
		value = datumCopy(value, false, call->state_length);
	if (!state->is_null)
		state->packed = td_text_make(
			DatumGetPointer(value),
			datumGetSize(value, false, call->serialize != NULL ? -1 : call->state_length));
}

static void
merge_states(TdAccumulator *accumulator, const TdTargets *targets, const char *rows, TdArena *arena)
{
	const Call *call = accumulator->detail;

	for (int i = 0; i < targets->count; i++)
	{
		const State *partial = (const State *) (rows + i * targets->width + accumulator->offset);
		State *state = td_accumulator_state(accumulator, targets, targets->groups[i]);
		NullableDatum input = {partial->value, partial->is_null};
		uint32 length = partial->packed.length;

		CHECK_FOR_INTERRUPTS();
		if (!partial->begun)
			continue;
		begin_state(accumulator, state);
		if (length > 0)
			input.value =
				PointerGetDatum(memcpy(palloc(length), td_text_data(&partial->packed), length));
		if (call->deserialize != NULL && !input.isnull)
			input.value = call_with(call->deserialize, input.value, &input.isnull);
		call->combine->args[1] = input;
		advance(accumulator, state, call->combine);
	}
}

static const TdPortableType *
portable_state(Call *call)
{
	if (!OidIsValid(call->portable.type))
		call->portable = td_portable_type(call->serialize != NULL ? BYTEAOID : call->state_type);
	return &call->portable;
}

static void
put_state(TdAccumulator *accumulator, void *finished, StringInfo message)
{
	Call *call = accumulator->detail;
	State *state = finished;

	begin_state(accumulator, state);

	bool is_null = state->is_null;
	Datum value = state->value;

	if (call->serialize != NULL && !is_null)
		value = call_with(call->serialize, value, &is_null);
	pq_sendbyte(message, is_null);
	if (!is_null)
		td_portable_put_datum(message, portable_state(call), value);
}

static void
get_state(TdAccumulator *accumulator, void *partial, StringInfo message)
{
	State *state = partial;

	*state = (State){.begun = true, .is_null = pq_getmsgbyte(message) != 0};
	if (!state->is_null)
		state->value = td_portable_get_datum(message, portable_state(accumulator->detail));
}

Datum
td_call_finish(TdAccumulator *accumulator, void *finished, bool *is_null)
{
	const Call *call = accumulator->detail;
	State *state = finished;

	begin_state(accumulator, state);
	*is_null = state->is_null;

	Datum value = MakeExpandedObjectReadOnly(state->value, *is_null, call->state_length);

	return call->final != NULL ? call_with(call->final, value, is_null) : value;
}

const TdAccumulatorMethods td_call_methods = {
	.size = sizeof(State),
	.starts_with_text = true,
	.takes_nulls = true,
	.add = add_rows,
	.merge = merge_states,
	.pack = pack_state,
	.put = put_state,
	.get = get_state,
};
