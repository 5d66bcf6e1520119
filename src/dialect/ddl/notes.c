/*
 * Reads, checks and writes notes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_seclabel.h"
#include "commands/seclabel.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "src/dialect/ddl/notes.h"
#include "src/dialect/names.h"

#define NOTE_VERSION "1"

TdNote *
td_note_create(void)
{
	return palloc0(sizeof(TdNote));
}

static int
find_key(const TdNote *note, const char *key)
{
	for (int i = 0; i < list_length(note->keys); i++)
		if (strcmp(list_nth(note->keys, i), key) == 0)
			return i;
	return -1;
}

const char *
td_note_get(const TdNote *note, const char *key)
{
	int i = note ? find_key(note, key) : -1;

	return i < 0 ? NULL : list_nth(note->values, i);
}

bool
td_note_is(const TdNote *note, const char *key, const char *value)
{
	const char *found = td_note_get(note, key);

	return found && strcmp(found, value) == 0;
}

void
td_note_set(TdNote *note, const char *key, const char *value)
{
	int i = find_key(note, key);

	if (i >= 0)
	{
		note->keys = list_delete_nth_cell(note->keys, i);
		note->values = list_delete_nth_cell(note->values, i);
	}
	if (value)
	{
		note->keys = lappend(note->keys, pstrdup(key));
		note->values = lappend(note->values, pstrdup(value));
	}
}

void
td_note_merge(TdNote *note, const TdNote *changes)
{
	for (int i = 0; i < list_length(changes->keys); i++)
	{
		const char *value = list_nth(changes->values, i);

		td_note_set(note, list_nth(changes->keys, i), value[0] ? value : NULL);
	}
}

List *
td_note_get_list(const TdNote *note, const char *key)
{
	List *values = NIL;
	const char *value;

	while ((value = td_note_get(note, psprintf("%s.%d", key, list_length(values) + 1))))
		values = lappend(values, pstrdup(value));
	return values;
}

void
td_note_set_list(TdNote *note, const char *key, List *values)
{
	int count = Max(list_length(td_note_get_list(note, key)), list_length(values));

	for (int i = 0; i < count; i++)
		td_note_set(note, psprintf("%s.%d", key, i + 1),
					i < list_length(values) ? list_nth(values, i) : NULL);
}

char *
td_note_text(const TdNote *note)
{
	StringInfoData text;

	if (note->keys == NIL)
		return NULL;
	initStringInfo(&text);
	appendStringInfoString(&text, "{\"version\": \"" NOTE_VERSION "\"");
	for (int i = 0; i < list_length(note->keys); i++)
	{
		appendStringInfoString(&text, ", ");
		escape_json(&text, list_nth(note->keys, i));
		appendStringInfoString(&text, ": ");
		escape_json(&text, list_nth(note->values, i));
	}
	appendStringInfoChar(&text, '}');
	return text.data;
}

static _Noreturn void
refuse_label(void)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid security label for provider \"" TD_NOTE_PROVIDER "\""),
					errdetail("It must be a JSON object of strings with version " NOTE_VERSION "."),
					errhint("To use another provider, name it with FOR.")));
}

static TdNote *
parse_note(const char *label)
{
	Jsonb *json = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(label)));
	JsonbIterator *iterator = JsonbIteratorInit(&json->root);
	TdNote *note = td_note_create();
	bool valid = JB_ROOT_IS_OBJECT(json);
	JsonbIteratorToken token;
	JsonbValue value;

	while (valid && (token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token != WJB_KEY && token != WJB_VALUE)
			continue;
		valid = value.type == jbvString;
		if (valid)
		{
			List **strings = token == WJB_KEY ? &note->keys : &note->values;

			*strings = lappend(*strings, pnstrdup(value.val.string.val, value.val.string.len));
		}
	}
	if (!valid || !td_note_is(note, "version", NOTE_VERSION))
		refuse_label();
	td_note_set(note, "version", NULL);
	return note;
}

TdNote *
td_note_read(Oid catalog, Oid object, int column)
{
	ObjectAddress address = {catalog, object, column};
	const char *label = GetSecurityLabel(&address, TD_NOTE_PROVIDER);

	return label ? parse_note(label) : td_note_create();
}

static char *
label_field(Relation labels, HeapTuple tuple, AttrNumber field)
{
	bool isnull;

	return TextDatumGetCString(heap_getattr(tuple, field, RelationGetDescr(labels), &isnull));
}

TdNote **
td_note_read_columns(Oid relid, int count)
{
	TdNote **notes = palloc0(sizeof(TdNote *) * (count + 1));
	Relation labels = table_open(SecLabelRelationId, AccessShareLock);
	ScanKeyData keys[2];
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_seclabel_objoid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_seclabel_classoid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));

	SysScanDesc scan = systable_beginscan(labels, SecLabelObjectIndexId, true, NULL, 2, keys);

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		int column = ((FormData_pg_seclabel *) GETSTRUCT(tuple))->objsubid;

		if (column >= 0 && column <= count &&
			strcmp(label_field(labels, tuple, Anum_pg_seclabel_provider), TD_NOTE_PROVIDER) == 0)
			notes[column] = parse_note(label_field(labels, tuple, Anum_pg_seclabel_label));
	}
	systable_endscan(scan);
	table_close(labels, AccessShareLock);
	return notes;
}

/* Cached statements were translated with the old attributes. */
static void
invalidate_plans(const ObjectAddress *address)
{
	if (address->classId == RelationRelationId)
		CacheInvalidateRelcacheByRelid(address->objectId);
}

