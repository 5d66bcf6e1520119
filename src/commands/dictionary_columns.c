/*
 * What the dictionary's views need from C: columns and parameters in Teradata's terms, and whether
 * the user may know of an object.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "commands/comment.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "src/dialect/ddl/rights.h"
#include "src/dialect/proc/routine.h"

/* A row of tdext.columns_of(). */
typedef struct Entry
{
	int place;
	const char *name;
	TdType type;
	bool nullable;
	const char *default_text; /* the phrase, with its keyword */
	const char *compress;
	const char *storage;
	const char *mode; /* a parameter's: I, O or B */
	const char *comment;
} Entry;

static const char *
type_code(const TdType *type)
{
	static const char *const codes[] = {
		[TD_TYPE_UNKNOWN] = "I",   [TD_TYPE_BOOLEAN] = "UT", [TD_TYPE_BYTEINT] = "I1",
		[TD_TYPE_SMALLINT] = "I2", [TD_TYPE_INTEGER] = "I",	 [TD_TYPE_BIGINT] = "I8",
		[TD_TYPE_DECIMAL] = "D",   [TD_TYPE_NUMBER] = "N",	 [TD_TYPE_FLOAT] = "F",
		[TD_TYPE_CHAR] = "CF",	   [TD_TYPE_VARCHAR] = "CV", [TD_TYPE_CLOB] = "CO",
		[TD_TYPE_BYTE] = "BF",	   [TD_TYPE_VARBYTE] = "BV", [TD_TYPE_BLOB] = "BO",
		[TD_TYPE_DATE] = "DA",	   [TD_TYPE_JSON] = "JN",	 [TD_TYPE_XML] = "XM",
		[TD_TYPE_OTHER] = "UT"};
	static const char *const fields[] = {"YR", "MO", "DY", "HR", "MI", "SC"};

	switch (type->kind)
	{
		case TD_TYPE_TIME:
			return type->with_zone ? "TZ" : "AT";
		case TD_TYPE_TIMESTAMP:
			return type->with_zone ? "SZ" : "TS";
		case TD_TYPE_INTERVAL:
			return type->first == type->last
					   ? fields[type->first]
					   : psprintf("%c%c", fields[type->first][0], fields[type->last][0]);
		case TD_TYPE_PERIOD:
			if (type->element == TD_TYPE_TIME)
				return type->with_zone ? "PZ" : "PT";
			return type->element == TD_TYPE_DATE ? "PD" : type->with_zone ? "PM" : "PS";
		default:
			return codes[type->kind];
	}
}

static bool
is_wide(const TdType *type)
{
	return type->charset == TD_CHARSET_UNICODE || type->charset == TD_CHARSET_GRAPHIC;
}

/* The bytes that Teradata reports for a value; for a time, the characters of its text. */
static int64
type_length(const TdType *type)
{
	int clock = 8 + (type->scale > 0 ? type->scale + 1 : 0) + (type->with_zone ? 6 : 0);

	if (td_type_is_integer(type))
		return 1 << (type->kind - TD_TYPE_BYTEINT);
	switch (type->kind)
	{
		case TD_TYPE_DECIMAL:
			return 1 << ((type->precision > 2) + (type->precision > 4) + (type->precision > 9) +
						 (type->precision > 18));
		case TD_TYPE_NUMBER:
			return 18;
		case TD_TYPE_FLOAT:
			return 8;
		case TD_TYPE_DATE:
			return 4;
		case TD_TYPE_TIME:
			return clock;
		case TD_TYPE_TIMESTAMP:
			return 11 + clock;
		case TD_TYPE_INTERVAL:
			return 2 * (type->last - type->first + 1) + (type->last == TD_FIELD_SECOND ? 4 : 0);
		case TD_TYPE_PERIOD:
			return type->element == TD_TYPE_DATE
					   ? 8
					   : (type->element == TD_TYPE_TIME ? 12 : 20) + (type->with_zone ? 4 : 0);
		default:
			break;
	}
	if (type->length > 0)
		return Min((int64) type->length * (is_wide(type) ? 2 : 1), PG_INT32_MAX);
	return type->kind == TD_TYPE_CLOB || type->kind == TD_TYPE_BLOB ? 2097088000
																	: TD_MAX_STRING_LENGTH;
}

