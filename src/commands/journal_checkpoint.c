/*
 * CHECKPOINT and DELETE JOURNAL, and what an archive takes out of a journal and puts back.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "access/xlog_internal.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "src/base/errors.h"
#include "src/catalog/table.h"
#include "src/wal/wal.h"
#include "src/bynet/service.h"
#include "src/txn/commit.h"
#include "src/txn/remote.h"
#include "src/journal/flush.h"
#include "src/dialect/names.h"
#include "src/commands/journal_access.h"
#include "src/commands/journal_checkpoint.h"
#include "src/commands/journal_timeline.h"

#define RECORD_COLUMNS "event, part, kind, table_key, name, detail, written_at, written_by, images"

PG_FUNCTION_INFO_V1(td_sql_wait_for_writers);
PG_FUNCTION_INFO_V1(td_sql_checkpoint);
PG_FUNCTION_INFO_V1(td_sql_delete_journal);
PG_FUNCTION_INFO_V1(td_sql_saved_journal);
PG_FUNCTION_INFO_V1(td_sql_restore_journal);
PG_FUNCTION_INFO_V1(td_sql_journal_events);

/* One restore point is named after the journal and the event, and another after the checkpoint. */
static void
write_restore_points(const char *unique, const char *name)
{
	if (!XLogIsNeeded())
		return;

	XLogRecPtr end = XLogRestorePoint(unique);

	if (name[0] != '\0')
		end = XLogRestorePoint(
			pnstrdup(name, pg_mbcliplen(name, (int) strlen(name), MAXFNAMELEN - 1)));
	XLogFlush(end);
}

static void
serve_restore_point(StringInfo request, StringInfo reply)
{
	const char *unique = td_service_get_string(request);

	write_restore_points(unique, td_service_get_string(request));
}

void
td_checkpoint_init(void)
{
	td_service_register("journal.restore_point", serve_restore_point);
}

/*
 * With no commit being decided, a transaction is either decided before the PE's point, and then
 * prepared before every node's, or committed after all of them.
 */
static void
mark_wal(Relation journal, int64 event, const char *name)
{
	const char *stem = RelationGetRelationName(journal);
	const char *suffix = psprintf("_" INT64_FORMAT, event);
	int room = MAXFNAMELEN - 1 - (int) strlen(suffix);
	const char *unique =
		psprintf("%.*s%s", pg_mbcliplen(stem, (int) strlen(stem), room), stem, suffix);
	List *nodes = td_member_list();
	List *calls = NIL;
	StringInfoData request;
	ListCell *cell;

	initStringInfo(&request);
	td_service_request(&request, "journal.restore_point");
	td_service_put_string(&request, unique);
	td_service_put_string(&request, name);
	td_wal_checkpoint(journal, event, name);
	if (nodes != NIL)
		td_commit_pause();
	write_restore_points(unique, name);
	foreach(cell, nodes)
		if (((const TdMember *) lfirst(cell))->state != TD_MEMBER_DOWN)
			calls = lappend(calls, td_remote_call(((const TdMember *) lfirst(cell))->id, &request,
												  (TdRemoteAccess){0}));
	(void) td_call_wait_all(calls);
	if (nodes != NIL)
		td_commit_resume();
}

/* Without locking the tables, so that a writer of several cannot deadlock with us. */
static void
wait_for_writers(Oid journal)
{
	List *tags = NIL;
	ListCell *cell;

	foreach(cell, td_journal_tables(journal))
	{
		LOCKTAG *tag = palloc(sizeof(LOCKTAG));

		SET_LOCKTAG_RELATION(*tag, MyDatabaseId, lfirst_oid(cell));
		tags = lappend(tags, tag);
	}
	WaitForLockersMultiple(tags, ShareLock, false);
}

Datum
td_sql_wait_for_writers(PG_FUNCTION_ARGS)
{
	table_close(td_journal_open_with(PG_GETARG_OID(0), "CP", AccessShareLock), NoLock);
	wait_for_writers(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

static void
require_arguments(FunctionCallInfo fcinfo, int optional)
{
	for (int i = 0; i < PG_NARGS(); i++)
		if (i != optional && PG_ARGISNULL(i))
			ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
							errmsg("argument %d of %s() cannot be null", i + 1,
								   get_func_name(fcinfo->flinfo->fn_oid))));
}

