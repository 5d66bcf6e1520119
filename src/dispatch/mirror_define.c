/*
 * Makes, changes and drops a node's mirrors.  mirror_describe.c has the format.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "commands/typecmds.h"
#include "libpq/pqformat.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "src/catalog/portable.h"
#include "src/catalog/twin.h"
#include "src/bynet/service.h"
#include "src/dispatch/shard_columns.h"
#include "src/dispatch/shard_define.h"
#include "src/dispatch/shard_text.h"

#define RUN(...) td_sharddefine_run(psprintf(__VA_ARGS__))

typedef struct Mirror
{
	ObjectAddress address; /* without an object if the node has none yet */
	char *schema;
	char *name;
} Mirror;

static const Oid classes[] = {ProcedureRelationId, TypeRelationId, CollationRelationId,
							  ExtensionRelationId, NamespaceRelationId};

static const char *
full_name(const Mirror *mirror)
{
	return quote_qualified_identifier(mirror->schema, mirror->name);
}

static bool
exists(const ObjectAddress *address)
{
	return OidIsValid(address->objectId) && getObjectIdentity(address, true) != NULL;
}

static Mirror
get_mirror(StringInfo message, Oid class, Oid object)
{
	Mirror mirror = {{class, object}};

	mirror.schema = td_shardtext_get_name(message);
	mirror.name = td_shardtext_get_name(message);
	return mirror;
}

static Datum
attribute_of(const ObjectAddress *address, AttrNumber column)
{
	Relation catalog = table_open(address->classId, AccessShareLock);
	HeapTuple tuple = get_catalog_object_by_oid(catalog, get_object_attnum_oid(address->classId),
												address->objectId);
	bool isnull;
	Datum value = heap_getattr(tuple, column, RelationGetDescr(catalog), &isnull);

	table_close(catalog, AccessShareLock);
	return value;
}

/* Gives an object that the node has the schema and name of its original. */
static void
follow_name(const Mirror *mirror, const char *kind)
{
	const ObjectAddress *address = &mirror->address;
	AttrNumber schema = get_object_attnum_namespace(address->classId);
	AttrNumber name = get_object_attnum_name(address->classId);

	if (!OidIsValid(address->objectId))
		return;
	if (schema != InvalidAttrNumber &&
		DatumGetObjectId(attribute_of(address, schema)) != get_namespace_oid(mirror->schema, false))
		RUN("ALTER %s %s SET SCHEMA %s", kind, getObjectIdentity(address, false),
			quote_identifier(mirror->schema));
	if (strcmp(DatumGetCString(attribute_of(address, name)), mirror->name) != 0)
		RUN("ALTER %s %s RENAME TO %s", kind, getObjectIdentity(address, false),
			quote_identifier(mirror->name));
}

/* The bodies of functions look names up in it. */
static Oid
define_schema(const Mirror *mirror)
{
	follow_name(mirror, "SCHEMA");
	if (!OidIsValid(get_namespace_oid(mirror->name, true)))
	{
		RUN("CREATE SCHEMA %s", quote_identifier(mirror->name));
		RUN("GRANT USAGE ON SCHEMA %s TO PUBLIC", quote_identifier(mirror->name));
	}
	return get_namespace_oid(mirror->name, false);
}

static Oid
define_extension(Mirror *mirror, StringInfo message)
{
	const char *name = quote_identifier(mirror->name);
	const char *version = td_service_get_string(message);

	mirror->address.objectId = get_extension_oid(mirror->name, true);
	if (!OidIsValid(mirror->address.objectId))
	{
		RUN("CREATE EXTENSION %s SCHEMA %s VERSION %s", name, quote_identifier(mirror->schema),
			quote_literal_cstr(version));
		return get_extension_oid(mirror->name, false);
	}
	if (DatumGetObjectId(attribute_of(&mirror->address, Anum_pg_extension_extnamespace)) !=
		get_namespace_oid(mirror->schema, false))
		RUN("ALTER EXTENSION %s SET SCHEMA %s", name, quote_identifier(mirror->schema));
	if (strcmp(TextDatumGetCString(attribute_of(&mirror->address, Anum_pg_extension_extversion)),
			   version) != 0)
		RUN("ALTER EXTENSION %s UPDATE TO %s", name, quote_literal_cstr(version));
	return mirror->address.objectId;
}

