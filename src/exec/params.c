/*
 * Replacing the Params of a step plan by Consts.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "src/exec/methods.h"
#include "src/exec/params.h"

static bool
is_param(const Node *node, ParamKind kind)
{
	return node != NULL && IsA(node, Param) && ((const Param *) node)->paramkind == kind;
}

static Node *
make_value(const Param *param, Datum value, bool is_null)
{
	int16 length;
	bool by_value;

	get_typlenbyval(param->paramtype, &length, &by_value);
	return (Node *) makeConst(param->paramtype, param->paramtypmod, param->paramcollid, length,
							  value, is_null, by_value);
}

static Node *
bind_external(Node *node, void *values)
{
	if (!is_param(node, PARAM_EXTERN))
		return expression_tree_mutator(node, bind_external, values);

	const Const *value = list_nth(values, ((Param *) node)->paramid - 1);

	return make_value((Param *) node, value->constvalue, value->constisnull);
}

const TdPlan *
td_params_bind_external(const TdPlan *plan, List *values)
{
	return values == NIL ? plan : (TdPlan *) td_step_mutate(&plan->base, bind_external, values);
}

static bool
collect_spools(Node *node, void *spools)
{
	if (is_param(node, PARAM_EXEC))
		*(Bitmapset **) spools = bms_add_member(*(Bitmapset **) spools, ((Param *) node)->paramid);
	return expression_tree_walker(node, collect_spools, spools);
}

static Node *
visit_expression(Node *node, void *spools)
{
	collect_spools(node, spools);
	return node;
}

Bitmapset *
td_params_spools(const TdNode *node)
{
	Bitmapset *spools = NULL;

	td_step_mutate(node, visit_expression, &spools);
	return spools;
}

static Node *
bind_spool(Node *node, void *run)
{
	if (!is_param(node, PARAM_EXEC))
		return expression_tree_mutator(node, bind_spool, run);

	bool is_null;
	Datum value =
		td_scalar_spool_value(td_run_spool_site(run, ((Param *) node)->paramid), &is_null);

	return make_value((Param *) node, value, is_null);
}

const TdNode *
td_params_bind_spools(TdRun *run, const TdNode *node)
{
	return td_params_spools(node) == NULL ? node : td_step_mutate(node, bind_spool, run);
}
