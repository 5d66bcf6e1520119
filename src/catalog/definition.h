/*
 * The stored form of a table's definition: a list of markers, which are calls of functions that
 * never run, inside CHECK (true OR marker OR ...) NO INHERIT.  README.md says why.
 */
#ifndef TD_CATALOG_DEFINITION_H
#define TD_CATALOG_DEFINITION_H

#include "nodes/primnodes.h"
#include "utils/relcache.h"

/* Each is the function tdext.<name in lower case>, with these arguments. */
typedef enum TdMarkerKind
{
	TD_MARKER_PRIMARY_INDEX,		/* column, ... */
	TD_MARKER_UNIQUE_PRIMARY_INDEX, /* column, ... */
	TD_MARKER_PRIMARY_AMP,			/* column, ... */
	TD_MARKER_TABLE_OPTION,			/* name, value */
	TD_MARKER_ROW_LEVEL,			/* number, ADD or -1, maximum, rotation, source or NULL */
	TD_MARKER_COLUMN_LEVEL,			/* ALL BUT, ADD or -1, maximum, AUTO COMPRESS */
	TD_MARKER_COLUMN_GROUP,			/* ROW(column, ...), TdGroupFormat, AUTO COMPRESS */
	TD_MARKER_JOURNAL				/* the journal as a regclass, the key of the rows in it */
} TdMarkerKind;

/* Places of the arguments that are read by position. */
#define TD_LEVEL_ARG_NUMBER 0
#define TD_LEVEL_ARG_ALL_BUT 0
#define TD_LEVEL_ARG_ADD 1
#define TD_LEVEL_ARG_MAXIMUM 2
#define TD_LEVEL_ARG_ROTATION 3
#define TD_LEVEL_ARG_COMPRESS 3
#define TD_LEVEL_ARG_SOURCE 4
#define TD_GROUP_ARG_COLUMNS 0
#define TD_GROUP_ARG_FORMAT 1
#define TD_GROUP_ARG_COMPRESS 2

/* The markers of any table, whatever its access method; NIL if it has no definition. */
extern List *td_definition_read(Relation rel);

/* The transaction that stored them, or InvalidTransactionId. */
extern TransactionId td_definition_writer(Relation rel);

/*
 * Replaces the definition, unchecked, and makes that visible.  The caller holds
 * AccessExclusiveLock and sees to the rows.
 */
extern void td_definition_store(Relation rel, List *markers);

/*
 * The same under ShareUpdateExclusiveLock, for a change that nobody who is using the table needs to
 * know of.
 */
extern void td_definition_amend(Relation rel, List *markers);

/* True while td_definition_store() drops the old constraint. */
extern bool td_definition_replacing(void);

/* Raises the error for a definition that was written by hand and makes no sense. */
extern void td_definition_reject(const char *problem) __attribute__((noreturn));

/* The row_level and column_level markers, in order. */
extern List *td_definition_levels(const List *markers);

extern FuncExpr *td_marker_make(TdMarkerKind kind, List *arguments);
extern TdMarkerKind td_marker_kind(const FuncExpr *marker);

/* Constant arguments of type bigint, boolean or regclass, and of type text. */
extern int64 td_marker_integer(const FuncExpr *marker, int place);
extern char *td_marker_text(const FuncExpr *marker, int place);
extern void td_marker_set_integer(FuncExpr *marker, int place, int64 value);

extern Const *td_constant_integer(int64 value);
extern Const *td_constant_text(const char *value);

#endif
