/*
 * Expressions, definitions and options as text, in the form that a dump has them.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "libpq/pqformat.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "src/catalog/definition.h"
#include "src/catalog/numbering.h"
#include "src/catalog/portable.h"
#include "src/bynet/service.h"
#include "src/dispatch/shard_text.h"

static const char *const fixed_settings[][2] = {
	{"search_path", "pg_catalog, pg_temp"},
	{"DateStyle", "ISO, YMD"},
	{"IntervalStyle", "postgres"},
	{"TimeZone", "UTC0"},
	{"extra_float_digits", "3"},
	{"bytea_output", "hex"},
	{"lc_monetary", "C"},
	{"standard_conforming_strings", "on"},
	{"quote_all_identifiers", "off"},
	{"array_nulls", "on"},
	{"transform_null_equals", "off"},
	{"check_function_bodies", "off"},
};

int
td_shardtext_fix_settings(void)
{
	int level = NewGUCNestLevel();

	for (int i = 0; i < lengthof(fixed_settings); i++)
		set_config_option(fixed_settings[i][0], fixed_settings[i][1], PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	return level;
}

static bool
is_whole_row(const Node *node)
{
	return IsA(node, Var) && ((const Var *) node)->varattno == InvalidAttrNumber;
}

static Node *
through_text(Node *value, Oid type)
{
	CoerceViaIO *cast = makeNode(CoerceViaIO);

	cast->arg = (Expr *) value;
	cast->resulttype = type;
	cast->coerceformat = COERCE_EXPLICIT_CAST;
	return (Node *) cast;
}

/*
 * Users' casts and operators have no mirrors, so their functions are called by name.  A shard's row
 * is not of the table's row type, and the only cast between the two that parses is through text.
 */
static Node *
spell_out(Node *node, void *context)
{
	if (node == NULL)
		return NULL;
	if (is_whole_row(node))
		return through_text(through_text(node, TEXTOID), exprType(node));
	node = expression_tree_mutator(node, spell_out, context);
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid >= FirstNormalObjectId)
		((FuncExpr *) node)->funcformat = COERCE_EXPLICIT_CALL;
	if (IsA(node, OpExpr) && ((OpExpr *) node)->opno >= FirstNormalObjectId &&
		!td_mirror_comes_with_extension(OperatorRelationId, ((OpExpr *) node)->opno))
	{
		OpExpr *call = (OpExpr *) node;

		return (Node *) makeFuncExpr(get_opcode(call->opno), call->opresulttype, call->args,
									 call->opcollid, call->inputcollid, COERCE_EXPLICIT_CALL);
	}
	return node;
}

void
td_shardtext_put_expression(StringInfo message, Relation rel, Node *expression,
							TdMirrorNeeds *needs)
{
	List *context = deparse_context_for("shard", RelationGetRelid(rel));

	expression = spell_out(expression, NULL);
	td_mirror_need_expression(needs, expression);
	td_service_put_string(message,
						  expression ? deparse_expression(expression, context, false, false) : "");
}

/* Makes that cast one that copies the columns by name. */
static Node *
convert_rows(Node *node, void *context)
{
	if (node == NULL)
		return NULL;

	const Expr *text = IsA(node, CoerceViaIO) ? ((CoerceViaIO *) node)->arg : NULL;
	Expr *row = text && IsA(text, CoerceViaIO) ? ((const CoerceViaIO *) text)->arg : NULL;

	if (row == NULL || !is_whole_row((Node *) row) || !type_is_rowtype(exprType(node)))
		return expression_tree_mutator(node, convert_rows, context);

	ConvertRowtypeExpr *conversion = makeNode(ConvertRowtypeExpr);

	conversion->arg = row;
	conversion->resulttype = exprType(node);
	conversion->convertformat = COERCE_EXPLICIT_CAST;
	conversion->location = -1;
	return (Node *) conversion;
}

