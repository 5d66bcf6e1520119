/*
 * ROLLBACK and ROLLFORWARD, and the positions from which a restored table is rolled.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type_d.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "src/catalog/catalog.h"
#include "src/catalog/table.h"
#include "src/journal/capture.h"
#include "src/journal/flush.h"
#include "src/write/apply.h"
#include "src/write/pack.h"
#include "src/commands/journal.h"
#include "src/commands/journal_access.h"
#include "src/commands/journal_plan.h"

PG_FUNCTION_INFO_V1(td_sql_roll);
PG_FUNCTION_INFO_V1(td_sql_journal_position);
PG_FUNCTION_INFO_V1(td_sql_begin_restore);

/* The arguments of tdext.roll(). */
enum
{
	ARG_TABLES,
	ARG_DIRECTION,
	ARG_CHECKPOINT,
	ARG_EVENT,
	ARG_AREA,
	ARG_DRY_RUN
};

typedef struct Roll
{
	Relation rel;
	TdRollPlan plan;
	TdApplier *applier;
	TdApplied applied;
} Roll;

static Relation
open_to_restore(Oid relid, LOCKMODE lock)
{
	if (get_rel_name(relid) == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE), errmsg("the table does not exist")));
	if (!td_journal_permits(relid, "RS"))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relid));
	return table_open(relid, lock);
}

static Oid
journal_of(Relation rel)
{
	return td_catalog_is_tdext(rel) ? td_table_get(rel)->journal : InvalidOid;
}

static void
check_rollable(Relation rel, bool forward, Oid journal)
{
	if (!OidIsValid(journal_of(rel)) || !td_table_get(rel)->writes_images ||
		(forward ? td_table_get(rel)->after_journal : td_table_get(rel)->before_journal) == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("table \"%s\" has no %s journal", RelationGetRelationName(rel),
							   forward ? "after" : "before")));
	if (OidIsValid(journal) && journal_of(rel) != journal)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("one roll cannot use both journal \"%s\" and journal \"%s\"",
							   get_rel_name(journal), get_rel_name(journal_of(rel)))));
	CheckTableNotInUse(rel, forward ? "ROLLFORWARD" : "ROLLBACK");
}

static List *
add_with_partitions(List *relids, Oid relid)
{
	ListCell *cell;

	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return lappend_oid(relids, relid);
	table_close(open_to_restore(relid, AccessShareLock), NoLock);
	foreach(cell, find_inheritance_children(relid, NoLock))
		relids = add_with_partitions(relids, lfirst_oid(cell));
	return relids;
}

/* Readers go on during a roll, and during a dry run writers do too. */
static List *
open_tables(ArrayType *array, bool forward, bool dry_run)
{
	List *relids = NIL;
	List *rolls = NIL;
	Oid journal = InvalidOid;
	Datum *elements;
	int count;
	ListCell *cell;

	deconstruct_array(array, REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT, &elements, NULL, &count);
	for (int i = 0; i < count; i++)
		relids = add_with_partitions(relids, DatumGetObjectId(elements[i]));
	list_sort(relids, list_oid_cmp);
	list_deduplicate_oid(relids);
	foreach(cell, relids)
	{
		Roll *roll = palloc0(sizeof(Roll));

		roll->rel = open_to_restore(lfirst_oid(cell), dry_run ? AccessShareLock : ExclusiveLock);
		check_rollable(roll->rel, forward, journal);
		journal = journal_of(roll->rel);
		rolls = lappend(rolls, roll);
	}
	return rolls;
}

static bool
contains(const TdSpans *events, int64 event)
{
	return td_spans_overlap(events->items, events->count, event, event);
}

static void
add_images(TupleTableSlot *row, void *arg)
{
	Roll *roll = arg;
	int64 event = DatumGetInt64(row->tts_values[0]);
	bool undo = contains(roll->plan.undone, event);

	if (DatumGetBool(row->tts_values[1]) != contains(roll->plan.restored, event) ||
		(!undo && !contains(roll->plan.redone, event)))
		return;

	TdCaller caller = td_pack_become_owner(roll->rel);

	td_apply_add(roll->applier, DatumGetByteaPP(row->tts_values[2]), TD_CHANGES_STORED, undo);
	td_pack_restore_caller(caller);
}

