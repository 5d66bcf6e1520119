/*
 * The bulk loader: checks rows, sorts them into runs, and writes containers and index entries.
 *
 * Only the leader writes to the table, and never in parallel mode.  Workers that parse its input
 * hand over their rows as sorted temporary files.  The load of a shell only checks its rows, and
 * passes them to an outlet.
 */
#ifndef TD_WRITE_LOAD_H
#define TD_WRITE_LOAD_H

#include "nodes/execnodes.h"
#include "storage/dsm.h"

#include "src/store/append.h"
#include "src/store/container_layout.h"
#include "src/write/load_files.h"

/* Where the rows of a shell go.  finish() returns how many were dropped as duplicates. */
typedef struct TdLoadOutlet
{
	void (*put)(struct TdLoadOutlet *outlet, TdRecordKey key, const StringInfoData *record);
	uint64 (*finish)(struct TdLoadOutlet *outlet);
} TdLoadOutlet;

typedef struct TdLoad
{
	ResultRelInfo *result;
	EState *estate;
	TdRowPlacer placer;
	StringInfoData record;	  /* scratch for the row in hand */
	bool has_expressions;	  /* to compute or check for every row, beyond NOT NULL */
	bool updates;			  /* all its rows are new versions of others */
	bool freezes;			  /* set by COPY FREEZE, which has checked that the storage is new */
	uint64 *indexed_position; /* if set, follows the row whose index entries are being made */

	bool drops;						 /* duplicate rows, once all are written */
	TdLoadOutlet *outlet;			 /* NULL unless the table is a shell */
	struct TdReferences *references; /* NULL unless it has foreign keys to check */

	/* Set before the first row.  It may delete rows of the container, so indexing waits. */
	void (*announce)(const TdContainerImage *image, uint32 id, void *arg);
	void *announce_arg;

	/* The rest is private. */
	MemoryContext context;
	TdSortBuffer buffer;
	TdImageSink sink;
	dsm_segment *segment;
	TdLoadFiles *files;
	uint32 number; /* 0 in the leader */
	bool spilling;
	TdSpill spill;
	struct TdLoadIndexer *indexer;
	List *containers;
	uint32 run;
	uint64 dropped;
} TdLoad;

extern int td_load_min_rows; /* a statement with fewer rows writes them to the delta */

/* Set by src/dispatch/.  Allocates in the current context. */
extern TdLoadOutlet *(*td_load_open_outlet)(TdLoad *load);

/*
 * Whether rows may bypass the delta: no trigger and no function of the table's own could notice
 * that they arrive late.  A shell may have foreign keys: see td_load_check_references().
 */
extern bool td_load_possible(Relation rel);

/* Whether workers can check and place the table's rows. */
extern bool td_load_is_parallel_safe(Relation rel);

/* The CHECK constraints that a new row must not fail. */
extern List *td_load_check_expressions(Relation rel);

/* Whether an expression could notice late rows, and whether workers can evaluate it. */
extern bool td_load_may_read_tables(Node *expression);
extern bool td_load_plan_may_read_tables(const PlannedStmt *statement);
extern bool td_load_expression_is_parallel_safe(Node *expression);

/*
 * Whether a plan must do without workers on the PE.  A user's function may read a distributed
 * table, and a worker's own links would not show it what the transaction has written.
 */
extern bool td_load_plan_needs_leader(const PlannedStmt *statement, bool will_write);

/*
 * Starts in a child of the current context.  The leader's estate has es_output_cid set.  The load
 * opens the indexes unless they are open, and the caller closes them.  from_query is true for
 * INSERT ... SELECT and CREATE TABLE AS.
 */
extern TdLoad *td_load_begin(ResultRelInfo *result, EState *estate, bool from_query);

/* Has td_load_row() queue the checks of foreign keys, as AFTER triggers of the running query. */
extern void td_load_check_references(TdLoad *load);

/*
 * Computes the generated columns of a virtual slot, checks its constraints and adds it.  Positions
 * are positive and unique, and order the rows that the table does not.  Call this in the per-tuple
 * context, which it may reset once it has copied the row.
 */
extern void td_load_row(TdLoad *load, TupleTableSlot *slot, uint64 position);

/* The same without computing or checking.  Returns false if the row is too large for a container.
 */
extern bool td_load_checked_row(TdLoad *load, TupleTableSlot *slot, uint64 position);

/* Adds a row that needs no more checks. */
extern void td_load_record(TdLoad *load, TdRecordKey key, const StringInfoData *record);

/* Writes the rest and frees the load.  Returns how many duplicates a SET table has dropped. */
extern uint64 td_load_finish(TdLoad *load);

/*
 * Its two halves, for a table that is no shell.  The first writes the rest, and returns the ids of
 * all containers in the current context.  Without `checks`, the second leaves the caller to run
 * td_unique_check_load().
 */
extern List *td_load_write(TdLoad *load);
extern uint64 td_load_end(TdLoad *load, bool checks);

/*
 * The leader shares the load before it enters parallel mode.  Workers, numbered from 1, join it
 * and leave.  Once they have finished and parallel mode is over, the leader collects their rows
 * as one run; it should do so when the run is full.
 */
extern dsm_handle td_load_share(TdLoad *load);
extern void td_load_join(TdLoad *load, dsm_handle handle, uint32 number);
extern void td_load_leave(TdLoad *load);
extern bool td_load_run_is_full(const TdLoad *load);
extern void td_load_collect(TdLoad *load, uint32 workers);

#endif
