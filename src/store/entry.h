/*
 * The directory from the inside: entries on disk, and what the cache keeps of them.
 */
#ifndef TD_STORE_ENTRY_H
#define TD_STORE_ENTRY_H

#include "src/store/counters.h"
#include "src/store/directory.h"
#include "src/store/writer.h"

/* Pages of a container that lie in consecutive blocks, each as the same item. */
typedef struct TdExtent
{
	BlockNumber block;
	OffsetNumber item;
	uint16 count;
} TdExtent;

#define TD_MAX_EXTENTS 256

/* A directory entry on disk.  Its extents follow it. */
typedef struct TdEntryData
{
	uint32 checksum;
	uint32 run;
	uint64 first_page; /* added to TD_KEY_PAGES */
	TdContainerSummary summary;

	/* If its rows were moved here: all were inserted by transactions up to this one. */
	TransactionId origin;

	/* The extents spare an index scan, but only in the file that they were written for. */
	Oid file;
	uint32 extent_count; /* 0 if there were too many */
	uint32 reserved;
} TdEntryData;

StaticAssertDecl(sizeof(TdEntryData) == 80 && sizeof(TdExtent) == 8, "entries are a disk format");

typedef struct TdDirectory TdDirectory;

typedef struct TdCachedEntry
{
	TdEntry entry;
	TdDirectory *directory;
	ItemPointerData tid;
	TdWriter creator;
	TdWriter remover;
	TransactionId origin;
	TdKey first_page;
	TdExtent *extents; /* NULL if they cannot be used */
	uint32 extent_count;
	ItemPointerData *pages;	 /* NULL until they are needed */
	struct TdReader *reader; /* the one to lend, if any */
} TdCachedEntry;

/* Every entry of a table that has not been vacuumed.  Valid until the transaction ends. */
struct TdDirectory
{
	MemoryContext context;
	Oid table;
	Oid toast;
	Oid file;
	ItemPointerData counters_tid;
	TdCounters counters; /* as td_directory_open() last read them */
	uint64 loaded_changes;
	TdCachedEntry **entries; /* in the order of their ids */
	int count;
	int forgotten;	/* entries that were vacuumed, but whose memory is still here */
	TupleDesc desc; /* for lent readers */
	struct TdDirectory *next_retired;
};

static inline TdCachedEntry *
td_entry_cached(TdEntry *entry)
{
	return (TdCachedEntry *) entry;
}

/* The cache, brought up to date, or NULL if the table never had a container. */
extern TdDirectory *td_directory_open(TdAnnex *annex);
extern TdDirectory *td_directory_of(Relation rel);
extern TdCachedEntry *td_directory_search(const TdDirectory *directory, uint32 block);

/* Drops the cache of a table whose file is emptied in place. */
extern void td_directory_forget(Oid relid);

extern void td_directory_init(void);
extern void td_directory_at_end_of_transaction(void);

/* Whether the snapshot sees the container. */
extern bool td_entry_visible(TdCachedEntry *cached, Relation rel, Snapshot snapshot);

/* Whether this backend's snapshots keep the container's pages from being vacuumed. */
extern bool td_entry_protected(TdCachedEntry *cached);

#endif