/* The row is copied, since what CREATE COLLATION takes differs with each version and provider. */
static Oid
define_collation(Mirror *mirror, StringInfo message)
{
	Relation catalog = table_open(CollationRelationId, RowExclusiveLock);
	TupleDesc desc = RelationGetDescr(catalog);
	ObjectAddress schema = {NamespaceRelationId, get_namespace_oid(mirror->schema, false)};
	Datum values[Natts_pg_collation];
	bool nulls[Natts_pg_collation];

	td_portable_get_row(message, td_portable_row(desc), values, nulls);
	for (int i = 0; i < desc->natts; i++)
		if (nulls[i] && TupleDescAttr(desc, i)->attnotnull)
			td_portable_reject("A collation is incomplete.");
	follow_name(mirror, "COLLATION");
	mirror->address.objectId =
		get_collation_oid(list_make2(makeString(mirror->schema), makeString(mirror->name)), true);
	if (OidIsValid(mirror->address.objectId))
		RUN("ALTER COLLATION %s REFRESH VERSION", full_name(mirror));
	else
	{
		mirror->address.objectId =
			GetNewOidWithIndex(catalog, CollationOidIndexId, Anum_pg_collation_oid);
		values[Anum_pg_collation_oid - 1] = ObjectIdGetDatum(mirror->address.objectId);
		values[Anum_pg_collation_collnamespace - 1] = ObjectIdGetDatum(schema.objectId);
		values[Anum_pg_collation_collowner - 1] = ObjectIdGetDatum(BOOTSTRAP_SUPERUSERID);
		CatalogTupleInsert(catalog, heap_form_tuple(desc, values, nulls));
		recordDependencyOn(&mirror->address, &schema, DEPENDENCY_NORMAL);
	}
	table_close(catalog, NoLock);
	return mirror->address.objectId;
}

static Oid
define_function(Mirror *mirror, StringInfo message)
{
	follow_name(mirror, "FUNCTION");
	td_sharddefine_run(td_service_get_string(message));

	const char *path = td_service_get_string(message);

	mirror->address.objectId = td_portable_get_function(message);
	RUN("ALTER FUNCTION %s SECURITY INVOKER%s%s", getObjectIdentity(&mirror->address, false),
		path[0] ? " SET search_path = " : "", path);
	return mirror->address.objectId;
}

/* The labels get the PE's OIDs, which need be unique only among the labels of this database. */
static void
match_labels(Oid type, StringInfo message)
{
	Relation catalog = table_open(EnumRelationId, RowExclusiveLock);

	EnumValuesDelete(type);
	CommandCounterIncrement();
	for (uint32 count = pq_getmsgint(message, 4); count > 0; count--)
	{
		Datum values[Natts_pg_enum];
		bool nulls[Natts_pg_enum] = {0};
		NameData label;

		values[Anum_pg_enum_oid - 1] = ObjectIdGetDatum(pq_getmsgint(message, 4));
		values[Anum_pg_enum_enumtypid - 1] = ObjectIdGetDatum(type);
		values[Anum_pg_enum_enumsortorder - 1] = Float4GetDatum(pq_getmsgfloat4(message));
		namestrcpy(&label, td_service_get_string(message));
		values[Anum_pg_enum_enumlabel - 1] = NameGetDatum(&label);
		CatalogTupleInsert(catalog, heap_form_tuple(RelationGetDescr(catalog), values, nulls));
	}
	table_close(catalog, NoLock);
}

static Oid
type_named(const Mirror *mirror)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(mirror->name),
						   ObjectIdGetDatum(get_namespace_oid(mirror->schema, false)));
}

static void
define_range(const Mirror *mirror, StringInfo message)
{
	const char *attributes = td_service_get_string(message);
	Mirror multirange =
		get_mirror(message, TypeRelationId, get_range_multirange(mirror->address.objectId));

	follow_name(&multirange, "TYPE");
	if (!OidIsValid(mirror->address.objectId))
		RUN("CREATE TYPE %s AS RANGE (%s, multirange_type_name = %s)", full_name(mirror),
			attributes, full_name(&multirange));
}

static void
define_composite(const Mirror *mirror, StringInfo message)
{
	TdColumns *columns = td_columns_get(message);

	if (!OidIsValid(mirror->address.objectId))
		DefineCompositeType(makeRangeVar(mirror->schema, mirror->name, -1),
							td_columns_definitions(columns));
	CommandCounterIncrement();
	td_columns_match(get_typ_typrelid(type_named(mirror)), columns);
}

