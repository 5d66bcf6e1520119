/*
 * Which code runs each kind of plan node.
 */
#include "postgres.h"

#include "src/exec/methods.h"

const TdSourceMethods *
td_methods_of_source(const TdPlan *plan, const TdNode *source)
{
	switch (source->kind)
	{
		case TD_TdTableScan:
			if (plan->site != 0 && list_length(((TdTableScan *) source)->shards) != 1)
				return &td_shards_scan_methods;
			return &td_table_scan_methods;
		case TD_TdSpoolScan:
			return td_methods_of_spool(td_step_spool(plan, ((TdSpoolScan *) source)->spool))
				->reader;
		case TD_TdValues:
			return &td_values_methods;
		case TD_TdFeed:
			return &td_feed_methods;
		default:
			elog(ERROR, "%s is not a source", source->node.extnodename);
	}
}

const TdOperatorMethods *
td_methods_of_operator(const TdNode *node)
{
	switch (node->kind)
	{
		case TD_TdSelect:
			return &td_select_methods;
		case TD_TdProject:
			return &td_project_methods;
		case TD_TdProbe:
			return &td_probe_methods;
		case TD_TdExpand:
			return &td_expand_methods;
		case TD_TdRepeat:
			return &td_repeat_methods;
		case TD_TdNumber:
			return &td_number_methods;
		default:
			elog(ERROR, "%s is not an operator", node->node.extnodename);
	}
}

const TdSpoolMethods *
td_methods_of_spool(const TdSpool *spool)
{
	switch (spool->base.kind)
	{
		case TD_TdRowSpool:
			return &td_row_spool_methods;
		case TD_TdScalarSpool:
			return &td_scalar_spool_methods;
		case TD_TdJoinSpool:
			return &td_join_spool_methods;
		case TD_TdGroupSpool:
			return &td_group_spool_methods;
		case TD_TdSortSpool:
			return &td_sort_spool_methods;
		case TD_TdWindowSpool:
			return &td_window_spool_methods;
		case TD_TdExchangeSpool:
			return &td_exchange_spool_methods;
		case TD_TdInboxSpool:
			return ((const TdInboxSpool *) spool)->movement == TD_MOVE_GATHER
					   ? &td_gather_spool_methods
					   : &td_inbox_spool_methods;
		case TD_TdSieveSpool:
			return &td_sieve_spool_methods;
		default:
			elog(ERROR, "%s is not a spool", spool->base.node.extnodename);
	}
}
