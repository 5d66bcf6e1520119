/*
 * Change logs.  A log is a list of sealed chunks and an open one, each the entries of one batch.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/tablespace.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "src/store/container_spill.h"
#include "src/journal/log.h"

/* For the sealed chunks of all logs, and as much again for the open ones. */
#define MEMORY_LIMIT (4 * 1024 * 1024)
#define LEAST_CHUNK_SIZE 4096

typedef struct Chunk
{
	const TdShape *shape;
	const char *data; /* NULL if it is in the file */
	off_t offset;
	int size;
	bool fallback_only;
} Chunk;

/* The state of a log when a subtransaction first used it. */
typedef struct Savepoint
{
	struct Savepoint *outer;
	int level;
	int chunks;
	int open_size;
	int taken[TD_LOG_READERS];
} Savepoint;

struct TdChangeLog
{
	List *chunks;
	StringInfoData open;
	const TdShape *shape; /* of the open chunk */
	bool fallback_only;	  /* likewise */
	uint32 step;		  /* of its last entry, or UNKNOWN_STEP */
	int taken[TD_LOG_READERS];
	Savepoint *savepoint;
};

#define UNKNOWN_STEP PG_UINT32_MAX

static struct
{
	MemoryContext context; /* NULL until the transaction has a log */
	List *logs;
	Size resident;
	bool has_file;
	File file;
	off_t file_size;
} all;

