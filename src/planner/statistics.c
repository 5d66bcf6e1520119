/*
 * Asking core about tables: their size, indexes and statistics, and how selective conditions are.
 */
#include "postgres.h"

#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

#include "src/catalog/catalog.h"
#include "src/compat/planner.h"
#include "src/planner/estimate.h"
#include "src/planner/fragment.h"
#include "src/planner/sample.h"

#define UNKNOWN_FEED_ROWS 1000

/* How the entries of make_entry() are known. */
static Alias estimated_alias = {T_Alias, "estimated"};

static get_relation_stats_hook_type previous_statistics_hook;

/*
 * Core shows statistics to a function that could leak them only if the user may read all the rows.
 * The entry asks that of the current user, whatever view the table is read through.
 */
static RangeTblEntry *
make_entry(Query *query, Oid relid)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = RTE_RELATION;
	rte->relid = relid;
	rte->relkind = get_rel_relkind(relid);
	rte->rellockmode = AccessShareLock;
	rte->eref = &estimated_alias;
	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		rte->securityQuals = list_make1(NIL);
	td_compat_require_select(query, rte);
	return rte;
}

RelOptInfo *
td_statistics_table(TdOrigin *origin)
{
	if (origin->info == NULL)
	{
		origin->root = td_fragment_new_root();
		origin->root->parse->rtable = list_make1(make_entry(origin->root->parse, origin->relid));
		if (origin->unsampled)
			linitial_node(RangeTblEntry, origin->root->parse->rtable)->eref =
				makeAlias("known", NIL);
		setup_simple_rel_arrays(origin->root);
		origin->info = build_simple_rel(origin->root, 1, NULL);
	}
	return origin->info;
}

static bool
supply_statistics(PlannerInfo *root, RangeTblEntry *rte, AttrNumber attno, VariableStatData *data)
{
	if (previous_statistics_hook != NULL && previous_statistics_hook(root, rte, attno, data))
		return true;
	if (rte->eref != &estimated_alias || attno <= 0 || !td_catalog_is_tdext_oid(rte->relid) ||
		SearchSysCacheExists3(STATRELATTINH, ObjectIdGetDatum(rte->relid), Int16GetDatum(attno),
							  BoolGetDatum(false)))
		return false;
	data->statsTuple = td_sample_statistics(rte->relid, attno, data->rel->tuples);
	data->freefunc = heap_freetuple;
	data->acl_ok = rte->securityQuals == NIL &&
				   pg_class_aclcheck(rte->relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
	return true;
}

void
td_statistics_init(void)
{
	previous_statistics_hook = get_relation_stats_hook;
	get_relation_stats_hook = supply_statistics;
	td_sample_init();
}

static double
feed_rows(const Query *feed)
{
	RangeTblEntry *rte = linitial(feed->rtable);

	if (rte->rtekind == RTE_FUNCTION)
	{
		PlannerInfo *root = td_fragment_new_root();
		Node *call = linitial_node(RangeTblFunction, rte->functions)->funcexpr;

		return expression_returns_set_rows(root, call);
	}
	if (rte->rtekind != RTE_RELATION)
		return UNKNOWN_FEED_ROWS;

	Relation table = RelationIdGetRelation(rte->relid);
	double rows = table->rd_rel->reltuples;

	RelationClose(table);
	return rows > 0 ? rows : UNKNOWN_FEED_ROWS;
}

double
td_statistics_rows(TdOrigin *origin)
{
	return Max(1, origin->feed ? feed_rows(origin->feed) : td_statistics_table(origin)->tuples);
}

static void
widen_range(TdDomain *domain, HeapTuple statistics, int kind, Oid type)
{
	AttStatsSlot slot;

	if (!get_attstatsslot(&slot, statistics, kind, InvalidOid, ATTSTATSSLOT_VALUES))
		return;
	for (int i = 0; i < slot.nvalues; i++)
	{
		double value = type == INT8OID	 ? (double) DatumGetInt64(slot.values[i])
					   : type == INT2OID ? DatumGetInt16(slot.values[i])
										 : DatumGetInt32(slot.values[i]);
		bool first = domain->low > domain->high;

		domain->low = first ? value : Min(domain->low, value);
		domain->high = first ? value : Max(domain->high, value);
	}
	free_attstatsslot(&slot);
}

static TdSkew
skew_in(HeapTuple statistics)
{
	TdSkew skew = {0};
	AttStatsSlot slot;

	if (!HeapTupleIsValid(statistics))
		return skew;
	skew.nulls = ((Form_pg_statistic) GETSTRUCT(statistics))->stanullfrac;
	if (get_attstatsslot(&slot, statistics, STATISTIC_KIND_MCV, InvalidOid, ATTSTATSSLOT_NUMBERS))
	{
		skew.top = slot.numbers[0];
		free_attstatsslot(&slot);
	}
	return skew;
}

TdDomain
td_statistics_domain(const TdTreeColumn *column)
{
	TdDomain domain = {0, 1, 0};
	VariableStatData data;
	bool guessed;
	Oid type = column->type;

	if (column->origin->feed != NULL)
		return domain;
	td_statistics_table(column->origin);
	examine_variable(column->origin->root,
					 (Node *) makeVar(1, column->attno, type, column->typmod, column->collation, 0),
					 0, &data);
	domain.distinct = get_variable_numdistinct(&data, &guessed);
	if (guessed)
		domain.distinct = 0;
	domain.top_share = skew_in(data.statsTuple).top;
	if (HeapTupleIsValid(data.statsTuple) &&
		(type == INT2OID || type == INT4OID || type == INT8OID || type == DATEOID))
	{
		widen_range(&domain, data.statsTuple, STATISTIC_KIND_HISTOGRAM, type);
		widen_range(&domain, data.statsTuple, STATISTIC_KIND_MCV, type);
		if (domain.low < domain.high)
			domain.distinct = Min(domain.distinct, domain.high - domain.low + 1);
	}
	ReleaseVariableStats(data);
	return domain;
}

TdSkew
td_statistics_skew(Oid relid, AttrNumber attno, double rows)
{
	HeapTuple tuple = SearchSysCacheCopy3(STATRELATTINH, ObjectIdGetDatum(relid),
										  Int16GetDatum(attno), BoolGetDatum(false));

	return skew_in(tuple != NULL ? tuple : td_sample_statistics(relid, attno, rows));
}

double
td_statistics_selectivity(TdOrigin *origin, List *quals)
{
	List *clauses = NIL;
	ListCell *cell;

	/* Core applies extended statistics only to clauses in its own wrapping. */
	foreach(cell, td_statistics_table(origin)->statlist ? quals : NIL)
	{
		Expr *qual = lfirst(cell);

		clauses = lappend(clauses, is_andclause(qual)
									   ? (Node *) qual
									   : (Node *) make_simple_restrictinfo(origin->root, qual));
	}
	return clauselist_selectivity(origin->root, clauses ? clauses : quals, 1, JOIN_INNER, NULL);
}
