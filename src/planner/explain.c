/*
 * EXPLAIN of a step plan: numbered steps, each with its source, operators and spool.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "src/catalog/catalog.h"
#include "src/catalog/member.h"
#include "src/planner/explain.h"
#include "src/planner/explain_names.h"

#define BYTES_PER_KB 1024

typedef struct Explainer
{
	const TdPlan *plan;
	const TdRunStats *stats;
	TdNames *names;
	ExplainState *es;
	bool text;
} Explainer;

static const char *const join_names[] = {
	[TD_JOIN_INNER] = "Inner Join",
	[TD_JOIN_LEFT] = "Left Join",
	[TD_JOIN_RIGHT] = "Right Join",
	[TD_JOIN_FULL] = "Full Join",
	[TD_JOIN_SEMI] = "Semi Join",
	[TD_JOIN_ANTI] = "Anti Join",
	[TD_JOIN_RIGHT_SEMI] = "Right Semi Join",
	[TD_JOIN_RIGHT_ANTI] = "Right Anti Join",
	[TD_JOIN_MARK] = "Mark Join",
	[TD_JOIN_SINGLE] = "Single Join",
};

static const char *const spool_names[TD_NODE_KINDS] = {
	[TD_TdRowSpool] = "Rows",	  [TD_TdScalarSpool] = "Value", [TD_TdJoinSpool] = "Join Table",
	[TD_TdGroupSpool] = "Groups", [TD_TdSortSpool] = "Sort",	[TD_TdWindowSpool] = "Window",
};

static const char *const movement_names[] = {
	[TD_MOVE_REDISTRIBUTE] = "Redistribute",
	[TD_MOVE_BY_SLICE] = "Redistribute by Row ID",
	[TD_MOVE_DUPLICATE] = "Duplicate",
	[TD_MOVE_GATHER] = "Gather",
};

static void start_line(const Explainer *explainer, const char *format, ...)
	pg_attribute_printf(2, 3);

static void
start_line(const Explainer *explainer, const char *format, ...)
{
	StringInfo out = explainer->es->str;
	va_list arguments;

	appendStringInfoSpaces(out, explainer->es->indent * 2);
	for (int needed = 1; needed != 0;)
	{
		enlargeStringInfo(out, needed);
		va_start(arguments, format);
		needed = appendStringInfoVA(out, format, arguments);
		va_end(arguments);
	}
}

static void
show_list(const Explainer *explainer, const char *label, List *strings)
{
	if (strings != NIL)
		ExplainPropertyList(label, strings, explainer->es);
}

static void
show_exprs(const Explainer *explainer, const char *label, const List *exprs)
{
	List *strings = NIL;
	ListCell *cell;

	foreach(cell, exprs)
		strings = lappend(strings, td_names_expr(explainer->names, lfirst(cell)));
	show_list(explainer, label, strings);
}

static void
show_expr(const Explainer *explainer, const char *label, Expr *expr)
{
	if (expr != NULL)
		ExplainPropertyText(label, td_names_expr(explainer->names, expr), explainer->es);
}

static void
show_quals(const Explainer *explainer, const char *label, List *quals)
{
	if (quals != NIL)
		show_expr(explainer, label, make_ands_explicit(quals));
}

/* Opens a part of a step.  In text, `title` heads it; other formats get the `operation`. */
static void
open_part(const Explainer *explainer, const char *operation, const char *title, const TdNode *node,
		  const int64 *actual_rows)
{
	ExplainState *es = explainer->es;

	ExplainOpenGroup("Operation", NULL, true, es);
	if (explainer->text)
	{
		start_line(explainer, "%s", title);
		if (es->costs)
			appendStringInfo(es->str, "  (rows=%.0f)", node->rows);
		if (actual_rows != NULL)
			appendStringInfo(es->str, " (actual rows=" INT64_FORMAT ")", *actual_rows);
		appendStringInfoChar(es->str, '\n');
		es->indent++;
		return;
	}
	ExplainPropertyText("Operation", operation, es);
	if (es->costs)
		ExplainPropertyFloat("Plan Rows", NULL, node->rows, 0, es);
	if (actual_rows != NULL)
		ExplainPropertyInteger("Actual Rows", NULL, *actual_rows, es);
}

