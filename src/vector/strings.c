/*
 * Kernels for string functions.  Those that count characters take UTF-8 and single-byte encodings.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "src/base/casefold.h"
#include "src/vector/collation.h"
#include "src/vector/term.h"

#define HIGH_BITS UINT64CONST(0x8080808080808080)

#define TRIM_LEFT 1
#define TRIM_RIGHT 2

/* What a term has found out about its collation, once. */
typedef enum Verdict
{
	VERDICT_OPEN,
	VERDICT_KERNEL,
	VERDICT_CORE
} Verdict;

bool
td_bytes_are_ascii(const char *bytes, uint32 length)
{
	uint64 seen = 0;
	uint64 word;

	if (length < 8)
	{
		for (uint32 i = 0; i < length; i++)
			seen |= (unsigned char) bytes[i];
		return (seen & HIGH_BITS) == 0;
	}
	for (uint32 i = 0; i + 8 < length; i += 8)
	{
		memcpy(&word, bytes + i, 8);
		seen |= word;
	}
	memcpy(&word, bytes + length - 8, 8);
	return ((seen | word) & HIGH_BITS) == 0;
}

/* Whether each byte of the string is a character. */
static inline bool
is_narrow(const TdText *value, bool single_byte)
{
	if (single_byte)
		return true;
	if (td_text_is_inline(value))
	{
		uint32 head;

		memcpy(&head, value->bytes, 4);
		return ((head | value->words[1]) & HIGH_BITS) == 0;
	}
	return td_bytes_are_ascii(value->pointer, value->length);
}

static inline const TdText *
text_arg(const TdCall *call, int arg, int row)
{
	return &call->args[arg]->texts[td_call_index(call, arg, row)];
}

static inline int64
int_arg(const TdCall *call, int arg, int row)
{
	return call->args[arg]->ints[td_call_index(call, arg, row)];
}

static bool
single_byte_encoding(void)
{
	return pg_database_encoding_max_length() == 1;
}

/* The variant says whether trailing blanks are left out. */
static TdVector *
length_kernel(const TdCall *call)
{
	bool single_byte = single_byte_encoding();
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	for (int i = 0; i < call->count; i++)
	{
		const TdText *value = &call->args[0]->texts[i];
		const char *data = td_text_data(value);
		int length = (int) (call->term->variant ? td_casefold_trimmed_length(data, value->length)
												: value->length);

		out[i] = is_narrow(value, single_byte) ? length : pg_mbstrlen_with_len(data, length);
	}
	result->min = 0;
	result->max = MaxAllocSize;
	return result;
}

static TdVector *
octet_length_kernel(const TdCall *call)
{
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	for (int i = 0; i < call->count; i++)
		out[i] = call->args[0]->texts[i].length;
	result->min = 0;
	result->max = MaxAllocSize;
	return result;
}

/* How many bytes the first `count` characters take. */
static inline uint32
skip_characters(const char *data, uint32 length, int64 count, bool single_byte)
{
	uint32 bytes = (uint32) Min(Max(count, 0), length);

	if (single_byte || td_bytes_are_ascii(data, bytes))
		return bytes;

	/* Unlike core's helpers, this looks at no character after them, which may be damaged. */
	for (bytes = 0; count > 0 && bytes < length; count--)
		bytes += pg_encoding_mblen(GetDatabaseEncoding(), data + bytes);
	return Min(bytes, length);
}

/* The characters from `first` up to `end`, counted from 0. */
static inline TdText
slice(const TdText *value, int64 first, int64 end, bool single_byte)
{
	const char *data = td_text_data(value);
	uint32 start = skip_characters(data, value->length, first, single_byte);

	return td_text_make(data + start, skip_characters(data + start, value->length - start,
													  end - Max(first, 0), single_byte));
}

static TdVector *
substring_kernel(const TdCall *call)
{
	bool single_byte = single_byte_encoding();
	TdVector *result = td_call_result(call);
	TdText *out = td_call_values(result);

	for (int i = 0; i < call->count; i++)
	{
		int64 first = int_arg(call, 1, i) - 1;
		int64 length = call->term->arg_count == 3 ? int_arg(call, 2, i) : PG_INT64_MAX / 2;

		if (td_call_is_null(call, i))
			out[i] = td_text_make("", 0);
		else if (length < 0)
			return NULL;
		else
			out[i] = slice(text_arg(call, 0, i), first, first + length, single_byte);
	}
	return result;
}

