/*
 * What a table's definition means for its rows on their way into containers.
 */
#ifndef TD_STORE_CONTAINER_LAYOUT_H
#define TD_STORE_CONTAINER_LAYOUT_H

#include "src/catalog/partition.h"
#include "src/store/container_encode.h"

/* A row whose values, detoasted, are larger than this stays in the delta. */
#define TD_BUILDER_MAX_ROW_SIZE ((Size) 1000 * 1024 * 1024)

typedef struct TdRowPlacer
{
	const TdTable *table;
	TdPartitioner *partitioner;
	TdTableLayout *layout;
	bool *dropped;
} TdRowPlacer;

/* Allocates in the current context.  Works in parallel workers. */
extern void td_layout_begin(TdRowPlacer *placer, Relation rel);

/* Do rows keep their order of arrival, with no sort? */
static inline bool
td_layout_is_sequential(const TdRowPlacer *placer)
{
	return !placer->layout->hashed && placer->partitioner == NULL;
}

/*
 * Reads only the table's placement_columns.  Raises an error if the row fits no partition.  May
 * leak in the current context.
 */
static inline TdRecordKey
td_layout_key(const TdRowPlacer *placer, const Datum *values, const bool *isnull, uint64 position)
{
	return (TdRecordKey){
		.partition = td_partition_of_row(placer->partitioner, values, isnull),
		.hash = placer->layout->hashed ? td_table_row_hash(placer->table, values, isnull) : 0,
		.position = position,
	};
}

/* Replaces the contents of `record` by the row, or returns false if it is too large. */
extern bool td_layout_record(const TdRowPlacer *placer, const Datum *values, const bool *isnull,
							 StringInfo record);

#endif
