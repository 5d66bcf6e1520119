/*
 * Memory and growing strings.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/cli/failure.h"
#include "src/cli/text.h"

typedef struct PoolBlock
{
	struct PoolBlock *older;
	max_align_t data[];
} PoolBlock;

static PoolBlock *newest;

static void *
checked(void *memory)
{
	if (memory == NULL)
	{
		fputs("tdext: out of memory\n", stderr);
		exit(TD_EXIT_FATAL);
	}
	return memory;
}

void
td_text_grow(TdText *text, size_t extra)
{
	text->size = 2 * (text->length + extra) + 64;
	text->data = checked(realloc(text->data, text->size));
}

void
td_text_append(TdText *text, const void *bytes, size_t length)
{
	char *end = td_text_reserve(text, length);

	if (length > 0)
		memcpy(end, bytes, length);
	end[length] = '\0';
	text->length += length;
}

void
td_text_add(TdText *text, const char *string)
{
	td_text_append(text, string, strlen(string));
}

void
td_text_repeat(TdText *text, char byte, size_t count)
{
	memset(td_text_reserve(text, count), byte, count);
	text->length += count;
	text->data[text->length] = '\0';
}

static __attribute__((format(printf, 2, 0))) void
append_formatted(TdText *text, const char *format, va_list arguments)
{
	char *formatted;
	int length = vasprintf(&formatted, format, arguments);

	td_text_append(text, checked(length < 0 ? NULL : formatted), length);
	free(formatted);
}

void
td_text_printf(TdText *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append_formatted(text, format, arguments);
	va_end(arguments);
}

void
td_text_clear(TdText *text)
{
	text->length = 0;
	*td_text_reserve(text, 0) = '\0';
}

void
td_text_free(TdText *text)
{
	free(text->data);
	*text = (TdText){0};
}

void
td_text_quote(TdText *text, const char *string, char quote)
{
	td_text_repeat(text, quote, 1);
	for (; *string != '\0'; string++)
		td_text_repeat(text, *string, *string == quote ? 2 : 1);
	td_text_repeat(text, quote, 1);
}

void *
td_pool_alloc(size_t size)
{
	PoolBlock *block = checked(calloc(1, sizeof(PoolBlock) + size));

	block->older = newest;
	newest = block;
	return block->data;
}

char *
td_pool_copy(const char *bytes, size_t length)
{
	char *copy = td_pool_alloc(length + 1);

	return length > 0 ? memcpy(copy, bytes, length) : copy;
}

char *
td_pool_take(TdText *text)
{
	char *copy = td_pool_copy(text->data, text->length);

	td_text_free(text);
	return copy;
}

char *
td_pool_printf(const char *format, ...)
{
	TdText text = {0};
	va_list arguments;

	va_start(arguments, format);
	append_formatted(&text, format, arguments);
	va_end(arguments);
	return td_pool_take(&text);
}

char *
td_pool_quote(const char *string, char quote)
{
	TdText text = {0};

	td_text_quote(&text, string, quote);
	return td_pool_take(&text);
}

const void *
td_pool_mark(void)
{
	return newest;
}

void
td_pool_release(const void *mark)
{
	while (newest != mark)
	{
		PoolBlock *block = newest;

		newest = block->older;
		free(block);
	}
}

/* An array's capacity is the power of two at or above its count. */
void *
td_pool_grow(void *array, int count, size_t element_size)
{
	if ((count & (count - 1)) != 0)
		return array;

	void *larger = td_pool_alloc((count > 0 ? 2 * (size_t) count : 1) * element_size);

	return count > 0 ? memcpy(larger, array, count * element_size) : larger;
}