/* left() and right(), for which the variant is true. */
static TdVector *
side_kernel(const TdCall *call)
{
	bool single_byte = single_byte_encoding();
	TdVector *result = td_call_result(call);
	TdText *out = td_call_values(result);

	for (int i = 0; i < call->count; i++)
	{
		const TdText *value = text_arg(call, 0, i);
		int64 count = td_call_is_null(call, i) ? 0 : int_arg(call, 1, i);
		int64 total = value->length;

		if (count == PG_INT32_MIN)
			return NULL;
		if ((call->term->variant || count < 0) && !is_narrow(value, single_byte))
			total = pg_mbstrlen_with_len(td_text_data(value), (int) value->length);
		if (call->term->variant)
			out[i] = slice(value, count < 0 ? -count : total - count, total, single_byte);
		else
			out[i] = slice(value, 0, count < 0 ? total + count : count, single_byte);
	}
	return result;
}

/* Of blanks, or of one other constant ASCII character.  The variant holds the sides. */
static TdVector *
trim_kernel(const TdCall *call)
{
	char unwanted = ' ';
	TdVector *result = td_call_result(call);
	TdText *out = td_call_values(result);

	if (call->term->arg_count == 2)
	{
		unwanted = call->args[1]->texts->prefix[0];
		if (call->args[1]->form != TD_FORM_CONSTANT || call->args[1]->texts->length != 1 ||
			IS_HIGHBIT_SET(unwanted))
			return NULL;
	}
	for (int i = 0; i < call->count; i++)
	{
		const char *start = td_text_data(&call->args[0]->texts[i]);
		const char *end = start + call->args[0]->texts[i].length;

		while ((call->term->variant & TRIM_RIGHT) && end > start && end[-1] == unwanted)
			end--;
		while ((call->term->variant & TRIM_LEFT) && start < end && *start == unwanted)
			start++;
		out[i] = td_text_make(start, end - start);
	}
	return result;
}

static TdVector *
concatenate_kernel(const TdCall *call)
{
	TdVector *result = td_call_result(call);
	TdText *out = td_call_values(result);
	Size total = 0;
	char *space;

	TD_FOR_PAIRS(TdText, call->args[0], call->args[1], call->count, {
		if ((Size) a.length + b.length > MaxAllocSize - VARHDRSZ)
			return NULL;
		total += (Size) a.length + b.length;
	});
	space = td_arena_alloc(call->arena, total);
	TD_FOR_PAIRS(TdText, call->args[0], call->args[1], call->count, {
		memcpy(space, td_text_data(&a), a.length);
		memcpy(space + a.length, td_text_data(&b), b.length);
		out[i] = td_text_make(space, a.length + b.length);
		space += a.length + b.length;
	});
	return result;
}

static bool
collation_allows(const TdCall *call, bool (*test)(Oid collation))
{
	Verdict *verdict = call->term->state;

	if (verdict == NULL)
		verdict = call->term->state = MemoryContextAllocZero(call->term->home, sizeof(Verdict));
	if (*verdict == VERDICT_OPEN)
		*verdict = OidIsValid(call->term->collation) && test(call->term->collation) ? VERDICT_KERNEL
																					: VERDICT_CORE;
	return *verdict == VERDICT_KERNEL;
}

/* Changes the 26 letters from `first` on, in whole blocks; false if the string is not ASCII. */
static inline bool
change_case(const char *data, uint32 length, uint8 first, char *out)
{
	typedef uint8 Block __attribute__((vector_size(16)));
	const Block places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
	Block seen = {0};
	uint64 halves[2];

	for (uint32 i = 0; i < length; i += sizeof(Block))
	{
		Block block;

		memcpy(&block, data + i, sizeof(Block));
		seen |= block & (Block) (places < (uint8) Min(length - i, sizeof(Block)));
		block ^= (Block) (block - first < 26) & 0x20;
		memcpy(out + i, &block, sizeof(Block));
	}
	memcpy(halves, &seen, sizeof(halves));
	return ((halves[0] | halves[1]) & HIGH_BITS) == 0;
}

/* upper() and lower(); the variant is the first of the letters that change. */
static TdVector *
case_kernel(const TdCall *call)
{
	if (!collation_allows(call, td_collation_cases_ascii))
		return NULL;

	const TdText *values = td_vector_pad(call->args[0], call->arena)->texts;
	TdVector *result = td_call_result(call);
	TdText *out = td_call_values(result);
	Size total = 0;

	for (int i = 0; i < call->count; i++)
		total += values[i].length;

	char *space = td_arena_alloc(call->arena, total);

	result->padded = true;
	for (int i = 0; i < call->count; i++)
	{
		if (change_case(td_text_data(&values[i]), values[i].length, call->term->variant, space) ||
			td_call_is_null(call, i))
			out[i] = td_text_make_padded(space, values[i].length);
		else
		{
			out[i] = td_datum_to_text(td_call_row(call, i));
			result->padded = false;
		}
		space += values[i].length;
	}
	return result;
}