static void
close_part(const Explainer *explainer)
{
	if (explainer->text)
		explainer->es->indent--;
	ExplainCloseGroup("Operation", NULL, true, explainer->es);
}

/* What a title says in text. */
static void
show_spool_number(const Explainer *explainer, int spool)
{
	if (!explainer->text)
		ExplainPropertyInteger("Spool", NULL, spool, explainer->es);
}

static void
show_read_and_skipped(const Explainer *explainer, const char *unit, int64 read, int64 skipped)
{
	if (!explainer->text)
	{
		ExplainPropertyInteger(psprintf("%s Read", unit), NULL, read, explainer->es);
		ExplainPropertyInteger(psprintf("%s Skipped", unit), NULL, skipped, explainer->es);
	}
	else if (read + skipped > 0)
		start_line(explainer, "%s: read=" INT64_FORMAT " skipped=" INT64_FORMAT "\n", unit, read,
				   skipped);
}

static void
show_count(const Explainer *explainer, const char *label, int64 count)
{
	if (count > 0 || !explainer->text)
		ExplainPropertyInteger(label, NULL, count, explainer->es);
}

static void
show_nodes(const Explainer *explainer, const char *label, const List *nodes)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, nodes)
		names = lappend(names, td_member_get(lfirst_int(cell))->name);
	show_list(explainer, label, names);
}

/* In text, only if the scan leaves out some node of the plan. */
static void
show_servers(const Explainer *explainer, const TdTableScan *scan)
{
	List *servers = list_concat_unique_int(NIL, scan->servers);

	if (!explainer->text || list_length(servers) < list_length(explainer->plan->nodes))
		show_nodes(explainer, "Read On", servers);
}

static void
show_scan(const Explainer *explainer, const TdTableScan *scan, const TdStepStats *stats)
{
	const char *name = get_rel_name(scan->relid);
	const char *alias = td_names_alias(explainer->names, scan);
	bool is_tdext = td_catalog_is_tdext_oid(scan->relid);
	char *title = psprintf("Scan %s%s", is_tdext ? "" : "Heap ", quote_identifier(name));
	List *filters = NIL;
	ListCell *cell;

	if (alias != NULL && strcmp(alias, name) != 0)
		title = psprintf("%s %s", title, quote_identifier(alias));
	open_part(explainer, is_tdext ? "Scan" : "Scan Heap", title, &scan->base,
			  stats ? stats->rows : NULL);
	if (!explainer->text)
	{
		ExplainPropertyText("Relation Name", name, explainer->es);
		ExplainPropertyText("Alias", alias ? alias : name, explainer->es);
	}
	show_servers(explainer, scan);
	if (explainer->es->verbose)
		show_exprs(explainer, "Columns", scan->columns);
	show_quals(explainer, "Filter", scan->quals);
	foreach(cell, scan->join_filters)
	{
		const TdJoinFilter *filter = lfirst(cell);

		filters = lappend(filters, psprintf("%s in Spool %d%s",
											td_names_expr(explainer->names, filter->expr),
											filter->spool, filter->global ? " (global)" : ""));
	}
	show_list(explainer, "Join Filters", filters);
	if (stats != NULL && is_tdext)
	{
		show_read_and_skipped(explainer, "Partitions", stats->scan.partitions_read,
							  stats->scan.partitions_skipped);
		show_read_and_skipped(explainer, "Containers", stats->scan.containers_read,
							  stats->scan.containers_skipped);
		show_count(explainer, "Delta Rows", stats->scan.delta_rows);
	}
	if (stats != NULL && filters != NIL)
		show_count(explainer, "Rows Removed by Join Filters", stats->scan.rows_join_filtered);
}

static void
show_source(const Explainer *explainer, const TdNode *source, const TdStepStats *stats)
{
	const int64 *rows = stats ? stats->rows : NULL;

	if (td_step_is(source, TdTableScan))
		show_scan(explainer, (const TdTableScan *) source, stats);
	else if (td_step_is(source, TdSpoolScan))
	{
		int spool = ((const TdSpoolScan *) source)->spool;

		open_part(explainer, "Read Spool", psprintf("Read Spool %d", spool), source, rows);
		show_spool_number(explainer, spool);
	}
	else if (td_step_is(source, TdFeed))
	{
		int feed = ((const TdFeed *) source)->feed + 1;

		open_part(explainer, "Read Feed", psprintf("Read Feed %d", feed), source, rows);
		if (!explainer->text)
			ExplainPropertyInteger("Feed", NULL, feed, explainer->es);
	}
	else
		open_part(explainer, "Values", "Values", source, rows);
	close_part(explainer);
}

