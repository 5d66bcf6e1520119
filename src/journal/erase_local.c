/*
 * Finding the rows that have given images, and deleting them.
 *
 * The images are kept in a hash table.  Rows are sifted first, by a bit for the hash of the few
 * columns that vary most among the images, so that only likely ones are decoded whole.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "common/hashfn.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "src/catalog/table.h"
#include "src/store/cursor.h"
#include "src/store/delta.h"
#include "src/store/probe.h"
#include "src/journal/erase_local.h"
#include "src/journal/gather.h"

/* A probe costs about as much as sifting this many rows. */
#define PROBE_COST 2000
#define ROWS_PER_DELTA_BLOCK 2000 /* as many packed rows take as long to sift */

#define SIEVE_COLUMNS 2
#define SIEVE_BITS_PER_IMAGE 64
#define SAMPLED_IMAGES 256
#define SIFTED_ROWS 1024

typedef struct Image
{
	TdBytes bytes;
	uint64 count; /* of the rows that are still to go */
	uint32 hash;
	char status;
} Image;

#define SH_PREFIX images
#define SH_ELEMENT_TYPE Image
#define SH_KEY_TYPE TdBytes
#define SH_KEY bytes
#define SH_HASH_KEY(table, key) hash_bytes((key).data, (int) (key).size)
#define SH_EQUAL(table, a, b) ((a).size == (b).size && memcmp((a).data, (b).data, (a).size) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, image) ((image)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct Sieve
{
	int count;
	int columns[SIEVE_COLUMNS];
	TdHasher hashers[SIEVE_COLUMNS];
	uint64 *bits;
	uint32 mask;
} Sieve;

typedef struct Erasure
{
	Relation rel;
	const TdTable *table;
	const TdShape *shape;
	CommandId cid;
	images_hash *images;
	uint64 left;
	uint32 *row_hashes; /* ascending and distinct */
	size_t row_hash_count;
	Sieve sieve;

	Snapshot snapshot;
	uint32 container; /* the one being scanned */
	bool waits;
	bool contested; /* another transaction was in the way of a row */
	StringInfoData image;
	TdValues row;
	MemoryContext row_context;
} Erasure;

static TdBytes
image_of(Erasure *erasure, TdValues row)
{
	resetStringInfo(&erasure->image);
	td_shape_put_row(&erasure->image, erasure->shape, TD_FORM_LASTING, row);
	return (TdBytes){(const uint8 *) erasure->image.data, erasure->image.len};
}

static int
compare_hashes(const void *a, const void *b)
{
	return (*(const uint32 *) a > *(const uint32 *) b) -
		   (*(const uint32 *) a < *(const uint32 *) b);
}

static size_t
sort_distinct(uint32 *hashes, size_t count)
{
	qsort(hashes, count, sizeof(uint32), compare_hashes);
	return qunique(hashes, count, sizeof(uint32), compare_hashes);
}

/* How well a column tells the first rows of the batch apart, and how cheaply; 0 if it cannot. */
static size_t
rate_column(const Erasure *erasure, int column, uint32 *hashes, int sampled)
{
	if (!OidIsValid(erasure->shape->columns[column].plain_type))
		return 0;
	return sort_distinct(hashes, sampled) *
		   (TupleDescAttr(erasure->shape->desc, column)->attbyval ? 2 : 1);
}

static TdHasher
hasher_of(const TdShape *shape, int column)
{
	return td_rowhash_hasher(shape->columns[column].plain_type, InvalidOid);
}

