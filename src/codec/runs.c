/*
 * Run-length encoding of integers.  Decoding goes block by block: the index bounds the runs that
 * a block needs, however many the column has.
 */
#include "postgres.h"

#include "src/codec/runs.h"
#include "src/codec/simd.h"

#define BLOCK_ROWS 512

/* The runs that cover one block. */
typedef struct Block
{
	uint32 count;
	uint32 ends[BLOCK_ROWS + 1];
	int64 values[BLOCK_ROWS + 1];
} Block;

static uint32
block_count(uint32 rows)
{
	return (rows + BLOCK_ROWS - 1) / BLOCK_ROWS;
}

static TD_KERNEL uint32
count_changes(const int64 *values, uint32 rows)
{
	uint64 changes = 0;

	for (Size i = 1; i < rows; i++)
		changes += values[i] != values[i - 1];
	return (uint32) changes;
}

uint32
td_runs_count(const int64 *values, uint32 rows)
{
	return count_changes(values, rows) + 1;
}

Size
td_runs_size(uint32 runs, int value_width, uint32 rows)
{
	return sizeof(uint32) + td_packed_size(td_word_width(runs), block_count(rows)) +
		   td_packed_size(td_word_width(rows), runs) + td_packed_size(value_width, runs);
}

void
td_runs_encode(StringInfo out, const int64 *values, uint32 rows)
{
	int64 *index = palloc(sizeof(int64) * (block_count(rows) + (Size) 2 * rows));
	int64 *ends = index + block_count(rows);
	int64 *run_values = ends + rows;
	uint32 count = 0;

	for (uint32 row = 0; row < rows; row++)
	{
		if (row % BLOCK_ROWS == 0)
			index[row / BLOCK_ROWS] = count;
		ends[count] = row + 1;
		run_values[count] = values[row];
		count += row + 1 == rows || values[row + 1] != values[row];
	}
	appendBinaryStringInfo(out, (const char *) &count, sizeof(count));
	td_packed_encode(out, index, block_count(rows));
	td_packed_encode(out, ends, count);
	td_packed_encode(out, run_values, count);
	pfree(index);
}

void
td_runs_open(TdRuns *runs, TdSlice *input, uint32 rows)
{
	runs->rows = rows;
	td_slice_read(input, &runs->count, sizeof(runs->count));
	if (runs->count == 0 || runs->count > rows)
		td_source_corrupt(input->source, "the number of runs is invalid");
	td_packed_open(&runs->index, input, block_count(rows));
	td_packed_open(&runs->ends, input, runs->count);
	td_packed_open(&runs->values, input, runs->count);
}

/* The last run reaches the block's end, so a search for any of its rows stops in time. */
static void
read_block(const TdRuns *runs, uint32 number, Block *block)
{
	uint32 bounds[2] = {0, runs->count - 1};
	TdRows entries = td_rows_range(number, Min(block_count(runs->rows) - number, 2));

	td_packed_decode(&runs->index, entries, sizeof(uint32), bounds);
	if (bounds[0] > bounds[1] || bounds[1] >= runs->count || bounds[1] - bounds[0] > BLOCK_ROWS)
		td_source_corrupt(runs->index.bits.source, "the index of runs is invalid");
	block->count = bounds[1] - bounds[0] + 1;
	entries = td_rows_range(bounds[0], block->count);
	td_packed_decode(&runs->ends, entries, sizeof(uint32), block->ends);
	td_packed_decode(&runs->values, entries, sizeof(int64), block->values);
	if (block->ends[block->count - 1] < Min((number + 1) * BLOCK_ROWS, runs->rows))
		td_source_corrupt(runs->index.bits.source, "runs do not cover their rows");
}

static pg_attribute_always_inline void
decode_sized(const TdRuns *runs, TdRows rows, int size, void *out)
{
	Block block;

	for (uint32 i = 0; i < rows.count;)
	{
		uint32 number = td_rows_at(rows, i) / BLOCK_ROWS;
		uint32 block_end = (number + 1) * BLOCK_ROWS;

		read_block(runs, number, &block);
		for (uint32 run = 0; run < block.count; run++)
		{
			uint32 end = Min(block.ends[run], block_end);
			int64 value = block.values[run];

			if (rows.selection)
				for (; i < rows.count && rows.first + rows.selection[i] < end; i++)
					td_bitpack_put(out, size, i, value);
			else if (end > rows.first)
				for (end = Min(end - rows.first, rows.count); i < end; i++)
					td_bitpack_put(out, size, i, value);
		}
	}
}

static TD_KERNEL void
decode_runs(const TdRuns *runs, TdRows rows, int size, void *out)
{
	if (size == sizeof(int64))
		decode_sized(runs, rows, sizeof(int64), out);
	else if (size == sizeof(int32))
		decode_sized(runs, rows, sizeof(int32), out);
	else if (size == sizeof(int16))
		decode_sized(runs, rows, sizeof(int16), out);
	else
		decode_sized(runs, rows, sizeof(int8), out);
}

void
td_runs_decode(const TdRuns *runs, TdRows rows, int size, void *out)
{
	Assert(rows.count == 0 || td_rows_at(rows, rows.count - 1) < runs->rows);
	decode_runs(runs, rows, size, out);
}
