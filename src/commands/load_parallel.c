/*
 * The first stage of a parallel COPY.
 *
 * The leader cuts the input into chunks of whole rows, in a ring in shared memory.  Any process
 * takes the oldest waiting chunk, the leader when the ring is full.  A row that fits no chunk, or
 * that may end the data, the leader parses itself.
 *
 * A process that meets a bad row waits for the chunks before its own, so that the error which
 * ends the load is that of the first bad row, as it would be without workers.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/condition_variable.h"
#include "storage/ipc.h"
#include "storage/spin.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
#include "utils/wait_event.h"

#include "src/compat/load.h"
#include "src/base/settings.h"
#include "src/bynet/link.h"
#include "src/dispatch/load.h"
#include "src/commands/load_parallel.h"

#define RING_CHUNKS 32
#define MIN_PARALLEL_BYTES ((uint64) 8 * TD_INPUT_CHUNK_SIZE)

enum
{
	KEY_RING = 1,
	KEY_QUEUES, /* only for a shell */
	KEY_STATEMENT
};

typedef struct Chunk
{
	uint64 lines_before;
	Size size;
	bool done;
	char text[TD_INPUT_CHUNK_SIZE + 1 + TD_INPUT_SLACK];
} Chunk;

typedef struct Ring
{
	Oid relid;
	dsm_handle load;
	EolType line_ending;
	ConditionVariable changed;

	/* Chunks are numbered in the order of the input; finished <= claimed <= filled. */
	slock_t mutex;
	uint64 finished; /* every chunk before this one is done */
	uint64 claimed;
	uint64 filled;
	bool closed;
	uint64 failed_workers; /* that have sent their error and are exiting */
	uint64 worker_rows;
	uint64 worker_excluded;
	Chunk chunks[RING_CHUNKS];
} Ring;

PGDLLEXPORT void td_copy_worker_main(dsm_segment *segment, shm_toc *toc);

static bool
domain_is_parallel_safe(Oid type)
{
	DomainConstraintRef *constraints = palloc(sizeof(DomainConstraintRef));
	ListCell *cell;

	InitDomainConstraintRef(type, constraints, CurrentMemoryContext, false);
	foreach(cell, constraints->constraints)
		if (!td_load_expression_is_parallel_safe(
				(Node *) lfirst_node(DomainConstraintState, cell)->check_expr))
			return false;
	return true;
}

/* Composites and ranges of users' own could hide any domain, and are not looked into. */
static bool
type_is_parallel_safe(Oid type)
{
	Oid function;
	Oid parameter;

	if (type < FirstNormalObjectId || get_typtype(type) == TYPTYPE_ENUM)
		return true;
	if (get_typtype(type) == TYPTYPE_DOMAIN)
		return domain_is_parallel_safe(type) && type_is_parallel_safe(getBaseType(type));
	if (type_is_array(type))
		return type_is_parallel_safe(get_element_type(type));
	getTypeInputInfo(type, &function, &parameter);
	return get_typtype(type) == TYPTYPE_BASE && func_parallel(function) == PROPARALLEL_SAFE;
}

bool
td_copy_is_parallel_safe(CopyFromState copy)
{
	TupleDesc desc = RelationGetDescr(copy->rel);
	ListCell *cell;

	/* In a client-only encoding, a byte of a character can look like a quote or a backslash. */
	if (!IsUnderPostmaster || td_settings_amp_count() < 2 || td_compat_copy_skips_errors(copy) ||
		PG_ENCODING_IS_CLIENT_ONLY(copy->file_encoding))
		return false;
	foreach(cell, copy->attnumlist)
		if (!type_is_parallel_safe(TupleDescAttr(desc, lfirst_int(cell) - 1)->atttypid))
			return false;
	return td_load_is_parallel_safe(copy->rel);
}

bool
td_copy_deserves_workers(const TdCopyInput *input)
{
	return input->bytes_read >= MIN_PARALLEL_BYTES && !input->at_end;
}

static uint64
read_counter(Ring *ring, const uint64 *counter)
{
	SpinLockAcquire(&ring->mutex);

	uint64 value = *counter;

	SpinLockRelease(&ring->mutex);
	return value;
}

