/*
 * The definition of a tdext table: its primary index, kind, partitioning and options.
 */
#ifndef TD_CATALOG_TABLE_H
#define TD_CATALOG_TABLE_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "src/base/rowhash.h"

/* The CHECK constraint that holds the definition.  It is always true, so writers may skip it. */
#define TD_DEFINITION_NAME "tdext_definition"

/*
 * A policy that restricts nothing, and that every journaled table has.  pg_dump puts policies after
 * a table's rows, so those are restored before they could be journaled.
 */
#define TD_JOURNAL_POLICY "tdext_journaled"

#define TD_MAX_INDEX_COLUMNS 64

typedef enum TdIndexKind
{
	TD_INDEX_NONE,	  /* NO PRIMARY INDEX: rows keep load order */
	TD_INDEX_PRIMARY, /* runs are sorted by (partition, row hash) and can be probed */
	TD_INDEX_AMP	  /* PRIMARY AMP: the hash picks the AMP only; rows keep load order */
} TdIndexKind;

typedef enum TdGroupFormat
{
	TD_GROUP_UNSTATED,
	TD_GROUP_COLUMN,
	TD_GROUP_ROW
} TdGroupFormat;

/* A column partition that the definition spells out or implies. */
typedef struct TdColumnGroup
{
	TdGroupFormat format;
	bool auto_compress;
	int ncolumns;
	AttrNumber *columns;
} TdColumnGroup;

typedef struct TdPartitioning TdPartitioning;

typedef struct TdTable
{
	Oid relid;
	char *name; /* for messages */

	TdIndexKind index_kind;
	bool unique;	  /* UNIQUE PRIMARY INDEX */
	char *index_name; /* or NULL */
	int nkeys;		  /* 0 without a primary index */
	AttrNumber keys[TD_MAX_INDEX_COLUMNS];
	TdHasher hashers[TD_MAX_INDEX_COLUMNS];

	bool multiset;
	bool fallback;
	char *map;		  /* the one that was asked for, or NULL; placement.h says where the rows are */
	char *colocation; /* on a sparse map; or NULL */
	bool zstd;		  /* compression = zstd: compress whole chunks, giving up random access */

	char *before_journal; /* "single", "dual" and so on; or NULL */
	char *after_journal;
	Oid journal;		/* the table that its images go to, or InvalidOid */
	int64 journal_key;	/* what it is known by there, also after a restore */
	bool writes_images; /* it has a journal, and TD_JOURNAL_POLICY */
	bool is_journal;

	TdPartitioning *partitioning; /* row partitioning (partition.h), or NULL */

	/* A column in no group is stored alone, in column format, compressed if auto_compress. */
	int column_level; /* the place of COLUMN in PARTITION BY, from 1; or 0 */
	bool auto_compress;
	int ngroups;
	TdColumnGroup *groups;

	Bitmapset *placement_columns; /* attribute numbers read by the row hash and the partitioning */
	TransactionId defined_by;	  /* the transaction that stored the definition */
	List *markers;				  /* the stored form (definition.h) */
	List *delta_indexes;		  /* of TdDeltaIndex; two while one is rebuilt concurrently */
} TdTable;

/*
 * The cached definition of a tdext relation that the caller has locked.  Never NULL; read-only;
 * valid until the transaction ends.  The transient relation of a rewrite gets the definition of
 * the table that it will replace.  Works in parallel workers.
 */
extern const TdTable *td_table_get(Relation rel);

/* Checks and interprets markers that need not be stored yet, in the current memory context. */
extern TdTable *td_table_build(Relation rel, List *markers);

/* Sets up the cache; part of td_catalog_init(). */
extern void td_table_init(void);

/* The row hash; 0 without a primary index.  The arrays are indexed by attribute number - 1. */
static inline uint32
td_table_row_hash(const TdTable *table, const Datum *values, const bool *nulls)
{
	uint64 sum = 0;

	for (int i = 0; i < table->nkeys; i++)
		if (!nulls[table->keys[i] - 1])
			sum += td_rowhash_datum(&table->hashers[i], values[table->keys[i] - 1]);
	return td_rowhash_finish(sum);
}

/* Must writers check for duplicate keys or rows? */
static inline bool
td_table_checks_duplicates(const TdTable *table)
{
	return table->unique || !table->multiset;
}

/*
 * Is this the index on the row hash of the delta?  It is a btree WHERE false, so core never adds
 * to it or plans with it; td_unique_row_written() fills it.  It must never hold a packed row.  A
 * build or validation scan must feed it every delta row in spite of its predicate.
 */
extern bool td_table_is_delta_index(Relation index);

#endif
