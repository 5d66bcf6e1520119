/*
 * Finds what the body of a function may name, for which core records no dependencies.  The body is
 * in any language, so each word of it counts, in comments and strings too.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "parser/scansup.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "src/dispatch/mirror.h"

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define BLANKS " \t\r\n"
#define PATH_SETTING "search_path="

typedef struct Mention
{
	const char *name;
	const List *schemas; /* in which it may lie */
	bool may_be_call;
	bool may_be_table; /* as in %TYPE and %ROWTYPE */
} Mention;

static size_t
word_length(const char *text)
{
	size_t length = 0;

	while (IS_HIGHBIT_SET(text[length]) || (text[length] && strchr(WORD_LETTERS, text[length])))
		length++;
	return length;
}

/* Returns the name at the cursor, or NULL, and moves past it and the blanks after it. */
static char *
read_name(const char **cursor)
{
	const char *start = *cursor;
	bool quoted = *start == '"';
	size_t length = quoted ? strcspn(++start, "\"") : word_length(start);

	*cursor = start + length + (quoted && start[length] != '\0');
	*cursor += strspn(*cursor, BLANKS);
	if (length == 0)
		return NULL;
	return quoted ? pnstrdup(start, Min(length, NAMEDATALEN - 1))
				  : downcase_truncate_identifier(start, (int) length, false);
}

static bool
public_may(PGFunction has_privilege, Oid object, const char *privilege)
{
	NameData role;

	namestrcpy(&role, "public");
	return DatumGetBool(DirectFunctionCall3(has_privilege, NameGetDatum(&role),
											ObjectIdGetDatum(object),
											CStringGetTextDatum(privilege)));
}

/*
 * Anyone's code can call a mirror.  That gives it no power if the language is trusted, since a
 * mirror runs as its caller.
 */
static bool
is_safe_for_anyone(const FormData_pg_proc *function)
{
	HeapTuple language = SearchSysCacheCopy1(LANGOID, ObjectIdGetDatum(function->prolang));

	return ((Form_pg_language) GETSTRUCT(language))->lanpltrusted ||
		   (public_may(has_function_privilege_name_id, function->oid, "execute") &&
			public_may(has_schema_privilege_name_id, function->pronamespace, "usage"));
}

/* Any mention of an extension's function counts, as it may mean a dictionary of that name. */
static void
need_functions(const Mention *mention, TdMirrorNeeds *needs)
{
	CatCList *functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(mention->name));

	for (int i = 0; i < functions->n_members; i++)
	{
		Form_pg_proc form = (Form_pg_proc) GETSTRUCT(&functions->members[i]->tuple);

		if (!list_member_oid(mention->schemas, form->pronamespace))
			continue;
		if (td_mirror_comes_with_extension(ProcedureRelationId, form->oid) ||
			(mention->may_be_call && form->prokind == PROKIND_FUNCTION && is_safe_for_anyone(form)))
			td_mirror_need(needs, ProcedureRelationId, form->oid);
	}
	ReleaseSysCacheList(functions);
}

static void
need_mentioned(const Mention *mention, TdMirrorNeeds *needs)
{
	Datum name = CStringGetDatum(mention->name);
	ListCell *cell;

	need_functions(mention, needs);
	foreach(cell, mention->schemas)
	{
		Datum schema = ObjectIdGetDatum(lfirst_oid(cell));
		Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, name, schema);
		Oid relid = get_typ_typrelid(type);

		if (!OidIsValid(relid) || mention->may_be_table ||
			get_rel_relkind(relid) == RELKIND_COMPOSITE_TYPE)
			td_mirror_need(needs, TypeRelationId, type);
		td_mirror_need(needs, CollationRelationId,
					   GetSysCacheOid3(COLLNAMEENCNSP, Anum_pg_collation_oid, name,
									   Int32GetDatum(-1), schema));
	}
}

static bool
takes_type(const char *rest)
{
	if (*rest == '.')
	{
		rest++;
		(void) read_name(&rest);
	}
	return pg_strncasecmp(rest, "%type", strlen("%type")) == 0 ||
		   pg_strncasecmp(rest, "%rowtype", strlen("%rowtype")) == 0;
}

/* A name after a dot may call a function of the row before it. */
static void
need_at(const char *cursor, bool after_dot, const List *path, TdMirrorNeeds *needs)
{
	const char *name = read_name(&cursor);

	if (name == NULL)
		return;
	need_mentioned(&(Mention){name, path, after_dot || *cursor == '(', takes_type(cursor)}, needs);

	Oid schema = *cursor == '.' ? get_namespace_oid(name, true) : InvalidOid;

	if (!OidIsValid(schema))
		return;
	cursor += 1 + strspn(cursor + 1, BLANKS);
	name = read_name(&cursor);
	if (name != NULL)
		need_mentioned(&(Mention){name, list_make1_oid(schema), *cursor == '(', takes_type(cursor)},
					   needs);
}

/* The function's SET search_path, or NULL. */
static char *
own_path(HeapTuple function)
{
	bool isnull;
	Datum stored = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proconfig, &isnull);
	Datum *settings;
	int count = 0;

	if (!isnull)
		deconstruct_array(DatumGetArrayTypeP(stored), TEXTOID, -1, false, TYPALIGN_INT, &settings,
						  NULL, &count);
	for (int i = 0; i < count; i++)
	{
		char *setting = TextDatumGetCString(settings[i]);

		if (strncmp(setting, PATH_SETTING, strlen(PATH_SETTING)) == 0)
			return setting + strlen(PATH_SETTING);
	}
	return NULL;
}

/* Without one of its own: the function's schema, those of its arguments' types, and public. */
static char *
assumed_path(const FormData_pg_proc *function)
{
	StringInfo path = makeStringInfo();

	appendStringInfoString(path, quote_identifier(get_namespace_name(function->pronamespace)));
	for (int i = 0; i < function->pronargs; i++)
	{
		Oid type = getBaseType(function->proargtypes.values[i]);
		Oid schema = GetSysCacheOid1(TYPEOID, Anum_pg_type_typnamespace, ObjectIdGetDatum(type));

		if (type >= FirstNormalObjectId)
			appendStringInfo(path, ", %s", quote_identifier(get_namespace_name(schema)));
	}
	appendStringInfoString(path, ", public, pg_temp");
	return path->data;
}

static List *
schemas_of(const char *path)
{
	List *names;
	List *schemas = NIL;
	ListCell *cell;

	(void) SplitIdentifierString(pstrdup(path), ',', &names);
	foreach(cell, names)
		schemas = list_append_unique_oid(schemas, get_namespace_oid(lfirst(cell), true));
	return list_delete_oid(schemas, InvalidOid);
}

const char *
td_mirror_need_body(HeapTuple function, const char *definition, TdMirrorNeeds *needs)
{
	const char *own = own_path(function);
	const char *path = own ? own : assumed_path((Form_pg_proc) GETSTRUCT(function));
	const List *schemas = schemas_of(path);

	/* Up to its arguments, the definition names only the function itself. */
	for (const char *next = strchr(definition, '('); *next != '\0';
		 next += Max(word_length(next), 1))
		if (*next == '"' || word_length(next) > 0)
			need_at(next, next[-1] == '.', schemas, needs);
	return own ? "" : path;
}
