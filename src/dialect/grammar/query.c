/*
 * The grammar of queries.  The clauses of a SELECT may come in any order.
 */
#include "postgres.h"

#include "storage/lockdefs.h"

#include "src/dialect/grammar/grammar.h"
#include "src/dialect/names.h"

#define MAX_SAMPLE_SIZES 16

static const char *const query_words[] = {"SELECT", "SEL", "WITH", NULL};
static const char *const set_operators[] = {"UNION", "EXCEPT", "MINUS", "INTERSECT", NULL};

bool
td_parse_at_query(const TdParser *parser)
{
	int ahead = 0;

	while (td_parser_peek(parser, ahead)->word[0] == '(')
		ahead++;
	return td_parser_word_in(td_parser_peek(parser, ahead), query_words);
}

/* ((SELECT 1) UNION (SELECT 2)) is a query, but ((SELECT 1) + 2) is not. */
bool
td_parse_at_subquery(const TdParser *parser)
{
	if (!td_parser_at(parser, "(") || !td_parse_at_query(parser))
		return false;
	for (int ahead = 1; td_parser_peek(parser, ahead)->word[0] == '('; ahead++)
	{
		const TdToken *after = td_parser_after_parentheses(parser, ahead);

		if (after->word[0] != ')' && strcmp(after->word, "ORDER") != 0 &&
			!td_parser_word_in(after, set_operators))
			return false;
	}
	return true;
}

TdQuery *
td_parse_subquery(TdParser *parser)
{
	bool allow_into = parser->allow_into;

	td_parser_expect(parser, "(");
	parser->allow_into = false;

	TdQuery *query = td_parse_query(parser);

	parser->allow_into = allow_into;
	td_parser_expect(parser, ")");
	return query;
}

/* The name that (NAMED n) gave, among the outermost conversions. */
static const char *
find_named(const TdExpr *expr)
{
	for (; expr->kind == TD_EXPR_CAST; expr = linitial(expr->args))
		if (expr->text != NULL)
			return expr->text;
	return NULL;
}

TdSelectItem *
td_parse_select_item(TdParser *parser)
{
	TdSelectItem *item = palloc0(sizeof(TdSelectItem));
	int location = td_parser_location(parser);

	item->expr = td_parser_accept(parser, "*") ? td_parse_node(TD_EXPR_STAR, location)
											   : td_parse_expr(parser);
	if (item->expr->kind == TD_EXPR_STAR)
		return item;

	if (td_parser_at(parser, "AS") && td_parser_peek(parser, 1)->kind == TD_TOKEN_STRING)
	{
		td_parser_next(parser);
		item->written_alias = td_parser_string(parser);
	}
	else
		item->written_alias = td_parser_alias(parser);
	if (item->written_alias != NULL &&
		(item->written_alias[0] == '\0' || strpbrk(item->written_alias, "\001\002") != NULL))
		td_parser_error_at(parser, location, "alias is blank or has a control character");

	/* Attributes may also follow the alias. */
	while (td_parse_at_conversion(parser, 0))
	{
		TdExpr *cast = td_parse_node(TD_EXPR_CAST, td_parser_next(parser)->location);

		cast->style = TD_CAST_TERADATA;
		cast->args = list_make1(item->expr);
		td_parse_cast_target(parser, cast);
		td_parser_expect(parser, ")");
		item->expr = td_parse_finish(parser, cast);
	}
	if (item->written_alias == NULL)
		item->written_alias = find_named(item->expr);
	if (item->written_alias != NULL)
		item->alias = td_name_fold(item->written_alias);
	return item;
}

/* A number of rows or a fraction: a number, a parameter or a variable. */
static TdExpr *
parse_amount(TdParser *parser)
{
	if (td_parser_at(parser, ":") || td_parser_at_kind(parser, TD_TOKEN_PARAMETER) ||
		td_parser_at(parser, "("))
		return td_parse_primary(parser);
	if (!td_parser_at_kind(parser, TD_TOKEN_INTEGER) &&
		!td_parser_at_kind(parser, TD_TOKEN_DECIMAL))
		td_parser_error(parser, "a number");
	return td_parse_literal(parser);
}

