/*
 * The rows that a table scan has in hand: a container, or a batch of tuples from a heap.
 *
 * Columns are numbered from 0 by their position in the scan.  Nothing is decoded until it is asked
 * for, and then only for the rows named.
 */
#ifndef TD_EXEC_SCAN_INPUT_H
#define TD_EXEC_SCAN_INPUT_H

#include "access/tableam.h"

#include "src/store/column.h"
#include "src/store/delta.h"
#include "src/store/reader.h"
#include "src/vector/vector.h"

typedef struct TdInputColumn
{
	AttrNumber attnum;
	TdType type;

	/* Of the open container, made on first use. */
	TdColumn *stored;
	const TdVector *entries; /* its dictionary, flat, with a last entry for NULL if it has any */
	uint64 dictionary_id;

	/* Of the tuples in hand. */
	Datum *datums;
	bool *nulls;
} TdInputColumn;

typedef struct TdInput
{
	Relation rel;
	Snapshot snapshot;
	Oid table; /* for tableoid */
	int slice; /* of a shard, for global TIDs; or 0 */
	int width;
	TdInputColumn *columns;

	TdEntry *entry; /* the open container; NULL when tuples are in hand */
	TdReader *reader;
	TdArena *arena; /* for all that lasts as long as the container or the tuples */

	/* One of these scans is begun when the first blocks are asked for. */
	TdDeltaScan *delta;
	TableScanDesc heap;
	TupleTableSlot *slot;
	AttrNumber last_attnum;
	bool exhausted;
} TdInput;

/* `columns` are Vars whose varattno is the table's attribute number. */
extern TdInput *td_input_create(Relation rel, Snapshot snapshot, List *columns);
extern void td_input_end(TdInput *input);

extern void td_input_open_container(TdInput *input, TdEntry *entry);

/* The open container's reader of a column; NULL for a system column. */
extern TdColumn *td_input_stored(TdInput *input, int column);

/* The open container's dictionary of a column of strings, or NULL if it has none. */
extern const TdVector *td_input_entries(TdInput *input, int column);

/* Whether the container holds the column as the very integers that its vectors have. */
extern bool td_input_has_integers(TdInput *input, int column);

/* Starts on blocks of the delta, or of a heap table. */
extern void td_input_open_blocks(TdInput *input, BlockNumber first, BlockNumber count);

/* Takes the next visible tuples in hand and returns how many; 0 at the end of the blocks. */
extern int td_input_read_tuples(TdInput *input);

/* Up to a batch of the rows in hand, which must be ascending. */
extern const TdVector *td_input_vector(TdInput *input, int column, TdRows rows, TdArena *arena);

#endif