Datum
td_sql_checkpoint(PG_FUNCTION_ARGS)
{
	require_arguments(fcinfo, 1);
	PreventCommandIfReadOnly("CHECKPOINT");

	Relation journal = td_journal_open_with(PG_GETARG_OID(0), "CP", RowExclusiveLock);
	TdJournalRow row = {.kind = PG_GETARG_BOOL(2) ? TD_EVENT_SAVE : TD_EVENT_CHECKPOINT,
						.name = PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1))};

	if (row.name != NULL && (row.name[0] == '\0' || pg_mbstrlen(row.name) > TD_MAX_NAME_CHARS))
		ereport(ERROR, (errcode(ERRCODE_INVALID_NAME),
						errmsg("the name of a checkpoint must have 1 to %d characters",
							   TD_MAX_NAME_CHARS)));
	if (PG_GETARG_BOOL(3))
		wait_for_writers(RelationGetRelid(journal));
	td_flush_changes();
	row.event = td_journal_next_event(journal, true);
	td_journal_append(journal, &row);
	mark_wal(journal, row.event, row.name != NULL ? row.name : "");
	table_close(journal, NoLock);
	PG_RETURN_INT64(row.event);
}

/*
 * Positions stay, since later states build on them, and so does a stub of the last change of a
 * table that has one.  The checkpoint that ends the saved area stays as the journal's start.
 */
static void
delete_saved(Relation journal)
{
	const TdArea *area = &td_timeline_read(journal)->current;
	ListCell *cell;

	if (area->saved == area->start)
		return;
	td_journal_delete(
		journal,
		psprintf("NOT restored AND event < " INT64_FORMAT " AND kind <> 'position'", area->saved));
	td_journal_append(journal,
					  &(TdJournalRow){area->saved, TD_EVENT_START, .detail = area->origin});
	foreach(cell, area->events)
	{
		const TdEvent *event = lfirst(cell);

		if (event->table_key != 0 && event->number < area->saved &&
			event == td_timeline_last(area, event->table_key, TD_EVENT_IMAGES, TD_EVENT_BARRIER,
									  TD_EVENT_POSITION, NULL) &&
			!td_event_is(event, TD_EVENT_POSITION) &&
			td_timeline_last(area, event->table_key, TD_EVENT_POSITION, NULL) != NULL)
			td_journal_append(journal,
							  &(TdJournalRow){event->number, TD_EVENT_IMAGES, event->table_key});
	}
}

/* Keeps out others who change the areas, but neither writers nor checkpoints. */
static Relation
open_for_areas(Oid relid, const char *command)
{
	PreventCommandIfReadOnly(command);

	Relation journal = td_journal_open_with(relid, "RS", RowExclusiveLock);

	LockDatabaseObject(RelationRelationId, relid, TD_JOURNAL_AREAS_LOCK, ExclusiveLock);
	return journal;
}

Datum
td_sql_delete_journal(PG_FUNCTION_ARGS)
{
	require_arguments(fcinfo, -1);

	const char *area = text_to_cstring(PG_GETARG_TEXT_PP(1));
	bool saved = pg_strcasecmp(area, "saved") == 0;

	if (!saved && pg_strcasecmp(area, "restored") != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("cannot delete the area \"%s\" of a journal", area),
						errhint("Use \"saved\" or \"restored\".")));

	Relation journal = open_for_areas(PG_GETARG_OID(0), "DELETE JOURNAL");

	td_journal_push_snapshot();
	if (saved)
		delete_saved(journal);
	else
		td_journal_delete(journal, "restored");
	PopActiveSnapshot();
	table_close(journal, NoLock);
	PG_RETURN_VOID();
}

static void
return_row(TupleTableSlot *row, void *arg)
{
	const ReturnSetInfo *result = arg;
	Datum values[TD_JOURNAL_COLUMNS];

	for (int i = 0; i < result->setDesc->natts; i++)
		values[i] = row->tts_isnull[i] || TupleDescAttr(result->setDesc, i)->attlen > 0
						? row->tts_values[i]
						: PointerGetDatum(PG_DETOAST_DATUM_PACKED(row->tts_values[i]));
	tuplestore_putvalues(result->setResult, result->setDesc, values, row->tts_isnull);
}