static Node *
parse_expression(const char *text)
{
	List *statements = raw_parser(text, RAW_PARSE_PLPGSQL_EXPR);
	const SelectStmt *select = castNode(SelectStmt, linitial_node(RawStmt, statements)->stmt);

	if (list_length(select->targetList) != 1)
		td_portable_reject("It holds something other than one expression.");
	return linitial_node(ResTarget, select->targetList)->val;
}

Node *
td_shardtext_get_expression(StringInfo message, Relation rel)
{
	const char *text = td_service_get_string(message);

	if (text[0] == '\0')
		return NULL;

	ParseState *state = make_parsestate(NULL);

	addNSItemToQuery(state,
					 addRangeTableEntryForRelation(state, rel, AccessShareLock,
												   makeAlias("shard", NIL), false, true),
					 true, true, true);

	Node *expression = transformExpr(state, parse_expression(text), EXPR_KIND_INDEX_EXPRESSION);

	assign_expr_collations(state, expression);
	free_parsestate(state);
	return convert_rows(expression, NULL);
}

static bool
concerns_shards(const FuncExpr *marker)
{
	TdMarkerKind kind = td_marker_kind(marker);

	if (kind == TD_MARKER_TABLE_OPTION)
		return strcmp(td_marker_text(marker, 0), "map") != 0;
	return kind <= TD_MARKER_COLUMN_GROUP;
}

void
td_shardtext_put_markers(StringInfo message, Relation rel, const List *markers,
						 TdMirrorNeeds *needs)
{
	ListCell *cell;

	foreach(cell, markers)
		if (concerns_shards(lfirst(cell)))
			td_shardtext_put_expression(message, rel, lfirst(cell), needs);
	td_shardtext_put_expression(message, rel, NULL, needs);
}

List *
td_shardtext_get_markers(StringInfo message, Relation rel)
{
	List *markers = NIL;

	for (Node *marker; (marker = td_shardtext_get_expression(message, rel)) != NULL;)
		markers = lappend(markers, marker);
	td_numbering_refreeze(rel, markers);
	return markers;
}

void
td_shardtext_put_options(StringInfo message, Datum options)
{
	List *elements = untransformRelOptions(options);
	ListCell *cell;

	pq_sendint16(message, list_length(elements));
	foreach(cell, elements)
	{
		td_service_put_string(message, lfirst_node(DefElem, cell)->defname);
		td_service_put_string(message, defGetString(lfirst(cell)));
	}
}

List *
td_shardtext_get_options(StringInfo message)
{
	List *options = NIL;

	for (int count = (int) pq_getmsgint(message, 2); count > 0; count--)
	{
		char *name = td_shardtext_get_name(message);
		char *value = pstrdup(td_service_get_string(message));

		options = lappend(options, makeDefElem(name, (Node *) makeString(value), -1));
	}
	return options;
}

Datum
td_shardtext_options_of(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);

	Datum options = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_reloptions, &isnull);

	options = isnull ? 0 : datumCopy(options, false, -1);
	ReleaseSysCache(tuple);
	return options;
}

static void
change_options(Oid relid, AlterTableType change, List *options)
{
	AlterTableCmd *step = makeNode(AlterTableCmd);

	if (options == NIL)
		return;
	step->subtype = change;
	step->def = (Node *) options;
	AlterTableInternal(relid, list_make1(step), false);
	CommandCounterIncrement();
}

/* Replacing them in one step would take a stronger lock than the PE has. */
void
td_shardtext_set_options(Oid relid, List *options)
{
	List *old = untransformRelOptions(td_shardtext_options_of(relid));
	ListCell *cell;

	if (equal(old, options))
		return;
	foreach(cell, old)
		lfirst_node(DefElem, cell)->arg = NULL;
	change_options(relid, AT_ResetRelOptions, old);
	change_options(relid, AT_SetRelOptions, options);
}

char *
td_shardtext_get_name(StringInfo message)
{
	const char *name = td_service_get_string(message);

	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		td_portable_reject("A name is empty or too long.");
	return pstrdup(name);
}
