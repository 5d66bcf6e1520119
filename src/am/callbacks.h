/*
 * The callbacks of the access method, by the file that has them.  tableam.h gives their contracts.
 */
#ifndef TD_AM_CALLBACKS_H
#define TD_AM_CALLBACKS_H

#include "access/tableam.h"

#include "src/am/scan.h"
#include "src/compat/storage.h"
#include "src/store/claim.h"
#include "src/store/cursor.h"

/* Heap's own callbacks, for the delta. */
extern const TableAmRoutine *td_am_heap;

typedef enum TdScanPhase
{
	TD_SCAN_OUTSIDE, /* before the first row, or after the last */
	TD_SCAN_PACKED,
	TD_SCAN_DELTA
} TdScanPhase;

typedef struct TdScan
{
	TableScanDescData base;
	TableScanDesc delta;
	MemoryContext context;
	TdScanPhase phase;
	bool listed;
	TdEntryList containers;
	int current; /* among them */
	TdCursor *cursor;
	bool projected;
	Bitmapset *columns;
	TdScanFilter filter;
	void *filter_arg;
	struct TdSampler *sampler;	 /* for TABLESAMPLE */
	struct TdAnalyzer *analyzer; /* for ANALYZE */
} TdScan;

/* scan.c */
extern TableScanDesc td_scan_begin(Relation rel, Snapshot snapshot, int key_count, ScanKey keys,
								   ParallelTableScanDesc parallel, uint32 flags);
extern void td_scan_end(TableScanDesc base);
extern void td_scan_rescan(TableScanDesc base, ScanKey keys, bool set_params, bool allow_strategy,
						   bool allow_sync, bool allow_pagemode);
extern bool td_scan_next(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot);
extern Size td_scan_parallel_estimate(Relation rel);
extern Size td_scan_parallel_initialize(Relation rel, ParallelTableScanDesc parallel);
extern void td_scan_parallel_reinitialize(Relation rel, ParallelTableScanDesc parallel);

/* Does a row satisfy the keys of a scan? */
extern bool td_scan_matches_keys(ScanKey keys, int count, TupleTableSlot *slot);

/* Fills scan->containers, once. */
extern void td_scan_list(TdScan *scan);

/* The next container going forward that no other process of a parallel scan has taken, or NULL. */
extern TdEntry *td_scan_next_container(TdScan *scan);

/* sample.c.  The first chooses the next of so many blocks, and returns false at the end. */
extern bool td_sample_advance(struct SampleScanState *state, BlockNumber *block, BlockNumber count);
extern bool td_sample_next_block(TableScanDesc base, struct SampleScanState *state);
extern bool td_sample_next_tuple(TableScanDesc base, struct SampleScanState *state,
								 TupleTableSlot *slot);

/* analyze.c */
extern void td_analyze_init(void);
extern uint64 td_analyze_relation_size(Relation rel, ForkNumber fork);
extern void td_analyze_begin(TdScan *scan);
extern void td_analyze_end(TdScan *scan);
extern bool td_analyze_next_block(TableScanDesc base, TD_ANALYZE_BLOCK_PARAMETERS);
extern bool td_analyze_next_tuple(TableScanDesc base, TransactionId oldest_xmin, double *live_rows,
								  double *dead_rows, TupleTableSlot *slot);

/* fetch.c */
extern bool td_fetch_by_index(IndexFetchTableData *fetch, ItemPointer tid, Snapshot snapshot,
							  TupleTableSlot *slot, bool *call_again, bool *all_dead);
extern bool td_fetch_row_version(Relation rel, ItemPointer tid, Snapshot snapshot,
								 TupleTableSlot *slot);
extern bool td_fetch_tid_valid(TableScanDesc base, ItemPointer tid);
extern void td_fetch_latest_tid(TableScanDesc base, ItemPointer tid);
extern bool td_fetch_satisfies_snapshot(Relation rel, TupleTableSlot *slot, Snapshot snapshot);
extern TransactionId td_fetch_deletable(Relation rel, TM_IndexDeleteOp *operation);

/* modify.c */
extern void td_modify_insert(Relation rel, TupleTableSlot *slot, CommandId cid, int options,
							 BulkInsertState bulk);
extern void td_modify_multi_insert(Relation rel, TupleTableSlot **slots, int count, CommandId cid,
								   int options, BulkInsertState bulk);
extern void td_modify_complete_speculative(Relation rel, TupleTableSlot *slot, uint32 token,
										   bool succeeded);
extern TM_Result td_modify_delete(Relation rel, ItemPointer tid, CommandId cid, Snapshot snapshot,
								  Snapshot crosscheck, bool wait, TM_FailureData *failure,
								  bool changing_partition);
extern TM_Result td_modify_update(Relation rel, ItemPointer tid, TupleTableSlot *slot,
								  CommandId cid, Snapshot snapshot, Snapshot crosscheck, bool wait,
								  TM_FailureData *failure, LockTupleMode *mode,
								  TdUpdateIndexes *update_indexes);

/* If an operation on *tid failed only because the row was moved, sets *tid to its new place. */
extern bool td_modify_follow_move(Relation rel, ItemPointer tid, TM_Result result,
								  const TM_FailureData *failure);

extern void td_lock_report_leaving(void) __attribute__((noreturn));
extern TM_Result td_lock_row(Relation rel, ItemPointer tid, Snapshot snapshot, TupleTableSlot *slot,
							 CommandId cid, LockTupleMode mode, LockWaitPolicy wait, uint8 flags,
							 TM_FailureData *failure);

/* rewrite.c.  The first returns true if it has taken the row, which then has no TID. */
extern bool td_rewrite_add(Relation rel, TupleTableSlot *slot, CommandId cid, int options);
extern void td_rewrite_finish(Relation rel, int options);

/* index_build.c.  The first raises an error for a kind of index that tdext tables cannot have. */
extern void td_index_check_method(Relation index, bool any_visible, BlockNumber first_block,
								  BlockNumber block_count);
extern double td_index_build_scan(Relation rel, Relation index, struct IndexInfo *info,
								  bool allow_sync, bool any_visible, bool progress,
								  BlockNumber first_block, BlockNumber block_count,
								  IndexBuildCallback callback, void *callback_arg,
								  TableScanDesc base);
extern void td_index_validate_scan(Relation rel, Relation index, struct IndexInfo *info,
								   Snapshot snapshot, struct ValidateIndexState *state);

/* vacuum.c */
extern void td_vacuum_table(Relation rel, VacuumParams *params, BufferAccessStrategy strategy);

/* Call after heap's VACUUM, which has reported the rows of the delta as the table's. */
extern void td_vacuum_report_rows(Relation rel, double rows, bool has_indexes);

/* shell.c: puts the callbacks for shells in front of those that the routine has. */
extern void td_shell_install(TableAmRoutine *routine);

/* cluster.c */
extern void td_cluster_copy(Relation old_table, Relation new_table, Relation index, bool use_sort,
							TransactionId oldest_xmin, TransactionId *xid_cutoff,
							MultiXactId *multi_cutoff, double *kept, double *removed,
							double *recently_dead);

#endif
