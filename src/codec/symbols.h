/*
 * Compression of short strings, one by one, with a table of up to 255 symbols of 1 to 8 bytes.
 * The method is that of "FSST: Fast Random Access String Compression" (Boncz, Neumann and Leis).
 */
#ifndef TD_CODEC_SYMBOLS_H
#define TD_CODEC_SYMBOLS_H

#include "src/codec/bytes.h"
#include "src/codec/word.h"

/* This code is followed by a byte that stands for itself. */
#define TD_SYMBOL_ESCAPE 255
#define TD_SYMBOL_MAX_SIZE 8

/* On disk.  Unused codes have no bytes. */
typedef struct TdSymbolTable
{
	uint8 bytes[256][TD_SYMBOL_MAX_SIZE];
	uint8 sizes[256];
} TdSymbolTable;

StaticAssertDecl(sizeof(TdSymbolTable) == 2304, "the symbol table is a disk format");

typedef struct TdSymbolEncoder TdSymbolEncoder;

/* Learns a table from a sample of the strings.  The result is one allocation. */
extern TdSymbolEncoder *td_symbols_train(const TdBytes *strings, uint32 count, uint64 total_size);
extern const TdSymbolTable *td_symbols_table(const TdSymbolEncoder *encoder);

/* Needs room for twice the string's size.  Returns how much it has used. */
extern uint32 td_symbols_compress(const TdSymbolEncoder *encoder, TdBytes string, uint8 *out);

extern void td_symbols_read(TdSymbolTable *table, TdSlice *input);

/*
 * Needs a readable byte after the codes, and room for TD_SYMBOL_MAX_SIZE bytes a code.  Returns
 * the size of the string.
 */
static inline uint32
td_symbols_expand(const TdSymbolTable *table, const uint8 *codes, uint32 count, uint8 *out)
{
	uint32 size = 0;

	for (uint32 i = 0; i < count; i++)
	{
		uint8 code = codes[i];

		if (unlikely(code == TD_SYMBOL_ESCAPE))
			out[size++] = codes[++i];
		else
		{
			memcpy(out + size, table->bytes[code], TD_SYMBOL_MAX_SIZE);
			size += table->sizes[code];
		}
	}
	return size;
}

#endif
