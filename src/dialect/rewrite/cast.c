/*
 * Conversions between types by Teradata's rules.  Each adds only the steps that the two types
 * leave a need for, so that columns stay bare for the planner.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"

#include "src/types/format.h"
#include "src/dialect/dialect.h"
#include "src/dialect/rewrite/rewrite.h"

/* Room for the text of a value whose width no picture fixes. */
#define FREE_TEXT_LENGTH 100

typedef struct Conversion
{
	TdTranslator *translator;
	TdType target;
	TdCastStyle style;
	int location;
} Conversion;

static _Noreturn void
cannot_convert(const Conversion *conversion, const TdValue *value)
{
	td_rewrite_error(conversion->translator, conversion->location, ERRCODE_CANNOT_COERCE, 3532,
					 "cannot convert %s to %s", td_type_name(&value->type),
					 td_type_name(&conversion->target));
}

static TdValue
cast_exactly(const char *sql, TdType type)
{
	return td_value_exact((TdValue){.sql = sql, .type = type});
}

static TdValue
cast_base(const char *sql, TdType type)
{
	return td_value(type, "%s::%s", sql, td_type_base_sql(&type));
}

/* The same expression under another Teradata type that PostgreSQL holds in the same way. */
static TdValue
relabel(TdValue value, TdType type)
{
	value.exact = value.exact && strcmp(td_type_sql(&value.type), td_type_sql(&type)) == 0;
	value.type = type;
	return value;
}

int
td_cast_integer_digits(const TdType *type)
{
	static const int digits[] = {3, 5, 10, 19};

	if (td_type_is_integer(type))
		return digits[type->kind - TD_TYPE_BYTEINT];
	if (type->kind == TD_TYPE_FLOAT || type->precision == TD_NO_LIMIT)
		return TD_MAX_DECIMAL_DIGITS + 1;
	return type->precision - type->scale;
}

TdValue
td_cast_to_wall_clock(TdValue value)
{
	if (value.zone == NULL)
		return value;
	value.type.with_zone = false;
	return td_value(value.type, "pg_catalog.timezone(%s, %s)%s", value.zone, value.sql,
					value.type.kind == TD_TYPE_TIME ? "::time" : "");
}

/* The repeat counts I and F of a picture are the integer and fraction digits of the type. */
static const char *
number_picture(const TdType *type)
{
	const char *format = td_type_format(type);
	StringInfoData picture;

	if (type->kind > TD_TYPE_DECIMAL || type->format == NULL)
		return format;
	initStringInfo(&picture);
	for (const char *at = format; *at != '\0'; at++)
	{
		char count = at >= format + 2 && at[-1] == '(' ? pg_ascii_toupper(*at) : '\0';

		if (count == 'I')
			appendStringInfo(&picture, "%d",
							 td_cast_integer_digits(type) + (strchr("9Zz", at[-2]) == NULL));
		else if (count == 'F')
			appendStringInfo(&picture, "%d", type->scale);
		else
			appendStringInfoChar(&picture, *at);
	}
	return picture.data;
}

static TdValue
format_number(TdValue value, bool trimmed)
{
	const char *format = number_picture(&value.type);
	TdType type = td_type_varchar(td_format_number_width(format), TD_CASE_DEFAULT);

	if (trimmed && td_type_is_integer(&value.type) && value.type.format == NULL)
		return td_value_from_text(type, psprintf("%s::pg_catalog.text", value.sql));

	const char *text = psprintf("tdext.format_value(%s::%s, %s)", value.sql,
								value.type.kind == TD_TYPE_FLOAT ? "double precision" : "numeric",
								td_name_literal(format));

	return td_value_from_text(type, trimmed ? psprintf("pg_catalog.btrim(%s)", text) : text);
}

static TdValue
format_datetime(TdValue value)
{
	const char *format = td_type_format(&value.type);
	const char *zone = value.zone != NULL ? psprintf(", %s", value.zone) : "";

	if (value.zone != NULL && value.type.kind == TD_TYPE_TIME)
	{
		value.sql = psprintf("pg_catalog.timezone(%s, %s)", value.zone, value.sql);
		zone = "";
	}
	return td_value_from_text(
		td_type_varchar(td_format_datetime_width(format), TD_CASE_DEFAULT),
		psprintf("tdext.format_value(%s, %s%s)", value.sql, td_name_literal(format), zone));
}

