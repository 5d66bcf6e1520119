/*
 * The steps of upkeep, each in a transaction of its own.  upkeep_policy.c and upkeep_space.c say
 * which are due.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_node.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/pgstat_internal.h"
#include "utils/snapmgr.h"

#include "src/compat/load.h"
#include "src/compat/shard.h"
#include "src/catalog/catalog.h"
#include "src/catalog/placement.h"
#include "src/store/delta.h"
#include "src/write/pack.h"
#include "src/write/upkeep_policy.h"
#include "src/write/upkeep_space.h"
#include "src/write/upkeep_table.h"

/* The most rows of one step.  Their writers wait while it moves them. */
#define PACK_STEP_ROWS ((uint64) 4 * TD_CONTAINER_MAX_ROWS)
#define MERGE_STEP_ROWS ((uint64) 256 * TD_CONTAINER_MAX_ROWS)

/* A writer that has waited too long cancels the step, which is tried again with fewer rows. */
#define SHRINK_FACTOR 8
#define MAX_SHRINKS 3

/* So that one table cannot hold up the rest. */
#define MAX_MERGES 8
#define MAX_RELOCATIONS 64

/* Above any sensible autovacuum_analyze_threshold. */
#define RECOUNT_CHANGES 1000000

/* What the steps of a round remember. */
typedef struct Round
{
	Oid table;
	TransactionId first_xid;
	bool is_shell; /* whether the action is for a shell, or for any other table */
	const char *action;
	char name[NAMEDATALEN];
	BlockNumber delta_cursor;
	BlockNumber delta_end; /* rows that arrive later wait for the next round */
	uint32 last_container; /* that has been checked for wear */
	int steps;			   /* of this action */
	uint64 max_rows;	   /* of each such step, or 0 if it has no choice */
	bool packed;
	bool vacuum_due;
} Round;

/* Returns whether to run again. */
typedef bool (*Step)(Relation rel, Round *round);

static bool
pack_step(Relation rel, Round *round)
{
	if (round->steps == 0 && !td_policy_should_pack(rel))
		return false;
	if (round->steps == 0)
	{
		round->delta_cursor = 0;
		round->delta_end = td_delta_blocks(rel);
	}
	round->packed |= td_pack_delta(rel, &round->delta_cursor, round->max_rows, true) > 0;
	return round->delta_cursor < round->delta_end;
}

static bool
reclaim_step(Relation rel, Round *round)
{
	TdEntryList list = td_directory_list(rel, GetActiveSnapshot());

	for (int i = 0; i < list.count; i++)
	{
		TdEntry *entry = list.entries[i];

		if (entry->id <= round->last_container)
			continue;
		CHECK_FOR_INTERRUPTS();
		round->last_container = entry->id;

		TdRepair repair = td_policy_repair(rel, entry);

		if (repair == TD_REPAIR_REWRITE)
			td_pack_merge(rel, &entry, 1);
		else if (repair == TD_REPAIR_FOLD)
			td_pack_fold(rel, entry);
		if (repair != TD_REPAIR_NONE)
			return round->steps < list.count;
	}
	return false;
}

static bool
merge_step(Relation rel, Round *round)
{
	TdEntryList chosen = td_policy_merge(rel, round->max_rows);

	return chosen.count > 0 && td_pack_merge(rel, chosen.entries, chosen.count) > 0 &&
		   round->steps < MAX_MERGES;
}

/*
 * A copy fills the free blocks at the front, so a copy of that lies behind them.  Once VACUUM has
 * removed the other two, there is room for the container in one piece.
 */
static void
move_out_of_the_way(Relation rel, TdEntry *entry)
{
	TdEntryList list = td_directory_list(rel, SnapshotSelf);
	uint32 newest = list.entries[list.count - 1]->id;
	uint32 run = entry->run;
	int copies = 0;

	td_pack_merge(rel, &entry, 1);
	list = td_directory_list(rel, SnapshotSelf);
	for (int i = 0; i < list.count; i++)
		if (list.entries[i]->id > newest && list.entries[i]->run == run)
			list.entries[copies++] = list.entries[i];
	td_pack_merge(rel, list.entries, copies);
}

/* A table that is being written will use its free space by itself. */
static bool
relocate_step(Relation rel, Round *round)
{
	bool in_own_way = false;
	TdEntry *entry = round->packed ? NULL : td_space_relocation(rel, &in_own_way);

	if (entry == NULL)
		return false;
	if (!in_own_way)
		return td_pack_merge(rel, &entry, 1) > 0 && round->steps < MAX_RELOCATIONS;
	if (round->steps == 0)
		move_out_of_the_way(rel, entry);
	return false;
}

static bool
assess_step(Relation rel, Round *round)
{
	round->vacuum_due = td_space_should_vacuum(rel);
	return false;
}

static void
try_reindex(Relation rel, Oid index)
{
	if (OidIsValid(index) && ConditionalLockRelation(rel, ShareLock) &&
		ConditionalLockRelationOid(index, AccessExclusiveLock))
		td_compat_reindex(index, rel->rd_rel->relpersistence);
}