static void
choose_sieve(Erasure *erasure, TdChangesReader *reader)
{
	const TdShape *shape = erasure->shape;
	uint32 *hashes = palloc0(sizeof(uint32) * SAMPLED_IMAGES * shape->count);
	size_t *ratings = palloc(sizeof(size_t) * shape->count);
	Sieve *sieve = &erasure->sieve;
	const TdRowChange *change;
	int sampled = 0;

	for (; sampled < SAMPLED_IMAGES && (change = td_changes_next(reader)) != NULL; sampled++)
		for (int i = 0; i < shape->count; i++)
			if (!change->before.nulls[i] && OidIsValid(shape->columns[i].plain_type))
			{
				TdHasher hasher = hasher_of(shape, i);

				hashes[i * SAMPLED_IMAGES + sampled] =
					(uint32) td_rowhash_datum(&hasher, change->before.values[i]);
			}
	for (int i = 0; i < shape->count; i++)
		ratings[i] = rate_column(erasure, i, hashes + (Size) i * SAMPLED_IMAGES, sampled);
	while (sieve->count < Min(SIEVE_COLUMNS, shape->count))
	{
		int best = 0;

		for (int i = 1; i < shape->count; i++)
			best = ratings[i] > ratings[best] ? i : best;
		if (ratings[best] == 0)
			break;
		ratings[best] = 0;
		sieve->columns[sieve->count] = best;
		sieve->hashers[sieve->count++] = hasher_of(shape, best);
	}
}

/* The factor keeps equal values in two columns from cancelling or commuting. */
static inline uint64
add_to_sum(uint64 sum, const TdHasher *hasher, Datum value, bool isnull)
{
	if (isnull)
		return sum * 3;
	if (hasher->kind == TD_HASH_INT4 || hasher->kind == TD_HASH_DATE)
		return sum * 3 + td_rowhash_int(DatumGetInt32(value));
	return sum * 3 + (hasher->kind == TD_HASH_INT8 ? td_rowhash_int(DatumGetInt64(value))
												   : td_rowhash_datum(hasher, value));
}

static uint32
sieve_hash(const Sieve *sieve, TdValues row)
{
	uint64 sum = 0;

	for (int i = 0; i < sieve->count; i++)
		sum = add_to_sum(sum, &sieve->hashers[i], row.values[sieve->columns[i]],
						 row.nulls[sieve->columns[i]]);
	return td_rowhash_finish(sum);
}

static void
add_image(Erasure *erasure, TdValues row)
{
	MemoryContext caller = MemoryContextSwitchTo(erasure->row_context);
	TdBytes bytes = image_of(erasure, row);
	bool found;
	Image *image = images_insert(erasure->images, bytes, &found);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(erasure->row_context);
	if (!found)
	{
		image->bytes.data =
			memcpy(palloc(bytes.size + TD_FIELD_MAX_HEADER), bytes.data, bytes.size);
		image->count = 0;
	}
	image->count++;
	erasure->left++;
}

static void
read_images(Erasure *erasure, TdChangesReader *reader)
{
	Sieve *sieve = &erasure->sieve;
	StringInfoData row_hashes;
	StringInfoData sieve_hashes;
	const TdRowChange *change;

	initStringInfo(&row_hashes);
	initStringInfo(&sieve_hashes);
	while ((change = td_changes_next(reader)) != NULL)
	{
		TdValues row = change->before;
		uint32 hash = td_table_row_hash(erasure->table, row.values, row.nulls);

		appendBinaryStringInfo(&row_hashes, (const char *) &hash, sizeof(hash));
		hash = sieve_hash(sieve, row);
		appendBinaryStringInfo(&sieve_hashes, (const char *) &hash, sizeof(hash));
		add_image(erasure, row);
	}
	erasure->row_hashes = (uint32 *) row_hashes.data;
	erasure->row_hash_count = sort_distinct(erasure->row_hashes, erasure->left);
	sieve->mask =
		pg_nextpower2_32(Min((erasure->left + 1) * SIEVE_BITS_PER_IMAGE, PG_INT32_MAX)) - 1;
	sieve->bits = palloc0(sieve->mask / BITS_PER_BYTE + 1);
	for (uint64 i = 0; i < erasure->left; i++)
		td_bits_set(sieve->bits, ((const uint32 *) sieve_hashes.data)[i] & sieve->mask);
}

/*
 * Deletes the row if its image is wanted.  Call it in the row's context.
 *
 * The deletion may be half of an update, with nothing that leads to the new version.  So the row
 * counts as moved away: a writer whose snapshot still sees it fails, and does not pass it over.
 */
