/*
 * Adding containers to a table.  Not in parallel mode; the caller holds at least RowExclusiveLock.
 */
#ifndef TD_STORE_APPEND_H
#define TD_STORE_APPEND_H

#include "src/store/cursor.h"
#include "src/store/tid.h"

/*
 * Whether containers can be added now.  They lie in the TOAST relation, which a table lacks only
 * while it is being created.
 */
extern bool td_append_possible(Relation rel);

typedef struct TdAppendOptions
{
	CommandId cid;
	TransactionId xmin;	  /* if valid, the transaction that the container is to seem inserted by */
	TransactionId origin; /* if valid, the rows were moved, and inserted up to this transaction */

	/*
	 * If set, learns the container's id before anyone can find its rows.  Other writers of
	 * containers wait meanwhile, so it must not wait for a transaction.
	 */
	void (*announce)(const TdContainerImage *image, uint32 id, void *arg);
	void *announce_arg;
} TdAppendOptions;

/*
 * Inserts the image's rows, and returns the container's id: row i has the TID
 * td_tid_make(id, i).  *run is 0 at first and is kept up to date from call to call.  This reports
 * the rows to the statistics and to SERIALIZABLE; index entries and logical decoding are left to
 * the caller, who sees to them afterwards.
 */
extern uint32 td_append_load(Relation rel, const TdContainerImage *image, TdAppendOptions options,
							 uint32 *run);

/* Shows the cursor's wanted rows to logical decoding as inserted, if td_logical_wanted(). */
extern void td_append_log_rows(Relation rel, TdCursor *cursor);

/* Only stores the container: for rows that are not new. */
extern uint32 td_append_container(Relation rel, const TdContainerImage *image,
								  TdAppendOptions options, uint32 *run);

/* Deletes rows of a container that was just added, before any snapshot or index has seen them. */
extern void td_append_withhold(Relation rel, uint32 id, uint32 rows, const uint64 *withheld,
							   CommandId cid);

#endif
