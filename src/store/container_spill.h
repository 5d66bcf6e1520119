/*
 * Sorting more records than memory holds.
 *
 * Full buffers are sorted and written to temporary files as blocks, whose key ranges stay in
 * memory.  From those the keys are cut into slices that each fit a buffer.  A slice is read, sorted
 * and encoded by itself, so several processes can share the work of one run.
 */
#ifndef TD_STORE_CONTAINER_SPILL_H
#define TD_STORE_CONTAINER_SPILL_H

#include "storage/fd.h"

#include "src/store/container_sort.h"

/* A run ends after this many buffers, which bounds the blocks in memory and the files on disk. */
#define TD_SPILL_MAX_BUFFERS 128

typedef struct TdSpillBlock
{
	TdRecordKey first;
	TdRecordKey last;
	uint64 offset;
	uint32 size;
	uint32 rows;
	uint32 file; /* which process wrote it */
} TdSpillBlock;

/* Allocates in the context that is current when it is initialized. */
typedef struct TdSpill
{
	File file;
	uint32 file_number;
	uint64 file_size;
	StringInfoData blocks; /* an array of TdSpillBlock */
	StringInfoData pending;
} TdSpill;

/* A run's blocks in order of their first keys, and the block at which each slice starts. */
typedef struct TdSpillPlan
{
	const TdSpillBlock *blocks;
	uint32 block_count;
	const uint32 *starts;
	uint32 slice_count;
} TdSpillPlan;

/* The caller opens and closes the file. */
extern void td_spill_init(TdSpill *spill, File file, uint32 file_number);

/* Sorts and writes the records, and resets the buffer. */
extern void td_spill_write(TdSpill *spill, TdSortBuffer *buffer);

/* Sorts an array of blocks in place, and plans slices for buffers of this budget. */
extern TdSpillPlan td_spill_plan(StringInfo blocks, Size budget);

/* Adds the records of a slice to the buffer.  The files are indexed by their numbers. */
extern void td_spill_read_slice(const TdSpillPlan *plan, uint32 slice, const File *files,
								TdSortBuffer *buffer);

/* Transfer all of the bytes, or raise an error. */
extern void td_spill_put(File file, uint64 offset, const void *data, Size size);
extern void td_spill_get(File file, uint64 offset, void *data, Size size);

#endif
