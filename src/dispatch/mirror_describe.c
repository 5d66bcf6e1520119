/*
 * Describes the objects that nodes mirror.
 *
 * A description is the object's schema and name, and then:
 *   schema     nothing
 *   extension  its version
 *   collation  its row of the catalog
 *   function   the statement that defines it, its search path, and a reference to it
 *   type       its kind, and its labels, its columns, or the end of the statement that defines it
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_range.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "libpq/pqformat.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "src/catalog/map.h"
#include "src/catalog/portable.h"
#include "src/catalog/shard.h"
#include "src/bynet/service.h"
#include "src/dispatch/mirror.h"
#include "src/dispatch/shard_columns.h"

static void refuse(Oid class, Oid object, const char *reason) __attribute__((noreturn));

static void
refuse(Oid class, Oid object, const char *reason)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("a distributed table cannot use %s",
						   getObjectDescription(&(ObjectAddress){class, object}, false)),
					errdetail_internal("%s", reason),
					errhint("A table on map %s stays on this instance.", TD_LOCAL_MAP)));
}

static void
put_name(StringInfo message, Oid schema, const NameData *name, TdMirrorNeeds *needs)
{
	td_mirror_need(needs, NamespaceRelationId, schema);
	td_service_put_string(message, get_namespace_name(schema));
	td_service_put_string(message, NameStr(*name));
}

static void
put_schema(StringInfo message, Oid schema)
{
	if (isAnyTempNamespace(schema))
		refuse(NamespaceRelationId, schema, "Nodes cannot have temporary objects.");
	if (strncmp(get_namespace_name(schema), TD_SHARD_SCHEMA_PREFIX,
				strlen(TD_SHARD_SCHEMA_PREFIX)) == 0)
		refuse(NamespaceRelationId, schema, "Nodes keep such names for their shards.");
	td_service_put_string(message, get_namespace_name(schema));
	td_service_put_string(message, get_namespace_name(schema));
}

static void
need_required_extensions(Oid extension, TdMirrorNeeds *needs)
{
	Relation depend = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
				ExtensionRelationId);
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ, extension);

	SysScanDesc scan = systable_beginscan(depend, DependDependerIndexId, true, NULL, 2, keys);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != NULL;)
		if (((Form_pg_depend) GETSTRUCT(tuple))->refclassid == ExtensionRelationId)
			td_mirror_need(needs, ExtensionRelationId,
						   ((Form_pg_depend) GETSTRUCT(tuple))->refobjid);
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
}

static void
put_extension(StringInfo message, Relation catalog, HeapTuple tuple, TdMirrorNeeds *needs)
{
	Form_pg_extension form = (Form_pg_extension) GETSTRUCT(tuple);
	bool isnull;
	Datum version =
		heap_getattr(tuple, Anum_pg_extension_extversion, RelationGetDescr(catalog), &isnull);

	put_name(message, form->extnamespace, &form->extname, needs);
	td_service_put_string(message, TextDatumGetCString(version));
	need_required_extensions(form->oid, needs);
}

static void
put_collation(StringInfo message, Relation catalog, HeapTuple tuple, TdMirrorNeeds *needs)
{
	Form_pg_collation form = (Form_pg_collation) GETSTRUCT(tuple);
	Datum values[Natts_pg_collation];
	bool nulls[Natts_pg_collation];

	put_name(message, form->collnamespace, &form->collname, needs);
	heap_deform_tuple(tuple, RelationGetDescr(catalog), values, nulls);
	values[Anum_pg_collation_collowner - 1] = ObjectIdGetDatum(InvalidOid);
	td_portable_put_row(message, td_portable_row(RelationGetDescr(catalog)), values, nulls);
}

static void
put_function(StringInfo message, HeapTuple tuple, TdMirrorNeeds *needs)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	char *source = TextDatumGetCString(DirectFunctionCall1(pg_get_functiondef, form->oid));
	char **names;
	char *modes;
	Oid *types;
	int count = get_func_arg_info(tuple, &types, &names, &modes);

	for (int i = 0; i < count; i++)
		td_mirror_need(needs, TypeRelationId, types[i]);
	td_mirror_need(needs, TypeRelationId, form->prorettype);
	td_mirror_need(needs, LanguageRelationId, form->prolang);
	put_name(message, form->pronamespace, &form->proname, needs);
	td_service_put_string(message, source);
	td_service_put_string(message, td_mirror_need_body(tuple, source, needs));
	td_portable_put_function(message, form->oid);
}

static void
put_labels(StringInfo message, Oid type)
{
	CatCList *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));

	pq_sendint32(message, labels->n_members);
	for (int i = 0; i < labels->n_members; i++)
	{
		Form_pg_enum label = (Form_pg_enum) GETSTRUCT(&labels->members[i]->tuple);

		pq_sendint32(message, label->oid);
		pq_sendfloat4(message, label->enumsortorder);
		td_service_put_string(message, NameStr(label->enumlabel));
	}
	ReleaseSysCacheList(labels);
}

static char *
type_text(Oid type, int32 modifier, TdMirrorNeeds *needs)
{
	td_mirror_need(needs, TypeRelationId, type);
	return format_type_with_typemod(type, modifier);
}

static char *
collation_text(const char *prefix, Oid collation, TdMirrorNeeds *needs)
{
	td_mirror_need(needs, CollationRelationId, collation);
	return OidIsValid(collation) ? psprintf("%s %s", prefix, generate_collation_name(collation))
								 : "";
}

/* The difference function only helps GiST to split pages, so the mirror does without. */
static void
put_range(StringInfo message, Oid type, TdMirrorNeeds *needs)
{
	HeapTuple tuple = SearchSysCache1(RANGETYPE, ObjectIdGetDatum(type));
	FormData_pg_range range = *(Form_pg_range) GETSTRUCT(tuple);
	ObjectAddress class = {OperatorClassRelationId, range.rngsubopc};
	List *class_name;
	List *arguments;

	ReleaseSysCache(tuple);
	if (OidIsValid(range.rngcanonical))
		refuse(TypeRelationId, type, "A canonical function reaches nodes only in an extension.");
	td_mirror_need(needs, class.classId, class.objectId);
	(void) getObjectIdentityParts(&class, &class_name, &arguments, false);
	td_service_put_string(
		message,
		psprintf("subtype = %s, subtype_opclass = %s%s", type_text(range.rngsubtype, -1, needs),
				 quote_qualified_identifier(lsecond(class_name), lthird(class_name)),
				 collation_text(", collation =", range.rngcollation, needs)));
	tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(range.rngmultitypid));

	Form_pg_type multirange = (Form_pg_type) GETSTRUCT(tuple);

	put_name(message, multirange->typnamespace, &multirange->typname, needs);
	ReleaseSysCache(tuple);
}

