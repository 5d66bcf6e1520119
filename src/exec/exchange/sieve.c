/*
 * The sieve spool, which makes a join filter from the keys of all nodes.  The words are collected
 * first, since their number and range give the sieve its shape.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "src/exec/layout.h"
#include "src/exec/methods.h"
#include "src/exec/schedule.h"

#define CHUNK_WORDS (TD_CHUNK_BYTES / (int) sizeof(int64))

typedef struct SieveSpool
{
	slock_t lock;
	int64 count;
	int64 min;
	int64 max;
	TdQueue *words;
	TdSieve *sieve; /* NULL if it would be too large */
} SieveSpool;

typedef struct Writer
{
	SieveSpool *spool;
	TdKeyOps *key;
	TdArena *arena;
	int count;
	int64 words[CHUNK_WORDS];
} Writer;

static TdKeyOps *
make_key(const TdSite *site)
{
	const TdSieveSpool *plan = (const TdSieveSpool *) site->node;
	const TdType *type = td_layout_types(plan->spool.inputs);

	return td_key_create(plan->equality, plan->collation, type, type);
}

static void *
create_spool(TdSite *site)
{
	SieveSpool *spool = td_memory_alloc_small(site->memory, sizeof(SieveSpool));

	SpinLockInit(&spool->lock);
	spool->min = PG_INT64_MAX;
	spool->max = PG_INT64_MIN;
	spool->words = td_queue_create(site->run->schedule->pool, td_schedule_spool_number(site));
	return spool;
}

static void *
open_writer(TdSite *site)
{
	Writer *writer = palloc(sizeof(Writer));

	writer->spool = site->shared;
	writer->key = make_key(site);
	writer->arena = td_arena_create();
	writer->count = 0;
	return writer;
}

static void
flush_words(void *local)
{
	Writer *writer = local;
	SieveSpool *spool = writer->spool;
	const TdVector *words = td_vector_measure(
		td_vector_wrap(TD_KIND_INT, writer->words, writer->count, writer->arena), writer->arena);

	td_queue_append(spool->words, 0, (char *) writer->words, writer->count * (int) sizeof(int64));
	SpinLockAcquire(&spool->lock);
	spool->count += writer->count;
	spool->min = Min(spool->min, words->min);
	spool->max = Max(spool->max, words->max);
	SpinLockRelease(&spool->lock);
	writer->count = 0;
}

static bool
put_keys(void *local, const TdBatch *batch, int64 position)
{
	Writer *writer = local;
	const TdVector *keys = batch->columns[0];
	const int64 *words;

	td_arena_reset(writer->arena);
	if (writer->count + batch->count > CHUNK_WORDS)
		flush_words(writer);
	if (writer->key->integer)
		words = td_cells_from_vector(&writer->key->type, keys, writer->arena);
	else
	{
		uint64 *hashes = td_arena_array(writer->arena, uint64, batch->count);

		td_key_hash(writer->key, keys, false, hashes, writer->arena);
		words = (const int64 *) hashes;
	}

	int count = writer->count;

	for (int i = 0; i < batch->count; i++)
	{
		writer->words[count] = words[i];
		count += !td_vector_is_null(keys, i);
	}
	writer->count = count;
	return true;
}

static int64
plan_round(TdSite *site, int round)
{
	SieveSpool *spool = site->shared;
	bool hashed = spool->count > 0 && !make_key(site)->integer;
	int64 min = hashed ? PG_INT64_MIN : spool->min;
	int64 max = hashed ? PG_INT64_MAX : spool->max;
	size_t size = td_sieve_size(spool->count, min, max);

	if (round > 0 || size > td_memory_task_limit(site->memory) * site->processes / 2)
		return 0;
	spool->sieve = td_memory_alloc(site->memory, size);
	td_sieve_init(spool->sieve, spool->count, min, max);
	return spool->count / CHUNK_WORDS + 1;
}

/* The queue may have more chunks than there are tasks, so each takes all that it can get. */
static void
add_words(TdSite *site, int round, int64 task)
{
	SieveSpool *spool = site->shared;
	StringInfo chunk = makeStringInfo();

	while (td_queue_take(spool->words, chunk) >= 0)
	{
		CHECK_FOR_INTERRUPTS();
		td_sieve_add(spool->sieve, (int64 *) chunk->data, NULL, chunk->len / (int) sizeof(int64));
	}
}

const TdSieve *
td_sieve_spool_sieve(const TdSite *site, TdKeyOps **key)
{
	*key = make_key(site);
	return ((SieveSpool *) site->shared)->sieve;
}

const TdSpoolMethods td_sieve_spool_methods = {
	.create = create_spool,
	.open = open_writer,
	.put = put_keys,
	.close = flush_words,
	.plan_round = plan_round,
	.run_task = add_words,
};
