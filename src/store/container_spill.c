/*
 * Temporary files of sorted records.  In a block, each record follows four integer fields: its
 * key and its size.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/wait_event.h"

#include "src/store/container_spill.h"

#define WRITE_SIZE (256 * 1024)
#define PREFETCH_ROWS 8
#define PREFIX_SIZE ((Size) 4 * TD_FIELD_MAX_HEADER)

/* A slice also reads a block of each buffer at its edge, which should add little to its reading. */
#define BLOCKS_PER_BUFFER ((Size) 4 * TD_SPILL_MAX_BUFFERS)

void
td_spill_put(File file, uint64 offset, const void *data, Size size)
{
	for (Size done = 0; done < size;)
	{
		ssize_t written = FileWrite(file, (char *) data + done, (int) (size - done),
									(off_t) (offset + done), WAIT_EVENT_BUFFILE_WRITE);

		if (written <= 0)
			ereport(ERROR, (errcode_for_file_access(),
							errmsg("could not write to file \"%s\": %m", FilePathName(file))));
		done += written;
	}
}

void
td_spill_get(File file, uint64 offset, void *data, Size size)
{
	for (Size done = 0; done < size;)
	{
		ssize_t got = FileRead(file, (char *) data + done, (int) (size - done),
							   (off_t) (offset + done), WAIT_EVENT_BUFFILE_READ);

		if (got < 0)
			ereport(ERROR, (errcode_for_file_access(),
							errmsg("could not read file \"%s\": %m", FilePathName(file))));
		if (got == 0)
			ereport(ERROR, (errcode(ERRCODE_IO_ERROR),
							errmsg("temporary file \"%s\" ends too soon", FilePathName(file))));
		done += got;
	}
}

void
td_spill_init(TdSpill *spill, File file, uint32 file_number)
{
	*spill = (TdSpill){.file = file, .file_number = file_number};
	initStringInfo(&spill->blocks);
	initStringInfo(&spill->pending);
}

static void
write_pending(TdSpill *spill)
{
	CHECK_FOR_INTERRUPTS();
	td_spill_put(spill->file, spill->file_size, spill->pending.data, spill->pending.len);
	spill->file_size += spill->pending.len;
	resetStringInfo(&spill->pending);
}

static inline void
append_record(StringInfo pending, const TdRecord *record)
{
	uint8 *out = td_word_reserve(pending, PREFIX_SIZE + record->size);

	out = td_record_put_integer(out, record->key.partition);
	out = td_record_put_integer(out, (int32) record->key.hash);
	out = td_record_put_integer(out, (int64) record->key.position);
	out = td_record_put_integer(out, record->size);
	memcpy(out, record->data, record->size);
	pending->len = (int) ((char *) out + record->size - pending->data);
}

/* Writes at least one of the records as a block, and returns how many. */
static uint32
write_block(TdSpill *spill, const TdRecord *records, uint32 count, Size block_size)
{
	StringInfo pending = &spill->pending;
	int start = pending->len;
	uint32 rows = 0;

	do
	{
		const uint8 *ahead = records[Min(rows + PREFETCH_ROWS, count - 1)].data;

		__builtin_prefetch(ahead);
		__builtin_prefetch(ahead + 64);
		append_record(pending, &records[rows++]);
	} while (rows < count && (Size) (pending->len - start) + records[rows].size < block_size);

	TdSpillBlock block = {
		.first = records[0].key,
		.last = records[rows - 1].key,
		.offset = spill->file_size + start,
		.size = pending->len - start,
		.rows = rows,
		.file = spill->file_number,
	};

	appendBinaryStringInfo(&spill->blocks, (const char *) &block, sizeof(block));
	return rows;
}

void
td_spill_write(TdSpill *spill, TdSortBuffer *buffer)
{
	td_sort_records(buffer);
	for (uint32 done = 0; done < buffer->count;)
	{
		done += write_block(spill, buffer->records + done, buffer->count - done,
							buffer->budget / BLOCKS_PER_BUFFER);
		if (spill->pending.len >= WRITE_SIZE || done == buffer->count)
			write_pending(spill);
	}
	td_sort_reset(buffer);
}

static int
compare_blocks(const void *a, const void *b)
{
	return td_sort_key_compare(&((const TdSpillBlock *) a)->first,
							   &((const TdSpillBlock *) b)->first);
}

TdSpillPlan
td_spill_plan(StringInfo blocks, Size budget)
{
	TdSpillBlock *array = (TdSpillBlock *) blocks->data;
	uint32 count = blocks->len / sizeof(TdSpillBlock);
	uint32 *starts = palloc(sizeof(uint32) * count);
	TdSpillPlan plan = {array, count, starts, 0};
	uint64 total = 0;
	uint64 passed = 0;

	qsort(array, count, sizeof(TdSpillBlock), compare_blocks);
	for (uint32 i = 0; i < count; i++)
		total += td_sort_weight(array[i].size, array[i].rows);

	/* Equal shares leave no small slice at the end. */
	uint64 share = total / (total / budget + 1) + 1;

	for (uint64 i = 0, next_start = 0; i < count; i++)
	{
		if (passed >= next_start)
		{
			starts[plan.slice_count++] = (uint32) i;
			next_start = passed + share;
		}
		passed += td_sort_weight(array[i].size, array[i].rows);
	}
	return plan;
}

static inline int64
read_integer(const uint8 **in)
{
	int size = **in - TD_TAG_INTEGER;
	int64 value = td_record_load_number(*in + 1, size);

	*in += 1 + size;
	return value;
}

/*
 * Adds the records from low, up to but not including high; either may be NULL.  A block that lies
 * wholly between them stays where it is read, and of any other only those records are kept.
 */
static void
read_block(const TdSpillBlock *block, File file, const TdRecordKey *low, const TdRecordKey *high,
		   TdSortBuffer *buffer)
{
	bool whole = low == NULL && high == NULL;
	uint8 *bytes =
		whole ? td_sort_allocate(buffer, block->size) : palloc(block->size + TD_SOURCE_SLACK);
	const uint8 *in = bytes;
	TdRecord record;

	td_spill_get(file, block->offset, bytes, block->size);
	for (uint32 i = 0; i < block->rows; i++, in += record.size)
	{
		record.key.partition = read_integer(&in);
		record.key.hash = (uint32) read_integer(&in);
		record.key.position = read_integer(&in);
		record.size = (uint32) read_integer(&in);
		if (high != NULL && td_sort_key_compare(&record.key, high) >= 0)
			break;
		if (low != NULL && td_sort_key_compare(&record.key, low) < 0)
			continue;
		record.data = whole ? in : memcpy(td_sort_allocate(buffer, record.size), in, record.size);
		td_sort_add(buffer, &record);
	}
	if (!whole)
		pfree(bytes);
}

void
td_spill_read_slice(const TdSpillPlan *plan, uint32 slice, const File *files, TdSortBuffer *buffer)
{
	uint32 start = plan->starts[slice];
	uint32 end = slice + 1 < plan->slice_count ? plan->starts[slice + 1] : plan->block_count;
	const TdRecordKey *low = &plan->blocks[start].first;
	const TdRecordKey *high = end < plan->block_count ? &plan->blocks[end].first : NULL;

	for (uint32 i = 0; i < end; i++)
	{
		const TdSpillBlock *block = &plan->blocks[i];

		if (td_sort_key_compare(&block->last, low) < 0)
			continue;
		CHECK_FOR_INTERRUPTS();
		read_block(block, files[block->file], i < start ? low : NULL,
				   high && td_sort_key_compare(&block->last, high) >= 0 ? high : NULL, buffer);
	}
}
