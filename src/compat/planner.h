/*
 * Version differences in Query trees and EXPLAIN that the step planner meets.
 */
#ifndef TD_COMPAT_PLANNER_H
#define TD_COMPAT_PLANNER_H

#include "catalog/pg_proc.h"
#include "commands/explain.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/parsenodes.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "utils/acl.h"
#include "utils/rel.h"

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/* Appends a range table entry of `from` to `to`, with the permissions that it requires. */
static inline RangeTblEntry *
td_compat_copy_rte(Query *to, Query *from, RangeTblEntry *rte)
{
	RangeTblEntry *copy = palloc(sizeof(RangeTblEntry));

	*copy = *rte;
#if PG_VERSION_NUM >= 160000
	if (rte->perminfoindex != 0)
	{
		to->rteperminfos =
			lappend(to->rteperminfos, copyObject(getRTEPermissionInfo(from->rteperminfos, rte)));
		copy->perminfoindex = list_length(to->rteperminfos);
	}
#endif
	to->rtable = lappend(to->rtable, copy);
	return copy;
}

/* Makes a relation's entry require the current user's right to read it. */
static inline void
td_compat_require_select(Query *query, RangeTblEntry *rte)
{
#if PG_VERSION_NUM >= 160000
	addRTEPermissionInfo(&query->rteperminfos, rte)->requiredPerms = ACL_SELECT;
#else
	rte->requiredPerms = ACL_SELECT;
#endif
}

/* Hands the permissions of one query's range table to another. */
static inline void
td_compat_take_permissions(Query *to, const Query *from)
{
#if PG_VERSION_NUM >= 160000
	to->rteperminfos = from->rteperminfos;
#endif
}

/* From 16 on, the entry of an expanded view still stands for the view's lock and permissions. */
static inline bool
td_compat_rte_names_relation(const RangeTblEntry *rte)
{
#if PG_VERSION_NUM >= 160000
	if (rte->rtekind == RTE_SUBQUERY)
		return OidIsValid(rte->relid);
#endif
	return rte->rtekind == RTE_RELATION;
}

static inline Node *
td_compat_flatten_join_aliases(Query *query, Node *node)
{
#if PG_VERSION_NUM >= 160000
	return flatten_join_alias_vars(NULL, query, node);
#else
	return flatten_join_alias_vars(query, node);
#endif
}

/* Spells out the grouping expressions that 18 keeps in a range table entry of their own. */
static inline void
td_compat_flatten_grouping(Query *query)
{
#if PG_VERSION_NUM >= 180000
	if (!query->hasGroupRTE)
		return;
	query->targetList = (List *) flatten_group_exprs(NULL, query, (Node *) query->targetList);
	query->havingQual = flatten_group_exprs(NULL, query, query->havingQual);
	query->hasGroupRTE = false;
	query->rtable = list_copy(query->rtable);
	foreach_node(RangeTblEntry, rte, query->rtable)
	{
		if (rte->rtekind == RTE_GROUP)
		{
			RangeTblEntry *unused = makeNode(RangeTblEntry);

			unused->rtekind = RTE_RESULT;
			unused->eref = rte->eref;
			lfirst(list_nth_cell(query->rtable, foreach_current_index(rte))) = unused;
		}
	}
#endif
}

/* What a row of a MERGE's target meets if an action applies to it; NULL if unmatched rows count. */
static inline Node *
td_compat_merge_condition(const Query *query)
{
#if PG_VERSION_NUM >= 170000
	foreach_node(MergeAction, action, query->mergeActionList)
	{
		if (action->matchKind == MERGE_WHEN_NOT_MATCHED_BY_SOURCE)
			return NULL;
	}
	if (query->mergeTargetRelation != query->resultRelation)
		return NULL;
	return make_and_qual(query->jointree->quals, query->mergeJoinCondition);
#else
	return query->jointree->quals;
#endif
}

/* For an action that is not one for rows that lack a source. */
static inline bool
td_compat_merge_is_matched(const MergeAction *action)
{
#if PG_VERSION_NUM >= 170000
	return action->matchKind == MERGE_WHEN_MATCHED;
#else
	return action->matched;
#endif
}

/* Those of all indexes that point at single rows, offset as pull_varattnos() does. */
static inline Bitmapset *
td_compat_indexed_columns(Relation table)
{
#if PG_VERSION_NUM >= 160000
	return RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_HOT_BLOCKING);
#else
	return RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_ALL);
#endif
}

/* From 16 on, a Var lists the outer joins that can null it. */
static inline void
td_compat_forget_nulling(Var *var, const Bitmapset *joins)
{
#if PG_VERSION_NUM >= 160000
	var->varnullingrels = bms_difference(var->varnullingrels, joins);
#endif
}

static inline void
td_compat_add_nulling(Var *var, int join)
{
#if PG_VERSION_NUM >= 160000
	var->varnullingrels = bms_add_member(var->varnullingrels, join);
#endif
}

static inline AclResult
td_compat_function_acl(Oid function)
{
#if PG_VERSION_NUM >= 160000
	return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE);
#else
	return pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE);
#endif
}

static inline bool
td_compat_has_virtual_columns(Relation table)
{
#if PG_VERSION_NUM >= 180000
	return table->rd_att->constr != NULL && table->rd_att->constr->has_generated_virtual;
#else
	return false;
#endif
}

/* From 18 on, a NOT NULL constraint may be NOT VALID. */
static inline bool
td_compat_is_not_null(Relation table, AttrNumber attno)
{
#if PG_VERSION_NUM >= 180000
	return TupleDescCompactAttr(table->rd_att, attno - 1)->attnullability == ATTNULLABLE_VALID;
#else
	return TupleDescAttr(table->rd_att, attno - 1)->attnotnull;
#endif
}

static inline void
td_compat_set_statistics_target(VacAttrStats *stats, Form_pg_attribute attribute, int16 target)
{
#if PG_VERSION_NUM >= 170000
	stats->attstattarget = target;
#else
	stats->attr = palloc(ATTRIBUTE_FIXED_PART_SIZE);
	memcpy(stats->attr, attribute, ATTRIBUTE_FIXED_PART_SIZE);
	stats->attr->attstattarget = target;
#endif
}

/* The arguments of expandRTE() between its levels and its choice of dropped columns. */
#if PG_VERSION_NUM >= 180000
#define TD_COMPAT_EXPAND_DEFAULTS VAR_RETURNING_DEFAULT, -1
#else
#define TD_COMPAT_EXPAND_DEFAULTS -1
#endif

#endif