static void
show_probe(const Explainer *explainer, const TdProbe *probe, const int64 *rows)
{
	const TdJoinSpool *spool = (const TdJoinSpool *) td_step_spool(explainer->plan, probe->spool);
	char *name = psprintf("%s%s", probe->null_aware ? "Null-Aware " : "", join_names[probe->join]);
	List *keys = NIL;
	ListCell *left, *right;

	open_part(explainer, name, psprintf("%s with Spool %d", name, probe->spool), &probe->base,
			  rows);
	show_spool_number(explainer, probe->spool);
	forboth(left, probe->keys, right, spool->keys)
	{
		const TdHashKey *key = lfirst(right);

		keys = lappend(keys, psprintf("%s %s %s", td_names_expr(explainer->names, lfirst(left)),
									  key->nulls_equal ? "IS NOT DISTINCT FROM" : "=",
									  td_names_expr(explainer->names, key->expr)));
	}
	show_list(explainer, "Keys", keys);
	show_quals(explainer, "Condition", probe->residual);
}

static void
show_operator(const Explainer *explainer, const TdNode *node, const int64 *rows)
{
	if (td_step_is(node, TdProject))
	{
		if (!explainer->es->verbose)
			return;
		open_part(explainer, "Project", "Project", node, rows);
		show_exprs(explainer, "Output", ((const TdProject *) node)->exprs);
	}
	else if (td_step_is(node, TdSelect))
	{
		open_part(explainer, "Select", "Select", node, rows);
		show_quals(explainer, "Filter", ((const TdSelect *) node)->quals);
	}
	else if (td_step_is(node, TdProbe))
		show_probe(explainer, (const TdProbe *) node, rows);
	else if (td_step_is(node, TdExpand))
	{
		open_part(explainer, "Expand", "Expand", node, rows);
		show_count(explainer, "Copies", list_length(((const TdExpand *) node)->projections));
	}
	else if (td_step_is(node, TdNumber))
		open_part(explainer, "Number", "Number", node, rows);
	else
		open_part(explainer, "Repeat", "Repeat", node, rows);
	close_part(explainer);
}

static void
show_sort_keys(const Explainer *explainer, const char *label, const TdSpool *spool,
			   const List *keys)
{
	List *strings = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		const TdSortKey *key = lfirst(cell);
		const char *nulls = key->nulls_first ? " NULLS FIRST" : " NULLS LAST";
		bool descending = false;

		get_equality_op_for_ordering_op(key->sort_operator, &descending);
		strings = lappend(
			strings,
			psprintf("%s%s%s",
					 td_names_expr(explainer->names, list_nth(spool->inputs, key->column - 1)),
					 descending ? " DESC" : "", key->nulls_first != descending ? nulls : ""));
	}
	show_list(explainer, label, strings);
}

static void
show_spool_details(const Explainer *explainer, const TdSpool *spool)
{
	if (td_step_is(spool, TdGroupSpool))
	{
		List *keys = NIL;
		ListCell *cell;

		foreach(cell, ((const TdGroupSpool *) spool)->keys)
			keys = lappend(keys, ((TdHashKey *) lfirst(cell))->expr);
		show_exprs(explainer, "Group Keys", keys);
		show_exprs(explainer, "Aggregates", ((const TdGroupSpool *) spool)->aggregates);
	}
	else if (td_step_is(spool, TdSortSpool))
	{
		const TdSortSpool *sort = (const TdSortSpool *) spool;

		show_sort_keys(explainer, "Sort Keys", spool, sort->keys);
		show_expr(explainer, "Offset", sort->offset);
		show_expr(explainer, "Limit", sort->count);
	}
	else if (td_step_is(spool, TdWindowSpool))
	{
		const TdWindowSpool *window = (const TdWindowSpool *) spool;

		show_sort_keys(explainer, "Partition Keys", spool, window->partition_keys);
		show_sort_keys(explainer, "Sort Keys", spool, window->order_keys);
		show_exprs(explainer, "Functions", window->functions);
	}
	else if (td_step_is(spool, TdExchangeSpool))
	{
		const TdExchangeSpool *exchange = (const TdExchangeSpool *) spool;
		List *keys = NIL;
		ListCell *cell;

		foreach(cell, exchange->keys)
			keys = lappend(keys, list_nth(spool->inputs, lfirst_int(cell) - 1));
		show_exprs(explainer, "Keys", keys);
		show_sort_keys(explainer, "Merge Keys", spool, exchange->order);
	}
}

