/*
 * References to types, collations, functions and operators.
 *
 * Each is an OID.  The OIDs of built-in objects are fixed for a major version; for any other
 * object BY_NAME stands, and its schema, name and argument types follow.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "src/catalog/portable.h"

#define BY_NAME FirstUnpinnedObjectId

/* The name of an array's type is made up, and may differ: its element's type follows. */
#define ARRAY_OF (BY_NAME + 1)

typedef struct QualifiedName
{
	char *schema;
	Oid schema_id; /* InvalidOid if it does not exist */
	char *name;
} QualifiedName;

static void
put_word(StringInfo message, const char *word)
{
	pq_sendbyte(message, strlen(word));
	appendStringInfoString(message, word);
}

static char *
get_word(StringInfo message)
{
	int length = pq_getmsgbyte(message);

	if (length >= NAMEDATALEN)
		td_portable_reject("A name is too long.");
	return pnstrdup(pq_getmsgbytes(message, length), length);
}

void
td_portable_reject(const char *problem)
{
	ereport(ERROR,
			(errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("malformed message from another instance"),
			 errdetail_internal("%s", problem)));
}

/* Writes a built-in object and returns NULL, or returns the catalog's row of any other. */
static HeapTuple
begin_reference(StringInfo message, int cache, Oid object)
{
	pq_sendint32(message, Min(object, BY_NAME));
	if (object < BY_NAME)
		return NULL;

	HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(object));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for object %u", object);
	return tuple;
}

static void
put_name(StringInfo message, Oid schema, const NameData *name)
{
	put_word(message, get_namespace_name(schema));
	put_word(message, NameStr(*name));
}

static QualifiedName
get_name(StringInfo message)
{
	QualifiedName name;

	name.schema = get_word(message);
	name.name = get_word(message);
	name.schema_id = get_namespace_oid(name.schema, true);
	return name;
}

static Oid
built_in(int cache, Oid object)
{
	if (object > BY_NAME ||
		(OidIsValid(object) && !SearchSysCacheExists1(cache, ObjectIdGetDatum(object))))
		td_portable_reject("It names an unknown built-in object.");
	return object;
}

static Oid
found(Oid object, const char *kind, QualifiedName name)
{
	if (!OidIsValid(object))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("%s %s does not exist on this instance", kind,
							   quote_qualified_identifier(name.schema, name.name))));
	return object;
}

void
td_portable_put_type(StringInfo message, Oid type)
{
	if (type >= BY_NAME && OidIsValid(get_element_type(type)))
	{
		pq_sendint32(message, ARRAY_OF);
		type = get_element_type(type);
	}

	HeapTuple tuple = begin_reference(message, TYPEOID, type);

	if (tuple == NULL)
		return;

	Form_pg_type form = (Form_pg_type) GETSTRUCT(tuple);

	put_name(message, form->typnamespace, &form->typname);
	ReleaseSysCache(tuple);
}

static Oid
get_element(StringInfo message, Oid type)
{
	if (type != BY_NAME)
		return built_in(TYPEOID, type);

	QualifiedName name = get_name(message);

	return found(GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name.name),
								 ObjectIdGetDatum(name.schema_id)),
				 "type", name);
}

Oid
td_portable_get_type(StringInfo message)
{
	Oid type = pq_getmsgint(message, 4);

	if (type != ARRAY_OF)
		return get_element(message, type);
	type = get_array_type(get_element(message, pq_getmsgint(message, 4)));
	if (!OidIsValid(type))
		td_portable_reject("It names an array of a type that has none.");
	return type;
}

void
td_portable_put_collation(StringInfo message, Oid collation)
{
	HeapTuple tuple = begin_reference(message, COLLOID, collation);

	if (tuple == NULL)
		return;

	Form_pg_collation form = (Form_pg_collation) GETSTRUCT(tuple);

	put_name(message, form->collnamespace, &form->collname);
	ReleaseSysCache(tuple);
}

static Oid
collation_for(QualifiedName name, int encoding)
{
	return GetSysCacheOid3(COLLNAMEENCNSP, Anum_pg_collation_oid, CStringGetDatum(name.name),
						   Int32GetDatum(encoding), ObjectIdGetDatum(name.schema_id));
}

Oid
td_portable_get_collation(StringInfo message)
{
	Oid collation = pq_getmsgint(message, 4);

	if (collation != BY_NAME)
		return built_in(COLLOID, collation);

	QualifiedName name = get_name(message);

	collation = collation_for(name, GetDatabaseEncoding());
	return found(OidIsValid(collation) ? collation : collation_for(name, -1), "collation", name);
}

void
td_portable_put_function(StringInfo message, Oid function)
{
	HeapTuple tuple = begin_reference(message, PROCOID, function);

	if (tuple == NULL)
		return;

	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);

	put_name(message, form->pronamespace, &form->proname);
	pq_sendbyte(message, form->pronargs);
	for (int i = 0; i < form->pronargs; i++)
		td_portable_put_type(message, form->proargtypes.values[i]);
	ReleaseSysCache(tuple);
}

Oid
td_portable_get_function(StringInfo message)
{
	Oid function = pq_getmsgint(message, 4);
	Oid types[FUNC_MAX_ARGS];

	if (function != BY_NAME)
		return built_in(PROCOID, function);

	QualifiedName name = get_name(message);
	int count = pq_getmsgbyte(message);

	if (count > FUNC_MAX_ARGS)
		td_portable_reject("A function has too many arguments.");
	for (int i = 0; i < count; i++)
		types[i] = td_portable_get_type(message);
	return found(GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name.name),
								 PointerGetDatum(buildoidvector(types, count)),
								 ObjectIdGetDatum(name.schema_id)),
				 "function", name);
}

void
td_portable_put_operator(StringInfo message, Oid operator_id)
{
	HeapTuple tuple = begin_reference(message, OPEROID, operator_id);

	if (tuple == NULL)
		return;

	Form_pg_operator form = (Form_pg_operator) GETSTRUCT(tuple);

	put_name(message, form->oprnamespace, &form->oprname);
	td_portable_put_type(message, form->oprleft);
	td_portable_put_type(message, form->oprright);
	ReleaseSysCache(tuple);
}

Oid
td_portable_get_operator(StringInfo message)
{
	Oid operator_id = pq_getmsgint(message, 4);

	if (operator_id != BY_NAME)
		return built_in(OPEROID, operator_id);

	QualifiedName name = get_name(message);
	Oid left = td_portable_get_type(message);
	Oid right = td_portable_get_type(message);

	return found(GetSysCacheOid4(OPERNAMENSP, Anum_pg_operator_oid, CStringGetDatum(name.name),
								 ObjectIdGetDatum(left), ObjectIdGetDatum(right),
								 ObjectIdGetDatum(name.schema_id)),
				 "operator", name);
}
