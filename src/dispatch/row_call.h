/*
 * What the calls about rows share: how they are addressed, how their errors come home, and how a
 * row travels from a node to the PE.
 */
#ifndef TD_DISPATCH_ROW_CALL_H
#define TD_DISPATCH_ROW_CALL_H

#include "executor/tuptable.h"

#include "src/catalog/placement.h"
#include "src/catalog/portable.h"
#include "src/txn/remote.h"

/* Begins a request about one shard; the handler reads its name with td_shard_get(). */
extern void td_rowcall_request(StringInfo request, const char *service,
							   const TdPlacement *placement, int slice);

/*
 * Sends a request that changes or locks rows of a slice, and frees it.  The handler gets the twin
 * of the snapshot, or if that is NULL or not an MVCC one, of the active one.
 */
extern TdCall *td_rowcall_write(const TdPlacement *placement, int slice, StringInfo request,
								CommandId cid, Snapshot snapshot);

/*
 * As td_call_wait(), but a violated constraint is reported in the shell's schema, and without the
 * values that the user may not read.
 */
extern StringInfo td_rowcall_wait(Relation shell, TdCall *call);

/* Does the table have the slice of a global TID? */
extern bool td_rowcall_has_slice(const TdPlacement *placement, int slice);

/* A TID travels as the shard's own.  The reader raises an error for one that no row can have. */
extern void td_rowcall_put_tid(StringInfo message, ItemPointerData tid);
extern ItemPointerData td_rowcall_get_tid(StringInfo message);

/*
 * Writes what kind of snapshot this is, and returns the one for TdRemoteAccess.  On the node the
 * reader gives its twin, which may be the active snapshot or *dirty.
 */
extern Snapshot td_rowcall_put_snapshot(StringInfo message, Snapshot snapshot);
extern Snapshot td_rowcall_get_snapshot(StringInfo message, SnapshotData *dirty);

/* What a dirty snapshot says of a row, in the PE's transaction ids. */
typedef struct TdRowWait
{
	TransactionId xmin;
	TransactionId xmax;
	uint32 token;
} TdRowWait;

/* All of a row but its values. */
typedef struct TdRowHead
{
	ItemPointerData tid; /* global, once it has reached the PE */
	bool has_system;	 /* the next four are set */
	bool own;			 /* this transaction inserted it */
	TransactionId xmin;	 /* as the node counts */
	TransactionId xmax;
	CommandId cmin;
	TdRowWait wait;
} TdRowHead;

extern TdRowHead td_rowcall_head(TupleTableSlot *slot, bool with_system);
extern void td_rowcall_put_head(StringInfo message, const TdRowHead *head);
extern TdRowHead td_rowcall_get_head(StringInfo message, int slice);

/* Gives a tuple the system columns of a head. */
extern void td_rowcall_stamp(HeapTuple tuple, Relation shell, const TdRowHead *head);

/* A row on the PE, with its values still as td_portable_put_row() wrote them. */
typedef struct TdRemoteRow
{
	TdRowHead head;
	const char *values;
	int length;
} TdRemoteRow;

/* The node writes a row, and the PE reads it; the result points into the message. */
extern void td_rowcall_put_row(StringInfo message, const TdRowHead *head,
							   const TdPortableRow *codec, const Datum *values, const bool *nulls);
extern TdRemoteRow td_rowcall_get_row(StringInfo message, int slice);

/*
 * Puts the row in a slot of any kind, for whose descriptor the codec is.  Without system columns
 * its values stay in the current context; otherwise they only leak there.
 */
extern void td_rowcall_store(Relation shell, const TdRemoteRow *row, const TdPortableRow *codec,
							 TupleTableSlot *slot);

/* Raises the error for a request or reply that makes no sense. */
extern void td_rowcall_malformed(const char *what) __attribute__((noreturn));

#endif
