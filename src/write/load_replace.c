/*
 * Claims on many packed rows, gathered and sorted so that the rows of a block share one mark.
 *
 * A new version has no TID until its container is written, so the old one is claimed afterwards.
 * If that fails, the new version is folded away before any index knows it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"

#include "src/compat/storage.h"
#include "src/store/claim.h"
#include "src/journal/capture.h"
#include "src/write/load_replace.h"

/* 14 MB.  Rows that arrive in no order cost each block a mark for every batch. */
#define BATCH_ROWS (1024 * 1024)

typedef struct Batch
{
	TdMarkKind kind;
	LockTupleMode mode;
	TdRowMove *rows;
	int count;
	int capacity;
} Batch;

struct TdReplacer
{
	TdLoad *load;
	Relation rel;
	CommandId cid;
	MemoryContext context;
	TdRefusal refusal;
	void *arg;
	bool claims_at_once;
	Batch deletions;
	Batch departures;
	Batch updates;
};

/* A packed TID as a number of the same order, which is the position of its new version. */
static inline uint64
number_of(const ItemPointerData *tid)
{
	return (uint64) td_tid_block(tid) * TD_BLOCK_ROWS + td_tid_position(tid);
}

static inline int
compare_rows(const TdRowMove *a, const TdRowMove *b)
{
	return (number_of(&a->from) > number_of(&b->from)) -
		   (number_of(&a->from) < number_of(&b->from));
}

#define ST_SORT sort_rows
#define ST_ELEMENT_TYPE TdRowMove
#define ST_COMPARE(a, b) compare_rows(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static void
add_row(const TdReplacer *replacer, Batch *batch, TdRowMove row)
{
	if (batch->count == batch->capacity)
	{
		batch->capacity = Max(2 * batch->capacity, TD_BLOCK_ROWS);
		batch->rows = batch->rows == NULL
						  ? MemoryContextAlloc(replacer->context, batch->capacity * sizeof(row))
						  : repalloc(batch->rows, batch->capacity * sizeof(row));
	}
	batch->rows[batch->count++] = row;
}

/* How many of the sorted rows lie in the block of the first. */
static int
count_in_block(const TdRowMove *rows, int count)
{
	int same = 1;

	while (same < count && td_tid_block(&rows[same].from) == td_tid_block(&rows[0].from))
		same++;
	return same;
}

static void
capture_claim(const TdReplacer *replacer, ItemPointerData tid)
{
	if (td_capture_wanted(replacer->rel))
		td_capture_deletion(replacer->rel, tid, replacer->load->updates);
}

/*
 * For a row that has a mark, which may be a lock of our own or a move.  Any other's lock refuses
 * it, since only a new version in the delta can be given the locks that the old one has.
 */
static bool
claim_alone(const TdReplacer *replacer, const Batch *batch, const TdRowMove *row)
{
	TdClaim claim = {.rel = replacer->rel,
					 .tid = row->from,
					 .kind = batch->kind,
					 .mode = LockTupleExclusive,
					 .cid = replacer->cid,
					 .wait = LockWaitSkip};
	TM_FailureData failure;
	TM_Result result;

	while ((result = td_claim_begin(&claim, &failure)) == TM_Updated &&
		   td_tid_is_packed(&failure.ctid) && td_claim_was_moved(claim.rel, claim.tid))
		claim.tid = failure.ctid;
	if (result != TM_Ok)
		return false;
	claim.mode = batch->mode;
	td_claim_finish(&claim, batch->kind == TD_MARK_UPDATE ? &row->to : NULL);
	capture_claim(replacer, claim.tid);
	return true;
}

static void
claim_block(const TdReplacer *replacer, const Batch *batch, TdRowMove *rows, int count)
{
	TdMarkKind kind = batch->kind;
	TdEntry *entry = td_directory_find(replacer->rel, td_tid_block(&rows[0].from));

	CHECK_FOR_INTERRUPTS();
	if (entry == NULL || td_tid_row(&rows[count - 1].from, entry->id) >= entry->summary.rows)
		elog(ERROR, "attempted to change a row of table \"%s\" that is gone",
			 RelationGetRelationName(replacer->rel));
	td_claim_block(replacer->rel, entry, kind, batch->mode, rows, count, replacer->cid);
	for (TdRowMove *row = rows; row < rows + count; row++)
	{
		if (row->done)
			capture_claim(replacer, row->from);
		row->done = row->done || claim_alone(replacer, batch, row);
		if (!row->done)
			replacer->refusal(row->from, kind, replacer->arg);
		else if (kind == TD_MARK_UPDATE)
			td_count_update(replacer->rel);
		else
			pgstat_count_heap_delete(replacer->rel);
	}
}