static void
offer_row(Erasure *erasure, TdValues row, ItemPointerData tid)
{
	Image *image = images_lookup(erasure->images, image_of(erasure, row));
	TM_FailureData failure;

	if (image == NULL || image->count == 0)
		return;

	TM_Result result = table_tuple_delete(erasure->rel, &tid, erasure->cid, erasure->snapshot,
										  InvalidSnapshot, erasure->waits, &failure, true);

	if (result == TM_Ok)
	{
		image->count--;
		erasure->left--;
	}
	else if (result != TM_SelfModified)
		erasure->contested = true;
}

static void
offer_slot(Erasure *erasure, TupleTableSlot *slot)
{
	const Sieve *sieve = &erasure->sieve;

	CHECK_FOR_INTERRUPTS();
	slot_getallattrs(slot);

	MemoryContext caller = MemoryContextSwitchTo(erasure->row_context);
	TdValues row = {slot->tts_values, slot->tts_isnull};

	if (td_bits_test(sieve->bits, sieve_hash(sieve, row) & sieve->mask))
		offer_row(erasure, row, slot->tts_tid);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(erasure->row_context);
}

static void
probe_table(Erasure *erasure)
{
	TdProbe *probe = td_probe_begin(erasure->rel, erasure->snapshot, NULL, true);
	TupleTableSlot *slot = table_slot_create(erasure->rel, NULL);

	for (size_t i = 0; i < erasure->row_hash_count && erasure->left > 0; i++)
	{
		td_probe_start(probe, (TdProbeKey){.hash = erasure->row_hashes[i]});
		while (erasure->left > 0 && td_probe_next_delta(probe, slot))
			offer_slot(erasure, slot);
		while (erasure->left > 0 && td_probe_next_packed(probe, slot))
			offer_slot(erasure, slot);
	}
	ExecDropSingleTupleTableSlot(slot);
	td_probe_end(probe);
}

static void
offer_packed(TdValues row, uint32 number, void *arg)
{
	Erasure *erasure = arg;
	MemoryContext caller = MemoryContextSwitchTo(erasure->row_context);

	offer_row(erasure, row, td_tid_make(erasure->container, number));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(erasure->row_context);
}

