/*
 * Makes and renders templates.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "common/keywords.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "varatt.h"

#include "src/dialect/ddl/notes.h"
#include "src/dialect/ddl/script.h"
#include "src/dialect/ddl/template.h"

static void
append_doubling(StringInfo text, const char *from, int length, const char *special)
{
	for (int i = 0; i < length; i++)
	{
		if (strchr(special, from[i]))
			appendStringInfoChar(text, from[i]);
		appendStringInfoChar(text, from[i]);
	}
}

static char *
double_characters(const char *from, const char *special)
{
	StringInfoData text;

	initStringInfo(&text);
	append_doubling(&text, from, (int) strlen(from), special);
	return text.data;
}

char *
td_template_quote_string(const char *string)
{
	return psprintf("'%s'", double_characters(string, "'"));
}

char *
td_template_quote_name(const char *name)
{
	static const char *const ambiguous[] = {"index", "row", "period", "title", "format", "date",
											"time",	 "add", "range",  "no",	   "session"};
	int keyword = ScanKeywordLookup(name, &ScanKeywords);
	bool plain = (isalpha((unsigned char) name[0]) || name[0] == '_') &&
				 (keyword < 0 || ScanKeywordCategories[keyword] != RESERVED_KEYWORD);

	for (const char *c = name; plain && *c; c++)
		plain = !IS_HIGHBIT_SET(*c) && (isalnum((unsigned char) *c) || strchr("_$#", *c));
	for (size_t i = 0; plain && i < lengthof(ambiguous); i++)
		plain = pg_strcasecmp(name, ambiguous[i]) != 0;
	if (plain && td_parser_at_name(td_parser_create(name)))
		return pstrdup(name);
	return psprintf("\"%s\"", double_characters(name, "\""));
}

char *
td_template_of_text(const char *text)
{
	return double_characters(text, "{");
}

static int
attribute_count(Oid relid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	return HeapTupleIsValid(tuple) ? ((Form_pg_class) GETSTRUCT(tuple))->relnatts : 0;
}

/* The tags of a table's columns. */
typedef struct Tags
{
	Oid relid;
	int count;
	TdNote **notes;
} Tags;

static Tags
read_tags(Oid relid)
{
	int count = attribute_count(relid);

	return (Tags){relid, count, td_note_read_columns(relid, count)};
}

static AttrNumber
find_tag(const Tags *tags, const char *tag)
{
	for (int column = 1; column <= tags->count; column++)
		if (td_note_is(tags->notes[column], "tag", tag))
			return (AttrNumber) column;
	return InvalidAttrNumber;
}

/* The table's note counts the tags, so that none is reused after its column is dropped. */
static const char *
tag_column(Tags *tags, AttrNumber column)
{
	TdNote *note = tags->notes[column] ? tags->notes[column] : td_note_create();

	if (!td_note_get(note, "tag"))
	{
		TdNote *table = td_note_read(RelationRelationId, tags->relid, 0);
		const char *last = td_note_get(table, "tags");
		const char *tag = psprintf("%lu", last ? strtoul(last, NULL, 10) + 1 : 1);

		td_note_set(table, "tags", tag);
		td_note_write(RelationRelationId, tags->relid, 0, table);
		td_note_set(note, "tag", tag);
		td_note_write(RelationRelationId, tags->relid, column, note);
		tags->notes[column] = note;
	}
	return td_note_get(note, "tag");
}

static List *
collect_columns(const TdExpr *expr, List *columns)
{
	ListCell *cell;

	check_stack_depth();
	if (!expr)
		return columns;
	if (expr->kind == TD_EXPR_COLUMN)
		return lappend(columns, unconstify(TdExpr *, expr));
	columns = collect_columns(expr->escape, collect_columns(expr->operand, columns));
	if (expr->kind != TD_EXPR_RANGE_N)
		foreach(cell, expr->args)
			columns = collect_columns(lfirst(cell), columns);
	return columns;
}

static bool
is_plain_node(const TdExpr *expr)
{
	if (expr->query || expr->type.kind == TD_TYPE_OTHER || list_length(expr->names) > 1)
		return false;
	if (expr->kind == TD_EXPR_FUNCTION)
		return expr->names == NIL && list_length(expr->args) <= 1 &&
			   (strcmp(expr->text, "current_timestamp") == 0 ||
				strcmp(expr->text, "current_time") == 0);
	return expr->kind != TD_EXPR_METHOD && expr->kind != TD_EXPR_VARIABLE &&
		   expr->kind != TD_EXPR_PARAMETER;
}

