/*
 * Finds rows with equal fingerprints in linear time, whatever the skew of the primary index.
 * Fingerprints are dealt onto tapes by their top bits, and each tape then fills one hash table.
 */
#include "postgres.h"

#include "commands/tablespace.h"
#include "miscadmin.h"
#include "utils/logtape.h"
#include "utils/memutils.h"

#include "src/store/column.h"
#include "src/write/unique_prints.h"

/* A tape's hash table then fits the processor's cache. */
#define ROWS_PER_TAPE 65536
#define MAX_TAPES 4096
#define BATCH_ROWS 1024
#define NULL_HASH UINT64CONST(0x6A09E667F3BCC909)

struct TdPrints
{
	Relation rel;
	const TdUniqueKey *key;
	MemoryContext scratch;
	LogicalTapeSet *tapes;
	uint32 ntapes;
	LogicalTape *parts[FLEXIBLE_ARRAY_MEMBER];
};

/* Open addressing; a free slot has an invalid TID. */
typedef struct PrintTable
{
	TdPrint *slots;
	uint64 mask;
	uint64 used;
} PrintTable;

/* A key column of one container. */
typedef struct KeyReader
{
	TdColumn *column;
	const TdHasher *hasher;
	uint64 *code_hashes; /* if it has a dictionary of strings */
} KeyReader;

TdPrints *
td_prints_begin(Relation rel, const TdUniqueKey *key, uint64 rows)
{
	uint32 ntapes = (uint32) Min(rows / ROWS_PER_TAPE + 1, MAX_TAPES);
	TdPrints *prints = palloc0(offsetof(TdPrints, parts) + ntapes * sizeof(LogicalTape *));

	prints->rel = rel;
	prints->key = key;
	prints->ntapes = ntapes;
	prints->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "tdext fingerprints", ALLOCSET_DEFAULT_SIZES);
	PrepareTempTablespaces();
	prints->tapes = LogicalTapeSetCreate(false, NULL, -1);
	for (uint32 i = 0; i < ntapes; i++)
		prints->parts[i] = LogicalTapeCreate(prints->tapes);
	return prints;
}

static inline uint64
combine(uint64 hash, uint64 value)
{
	return (hash << 23 | hash >> 41) * UINT64CONST(0x9E3779B97F4A7C15) + value;
}

/* Tapes allocate their buffers as they are first written, so call this in a lasting context. */
static void
add_print(TdPrints *prints, uint64 hash, ItemPointerData tid, bool is_new)
{
	TdPrint print = {td_rowhash_int((int64) hash), tid, is_new};

	LogicalTapeWrite(prints->parts[(print.hash >> 32) * prints->ntapes >> 32], &print,
					 sizeof(print));
}

