/*
 * Ordering of sort keys, and their normalized prefixes.
 */
#include "postgres.h"

#include "common/int.h"
#include "mb/pg_wchar.h"
#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/numeric.h"
#include "utils/sortsupport.h"

#include "src/base/casefold.h"
#include "src/vector/comparison.h"
#include "src/vector/datum.h"
#include "src/vector/key.h"

#define SIGN_BIT (UINT64CONST(1) << 63)

/* The prefix of a numeric of no fixed scale is its value cut off at this many decimals. */
#define PREFIX_SCALE 6

typedef enum OrderForm
{
	ORDER_INTEGER,
	ORDER_FLOAT,
	ORDER_NUMERIC,
	ORDER_TEXT,
	ORDER_OPAQUE
} OrderForm;

typedef struct TdOrderMethod
{
	OrderForm form;
	TdTextRule text;
	SortSupportData support; /* for opaque values and wide numerics; it knows the direction */
	MemoryContext scratch;
} TdOrderMethod;

static OrderForm
choose_form(const TdType *type, Oid ordering, Oid collation, TdTextRule *text)
{
	TdComparison comparison;

	if (!td_comparison_find(ordering, collation, &comparison) || comparison.kind != type->kind)
		return ORDER_OPAQUE;
	*text = comparison.text;
	if (type->kind == TD_KIND_TEXT)
		return ORDER_TEXT;
	if (type->kind == TD_KIND_FLOAT)
		return ORDER_FLOAT;
	return type->cell_size == 8 ? ORDER_INTEGER : ORDER_NUMERIC;
}

TdOrder *
td_order_create(Oid ordering, Oid collation, const TdType *type)
{
	TdOrder *order = palloc0(sizeof(TdOrder));
	TdOrderMethod *method = palloc0(sizeof(TdOrderMethod));

	method->form = choose_form(type, ordering, collation, &method->text);
	method->support.ssup_cxt = CurrentMemoryContext;
	method->support.ssup_collation = collation;
	PrepareSortSupportFromOrderingOp(ordering, &method->support);
	method->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "tdext order", ALLOCSET_SMALL_SIZES);
	order->type = *type;
	order->descending = method->support.ssup_reverse;
	order->integer = method->form == ORDER_INTEGER;
	order->exact = order->integer || method->form == ORDER_FLOAT;
	order->method = method;
	return order;
}

static int
compare_opaque(const TdOrder *order, const void *a, const void *b)
{
	TdOrderMethod *method = order->method;
	MemoryContext caller = MemoryContextSwitchTo(method->scratch);
	int result = ApplySortComparator(td_cell_to_datum(&order->type, a), false,
									 td_cell_to_datum(&order->type, b), false, &method->support);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(method->scratch);
	return result;
}

static inline int
compare_integers(int64 a, int64 b)
{
	return (a > b) - (a < b);
}

int
td_order_compare(const TdOrder *order, const void *a, const void *b)
{
	const void *first = order->descending ? b : a;
	const void *second = order->descending ? a : b;

	switch (order->method->form)
	{
		case ORDER_INTEGER:
			return compare_integers(*(const int64 *) first, *(const int64 *) second);
		case ORDER_FLOAT:
			return compare_integers(td_float_ordinal(*(const double *) first),
									td_float_ordinal(*(const double *) second));
		case ORDER_TEXT:
			if (td_text_identical(a, b))
				return 0;
			return td_text_compare(&order->method->text, first, second);
		case ORDER_NUMERIC:
			if (td_text_is_inline(a) && td_text_is_inline(b))
				return td_cell_compare_decimals(first, second);
			break;
		case ORDER_OPAQUE:
			break;
	}
	return compare_opaque(order, a, b);
}