static TdVector *
position_kernel(const TdCall *call)
{
	bool single_byte = single_byte_encoding();
	TdVector *result = td_call_result(call);
	int64 *out = td_call_values(result);

	if (!collation_allows(call, get_collation_isdeterministic) ||
		(!single_byte && GetDatabaseEncoding() != PG_UTF8))
		return NULL;
	TD_FOR_PAIRS(TdText, call->args[0], call->args[1], call->count, {
		const char *data = td_text_data(&a);
		const char *found = td_bytes_find(data, a.length, td_text_data(&b), b.length);

		if (found == NULL)
			out[i] = 0;
		else if (single_byte || td_bytes_are_ascii(data, found - data))
			out[i] = found - data + 1;
		else
			out[i] = pg_mbstrlen_with_len(data, (int) (found - data)) + 1;
	});
	return result;
}

static TdVector *
starts_with_kernel(const TdCall *call)
{
	TdVector *result = td_call_result(call);
	bool *out = td_call_values(result);

	if (!collation_allows(call, get_collation_isdeterministic))
		return NULL;
	TD_FOR_PAIRS(TdText, call->args[0], call->args[1], call->count,
				 out[i] = a.length >= b.length &&
						  memcmp(td_text_data(&a), td_text_data(&b), b.length) == 0);
	return result;
}

/* The cast to varchar(n): a string of at most n bytes stays as it is. */
static TdVector *
varchar_kernel(const TdCall *call)
{
	TdVector *result = td_call_result(call);
	TdText *out = td_call_values(result);

	for (int i = 0; i < call->count; i++)
	{
		out[i] = *text_arg(call, 0, i);
		if (out[i].length > int_arg(call, 1, i) - VARHDRSZ && !td_call_is_null(call, i))
			out[i] = td_datum_to_text(td_call_row(call, i));
	}
	return result;
}

const TdKernelEntry td_string_kernels[] = {
	{F_TEXTLEN, length_kernel, false, 4, false},
	{F_LENGTH_TEXT, length_kernel, false, 4, false},
	{F_CHAR_LENGTH_TEXT, length_kernel, false, 4, false},
	{F_CHARACTER_LENGTH_TEXT, length_kernel, false, 4, false},
	{F_LENGTH_BPCHAR, length_kernel, true, TD_COST_TEXT, false},
	{F_CHAR_LENGTH_BPCHAR, length_kernel, true, TD_COST_TEXT, false},
	{F_CHARACTER_LENGTH_BPCHAR, length_kernel, true, TD_COST_TEXT, false},
	{F_OCTET_LENGTH_TEXT, octet_length_kernel, 0, 1, false},
	{F_OCTET_LENGTH_BPCHAR, octet_length_kernel, 0, 1, false},
	{F_OCTET_LENGTH_BYTEA, octet_length_kernel, 0, 1, false},
	{F_LENGTH_BYTEA, octet_length_kernel, 0, 1, false},
	{F_SUBSTR_TEXT_INT4, substring_kernel, 0, TD_COST_TEXT, false},
	{F_SUBSTRING_TEXT_INT4, substring_kernel, 0, TD_COST_TEXT, false},
	{F_SUBSTR_TEXT_INT4_INT4, substring_kernel, 0, TD_COST_TEXT, true},
	{F_SUBSTRING_TEXT_INT4_INT4, substring_kernel, 0, TD_COST_TEXT, true},
	{F_LEFT, side_kernel, false, TD_COST_TEXT, false},
	{F_RIGHT, side_kernel, true, TD_COST_TEXT, false},
	{F_TEXT_BPCHAR, trim_kernel, TRIM_RIGHT, TD_COST_TEXT, false},
	{F_RTRIM_TEXT, trim_kernel, TRIM_RIGHT, TD_COST_TEXT, false},
	{F_LTRIM_TEXT, trim_kernel, TRIM_LEFT, TD_COST_TEXT, false},
	{F_BTRIM_TEXT, trim_kernel, TRIM_LEFT | TRIM_RIGHT, TD_COST_TEXT, false},
	{F_RTRIM_TEXT_TEXT, trim_kernel, TRIM_RIGHT, TD_COST_TEXT, false},
	{F_LTRIM_TEXT_TEXT, trim_kernel, TRIM_LEFT, TD_COST_TEXT, false},
	{F_BTRIM_TEXT_TEXT, trim_kernel, TRIM_LEFT | TRIM_RIGHT, TD_COST_TEXT, false},
	{F_TEXTCAT, concatenate_kernel, 0, TD_COST_SEARCH, true},
	{F_UPPER_TEXT, case_kernel, 'a', TD_COST_SEARCH, true},
	{F_LOWER_TEXT, case_kernel, 'A', TD_COST_SEARCH, true},
	{F_STRPOS, position_kernel, 0, TD_COST_SEARCH, true},
	{F_POSITION_TEXT_TEXT, position_kernel, 0, TD_COST_SEARCH, true},
	{F_STARTS_WITH, starts_with_kernel, 0, TD_COST_TEXT, true},
	{F_VARCHAR_VARCHAR_INT4_BOOL, varchar_kernel, 0, 2, true},
	{InvalidOid},
};
