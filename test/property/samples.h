/*
 * Seeded random data of every shape that the encoders tell apart.
 *
 * The fixtures hold what sample_table() gave for their seeds, so its results must not change.
 */
#ifndef TD_TEST_SAMPLES_H
#define TD_TEST_SAMPLES_H

#include "src/store/container_encode.h"

/* One of each kind of type that storage tells apart. */
#define SAMPLE_COLUMNS 12

typedef struct SampleTable
{
	uint32 rows;
	TupleDesc desc;
	TdTableLayout *layout;
	TdRecord *records;
	Datum *values[SAMPLE_COLUMNS];
	bool *nulls[SAMPLE_COLUMNS];
} SampleTable;

extern void sample_seed(uint64 seed);
extern uint64 sample_word(void);
extern uint32 sample_below(uint32 limit);

/* From 1 to the limit, and often next to a power of two. */
extern uint32 sample_row_count(uint32 limit);
extern uint32 sample_page_size(void);

/* Any rows among the first `count`, as a range or as a selection. */
extern TdRows sample_rows(uint32 count);

/* Integers that fit `size` bytes. */
extern int64 *sample_integers(uint32 count, int size);
extern TdBytes *sample_strings(uint32 count);

extern TupleDesc sample_descriptor(void);
extern SampleTable *sample_table(uint32 rows);

#endif
