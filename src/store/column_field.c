/*
 * Conversion between Datums and fields.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/transam.h"
#include "catalog/pg_type_d.h"
#include "fmgr.h"
#include "utils/lsyscache.h"
#include "varatt.h"

#include "src/base/decimal.h"
#include "src/store/column_field.h"

StaticAssertDecl(sizeof(Datum) == sizeof(int64), "integers are decoded straight into Datums");

TdStorageType
td_field_type(const FormData_pg_attribute *attribute)
{
	Oid type = attribute->atttypid;
	TdColumnKind kind = attribute->attbyval ? TD_COLUMN_INTEGER : TD_COLUMN_BYTES;

	if (type >= FirstGenbkiObjectId)
		type = getBaseType(type);
	if (type == FLOAT4OID || type == FLOAT8OID)
		kind = TD_COLUMN_FLOAT;
	else if (type == NUMERICOID)
		kind = TD_COLUMN_DECIMAL;
	return (TdStorageType){kind, attribute->attlen};
}

Size
td_field_raw_size(TdStorageType type, Datum value)
{
	if (type.length > 0)
		return type.length;
	if (VARATT_IS_EXTERNAL(DatumGetPointer(value)) || VARATT_IS_COMPRESSED(DatumGetPointer(value)))
		return toast_raw_datum_size(value) - VARHDRSZ;
	return VARSIZE_ANY_EXHDR(DatumGetPointer(value));
}

static inline void
end_field(StringInfo record, const uint8 *end)
{
	record->len = (int) ((const char *) end - record->data);
}

static void
append_bytes(StringInfo record, const void *bytes, Size size)
{
	uint8 *out = td_word_reserve(record, TD_FIELD_MAX_HEADER + size);

	end_field(record, td_record_put_bytes(out, bytes, (uint32) size));
}

static bool
append_decimal(StringInfo record, Datum numeric)
{
	int scale = td_decimal_scale(numeric);
	int64 value;

	if (scale < 0 || scale > TD_DECIMAL_MAX_DIGITS64 ||
		!td_decimal_to_int64(numeric, scale, &value))
		return false;
	end_field(record,
			  td_record_put_decimal(td_word_reserve(record, TD_FIELD_MAX_HEADER), value, scale));
	return true;
}

void
td_field_append(StringInfo record, TdStorageType type, Datum value)
{
	if (type.kind == TD_COLUMN_INTEGER || type.kind == TD_COLUMN_FLOAT)
	{
		int unused = 64 - 8 * type.length;
		uint8 *out = td_word_reserve(record, TD_FIELD_MAX_HEADER);

		end_field(record, td_record_put_integer(out, (int64) (value << unused) >> unused));
	}
	else if (type.length > 0)
		append_bytes(record, DatumGetPointer(value), type.length);
	else
	{
		struct varlena *plain = PG_DETOAST_DATUM_PACKED(value);

		if (type.kind != TD_COLUMN_DECIMAL || !append_decimal(record, PointerGetDatum(plain)))
			append_bytes(record, VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain));
		if (PointerGetDatum(plain) != value)
			pfree(plain);
	}
}

Datum
td_field_datum(TdStorageType type, const TdField *field)
{
	if (field->kind == TD_FIELD_INTEGER)
		return (Datum) field->value;
	if (field->kind == TD_FIELD_DECIMAL)
		return td_decimal_from_int64(field->value, field->scale);

	Size header = type.length > 0 ? 0 : VARHDRSZ;
	char *copy = palloc(header + field->bytes.size);

	if (header > 0)
		SET_VARSIZE(copy, header + field->bytes.size);
	memcpy(copy + header, field->bytes.data, field->bytes.size);
	return PointerGetDatum(copy);
}
