/*
 * The grammar of the FROM clause.
 */
#include "postgres.h"

#include "src/dialect/grammar/grammar.h"
#include "src/dialect/names.h"

static TdFrom *parse_joins(TdParser *parser);

static TdFrom *
make_from(TdFromKind kind, int location)
{
	TdFrom *from = palloc0(sizeof(TdFrom));

	from->kind = kind;
	from->location = location;
	return from;
}

void
td_parse_refuse_temporal(const TdParser *parser)
{
	static const char *const qualifiers[] = {"VALIDTIME",
											 "TRANSACTIONTIME",
											 "SEQUENCED",
											 "NONSEQUENCED",
											 "NONTEMPORAL",
											 "CURRENT VALIDTIME",
											 "CURRENT TRANSACTIONTIME",
											 "AS OF",
											 "FOR VALIDTIME",
											 "FOR SYSTEM_TIME",
											 "FOR TRANSACTIONTIME",
											 NULL};

	if (td_parser_at_any(parser, qualifiers) >= 0)
		td_parser_unsupported(parser, td_parser_location(parser), "a temporal qualifier");
}

static void
parse_alias(TdParser *parser, TdFrom *from)
{
	td_parse_refuse_temporal(parser);

	const char *alias = td_parser_alias(parser);

	if (alias == NULL)
		return;
	from->alias = td_name_fold(alias);
	if (td_parser_at(parser, "("))
		from->columns = td_parser_name_list(parser);
}

static void
parse_returns(TdParser *parser, TdFrom *from)
{
	td_parser_expect(parser, "(");
	do
	{
		TdType *type = palloc(sizeof(TdType));

		from->columns = lappend(from->columns, td_parser_name(parser));
		*type = td_parse_type(parser);
		while (td_parse_type_attribute(parser, type))
			continue;
		from->column_types = lappend(from->column_types, type);
	} while (td_parser_accept(parser, ","));
	td_parser_expect(parser, ")");
}

/* HASH BY and LOCAL ORDER BY arrange the input, which no function of one row can notice. */
static TdFrom *
parse_table_function(TdParser *parser, int location)
{
	TdFrom *from = make_from(TD_FROM_FUNCTION, location);
	TdName name = td_parser_object_name(parser);

	from->function = td_parse_function(
		parser, name.name, name.schema != NULL ? list_make1(pstrdup(name.schema)) : NIL, location);
	if (from->function->kind != TD_EXPR_FUNCTION)
		td_parser_error_at(parser, location, "not a table function");
	if (td_parser_accept(parser, "RETURNS"))
		parse_returns(parser, from);
	if (td_parser_accept(parser, "HASH BY"))
		td_parse_expr_list(parser);
	if (td_parser_accept(parser, "LOCAL ORDER BY"))
		td_parse_sort_keys(parser);
	return from;
}

/* The names in a string such as 'a, b', as a column or a row of columns. */
static TdExpr *
parse_names_in_string(TdParser *parser, const TdExpr *string)
{
	TdExpr *row = td_parse_node(TD_EXPR_ROW, string->location);

	if (string->kind != TD_EXPR_LITERAL)
		td_parser_error_at(parser, string->location, "TD_UNPIVOT takes names in quotes");
	for (const char *at = string->text; *(at += strspn(at, ", \"")) != '\0';)
	{
		TdExpr *column = td_parse_node(TD_EXPR_COLUMN, string->location);
		int length = strcspn(at, ",\"\001\002");

		if (length == 0)
			td_parser_error_at(parser, string->location, "name has a control character");
		while (at[length - 1] == ' ')
			length--;
		column->text = pnstrdup(at, length);
		column->names = list_make1(td_name_fold(column->text));
		row->args = lappend(row->args, column);
		at += length;
	}
	if (row->args == NIL)
		td_parser_error_at(parser, string->location, "TD_UNPIVOT takes names in quotes");
	return list_length(row->args) == 1 ? linitial(row->args) : row;
}

static List *
make_items(List *exprs)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, exprs)
	{
		TdSelectItem *item = palloc0(sizeof(TdSelectItem));

		item->expr = lfirst(cell);
		items = lappend(items, item);
	}
	return items;
}