static void
check_readable(Relation journal)
{
	ListCell *cell;

	foreach(cell, td_journal_tables(RelationGetRelid(journal)))
		if (pg_class_aclcheck(lfirst_oid(cell), GetUserId(), ACL_SELECT) != ACLCHECK_OK ||
			check_enable_rls(lfirst_oid(cell), InvalidOid, true) == RLS_ENABLED)
			ereport(ERROR,
					(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					 errmsg("permission denied for journal %s", RelationGetRelationName(journal)),
					 td_errnumber_detail(3523, "It takes the right to read all of table \"%s\".",
										 get_rel_name(lfirst_oid(cell)))));
}

Datum
td_sql_saved_journal(PG_FUNCTION_ARGS)
{
	Relation journal = td_journal_open_with(PG_GETARG_OID(0), "DP", AccessShareLock);

	check_readable(journal);

	const TdArea *area = &td_timeline_read(journal)->current;

	if (area->saved == area->start)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("journal \"%s\" has no saved area", RelationGetRelationName(journal)),
				 errhint("A checkpoint WITH SAVE makes one.")));
	InitMaterializedSRF(fcinfo, 0);
	td_journal_query(journal,
					 psprintf("SELECT " RECORD_COLUMNS
							  " FROM journal WHERE NOT restored AND event <= " INT64_FORMAT,
							  area->saved),
					 return_row, fcinfo->resultinfo);
	table_close(journal, NoLock);
	return (Datum) 0;
}

static void
restore_row(TupleTableSlot *row, void *journal)
{
	Datum values[TD_JOURNAL_COLUMNS] = {[TD_JOURNAL_RESTORED] = BoolGetDatum(true)};
	bool nulls[TD_JOURNAL_COLUMNS] = {false};

	if (row->tts_isnull[TD_JOURNAL_EVENT] || row->tts_isnull[TD_JOURNAL_PART] ||
		row->tts_isnull[TD_JOURNAL_KIND] || DatumGetInt64(row->tts_values[TD_JOURNAL_EVENT]) < 0 ||
		DatumGetInt64(row->tts_values[TD_JOURNAL_EVENT]) > PG_INT64_MAX / 2)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("a row of a saved journal lacks a valid event, part or kind")));
	memcpy(values, row->tts_values, TD_JOURNAL_RESTORED * sizeof(Datum));
	memcpy(nulls, row->tts_isnull, TD_JOURNAL_RESTORED * sizeof(bool));
	td_journal_insert(journal, values, nulls);
}

Datum
td_sql_restore_journal(PG_FUNCTION_ARGS)
{
	require_arguments(fcinfo, -1);

	Relation journal = open_for_areas(PG_GETARG_OID(0), "RESTORE JOURNAL");
	Relation source = table_open(PG_GETARG_OID(1), AccessShareLock);

	td_journal_delete(journal, "restored");
	td_journal_push_snapshot();
	td_journal_visit(
		psprintf("SELECT (r).* FROM (SELECT ROW(" RECORD_COLUMNS
				 ")::tdext.journal_record AS r FROM %s OFFSET 0) s",
				 quote_qualified_identifier(get_namespace_name(RelationGetNamespace(source)),
											RelationGetRelationName(source))),
		restore_row, journal);
	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();

	const TdArea *area = &td_timeline_read(journal)->restored;

	if (area->origin == NULL || area->saved == area->start)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("\"%s\" does not hold the saved area of a journal",
							   RelationGetRelationName(source)),
						errdetail("It lacks the start, or the checkpoint that ends the area.")));
	PopActiveSnapshot();
	table_close(source, NoLock);
	table_close(journal, NoLock);
	PG_RETURN_VOID();
}

static bool
may_see_events(Oid journal)
{
	ListCell *cell;

	if (td_journal_permits(journal, "CP") || td_journal_permits(journal, "DP") ||
		td_journal_permits(journal, "RS"))
		return true;
	foreach(cell, td_journal_tables(journal))
		if (td_journal_permits(lfirst_oid(cell), "RS"))
			return true;
	return false;
}

Datum
td_sql_journal_events(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);

	InitMaterializedSRF(fcinfo, 0);
	if (get_rel_name(relid) == NULL || !may_see_events(relid))
		return (Datum) 0;

	Relation journal = td_journal_open(relid, AccessShareLock);

	td_journal_query(journal,
					 "SELECT " RECORD_COLUMNS ", restored FROM journal WHERE kind <> 'images'",
					 return_row, fcinfo->resultinfo);
	table_close(journal, NoLock);
	return (Datum) 0;
}
