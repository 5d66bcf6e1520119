/*
 * Queues of chunks.  A queue's lock is held while a chunk is copied in or taken out, so that its
 * account is not emptied, nor its file begun again, under a late process.
 */
#include "postgres.h"

#include "storage/lwlock.h"

#include "src/exec/queue.h"
#include "src/exec/region.h"

#define SENDERS 128

/* td_memory_alloc_small() packs up to this many bytes into shared blocks. */
#define SMALL_CHUNK ((int) TD_MEMORY_BLOCK / 4)

struct TdChunk
{
	TdChunk *next;
	char *data; /* NULL if it is in the file */
	int64 offset;
	int size;
	int sender;
};

struct TdQueue
{
	LWLock lock;
	TdPool *pool;
	int account;
	TdChunk *first;
	TdChunk *last;
	int64 count;
	int64 file_size;
	int64 appended; /* bytes */
	bool sealed;
	int expected;
	bool has_ended[SENDERS];
	pg_atomic_uint32 ended;
};

TdQueue *
td_queue_create(TdPool *pool, int account)
{
	TdMemory *own = td_pool_visit(pool, 0);
	TdQueue *queue = td_memory_alloc_small(own, sizeof(TdQueue));

	LWLockInitialize(&queue->lock, td_region_lock_tranche());
	queue->pool = pool;
	queue->account = account;
	pg_atomic_init_u32(&queue->ended, 0);
	pfree(own);
	return queue;
}

static void
lock_for_sender(TdQueue *queue, int sender)
{
	LWLockAcquire(&queue->lock, LW_EXCLUSIVE);
	if (sender < 0 || sender >= SENDERS || queue->sealed || queue->has_ended[sender])
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
						errmsg("sender %d has no open stream of rows", sender)));
}

void
td_queue_append(TdQueue *queue, int sender, const char *data, int size)
{
	TdMemory *memory = td_pool_visit(queue->pool, queue->account);

	lock_for_sender(queue, sender);

	TdChunk *chunk = td_memory_alloc_small(memory, sizeof(TdChunk));

	*chunk = (TdChunk){.size = size, .sender = sender, .offset = queue->file_size};
	queue->appended += size;

	/* The first few bytes fit in the block that the list itself takes. */
	if (queue->appended > SMALL_CHUNK && td_memory_should_spill(memory, size))
	{
		td_pool_write_common(memory, chunk->offset, data, size);
		queue->file_size += size;
	}
	else
		chunk->data =
			memcpy((size <= SMALL_CHUNK ? td_memory_alloc_small : td_memory_alloc)(memory, size),
				   data, size);
	*(queue->first == NULL ? &queue->first : &queue->last->next) = chunk;
	queue->last = chunk;
	queue->count++;
	LWLockRelease(&queue->lock);
	pfree(memory);
}

void
td_queue_end(TdQueue *queue, int sender)
{
	lock_for_sender(queue, sender);
	queue->has_ended[sender] = true;
	pg_atomic_fetch_add_u32(&queue->ended, 1);
	LWLockRelease(&queue->lock);
}

int
td_queue_ended(TdQueue *queue)
{
	return (int) pg_atomic_read_u32(&queue->ended);
}

void
td_queue_expect(TdQueue *queue, int senders)
{
	queue->expected = senders;
}

bool
td_queue_is_ready(TdQueue *queue)
{
	return td_queue_ended(queue) >= queue->expected;
}

static void
copy_chunk(TdMemory *memory, const TdChunk *chunk, StringInfo buffer)
{
	resetStringInfo(buffer);
	enlargeStringInfo(buffer, chunk->size);
	buffer->len = chunk->size;
	if (chunk->data != NULL)
		memcpy(buffer->data, chunk->data, chunk->size);
	else
		td_pool_read_common(memory, chunk->offset, buffer->data, chunk->size);
}

int
td_queue_take(TdQueue *queue, StringInfo buffer)
{
	int sender = -1;

	LWLockAcquire(&queue->lock, LW_EXCLUSIVE);
	if (queue->first != NULL)
	{
		TdMemory *memory = td_pool_visit(queue->pool, queue->account);
		const TdChunk *chunk = queue->first;

		copy_chunk(memory, chunk, buffer);
		if (chunk->data != NULL && chunk->size > SMALL_CHUNK)
			td_memory_free(memory, chunk->data);
		sender = chunk->sender;
		queue->first = chunk->next;
		if (--queue->count == 0)
			queue->file_size = 0;
		pfree(memory);
	}
	LWLockRelease(&queue->lock);
	return sender;
}

TdChunk **
td_queue_seal(TdQueue *queue, int64 *count)
{
	int64 starts[SENDERS + 1] = {0};

	LWLockAcquire(&queue->lock, LW_EXCLUSIVE);
	queue->sealed = true;
	LWLockRelease(&queue->lock);

	TdChunk **chunks = td_memory_alloc_small(td_pool_visit(queue->pool, queue->account),
											 queue->count * sizeof(TdChunk *));

	for (const TdChunk *chunk = queue->first; chunk != NULL; chunk = chunk->next)
		starts[chunk->sender + 1]++;
	for (int sender = 1; sender < SENDERS; sender++)
		starts[sender] += starts[sender - 1];
	for (TdChunk *chunk = queue->first; chunk != NULL; chunk = chunk->next)
		chunks[starts[chunk->sender]++] = chunk;
	*count = queue->count;
	return chunks;
}

StringInfoData
td_queue_read(TdQueue *queue, const TdChunk *chunk, StringInfo buffer)
{
	if (chunk->data != NULL)
		return (StringInfoData){.data = chunk->data, .len = chunk->size};

	TdMemory *memory = td_pool_visit(queue->pool, queue->account);

	copy_chunk(memory, chunk, buffer);
	pfree(memory);
	return *buffer;
}