static void
note_worker_exit(int code, Datum arg)
{
	Ring *ring = (Ring *) DatumGetPointer(arg);

	SpinLockAcquire(&ring->mutex);
	ring->failed_workers += code != 0;
	SpinLockRelease(&ring->mutex);
	ConditionVariableBroadcast(&ring->changed);
}

/* The leader of a shell's load passes on its workers' rows while it waits for them. */
static void
sleep_on(Ring *ring, TdLoad *load, uint64 number)
{
	if (load->outlet == NULL || IsParallelWorker())
	{
		ConditionVariableSleep(&ring->changed, PG_WAIT_EXTENSION);
		return;
	}
	ConditionVariablePrepareToSleep(&ring->changed);
	if (!td_spread_forward(load) && read_counter(ring, &ring->finished) < number &&
		read_counter(ring, &ring->failed_workers) == 0)
		td_link_poll(td_link_timeout_ms);
	CHECK_FOR_INTERRUPTS();
}

/*
 * A failed worker's chunk is never done.  The leader then raises that worker's error, and other
 * workers go on waiting until the leader ends them.
 */
static void
wait_for_chunks_before(Ring *ring, TdLoad *load, uint64 number)
{
	while (read_counter(ring, &ring->finished) < number)
	{
		if (!IsParallelWorker() && read_counter(ring, &ring->failed_workers) > 0)
		{
			ParallelMessagePending = true;
			InterruptPending = true;
			CHECK_FOR_INTERRUPTS();
			ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
							errmsg("a parallel worker of COPY has failed")));
		}
		sleep_on(ring, load, number);
	}
	ConditionVariableCancelSleep();
}

/*
 * Called in PG_CATCH.  An error that a worker has sent has had its turn.  Errors of these classes
 * leave no lock held that another process may need.
 */
static void
rethrow_in_turn(const TdCopyParser *parser, Ring *ring, uint64 number, MemoryContext context)
{
	int class = ERRCODE_TO_CATEGORY(geterrcode());

	if (parser->described_code != geterrcode())
		PG_RE_THROW();
	if (class != ERRCODE_DATA_EXCEPTION && class != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION &&
		class != ERRCODE_PLPGSQL_ERROR)
		PG_RE_THROW();
	MemoryContextSwitchTo(context);

	ErrorData *error = CopyErrorData();

	FlushErrorState();
	wait_for_chunks_before(ring, parser->load, number);
	ReThrowError(error);
}

/*
 * Parses a chunk, or without one a row of the stream.  Every chunk before `number` has been
 * claimed.  Returns false at the end of the input.
 */
static bool
parse_in_turn(TdCopyParser *parser, Ring *ring, uint64 number, TdCopyText *chunk)
{
	MemoryContext context = CurrentMemoryContext;
	volatile bool more = true;

	parser->input->text = chunk != NULL ? chunk : &parser->input->stream;
	PG_TRY();
	{
		do
			more = td_parse_row(parser);
		while (more && chunk != NULL && chunk->next < chunk->end);
	}
	PG_CATCH();
	{
		parser->reading = false;
		rethrow_in_turn(parser, ring, number, context);
	}
	PG_END_TRY();
	parser->input->text = &parser->input->stream;
	return more;
}

static void
finish_chunk(TdCopyParser *parser, Ring *ring, Chunk *chunk)
{
	SpinLockAcquire(&ring->mutex);
	chunk->done = true;
	while (ring->finished < ring->claimed && ring->chunks[ring->finished % RING_CHUNKS].done)
		ring->finished++;
	if (IsParallelWorker())
	{
		ring->worker_rows += parser->rows;
		ring->worker_excluded += parser->excluded;
		parser->rows = parser->excluded = 0;
	}
	SpinLockRelease(&ring->mutex);
	ConditionVariableBroadcast(&ring->changed);
}

