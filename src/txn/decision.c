/*
 * The registry of decisions, and what makes a decision safe to act on.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "libpq/pqformat.h"
#include "port/pg_bitutils.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "utils/guc.h"
#include "utils/inval.h"

#include "src/catalog/registry.h"
#include "src/bynet/service.h"
#include "src/txn/commit.h"
#include "src/txn/decision.h"
#include "src/txn/locks.h"

#define REGISTRY "decision_registry"

/* A row of the registry. */
typedef struct Decision
{
	uint64 xid;
	uint64 nodes[2]; /* a bit for each id */
	uint32 nonce;
} Decision;

StaticAssertDecl(TD_MAX_NODES < 128, "a decision has a bit for each node");

static LOCKTAG
ticket_tag(TdTicket ticket)
{
	return td_locks_tag(TD_LOCK_TICKET, (uint32) ticket.xid, ticket.nonce);
}

TdTicket
td_decision_begin(void)
{
	static uint32 nonce;

	/* One process never gets an xid twice. */
	while (nonce == 0)
		if (!pg_strong_random(&nonce, sizeof(nonce)))
			elog(ERROR, "could not generate a random number");

	TdTicket ticket = {U64FromFullTransactionId(GetTopFullTransactionId()), nonce};
	LOCKTAG tag = ticket_tag(ticket);

	(void) LockAcquire(&tag, ExclusiveLock, false, false);
	return ticket;
}

void
td_decision_record(TdTicket ticket, const List *nodes)
{
	LOCKTAG tag = td_locks_tag(TD_LOCK_DECISIONS, 0, 0);
	uint64 bits[2] = {0};
	ListCell *cell;

	foreach(cell, nodes)
		bits[lfirst_int(cell) / 64] |= UINT64CONST(1) << (lfirst_int(cell) % 64);
	(void) LockAcquire(&tag, RowExclusiveLock, false, false);

	Relation rel = td_registry_open(REGISTRY, RowExclusiveLock);
	Datum values[] = {UInt64GetDatum(ticket.xid), UInt64GetDatum(bits[0]), UInt64GetDatum(bits[1]),
					  UInt32GetDatum(ticket.nonce)};

	td_registry_put(rel, NULL, values, NULL);
	table_close(rel, NoLock);
	if (synchronous_commit < SYNCHRONOUS_COMMIT_REMOTE_WRITE)
		(void) set_config_option("synchronous_commit", "on", PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_LOCAL, true, ERROR, false);
}

void
td_commit_pause(void)
{
	LOCKTAG tag = td_locks_tag(TD_LOCK_DECISIONS, 0, 0);

	(void) LockAcquire(&tag, ShareLock, false, false);
}

void
td_commit_resume(void)
{
	LOCKTAG tag = td_locks_tag(TD_LOCK_DECISIONS, 0, 0);

	LockRelease(&tag, ShareLock, false);
}

bool
td_decision_is_live(TdTicket ticket)
{
	LOCKTAG tag = ticket_tag(ticket);

	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
	return false;
}

static TdTicket
ticket_of(const Decision *decision)
{
	return (TdTicket){decision->xid, decision->nonce};
}

bool
td_decision_is_commit(TdTicket ticket)
{
	Relation rel = td_registry_open(REGISTRY, AccessShareLock);
	SysScanDesc scan = td_registry_scan(rel, NULL, 0, NULL);
	bool found = false;

	for (HeapTuple tuple; !found && (tuple = systable_getnext(scan)) != NULL;)
		found = td_ticket_equals(ticket_of((Decision *) GETSTRUCT(tuple)), ticket);
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return found;
}

bool
td_decision_is_replicated(XLogRecPtr end)
{
	if (max_wal_senders == 0 || SyncRepStandbyNames == NULL || SyncRepStandbyNames[0] == '\0')
		return true;
	LWLockAcquire(SyncRepLock, LW_SHARED);

	bool replicated = WalSndCtl->lsn[SYNC_REP_WAIT_WRITE] >= end;

	LWLockRelease(SyncRepLock);
	return replicated;
}

TdCall *
td_decision_send(TdLink *link, TdTicket ticket, bool commit)
{
	StringInfoData request;

	initStringInfo(&request);
	td_service_request(&request, "txn.finish");
	td_ticket_put(&request, ticket);
	pq_sendbyte(&request, commit);
	pq_sendint64(&request, U64FromFullTransactionId(ReadNextFullTransactionId()));
	return td_link_call(link, &request);
}

/* The transaction may have added the node itself, which others learn before it ceases to be live.
 */
static bool
has_left(int node, const Decision *decision)
{
	if (td_member_find(node) != NULL || td_decision_is_live(ticket_of(decision)))
		return false;
	AcceptInvalidationMessages();
	return td_member_find(node) == NULL;
}

static bool
is_needed(const Decision *decision, const uint64 *finished)
{
	for (int word = 0; word < lengthof(decision->nodes); word++)
		for (uint64 bits = decision->nodes[word]; bits != 0; bits &= bits - 1)
		{
			int node = word * 64 + pg_rightmost_one_pos64(bits);

			if (node <= TD_MAX_NODES && decision->xid >= finished[node] &&
				!has_left(node, decision))
				return true;
		}
	return false;
}

void
td_decision_forget(const uint64 *finished)
{
	Relation rel = td_registry_open(REGISTRY, RowExclusiveLock);
	SysScanDesc scan = td_registry_scan(rel, NULL, 0, NULL);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
		if (!is_needed((Decision *) GETSTRUCT(tuple), finished))
			simple_heap_delete(rel, &tuple->t_self);
	systable_endscan(scan);
	table_close(rel, NoLock);
}
