/*
 * The parts of an ARC statement that follow its verb: objects, then options.
 */
#ifndef TD_CLI_ARC_STATEMENT_H
#define TD_CLI_ARC_STATEMENT_H

#include "src/cli/words.h"

/* (database) or (database.object), as written. */
typedef struct TdArcName
{
	const char *database;
	const char *object; /* or NULL */
} TdArcName;

typedef struct TdArcItem
{
	TdArcName name;
	TdArcName source; /* in an archive: what FROM says, or else the name */
	bool has_source;
	bool with_descendants; /* ALL */
	TdArcName *excluded;   /* EXCLUDE TABLES; the database may be NULL */
	int excluded_count;
	const char *condition; /* PARTITIONS WHERE, or NULL */
	bool no_fallback;
	bool no_journal;
	TdArcName journal; /* WITH JOURNAL TABLE */
} TdArcItem;

/* EXCLUDE (first) [ALL | TO (last)] */
typedef struct TdArcExclusion
{
	const char *first;
	const char *last; /* or NULL */
	bool with_descendants;
} TdArcExclusion;

/* The kinds of option that a statement takes. */
enum
{
	TD_ARC_FILE = 1,
	TD_ARC_PARTITIONS = 2,
	TD_ARC_COPY = 4,
	TD_ARC_CHECKPOINT = 8,
	TD_ARC_ROLL = 16,
	TD_ARC_ANALYZE = 32
};

typedef struct TdArcStatement
{
	TdArcItem *items;
	int count;
	TdArcExclusion *exclusions;
	int exclusion_count;
	const char *file;
	const char *checkpoint; /* NAMED or TO */
	const char *event;
	bool with_save;
	bool access_lock;
	bool restored_journal;
	bool keeps_journal; /* NO DELETE */
	bool dry_run;
	bool is_long; /* DISPLAY LONG */
} TdArcStatement;

/* Reads to the end of the statement; in the pool. */
extern TdArcStatement *td_arc_parse(TdWords *words, int options);

#endif
