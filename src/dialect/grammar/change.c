/*
 * The grammar of INSERT, UPDATE, DELETE and MERGE.
 */
#include "postgres.h"

#include "src/dialect/grammar/grammar.h"
#include "src/dialect/names.h"

static TdChange *
make_change(TdParser *parser, TdChangeKind kind)
{
	TdChange *change = palloc0(sizeof(TdChange));

	change->kind = kind;
	change->location = td_parser_next(parser)->location;
	if (td_parser_at(parser, "WITH") && change->kind != TD_CHANGE_INSERT)
		td_parser_unsupported(parser, td_parser_location(parser), "load isolation");
	return change;
}

static bool
at_verb(const TdParser *parser, const char *verb, const char *abbreviation)
{
	return td_parser_at(parser, verb) || td_parser_at(parser, abbreviation);
}

static TdFrom *
parse_target(TdParser *parser, bool may_have_alias)
{
	TdFrom *target = palloc0(sizeof(TdFrom));
	const char *alias;

	target->kind = TD_FROM_TABLE;
	target->location = td_parser_location(parser);
	target->table = td_parser_object_name(parser);
	td_parse_refuse_temporal(parser);
	if (td_parser_at(parser, "FOR PORTION"))
		td_parser_unsupported(parser, td_parser_location(parser), "a temporal qualifier");
	if (may_have_alias && (alias = td_parser_alias(parser)) != NULL)
		target->alias = td_name_fold(alias);
	return target;
}

/* "(value, , value)": an empty place is NULL. */
static List *
parse_row(TdParser *parser)
{
	List *row = NIL;

	td_parser_expect(parser, "(");
	do
		row = lappend(row, td_parser_at(parser, ",") || td_parser_at(parser, ")")
							   ? td_parse_node(TD_EXPR_NULL, td_parser_location(parser))
							   : td_parse_expr(parser));
	while (td_parser_accept(parser, ","));
	td_parser_expect(parser, ")");
	return row;
}

/* Whether the parentheses hold column names, which is so when values or a query follow. */
static bool
at_column_list(const TdParser *parser)
{
	static const char *const followers[] = {"VALUES", "VALUE", "SELECT", "SEL", "WITH", "(", NULL};

	return td_parser_at(parser, "(") && !td_parse_at_query(parser) &&
		   td_parser_word_in(td_parser_after_parentheses(parser, 0), followers);
}

/* In "(a = 1, b = 2)" each value names its column. */
static void
take_named_columns(TdChange *insert)
{
	List *columns = NIL;
	List *values = NIL;
	ListCell *cell;

	if (insert->columns != NIL || list_length(insert->rows) != 1)
		return;
	foreach(cell, linitial(insert->rows))
	{
		const TdExpr *pair = lfirst(cell);

		if (pair->kind != TD_EXPR_COMPARE || strcmp(pair->text, "=") != 0 ||
			((TdExpr *) linitial(pair->args))->kind != TD_EXPR_COLUMN)
			return;
		columns = lappend(columns, linitial(pair->args));
		values = lappend(values, lsecond(pair->args));
	}
	insert->columns = columns;
	insert->rows = list_make1(values);
}

static void
parse_insert_source(TdParser *parser, TdChange *insert)
{
	if (td_parser_accept(parser, "DEFAULT VALUES"))
		return;
	if (at_column_list(parser))
	{
		td_parser_next(parser);
		do
			insert->columns = lappend(insert->columns, td_parse_variable(parser));
		while (td_parser_accept(parser, ","));
		td_parser_expect(parser, ")");
	}
	td_parse_refuse_temporal(parser);
	if (td_parser_at(parser, "JSON"))
		td_parser_unsupported(parser, td_parser_location(parser), "INSERT ... JSON");
	if (insert->target != NULL && td_parse_at_query(parser) &&
		(!td_parser_at(parser, "(") || td_parse_at_subquery(parser)))
	{
		insert->query = td_parse_query(parser);
		return;
	}
	if (!td_parser_accept(parser, "VALUES") && !td_parser_accept(parser, "VALUE") &&
		!td_parser_at(parser, "("))
		td_parser_error(parser, "VALUES or a query");
	do
		insert->rows = lappend(insert->rows, parse_row(parser));
	while (insert->target != NULL && td_parser_accept(parser, ","));
	take_named_columns(insert);
}

static TdChange *
parse_insert(TdParser *parser)
{
	TdChange *insert = make_change(parser, TD_CHANGE_INSERT);

	if (td_parser_at(parser, "EXPLAIN"))
		td_parser_unsupported(parser, insert->location, "INSERT EXPLAIN");
	if (td_parser_at(parser, "WITH"))
		td_parser_unsupported(parser, td_parser_location(parser), "load isolation");
	td_parser_accept(parser, "INTO");
	insert->target = parse_target(parser, false);
	parse_insert_source(parser, insert);

	/* These place the rows of a table without a primary index, which changes no answer. */
	if (td_parser_accept(parser, "HASH BY"))
		td_parse_expr_list(parser);
	if (td_parser_accept(parser, "LOCAL ORDER BY"))
		td_parse_sort_keys(parser);
	return insert;
}

static List *
parse_assignments(TdParser *parser)
{
	List *assignments = NIL;

	td_parser_expect(parser, "SET");
	do
	{
		TdAssignment *assignment = palloc0(sizeof(TdAssignment));

		assignment->location = td_parser_location(parser);
		assignment->column = llast(td_parse_variable(parser)->names);
		td_parser_expect(parser, "=");
		assignment->value = td_parse_expr(parser);
		assignments = lappend(assignments, assignment);
	} while (td_parser_accept(parser, ","));
	return assignments;
}

