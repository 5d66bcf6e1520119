/*
 * Functions that translated statements call for what PostgreSQL has no syntax for.
 */
#include "postgres.h"

#include "access/relation.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "src/base/errors.h"

PG_FUNCTION_INFO_V1(td_support_abort_if);
PG_FUNCTION_INFO_V1(td_support_next_identity);
PG_FUNCTION_INFO_V1(td_support_one_source_each);

Datum
td_support_abort_if(PG_FUNCTION_ARGS)
{
	if (PG_GETARG_BOOL(0))
		ereport(ERROR, (errcode(ERRCODE_TRANSACTION_ROLLBACK),
						errmsg("%s", text_to_cstring(PG_GETARG_TEXT_PP(1))), td_errnumber(3514)));
	PG_RETURN_BOOL(false);
}

/* Like an identity column's own default, it needs the right to insert, not one on the sequence. */
Datum
td_support_next_identity(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	int attnum = PG_GETARG_INT32(1);
	Relation relation = relation_open(relid, AccessShareLock);

	if (attnum < 1 || attnum > RelationGetNumberOfAttributes(relation) ||
		!TupleDescAttr(RelationGetDescr(relation), attnum - 1)->attidentity)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("column %d of \"%s\" is not an identity column", attnum,
							   RelationGetRelationName(relation))));
	if (pg_class_aclcheck(relid, GetUserId(), ACL_INSERT) != ACLCHECK_OK &&
		pg_attribute_aclcheck(relid, attnum, GetUserId(), ACL_INSERT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(relation));

	Oid sequence = castNode(NextValueExpr, build_column_default(relation, attnum))->seqid;

	relation_close(relation, NoLock);
	PG_RETURN_INT64(nextval_internal(sequence, false));
}

Datum
td_support_one_source_each(PG_FUNCTION_ARGS)
{
	if (PG_GETARG_INT64(0) > PG_GETARG_INT64(1))
		ereport(ERROR,
				(errcode(ERRCODE_CARDINALITY_VIOLATION),
				 errmsg("target row is updated by more than one source row"), td_errnumber(7547)));
	PG_RETURN_BOOL(true);
}
