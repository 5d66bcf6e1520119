/*
 * Row images: the values of a row as a record (src/codec/record.h), with a field for each column.
 */
#ifndef TD_JOURNAL_SHAPE_H
#define TD_JOURNAL_SHAPE_H

#include "fmgr.h"

#include "src/store/column_field.h"

/* A row's columns, indexed by attribute number - 1. */
typedef struct TdValues
{
	Datum *values;
	bool *nulls;
} TdValues;

/*
 * The bytes of a plain type mean the same in any database, and can be checked.  Values of the other
 * types may hold OIDs or padding, so only their text lasts, and only their text can be compared.
 * These numbers are on disk.
 */
typedef enum TdImageForm
{
	TD_FORM_RAW = 0,
	TD_FORM_LASTING = 1 /* the other types as text; needs td_shape_fix_settings() */
} TdImageForm;

typedef struct TdShapeColumn
{
	bool dropped;
	Oid plain_type; /* TEXTOID for any string; InvalidOid if the type is not plain */
	TdStorageType storage;
	FmgrInfo output; /* if it is not plain */
} TdShapeColumn;

/* The columns of a table, as images need them. */
typedef struct TdShape
{
	TupleDesc desc;
	bool is_plain; /* so both forms are the same */
	int count;
	TdShapeColumn columns[FLEXIBLE_ARRAY_MEMBER];
} TdShape;

/* Both allocate in the current context.  The shape keeps a pointer to the descriptor. */
extern TdShape *td_shape_make(TupleDesc desc);
extern TdValues td_shape_values(const TdShape *shape);

/* Appends an image.  Lasting ones are equal only if their rows are, and may leak some memory. */
extern void td_shape_put_row(StringInfo out, const TdShape *shape, TdImageForm form, TdValues row);

/*
 * Gives the settings that the text of values depends on fixed values, and returns what to pass to
 * td_shape_restore_settings().  Abort restores them too.
 */
extern int td_shape_fix_settings(const TdShape *shape);
extern void td_shape_restore_settings(int level);

#endif
