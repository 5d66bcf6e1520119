/*
 * Replacing the Params of a step plan by Consts.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_func.h"
#include "utils/lsyscache.h"

#include "src/exec/methods.h"
#include "src/exec/params.h"
#include "src/step/needs.h"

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

PG_FUNCTION_INFO_V1(td_params_too_many_rows);

Datum
td_params_too_many_rows(PG_FUNCTION_ARGS)
{
	ereport(ERROR, (errcode(ERRCODE_CARDINALITY_VIOLATION),
					errmsg("more than one row returned by a subquery used as an expression")));
}

/* Stands for a subquery with several rows, which is an error only if a row asks for its value. */
static Node *
make_violation(const Param *param)
{
	Oid argument = ANYELEMENTOID;
	Oid function = LookupFuncName(list_make2(makeString("tdext"), makeString("too_many_rows")), 1,
								  &argument, false);

	return (Node *) makeFuncExpr(function, param->paramtype, list_make1(make_value(param, 0, true)),
								 param->paramcollid, InvalidOid, COERCE_EXPLICIT_CALL);
}

static Node *
bind_spool(Node *node, void *run)
{
	if (!is_param(node, PARAM_EXEC))
		return expression_tree_mutator(node, bind_spool, run);

	const TdSite *site = td_run_spool_site(run, ((Param *) node)->paramid);
	bool is_null;
	Datum value = td_scalar_spool_value(site, &is_null);

	if (td_scalar_spool_overflowed(site))
		return make_violation((Param *) node);
	return make_value((Param *) node, value, is_null);
}

const TdNode *
td_params_bind_spools(TdRun *run, const TdNode *node)
{
	return td_needs_params(node) == NULL ? node : td_step_mutate(node, bind_spool, run);
}
