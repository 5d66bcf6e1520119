/*
 * Teradata's data types: their defaults, their names, and the PostgreSQL types that hold them.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "varatt.h"

#include "src/types/strings.h"
#include "src/dialect/dialect.h"
#include "src/dialect/names.h"

void (*td_type_columns_hook)(Oid relid, TdColumnInfo *columns, int count) = NULL;

static const char *const field_names[] = {"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"};

/* By TdTypeKind; the PostgreSQL type of some kinds depends on more than the kind. */
static const struct
{
	const char *name;
	const char *sql;
	Oid oid;
} kinds[] = {
	[TD_TYPE_UNKNOWN] = {"INTEGER", "integer", INT4OID},
	[TD_TYPE_BOOLEAN] = {"BOOLEAN", "boolean", BOOLOID},
	[TD_TYPE_BYTEINT] = {"BYTEINT", "tdext.byteint", INT2OID},
	[TD_TYPE_SMALLINT] = {"SMALLINT", "smallint", INT2OID},
	[TD_TYPE_INTEGER] = {"INTEGER", "integer", INT4OID},
	[TD_TYPE_BIGINT] = {"BIGINT", "bigint", INT8OID},
	[TD_TYPE_DECIMAL] = {"DECIMAL", "numeric", NUMERICOID},
	[TD_TYPE_NUMBER] = {"NUMBER", "numeric", NUMERICOID},
	[TD_TYPE_FLOAT] = {"FLOAT", "double precision", FLOAT8OID},
	[TD_TYPE_CHAR] = {"CHAR"},
	[TD_TYPE_VARCHAR] = {"VARCHAR"},
	[TD_TYPE_CLOB] = {"CLOB"},
	[TD_TYPE_BYTE] = {"BYTE", "pg_catalog.bytea", BYTEAOID},
	[TD_TYPE_VARBYTE] = {"VARBYTE", "pg_catalog.bytea", BYTEAOID},
	[TD_TYPE_BLOB] = {"BLOB", "pg_catalog.bytea", BYTEAOID},
	[TD_TYPE_DATE] = {"DATE", "pg_catalog.date", DATEOID},
	[TD_TYPE_TIME] = {"TIME", "time", TIMEOID},
	[TD_TYPE_TIMESTAMP] = {"TIMESTAMP", "timestamp", TIMESTAMPOID},
	[TD_TYPE_INTERVAL] = {"INTERVAL", "interval", INTERVALOID},
	[TD_TYPE_PERIOD] = {"PERIOD"},
	[TD_TYPE_JSON] = {"JSON", "pg_catalog.json", JSONOID},
	[TD_TYPE_XML] = {"XML", "pg_catalog.xml", XMLOID},
	[TD_TYPE_OTHER] = {"UDT"},
};

static const struct
{
	TdTypeKind element;
	bool with_zone;
	const char *schema;
	const char *name;
} period_types[] = {
	{TD_TYPE_DATE, false, "pg_catalog", "daterange"},
	{TD_TYPE_TIMESTAMP, false, "pg_catalog", "tsrange"},
	{TD_TYPE_TIMESTAMP, true, "pg_catalog", "tstzrange"},
	{TD_TYPE_TIME, false, "tdext", "timerange"},
	{TD_TYPE_TIME, true, "tdext", "timetzrange"},
};

TdType
td_type_make(TdTypeKind kind)
{
	TdType type = {.kind = kind};

	if (kind == TD_TYPE_DECIMAL)
		type.precision = 5;
	else if (kind == TD_TYPE_NUMBER)
		type.precision = type.scale = TD_NO_LIMIT;
	else if (kind == TD_TYPE_CHAR || kind == TD_TYPE_BYTE)
		type.length = 1;
	else if (td_type_is_string(&type) || td_type_is_bytes(&type))
		type.length = TD_NO_LIMIT;
	else if (kind == TD_TYPE_TIME || kind == TD_TYPE_TIMESTAMP || kind == TD_TYPE_INTERVAL)
		type.scale = 6;
	if (kind == TD_TYPE_INTERVAL)
	{
		type.precision = 2;
		type.first = TD_FIELD_DAY;
		type.last = TD_FIELD_SECOND;
	}
	if (kind == TD_TYPE_PERIOD)
		type.element = TD_TYPE_DATE;
	return type;
}

TdType
td_type_decimal(int precision, int scale)
{
	return (TdType){.kind = TD_TYPE_DECIMAL, .precision = precision, .scale = scale};
}

TdType
td_type_varchar(int length, TdCaseRule case_rule)
{
	return (TdType){.kind = TD_TYPE_VARCHAR, .length = length, .case_rule = case_rule};
}

TdType
td_type_element(const TdType *period)
{
	return (TdType){.kind = period->element,
					.scale = period->scale,
					.with_zone = period->with_zone,
					.format = period->format};
}

