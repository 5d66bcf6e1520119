/*
 * The table options of WITH (...) and ALTER TABLE ... SET (...) that are tdext's own.
 */
#ifndef TD_CATALOG_OPTIONS_H
#define TD_CATALOG_OPTIONS_H

#include "nodes/primnodes.h"
#include "utils/relcache.h"

/* Divides a list of DefElem: returns tdext's options, and leaves the others in *rest. */
extern List *td_options_split(const List *options, List **rest);

/*
 * Returns the markers that result from setting, or resetting, options on top of others.  The
 * result still needs td_table_build() to check it.
 */
extern List *td_options_apply(Relation rel, const List *markers, const List *options, bool reset);

/* A key of 0 is still to be chosen, by td_journal_settle(). */
extern FuncExpr *td_options_journal_marker(Oid journal, int64 key);

/* Is it map or colocate?  The second returns the markers that are of neither. */
extern bool td_options_is_about_map(const DefElem *element);
extern List *td_options_without_map(const List *markers);

#endif
