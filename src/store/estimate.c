/*
 * Size estimates.
 */
#include "postgres.h"

#include <math.h>

#include "access/heapam.h"
#include "optimizer/plancat.h"
#include "utils/snapmgr.h"

#include "src/store/delta.h"
#include "src/store/estimate.h"
#include "src/store/page.h"

double
td_estimate_density(Relation rel, int32 *widths)
{
	Size row_size =
		get_rel_data_width(rel, widths) + MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData);

	return Max(1.0, floor((double) (BLCKSZ - SizeOfPageHeaderData) / (double) row_size));
}

static double
delta_rows(const TdCounters *counters, BlockNumber blocks, double density)
{
	BlockNumber added = blocks > counters->delta_blocks ? blocks - counters->delta_blocks : 0;

	return (double) counters->delta_rows + added * density;
}

typedef struct PackedSize
{
	uint64 rows;
	uint64 pages;
} PackedSize;

static PackedSize
measure_packed(Relation rel, const TdDirectory *directory)
{
	PackedSize size = {0};

	for (int i = 0; i < directory->count; i++)
	{
		const TdContainerSummary *summary = &directory->entries[i]->entry.summary;

		if (!td_entry_visible(directory->entries[i], rel, SnapshotSelf))
			continue;
		size.rows += summary->rows;
		size.pages += td_page_count(summary->size);
	}
	size.rows -= Min(size.rows, directory->counters.deleted_rows);
	return size;
}

uint64
td_estimate_unpacked_blocks(Relation rel)
{
	TdDirectory *directory = td_directory_of(rel);

	if (directory == NULL)
		return 0;
	return (uint64) ((double) measure_packed(rel, directory).rows / td_estimate_density(rel, NULL));
}

void
td_estimate_size(Relation rel, int32 *widths, BlockNumber *pages, double *tuples,
				 double *all_visible)
{
	TdDirectory *directory = td_directory_of(rel);

	if (directory == NULL)
	{
		GetHeapamTableAmRoutine()->relation_estimate_size(rel, widths, pages, tuples, all_visible);
		return;
	}

	BlockNumber blocks = td_delta_blocks(rel);
	PackedSize packed = measure_packed(rel, directory);

	*tuples = (double) packed.rows +
			  delta_rows(&directory->counters, blocks, td_estimate_density(rel, widths));
	*pages = Min(packed.pages + blocks, MaxBlockNumber);

	/* As heap does, keep plans for a new table from counting on its staying tiny. */
	if (rel->rd_rel->reltuples < 0)
		*pages = Max(*pages, TD_NEW_TABLE_PAGES);

	/* The visibility map does not cover packed rows. */
	*all_visible = 0;
}

void
td_estimate_measured(Relation rel, double rows, uint64 deleted_rows)
{
	TdDirectory *directory = td_directory_of(rel);
	BlockNumber blocks = td_delta_blocks(rel);
	TdAnnex annex;
	TdItem item;

	if (directory == NULL)
		return;
	td_annex_require(&annex, rel, RowExclusiveLock);

	TdCounters counters = td_counters_begin_change(&annex, directory->counters_tid, &item);

	counters.delta_blocks = blocks;
	counters.delta_rows = (uint64) rint(rows);
	counters.deleted_rows = deleted_rows;
	td_counters_end_change(&annex, &item, &counters);
	td_annex_close(&annex);
}

void
td_estimate_moved(Relation rel, uint64 from_delta, int64 deleted_change)
{
	TdDirectory *directory = td_directory_of(rel);

	if (directory == NULL)
		return;

	TdCounters counters = directory->counters;
	double rows = from_delta > 0
					  ? td_delta_count_rows(rel)
					  : delta_rows(&counters, td_delta_blocks(rel), td_estimate_density(rel, NULL));

	td_estimate_measured(rel, rows, Max(0, (int64) counters.deleted_rows + deleted_change));
}
