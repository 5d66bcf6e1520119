/*
 * A container: up to 64K rows sorted by (partition, row hash) and encoded column by column.
 * src/codec/README.md gives the format; column.h reads the values.
 */
#ifndef TD_STORE_CONTAINER_H
#define TD_STORE_CONTAINER_H

#include "access/tupdesc.h"

#include "src/codec/source.h"

#define TD_CONTAINER_VERSION 1
#define TD_CONTAINER_MAX_ROWS 65536

/* The row hash of every TD_FENCE_ROWS-th row is stored. */
#define TD_FENCE_ROWS 128

/* What the directory keeps of a container, so that most can be ruled out unread.  On disk. */
typedef struct TdContainerSummary
{
	int64 min_partition; /* 0 in a table without row partitioning */
	int64 max_partition;
	uint32 min_hash; /* over all rows; 0 in a table without a primary index */
	uint32 max_hash;
	uint32 rows;
	uint32 size;		 /* of the image */
	uint32 raw_size;	 /* of the values before encoding */
	uint32 bloom_offset; /* of the Bloom filter of row hashes */
	uint32 bloom_size;	 /* 0 if there is none */
	uint16 version;
	uint16 columns; /* attributes that the table had, dropped ones included */
} TdContainerSummary;

StaticAssertDecl(sizeof(TdContainerSummary) == 48, "the summary is a disk format");

typedef struct TdContainer TdContainer;

/* Rows first to end - 1. */
typedef struct TdRowRange
{
	uint32 first;
	uint32 end;
} TdRowRange;

/* The rows of one partition. */
typedef struct TdPartitionRange
{
	int64 partition;
	TdRowRange rows;
} TdPartitionRange;

/*
 * Opens a container without reading any page.  It and its columns allocate, as they are used, in
 * the context that is current now; reset that to free them.  They hold no pointer into a page
 * between calls, so they may be cached for as long as the source and the descriptor live.
 */
extern TdContainer *td_container_open(TdSource *source, const TdContainerSummary *summary,
									  TupleDesc desc);

/* Every partition that has rows, in order.  The array belongs to the container. */
extern const TdPartitionRange *td_container_partitions(TdContainer *container, uint32 *count);

/* False if no row has the hash.  Reads one page at most, and needs no open container. */
extern bool td_container_may_hold(TdSource *source, const TdContainerSummary *summary, uint32 hash);

/*
 * Narrows the rows of one partition to those that may have the hash, by the fences.  Fewer than
 * TD_FENCE_ROWS rows at each end have another hash, so the caller compares the key itself.
 */
extern TdRowRange td_container_find_hash(TdContainer *container, TdRowRange rows, uint32 hash);

#endif