static const char *
format_period(TdValue value)
{
	TdType element = td_type_element(&value.type);

	if (element.format == NULL && element.kind == TD_TYPE_DATE)
		element.format = "YYYY-MM-DD";

	const char *format = td_name_literal(td_type_format(&element));

	return psprintf("tdext.format_period(%s, %s)", value.sql, format);
}

static TdValue
as_string(TdValue value, bool trimmed)
{
	const TdType *type = &value.type;
	TdType text = td_type_varchar(FREE_TEXT_LENGTH, TD_CASE_DEFAULT);

	if (td_type_is_string(type))
		return value;
	if (td_type_is_number(type))
		return format_number(value, trimmed);
	if (td_type_is_datetime(type))
		return format_datetime(value);
	if (type->kind == TD_TYPE_PERIOD)
		return td_value_from_text(text, format_period(value));
	if (type->kind == TD_TYPE_INTERVAL && !OidIsValid(type->oid))
		return td_value_from_text(text,
								  psprintf("tdext.format_interval(%s, %d, %d, %d, %d)", value.sql,
										   type->first, type->last, type->precision, type->scale));
	text.length = td_value_is_null(&value) ? 0 : TD_NO_LIMIT;
	if (td_type_is_bytes(type))
		return td_value_from_text(
			text, psprintf("pg_catalog.upper(pg_catalog.encode(%s, 'hex'))", value.sql));
	return td_value_from_text(text, psprintf("%s::pg_catalog.text", value.sql));
}

TdValue
td_cast_to_string(TdTranslator *translator, TdValue value, int location)
{
	return as_string(value, false);
}

static TdValue
to_string(const Conversion *conversion, TdValue value)
{
	TdType target = conversion->target;

	/* In CAST(d AS CHAR(8) FORMAT 'YYYYMMDD') the picture is that of the operand. */
	if (target.format != NULL && pg_ascii_toupper(target.format[0]) != 'X' &&
		conversion->style != TD_CAST_ASSIGN)
	{
		value.type.format = target.format;
		target.format = NULL;
	}
	value =
		as_string(value, conversion->style == TD_CAST_EXPLICIT || conversion->style == TD_CAST_TRY);
	if (target.case_rule == TD_CASE_DEFAULT && conversion->style != TD_CAST_ASSIGN)
		target.case_rule = value.type.case_rule;
	if (target.uppercase && !value.type.uppercase)
		value =
			td_value_from_text(value.type, psprintf("pg_catalog.upper(%s)", td_value_text(value)));

	bool bounded = target.length != TD_NO_LIMIT && target.kind != TD_TYPE_CLOB;
	bool fits =
		!bounded || (value.type.length != TD_NO_LIMIT && value.type.length <= target.length);
	bool pads = bounded && target.kind == TD_TYPE_CHAR &&
				(value.type.kind != TD_TYPE_CHAR || value.type.length != target.length);
	const char *sql = value.literal != NULL ? td_name_literal(value.literal) : value.sql;

	if (value.type.oid == BPCHAROID || value.type.oid == NAMEOID || OidIsValid(target.oid))
		sql = value.type.oid == target.oid && value.literal == NULL ? sql : td_value_text(value);
	if (!fits && td_dialect_session_mode == TD_MODE_ANSI && conversion->style != TD_CAST_TERADATA)
		sql = psprintf("tdext.fit_text(%s, %d)", td_value_text(value), target.length);
	if (!fits || pads)
		return cast_exactly(sql, target);
	if (td_type_oid(&value.type) == td_type_oid(&target))
		return relabel(value, target);

	TdValue result = cast_base(sql, target);

	result.literal = value.literal;
	return result;
}