bool
td_template_is_plain(const TdExpr *expr)
{
	ListCell *cell;

	check_stack_depth();
	if (!expr)
		return true;
	if (!is_plain_node(expr) || !td_template_is_plain(expr->operand) ||
		!td_template_is_plain(expr->escape))
		return false;
	if (expr->kind == TD_EXPR_RANGE_N)
		return td_template_ranges_are_plain(expr->args);
	foreach(cell, expr->args)
		if (!td_template_is_plain(lfirst(cell)))
			return false;
	return true;
}

bool
td_template_ranges_are_plain(List *ranges)
{
	ListCell *cell;

	foreach(cell, ranges)
	{
		const TdRangeSpec *range = lfirst(cell);

		if (!td_template_is_plain(range->start) || !td_template_is_plain(range->end) ||
			!td_template_is_plain(range->size))
			return false;
	}
	return true;
}

static int
compare_starts(const ListCell *a, const ListCell *b)
{
	return ((const TdExpr *) lfirst(a))->start - ((const TdExpr *) lfirst(b))->start;
}

TdFragment
td_template_parse(TdParser *parser, TdExpr *(*parse)(TdParser *parser))
{
	TdFragment fragment = {.request = parser->request, .start = td_parser_location(parser)};

	fragment.expr = parse(parser);
	fragment.end = td_parser_last_end(parser);
	return fragment;
}

char *
td_template_source(const TdFragment *fragment)
{
	return pnstrdup(fragment->request + fragment->start, fragment->end - fragment->start);
}

char *
td_template_of_fragment(Oid relid, const TdFragment *fragment)
{
	const char *request = fragment->request;
	List *columns = collect_columns(fragment->expr, NIL);
	Tags tags = read_tags(relid);
	int done = fragment->start;
	StringInfoData text;
	ListCell *cell;

	list_sort(columns, compare_starts);
	initStringInfo(&text);
	foreach(cell, columns)
	{
		const TdExpr *reference = lfirst(cell);
		AttrNumber column = get_attnum(relid, llast(reference->names));

		if (column <= 0 || reference->start < done)
			continue;
		append_doubling(&text, request + done, reference->start - done, "{");
		appendStringInfo(&text, "{%s}", tag_column(&tags, column));
		done = reference->end;
	}
	append_doubling(&text, request + done, fragment->end - done, "{");
	return text.data;
}

char *
td_template_of_columns(Oid relid, List *names)
{
	Tags tags = read_tags(relid);
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		AttrNumber column = get_attnum(relid, lfirst(cell));

		parts =
			lappend(parts, column > 0 ? psprintf("{%s}", tag_column(&tags, column))
									  : td_template_of_text(td_template_quote_name(lfirst(cell))));
	}
	return td_script_join(parts, " ,");
}

char *
td_template_render(Oid relid, const char *template)
{
	Tags tags = read_tags(relid);
	StringInfoData text;

	initStringInfo(&text);
	for (const char *c = template; *c; c++)
	{
		if (*c != '{' || *++c == '{')
		{
			appendStringInfoChar(&text, *c);
			continue;
		}

		const char *end = strchr(c, '}');
		AttrNumber column = InvalidAttrNumber;

		if (end)
			column = find_tag(&tags, pnstrdup(c, end - c));
		if (column == InvalidAttrNumber)
			return NULL;

		const char *name = td_note_full_name(tags.notes[column], get_attname(relid, column, false));

		appendStringInfoString(&text, td_template_quote_name(name));
		c = end;
	}
	return text.data;
}

PG_FUNCTION_INFO_V1(td_template_render_sql);

Datum
td_template_render_sql(PG_FUNCTION_ARGS)
{
	char *rendered = td_template_render(PG_GETARG_OID(0), text_to_cstring(PG_GETARG_TEXT_PP(1)));

	if (!rendered)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(rendered));
}

PG_FUNCTION_INFO_V1(td_template_quote_name_sql);

Datum
td_template_quote_name_sql(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(
		cstring_to_text(td_template_quote_name(text_to_cstring(PG_GETARG_TEXT_PP(0)))));
}
