/*
 * Version differences in defining constraints and indexes.
 */
#ifndef TD_COMPAT_CONSTRAINT_H
#define TD_COMPAT_CONSTRAINT_H

#include "commands/defrem.h"
#include "nodes/execnodes.h"
#include "nodes/parsenodes.h"

static inline void
td_compat_enforce_constraint(Constraint *constraint)
{
#if PG_VERSION_NUM >= 180000
	constraint->is_enforced = true;
#endif
}

/* Builds an index from a transformed statement, quietly and without checking rights. */
static inline ObjectAddress
td_compat_define_index(Oid relid, IndexStmt *statement)
{
#if PG_VERSION_NUM >= 160000
	return DefineIndex(relid, statement, InvalidOid, InvalidOid, InvalidOid, -1, false, false,
					   false, false, true);
#else
	return DefineIndex(relid, statement, InvalidOid, InvalidOid, InvalidOid, false, false, false,
					   false, true);
#endif
}

/* Is this a generated column that is computed when read? */
static inline bool
td_compat_is_virtual(const FormData_pg_attribute *attribute)
{
#if PG_VERSION_NUM >= 180000
	return attribute->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL;
#else
	return false;
#endif
}

/* Where the executor keeps a table's CHECK constraints once it has prepared them. */
static inline ExprState ***
td_compat_prepared_checks(ResultRelInfo *result)
{
#if PG_VERSION_NUM >= 180000
	return &result->ri_CheckConstraintExprs;
#else
	return &result->ri_ConstraintExprs;
#endif
}

#endif
