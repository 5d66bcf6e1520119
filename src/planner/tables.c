/*
 * Finding out cheaply whether a query reads tdext tables.  This is all that other queries pay.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "partitioning/partdesc.h"

#include "src/catalog/catalog.h"
#include "src/planner/tables.h"

bool
td_tables_involve_tdext(Oid relid, char relkind)
{
	if (relkind != RELKIND_PARTITIONED_TABLE)
		return relid >= FirstNormalObjectId && td_catalog_is_tdext_oid(relid);

	Relation parent = table_open(relid, NoLock);
	PartitionDesc partitions = RelationGetPartitionDesc(parent, true);
	bool found = partitions->nparts > 0 && td_catalog_is_tdext_oid(partitions->oids[0]);

	table_close(parent, NoLock);
	return found;
}

static bool
tables_walker(Node *node, void *or_cte)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return td_tables_in_query((Query *) node, *(bool *) or_cte);
	return expression_tree_walker(node, tables_walker, or_cte);
}

bool
td_tables_in_query(Query *query, bool or_cte)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if ((rte->rtekind == RTE_RELATION && td_tables_involve_tdext(rte->relid, rte->relkind)) ||
			(rte->rtekind == RTE_SUBQUERY && tables_walker((Node *) rte->subquery, &or_cte)) ||
			(rte->rtekind == RTE_CTE && or_cte))
			return true;
	}
	return (query->hasSubLinks || query->cteList != NIL) &&
		   query_tree_walker(query, tables_walker, &or_cte, QTW_IGNORE_RT_SUBQUERIES);
}
