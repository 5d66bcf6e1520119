/*
 * The transaction that inserted or deleted a tuple, remembered apart from the tuple's page.
 */
#ifndef TD_STORE_WRITER_H
#define TD_STORE_WRITER_H

#include "access/htup.h"
#include "storage/buf.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef enum TdWriterState
{
	TD_WRITER_NONE, /* there is none, or it aborted */
	TD_WRITER_RUNNING,
	TD_WRITER_OWN,
	TD_WRITER_COMMITTED
} TdWriterState;

typedef struct TdWriter
{
	TransactionId xid;
	CommandId cid; /* meaningful only while the state is OWN */
	TdWriterState state;
} TdWriter;

extern TdWriterState td_writer_state(TransactionId xid);

/* The caller has the buffer locked.  These set hint bits. */
extern TdWriter td_writer_inserter(HeapTupleHeader tuple, Buffer buffer);
extern TdWriter td_writer_deleter(HeapTupleHeader tuple, Buffer buffer);

/*
 * Whether the header of an item in the annex has only flags that an item can have, and hints that
 * agree with the commit log.  No checksum can cover it, since core changes it.
 */
extern bool td_writer_header_is_sound(HeapTupleHeader tuple);

/* Brings a remembered state up to date. */
static inline TdWriterState
td_writer_refresh(TdWriter *writer)
{
	if (writer->state == TD_WRITER_RUNNING || writer->state == TD_WRITER_OWN)
		writer->state = td_writer_state(writer->xid);
	return writer->state;
}

/* Whether its work is done in the eyes of an MVCC snapshot, or for any other, in our own. */
extern bool td_writer_seen(TdWriter *writer, Snapshot snapshot);

/* Whether every snapshot, present or future, sees its work. */
extern bool td_writer_settled(TdWriter *writer, Relation rel);

/* Tells SERIALIZABLE that the snapshot has read past a write that it does not see. */
extern void td_writer_report_unseen(const TdWriter *writer, Relation rel, Snapshot snapshot);

#endif
