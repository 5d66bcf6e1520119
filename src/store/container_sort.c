/*
 * Sorting records in memory, and choosing where containers end.
 *
 * Row hashes are uniform, so one counting pass over the leading bits of the keys leaves only a few
 * records to compare in each bucket.  That pass is stable, and the comparison sort that follows
 * recognises ordered input, so a bucket of equal hashes costs no more.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "src/store/container_sort.h"

#define BLOCK_SIZE ((Size) 1024 * 1024)
#define MAX_BUCKET_BITS 18

/* A smaller buffer would make small containers; a larger one falls out of the processor's cache. */
#define MIN_BUDGET ((Size) 4 * 1024 * 1024)
#define MAX_BUDGET ((Size) 32 * 1024 * 1024)

/* A container ends before its records pass this size, unless it has only one. */
#define CONTAINER_SIZE ((Size) 24 * 1024 * 1024)

typedef struct TdSortBlock
{
	struct TdSortBlock *next;
	Size size;
	uint8 data[FLEXIBLE_ARRAY_MEMBER];
} TdSortBlock;

/* The bits that one part of the key gives to a bucket's number. */
typedef struct Digit
{
	uint64 min;
	int dropped;
	int bits;
} Digit;

#define ST_SORT compare_sort
#define ST_ELEMENT_TYPE TdRecord
#define ST_COMPARE(a, b) td_sort_key_compare(&(a)->key, &(b)->key)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

void
td_sort_init(TdSortBuffer *buffer)
{
	Size wanted = (Size) maintenance_work_mem * 1024 / 2;

	*buffer = (TdSortBuffer){
		.budget = Min(Max(wanted, MIN_BUDGET), MAX_BUDGET),
		.context = CurrentMemoryContext,
	};
}

void
td_sort_reset(TdSortBuffer *buffer)
{
	while (buffer->blocks != NULL)
	{
		TdSortBlock *block = buffer->blocks;

		buffer->blocks = block->next;
		if (block->size != BLOCK_SIZE)
			pfree(block);
		else
		{
			block->next = buffer->free_blocks;
			buffer->free_blocks = block;
		}
	}
	buffer->next = buffer->end = NULL;
	buffer->count = 0;
	buffer->size = 0;
}

static uint8 *
add_block(TdSortBuffer *buffer, Size size)
{
	TdSortBlock *block = buffer->free_blocks;

	if (size == BLOCK_SIZE && block != NULL)
		buffer->free_blocks = block->next;
	else
		block = MemoryContextAlloc(buffer->context,
								   offsetof(TdSortBlock, data) + size + TD_SOURCE_SLACK);
	block->size = size;
	block->next = buffer->blocks;
	buffer->blocks = block;
	return block->data;
}

uint8 *
td_sort_allocate(TdSortBuffer *buffer, Size size)
{
	if (unlikely(size >= (Size) (buffer->end - buffer->next)))
	{
		if (size > BLOCK_SIZE / 8)
			return add_block(buffer, size);
		buffer->next = add_block(buffer, BLOCK_SIZE);
		buffer->end = buffer->next + BLOCK_SIZE;
	}
	buffer->next += size;
	return buffer->next - size;
}

static void
grow_records(TdSortBuffer *buffer)
{
	uint32 capacity = Max(2 * buffer->capacity, 1024);
	Size size = sizeof(TdRecord) * capacity;

	if (buffer->records == NULL)
		buffer->records = MemoryContextAlloc(buffer->context, size);
	else
	{
		pfree(buffer->spare);
		buffer->records = repalloc_huge(buffer->records, size);
	}
	buffer->spare = MemoryContextAllocHuge(buffer->context, size);
	buffer->capacity = capacity;
}

void
td_sort_add(TdSortBuffer *buffer, const TdRecord *record)
{
	if (unlikely(buffer->count == buffer->capacity))
		grow_records(buffer);
	buffer->records[buffer->count++] = *record;
	buffer->size += td_sort_weight(record->size, 1);
}

void
td_sort_add_copy(TdSortBuffer *buffer, TdRecordKey key, const StringInfoData *record)
{
	uint8 *copy = memcpy(td_sort_allocate(buffer, record->len), record->data, record->len);

	td_sort_add(buffer, &(TdRecord){key, record->len, copy});
}

/* Takes the leading bits of a part, as many as are left to take. */
static Digit
make_digit(uint64 min, uint64 max, int *bits_left)
{
	int width = td_word_width(max - min);
	int bits = Min(width, *bits_left);

	*bits_left -= bits;
	return (Digit){min, width - bits, bits};
}