static const char *
number_or_null(bool applies, int64 number)
{
	return applies ? psprintf(INT64_FORMAT, number) : NULL;
}

static void
put_entry(ReturnSetInfo *result, const Entry *entry)
{
	const TdType *type = &entry->type;
	bool string = td_type_is_string(type);
	bool exact = string && td_type_is_case_specific(type);
	bool digits = type->kind == TD_TYPE_DECIMAL || type->kind == TD_TYPE_NUMBER;
	bool seconds = type->kind >= TD_TYPE_TIME && type->kind <= TD_TYPE_PERIOD;
	TdType shown = *type;

	/* Teradata fixes a date's format when the column is made, so it always shows one. */
	if (type->kind == TD_TYPE_DATE)
		shown.format = td_type_format(type);

	const char *texts[] = {
		psprintf("%d", entry->place),
		entry->name,
		type_code(type),
		td_column_type_text(&shown),
		td_type_format(type),
		type->title,
		number_or_null(true, type_length(type)),
		number_or_null(digits || type->kind == TD_TYPE_INTERVAL,
					   type->precision == TD_NO_LIMIT ? PG_INT8_MIN : type->precision),
		number_or_null(digits || seconds, type->scale == TD_NO_LIMIT ? PG_INT8_MIN : type->scale),
		!string								  ? "0"
		: type->charset == TD_CHARSET_GRAPHIC ? "4"
		: is_wide(type)						  ? "2"
											  : "1",
		type->uppercase ? (exact ? "B" : "U") : (exact ? "C" : "N"),
		entry->nullable ? "Y" : "N",
		entry->default_text,
		entry->compress,
		entry->storage,
		entry->mode,
		entry->comment};

	tuplestore_puttuple(
		result->setResult,
		BuildTupleFromCStrings(TupleDescGetAttInMetadata(result->setDesc), (char **) texts));
}

/* A default made in PostgreSQL's spelling: a Teradata literal where there is one. */
static const char *
derive_default(Relation relation, AttrNumber column, const TdType *type)
{
	Node *stored = build_column_default(relation, column);
	Const *constant = (Const *) (stored ? strip_implicit_coercions(stored) : NULL);
	Oid output;
	bool varlena;

	if (!stored)
		return NULL;
	if (!IsA(constant, Const))
		return psprintf("DEFAULT %s", deparse_expression(stored, NIL, false, false));
	if (constant->constisnull)
		return "DEFAULT NULL";
	getTypeOutputInfo(constant->consttype, &output, &varlena);

	const char *text = constant->consttype == DATEOID
						   ? JsonEncodeDateTime(NULL, constant->constvalue, DATEOID, NULL)
						   : OidOutputFunctionCall(output, constant->constvalue);

	const char *keyword = type->kind == TD_TYPE_DATE		? "DATE "
						  : type->kind == TD_TYPE_TIME		? "TIME "
						  : type->kind == TD_TYPE_TIMESTAMP ? "TIMESTAMP "
															: "";

	return psprintf("DEFAULT %s%s", keyword,
					td_type_is_number(type) ? text : td_template_quote_string(text));
}

static void
put_columns(ReturnSetInfo *result, Oid relid)
{
	Relation relation = try_relation_open(relid, AccessShareLock);
	int count;

	if (!relation)
		return;

	TdColumnInfo *columns = td_type_columns(relid, &count);
	TdNote **notes = td_note_read_columns(relid, count);

	for (int number = 1; number <= count; number++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), number - 1);
		Entry entry = {.place = number,
					   .name = td_note_full_name(notes[number], NameStr(attribute->attname)),
					   .type = columns[number - 1].type,
					   .nullable = !attribute->attnotnull,
					   .default_text = td_note_get(notes[number], "default"),
					   .compress = td_note_get(notes[number], "compress"),
					   .storage = td_note_get(notes[number], "storage"),
					   .comment = GetComment(relid, RelationRelationId, number)};

		if (attribute->attisdropped)
			continue;
		if (!entry.default_text && attribute->atthasdef && !attribute->attgenerated)
			entry.default_text = derive_default(relation, attribute->attnum, &entry.type);
		put_entry(result, &entry);
	}
	relation_close(relation, AccessShareLock);
}

