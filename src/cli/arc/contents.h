/*
 * The first section of an archive: its objects, and the SQL that makes them.
 */
#ifndef TD_CLI_ARC_CONTENTS_H
#define TD_CLI_ARC_CONTENTS_H

#include "src/cli/arc/file.h"
#include "src/cli/arc/objects.h"

/* These letters are in archives. */
typedef enum TdArchiveKind
{
	TD_ARCHIVE_DATA = 'D',
	TD_ARCHIVE_DICTIONARY = 'Y',
	TD_ARCHIVE_JOURNAL = 'J'
} TdArchiveKind;

/* So are these, in the order of a restore. */
typedef enum TdPhase
{
	TD_BEFORE_ROWS = 'b',
	TD_AFTER_ROWS = 'a',
	TD_GRANTS = 'g',
	TD_REFRESH = 'r'
} TdPhase;

/* The SQL that makes an object or one of its parts. */
typedef struct TdDefinition
{
	TdObject *object;
	TdPhase phase;
	const char *type; /* as pg_dump calls it: TABLE, INDEX, FK CONSTRAINT */
	const char *name;
	const char *sql;
	TdObject **needs;
	int need_count;
} TdDefinition;

typedef struct TdContents
{
	TdArchiveKind kind;
	const char *created;
	const char *encoding;
	TdObjects objects;
	TdDefinition *definitions; /* in an order that they can run in */
	int count;
} TdContents;

/* Marks as needed what the chosen objects need, apart from other tables and views. */
extern void td_contents_add_needs(TdContents *contents);

/* Writes all but the unchosen objects. */
extern void td_contents_write(const TdContents *contents, TdArchive *archive);

/* In the pool, with no object chosen. */
extern TdContents *td_contents_read(TdArchive *archive);

#endif
