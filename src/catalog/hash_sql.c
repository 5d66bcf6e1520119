/*
 * The SQL functions from values to row hashes, buckets and AMPs.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "varatt.h"

#include "src/catalog/map.h"

PG_FUNCTION_INFO_V1(td_sql_hashrow);
PG_FUNCTION_INFO_V1(td_sql_delta_key);
PG_FUNCTION_INFO_V1(td_sql_hashbucket);
PG_FUNCTION_INFO_V1(td_sql_hashamp);
PG_FUNCTION_INFO_V1(td_sql_hashbakamp);
PG_FUNCTION_INFO_V1(td_sql_highest_amp);

static const TdHasher *
argument_hashers(FunctionCallInfo fcinfo)
{
	FmgrInfo *function = fcinfo->flinfo;

	if (function->fn_extra == NULL)
	{
		const FuncExpr *call = (const FuncExpr *) function->fn_expr;
		TdHasher *hashers = MemoryContextAlloc(function->fn_mcxt, PG_NARGS() * sizeof(TdHasher));

		if (call == NULL || !IsA(call, FuncExpr) || call->funcvariadic)
			ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							errmsg("the values of a row hash must be separate arguments")));
		for (int i = 0; i < PG_NARGS(); i++)
			hashers[i] = td_rowhash_hasher(exprType(list_nth(call->args, i)),
										   exprCollation(list_nth(call->args, i)));
		function->fn_extra = hashers;
	}
	return function->fn_extra;
}

static uint32
hash_arguments(FunctionCallInfo fcinfo)
{
	const TdHasher *hashers = argument_hashers(fcinfo);
	uint64 sum = 0;

	for (int i = 0; i < PG_NARGS(); i++)
		if (!PG_ARGISNULL(i))
			sum += td_rowhash_datum(&hashers[i], PG_GETARG_DATUM(i));
	return td_rowhash_finish(sum);
}

Datum
td_sql_hashrow(PG_FUNCTION_ARGS)
{
	uint32 hash = pg_hton32(PG_NARGS() == 0 ? PG_UINT32_MAX : hash_arguments(fcinfo));

	for (int i = 0; i < PG_NARGS(); i++)
		if (argument_hashers(fcinfo)[i].kind == TD_HASH_NONE)
			ereport(ERROR, (errcode(ERRCODE_UNDEFINED_FUNCTION),
							errmsg("values of type %s have no row hash",
								   format_type_be(get_fn_expr_argtype(fcinfo->flinfo, i)))));
	PG_RETURN_BYTEA_P(cstring_to_text_with_len((const char *) &hash, sizeof(hash)));
}

Datum
td_sql_delta_key(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32((int32) hash_arguments(fcinfo));
}

/* A shorter string of bytes is padded with zeros, as BYTE(4) is. */
Datum
td_sql_hashbucket(PG_FUNCTION_ARGS)
{
	uint32 hash = PG_UINT32_MAX;

	if (PG_NARGS() > 0)
	{
		bytea *bytes = PG_GETARG_BYTEA_PP(0);

		if (VARSIZE_ANY_EXHDR(bytes) > sizeof(hash))
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("a row hash has at most four bytes")));
		hash = 0;
		memcpy(&hash, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
	}
	PG_RETURN_INT32(td_rowhash_bucket(pg_ntoh32(hash)));
}

/* NULL stands for the default map.  The colocation name follows it, if the function takes one. */
static const TdMap *
map_argument(FunctionCallInfo fcinfo, int number)
{
	const TdMap *map = PG_ARGISNULL(number)
						   ? td_map_default()
						   : td_map_lookup(text_to_cstring(PG_GETARG_TEXT_PP(number)));

	if (PG_NARGS() == number + 1)
		return map;
	if (PG_ARGISNULL(number + 1) != (map->parent == NULL))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 map->parent ? errmsg("sparse map \"%s\" needs a colocation name", map->name)
							 : errmsg("map \"%s\" is not sparse, and takes no colocation name",
									  map->name)));
	return map;
}

/* The AMPs of a sparse map are numbered as in its parent. */
static int
sparse_amp(FunctionCallInfo fcinfo, const TdMap *map, int32 bucket)
{
	/* Only the choice of AMPs is wanted, not a layout for every row. */
	TdMap chosen = *map;

	chosen.first_turn = td_map_first_turn(map, text_to_cstring(PG_GETARG_TEXT_PP(2)));
	return td_map_sparse_amp(&chosen, td_map_sparse_place(map->amps, bucket));
}

static Datum
amp_of_bucket(FunctionCallInfo fcinfo, bool fallback)
{
	const TdMap *map = map_argument(fcinfo, 1);

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();

	int32 bucket = PG_GETARG_INT32(0);

	if (bucket < 0 || bucket >= TD_BUCKET_COUNT)
		ereport(ERROR,
				(errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				 errmsg("hash bucket %d is not between 0 and %d", bucket, TD_BUCKET_COUNT - 1)));

	int amp = map->parent ? sparse_amp(fcinfo, map, bucket) : td_map_amp(map->layout, bucket);

	PG_RETURN_INT32(fallback ? td_map_fallback_amp(map->layout, amp) : amp);
}

Datum
td_sql_hashamp(PG_FUNCTION_ARGS)
{
	return amp_of_bucket(fcinfo, false);
}

Datum
td_sql_hashbakamp(PG_FUNCTION_ARGS)
{
	return amp_of_bucket(fcinfo, true);
}

Datum
td_sql_highest_amp(PG_FUNCTION_ARGS)
{
	const TdMap *map = map_argument(fcinfo, 0);

	PG_RETURN_INT32((map->parent ? map->amps : td_map_amp_count(map->layout)) - 1);
}
