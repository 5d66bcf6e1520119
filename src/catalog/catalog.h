/*
 * Entry points of the catalog module.
 */
#ifndef TD_CATALOG_CATALOG_H
#define TD_CATALOG_CATALOG_H

/* Registers hooks and settings; called once, when the server preloads the library. */
extern void td_catalog_init(void);

#endif
