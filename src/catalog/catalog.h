/*
 * Whether the extension is installed, and which relations and functions are its own.
 * Answers are cached, and need a transaction.
 */
#ifndef TD_CATALOG_CATALOG_H
#define TD_CATALOG_CATALOG_H

#include "utils/rel.h"

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_catalog_init(void);

/* The table access method, or InvalidOid where the extension is absent. */
extern Oid td_catalog_am(void);

/* Is the extension wholly installed in this database?  False while its script runs. */
extern bool td_catalog_present(void);

/* Does this table or materialized view keep its rows in tdext storage? */
static inline bool
td_catalog_is_tdext(Relation rel)
{
	return rel->rd_rel->relam >= FirstNormalObjectId && rel->rd_rel->relam == td_catalog_am() &&
		   RELKIND_HAS_STORAGE(rel->rd_rel->relkind);
}

/* The same without opening or locking it; false if it does not exist. */
extern bool td_catalog_is_tdext_oid(Oid relid);

/* The function tdext.name that takes nargs arguments, which must exist. */
extern Oid td_catalog_function(const char *name, int nargs);

/* Is this one of the functions tdext.name? */
extern bool td_catalog_is_function(Oid function, const char *name);

#endif
