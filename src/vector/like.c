/*
 * LIKE and ILIKE with a constant pattern.
 *
 * The pattern is cut at each % into pieces.  The first piece is tied to the start of the string
 * and the last to its end; each one between is taken at the first place where it fits.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "src/base/casefold.h"
#include "src/types/strings.h"
#include "src/codec/simd.h"
#include "src/vector/collation.h"
#include "src/vector/term.h"

#ifdef TD_HAVE_AVX2
#include <emmintrin.h>
#endif

/* Bits of the variant. */
#define LIKE_NEGATED 1
#define LIKE_FOLDS 2	 /* NOT CASESPECIFIC */
#define LIKE_BY_LOCALE 4 /* ILIKE: the kernel takes only ASCII, and folds it */

/* Stands for _ in a piece.  No string holds this byte. */
#define ANY_CHARACTER '\0'

typedef struct Piece
{
	const char *bytes;
	uint32 length;
	bool literal;
} Piece;

typedef struct Pattern
{
	int count; /* of pieces; 0 if the pattern is for core */
	Piece *pieces;
	bool utf8;
} Pattern;

const char *
td_bytes_find(const char *bytes, uint32 length, const char *needle, uint32 needle_length)
{
	uint32 places = length - needle_length + 1;

	if (needle_length > length)
		return NULL;
	if (needle_length == 0)
		return bytes;
#ifdef TD_HAVE_AVX2
	if (places >= 16)
	{
		__m128i first = _mm_set1_epi8(needle[0]);
		__m128i last = _mm_set1_epi8(needle[needle_length - 1]);

		/* Sixteen places at a time, by their first and last bytes; the final step overlaps. */
		for (uint32 next = 0; next < places; next += 16)
		{
			const char *start = bytes + Min(next, places - 16);
			__m128i heads = _mm_loadu_si128((const __m128i *) start);
			__m128i tails = _mm_loadu_si128((const __m128i *) (start + needle_length - 1));
			uint32 hits = _mm_movemask_epi8(
				_mm_and_si128(_mm_cmpeq_epi8(heads, first), _mm_cmpeq_epi8(tails, last)));

			for (; hits != 0; hits &= hits - 1)
				if (memcmp(start + pg_rightmost_one_pos32(hits), needle, needle_length) == 0)
					return start + pg_rightmost_one_pos32(hits);
		}
		return NULL;
	}
#endif
	for (uint32 i = 0; i < places; i++)
		if (((bytes[i] == needle[0]) &
			 (bytes[i + needle_length - 1] == needle[needle_length - 1])) &&
			memcmp(bytes + i, needle, needle_length) == 0)
			return bytes + i;
	return NULL;
}

static inline bool
continues_character(const Pattern *pattern, char byte)
{
	return pattern->utf8 && (byte & 0xC0) == 0x80;
}

/* Where the piece ends if it fits at `at`, or NULL. */
static inline const char *
match_forward(const Pattern *pattern, const Piece *piece, const char *at, const char *end)
{
	for (uint32 i = 0; i < piece->length; i++)
	{
		if (at == end || (*at++ != piece->bytes[i] && piece->bytes[i] != ANY_CHARACTER))
			return NULL;
		while (piece->bytes[i] == ANY_CHARACTER && at < end && continues_character(pattern, *at))
			at++;
	}
	return at;
}

/* Where the piece starts if it fits just before `at`, or NULL. */
static inline const char *
match_backward(const Pattern *pattern, const Piece *piece, const char *start, const char *at)
{
	for (uint32 i = piece->length; i-- > 0;)
	{
		if (at == start || (*--at != piece->bytes[i] && piece->bytes[i] != ANY_CHARACTER))
			return NULL;
		while (piece->bytes[i] == ANY_CHARACTER && at > start && continues_character(pattern, *at))
			at--;
	}
	return at;
}

/* Where the first occurrence of the piece ends, or NULL. */
static inline const char *
search(const Pattern *pattern, const Piece *piece, const char *at, const char *end)
{
	if (piece->literal)
	{
		at = td_bytes_find(at, end - at, piece->bytes, piece->length);
		return at == NULL ? NULL : at + piece->length;
	}
	for (; at < end; at++)
	{
		const char *after =
			continues_character(pattern, *at) ? NULL : match_forward(pattern, piece, at, end);

		if (after != NULL)
			return after;
		CHECK_FOR_INTERRUPTS();
	}
	return NULL;
}

static inline bool
matches(const Pattern *pattern, const char *data, uint32 length)
{
	const char *end = data + length;
	const char *at = match_forward(pattern, &pattern->pieces[0], data, end);

	if (at == NULL || pattern->count == 1)
		return at == end;
	end = match_backward(pattern, &pattern->pieces[pattern->count - 1], at, end);
	if (end == NULL)
		return false;
	for (int p = 1; p < pattern->count - 1 && at != NULL; p++)
		at = search(pattern, &pattern->pieces[p], at, end);
	return at != NULL;
}

