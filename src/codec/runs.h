/*
 * Run-length encoding of integers, with an index for random access.
 */
#ifndef TD_CODEC_RUNS_H
#define TD_CODEC_RUNS_H

#include "src/codec/packed.h"

typedef struct TdRuns
{
	uint32 rows;
	uint32 count;
	TdPacked index;	 /* the run that holds the first row of each block */
	TdPacked ends;	 /* the row after each run */
	TdPacked values; /* of each run */
} TdRuns;

extern uint32 td_runs_count(const int64 *values, uint32 rows);
extern Size td_runs_size(uint32 runs, int value_width, uint32 rows);
extern void td_runs_encode(StringInfo out, const int64 *values, uint32 rows);

extern void td_runs_open(TdRuns *runs, TdSlice *input, uint32 rows);

/* As td_packed_decode(). */
extern void td_runs_decode(const TdRuns *runs, TdRows rows, int size, void *out);

#endif