static const char *
spool_name(const TdPlan *plan, int number)
{
	const TdSortSpool *spool = (const TdSortSpool *) td_step_spool(plan, number);

	if (number == plan->result)
		return "Result";
	if (td_step_is(spool, TdExchangeSpool))
		return movement_names[((const TdExchangeSpool *) spool)->movement];
	if (td_step_is(spool, TdSortSpool) && spool->keys == NIL)
		return "Limit";
	if (td_step_is(spool, TdSortSpool) && spool->count != NULL)
		return "Top-N";
	return spool_names[spool->spool.base.kind];
}

/* The rows of the busiest of some workers or nodes, over their mean. */
static double
skew_of(int64 busiest, int64 rows, int count)
{
	return rows > 0 ? Max(1, (double) busiest * count / (double) rows) : 1;
}

/* A join table has what its global filters and hot keys have moved. */
static void
show_traffic(const Explainer *explainer, const TdSpool *spool, const TdExchangeStats *moved)
{
	ExplainState *es = explainer->es;
	bool is_exchange = td_step_is(spool, TdExchangeSpool);
	bool divides = is_exchange && ((const TdExchangeSpool *) spool)->keys != NIL;
	double skew =
		skew_of(moved->busiest_node, moved->received, list_length(explainer->plan->nodes));

	if (!is_exchange && moved->bytes == 0)
		return;
	if (!explainer->text)
	{
		ExplainPropertyInteger("Rows Moved", NULL, moved->rows, es);
		ExplainPropertyInteger("Bytes Moved", NULL, moved->bytes, es);
		if (divides)
			ExplainPropertyFloat("Node Skew", NULL, skew, 2, es);
	}
	else
		start_line(explainer, "Moved: rows=" INT64_FORMAT " bytes=" INT64_FORMAT "%s\n",
				   moved->rows, moved->bytes, divides ? psprintf(" skew=%.2f", skew) : "");
	show_count(explainer, "Hot Keys", moved->hot_keys);
}

static void
show_spool(const Explainer *explainer, int number)
{
	const TdSpool *spool = td_step_spool(explainer->plan, number);
	const char *name = spool_name(explainer->plan, number);

	open_part(explainer, "Fill Spool", psprintf("Into Spool %d: %s", number, name), &spool->base,
			  NULL);
	show_spool_number(explainer, number);
	if (!explainer->text)
		ExplainPropertyText("Spool Kind", name, explainer->es);
	show_spool_details(explainer, spool);
	if (explainer->stats != NULL && explainer->plan->nodes != NIL)
		show_traffic(explainer, spool, &explainer->stats->exchanges[number - 1]);
	if (explainer->stats != NULL)
	{
		int64 spilled = explainer->stats->spilled_bytes[number - 1];

		if (spilled > 0 || !explainer->text)
			ExplainPropertyInteger("Spilled", "kB", (spilled + BYTES_PER_KB - 1) / BYTES_PER_KB,
								   explainer->es);
	}
	close_part(explainer);
}

static void
show_step_properties(const Explainer *explainer, const TdStep *step, int number,
					 const TdStepStats *stats)
{
	ExplainState *es = explainer->es;
	int nodes = list_length(explainer->plan->nodes);

	ExplainPropertyInteger("Step", NULL, number, es);
	if (nodes > 0)
		ExplainPropertyText("Site", step->on_nodes ? "Nodes" : "PE", es);
	if (stats == NULL)
		return;
	if (es->timing)
		ExplainPropertyFloat("Actual Time", "ms", stats->seconds * 1000, 3, es);
	ExplainPropertyInteger("Workers", NULL, stats->processes, es);
	ExplainPropertyFloat("Skew", NULL,
						 skew_of(stats->busiest_rows, stats->rows[0], stats->processes), 2, es);
	if (step->on_nodes)
		ExplainPropertyFloat("Node Skew", NULL,
							 skew_of(stats->busiest_node_rows, stats->rows[0], nodes), 2, es);
}

