/*
 * The input of COPY FROM, read ahead of core's parser.
 *
 * Core is fed no further than the next newline, so whenever it has returned a row it holds nothing
 * more, and our parser can take the next one.
 */
#ifndef TD_COMMANDS_LOAD_INPUT_H
#define TD_COMMANDS_LOAD_INPUT_H

#include "commands/copyfrom_internal.h"

/* A zero byte follows the text, and then at least this many readable ones. */
#define TD_INPUT_SLACK 64

#define TD_INPUT_CHUNK_SIZE (256 * 1024)

typedef struct TdCopyText
{
	const char *next;
	const char *end;
} TdCopyText;

typedef struct TdCopyInput
{
	CopyFromState copy;
	TdCopyText stream; /* what has been read and not yet parsed */
	TdCopyText *text;  /* what the parsers read: the stream, or a chunk of whole rows */
	bool at_end;	   /* nothing is left beyond the stream's text */
	bool by_lines;	   /* feed core a line at a time */
	uint64 bytes_read;

	CopySource source;
	char *buffer;
	struct TdCopyInput *outer;
} TdCopyInput;

/*
 * Comes between core and its source.  A worker's state must have td_input_feed() as its source
 * already.  The caller calls td_input_release() also after an error.
 */
extern void td_input_take_over(TdCopyInput *input, CopyFromState copy);
extern void td_input_release(TdCopyInput *input);
extern int td_input_feed(void *out, int least, int most);

/* Reads until the stream has a chunk's worth of text, or the input ends. */
extern void td_input_fill(TdCopyInput *input);

/* After the last row: discards what a client still sends. */
extern void td_input_drain(TdCopyInput *input);

/*
 * How much of the stream's text is whole rows, and how many lines core would count for them.  Stops
 * before an end-of-data marker.  Core must know the line ending, and it must end in a newline.
 */
extern Size td_input_measure_rows(const TdCopyInput *input, uint64 *lines);

extern uint64 td_input_count_newlines(TdCopyText text);

#endif