/* A btree never gives pages back. */
static bool
reindex_step(Relation rel, Round *round)
{
	try_reindex(rel, td_space_bloated_delta_index(rel));
	if (OidIsValid(rel->rd_rel->reltoastrelid))
	{
		Relation toast = relation_open(rel->rd_rel->reltoastrelid, AccessShareLock);

		try_reindex(toast, td_space_bloated_toast_index(toast));
		relation_close(toast, NoLock);
	}
	return false;
}

/*
 * The PE knows a shell's size only from the cumulative statistics, which a crash or a promotion
 * loses.  Calling all its rows changed makes autovacuum count them again.
 */
static bool
recount_step(Relation rel, Round *round)
{
	if (!TransactionIdPrecedes(rel->rd_rel->relfrozenxid, round->first_xid))
		return false;

	PgStat_EntryRef *entry = pgstat_get_entry_ref_locked(PGSTAT_KIND_RELATION, MyDatabaseId,
														 RelationGetRelid(rel), false);
	PgStat_StatTabEntry *stats = &((PgStatShared_Relation *) entry->shared_stats)->stats;

	if (!td_was_measured(stats))
		td_changes_since_analyze(stats) = (int64) rel->rd_rel->reltuples + RECOUNT_CHANGES;
	pgstat_unlock_entry(entry);
	return false;
}

static bool
run_as_owner(Relation rel, Round *round, Step step)
{
	TdCaller caller = td_pack_become_owner(rel);

	PushActiveSnapshot(GetTransactionSnapshot());

	bool again = step(rel, round);

	PopActiveSnapshot();
	td_pack_restore_caller(caller);
	return again;
}

static void
report_action(const Round *round)
{
	char activity[3 * NAMEDATALEN];

	snprintf(activity, sizeof(activity), "tdext upkeep: %s %s", round->action, round->name);
	pgstat_report_activity(STATE_RUNNING, activity);
}

static void
run_steps(Round *round, Step step)
{
	bool again = true;

	for (round->steps = 0; again; round->steps++)
	{
		Relation rel = NULL;

		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		if (ConditionalLockRelationOid(round->table, ShareUpdateExclusiveLock))
			rel = try_relation_open(round->table, NoLock);
		again = rel != NULL && td_catalog_is_tdext(rel) &&
				td_placement_is_shell(rel) == round->is_shell;
		if (again)
		{
			strlcpy(round->name, RelationGetRelationName(rel), sizeof(round->name));
			report_action(round);
			again = run_as_owner(rel, round, step);
		}
		if (rel != NULL)
			relation_close(rel, NoLock);

		bool wrote = TransactionIdIsValid(GetTopTransactionIdIfAny());

		CommitTransactionCommand();
		if (wrote)
			pgstat_report_stat(true);
	}
}

/* Autovacuum weighs dead rows against the whole table, so it would leave the delta bloated. */
static void
vacuum_table(Oid table)
{
	/* VACUUM keeps here what has to outlive its transactions. */
	if (PortalContext == NULL)
		PortalContext =
			AllocSetContextCreate(TopMemoryContext, "tdext vacuum", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(PortalContext);
	StartTransactionCommand();
	MemoryContextSwitchTo(PortalContext);

	VacuumStmt *statement = makeNode(VacuumStmt);

	statement->is_vacuumcmd = true;
	statement->options =
		list_make3(makeDefElem("skip_locked", NULL, -1), makeDefElem("index_cleanup", NULL, -1),
				   makeDefElem("parallel", (Node *) makeInteger(0), -1));
	statement->rels = list_make1(makeVacuumRelation(NULL, table, NIL));
	ExecVacuum(make_parsestate(NULL), statement, true);
	CommitTransactionCommand();
}

static void
describe_action(void *arg)
{
	const Round *round = arg;

	errcontext("tdext upkeep, %s table \"%s\"", round->action, round->name);
}

/* A failure is logged, and keeps no other action from its turn.  Returns whether it was a cancel.
 */
static bool
is_cancelled(Round *round, Step step)
{
	volatile bool cancelled = false;

	PG_TRY();
	{
		round->vacuum_due = false;
		run_steps(round, step);
		if (round->vacuum_due)
			vacuum_table(round->table);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		cancelled = geterrcode() == ERRCODE_QUERY_CANCELED;
		EmitErrorReport();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		QueryCancelPending = false;
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(TopMemoryContext);
	return cancelled;
}

static void
run_action(Round *round, const char *action, Step step, uint64 max_rows)
{
	ErrorContextCallback context = {error_context_stack, describe_action, round};

	round->action = action;
	round->max_rows = max_rows;
	error_context_stack = &context;
	for (int shrinks = 0; is_cancelled(round, step) && max_rows > 0 && shrinks < MAX_SHRINKS;
		 shrinks++)
		round->max_rows /= SHRINK_FACTOR;
	error_context_stack = context.previous;
}

void
td_upkeep_table(Oid table, TransactionId first_xid)
{
	Round round = {.table = table, .first_xid = first_xid};

	run_action(&round, "packing", pack_step, PACK_STEP_ROWS);
	run_action(&round, "reclaiming", reclaim_step, 0);
	run_action(&round, "merging", merge_step, MERGE_STEP_ROWS);
	run_action(&round, "vacuuming", assess_step, 0);
	run_action(&round, "compacting", relocate_step, 0);
	run_action(&round, "reindexing", reindex_step, 0);
	round.is_shell = true;
	run_action(&round, "recounting", recount_step, 0);
}
