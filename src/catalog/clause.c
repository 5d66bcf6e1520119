/*
 * The grammar of the partition_by option.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "src/catalog/clause.h"
#include "src/catalog/definition.h"
#include "src/catalog/numbering.h"
#include "src/catalog/partition.h"

static const char *const no_stops[] = {NULL};
static const char *const level_stops[] = {"ADD", NULL};
static const char *const test_stops[] = {"BETWEEN", NULL};
static const char *const bound_stops[] = {"AND", "EACH", "ADD", "DROP", NULL};

Expr *
td_clause_analyze(Relation rel, Node *raw, Oid type)
{
	ParseState *state = make_parsestate(NULL);
	Node *expression;
	Node *coerced;

	addNSItemToQuery(state,
					 addRangeTableEntryForRelation(state, rel, AccessShareLock, NULL, false, true),
					 true, true, true);
	expression = transformExpr(state, raw, EXPR_KIND_PARTITION_EXPRESSION);
	coerced = coerce_to_target_type(state, expression, exprType(expression), type, -1,
									COERCION_ASSIGNMENT, COERCE_EXPLICIT_CAST, -1);
	if (coerced == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("a partitioning expression of table \"%s\" is of type %s, not an integer",
						RelationGetRelationName(rel), format_type_be(exprType(expression)))));
	assign_expr_collations(state, coerced);
	free_parsestate(state);
	return (Expr *) coerced;
}

Var *
td_clause_column(Relation rel, const char *name)
{
	int number = attnameAttNum(rel, name, false);
	Form_pg_attribute column;

	if (number == InvalidAttrNumber)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
						errmsg("column \"%s\" of relation \"%s\" does not exist", name,
							   RelationGetRelationName(rel))));
	column = TupleDescAttr(RelationGetDescr(rel), number - 1);
	return makeVar(1, column->attnum, column->atttypid, column->atttypmod, column->attcollation, 0);
}

static Node *
raw_string(char *value)
{
	A_Const *constant = makeNode(A_Const);

	constant->isnull = value == NULL;
	if (value)
		constant->val.sval = *makeString(value);
	constant->location = -1;
	return (Node *) constant;
}

static Node *
raw_array(List *elements)
{
	A_ArrayExpr *array = makeNode(A_ArrayExpr);

	array->elements = elements;
	array->location = -1;
	return (Node *) array;
}

static Node *
raw_call(char *name, List *arguments)
{
	return (Node *) makeFuncCall(list_make2(makeString("tdext"), makeString(name)), arguments,
								 COERCE_EXPLICIT_CALL, -1);
}

static bool
at_overflow(const TdWords *words, const char *noun)
{
	if (td_words_at(words, 0, "NO"))
		return td_words_at(words, 1, noun);
	return td_words_at(words, 0, "UNKNOWN");
}

static TdOverflow
read_overflow(TdWords *words, const char *noun)
{
	TdOverflow overflow = {0};

	if (td_words_accept(words, "UNKNOWN"))
		return (TdOverflow){0, 1};
	td_words_expect(words, "NO");
	td_words_expect(words, noun);
	overflow.no_match = 1;
	if (td_words_at(words, 1, "UNKNOWN") &&
		(td_words_at(words, 0, "OR") || td_words_at(words, 0, ",")))
	{
		overflow.unknown = td_words_at(words, 0, "OR") ? 1 : 2;
		words->next += 2;
	}
	return overflow;
}

/* Returns NULL for *, which only the outer bounds may be. */
static Node *
read_bound(TdWords *words)
{
	Node *bound;

	if (td_words_accept(words, "*"))
		return NULL;
	bound = td_words_expression(words, bound_stops);
	if (IsA(bound, A_Const) && ((A_Const *) bound)->isnull)
	{
		words->next--;
		td_words_fail(words, "a bound that is not NULL");
	}
	return bound;
}

static bool
accept_comma(TdWords *words)
{
	return !td_words_at(words, 1, "ADD") && !td_words_at(words, 1, "DROP") &&
		   td_words_accept(words, ",");
}

List *
td_clause_ranges(TdWords *words)
{
	List *starts = NIL;
	List *ends = NIL;
	List *sizes = NIL;
	TdOverflow overflow = {0};
	bool ended = true;
	bool more = true;

	while (more && !at_overflow(words, "RANGE"))
	{
		Node *start = read_bound(words);
		Node *end;

		CHECK_FOR_INTERRUPTS();
		ended = td_words_accept(words, "AND");
		end = ended ? read_bound(words) : NULL;
		starts = lappend(starts, start ? start : raw_string(NULL));
		ends = lappend(ends, end ? end : raw_string(NULL));
		sizes =
			lappend(sizes, td_words_accept(words, "EACH") ? td_words_expression(words, bound_stops)
														  : raw_string(NULL));
		more = accept_comma(words);
		if (more && ended && end == NULL && !at_overflow(words, "RANGE"))
			td_words_fail(words, "no range after one that ends with *");
	}
	if (!ended)
	{
		words->next -= more;
		td_words_fail(words, "\"AND\" and the end of the last range");
	}
	if (more)
		overflow = read_overflow(words, "RANGE");
	return list_make4(raw_array(starts), raw_array(ends), raw_array(sizes),
					  raw_string(td_overflow_text(overflow, "RANGE")));
}

