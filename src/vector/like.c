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
#include <immintrin.h>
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
	const Piece *telling; /* a literal one that every match contains, or NULL */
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

/* The longest literal piece, if searching for it is quicker than matching outright. */
static const Piece *
choose_telling_piece(const Pattern *pattern, bool folds)
{
	int anchored = folds ? 0 : 1;
	const Piece *best = NULL;

	for (int p = anchored; p < pattern->count - anchored; p++)
	{
		const Piece *piece = &pattern->pieces[p];

		if (piece->literal && piece->length > (best != NULL ? best->length : 0) &&
			(!folds || td_bytes_are_ascii(piece->bytes, piece->length)))
			best = piece;
	}
	return best;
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
		pattern->telling =
			choose_telling_piece(pattern, term->variant & (LIKE_FOLDS | LIKE_BY_LOCALE));
		term->state = pattern;
		MemoryContextSwitchTo(caller);
	}
	return term->state;
}

#ifdef TD_HAVE_AVX2
/*
 * Lists the padded strings that have the first, middle and last byte of the piece in their places,
 * in either case.  For ILIKE, strings that are not ASCII count too.
 */
TD_AVX2 static int
find_candidates(const Piece *piece, const TdText *values, int count, bool by_locale, TdRow *rows)
{
	const __m256i lower = _mm256_set1_epi8(0x20);
	uint32 last = piece->length - 1;
	__m256i heads = _mm256_set1_epi8((char) (piece->bytes[0] | 0x20));
	__m256i middles = _mm256_set1_epi8((char) (piece->bytes[last / 2] | 0x20));
	__m256i tails = _mm256_set1_epi8((char) (piece->bytes[last] | 0x20));
	int found = 0;

	for (int i = 0; i < count; i++)
	{
		const char *at = td_text_data(&values[i]);
		uint32 hits = by_locale && !td_bytes_are_ascii(at, values[i].length);

		for (int places = (int) (values[i].length - last); places > 0; places -= 32, at += 32)
		{
			__m256i a = _mm256_loadu_si256((const __m256i *) at) | lower;
			__m256i b = _mm256_loadu_si256((const __m256i *) (at + last / 2)) | lower;
			__m256i c = _mm256_loadu_si256((const __m256i *) (at + last)) | lower;

			hits |= _bzhi_u32(_mm256_movemask_epi8(_mm256_cmpeq_epi8(a, heads) &
												   _mm256_cmpeq_epi8(b, middles) &
												   _mm256_cmpeq_epi8(c, tails)),
							  Min(places, 32));
		}
		rows[found] = i;
		found += hits != 0;
	}
	return found;
}
#endif

/* Folds a word at a time, which is right only if it returns true: the string is ASCII. */
static inline bool
fold_ascii(const char *data, uint32 length, char *folded)
{
	uint64 seen = 0;
	uint64 word = 0;

	for (uint32 i = 0; i < length; i += 8)
	{
		uint32 at = length >= 8 ? Min(i, length - 8) : 0;

		if (length >= 8)
			memcpy(&word, data + at, 8);
		else
			memcpy(&word, data, length);
		seen |= word;
		word = td_casefold_word(word);
		memcpy(folded + at, &word, 8);
	}
	return (seen & UINT64CONST(0x8080808080808080)) == 0;
}

/* Lists the rows that may match. */
static int
list_candidates(const TdCall *call, const Pattern *pattern, TdRow *rows)
{
#ifdef TD_HAVE_AVX2
	if (pattern->telling != NULL && td_simd_avx2())
		return find_candidates(pattern->telling, td_vector_pad(call->args[0], call->arena)->texts,
							   call->count, call->term->variant & LIKE_BY_LOCALE, rows);
#endif
	return td_rows_from_flags(td_all_true, call->count, rows);
}

static TdVector *
like_kernel(const TdCall *call)
{
	const Pattern *pattern = get_pattern(call);
	const TdText *values = call->args[0]->texts;
	int variant = call->term->variant;
	bool negated = variant & LIKE_NEGATED;
	bool folds = variant & (LIKE_FOLDS | LIKE_BY_LOCALE);
	TdRow *rows = td_arena_array(call->arena, TdRow, call->count + 8);
	TdVector *result = td_call_result(call);
	bool *out = td_call_values(result);
	uint32 longest = 0;

	if (pattern->count == 0)
		return NULL;

	int count = list_candidates(call, pattern, rows);

	for (int c = 0; folds && c < count; c++)
		longest = Max(longest, values[rows[c]].length);

	char *folded = td_arena_alloc(call->arena, longest);

	memset(out, negated, call->count);
	for (int c = 0; c < count; c++)
	{
		int i = rows[c];
		const char *data = td_text_data(&values[i]);
		uint32 length = values[i].length;

		if (folds && !fold_ascii(data, length, folded))
		{
			if (variant & LIKE_BY_LOCALE)
			{
				out[i] = !td_call_is_null(call, i) && DatumGetBool(td_call_row(call, i));
				continue;
			}
			td_casefold(data, length, folded);
		}
		out[i] = matches(pattern, folds ? folded : data, length) != negated;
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