/* Returns how many bits the digits have together. */
static int
choose_digits(const TdRecord *records, uint32 count, Digit digits[3])
{
	TdRecordKey min = records[0].key;
	TdRecordKey max = min;
	int wanted = Min(td_word_width(count), MAX_BUCKET_BITS);
	int left = wanted;

	for (uint32 i = 1; i < count; i++)
	{
		const TdRecordKey *key = &records[i].key;

		min.partition = Min(min.partition, key->partition);
		max.partition = Max(max.partition, key->partition);
		min.hash = Min(min.hash, key->hash);
		max.hash = Max(max.hash, key->hash);
		min.position = Min(min.position, key->position);
		max.position = Max(max.position, key->position);
	}
	digits[0] = make_digit(min.partition, max.partition, &left);
	digits[1] = make_digit(min.hash, max.hash, &left);
	digits[2] = make_digit(min.position, max.position, &left);
	return wanted - left;
}

static inline uint64
digit_of(const Digit *digit, uint64 part)
{
	return digit->bits == 0 ? 0 : (part - digit->min) >> digit->dropped;
}

static inline uint32
bucket_of(const Digit digits[3], const TdRecordKey *key)
{
	uint64 bucket = digit_of(&digits[0], key->partition);

	bucket = bucket << digits[1].bits | digit_of(&digits[1], key->hash);
	return (uint32) (bucket << digits[2].bits | digit_of(&digits[2], key->position));
}

void
td_sort_records(TdSortBuffer *buffer)
{
	TdRecord *input = buffer->records;
	TdRecord *output = buffer->spare;
	uint32 count = buffer->count;
	Digit digits[3];

	if (count < 2)
		return;

	uint32 buckets = 1U << choose_digits(input, count, digits);
	uint32 *next = palloc0(sizeof(uint32) * (buckets + 1));

	for (uint32 i = 0; i < count; i++)
		next[bucket_of(digits, &input[i].key) + 1]++;
	for (uint32 bucket = 1; bucket < buckets; bucket++)
		next[bucket] += next[bucket - 1];
	for (uint32 i = 0; i < count; i++)
		output[next[bucket_of(digits, &input[i].key)]++] = input[i];
	for (uint32 bucket = 0, first = 0; bucket < buckets; first = next[bucket++])
		if (next[bucket] - first > 1)
			compare_sort(output + first, next[bucket] - first);
	buffer->records = output;
	buffer->spare = input;
	pfree(next);
}

/*
 * How many of the records the next container takes: all if they fit, else up to the last partition
 * edge that leaves it half full, else an even share.
 */
static uint32
container_rows(const TdRecord *records, uint32 remaining)
{
	uint32 most = 1;

	for (Size size = records[0].size; most < Min(remaining, TD_CONTAINER_MAX_ROWS); most++)
		if ((size += records[most].size) > CONTAINER_SIZE)
			break;
	if (most == remaining)
		return most;
	for (uint32 rows = most; rows > most / 2; rows--)
		if (records[rows].key.partition != records[rows - 1].key.partition)
			return rows;

	uint32 containers = (remaining + most - 1) / most;

	return (remaining + containers - 1) / containers;
}

static void
emit_container(const TdTableLayout *layout, const TdRecord *records, uint32 rows, TdImageSink *sink)
{
	uint64 *tags = palloc(sizeof(uint64) * rows);
	StringInfoData bytes;

	for (uint32 i = 0; i < rows; i++)
		tags[i] = sink->tags_follow
					  ? td_word_load(records[i].data + records[i].size - sizeof(uint64))
					  : records[i].key.position;
	initStringInfo(&bytes);

	TdContainerImage image = {.summary = td_container_encode(layout, records, rows, &bytes)};

	image.data = (const uint8 *) bytes.data;
	image.tags = tags;
	image.starts_run = sink->starts_run;
	sink->starts_run = false;
	sink->callback(&image, sink->arg);
}

void
td_sort_flush(TdSortBuffer *buffer, const TdTableLayout *layout, TdImageSink *sink)
{
	MemoryContext context =
		AllocSetContextCreate(buffer->context, "tdext container", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	td_sort_records(buffer);
	for (uint32 done = 0; done < buffer->count;)
	{
		uint32 rows = container_rows(buffer->records + done, buffer->count - done);

		emit_container(layout, buffer->records + done, rows, sink);
		MemoryContextReset(context);
		done += rows;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	td_sort_reset(buffer);
}