static Node *
read_range_n(TdWords *words)
{
	Node *test = td_words_expression(words, test_stops);

	td_words_expect(words, "BETWEEN");
	if (at_overflow(words, "RANGE"))
		td_words_fail(words, "a range");
	return raw_call("range_n", lcons(test, td_clause_ranges(words)));
}

static Node *
read_case_n(TdWords *words)
{
	List *conditions = list_make1(td_words_expression(words, no_stops));
	TdOverflow overflow = {0};

	while (td_words_accept(words, ","))
	{
		CHECK_FOR_INTERRUPTS();
		if (at_overflow(words, "CASE"))
		{
			overflow = read_overflow(words, "CASE");
			break;
		}
		conditions = lappend(conditions, td_words_expression(words, no_stops));
	}
	return raw_call("case_n", list_make2(raw_array(conditions),
										 raw_string(td_overflow_text(overflow, "CASE"))));
}

static Node *
read_number(TdWords *words)
{
	bool range = td_words_at(words, 0, "RANGE_N");
	Node *call;

	if ((!range && !td_words_at(words, 0, "CASE_N")) || !td_words_at(words, 1, "("))
		return td_words_expression(words, level_stops);
	words->next += 2;
	call = range ? read_range_n(words) : read_case_n(words);
	td_words_expect(words, ")");
	return call;
}

static Const *
read_add(TdWords *words)
{
	return td_constant_integer(td_words_accept(words, "ADD") ? td_words_integer(words) : -1);
}

static bool
read_compression(TdWords *words, bool unstated)
{
	bool negated = td_words_accept(words, "NO");

	if (!negated && !td_words_at(words, 0, "AUTO"))
		return unstated;
	td_words_expect(words, "AUTO");
	td_words_expect(words, "COMPRESS");
	return !negated;
}

static FuncExpr *
read_group(Relation rel, TdWords *words, bool compress)
{
	TdGroupFormat format = TD_GROUP_UNSTATED;
	RowExpr *columns = makeNode(RowExpr);
	bool several;

	if (td_words_accept(words, "ROW"))
		format = TD_GROUP_ROW;
	else if (td_words_accept(words, "COLUMN"))
		format = TD_GROUP_COLUMN;
	several = td_words_accept(words, "(");
	do
	{
		char *name = td_words_identifier(words);

		columns->args = lappend(columns->args, td_clause_column(rel, name));
		columns->colnames = lappend(columns->colnames, makeString(name));
	} while (several && td_words_accept(words, ","));
	if (several)
		td_words_expect(words, ")");
	columns->row_typeid = RECORDOID;
	columns->row_format = COERCE_EXPLICIT_CALL;
	columns->location = -1;
	return td_marker_make(TD_MARKER_COLUMN_GROUP,
						  list_make3(columns, td_constant_integer(format),
									 makeBoolConst(read_compression(words, compress), false)));
}

/* Returns the level's marker followed by those of its groups. */
static List *
read_column_level(Relation rel, TdWords *words)
{
	bool compress = read_compression(words, true);
	bool all_but = td_words_accept(words, "ALL");
	List *groups = NIL;

	if (all_but)
		td_words_expect(words, "BUT");
	if (all_but || td_words_at(words, 0, "("))
	{
		td_words_expect(words, "(");
		do
			groups = lappend(groups, read_group(rel, words, compress));
		while (td_words_accept(words, ","));
		td_words_expect(words, ")");
	}
	return lcons(
		td_marker_make(TD_MARKER_COLUMN_LEVEL,
					   list_make4(makeBoolConst(all_but || groups == NIL, false), read_add(words),
								  td_constant_integer(0), makeBoolConst(compress, false))),
		groups);
}

static List *
read_level(Relation rel, TdWords *words)
{
	Expr *source;
	FuncExpr *marker;

	if (td_words_accept(words, "COLUMN"))
		return read_column_level(rel, words);
	source = td_clause_analyze(rel, read_number(words), INT8OID);
	marker = td_marker_make(TD_MARKER_ROW_LEVEL,
							list_make5(source, read_add(words), td_constant_integer(0),
									   td_constant_integer(0), source));
	td_numbering_resolve(rel, marker);
	return list_make1(marker);
}

List *
td_clause_parse(Relation rel, const char *text)
{
	TdWords *words = td_words_scan(text);
	bool listed = td_words_at(words, 0, "(") && td_words_closing(words, 0) == words->count - 1;
	List *markers = NIL;
	int levels = 0;

	words->next += listed;
	do
	{
		if (++levels > TD_MAX_LEVELS)
			ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
							errmsg("table \"%s\" has more than %d partitioning levels",
								   RelationGetRelationName(rel), TD_MAX_LEVELS)));
		markers = list_concat(markers, read_level(rel, words));
	} while (listed && td_words_accept(words, ","));
	if (listed)
		td_words_expect(words, ")");
	td_words_expect_end(words);
	td_numbering_assign(rel, markers);
	return markers;
}
