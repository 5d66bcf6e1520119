/*
 * Estimates of rows and costs.  A unit of cost is about a nanosecond of one core.
 */
#ifndef TD_PLANNER_ESTIMATE_H
#define TD_PLANNER_ESTIMATE_H

#include "src/planner/tree.h"

/* The values that an expression takes, before any condition but those on that very column. */
typedef struct TdDomain
{
	double distinct; /* 0 if unknown */
	double low;		 /* the range of an integer or date; low > high if unknown */
	double high;
	double top_share; /* of the rows that have the commonest value; 0 if unknown */
} TdDomain;

/* The shares of the rows that have the commonest value, and that have NULL; 0 if unknown. */
typedef struct TdSkew
{
	double top;
	double nulls;
} TdSkew;

/* What one row of a join's left side finds on the right. */
typedef struct TdMatch
{
	double rows;
	double chance; /* of finding any */
} TdMatch;

/* statistics.c */
extern void td_statistics_init(void);
extern RelOptInfo *td_statistics_table(TdOrigin *origin);
extern double td_statistics_rows(TdOrigin *origin);
extern TdDomain td_statistics_domain(const TdTreeColumn *column);

/* Of a column of a tdext table with that many rows. */
extern TdSkew td_statistics_skew(Oid relid, AttrNumber attno, double rows);

/* The quals are over the table's attributes, with varno 1. */
extern double td_statistics_selectivity(TdOrigin *origin, List *quals);

/* estimate.c */
extern TdDomain td_estimate_domain(const TdPlanning *planning, Expr *expr);
extern double td_estimate_selectivity(const TdPlanning *planning, List *quals);

/* Over how many values the sides of an equality are spread; 0 if unknown. */
extern double td_estimate_common_values(const TdDomain *domains, int count);

/* `right` has been estimated. */
extern TdMatch td_estimate_match(const TdPlanning *planning, List *quals, const TdRel *right);
extern double td_estimate_rows_per_left_row(TdJoinKind kind, TdMatch match);

/* The rows of the table that a column comes from, if that is known; else 0. */
extern double td_estimate_table_rows(const TdPlanning *planning, Expr *expr);

/* `expr` over the attributes of the one table that it reads, which is put in *origin; or NULL. */
extern Node *td_estimate_in_table_terms(const TdPlanning *planning, Node *expr, TdOrigin **origin);

/* How many times longer it takes to find a row in a hash table of this size than in a tiny one. */
extern double td_estimate_cache_misses(double rows);

/* Sets rows and costs of any node but a join, from those of its inputs. */
extern void td_estimate(TdPlanning *planning, TdRel *rel);

#endif
