/*
 * What is known about which node a row is on, and how that carries through expressions.
 */
#ifndef TD_PLANNER_DISTRIBUTE_HASHING_H
#define TD_PLANNER_DISTRIBUTE_HASHING_H

#include "nodes/primnodes.h"

#include "src/catalog/layout.h"

/* A layout with the servers of its slices.  Routes are compared by address. */
typedef struct TdRoute
{
	const TdLayout *layout;
	uint8 servers[TD_MAX_NODES + 1]; /* by slice number */
} TdRoute;

typedef struct TdHashing
{
	/*
	 * Each row is where the route sends the row hash of one column from each term.  A term is a
	 * Bitmapset of columns that hash alike in every row.  NULL and NIL if no such thing is known.
	 */
	const TdRoute *route;
	List *terms;

	Bitmapset *tids; /* columns with a TID, never NULL, of a slice that the row's node serves */
} TdHashing;

/* Whether values that the operator finds equal have one row hash, when they come from `expr`. */
extern bool td_hashing_follows(Expr *expr, Oid equality, Oid collation);

/* Whether equal values from the two expressions have one row hash. */
extern bool td_hashing_agrees(Expr *first, Expr *second);

/* The column that always has the row hash of the expression, or 0. */
extern int td_hashing_column(Expr *expr);

/* By the row hash of the columns, which are integers. */
extern TdHashing td_hashing_by(const TdRoute *route, const List *columns);

/* For new columns that hash as the old `sources` do: integers, which are 0 if none does. */
extern TdHashing td_hashing_carry(const TdHashing *hashing, const List *sources);

/* What holds for the rows of both. */
extern TdHashing td_hashing_common(const TdHashing *first, const TdHashing *second);

/* Whether rows that hash alike in all of the columns, which may hold zeros, are on one node. */
extern bool td_hashing_gathers(const TdHashing *hashing, const List *columns);

/* For each term, the index of a different one of the columns that is in it; or else NIL. */
extern List *td_hashing_match(const TdHashing *hashing, const List *columns);

#endif