static void
apply_unpivot_option(TdParser *parser, TdFrom *from, const char *option, List *strings)
{
	List *names = NIL;
	ListCell *cell;
	ListCell *item;

	foreach(cell, strings)
	{
		TdExpr *named = parse_names_in_string(parser, lfirst(cell));

		/* Only COLUMN_LIST has groups of names. */
		if (named->kind == TD_EXPR_ROW && strcmp(option, "column_list") != 0)
			names = list_concat(names, named->args);
		else
			names = lappend(names, named);
	}
	if (strcmp(option, "value_columns") == 0)
		from->measures = make_items(names);
	else if (strcmp(option, "unpivot_column") == 0)
		from->pivot_columns = names;
	else if (strcmp(option, "column_list") == 0)
		from->pivot_values = make_items(names);
	else if (strcmp(option, "include_nulls") == 0)
		from->include_nulls = pg_ascii_toupper(((TdExpr *) linitial(strings))->text[0]) == 'Y';
	else if (strcmp(option, "column_alias_list") == 0 &&
			 list_length(strings) == list_length(from->pivot_values))
		forboth(cell, strings, item, from->pivot_values)
			((TdSelectItem *) lfirst(item))->written_alias = ((TdExpr *) lfirst(cell))->text;
	else
		td_parser_error_at(parser, from->location, psprintf("invalid %s in TD_UNPIVOT", option));
}

/* TD_UNPIVOT is UNPIVOT in another spelling. */
static void
respell_unpivot(TdParser *parser, TdFrom *from)
{
	ListCell *cell;

	from->kind = TD_FROM_UNPIVOT;
	foreach(cell, from->options)
		apply_unpivot_option(parser, from, ((TdExpr *) lfirst(cell))->text,
							 ((TdExpr *) lfirst(cell))->args);
	if (from->measures == NIL || from->pivot_columns == NIL || from->pivot_values == NIL)
		td_parser_error_at(parser, from->location,
						   "TD_UNPIVOT needs VALUE_COLUMNS, UNPIVOT_COLUMN and COLUMN_LIST");
}

/* name(ON table [USING option(value, ...) ...]) */
static void
parse_operator(TdParser *parser, TdFrom *from)
{
	const char *name = from->table.name;

	if (strcmp(name, "td_unpivot") != 0 && strcmp(name, "json_table") != 0 &&
		strcmp(name, "json_keys") != 0)
		td_parser_unsupported(parser, from->location,
							  psprintf("table operator %s", from->table.written_name));
	from->kind = TD_FROM_OPERATOR;
	td_parser_expect(parser, "( ON");
	from->left = td_parse_table(parser);
	if (td_parser_at(parser, "RETURNS"))
		td_parser_unsupported(parser, td_parser_location(parser), "RETURNS in a table operator");
	td_parser_accept(parser, "USING");
	while (!td_parser_accept(parser, ")"))
	{
		int location = td_parser_location(parser);
		const char *option = td_parser_name(parser);

		td_parser_expect(parser, "(");
		from->options = lappend(
			from->options, td_parse_call(parser, option, location, td_parse_expr_list(parser)));
		td_parser_expect(parser, ")");
	}
	if (strcmp(name, "td_unpivot") == 0)
		respell_unpivot(parser, from);
}

static TdFrom *
parse_named_source(TdParser *parser)
{
	static const char *const operator_starts[] = {"( ON",		   "( USING",	"( SERIES_SPEC",
												  "( MATRIX_SPEC", "( RETURNS", NULL};
	int position = parser->position;
	TdFrom *from = make_from(TD_FROM_TABLE, td_parser_location(parser));

	from->table = td_parser_object_name(parser);
	if (td_parser_at(parser, "@"))
		td_parser_unsupported(parser, from->location, "a table on a foreign server");
	if (!td_parser_at(parser, "("))
		return from;
	if (td_parser_at_any(parser, operator_starts) >= 0 || strcmp(from->table.name, "xmltable") == 0)
	{
		parse_operator(parser, from);
		return from;
	}
	parser->position = position;
	return parse_table_function(parser, from->location);
}

/* "x" or "(x, y)" as a list. */
static List *
parse_pivot_columns(TdParser *parser)
{
	List *columns = NIL;
	bool parenthesized = td_parser_accept(parser, "(");

	do
		columns = lappend(columns, td_parse_variable(parser));
	while (parenthesized && td_parser_accept(parser, ","));
	if (parenthesized)
		td_parser_expect(parser, ")");
	return columns;
}

static List *
parse_pivot_items(TdParser *parser)
{
	List *items = NIL;

	do
	{
		TdSelectItem *item = td_parse_select_item(parser);

		items = lappend(items, item);
	} while (td_parser_accept(parser, ","));
	return items;
}

