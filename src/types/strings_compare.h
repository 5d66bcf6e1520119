/*
 * Comparison, hashing and LIKE of Teradata's character types, over plain memory.  "fold" selects
 * NOT CASESPECIFIC.  Nothing here reads the catalog or keeps memory.
 */
#ifndef TD_TYPES_STRINGS_COMPARE_H
#define TD_TYPES_STRINGS_COMPARE_H

#include "src/base/casefold.h"

/* td_string_compare() for any text; it calls this at the first character outside ASCII. */
extern int td_string_compare_wide(const char *a, int a_length, const char *b, int b_length);

/* How the bytes that one string has beyond the other compare with blanks. */
static inline int
td_string_compare_padding(const char *a, int a_length, const char *b, int b_length)
{
	for (int i = b_length; i < a_length; i++)
		if (a[i] != ' ')
			return (unsigned char) a[i] - ' ';
	for (int i = a_length; i < b_length; i++)
		if (b[i] != ' ')
			return ' ' - (unsigned char) b[i];
	return 0;
}

/* Negative, zero or positive, as memcmp() after folding and padding with blanks. */
static inline int
td_string_compare(const char *a, int a_length, const char *b, int b_length, bool fold)
{
	int shared = Min(a_length, b_length);
	int order = fold ? 0 : memcmp(a, b, shared);

	for (int i = 0; fold && order == 0 && i < shared; i++)
	{
		if (unlikely(IS_HIGHBIT_SET(a[i] | b[i])))
			return td_string_compare_wide(a + i, a_length - i, b + i, b_length - i);
		order = td_casefold_ascii(a[i]) - td_casefold_ascii(b[i]);
	}
	return order != 0 ? order : td_string_compare_padding(a, a_length, b, b_length);
}

static inline bool
td_string_equal(const char *a, int a_length, const char *b, int b_length, bool fold)
{
	int length = (int) td_casefold_trimmed_length(a, a_length);

	return length == (int) td_casefold_trimmed_length(b, b_length) &&
		   td_string_compare(a, length, b, length, fold) == 0;
}

/*
 * Writes the bytes that all equal strings share, at most length of them, and returns their count.
 * Keys serve equality and hashing; their order differs where a character sorts below the blank.
 */
static inline int
td_string_key(const char *string, int length, bool fold, char *key)
{
	length = (int) td_casefold_trimmed_length(string, length);
	if (fold)
		td_casefold(string, length, key);
	else
		memmove(key, string, length);
	return length;
}

/* The first eight bytes, folded and padded, as an integer that sorts as they do. */
extern uint64 td_string_prefix(const char *string, int length, bool fold);

/* Core's hash of the key.  Hash indexes and hash partitions store it, so it must not change. */
extern uint64 td_string_hash(const char *string, int length, bool fold, uint64 seed);

/* LIKE with \ as its escape character. */
extern bool td_string_like(const char *string, int length, const char *pattern, int pattern_length,
						   bool fold);

#endif
