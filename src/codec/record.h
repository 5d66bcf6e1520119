/*
 * Records: rows as a sequence of tagged fields.  Loads sort and spill them, and ROW groups keep
 * them on disk.  Writers and readers touch up to TD_FIELD_MAX_HEADER bytes past a field's start,
 * however short it is.
 */
#ifndef TD_CODEC_RECORD_H
#define TD_CODEC_RECORD_H

#include "src/codec/bytes.h"
#include "src/codec/word.h"

#define TD_FIELD_MAX_HEADER 10

/* The first byte of a field.  Numbers are zigzag-coded in 0 to 8 bytes. */
#define TD_TAG_NULL 0
#define TD_TAG_INTEGER 1	 /* plus the size of the number that follows */
#define TD_TAG_DECIMAL 10	 /* plus the size of the number that follows the scale */
#define TD_TAG_LONG_BYTES 19 /* a size of 4 bytes follows, then the bytes */
#define TD_TAG_BYTES 20		 /* plus the size of the bytes that follow */

typedef enum TdFieldKind
{
	TD_FIELD_NULL,
	TD_FIELD_INTEGER,
	TD_FIELD_DECIMAL,
	TD_FIELD_BYTES
} TdFieldKind;

typedef struct TdField
{
	TdFieldKind kind;
	int scale;	   /* DECIMAL */
	int64 value;   /* INTEGER and DECIMAL */
	TdBytes bytes; /* BYTES */
} TdField;

/* Each writer returns the end of the field. */
static inline uint8 *
td_record_put_null(uint8 *out)
{
	*out = TD_TAG_NULL;
	return out + 1;
}

static inline int
td_record_store_number(uint8 *out, int64 value)
{
	uint64 zigzag = ((uint64) value << 1) ^ (uint64) (value >> 63);

	td_word_store(out, zigzag);
	return (td_word_width(zigzag | 1) + 7) / 8;
}

static inline uint8 *
td_record_put_integer(uint8 *out, int64 value)
{
	int size = td_record_store_number(out + 1, value);

	out[0] = (uint8) (TD_TAG_INTEGER + size);
	return out + 1 + size;
}

static inline uint8 *
td_record_put_decimal(uint8 *out, int64 value, int scale)
{
	int size = td_record_store_number(out + 2, value);

	out[0] = (uint8) (TD_TAG_DECIMAL + size);
	out[1] = (uint8) scale;
	return out + 2 + size;
}

/* Returns where the bytes go. */
static inline uint8 *
td_record_put_size(uint8 *out, uint32 size)
{
	if (size <= PG_UINT8_MAX - TD_TAG_BYTES)
	{
		*out = (uint8) (TD_TAG_BYTES + size);
		return out + 1;
	}
	*out = TD_TAG_LONG_BYTES;
	td_word_store(out + 1, size);
	return out + 1 + sizeof(uint32);
}

static inline uint8 *
td_record_put_bytes(uint8 *out, const void *bytes, uint32 size)
{
	out = td_record_put_size(out, size);
	memcpy(out, bytes, size);
	return out + size;
}

static inline int64
td_record_load_number(const uint8 *in, int size)
{
	/* Two shifts, since one of 64 bits is undefined. */
	uint64 zigzag = td_word_load(in) & ~(PG_UINT64_MAX << 4 * size << 4 * size);

	return (int64) ((zigzag >> 1) ^ -(zigzag & 1));
}

/* Returns the size of the field.  A reader of stored bytes checks it before using the field. */
static pg_attribute_always_inline Size
td_record_get(const uint8 *in, TdField *field)
{
	int tag = in[0];

	*field = (TdField){.kind = TD_FIELD_NULL, .bytes = {in, 0}};
	if (tag >= TD_TAG_BYTES)
	{
		field->kind = TD_FIELD_BYTES;
		field->bytes = (TdBytes){in + 1, tag - TD_TAG_BYTES};
		return (Size) 1 + field->bytes.size;
	}
	if (tag == TD_TAG_NULL)
		return 1;
	if (tag < TD_TAG_DECIMAL)
	{
		field->kind = TD_FIELD_INTEGER;
		field->value = td_record_load_number(in + 1, tag - TD_TAG_INTEGER);
		return 1 + tag - TD_TAG_INTEGER;
	}
	if (tag < TD_TAG_LONG_BYTES)
	{
		field->kind = TD_FIELD_DECIMAL;
		field->scale = in[1];
		field->value = td_record_load_number(in + 2, tag - TD_TAG_DECIMAL);
		return 2 + tag - TD_TAG_DECIMAL;
	}
	field->kind = TD_FIELD_BYTES;
	field->bytes = (TdBytes){in + 1 + sizeof(uint32), (uint32) td_word_load(in + 1)};
	return 1 + sizeof(uint32) + field->bytes.size;
}

#endif
