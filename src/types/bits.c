/*
 * Teradata's byte and bit functions.  Bytes are a big-endian number whose lowest bit is bit 0.
 */
#include "postgres.h"

#include "fmgr.h"
#include "port/pg_bitutils.h"
#include "varatt.h"

#include "src/base/errors.h"

#define MAX_BYTES 64000

PG_FUNCTION_INFO_V1(td_bits_from_integer);
PG_FUNCTION_INFO_V1(td_bits_to_integer);
PG_FUNCTION_INFO_V1(td_bits_fit);
PG_FUNCTION_INFO_V1(td_bits_combine);
PG_FUNCTION_INFO_V1(td_bits_move);
PG_FUNCTION_INFO_V1(td_bits_get);
PG_FUNCTION_INFO_V1(td_bits_set);
PG_FUNCTION_INFO_V1(td_bits_count);
PG_FUNCTION_INFO_V1(td_bits_part);

typedef struct Bits
{
	bytea *value;
	uint8 *bytes;
	int length;
} Bits;

static void
check_range(const char *what, int64 value, int64 high)
{
	if (value < 0 || value > high)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s must be from 0 to " INT64_FORMAT, what, high), td_errnumber(7504)));
}

static Bits
bits_argument(FunctionCallInfo fcinfo, int index)
{
	bytea *value = PG_GETARG_BYTEA_PP(index);

	check_range("number of bytes", VARSIZE_ANY_EXHDR(value), MAX_BYTES);
	return (Bits){value, (uint8 *) VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

static Bits
zero_bits(int length)
{
	check_range("number of bytes", length, MAX_BYTES);

	bytea *value = palloc0(VARHDRSZ + length);

	SET_VARSIZE(value, VARHDRSZ + length);
	return (Bits){value, (uint8 *) VARDATA(value), length};
}

/* Counted from the low end; zero past the high end. */
static uint8
byte_at(Bits bits, int index)
{
	return index < bits.length ? bits.bytes[bits.length - 1 - index] : 0;
}

static int
bit_at(Bits bits, int64 index)
{
	return index >= 0 && index < 8 * bits.length ? (byte_at(bits, index / 8) >> (index % 8)) & 1
												 : 0;
}

static void
put_bit(Bits bits, int index, int bit)
{
	uint8 *byte = &bits.bytes[bits.length - 1 - index / 8];

	*byte = (*byte & ~(1 << (index % 8))) | bit << (index % 8);
}

Datum
td_bits_from_integer(PG_FUNCTION_ARGS)
{
	int64 value = PG_GETARG_INT64(0);
	Bits bits = zero_bits(PG_GETARG_INT32(1));

	for (int i = bits.length - 1; i >= 0; i--, value >>= 8)
		bits.bytes[i] = value & 0xFF;
	PG_RETURN_BYTEA_P(bits.value);
}

Datum
td_bits_to_integer(PG_FUNCTION_ARGS)
{
	Bits bits = bits_argument(fcinfo, 0);
	uint64 value = bit_at(bits, 8 * bits.length - 1) ? PG_UINT64_MAX : 0;

	check_range("number of bytes", bits.length, sizeof(int64));
	for (int i = 0; i < bits.length; i++)
		value = value << 8 | bits.bytes[i];
	PG_RETURN_INT64(value);
}

/* (bytes, length, pad): cuts on the right, or pads there with zeros. */
Datum
td_bits_fit(PG_FUNCTION_ARGS)
{
	bytea *source = PG_GETARG_BYTEA_PP(0);
	int kept = Min((int) VARSIZE_ANY_EXHDR(source), PG_GETARG_INT32(1));
	Bits result = zero_bits(PG_GETARG_BOOL(2) ? PG_GETARG_INT32(1) : kept);

	memcpy(result.bytes, VARDATA_ANY(source), kept);
	PG_RETURN_BYTEA_P(result.value);
}

/* (left, right, operator): & | or # of the two, aligned at their low ends, or ~ of the first. */
Datum
td_bits_combine(PG_FUNCTION_ARGS)
{
	Bits left = bits_argument(fcinfo, 0);
	Bits right = bits_argument(fcinfo, 1);
	char symbol = PG_GETARG_CHAR(2);
	Bits result = zero_bits(Max(left.length, right.length));

	for (int i = 0; i < result.length; i++)
	{
		uint8 a = byte_at(left, i);
		uint8 b = byte_at(right, i);

		result.bytes[result.length - 1 - i] = symbol == '&'	  ? a & b
											  : symbol == '|' ? a | b
											  : symbol == '#' ? a ^ b
															  : ~a;
	}
	PG_RETURN_BYTEA_P(result.value);
}

/* (bytes, count, to the left, rotate) */
Datum
td_bits_move(PG_FUNCTION_ARGS)
{
	Bits source = bits_argument(fcinfo, 0);
	Bits result = zero_bits(source.length);
	int64 distance = PG_GETARG_BOOL(2) ? -(int64) PG_GETARG_INT32(1) : PG_GETARG_INT32(1);
	int count = 8 * source.length;

	for (int i = 0; i < count; i++)
		put_bit(result, i,
				bit_at(source, PG_GETARG_BOOL(3) ? ((i + distance) % count + count) % count
												 : i + distance));
	PG_RETURN_BYTEA_P(result.value);
}

Datum
td_bits_get(PG_FUNCTION_ARGS)
{
	Bits bits = bits_argument(fcinfo, 0);

	check_range("bit position", PG_GETARG_INT32(1), 8 * bits.length - 1);
	PG_RETURN_INT32(bit_at(bits, PG_GETARG_INT32(1)));
}

Datum
td_bits_set(PG_FUNCTION_ARGS)
{
	Bits source = bits_argument(fcinfo, 0);
	Bits result = zero_bits(source.length);

	check_range("bit position", PG_GETARG_INT32(1), 8 * source.length - 1);
	check_range("bit value", PG_GETARG_INT32(2), 1);
	memcpy(result.bytes, source.bytes, source.length);
	put_bit(result, PG_GETARG_INT32(1), PG_GETARG_INT32(2));
	PG_RETURN_BYTEA_P(result.value);
}

Datum
td_bits_count(PG_FUNCTION_ARGS)
{
	Bits bits = bits_argument(fcinfo, 0);
	int ones = pg_popcount((const char *) bits.bytes, bits.length);

	check_range("bit value", PG_GETARG_INT32(1), 1);
	PG_RETURN_INT32(PG_GETARG_INT32(1) == 1 ? ones : 8 * bits.length - ones);
}

/* (bytes, position, count) */
Datum
td_bits_part(PG_FUNCTION_ARGS)
{
	Bits source = bits_argument(fcinfo, 0);
	int position = PG_GETARG_INT32(1);
	int count = PG_GETARG_INT32(2);

	check_range("bit position", position, 8 * source.length - 1);
	check_range("number of bits", count, 8 * source.length - position);

	Bits result = zero_bits((count + 7) / 8);

	for (int i = 0; i < count; i++)
		put_bit(result, i, bit_at(source, position + i));
	PG_RETURN_BYTEA_P(result.value);
}
