/*
 * Estimates a shell's size from the rows that the PE has counted.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/pgstat_internal.h"

#include "src/compat/lock.h"
#include "src/compat/shard.h"
#include "src/compat/storage.h"
#include "src/store/estimate.h"
#include "src/dispatch/shard_size.h"

/* Adds what this backend has not reported yet, and what its transaction has done. */
static double
with_pending(double rows, const PgStat_TableStatus *status)
{
	double added = 0;

	for (const PgStat_TableXactStatus *level = status->trans; level; level = level->upper)
	{
		added += (double) (level->tuples_inserted - level->tuples_deleted);
		if (level->truncdropped)
			return added;
	}
	return (td_pending_truncation(status) ? 0 : rows) + (double) td_pending_live_tuples(status) +
		   added;
}

/*
 * The count starts from nothing after a crash and on a standby, until the next ANALYZE.  So what
 * the last one found is the least until then.  The counters are read without their lock.
 */
double
td_shardsize_rows(Relation shell)
{
	PgStat_EntryRef *entry = pgstat_get_entry_ref(PGSTAT_KIND_RELATION, MyDatabaseId,
												  RelationGetRelid(shell), false, NULL);
	double found = Max(shell->rd_rel->reltuples, 0);

	if (entry == NULL)
		return found;

	const PgStat_StatTabEntry *shared = &((PgStatShared_Relation *) entry->shared_stats)->stats;
	double rows = (double) td_stat_live_tuples(shared);

	if (entry->pending != NULL)
		rows = with_pending(rows, entry->pending);
	return Max(rows, td_was_measured(shared) ? 0 : found);
}

BlockNumber
td_shardsize_blocks(Relation shell, int32 *widths)
{
	return (BlockNumber) Min(ceil(td_shardsize_rows(shell) / td_estimate_density(shell, widths)),
							 MaxBlockNumber);
}

void
td_shardsize_removed(Relation shell, uint64 rows)
{
	if (rows == 0 || !pgstat_should_count_relation(shell))
		return;
	pgstat_count_heap_delete(shell);
	shell->pgstat_info->trans->tuples_deleted += (int64) rows - 1;
}

/* A table that is only sampled for its parent's sake is locked more weakly, and gets no report. */
void
td_shardsize_measured(Relation shell)
{
	PgStat_EntryRef *entry =
		pgstat_fetch_pending_entry(PGSTAT_KIND_RELATION, MyDatabaseId, RelationGetRelid(shell));
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, RelationGetRelid(shell));
	if (entry == NULL || !td_compat_lock_held(&tag, ShareUpdateExclusiveLock))
		return;
	td_pending_live_tuples((PgStat_TableStatus *) entry->pending) = 0;
	td_pending_truncation((PgStat_TableStatus *) entry->pending) = false;
}
