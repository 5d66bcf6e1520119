/*
 * A sequence of 1 to 65,536 byte strings with random access: plain, by symbol table or by zstd.
 */
#ifndef TD_CODEC_STRINGS_H
#define TD_CODEC_STRINGS_H

#include "src/codec/effort.h"
#include "src/codec/packed.h"
#include "src/codec/symbols.h"

/* These numbers are on disk. */
typedef enum TdStringEncoding
{
	TD_STRINGS_PLAIN = 1,
	TD_STRINGS_SYMBOLS = 2,
	TD_STRINGS_ZSTD = 3
} TdStringEncoding;

typedef struct TdStrings
{
	TdStringEncoding encoding;
	TdPacked sizes;	  /* as stored */
	TdPacked anchors; /* where every so many strings start */
	TdSlice data;
	TdSymbolTable *symbols;
} TdStrings;

/* Where decoded varlenas start: `skew` bytes past a multiple of `align`, which is 4 or 8. */
typedef struct TdStringPlacement
{
	uint32 align;
	uint32 skew;
} TdStringPlacement;

extern void td_strings_encode(StringInfo out, const TdBytes *strings, uint32 count,
							  TdEffort effort);

/* May allocate, then and later, in the context that is current now. */
extern void td_strings_open(TdStrings *strings, TdSlice *input, uint32 count);

/* Makes varlenas in the current context.  TD_SOURCE_SLACK readable bytes follow each. */
extern void td_strings_decode(const TdStrings *strings, TdRows rows, TdStringPlacement placement,
							  Datum *out);

extern const char *td_strings_encoding_name(const TdStrings *strings);

#endif
