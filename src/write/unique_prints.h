/*
 * Fingerprints: 64-bit hashes of the unique keys of many rows, kept in bounded memory.
 */
#ifndef TD_WRITE_UNIQUE_PRINTS_H
#define TD_WRITE_UNIQUE_PRINTS_H

#include "src/write/unique_key.h"

typedef struct TdPrint
{
	uint64 hash;
	ItemPointerData tid;
	uint16 is_new;
} TdPrint;

typedef struct TdPrints TdPrints;

/* Prepares for about this many rows, in the current context. */
extern TdPrints *td_prints_begin(Relation rel, const TdUniqueKey *key, uint64 rows);

extern void td_prints_add_row(TdPrints *prints, TupleTableSlot *row, bool is_new);

/* Adds the rows of a container, but for those set in deleted, which may be NULL. */
extern void td_prints_add_container(TdPrints *prints, TdEntry *entry, const uint64 *deleted,
									bool is_new);

/* Compares a new row with an earlier one; returns true if the new one is gone as a result. */
typedef bool (*TdPrintMatch)(const TdPrint *later, const TdPrint *earlier, void *argument);

/*
 * Calls match for each new row and the earlier rows that have its fingerprint.  Of several old rows
 * in the delta, one stands for all.  Frees the temporary file.
 */
extern void td_prints_finish(TdPrints *prints, TdPrintMatch match, void *argument);

#endif
