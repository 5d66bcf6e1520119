/*
 * How hard an encoder tries.  Decoders need not be told.
 */
#ifndef TD_CODEC_EFFORT_H
#define TD_CODEC_EFFORT_H

typedef enum TdEffort
{
	TD_EFFORT_AUTO, /* the best encoding with random access */
	TD_EFFORT_NONE, /* plain values */
	TD_EFFORT_ZSTD	/* whole bytes, which suit the zstd pass that follows */
} TdEffort;

#endif