static void
put_parameters(ReturnSetInfo *result, const TdObject *routine)
{
	TdNote *note = td_note_read(ProcedureRelationId, routine->oid, 0);
	ListCell *cell;

	foreach(cell, td_routine_parameters(routine))
	{
		const TdParameter *parameter = lfirst(cell);
		const TdColumnDef *column = parameter->column;
		TdNote *attributes = td_note_create();

		td_column_note(attributes, column);

		Entry entry = {.place = foreach_current_index(cell) + 1,
					   .name = td_note_full_name(attributes, column->name),
					   .type = column->type,
					   .nullable = column->nullable != TD_NO,
					   .default_text = td_note_get(attributes, "default"),
					   .mode = !parameter->out ? "I"
							   : parameter->in ? "B"
											   : "O",
					   .comment = td_note_get(note, psprintf("comment %s", column->name))};

		put_entry(result, &entry);
	}
}

static bool
is_visible(const TdObject *object)
{
	Oid user = GetUserId();

	if (!OidIsValid(object->oid))
		return false;
	if (has_privs_of_role(user, object->owner) ||
		has_privs_of_role(user, td_lookup_database_owner(object->schema)))
		return true;
	if (!DatumGetBool(DirectFunctionCall2(has_schema_privilege_id, ObjectIdGetDatum(object->schema),
										  CStringGetTextDatum("USAGE"))))
		return false;
	if (object->catalog == RelationRelationId
			? pg_class_aclmask(object->oid, user, ACL_ALL_RIGHTS_RELATION, ACLMASK_ANY) != 0 ||
				  pg_attribute_aclcheck_all(object->oid, user, ACL_ALL_RIGHTS_COLUMN,
											ACLMASK_ANY) == ACLCHECK_OK
			: DatumGetBool(DirectFunctionCall2(has_function_privilege_id,
											   ObjectIdGetDatum(object->oid),
											   CStringGetTextDatum("EXECUTE"))))
		return true;
	return td_rights_held_on(object, NULL);
}

static TdObject
object_argument(FunctionCallInfo fcinfo)
{
	return td_lookup_by_oid(PG_GETARG_OID(0) == RelationRelationId ? RelationRelationId
																   : ProcedureRelationId,
							PG_GETARG_OID(1));
}

PG_FUNCTION_INFO_V1(td_dictionary_columns);

/* (catalog, object) */
Datum
td_dictionary_columns(PG_FUNCTION_ARGS)
{
	TdObject object = object_argument(fcinfo);

	InitMaterializedSRF(fcinfo, 0);
	if (is_visible(&object) && object.catalog == RelationRelationId)
		put_columns((ReturnSetInfo *) fcinfo->resultinfo, object.oid);
	else if (is_visible(&object))
		put_parameters((ReturnSetInfo *) fcinfo->resultinfo, &object);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(td_dictionary_is_visible);

/* (catalog, object).  For a schema: whether the user holds a right on the database itself. */
Datum
td_dictionary_is_visible(PG_FUNCTION_ARGS)
{
	Oid schema = PG_GETARG_OID(1);

	if (PG_GETARG_OID(0) == NamespaceRelationId)
		PG_RETURN_BOOL(
			has_privs_of_role(GetUserId(), td_lookup_database_owner(schema)) ||
			td_rights_held(td_note_read(NamespaceRelationId, schema, 0), schema, NULL, false));

	TdObject object = object_argument(fcinfo);

	PG_RETURN_BOOL(is_visible(&object));
}
