/*
 * tdext.blocks(), check_table() and salvage() of a shell, and tdext.sizes() and pack() of any
 * table.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "commands/tablecmds.h"
#include "funcapi.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "src/compat/storage.h"
#include "src/catalog/catalog.h"
#include "src/catalog/portable.h"
#include "src/catalog/shard.h"
#include "src/bynet/service.h"
#include "src/write/pack.h"
#include "src/write/pack_move.h"
#include "src/dispatch/fallback/fallback.h"
#include "src/dispatch/shard_ddl.h"
#include "src/dispatch/shard_rows.h"
#include "src/commands/inspect.h"

/* The numbers of a shard's containers and runs are shown after that of its slice. */
#define SLICE_FACTOR INT64CONST(10000000000)

#define PROBLEM_COLUMN 2
#define SIZE_COUNT 3

PG_FUNCTION_INFO_V1(td_sql_sizes);
PG_FUNCTION_INFO_V1(td_pack_sql);

static const struct
{
	const char *function; /* whose rows it gives; NULL for the table's */
	int numbers;		  /* its first columns that number containers or runs */
	uint64 (*run)(Relation rel, ReturnSetInfo *result);
} inspections[] = {
	[TD_INSPECT_BLOCKS] = {"blocks", 2, td_inspect_blocks},
	[TD_INSPECT_CHECK] = {"check_table", 1, td_inspect_check},
	[TD_INSPECT_SALVAGE] = {NULL, 0, td_inspect_salvage},
};

static void
serve_inspect(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), AccessShareLock);
	int kind = pq_getmsgbyte(request);
	ReturnSetInfo result = {.setResult = tuplestore_begin_heap(false, false, work_mem),
							.setDesc = CreateTupleDescCopy(RelationGetDescr(shard))};

	if (kind >= lengthof(inspections))
		td_portable_reject("It asks for an unknown inspection.");
	if (inspections[kind].function != NULL)
		get_func_result_type(td_catalog_function(inspections[kind].function, 1), NULL,
							 &result.setDesc);

	uint64 skipped = inspections[kind].run(shard, &result);

	table_close(shard, NoLock);
	td_shardrows_reply(request, reply, result.setResult, result.setDesc, skipped);
}

