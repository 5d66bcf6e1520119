/*
 * Shows the values of a row in an error message, to those who could select them.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "src/catalog/describe.h"

#define MAX_SHOWN_BYTES 64

bool
td_describe_may_read(Oid relid, const List *columns)
{
	ListCell *cell;

	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		return false;
	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
		return true;
	foreach(cell, columns)
		if (lfirst_int(cell) == InvalidAttrNumber ||
			pg_attribute_aclcheck(relid, (AttrNumber) lfirst_int(cell), GetUserId(), ACL_SELECT) !=
				ACLCHECK_OK)
			return false;
	return true;
}

static void
append_value(StringInfo out, Oid type, Datum value)
{
	Oid output;
	bool varlena;
	char *string;
	int shown;

	getTypeOutputInfo(type, &output, &varlena);
	string = OidOutputFunctionCall(output, value);
	shown = pg_mbcliplen(string, (int) strlen(string), MAX_SHOWN_BYTES);
	appendBinaryStringInfo(out, string, shown);
	if (string[shown] != '\0')
		appendStringInfoString(out, "...");
}

char *
td_describe_values(Oid relid, TupleDesc desc, const List *columns, const Datum *values,
				   const bool *nulls)
{
	StringInfo names = makeStringInfo();
	StringInfo shown = makeStringInfo();
	ListCell *cell;

	if (!td_describe_may_read(relid, columns))
		return NULL;
	foreach(cell, columns)
	{
		int index = lfirst_int(cell) - 1;
		Form_pg_attribute column = TupleDescAttr(desc, index);
		const char *separator = foreach_current_index(cell) > 0 ? ", " : "";

		appendStringInfo(names, "%s%s", separator, quote_identifier(NameStr(column->attname)));
		appendStringInfoString(shown, separator);
		if (nulls[index])
			appendStringInfoString(shown, "null");
		else
			append_value(shown, column->atttypid, values[index]);
	}
	return psprintf("(%s)=(%s)", names->data, shown->data);
}
