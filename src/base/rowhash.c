/*
 * The hash of each kind of value.  Every constant and step here is part of the disk format.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "port/pg_bswap.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
#include "varatt.h"

#include "src/base/casefold.h"
#include "src/base/rowhash.h"

/* A decimal hashes as its whole part modulo 2^64 and the first digits of its fraction. */
#define FRACTION_DIGITS 16

/* The stored form of numeric, which core keeps private but cannot change. */
#define NUMERIC_FORM_MASK 0xC000
#define NUMERIC_FORM_NEGATIVE 0x4000
#define NUMERIC_FORM_SHORT 0x8000
#define NUMERIC_FORM_SPECIAL 0xC000
#define NUMERIC_SHORT_NEGATIVE 0x2000
#define NUMERIC_SHORT_WEIGHT_SIGN 0x0040
#define NUMERIC_SHORT_WEIGHT_MASK 0x003F
#define NUMERIC_BASE 10000
#define NUMERIC_BASE_DIGITS 4

#define HIGH_BITS UINT64CONST(0x8080808080808080)

static uint64
hash_decimal(bool negative, uint64 whole, uint64 fraction)
{
	if (negative)
	{
		whole = -whole;
		fraction = -fraction;
	}
	return td_rowhash_int((int64) (whole + td_rowhash_int((int64) fraction)));
}

static uint128
power_of_ten(int exponent)
{
	static const uint32 small[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
	uint128 power = small[exponent % 8];

	for (; exponent >= 8; exponent -= 8)
		power *= small[8];
	return power;
}

uint64
td_rowhash_scaled(int128 value, int scale)
{
	uint128 magnitude = value < 0 ? -(uint128) value : (uint128) value;
	uint128 unit = power_of_ten(scale);
	uint128 fraction;

	/* The usual case, without the cost of 128-bit division. */
	if (magnitude <= PG_UINT64_MAX && scale <= FRACTION_DIGITS)
		return hash_decimal(value < 0, (uint64) magnitude / (uint64) unit,
							(uint64) magnitude % (uint64) unit *
								(uint64) power_of_ten(FRACTION_DIGITS - scale));
	fraction = magnitude % unit;
	if (scale <= FRACTION_DIGITS)
		fraction *= power_of_ten(FRACTION_DIGITS - scale);
	else
		fraction /= power_of_ten(scale - FRACTION_DIGITS);
	return hash_decimal(value < 0, (uint64) (magnitude / unit), (uint64) fraction);
}

static uint16
numeric_word(const char *words, int index)
{
	uint16 word;

	memcpy(&word, words + index * sizeof(word), sizeof(word));
	return word;
}

static uint64
hash_numeric(const char *words, int nwords)
{
	uint16 header = numeric_word(words, 0);
	bool negative = (header & NUMERIC_FORM_MASK) == NUMERIC_FORM_NEGATIVE;
	int first = 1;
	int weight;
	uint64 whole = 0;
	uint64 fraction = 0;

	if ((header & NUMERIC_FORM_MASK) == NUMERIC_FORM_SPECIAL)
		return hash_decimal(false, header, PG_UINT64_MAX);
	if ((header & NUMERIC_FORM_MASK) == NUMERIC_FORM_SHORT)
	{
		negative = (header & NUMERIC_SHORT_NEGATIVE) != 0;
		weight = (header & NUMERIC_SHORT_WEIGHT_MASK) - (header & NUMERIC_SHORT_WEIGHT_SIGN);
	}
	else
		weight = (int16) numeric_word(words, first++);

	for (int place = Max(weight, -1); place >= -FRACTION_DIGITS / NUMERIC_BASE_DIGITS; place--)
	{
		int index = first + weight - place;
		uint16 digit = index >= first && index < nwords ? numeric_word(words, index) : 0;

		if (place >= 0)
			whole = whole * NUMERIC_BASE + digit;
		else
			fraction = fraction * NUMERIC_BASE + digit;
	}
	return hash_decimal(negative, whole, fraction);
}

static uint64
hash_float(double value)
{
	int64 bits;

	if (isnan(value))
		return hash_decimal(false, NUMERIC_FORM_SPECIAL, PG_UINT64_MAX);
	if (FLOAT8_FITS_IN_INT64(value) && value == rint(value))
		return td_rowhash_int((int64) value);
	memcpy(&bits, &value, sizeof(bits));
	return td_rowhash_int(bits);
}

uint64
td_rowhash_date(int32 date)
{
	int year;
	int month;
	int day;

	if (DATE_NOT_FINITE(date))
		return td_rowhash_int(date);
	j2date(date + POSTGRES_EPOCH_JDATE, &year, &month, &day);
	return td_rowhash_int((int64) (year - 1900) * 10000 + (int64) month * 100 + day);
}

/* Hashes a string whose letters outside ASCII are folded; *seen collects every bit of it. */
static inline uint64
hash_words(const char *string, size_t length, uint64 *seen)
{
	uint64 hash = length;

	for (size_t done = 0; done < length; done += sizeof(uint64))
	{
		uint64 word = 0;

		if (length - done >= sizeof(word))
		{
			memcpy(&word, string + done, sizeof(word));
#ifdef WORDS_BIGENDIAN
			word = pg_bswap64(word);
#endif
		}
		else
			for (size_t i = length; i > done; i--)
				word = word << 8 | (unsigned char) string[i - 1];
		*seen |= word;
		hash = td_rowhash_int(
			(int64) (hash * UINT64CONST(0x9E3779B97F4A7C15) + td_casefold_word(word)));
	}
	return hash;
}

uint64
td_rowhash_string(const char *string, size_t length)
{
	uint64 seen = 0;
	uint64 hash;
	char *folded;

	length = td_casefold_trimmed_length(string, length);
	hash = hash_words(string, length, &seen);
	if ((seen & HIGH_BITS) == 0)
		return hash;
	folded = palloc(length);
	td_casefold(string, length, folded);
	hash = hash_words(folded, length, &seen);
	pfree(folded);
	return hash;
}

uint64
td_rowhash_datum(const TdHasher *hasher, Datum value)
{
	struct varlena *bytes;

	switch (hasher->kind)
	{
		case TD_HASH_NONE:
			if (hasher->length != 0)
				return td_rowhash_int(datum_image_hash(value, false, hasher->length));
			break;
		case TD_HASH_BOOL:
			return td_rowhash_int(DatumGetBool(value));
		case TD_HASH_INT2:
			return td_rowhash_int(DatumGetInt16(value));
		case TD_HASH_INT4:
			return td_rowhash_int(DatumGetInt32(value));
		case TD_HASH_INT8:
			return td_rowhash_int(DatumGetInt64(value));
		case TD_HASH_FLOAT4:
			return hash_float(DatumGetFloat4(value));
		case TD_HASH_FLOAT8:
			return hash_float(DatumGetFloat8(value));
		case TD_HASH_DATE:
			return td_rowhash_date(DatumGetDateADT(value));
		case TD_HASH_NUMERIC:
			bytes = PG_DETOAST_DATUM_PACKED(value);
			return hash_numeric(VARDATA_ANY(bytes),
								(int) (VARSIZE_ANY_EXHDR(bytes) / sizeof(uint16)));
		case TD_HASH_STRING:
			bytes = PG_DETOAST_DATUM_PACKED(value);
			return td_rowhash_string(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
		case TD_HASH_CSTRING:
			return td_rowhash_string(DatumGetCString(value), strlen(DatumGetCString(value)));
		case TD_HASH_OPCLASS:
			return DatumGetUInt64(
				FunctionCall2Coll(hasher->function, hasher->collation, value, UInt64GetDatum(0)));
	}
	return 0;
}

/* The extension's own string and integer types are stored as core's are. */
static TdHashKind
extension_type_kind(Oid type)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	TdHashKind kind = TD_HASH_OPCLASS;
	Form_pg_type form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);
	form = (Form_pg_type) GETSTRUCT(tuple);
	if (form->typtype == TYPTYPE_BASE &&
		strcmp(get_namespace_name(form->typnamespace), "tdext") == 0)
	{
		if (form->typcategory == TYPCATEGORY_STRING && form->typlen == -1)
			kind = TD_HASH_STRING;
		else if (form->typcategory == TYPCATEGORY_NUMERIC && form->typlen == sizeof(int16))
			kind = TD_HASH_INT2;
	}
	ReleaseSysCache(tuple);
	return kind;
}