static int64
wide_numeric_prefix(const TdOrder *order, const TdText *cell)
{
	MemoryContext caller = MemoryContextSwitchTo(order->method->scratch);
	Datum numeric = td_cell_to_datum(&order->type, cell);
	int64 value;

	if (!td_decimal_to_int64(
			DirectFunctionCall2(numeric_trunc, numeric, Int32GetDatum(PREFIX_SCALE)), PREFIX_SCALE,
			&value))
	{
		Datum zero = td_decimal_from_int64(0, 0);

		value = DatumGetBool(DirectFunctionCall2(numeric_lt, numeric, zero)) ? PG_INT64_MIN
																			 : PG_INT64_MAX;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(order->method->scratch);
	return value;
}

static int64
numeric_prefix(const TdOrder *order, const TdText *cell)
{
	int64 value = (int64) cell->words[1];
	int dscale = td_cell_dscale(cell);
	int64 scaled;

	if (!td_text_is_inline(cell))
		return wide_numeric_prefix(order, cell);
	if (dscale > PREFIX_SCALE)
		return value / td_decimal_powers64[dscale - PREFIX_SCALE];
	if (pg_mul_s64_overflow(value, td_decimal_powers64[PREFIX_SCALE - dscale], &scaled))
		return value < 0 ? PG_INT64_MIN : PG_INT64_MAX;
	return scaled;
}

/* Passes over the padding of char(n) a word at a time. */
static inline uint32
trimmed_length(const char *data, uint32 length)
{
	for (uint64 word; length >= 8; length -= 8)
	{
		memcpy(&word, data + length - 8, 8);
		word = pg_ntoh64(word) ^ UINT64CONST(0x2020202020202020);
		if (word != 0)
			return length - pg_rightmost_one_pos64(word) / 8;
	}
	return td_casefold_trimmed_length(data, length);
}

/* Eight bytes of a string from `offset` on, as they are compared. */
static inline uint64
text_prefix(const TdTextRule *rule, const TdText *cell, uint32 offset)
{
	const char *data = td_text_data(cell);
	uint32 length = cell->length;
	char folded[TD_ORDER_DEPTH * 8 + MAX_MULTIBYTE_CHAR_LEN];
	uint64 word = rule->pads ? UINT64CONST(0x2020202020202020) : 0;

	if (rule->trims && !rule->pads)
		length = trimmed_length(data, length);
	if (length >= offset + 8)
		memcpy(&word, data + offset, 8);
	else if (length > offset)
	{
		/* Inline or not, the cell has at least eight bytes. */
		int missing = (int) (offset + 8 - length) * 8;
		uint64 last;

		if (length >= 8)
			memcpy(&last, data + length - 8, 8);
		else
			memcpy(&last, data, 8);
		last = length >= 8 ? pg_ntoh64(last) << missing : pg_ntoh64(last) >> missing << missing;
		word = pg_hton64(last | word >> (64 - missing));
	}
	if (!rule->folds)
		return pg_ntoh64(word);
	if ((word & UINT64CONST(0x8080808080808080)) == 0)
		return pg_ntoh64(td_casefold_word(word));

	/* A character may straddle either end of the eight bytes. */
	length = pg_mbcliplen(data, (int) length, sizeof(folded));
	memset(folded, ' ', sizeof(folded));
	td_casefold(data, length, folded);
	memcpy(&word, folded + offset, 8);
	return pg_ntoh64(word);
}

bool
td_order_has_prefix(const TdOrder *order, int depth)
{
	const TdOrderMethod *method = order->method;

	if (method->form == ORDER_TEXT)
		return method->text.bytewise_order && depth < TD_ORDER_DEPTH;
	return method->form != ORDER_OPAQUE && depth == 0;
}

void
td_order_prefixes(const TdOrder *order, const void *cells, int count, int depth, uint64 *prefixes)
{
	const TdOrderMethod *method = order->method;
	uint64 flip = order->descending ? PG_UINT64_MAX : 0;

	if (!td_order_has_prefix(order, depth))
		memset(prefixes, 0, count * sizeof(uint64));
	else if (method->form == ORDER_INTEGER)
		for (int i = 0; i < count; i++)
			prefixes[i] = ((const uint64 *) cells)[i] ^ SIGN_BIT ^ flip;
	else if (method->form == ORDER_FLOAT)
		for (int i = 0; i < count; i++)
			prefixes[i] = td_float_ordinal(((const double *) cells)[i]) ^ SIGN_BIT ^ flip;
	else if (method->form == ORDER_NUMERIC)
		for (int i = 0; i < count; i++)
			prefixes[i] = numeric_prefix(order, (const TdText *) cells + i) ^ SIGN_BIT ^ flip;
	else
		for (int i = 0; i < count; i++)
			prefixes[i] = text_prefix(&method->text, (const TdText *) cells + i, depth * 8) ^ flip;
}
