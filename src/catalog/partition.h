/*
 * Row partitioning: the levels of PARTITION BY, and the partition of a row.
 *
 * Users see external numbers (PARTITION), which shift when ranges are added or dropped.  Storage
 * sorts by and records internal numbers, which stay put.  An internal number is at least 1 in a
 * partitioned table and 0 in any other.
 */
#ifndef TD_CATALOG_PARTITION_H
#define TD_CATALOG_PARTITION_H

#include "access/tupdesc.h"
#include "nodes/primnodes.h"

#include "src/catalog/ranges.h"
#include "src/catalog/table.h"

#define TD_MAX_LEVELS 62
#define TD_NARROW_PARTITIONS 65535

typedef enum TdLevelKind
{
	TD_LEVEL_RANGE,
	TD_LEVEL_CASE,
	TD_LEVEL_EXPRESSION,
	TD_LEVEL_COLUMN /* every row is in its partition 1 */
} TdLevelKind;

/* Expressions read the table as range table entry 1. */
typedef struct TdLevel
{
	TdLevelKind kind;
	int64 defined;	/* partitions, NO RANGE and UNKNOWN included */
	int64 maximum;	/* defined + ADD */
	int64 add;		/* ADD as stated, or -1 */
	int64 ordinary; /* partitions before NO RANGE and UNKNOWN */
	TdOverflow overflow;
	int64 stride;	  /* the product of the later levels' maxima */
	int64 rotation;	  /* internal position of the first range */
	Expr *number;	  /* the external number, as stored */
	Expr *source;	  /* the same before CURRENT_DATE was resolved, or NULL */
	Expr *folded;	  /* number, as the planner simplifies it */
	Expr *test;		  /* RANGE_N: its test value, simplified */
	TdRanges *ranges; /* RANGE_N */
	List *conditions; /* CASE_N: simplified */
} TdLevel;

struct TdPartitioning
{
	int nlevels; /* a COLUMN level included */
	TdLevel *levels;
	int64 defined; /* combined row partitions */
	int64 maximum; /* the highest combined number */
	bool wide;	   /* 8-byte numbers: PARTITION is BIGINT */
};

typedef struct TdPartitioner TdPartitioner;

/*
 * Prepares to place rows, in the current memory context, which frees it.  Returns NULL for a table
 * without row partitioning.  Works in parallel workers.
 */
extern TdPartitioner *td_partition_begin(const TdTable *table, TupleDesc desc);

/*
 * The internal partition number of a row, whose arrays are indexed by attribute number - 1; only
 * placement_columns are read.  Raises error 5728 if it fits none.  Returns 0 for a NULL
 * partitioner.  Leaks nothing.
 */
extern int64 td_partition_of_row(TdPartitioner *partitioner, const Datum *values,
								 const bool *nulls);

/* The same, but -1 in place of the error. */
extern int64 td_partition_try_row(TdPartitioner *partitioner, const Datum *values,
								  const bool *nulls);

/* The external number of an internal one. */
extern int64 td_partition_external(const TdTable *table, int64 internal);

/* A level's part, from 0, of the internal number of its partition number; and the reverse. */
extern int64 td_partition_digit(const TdLevel *level, int64 number);
extern int64 td_partition_number(const TdLevel *level, int64 digit);

/* Interprets a row_level or column_level marker. */
extern TdLevel td_partition_read_level(const FuncExpr *marker);

/* Combines levels; returns NULL if none of them partitions rows. */
extern TdPartitioning *td_partition_combine(TdLevel *levels, int nlevels);

/* PARTITION (level 0) or PARTITION#Ln as a simplified bigint expression of range table entry 1. */
extern Expr *td_partition_expression(const TdTable *table, int level);

/* A copy of one of the expressions above that reads the same relation as the given Var. */
extern Expr *td_partition_rebind(const Expr *expression, const Var *like);

#endif