static const char *
range_condition(const TdSpans *events)
{
	if (events->count == 0)
		return "false";
	return psprintf("event BETWEEN " INT64_FORMAT " AND " INT64_FORMAT, events->items[0].low,
					events->items[events->count - 1].high);
}

static void
roll_table(Roll *roll, Relation journal, bool dry_run)
{
	const TdRollPlan *plan = &roll->plan;

	roll->applier = td_apply_begin(roll->rel);
	td_journal_query(journal,
					 psprintf("SELECT event, restored, images FROM journal "
							  "WHERE table_key = " INT64_FORMAT " AND (%s OR %s) %s "
							  "AND images IS NOT NULL",
							  plan->target.table_key, range_condition(plan->undone),
							  range_condition(plan->redone),
							  plan->restored->count == 0 ? "AND NOT restored" : ""),
					 add_images, roll);

	TdCaller caller = td_pack_become_owner(roll->rel);

	roll->applied = td_apply_finish(roll->applier, dry_run);
	td_pack_restore_caller(caller);
}

static void
note_position(Relation rel, const char *position)
{
	(void) td_journal_note(journal_of(rel),
						   (TdJournalRow){.kind = TD_EVENT_POSITION,
										  .table_key = td_table_get(rel)->journal_key,
										  .name = RelationGetRelationName(rel),
										  .detail = position});
}

static void
advance_sequences(Relation rel)
{
	TdCaller caller = td_pack_become_owner(rel);

	(void) OidFunctionCall1(td_catalog_function("advance_sequences", 1),
							ObjectIdGetDatum(RelationGetRelid(rel)));
	td_pack_restore_caller(caller);
}

/* A roll is a change like any other, except that of a restored table, which only retraces one. */
static void
roll_and_note(Roll *roll, const TdRollRequest *request)
{
	Relation journal = request->timeline->journal;

	if (roll->plan.replays)
	{
		td_capture_suspend(roll->rel, true);
		roll_table(roll, journal, false);
		td_capture_suspend(roll->rel, false);
		note_position(roll->rel, td_position_text(roll->plan.target));
		if (roll->applied.inserted > 0)
			advance_sequences(roll->rel);
		return;
	}
	roll_table(roll, journal, false);

	int64 event =
		td_journal_note(RelationGetRelid(journal),
						(TdJournalRow){.kind = TD_EVENT_ROLL,
									   .table_key = td_table_get(roll->rel)->journal_key,
									   .name = RelationGetRelationName(roll->rel),
									   .detail = psprintf(INT64_FORMAT " %s", roll->plan.event,
														  request->forward ? "forward" : "back")});

	td_flush_changes_as(RelationGetRelid(journal), event);
}

/* The constraint that a partition's was made from, or itself.  False if it was never validated. */
static bool
read_root_constraint(Oid constraint, FormData_pg_constraint *root)
{
	do
	{
		HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));

		if (!HeapTupleIsValid(tuple))
			elog(ERROR, "cache lookup failed for constraint %u", constraint);
		*root = *(Form_pg_constraint) GETSTRUCT(tuple);
		ReleaseSysCache(tuple);
		constraint = root->conparentid;
	} while (OidIsValid(constraint));
	return root->convalidated;
}

/* Core's check raises the error for a row without a parent, or declines for lack of privileges. */
static void
check_foreign_key(const FormData_pg_constraint *constraint)
{
	Relation child = table_open(constraint->conrelid, ShareLock);
	Relation parent = table_open(constraint->confrelid, ShareLock);
	Trigger trigger = {.tgname = pstrdup(NameStr(constraint->conname)),
					   .tgenabled = TRIGGER_FIRES_ON_ORIGIN,
					   .tgisinternal = true,
					   .tgconstrrelid = constraint->confrelid,
					   .tgconstrindid = constraint->conindid,
					   .tgconstraint = constraint->oid};
	Relation owners[] = {child, parent};
	bool checked = RI_Initial_Check(&trigger, child, parent);

	for (size_t i = 0; i < lengthof(owners) && !checked; i++)
		if (td_journal_permits(RelationGetRelid(owners[i]), "RS"))
		{
			TdCaller caller = td_pack_become_owner(owners[i]);

			checked = RI_Initial_Check(&trigger, child, parent);
			td_pack_restore_caller(caller);
		}
	if (!checked)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to check foreign key \"%s\"", trigger.tgname),
				 errdetail("It takes the right to read all of the tables \"%s\" and \"%s\".",
						   RelationGetRelationName(child), RelationGetRelationName(parent))));
	table_close(parent, NoLock);
	table_close(child, NoLock);
}