static Oid
define_type(const Mirror *mirror, StringInfo message)
{
	const char *base;

	follow_name(mirror, "TYPE");
	switch (pq_getmsgbyte(message))
	{
		case TYPTYPE_ENUM:
			if (!type_is_enum(type_named(mirror)))
				RUN("CREATE TYPE %s AS ENUM ()", full_name(mirror));
			match_labels(type_named(mirror), message);
			break;
		case TYPTYPE_COMPOSITE:
			define_composite(mirror, message);
			break;
		case TYPTYPE_DOMAIN:
			base = td_service_get_string(message);
			if (!OidIsValid(mirror->address.objectId))
				RUN("CREATE DOMAIN %s AS %s", full_name(mirror), base);
			break;
		case TYPTYPE_RANGE:
			define_range(mirror, message);
			break;
		default:
			td_portable_reject("It has a type of an unknown kind.");
	}
	return type_named(mirror);
}

static Oid
define(Mirror *mirror, StringInfo message)
{
	switch (mirror->address.classId)
	{
		case NamespaceRelationId:
			return define_schema(mirror);
		case ExtensionRelationId:
			return define_extension(mirror, message);
		case CollationRelationId:
			return define_collation(mirror, message);
		case ProcedureRelationId:
			return define_function(mirror, message);
		default:
			return define_type(mirror, message);
	}
}

static TdTwinKey
get_key(StringInfo request)
{
	TdTwinKey key = {.class = pq_getmsgint(request, 4)};

	key.origin = pq_getmsgint(request, 4);
	for (int i = 0; i < lengthof(classes); i++)
		if (key.class == classes[i])
			return key;
	td_portable_reject("It has an object of an unknown kind.");
}

void
td_mirror_serve_define(StringInfo request, StringInfo reply)
{
	int settings = td_shardtext_fix_settings();

	while (request->cursor < request->len)
	{
		TdTwinKey key = get_key(request);
		bool changed = pq_getmsgbyte(request) != 0;
		StringInfoData body = {.len = (int) pq_getmsgint(request, 4)};

		body.data = (char *) pq_getmsgbytes(request, body.len);

		Mirror mirror = get_mirror(&body, key.class, td_twin_find(key));

		if (!exists(&mirror.address))
			mirror.address.objectId = InvalidOid;
		else if (!changed)
			continue;
		td_twin_set(key, define(&mirror, &body));
		pq_getmsgend(&body);
	}
	AtEOXact_GUC(true, settings);
}

/* An earlier one may have taken the mirror along, as it took the original. */
static void
drop_mirror(TdTwinKey key)
{
	ObjectAddress address = {key.class, td_twin_find(key)};

	if (exists(&address) && !td_mirror_comes_with_extension(key.class, address.objectId))
		performDeletion(&address, DROP_CASCADE,
						PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY);
	td_twin_set(key, InvalidOid);
}

void
td_mirror_serve_drop(StringInfo request, StringInfo reply)
{
	while (request->cursor < request->len)
		drop_mirror(get_key(request));
}

/*
 * Schemas stay: one may still hold a mirror that has left it on the PE, and a new one of that name
 * takes it over.
 */
void
td_mirror_serve_keep(StringInfo request, StringInfo reply)
{
	ObjectAddresses *kept = new_object_addresses();
	ListCell *cell;

	while (request->cursor < request->len)
	{
		TdTwinKey key = get_key(request);

		add_exact_object_address(&(ObjectAddress){key.class, (Oid) key.origin}, kept);
	}
	for (int i = 0; i < lengthof(classes); i++)
		foreach(cell, td_twin_list(classes[i], InvalidOid))
		{
			TdTwinKey key = ((const TdTwin *) lfirst(cell))->key;

			if (object_address_present(&(ObjectAddress){key.class, (Oid) key.origin}, kept))
				continue;
			if (key.class == NamespaceRelationId)
				td_twin_set(key, InvalidOid);
			else
				drop_mirror(key);
		}
}

void
td_mirror_serve_forget(StringInfo request, StringInfo reply)
{
	while (request->cursor < request->len)
		td_twin_set(get_key(request), InvalidOid);
}