/* The range of an exact type, for TRYCAST. */
static const char *
number_limits(const TdType *type)
{
	static const char *const integers[] = {"-128, 127", "-32768, 32767", "-2147483648, 2147483647",
										   "-9223372036854775808, 9223372036854775807"};

	if (td_type_is_integer(type))
		return integers[type->kind - TD_TYPE_BYTEINT];
	if (type->kind == TD_TYPE_FLOAT || type->scale == TD_NO_LIMIT)
		return "-1e308, 1e308";

	const char *largest = psprintf("(1e%d - 1e-%d)", td_cast_integer_digits(type), type->scale);

	return psprintf("-%s, %s", largest, largest);
}

static TdValue
read_number(const Conversion *conversion, TdValue value)
{
	const TdType *target = &conversion->target;

	if (conversion->style == TD_CAST_TRY)
		return td_value_of(TD_TYPE_NUMBER, "tdext.try_number(%s, %s)", td_value_text(value),
						   number_limits(target));

	const char *number = value.literal != NULL ? td_format_read_number(value.literal) : NULL;

	if (number != NULL)
		return td_rewrite_number_literal(number);
	return td_value_of(TD_TYPE_NUMBER, "tdext.parse_number(%s)", td_value_text(value));
}

static TdValue
as_number(const Conversion *conversion, TdValue value)
{
	const TdType *type = &value.type;

	if (td_type_is_number(type))
		return value;
	if (td_type_is_string(type))
		return read_number(conversion, value);
	switch (type->kind)
	{
		case TD_TYPE_UNKNOWN:
			return td_value_of(TD_TYPE_NUMBER, "%s::numeric", value.sql);
		case TD_TYPE_BOOLEAN:
			return td_value_of(TD_TYPE_INTEGER, "%s::integer", value.sql);
		case TD_TYPE_DATE:
			return td_value_of(TD_TYPE_INTEGER, "tdext.date_to_integer(%s)", value.sql);
		case TD_TYPE_TIME:
			return td_value_of(TD_TYPE_NUMBER, "tdext.format_value(%s, 'HHMISS')::numeric",
							   value.sql);
		case TD_TYPE_INTERVAL:
			return td_value_of(TD_TYPE_NUMBER, "tdext.interval_units(%s, %d)", value.sql,
							   type->last);
		case TD_TYPE_BYTE:
		case TD_TYPE_VARBYTE:
			return td_value_of(TD_TYPE_BIGINT, "tdext.bytes_to_integer(%s)", value.sql);
		case TD_TYPE_JSON:
		case TD_TYPE_OTHER:
			return read_number(conversion, as_string(value, true));
		default:
			cannot_convert(conversion, &value);
	}
}

static TdValue
to_integer(TdValue value, TdType target)
{
	if (!td_type_is_integer(&value.type))
	{
		bool whole = value.type.kind == TD_TYPE_DECIMAL && value.type.scale == 0;

		return cast_exactly(whole ? value.sql : psprintf("pg_catalog.trunc(%s)", value.sql),
							target);
	}
	if (td_type_oid(&value.type) == td_type_oid(&target) &&
		(target.kind != TD_TYPE_BYTEINT || value.type.kind == TD_TYPE_BYTEINT))
		return relabel(value, target);
	return cast_exactly(value.sql, target);
}

static TdValue
to_decimal(TdValue value, TdType target)
{
	const TdType *type = &value.type;
	bool numeric = td_type_oid(type) == NUMERICOID;
	const char *sql = numeric ? value.sql : psprintf("%s::numeric", value.sql);

	if (target.scale == TD_NO_LIMIT)
		return numeric ? relabel(value, target) : td_value(target, "%s", sql);

	bool rounds =
		type->kind == TD_TYPE_FLOAT || type->scale == TD_NO_LIMIT || type->scale > target.scale;

	/* Halves go to the even neighbour, but for NUMBER away from zero as in PostgreSQL. */
	if (rounds && target.kind == TD_TYPE_DECIMAL)
		return cast_exactly(psprintf("tdext.round_even(%s, %d)", sql, target.scale), target);
	if (numeric && type->scale == target.scale &&
		td_cast_integer_digits(type) <= td_cast_integer_digits(&target))
		return relabel(value, target);
	return cast_exactly(value.sql, target);
}

