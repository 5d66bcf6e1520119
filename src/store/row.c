/*
 * Fetching packed rows by number.
 *
 * UPDATE and ordered index scans ask for neighbouring rows one by one, so a block that is asked for
 * often enough is decoded whole and kept.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "src/store/column.h"
#include "src/store/entry.h"
#include "src/store/row.h"

/* Decoding a block costs about as much as fetching this many of its rows. */
#define DENSE_FETCHES 24

/* Entries are never freed during a transaction, and a new descriptor comes with new ones. */
static struct
{
	TdEntry *entry;
	uint32 block; /* within the container */
	uint32 last_row;
	HeapTuple last_tuple; /* an UPDATE asks for its row several times */
	int fetches;
	HeapTuple *tuples; /* NULL unless the block is decoded */
	MemoryContext context;
	MemoryContext scratch;
} recent;

void
td_row_at_end_of_transaction(void)
{
	recent.entry = NULL;
	recent.fetches = 0;
	recent.tuples = NULL;
	recent.last_tuple = NULL;
	if (recent.context)
	{
		MemoryContextReset(recent.context);
		MemoryContextReset(recent.scratch);
	}
}

static HeapTuple
form_row(Relation rel, TdEntry *entry, uint32 row, TupleDesc desc, Datum *values, bool *isnull)
{
	const TdWriter *creator = &td_entry_cached(entry)->creator;
	HeapTuple tuple = heap_form_tuple(desc, values, isnull);

	tuple->t_self = tuple->t_data->t_ctid = td_tid_make(entry->id, row);
	tuple->t_tableOid = RelationGetRelid(rel);

	/* Some releases mark a formed tuple as a datum with these bits. */
	tuple->t_data->t_infomask = (tuple->t_data->t_infomask & ~HEAP_XACT_MASK) | HEAP_XMAX_INVALID;
	HeapTupleHeaderSetXmin(tuple->t_data, creator->xid);
	HeapTupleHeaderSetXmax(tuple->t_data, InvalidTransactionId);
	HeapTupleHeaderSetCmin(tuple->t_data,
						   creator->state == TD_WRITER_OWN ? creator->cid : FirstCommandId);
	return tuple;
}

HeapTuple
td_row_from_cursor(Relation rel, TdEntry *entry, const TdCursor *cursor)
{
	Datum values[MaxHeapAttributeNumber];
	bool isnull[MaxHeapAttributeNumber];

	td_cursor_values(cursor, values, isnull);
	return form_row(rel, entry, cursor->row, cursor->desc, values, isnull);
}

static HeapTuple
decode_row(Relation rel, TdEntry *entry, uint32 row)
{
	TupleDesc desc = RelationGetDescr(rel);
	Datum values[MaxHeapAttributeNumber];
	bool isnull[MaxHeapAttributeNumber];
	MemoryContext caller = MemoryContextSwitchTo(recent.scratch);
	TdReader *reader = td_reader_borrow(rel, entry);
	TdContainer *container = td_reader_container(reader);

	for (int i = 0; i < desc->natts; i++)
		values[i] =
			td_column_fetch(td_column_open(container, (AttrNumber) (i + 1)), row, &isnull[i]);
	td_reader_return(reader);
	MemoryContextSwitchTo(caller);

	HeapTuple tuple = form_row(rel, entry, row, desc, values, isnull);

	MemoryContextReset(recent.scratch);
	return tuple;
}

static void
decode_block(Relation rel, TdEntry *entry)
{
	uint32 first = recent.block * TD_BLOCK_ROWS;
	MemoryContext caller = MemoryContextSwitchTo(recent.scratch);
	TdReader *reader = td_reader_borrow(rel, entry);
	TdCursor *cursor = td_cursor_create(RelationGetDescr(rel));

	td_cursor_open_container(cursor, td_reader_container(reader), entry->summary.rows);
	td_bits_set_range(cursor->wanted, first, Min(first + TD_BLOCK_ROWS, entry->summary.rows));
	MemoryContextSwitchTo(recent.context);

	HeapTuple *tuples = palloc(TD_BLOCK_ROWS * sizeof(HeapTuple));

	while (td_cursor_step(cursor, true))
		tuples[cursor->row - first] = td_row_from_cursor(rel, entry, cursor);
	td_reader_return(reader);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(recent.scratch);
	recent.tuples = tuples;
}

HeapTuple
td_row_fetch(Relation rel, TdEntry *entry, uint32 row)
{
	bool dense = false;

	if (recent.context == NULL)
	{
		recent.scratch =
			AllocSetContextCreate(TopMemoryContext, "tdext row", ALLOCSET_DEFAULT_SIZES);
		recent.context =
			AllocSetContextCreate(TopMemoryContext, "tdext block", ALLOCSET_DEFAULT_SIZES);
	}
	if (recent.entry != entry || recent.block != row / TD_BLOCK_ROWS)
	{
		dense = recent.fetches >= DENSE_FETCHES;
		td_row_at_end_of_transaction();
		recent.entry = entry;
		recent.block = row / TD_BLOCK_ROWS;
	}
	if (recent.last_tuple && row == recent.last_row)
		return heap_copytuple(recent.last_tuple);
	recent.fetches++;
	if (recent.tuples == NULL && (dense || recent.fetches >= DENSE_FETCHES))
		decode_block(rel, entry);

	MemoryContext caller = MemoryContextSwitchTo(recent.context);

	recent.last_tuple =
		recent.tuples ? recent.tuples[row % TD_BLOCK_ROWS] : decode_row(rel, entry, row);
	recent.last_row = row;
	MemoryContextSwitchTo(caller);
	return heap_copytuple(recent.last_tuple);
}

/* The tuple lies in the slot's context. */
static void
give_to_slot(HeapTuple tuple, TupleTableSlot *slot)
{
	ItemPointerData tid = tuple->t_self;
	Oid table = tuple->t_tableOid;

	if (TTS_IS_BUFFERTUPLE(slot))
	{
		/* ExecForceStoreHeapTuple() would do this with another copy. */
		ExecClearTuple(slot);
		((BufferHeapTupleTableSlot *) slot)->base.tuple = tuple;
		slot->tts_flags = (slot->tts_flags & ~TTS_FLAG_EMPTY) | TTS_FLAG_SHOULDFREE;
	}
	else
		ExecForceStoreHeapTuple(tuple, slot, true);
	slot->tts_tid = tid;
	slot->tts_tableOid = table;
}

void
td_row_fetch_slot(Relation rel, TdEntry *entry, uint32 row, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(slot->tts_mcxt);

	give_to_slot(td_row_fetch(rel, entry, row), slot);
	MemoryContextSwitchTo(caller);
}

void
td_row_store_from_cursor(Relation rel, TdEntry *entry, const TdCursor *cursor, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(slot->tts_mcxt);

	give_to_slot(td_row_from_cursor(rel, entry, cursor), slot);
	MemoryContextSwitchTo(caller);
}
