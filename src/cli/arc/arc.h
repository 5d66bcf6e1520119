/*
 * ARC's statements.  They run in PostgreSQL's dialect with an empty search path, and fail with
 * their transaction open.
 */
#ifndef TD_CLI_ARC_ARC_H
#define TD_CLI_ARC_ARC_H

#include "src/cli/arc/contents.h"

extern void td_arc_archive(const TdArcStatement *statement, TdArchiveKind kind);
extern void td_arc_restore(const TdArcStatement *statement, TdArchiveKind kind);

extern void td_arc_checkpoint(const TdArcStatement *statement);
extern void td_arc_delete_journal(const TdArcStatement *statement, const char *area);
extern void td_arc_roll(const TdArcStatement *statement, bool forward);

/* Leaves only journals chosen; fails if there is none. */
extern void td_arc_choose_journals(TdObjects *objects);

/*
 * A condition in PostgreSQL's dialect for all rows of the partitions that the PARTITIONS WHERE of a
 * table's item chooses.  It keeps its meaning on another day, and when ranges are added or dropped.
 */
extern const char *td_arc_partitions(const TdObject *table);

/* Prints a warning, and makes the exit code at least 4. */
extern void td_arc_warn(const char *format, ...) TD_PRINTF(1);

#endif