/* A block can have one fold, and a batch holds all new versions of each of its containers. */
static void
fold_unclaimed_versions(const TdReplacer *replacer, Batch *batch)
{
	TdRowMove *rows = batch->rows;
	int count = 0;
	TdAnnex annex;

	for (int i = 0; i < batch->count; i++)
		if (!rows[i].done)
			rows[count++].from = rows[i].to;
	sort_rows(rows, count);
	td_annex_require(&annex, replacer->rel, RowExclusiveLock);
	for (int done = 0; done < count;)
	{
		TdMark mark = {.block = td_tid_block(&rows[done].from),
					   .kind = TD_MARK_FOLD,
					   .mode = LockTupleExclusive,
					   .writer.cid = replacer->cid};

		for (int left = count_in_block(rows + done, count - done); left > 0; left--)
			td_bits_set(mark.rows, td_tid_position(&rows[done++].from));
		td_marks_insert(&annex, &mark, NULL);
	}
	td_annex_close(&annex);
}

static void
claim_batch(const TdReplacer *replacer, Batch *batch)
{
	if (batch->count == 0)
		return;
	sort_rows(batch->rows, batch->count);
	for (int done = 0, count; done < batch->count; done += count)
	{
		count = count_in_block(batch->rows + done, batch->count - done);
		claim_block(replacer, batch, batch->rows + done, count);
	}
	if (batch->kind == TD_MARK_UPDATE)
	{
		fold_unclaimed_versions(replacer, batch);

		/* The load counts the new versions as insertions. */
		pgstat_count_heap_insert(replacer->rel, -batch->count);
	}
	batch->count = 0;
}

static void
note_versions(const TdContainerImage *image, uint32 id, void *arg)
{
	TdReplacer *replacer = arg;

	for (uint32 row = 0; row < image->summary.rows; row++)
	{
		uint64 number = image->tags[row];

		if (number < TD_REPLACE_POSITIONS)
			add_row(replacer, &replacer->updates,
					(TdRowMove){td_tid_make(number / TD_BLOCK_ROWS, number % TD_BLOCK_ROWS),
								td_tid_make(id, row)});
	}
	if (replacer->claims_at_once || replacer->updates.count > BATCH_ROWS - TD_CONTAINER_MAX_ROWS)
		claim_batch(replacer, &replacer->updates);
}

TdReplacer *
td_replace_begin(TdLoad *load, bool keeps_place, LockTupleMode update_mode, TdRefusal refusal,
				 void *arg)
{
	TdReplacer *replacer = palloc(sizeof(TdReplacer));

	*replacer = (TdReplacer){
		.load = load,
		.rel = load->result->ri_RelationDesc,
		.cid = load->estate->es_output_cid,
		.context = CurrentMemoryContext,
		.refusal = refusal,
		.arg = arg,
		.deletions = {TD_MARK_DELETE, LockTupleExclusive},
		.departures = {TD_MARK_LEAVE, LockTupleExclusive},
		.updates = {TD_MARK_UPDATE, update_mode},
	};

	/*
	 * Another updater of a row would take our version of it for a duplicate and wait for us, while
	 * we wait for it.  So it must find the row claimed, or our version folded.  The old rows of one
	 * container lie together if they keep their place, and so still share their marks.
	 */
	replacer->claims_at_once = keeps_place && td_table_checks_duplicates(load->placer.table);
	load->announce = note_versions;
	load->announce_arg = replacer;
	td_claim_lock_moves(replacer->rel, RowShareLock);
	return replacer;
}

void
td_replace_delete(TdReplacer *replacer, ItemPointerData tid, TdMarkKind kind)
{
	Batch *batch = kind == TD_MARK_LEAVE ? &replacer->departures : &replacer->deletions;

	add_row(replacer, batch, (TdRowMove){.from = tid});
	if (batch->count == BATCH_ROWS)
		claim_batch(replacer, batch);
}

bool
td_replace_update(TdReplacer *replacer, ItemPointerData tid, TupleTableSlot *row)
{
	return td_load_checked_row(replacer->load, row, number_of(&tid));
}

void
td_replace_flush(TdReplacer *replacer)
{
	claim_batch(replacer, &replacer->deletions);
	claim_batch(replacer, &replacer->departures);
}

void
td_replace_end(TdReplacer *replacer)
{
	td_replace_flush(replacer);
	claim_batch(replacer, &replacer->updates);
	td_claim_unlock_moves(replacer->rel, RowShareLock);
}
