/*
 * The layout of a container image, shared by its encoder and its readers.
 */
#ifndef TD_STORE_CONTAINER_FORMAT_H
#define TD_STORE_CONTAINER_FORMAT_H

#include "src/store/column.h"

#define TD_CONTAINER_MAGIC 0x43584454 /* "TDXC" */

/* An image starts with this and a TdChunkHeader for each column. */
typedef struct TdImageHeader
{
	uint32 magic;
	uint16 version;
	uint16 columns;
	uint32 rows;
	uint32 partition_count;
	uint32 partitions_offset; /* packed partition numbers, then the packed row after each */
	uint32 fences_offset;	  /* 0 if the rows have no hash */
} TdImageHeader;

#define TD_CHUNK_MIXED_SCALES 0x01 /* each row's display scale precedes the values */
#define TD_CHUNK_CODED 0x02		   /* strings as codes and a dictionary */
#define TD_CHUNK_ZSTD 0x04		   /* the whole chunk is in blocks of zstd */
#define TD_CHUNK_ROW 0x08		   /* the chunk is a ROW group's, one record a row */
#define TD_CHUNK_FLAGS 0x0F

typedef struct TdChunkHeader
{
	int64 min;
	int64 max;
	uint32 offset;
	uint32 size; /* 0 if every row is NULL */
	uint32 raw_size;
	uint32 nulls;
	uint8 kind;
	uint8 scale;
	uint16 flags;
	uint16 leader; /* ROW: the attribute number of the group's first field */
	uint16 member; /* ROW: which field this is, from 0 */
} TdChunkHeader;

StaticAssertDecl(sizeof(TdImageHeader) == 24, "the image header is a disk format");
StaticAssertDecl(sizeof(TdChunkHeader) == 40, "the chunk header is a disk format");

struct TdContainer
{
	TdSlice image;
	TdContainerSummary summary;
	TupleDesc desc;
	MemoryContext context;
	TdImageHeader header; /* its magic is 0 until it has been read */
	TdPartitionRange *partitions;
	uint32 *fences;
	TdColumn *columns[FLEXIBLE_ARRAY_MEMBER];
};

/* Reads and checks the header of a column that the container has. */
extern void td_container_chunk(TdContainer *container, AttrNumber attnum, TdChunkHeader *chunk);

#endif
