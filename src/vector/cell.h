/*
 * Cells: the form in which values are kept beyond a batch, in hash tables, spools and sorts.
 *
 * A cell's layout depends only on its TdType, so a keeper needs to know just two cases:
 *
 * cell_size 8: a word that stands alone.  Bools and ints are int64, floats double, by-value datums
 * Datum.  A numeric with type->scale >= 0 is an int64 at that scale, and TD_CELL_NAN for NaN.
 *
 * cell_size 16: a TdText.  When it is not inline, the keeper copies `length` bytes from `pointer`,
 * at any alignment, and points it at the copy before handing it back.  Besides strings this holds
 * by-reference datums and the other numerics, which are inline when they fit 18 digits.
 *
 * The cell of a null row is all zero; the keeper records nulls itself.
 */
#ifndef TD_VECTOR_CELL_H
#define TD_VECTOR_CELL_H

#include "src/base/decimal.h"
#include "src/vector/vector.h"

#define TD_CELL_NAN PG_INT64_MAX

/* The inline cell of a numeric: words[1] is its value, scaled by the dscale in bytes[0]. */
static inline TdText
td_cell_make_decimal(int64 value, int dscale)
{
	TdText cell = {.words = {0, (uint64) value}};

	cell.length = TD_TEXT_INLINE;
	cell.bytes[0] = (char) dscale;
	return cell;
}

static inline int
td_cell_dscale(const TdText *cell)
{
	return (uint8) cell->bytes[0];
}

/* A three-way comparison of two inline cells of numerics. */
static inline int
td_cell_compare_decimals(const TdText *a, const TdText *b)
{
	int128 left = (int128) (int64) a->words[1] * td_decimal_powers64[td_cell_dscale(b)];
	int128 right = (int128) (int64) b->words[1] * td_decimal_powers64[td_cell_dscale(a)];

	return (left > right) - (left < right);
}

/* An array of vector->count cells.  Often it is the vector's own array, at no cost. */
extern const void *td_cells_from_vector(const TdType *type, const TdVector *vector, TdArena *arena);

/*
 * A flat vector that may refer to `cells`, to the bytes they point at and to `nulls`, which may be
 * NULL.  The cells of null rows must be zero or valid.
 */
extern const TdVector *td_cells_to_vector(const TdType *type, const void *cells, const bool *nulls,
										  int count, TdArena *arena);

/* One value.  Both allocate in CurrentMemoryContext if they have to, and may refer to the input. */
extern Datum td_cell_to_datum(const TdType *type, const void *cell);
extern void td_cell_from_datum(const TdType *type, Datum value, void *cell);

#endif
