/*
 * Marks: items that say that rows of one pseudo-block are locked, deleted, updated or moved.
 *
 * A mark takes effect with the transaction and command that inserted it.  Deleting a mark never
 * undoes it: that happens only once another mark, or its container's removal, says the same.
 */
#ifndef TD_STORE_MARKS_H
#define TD_STORE_MARKS_H

#include "nodes/lockoptions.h"

#include "src/store/annex.h"
#include "src/store/bits.h"
#include "src/store/directory.h"
#include "src/store/writer.h"

/* These numbers are on disk. */
typedef enum TdMarkKind
{
	TD_MARK_LOCK = 1,
	TD_MARK_DELETE = 2,
	TD_MARK_LEAVE = 3,	/* deleted by an UPDATE that takes the row to another table's partition */
	TD_MARK_UPDATE = 4, /* the successor is the new version */
	TD_MARK_MOVE = 5,	/* the successor is the same version, in another container */
	TD_MARK_FOLD = 6	/* stands for older marks that everyone saw */
} TdMarkKind;

typedef struct TdMark
{
	uint64 rows[TD_BLOCK_WORDS];
	TdKey key;
	ItemPointerData tid;
	uint32 block;
	TdWriter writer;
	TdMarkKind kind;
	LockTupleMode mode; /* the lock that it implies */
	bool deleted;		/* by a transaction that has not aborted */
	uint16 room;		/* for more rows, in a mark that we have just written */
} TdMark;

typedef struct TdMarkList
{
	TdMark *marks; /* in the order of their blocks; NULL, or allocated in the current context */
	int count;
	int capacity;
} TdMarkList;

typedef struct TdSuccessor
{
	uint16 position;
	ItemPointerData tid;
} TdSuccessor;

/*
 * Each leaves out aborted marks and the locks of transactions that have ended.  Only the last looks
 * for the marks of one row, and takes constant time however many the others have.
 */
extern TdMarkList td_marks_of_container(TdAnnex *annex, const TdEntry *entry);
extern TdMarkList td_marks_of_block(TdAnnex *annex, uint32 container, uint32 block);
extern TdMarkList td_marks_of_row(TdAnnex *annex, uint32 container, const ItemPointerData *tid);

extern void td_marks_free(TdMarkList *list);
extern TdMark *td_marks_append(TdMarkList *list);

/* Where an UPDATE or MOVE mark sends a row.  False if nobody needs the mark and it is gone. */
extern bool td_marks_successor(TdAnnex *annex, const TdMark *mark, uint32 position,
							   ItemPointerData *successor);

/*
 * Inserts a mark, of which the caller has set rows, block, kind, mode, room and writer.cid.  An
 * UPDATE or MOVE has a successor for each row.  The caller holds the block's lock, unless nobody
 * else can mark these rows.
 */
extern void td_marks_insert(TdAnnex *annex, TdMark *mark, const TdSuccessor *successors);

/* Adds a row to a mark that this subtransaction inserted with room for it.  Same locking. */
extern void td_marks_extend(TdAnnex *annex, TdMark *mark, TdSuccessor row);

#endif