static TdValue
to_number(const Conversion *conversion, TdValue value)
{
	TdType target = conversion->target;

	if (value.type.kind == TD_TYPE_UNKNOWN &&
		(target.kind != TD_TYPE_DECIMAL || td_value_is_null(&value)))
		return cast_exactly(value.sql, target);
	value = as_number(conversion, value);
	if (td_type_is_integer(&target))
		return to_integer(value, target);
	if (target.kind != TD_TYPE_FLOAT)
	{
		TdValue result = to_decimal(value, target);

		result.literal = NULL;
		return result;
	}
	return td_type_oid(&value.type) == FLOAT8OID ? relabel(value, target)
												 : cast_exactly(value.sql, target);
}

/* Only a FORMAT written in the conversion itself shuts out the ISO form. */
static TdValue
read_datetime(const Conversion *conversion, TdValue value)
{
	TdType target = conversion->target;
	bool stated = target.format != NULL && conversion->style != TD_CAST_ASSIGN &&
				  conversion->style != TD_CAST_IMPLICIT;
	const char *format = td_type_format(&target);

	if (value.literal != NULL && conversion->style != TD_CAST_TRY)
		return td_rewrite_datetime_literal(conversion->translator, value.literal, &target, format,
										   !stated, conversion->location);
	return td_value(target, "tdext.parse_%s%s(%s, %s, %s, %s)",
					target.kind == TD_TYPE_DATE	  ? "date"
					: target.kind == TD_TYPE_TIME ? "time"
												  : "timestamp",
					target.with_zone ? "tz" : "", td_value_text(value), td_name_literal(format),
					stated ? "false" : "true", conversion->style == TD_CAST_TRY ? "true" : "false");
}

static TdValue
to_datetime(const Conversion *conversion, TdValue value)
{
	TdType target = conversion->target;
	const char *zone = target.with_zone ? value.zone : NULL;

	if (td_type_is_string(&value.type))
		return read_datetime(conversion, value);
	if (td_type_is_number(&value.type) && target.kind == TD_TYPE_DATE)
		return td_value(target, "tdext.integer_to_date(%s)",
						to_integer(value, td_type_make(TD_TYPE_INTEGER)).sql);
	if (td_type_is_number(&value.type) && target.kind == TD_TYPE_TIME)
		return read_datetime(conversion, format_number((TdValue){.sql = value.sql,
																 .type = {.kind = value.type.kind,
																		  .format = "99:99:99"}},
													   true));
	if (value.type.kind == TD_TYPE_PERIOD)
		value = td_value(td_type_element(&value.type), "pg_catalog.lower(%s)", value.sql);
	if (value.type.kind == TD_TYPE_UNKNOWN)
		return cast_base(value.sql, target);
	if (!td_type_is_datetime(&value.type) ||
		(value.type.kind != target.kind && value.type.kind != TD_TYPE_TIMESTAMP &&
		 target.kind != TD_TYPE_TIMESTAMP))
		cannot_convert(conversion, &value);

	if (target.kind == TD_TYPE_DATE)
		value = td_cast_to_wall_clock(value);
	else if (value.type.kind == TD_TYPE_TIME && target.kind == TD_TYPE_TIMESTAMP)
		value = cast_base(psprintf("(CURRENT_DATE + %s)", value.sql),
						  (TdType){.kind = TD_TYPE_TIMESTAMP,
								   .scale = value.type.scale,
								   .with_zone = value.type.with_zone});
	if (target.kind == TD_TYPE_TIME && target.with_zone && value.type.kind == TD_TYPE_TIMESTAMP)
		value.sql = psprintf("%s::timestamp with time zone", value.sql);

	bool shortens = target.kind != TD_TYPE_DATE && value.type.scale > target.scale;

	value = td_type_oid(&value.type) == td_type_oid(&target) ? relabel(value, target)
															 : cast_base(value.sql, target);
	if (shortens)
		value = td_value(target, "tdext.cut_seconds(%s, %d)", value.sql, target.scale);
	value.zone = zone;
	return value;
}