/* Leaves the count at 0 for a pattern that ends with the escape character. */
static void
parse_pattern(Pattern *pattern, const char *source, uint32 length)
{
	char *bytes = palloc(length);
	int wildcards = 0;
	Piece *piece;

	for (uint32 i = 0; i < length; i++)
		wildcards += source[i] == '%';
	piece = pattern->pieces = palloc((wildcards + 1) * sizeof(Piece));
	*piece = (Piece){.bytes = bytes, .literal = true};
	for (uint32 i = 0; i < length; i++)
	{
		bool any = source[i] == '_';

		if (source[i] == '%')
		{
			*++piece = (Piece){.bytes = bytes, .literal = true};
			continue;
		}
		if (source[i] == '\\' && ++i == length)
			return;
		*bytes++ = (char) (any ? ANY_CHARACTER : source[i]);
		piece->length++;
		piece->literal &= !any;
	}
	pattern->count = (int) (piece - pattern->pieces) + 1;
}

static const Pattern *
get_pattern(const TdCall *call)
{
	TdTerm *term = call->term;

	if (term->state == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(term->home);
		const TdText *source = call->args[1]->texts;
		char *bytes = pnstrdup(td_text_data(source), source->length);
		Pattern *pattern = palloc0(sizeof(Pattern));

		pattern->utf8 = GetDatabaseEncoding() == PG_UTF8;
		if (term->variant & (LIKE_FOLDS | LIKE_BY_LOCALE))
			td_casefold(bytes, source->length, bytes);
		if (!(term->variant & LIKE_BY_LOCALE) ||
			td_bytes_are_ascii(td_text_data(source), source->length))
			parse_pattern(pattern, bytes, source->length);
		term->state = pattern;
		MemoryContextSwitchTo(caller);
	}
	return term->state;
}

static TdVector *
like_kernel(const TdCall *call)
{
	const Pattern *pattern = get_pattern(call);
	const TdText *values = call->args[0]->texts;
	int variant = call->term->variant;
	bool negated = variant & LIKE_NEGATED;
	bool *out;
	TdVector *result = td_call_result(call, &out);
	uint32 longest = 0;
	char *folded;

	if (pattern->count == 0)
		return NULL;
	if (!(variant & (LIKE_FOLDS | LIKE_BY_LOCALE)))
	{
		for (int i = 0; i < call->count; i++)
			out[i] = matches(pattern, td_text_data(&values[i]), values[i].length) != negated;
		return result;
	}
	for (int i = 0; i < call->count; i++)
		longest = Max(longest, values[i].length);
	folded = td_arena_alloc(call->arena, longest);
	for (int i = 0; i < call->count; i++)
	{
		const char *data = td_text_data(&values[i]);

		if ((variant & LIKE_BY_LOCALE) && !td_bytes_are_ascii(data, values[i].length))
			out[i] = !td_call_is_null(call, i) && DatumGetBool(td_call_row(call, i));
		else
		{
			td_casefold(data, values[i].length, folded);
			out[i] = matches(pattern, folded, values[i].length) != negated;
		}
	}
	return result;
}

/* The variant for one of core's functions, or -1. */
static int
core_variant(Oid function)
{
	switch (function)
	{
		case F_TEXTLIKE:
		case F_BPCHARLIKE:
			return 0;
		case F_TEXTNLIKE:
		case F_BPCHARNLIKE:
			return LIKE_NEGATED;
		case F_TEXTICLIKE:
		case F_BPCHARICLIKE:
			return LIKE_BY_LOCALE;
		case F_TEXTICNLIKE:
		case F_BPCHARICNLIKE:
			return LIKE_BY_LOCALE | LIKE_NEGATED;
		default:
			return -1;
	}
}

static bool
may_end_with_escape(const TdTerm *pattern)
{
	const Const *constant = (const Const *) pattern->expr;
	TdText value;

	if (!IsA(constant, Const))
		return true;
	if (constant->constisnull)
		return false;
	value = td_datum_to_text(td_datum_detoast(constant->constvalue));
	return value.length > 0 && td_text_data(&value)[value.length - 1] == '\\';
}

bool
td_like_bind(TdTerm *term)
{
	TdKernelEntry entry = {
		.kernel = like_kernel, .variant = core_variant(term->function), .cost = TD_COST_SEARCH};
	TdStringOperator op;
	bool folds;

	if (entry.variant >= 0)
	{
		if (!OidIsValid(term->collation) || !get_collation_isdeterministic(term->collation) ||
			((entry.variant & LIKE_BY_LOCALE) && !td_collation_cases_ascii(term->collation)))
			return false;
	}
	else if (td_string_function_operator(term->function, &op, &folds) && op >= TD_STRING_LIKE)
		entry.variant = (op == TD_STRING_NOT_LIKE ? LIKE_NEGATED : 0) | (folds ? LIKE_FOLDS : 0);
	else
		return false;
	if (!td_term_is_constant(term->args[1]) || term->args[0]->type.kind != TD_KIND_TEXT ||
		term->args[1]->type.kind != TD_KIND_TEXT ||
		(pg_database_encoding_max_length() > 1 && GetDatabaseEncoding() != PG_UTF8))
		return false;
	entry.can_fail = may_end_with_escape(term->args[1]);
	return td_term_bind(term, &entry);
}
