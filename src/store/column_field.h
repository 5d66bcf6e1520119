/*
 * How Datums become the fields of records, and back.
 */
#ifndef TD_STORE_COLUMN_FIELD_H
#define TD_STORE_COLUMN_FIELD_H

#include "catalog/pg_attribute.h"

#include "src/codec/record.h"
#include "src/store/column.h"

/* All that storage needs to know of a type. */
typedef struct TdStorageType
{
	TdColumnKind kind; /* DECIMAL for any numeric, though some values end up as bytes */
	int16 length;	   /* in bytes, or -1 for a varlena */
} TdStorageType;

/* Looks through domains.  A dropped column keeps only its length and how it is passed. */
extern TdStorageType td_field_type(const FormData_pg_attribute *attribute);

/* The number of bytes that a value has once it is detoasted; cheap. */
extern Size td_field_raw_size(TdStorageType type, Datum value);

/* Appends a value that is not NULL, detoasting it.  Leaks nothing. */
extern void td_field_append(StringInfo record, TdStorageType type, Datum value);

/* The value of a field that is not NULL.  One passed by reference goes in the current context. */
extern Datum td_field_datum(TdStorageType type, const TdField *field);

/* The float8 that a FLOAT column's integer stands for. */
static inline double
td_field_float(TdStorageType type, int64 bits)
{
	int32 narrow_bits = (int32) bits;
	float narrow;
	double wide;

	memcpy(&narrow, &narrow_bits, sizeof(narrow));
	memcpy(&wide, &bits, sizeof(wide));
	return type.length == sizeof(float) ? narrow : wide;
}

/* What TdColumnStats holds as a bound for the integer of a FLOAT column. */
static inline int64
td_field_float_bound(TdStorageType type, int64 bits)
{
	double wide = td_field_float(type, bits);

	memcpy(&bits, &wide, sizeof(bits));
	return bits;
}

#endif