/* Returns false if no chunk is waiting, and then sets *closed to whether one ever will be. */
static bool
parse_waiting_chunk(TdCopyParser *parser, Ring *ring, bool *closed)
{
	SpinLockAcquire(&ring->mutex);

	uint64 number = ring->claimed;
	bool found = number < ring->filled;

	ring->claimed += found;
	*closed = ring->closed;
	SpinLockRelease(&ring->mutex);
	if (!found)
		return false;

	Chunk *chunk = &ring->chunks[number % RING_CHUNKS];
	TdCopyText text = {chunk->text, chunk->text + chunk->size};
	uint64 stream_line = parser->copy->cur_lineno;

	ConditionVariableCancelSleep();
	parser->copy->cur_lineno = chunk->lines_before;
	if (!parse_in_turn(parser, ring, number, &text))
		elog(ERROR, "COPY data ended inside a chunk");
	parser->copy->cur_lineno = stream_line;
	finish_chunk(parser, ring, chunk);
	return true;
}

/* The statement's columns, options and filter. */
static char *
write_statement(const TdCopyParser *parser, const CopyStmt *statement)
{
	const char *encoding = pg_encoding_to_char(parser->copy->file_encoding);
	List *options = list_make1(makeDefElem("encoding", (Node *) makeString(pstrdup(encoding)), -1));
	ListCell *cell;

	/* A worker's client encoding is the database's. */
	foreach(cell, statement->options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, "encoding") != 0)
			options = lappend(options, lfirst(cell));
	return nodeToString(list_make3(statement->attlist, options, parser->copy->whereClause));
}

