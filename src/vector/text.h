/*
 * A byte string in 16 bytes: up to 12 bytes in place, or the first four and a pointer to all.
 *
 * Unused bytes are zero, so two short strings are equal when their two words are, and two long
 * ones differ when their first words do.
 */
#ifndef TD_VECTOR_TEXT_H
#define TD_VECTOR_TEXT_H

#define TD_TEXT_INLINE 12

typedef union TdText
{
	struct
	{
		uint32 length;
		char prefix[4];
		const char *pointer; /* only when length > TD_TEXT_INLINE */
	};
	struct
	{
		uint32 inline_length;
		char bytes[TD_TEXT_INLINE];
	};
	uint64 words[2];
} TdText;

static inline bool
td_text_is_inline(const TdText *value)
{
	return value->length <= TD_TEXT_INLINE;
}

/* For a short string this points into *value. */
static inline const char *
td_text_data(const TdText *value)
{
	return td_text_is_inline(value) ? value->bytes : value->pointer;
}

/* A long string is referred to, not copied. */
static inline TdText
td_text_make(const char *data, uint32 length)
{
	TdText value = {.words = {0, 0}};

	value.length = length;
	if (length > TD_TEXT_INLINE)
	{
		memcpy(value.prefix, data, 4);
		value.pointer = data;
	}
	else if (length >= 8)
	{
		memcpy(value.bytes, data, 8);
		memcpy(value.bytes + length - 4, data + length - 4, 4);
	}
	else if (length >= 4)
	{
		memcpy(value.bytes, data, 4);
		memcpy(value.bytes + length - 4, data + length - 4, 4);
	}
	else if (length > 0)
	{
		value.bytes[0] = data[0];
		value.bytes[length / 2] = data[length / 2];
		value.bytes[length - 1] = data[length - 1];
	}
	return value;
}

/* The same without a branch, for a string after whose start 12 bytes can be read. */
static inline TdText
td_text_make_padded(const char *data, uint32 length)
{
	/* From offset 12 - n on, a mask for the first n bytes. */
	static const uint8 masks[2 * TD_TEXT_INLINE] = {255, 255, 255, 255, 255, 255,
													255, 255, 255, 255, 255, 255};
	const uint8 *mask = masks + TD_TEXT_INLINE - Min(length, TD_TEXT_INLINE);
	uint64 is_long = -(uint64) (length > TD_TEXT_INLINE);
	uint32 head[2];
	uint64 tail[2];
	TdText value;

	memcpy(&head[0], data, 4);
	memcpy(&head[1], mask, 4);
	memcpy(&tail[0], data + 4, 8);
	memcpy(&tail[1], mask + 4, 8);
	head[0] &= head[1];
	value.length = length;
	memcpy(value.prefix, head, 4);
	value.words[1] = (tail[0] & tail[1] & ~is_long) | ((uintptr_t) data & is_long);
	return value;
}

static inline bool
td_text_identical(const TdText *a, const TdText *b)
{
	if (a->words[0] != b->words[0])
		return false;
	if (a->words[1] == b->words[1])
		return true;
	return !td_text_is_inline(a) && memcmp(a->pointer, b->pointer, a->length) == 0;
}

#endif
