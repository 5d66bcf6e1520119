/*
 * Fills a batch for each new slice, and sends it when it is full.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/rel.h"
#include "varatt.h"

#include "src/catalog/table.h"
#include "src/store/bits.h"
#include "src/store/page.h"
#include "src/dispatch/move/deal.h"

typedef struct Dealer
{
	Relation rel;
	const TdDeal *deal;
	TdStream *stream;
	const TdTable *table;
	const TdShape *shape;
	MemoryContext context;
	StringInfoData image;
	StringInfoData batches[TD_MAX_NODES + 1];
	int header_size;
	uint64 travelled;
} Dealer;

/* It depends on the values alone, so that a deletion goes where its row went. */
static uint32
hash_of(Dealer *dealer, TdValues row)
{
	if (dealer->table->nkeys > 0)
		return td_table_row_hash(dealer->table, row.values, row.nulls);
	resetStringInfo(&dealer->image);
	td_shape_put_row(&dealer->image, dealer->shape, TD_FORM_LASTING, row);
	return hash_bytes((const uint8 *) dealer->image.data, dealer->image.len);
}

static void
send_parcel(const Dealer *dealer, int slice, StringInfo batch, TdParcelKind kind)
{
	const uint8 *nodes = dealer->deal->nodes[slice];
	MemoryContext caller = MemoryContextSwitchTo(dealer->context);

	appendStringInfoChar(batch, (char) kind);
	for (int i = 0; i < 2; i++)
		if (nodes[i] != 0)
			td_stream_send(dealer->stream, nodes[i], slice, batch->data + VARHDRSZ,
						   batch->len - VARHDRSZ);
	MemoryContextSwitchTo(caller);
}

static void
send_batch(Dealer *dealer, int slice)
{
	send_parcel(dealer, slice, &dealer->batches[slice], TD_PARCEL_ROWS);
	dealer->batches[slice].len = dealer->header_size;
}

/* The slice that gets all rows of a container, as far as its summary tells; or 0. */
static int
heir_of(const Dealer *dealer, const TdContainerSummary *summary)
{
	const uint8 *owners = dealer->deal->owners;
	int first = td_layout_cell(summary->min_hash);

	if (dealer->table->index_kind != TD_INDEX_PRIMARY || summary->columns != dealer->shape->count)
		return 0;
	for (int cell = first; cell <= td_layout_cell(summary->max_hash); cell++)
		if (owners[cell] != owners[first])
			return 0;
	return owners[first];
}

/* A slice takes whole containers from one source only, since they keep their runs. */
static bool
deal_container(TdEntry *entry, const uint64 *rows, void *argument)
{
	Dealer *dealer = argument;
	int slice = heir_of(dealer, &entry->summary);
	uint32 count = td_bits_count(rows, TD_CONTAINER_WORDS);
	StringInfoData batch;
	TdAnnex annex;

	if (slice == 0 || count <= entry->summary.rows / 2 ||
		(slice != dealer->deal->home && !dealer->deal->is_only_source))
		return false;
	td_annex_require(&annex, dealer->rel, AccessShareLock);

	uint8 *data = td_page_copy_all(&annex, td_entry_cached(entry));

	td_annex_close(&annex);
	if (data == NULL)
		return false;
	td_changes_begin(&batch, dealer->shape, TD_FORM_RAW);
	td_changes_put_container(&batch, &(TdRowChange){TD_IMAGE_INSERT},
							 &(TdPackedRows){entry->summary, entry->run, data, rows});
	send_parcel(dealer, slice, &batch, TD_PARCEL_CONTAINER);
	dealer->travelled += slice != dealer->deal->home ? count : 0;
	pfree(batch.data);
	pfree(data);
	return true;
}

static void
deal_row(const TdRowChange *change, void *argument)
{
	Dealer *dealer = argument;
	int slice = dealer->deal->owners[td_layout_cell(hash_of(dealer, change->after))];
	StringInfo batch = &dealer->batches[slice];

	if (batch->data == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(dealer->context);

		td_changes_begin(batch, dealer->shape, TD_FORM_RAW);
		dealer->header_size = batch->len;
		MemoryContextSwitchTo(caller);
	}
	td_changes_put_row(batch, dealer->shape, TD_FORM_RAW, change);
	dealer->travelled += slice != dealer->deal->home;
	if (batch->len >= TD_CHANGES_SIZE)
		send_batch(dealer, slice);
}

TdDealt
td_deal_run(Relation rel, TdDiff *diff, const TdDeal *deal, TdStream *stream)
{
	Dealer dealer = {rel,
					 deal,
					 stream,
					 td_table_get(rel),
					 td_shape_make(RelationGetDescr(rel)),
					 CurrentMemoryContext};
	int level = td_shape_fix_settings(dealer.shape);

	initStringInfo(&dealer.image);
	diff->visit = deal_row;
	diff->take = diff->before == NULL ? deal_container : NULL;
	diff->argument = &dealer;

	uint64 rows = td_diff_run(rel, diff);

	diff->argument = NULL;
	td_shape_restore_settings(level);
	for (int slice = 1; slice <= TD_MAX_NODES; slice++)
		if (dealer.batches[slice].len > dealer.header_size)
			send_batch(&dealer, slice);
	td_stream_flush(stream);
	return (TdDealt){rows, dealer.travelled};
}
