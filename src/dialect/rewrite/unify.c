/*
 * The one type for several values, as CASE, COALESCE and GREATEST need.
 */
#include "postgres.h"

#include "src/dialect/rewrite/rewrite.h"

static TdType
wider_number(const TdType *a, const TdType *b)
{
	TdTypeKind kind = Max(a->kind, b->kind);
	int scale = Max(a->scale, b->scale);
	int digits = Max(td_cast_integer_digits(a), td_cast_integer_digits(b));

	if (kind == TD_TYPE_DECIMAL)
		return td_type_decimal(Min(digits + scale, TD_MAX_DECIMAL_DIGITS), scale);
	return td_type_make(kind);
}

/* Of strings or byte strings: fixed length only if both have the same. */
static TdType
longer_sequence(const TdType *a, const TdType *b)
{
	TdType type = {.kind = Max(a->kind, b->kind),
				   .length = Max(a->length, b->length),
				   .case_rule = Max(a->case_rule, b->case_rule),
				   .charset = Max(a->charset, b->charset)};

	if (a->length == TD_NO_LIMIT || b->length == TD_NO_LIMIT)
		type.length = TD_NO_LIMIT;
	if (a->length != b->length && (type.kind == TD_TYPE_CHAR || type.kind == TD_TYPE_BYTE))
		type.kind++;
	return type;
}

static TdType
wider_time(const TdType *a, const TdType *b)
{
	TdType type = a->kind >= b->kind ? *a : *b;

	type.scale = Max(a->scale, b->scale);
	type.with_zone = a->with_zone || b->with_zone;
	type.element = Max(a->element, b->element);
	type.first = Min(a->first, b->first);
	type.last = Max(a->last, b->last);
	type.precision = a->first == b->first ? Max(a->precision, b->precision) : 9;
	type.oid = Max(a->oid, b->oid);
	return type;
}

static TdType
merge(TdTranslator *translator, TdType a, TdValue next, int location)
{
	const TdType *b = &next.type;

	if (a.kind == TD_TYPE_UNKNOWN || b->kind == TD_TYPE_UNKNOWN)
		return a.kind == TD_TYPE_UNKNOWN ? *b : a;
	if (td_type_is_number(&a) && td_type_is_number(b))
		return wider_number(&a, b);
	if ((td_type_is_string(&a) && td_type_is_string(b)) ||
		(td_type_is_bytes(&a) && td_type_is_bytes(b)))
		return longer_sequence(&a, b);
	if ((td_type_is_datetime(&a) && td_type_is_datetime(b)) ||
		(a.kind == b->kind && (a.kind == TD_TYPE_INTERVAL || a.kind == TD_TYPE_PERIOD)))
		return wider_time(&a, b);

	/* A number among strings becomes a string; anything else among them keeps its type. */
	if ((td_type_is_number(&a) && td_type_is_string(b)) ||
		(td_type_is_string(&a) && td_type_is_number(b)))
	{
		TdValue left = td_cast_to_string(translator, (TdValue){.sql = "NULL", .type = a}, location);
		TdValue right = td_cast_to_string(translator, next, location);

		return longer_sequence(&left.type, &right.type);
	}
	return td_type_is_string(&a) || td_type_is_number(&a) ? *b : a;
}

TdType
td_cast_to_common(TdTranslator *translator, List *values, int location)
{
	TdType type = {0};
	const char *format = NULL;
	ListCell *cell;

	foreach(cell, values)
		type = merge(translator, type, *(TdValue *) lfirst(cell), location);
	if (type.kind == TD_TYPE_UNKNOWN)
		type.kind = TD_TYPE_INTEGER;
	if (type.kind != TD_TYPE_OTHER && type.kind != TD_TYPE_INTERVAL)
		type.oid = InvalidOid;

	/* A date's FORMAT reads the strings beside it, and stays with the result. */
	if (td_type_is_datetime(&type))
		format = type.format;
	type.format = format;
	type.title = NULL;
	type.uppercase = false;

	/* Small integers are worked on as integer, which needs no cast of their literals. */
	TdType working =
		td_type_is_integer(&type) ? td_type_make(Max(type.kind, TD_TYPE_INTEGER)) : type;

	foreach(cell, values)
	{
		TdValue *value = lfirst(cell);

		*value = td_cast(translator, *value, working, TD_CAST_IMPLICIT, location);
	}
	if (working.kind != type.kind)
		type.oid = td_type_oid(&working);
	return type;
}
