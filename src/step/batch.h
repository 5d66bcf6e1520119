/*
 * The wire format of batches: column by column, in binary.  README.md describes it.
 *
 * Both sides know the types, which must be portable; a batch does not name them.  Rows of Datums
 * become a batch through td_vector_from_datums(), and come back through td_vector_to_datums().
 */
#ifndef TD_STEP_BATCH_H
#define TD_STEP_BATCH_H

#include "lib/stringinfo.h"

#include "src/vector/vector.h"

typedef struct TdBatchFormat TdBatchFormat;

/* In the current memory context.  The types are copied. */
extern TdBatchFormat *td_batch_format(const TdType *types, int width);

/* The rows of a batch from `first` on, or as many of them as make a few megabytes: at least one. */
extern const TdBatch *td_batch_piece(const TdBatchFormat *format, const TdBatch *batch, int first,
									 TdArena *arena);

/* Appends a batch that has a row.  Leaves garbage in the arena. */
extern void td_batch_put(StringInfo message, TdBatchFormat *format, const TdBatch *batch,
						 TdArena *arena);

/*
 * Reads one at the message's cursor; a malformed one is an error.  It lies in the arena, and may
 * refer to the message.
 */
extern const TdBatch *td_batch_get(StringInfo message, TdBatchFormat *format, TdArena *arena);

#endif
