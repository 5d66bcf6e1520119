/*
 * The partition_by option: from its text to markers.
 */
#ifndef TD_CATALOG_CLAUSE_H
#define TD_CATALOG_CLAUSE_H

#include "nodes/primnodes.h"
#include "utils/relcache.h"

#include "src/catalog/words.h"

/* The level and group markers of a PARTITION BY clause. */
extern List *td_clause_parse(Relation rel, const char *text);

/*
 * Reads what follows BETWEEN in RANGE_N, and returns the raw arguments of tdext.range_n() from the
 * starts to the options.  Stops before a comma that ADD or DROP follows.
 */
extern List *td_clause_ranges(TdWords *words);

/* Analyzes a raw expression over a table's columns, as a CHECK constraint would. */
extern Expr *td_clause_analyze(Relation rel, Node *raw, Oid type);

/* The Var of a column, by name. */
extern Var *td_clause_column(Relation rel, const char *name);

#endif
