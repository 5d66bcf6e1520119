/*
 * Function and operator calls: through a kernel when there is one and it takes the batch, and
 * otherwise through fmgr, row by row.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "src/compat/expression.h"
#include "src/vector/term.h"

/* What functions leave behind is freed after this many rows. */
#define ROWS_PER_RESET 16

Datum
td_term_keep_datum(const TdTerm *term, Datum value, TdArena *arena)
{
	Size size;

	if (term->type.by_value)
		return value;
	if (term->type.length == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(value)))
	{
		MemoryContext caller = MemoryContextSwitchTo(arena->context);

		value = td_datum_detoast(value);
		MemoryContextSwitchTo(caller);
		return value;
	}
	size = datumGetSize(value, false, term->type.length);
	return PointerGetDatum(
		memcpy(MemoryContextAlloc(arena->context, size), DatumGetPointer(value), size));
}

static const TdVector *
call_by_rows(TdTerm *term, const TdVector **args, const bool *skipped, int count, TdArena *arena)
{
	FunctionCallInfo fcinfo = term->fcinfo;
	const Datum **inputs = td_arena_array(arena, const Datum *, term->arg_count);
	Datum *results = td_arena_array(arena, Datum, count);
	bool *nulls = td_arena_array(arena, bool, count);
	MemoryContext caller;

	for (int a = 0; a < term->arg_count; a++)
		inputs[a] = td_vector_to_datums(&term->args[a]->type, args[a], arena);
	if (term->scratch == NULL)
		term->scratch = AllocSetContextCreate(term->home, "tdext call", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(term->scratch);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (i % ROWS_PER_RESET == 0)
			MemoryContextReset(term->scratch);
		results[i] = 0;
		nulls[i] = skipped != NULL && skipped[i];
		if (nulls[i])
			continue;
		for (int a = 0; a < term->arg_count; a++)
			fcinfo->args[a] = (NullableDatum){inputs[a][i], td_vector_is_null(args[a], i)};
		fcinfo->isnull = false;
		results[i] = FunctionCallInvoke(fcinfo);
		nulls[i] = fcinfo->isnull;
		if (!nulls[i])
			results[i] = td_term_keep_datum(term, results[i], arena);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(term->scratch);
	return td_vector_from_datums(&term->type, results, nulls, count, arena);
}

Datum
td_call_row(const TdCall *call, int row)
{
	const TdTerm *term = call->term;
	MemoryContext caller = MemoryContextSwitchTo(call->arena->context);
	Datum result;

	CHECK_FOR_INTERRUPTS();
	for (int a = 0; a < term->arg_count; a++)
		term->fcinfo->args[a] =
			(NullableDatum){td_vector_datum(&term->args[a]->type, call->args[a], row), false};
	term->fcinfo->isnull = false;
	result = FunctionCallInvoke(term->fcinfo);
	Assert(!term->fcinfo->isnull);
	MemoryContextSwitchTo(caller);
	return result;
}

bool
td_call_any_flagged(const TdCall *call, const bool *flags)
{
	if (call->nulls != NULL)
		flags = td_flags_and(flags, td_flags_not(call->nulls, call->count, call->arena),
							 call->count, call->arena);
	return memchr(flags, true, call->count) != NULL;
}

TdVector *
td_call_result(const TdCall *call)
{
	TdKind kind = call->term->type.kind;

	return td_vector_wrap(kind, td_arena_alloc(call->arena, td_kind_size(kind) * call->count),
						  call->count, call->arena);
}

static const TdVector *
call_kernel(TdTerm *term, const TdVector **args, const bool *nulls, int count, TdArena *arena)
{
	TdCall call = {.term = term, .count = count, .nulls = nulls, .arena = arena};
	TdVector *result;

	for (int a = 0; a < term->arg_count; a++)
	{
		if (args[a]->kind != term->args[a]->type.kind && !term->takes_wide_numerics)
			return NULL;
		call.args[a] =
			args[a]->form == TD_FORM_DICTIONARY ? td_vector_flatten(args[a], arena) : args[a];
	}
	result = term->kernel(&call);
	if (result != NULL)
		result->nulls = nulls;
	return result;
}

static const TdVector *
run_call(TdTerm *term, const TdFrame *frame)
{
	TdArena *arena = frame->arena;
	const TdVector **args = td_arena_array(arena, const TdVector *, term->arg_count);
	bool strict = term->fcinfo->flinfo->fn_strict;
	bool constant = !term->is_volatile;
	const TdVector *result = NULL;
	const bool *nulls = NULL;
	int count;

	for (int a = 0; a < term->arg_count; a++)
	{
		args[a] = td_term_eval(term->args[a], frame);
		constant &= args[a]->form == TD_FORM_CONSTANT;
	}
	count = constant ? 1 : frame->count;
	for (int a = 0; a < term->arg_count; a++)
	{
		if (strict && args[a]->form == TD_FORM_CONSTANT && args[a]->nulls != NULL)
			return td_vector_null(&term->type, frame->count, arena);
		if (strict)
			nulls = td_flags_or(nulls, args[a]->nulls, count, arena);
		if (constant)
			args[a] = td_vector_repeat(args[a], 1, arena);
	}
	if (term->kernel != NULL && (constant || !term->is_volatile))
		result = call_kernel(term, args, nulls, count, arena);
	if (result == NULL)
		result = call_by_rows(term, args, nulls, count, arena);
	return constant ? td_vector_repeat(result, frame->count, arena) : result;
}

bool
td_term_bind(TdTerm *term, const TdKernelEntry *entry)
{
	term->kernel = entry->kernel;
	term->variant = entry->variant;
	term->cost += entry->cost;
	term->can_fail |= entry->can_fail;
	return true;
}

static bool
bind_kernel(TdTerm *term, Oid opno)
{
	static const TdKernelEntry *const tables[] = {td_integer_kernels, td_decimal_kernels,
												  td_float_kernels, td_calendar_kernels,
												  td_string_kernels};

	if (!term->fcinfo->flinfo->fn_strict || term->arg_count > TD_KERNEL_ARGS)
		return false;
	for (size_t t = 0; t < lengthof(tables); t++)
		for (const TdKernelEntry *entry = tables[t]; entry->function != InvalidOid; entry++)
			if (entry->function == term->function)
				return td_term_bind(term, entry);
	if (OidIsValid(opno) && term->arg_count == 2 && td_compare_bind(term, opno))
		return true;
	return td_like_bind(term) || td_teradata_bind(term);
}

void
td_check_function_access(Oid function)
{
	AclResult access = td_compat_function_aclcheck(function, GetUserId());

	if (access != ACLCHECK_OK)
		aclcheck_error(access, OBJECT_FUNCTION, get_func_name(function));
	InvokeFunctionExecuteHook(function);
}

static TdTerm *
compile_call(TdCompiler *compiler, Expr *expr, Oid function, Oid opno, Oid collation, List *args)
{
	TdTerm *term = td_term_begin(run_call, expr, args);
	FmgrInfo *info = palloc(sizeof(FmgrInfo));

	td_check_function_access(function);
	fmgr_info(function, info);
	fmgr_info_set_expr((Node *) expr, info);
	term->function = function;
	term->collation = collation;
	term->is_volatile |= func_volatile(function) == PROVOLATILE_VOLATILE;
	term->fcinfo = palloc0(SizeForFunctionCallInfo(term->arg_count));
	InitFunctionCallInfoData(*term->fcinfo, info, term->arg_count, collation, NULL, NULL);
	if (!bind_kernel(term, opno))
	{
		/* A polymorphic function may tell apart arguments that differ only in their labels. */
		term->compares_expr = true;
		term->cost += TD_COST_FMGR;
		term->can_fail = true;
	}
	return td_decimal_fuse(compiler, td_term_finish(compiler, term));
}

TdTerm *
td_compile_function(TdCompiler *compiler, FuncExpr *expr)
{
	return compile_call(compiler, (Expr *) expr, expr->funcid, InvalidOid, expr->inputcollid,
						td_compile_list(compiler, expr->args));
}

TdTerm *
td_compile_operator(TdCompiler *compiler, OpExpr *expr, List *args)
{
	Oid function = OidIsValid(expr->opfuncid) ? expr->opfuncid : get_opcode(expr->opno);

	return compile_call(compiler, (Expr *) expr, function, expr->opno, expr->inputcollid, args);
}
