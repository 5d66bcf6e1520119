/*
 * Maps: the names that users know layouts by, and the AMPs that those show.
 *
 * A node has 16 AMPs whatever its machine, so HASHAMP answers alike on a standby or after a
 * restore; workers claim containers, not AMPs.
 */
#ifndef TD_CATALOG_MAP_H
#define TD_CATALOG_MAP_H

#include "utils/relcache.h"

#include "src/catalog/layout.h"

/* The first map.  It is local until nodes are added, and stays so if a table uses it by then. */
#define TD_FIRST_MAP "td_map1"

/* The PE's own storage, on any system. */
#define TD_LOCAL_MAP "td_localmap"

typedef struct TdMap
{
	char *name;
	int number;				/* the N of td_mapN, or 0 */
	const TdLayout *layout; /* NULL for a local map, whose tables lie on the PE */

	/* Of a sparse map, which has its parent's layout until it is colocated. */
	const struct TdMap *parent; /* NULL for a contiguous one */
	Oid domain;
	int amps;
	int first_turn;
} TdMap;

/*
 * The map of that name, in any case; raises an error if there is none.  Maps are cached,
 * read-only, and valid until the transaction ends.
 */
extern const TdMap *td_map_lookup(const char *name);

/* The same, but NULL if there is none. */
extern const TdMap *td_map_find(const char *name);
extern const TdMap *td_map_find_contiguous(const char *name);
extern const TdMap *td_map_find_sparse(const char *name);

/*
 * A sparse map with the AMPs that a colocation name chooses; any other as it is.  The first leaves
 * its layout unstored.  The second stores it, and takes NULL for the table's default name.
 */
extern const TdMap *td_map_colocate(const TdMap *map, const char *colocation);
extern const TdMap *td_map_for_table(const TdMap *map, Relation rel, const char *colocation);
extern int td_map_first_turn(const TdMap *map, const char *colocation);
extern char *td_map_default_colocation(Relation rel);

/* The place of a bucket's AMP among those of a sparse map, and a place's AMP in the parent. */
extern int td_map_sparse_place(int amps, int32 bucket);
extern int td_map_sparse_amp(const TdMap *map, int place);

/* Whether the node is in some contiguous map, but has been left out of the newest. */
extern bool td_map_is_drained(int node);

/* The map of new tables: that of tdext.default_map, or else the newest contiguous one. */
extern const TdMap *td_map_default(void);

/* The map that tables on the PE are said to have. */
extern const TdMap *td_map_local(void);

/* The contiguous TdMaps, oldest first. */
extern List *td_map_list(void);

/*
 * Locks until the transaction ends.  Take the first before choosing the map of a table, so that no
 * node of it is dropped meanwhile, and the second before changing nodes or maps.
 */
extern void td_map_lock_for_use(void);
extern void td_map_lock_for_change(void);

/* Adds or replaces a contiguous map; removes one. */
extern void td_map_store(int number, const TdLayout *layout);
extern void td_map_remove(int number);

/* Defines the setting; part of td_catalog_init(). */
extern void td_map_init(void);

/* AMPs count from 0, node by node.  A NULL layout stands for one instance. */
extern int td_map_amp_count(const TdLayout *layout);
extern int td_map_amp(const TdLayout *layout, int32 bucket);
extern int td_map_fallback_amp(const TdLayout *layout, int amp);

#endif
