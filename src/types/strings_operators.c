/*
 * The SQL-callable operators, hashing and sort support of Teradata's character types.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "parser/parse_oper.h"
#include "utils/lsyscache.h"
#include "utils/sortsupport.h"

#include "src/types/strings.h"
#include "src/types/strings_compare.h"

/* A detoasted argument.  Index and sort callbacks must not leak, hence close_operand(). */
typedef struct Operand
{
	Datum datum;
	text *value;
	const char *data;
	int length;
} Operand;

static inline Operand
open_operand(Datum datum)
{
	text *value = DatumGetTextPP(datum);

	return (Operand){datum, value, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

static inline void
close_operand(const Operand *operand)
{
	if (PointerGetDatum(operand->value) != operand->datum)
		pfree(operand->value);
}

static inline int
compare_datums(Datum left, Datum right, bool fold)
{
	Operand a = open_operand(left);
	Operand b = open_operand(right);
	int order = td_string_compare(a.data, a.length, b.data, b.length, fold);

	close_operand(&a);
	close_operand(&b);
	return order;
}

static bool
like_datums(Datum string, Datum pattern, bool fold)
{
	Operand a = open_operand(string);
	Operand b = open_operand(pattern);
	bool matches = td_string_like(a.data, a.length, b.data, b.length, fold);

	close_operand(&a);
	close_operand(&b);
	return matches;
}

static uint64
hash_datum(Datum datum, bool fold, uint64 seed)
{
	Operand a = open_operand(datum);
	uint64 hash = td_string_hash(a.data, a.length, fold, seed);

	close_operand(&a);
	return hash;
}

static Datum
abbreviate(Datum datum, bool fold)
{
	Operand a = open_operand(datum);
	Datum key = td_string_prefix(a.data, a.length, fold) >> (64 - sizeof(Datum) * BITS_PER_BYTE);

	close_operand(&a);
	return key;
}

/* A key costs less than one comparison, so abbreviation is worth keeping even if it never helps. */
static bool
never_abort(int count, SortSupport support)
{
	return false;
}

static Datum
prepare_sort(SortSupport support, int (*compare)(Datum, Datum, SortSupport),
			 Datum (*convert)(Datum, SortSupport))
{
	support->comparator = compare;
	if (support->abbreviate)
	{
		support->abbrev_full_comparator = compare;
		support->comparator = ssup_datum_unsigned_cmp;
		support->abbrev_converter = convert;
		support->abbrev_abort = never_abort;
	}
	PG_RETURN_VOID();
}

#define LEFT PG_GETARG_DATUM(0)
#define RIGHT PG_GETARG_DATUM(1)

#define FUNCTION(rule, name, result)                                                               \
	PG_FUNCTION_INFO_V1(td_string_##rule##_##name);                                                \
	Datum td_string_##rule##_##name(PG_FUNCTION_ARGS)                                              \
	{                                                                                              \
		return (result);                                                                           \
	}

#define CASE_RULE(rule, fold)                                                                      \
	static int sort_##rule(Datum left, Datum right, SortSupport support)                           \
	{                                                                                              \
		return compare_datums(left, right, fold);                                                  \
	}                                                                                              \
	static Datum abbreviate_##rule(Datum datum, SortSupport support)                               \
	{                                                                                              \
		return abbreviate(datum, fold);                                                            \
	}                                                                                              \
	FUNCTION(rule, sort_support,                                                                   \
			 prepare_sort((SortSupport) DatumGetPointer(LEFT), sort_##rule, abbreviate_##rule))    \
	FUNCTION(rule, cmp, Int32GetDatum(compare_datums(LEFT, RIGHT, fold)))                          \
	FUNCTION(rule, eq, BoolGetDatum(compare_datums(LEFT, RIGHT, fold) == 0))                       \
	FUNCTION(rule, ne, BoolGetDatum(compare_datums(LEFT, RIGHT, fold) != 0))                       \
	FUNCTION(rule, lt, BoolGetDatum(compare_datums(LEFT, RIGHT, fold) < 0))                        \
	FUNCTION(rule, le, BoolGetDatum(compare_datums(LEFT, RIGHT, fold) <= 0))                       \
	FUNCTION(rule, gt, BoolGetDatum(compare_datums(LEFT, RIGHT, fold) > 0))                        \
	FUNCTION(rule, ge, BoolGetDatum(compare_datums(LEFT, RIGHT, fold) >= 0))                       \
	FUNCTION(rule, like, BoolGetDatum(like_datums(LEFT, RIGHT, fold)))                             \
	FUNCTION(rule, not_like, BoolGetDatum(!like_datums(LEFT, RIGHT, fold)))                        \
	FUNCTION(rule, smaller, compare_datums(LEFT, RIGHT, fold) <= 0 ? LEFT : RIGHT)                 \
	FUNCTION(rule, larger, compare_datums(LEFT, RIGHT, fold) >= 0 ? LEFT : RIGHT)                  \
	FUNCTION(rule, hash, UInt32GetDatum((uint32) hash_datum(LEFT, fold, 0)))                       \
	FUNCTION(rule, hash_extended, UInt64GetDatum(hash_datum(LEFT, fold, PG_GETARG_INT64(1))))

CASE_RULE(ci, true)
CASE_RULE(cs, false)

static const struct
{
	const char *symbol;
	PGFunction folding;
	PGFunction exact;
} operators[] = {
	[TD_STRING_EQ] = {"=", td_string_ci_eq, td_string_cs_eq},
	[TD_STRING_NE] = {"<>", td_string_ci_ne, td_string_cs_ne},
	[TD_STRING_LT] = {"<", td_string_ci_lt, td_string_cs_lt},
	[TD_STRING_LE] = {"<=", td_string_ci_le, td_string_cs_le},
	[TD_STRING_GT] = {">", td_string_ci_gt, td_string_cs_gt},
	[TD_STRING_GE] = {">=", td_string_ci_ge, td_string_cs_ge},
	[TD_STRING_LIKE] = {"~~", td_string_ci_like, td_string_cs_like},
	[TD_STRING_NOT_LIKE] = {"!~~", td_string_ci_not_like, td_string_cs_not_like},
};

bool
td_string_function_operator(Oid function, TdStringOperator *op, bool *fold)
{
	FmgrInfo info;

	if (function < FirstNormalObjectId)
		return false;
	fmgr_info(function, &info);
	for (size_t i = 0; i < lengthof(operators); i++)
	{
		if (info.fn_addr == operators[i].folding || info.fn_addr == operators[i].exact)
		{
			*op = (TdStringOperator) i;
			*fold = info.fn_addr == operators[i].folding;
			return true;
		}
	}
	return false;
}

static Expr *
relabel_operand(Node *operand, bool fold)
{
	TdStringKind kind = td_string_kind(exprType(operand));

	if (kind != TD_STRING_NONE && td_string_kind_folds(kind) == fold)
		return (Expr *) operand;
	return (Expr *) applyRelabelType(
		operand, td_string_type(fold ? TD_STRING_VARCHAR_CI : TD_STRING_VARCHAR_CS), -1, InvalidOid,
		COERCE_IMPLICIT_CAST, -1, false);
}

PG_FUNCTION_INFO_V1(td_string_relabel_support);

/*
 * Turns a comparison of mixed types into one within an operator family, which an index, a hash
 * join or a merge join can use.
 */
Datum
td_string_relabel_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);
	TdStringOperator op;
	bool fold;

	if (!IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(NULL);

	FuncExpr *call = ((SupportRequestSimplify *) request)->fcall;

	if (!td_string_function_operator(call->funcid, &op, &fold))
		PG_RETURN_POINTER(NULL);

	Expr *left = relabel_operand(linitial(call->args), fold);
	Expr *right = relabel_operand(lsecond(call->args), fold);
	List *name = list_make2(makeString("pg_catalog"), makeString(pstrdup(operators[op].symbol)));
	Oid operator_id =
		LookupOperName(NULL, name, exprType((Node *) left), exprType((Node *) right), false, -1);
	OpExpr *comparison =
		(OpExpr *) make_opclause(operator_id, BOOLOID, false, left, right, InvalidOid, InvalidOid);

	set_opfuncid(comparison);
	PG_RETURN_POINTER(comparison);
}
