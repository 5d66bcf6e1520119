/*
 * Memory and growing strings.  Running out of memory ends the program.
 */
#ifndef TD_CLI_TEXT_H
#define TD_CLI_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TD_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define TD_COUNT(array) ((int) (sizeof(array) / sizeof((array)[0])))

/* Bytes that grow; all zeros is an empty one.  They are kept terminated, but may contain NULs. */
typedef struct TdText
{
	char *data;
	size_t length;
	size_t size;
} TdText;

extern void td_text_grow(TdText *text, size_t extra);

/* Makes room for `extra` more bytes and a terminator, and returns where they go. */
static inline char *
td_text_reserve(TdText *text, size_t extra)
{
	if (text->length + extra >= text->size)
		td_text_grow(text, extra);
	return text->data + text->length;
}

extern void td_text_append(TdText *text, const void *bytes, size_t length);
extern void td_text_add(TdText *text, const char *string);
extern void td_text_repeat(TdText *text, char byte, size_t count);
extern void td_text_printf(TdText *text, const char *format, ...) TD_PRINTF(2);
extern void td_text_clear(TdText *text);
extern void td_text_free(TdText *text);

/* Appends the string between two `quote` characters, doubling those within. */
extern void td_text_quote(TdText *text, const char *string, char quote);

/*
 * The pool holds what a command allocates, so that a failing command need free nothing.  Its memory
 * is zeroed, and lasts until td_pool_release() of a mark taken before.
 */
extern void *td_pool_alloc(size_t size);
extern char *td_pool_copy(const char *bytes, size_t length);
extern char *td_pool_printf(const char *format, ...) TD_PRINTF(1);
extern char *td_pool_quote(const char *string, char quote);

/* Moves a text's contents to the pool and frees it. */
extern char *td_pool_take(TdText *text);
extern const void *td_pool_mark(void);
extern void td_pool_release(const void *mark);

/* Adds a zeroed element to a pool array, which may move, and yields a pointer to it. */
#define td_pool_push(array, count)                                                                 \
	((array) = td_pool_grow((array), (count), sizeof(*(array))), &(array)[(count)++])
extern void *td_pool_grow(void *array, int count, size_t element_size);

#endif
