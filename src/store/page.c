/*
 * Writing, finding and verifying the pages of containers.
 */
#include "postgres.h"

#if defined(__x86_64__) && !defined(TD_PORTABLE)
#include <nmmintrin.h>
#define HAVE_CRC_LANES
#endif

#include "miscadmin.h"
#include "port/atomics.h"
#include "port/pg_crc32c.h"
#include "storage/bufmgr.h"
#include "storage/shmem.h"
#include "storage/smgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "src/store/page.h"

/* For each shared buffer, a signature of the page that was last verified in it. */
static pg_atomic_uint32 *verified;

Size
td_page_shared_size(void)
{
	return mul_size(NBuffers, sizeof(pg_atomic_uint32));
}

void
td_page_attach_shared(void)
{
	bool found;

	verified = ShmemInitStruct("tdext verified pages", td_page_shared_size(), &found);
	for (int i = 0; !found && i < NBuffers; i++)
		pg_atomic_init_u32(&verified[i], 0);
}

#ifdef HAVE_CRC_LANES
__attribute__((target("sse4.2"))) static void
checksum_lanes_at_once(const uint8 *data, uint32 lane_size, pg_crc32c *sums)
{
	uint64 first = sums[0];
	uint64 second = sums[1];
	uint64 third = sums[2];

	for (const uint8 *end = data + lane_size; data < end; data += sizeof(uint64))
	{
		uint64 words[TD_PAGE_LANES];

		for (Size lane = 0; lane < TD_PAGE_LANES; lane++)
			memcpy(&words[lane], data + lane * lane_size, sizeof(uint64));
		first = _mm_crc32_u64(first, words[0]);
		second = _mm_crc32_u64(second, words[1]);
		third = _mm_crc32_u64(third, words[2]);
	}
	sums[0] = first;
	sums[1] = second;
	sums[2] = third;
}
#endif

static void
checksum_lanes(const uint8 *data, uint32 lane_size, pg_crc32c *sums)
{
#ifdef HAVE_CRC_LANES
	if (__builtin_cpu_supports("sse4.2"))
	{
		checksum_lanes_at_once(data, lane_size, sums);
		return;
	}
#endif
	for (Size lane = 0; lane < TD_PAGE_LANES; lane++)
		COMP_CRC32C(sums[lane], data + lane * lane_size, lane_size);
}

/* The lanes are equal multiples of 8 bytes, and the last one also covers what is left. */
static void
checksum_page(const uint8 *data, uint32 size, pg_crc32c *sums)
{
	uint32 lane_size = size / (TD_PAGE_LANES * sizeof(uint64)) * sizeof(uint64);
	uint32 covered = TD_PAGE_LANES * lane_size;

	for (int lane = 0; lane < TD_PAGE_LANES; lane++)
		INIT_CRC32C(sums[lane]);
	checksum_lanes(data, lane_size, sums);
	COMP_CRC32C(sums[TD_PAGE_LANES - 1], data + covered, size - covered);
	for (int lane = 0; lane < TD_PAGE_LANES; lane++)
		FIN_CRC32C(sums[lane]);
}

static uint32
size_of_page(uint32 total, uint32 number)
{
	return Min(TD_PAGE_SIZE, total - number * TD_PAGE_SIZE);
}

uint32
td_page_write_all(TdAnnex *annex, TdKey first, const uint8 *data, uint32 size, CommandId cid,
				  TdExtent *extents)
{
	uint32 count = 0;
	struct
	{
		pg_crc32c sums[TD_PAGE_LANES];
		uint8 bytes[TD_PAGE_SIZE];
	} page;

	/* Ask the free space map first, so that the end of the file can empty and be truncated. */
	RelationSetTargetBlock(annex->toast, InvalidBlockNumber);
	for (uint32 number = 0; number < td_page_count(size); number++)
	{
		uint32 length = size_of_page(size, number);

		CHECK_FOR_INTERRUPTS();
		memcpy(page.bytes, data + (Size) number * TD_PAGE_SIZE, length);
		checksum_page(page.bytes, length, page.sums);

		ItemPointerData tid =
			td_annex_insert(annex, first + number, &page, TD_PAGE_HEADER_SIZE + length, cid);
		BlockNumber block = ItemPointerGetBlockNumber(&tid);
		TdExtent *last = count > 0 && count <= TD_MAX_EXTENTS ? &extents[count - 1] : NULL;

		if (last && block == last->block + last->count && tid.ip_posid == last->item &&
			last->count < PG_UINT16_MAX)
			last->count++;
		else if (count++ < TD_MAX_EXTENTS)
			extents[count - 1] = (TdExtent){block, tid.ip_posid, 1};
	}
	return count <= TD_MAX_EXTENTS ? count : 0;
}

