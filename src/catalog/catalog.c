/*
 * Finds the extension's own objects.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "src/catalog/catalog.h"
#include "src/catalog/map.h"
#include "src/catalog/table.h"

static bool am_known;
static Oid am_oid;

static void
forget_am(Datum argument, int cache, uint32 hash)
{
	am_known = false;
}

void
td_catalog_init(void)
{
	CacheRegisterSyscacheCallback(AMOID, forget_am, 0);
	td_map_init();
	td_table_init();
}

Oid
td_catalog_am(void)
{
	if (!am_known)
	{
		am_oid = get_am_oid("tdext", true);
		am_known = true;
	}
	return am_oid;
}

bool
td_catalog_present(void)
{
	if (!OidIsValid(td_catalog_am()))
		return false;
	return !creating_extension || CurrentExtensionObject != get_extension_oid("tdext", true);
}

bool
td_catalog_is_tdext_oid(Oid relid)
{
	HeapTuple tuple;
	Form_pg_class form;
	bool found;

	if (relid < FirstNormalObjectId || !OidIsValid(td_catalog_am()))
		return false;
	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_class) GETSTRUCT(tuple);
	found = form->relam == td_catalog_am() && RELKIND_HAS_STORAGE(form->relkind);
	ReleaseSysCache(tuple);
	return found;
}

Oid
td_catalog_function(const char *name, int nargs)
{
	Oid schema = get_namespace_oid("tdext", false);
	CatCList *candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid found = InvalidOid;

	for (int i = 0; i < candidates->n_members; i++)
	{
		Form_pg_proc form = (Form_pg_proc) GETSTRUCT(&candidates->members[i]->tuple);

		if (form->pronamespace == schema && form->pronargs == nargs)
			found = form->oid;
	}
	ReleaseSysCacheList(candidates);
	if (!OidIsValid(found))
		elog(ERROR, "function tdext.%s with %d arguments is missing", name, nargs);
	return found;
}

bool
td_catalog_is_function(Oid function, const char *name)
{
	HeapTuple tuple;
	Form_pg_proc form;
	bool found;

	if (function < FirstNormalObjectId)
		return false;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	found = strcmp(NameStr(form->proname), name) == 0 &&
			form->pronamespace == get_namespace_oid("tdext", true);
	ReleaseSysCache(tuple);
	return found;
}