static void
parse_until_closed(TdCopyParser *parser, Ring *ring)
{
	bool closed = false;

	for (bool found = true; found || !closed;)
		if (!(found = parse_waiting_chunk(parser, ring, &closed)) && !closed)
			ConditionVariableSleep(&ring->changed, PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();
}

void
td_copy_worker_main(dsm_segment *segment, shm_toc *toc)
{
	Ring *ring = shm_toc_lookup(toc, KEY_RING, false);

	before_shmem_exit(note_worker_exit, PointerGetDatum(ring));

	List *statement = stringToNode(shm_toc_lookup(toc, KEY_STATEMENT, false));
	Relation rel = table_open(ring->relid, RowExclusiveLock);
	ParseState *pstate = make_parsestate(NULL);
	TdCopyInput input;
	TdCopyParser parser;

	td_parse_check_rights(
		pstate, addRangeTableEntryForRelation(pstate, rel, RowExclusiveLock, NULL, false, false),
		rel, linitial(statement));

	CopyFromState copy = BeginCopyFrom(pstate, rel, lthird(statement), NULL, false, td_input_feed,
									   linitial(statement), lsecond(statement));

	/* Only the leader shows progress. */
	pgstat_progress_end_command();
	copy->eol_type = ring->line_ending;
	td_input_take_over(&input, copy);
	td_parse_begin(&parser, pstate, &input);
	td_parse_accelerate(&parser);
	if (parser.load->outlet != NULL)
	{
		td_spread_join(parser.load, shm_toc_lookup(toc, KEY_QUEUES, false), segment);
		parse_until_closed(&parser, ring);
		td_spread_leave(parser.load);
	}
	else
	{
		td_load_join(parser.load, ring->load, ParallelWorkerNumber + 1);
		parse_until_closed(&parser, ring);
		td_load_leave(parser.load);
	}
	td_parse_end(&parser);
	td_input_release(&input);
	EndCopyFrom(copy);
	table_close(rel, RowExclusiveLock);
}

static void
launch_with_queues(ParallelContext *context, TdLoad *load)
{
	void *queues = shm_toc_allocate(context->toc, td_spread_queues_size(context->nworkers));

	td_spread_create_queues(queues, context->nworkers);
	shm_toc_insert(context->toc, KEY_QUEUES, queues);
	LaunchParallelWorkers(context);
	td_spread_attach(load, queues, context);
}

static Ring *
launch_workers(ParallelContext *context, TdCopyParser *parser, const char *statement)
{
	Size statement_size = strlen(statement) + 1;

	/* A worker's error names its own line, not the leader's. */
	context->error_context_stack = parser->error_context.previous;
	shm_toc_estimate_chunk(&context->estimator, sizeof(Ring));
	shm_toc_estimate_chunk(&context->estimator, statement_size);
	if (parser->load->outlet != NULL)
		shm_toc_estimate_chunk(&context->estimator, td_spread_queues_size(context->nworkers));
	shm_toc_estimate_keys(&context->estimator, KEY_STATEMENT);
	InitializeParallelDSM(context);

	Ring *ring = shm_toc_allocate(context->toc, sizeof(Ring));

	memset(ring, 0, offsetof(Ring, chunks));
	ring->relid = RelationGetRelid(parser->copy->rel);
	ring->line_ending = parser->copy->eol_type;
	ConditionVariableInit(&ring->changed);
	SpinLockInit(&ring->mutex);
	shm_toc_insert(context->toc, KEY_RING, ring);
	shm_toc_insert(
		context->toc, KEY_STATEMENT,
		memcpy(shm_toc_allocate(context->toc, statement_size), statement, statement_size));
	if (parser->load->outlet != NULL)
		launch_with_queues(context, parser->load);
	else
	{
		ring->load = td_load_share(parser->load);
		LaunchParallelWorkers(context);
	}
	return ring;
}

static void
post_chunk(TdCopyParser *parser, Ring *ring, Size size, uint64 lines)
{
	TdCopyText *stream = &parser->input->stream;
	Chunk *chunk = &ring->chunks[ring->filled % RING_CHUNKS];
	bool closed;

	while (ring->filled - read_counter(ring, &ring->finished) == RING_CHUNKS)
		if (!parse_waiting_chunk(parser, ring, &closed))
			wait_for_chunks_before(ring, parser->load, ring->filled - RING_CHUNKS + 1);
	memcpy(chunk->text, stream->next, size);
	memset(chunk->text + size, 0, 1 + TD_INPUT_SLACK);
	chunk->size = size;
	chunk->lines_before = parser->copy->cur_lineno;
	chunk->done = false;
	stream->next += size;
	parser->copy->cur_lineno += lines;

	SpinLockAcquire(&ring->mutex);
	ring->filled++;
	SpinLockRelease(&ring->mutex);
	ConditionVariableBroadcast(&ring->changed);
}

static void
parse_waiting_chunks(TdCopyParser *parser, Ring *ring)
{
	bool closed;

	while (parse_waiting_chunk(parser, ring, &closed))
		continue;
}

/* Hands out the input until it ends, which returns false, or until the run is full. */
static bool
distribute_input(TdCopyParser *parser, Ring *ring)
{
	bool more = true;

	while (more && !td_load_run_is_full(parser->load))
	{
		uint64 lines;

		if (parser->load->outlet != NULL)
			td_spread_forward(parser->load);
		td_input_fill(parser->input);

		Size size = td_input_measure_rows(parser->input, &lines);

		if (size > 0)
			post_chunk(parser, ring, size, lines);
		else
		{
			parse_waiting_chunks(parser, ring);
			more = parse_in_turn(parser, ring, ring->filled, NULL);
		}
		td_parse_report_progress(parser->rows + read_counter(ring, &ring->worker_rows),
								 parser->excluded + read_counter(ring, &ring->worker_excluded));
	}
	return more;
}

bool
td_copy_in_parallel(TdCopyParser *parser, const CopyStmt *statement)
{
	char *shared_statement = write_statement(parser, statement);

	EnterParallelMode();

	ParallelContext *context =
		CreateParallelContext("tdext", "td_copy_worker_main", td_settings_amp_count() - 1);
	Ring *ring = launch_workers(context, parser, shared_statement);
	uint32 workers = context->nworkers_launched;
	bool more = distribute_input(parser, ring);

	SpinLockAcquire(&ring->mutex);
	ring->closed = true;
	SpinLockRelease(&ring->mutex);
	ConditionVariableBroadcast(&ring->changed);
	parse_waiting_chunks(parser, ring);
	if (parser->load->outlet != NULL)
		td_spread_detach(parser->load);
	WaitForParallelWorkersToFinish(context);
	parser->rows += ring->worker_rows;
	parser->excluded += ring->worker_excluded;
	DestroyParallelContext(context);
	ExitParallelMode();
	td_parse_report_progress(parser->rows, parser->excluded);
	if (parser->load->outlet == NULL)
		td_load_collect(parser->load, workers);
	pfree(shared_statement);
	return more;
}
