/*
 * Field Mode, in which the server formats a result for a report.  A column is char(n) when its
 * heading stands to the right, as over numbers and dates, and varchar(n) when to the left.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "src/dialect/rewrite/rewrite.h"

/* The n of FORMAT 'X(n)' or 'XXX', which cuts a string; else its own length. */
static int
string_width(const TdType *type)
{
	const char *format = type->format;

	if (format == NULL || pg_ascii_toupper(format[0]) != 'X')
		return type->length;
	return format[1] == '(' ? Min(strtol(format + 2, NULL, 10), TD_MAX_STRING_LENGTH)
							: (int) strlen(format);
}

static const char *
heading(const TdColumn *column)
{
	const char *text = column->written_name != NULL ? column->written_name : column->name;

	/* A name cannot be empty. */
	if (column->type.title != NULL)
		text = column->type.title[0] != '\0' ? column->type.title : " ";
	return td_rewrite_catalog_name(
		NULL, pnstrdup(text, pg_mbcliplen(text, strlen(text), NAMEDATALEN - 1)));
}

char *
td_report_sql(TdTranslator *translator, TdRows rows)
{
	const char *from;
	List *items = NIL;
	ListCell *column;
	ListCell *cell;

	forboth(column, rows.columns, cell, td_query_open(translator, rows, &from))
	{
		const TdValue *value = lfirst(cell);
		TdValue text = td_cast_to_string(translator, *value, -1);
		bool right = td_type_is_number(&value->type) || td_type_is_datetime(&value->type);
		int width = td_type_is_string(&value->type) ? string_width(&value->type) : text.type.length;
		bool bounded = width > 0 && width <= TD_MAX_STRING_LENGTH;

		items = lappend(items,
						psprintf("%s::pg_catalog.%s%s AS %s", td_value_text(text),
								 right ? "bpchar" : "varchar",
								 bounded ? psprintf("(%d)", width) : "", heading(lfirst(column))));
	}
	return psprintf("SELECT %s FROM %s", td_rewrite_join(items, ", "), from);
}