static void
show_step_heading(const Explainer *explainer, const TdStep *step, int number,
				  const TdStepStats *stats)
{
	StringInfo out = explainer->es->str;
	int nodes = list_length(explainer->plan->nodes);

	start_line(explainer, "Step %d", number);
	if (step->on_nodes)
		appendStringInfo(out, " on %d node%s", nodes, nodes > 1 ? "s" : "");
	else if (nodes > 0)
		appendStringInfoString(out, " on the PE");
	if (stats != NULL && stats->processes == 0)
		appendStringInfoString(out, " (never executed)");
	else if (stats != NULL)
	{
		appendStringInfoString(out, " (");
		if (explainer->es->timing)
			appendStringInfo(out, "time=%.3f ms ", stats->seconds * 1000);
		appendStringInfo(out, "workers=%d skew=%.2f", stats->processes,
						 skew_of(stats->busiest_rows, stats->rows[0], stats->processes));
		if (step->on_nodes)
			appendStringInfo(out, " node skew=%.2f",
							 skew_of(stats->busiest_node_rows, stats->rows[0], nodes));
		appendStringInfoChar(out, ')');
	}
	appendStringInfoChar(out, '\n');
}

static void
show_step(const Explainer *explainer, const TdStep *step, int number)
{
	ExplainState *es = explainer->es;
	const TdStepStats *stats = explainer->stats ? &explainer->stats->steps[number - 1] : NULL;
	ListCell *cell;

	ExplainOpenGroup("Step", NULL, true, es);
	if (explainer->text)
		show_step_heading(explainer, step, number, stats);
	else
		show_step_properties(explainer, step, number, stats);
	if (stats != NULL && stats->processes == 0)
		stats = NULL;
	ExplainOpenGroup("Operations", "Operations", false, es);
	es->indent += explainer->text;
	show_source(explainer, step->source, stats);
	foreach(cell, step->operators)
		show_operator(explainer, lfirst(cell),
					  stats ? &stats->rows[foreach_current_index(cell) + 1] : NULL);
	show_spool(explainer, step->spool);
	es->indent -= explainer->text;
	ExplainCloseGroup("Operations", "Operations", false, es);
	ExplainCloseGroup("Step", NULL, true, es);
}

static bool
reads_several_tables(const TdPlan *plan)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, plan->steps)
	{
		const TdNode *source = ((TdStep *) lfirst(cell))->source;

		count += td_step_is(source, TdTableScan) || td_step_is(source, TdFeed);
	}
	return count > 1;
}

void
td_explain(const TdPlan *plan, List *labels, List *reasons, const TdRunStats *stats,
		   ExplainState *es)
{
	Explainer explainer = {plan, stats, td_names_create(labels, reads_several_tables(plan)), es,
						   es->format == EXPLAIN_FORMAT_TEXT};
	List *strings = NIL;
	ListCell *cell;

	foreach(cell, reasons)
		strings = lappend(strings, strVal(lfirst(cell)));
	show_list(&explainer, "Fallback Reasons", strings);
	show_nodes(&explainer, "Nodes", plan->nodes);
	if (stats != NULL)
	{
		ExplainPropertyInteger("Workers Planned", NULL, stats->workers_planned, es);
		ExplainPropertyInteger("Workers Launched", NULL, stats->workers_launched, es);
		if (es->summary || es->verbose)
		{
			ExplainPropertyInteger("Memory Budget", "kB", stats->memory_budget / BYTES_PER_KB, es);
			ExplainPropertyInteger("Peak Memory", "kB", stats->memory_peak / BYTES_PER_KB, es);
		}
	}
	ExplainOpenGroup("Steps", "Steps", false, es);
	foreach(cell, plan->steps)
		show_step(&explainer, lfirst(cell), foreach_current_index(cell) + 1);
	ExplainCloseGroup("Steps", "Steps", false, es);
}
