/*
 * Teradata's character types, and BYTEINT.
 *
 *     VARCHAR NOT CASESPECIFIC   tdext.varchar_ci     VARCHAR CASESPECIFIC   tdext.varchar_cs
 *     CHAR NOT CASESPECIFIC      tdext.char_ci        CHAR CASESPECIFIC      tdext.char_cs
 *
 * All four are base types with the storage, input, output and typmod (length + VARHDRSZ) of
 * varchar or bpchar.  They have no collation, and convert to text and to each other without a
 * change of bytes, so CHAR keeps its padding.
 *
 * A comparison extends the shorter operand with blanks and compares bytes.  It folds both
 * operands to upper case first, unless one is CASESPECIFIC.  An operand of type text, varchar or
 * name takes the rule of the other.  The planner relabels such mixed operands, so that indexes,
 * joins and kernels meet only operators between two _ci or two _cs types.
 */
#ifndef TD_TYPES_STRINGS_H
#define TD_TYPES_STRINGS_H

typedef enum TdStringKind
{
	TD_STRING_NONE,
	TD_STRING_VARCHAR_CI,
	TD_STRING_CHAR_CI,
	TD_STRING_VARCHAR_CS,
	TD_STRING_CHAR_CS
} TdStringKind;

typedef enum TdStringOperator
{
	TD_STRING_EQ,
	TD_STRING_NE,
	TD_STRING_LT,
	TD_STRING_LE,
	TD_STRING_GT,
	TD_STRING_GE,
	TD_STRING_LIKE, /* core's pattern syntax, with \ as escape; trailing blanks count */
	TD_STRING_NOT_LIKE
} TdStringOperator;

static inline bool
td_string_kind_folds(TdStringKind kind)
{
	return kind == TD_STRING_VARCHAR_CI || kind == TD_STRING_CHAR_CI;
}

static inline bool
td_string_kind_pads(TdStringKind kind)
{
	return kind == TD_STRING_CHAR_CI || kind == TD_STRING_CHAR_CS;
}

/*
 * Look-ups by type.  They are cached, need a transaction, and find nothing in a database without
 * the extension.  None looks through a domain.
 */
extern TdStringKind td_string_kind(Oid type);
extern Oid td_string_type(TdStringKind kind);

/* The domain tdext.byteint: a smallint from -128 to 127. */
extern Oid td_byteint_type(void);

/* varchar, bpchar or their array type for one of the four or its array; else the type itself. */
extern Oid td_string_core_type(Oid type);

/* Whether the function is that of an operator of these types; if so, which, and if it folds. */
extern bool td_string_function_operator(Oid function, TdStringOperator *op, bool *fold);

extern void td_string_init(void);

#endif
