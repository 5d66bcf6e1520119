/*
 * Vectors and batches: the values of one column, and of several, for up to TD_BATCH_ROWS rows.
 *
 * A batch is always dense: every row of it is live.  A filter yields a list of row numbers, and
 * td_batch_take() makes a new dense batch of them.  Vectors are immutable and freely shared; they
 * may point into their inputs, so one is valid until any arena that it came through is reset.
 */
#ifndef TD_VECTOR_VECTOR_H
#define TD_VECTOR_VECTOR_H

#include "src/vector/arena.h"
#include "src/vector/text.h"

#define TD_BATCH_ROWS 1024
#define TD_DECIMAL_SCALE_LIMIT 18

typedef uint16 TdRow; /* a row of a batch, or an entry of a dictionary */

typedef enum TdKind
{
	TD_KIND_BOOL,	 /* bools */
	TD_KIND_INT,	 /* ints: byteint, int2, int4, int8, oid, date, time, timestamp[tz] */
	TD_KIND_DECIMAL, /* ints: numeric, times 10^scale */
	TD_KIND_FLOAT,	 /* floats: float8, and float4 widened */
	TD_KIND_TEXT,	 /* texts: text, varchar, char(n) with its padding, NOT CASESPECIFIC, bytea */
	TD_KIND_DATUM	 /* datums: anything else, never toasted; varlena headers may be short */
} TdKind;

/*
 * An SQL type as the engine sees it.  Every vector of the type has this kind, with one exception:
 * a vector of numerics is TD_KIND_DECIMAL when its values allow and TD_KIND_DATUM when they do not
 * (NaN, infinity, more than 18 digits), and both that and its scale may change with each batch.
 */
typedef struct TdType
{
	Oid oid; /* never a domain */
	int32 typmod;
	TdKind kind;
	int16 length;
	bool by_value;
	int8 scale;		 /* of a numeric declared with at most 18 digits; otherwise -1 */
	uint8 cell_size; /* 8 or 16: see cell.h */
} TdType;

typedef enum TdForm
{
	TD_FORM_FLAT,	   /* row i is value i */
	TD_FORM_CONSTANT,  /* every row is value 0 */
	TD_FORM_DICTIONARY /* row i is value codes[i] */
} TdForm;

typedef struct TdVector
{
	TdKind kind;
	TdForm form;
	int count; /* rows */

	/*
	 * One flag per row in every form, or NULL when no row is null.  The value of a null row is
	 * arbitrary and may lie outside min and max; a text may be read, a datum may not.
	 */
	const bool *nulls;
	union
	{
		const void *values;
		const bool *bools;
		const int64 *ints;
		const double *floats;
		const TdText *texts;
		const Datum *datums;
	};

	/* TD_KIND_INT and TD_KIND_DECIMAL: no value lies outside these.  They need not be tight. */
	int64 min;
	int64 max;

	/*
	 * TD_KIND_DECIMAL.  Every value prints with `scale` digits after the point, unless dscales,
	 * which is indexed like the values, gives it fewer (as in CASE ... THEN price ELSE 0 END).
	 */
	int scale;
	const uint8 *dscales;

	/* TD_KIND_TEXT: TD_ARENA_SLACK bytes can be read after every string, inline or not. */
	bool padded;

	/*
	 * TD_FORM_DICTIONARY.  Null rows have the code of an entry that entry_nulls flags.  Entries
	 * need not be distinct, and one that no row has used yet may be unset.  In one process, vectors
	 * with the same dictionary_id agree on what each code means, so work on an entry can be cached.
	 */
	const TdRow *codes;
	const bool *entry_nulls;
	int entries; /* at most 65536 */
	uint64 dictionary_id;
} TdVector;

typedef struct TdBatch
{
	int count; /* rows; a batch may have no columns */
	int width;
	const TdVector **columns;
} TdBatch;

/* Looks through domains.  Reads the catalogs. */
extern void td_type_init(TdType *type, Oid oid, int32 typmod);

/* Where row's value is in vector->values. */
static inline int
td_vector_index(const TdVector *vector, int row)
{
	if (vector->form == TD_FORM_FLAT)
		return row;
	return vector->form == TD_FORM_CONSTANT ? 0 : vector->codes[row];
}

static inline bool
td_vector_is_null(const TdVector *vector, int row)
{
	return vector->nulls != NULL && vector->nulls[row];
}

static inline Size
td_kind_size(TdKind kind)
{
	return kind == TD_KIND_BOOL ? sizeof(bool) : kind == TD_KIND_TEXT ? sizeof(TdText) : 8;
}

