/*
 * The steps of upkeep, each in a transaction of its own.  upkeep_policy.c says which are due.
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
#include "utils/snapmgr.h"

#include "src/compat/load.h"
#include "src/catalog/catalog.h"
#include "src/store/delta.h"
#include "src/write/pack.h"
#include "src/write/upkeep_policy.h"
#include "src/write/upkeep_table.h"

/* Writers of these rows wait while a step packs them. */
#define PACK_STEP_ROWS ((uint64) 4 * TD_CONTAINER_MAX_ROWS)

/* So that one table cannot hold up the rest. */
#define MAX_MERGES 8
#define MAX_RELOCATIONS 64

/* What the steps of a round remember. */
typedef struct Round
{
	Oid table;
	const char *action;
	char name[NAMEDATALEN];
	BlockNumber delta_cursor;
	BlockNumber delta_end; /* rows that arrive later wait for the next round */
	uint32 last_container; /* that has been checked for wear */
	int steps;			   /* of this action */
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
		round->delta_end = td_delta_blocks(rel);
	td_pack_delta(rel, &round->delta_cursor, PACK_STEP_ROWS, true);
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
	TdEntryList chosen = td_policy_merge(rel);

	return chosen.count > 0 && td_pack_merge(rel, chosen.entries, chosen.count) > 0 &&
		   round->steps < MAX_MERGES;
}

static bool
relocate_step(Relation rel, Round *round)
{
	TdEntry *entry = td_policy_relocation(rel);

	return entry != NULL && td_pack_merge(rel, &entry, 1) > 0 && round->steps < MAX_RELOCATIONS;
}

static bool
assess_step(Relation rel, Round *round)
{
	round->vacuum_due = td_policy_should_vacuum(rel);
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
	try_reindex(rel, td_policy_bloated_delta_index(rel));
	if (OidIsValid(rel->rd_rel->reltoastrelid))
	{
		Relation toast = relation_open(rel->rd_rel->reltoastrelid, AccessShareLock);

		try_reindex(toast, td_policy_bloated_toast_index(toast));
		relation_close(toast, NoLock);
	}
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
report_action(Round *round, const char *action)
{
	char activity[3 * NAMEDATALEN];

	round->action = action;
	snprintf(activity, sizeof(activity), "tdext upkeep: %s %s", action, round->name);
	pgstat_report_activity(STATE_RUNNING, activity);
}

static void
run_steps(Round *round, const char *action, Step step)
{
	bool again = true;

	for (round->steps = 0; again; round->steps++)
	{
		Relation rel = NULL;

		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		if (ConditionalLockRelationOid(round->table, ShareUpdateExclusiveLock))
			rel = try_relation_open(round->table, NoLock);
		again = rel != NULL && td_catalog_is_tdext(rel);
		if (again)
		{
			strlcpy(round->name, RelationGetRelationName(rel), sizeof(round->name));
			report_action(round, action);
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
vacuum_if_due(Round *round)
{
	round->vacuum_due = false;
	run_steps(round, "assessing", assess_step);
	if (!round->vacuum_due)
		return;
	report_action(round, "vacuuming");

	/* VACUUM keeps here what has to outlive its transactions. */
	if (PortalContext == NULL)
		PortalContext =
			AllocSetContextCreate(TopMemoryContext, "tdext vacuum", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(PortalContext);
	StartTransactionCommand();
	MemoryContextSwitchTo(PortalContext);

	VacuumStmt *statement = makeNode(VacuumStmt);

	statement->is_vacuumcmd = true;
	statement->options = list_make2(makeDefElem("skip_locked", NULL, -1),
									makeDefElem("parallel", (Node *) makeInteger(0), -1));
	statement->rels = list_make1(makeVacuumRelation(NULL, round->table, NIL));
	ExecVacuum(make_parsestate(NULL), statement, true);
	CommitTransactionCommand();
}

static void
describe_action(void *arg)
{
	const Round *round = arg;

	if (round->action != NULL)
		errcontext("tdext upkeep, %s table \"%s\"", round->action, round->name);
}

void
td_upkeep_table(Oid table)
{
	Round round = {.table = table};
	ErrorContextCallback context = {error_context_stack, describe_action, &round};

	error_context_stack = &context;
	run_steps(&round, "packing", pack_step);
	run_steps(&round, "reclaiming", reclaim_step);
	run_steps(&round, "merging", merge_step);
	vacuum_if_due(&round);
	run_steps(&round, "compacting", relocate_step);
	run_steps(&round, "reindexing", reindex_step);
	error_context_stack = context.previous;
}