TdChangeLog *
td_log_create(void)
{
	if (all.context == NULL)
		all.context = AllocSetContextCreate(TopTransactionContext, "tdext change logs",
											ALLOCSET_DEFAULT_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(all.context);
	TdChangeLog *log = palloc0(sizeof(TdChangeLog));

	initStringInfo(&log->open);
	all.logs = lappend(all.logs, log);
	MemoryContextSwitchTo(caller);
	return log;
}

static void
note_savepoint(TdChangeLog *log, int level)
{
	if (level == (log->savepoint ? log->savepoint->level : 1))
		return;

	Savepoint *savepoint = MemoryContextAlloc(all.context, sizeof(Savepoint));

	*savepoint = (Savepoint){log->savepoint, level, list_length(log->chunks), log->open.len};
	memcpy(savepoint->taken, log->taken, sizeof(log->taken));
	log->savepoint = savepoint;
}

static void
spill(Chunk *chunk, const char *data)
{
	if (!all.has_file)
	{
		ResourceOwner owner = CurrentResourceOwner;

		PrepareTempTablespaces();
		CurrentResourceOwner = TopTransactionResourceOwner;
		all.file = OpenTemporaryFile(false);
		all.has_file = true;
		CurrentResourceOwner = owner;
	}
	td_spill_put(all.file, all.file_size, data, chunk->size);
	chunk->offset = all.file_size;
	all.file_size += chunk->size;
}

static int
chunk_size_limit(void)
{
	return Max(Min(TD_CHANGES_SIZE, MEMORY_LIMIT / list_length(all.logs)), LEAST_CHUNK_SIZE);
}

static void
seal(TdChangeLog *log)
{
	if (log->open.len == 0)
		return;

	MemoryContext caller = MemoryContextSwitchTo(all.context);
	Chunk *chunk = palloc(sizeof(Chunk));

	*chunk =
		(Chunk){.shape = log->shape, .size = log->open.len, .fallback_only = log->fallback_only};
	if (all.resident + chunk->size > MEMORY_LIMIT)
		spill(chunk, log->open.data);
	else
	{
		chunk->data = memcpy(palloc(chunk->size), log->open.data, chunk->size);
		all.resident += chunk->size;
	}
	log->chunks = lappend(log->chunks, chunk);
	log->step = 0;
	resetStringInfo(&log->open);
	if (log->open.maxlen > 2 * chunk_size_limit())
	{
		log->open.data = repalloc(log->open.data, LEAST_CHUNK_SIZE);
		log->open.maxlen = LEAST_CHUNK_SIZE;
	}
	MemoryContextSwitchTo(caller);
}

static void
begin_entry(TdChangeLog *log, const TdShape *shape, uint32 step, int level)
{
	note_savepoint(log, level);
	if (shape != log->shape)
		seal(log);
	log->shape = shape;
	if (step != log->step)
		td_changes_put_step(&log->open, step);
	log->step = step;
}

void
td_log_add_row(TdChangeLog *log, const TdShape *shape, const TdRowChange *change, int level)
{
	begin_entry(log, shape, change->step, level);
	td_changes_put_row(&log->open, shape, TD_FORM_RAW, change);
	if (log->open.len >= LEAST_CHUNK_SIZE && log->open.len >= chunk_size_limit())
		seal(log);
}

void
td_log_add_container(TdChangeLog *log, const TdShape *shape, const TdRowChange *change,
					 const TdPackedRows *packed, int level)
{
	begin_entry(log, shape, change->step, level);
	td_changes_put_container(&log->open, change, packed);
	seal(log);
}

void
td_log_set_fallback_only(TdChangeLog *log, bool fallback_only)
{
	if (fallback_only != log->fallback_only)
		seal(log);
	log->fallback_only = fallback_only;
}

/* The place of the reader's next sealed chunk, or the number of them. */
static int
next_chunk(const TdChangeLog *log, TdLogReader reader)
{
	int place = log->taken[reader];

	while (reader == TD_LOG_FLUSH && place < list_length(log->chunks) &&
		   ((const Chunk *) list_nth(log->chunks, place))->fallback_only)
		place++;
	return place;
}

bool
td_log_has_more(const TdChangeLog *log, TdLogReader reader)
{
	return (log->open.len > 0 && !(reader == TD_LOG_FLUSH && log->fallback_only)) ||
		   next_chunk(log, reader) < list_length(log->chunks);
}

bytea *
td_log_take(TdChangeLog *log, TdLogReader reader)
{
	StringInfoData batch;

	if (!td_log_has_more(log, reader))
		return NULL;
	note_savepoint(log, GetCurrentTransactionNestLevel());
	log->taken[reader] = next_chunk(log, reader);
	if (log->taken[reader] == list_length(log->chunks))
		seal(log);

	const Chunk *chunk = list_nth(log->chunks, log->taken[reader]);

	td_changes_begin(&batch, chunk->shape, TD_FORM_RAW);
	enlargeStringInfo(&batch, chunk->size);
	if (chunk->data != NULL)
		memcpy(batch.data + batch.len, chunk->data, chunk->size);
	else
		td_spill_get(all.file, chunk->offset, batch.data + batch.len, chunk->size);
	batch.len += chunk->size;
	log->taken[reader]++;
	return td_changes_finish(&batch);
}

static void
roll_back(TdChangeLog *log, const Savepoint *savepoint)
{
	int kept = savepoint->chunks;

	log->open.len = savepoint->open_size;
	if (list_length(log->chunks) > kept && savepoint->open_size > 0)
	{
		/* What was open then has been sealed since. */
		((Chunk *) list_nth(log->chunks, kept++))->size = savepoint->open_size;
		log->open.len = 0;
	}
	log->chunks = list_truncate(log->chunks, kept);
	log->step = log->open.len > 0 ? UNKNOWN_STEP : 0;
	memcpy(log->taken, savepoint->taken, sizeof(log->taken));
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *unused)
{
	int level = GetCurrentTransactionNestLevel();
	ListCell *cell;

	if (event != SUBXACT_EVENT_COMMIT_SUB && event != SUBXACT_EVENT_ABORT_SUB)
		return;
	foreach(cell, all.logs)
	{
		TdChangeLog *log = lfirst(cell);
		Savepoint *savepoint = log->savepoint;

		if (savepoint == NULL || savepoint->level < level)
			continue;
		savepoint->level--;
		if (event == SUBXACT_EVENT_ABORT_SUB)
			roll_back(log, savepoint);
		else if (savepoint->level > (savepoint->outer ? savepoint->outer->level : 1))
			continue;
		log->savepoint = savepoint->outer;
		pfree(savepoint);
	}
}

static void
end_transaction(XactEvent event, void *unused)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;
	if (all.has_file)
		FileClose(all.file);
	memset(&all, 0, sizeof(all));
}

void
td_log_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
