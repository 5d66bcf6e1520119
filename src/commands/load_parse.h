/*
 * Turning the input of COPY FROM into the rows of a load, in the leader or in a worker.
 */
#ifndef TD_COMMANDS_LOAD_PARSE_H
#define TD_COMMANDS_LOAD_PARSE_H

#include "src/write/load.h"
#include "src/commands/load_line.h"

typedef struct TdCopyParser
{
	CopyFromState copy;
	TdCopyInput *input;
	TdLoad *load;
	uint64 rows;
	uint64 excluded;	/* by WHERE */
	bool splits_lines;	/* our own parser is in use */
	bool reading;		/* errors concern the current line */
	int described_code; /* of the last message that this process raised about that line */

	EState *estate;
	ResultRelInfo *result;
	TupleTableSlot *slot;
	ExprState *filter;
	TdLine line;
	struct TdCopyColumn *columns;
	bool needs_datums;	 /* of every column, for defaults, checks or WHERE */
	bool calls_input;	 /* input functions may run in the order of the table's columns */
	uint64 indexed_line; /* whose index entries are being made, or 0 */
	Size extra_size;	 /* what a record may take beyond its line */
	ErrorContextCallback error_context;
} TdCopyParser;

/* Checks the right to insert into the named columns, or into all if none is named. */
extern void td_parse_check_rights(ParseState *pstate, ParseNamespaceItem *item, Relation rel,
								  List *names);

extern void td_parse_report_progress(uint64 rows, uint64 excluded);

/* Starts the load.  Until the end, errors name the line.  pstate has the table as its only entry.
 */
extern void td_parse_begin(TdCopyParser *parser, ParseState *pstate, TdCopyInput *input);

/* Tries to bring in our own parser, once the line ending is known. */
extern void td_parse_accelerate(TdCopyParser *parser);

/* Loads the next row of input->text.  Returns false at the end of the input. */
extern bool td_parse_row(TdCopyParser *parser);

/* The load must be over. */
extern void td_parse_end(TdCopyParser *parser);

#endif