static TdValue
to_interval(const Conversion *conversion, TdValue value)
{
	static const char *const units[] = {"year", "month", "day", "hour", "minute", "second"};
	TdType target = conversion->target;
	const TdType *type = &value.type;
	const char *sql = value.sql;

	if (type->kind == TD_TYPE_UNKNOWN)
		sql = psprintf("%s::interval", sql);
	else if (td_type_is_string(type))
		sql = psprintf("tdext.parse_interval(%s, %d, %d)", td_value_text(value), target.first,
					   target.last);
	else if (td_type_is_number(type) && (target.first == target.last || OidIsValid(target.oid)))
		sql = psprintf("(%s * '1 %s'::interval)",
					   target.last == TD_FIELD_SECOND
						   ? sql
						   : to_integer(value, td_type_make(TD_TYPE_BIGINT)).sql,
					   units[target.first]);
	else if (type->kind != TD_TYPE_INTERVAL ||
			 (!OidIsValid(target.oid) && !OidIsValid(type->oid) &&
			  (type->first <= TD_FIELD_MONTH) != (target.first <= TD_FIELD_MONTH)))
		cannot_convert(conversion, &value);
	if (OidIsValid(target.oid))
		return td_value(target, "%s", sql);
	return td_value(target, "tdext.fit_interval(%s, %d, %d, %d, %d)", sql, target.first,
					target.last, target.precision, target.scale);
}

static TdValue
to_period(const Conversion *conversion, TdValue value)
{
	Conversion bound = *conversion;
	TdValue begin;
	TdValue end;

	bound.target = td_type_element(&conversion->target);
	if (value.type.kind == TD_TYPE_UNKNOWN)
		return cast_exactly(value.sql, conversion->target);
	if (td_type_is_string(&value.type))
	{
		begin = td_value_from_text(value.type,
								   psprintf("tdext.period_bound(%s, 1)", td_value_text(value)));
		end = td_value_from_text(value.type,
								 psprintf("tdext.period_bound(%s, 2)", td_value_text(value)));
	}
	else if (value.type.kind != TD_TYPE_PERIOD)
		cannot_convert(conversion, &value);
	else if (td_type_oid(&value.type) == td_type_oid(&conversion->target) &&
			 value.type.scale <= conversion->target.scale)
		return relabel(value, conversion->target);
	else
	{
		begin = td_value(td_type_element(&value.type), "pg_catalog.lower(%s)", value.sql);
		end = td_value(td_type_element(&value.type), "pg_catalog.upper(%s)", value.sql);
	}
	return td_value(conversion->target, "tdext.period(%s, %s)", to_datetime(&bound, begin).sql,
					to_datetime(&bound, end).sql);
}

static TdValue
to_bytes(const Conversion *conversion, TdValue value)
{
	TdType target = conversion->target;

	if (value.type.kind == TD_TYPE_UNKNOWN)
		value = td_value_of(TD_TYPE_VARBYTE, "%s::pg_catalog.bytea", value.sql);
	if (!td_type_is_bytes(&value.type))
		cannot_convert(conversion, &value);
	if (target.kind == TD_TYPE_BLOB || target.length == TD_NO_LIMIT)
	{
		target.length = target.kind == TD_TYPE_BLOB ? target.length : value.type.length;
		return relabel(value, target);
	}
	if (value.type.kind == target.kind && value.type.length == target.length)
		return relabel(value, target);
	return td_value(target, "tdext.fit_bytes(%s, %d, %s)", value.sql, target.length,
					target.kind == TD_TYPE_BYTE ? "true" : "false");
}

/* Types that Teradata's rules say nothing about convert as in PostgreSQL. */
static TdValue
to_other(const Conversion *conversion, TdValue value)
{
	TdType target = conversion->target;

	if (value.type.kind != TD_TYPE_UNKNOWN && td_type_oid(&value.type) == td_type_oid(&target))
		return relabel(value, target);
	if (td_type_is_string(&value.type))
		return cast_exactly(
			value.literal != NULL ? td_name_literal(value.literal) : td_value_text(value), target);
	if (target.kind == TD_TYPE_BOOLEAN && td_type_is_number(&value.type))
		return td_value(target, "(%s <> 0)", value.sql);

	Oid source = td_type_oid(&value.type);
	Oid wanted = td_type_oid(&target);

	if (value.type.kind != TD_TYPE_UNKNOWN &&
		!can_coerce_type(1, &source, &wanted, COERCION_EXPLICIT))
		cannot_convert(conversion, &value);
	return cast_exactly(value.sql, target);
}

