/*
 * The parts of string comparison that work on a folded copy.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "src/types/strings_compare.h"

/* A string as it is compared; short folded copies stay on the stack. */
typedef struct Folded
{
	const char *data;
	char *allocated;
	char buffer[256];
} Folded;

static void
open_folded(Folded *folded, const char *string, int length, bool fold)
{
	folded->data = string;
	folded->allocated = NULL;
	if (!fold)
		return;

	char *copy = folded->buffer;

	if (length > (int) sizeof(folded->buffer))
		copy = folded->allocated = palloc(length);
	td_casefold(string, length, copy);
	folded->data = copy;
}

static void
close_folded(const Folded *folded)
{
	if (folded->allocated)
		pfree(folded->allocated);
}

int
td_string_compare_wide(const char *a, int a_length, const char *b, int b_length)
{
	Folded left;
	Folded right;

	open_folded(&left, a, a_length, true);
	open_folded(&right, b, b_length, true);

	int order = td_string_compare(left.data, a_length, right.data, b_length, false);

	close_folded(&left);
	close_folded(&right);
	return order;
}

uint64
td_string_prefix(const char *string, int length, bool fold)
{
	Folded folded;
	uint64 prefix = 0;

	/* A character that starts within the prefix must be whole to be folded. */
	open_folded(&folded, string, Min(length, (int) sizeof(prefix) + MAX_MULTIBYTE_CHAR_LEN), fold);
	for (int i = 0; i < (int) sizeof(prefix); i++)
		prefix = (prefix << BITS_PER_BYTE) | (unsigned char) (i < length ? folded.data[i] : ' ');
	close_folded(&folded);
	return prefix;
}

uint64
td_string_hash(const char *string, int length, bool fold, uint64 seed)
{
	Folded folded;

	length = (int) td_casefold_trimmed_length(string, length);
	open_folded(&folded, string, length, fold);

	uint64 hash = hash_bytes_extended((const unsigned char *) folded.data, length, seed);

	close_folded(&folded);
	return hash;
}

static const char *
skip_character(const char *string, const char *end)
{
	int length = IS_HIGHBIT_SET(*string) ? pg_encoding_mblen(GetDatabaseEncoding(), string) : 1;

	return string + Min(length, end - string);
}

/* On a mismatch the latest % takes one more character; an earlier one never needs to. */
static bool
matches(const char *string, const char *end, const char *pattern, const char *pattern_end)
{
	const char *retry_string = NULL;
	const char *retry_pattern = NULL;

	while (string < end)
	{
		if (pattern < pattern_end && *pattern == '%')
		{
			retry_pattern = ++pattern;
			retry_string = string;
			if (pattern == pattern_end)
				return true;
			continue;
		}
		if (pattern < pattern_end && *pattern == '_')
		{
			string = skip_character(string, end);
			pattern++;
			continue;
		}
		if (pattern < pattern_end && *pattern == '\\' && ++pattern == pattern_end)
			ereport(ERROR, (errcode(ERRCODE_INVALID_ESCAPE_SEQUENCE),
							errmsg("LIKE pattern must not end with escape character")));
		if (pattern < pattern_end && *pattern == *string)
		{
			string++;
			pattern++;
			continue;
		}
		if (retry_pattern == NULL)
			return false;
		CHECK_FOR_INTERRUPTS();
		string = retry_string = skip_character(retry_string, end);
		pattern = retry_pattern;
	}
	while (pattern < pattern_end && *pattern == '%')
		pattern++;
	return pattern == pattern_end;
}

bool
td_string_like(const char *string, int length, const char *pattern, int pattern_length, bool fold)
{
	Folded left;
	Folded right;

	open_folded(&left, string, length, fold);
	open_folded(&right, pattern, pattern_length, fold);

	bool result = matches(left.data, left.data + length, right.data, right.data + pattern_length);

	close_folded(&left);
	close_folded(&right);
	return result;
}