static TdFrom *
parse_pivot(TdParser *parser, TdFrom *input)
{
	const TdToken *word = td_parser_next(parser);
	TdFrom *from =
		make_from(word->word[0] == 'P' ? TD_FROM_PIVOT : TD_FROM_UNPIVOT, word->location);

	from->left = input;
	if (from->kind == TD_FROM_UNPIVOT && !td_parser_accept(parser, "EXCLUDE NULLS"))
		from->include_nulls = td_parser_accept(parser, "INCLUDE NULLS");
	td_parser_expect(parser, "(");
	from->measures = from->kind == TD_FROM_PIVOT ? parse_pivot_items(parser)
												 : make_items(parse_pivot_columns(parser));
	td_parser_expect(parser, "FOR");
	from->pivot_columns = parse_pivot_columns(parser);
	td_parser_expect(parser, "IN");
	if (td_parse_at_subquery(parser))
		td_parser_unsupported(parser, td_parser_location(parser), "PIVOT over a subquery's values");
	td_parser_expect(parser, "(");
	from->pivot_values = parse_pivot_items(parser);
	td_parser_expect(parser, ")");
	if (td_parser_at(parser, "WITH"))
		td_parser_unsupported(parser, td_parser_location(parser), "WITH in PIVOT");
	td_parser_expect(parser, ")");
	parse_alias(parser, from);
	return from;
}

static TdFrom *
parse_source(TdParser *parser)
{
	int location = td_parser_location(parser);
	TdFrom *from;

	if (td_parser_at(parser, "FOREIGN TABLE") || td_parser_at(parser, "( LOCATION ="))
		td_parser_unsupported(parser, location, "access to an object store or foreign server");
	if (td_parse_at_subquery(parser))
	{
		from = make_from(TD_FROM_QUERY, location);
		from->query = td_parse_subquery(parser);
	}
	else if (td_parser_accept(parser, "("))
	{
		td_parse_refuse_temporal(parser);
		from = parse_joins(parser);
		td_parser_expect(parser, ")");
		if (from->kind == TD_FROM_JOIN || from->alias != NULL)
			return from;
	}
	else if (td_parser_accept(parser, "TABLE ("))
	{
		from = parse_table_function(parser, td_parser_location(parser));
		td_parser_expect(parser, ")");
	}
	else
		from = parse_named_source(parser);
	parse_alias(parser, from);
	return from;
}

TdFrom *
td_parse_table(TdParser *parser)
{
	td_parser_enter(parser);

	TdFrom *from = parse_source(parser);

	if (td_parser_at(parser, "PIVOT") || td_parser_at(parser, "UNPIVOT"))
		from = parse_pivot(parser, from);
	td_parser_leave(parser);
	return from;
}

static const char *
accept_join(TdParser *parser)
{
	static const char *const phrases[] = {
		"JOIN",		  "INNER JOIN",		  "CROSS JOIN", "LEFT JOIN",	   "LEFT OUTER JOIN",
		"RIGHT JOIN", "RIGHT OUTER JOIN", "FULL JOIN",	"FULL OUTER JOIN", NULL};
	static const char *const kinds[] = {"INNER", "INNER", "CROSS", "LEFT", "LEFT",
										"RIGHT", "RIGHT", "FULL",  "FULL"};
	int found = td_parser_accept_any(parser, phrases);

	return found < 0 ? NULL : kinds[found];
}

/* In "a JOIN b JOIN c ON x ON y", the right side of the first join is the second. */
static TdFrom *
parse_joins(TdParser *parser)
{
	int depth = parser->depth;
	TdFrom *left = td_parse_table(parser);

	for (;;)
	{
		TdFrom join = {.kind = TD_FROM_JOIN, .location = td_parser_location(parser), .left = left};

		if ((join.join = accept_join(parser)) == NULL)
			break;
		td_parser_enter(parser);
		if (strcmp(join.join, "CROSS") == 0)
			join.right = td_parse_table(parser);
		else
		{
			join.right = parse_joins(parser);
			td_parser_expect(parser, "ON");
			join.condition = td_parse_expr(parser);
		}
		left = palloc(sizeof(TdFrom));
		*left = join;
	}
	parser->depth = depth;
	return left;
}

List *
td_parse_from_list(TdParser *parser)
{
	List *list = NIL;

	do
		list = lappend(list, parse_joins(parser));
	while (td_parser_accept(parser, ","));
	return list;
}
