/*
 * Readers: the byte source of a container, over pinned pages.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "src/store/page.h"
#include "src/store/reader.h"

#define MAX_PINS 32

/* What the readers that a backend keeps for lending may take together. */
#define LENDING_BUDGET (16 * 1024 * 1024)

typedef struct Pin
{
	Buffer buffer;
	const uint8 *bytes;
} Pin;

struct TdReader
{
	TdSource source;
	TdAnnex annex;
	TdCachedEntry *entry;
	TdContainer *container;
	TupleDesc desc;
	MemoryContext context;
	uint8 *copy; /* of the whole container, if its pages might vanish */

	int pin_limit;
	int pin_count;
	int victim;
	uint32 numbers[MAX_PINS]; /* of the pinned pages */
	Pin pins[MAX_PINS];

	/* Only for a reader that is lent. */
	bool on_loan;
	dlist_node link; /* in idle, unless on loan */
	Size charged;
	MemoryContextCallback on_delete;
};

/* The readers that are not on loan, the last one returned first. */
static dlist_head idle = DLIST_STATIC_INIT(idle);
static Size idle_size;

static const uint8 *
pinned_page(TdSource *source, uint32 number)
{
	TdReader *reader = (TdReader *) source;
	int slot;
	Pin pin;

	for (slot = reader->pin_count - 1; slot >= 0; slot--)
		if (reader->numbers[slot] == number)
			return reader->pins[slot].bytes;

	pin.bytes = td_page_pin(&reader->annex, reader->entry, number, &pin.buffer);
	if (reader->pin_count < reader->pin_limit)
		slot = reader->pin_count++;
	else
	{
		slot = reader->victim;
		reader->victim = (slot + 1) % reader->pin_limit;
		ReleaseBuffer(reader->pins[slot].buffer);
	}
	reader->numbers[slot] = number;
	reader->pins[slot] = pin;
	return pin.bytes;
}

static const uint8 *
copied_page(TdSource *source, uint32 number)
{
	return ((TdReader *) source)->copy + (Size) number * TD_PAGE_SIZE;
}

static void
report_damage(TdSource *source, const char *problem)
{
	TdReader *reader = (TdReader *) source;

	td_annex_corrupt(reader->annex.table, reader->entry->entry.id, problem);
}

static TdReader *
create_reader(TdCachedEntry *entry, TupleDesc desc, MemoryContext context)
{
	TdReader *reader = MemoryContextAllocZero(context, sizeof(TdReader));

	reader->source =
		(TdSource){entry->entry.summary.size, TD_PAGE_SIZE, pinned_page, report_damage};
	reader->entry = entry;
	reader->desc = desc;
	reader->context = context;
	return reader;
}

static void
attach(TdReader *reader, Relation rel)
{
	/* Many readers may be open at once, and must leave buffers for everything else. */
	int share = RelationUsesLocalBuffers(rel) ? 2 : NBuffers / 512;

	td_annex_require(&reader->annex, rel, AccessShareLock);
	reader->pin_limit = Max(1, Min(share, MAX_PINS));
}

static void
detach(TdReader *reader)
{
	while (reader->pin_count > 0)
		ReleaseBuffer(reader->pins[--reader->pin_count].buffer);
	reader->victim = 0;
	td_annex_close(&reader->annex);
}

TdReader *
td_reader_open(Relation rel, TdEntry *entry)
{
	TdReader *reader =
		create_reader(td_entry_cached(entry), RelationGetDescr(rel), CurrentMemoryContext);

	attach(reader, rel);

	/* This may open an index, which should not belong to whatever context reads the first page. */
	td_page_addresses(&reader->annex, reader->entry);
	return reader;
}

TdReader *
td_reader_open_as(Relation rel, TdEntry *entry, TupleDesc desc)
{
	if (td_entry_protected(td_entry_cached(entry)))
	{
		TdReader *reader = td_reader_open(rel, entry);

		reader->desc = desc;
		return reader;
	}

	TdReader *reader = create_reader(td_entry_cached(entry), desc, CurrentMemoryContext);

	attach(reader, rel);
	reader->source.page = copied_page;
	reader->copy = td_page_copy_all(&reader->annex, reader->entry);
	if (reader->copy)
		return reader;
	detach(reader);
	return NULL;
}

void
td_reader_close(TdReader *reader)
{
	detach(reader);
}

static void
leave_idle(TdReader *reader)
{
	dlist_delete(&reader->link);
	idle_size -= reader->charged;
}

static void
forget_reader(void *arg)
{
	TdReader *reader = arg;

	if (!reader->on_loan)
		leave_idle(reader);
}

static TdReader *
create_lent_reader(Relation rel, TdCachedEntry *entry)
{
	TdDirectory *directory = entry->directory;

	if (directory->desc == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(directory->context);

		directory->desc = CreateTupleDescCopyConstr(RelationGetDescr(rel));
		MemoryContextSwitchTo(caller);
	}

	/* While on loan it belongs to the transaction, which frees it if an error leaves it so. */
	MemoryContext context =
		AllocSetContextCreate(CurTransactionContext, "tdext reader", ALLOCSET_SMALL_SIZES);
	TdReader *reader = create_reader(entry, directory->desc, context);

	reader->on_loan = true;
	reader->on_delete = (MemoryContextCallback){.func = forget_reader, .arg = reader};
	MemoryContextRegisterResetCallback(context, &reader->on_delete);
	return reader;
}

TdReader *
td_reader_borrow(Relation rel, TdEntry *entry)
{
	TdCachedEntry *cached = td_entry_cached(entry);
	TdReader *reader = cached->reader;

	if (reader)
	{
		cached->reader = NULL;
		leave_idle(reader);
		reader->on_loan = true;
		MemoryContextSetParent(reader->context, CurTransactionContext);
	}
	else
		reader = create_lent_reader(rel, cached);
	attach(reader, rel);
	if (cached->pages == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->context);

		td_page_addresses(&reader->annex, cached);
		MemoryContextSwitchTo(caller);
	}
	return reader;
}

void
td_reader_return(TdReader *reader)
{
	detach(reader);
	if (reader->entry->reader)
	{
		/* A nested loan has left another. */
		MemoryContextDelete(reader->context);
		return;
	}
	MemoryContextSetParent(reader->context, reader->entry->directory->context);
	reader->entry->reader = reader;
	reader->on_loan = false;
	reader->charged = MemoryContextMemAllocated(reader->context, true);
	dlist_push_head(&idle, &reader->link);
	idle_size += reader->charged;
	while (idle_size > LENDING_BUDGET)
	{
		TdReader *oldest = dlist_tail_element(TdReader, link, &idle);

		oldest->entry->reader = NULL;
		MemoryContextDelete(oldest->context);
	}
}

TdSource *
td_reader_source(TdReader *reader)
{
	return &reader->source;
}

TdContainer *
td_reader_container(TdReader *reader)
{
	if (reader->container == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->context);

		reader->container =
			td_container_open(&reader->source, &reader->entry->entry.summary, reader->desc);
		MemoryContextSwitchTo(caller);
	}
	return reader->container;
}
