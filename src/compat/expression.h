/*
 * Collations, operators and the right to call a function, as the expression engine needs them.
 */
#ifndef TD_COMPAT_EXPRESSION_H
#define TD_COMPAT_EXPRESSION_H

#include "catalog/pg_proc_d.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"

static inline bool
td_compat_collation_is_c(Oid collation)
{
#if PG_VERSION_NUM >= 180000
	return pg_newlocale_from_collation(collation)->collate_is_c;
#else
	return lc_collate_is_c(collation);
#endif
}

/* Is the operator in some btree family, or the negator of an equality that is? */
static inline bool
td_compat_operator_orders(Oid operator_id)
{
#if PG_VERSION_NUM >= 180000
	return get_op_index_interpretation(operator_id) != NIL;
#else
	return get_op_btree_interpretation(operator_id) != NIL;
#endif
}

static inline AclResult
td_compat_function_aclcheck(Oid function, Oid role)
{
#if PG_VERSION_NUM >= 160000
	return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE);
#else
	return pg_proc_aclcheck(function, role, ACL_EXECUTE);
#endif
}

#endif
