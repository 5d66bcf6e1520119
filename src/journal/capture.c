/*
 * Which tables are captured in this transaction, and the way from a write to the table's log.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "src/catalog/placement.h"
#include "src/catalog/shard.h"
#include "src/catalog/table.h"
#include "src/store/delta.h"
#include "src/store/logical.h"
#include "src/store/page.h"
#include "src/store/row.h"
#include "src/store/visibility.h"
#include "src/journal/capture.h"
#include "src/journal/erase.h"
#include "src/journal/flush.h"
#include "src/journal/gather.h"
#include "src/journal/watch.h"

/* A container is kept whole if at least one in this many of its rows is concerned. */
#define WHOLE_CONTAINER_SHARE 8

/* So many deletions in a container are captured one by one, before it is opened for the rest. */
#define LEAST_STREAK 4

typedef struct Capture
{
	TdCaptured public;
	bool ignored;
	int suspended_at; /* the nesting level of the transaction that did so, or 0 */

	/* These hold while the definition and the generation stay the same. */
	const TdTable *table;
	uint32 generation;
	int consumers;
	const TdShape *shape;
	TdValues before;
} Capture;

static struct
{
	HTAB *captures;
	List *logged;
	Capture *latest;
	bool any_suspended;
} transaction;

/* Rows of one container that the same happened to. */
typedef struct PackedChange
{
	TdChangeLog *log;
	const TdShape *shape;
	TdRowChange change; /* without values */
	int level;
	Oid relid;
	uint32 container;
	uint32 blocks; /* of its TIDs */
	uint32 count;
	uint64 rows[TD_CONTAINER_WORDS];
} PackedChange;

/*
 * The last changes, if they are deletions in one container.  Their images are not in the log yet,
 * since reading them together costs a tenth of reading them one by one.
 */
static PackedChange deleted;
static uint32 deletion_streak;
static bool is_catching_up;

