/*
 * Shapes, and the writing of row images.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type_d.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "src/types/strings.h"
#include "src/journal/shape.h"

static Oid
plain_type(Oid type)
{
	if (type >= FirstGenbkiObjectId)
		type = td_string_core_type(getBaseType(type));
	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return TEXTOID;
		case BOOLOID:
		case BYTEAOID:
		case DATEOID:
		case FLOAT4OID:
		case FLOAT8OID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case INTERVALOID:
		case MONEYOID:
		case NUMERICOID:
		case OIDOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case TIMETZOID:
		case UUIDOID:
			return type;
		default:
			return InvalidOid;
	}
}

TdShape *
td_shape_make(TupleDesc desc)
{
	TdShape *shape = palloc0(offsetof(TdShape, columns) + desc->natts * sizeof(TdShapeColumn));

	shape->desc = desc;
	shape->count = desc->natts;
	shape->is_plain = true;
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		TdShapeColumn *column = &shape->columns[i];
		Oid output;
		bool is_varlena;

		column->dropped = attribute->attisdropped;
		if (column->dropped)
			continue;
		column->storage = td_field_type(attribute);
		column->plain_type = plain_type(attribute->atttypid);
		if (OidIsValid(column->plain_type))
			continue;
		shape->is_plain = false;
		getTypeOutputInfo(attribute->atttypid, &output, &is_varlena);
		fmgr_info(output, &column->output);
	}
	return shape;
}

TdValues
td_shape_values(const TdShape *shape)
{
	return (TdValues){palloc0(shape->count * sizeof(Datum)), palloc(shape->count * sizeof(bool))};
}

static void
put_text(StringInfo out, const TdShapeColumn *column, Datum value)
{
	char *text = OutputFunctionCall(unconstify(FmgrInfo *, &column->output), value);
	Size size = strlen(text);
	uint8 *field = td_word_reserve(out, TD_FIELD_MAX_HEADER + size);

	out->len += (int) (td_record_put_bytes(field, text, (uint32) size) - field);
}

void
td_shape_put_row(StringInfo out, const TdShape *shape, TdImageForm form, TdValues row)
{
	for (int i = 0; i < shape->count; i++)
	{
		const TdShapeColumn *column = &shape->columns[i];

		if (row.nulls[i] || column->dropped)
			appendStringInfoCharMacro(out, TD_TAG_NULL);
		else if (OidIsValid(column->plain_type) || form == TD_FORM_RAW)
			td_field_append(out, column->storage, row.values[i]);
		else
			put_text(out, column, row.values[i]);
	}
}

int
td_shape_fix_settings(const TdShape *shape)
{
	static const char *const settings[][2] = {
		{"DateStyle", "ISO, YMD"},	 {"IntervalStyle", "postgres"}, {"TimeZone", "UTC"},
		{"extra_float_digits", "3"}, {"bytea_output", "hex"},		{"lc_monetary", "C"},
		{"xmloption", "content"},	 {"array_nulls", "on"},			{"search_path", "pg_catalog"},
	};

	if (shape->is_plain)
		return 0;

	int level = NewGUCNestLevel();

	for (size_t i = 0; i < lengthof(settings); i++)
		(void) set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);
	return level;
}

void
td_shape_restore_settings(int level)
{
	if (level > 0)
		AtEOXact_GUC(true, level);
}
