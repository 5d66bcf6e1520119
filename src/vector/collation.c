/*
 * Collations that allow shortcuts.
 */
#include "postgres.h"

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/syscache.h"

#include "src/compat/expression.h"
#include "src/vector/collation.h"

/* From release 2.35 on, glibc defines its C.UTF-8 to sort by code point. */
static bool
c_utf8_is_bytewise(void)
{
#ifdef __GLIBC__
	return strverscmp(gnu_get_libc_version(), "2.35") >= 0;
#else
	return false;
#endif
}

static bool
is_libc_c_utf8(Oid collation)
{
	bool is_default = collation == DEFAULT_COLLATION_OID;
	int cache = is_default ? DATABASEOID : COLLOID;
	HeapTuple tuple =
		SearchSysCache1(cache, ObjectIdGetDatum(is_default ? MyDatabaseId : collation));
	bool found = false;
	bool is_null;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for collation %u", collation);

	int provider = is_default ? ((Form_pg_database) GETSTRUCT(tuple))->datlocprovider
							  : ((Form_pg_collation) GETSTRUCT(tuple))->collprovider;
	Datum locale = SysCacheGetAttr(
		cache, tuple, is_default ? Anum_pg_database_datcollate : Anum_pg_collation_collcollate,
		&is_null);

	if (provider == COLLPROVIDER_LIBC && !is_null)
	{
		const char *name = TextDatumGetCString(locale);

		found = pg_strcasecmp(name, "C.UTF-8") == 0 || pg_strcasecmp(name, "C.utf8") == 0;
	}
	ReleaseSysCache(tuple);
	return found;
}

bool
td_collation_is_bytewise(Oid collation)
{
	return td_compat_collation_is_c(collation) ||
		   (c_utf8_is_bytewise() && is_libc_c_utf8(collation));
}

bool
td_collation_cases_ascii(Oid collation)
{
	static const char lower[] = "abcdefghijklmnopqrstuvwxyz";
	static const char upper[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

	return strcmp(str_toupper(lower, strlen(lower), collation), upper) == 0 &&
		   strcmp(str_tolower(upper, strlen(upper), collation), lower) == 0;
}