static void
add_problem(ReturnSetInfo *result, Datum *values, bool *nulls, int node, const char *problem)
{
	values[PROBLEM_COLUMN] =
		CStringGetTextDatum(psprintf("node \"%s\": %s", td_member_get(node)->name, problem));
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* Sound shards can be read, which shows whether each row lies in the slice of its hash. */
static void
check_slices(Relation shell, const TdPlacement *placement, ReturnSetInfo *result)
{
	int64 strays[TD_MAX_NODES];
	Datum values[PROBLEM_COLUMN + 1] = {0};
	bool nulls[PROBLEM_COLUMN + 1] = {true, true, false};

	td_inspect_count_strays(placement, strays);
	for (int i = 0; i < placement->layout->nslices; i++)
		if (strays[i] > 0)
			add_problem(
				result, values, nulls,
				td_placement_server(placement, placement->layout->slices[i], GetActiveSnapshot()),
				psprintf("%lld rows of table \"%s\" belong to another slice", (long long) strays[i],
						 RelationGetRelationName(shell)));
}

static void
check_copies(Relation shell, const TdPlacement *placement, ReturnSetInfo *result)
{
	Datum values[PROBLEM_COLUMN + 1] = {0};
	bool nulls[PROBLEM_COLUMN + 1] = {true, true, false};
	ListCell *cell;

	foreach(cell, td_fallback_compare(placement, GetActiveSnapshot()))
		add_problem(
			result, values, nulls, lfirst_int(cell),
			psprintf("its rows of table \"%s\" differ from their fallback copy on node \"%s\"",
					 RelationGetRelationName(shell),
					 td_member_get(placement->layout->buddies[lfirst_int(cell)])->name));
}

static void
inspect_copy(Relation shell, TdPlacement placement, TdInspection kind, ReturnSetInfo *result)
{
	Snapshot snapshot = GetActiveSnapshot();
	StringInfo body = makeStringInfo();
	Datum *values = palloc(result->setDesc->natts * sizeof(Datum));
	bool *nulls = palloc(result->setDesc->natts);
	uint64 skipped;

	pq_sendbyte(body, kind);

	TdShardRows *rows = td_shardrows_begin(&placement, "shard.inspect", body,
										   (TdRemoteAccess){snapshot}, result->setDesc, &skipped);

	if (skipped > 0)
		ereport(WARNING, (errcode(ERRCODE_DATA_CORRUPTED),
						  errmsg("skipping up to %llu rows in damaged containers of table \"%s\"",
								 (unsigned long long) skipped, RelationGetRelationName(shell)),
						  errhint("tdext.check_table() lists them.")));
	for (int slice; (slice = td_shardrows_next(rows, values, nulls)) != 0;)
	{
		for (int i = 0; i < inspections[kind].numbers; i++)
			values[i] = Int64GetDatum(slice * SLICE_FACTOR + DatumGetInt64(values[i]));
		if (kind == TD_INSPECT_CHECK && !nulls[PROBLEM_COLUMN])
			add_problem(result, values, nulls, td_placement_server(&placement, slice, snapshot),
						TextDatumGetCString(values[PROBLEM_COLUMN]));
		else
			tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

static void
inspect_shards(Relation shell, TdInspection kind, ReturnSetInfo *result)
{
	TdPlacement placement = td_placement_get(shell, GetActiveSnapshot());

	inspect_copy(shell, placement, kind, result);
	if (kind == TD_INSPECT_CHECK && placement.fallback)
		inspect_copy(shell, td_fallback_spare(placement), kind, result);
	if (kind != TD_INSPECT_CHECK || tuplestore_tuple_count(result->setResult) > 0)
		return;
	check_slices(shell, &placement, result);

	/* This transaction's own changes reach the other copy only when it commits. */
	if (!placement.writing)
		check_copies(shell, &placement, result);
}

Datum
td_inspect_run(FunctionCallInfo fcinfo, Oid relid, TdInspection kind)
{
	Relation rel = td_inspect_open(relid);

	InitMaterializedSRF(fcinfo, 0);
	if (td_placement_is_shell(rel))
		inspect_shards(rel, kind, (ReturnSetInfo *) fcinfo->resultinfo);
	else
		(void) inspections[kind].run(rel, (ReturnSetInfo *) fcinfo->resultinfo);
	relation_close(rel, NoLock);
	return (Datum) 0;
}

static void
measure(Relation rel, int64 *sizes)
{
	Datum relid = ObjectIdGetDatum(RelationGetRelid(rel));

	sizes[0] =
		DatumGetInt64(DirectFunctionCall2(pg_relation_size, relid, CStringGetTextDatum("main")));
	sizes[1] = DatumGetInt64(DirectFunctionCall1(pg_table_size, relid));
	sizes[2] = DatumGetInt64(DirectFunctionCall1(pg_indexes_size, relid));
}

static void
serve_sizes(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), AccessShareLock);
	int64 sizes[SIZE_COUNT];

	measure(shard, sizes);
	for (int i = 0; i < SIZE_COUNT; i++)
		pq_sendint64(reply, sizes[i]);
	table_close(shard, NoLock);
}

static void
add_shards(Relation shell, int64 *sizes)
{
	TdPlacement placement = td_placement_get(shell, NULL);
	ListCell *cell;

	foreach(cell, td_shardddl_call(&placement, "shard.sizes", NULL, (TdRemoteAccess){0}))
		for (int i = 0; i < SIZE_COUNT; i++)
			sizes[i] += pq_getmsgint64(lfirst(cell));
}

/* Like core's functions of sizes it needs no privilege, and gives NULL for a dropped table. */
Datum
td_sql_sizes(PG_FUNCTION_ARGS)
{
	Relation rel = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	int64 sizes[SIZE_COUNT] = {0};
	Datum values[SIZE_COUNT];
	bool nulls[SIZE_COUNT] = {0};
	TupleDesc desc;

	if (rel == NULL)
		PG_RETURN_NULL();
	if (td_placement_is_shell(rel))
		add_shards(rel, sizes);
	else
		measure(rel, sizes);
	relation_close(rel, AccessShareLock);
	for (int i = 0; i < SIZE_COUNT; i++)
		values[i] = Int64GetDatum(sizes[i]);
	get_call_result_type(fcinfo, NULL, &desc);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, nulls)));
}

static void
serve_pack(StringInfo request, StringInfo reply)
{
	Relation shard = td_shard_open(td_shard_get(request), ShareUpdateExclusiveLock);

	td_move_snapshot = GetActiveSnapshot();
	PG_TRY();
	{
		td_pack_as_owner(shard, td_pack_table);
	}
	PG_FINALLY();
	{
		td_move_snapshot = NULL;
	}
	PG_END_TRY();
	table_close(shard, NoLock);
}

static void
pack_shards(Relation shell)
{
	TdPlacement placement = td_placement_get(shell, NULL);
	TdRemoteAccess access = td_shardddl_writing();

	access.snapshot = RegisterSnapshot(GetTransactionSnapshot());
	(void) td_shardddl_maintain(&placement, "shard.pack", NULL, access);
	UnregisterSnapshot(access.snapshot);
}

static void
check_owner(Oid relid)
{
	if (!td_owns_relation(relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relid)),
					   get_rel_name(relid));
}

Datum
td_pack_sql(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);

	PreventCommandDuringRecovery("tdext.pack()");
	PreventCommandIfReadOnly("tdext.pack()");
	check_owner(relid);

	Relation rel = table_open(relid, ShareUpdateExclusiveLock);

	check_owner(relid);
	if (!td_catalog_is_tdext(rel))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("\"%s\" is not a tdext table", RelationGetRelationName(rel))));
	if (RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot pack temporary tables of other sessions")));

	/* Our own open scans and pending triggers hold TIDs, and would take a move for a deletion. */
	CheckTableNotInUse(rel, "pack");
	if (td_placement_is_shell(rel))
		pack_shards(rel);
	else
		td_pack_as_owner(rel, td_pack_table);
	table_close(rel, NoLock);
	PG_RETURN_VOID();
}

void
td_inspect_init(void)
{
	td_service_register("shard.inspect", serve_inspect);
	td_service_register("shard.census", td_inspect_serve_census);
	td_service_register("shard.sizes", serve_sizes);
	td_service_register("shard.pack", serve_pack);
}
