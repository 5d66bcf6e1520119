/*
 * Matching batches of left rows against a join table, and forming the join's output.
 */
#ifndef TD_EXEC_JOIN_MATCH_H
#define TD_EXEC_JOIN_MATCH_H

#include "src/exec/join/table.h"

typedef struct TdMatcher TdMatcher;

/* A batch of left rows, which stays valid until td_match_next() returns NULL. */
typedef struct TdLeftRows
{
	const TdBatch *batch; /* only the columns that the join uses need be there */
	const TdCells *keys;
	const uint64 *hashes; /* may be NULL for a direct table */

	/*
	 * When the right rows come in several tables: which left rows have found a match so far, and
	 * whether more tables follow.  Otherwise NULL and false.
	 */
	bool *matched;
	bool more_tables;
} TdLeftRows;

extern TdMatcher *td_match_create(const TdJoinShape *shape, List *residual);

extern void td_match_begin(TdMatcher *matcher, const TdJoinTable *table, const TdLeftRows *left);

/* The next output for those left rows, valid until the next call, or NULL. */
extern const TdBatch *td_match_next(TdMatcher *matcher);

/* What a join that marks right rows gives for consecutive ones, after all left rows. */
extern const TdBatch *td_match_right_rows(TdMatcher *matcher, char *rows, int count);

#endif
