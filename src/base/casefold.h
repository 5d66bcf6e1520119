/*
 * The fixed folding of letters to upper case, shared by the row hash and NOT CASESPECIFIC strings.
 *
 * It is Unicode 14's simple upper-case mapping without the few pairs whose UTF-8 lengths differ,
 * so folding never changes a string's length in bytes.  It applies to UTF8 and LATIN1 databases;
 * other encodings fold ASCII only.  The locale plays no part.
 */
#ifndef TD_BASE_CASEFOLD_H
#define TD_BASE_CASEFOLD_H

static inline unsigned char
td_casefold_ascii(unsigned char byte)
{
	return byte >= 'a' && byte <= 'z' ? byte - ('a' - 'A') : byte;
}

/* Folds the ASCII letters among eight bytes at once; other bytes stay. */
static inline uint64
td_casefold_word(uint64 word)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	uint64 low = word & (ones * 0x7F);
	uint64 letters = (low + ones * (0x80 - 'a')) & ~(low + ones * (0x7F - 'z')) & ~word;

	return word ^ ((letters & (ones * 0x80)) >> 2);
}

/* The length of a string without its trailing blanks. */
static inline size_t
td_casefold_trimmed_length(const char *string, size_t length)
{
	while (length > 0 && string[length - 1] == ' ')
		length--;
	return length;
}

extern uint32 td_casefold_code(uint32 code);

/* Folds the first character of source (length > 0) into target; returns its bytes, at most 4. */
extern int td_casefold_char(const char *source, size_t length, char *target);

/* Folds length bytes of the database's encoding into as many at target, which may be source. */
extern void td_casefold(const char *source, size_t length, char *target);

#endif
