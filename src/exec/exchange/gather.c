/*
 * An inbox spool on the PE.  It holds nothing: its reader, which is the leader, pulls batches from
 * the nodes as they come, or merges them in order.
 */
#include "postgres.h"

#include "lib/binaryheap.h"

#include "src/exec/methods.h"
#include "src/exec/schedule.h"
#include "src/exec/sort/keys.h"
#include "src/step/batch.h"

/* What comes from one node or, without an order, from all. */
typedef struct Input
{
	int node;
	StringInfo message;
	TdArena *arena;
	const TdBatch *batch;

	/* For merging. */
	TdCells *keys;
	const uint64 *words; /* of the first key */
	int row;
	int taken; /* rows before `row` that are in the batch being made */
	TdRow places[TD_BATCH_ROWS];
} Input;

typedef struct Gathering
{
	TdSite *site;
	const TdInboxSpool *plan;
	const TdType *types;
	TdBatchFormat *format;
	TdRowKeys *keys;
	TdArena *arena;
	binaryheap *heap; /* of Inputs that have rows; NULL until the first are pulled */
	int input_count;
	Input inputs[FLEXIBLE_ARRAY_MEMBER];
} Gathering;

static void *
create_gather(TdSite *site)
{
	return NULL;
}

static int64
one_morsel(TdSite *site)
{
	return 1;
}

static void
begin_morsel(void *local, int64 morsel)
{
}

static void *
open_gather(TdSite *site)
{
	const TdInboxSpool *plan = (const TdInboxSpool *) site->node;
	const List *nodes = site->run->plan->nodes;
	int width = list_length(plan->spool.inputs);
	int count = plan->order != NIL ? list_length(nodes) : 1;
	Gathering *gather = palloc0(offsetof(Gathering, inputs) + count * sizeof(Input));

	gather->site = site;
	gather->plan = plan;
	gather->types = td_layout_types(plan->spool.inputs);
	gather->format = td_batch_format(gather->types, width);
	gather->input_count = count;
	for (int i = 0; i < count; i++)
	{
		gather->inputs[i].node = count > 1 ? list_nth_int(nodes, i) : 0;
		gather->inputs[i].arena = td_arena_create();
	}
	if (count > 1)
	{
		gather->keys = td_keys_create(td_layout_create(0, gather->types, width, NULL), plan->order);
		gather->arena = td_arena_create();
	}
	return gather;
}

static const TdBatch *
pull_batch(Gathering *gather, Input *input)
{
	TdNetwork *network = gather->site->run->input.network;
	TdExchangeStats *moved = &gather->site->run->schedule->spools[gather->plan->exchange - 1].moved;

	if (input->message == NULL || input->message->cursor == input->message->len)
		input->message = network->pull(network, gather->plan, input->node);
	if (input->message == NULL)
		return NULL;
	td_arena_reset(input->arena);

	int start = input->message->cursor;
	const TdBatch *batch = td_batch_get(input->message, gather->format, input->arena);

	moved->rows += batch->count;
	moved->bytes += input->message->cursor - start;
	return batch;
}

/* False at the end of the node's rows. */
static bool
refill(Gathering *gather, Input *input)
{
	const TdRowKeys *keys = gather->keys;

	input->row = 0;
	input->batch = pull_batch(gather, input);
	if (input->batch == NULL)
		return false;
	input->keys = td_arena_array(input->arena, TdCells, keys->count);
	for (int i = 0; i < keys->count; i++)
		input->keys[i] = td_layout_cells(&keys->keys[i].order->type,
										 input->batch->columns[keys->keys[i].column], input->arena);
	input->words = td_keys_words(keys->keys[0].order, keys->keys[0].nulls_first, 0, input->keys[0],
								 input->batch->count, input->arena);
	return true;
}

static int
compare_key(const TdRowKey *key, TdCells a, int a_row, TdCells b, int b_row)
{
	bool a_null = a.nulls != NULL && a.nulls[a_row];
	bool b_null = b.nulls != NULL && b.nulls[b_row];
	Size size = key->order->type.cell_size;

	if (a_null || b_null)
		return key->nulls_first ? b_null - a_null : a_null - b_null;
	return td_order_compare(key->order, (const char *) a.cells + a_row * size,
							(const char *) b.cells + b_row * size);
}