bool
td_type_is_case_specific(const TdType *type)
{
	if (type->case_rule == TD_CASE_DEFAULT)
		return td_dialect_session_mode == TD_MODE_ANSI || type->charset == TD_CHARSET_GRAPHIC;
	return type->case_rule == TD_CASE_SPECIFIC;
}

static int
period_index(const TdType *type)
{
	for (size_t i = 1; i < lengthof(period_types); i++)
		if (period_types[i].element == type->element &&
			period_types[i].with_zone == type->with_zone)
			return i;
	return 0;
}

static Oid
period_oid(int index)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(period_types[index].name),
						   ObjectIdGetDatum(get_namespace_oid(period_types[index].schema, true)));
}

Oid
td_type_oid(const TdType *type)
{
	bool pads = type->kind == TD_TYPE_CHAR;

	if (OidIsValid(type->oid))
		return type->oid;
	if (td_type_is_string(type) && td_type_is_case_specific(type))
		return td_string_type(pads ? TD_STRING_CHAR_CS : TD_STRING_VARCHAR_CS);
	if (td_type_is_string(type))
		return td_string_type(pads ? TD_STRING_CHAR_CI : TD_STRING_VARCHAR_CI);
	if (type->kind == TD_TYPE_PERIOD)
		return period_oid(period_index(type));
	if (type->with_zone && type->kind != TD_TYPE_DATE)
		return type->kind == TD_TYPE_TIME ? TIMETZOID : TIMESTAMPTZOID;
	if (type->kind != TD_TYPE_OTHER)
		return kinds[type->kind].oid;

	List *names = list_make1(makeString(pstrdup(type->name)));

	if (type->schema != NULL)
		names = lcons(makeString(pstrdup(type->schema)), names);
	return typenameTypeId(NULL, makeTypeNameFromNameList(names));
}

