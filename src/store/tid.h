/*
 * The TIDs of packed rows.
 *
 * Packed rows lie in pseudo-blocks of 256 rows, numbered from a counter that never goes back.  A
 * container's id is the number of its first pseudo-block.  The high bit of the block number tells
 * a packed TID from one in the delta.
 *
 * The PE knows a row of a distributed table by its global TID: the TID in the shard, with the
 * number of the slice in the upper seven bits of the offset.
 */
#ifndef TD_STORE_TID_H
#define TD_STORE_TID_H

#include "storage/itemptr.h"

#define TD_BLOCK_ROWS 256
#define TD_PACKED_BIT UINT32_C(0x80000000)

/* Pseudo-blocks are numbered from 1 to this; the next would be InvalidBlockNumber. */
#define TD_MAX_BLOCK UINT32_C(0x7FFFFFFE)

/* False also for the special values that heap keeps in t_ctid, whose offsets are larger. */
static inline bool
td_tid_is_packed(const ItemPointerData *tid)
{
	return (tid->ip_blkid.bi_hi & (TD_PACKED_BIT >> 16)) != 0 && tid->ip_posid >= 1 &&
		   tid->ip_posid <= TD_BLOCK_ROWS;
}

static inline ItemPointerData
td_tid_make(uint32 container, uint32 row)
{
	ItemPointerData tid;

	ItemPointerSet(&tid, TD_PACKED_BIT | (container + row / TD_BLOCK_ROWS),
				   row % TD_BLOCK_ROWS + 1);
	return tid;
}

/* The pseudo-block of a packed TID. */
static inline uint32
td_tid_block(const ItemPointerData *tid)
{
	return ((uint32) tid->ip_blkid.bi_hi << 16 | tid->ip_blkid.bi_lo) & ~TD_PACKED_BIT;
}

/* Its position in that block, from 0. */
static inline uint32
td_tid_position(const ItemPointerData *tid)
{
	return tid->ip_posid - 1;
}

/* Its row number in the container that holds it. */
static inline uint32
td_tid_row(const ItemPointerData *tid, uint32 container)
{
	return (td_tid_block(tid) - container) * TD_BLOCK_ROWS + td_tid_position(tid);
}

static inline uint32
td_tid_blocks_for(uint32 rows)
{
	return (rows + TD_BLOCK_ROWS - 1) / TD_BLOCK_ROWS;
}

/* Enough for heap's pages of up to 8 kB.  No slice reaches heap's special offsets. */
#define TD_TID_OFFSET_BITS 9
#define TD_TID_OFFSET_MASK ((1 << TD_TID_OFFSET_BITS) - 1)

static inline ItemPointerData
td_tid_global(int slice, ItemPointerData local)
{
	if (unlikely(local.ip_posid > TD_TID_OFFSET_MASK))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("a node of a cluster must have a block size of at most 8 kB")));
	local.ip_posid |= slice << TD_TID_OFFSET_BITS;
	return local;
}

/* 0 for a TID that is not global. */
static inline int
td_tid_slice(const ItemPointerData *global)
{
	return global->ip_posid >> TD_TID_OFFSET_BITS;
}

static inline ItemPointerData
td_tid_local(ItemPointerData global)
{
	global.ip_posid &= TD_TID_OFFSET_MASK;
	return global;
}

#endif