static void
parse_select_modifiers(TdParser *parser, TdQuery *query)
{
	if (td_parser_at(parser, "AND CONSUME"))
		td_parser_unsupported(parser, td_parser_location(parser), "SELECT AND CONSUME");
	if (td_parser_at(parser, "WITH DELETED ROWS"))
		td_parser_unsupported(parser, td_parser_location(parser), "load isolation");
	query->distinct = td_parser_accept(parser, "DISTINCT") || td_parser_accept(parser, "UNIQUE");
	td_parser_accept(parser, "ALL");
	if (td_parser_accept(parser, "NORMALIZE"))
	{
		query->normalize = true;
		if (!td_parser_accept(parser, "ON MEETS OR OVERLAPS") &&
			!td_parser_accept(parser, "ON OVERLAPS OR MEETS"))
			query->overlaps_only = td_parser_accept(parser, "ON OVERLAPS");
	}
	if (td_parser_accept(parser, "TOP"))
	{
		query->top = parse_amount(parser);
		query->top_percent = td_parser_accept(parser, "PERCENT");
		query->top_ties = td_parser_accept(parser, "WITH TIES");
	}
}

static TdExpr *
parse_grouping_element(TdParser *parser)
{
	static const char *const forms[] = {"ROLLUP (", "CUBE (", "GROUPING SETS (", NULL};
	static const char *const names[] = {"ROLLUP", "CUBE", "GROUPING SETS"};
	TdExpr *expr = td_parse_node(TD_EXPR_ROW, td_parser_location(parser));

	if (td_parser_accept(parser, "( )"))
		return td_parse_finish(parser, expr);

	int form = td_parser_accept_any(parser, forms);

	if (form < 0)
		return td_parse_expr(parser);
	td_parser_enter(parser);
	expr->kind = TD_EXPR_GROUPING;
	expr->text = names[form];
	do
		expr->args =
			lappend(expr->args, form == 2 ? parse_grouping_element(parser) : td_parse_expr(parser));
	while (td_parser_accept(parser, ","));
	td_parser_expect(parser, ")");
	td_parser_leave(parser);
	return td_parse_finish(parser, expr);
}

static List *
parse_group_by(TdParser *parser)
{
	List *elements = NIL;

	if (td_parser_at(parser, "TIME (") && !td_parse_at_conversion(parser, 1))
		td_parser_unsupported(parser, td_parser_location(parser), "GROUP BY TIME");
	do
		elements = lappend(elements, parse_grouping_element(parser));
	while (td_parser_accept(parser, ","));
	return elements;
}

static TdSampleStratum *
parse_stratum(TdParser *parser, TdExpr *condition)
{
	TdSampleStratum *stratum = palloc0(sizeof(TdSampleStratum));
	int location = td_parser_location(parser);
	double fractions = 0;
	int counts = 0;

	stratum->condition = condition;
	do
	{
		TdExpr *size = parse_amount(parser);

		if (size->kind == TD_EXPR_LITERAL && strchr(size->text, '.') != NULL)
			fractions += strtod(size->text, NULL);
		else
			counts++;
		stratum->sizes = lappend(stratum->sizes, size);
	} while (td_parser_accept(parser, ","));

	if (list_length(stratum->sizes) > MAX_SAMPLE_SIZES)
		td_parser_error_at(parser, location, "SAMPLE takes at most 16 sizes");
	if (counts > 0 && counts < list_length(stratum->sizes))
		td_parser_error_at(parser, location, "SAMPLE cannot mix row counts and fractions");
	if (fractions > 1 + 1e-9)
		td_parser_error_at(parser, location, "fractions of SAMPLE add up to more than 1");
	return stratum;
}

static List *
parse_sample(TdParser *parser, TdQuery *query)
{
	List *strata = NIL;

	query->sample_replacement = td_parser_accept(parser, "WITH REPLACEMENT");
	td_parser_accept(parser, "RANDOMIZED ALLOCATION");
	if (!td_parser_at(parser, "WHEN"))
		return list_make1(parse_stratum(parser, NULL));
	while (td_parser_accept(parser, "WHEN"))
	{
		TdExpr *condition = td_parse_expr(parser);

		td_parser_expect(parser, "THEN");
		strata = lappend(strata, parse_stratum(parser, condition));
	}
	if (td_parser_accept(parser, "ELSE"))
		strata = lappend(strata, parse_stratum(parser, NULL));
	td_parser_expect(parser, "END");
	return strata;
}

