/*
 * The row hash, which places rows and orders runs.  It is a disk format, pinned by test vectors.
 *
 * Each value has a 64-bit hash, and the row hash is the top half of their sum, so column order is
 * irrelevant.  NULL, zero and blank strings contribute 0.  Equal integers, decimals and whole
 * floats hash alike, a date hashes as Teradata's integer form, and strings ignore case and trailing
 * blanks.  Other types use their default hash operator class, as hash partitioning does.
 */
#ifndef TD_BASE_ROWHASH_H
#define TD_BASE_ROWHASH_H

#include "fmgr.h"

#define TD_BUCKET_BITS 20
#define TD_BUCKET_COUNT (1 << TD_BUCKET_BITS)

typedef enum TdHashKind
{
	TD_HASH_NONE, /* the type has no row hash: its values contribute 0, but see length */
	TD_HASH_BOOL,
	TD_HASH_INT2,
	TD_HASH_INT4,
	TD_HASH_INT8, /* also time, timestamps and money */
	TD_HASH_FLOAT4,
	TD_HASH_FLOAT8,
	TD_HASH_NUMERIC,
	TD_HASH_DATE,
	TD_HASH_STRING,
	TD_HASH_CSTRING, /* name, and literals of unknown type */
	TD_HASH_OPCLASS
} TdHashKind;

/* How to hash the values of one type.  Owns no memory and may be copied within a process. */
typedef struct TdHasher
{
	TdHashKind kind;
	Oid collation;
	FmgrInfo *function; /* TD_HASH_OPCLASS: in the type cache */
	int16 length; /* TD_HASH_NONE: typlen, if the bytes are hashed as the type has no equality */
} TdHasher;

extern TdHasher td_rowhash_hasher(Oid type, Oid collation);

/* The hash of a value that is not NULL.  May leak a detoasted copy in the current context. */
extern uint64 td_rowhash_datum(const TdHasher *hasher, Datum value);

/* The same for values that are not in Datum form. */
static inline uint64
td_rowhash_int(int64 value)
{
	uint64 bits = (uint64) value;

	bits = (bits ^ (bits >> 30)) * UINT64CONST(0xBF58476D1CE4E5B9);
	bits = (bits ^ (bits >> 27)) * UINT64CONST(0x94D049BB133111EB);
	return bits ^ (bits >> 31);
}
extern uint64 td_rowhash_scaled(int128 value, int scale); /* value / 10^scale, scale 0 to 38 */
extern uint64 td_rowhash_date(int32 date);
extern uint64 td_rowhash_string(const char *string, size_t length);

/* The row hash, from the wrapping sum of the values' hashes. */
static inline uint32
td_rowhash_finish(uint64 sum)
{
	return (uint32) (sum >> 32);
}

static inline int32
td_rowhash_bucket(uint32 row_hash)
{
	return (int32) (row_hash >> (32 - TD_BUCKET_BITS));
}

#endif