static void
parse_where(TdParser *parser, TdChange *change)
{
	if (td_parser_accept(parser, "WHERE CURRENT OF"))
		change->cursor = td_parser_name(parser);
	else if (td_parser_accept(parser, "WHERE"))
		change->where = td_parse_expr(parser);
	else
		td_parser_accept(parser, "ALL");
}

static TdChange *
parse_update(TdParser *parser)
{
	TdChange *update = make_change(parser, TD_CHANGE_UPDATE);

	update->target = parse_target(parser, true);
	if (td_parser_accept(parser, "FROM"))
		update->from = td_parse_from_list(parser);
	update->assignments = parse_assignments(parser);
	if (update->from == NIL && td_parser_accept(parser, "FROM"))
		update->from = td_parse_from_list(parser);
	parse_where(parser, update);
	if (update->where == NULL ||
		!(td_parser_at(parser, "ELSE INSERT") || td_parser_at(parser, "ELSE INS")))
		return update;

	td_parser_next(parser);

	TdChange *insert = parse_insert(parser);

	if (update->from != NIL || list_length(insert->rows) != 1)
		td_parser_error_at(parser, insert->location,
						   "UPDATE ... ELSE INSERT takes no FROM and one row of values");
	update->actions = list_make1(insert);
	return update;
}

static TdChange *
parse_delete(TdParser *parser)
{
	TdChange *delete = make_change(parser, TD_CHANGE_DELETE);

	td_parser_accept(parser, "FROM");
	delete->target = parse_target(parser, true);
	if (td_parser_accept(parser, "FROM") || td_parser_accept(parser, ",") ||
		td_parser_accept(parser, "USING"))
		delete->from = td_parse_from_list(parser);
	parse_where(parser, delete);
	return delete;
}

/* USING VALUES (a, b) is a query of one row. */
static TdFrom *
parse_merge_values(TdParser *parser)
{
	TdFrom *source = palloc0(sizeof(TdFrom));
	ListCell *cell;

	source->kind = TD_FROM_QUERY;
	source->location = td_parser_location(parser);
	source->query = palloc0(sizeof(TdQuery));
	source->query->location = source->location;
	foreach(cell, parse_row(parser))
	{
		TdSelectItem *item = palloc0(sizeof(TdSelectItem));

		item->expr = lfirst(cell);
		source->query->items = lappend(source->query->items, item);
	}
	td_parser_accept(parser, "AS");
	source->alias = td_parser_name(parser);
	if (td_parser_at(parser, "("))
		source->columns = td_parser_name_list(parser);
	return source;
}

static TdChange *
parse_merge_action(TdParser *parser)
{
	bool matched = !td_parser_accept(parser, "NOT");
	TdExpr *condition = NULL;
	TdChange *action;

	td_parser_expect(parser, "MATCHED");
	if (td_parser_accept(parser, "AND"))
		condition = td_parse_expr(parser);
	td_parser_expect(parser, "THEN");
	if (!matched && at_verb(parser, "INSERT", "INS"))
	{
		action = make_change(parser, TD_CHANGE_INSERT);
		parse_insert_source(parser, action);
	}
	else if (matched && at_verb(parser, "UPDATE", "UPD"))
	{
		action = make_change(parser, TD_CHANGE_UPDATE);
		action->assignments = parse_assignments(parser);
	}
	else if (matched && at_verb(parser, "DELETE", "DEL"))
		action = make_change(parser, TD_CHANGE_DELETE);
	else
		td_parser_error(parser, matched ? "UPDATE or DELETE" : "INSERT");
	action->where = condition;
	return action;
}

static TdChange *
parse_merge(TdParser *parser)
{
	TdChange *merge = make_change(parser, TD_CHANGE_MERGE);

	td_parser_accept(parser, "INTO");
	merge->target = parse_target(parser, true);
	td_parser_expect(parser, "USING");
	merge->from = list_make1(td_parser_accept(parser, "VALUES") ? parse_merge_values(parser)
																: td_parse_table(parser));
	td_parser_expect(parser, "ON");
	merge->where = td_parse_expr(parser);
	td_parser_expect(parser, "WHEN");
	do
		merge->actions = lappend(merge->actions, parse_merge_action(parser));
	while (td_parser_accept(parser, "WHEN"));
	return merge;
}

/* Passes over a WITH clause without parsing it, to see which statement it belongs to. */
static void
skip_with(TdParser *probe)
{
	if (!td_parser_at(probe, "WITH"))
		return;
	while (!td_parser_at_end(probe))
	{
		bool body = td_parser_accept(probe, "AS");

		if (td_parser_at(probe, "("))
			probe->position = td_parser_after_parentheses(probe, 0) - probe->tokens;
		else
			td_parser_next(probe);
		if (body && !td_parser_at(probe, ","))
			return;
	}
}

TdChange *
td_parse_change(TdParser *parser)
{
	static const char *const verbs[] = {"INSERT", "INS", "UPDATE", "UPD",
										"DELETE", "DEL", "MERGE",  NULL};
	static TdChange *(*const parsers[])(TdParser *) = {parse_insert, parse_update, parse_delete,
													   parse_merge};
	TdParser probe = *parser;

	skip_with(&probe);

	int verb = td_parser_at_any(&probe, verbs);

	if (verb < 0)
		return NULL;

	List *with = td_parse_with(parser);
	TdChange *change = parsers[verb / 2](parser);

	change->with = with;
	if (td_parser_at(parser, "LOGGING"))
		td_parser_unsupported(parser, td_parser_location(parser), "LOGGING ERRORS");
	return change;
}
