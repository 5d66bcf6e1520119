/*
 * Applying a scan's conditions to the rows in hand, at the least cost.
 *
 * A container is first judged whole.  Ranges of integers and of dictionary codes are then tested
 * on the packed data, into a bitmap.  The other conditions run one after another on the list of
 * rows that remain, each decoding only its own columns: those that cannot fail in the order of
 * their measured worth, and the rest in the order given.
 */
#ifndef TD_EXEC_SCAN_SIFTER_H
#define TD_EXEC_SCAN_SIFTER_H

#include "src/exec/scan/input.h"
#include "src/exec/sort/cutoff.h"

typedef struct TdSifter TdSifter;

/* The quals are over the input's columns.  Rows that join filters drop are counted in stats. */
extern TdSifter *td_sifter_create(TdInput *input, List *quals, TdScanStats *stats);

/* Adds a join filter: the words that `key` makes of the expression must pass the sieve. */
extern void td_sifter_add_sieve(TdSifter *sifter, Expr *expr, const TdSieve *sieve, TdKeyOps *key);

/* Drops rows that cannot be in the top-N that the scan feeds. */
extern void td_sifter_add_cutoff(TdSifter *sifter, const TdCutoff *cutoff);

/* Readies the sifter for the input's open container.  False if none of its rows can pass. */
extern bool td_sifter_open_container(TdSifter *sifter);

/* Readies it for tuples. */
extern void td_sifter_open_tuples(TdSifter *sifter);

/* Whether every row in hand passes. */
extern bool td_sifter_passes_all(const TdSifter *sifter);

/*
 * Lists those of the rows from `first`, a multiple of 64, whose bits are set and that pass; returns
 * how many.  Changes the bits.  `rows` needs room for count + 8.
 */
extern int td_sifter_run(TdSifter *sifter, uint32 first, uint32 count, uint64 *bits, TdRow *rows);

/* An ascending list of rows, as a range if it is one. */
static inline TdRows
td_sifter_rows(const TdRow *rows, int count)
{
	if (rows[count - 1] - rows[0] == count - 1)
		return td_rows_range(rows[0], count);
	return td_rows_selected(0, rows, count);
}

#endif
