/*
 * Reading the columns of a container.  Every call touches only the pages that its rows need.
 *
 * A column added after the container was written reads as its constant default, a dropped one as
 * NULL, and one in a ROW group like any other.  Calls take any number of rows.  The value of a
 * NULL row is some valid value or code within the bounds, or an empty string; as a Datum of a
 * fixed-length type or numeric it must not be used.  Bad bytes go to the source's corrupt().
 */
#ifndef TD_STORE_COLUMN_H
#define TD_STORE_COLUMN_H

#include "src/store/container.h"

/* How one container holds a column.  These numbers are on disk. */
typedef enum TdColumnKind
{
	TD_COLUMN_INTEGER = 1, /* any type passed by value but the floats, sign-extended to 64 bits */
	TD_COLUMN_FLOAT = 2,   /* the bits of a float8, or of a float4 sign-extended */
	TD_COLUMN_DECIMAL = 3, /* numerics that all fit int64 at one scale */
	TD_COLUMN_BYTES = 4	   /* any type passed by reference, and all other numerics */
} TdColumnKind;

/*
 * The bounds cover the values that are not NULL, and are 0 when there are none.
 *   INTEGER, DECIMAL  the least and greatest integer
 *   FLOAT             the bits of the least and greatest as float8, NaN being the greatest
 *   BYTES             the least and greatest td_column_prefix()
 */
typedef struct TdColumnStats
{
	TdColumnKind kind;
	int scale;		   /* DECIMAL: of the integers; it may differ between containers */
	bool mixed_scales; /* DECIMAL: some values display fewer digits; Datums have their own */
	uint32 nulls;	   /* how many rows are NULL */
	int64 min;
	int64 max;
} TdColumnStats;

/* The distinct values of a column, in no stated order.  Codes index it. */
typedef struct TdDictionary
{
	uint32 count;
	const int64 *integers; /* unless the kind is BYTES */
	const Datum *datums;   /* if it is */
} TdDictionary;

/* For display. */
typedef struct TdColumnStorage
{
	const char *encoding;
	bool zstd;			  /* over that encoding */
	AttrNumber row_group; /* the first column of its ROW group, or 0 */
	uint32 raw_size;
	uint32 stored_size; /* of the whole ROW group, if it is in one */
} TdColumnStorage;

typedef struct TdColumn TdColumn;

/* The first 8 bytes, zero-padded, as an integer that orders as memcmp() does. */
static inline int64
td_column_prefix(const void *bytes, size_t size)
{
	uint64 prefix = 0;

	for (size_t i = 0; i < sizeof(prefix); i++)
		prefix = prefix << 8 | (i < size ? ((const uint8 *) bytes)[i] : 0);
	return (int64) (prefix ^ (UINT64CONST(1) << 63));
}

/* Returns the container's reader of a column.  Reads only the container's header. */
extern TdColumn *td_column_open(TdContainer *container, AttrNumber attnum);
extern const TdColumnStats *td_column_stats(TdColumn *column);
extern TdColumnStorage td_column_storage(TdColumn *column);

extern void td_column_nulls(TdColumn *column, TdRows rows, bool *out);

/* For any kind but BYTES.  The narrow forms are for INTEGER and DECIMAL whose bounds fit. */
extern void td_column_int64(TdColumn *column, TdRows rows, int64 *out);
extern void td_column_int32(TdColumn *column, TdRows rows, int32 *out);
extern void td_column_int16(TdColumn *column, TdRows rows, int16 *out);

/* For a DECIMAL with mixed_scales: the digits that each row displays, at most the column's scale.
 */
extern void td_column_scales(TdColumn *column, TdRows rows, uint8 *out);

/*
 * For INTEGER and DECIMAL: clears bit i (bit i % 64 of word i / 64) unless row first + i lies in
 * [low, high], without storing any value.  NULL rows give either answer, and bits from count to
 * the end of their word are cleared.  For BYTES held as codes, it tests the codes.
 */
extern void td_column_between(TdColumn *column, uint32 first, uint32 count, int64 low, int64 high,
							  uint64 *bits);

/*
 * The number of dictionary entries, or 0 if the column is not held as codes.  Asking for the
 * dictionary decodes it, once; it lives as long as the container.  Codes are below its count.
 */
extern uint32 td_column_dictionary_size(TdColumn *column);
extern const TdDictionary *td_column_dictionary(TdColumn *column);
extern void td_column_codes(TdColumn *column, TdRows rows, uint16 *out);

/*
 * For any kind.  Values passed by reference are aligned for their type and have plain 4-byte
 * headers.  They lie in the current context, where they cannot be freed one by one, or in the
 * container's dictionary.
 */
extern void td_column_datums(TdColumn *column, TdRows rows, Datum *out);

/* One value, always in the current context; decodes no dictionary. */
extern Datum td_column_fetch(TdColumn *column, uint32 row, bool *isnull);

#endif
