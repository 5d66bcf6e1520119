/*
 * The log of commits.  Its two newest segments are in shared memory.  An older one has a file if
 * the tail had not passed it in time; files never change, and the server removes them at its start.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "catalog/pg_tablespace_d.h"
#include "utils/memutils.h"

#include "src/compat/txn.h"
#include "src/txn/commit_log.h"

#define SEGMENT_BYTES (TD_LOG_SEGMENT * sizeof(TdCommit))

/* The file that this process read last. */
static struct
{
	const TdCommitLog *log;
	uint64 segment;
	TdCommit *commits;
} cached;

static void
name_file(char *path, const TdCommitLog *log, uint64 segment)
{
	TempTablespacePath(path, DEFAULTTABLESPACE_OID);

	Size length = strlen(path);

	snprintf(path + length, MAXPGPATH - length, "/%s_tdext_%d_" UINT64_FORMAT, PG_TEMP_FILE_PREFIX,
			 log->number, segment);
}

static bool
is_in_memory(const TdCommitLog *log, uint64 segment)
{
	return segment + 1 >= (log->head - 1) / TD_LOG_SEGMENT;
}

static bool
write_segment(const TdCommitLog *log, uint64 segment)
{
	char path[MAXPGPATH];

	TempTablespacePath(path, DEFAULTTABLESPACE_OID);
	(void) MakePGDirectory(path);
	name_file(path, log, segment);

	int file = BasicOpenFile(path, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);

	errno = file < 0 ? errno : ENOSPC; /* a short write sets none */

	bool written = file >= 0 && write(file, &log->recent[segment % 2 * TD_LOG_SEGMENT],
									  SEGMENT_BYTES) == SEGMENT_BYTES;

	if (!written)
	{
		ereport(LOG, (errcode_for_file_access(), errmsg("could not write file \"%s\": %m", path)));
		unlink(path);
	}
	if (file >= 0)
		close(file);
	return written;
}

bool
td_commit_log_append(TdCommitLog *log, const TdCommit *commit)
{
	if (log->head % TD_LOG_SEGMENT == 0 && log->head - log->tail > TD_LOG_SEGMENT &&
		!write_segment(log, log->head / TD_LOG_SEGMENT - 2))
		return false;
	log->recent[log->head++ % lengthof(log->recent)] = *commit;
	return true;
}

static void
read_segment(const TdCommitLog *log, uint64 segment)
{
	char path[MAXPGPATH];

	if (cached.commits == NULL)
		cached.commits = MemoryContextAlloc(TopMemoryContext, SEGMENT_BYTES);
	cached.log = NULL;
	name_file(path, log, segment);

	int file = OpenTransientFile(path, O_RDONLY | PG_BINARY);

	errno = file < 0 ? errno : EIO; /* a short read sets none */
	if (file < 0 || read(file, cached.commits, SEGMENT_BYTES) != SEGMENT_BYTES)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not read file \"%s\": %m", path)));
	CloseTransientFile(file);
	cached.log = log;
	cached.segment = segment;
}

TdCommit
td_commit_log_read(const TdCommitLog *log, uint64 position)
{
	uint64 segment = position / TD_LOG_SEGMENT;

	Assert(position >= log->tail && position < log->head);
	if (is_in_memory(log, segment))
		return log->recent[position % lengthof(log->recent)];
	if (cached.log != log || cached.segment != segment)
		read_segment(log, segment);
	return cached.commits[position % TD_LOG_SEGMENT];
}

void
td_commit_log_advance(TdCommitLog *log, uint64 tail)
{
	char path[MAXPGPATH];

	for (uint64 segment = log->tail / TD_LOG_SEGMENT;
		 segment < tail / TD_LOG_SEGMENT && !is_in_memory(log, segment); segment++)
	{
		name_file(path, log, segment);
		unlink(path);
	}
	log->tail = tail;
}
