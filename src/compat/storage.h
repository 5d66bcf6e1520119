/*
 * Version differences in table access, vacuum and WAL.  The newest spelling is the one used.
 */
#ifndef TD_COMPAT_STORAGE_H
#define TD_COMPAT_STORAGE_H

#include "access/genam.h"
#include "access/heapam.h"
#include "commands/vacuum.h"
#include "pgstat.h"
#include "replication/reorderbuffer.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/standby.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/tuplesort.h"

#if PG_VERSION_NUM < 160000

typedef RelFileNode TdFileLocator;
typedef bool TdUpdateIndexes;

#define TD_UPDATE_ALL_INDEXES true
#define TD_UPDATE_NO_INDEXES false
#define td_file_locator(rel) ((rel)->rd_node)
#define td_file_number(rel) ((rel)->rd_node.relNode)
#define td_locator_database(locator) ((locator).dbNode)
#define td_change_locator(change) ((change)->data.tp.relnode)
#define td_stat_live_tuples(entry) ((entry)->n_live_tuples)
#define td_count_update(rel) pgstat_count_heap_update(rel, false)
#define td_owns_relation(relid, role) pg_class_ownercheck(relid, role)
#define td_resolve_conflict(xid, locator) ResolveRecoveryConflictWithSnapshot(xid, locator)
#define td_tuplesort_getdatum(sort, value, isnull)                                                 \
	tuplesort_getdatum(sort, true, value, isnull, NULL)
#define td_vacuum_info_set_table(info, rel) ((void) (rel))

#else

typedef RelFileLocator TdFileLocator;
typedef TU_UpdateIndexes TdUpdateIndexes;

#define TD_UPDATE_ALL_INDEXES TU_All
#define TD_UPDATE_NO_INDEXES TU_None
#define td_file_locator(rel) ((rel)->rd_locator)
#define td_file_number(rel) ((rel)->rd_locator.relNumber)
#define td_locator_database(locator) ((locator).dbOid)
#define td_change_locator(change) ((change)->data.tp.rlocator)
#define td_stat_live_tuples(entry) ((entry)->live_tuples)
#define td_count_update(rel) pgstat_count_heap_update(rel, false, true)
#define td_owns_relation(relid, role) object_ownercheck(RelationRelationId, relid, role)
#define td_resolve_conflict(xid, locator) ResolveRecoveryConflictWithSnapshot(xid, false, locator)
#define td_tuplesort_getdatum(sort, value, isnull)                                                 \
	tuplesort_getdatum(sort, true, false, value, isnull, NULL)
#define td_vacuum_info_set_table(info, rel) ((info)->heaprel = (rel))

#endif

#if PG_VERSION_NUM < 170000

typedef ReorderBufferTupleBuf *TdDecodedTuple;

#define td_decoded_tuple(decoded) (&(decoded)->tuple)
#define td_index_insert_cleanup(index, info) ((void) 0)
#define td_restrict_search_path() ((void) 0)
#define TD_ANALYZE_BLOCK_PARAMETERS BlockNumber block, BufferAccessStrategy strategy
#define TD_ANALYZE_BLOCK_ARGUMENTS block, strategy

#else

typedef HeapTuple TdDecodedTuple;

#define td_decoded_tuple(decoded) (decoded)
#define td_index_insert_cleanup(index, info) index_insert_cleanup(index, info)
#define td_restrict_search_path() RestrictSearchPath()
#define TD_ANALYZE_BLOCK_PARAMETERS ReadStream *stream
#define TD_ANALYZE_BLOCK_ARGUMENTS stream

#endif

#if PG_VERSION_NUM < 180000

#define td_clear_bitmap_block_callback(routine) ((routine)->scan_bitmap_next_block = NULL)
#define ReorderBufferAllocChange ReorderBufferGetChange
#define ReorderBufferAllocTupleBuf ReorderBufferGetTupleBuf
#define td_index_beginscan(table, index, snapshot, keys)                                           \
	index_beginscan(table, index, snapshot, keys, 0)
#define td_try_lock_tuple(rel, tid, mode) ConditionalLockTuple(rel, tid, mode)
#define td_try_wait_for_xact(xid) ConditionalXactLockTableWait(xid)
#define td_vacuum_delay_point(is_analyze) vacuum_delay_point()
#define td_update_relstats(rel, pages, tuples, all_visible, has_index)                             \
	vac_update_relstats(rel, pages, tuples, all_visible, has_index, InvalidTransactionId,          \
						InvalidMultiXactId, NULL, NULL, false)

#else

#define td_clear_bitmap_block_callback(routine) ((void) 0)
#define td_index_beginscan(table, index, snapshot, keys)                                           \
	index_beginscan(table, index, snapshot, NULL, keys, 0)
#define td_try_lock_tuple(rel, tid, mode) ConditionalLockTuple(rel, tid, mode, false)
#define td_try_wait_for_xact(xid) ConditionalXactLockTableWait(xid, false)
#define td_vacuum_delay_point(is_analyze) vacuum_delay_point(is_analyze)
#define td_update_relstats(rel, pages, tuples, all_visible, has_index)                             \
	vac_update_relstats(rel, pages, tuples, all_visible,                                           \
						Min((BlockNumber) (rel)->rd_rel->relallfrozen, all_visible), has_index,    \
						InvalidTransactionId, InvalidMultiXactId, NULL, NULL, false)

#endif

#endif
