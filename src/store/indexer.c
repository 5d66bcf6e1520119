/*
 * Index entries from rows.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "utils/rel.h"

#include "src/catalog/table.h"
#include "src/store/indexer.h"

static Bitmapset *
columns_read(Relation rel, const IndexInfo *info)
{
	Bitmapset *columns = NULL;
	Bitmapset *in_expressions = NULL;

	for (int i = 0; i < info->ii_NumIndexAttrs; i++)
		if (info->ii_IndexAttrNumbers[i] > 0)
			columns = bms_add_member(columns, info->ii_IndexAttrNumbers[i]);
	pull_varattnos((Node *) info->ii_Expressions, 1, &in_expressions);
	pull_varattnos((Node *) info->ii_Predicate, 1, &in_expressions);

	bool whole_row = bms_is_member(-FirstLowInvalidHeapAttributeNumber, in_expressions);

	for (int attnum = 1; attnum <= RelationGetNumberOfAttributes(rel); attnum++)
		if (whole_row || bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, in_expressions))
			columns = bms_add_member(columns, attnum);
	return columns;
}

void
td_indexer_begin(TdIndexer *indexer, Relation rel, Relation index, IndexInfo *info)
{
	indexer->index = index;
	indexer->info = info;
	indexer->estate = CreateExecutorState();
	indexer->predicate = td_table_is_delta_index(index)
							 ? NULL
							 : ExecPrepareQual(info->ii_Predicate, indexer->estate);
	indexer->columns = columns_read(rel, info);
}

bool
td_indexer_form(TdIndexer *indexer, TupleTableSlot *slot)
{
	ExprContext *context = GetPerTupleExprContext(indexer->estate);

	ResetExprContext(context);
	context->ecxt_scantuple = slot;
	if (!ExecQual(indexer->predicate, context))
		return false;
	FormIndexDatum(indexer->info, slot, indexer->estate, indexer->values, indexer->isnull);
	return true;
}

void
td_indexer_end(TdIndexer *indexer)
{
	FreeExecutorState(indexer->estate);

	/* They were prepared in that state's memory. */
	indexer->info->ii_ExpressionsState = NIL;
	indexer->info->ii_PredicateState = NULL;
}
