/*
 * Calls of functions that are not built in: the user's own, and PostgreSQL's.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "parser/parse_func.h"
#include "utils/lsyscache.h"

#include "src/dialect/rewrite/builtins.h"
#include "src/dialect/rewrite/function.h"

/* Functions of Teradata that tdext lacks, and the prefixes of whole families of them. */
static const char *const lacking[] = {"array_*",
									  "as_shred*",
									  "avro*",
									  "bson*",
									  "camset*",
									  "cardinality",
									  "createdataset",
									  "csv",
									  "dataset_*",
									  "datasize",
									  "decamset*",
									  "geojson*",
									  "geom*",
									  "hashbytes",
									  "json*",
									  "lzcomp*",
									  "lzdecomp*",
									  "monitor*",
									  "nos*",
									  "nvp2json",
									  "oadd*",
									  "ocount",
									  "odelete",
									  "read_nos",
									  "regexp_split*",
									  "st_*",
									  "string_cs",
									  "td_*",
									  "transunicode*",
									  "transutf8*",
									  "ts_*",
									  "write_nos",
									  "xml*",
									  "xslt*",
									  "getquerybandpairs",
									  "gettimezonedisplacement",
									  "temporal_*",
									  "top",
									  "bottom",
									  "delta_t",
									  "mad",
									  "percentile"};

static bool
is_lacking(const char *name)
{
	for (size_t i = 0; i < lengthof(lacking); i++)
	{
		size_t length = strcspn(lacking[i], "*");

		if (strncmp(name, lacking[i], length) == 0 &&
			(lacking[i][length] == '*' || name[length] == '\0'))
			return true;
	}
	return false;
}

static List *
name_in(const char *schema, const char *name)
{
	List *names = list_make1(makeString(pstrdup(name)));

	return schema != NULL ? lcons(makeString(pstrdup(schema)), names) : names;
}

static FuncCandidateList
candidates(List *names, int count)
{
	return FuncnameGetCandidates(names, count, NIL, true, true, false, true);
}

/* The qualified or bare name under which some function takes that many arguments. */
static List *
find_name(TdTranslator *translator, const TdExpr *expr)
{
	const char *schemas[] = {translator->default_schema, NULL, "tdext", "syslib"};
	int count = list_length(expr->args);

	if (expr->names != NIL)
	{
		List *names = name_in(llast(expr->names), expr->text);

		if (candidates(names, count) != NULL)
			return names;
	}
	for (size_t i = 0; i < lengthof(schemas); i++)
		if ((expr->names == NIL || strcmp(llast(expr->names), "syslib") == 0) &&
			candidates(name_in(schemas[i], expr->text), count) != NULL)
			return name_in(schemas[i], expr->text);

	if (!td_builtin_exists(expr->text) && is_lacking(expr->text))
		td_translate_unsupported(translator, expr->location, psprintf("function %s", expr->text));
	td_rewrite_error(translator, expr->location, ERRCODE_UNDEFINED_FUNCTION, 5589,
					 "no function \"%s\" takes %d argument%s", expr->text, count,
					 count == 1 ? "" : "s");
}

/* With one function to choose from, the arguments are converted to its types by Teradata's rules.
 */
static void
prepare_arguments(TdTranslator *translator, const TdExpr *expr, List *names, List *args, Oid *types)
{
	FuncCandidateList only = candidates(names, list_length(args));
	ListCell *cell;

	foreach(cell, args)
	{
		int index = foreach_current_index(cell);
		TdValue *arg = lfirst(cell);
		TdType declared = td_type_from_oid(only->next == NULL ? only->args[index] : InvalidOid, -1);

		if (declared.kind != TD_TYPE_UNKNOWN && declared.kind != TD_TYPE_OTHER)
			*arg = td_cast(translator, *arg, declared, TD_CAST_ASSIGN, expr->location);
		else if (arg->literal != NULL && td_type_is_string(&arg->type) &&
				 only->args[index] != ANYOID)
			*arg = (TdValue){.sql = td_name_literal(arg->literal)};
		types[index] = arg->type.kind == TD_TYPE_UNKNOWN ? UNKNOWNOID : td_type_oid(&arg->type);
	}
}

static char *
write_call(TdTranslator *translator, const TdExpr *expr, Oid function, List *args)
{
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, args)
		parts = lappend(parts, unconstify(char *, ((TdValue *) lfirst(cell))->sql));

	const char *frame = expr->window != NULL ? expr->window->frame : NULL;

	return psprintf(
		"%s(%s%s%s)%s",
		td_rewrite_catalog_name(get_namespace_name_or_temp(get_func_namespace(function)),
								get_func_name(function)),
		expr->distinct ? "DISTINCT " : "", td_rewrite_join(parts, ", "),
		td_window_order(translator, expr->order, false),
		expr->window == NULL ? ""
							 : td_window_over(translator, expr, expr->window->order,
											  frame != NULL ? frame : TD_WHOLE_PARTITION, false));
}

TdValue
td_function_from_catalog(TdTranslator *translator, const TdExpr *expr, Oid *function)
{
	int count = list_length(expr->args);

	if (count > FUNC_MAX_ARGS)
		td_rewrite_error(translator, expr->location, ERRCODE_TOO_MANY_ARGUMENTS, 3706,
						 "a function takes at most %d arguments", FUNC_MAX_ARGS);
	if (expr->ignore_nulls)
		td_translate_unsupported(translator, expr->location, "IGNORE NULLS in this function");

	List *names = find_name(translator, expr);
	List *args = td_rewrite_values(translator, expr->args);
	Oid *types = palloc0((count + 1) * sizeof(Oid));
	Oid *declared;
	Oid result;
	Oid variadic_type;
	bool returns_set;
	int variadic_count;
	List *defaults;

	prepare_arguments(translator, expr, names, args, types);

	FuncDetailCode found =
		func_get_detail(names, NIL, NIL, count, types, true, true, false, function, &result,
						&returns_set, &variadic_count, &variadic_type, &declared, &defaults);

	if (found != FUNCDETAIL_NORMAL && found != FUNCDETAIL_AGGREGATE &&
		found != FUNCDETAIL_WINDOWFUNC)
		td_rewrite_error(translator, expr->location, ERRCODE_UNDEFINED_FUNCTION, 5589,
						 "function %s does not exist",
						 func_signature_string(names, count, NIL, types));

	TdValue value = {
		.sql = write_call(translator, expr, *function, args),
		.type = td_type_from_oid(
			enforce_generic_type_consistency(types, declared, count, result, false), -1)};

	if (td_type_is_string(&value.type) && OidIsValid(value.type.oid))
		value.type.case_rule = TD_CASE_DEFAULT;
	value.exact = value.type.kind == TD_TYPE_OTHER;
	return value;
}