/* The heap puts the greatest first, so that is the input whose row comes earliest. */
static int
compare_inputs(Datum left, Datum right, void *arg)
{
	const TdRowKeys *keys = arg;
	const Input *a = (Input *) DatumGetPointer(left);
	const Input *b = (Input *) DatumGetPointer(right);

	if (a->words[a->row] != b->words[b->row])
		return a->words[a->row] < b->words[b->row] ? 1 : -1;
	for (int i = 0; i < keys->count; i++)
	{
		int order = compare_key(&keys->keys[i], a->keys[i], a->row, b->keys[i], b->row);

		if (order != 0)
			return order < 0 ? 1 : -1;
	}
	return b->node - a->node;
}

/* Gives each input in the heap a row: at first all need one, later only that on top can. */
static void
refill_heap(Gathering *gather)
{
	if (gather->heap == NULL)
	{
		gather->heap = binaryheap_allocate(gather->input_count, compare_inputs, gather->keys);
		for (int i = 0; i < gather->input_count; i++)
			if (refill(gather, &gather->inputs[i]))
				binaryheap_add(gather->heap, PointerGetDatum(&gather->inputs[i]));
	}
	if (binaryheap_empty(gather->heap))
		return;

	Input *first = (Input *) DatumGetPointer(binaryheap_first(gather->heap));

	if (first->row < first->batch->count)
		return;
	if (refill(gather, first))
		binaryheap_replace_first(gather->heap, PointerGetDatum(first));
	else
		binaryheap_remove_first(gather->heap);
}

static const TdBatch *
interleave(Gathering *gather, int count)
{
	TdArena *arena = gather->arena;
	const TdBatch **pieces = td_arena_array(arena, const TdBatch *, gather->input_count);
	const TdVector **parts = td_arena_array(arena, const TdVector *, gather->input_count);
	const TdRow **places = td_arena_array(arena, const TdRow *, gather->input_count);
	int used = 0;

	for (Input *input = gather->inputs; input < gather->inputs + gather->input_count; input++)
	{
		TdRow *rows = td_arena_array(arena, TdRow, input->taken);

		if (input->taken == 0)
			continue;
		for (int i = 0; i < input->taken; i++)
			rows[i] = input->row - input->taken + i;
		pieces[used] = td_batch_take(input->batch, rows, input->taken, arena);
		places[used++] = input->places;
		input->taken = 0;
	}

	TdBatch *batch = td_batch_create(pieces[0]->width, count, arena);

	for (int column = 0; column < batch->width; column++)
	{
		for (int i = 0; i < used; i++)
			parts[i] = pieces[i]->columns[column];
		batch->columns[column] =
			td_vector_merge(&gather->types[column], parts, places, used, count, arena);
	}
	return batch;
}

/* A batch ends where an input's does, since the next would take the place of its values. */
static const TdBatch *
next_batch(void *local)
{
	Gathering *gather = local;
	int count = 0;

	if (gather->input_count == 1)
		return pull_batch(gather, gather->inputs);
	refill_heap(gather);
	if (binaryheap_empty(gather->heap))
		return NULL;
	td_arena_reset(gather->arena);

	MemoryContext caller = MemoryContextSwitchTo(gather->arena->context);

	while (count < TD_BATCH_ROWS)
	{
		Input *first = (Input *) DatumGetPointer(binaryheap_first(gather->heap));

		first->places[first->taken++] = count++;
		if (++first->row == first->batch->count)
			break;
		binaryheap_replace_first(gather->heap, PointerGetDatum(first));
	}
	MemoryContextSwitchTo(caller);
	return interleave(gather, count);
}

static const TdSourceMethods reader_methods = {
	.prepare = one_morsel,
	.open = open_gather,
	.begin_morsel = begin_morsel,
	.next = next_batch,
};

const TdSpoolMethods td_gather_spool_methods = {
	.create = create_gather,
	.reader = &reader_methods,
};
