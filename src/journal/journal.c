/*
 * Opening journals, numbering their events and adding their rows.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_type_d.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "src/catalog/catalog.h"
#include "src/catalog/table.h"
#include "src/wal/wal.h"
#include "src/bynet/service.h"
#include "src/journal/journal.h"

static const Oid column_types[TD_JOURNAL_COLUMNS] = {INT8OID,  INT8OID, TEXTOID,		INT8OID,
													 TEXTOID,  TEXTOID, TIMESTAMPTZOID, TEXTOID,
													 BYTEAOID, BOOLOID};

/* Every writer of a journaled table adds rows, so nothing of the journal's owner may run then. */
static bool
has_journal_structure(Relation rel)
{
	const TdTable *table = td_table_get(rel);
	TupleDesc desc = RelationGetDescr(rel);
	bool sound = desc->natts == TD_JOURNAL_COLUMNS && table->index_kind == TD_INDEX_NONE &&
				 table->partitioning == NULL && !OidIsValid(table->journal) &&
				 RelationIsPermanent(rel) &&
				 (!rel->rd_rel->relhasindex || RelationGetIndexList(rel) == NIL);

	for (int i = 0; sound && i < TD_JOURNAL_COLUMNS; i++)
		sound = TupleDescAttr(desc, i)->atttypid == column_types[i];
	return sound;
}

void
td_journal_check(Relation rel)
{
	if (!td_catalog_is_tdext(rel) || !td_table_get(rel)->is_journal)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("\"%s\" is not a journal", RelationGetRelationName(rel))));
	if (!has_journal_structure(rel))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				 errmsg("journal \"%s\" must keep its columns and options, and have no index",
						RelationGetRelationName(rel))));
}

Relation
td_journal_open(Oid relid, LOCKMODE lock)
{
	Relation rel = table_open(relid, lock);

	td_journal_check(rel);
	return rel;
}

bool
td_journal_is_open(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	bool has_guard = rel->trigdesc != NULL;

	table_close(rel, NoLock);
	return has_guard;
}

/* Not by nextval(), which would change what lastval() tells the writer's session. */
static int64
advance_sequence(Relation sequence)
{
	Buffer buffer = ReadBuffer(sequence, 0);
	Page page = BufferGetPage(buffer);

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);

	HeapTupleHeader tuple =
		(HeapTupleHeader) PageGetItem(page, PageGetItemId(page, FirstOffsetNumber));
	const FormData_pg_sequence_data *old = (const void *) ((char *) tuple + tuple->t_hoff);
	FormData_pg_sequence_data new = {.last_value = old->last_value + 1, .is_called = true};
	TdPatch patch = {tuple->t_hoff, offsetof(FormData_pg_sequence_data, is_called) + sizeof(bool),
					 &new};

	td_wal_patch(sequence, buffer, FirstOffsetNumber, &patch, 1);
	UnlockReleaseBuffer(buffer);
	return new.last_value;
}

int64
td_journal_next_event(Relation journal, bool exclusive)
{
	List *sequences = getOwnedSequences(RelationGetRelid(journal));

	if (list_length(sequences) != 1)
		ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
						errmsg("journal \"%s\" must have one sequence, which numbers its events",
							   RelationGetRelationName(journal))));
	LockDatabaseObject(RelationRelationId, RelationGetRelid(journal), TD_JOURNAL_GATE,
					   exclusive ? ExclusiveLock : RowExclusiveLock);
	(void) GetCurrentTransactionId();

	Relation sequence = relation_open(linitial_oid(sequences), RowExclusiveLock);
	int64 event = advance_sequence(sequence);

	relation_close(sequence, NoLock);
	list_free(sequences);
	return event;
}

void
td_journal_insert(Relation journal, const Datum *values, const bool *nulls)
{
	TupleTableSlot *slot = table_slot_create(journal, NULL);

	memcpy(slot->tts_values, values, TD_JOURNAL_COLUMNS * sizeof(Datum));
	memcpy(slot->tts_isnull, nulls, TD_JOURNAL_COLUMNS * sizeof(bool));
	table_tuple_insert(journal, ExecStoreVirtualTuple(slot), GetCurrentCommandId(true),
					   TABLE_INSERT_NO_LOGICAL, NULL);
	ExecDropSingleTupleTableSlot(slot);
}

void
td_journal_append(Relation journal, const TdJournalRow *row)
{
	static uint32 parts;
	const char *texts[TD_JOURNAL_COLUMNS] = {
		[TD_JOURNAL_KIND] = row->kind,
		[TD_JOURNAL_NAME] = row->name,
		[TD_JOURNAL_DETAIL] = row->detail,
		[TD_JOURNAL_WRITTEN_BY] =
			row->written_by ? row->written_by : GetUserNameFromId(GetSessionUserId(), true),
	};
	Datum values[TD_JOURNAL_COLUMNS] = {
		[TD_JOURNAL_EVENT] = Int64GetDatum(row->event),
		[TD_JOURNAL_PART] = Int64GetDatum((int64) td_service_node() << 32 | parts++),
		[TD_JOURNAL_TABLE_KEY] = Int64GetDatum(row->table_key),
		[TD_JOURNAL_WRITTEN_AT] =
			TimestampTzGetDatum(row->written_at != 0 ? row->written_at : GetCurrentTimestamp()),
		[TD_JOURNAL_IMAGES] = PointerGetDatum(row->images),
		[TD_JOURNAL_RESTORED] = BoolGetDatum(false),
	};
	bool nulls[TD_JOURNAL_COLUMNS] = {
		[TD_JOURNAL_TABLE_KEY] = row->table_key == 0,
		[TD_JOURNAL_IMAGES] = row->images == NULL,
	};

	for (int i = 0; i < TD_JOURNAL_COLUMNS; i++)
		if (column_types[i] == TEXTOID)
		{
			nulls[i] = texts[i] == NULL;
			values[i] = nulls[i] ? (Datum) 0 : CStringGetTextDatum(texts[i]);
		}
	td_journal_insert(journal, values, nulls);
}