static void
put_type(StringInfo message, const FormData_pg_type *type, TdMirrorNeeds *needs)
{
	Relation rel;

	put_name(message, type->typnamespace, &type->typname, needs);
	pq_sendbyte(message, type->typtype);
	switch (type->typtype)
	{
		case TYPTYPE_ENUM:
			put_labels(message, type->oid);
			break;
		case TYPTYPE_COMPOSITE:
			rel = relation_open(type->typrelid, AccessShareLock);
			td_columns_put(message, CreateTupleDescCopy(RelationGetDescr(rel)), needs);
			relation_close(rel, NoLock);
			break;
		case TYPTYPE_DOMAIN:
			td_service_put_string(
				message, psprintf("%s%s", type_text(type->typbasetype, type->typtypmod, needs),
								  collation_text(" COLLATE", type->typcollation, needs)));
			break;
		case TYPTYPE_RANGE:
			put_range(message, type->oid, needs);
			break;
		default:
			refuse(TypeRelationId, type->oid, "A base type reaches nodes only in an extension.");
	}
}

void
td_mirror_describe(StringInfo message, Oid class, Oid object, TdMirrorNeeds *needs)
{
	Relation catalog = table_open(class, AccessShareLock);
	HeapTuple tuple = get_catalog_object_by_oid(catalog, get_object_attnum_oid(class), object);

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("an object that a distributed table needs was dropped")));
	if (class == NamespaceRelationId)
		put_schema(message, object);
	else if (class == ExtensionRelationId)
		put_extension(message, catalog, tuple, needs);
	else if (class == CollationRelationId)
		put_collation(message, catalog, tuple, needs);
	else if (class == ProcedureRelationId)
		put_function(message, tuple, needs);
	else if (class == TypeRelationId)
		put_type(message, (Form_pg_type) GETSTRUCT(tuple), needs);
	else
		refuse(class, object, "Such an object reaches nodes only in an extension.");
	table_close(catalog, AccessShareLock);
}
