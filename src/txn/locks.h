/*
 * The heavyweight locks of this folder: advisory locks of kinds that SQL cannot name.
 */
#ifndef TD_TXN_LOCKS_H
#define TD_TXN_LOCKS_H

#include "miscadmin.h"
#include "storage/lock.h"

typedef enum TdTxnLock
{
	TD_LOCK_TICKET = 0x7401, /* on the PE, exclusive while the ticket's transaction is live */
	TD_LOCK_DECISIONS,		 /* on the PE, RowExclusive from before a decision until after it */
	TD_LOCK_HISTORY /* on a node, exclusive while the history opens; shared to finish a branch */
} TdTxnLock;

static inline LOCKTAG
td_locks_tag(TdTxnLock kind, uint32 first, uint32 second)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, first, second, kind);
	return tag;
}

#endif
