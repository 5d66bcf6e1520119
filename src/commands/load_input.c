/*
 * Reading the input of COPY FROM, and finding where its rows end.
 */
#include "postgres.h"

#include "commands/progress.h"
#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/backend_progress.h"
#include "utils/memutils.h"

#include "src/codec/simd.h"
#include "src/commands/load_input.h"

#define COUNT_STRIDE 128

/* Core's callback has no argument. */
static TdCopyInput *current_input;

void
td_input_take_over(TdCopyInput *input, CopyFromState copy)
{
	char *buffer = palloc((Size) TD_INPUT_CHUNK_SIZE + 1 + TD_INPUT_SLACK);

	memset(buffer, 0, 1 + TD_INPUT_SLACK);
	*input = (TdCopyInput){
		.copy = copy,
		.stream = {buffer, buffer},
		.text = &input->stream,
		.at_end = copy->copy_src == COPY_CALLBACK || copy->raw_reached_eof,
		.bytes_read = copy->bytes_processed,
		.source = copy->copy_src,
		.buffer = buffer,
		.outer = current_input,
	};
	copy->copy_src = COPY_CALLBACK;
	copy->data_source_cb = td_input_feed;
	current_input = input;
}

void
td_input_release(TdCopyInput *input)
{
	current_input = input->outer;
}

/* Reads one message of the copy-in protocol.  Returns false at CopyDone. */
static bool
receive_message(StringInfo message)
{
	HOLD_CANCEL_INTERRUPTS();
	pq_startmsgread();

	int type = pq_getbyte();

	if (type != EOF && (type == '\0' || strchr("dcfHS", type) == NULL))
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
						errmsg("unexpected message type 0x%02X during COPY from stdin", type)));
	if (type == EOF ||
		pq_getmessage(message, type == 'd' ? PQ_LARGE_MESSAGE_LIMIT : PQ_SMALL_MESSAGE_LIMIT) != 0)
		ereport(ERROR, (errcode(ERRCODE_CONNECTION_FAILURE),
						errmsg("unexpected EOF on client connection with an open transaction")));
	RESUME_CANCEL_INTERRUPTS();
	if (type == 'f')
		ereport(ERROR, (errcode(ERRCODE_QUERY_CANCELED),
						errmsg("COPY from stdin failed: %s", pq_getmsgstring(message))));
	if (type != 'd')
		message->cursor = message->len;
	return type != 'c';
}

/* Returns 0 only at the end. */
static Size
read_source(TdCopyInput *input, char *out, Size most)
{
	StringInfo message = input->copy->fe_msgbuf;
	Size size;

	if (input->source == COPY_FILE)
	{
		size = fread(out, 1, most, input->copy->copy_file);
		if (ferror(input->copy->copy_file))
			ereport(ERROR,
					(errcode_for_file_access(), errmsg("could not read from COPY file: %m")));
		return size;
	}
	while (message->cursor >= message->len)
		if (!receive_message(message))
			return 0;
	size = Min(most, (Size) (message->len - message->cursor));
	pq_copymsgbytes(message, out, (int) size);
	return size;
}

void
td_input_fill(TdCopyInput *input)
{
	Size size = input->stream.end - input->stream.next;

	if (input->at_end)
		return;
	memmove(input->buffer, input->stream.next, size);
	while (size < (Size) TD_INPUT_CHUNK_SIZE && !input->at_end)
	{
		Size got = read_source(input, input->buffer + size, (Size) TD_INPUT_CHUNK_SIZE - size);

		size += got;
		input->bytes_read += got;
		input->at_end = got == 0;
		pgstat_progress_update_param(PROGRESS_COPY_BYTES_PROCESSED, (int64) input->bytes_read);
		CHECK_FOR_INTERRUPTS();
	}
	memset(input->buffer + size, 0, 1 + TD_INPUT_SLACK);
	input->stream = (TdCopyText){input->buffer, input->buffer + size};
}

void
td_input_drain(TdCopyInput *input)
{
	while (input->source == COPY_FRONTEND && !input->at_end)
	{
		input->stream.next = input->stream.end;
		td_input_fill(input);
	}
}

int
td_input_feed(void *out, int least, int most)
{
	TdCopyInput *input = current_input;
	TdCopyText *text = input->text;

	if (text->next == text->end && text == &input->stream)
		td_input_fill(input);

	Size size = Min((Size) (text->end - text->next), (Size) most);
	const char *newline = input->by_lines ? memchr(text->next, '\n', size) : NULL;

	if (newline != NULL)
		size = newline + 1 - text->next;
	memcpy(out, text->next, size);
	text->next += size;

	/* Core adds these bytes to its count, which it shows as the progress. */
	input->copy->bytes_processed = input->bytes_read - size;
	return (int) size;
}

/* Whole strides with a narrow sum are what compilers vectorize best. */
static TD_KERNEL uint32
count_newlines(const char *text, Size size)
{
	uint32 count = 0;
	Size done = 0;

	for (; done + COUNT_STRIDE <= size; done += COUNT_STRIDE)
	{
		uint8 in_stride = 0;

		for (int i = 0; i < COUNT_STRIDE; i++)
			in_stride += text[done + i] == '\n';
		count += in_stride;
	}
	for (; done < size; done++)
		count += text[done] == '\n';
	return count;
}

uint64
td_input_count_newlines(TdCopyText text)
{
	return count_newlines(text.next, text.end - text.next);
}

/* A backslash hides the byte after it, even a newline. */
static const char *
skip_text_rows(const char *next, const char *end, uint64 *lines)
{
	const char *whole = next;

	for (; next < end; next++)
	{
		if (*next == '\n')
		{
			whole = next + 1;
			++*lines;
		}
		else if (*next == '\\' && *++next == '.')
			break;
	}
	return whole;
}

/* Core counts a quoted line break as a line, and knows it by the first byte of the line ending. */
static const char *
skip_csv_rows(CopyFromState copy, const char *next, const char *end, uint64 *lines)
{
	char quote = copy->opts.quote[0];
	char escape = copy->opts.escape[0];
	char line_break = copy->eol_type == EOL_NL ? '\n' : '\r';
	const char *whole = next;
	uint64 quoted_lines = 0;

	for (; next < end && !(next == whole && next[0] == '\\' && next[1] == '.'); next++)
	{
		if (*next == '\n')
		{
			whole = next + 1;
			*lines += 1 + quoted_lines;
			quoted_lines = 0;
		}
		else if (*next == quote)
			for (next++; next < end && *next != quote; next++)
			{
				if (*next == escape && (next[1] == quote || next[1] == escape))
					next++;
				quoted_lines += *next == line_break;
			}
	}
	return whole;
}

Size
td_input_measure_rows(const TdCopyInput *input, uint64 *lines)
{
	CopyFromState copy = input->copy;
	TdCopyText text = input->stream;
	Size size = text.end - text.next;

	*lines = 0;
	if (memchr(text.next, '\\', size) == NULL &&
		(!copy->opts.csv_mode || memchr(text.next, copy->opts.quote[0], size) == NULL))
	{
		while (text.end > text.next && text.end[-1] != '\n')
			text.end--;
		*lines = td_input_count_newlines(text);
		return text.end - text.next;
	}
	return (copy->opts.csv_mode ? skip_csv_rows(copy, text.next, text.end, lines)
								: skip_text_rows(text.next, text.end, lines)) -
		   text.next;
}