static void
report_missing(TdAnnex *annex, TdCachedEntry *entry, uint32 number)
{
	/* No snapshot keeps the pages of a load that aborts while a dirty snapshot reads them. */
	if (!td_entry_protected(entry))
		ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
						errmsg("container %u of table \"%s\" was removed concurrently",
							   entry->entry.id, RelationGetRelationName(annex->table))));
	td_annex_corrupt(annex->table, entry->entry.id, psprintf("page %u is missing", number));
}

const ItemPointerData *
td_page_addresses(TdAnnex *annex, TdCachedEntry *entry)
{
	if (entry->pages)
		return entry->pages;

	uint32 count = td_page_count(entry->entry.summary.size);
	ItemPointerData *pages =
		MemoryContextAlloc(entry->directory->context, count * sizeof(ItemPointerData));
	uint32 found = 0;

	for (uint32 i = 0; i < entry->extent_count; i++)
		for (uint32 k = 0; k < entry->extents[i].count && found < count; k++, found++)
			ItemPointerSet(&pages[found], entry->extents[i].block + k, entry->extents[i].item);
	if (entry->extents == NULL)
	{
		TdAnnexScan scan;

		td_annex_scan_begin(&scan, annex, entry->first_page, entry->first_page + count - 1);
		while (found < count && td_annex_scan_next(&scan) && scan.key == entry->first_page + found)
			pages[found++] = scan.tid;
		td_annex_scan_end(&scan);
	}
	if (found < count)
	{
		pfree(pages);
		report_missing(annex, entry, found);
	}
	return entry->pages = pages;
}

static pg_atomic_uint32 *
signature_slot(Buffer buffer)
{
	static pg_atomic_uint32 *verified_locally;

	if (!BufferIsLocal(buffer))
		return &verified[buffer - 1];
	if (verified_locally == NULL)
	{
		verified_locally =
			MemoryContextAllocHuge(TopMemoryContext, NLocBuffer * sizeof(pg_atomic_uint32));
		for (int i = 0; i < NLocBuffer; i++)
			pg_atomic_init_u32(&verified_locally[i], 0);
	}
	return &verified_locally[-buffer - 1];
}

/* Needs only a pin on the item's buffer. */
static const uint8 *
verify_page(TdAnnex *annex, TdCachedEntry *entry, uint32 number, const TdItem *item)
{
	uint32 size = size_of_page(entry->entry.summary.size, number);
	const pg_crc32c *stored = (const pg_crc32c *) item->data;
	const uint8 *bytes = (const uint8 *) item->data + TD_PAGE_HEADER_SIZE;
	pg_crc32c sums[TD_PAGE_LANES];

	if (item->size != TD_PAGE_HEADER_SIZE + size)
		td_annex_corrupt(annex->table, entry->entry.id,
						 psprintf("page %u has the wrong size", number));

	uint32 signature = (stored[0] + 3 * stored[1] + 5 * stored[2] +
						2 * (entry->directory->file + (uint32) entry->first_page + number)) |
					   1;
	pg_atomic_uint32 *slot = signature_slot(item->buffer);

	if (pg_atomic_read_u32(slot) == signature)
		return bytes;
	checksum_page(bytes, size, sums);
	if (memcmp(sums, stored, sizeof(sums)) != 0)
		td_annex_corrupt(annex->table, entry->entry.id,
						 psprintf("page %u fails its checksum", number));
	pg_atomic_write_u32(slot, signature);
	return bytes;
}

const uint8 *
td_page_pin(TdAnnex *annex, TdCachedEntry *entry, uint32 number, Buffer *buffer)
{
	TdItem item;

	Assert(number < td_page_count(entry->entry.summary.size));
	if (!td_annex_fetch_page(annex, td_page_addresses(annex, entry)[number],
							 entry->first_page + number, &item))
		report_missing(annex, entry, number);

	/* Pages never change, and nothing moves a tuple while its buffer is pinned. */
	LockBuffer(item.buffer, BUFFER_LOCK_UNLOCK);

	const uint8 *bytes = verify_page(annex, entry, number, &item);

	*buffer = item.buffer;
	return bytes;
}

uint8 *
td_page_copy_all(TdAnnex *annex, TdCachedEntry *entry)
{
	uint32 size = entry->entry.summary.size;
	uint32 count = td_page_count(size);
	uint8 *data = palloc_extended((Size) size + TD_SOURCE_SLACK, MCXT_ALLOC_HUGE);
	uint32 found = 0;
	TdAnnexScan scan;

	td_annex_scan_begin(&scan, annex, entry->first_page, entry->first_page + count - 1);
	while (found < count && td_annex_scan_next(&scan) && scan.key == entry->first_page + found &&
		   td_annex_scan_fetch(&scan, entry->entry.id))
	{
		memcpy(data + (Size) found * TD_PAGE_SIZE, verify_page(annex, entry, found, &scan.item),
			   size_of_page(size, found));
		found++;
	}
	td_annex_scan_end(&scan);
	if (found == count)
		return data;
	pfree(data);
	return NULL;
}
