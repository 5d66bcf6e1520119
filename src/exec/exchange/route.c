/*
 * Routing rows by their row hash or their slice.
 *
 * Hot hashes are found in a sample of the rows that one process sends.  Each slot of a small table
 * follows one hash, which gains a vote from its own rows and loses one to any other's, so the votes
 * never exceed its true count.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "src/catalog/layout.h"
#include "src/codec/simd.h"
#include "src/exec/exchange/route.h"
#include "src/exec/layout.h"
#include "src/store/tid.h"

#define SAMPLE_STRIDE 17
#define CANDIDATES 1024

/* A hot hash has had about 2000 rows, and an eighth of what falls to one node. */
#define HOT_VOTES 128
#define HOT_FRACTION 8

typedef struct Candidate
{
	uint32 hash;
	int64 votes;
} Candidate;

struct TdRouter
{
	const TdExchangeSpool *exchange;
	TdType *types;
	TdHasher *hashers;			   /* by key */
	uint8 owners[TD_LAYOUT_CELLS]; /* by cell, or by slice */

	TdHotList *shared; /* NULL unless it looks for hot hashes */
	int self;
	int nodes;
	int until_sample;
	int64 sampled;
	Candidate *candidates;
	int hot_count;
	uint32 hot[TD_HOT_HASHES];
	bool *hot_cells;
};

TdRouter *
td_router_create(const TdExchangeSpool *exchange, int self)
{
	TdRouter *router = palloc0(sizeof(TdRouter));
	ListCell *cell;

	router->exchange = exchange;
	router->self = self;
	router->types = td_layout_types(exchange->spool.inputs);
	router->hashers = palloc(list_length(exchange->keys) * sizeof(TdHasher));
	foreach(cell, exchange->keys)
	{
		const Node *column = list_nth(exchange->spool.inputs, lfirst_int(cell) - 1);

		router->hashers[foreach_current_index(cell)] =
			td_rowhash_hasher(exprType(column), exprCollation(column));
	}
	for (int i = 0, first = 0; i < list_length(exchange->owners); i += 2)
	{
		int end = list_nth_int(exchange->owners, i);

		memset(router->owners + first, list_nth_int(exchange->owners, i + 1), end - first);
		first = end;
	}

	/* A null TID counts as slice 0, and stays here if this node serves any. */
	for (int slice = 1; exchange->movement == TD_MOVE_BY_SLICE && slice <= TD_MAX_NODES; slice++)
		if (router->owners[slice] != 0 && (router->owners[0] == 0 || router->owners[slice] == self))
			router->owners[0] = router->owners[slice];
	return router;
}

void
td_router_keep_hot(TdRouter *router, TdHotList *list, int nodes)
{
	router->shared = list;
	router->nodes = nodes;
	router->candidates = palloc0(CANDIDATES * sizeof(Candidate));
	router->hot_cells = palloc0(TD_LAYOUT_CELLS);
}

TD_KERNEL static void
add_integers(const int64 *restrict values, const uint8 *restrict nulls, int count,
			 uint64 *restrict sums)
{
	for (int i = 0; i < count; i++)
		sums[i] += td_rowhash_int(values[i] & ((int64) nulls[i] - 1));
}

static uint64
hash_value(const TdHasher *hasher, const TdType *type, const TdVector *flat, int row)
{
	if (flat->kind == TD_KIND_DECIMAL)
		return td_rowhash_scaled(flat->ints[row], flat->scale);
	if (flat->kind == TD_KIND_TEXT && hasher->kind == TD_HASH_STRING)
		return td_rowhash_string(td_text_data(&flat->texts[row]), flat->texts[row].length);
	return td_rowhash_datum(hasher, td_vector_datum(type, flat, row));
}

static void
add_hashes(const TdHasher *hasher, const TdType *type, const TdVector *flat, uint64 *sums)
{
	if (flat->kind == TD_KIND_INT && (hasher->kind == TD_HASH_INT2 ||
									  hasher->kind == TD_HASH_INT4 || hasher->kind == TD_HASH_INT8))
	{
		add_integers(flat->ints, (const uint8 *) (flat->nulls != NULL ? flat->nulls : td_all_false),
					 flat->count, sums);
		return;
	}
	for (int i = 0; i < flat->count; i++)
		if (!td_vector_is_null(flat, i))
			sums[i] += hash_value(hasher, type, flat, i);
}

