/*
 * Frame of reference: integers as bit-packed multiples of a common step above their minimum.
 * Every other encoding keeps its numbers in this one.  A constant takes no bits at all.
 */
#ifndef TD_CODEC_PACKED_H
#define TD_CODEC_PACKED_H

#include "src/codec/bitpack.h"

typedef struct TdPacked
{
	TdFrame frame;
	TdSlice bits;
} TdPacked;

extern void td_packed_bounds(const int64 *values, uint32 count, int64 *min, int64 *max);

/* The narrowest frame that holds the values. */
extern TdFrame td_packed_frame(const int64 *values, uint32 count);
extern Size td_packed_size(int width, uint32 count);
extern void td_packed_write(StringInfo out, const TdFrame *frame, const int64 *values,
							uint32 count);

/* Both steps at once. */
extern void td_packed_encode(StringInfo out, const int64 *values, uint32 count);

extern void td_packed_open(TdPacked *packed, TdSlice *input, uint32 count);
extern int64 td_packed_get(const TdPacked *packed, uint32 row);

/* Decodes into integers of 1, 2, 4 or 8 bytes, dropping the high bits. */
extern void td_packed_decode(const TdPacked *packed, TdRows rows, int size, void *out);

/* Sets bit i of out (bit i % 8 of byte i / 8) to whether row first + i is in [low, high]. */
extern void td_packed_between(const TdPacked *packed, uint32 first, uint32 count, int64 low,
							  int64 high, uint8 *out);

#endif