void
td_note_write(Oid catalog, Oid object, int column, const TdNote *note)
{
	ObjectAddress address = {catalog, object, column};

	PreventCommandIfReadOnly("SECURITY LABEL");
	SetSecurityLabel(&address, TD_NOTE_PROVIDER, td_note_text(note));
	invalidate_plans(&address);
	CommandCounterIncrement();
}

void
td_note_set_name(TdNote *note, const char *written)
{
	td_note_set(note, "name",
				written && strcmp(td_name_fold(written), written) != 0 ? written : NULL);
}

const char *
td_note_full_name(const TdNote *note, const char *stored)
{
	const char *name = td_note_get(note, "name");

	return name && strcmp(td_name_fold(name), stored) == 0 ? name : stored;
}

PG_FUNCTION_INFO_V1(td_note_full_name_sql);

/* (stored name, catalog, object, column) */
Datum
td_note_full_name_sql(PG_FUNCTION_ARGS)
{
	TdNote *note = td_note_read(PG_GETARG_OID(1), PG_GETARG_OID(2), PG_GETARG_INT32(3));

	PG_RETURN_TEXT_P(cstring_to_text(td_note_full_name(note, NameStr(*PG_GETARG_NAME(0)))));
}

PG_FUNCTION_INFO_V1(td_note_read_sql);

/* (catalog, object, column) */
Datum
td_note_read_sql(PG_FUNCTION_ARGS)
{
	ObjectAddress address = {PG_GETARG_OID(0), PG_GETARG_OID(1), PG_GETARG_INT32(2)};
	const char *label = GetSecurityLabel(&address, TD_NOTE_PROVIDER);

	if (!label)
		PG_RETURN_NULL();
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(label));
}

char *
td_note_now(void)
{
	return psprintf(INT64_FORMAT, (int64) timestamptz_to_time_t(GetCurrentTimestamp()));
}

void
td_note_stamp(TdNote *note)
{
	const char *user = GetUserNameFromId(GetUserId(), false);
	const char *now = td_note_now();

	if (!td_note_get(note, "created"))
	{
		td_note_set(note, "creator", user);
		td_note_set(note, "created", now);
	}
	td_note_set(note, "altered_by", user);
	td_note_set(note, "altered", now);
}

static void
check_label(const ObjectAddress *address, const char *label)
{
	if (label && label[0] != '{')
		refuse_label();
	if (label)
		parse_note(label);
	invalidate_plans(address);
}

void
td_note_init(void)
{
	register_label_provider(TD_NOTE_PROVIDER, check_label);
}
