/*
 * Encoding sorted records as a container image.  Needs no catalog.
 */
#ifndef TD_STORE_CONTAINER_ENCODE_H
#define TD_STORE_CONTAINER_ENCODE_H

#include "src/codec/effort.h"
#include "src/store/column_field.h"

typedef struct TdColumnLayout
{
	TdStorageType type;
	TdEffort effort;
	int row_group; /* the same positive number for the columns of one ROW group; otherwise 0 */
} TdColumnLayout;

/* How a table wants its rows stored. */
typedef struct TdTableLayout
{
	bool hashed; /* rows are sorted by row hash, and get fences and a Bloom filter */
	int count;
	TdColumnLayout columns[FLEXIBLE_ARRAY_MEMBER];
} TdTableLayout;

/* The order of a run.  No two rows of one have the same position. */
typedef struct TdRecordKey
{
	int64 partition;
	uint64 position; /* in the input */
	uint32 hash;
} pg_attribute_packed() pg_attribute_aligned(4) TdRecordKey;

/* A field for each column; TD_FIELD_MAX_HEADER readable bytes follow. */
typedef struct TdRecord
{
	TdRecordKey key;
	uint32 size;
	const uint8 *data;
} TdRecord;

typedef struct TdContainerImage
{
	TdContainerSummary summary;
	const uint8 *data;	/* summary.size bytes */
	const uint64 *tags; /* for each row, what td_builder_add() was given */
	bool starts_run;	/* a very large input makes several runs */
} TdContainerImage;

/* Receives the images in order.  The image and the current context are reset afterwards. */
typedef void (*TdImageCallback)(const TdContainerImage *image, void *arg);

static inline int
td_sort_key_compare(const TdRecordKey *a, const TdRecordKey *b)
{
	if (a->partition != b->partition)
		return a->partition < b->partition ? -1 : 1;
	if (a->hash != b->hash)
		return a->hash < b->hash ? -1 : 1;
	return (a->position > b->position) - (a->position < b->position);
}

/* Replaces the contents of `out`.  Leaks working memory in the current context. */
extern TdContainerSummary td_container_encode(const TdTableLayout *layout, const TdRecord *records,
											  uint32 rows, StringInfo out);

#endif