char *
td_type_base_sql(const TdType *type)
{
	if (OidIsValid(type->oid))
		return format_type_extended(type->oid, -1,
									FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
	if (td_type_is_string(type))
		return psprintf("tdext.%schar_c%c", type->kind == TD_TYPE_CHAR ? "" : "var",
						td_type_is_case_specific(type) ? 's' : 'i');
	if (type->kind == TD_TYPE_PERIOD)
		return psprintf("%s.%s", period_types[period_index(type)].schema,
						period_types[period_index(type)].name);
	if (type->kind == TD_TYPE_OTHER)
		return pstrdup(td_name_qualify(type->schema, type->name));
	if (type->kind == TD_TYPE_BYTEINT)
		return pstrdup("smallint");
	return psprintf("%s%s", kinds[type->kind].sql,
					type->with_zone && type->kind != TD_TYPE_DATE ? " with time zone" : "");
}

static char *
interval_sql(const TdType *type)
{
	const char *seconds = type->last == TD_FIELD_SECOND ? psprintf("(%d)", type->scale) : "";

	if (type->first == type->last)
		return psprintf("interval %s%s", field_names[type->first], seconds);
	return psprintf("interval %s TO %s%s", field_names[type->first], field_names[type->last],
					seconds);
}

char *
td_type_sql(const TdType *type)
{
	bool bounded = (type->kind == TD_TYPE_CHAR || type->kind == TD_TYPE_VARCHAR) &&
				   type->length != TD_NO_LIMIT;

	if (bounded && OidIsValid(type->oid))
		return format_type_extended(type->oid, Max(type->length, 1) + VARHDRSZ,
									FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
	if (bounded)
		return psprintf("%s(%d)", td_type_base_sql(type), Max(type->length, 1));
	if (OidIsValid(type->oid))
		return td_type_base_sql(type);
	switch (type->kind)
	{
		case TD_TYPE_BYTEINT:
			return pstrdup(kinds[type->kind].sql);
		case TD_TYPE_DECIMAL:
		case TD_TYPE_NUMBER:
			if (type->scale == TD_NO_LIMIT)
				break;
			return psprintf("numeric(%d,%d)",
							type->precision > 0 ? type->precision : TD_MAX_DECIMAL_DIGITS,
							type->scale);
		case TD_TYPE_TIME:
		case TD_TYPE_TIMESTAMP:
			return psprintf("%s(%d)%s", kinds[type->kind].sql, type->scale,
							type->with_zone ? " with time zone" : "");
		case TD_TYPE_INTERVAL:
			return interval_sql(type);
		default:
			break;
	}
	return td_type_base_sql(type);
}

static char *
interval_name(const TdType *type)
{
	const char *first = field_names[type->first];

	if (type->first == TD_FIELD_SECOND)
		return psprintf("INTERVAL SECOND(%d,%d)", type->precision, type->scale);
	if (type->first == type->last)
		return psprintf("INTERVAL %s(%d)", first, type->precision);
	return psprintf("INTERVAL %s(%d) TO %s%s", first, type->precision, field_names[type->last],
					type->last == TD_FIELD_SECOND ? psprintf("(%d)", type->scale) : "");
}

char *
td_type_name(const TdType *type)
{
	const char *name = kinds[type->kind].name;
	TdType element = td_type_element(type);

	if ((td_type_is_string(type) || td_type_is_bytes(type)) && type->length != TD_NO_LIMIT)
		return psprintf("%s(%d)", name, type->length);
	if (type->kind == TD_TYPE_VARCHAR || type->kind == TD_TYPE_VARBYTE)
		return psprintf("%s(%d)", name, TD_MAX_STRING_LENGTH);
	switch (type->kind)
	{
		case TD_TYPE_DECIMAL:
		case TD_TYPE_NUMBER:
			if (type->precision != TD_NO_LIMIT)
				return psprintf("%s(%d,%d)", name, type->precision, type->scale);
			return type->scale != TD_NO_LIMIT ? psprintf("NUMBER(*,%d)", type->scale)
											  : pstrdup(name);
		case TD_TYPE_TIME:
		case TD_TYPE_TIMESTAMP:
			return psprintf("%s(%d)%s", name, type->scale,
							type->with_zone ? " WITH TIME ZONE" : "");
		case TD_TYPE_INTERVAL:
			return interval_name(type);
		case TD_TYPE_PERIOD:
			return psprintf("PERIOD(%s)", td_type_name(&element));
		case TD_TYPE_OTHER:
			return OidIsValid(type->oid) ? format_type_be(type->oid) : td_type_base_sql(type);
		default:
			return pstrdup(name);
	}
}

static const char *
clock_format(const TdType *type)
{
	return psprintf("%sHH:MI:SS%s%s", type->kind == TD_TYPE_TIMESTAMP ? "YYYY-MM-DDB" : "",
					type->scale > 0 ? psprintf(".S(%d)", type->scale) : "",
					type->with_zone ? "Z" : "");
}

static const char *
interval_format(const TdType *type)
{
	static const char *const later[] = {"", "-mm", "", " hh", ":mm", ":ss"};
	char *format = psprintf("-%c(%d)", "ymdhms"[type->first], type -> precision);

	for (int field = type->first + 1; field <= (int) type->last; field++)
		format = psprintf("%s%s", format, later[field]);
	return type->scale > 0 ? psprintf("%s.s(%d)", format, type->scale) : format;
}

const char *
td_type_format(const TdType *type)
{
	static const char *const integers[] = {"-(3)9", "-(5)9", "-(10)9", "-(19)9"};
	TdType element = td_type_element(type);

	if (type->format != NULL)
		return type->format;
	if (td_type_is_integer(type))
		return integers[type->kind - TD_TYPE_BYTEINT];
	switch (type->kind)
	{
		case TD_TYPE_UNKNOWN:
			return "-(10)9";
		case TD_TYPE_DECIMAL:
			return psprintf("-(%d).%s", type->precision - type->scale + 1,
							type->scale > 0 ? psprintf("9(%d)", type->scale) : "");
		case TD_TYPE_NUMBER:
			return "FN9";
		case TD_TYPE_FLOAT:
			return "-9.99999999999999E-999";
		case TD_TYPE_DATE:
			return td_dialect_ansi_dates ? "YYYY-MM-DD" : "YY/MM/DD";
		case TD_TYPE_TIME:
		case TD_TYPE_TIMESTAMP:
			return clock_format(type);
		case TD_TYPE_INTERVAL:
			return interval_format(type);
		case TD_TYPE_PERIOD:
			return td_type_format(&element);
		default:
			break;
	}
	if (type->length <= 0 || type->length > TD_MAX_STRING_LENGTH)
		return psprintf("X(%d)", TD_MAX_STRING_LENGTH);
	return psprintf("X(%d)", td_type_is_bytes(type) ? 2 * type->length : type->length);
}

static TdType
string_from_oid(Oid oid, int32 typmod)
{
	TdStringKind kind = td_string_kind(oid);
	TdType type =
		td_type_varchar(typmod >= (int32) VARHDRSZ ? typmod - (int32) VARHDRSZ : TD_NO_LIMIT,
						td_string_kind_folds(kind) ? TD_CASE_BLIND : TD_CASE_SPECIFIC);

	if (td_string_kind_pads(kind) || oid == BPCHAROID)
		type.kind = TD_TYPE_CHAR;
	if (kind == TD_STRING_NONE)
		type.oid = oid;
	return type;
}

static TdType
numeric_from_typmod(int32 typmod)
{
	int precision = ((typmod - (int32) VARHDRSZ) >> 16) & 0xFFFF;
	int scale = (typmod - (int32) VARHDRSZ) & 0x7FF;

	if (typmod < (int32) VARHDRSZ || precision > TD_MAX_DECIMAL_DIGITS || scale > precision)
		return td_type_make(TD_TYPE_NUMBER);
	return td_type_decimal(precision, scale);
}

/* An interval without fields may mix months and days, as none of Teradata's can. */
static TdType
interval_from_typmod(int32 typmod)
{
	static const int masks[] = {INTERVAL_MASK(YEAR), INTERVAL_MASK(MONTH),	INTERVAL_MASK(DAY),
								INTERVAL_MASK(HOUR), INTERVAL_MASK(MINUTE), INTERVAL_MASK(SECOND)};
	TdType type = td_type_make(TD_TYPE_INTERVAL);
	bool found = false;

	type.precision = 4;
	if (typmod < 0 || INTERVAL_RANGE(typmod) == INTERVAL_FULL_RANGE)
	{
		type.oid = INTERVALOID;
		return type;
	}
	for (int field = TD_FIELD_YEAR; field <= TD_FIELD_SECOND; field++)
		if (INTERVAL_RANGE(typmod) & masks[field])
		{
			type.first = found ? type.first : (TdTimeField) field;
			type.last = field;
			found = true;
		}
	type.scale = type.last == TD_FIELD_SECOND ? Min(INTERVAL_PRECISION(typmod), 6) : 0;
	return type;
}

static TdType
clock_from_typmod(TdTypeKind kind, bool with_zone, int32 typmod)
{
	return (TdType){.kind = kind, .with_zone = with_zone, .scale = typmod >= 0 ? typmod : 6};
}

static TdType
uncommon_from_oid(Oid oid, int32 typmod)
{
	if (td_string_kind(oid) != TD_STRING_NONE)
		return string_from_oid(oid, typmod);
	if (oid == td_byteint_type())
		return td_type_make(TD_TYPE_BYTEINT);
	if (get_typtype(oid) == TYPTYPE_DOMAIN)
	{
		Oid base = getBaseTypeAndTypmod(oid, &typmod);

		return td_type_from_oid(base, typmod);
	}
	for (size_t i = 0; i < lengthof(period_types); i++)
		if (period_oid(i) == oid)
			return (TdType){.kind = TD_TYPE_PERIOD,
							.element = period_types[i].element,
							.with_zone = period_types[i].with_zone,
							.scale = period_types[i].element == TD_TYPE_DATE ? 0 : 6};
	return (TdType){.kind = TD_TYPE_OTHER, .oid = oid};
}

TdType
td_type_from_oid(Oid oid, int32 typmod)
{
	switch (oid)
	{
		case InvalidOid:
		case UNKNOWNOID:
			return td_type_make(TD_TYPE_UNKNOWN);
		case BOOLOID:
			return td_type_make(TD_TYPE_BOOLEAN);
		case INT2OID:
			return td_type_make(TD_TYPE_SMALLINT);
		case INT4OID:
			return td_type_make(TD_TYPE_INTEGER);
		case INT8OID:
			return td_type_make(TD_TYPE_BIGINT);
		case NUMERICOID:
			return numeric_from_typmod(typmod);
		case FLOAT4OID:
		case FLOAT8OID:
			return (TdType){.kind = TD_TYPE_FLOAT, .oid = oid == FLOAT4OID ? oid : InvalidOid};
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case NAMEOID:
			return string_from_oid(oid, typmod);
		case BYTEAOID:
			return td_type_make(TD_TYPE_VARBYTE);
		case DATEOID:
			return td_type_make(TD_TYPE_DATE);
		case TIMEOID:
		case TIMETZOID:
			return clock_from_typmod(TD_TYPE_TIME, oid == TIMETZOID, typmod);
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return clock_from_typmod(TD_TYPE_TIMESTAMP, oid == TIMESTAMPTZOID, typmod);
		case INTERVALOID:
			return interval_from_typmod(typmod);
		case JSONOID:
		case JSONBOID:
			return (TdType){.kind = TD_TYPE_JSON, .oid = oid == JSONBOID ? oid : InvalidOid};
		case XMLOID:
			return td_type_make(TD_TYPE_XML);
		default:
			return uncommon_from_oid(oid, typmod);
	}
}

TdColumnInfo *
td_type_columns(Oid relid, int *count)
{
	Relation relation = relation_open(relid, NoLock);
	TupleDesc desc = RelationGetDescr(relation);
	TdColumnInfo *columns = palloc0(Max(desc->natts, 1) * sizeof(TdColumnInfo));

	*count = desc->natts;
	for (int i = 0; i < desc->natts; i++)
		columns[i].type =
			td_type_from_oid(TupleDescAttr(desc, i)->atttypid, TupleDescAttr(desc, i)->atttypmod);
	relation_close(relation, NoLock);
	if (td_type_columns_hook != NULL)
		td_type_columns_hook(relid, columns, *count);
	return columns;
}