static void
check_foreign_keys(const List *rolls)
{
	List *checked = NIL;
	ListCell *cell;

	foreach(cell, rolls)
	{
		const Roll *roll = lfirst(cell);
		const TriggerDesc *triggers = CopyTriggerDesc(roll->rel->trigdesc);

		for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
		{
			int side = RI_FKey_trigger_type(triggers->triggers[i].tgfoid);
			FormData_pg_constraint root;

			if (((side == RI_TRIGGER_PK && roll->applied.deleted > 0) ||
				 (side == RI_TRIGGER_FK && roll->applied.inserted > 0)) &&
				read_root_constraint(triggers->triggers[i].tgconstraint, &root) &&
				!list_member_oid(checked, root.oid))
			{
				check_foreign_key(&root);
				checked = lappend_oid(checked, root.oid);
			}
		}
	}
}

/* Whether a text argument is the second of two words. */
static bool
read_choice(FunctionCallInfo fcinfo, int argument, const char *first, const char *second)
{
	const char *word = PG_ARGISNULL(argument) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(argument));

	if (pg_strcasecmp(word, first) != 0 && pg_strcasecmp(word, second) != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("\"%s\" is neither \"%s\" nor \"%s\"", word, first, second)));
	return pg_strcasecmp(word, second) == 0;
}

static TdRollRequest
read_request(FunctionCallInfo fcinfo, Relation journal, bool forward)
{
	const TdTimeline *timeline = td_timeline_read(journal);
	bool restored = read_choice(fcinfo, ARG_AREA, "current", "restored");
	TdRollRequest request = {timeline, restored ? &timeline->restored : &timeline->current,
							 forward};
	int64 event = PG_GETARG_INT64(ARG_EVENT);

	if (request.area->origin == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("the %s area of journal \"%s\" is empty", restored ? "restored" : "current",
						RelationGetRelationName(journal))));
	request.checkpoint = td_roll_find_checkpoint(
		&request,
		PG_ARGISNULL(ARG_CHECKPOINT) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(ARG_CHECKPOINT)),
		PG_ARGISNULL(ARG_EVENT) ? NULL : &event);
	return request;
}

static void
roll_tables(const List *rolls, const TdRollRequest *request, bool dry_run)
{
	ListCell *cell;

	foreach(cell, rolls)
		((Roll *) lfirst(cell))->plan = td_roll_plan(request, ((Roll *) lfirst(cell))->rel);
	foreach(cell, rolls)
	{
		if (((Roll *) lfirst(cell))->plan.needless)
			continue;
		if (dry_run)
			roll_table(lfirst(cell), request->timeline->journal, true);
		else
			roll_and_note(lfirst(cell), request);
	}
	CommandCounterIncrement();
	if (!dry_run)
		check_foreign_keys(rolls);
}