static TdHashKind
type_kind(Oid type, Oid collation)
{
	bool bytewise = !OidIsValid(collation) || get_collation_isdeterministic(collation);

	switch (type)
	{
		case BOOLOID:
			return TD_HASH_BOOL;
		case INT2OID:
			return TD_HASH_INT2;
		case INT4OID:
			return TD_HASH_INT4;
		case INT8OID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case MONEYOID:
			return TD_HASH_INT8;
		case FLOAT4OID:
			return TD_HASH_FLOAT4;
		case FLOAT8OID:
			return TD_HASH_FLOAT8;
		case NUMERICOID:
			return TD_HASH_NUMERIC;
		case DATEOID:
			return TD_HASH_DATE;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return bytewise ? TD_HASH_STRING : TD_HASH_OPCLASS;
		case NAMEOID:
		case UNKNOWNOID:
			return bytewise ? TD_HASH_CSTRING : TD_HASH_OPCLASS;
		default:
			return extension_type_kind(type);
	}
}

TdHasher
td_rowhash_hasher(Oid type, Oid collation)
{
	Oid base = getBaseType(type);
	TdHasher hasher = {.kind = type_kind(base, collation), .collation = collation};

	if (hasher.kind == TD_HASH_OPCLASS)
	{
		TypeCacheEntry *entry =
			lookup_type_cache(base, TYPECACHE_HASH_EXTENDED_PROC_FINFO | TYPECACHE_EQ_OPR);

		if (OidIsValid(entry->hash_extended_proc))
			hasher.function = &entry->hash_extended_proc_finfo;
		else
			hasher.kind = TD_HASH_NONE;
		if (!OidIsValid(entry->eq_opr) && !entry->typbyval)
			hasher.length = entry->typlen;
	}
	return hasher;
}
