/*
 * Splitting a line by visiting only its special bytes, which are found sixteen at a time.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "src/compat/load.h"
#include "src/codec/simd.h"
#include "src/commands/load_line.h"

#ifdef TD_HAVE_AVX2
#include <emmintrin.h>
#endif

#define STRIDE 16

/* Where the split has got to. */
typedef struct Cursor
{
	const char *field;
	const char *closing_quote; /* of this field, if it has been seen */
	bool in_quotes;
	int count;
} Cursor;

bool
td_line_begin(TdLine *line, CopyFromState copy)
{
	const CopyFormatOptions *options = &copy->opts;

	if (options->binary || options->convert_selectively || copy->attnumlist == NIL ||
		td_compat_copy_marks_defaults(copy) ||
		(copy->eol_type != EOL_NL && copy->eol_type != EOL_CRNL))
		return false;
	*line = (TdLine){
		.fields = palloc(sizeof(TdLineField) * list_length(copy->attnumlist)),
		.count = list_length(copy->attnumlist),
		.csv = options->csv_mode,
		.two_byte_ending = copy->eol_type == EOL_CRNL,
		.standard_null = strcmp(options->null_print, "\\N") == 0,
		.delimiter = options->delim[0],
		.quote = (char) (options->csv_mode ? options->quote[0] : '\\'),
		.escape = (char) (options->csv_mode ? options->escape[0] : '\\'),
		.copy = copy,
	};
	for (int i = 0; i < RelationGetNumberOfAttributes(copy->rel); i++)
		line->has_forced_nulls |= options->force_null_flags[i] || options->force_notnull_flags[i];

	/* The splitter takes each of its special bytes to have one meaning. */
	return strchr("\r\n", line->quote) == NULL && strchr("\r\n", line->escape) == NULL &&
		   line->escape != line->delimiter && !IS_HIGHBIT_SET(line->delimiter) &&
		   !IS_HIGHBIT_SET(line->quote) && !IS_HIGHBIT_SET(line->escape);
}

/* A bit for each byte that may be special; sets *high to the same for those that are not ASCII. */
static inline uint32
special_bytes(const TdLine *line, const char *text, uint32 *high)
{
#ifdef TD_HAVE_AVX2
	__m128i bytes = _mm_loadu_si128((const __m128i *) text);
	__m128i control = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8('\r')), bytes);
	__m128i quoting = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(line->quote)),
								   _mm_cmpeq_epi8(bytes, _mm_set1_epi8(line->escape)));
	__m128i delimiter = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(line->delimiter));

	*high = _mm_movemask_epi8(bytes);
	return _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(control, quoting), delimiter));
#else
	uint32 special = 0;

	*high = 0;
	for (int i = 0; i < STRIDE; i++)
	{
		special |= (uint32) (((uint8) text[i] <= '\r') | (text[i] == line->delimiter) |
							 (text[i] == line->quote) | (text[i] == line->escape))
				   << i;
		*high |= (uint32) ((uint8) text[i] >> 7) << i;
	}
	return special;
#endif
}

static inline bool
is_null_string(const TdLine *line, TdLineField field)
{
	const CopyFormatOptions *options = &line->copy->opts;

	return field.size == (uint32) options->null_print_len &&
		   (field.size == 0 || (field.text[0] == options->null_print[0] &&
								memcmp(field.text, options->null_print, field.size) == 0));
}

static inline bool
end_field(TdLine *line, Cursor *cursor, const char *end)
{
	TdLineField field = {cursor->field, (uint32) (end - cursor->field)};
	bool quoted = cursor->closing_quote != NULL;

	if (cursor->count == line->count || (quoted && cursor->closing_quote + 1 != end))
		return false;
	if (quoted)
		field = (TdLineField){field.text + 1, field.size - 2};
	if (is_null_string(line, field))
	{
		if (line->has_forced_nulls)
			return false;
		if (!quoted)
			field.text = NULL;
	}
	line->fields[cursor->count++] = field;
	cursor->field = end + 1;
	cursor->closing_quote = NULL;
	return true;
}

/* Passes a special byte that ends no field, or returns false if core has to. */
static inline bool
pass_byte(const TdLine *line, Cursor *cursor, const char *at)
{
	if (*at == '\0' || *at == '\n' || *at == '\r')
		return false;
	if (*at != line->quote)
		return *at != line->escape;
	if (!line->csv)
		return line->standard_null && at == cursor->field && at[1] == 'N' &&
			   (at[2] == line->delimiter || at[2] == '\n' || at[2] == '\r');
	if (cursor->in_quotes)
		cursor->closing_quote = at;
	else if (at != cursor->field)
		return false;
	cursor->in_quotes = !cursor->in_quotes;
	return true;
}

static bool
end_line(TdLine *line, Cursor *cursor, const char *start, const char *end)
{
	CopyFromState copy = line->copy;

	if (!end_field(line, cursor, end) || cursor->count != line->count ||
		(line->two_byte_ending && end[1] != '\n'))
		return false;
	line->size = (uint32) (end - start);
	line->size_with_ending = line->size + 1 + line->two_byte_ending;
	return line->is_ascii || (!copy->need_transcoding &&
							  pg_encoding_verifymbstr(copy->file_encoding, start,
													  (int) line->size) == (int) line->size);
}

bool
td_line_split(TdLine *line, const char *start)
{
	char ending = line->two_byte_ending ? '\r' : '\n';
	Cursor cursor = {.field = start};
	uint32 any_high = 0;
	uint32 high;

	if (start[0] == '\\' && start[1] == '.')
		return false;
	for (const char *block = start;; block += STRIDE, any_high |= high)
		for (uint32 bits = special_bytes(line, block, &high); bits != 0; bits &= bits - 1)
		{
			const char *at = block + __builtin_ctz(bits);

			if (likely(*at == line->delimiter && !cursor.in_quotes))
			{
				if (!end_field(line, &cursor, at))
					return false;
			}
			else if (*at == ending && !cursor.in_quotes)
			{
				line->is_ascii = (any_high | (high & (bits ^ (bits - 1)))) == 0;
				return end_line(line, &cursor, start, at);
			}
			else if (!pass_byte(line, &cursor, at))
				return false;
		}
}