static TdExpand *
parse_expand(TdParser *parser)
{
	TdExpand *expand = palloc0(sizeof(TdExpand));

	expand->period = td_parse_value(parser);
	td_parser_accept(parser, "AS");
	expand->name = td_parser_name(parser);
	if (td_parser_accept(parser, "BY ANCHOR"))
	{
		expand->anchor_period = td_parser_accept(parser, "PERIOD");
		expand->anchor = td_parser_name(parser);
		if (td_parser_at(parser, "AT"))
			td_parser_unsupported(parser, td_parser_location(parser),
								  "an anchor with a time of day");
	}
	else if (td_parser_accept(parser, "BY"))
		expand->step = td_parse_value(parser);
	if (td_parser_accept(parser, "FOR"))
		expand->within = td_parse_value(parser);
	return expand;
}

static List *
parse_into(TdParser *parser)
{
	List *targets = NIL;

	do
		targets = lappend(targets, td_parse_variable(parser));
	while (td_parser_accept(parser, ","));
	return targets;
}

/* WITH starts a subtotal, unless it belongs to an enclosing statement. */
static bool
at_summary(const TdParser *parser)
{
	return td_parser_at(parser, "WITH") && td_parser_peek(parser, 2)->word[0] == '(';
}

/* Takes one clause that the query does not have yet. */
static bool
parse_clause(TdParser *parser, TdQuery *query)
{
	if (query->from == NIL && td_parser_accept(parser, "FROM"))
		query->from = td_parse_from_list(parser);
	else if (query->where == NULL && td_parser_accept(parser, "WHERE"))
		query->where = td_parse_expr(parser);
	else if (query->group == NIL && td_parser_accept(parser, "GROUP BY"))
		query->group = parse_group_by(parser);
	else if (query->having == NULL && td_parser_accept(parser, "HAVING"))
		query->having = td_parse_expr(parser);
	else if (query->qualify == NULL && td_parser_accept(parser, "QUALIFY"))
		query->qualify = td_parse_expr(parser);
	else if (query->sample == NIL && td_parser_accept(parser, "SAMPLE"))
		query->sample = parse_sample(parser, query);
	else if (query->expand == NULL && td_parser_accept(parser, "EXPAND ON"))
		query->expand = parse_expand(parser);
	else if (query->order == NIL && td_parser_accept(parser, "ORDER BY"))
		query->order = td_parse_sort_keys(parser);
	else if (query->into == NIL && parser->allow_into && td_parser_accept(parser, "INTO"))
		query->into = parse_into(parser);
	else if (query->into == NIL && td_parser_at(parser, "INTO"))
		td_parser_unsupported(parser, td_parser_location(parser),
							  "SELECT INTO outside a procedure");
	else if (at_summary(parser))
		td_parser_unsupported(parser, td_parser_location(parser), "WITH ... BY (report subtotals)");
	else
		return false;
	return true;
}

static TdQuery *
make_query(int location)
{
	TdQuery *query = palloc0(sizeof(TdQuery));

	query->location = location;
	return query;
}

static TdQuery *
parse_select(TdParser *parser)
{
	TdQuery *query = make_query(td_parser_location(parser));

	td_parse_refuse_temporal(parser);
	if (!td_parser_accept(parser, "SEL"))
		td_parser_expect(parser, "SELECT");
	parse_select_modifiers(parser, query);
	do
		query->items = lappend(query->items, td_parse_select_item(parser));
	while (td_parser_accept(parser, ","));
	while (parse_clause(parser, query))
		continue;

	if (query->top != NULL && (query->qualify != NULL || query->sample != NIL))
		td_parser_error_at(parser, query->top->location,
						   "TOP cannot be used with QUALIFY or SAMPLE");
	return query;
}

