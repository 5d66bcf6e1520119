/*
 * Each decoder as a function of arbitrary bytes, for the fuzzer and for the test of damage.
 */
#ifndef TD_TEST_DECODERS_H
#define TD_TEST_DECODERS_H

#include "lib/stringinfo.h"

#include "src/codec/source.h"

typedef struct Decoder
{
	const char *name;
	void (*encode_sample)(StringInfo out, uint32 rows);
	void (*read_all)(TdSlice input, uint32 rows);
} Decoder;

/* Ends with a NULL name. */
extern const Decoder decoders[];

/* Appends a valid input, which starts with its row count and its page size. */
extern void decoder_make_input(const Decoder *decoder, StringInfo out);

/* Reads all that the input holds, in every way.  Returns false if that raised an error. */
extern bool decoder_run(const Decoder *decoder, const uint8 *input, Size size);

#endif
