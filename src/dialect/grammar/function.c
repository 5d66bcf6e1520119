/*
 * The grammar of function calls: those with keywords among their arguments, and windows.
 */
#include "postgres.h"

#include "src/dialect/grammar/grammar.h"
#include "src/dialect/names.h"

static void
add_argument(TdParser *parser, TdExpr *call)
{
	call->args = lappend(call->args, td_parse_value(parser));
}

/* A keyword among the arguments is passed as a string. */
static void
add_keyword(TdParser *parser, TdExpr *call)
{
	int location = td_parser_location(parser);

	call->args = lappend(call->args, td_parse_string_node(td_parser_name(parser), location));
}

static TdSortKey *
parse_sort_key(TdParser *parser)
{
	static const char *const directions[] = {"ASC", "ASCENDING", "DESC", "DESCENDING", NULL};
	TdSortKey *key = palloc0(sizeof(TdSortKey));

	key->expr = td_parse_expr(parser);

	int direction = td_parser_accept_any(parser, directions);

	key->direction_written = direction >= 0;
	key->descending = direction >= 2;
	if (td_parser_accept(parser, "NULLS FIRST"))
		key->nulls = TD_NULLS_FIRST;
	else if (td_parser_accept(parser, "NULLS LAST"))
		key->nulls = TD_NULLS_LAST;
	return key;
}

List *
td_parse_sort_keys(TdParser *parser)
{
	List *keys = NIL;

	do
		keys = lappend(keys, parse_sort_key(parser));
	while (td_parser_accept(parser, ","));
	return keys;
}

static void
parse_extract(TdParser *parser, TdExpr *call)
{
	add_keyword(parser, call);
	td_parser_expect(parser, "FROM");
	add_argument(parser, call);
}

static void
parse_substring(TdParser *parser, TdExpr *call)
{
	call->text = "substr";
	add_argument(parser, call);
	if (!td_parser_accept(parser, ","))
		td_parser_expect(parser, "FROM");
	add_argument(parser, call);
	if (td_parser_accept(parser, ",") || td_parser_accept(parser, "FOR"))
		add_argument(parser, call);
}

static void
parse_position(TdParser *parser, TdExpr *call)
{
	call->text = "index";
	add_argument(parser, call);
	td_parser_expect(parser, "IN");
	call->args = lcons(td_parse_value(parser), call->args);
}

/* Becomes trim, ltrim or rtrim of the string and, if given, the character. */
static void
parse_trim(TdParser *parser, TdExpr *call)
{
	static const char *const sides[] = {"BOTH", "LEADING", "TRAILING", NULL};
	static const char *const names[] = {"trim", "ltrim", "rtrim"};
	int side = td_parser_accept_any(parser, sides);

	call->text = names[Max(side, 0)];
	if (!td_parser_at(parser, "FROM"))
		add_argument(parser, call);
	if (td_parser_accept(parser, "FROM"))
		call->args = lcons(td_parse_value(parser), call->args);
	else if (td_parser_accept(parser, ","))
		add_argument(parser, call);
}

static void
parse_translate(TdParser *parser, TdExpr *call)
{
	add_argument(parser, call);
	if (td_parser_accept(parser, ","))
	{
		call->text = "otranslate";
		call->args = list_concat(call->args, td_parse_expr_list(parser));
		return;
	}
	td_parser_expect(parser, "USING");
	add_keyword(parser, call);
	if (td_parser_accept(parser, "WITH ERROR"))
		call->text = "translate with error";
}

/* INTERVAL(period) DAY(4): the qualifier follows the parenthesis. */
static void
parse_period_length(TdParser *parser, TdExpr *call)
{
	add_argument(parser, call);
	td_parser_expect(parser, ")");
	call->type = td_parse_interval_qualifier(parser);
}

