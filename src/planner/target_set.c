/*
 * Deciding that a statement is applied as a set.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "jit/jit.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "src/compat/planner.h"
#include "src/catalog/catalog.h"
#include "src/catalog/placement.h"
#include "src/write/load.h"
#include "src/write/load_reference.h"
#include "src/planner/target.h"
#include "src/planner/target_set.h"

#define CTE_NAME "changes"
#define FEW_VALUES 10

/* The statement itself, or each action of a MERGE. */
typedef struct Effects
{
	bool commands[CMD_NOTHING + 1];
	List *assignments;	/* TargetEntry, of all of them */
	Bitmapset *updated; /* attribute numbers */
} Effects;

static void
add_effect(Effects *effects, CmdType command, const List *assignments)
{
	ListCell *cell;

	effects->commands[command] = true;
	effects->assignments = list_concat(effects->assignments, assignments);
	foreach(cell, command == CMD_UPDATE ? assignments : NIL)
		effects->updated = bms_add_member(effects->updated, lfirst_node(TargetEntry, cell)->resno);
}

static Effects
effects_of(const Query *query, Relation rel)
{
	Effects effects = {0};
	ListCell *cell;

	if (query->commandType != CMD_MERGE)
		add_effect(&effects, query->commandType, query->targetList);
	foreach(cell, query->mergeActionList)
		add_effect(&effects, lfirst_node(MergeAction, cell)->commandType,
				   lfirst_node(MergeAction, cell)->targetList);
	for (int i = 0; effects.commands[CMD_UPDATE] && i < RelationGetNumberOfAttributes(rel); i++)
		if (TupleDescAttr(RelationGetDescr(rel), i)->attgenerated)
			effects.updated = bms_add_member(effects.updated, i + 1);
	return effects;
}

/* Core fires no trigger of a foreign key whose columns stay as they are. */
static bool
update_fires_triggers(Relation rel, const Bitmapset *updated)
{
	List *keys;
	bool fires = !td_reference_keys(rel, TRIGGER_TYPE_UPDATE, &keys);

	for (int i = 0; i < list_length(keys); i++)
		fires |= bms_overlap(list_nth(keys, i), updated);
	return fires;
}

/* Foreign keys and deferrable constraints are triggers too.  Those of the statement may stay. */
static bool
has_row_triggers(Relation rel, const Effects *effects)
{
	const TriggerDesc *triggers = rel->trigdesc;

	if (triggers == NULL)
		return false;
	return (effects->commands[CMD_INSERT] &&
			(triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
			 triggers->trig_insert_new_table)) ||
		   (effects->commands[CMD_UPDATE] &&
			(update_fires_triggers(rel, effects->updated) || triggers->trig_update_old_table ||
			 triggers->trig_update_new_table)) ||
		   (effects->commands[CMD_DELETE] &&
			(triggers->trig_delete_before_row || triggers->trig_delete_after_row ||
			 triggers->trig_delete_old_table));
}

/* An assignment to several columns at once, or to a part of one. */
static bool
is_partial_assignment(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if ((IsA(node, TargetEntry) && ((TargetEntry *) node)->resjunk) || IsA(node, FieldStore) ||
		(IsA(node, SubscriptingRef) && ((SubscriptingRef *) node)->refassgnexpr != NULL))
		return true;
	return expression_tree_walker(node, is_partial_assignment, context);
}

bool
td_target_is_unwatched(const Query *query, Relation rel)
{
	const RangeTblEntry *rte = rt_fetch(query->resultRelation, query->rtable);
	Effects effects = effects_of(query, rel);

	return rel->rd_rel->relkind == RELKIND_RELATION && td_catalog_is_tdext(rel) &&
		   !(rte->inh && rel->rd_rel->relhassubclass) && rte->securityQuals == NIL &&
		   query->returningList == NIL && query->withCheckOptions == NIL &&
		   query->onConflict == NULL && query->rowMarks == NIL && !query->hasModifyingCTE &&
		   !has_row_triggers(rel, &effects) && !td_compat_has_virtual_columns(rel) &&
		   !is_partial_assignment((Node *) effects.assignments, NULL) &&
		   !contain_volatile_functions((Node *) query);
}

static bool
inserts_query(const Query *query)
{
	const List *from = query->jointree->fromlist;

	return list_length(from) == 1 && IsA(linitial(from), RangeTblRef) &&
		   rt_fetch(linitial_node(RangeTblRef, from)->rtindex, query->rtable)->rtekind ==
			   RTE_SUBQUERY;
}