/* How many digits of a TD_KIND_DECIMAL value print after the point. */
static inline int
td_vector_dscale(const TdVector *vector, int index)
{
	return vector->dscales != NULL ? vector->dscales[index] : vector->scale;
}

/* A flat vector over the caller's values, with no nulls, scale 0 and the widest bounds. */
extern TdVector *td_vector_wrap(TdKind kind, const void *values, int count, TdArena *arena);

/* Constant vectors.  A by-reference value is referred to, not copied. */
extern const TdVector *td_vector_constant(const TdType *type, Datum value, bool is_null, int count,
										  TdArena *arena);
extern const TdVector *td_vector_null(const TdType *type, int count, TdArena *arena);

/* A copy of the struct alone, to be changed. */
extern TdVector *td_vector_copy(const TdVector *vector, TdArena *arena);

/* A constant vector of the first row. */
extern const TdVector *td_vector_repeat(const TdVector *vector, int count, TdArena *arena);

/* The same rows in flat form; the vector itself when it is flat already. */
extern const TdVector *td_vector_flatten(const TdVector *vector, TdArena *arena);

/* The same strings, flat and padded. */
extern const TdVector *td_vector_pad(const TdVector *vector, TdArena *arena);

/* The same rows with the tightest min and max; min > max when every row is null. */
extern const TdVector *td_vector_measure(const TdVector *vector, TdArena *arena);

/* The given rows, in any order and with repeats.  Constants and dictionaries keep their form. */
extern const TdVector *td_vector_take(const TdVector *vector, const TdRow *rows, int count,
									  TdArena *arena);

/* The same rows, null also where `nulls` says so. */
extern const TdVector *td_vector_add_nulls(const TdVector *vector, const bool *nulls,
										   TdArena *arena);

/* A dictionary_id that this process has not used. */
extern uint64 td_vector_new_dictionary_id(void);

/*
 * From and to Datums.  `nulls` may be NULL.  Toasted values are expanded into the arena; others are
 * referred to, and the two arrays may be too.  A null row's Datum comes back as 0.
 */
extern const TdVector *td_vector_from_datums(const TdType *type, const Datum *datums,
											 const bool *nulls, int count, TdArena *arena);
extern const Datum *td_vector_to_datums(const TdType *type, const TdVector *vector, TdArena *arena);

/* One row, which must not be null.  Allocates in CurrentMemoryContext if it has to. */
extern Datum td_vector_datum(const TdType *type, const TdVector *vector, int row);

/*
 * Interleaves vectors of one type: row i of parts[p] becomes row rows[p][i] of the result.  Every
 * row of the result must come from exactly one part.
 */
extern const TdVector *td_vector_merge(const TdType *type, const TdVector *const *parts,
									   const TdRow *const *rows, int part_count, int count,
									   TdArena *arena);

/*
 * The rows of `yes` where the flag is set and of `no` elsewhere, for integers, numerics and floats.
 * NULL for numerics that have no scaled form in common.
 */
extern const TdVector *td_vector_blend(const bool *flags, const TdVector *yes, const TdVector *no,
									   TdArena *arena);

/* A batch whose columns the caller fills in. */
extern TdBatch *td_batch_create(int width, int count, TdArena *arena);

/* td_vector_take() of each column.  Columns that are NULL pointers stay so. */
extern TdBatch *td_batch_take(const TdBatch *batch, const TdRow *rows, int count, TdArena *arena);

/*
 * Lists the positions whose flag is set, ascending, and returns how many.  `rows` needs room for
 * count + 8.
 */
extern int td_rows_from_flags(const bool *flags, int count, TdRow *rows);

/* The same for a bitmap, whose lowest bit stands for position `first`. */
extern int td_rows_from_bits(const uint64 *bits, int words, int first, TdRow *rows);

/* Elements of an array whose elements have 1, 2, 8 or 16 bytes. */
extern void *td_values_take(const void *restrict values, Size size, const TdRow *restrict rows,
							int count, TdArena *arena);

/* NULL stands for all false, in the arguments and in the result. */
extern const bool *td_flags_or(const bool *a, const bool *b, int count, TdArena *arena);

extern const bool *td_flags_and(const bool *a, const bool *b, int count, TdArena *arena);
extern const bool *td_flags_not(const bool *flags, int count, TdArena *arena);
extern int td_flags_count(const bool *flags, int count);

/* TD_BATCH_ROWS times true, and false. */
extern const bool *const td_all_true;
extern const bool td_all_false[TD_BATCH_ROWS];

#endif
