/*
 * A bounded buffer of records, which it sorts and cuts into containers.
 */
#ifndef TD_STORE_CONTAINER_SORT_H
#define TD_STORE_CONTAINER_SORT_H

#include "src/store/container_encode.h"

typedef struct TdSortBuffer
{
	TdRecord *records;
	uint32 count;
	Size size;	 /* of the records, as td_sort_weight() counts */
	Size budget; /* the size at which it is full */

	uint32 capacity;
	TdRecord *spare; /* as many again, for sorting */
	uint8 *next;
	uint8 *end;
	struct TdSortBlock *blocks;
	struct TdSortBlock *free_blocks;
	MemoryContext context;
} TdSortBuffer;

/* Where finished containers go. */
typedef struct TdImageSink
{
	TdImageCallback callback;
	void *arg;
	bool starts_run;  /* for the next image */
	bool tags_follow; /* each record ends with a word that is its tag; else its position is */
} TdImageSink;

/* The memory that records take in a buffer. */
static inline Size
td_sort_weight(Size bytes, Size rows)
{
	return bytes + rows * 2 * sizeof(TdRecord);
}

static inline bool
td_sort_full(const TdSortBuffer *buffer)
{
	return buffer->size >= buffer->budget;
}

/* The buffer allocates in the current context, and takes up to half of maintenance_work_mem. */
extern void td_sort_init(TdSortBuffer *buffer);

/* Forgets the records, and keeps their memory for the next. */
extern void td_sort_reset(TdSortBuffer *buffer);

/* Room for records, followed by slack, which lasts until the buffer is reset. */
extern uint8 *td_sort_allocate(TdSortBuffer *buffer, Size size);

/* Adds a record that lies in such room, or a copy of any other. */
extern void td_sort_add(TdSortBuffer *buffer, const TdRecord *record);
extern void td_sort_add_copy(TdSortBuffer *buffer, TdRecordKey key, const StringInfoData *record);

extern void td_sort_records(TdSortBuffer *buffer);

/* Sorts the records, hands them to the sink as containers, and resets the buffer. */
extern void td_sort_flush(TdSortBuffer *buffer, const TdTableLayout *layout, TdImageSink *sink);

#endif