static Capture *
find_capture(Oid relid)
{
	bool found;

	if (transaction.latest != NULL && transaction.latest->public.relid == relid)
		return transaction.latest;
	if (transaction.captures == NULL)
	{
		HASHCTL control = {
			.keysize = sizeof(Oid), .entrysize = sizeof(Capture), .hcxt = TopTransactionContext};

		transaction.captures =
			hash_create("tdext captures", 8, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}

	Capture *capture = hash_search(transaction.captures, &relid, HASH_ENTER, &found);

	if (!found)
		*capture = (Capture){.public.relid = relid};
	return transaction.latest = capture;
}

int
td_capture_consumers(Relation rel)
{
	const TdTable *table = td_table_get(rel);
	int consumers = td_placement_has_fallback(rel) ? TD_CAPTURE_FALLBACK : 0;

	if (OidIsValid(rel->rd_rel->relrewrite) || table->is_journal)
		return consumers;
	if (td_logical_wanted(rel) && td_placement_is_shell(rel))
		consumers |= TD_CAPTURE_PUBLICATION;
	if (table->writes_images &&
		!(transaction.any_suspended && find_capture(RelationGetRelid(rel))->suspended_at > 0))
		consumers |= TD_CAPTURE_JOURNAL;
	return consumers;
}

static void
refresh(Capture *capture, Relation rel, const TdTable *table)
{
	bool was_fallback_only = capture->consumers == TD_CAPTURE_FALLBACK;
	TdShardId shard;

	capture->consumers = 0;
	if (td_watch_any && td_shard_identify(rel, &shard))
	{
		capture->public.storage = shard.storage;
		capture->consumers = capture->ignored ? 0 : td_watch_consumers(shard.storage);
	}
	else if (!td_placement_is_shell(rel))
		capture->consumers = td_capture_consumers(rel);
	if (capture->table != table || was_fallback_only != (capture->consumers == TD_CAPTURE_FALLBACK))
		capture->shape = NULL;
	capture->table = table;
	capture->generation = td_watch_generation;
}

static inline Capture *
capture_of(Relation rel)
{
	const TdTable *table = td_table_get(rel);
	Capture *capture = find_capture(RelationGetRelid(rel));

	if (unlikely(capture->table != table || capture->generation != td_watch_generation))
		refresh(capture, rel, table);
	return capture;
}

bool
td_capture_wanted(Relation rel)
{
	return (td_watch_any || td_table_get(rel)->writes_images) && capture_of(rel)->consumers != 0;
}

static _Noreturn void
report_vanished(Relation rel)
{
	elog(ERROR, "a changed row of table \"%s\" has vanished", RelationGetRelationName(rel));
}

static void
log_whole_container(const PackedChange *packed, Relation rel, TdEntry *entry)
{
	TdAnnex annex;

	td_annex_require(&annex, rel, AccessShareLock);

	uint8 *data = td_page_copy_all(&annex, td_entry_cached(entry));

	td_annex_close(&annex);
	if (data == NULL)
		report_vanished(rel);
	td_log_add_container(packed->log, packed->shape, &packed->change,
						 &(TdPackedRows){entry->summary, entry->run, data, packed->rows},
						 packed->level);
	pfree(data);
}

static void
log_packed_row(TdValues row, uint32 number, void *arg)
{
	PackedChange *packed = arg;

	packed->change.before = packed->change.after = row;
	td_log_add_row(packed->log, packed->shape, &packed->change, packed->level);
}

static void
log_packed_change(PackedChange *packed, Relation rel, TdEntry *entry)
{
	if (entry->summary.columns == packed->shape->count &&
		packed->count * WHOLE_CONTAINER_SHARE >= entry->summary.rows)
	{
		log_whole_container(packed, rel, entry);
		return;
	}

	TdCursor *cursor = td_cursor_create(RelationGetDescr(rel));
	TdRowList list = {0};

	if (!td_cursor_open(cursor, rel, entry))
		report_vanished(rel);
	for (int i = 0; i < TD_CONTAINER_WORDS; i++)
	{
		for (uint64 word = packed->rows[i]; word != 0; word &= word - 1)
			list.rows[list.count++] = (uint16) (i * 64 + pg_rightmost_one_pos64(word));
		if (list.count > TD_GATHERED_ROWS - 64 || i == TD_CONTAINER_WORDS - 1)
		{
			td_gather_rows(cursor->container, packed->shape, &list, log_packed_row, packed);
			list.count = 0;
		}
	}
	td_cursor_free(cursor);
}

static void
forget_deletions(void)
{
	if (deleted.count > 0)
		memset(deleted.rows, 0, sizeof(deleted.rows));
	deleted.count = 0;
	deleted.log = NULL;
	is_catching_up = false;
}

void
td_capture_catch_up(void)
{
	if (likely(deleted.count == 0))
		return;

	/* An inner subtransaction has failed halfway through the deletions of an outer one. */
	if (is_catching_up)
		ereport(ERROR, (errcode(ERRCODE_TRANSACTION_ROLLBACK),
						errmsg("could not capture all changes of this transaction")));

	Relation rel = table_open(deleted.relid, NoLock);
	TdEntry *entry = td_directory_find(rel, deleted.container);

	if (entry == NULL)
		report_vanished(rel);
	is_catching_up = true;
	log_packed_change(&deleted, rel, entry);
	forget_deletions();
	table_close(rel, NoLock);
}

static void
add_change(const Capture *capture, const TdRowChange *change)
{
	td_capture_catch_up();
	td_log_add_row(capture->public.log, capture->shape, change, GetCurrentTransactionNestLevel());
}

static void
aim_at(PackedChange *packed, const Capture *capture, const TdEntry *entry, TdImageKind kind,
	   bool is_half)
{
	packed->log = capture->public.log;
	packed->shape = capture->shape;
	packed->change = (TdRowChange){kind, td_watch_step, .is_half = is_half};
	packed->level = GetCurrentTransactionNestLevel();
	packed->relid = capture->public.relid;
	packed->container = entry->id;
	packed->blocks = td_tid_blocks_for(entry->summary.rows);
}

static bool
continues_deletions(const Capture *capture, ItemPointerData tid, bool is_half)
{
	return deleted.log == capture->public.log && deleted.shape == capture->shape &&
		   td_tid_block(&tid) - deleted.container < deleted.blocks &&
		   deleted.change.step == td_watch_step && deleted.change.is_half == is_half &&
		   deleted.level == GetCurrentTransactionNestLevel() && !is_catching_up;
}

/* Leaves a packed row to td_capture_catch_up(), if `least_streak` of its neighbours came before. */
static bool
defer_deletion(const Capture *capture, Relation rel, ItemPointerData tid, bool is_half,
			   uint32 least_streak)
{
	if (!td_tid_is_packed(&tid))
		return false;

	bool continues = continues_deletions(capture, tid, is_half);

	/* Only pending deletions keep a container's id from passing to another, as by TRUNCATE. */
	if (!continues || deleted.count == 0)
	{
		td_capture_catch_up();

		const TdEntry *entry = td_directory_find(rel, td_tid_block(&tid));

		if (entry == NULL)
			report_vanished(rel);
		aim_at(&deleted, capture, entry, TD_IMAGE_DELETE, is_half);
		deletion_streak = continues ? deletion_streak : 0;
	}
	if (deletion_streak++ < least_streak)
		return false;
	td_bits_set(deleted.rows, td_tid_row(&tid, deleted.container));
	deleted.count++;
	return true;
}

static Capture *
begin_change(Relation rel)
{
	Capture *capture = capture_of(rel);

	if (likely(capture->shape != NULL))
		return capture;
	td_capture_catch_up();

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	const TdShape *shape = td_shape_make(CreateTupleDescCopy(RelationGetDescr(rel)));

	if (capture->public.log == NULL)
	{
		TdChangeLog *log = td_log_create();

		transaction.logged = lappend(transaction.logged, &capture->public);
		capture->public.log = log;
	}

	/* A journal or publication that comes later, as after a rewrite, must not get these. */
	td_log_set_fallback_only(capture->public.log, capture->consumers == TD_CAPTURE_FALLBACK);
	capture->before = td_shape_values(shape);
	capture->shape = shape;
	MemoryContextSwitchTo(caller);
	return capture;
}

/* Our own change keeps the version, and its toasted values, from being removed. */
static HeapTuple
copy_version(Relation rel, ItemPointerData tid)
{
	HeapTupleData tuple = {.t_self = tid};
	Buffer buffer;

	if (td_tid_is_packed(&tid))
	{
		TdEntry *entry = td_directory_find(rel, td_tid_block(&tid));

		if (entry != NULL)
			return td_row_fetch(rel, entry, td_tid_row(&tid, entry->id));
	}
	else if (heap_fetch(rel, SnapshotAny, &tuple, &buffer, false))
	{
		HeapTuple copy = heap_copytuple(&tuple);

		ReleaseBuffer(buffer);
		return copy;
	}
	report_vanished(rel);
}

static void
capture_row(Relation rel, const ItemPointerData *before, TupleTableSlot *after, bool is_half)
{
	const Capture *capture = begin_change(rel);
	TdRowChange change = {TD_IMAGE_INSERT, td_watch_step, capture->before, .is_half = is_half};
	HeapTuple old_version = NULL;

	if (before != NULL)
	{
		change.kind = after != NULL ? TD_IMAGE_UPDATE : TD_IMAGE_DELETE;
		old_version = copy_version(rel, *before);
		heap_deform_tuple(old_version, RelationGetDescr(rel), change.before.values,
						  change.before.nulls);
	}
	if (after != NULL)
	{
		slot_getallattrs(after);
		change.after = (TdValues){after->tts_values, after->tts_isnull};
	}
	add_change(capture, &change);
	if (old_version != NULL)
		heap_freetuple(old_version);
}

void
td_capture_row(Relation rel, const ItemPointerData *before, TupleTableSlot *after)
{
	if (after != NULL || !defer_deletion(begin_change(rel), rel, *before, false, LEAST_STREAK))
		capture_row(rel, before, after, false);
}

void
td_capture_deletion(Relation rel, ItemPointerData tid, bool is_half)
{
	if (!defer_deletion(begin_change(rel), rel, tid, is_half, 0))
		capture_row(rel, &tid, NULL, is_half);
}

bool
td_capture_wants_pairs(Relation rel)
{
	return td_capture_wanted(rel) && (capture_of(rel)->consumers & TD_CAPTURE_PUBLICATION);
}

void
td_capture_container(Relation rel, TdImageKind kind, TdEntry *entry, bool is_half)
{
	PackedChange packed;

	CHECK_FOR_INTERRUPTS();
	td_capture_catch_up();
	aim_at(&packed, begin_change(rel), entry, kind, is_half);
	packed.count = td_visibility_live(rel, entry, SnapshotSelf, packed.rows);
	if (packed.count > 0)
		log_packed_change(&packed, rel, entry);
}

void
td_capture_all_rows(Relation rel)
{
	Capture *capture = begin_change(rel);
	TdRowChange change = {TD_IMAGE_TRUNCATE, td_watch_step};
	TdDeltaScan *scan = td_delta_begin(rel, SnapshotSelf);
	TupleTableSlot *row;

	while ((row = td_delta_next(scan)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(row);
		change.before = (TdValues){row->tts_values, row->tts_isnull};
		add_change(capture, &change);
	}
	td_delta_end(scan);

	TdEntryList list = td_directory_list(rel, SnapshotSelf);

	for (int i = 0; i < list.count; i++)
		td_capture_container(rel, TD_IMAGE_TRUNCATE, list.entries[i], false);
}

void
td_capture_truncate(Relation rel)
{
	td_capture_catch_up();
	if (td_placement_is_shell(rel))
		td_watch_truncate(rel);
	else if (td_capture_wanted(rel) && capture_of(rel)->public.storage == 0)
		td_capture_all_rows(rel);
}

void
td_capture_suspend(Relation rel, bool suspend)
{
	Capture *capture = find_capture(RelationGetRelid(rel));

	td_flush_changes();
	if (!suspend)
		capture->suspended_at = 0;
	else if (capture->suspended_at == 0)
		capture->suspended_at = GetCurrentTransactionNestLevel();
	transaction.any_suspended = true;
	td_watch_reconsider();
}

void
td_capture_ignore(Oid relid)
{
	find_capture(relid)->ignored = true;
	td_watch_reconsider();
}

List *
td_capture_list(void)
{
	td_capture_catch_up();
	return transaction.logged;
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *unused)
{
	HASH_SEQ_STATUS scan;
	Capture *capture;

	if (event != SUBXACT_EVENT_COMMIT_SUB && event != SUBXACT_EVENT_ABORT_SUB)
		return;
	if (deleted.level == GetCurrentTransactionNestLevel())
	{
		deleted.level--;
		if (event == SUBXACT_EVENT_ABORT_SUB)
			forget_deletions();
	}
	if (!transaction.any_suspended)
		return;
	hash_seq_init(&scan, transaction.captures);
	while ((capture = hash_seq_search(&scan)) != NULL)
		if (capture->suspended_at == GetCurrentTransactionNestLevel())
			capture->suspended_at =
				event == SUBXACT_EVENT_COMMIT_SUB ? capture->suspended_at - 1 : 0;
}

static void
end_transaction(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		td_watch_before_commit();
		td_flush_changes();
	}
	else if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
	{
		memset(&transaction, 0, sizeof(transaction));
		forget_deletions();
	}
}

void
td_capture_init(void)
{
	td_log_init();
	td_watch_init();
	td_flush_init();
	td_erase_init();
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
