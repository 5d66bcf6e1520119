/*
 * An archive file: sections of bytes, compressed and checksummed.  README.md has the format.
 */
#ifndef TD_CLI_ARC_FILE_H
#define TD_CLI_ARC_FILE_H

#include <stdio.h>

#include "src/cli/text.h"

typedef struct TdArchive TdArchive;

/* The file gets its name only from td_archive_finish(), so a failure spares an older one. */
extern TdArchive *td_archive_create(const char *path);
extern void td_archive_write(TdArchive *archive, const void *bytes, size_t length);
extern void td_archive_end_section(TdArchive *archive, int64_t rows);
extern void td_archive_finish(TdArchive *archive);

/* Takes over the file, reads all of it, and fails unless it is whole. */
extern TdArchive *td_archive_open(const char *path);
extern TdArchive *td_archive_open_file(FILE *file, const char *name);
extern int td_archive_section_count(const TdArchive *archive);
extern int64_t td_archive_rows(const TdArchive *archive, int section);

/* Goes to a section, whose bytes td_archive_read() then gives in pieces; NULL at its end. */
extern void td_archive_seek(TdArchive *archive, int section);
extern const char *td_archive_read(TdArchive *archive, size_t *length);

extern int64_t td_archive_size(const TdArchive *archive);

/* How much of the file, or of a section, lies before the place being read. */
extern double td_archive_fraction(const TdArchive *archive);
extern double td_archive_section_fraction(const TdArchive *archive, int section);

/* Closes the archive that is open, if any, and removes it if it is unfinished. */
extern void td_archive_close(void);

#endif
