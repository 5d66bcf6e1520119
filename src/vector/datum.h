/*
 * Single values between Datums and their form in a vector; for the files of this folder.
 */
#ifndef TD_VECTOR_DATUM_H
#define TD_VECTOR_DATUM_H

#include "catalog/pg_type_d.h"
#include "fmgr.h"
#include "varatt.h"

#include "src/base/decimal.h"
#include "src/vector/vector.h"

static inline int64
td_datum_to_int(const TdType *type, Datum datum)
{
	if (type->length == 8)
		return DatumGetInt64(datum);
	if (type->length == 2)
		return DatumGetInt16(datum);
	return type->oid == OIDOID ? (int64) DatumGetObjectId(datum) : DatumGetInt32(datum);
}

static inline double
td_datum_to_float(const TdType *type, Datum datum)
{
	return type->length == 8 ? DatumGetFloat8(datum) : DatumGetFloat4(datum);
}

static inline Datum
td_datum_from_float(const TdType *type, double value)
{
	return type->length == 8 ? Float8GetDatum(value) : Float4GetDatum((float4) value);
}

/* The varlena must not be toasted. */
static inline TdText
td_datum_to_text(Datum datum)
{
	const struct varlena *value = (const struct varlena *) DatumGetPointer(datum);

	return td_text_make(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
}

/* Writes to int-aligned memory of VARHDRSZ + value->length bytes. */
static inline Datum
td_datum_write_text(const TdText *value, void *out)
{
	SET_VARSIZE(out, VARHDRSZ + value->length);
	memcpy(VARDATA(out), td_text_data(value), value->length);
	return PointerGetDatum(out);
}

/* Expands a compressed or external varlena in the current memory context. */
static inline Datum
td_datum_detoast(Datum datum)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);

	if (unlikely(VARATT_IS_COMPRESSED(value) || VARATT_IS_EXTERNAL(value)))
		return PointerGetDatum(pg_detoast_datum_packed(value));
	return datum;
}

/* A decimal of a vector, without the zeros that it does not print. */
static inline int64
td_decimal_displayed(const TdVector *vector, int index)
{
	int hidden = vector->scale - td_vector_dscale(vector, index);

	return hidden == 0 ? vector->ints[index] : vector->ints[index] / td_decimal_powers64[hidden];
}

/*
 * Makes a decimal vector of values that are each scaled by their own dscale.  It changes the
 * values and keeps the arrays; null rows must hold zeros.  NULL if no one scale fits them all.
 */
extern TdVector *td_decimals_align(int64 *values, const uint8 *dscales, const bool *nulls,
								   int count, TdArena *arena);

#endif
