/*
 * A string handed to an encoder.
 */
#ifndef TD_CODEC_BYTES_H
#define TD_CODEC_BYTES_H

/* Encoders load whole words: 8 readable bytes must follow the data, even of an empty string. */
typedef struct TdBytes
{
	const uint8 *data;
	uint32 size;
} TdBytes;

#endif
