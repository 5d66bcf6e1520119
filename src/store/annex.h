/*
 * The annex: a table's TOAST relation used as a store of byte strings under numeric keys.
 *
 * Items are ordinary heap tuples with a chunk_id that core never assigns, so rollback, recovery,
 * replication, freezing and space reuse are core's.  Nothing else knows that they lie in TOAST.
 */
#ifndef TD_STORE_ANNEX_H
#define TD_STORE_ANNEX_H

#include "access/genam.h"
#include "access/htup_details.h"
#include "storage/lockdefs.h"

/* chunk_id in the high bits, and chunk_seq in the low 31. */
typedef uint64 TdKey;

#define TD_KEY_SEQ_BITS 31
#define TD_KEY(chunk_id) ((TdKey) (chunk_id) << TD_KEY_SEQ_BITS)

#define TD_KEY_COUNTERS TD_KEY(1)
#define TD_KEY_ENTRIES TD_KEY(2)  /* plus the container's id */
#define TD_KEY_MARKS TD_KEY(1024) /* see marks.c */
#define TD_KEY_PAGES TD_KEY(2048) /* plus a number from the counters */
#define TD_KEY_END TD_KEY(10000)

/* Where an item's bytes start in its tuple: after the header, the key and a length word. */
#define TD_ITEM_OFFSET (MAXALIGN(SizeofHeapTupleHeader) + 3 * sizeof(int32))
#define TD_ITEM_MAX_SIZE (MaxHeapTupleSize - TD_ITEM_OFFSET)

typedef struct TdAnnex
{
	Relation table;
	Relation toast;
	LOCKMODE lock;
	Relation *indexes; /* opened when first needed */
	int index_count;
	int valid_index;
} TdAnnex;

/* An item in a pinned buffer.  Its bytes are aligned to 4. */
typedef struct TdItem
{
	Buffer buffer;
	ItemPointerData tid;
	HeapTupleHeader tuple;
	const char *data;
	uint32 size;
} TdItem;

typedef struct TdAnnexScan
{
	TdKey key; /* of the current index entry */
	ItemPointerData tid;
	TdItem item; /* after td_annex_scan_fetch() */

	TdAnnex *annex;
	IndexScanDesc index_scan;
	TdKey part_end; /* the last key that the index scan, confined to one chunk_id, reaches */
	TdKey last;
	bool locked;
} TdAnnexScan;

/*
 * Returns false, and needs no closing, if the table has no TOAST relation yet.  The lock, on that
 * relation, lasts until the transaction ends.
 */
extern bool td_annex_open(TdAnnex *annex, Relation rel, LOCKMODE lock);
extern void td_annex_close(TdAnnex *annex);

/* For code that knows there are containers. */
extern void td_annex_require(TdAnnex *annex, Relation rel, LOCKMODE lock);

/* Keys need be unique only among items that are visible together. */
extern ItemPointerData td_annex_insert(TdAnnex *annex, TdKey key, const void *data, uint32 size,
									   CommandId cid);

/* Nobody else may be deleting the item, and if it is our own, cid is later than its command. */
extern void td_annex_delete(TdAnnex *annex, ItemPointerData tid, CommandId cid);

/* Makes an item of our own look as if xmin had inserted it, which may be FrozenTransactionId. */
extern void td_annex_backdate(TdAnnex *annex, ItemPointerData tid, TransactionId xmin);

/*
 * Pins and locks the item at a remembered address.  Returns false, holding nothing, if no item with
 * that key is there.  Release it with UnlockReleaseBuffer().
 */
extern bool td_annex_fetch(TdAnnex *annex, ItemPointerData tid, TdKey key, int buffer_lock,
						   TdItem *item);

/* The same with a share lock, for a page of a container: the item points into td_view_page(). */
extern bool td_annex_fetch_page(TdAnnex *annex, ItemPointerData tid, TdKey key, TdItem *item);

/* Steps through index entries in key order, visible or not.  Both bounds are inclusive. */
extern void td_annex_scan_begin(TdAnnexScan *scan, TdAnnex *annex, TdKey first, TdKey last);
extern bool td_annex_scan_next(TdAnnexScan *scan);
extern void td_annex_scan_end(TdAnnexScan *scan);

/*
 * Share-locks the current item until the next step.  False if it has been vacuumed.  The container
 * is the one to name if the item's address or tuple header is damaged.
 */
extern bool td_annex_scan_fetch(TdAnnexScan *scan, uint32 container);

/* Says that nobody will ever need the current item, so that later scans skip it. */
extern void td_annex_scan_discard(TdAnnexScan *scan);

/* Reports damage if the snapshot sees an item that no scan would find.  Reads the whole annex. */
extern void td_annex_check_index(Relation rel, Snapshot snapshot);

/* A short exclusive lock on a number, which the deadlock detector knows about. */
extern void td_annex_lock(TdAnnex *annex, uint32 number);
extern void td_annex_unlock(TdAnnex *annex, uint32 number);

/* The CRC-32C of an item's key and of its bytes after the first four, which hold it. */
extern uint32 td_annex_checksum(TdKey key, const void *data, uint32 size);

/* Reports damage.  The container is 0 if the damage belongs to none. */
extern void td_annex_corrupt(Relation table, uint32 container, const char *problem)
	__attribute__((noreturn));

#endif
