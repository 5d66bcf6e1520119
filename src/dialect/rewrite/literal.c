/*
 * Literals.  Dates, times and intervals are read here by Teradata's rules and written in a form
 * that no PostgreSQL setting can misread, so the planner sees plain constants.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "src/types/format.h"
#include "src/dialect/rewrite/rewrite.h"

#define MAX_BIGINT_DIGITS 18

static TdValue
number_literal(const char *text, TdType type)
{
	TdValue value = {
		.sql = text[0] == '-' ? psprintf("(%s)", text) : text, .type = type, .literal = text};
	bool whole = strpbrk(text, ".eE") == NULL;

	/* PostgreSQL reads a whole number as integer or bigint where it can. */
	if (type.kind == TD_TYPE_FLOAT)
		value.sql = psprintf("'%s'::double precision", text);
	else if (type.kind == TD_TYPE_BYTEINT || type.kind == TD_TYPE_SMALLINT)
		value.type.oid = INT4OID;
	else if (type.kind == TD_TYPE_DECIMAL && whole && type.precision <= MAX_BIGINT_DIGITS)
		value.type.oid = INT8OID;
	else if (type.kind != TD_TYPE_INTEGER && whole)
		value.sql = psprintf("%s::numeric", value.sql);
	value.exact = type.kind == TD_TYPE_FLOAT || type.kind == TD_TYPE_INTEGER;
	return value;
}

TdValue
td_rewrite_number_literal(const char *text)
{
	bool small = strpbrk(text, ".eE") == NULL && strlen(text) < 10;

	return number_literal(text, td_type_make(small ? TD_TYPE_INTEGER : TD_TYPE_NUMBER));
}

TdValue
td_rewrite_datetime_literal(TdTranslator *translator, const char *text, const TdType *type,
							const char *format, bool iso_too, int location)
{
	TdDatetime parsed;
	TdValue value = {.type = *type};

	if (!td_format_read_datetime(text, format, iso_too, type->kind != TD_TYPE_TIME, &parsed))
		td_rewrite_error(
			translator, location, ERRCODE_INVALID_DATETIME_FORMAT,
			td_format_error_number(type->kind != TD_TYPE_TIME, type->kind != TD_TYPE_DATE),
			"invalid %s: \"%s\"",
			type->kind == TD_TYPE_DATE	 ? "date"
			: type->kind == TD_TYPE_TIME ? "time"
										 : "timestamp",
			text);
	value.type.oid = InvalidOid;
	value.literal =
		td_format_datetime(&parsed, type->kind == TD_TYPE_DATE	 ? "YYYY-MM-DD"
									: type->kind == TD_TYPE_TIME ? "HH:MI:SS.S(6)"
																 : "YYYY-MM-DDBHH:MI:SS.S(6)");
	if (parsed.has_zone && type->kind != TD_TYPE_DATE)
	{
		TdType zoned = value.type;

		zoned.with_zone = true;
		value.sql = psprintf("'%s%s'::%s", value.literal, td_format_datetime(&parsed, "Z"),
							 td_type_base_sql(&zoned));
		if (!type->with_zone)
			value.sql = psprintf("%s::%s", value.sql, td_type_base_sql(&value.type));
		else if (type->kind == TD_TYPE_TIMESTAMP)
			value.zone = psprintf("tdext.time_zone('%s'::pg_catalog.text)",
								  td_format_datetime(&parsed, "Z"));
		value.literal = NULL;
	}
	else
		value.sql = psprintf("'%s'::%s", value.literal, td_type_base_sql(&value.type));
	value.exact = type->kind == TD_TYPE_DATE;
	return value;
}

static TdValue
interval_literal(TdTranslator *translator, const TdExpr *literal)
{
	static const char *const units[] = {"years", "months", "days", "hours", "minutes", "seconds"};
	const TdType *type = &literal->type;
	Interval span;

	if (!td_interval_read(literal->text, type->first, type->last, &span))
		td_rewrite_error(translator, literal->location, ERRCODE_INVALID_DATETIME_FORMAT, 3706,
						 "invalid %s: \"%s\"", td_type_name(type), literal->text);
	if (type->first == type->last)
		return td_value(*type, "'%s %s'::interval", literal->text, units[type->first]);
	return td_value(*type, "'%+d months %+d days %+lld microseconds'::interval", span.month,
					span.day, (long long) span.time);
}

TdValue
td_rewrite_literal(TdTranslator *translator, const TdExpr *literal)
{
	const TdType *type = &literal->type;

	if (td_type_is_number(type))
		return number_literal(literal->text, *type);
	if (td_type_is_datetime(type))
		return td_rewrite_datetime_literal(translator, literal->text, type, NULL, true,
										   literal->location);
	if (type->kind == TD_TYPE_INTERVAL)
		return interval_literal(translator, literal);
	if (td_type_is_bytes(type))
		return td_value(*type, "E'\\\\x%s'::pg_catalog.bytea", literal->text);

	TdValue value = td_value_from_text(*type, td_name_literal(literal->text));

	value.literal = literal->text;
	return value;
}
