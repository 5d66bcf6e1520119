/*
 * An inbox spool on a node.  It is complete when every sender has ended, and each of its chunks is
 * then a morsel.
 */
#include "postgres.h"

#include "src/exec/layout.h"
#include "src/exec/methods.h"
#include "src/exec/schedule.h"
#include "src/step/batch.h"

typedef struct Inbox
{
	TdQueue *queue;
	int64 chunk_count;
	TdChunk **chunks;
} Inbox;

typedef struct Reader
{
	const Inbox *inbox;
	TdBatchFormat *format;
	TdArena *arena;
	StringInfoData buffer;
	StringInfoData chunk;
} Reader;

static void *
create_inbox(TdSite *site)
{
	Inbox *inbox = td_memory_alloc_small(site->memory, sizeof(Inbox));

	inbox->queue = site->run->schedule->queues[td_schedule_spool_number(site) - 1];
	return inbox;
}

static int64
list_chunks(TdSite *site, int round)
{
	Inbox *inbox = site->shared;

	inbox->chunks = td_queue_seal(inbox->queue, &inbox->chunk_count);
	return 0;
}

static int64
count_morsels(TdSite *site)
{
	return ((Inbox *) site->shared)->chunk_count;
}

static void *
open_reader(TdSite *site)
{
	List *columns = ((const TdSpool *) site->node)->inputs;
	Reader *reader = palloc0(sizeof(Reader));

	reader->inbox = site->shared;
	reader->format = td_batch_format(td_layout_types(columns), list_length(columns));
	reader->arena = td_arena_create();
	initStringInfo(&reader->buffer);
	return reader;
}

static void
begin_morsel(void *local, int64 morsel)
{
	Reader *reader = local;

	reader->chunk =
		td_queue_read(reader->inbox->queue, reader->inbox->chunks[morsel], &reader->buffer);
}

static const TdBatch *
next_batch(void *local)
{
	Reader *reader = local;

	if (reader->chunk.cursor == reader->chunk.len)
		return NULL;
	td_arena_reset(reader->arena);
	return td_batch_get(&reader->chunk, reader->format, reader->arena);
}

StringInfo
td_inbox_spool_bytes(const TdSite *site)
{
	const Inbox *inbox = site->shared;
	StringInfo all = makeStringInfo();
	StringInfo buffer = makeStringInfo();

	for (int64 i = 0; i < inbox->chunk_count; i++)
	{
		StringInfoData chunk = td_queue_read(inbox->queue, inbox->chunks[i], buffer);

		appendBinaryStringInfo(all, chunk.data, chunk.len);
	}
	return all;
}

static const TdSourceMethods reader_methods = {
	.prepare = count_morsels,
	.open = open_reader,
	.begin_morsel = begin_morsel,
	.next = next_batch,
};

const TdSpoolMethods td_inbox_spool_methods = {
	.create = create_inbox,
	.plan_round = list_chunks,
	.reader = &reader_methods,
};