static char *
parse_set_operator(TdParser *parser)
{
	int found = td_parser_accept_any(parser, set_operators);

	if (found < 0)
		return NULL;
	td_parser_accept(parser, "DISTINCT");
	return psprintf("%s%s", found == 2 ? "EXCEPT" : set_operators[found],
					td_parser_accept(parser, "ALL") ? " ALL" : "");
}

static TdQuery *
parse_set_operation(TdParser *parser)
{
	TdQuery *query = make_query(td_parser_location(parser));
	TdQuery *branch;
	bool parenthesized;

	for (;;)
	{
		parenthesized = td_parser_at(parser, "(");
		branch = parenthesized ? td_parse_subquery(parser) : parse_select(parser);
		query->branches = lappend(query->branches, branch);

		char *symbol = parse_set_operator(parser);

		if (symbol == NULL)
			break;
		query->operators = lappend(query->operators, symbol);
	}

	if (parenthesized && td_parser_accept(parser, "ORDER BY"))
		query->order = td_parse_sort_keys(parser);
	else if (query->operators == NIL)
		return branch;
	else if (!parenthesized)
	{
		query->order = branch->order;
		branch->order = NIL;
	}
	query->into = ((TdQuery *) linitial(query->branches))->into;
	return query;
}

List *
td_parse_with(TdParser *parser)
{
	List *tables = NIL;

	if (!td_parser_accept(parser, "WITH"))
		return NIL;
	do
	{
		TdCommonTable *table = palloc0(sizeof(TdCommonTable));

		table->recursive = td_parser_accept(parser, "RECURSIVE") ||
						   (tables != NIL && ((TdCommonTable *) llast(tables))->recursive);
		table->location = td_parser_location(parser);
		table->name = td_parser_name(parser);
		if (td_parser_at(parser, "("))
			table->columns = td_parser_name_list(parser);
		td_parser_expect(parser, "AS");
		table->query = td_parse_subquery(parser);
		tables = lappend(tables, table);
	} while (td_parser_accept(parser, ","));
	return tables;
}

TdQuery *
td_parse_query(TdParser *parser)
{
	td_parser_enter(parser);

	List *with = td_parse_with(parser);
	TdQuery *query = parse_set_operation(parser);

	if (with != NIL && query->with != NIL)
	{
		TdQuery *inner = query;

		query = make_query(inner->location);
		query->branches = list_make1(inner);
	}
	if (with != NIL)
		query->with = with;
	td_parser_leave(parser);
	return query;
}

static TdLocking *
parse_lock(TdParser *parser)
{
	/* A snapshot gives a reader all that ACCESS and READ promise it. */
	static const char *const severities[] = {"WRITE",	 "EXCLUSIVE",	   "EXCL",
											 "ACCESS",	 "READ",		   "SHARE",
											 "CHECKSUM", "LOAD COMMITTED", NULL};
	static const int modes[lengthof(severities)] = {ExclusiveLock, AccessExclusiveLock,
													AccessExclusiveLock};
	TdLocking *lock = palloc0(sizeof(TdLocking));

	if (td_parser_accept(parser, "DATABASE"))
		lock->object.schema = td_parser_name(parser);
	else if (!td_parser_accept(parser, "ROW"))
	{
		if (!td_parser_accept(parser, "TABLE"))
			td_parser_accept(parser, "VIEW");
		lock->object = td_parser_object_name(parser);
	}
	if (!td_parser_accept(parser, "FOR"))
		td_parser_accept(parser, "IN");

	int severity = td_parser_accept_any(parser, severities);

	if (severity < 0)
		td_parser_error(parser, "ACCESS, READ, WRITE or EXCLUSIVE");
	lock->mode = modes[severity];
	if (lock->mode != NoLock && lock->object.schema != NULL && lock->object.name == NULL)
		td_parser_unsupported(parser, td_parser_last_end(parser), "a write lock on a database");
	td_parser_accept(parser, "MODE");
	td_parser_accept(parser, "OVERRIDE");
	lock->nowait = td_parser_accept(parser, "NOWAIT");
	return lock;
}

List *
td_parse_locking(TdParser *parser)
{
	List *locks = NIL;

	while (td_parser_accept(parser, "LOCKING") || td_parser_accept(parser, "LOCK"))
		locks = lappend(locks, parse_lock(parser));
	return locks;
}