/* Leaves the sum of each row's sifted values. */
static void
sum_rows(Erasure *erasure, TdContainer *container, TdRows rows, uint64 *sums)
{
	const Sieve *sieve = &erasure->sieve;
	MemoryContext caller = MemoryContextSwitchTo(erasure->row_context);
	Datum values[SIFTED_ROWS];
	bool nulls[SIFTED_ROWS];

	memset(sums, 0, sizeof(uint64) * rows.count);
	for (int i = 0; i < sieve->count; i++)
	{
		TdColumn *column = td_column_open(container, (AttrNumber) (sieve->columns[i] + 1));
		TdHasher hasher = sieve->hashers[i];

		td_column_nulls(column, rows, nulls);
		td_column_datums(column, rows, values);
		for (uint32 row = 0; row < rows.count; row++)
			sums[row] = add_to_sum(sums[row], &hasher, values[row], nulls[row]);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(erasure->row_context);
}

static void
scan_container(Erasure *erasure, TdCursor *cursor, TdEntry *entry)
{
	const Sieve *sieve = &erasure->sieve;
	uint32 count = entry->summary.rows;
	uint64 sums[SIFTED_ROWS];
	TdRowList chosen = {0};

	if (td_cursor_open_visible(cursor, erasure->rel, entry, erasure->snapshot) == 0)
		return;
	erasure->container = entry->id;
	for (uint32 row = 0; row < count && erasure->left > 0; row++)
	{
		if (row % SIFTED_ROWS == 0)
			sum_rows(erasure, cursor->container, td_rows_range(row, Min(SIFTED_ROWS, count - row)),
					 sums);
		if (!td_bits_test(sieve->bits, td_rowhash_finish(sums[row % SIFTED_ROWS]) & sieve->mask) ||
			!td_bits_test(cursor->wanted, row))
			continue;
		chosen.rows[chosen.count++] = (uint16) row;
		if (chosen.count == TD_GATHERED_ROWS)
		{
			td_gather_rows(cursor->container, erasure->shape, &chosen, offer_packed, erasure);
			chosen.count = 0;
		}
	}
	td_gather_rows(cursor->container, erasure->shape, &chosen, offer_packed, erasure);
	CHECK_FOR_INTERRUPTS();
}

static bool
may_hold_images(const Erasure *erasure, const TdContainerSummary *summary)
{
	return erasure->table->index_kind != TD_INDEX_PRIMARY ||
		   (summary->max_hash >= erasure->row_hashes[0] &&
			summary->min_hash <= erasure->row_hashes[erasure->row_hash_count - 1]);
}

/* From the newest rows to the oldest, as recent changes are the likeliest to be undone. */
static void
scan_table(Erasure *erasure, TdEntryList list)
{
	TdDeltaScan *scan = td_delta_begin(erasure->rel, erasure->snapshot);
	TdCursor *cursor = td_cursor_create(RelationGetDescr(erasure->rel));
	TupleTableSlot *slot;

	while (erasure->left > 0 && (slot = td_delta_next(scan)) != NULL)
		offer_slot(erasure, slot);
	td_delta_end(scan);
	for (int i = list.count - 1; i >= 0 && erasure->left > 0; i--)
		if (may_hold_images(erasure, &list.entries[i]->summary))
			scan_container(erasure, cursor, list.entries[i]);
	td_cursor_free(cursor);
}

static void
search_table(Erasure *erasure)
{
	erasure->snapshot = RegisterSnapshot(GetLatestSnapshot());

	TdEntryList list = td_directory_list(erasure->rel, erasure->snapshot);
	uint64 rows = (uint64) td_delta_blocks(erasure->rel) * ROWS_PER_DELTA_BLOCK;

	for (int i = 0; i < list.count; i++)
		if (may_hold_images(erasure, &list.entries[i]->summary))
			rows += list.entries[i]->summary.rows;
	if (erasure->table->index_kind == TD_INDEX_PRIMARY &&
		erasure->row_hash_count * PROBE_COST <= rows)
		probe_table(erasure);
	else
		scan_table(erasure, list);
	UnregisterSnapshot(erasure->snapshot);
}

static void
put_missing(const Erasure *erasure, StringInfo batch)
{
	TdRowChange change = {TD_IMAGE_DELETE, .before = erasure->row};
	images_iterator iterator;
	const Image *image;

	images_start_iterate(erasure->images, &iterator);
	while ((image = images_iterate(erasure->images, &iterator)) != NULL)
	{
		if (image->count > 0)
			td_changes_read_image(erasure->shape, TD_FORM_LASTING, image->bytes.data,
								  image->bytes.size, change.before);
		for (uint64 i = 0; i < image->count; i++)
			td_changes_put_row(batch, erasure->shape, TD_FORM_RAW, &change);
	}
}

bytea *
td_erase_local(Relation rel, const TdShape *shape, const bytea *batch, TdChangesOrigin origin,
			   CommandId cid)
{
	StringInfoData missing;

	td_changes_begin(&missing, shape, TD_FORM_RAW);

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "tdext erasure", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	int level = td_shape_fix_settings(shape);
	Erasure erasure = {rel, td_table_get(rel), shape, cid, images_create(context, 256, NULL)};

	erasure.row = td_shape_values(shape);
	erasure.row_context = AllocSetContextCreate(context, "tdext image", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&erasure.image);
	choose_sieve(&erasure, td_changes_open(batch, shape, origin));
	read_images(&erasure, td_changes_open(batch, shape, origin));
	for (erasure.contested = true; erasure.contested && erasure.left > 0; erasure.waits = true)
	{
		erasure.contested = false;
		search_table(&erasure);
	}
	put_missing(&erasure, &missing);
	td_shape_restore_settings(level);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return erasure.left > 0 ? td_changes_finish(&missing) : NULL;
}
