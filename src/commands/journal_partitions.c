/*
 * The partitions that an archive's PARTITIONS WHERE chooses.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "src/catalog/catalog.h"
#include "src/catalog/restrict.h"

PG_FUNCTION_INFO_V1(td_sql_partitions_of);

static Query *
analyze(const char *sql)
{
	List *statements = pg_parse_query(sql);
	Query *query = list_length(statements) == 1
					   ? parse_analyze_fixedparams(linitial(statements), sql, NULL, 0, NULL)
					   : NULL;

	if (query == NULL || query->commandType != CMD_SELECT || list_length(query->rtable) != 1 ||
		rt_fetch(1, query->rtable)->rtekind != RTE_RELATION || query->hasSubLinks)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("a condition that chooses partitions can read only its own table")));
	return query;
}

static List *
conjuncts_of(Query *query)
{
	PlannerInfo *root = makeNode(PlannerInfo);

	root->glob = makeNode(PlannerGlobal);
	root->parse = query;
	return make_ands_implicit(
		canonicalize_qual((Expr *) eval_const_expressions(root, query->jointree->quals), false));
}

/* Whether a level understands the condition, or none reads a column of it. */
static bool
is_understood(const TdTable *table, Node *condition, ExprContext *econtext)
{
	Bitmapset *read = NULL;
	Bitmapset *partitioning = NULL;

	pull_varattnos(condition, 1, &read);
	for (int i = 0; i < table->partitioning->nlevels; i++)
	{
		if (td_restrict_level(table, i, list_make1(condition), 1, econtext) != NULL)
			return true;
		pull_varattnos((Node *) table->partitioning->levels[i].number, 1, &partitioning);
	}
	return !bms_overlap(read, partitioning);
}

static void
append_level(StringInfo out, Relation rel, const TdLevel *level, TdSpans *numbers)
{
	const char *number = deparse_expression(
		(Node *) level->number,
		deparse_context_for(RelationGetRelationName(rel), RelationGetRelid(rel)), false, false);

	td_spans_normalize(numbers);
	appendStringInfo(out, "%s(false", out->len > 0 ? " AND " : "");
	for (const TdSpan *span = numbers->items; span < numbers->items + numbers->count; span++)
		appendStringInfo(out, " OR (%s) BETWEEN " INT64_FORMAT " AND " INT64_FORMAT, number,
						 Max(span->low, 1), Min(span->high, level->defined));
	appendStringInfoChar(out, ')');
}

/*
 * Elimination keeps every partition that it cannot judge.  A restore would replace those too, so
 * such a condition is refused.
 */
static char *
describe_partitions(Relation rel, List *conjuncts)
{
	const TdTable *table = td_table_get(rel);
	ExprContext *econtext = CreateStandaloneExprContext();
	StringInfo out = makeStringInfo();
	bool understood = true;
	ListCell *cell;

	foreach(cell, conjuncts)
		understood &= is_understood(table, lfirst(cell), econtext);
	for (int i = 0; i < table->partitioning->nlevels; i++)
	{
		TdSpans *numbers = td_restrict_level(table, i, conjuncts, 1, econtext);

		if (numbers != NULL)
			append_level(out, rel, &table->partitioning->levels[i], numbers);
	}
	FreeExprContext(econtext, true);
	if (!understood || out->len == 0)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot tell which partitions of table \"%s\" the condition chooses",
							   table->name),
						errhint("Compare PARTITION or a partitioning column with constants.")));
	return out->data;
}

Datum
td_sql_partitions_of(PG_FUNCTION_ARGS)
{
	Query *query = analyze(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	Relation rel = table_open(rt_fetch(1, query->rtable)->relid, NoLock);

	if (!td_catalog_is_tdext(rel) || td_table_get(rel)->partitioning == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("table \"%s\" has no row partitions", RelationGetRelationName(rel))));

	const char *condition = describe_partitions(rel, conjuncts_of(query));

	table_close(rel, NoLock);
	PG_RETURN_TEXT_P(cstring_to_text(condition));
}