const uint32 *
td_router_hashes(TdRouter *router, const TdBatch *batch, TdArena *arena)
{
	int count = batch->count;
	uint64 *sums = memset(td_arena_array(arena, uint64, count), 0, count * sizeof(uint64));
	uint32 *restrict hashes = td_arena_array(arena, uint32, count);
	MemoryContext caller = MemoryContextSwitchTo(arena->context);
	ListCell *cell;

	foreach(cell, router->exchange->keys)
		add_hashes(&router->hashers[foreach_current_index(cell)],
				   &router->types[lfirst_int(cell) - 1],
				   td_vector_flatten(batch->columns[lfirst_int(cell) - 1], arena), sums);
	MemoryContextSwitchTo(caller);
	for (int i = 0; i < count; i++)
		hashes[i] = td_rowhash_finish(sums[i]);
	return hashes;
}

static bool
is_listed(const uint32 *hashes, int count, uint32 hash)
{
	for (int i = 0; i < count; i++)
		if (hashes[i] == hash)
			return true;
	return false;
}

static void
declare_hot(TdHotList *list, uint32 hash)
{
	SpinLockAcquire(&list->lock);
	if (list->count < TD_HOT_HASHES && !is_listed(list->hashes, list->count, hash))
		list->hashes[list->count++] = hash;
	SpinLockRelease(&list->lock);
}

/* Rows may be kept only for hashes on the shared list, which is what the peers are told. */
static void
learn_hot(TdRouter *router)
{
	TdHotList *list = router->shared;

	SpinLockAcquire(&list->lock);
	router->hot_count = list->count;
	memcpy(router->hot, list->hashes, sizeof(router->hot));
	SpinLockRelease(&list->lock);
	for (int i = 0; i < router->hot_count; i++)
		router->hot_cells[td_layout_cell(router->hot[i])] = true;
}

static void
sample_hashes(TdRouter *router, const uint32 *hashes, int count)
{
	int row = router->until_sample;

	for (; row < count; row += SAMPLE_STRIDE)
	{
		Candidate *candidate = &router->candidates[hashes[row] % CANDIDATES];

		router->sampled++;
		if (candidate->votes == 0)
			candidate->hash = hashes[row];
		candidate->votes += candidate->hash == hashes[row] ? 1 : -1;
		if (unlikely(candidate->votes >= HOT_VOTES) &&
			candidate->votes * HOT_FRACTION * router->nodes >= router->sampled &&
			router->hot_count < TD_HOT_HASHES &&
			!is_listed(router->hot, router->hot_count, candidate->hash))
			declare_hot(router->shared, candidate->hash);
	}
	router->until_sample = row - count;
	if (router->shared->count != router->hot_count)
		learn_hot(router);
}

static void
route_by_slice(const TdRouter *router, const TdVector *tids, uint8 *nodes)
{
	for (int i = 0; i < tids->count; i++)
	{
		int slice = td_vector_is_null(tids, i) ? 0
											   : td_tid_slice((ItemPointer) DatumGetPointer(
													 tids->datums[td_vector_index(tids, i)]));

		nodes[i] = router->owners[slice];
		if (nodes[i] == 0)
			elog(ERROR, "no node of the plan serves slice %d", slice);
	}
}

const uint8 *
td_router_nodes(TdRouter *router, const TdBatch *batch, TdArena *arena)
{
	int count = batch->count;
	uint8 *restrict nodes = td_arena_array(arena, uint8, count);

	if (router->exchange->movement == TD_MOVE_BY_SLICE)
	{
		route_by_slice(router, batch->columns[linitial_int(router->exchange->keys) - 1], nodes);
		return nodes;
	}

	const uint32 *hashes = td_router_hashes(router, batch, arena);

	for (int i = 0; i < count; i++)
		nodes[i] = router->owners[td_layout_cell(hashes[i])];
	if (router->shared != NULL)
		sample_hashes(router, hashes, count);
	for (int i = 0; router->hot_count > 0 && i < count; i++)
		if (router->hot_cells[td_layout_cell(hashes[i])] &&
			is_listed(router->hot, router->hot_count, hashes[i]))
			nodes[i] = (uint8) router->self;
	return nodes;
}
