/*
 * Finds the OIDs of Teradata's character types and of BYTEINT in the current database.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "src/types/strings.h"

#define KIND_COUNT (TD_STRING_CHAR_CS + 1)

static const char *const type_names[KIND_COUNT] = {
	[TD_STRING_VARCHAR_CI] = "varchar_ci",
	[TD_STRING_CHAR_CI] = "char_ci",
	[TD_STRING_VARCHAR_CS] = "varchar_cs",
	[TD_STRING_CHAR_CS] = "char_cs",
};

static struct
{
	bool valid;
	Oid types[KIND_COUNT];
	Oid arrays[KIND_COUNT];
	Oid byteint;
} cache;

static void
forget_types(Datum arg, int cache_id, uint32 hash)
{
	cache.valid = false;
}

static Oid
find_type(Oid schema, const char *name)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
						   ObjectIdGetDatum(schema));
}

static void
load_types(void)
{
	if (likely(cache.valid))
		return;

	Oid schema = get_namespace_oid("tdext", true);

	for (int kind = TD_STRING_VARCHAR_CI; kind < KIND_COUNT; kind++)
	{
		Oid type = find_type(schema, type_names[kind]);

		/* Without the extension anyone may use these names, but not for a base type. */
		if (OidIsValid(type) && get_typtype(type) != TYPTYPE_BASE)
			type = InvalidOid;
		cache.types[kind] = type;
		cache.arrays[kind] = OidIsValid(type) ? get_array_type(type) : InvalidOid;
	}
	cache.byteint =
		OidIsValid(cache.types[TD_STRING_VARCHAR_CI]) ? find_type(schema, "byteint") : InvalidOid;
	cache.valid = true;
}

TdStringKind
td_string_kind(Oid type)
{
	if (type < FirstNormalObjectId)
		return TD_STRING_NONE;
	load_types();
	for (int kind = TD_STRING_VARCHAR_CI; kind < KIND_COUNT; kind++)
		if (cache.types[kind] == type)
			return kind;
	return TD_STRING_NONE;
}

Oid
td_string_type(TdStringKind kind)
{
	load_types();
	return cache.types[kind];
}

Oid
td_byteint_type(void)
{
	load_types();
	return cache.byteint;
}

Oid
td_string_core_type(Oid type)
{
	if (type < FirstNormalObjectId)
		return type;
	load_types();
	for (int kind = TD_STRING_VARCHAR_CI; kind < KIND_COUNT; kind++)
	{
		if (cache.types[kind] == type)
			return td_string_kind_pads(kind) ? BPCHAROID : VARCHAROID;
		if (cache.arrays[kind] == type)
			return td_string_kind_pads(kind) ? BPCHARARRAYOID : VARCHARARRAYOID;
	}
	return type;
}

void
td_string_init(void)
{
	CacheRegisterSyscacheCallback(TYPEOID, forget_types, (Datum) 0);
}
