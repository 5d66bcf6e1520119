/*
 * A Bloom filter of keys.  All bits of a key lie in one word, so that it costs one cache miss.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "src/cli/failure.h"
#include "src/cli/fingerprint.h"
#include "src/cli/seen.h"

/* 32 MB, which err for about one key in 300 when they are full. */
#define WORD_COUNT (4 << 20)
#define FULL_COUNT (16 << 20)
#define BITS_PER_KEY 6
#define HUGE_PAGE_SIZE (2 << 20)

/* The text may or may not have COPY's escapes. */
static bool
hash_string(int64_t *hash, const char *at, const char *end)
{
	bool is_exact = true;

	while (at < end)
	{
		char folded[32];
		size_t length = 0;

		for (; at < end && length < sizeof(folded); at++)
		{
			is_exact &= (*at & 0x80) == 0 && *at >= ' ' && *at != '\\';
			folded[length++] = (char) (*at >= 'A' && *at <= 'Z' ? *at | ' ' : *at);
		}
		*hash = td_fingerprint_add(*hash, folded, length);
	}
	return is_exact;
}

/* Of a number, date or time, without the signs and zeros that change nothing. */
static void
hash_digits(int64_t *hash, const char *at, const char *end)
{
	bool is_negative = false;

	if (memchr(at, '.', end - at) != NULL)
	{
		while (end[-1] == '0')
			end--;
		end -= end[-1] == '.';
	}
	for (; at < end && (*at == ' ' || *at == '+' || *at == '-' || *at == '0'); at++)
		is_negative |= *at == '-';
	*hash = td_fingerprint_add(*hash ^ (is_negative && at < end), at, end - at);
}

bool
td_seen_hash(int64_t *hash, const TdColumn *column, TdValue value)
{
	*hash = ~*hash; /* so that the place of a NULL or an empty value counts */
	if (value.text == NULL)
		return true;

	const char *end = value.text + value.length;

	while (end > value.text && end[-1] == ' ')
		end--;
	if (column->kind == TD_COLUMN_STRING)
		return hash_string(hash, value.text, end);
	hash_digits(hash, value.text, end);
	return column->kind != TD_COLUMN_FLOAT &&
		   (column->kind != TD_COLUMN_TIMESTAMP || strstr(column->type, "ZONE") == NULL);
}

/* On small pages each key would also miss the TLB, which costs several times as much. */
static uint64_t *
allocate_words(void)
{
	const size_t size = WORD_COUNT * sizeof(uint64_t);
	void *words = aligned_alloc(HUGE_PAGE_SIZE, size);

	if (words == NULL)
		td_fail_with(TD_EXIT_FATAL, "out of memory");
	(void) madvise(words, size, MADV_HUGEPAGE);
	return memset(words, 0, size);
}

static uint64_t *
word_of(TdSeenKeys *seen, int64_t hash)
{
	if (seen->words == NULL)
		seen->words = allocate_words();
	return &seen->words[(uint64_t) hash % WORD_COUNT];
}

void
td_seen_prefetch(TdSeenKeys *seen, int64_t hash)
{
	__builtin_prefetch(word_of(seen, hash));
}

bool
td_seen_add(TdSeenKeys *seen, int64_t hash)
{
	uint64_t *word = word_of(seen, hash);
	uint64_t places = (uint64_t) td_fingerprint_add(hash, ";", 1);
	uint64_t bits = 0;

	for (int i = 0; i < BITS_PER_KEY; i++, places /= 64)
		bits |= UINT64_C(1) << (places % 64);

	bool was_seen = (*word & bits) == bits;

	*word |= bits;
	seen->count++;
	return was_seen;
}

bool
td_seen_is_full(const TdSeenKeys *seen)
{
	return seen->count >= FULL_COUNT;
}

void
td_seen_clear(TdSeenKeys *seen)
{
	free(seen->words);
	*seen = (TdSeenKeys){0};
}
