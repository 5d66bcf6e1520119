/*
 * A node's side of loading a shell: an ordinary load of one shard, kept in a handle.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "libpq/pqformat.h"
#include "utils/memutils.h"

#include "src/compat/load.h"
#include "src/base/decimal.h"
#include "src/catalog/shard.h"
#include "src/bynet/service.h"
#include "src/txn/handle.h"
#include "src/txn/twin.h"
#include "src/dispatch/index_check.h"
#include "src/dispatch/load.h"
#include "src/dispatch/row_call.h"

typedef struct ShardLoad
{
	Relation shard;
	EState *estate;
	ResultRelInfo *result;
	TdLoad *load;
	TdPortableType *types; /* of each column; NULL unless one is nested */
	uint64 rows;
	uint64 indexed_line;
} ShardLoad;

static const TdHandleKind load_kind = {.name = "load"};

EState *
td_spread_open_target(Relation rel, CommandId cid, ResultRelInfo **result)
{
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

	estate->es_output_cid = cid;
	*result = makeNode(ResultRelInfo);
	InitResultRelInfo(*result, rel, 0, NULL, 0);
	MemoryContextSwitchTo(caller);
	return estate;
}

void
td_spread_close_target(EState *estate, ResultRelInfo *result)
{
	ExecCloseIndices(result);
	ExecResetTupleTable(estate->es_tupleTable, false);
	FreeExecutorState(estate);
}

static TdPortableType *
nested_types(TupleDesc desc)
{
	TdPortableType *types = palloc0(sizeof(TdPortableType) * desc->natts);
	bool any = false;

	for (int i = 0; i < desc->natts; i++)
	{
		if (!TupleDescAttr(desc, i)->attisdropped)
			types[i] = td_portable_type(TupleDescAttr(desc, i)->atttypid);
		any |= types[i].nested;
	}
	return any ? types : NULL;
}

static void
serve_open(StringInfo request, StringInfo reply)
{
	TdHandle *handle = td_handle_open(request, &load_kind);
	MemoryContext caller = MemoryContextSwitchTo(handle->context);
	ShardLoad *state = palloc0(sizeof(ShardLoad));

	handle->state = state;
	state->shard = td_shard_open(td_shard_get(request), RowExclusiveLock);

	TdShardGuard guard = td_shard_enter(state->shard);

	state->types = nested_types(RelationGetDescr(state->shard));
	state->estate = td_spread_open_target(state->shard, td_twin_command(), &state->result);
	state->load = td_load_begin(state->result, state->estate, false);
	state->load->drops = pq_getmsgbyte(request);
	td_shard_leave(guard);
	MemoryContextSwitchTo(caller);
}

static inline bool
field_fits(const TdField *field, TdStorageType type)
{
	int unused = 64 - 8 * type.length;

	switch (field->kind)
	{
		case TD_FIELD_NULL:
			return true;
		case TD_FIELD_INTEGER:
			return type.kind <= TD_COLUMN_FLOAT &&
				   (int64) ((uint64) field->value << unused) >> unused == field->value;
		case TD_FIELD_DECIMAL:
			return type.kind == TD_COLUMN_DECIMAL && field->scale <= TD_DECIMAL_MAX_DIGITS64;
		case TD_FIELD_BYTES:
			return type.kind > TD_COLUMN_FLOAT &&
				   (type.length < 0 || field->bytes.size == (uint32) type.length);
	}
	return false;
}

static bool
is_well_formed(const TdTableLayout *layout, const StringInfoData *record)
{
	Size at = 0;
	TdField field;

	for (int i = 0; i < layout->count; i++)
	{
		if (at >= (Size) record->len)
			return false;
		at += td_record_get((const uint8 *) record->data + at, &field);
		if (!field_fits(&field, layout->columns[i].type))
			return false;
	}
	return at == (Size) record->len;
}

/* Returns a copy of the record in which arrays, rows and ranges name this node's types. */
static const StringInfoData *
adopt_record(const ShardLoad *state, const StringInfoData *record)
{
	const TdTableLayout *layout = state->load->placer.layout;
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(state->estate));
	StringInfo copy = &state->load->record;
	const char *next = record->data;
	TdField field;

	resetStringInfo(copy);
	for (int i = 0; i < layout->count; i++)
	{
		TdStorageType type = layout->columns[i].type;
		int size = (int) td_record_get((const uint8 *) next, &field);

		if (state->types[i].nested && field.kind != TD_FIELD_NULL)
			td_field_append(copy, type,
							td_portable_adopt(&state->types[i], td_field_datum(type, &field)));
		else
			appendBinaryStringInfo(copy, next, size);
		next += size;
	}
	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(state->estate);
	return copy;
}

static void
add_record(ShardLoad *state, StringInfo records)
{
	const TdTableLayout *layout = state->load->placer.layout;
	TdRecordHead head;

	pq_copymsgbytes(records, (char *) &head, sizeof(head));

	StringInfoData record = {.data = unconstify(char *, pq_getmsgbytes(records, (int) head.size)),
							 .len = (int) head.size};

	if (!is_well_formed(layout, &record))
		td_rowcall_malformed("record of a load");
	if (!layout->hashed)
		head.key.hash = 0;
	td_load_record(state->load, head.key, state->types ? adopt_record(state, &record) : &record);
	state->rows++;
}

static void
serve_append(StringInfo request, StringInfo reply)
{
	ShardLoad *state = td_handle_resume(request, &load_kind)->state;
	bool freezes = pq_getmsgbyte(request);
	StringInfoData records = {.len = (int) pq_getmsgint(request, 4)};
	TdShardGuard guard = td_shard_enter(state->shard);

	records.data = unconstify(char *, pq_getmsgbytes(request, records.len));
	pq_getmsgbytes(request, TD_FIELD_MAX_HEADER);
	state->load->freezes =
		freezes && td_compat_storage_is_new(state->shard, GetCurrentSubTransactionId());
	while (records.cursor < records.len)
		add_record(state, &records);
	td_shard_leave(guard);
}

static void
name_line(void *arg)
{
	const ShardLoad *state = arg;

	if (state->indexed_line > 0)
		errcontext("COPY %s, line %llu", RelationGetRelationName(state->shard),
				   (unsigned long long) state->indexed_line);
}

static void
serve_finish(StringInfo request, StringInfo reply)
{
	TdHandle *handle = td_handle_resume(request, &load_kind);
	ShardLoad *state = handle->state;
	ErrorContextCallback context = {error_context_stack, name_line, state};
	TdShardGuard guard = td_shard_enter(state->shard);

	if (pq_getmsgbyte(request))
		state->load->indexed_position = &state->indexed_line;
	error_context_stack = &context;

	List *containers = td_load_write(state->load);
	uint64 dropped = td_load_end(state->load, true);

	error_context_stack = context.previous;
	td_indexcheck_note_containers(state->shard, containers);
	td_spread_close_target(state->estate, state->result);
	td_shard_leave(guard);
	table_close(state->shard, NoLock);
	pq_sendint64(reply, state->rows - dropped);
	pq_sendint64(reply, dropped);
	td_handle_close(handle);
}

void
td_spread_register_services(void)
{
	td_service_register("load.open", serve_open);
	td_service_register("load.append", serve_append);
	td_service_register("load.finish", serve_finish);
}