static TdUnmatched
parse_unmatched(TdParser *parser, const char *no_match)
{
	if (td_parser_accept(parser, "UNKNOWN"))
		return TD_UNMATCHED_UNKNOWN;
	if (!td_parser_accept(parser, no_match))
		return TD_UNMATCHED_NONE;
	if (td_parser_accept(parser, "OR UNKNOWN"))
		return TD_UNMATCHED_TOGETHER;
	return td_parser_accept(parser, ", UNKNOWN") ? TD_UNMATCHED_APART : TD_UNMATCHED_NO_MATCH;
}

static TdExpr *
parse_range_bound(TdParser *parser)
{
	int location = td_parser_location(parser);

	return td_parser_accept(parser, "*") ? td_parse_node(TD_EXPR_STAR, location)
										 : td_parse_value(parser);
}

List *
td_parse_ranges(TdParser *parser, TdUnmatched *unmatched)
{
	List *ranges = NIL;

	do
	{
		if ((*unmatched = parse_unmatched(parser, "NO RANGE")) != TD_UNMATCHED_NONE)
			break;

		TdRangeSpec *range = palloc0(sizeof(TdRangeSpec));

		range->start = parse_range_bound(parser);
		if (td_parser_accept(parser, "AND"))
			range->end = parse_range_bound(parser);
		if (td_parser_accept(parser, "EACH"))
			range->size = td_parse_value(parser);
		ranges = lappend(ranges, range);
	} while (!td_parser_at(parser, ", ADD") && !td_parser_at(parser, ", DROP") &&
			 td_parser_accept(parser, ","));
	return ranges;
}

static void
parse_range_n(TdParser *parser, TdExpr *call)
{
	ListCell *cell;

	call->kind = TD_EXPR_RANGE_N;
	call->operand = td_parse_value(parser);
	td_parser_expect(parser, "BETWEEN");
	call->args = td_parse_ranges(parser, &call->unmatched);
	if (call->args == NIL || ((TdRangeSpec *) llast(call->args))->end == NULL)
		td_parser_error_at(parser, call->location, "the last range of RANGE_N needs an end");
	foreach(cell, call->args)
	{
		const TdRangeSpec *range = lfirst(cell);

		if ((range->start->kind == TD_EXPR_STAR && range != linitial(call->args)) ||
			(range->end != NULL && range->end->kind == TD_EXPR_STAR && range != llast(call->args)))
			td_parser_error_at(parser, range->start->location,
							   "* may only start the first range or end the last");
	}
}

static void
parse_case_n(TdParser *parser, TdExpr *call)
{
	call->kind = TD_EXPR_CASE_N;
	do
		call->args = lappend(call->args, td_parse_expr(parser));
	while (td_parser_accept(parser, ",") &&
		   (call->unmatched = parse_unmatched(parser, "NO CASE")) == TD_UNMATCHED_NONE);
}

/* HASHAMP([bucket] [MAP = name [COLOCATE USING = name]]): the map is operand, the name that one's.
 */
static void
parse_hash_amp(TdParser *parser, TdExpr *call)
{
	if (!td_parser_at(parser, ")") && !td_parser_at(parser, "MAP ="))
		add_argument(parser, call);
	if (!td_parser_accept(parser, "MAP ="))
		return;
	call->operand = td_parse_string_node(td_parser_name(parser), call->location);
	if (!td_parser_accept(parser, "COLOCATE USING"))
		return;
	td_parser_accept(parser, "=");
	call->operand->operand = td_parse_string_node(td_parser_name(parser), call->location);
}

/* The old OLAP functions end in sort keys, after this many plain arguments. */
static void
parse_old_olap(TdParser *parser, TdExpr *call, int plain)
{
	for (int i = 0; i < plain; i++)
	{
		add_argument(parser, call);
		td_parser_expect(parser, ",");
	}
	call->order = td_parse_sort_keys(parser);
}

static void
parse_old_rank(TdParser *parser, TdExpr *call)
{
	if (td_parser_at(parser, ")"))
		return;
	call->text = "old rank";
	parse_old_olap(parser, call, 0);
}

static void
parse_cumulative(TdParser *parser, TdExpr *call)
{
	parse_old_olap(parser, call, 1);
}

