/*
 * The tables of built-in functions.
 */
#ifndef TD_DIALECT_REWRITE_FUNCTION_H
#define TD_DIALECT_REWRITE_FUNCTION_H

#include "src/dialect/rewrite/rewrite.h"

typedef struct TdBuiltin TdBuiltin;

/* A call whose arguments have been translated and converted. */
typedef struct TdCall
{
	TdTranslator *translator;
	const TdBuiltin *builtin;
	const TdExpr *expr;
	List *args; /* TdValue * */
	int location;
} TdCall;

/*
 * The parameters are one letter each.  Those after "/" are optional, and "*" repeats the last.
 *
 *     s string, passed as text   i integer   l bigint    f float    n numeric
 *     x any number               d date      t date or timestamp    b bytes
 *     p period                   j JSON      k as t, or a time      a anything
 *
 * The result is one of those letters, or
 *
 *     S a string as long as the first argument   1 the first argument's type
 *     c an INTEGER that PostgreSQL holds as bigint                  ? a condition
 *     m a timestamp                              z a timestamp with zone
 *
 * In the template, %1 to %9 are arguments and %* is all of them.  A handler replaces it, and may
 * use result and template as it likes.  A name may have a row for each number of arguments.
 */
struct TdBuiltin
{
	const char *name;
	const char *parameters;
	char result;
	const char *template;
	TdValue (*handler)(TdCall *call);
};

/* Each ends with a row without a name. */
extern const TdBuiltin td_string_builtins[];
extern const TdBuiltin td_number_builtins[];
extern const TdBuiltin td_date_builtins[];
extern const TdBuiltin td_period_builtins[];
extern const TdBuiltin td_aggregate_builtins[];
extern const TdBuiltin td_general_builtins[];
extern const TdBuiltin td_method_builtins[];

static inline TdValue
td_call_arg(const TdCall *call, int index)
{
	return *(TdValue *) list_nth(call->args, index);
}

extern TdValue td_function(TdTranslator *translator, const TdExpr *expr);

/* The template with the call's arguments in it; and that as a value of the row's result type. */
extern char *td_call_expand(const TdCall *call, const char *template);
extern TdValue td_call_apply(TdCall *call);

/* A number of an integer kind from an expression of type bigint. */
extern TdValue td_function_count(TdTypeKind kind, const char *sql);

/* The text at a path of keys, "[n]" subscripts and "." for any depth (char *). */
extern TdValue td_function_json_path(TdValue json, List *path);

/* lookup.c: a call of a function in the catalog; *function receives its OID. */
extern TdValue td_function_from_catalog(TdTranslator *translator, const TdExpr *expr,
										Oid *function);

#endif
