/*
 * Recognizing comparison operators, and turning a comparison with a constant into a range.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/transam.h"
#include "catalog/pg_collation_d.h"
#include "catalog/pg_opfamily_d.h"
#include "datatype/timestamp.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#include "src/base/casefold.h"
#include "src/types/strings.h"
#include "src/types/strings_compare.h"
#include "src/vector/collation.h"
#include "src/vector/comparison.h"
#include "src/vector/datum.h"

#define FIRST_DATE (DATETIME_MIN_JULIAN - POSTGRES_EPOCH_JDATE)
#define LAST_DATE (DATE_END_JULIAN - POSTGRES_EPOCH_JDATE - 1)

static bool
find_teradata_operator(Oid opno, TdComparison *comparison)
{
	static const TdCompareOp ops[] = {
		[TD_STRING_EQ] = TD_COMPARE_EQ, [TD_STRING_NE] = TD_COMPARE_NE,
		[TD_STRING_LT] = TD_COMPARE_LT, [TD_STRING_LE] = TD_COMPARE_LE,
		[TD_STRING_GT] = TD_COMPARE_GT, [TD_STRING_GE] = TD_COMPARE_GE};
	TdStringOperator op;
	bool folds;

	if (!td_string_function_operator(get_opcode(opno), &op, &folds) || op > TD_STRING_GE)
		return false;
	comparison->op = ops[op];
	comparison->direct = true;
	comparison->text =
		(TdTextRule){.trims = true, .pads = true, .folds = folds, .bytewise_order = true};
	return true;
}

static bool
find_core_operator(Oid opno, TdComparison *comparison)
{
	static const TdCompareOp ops[] = {[BTLessStrategyNumber] = TD_COMPARE_LT,
									  [BTLessEqualStrategyNumber] = TD_COMPARE_LE,
									  [BTEqualStrategyNumber] = TD_COMPARE_EQ,
									  [BTGreaterEqualStrategyNumber] = TD_COMPARE_GE,
									  [BTGreaterStrategyNumber] = TD_COMPARE_GT};
	Oid family = lookup_type_cache(comparison->left, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	int strategy = get_op_opfamily_strategy(opno, family);

	if (strategy != InvalidStrategy)
		comparison->op = ops[strategy];
	else if (get_op_opfamily_strategy(get_negator(opno), family) == BTEqualStrategyNumber)
		comparison->op = TD_COMPARE_NE;
	else
		return false;
	comparison->family = family;
	comparison->direct = comparison->left == comparison->right || family == INTEGER_BTREE_FAM_OID ||
						 comparison->kind == TD_KIND_FLOAT;
	return true;
}

static bool
find_text_rule(Oid type, Oid collation, TdTextRule *rule)
{
	if (type == BYTEAOID)
		collation = C_COLLATION_OID;
	if (!OidIsValid(collation) || !get_collation_isdeterministic(collation))
		return false;
	rule->trims = type == BPCHAROID;
	rule->bytewise_order = td_collation_is_bytewise(collation);
	rule->collation = collation;
	return true;
}

bool
td_comparison_find(Oid opno, Oid collation, TdComparison *comparison)
{
	TdType left;
	TdType right;

	memset(comparison, 0, sizeof(*comparison));
	op_input_types(opno, &comparison->left, &comparison->right);
	td_type_init(&left, comparison->left, -1);
	td_type_init(&right, comparison->right, -1);
	comparison->kind = left.kind;
	if (left.kind == TD_KIND_DATUM || left.kind != right.kind)
		return false;
	if (opno >= FirstNormalObjectId)
		return find_teradata_operator(opno, comparison);
	if (!find_core_operator(opno, comparison))
		return false;
	return left.kind != TD_KIND_TEXT || find_text_rule(left.oid, collation, &comparison->text);
}

TdComparison
td_comparison_commute(const TdComparison *comparison)
{
	TdComparison commuted = *comparison;
	int op = comparison->op;

	commuted.op = (op & TD_COMPARE_EQ) | (op & TD_COMPARE_LT) << 2 | (op & TD_COMPARE_GT) >> 2;
	commuted.left = comparison->right;
	commuted.right = comparison->left;
	return commuted;
}

/* A search among dates, timestamps or decimals, with core's own comparison function as the judge.
 */
typedef struct Search
{
	FmgrInfo compare;
	Datum constant;
	Oid type;
	int scale;
} Search;