static void
parse_moving(TdParser *parser, TdExpr *call)
{
	parse_old_olap(parser, call, 2);
}

/* "value [AS name], ...": each value is followed by its name as a string. */
static void
parse_named_values(TdParser *parser, TdExpr *call)
{
	do
	{
		TdExpr *value = td_parse_value(parser);
		const char *name = value->text;

		if (td_parser_accept(parser, "AS") || value->kind != TD_EXPR_COLUMN)
			name = td_parser_written_name(parser);
		call->args =
			lappend(lappend(call->args, td_parse_string_node(name, value->location)), value);
	} while (td_parser_accept(parser, ","));
}

static void
parse_json_get_value(TdParser *parser, TdExpr *call)
{
	call->args = td_parse_expr_list(parser);
	td_parser_expect(parser, "AS");
	td_parse_cast_target(parser, call);
}

static void
parse_xmlagg(TdParser *parser, TdExpr *call)
{
	add_argument(parser, call);
	if (td_parser_accept(parser, "ORDER BY"))
		call->order = td_parse_sort_keys(parser);
	if (!td_parser_accept(parser, "RETURNING CONTENT"))
		td_parser_accept(parser, "RETURNING SEQUENCE");
}

static void
parse_unsupported(TdParser *parser, TdExpr *call)
{
	td_parser_unsupported(parser, call->location, psprintf("function %s", call->text));
}

static void
accept_null_treatment(TdParser *parser, TdExpr *call)
{
	if (td_parser_accept(parser, "IGNORE NULLS"))
		call->ignore_nulls = true;
	else
		td_parser_accept(parser, "RESPECT NULLS");
}

static void
parse_plain_arguments(TdParser *parser, TdExpr *call)
{
	int location = td_parser_location(parser);

	if (td_parser_accept(parser, "*"))
	{
		if (strcmp(call->text, "count") != 0)
			td_parser_error_at(parser, location, "only COUNT takes * as its argument");
		return;
	}
	if (td_parser_at(parser, ")"))
		return;
	call->distinct = td_parser_accept(parser, "DISTINCT") || td_parser_accept(parser, "UNIQUE");
	td_parser_accept(parser, "ALL");
	do
	{
		call->args = lappend(call->args, td_parse_expr(parser));
		accept_null_treatment(parser, call);
	} while (td_parser_accept(parser, ","));
	if (td_parser_accept(parser, "ORDER BY"))
		call->order = td_parse_sort_keys(parser);
}

/* Returns the bound's place, from UNBOUNDED PRECEDING (0) to UNBOUNDED FOLLOWING (4). */
static int
parse_frame_bound(TdParser *parser, const char **text)
{
	static const char *const fixed[] = {"UNBOUNDED PRECEDING", "CURRENT ROW", "UNBOUNDED FOLLOWING",
										NULL};
	int found = td_parser_accept_any(parser, fixed);

	if (found >= 0)
	{
		*text = fixed[found];
		return 2 * found;
	}
	if (!td_parser_at_kind(parser, TD_TOKEN_INTEGER))
		td_parser_error(parser, "UNBOUNDED, CURRENT ROW or a number of rows");

	int64 rows = td_parser_integer(parser);
	bool following = td_parser_accept(parser, "FOLLOWING");

	if (!following)
		td_parser_expect(parser, "PRECEDING");
	*text = psprintf(INT64_FORMAT " %s", rows, following ? "FOLLOWING" : "PRECEDING");
	return following ? 3 : 1;
}

static const char *
parse_frame(TdParser *parser)
{
	const TdToken *unit = td_parser_next(parser);
	bool between = td_parser_accept(parser, "BETWEEN");
	const char *start;
	const char *end = "CURRENT ROW";
	int first = parse_frame_bound(parser, &start);
	int last = 2;

	if (between)
	{
		td_parser_expect(parser, "AND");
		last = parse_frame_bound(parser, &end);
	}
	if (first > last || first == 4 || last == 0)
		td_parser_error_at(parser, unit->location, "window frame ends before it starts");
	return psprintf("%s BETWEEN %s AND %s", unit->word, start, end);
}