/* The loader takes the INSERTs of a local table from any plan. */
static bool
is_candidate(const Query *query, Relation rel)
{
	if (query->commandType == CMD_INSERT && !(td_placement_is_shell(rel) && inserts_query(query)))
		return false;
	if (query->commandType == CMD_MERGE && td_compat_merge_condition(query) == NULL)
		return false;
	return td_target_is_unwatched(query, rel);
}

/* The columns are numbered as in the relation cache's sets, where 0 is the whole row. */
static bool
leaves_alone(const Bitmapset *updated, const Bitmapset *columns)
{
	bool alone = !bms_is_member(-FirstLowInvalidHeapAttributeNumber, columns);

	for (int attnum = -1; (attnum = bms_next_member(updated, attnum)) >= 0;)
		alone &= !bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, columns);
	return alone;
}

List *
td_target_describe(const Query *query, Relation rel)
{
	const TdTable *table = td_table_get(rel);
	Effects effects = effects_of(query, rel);
	bool keeps_key = true;

	for (int i = 0; i < table->nkeys; i++)
		keeps_key &= !bms_is_member(table->keys[i], effects.updated);
	return list_concat(
		list_make3_int(query->commandType, query->resultRelation, 0),
		list_make5_int(
			keeps_key, !bms_overlap(effects.updated, table->placement_columns),
			leaves_alone(effects.updated, RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_KEY)),
			leaves_alone(effects.updated, td_compat_indexed_columns(rel)),
			effects.commands[CMD_INSERT]));
}

/* A MERGE of some listed values, which probes find sooner than a scan of every slice. */
static bool
merges_few_values(const Query *query, const TdPlan *plan)
{
	int scans = 0;
	double values = 0;
	ListCell *cell;

	foreach(cell, plan->steps)
	{
		const TdNode *source = ((const TdStep *) lfirst(cell))->source;

		scans += td_step_is(source, TdTableScan);
		if (td_step_is(source, TdFeed) || td_step_is(source, TdValues))
			values += source->rows;
	}
	return query->commandType == CMD_MERGE && scans == 1 && values <= FEW_VALUES;
}

/*
 * Core changes a few rows of a local table no slower, and with fewer columns read.  Nor is it worth
 * locking a shell to give a few rows a new primary index.
 */
static TdFragment *
plan_changes(TdStatement *statement, TdScope *scope, Relation rel, Query *changes)
{
	List *reasons = list_copy(statement->reasons);

	if (td_fragment_replace(statement, changes, scope, false) == TD_VERDICT_REPLACED)
	{
		TdFragment *fragment = llast(statement->fragments);

		if (fragment->plan->base.rows >= td_load_min_rows ||
			(td_placement_is_shell(rel) && !merges_few_values(scope->query, fragment->plan) &&
			 list_nth_int(td_target_describe(scope->query, rel), TD_SET_KEEPS_KEY)))
			return fragment;
		statement->fragments = list_delete_last(statement->fragments);
	}
	statement->reasons = reasons;
	return NULL;
}

bool
td_target_plan_set(TdStatement *statement, TdScope *scope)
{
	Query *query = scope->query;

	if (query != statement->top)
		return false;

	Relation rel = table_open(rt_fetch(query->resultRelation, query->rtable)->relid, NoLock);
	Query *changes = is_candidate(query, rel) ? td_target_select_changes(query, rel) : NULL;
	TdFragment *fragment = changes != NULL ? plan_changes(statement, scope, rel, changes) : NULL;

	if (fragment != NULL)
	{
		fragment->target = palloc(sizeof(TdTarget));
		*fragment->target = (TdTarget){.set = td_target_describe(query, rel)};
		query->cteList = lappend(query->cteList, td_fragment_subplan(changes, pstrdup(CTE_NAME)));
	}
	table_close(rel, NoLock);
	return fragment != NULL;
}

/* The statement's own CTEs come first, and may have the same name. */
static int
find_subplan(const Plan *top)
{
	for (int i = list_length(top->initPlan) - 1; i >= 0; i--)
	{
		const SubPlan *subplan = list_nth(top->initPlan, i);

		if (strcmp(subplan->plan_name, "CTE " CTE_NAME) == 0)
			return subplan->plan_id;
	}
	elog(ERROR, "the plan of a change has lost its steps");
}

void
td_target_finish_set(const TdStatement *statement, PlannedStmt *plan)
{
	const TdFragment *fragment = statement->fragments ? linitial(statement->fragments) : NULL;

	if (fragment == NULL || fragment->target == NULL || fragment->target->set == NIL)
		return;

	List *items = fragment->target->set;

	lfirst_int(list_nth_cell(items, TD_SET_SUBPLAN)) = find_subplan(plan->planTree);
	td_target_insert_node(plan, items, NIL);
	plan->jitFlags = PGJIT_NONE;
}