void
td_prints_add_row(TdPrints *prints, TupleTableSlot *row, bool is_new)
{
	MemoryContext caller = MemoryContextSwitchTo(prints->scratch);
	uint64 hash = 0;

	slot_getallattrs(row);
	for (int i = 0; i < prints->key->ncolumns; i++)
	{
		const TdKeyColumn *column = &prints->key->columns[i];
		int index = column->number - 1;

		hash = combine(hash, row->tts_isnull[index]
								 ? NULL_HASH
								 : td_rowhash_datum(&column->hasher, row->tts_values[index]));
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(prints->scratch);
	add_print(prints, hash, row->tts_tid, is_new);
}

static KeyReader
open_key(TdContainer *container, const TdKeyColumn *key)
{
	KeyReader reader = {td_column_open(container, key->number), &key->hasher};

	if (key->hasher.kind == TD_HASH_STRING && td_column_dictionary_size(reader.column) > 0)
	{
		const TdDictionary *dictionary = td_column_dictionary(reader.column);

		reader.code_hashes = palloc(dictionary->count * sizeof(uint64));
		for (uint32 i = 0; i < dictionary->count; i++)
			reader.code_hashes[i] = td_rowhash_datum(reader.hasher, dictionary->datums[i]);
	}
	return reader;
}

static void
hash_batch(const KeyReader *reader, TdRows rows, uint64 *hashes)
{
	const TdColumnStats *stats = td_column_stats(reader->column);
	bool nulls[BATCH_ROWS];
	union
	{
		uint16 codes[BATCH_ROWS];
		int64 integers[BATCH_ROWS];
		Datum datums[BATCH_ROWS];
	} values;

	td_column_nulls(reader->column, rows, nulls);
	if (reader->code_hashes)
		td_column_codes(reader->column, rows, values.codes);
	else if (stats->kind == TD_COLUMN_DECIMAL)
		td_column_int64(reader->column, rows, values.integers);
	else
		td_column_datums(reader->column, rows, values.datums);
	for (uint32 i = 0; i < rows.count; i++)
	{
		uint64 value;

		if (nulls[i])
			value = NULL_HASH;
		else if (reader->code_hashes)
			value = reader->code_hashes[values.codes[i]];
		else if (stats->kind == TD_COLUMN_DECIMAL)
			value = td_rowhash_scaled(values.integers[i], stats->scale);
		else
			value = td_rowhash_datum(reader->hasher, values.datums[i]);
		hashes[i] = combine(hashes[i], value);
	}
}

void
td_prints_add_container(TdPrints *prints, TdEntry *entry, const uint64 *deleted, bool is_new)
{
	MemoryContext caller = MemoryContextSwitchTo(prints->scratch);
	MemoryContext batch =
		AllocSetContextCreate(prints->scratch, "tdext fingerprint batch", ALLOCSET_DEFAULT_SIZES);
	TdReader *reader = td_reader_open(prints->rel, entry);
	uint32 count = entry->summary.rows;
	uint64 *hashes = palloc0(count * sizeof(uint64));

	for (int i = 0; i < prints->key->ncolumns; i++)
	{
		KeyReader key = open_key(td_reader_container(reader), &prints->key->columns[i]);

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(batch);
		for (uint32 first = 0; first < count; first += BATCH_ROWS)
		{
			hash_batch(&key, td_rows_range(first, Min(count - first, BATCH_ROWS)), hashes + first);
			MemoryContextReset(batch);
		}
		MemoryContextSwitchTo(prints->scratch);
	}
	td_reader_close(reader);
	MemoryContextSwitchTo(caller);
	for (uint32 row = 0; row < count; row++)
		if (deleted == NULL || (deleted[row / 64] >> (row % 64) & 1) == 0)
			add_print(prints, hashes[row], td_tid_make(entry->id, row), is_new);
	MemoryContextReset(prints->scratch);
}

static PrintTable
make_table(uint64 size)
{
	return (PrintTable){palloc_extended(size * sizeof(TdPrint), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO),
						size - 1};
}

static void
grow_table(PrintTable *table)
{
	PrintTable larger = make_table((table->mask + 1) * 2);

	for (uint64 i = 0; i <= table->mask; i++)
	{
		uint64 place = table->slots[i].hash & larger.mask;

		if (table->slots[i].tid.ip_posid == InvalidOffsetNumber)
			continue;
		while (larger.slots[place].tid.ip_posid != InvalidOffsetNumber)
			place = (place + 1) & larger.mask;
		larger.slots[place] = table->slots[i];
	}
	larger.used = table->used;
	pfree(table->slots);
	*table = larger;
}

static void
enter_print(PrintTable *table, const TdPrint *print, TdPrintMatch match, void *argument)
{
	uint64 place = print->hash & table->mask;

	for (; table->slots[place].tid.ip_posid != InvalidOffsetNumber;
		 place = (place + 1) & table->mask)
	{
		const TdPrint *earlier = &table->slots[place];

		if (earlier->hash != print->hash)
			continue;
		if (print->is_new ? match(print, earlier, argument)
						  : !td_tid_is_packed(&print->tid) && !td_tid_is_packed(&earlier->tid))
			return;
	}
	table->slots[place] = *print;
	if (++table->used > table->mask / 4 * 3)
		grow_table(table);
}

void
td_prints_finish(TdPrints *prints, TdPrintMatch match, void *argument)
{
	PrintTable table = make_table((uint64) 2 * ROWS_PER_TAPE);
	TdPrint batch[BATCH_ROWS];

	for (uint32 i = 0; i < prints->ntapes; i++)
	{
		LogicalTape *tape = prints->parts[i];
		size_t bytes;

		LogicalTapeRewindForRead(tape, BLCKSZ);
		while ((bytes = LogicalTapeRead(tape, batch, sizeof(batch))) > 0)
		{
			CHECK_FOR_INTERRUPTS();
			for (size_t j = 0; j < bytes / sizeof(TdPrint); j++)
				enter_print(&table, &batch[j], match, argument);
		}
		LogicalTapeClose(tape);
		memset(table.slots, 0, (table.mask + 1) * sizeof(TdPrint));
		table.used = 0;
	}
	pfree(table.slots);
	LogicalTapeSetClose(prints->tapes);
}