static int
compare_candidate(Search *search, int64 candidate)
{
	int32 space[TD_DECIMAL_SIZE64 / sizeof(int32)];
	Datum left;

	if (search->type == NUMERICOID)
		left = td_decimal_write_int64(candidate, search->scale, space);
	else if (search->type != DATEOID)
		left = Int64GetDatum(candidate < MIN_TIMESTAMP	  ? DT_NOBEGIN
							 : candidate >= END_TIMESTAMP ? DT_NOEND
														  : candidate);
	else if (candidate < FIRST_DATE)
		left = DateADTGetDatum(DATEVAL_NOBEGIN);
	else
		left = DateADTGetDatum(candidate > LAST_DATE ? DATEVAL_NOEND : (DateADT) candidate);
	return DatumGetInt32(FunctionCall2(&search->compare, left, search->constant));
}

/* The least value that is not below the constant, or with `above` that is above it. */
static int128
first_reaching(Search *search, bool above)
{
	int128 low = PG_INT64_MIN;
	int128 high = (int128) PG_INT64_MAX + 1;

	while (low < high)
	{
		int64 middle = (int64) (low + (high - low) / 2);

		if (compare_candidate(search, middle) >= (int) above)
			high = middle;
		else
			low = (int128) middle + 1;
	}
	return low;
}

/* Values from *first up to but not including *end equal the constant. */
static bool
find_equal_values(const TdComparison *comparison, Datum constant, int scale, int128 *first,
				  int128 *end)
{
	Search search = {.constant = constant, .type = comparison->left, .scale = scale};
	int64 value;

	if (comparison->kind == TD_KIND_INT && comparison->direct)
	{
		TdType type;

		td_type_init(&type, comparison->right, -1);
		*first = td_datum_to_int(&type, constant);
		*end = *first + 1;
		return true;
	}
	if (comparison->kind == TD_KIND_DECIMAL)
	{
		search.constant = PointerGetDatum(PG_DETOAST_DATUM(constant));
		if (td_decimal_to_int64(search.constant, scale, &value))
		{
			*first = value;
			*end = *first + 1;
			return true;
		}
	}

	/* Where clocks are put forward, later local times can be earlier instants. */
	if (comparison->left == TIMESTAMPOID && comparison->right == TIMESTAMPTZOID)
		return false;
	fmgr_info(
		get_opfamily_proc(comparison->family, comparison->left, comparison->right, BTORDER_PROC),
		&search.compare);
	*first = first_reaching(&search, false);
	*end = first_reaching(&search, true);
	return true;
}

bool
td_comparison_range(const TdComparison *comparison, Datum constant, int scale, TdRange *range)
{
	int op = comparison->op == TD_COMPARE_NE ? TD_COMPARE_EQ : comparison->op;
	int128 first;
	int128 end;
	int128 min;
	int128 max;

	if (!find_equal_values(comparison, constant, scale, &first, &end))
		return false;
	min = op & TD_COMPARE_LT ? PG_INT64_MIN : op & TD_COMPARE_EQ ? first : end;
	max = op & TD_COMPARE_GT ? PG_INT64_MAX : op & TD_COMPARE_EQ ? end - 1 : first - 1;
	range->outside = comparison->op == TD_COMPARE_NE;
	range->min = min > max ? 1 : (int64) min;
	range->max = min > max ? 0 : (int64) max;
	return true;
}

int
td_text_compare(const TdTextRule *rule, const TdText *a, const TdText *b)
{
	const char *left = td_text_data(a);
	const char *right = td_text_data(b);
	int left_length = (int) a->length;
	int right_length = (int) b->length;
	int order;

	if (rule->pads)
		return td_string_compare(left, left_length, right, right_length, rule->folds);
	if (rule->trims)
	{
		left_length = (int) td_casefold_trimmed_length(left, left_length);
		right_length = (int) td_casefold_trimmed_length(right, right_length);
	}
	if (!rule->bytewise_order)
		return varstr_cmp(left, left_length, right, right_length, rule->collation);
	order = memcmp(left, right, Min(left_length, right_length));
	return order != 0 ? order : left_length - right_length;
}

bool
td_text_equal(const TdTextRule *rule, const TdText *a, const TdText *b)
{
	const char *left = td_text_data(a);
	const char *right = td_text_data(b);
	size_t length;

	if (!rule->trims)
		return td_text_identical(a, b);
	if (rule->folds)
		return td_string_equal(left, (int) a->length, right, (int) b->length, true);
	length = td_casefold_trimmed_length(left, a->length);
	return length == td_casefold_trimmed_length(right, b->length) &&
		   memcmp(left, right, length) == 0;
}