static void
check_format(const Conversion *conversion, const TdType *type, const char *format)
{
	bool valid = true;

	if (format != NULL && td_type_is_number(type))
		valid = td_format_is_number_picture(format);
	else if (format != NULL && td_type_is_datetime(type))
		valid = td_format_is_datetime_picture(format);
	if (!valid)
		td_rewrite_error(conversion->translator, conversion->location,
						 ERRCODE_INVALID_PARAMETER_VALUE, 3530, "invalid FORMAT '%s' for %s",
						 format, td_type_name(type));
}

/* A conversion without a type keeps the operand's, and changes the attributes that it names. */
static TdValue
set_attributes(const Conversion *conversion, TdValue value)
{
	const TdType *given = &conversion->target;
	Conversion restated = *conversion;

	if (given->case_rule != TD_CASE_DEFAULT || given->uppercase)
	{
		value = td_value_plain(as_string(value, false));
		restated.target = value.type;
		restated.target.uppercase |= given->uppercase;
		if (given->case_rule != TD_CASE_DEFAULT)
			restated.target.case_rule = given->case_rule;
		value = to_string(&restated, value);
	}
	check_format(conversion, &value.type, given->format);
	value.type.format = given->format != NULL ? given->format : value.type.format;
	value.type.title = given->title != NULL ? given->title : value.type.title;
	value.type.charset = given->charset != TD_CHARSET_DEFAULT ? given->charset : value.type.charset;
	return value;
}

TdValue
td_cast(TdTranslator *translator, TdValue value, TdType target, TdCastStyle style, int location)
{
	Conversion conversion = {translator, target, style, location};

	if (target.kind == TD_TYPE_UNKNOWN)
		return set_attributes(&conversion, value);
	if (target.title == NULL && (style == TD_CAST_EXPLICIT || style == TD_CAST_TERADATA))
		conversion.target.title = value.type.title;
	if (target.kind == TD_TYPE_OTHER && !OidIsValid(target.oid))
		conversion.target = target = td_type_from_oid(td_type_oid(&target), -1);
	if (style == TD_CAST_EXPLICIT || style == TD_CAST_TERADATA)
		check_format(&conversion, &target, target.format);
	if (td_type_is_string(&target))
		return to_string(&conversion, value);
	if (td_type_is_number(&target))
	{
		conversion.target.oid = InvalidOid;
		return to_number(&conversion, value);
	}
	if (td_type_is_datetime(&target))
		return to_datetime(&conversion, value);
	if (td_type_is_bytes(&target))
		return to_bytes(&conversion, value);
	if (target.kind == TD_TYPE_INTERVAL)
		return to_interval(&conversion, value);
	return target.kind == TD_TYPE_PERIOD ? to_period(&conversion, value)
										 : to_other(&conversion, value);
}

TdValue
td_translate_cast(TdTranslator *translator, TdValue value, const TdType *target, TdCastStyle style,
				  int location)
{
	return td_value_exact(td_cast(translator, value, *target, style, location));
}

TdValue
td_cast_to(TdTranslator *translator, TdValue value, TdTypeKind kind, int location)
{
	return td_cast(translator, value, td_type_make(kind), TD_CAST_IMPLICIT, location);
}

TdValue
td_cast_to_datetime(TdTranslator *translator, TdValue value, int location)
{
	if (td_type_is_datetime(&value.type))
		return value;

	bool has_clock = value.literal != NULL && strchr(value.literal, ':') != NULL;

	return td_cast_to(translator, value, has_clock ? TD_TYPE_TIMESTAMP : TD_TYPE_DATE, location);
}
