/*
 * What differs between releases for loads and upkeep: COPY FROM, executor state and indexes.
 */
#ifndef TD_COMPAT_LOAD_H
#define TD_COMPAT_LOAD_H

#include "catalog/index.h"
#include "commands/copyfrom_internal.h"
#include "commands/progress.h"
#include "executor/executor.h"
#include "parser/parse_relation.h"
#include "pgstat.h"
#include "utils/backend_progress.h"

#include "src/compat/storage.h"

/* Checks the right to insert into these columns of the only range table entry. */
static inline void
td_compat_check_insert(ParseState *pstate, ParseNamespaceItem *item, Bitmapset *columns)
{
#if PG_VERSION_NUM >= 160000
	item->p_perminfo->requiredPerms = ACL_INSERT;
	item->p_perminfo->insertedCols = columns;
	ExecCheckPermissions(pstate->p_rtable, pstate->p_rteperminfos, true);
#else
	item->p_rte->requiredPerms = ACL_INSERT;
	item->p_rte->insertedCols = columns;
	ExecCheckRTPerms(pstate->p_rtable, true);
#endif
}

static inline void
td_compat_init_range_table(EState *estate, ParseState *pstate)
{
#if PG_VERSION_NUM >= 180000
	ExecInitRangeTable(estate, pstate->p_rtable, pstate->p_rteperminfos, bms_make_singleton(1));
#elif PG_VERSION_NUM >= 160000
	ExecInitRangeTable(estate, pstate->p_rtable, pstate->p_rteperminfos);
#else
	ExecInitRangeTable(estate, pstate->p_rtable);
#endif
}

/* Returns the deferrable indexes in which the row may have a conflict. */
static inline List *
td_compat_index_new_row(ResultRelInfo *result, TupleTableSlot *slot, EState *estate)
{
#if PG_VERSION_NUM >= 160000
	return ExecInsertIndexTuples(result, slot, estate, false, false, NULL, NIL, false);
#else
	return ExecInsertIndexTuples(result, slot, estate, false, false, NULL, NIL);
#endif
}

/* After table_tuple_update(), which says what the new version needs. */
static inline void
td_compat_index_new_version(ResultRelInfo *result, TupleTableSlot *slot, EState *estate,
							TdUpdateIndexes indexes)
{
	if (indexes == TD_UPDATE_NO_INDEXES)
		return;
#if PG_VERSION_NUM >= 160000
	ExecInsertIndexTuples(result, slot, estate, true, false, NULL, NIL, indexes == TU_Summarizing);
#else
	ExecInsertIndexTuples(result, slot, estate, true, false, NULL, NIL);
#endif
}

/* From 18 on, a CHECK may be NOT ENFORCED. */
static inline bool
td_compat_check_is_enforced(const ConstrCheck *check)
{
#if PG_VERSION_NUM >= 180000
	return check->ccenforced;
#else
	return true;
#endif
}

static inline void
td_compat_reindex(Oid index, char persistence)
{
	ReindexParams params = {0};

#if PG_VERSION_NUM >= 170000
	reindex_index(NULL, index, false, persistence, &params);
#else
	reindex_index(index, false, persistence, &params);
#endif
}

/* When a VACUUM other than autovacuum's last ended, or long ago if none has. */
static inline TimestampTz
td_compat_last_vacuum(Oid relid)
{
	const PgStat_StatTabEntry *entry = pgstat_fetch_stat_tabentry(relid);

#if PG_VERSION_NUM >= 160000
	return entry != NULL ? entry->last_vacuum_time : 0;
#else
	return entry != NULL ? entry->vacuum_timestamp : 0;
#endif
}

/* The expression of the i-th column that the input lacks and that has a default. */
static inline ExprState *
td_compat_copy_default(CopyFromState copy, int i)
{
#if PG_VERSION_NUM >= 160000
	return copy->defexprs[copy->defmap[i]];
#else
	return copy->defexprs[i];
#endif
}

/* The DEFAULT option. */
static inline bool
td_compat_copy_marks_defaults(CopyFromState copy)
{
#if PG_VERSION_NUM >= 160000
	return copy->opts.default_print != NULL;
#else
	return false;
#endif
}

/* The ON_ERROR option. */
static inline bool
td_compat_copy_skips_errors(CopyFromState copy)
{
#if PG_VERSION_NUM >= 170000
	return copy->opts.on_error != COPY_ON_ERROR_STOP;
#else
	return false;
#endif
}

/* After NextCopyFrom(): whether ON_ERROR has dropped the row.  Enforces REJECT_LIMIT. */
static inline bool
td_compat_copy_skipped_row(CopyFromState copy)
{
#if PG_VERSION_NUM >= 170000
	if (!SOFT_ERROR_OCCURRED(copy->escontext))
		return false;
	copy->escontext->error_occurred = false;
	pgstat_progress_update_param(PROGRESS_COPY_TUPLES_SKIPPED, (int64) copy->num_errors);
#if PG_VERSION_NUM >= 180000
	if (copy->opts.reject_limit > 0 && copy->num_errors > (uint64) copy->opts.reject_limit)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			 errmsg("skipped more than REJECT_LIMIT (%lld) rows due to data type incompatibility",
					(long long) copy->opts.reject_limit)));
#endif
	return true;
#else
	return false;
#endif
}

static inline void
td_compat_copy_report_skipped(CopyFromState copy)
{
#if PG_VERSION_NUM >= 170000
	if (copy->num_errors > 0 && copy->opts.log_verbosity >= COPY_LOG_VERBOSITY_DEFAULT)
		ereport(NOTICE, errmsg_plural("%llu row was skipped due to data type incompatibility",
									  "%llu rows were skipped due to data type incompatibility",
									  copy->num_errors, (unsigned long long) copy->num_errors));
#endif
}

/* Whether the relation got its storage in the current subtransaction, as COPY FREEZE demands. */
static inline bool
td_compat_storage_is_new(Relation rel, SubTransactionId current)
{
#if PG_VERSION_NUM >= 160000
	return rel->rd_createSubid == current || rel->rd_newRelfilelocatorSubid == current;
#else
	return rel->rd_createSubid == current || rel->rd_newRelfilenodeSubid == current;
#endif
}

#endif
