/*
 * Translated values, position marks, and the errors of the rewrite.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "src/base/errors.h"
#include "src/dialect/rewrite/rewrite.h"
#include "src/dialect/scanner.h"

/* Reused aliases can double the text at each step; this bounds all the text made on the way. */
#define MAX_WORK_MEGABYTES 256

/* A mark is these bytes around an offset in the request.  Names and literals never hold them. */
#define MARK_START '\001'
#define MARK_END '\002'

static char *format_text(const char *format, va_list args) pg_attribute_printf(1, 0);

static char *
format_text(const char *format, va_list args)
{
	for (size_t size = 64;;)
	{
		char *text = palloc(size);
		va_list copy;

		va_copy(copy, args);

		size_t needed = pvsnprintf(text, size, format, copy);

		va_end(copy);
		if (needed < size)
			return text;
		pfree(text);
		size = needed;
	}
}

TdValue
td_value(TdType type, const char *format, ...)
{
	TdValue value = {.type = type};
	va_list args;

	va_start(args, format);
	value.sql = format_text(format, args);
	va_end(args);
	return value;
}

TdValue
td_value_of(TdTypeKind kind, const char *format, ...)
{
	TdValue value = {.type = td_type_make(kind)};
	va_list args;

	va_start(args, format);
	value.sql = format_text(format, args);
	va_end(args);
	return value;
}

TdValue
td_value_of_column(const TdColumn *column)
{
	return (TdValue){.sql = column->type.kind == TD_TYPE_UNKNOWN ? "NULL" : column->sql,
					 .type = column->type,
					 .exact = column->exact};
}

TdValue
td_value_from_text(TdType type, const char *text_sql)
{
	type.oid = InvalidOid;
	return td_value(type, "%s::%s", text_sql, td_type_base_sql(&type));
}

const char *
td_value_text(TdValue value)
{
	if (value.literal != NULL)
		return psprintf("%s::pg_catalog.text", td_name_literal(value.literal));
	if (value.type.oid == TEXTOID)
		return value.sql;
	return psprintf("%s%s::pg_catalog.text", value.sql,
					value.type.oid == BPCHAROID ? "::tdext.char_cs" : "");
}

TdValue
td_value_plain(TdValue value)
{
	Oid actual = value.type.oid;

	if (!OidIsValid(actual) || value.type.kind == TD_TYPE_OTHER)
		return value;
	value.type.oid = InvalidOid;
	if (actual == td_type_oid(&value.type))
		return value;
	value.sql = psprintf("%s%s::%s", value.sql, actual == NAMEOID ? "::pg_catalog.text" : "",
						 td_type_base_sql(&value.type));
	value.exact = false;
	return value;
}

TdValue
td_value_exact(TdValue value)
{
	if (!value.exact)
		value.sql = psprintf("%s::%s", value.sql, td_type_sql(&value.type));
	value.exact = true;
	return value;
}

TdValue *
td_value_copy(TdValue value)
{
	TdValue *copy = palloc(sizeof(TdValue));

	*copy = value;
	return copy;
}

char *
td_rewrite_join(List *strings, const char *separator)
{
	StringInfoData text;
	ListCell *cell;

	if (list_length(strings) == 1)
		return pstrdup(linitial(strings));
	initStringInfo(&text);
	foreach(cell, strings)
	{
		if (cell != list_head(strings))
			appendStringInfoString(&text, separator);
		appendStringInfoString(&text, lfirst(cell));
	}
	return text.data;
}

char *
td_rewrite_catalog_name(const char *schema, const char *name)
{
	char *quoted = pstrdup(td_name_qualify(schema, name));

	if (strchr(quoted, MARK_START) != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_NAME), errmsg("name %s has a control character", quoted)));
	return quoted;
}

const char *
td_rewrite_mark(TdTranslator *translator, int location, const char *sql)
{
	CHECK_FOR_INTERRUPTS();
	translator->work += strlen(sql);
	if (translator->work > MAX_WORK_MEGABYTES * INT64CONST(1024) * 1024)
		ereport(ERROR,
				(errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
				 errmsg("statement needs more than %d MB of text to translate", MAX_WORK_MEGABYTES),
				 td_errnumber(3710), td_translate_errposition(translator, location)));
	return translator->mark_positions ? psprintf("%c%d%c%s", MARK_START, location, MARK_END, sql)
									  : sql;
}

List *
td_rewrite_unmark(char *sql)
{
	List *marks = NIL;
	char *out = sql;

	for (char *in = sql; *in != '\0'; in++)
	{
		size_t digits = *in == MARK_START ? strspn(in + 1, "-0123456789") : 0;

		if (digits > 0 && in[digits + 1] == MARK_END)
			marks = lappend_int(lappend_int(marks, out - sql), strtol(in + 1, &in, 10));
		else
			*out++ = *in;
	}
	*out = '\0';
	return marks;
}

static const char *
skip_marks(const char *sql)
{
	while (*sql == MARK_START && strchr(sql, MARK_END) != NULL)
		sql = strchr(sql, MARK_END) + 1;
	return sql;
}

bool
td_rewrite_same(const char *left, const char *right)
{
	if (left == right)
		return true;
	for (;; left++, right++)
	{
		left = skip_marks(left);
		right = skip_marks(right);
		if (*left != *right || *left == '\0')
			return *left == *right;
	}
}

int
td_translate_errposition(const TdTranslator *translator, int location)
{
	return td_scanner_errposition(translator->request, location);
}

void
td_rewrite_error(const TdTranslator *translator, int location, int sqlstate, int number,
				 const char *format, ...)
{
	va_list args;

	va_start(args, format);

	char *message = format_text(format, args);

	va_end(args);
	ereport(ERROR,
			(errcode(sqlstate), errmsg("%s", message), number != 0 ? td_errnumber(number) : 0,
			 td_translate_errposition(translator, location)));
}

void
td_translate_unsupported(const TdTranslator *translator, int location, const char *feature)
{
	td_rewrite_error(translator, location, ERRCODE_FEATURE_NOT_SUPPORTED, 0, "%s is not supported",
					 feature);
}

TdTranslator *
td_translator_create(const char *request)
{
	TdTranslator *translator = palloc0(sizeof(TdTranslator));

	translator->request = request;
	return translator;
}