static TdWindow *
parse_window(TdParser *parser)
{
	TdWindow *window = palloc0(sizeof(TdWindow));

	td_parser_expect(parser, "(");
	if (td_parser_accept(parser, "PARTITION BY"))
		window->partition = td_parse_expr_list(parser);
	if (td_parser_accept(parser, "ORDER BY"))
		window->order = td_parse_sort_keys(parser);
	if (window->order != NIL && td_parser_accept(parser, "RESET WHEN"))
		window->reset_when = td_parse_expr(parser);
	if (td_parser_at(parser, "ROWS") || td_parser_at(parser, "RANGE"))
		window->frame = parse_frame(parser);
	if (td_parser_at(parser, "WITH TIES") && !td_parser_accept(parser, "WITH TIES LOW"))
		td_parser_unsupported(parser, td_parser_location(parser), "RANK WITH TIES other than LOW");
	td_parser_expect(parser, ")");
	return window;
}

static const struct
{
	const char *name;
	void (*parse)(TdParser *parser, TdExpr *call);
} special_forms[] = {
	{"case_n", parse_case_n},
	{"csum", parse_cumulative},
	{"extract", parse_extract},
	{"hashamp", parse_hash_amp},
	{"hashbakamp", parse_hash_amp},
	{"json_agg", parse_named_values},
	{"json_compose", parse_named_values},
	{"jsongetvalue", parse_json_get_value},
	{"mavg", parse_moving},
	{"mdiff", parse_moving},
	{"mlinreg", parse_moving},
	{"msum", parse_moving},
	{"position", parse_position},
	{"quantile", parse_cumulative},
	{"range_n", parse_range_n},
	{"rank", parse_old_rank},
	{"substr", parse_substring},
	{"substring", parse_substring},
	{"translate", parse_translate},
	{"translate_chk", parse_translate},
	{"trim", parse_trim},
	{"xmlagg", parse_xmlagg},
	{"xmlattributes", parse_unsupported},
	{"xmlcomment", parse_unsupported},
	{"xmlconcat", parse_unsupported},
	{"xmldocument", parse_unsupported},
	{"xmlelement", parse_unsupported},
	{"xmlforest", parse_unsupported},
	{"xmlparse", parse_unsupported},
	{"xmlpi", parse_unsupported},
	{"xmlquery", parse_unsupported},
	{"xmlserialize", parse_unsupported},
	{"xmlvalidate", parse_unsupported},
};

static void
parse_arguments(TdParser *parser, TdExpr *call)
{
	void (*parse)(TdParser *, TdExpr *) = parse_plain_arguments;

	td_parser_expect(parser, "(");
	if (call->names == NIL && strcmp(call->text, "interval") == 0)
	{
		parse_period_length(parser, call);
		return;
	}
	for (size_t i = 0; i < lengthof(special_forms) && call->names == NIL; i++)
		if (strcmp(call->text, special_forms[i].name) == 0)
			parse = special_forms[i].parse;
	parse(parser, call);
	td_parser_expect(parser, ")");
}

TdExpr *
td_parse_function(TdParser *parser, const char *name, List *schema, int location)
{
	TdExpr *call = td_parse_node(TD_EXPR_FUNCTION, location);

	call->text = name;

	/* Teradata keeps most built-in functions in this database. */
	if (schema != NIL && strcmp(linitial(schema), "td_sysfnlib") != 0)
		call->names = schema;
	parse_arguments(parser, call);
	if (call->args != NIL && td_parser_accept(parser, "WITHIN GROUP ( ORDER BY"))
	{
		call->order = td_parse_sort_keys(parser);
		td_parser_expect(parser, ")");
	}
	accept_null_treatment(parser, call);
	if (td_parser_accept(parser, "OVER"))
		call->window = parse_window(parser);
	return td_parse_finish(parser, call);
}