Datum
td_sql_roll(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (const ReturnSetInfo *) fcinfo->resultinfo;
	bool forward = read_choice(fcinfo, ARG_DIRECTION, "back", "forward");
	ListCell *cell;

	if (PG_ARGISNULL(ARG_TABLES) || PG_ARGISNULL(ARG_DRY_RUN))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("the tables of a roll and dry_run cannot be null")));

	bool dry_run = PG_GETARG_BOOL(ARG_DRY_RUN);

	if (!dry_run)
		PreventCommandIfReadOnly(forward ? "ROLLFORWARD" : "ROLLBACK");

	List *rolls = open_tables(PG_GETARG_ARRAYTYPE_P(ARG_TABLES), forward, dry_run);

	if (rolls == NIL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("there is no table with %s journal to roll",
							   forward ? "an after" : "a before")));
	InitMaterializedSRF(fcinfo, 0);

	Relation journal =
		td_journal_open(journal_of(((Roll *) linitial(rolls))->rel), AccessShareLock);

	td_journal_push_snapshot();

	TdRollRequest request = read_request(fcinfo, journal, forward);

	roll_tables(rolls, &request, dry_run);
	PopActiveSnapshot();
	table_close(journal, NoLock);
	foreach(cell, rolls)
	{
		const Roll *roll = lfirst(cell);
		Datum values[] = {ObjectIdGetDatum(RelationGetRelid(roll->rel)),
						  UInt64GetDatum(roll->applied.deleted),
						  UInt64GetDatum(roll->applied.inserted)};

		tuplestore_putvalues(result->setResult, result->setDesc, values, (bool[3]){false});
		table_close(roll->rel, NoLock);
	}
	return (Datum) 0;
}

typedef struct Visible
{
	TdSpans *events;
	MemoryContext context;
} Visible;

static void
add_visible_event(TupleTableSlot *row, void *arg)
{
	TdSpans *events = ((Visible *) arg)->events;
	int64 event = DatumGetInt64(row->tts_values[0]);
	MemoryContext caller = MemoryContextSwitchTo(((Visible *) arg)->context);

	if (events->items[events->count - 1].high == event - 1)
		events->items[events->count - 1].high = event;
	else
		td_spans_add(events, event, event);
	MemoryContextSwitchTo(caller);
}

/* Events before a checkpoint are all settled.  After it, one that is not seen may yet commit. */
static TdSpans *
visible_events(const TdTimeline *timeline)
{
	const TdEvent *last = td_timeline_last(&timeline->current, 0, TD_EVENT_START,
										   TD_EVENT_CHECKPOINT, TD_EVENT_SAVE, NULL);
	Visible visible = {td_spans_empty(), CurrentMemoryContext};

	td_spans_add(visible.events, -PG_INT64_MAX, last->number);
	td_journal_query(timeline->journal,
					 psprintf("SELECT DISTINCT event FROM journal "
							  "WHERE NOT restored AND event > " INT64_FORMAT " ORDER BY 1",
							  last->number),
					 add_visible_event, &visible);
	return visible.events;
}

Datum
td_sql_journal_position(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	char *text = NULL;

	if (!td_catalog_is_tdext_oid(relid))
		PG_RETURN_NULL();
	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relid));

	Relation rel = table_open(relid, AccessShareLock);

	if (OidIsValid(journal_of(rel)))
	{
		td_flush_changes();
		CommandCounterIncrement();
		PushCopiedSnapshot(GetActiveSnapshot());
		UpdateActiveSnapshotCommandId();

		const TdTimeline *timeline =
			td_timeline_read(td_journal_open(journal_of(rel), AccessShareLock));

		if (timeline->current.origin != NULL)
		{
			TdPosition position = td_timeline_position(
				&timeline->current, td_table_get(rel)->journal_key, PG_INT64_MAX);

			position.events = td_spans_intersect(position.events, visible_events(timeline));
			text = td_position_text(position);
		}
		PopActiveSnapshot();
		table_close(timeline->journal, NoLock);
	}
	table_close(rel, NoLock);
	if (text == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(text));
}

Datum
td_sql_begin_restore(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("RESTORE");

	Relation rel = open_to_restore(PG_ARGISNULL(0) ? InvalidOid : PG_GETARG_OID(0), ExclusiveLock);
	TdPosition position = td_position_parse(
		PG_ARGISNULL(1) ? TD_UNKNOWN_POSITION : text_to_cstring(PG_GETARG_TEXT_PP(1)));

	if (OidIsValid(journal_of(rel)))
	{
		if (!td_table_get(rel)->writes_images)
			td_journal_create_policy(rel);
		td_capture_suspend(rel, true);
		note_position(rel, td_position_text(position));
	}
	table_close(rel, NoLock);
	PG_RETURN_VOID();
}
