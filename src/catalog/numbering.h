/*
 * What is settled when a partitioning is defined: its constants, and how many numbers each level
 * gets.  These functions change the markers that they are given.
 */
#ifndef TD_CATALOG_NUMBERING_H
#define TD_CATALOG_NUMBERING_H

#include "nodes/primnodes.h"
#include "utils/relcache.h"

/* Sets a row level's number from its source, which it keeps only if that reads the clock. */
extern void td_numbering_resolve(Relation rel, FuncExpr *marker);

/*
 * Replaces whatever depends on the session or the time by constants, and checks that the rest
 * always gives a row the same number.
 */
extern Expr *td_numbering_freeze(Relation rel, Expr *number);

/* The same for each row level of a definition that was parsed again, which can leave casts. */
extern void td_numbering_refreeze(Relation rel, List *markers);

/* Gives every level among the markers its maximum, by Teradata's rules, and no rotation. */
extern void td_numbering_assign(Relation rel, List *markers);

/* Gives back the cast of a timestamptz to date, if it was frozen in the session's time zone. */
extern Expr *td_numbering_thaw(Expr *expression);

#endif
