/*
 * Finding the records of a file.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "src/cli/decode.h"
#include "src/cli/failure.h"
#include "src/cli/record.h"

#define READ_SIZE (256 << 10)

struct TdReader
{
	FILE *file;
	TdText name;
	TdRecordFormat format;
	TdText buffer;
	size_t start; /* of the next record in the buffer */
	int64_t number;
	int64_t bytes_read;
	int64_t file_size;
};

static void
parse_vartext_options(TdWords *words, TdRecordFormat *format)
{
	for (;;)
	{
		if (td_words_accept(words, "DELIMITER") || words->kind == TD_WORD_STRING ||
			words->kind == TD_WORD_QUOTED)
		{
			const char *delimiter = td_words_value(words);

			if (td_words_accept(words, "XC|XB"))
				delimiter = td_pool_printf("%c", (int) strtol(delimiter, NULL, 16));
			if (strcasecmp(delimiter, "TAB") == 0 || strcmp(delimiter, "\\t") == 0)
				delimiter = "\t";
			if (*delimiter == '\0' || strlen(delimiter) >= sizeof(format->delimiter) ||
				strchr(delimiter, '\n') != NULL)
				td_fail("a delimiter has 1 to %zu bytes", sizeof(format->delimiter) - 1);
			snprintf(format->delimiter, sizeof(format->delimiter), "%s", delimiter);
		}
		else if (td_words_accept(words, "QUOTE"))
		{
			format->quote = td_words_at(words, "NO") ? '\0' : '"';
			format->quote_required = td_words_at(words, "YES");
			td_words_expect(words, "YES|NO|OPTIONAL");
			while (words->kind == TD_WORD_STRING || words->kind == TD_WORD_QUOTED)
			{
				const char *quote = td_words_value(words);

				if (strlen(quote) != 1)
					td_fail("a quote is one character");
				format->quote = *quote;
			}
		}
		else if (td_words_accept(words, "TRIM"))
		{
			format->trim_leading = td_words_at(words, "LEADING|BOTH");
			format->trim_trailing = td_words_at(words, "TRAILING|BOTH");
			td_words_expect(words, "NONE|LEADING|TRAILING|BOTH");
		}
		/* A bad record always goes to the error table, and the load goes on. */
		else if (!td_words_accept(words, "DISPLAY_ERRORS|NOSTOP") &&
				 !td_words_accept(words, "DISPLAY ERRORS"))
			return;
	}
}

bool
td_record_parse_format(TdWords *words, TdRecordFormat *format)
{
	static const char *const names[] = {
		[TD_RECORD_FORMATTED] = "FORMATTED|FASTLOAD",
		[TD_RECORD_BINARY] = "BINARY",
		[TD_RECORD_UNFORMATTED] = "UNFORMATTED|UNFORMAT",
		[TD_RECORD_TEXT] = "TEXT",
		[TD_RECORD_VARTEXT] = "VARTEXT",
	};

	for (int kind = 0; kind < TD_COUNT(names); kind++)
	{
		if (!td_words_accept(words, names[kind]))
			continue;
		*format = (TdRecordFormat){kind, format->indicators, .delimiter = "|"};
		if (kind == TD_RECORD_VARTEXT)
			parse_vartext_options(words, format);
		return true;
	}
	return false;
}

int
td_record_find_field(const TdLayout *layout, const char *name, size_t length)
{
	for (int i = 0; i < layout->count; i++)
		if (strncasecmp(layout->fields[i].name, name, length) == 0 &&
			layout->fields[i].name[length] == '\0')
			return i;
	return -1;
}

TdField *
td_record_add_field(TdLayout *layout, const char *name)
{
	if (layout->count == TD_RECORD_MAX_FIELDS)
		td_fail("a record can have at most %d fields", TD_RECORD_MAX_FIELDS);
	if (td_record_find_field(layout, name, strlen(name)) >= 0)
		td_fail("field %s is defined twice", name);

	TdField *field = td_pool_push(layout->fields, layout->count);

	field->name = name;
	return field;
}

static size_t
buffered(const TdReader *reader)
{
	return reader->buffer.length - reader->start;
}

static _Noreturn void
fail_at_record(const TdReader *reader, const char *cause)
{
	td_fail_with(TD_EXIT_FATAL, "record %lld of \"%s\" %s", (long long) reader->number + 1,
				 reader->name.data, cause);
}

/* Reads more of the file behind what is buffered; false at its end. */
static bool
read_more(TdReader *reader)
{
	TdText *buffer = &reader->buffer;
	size_t kept = buffered(reader);
	size_t wanted = kept > READ_SIZE ? kept : READ_SIZE;

	if (kept > TD_RECORD_MAX_BYTES)
		fail_at_record(reader, "is longer than 16 MB; check the record format and the quotes");
	memmove(buffer->data, buffer->data + reader->start, kept);
	buffer->length = kept;
	reader->start = 0;

	size_t count = fread(td_text_reserve(buffer, wanted), 1, wanted, reader->file);

	if (ferror(reader->file))
		fail_at_record(reader, td_pool_printf("could not be read: %s", strerror(errno)));
	buffer->length += count;
	reader->bytes_read += (int64_t) count;
	return count > 0;
}

static bool
have(TdReader *reader, size_t count)
{
	while (buffered(reader) < count)
		if (!read_more(reader))
			return false;
	return true;
}

TdReader *
td_record_open_file(FILE *file, const char *name, const TdRecordFormat *format)
{
	TdText memory = {0};
	TdReader *reader = (TdReader *) td_text_reserve(&memory, sizeof(TdReader));
	struct stat status;

	*reader = (TdReader){.file = file, .format = *format};
	if (fileno(file) >= 0 && fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode))
		reader->file_size = status.st_size;
	td_text_add(&reader->name, name);
	td_text_clear(&reader->buffer);
	return reader;
}

TdReader *
td_record_open(const char *path, const TdRecordFormat *format)
{
	FILE *file = fopen(path, "r");

	if (file == NULL)
		td_fail_with(TD_EXIT_FATAL, "could not open \"%s\": %s", path, strerror(errno));
	return td_record_open_file(file, path, format);
}

void
td_record_close(TdReader *reader)
{
	if (reader == NULL)
		return;
	fclose(reader->file);
	td_text_free(&reader->name);
	td_text_free(&reader->buffer);
	free(reader);
}

bool
td_record_can_seek(const TdReader *reader)
{
	return reader->file_size > 0;
}

TdReaderPlace
td_record_tell(const TdReader *reader)
{
	return (TdReaderPlace){reader->bytes_read - (int64_t) buffered(reader), reader->number};
}

void
td_record_seek(TdReader *reader, TdReaderPlace place)
{
	td_text_clear(&reader->buffer);
	reader->start = 0;
	reader->bytes_read = place.offset;
	reader->number = place.number;
	if (fseeko(reader->file, place.offset, SEEK_SET) != 0)
		fail_at_record(reader, td_pool_printf("could not be read again: %s", strerror(errno)));
}

double
td_record_fraction(const TdReader *reader)
{
	return reader->file_size > 0 ? (double) reader->bytes_read / (double) reader->file_size : -1;
}

static void
take(TdReader *reader, size_t before, size_t length, size_t after, TdRecord *record)
{
	*record = (TdRecord){++reader->number, reader->buffer.data + reader->start + before, length};
	reader->start += before + length + after;
}

static void
skip_byte_order_mark(TdReader *reader)
{
	if (!have(reader, 3))
		return;
	if (memcmp(reader->buffer.data, "\xEF\xBB\xBF", 3) == 0)
		reader->start = 3;
	if (!reader->format.indicators && (memcmp(reader->buffer.data, "\xFF\xFE", 2) == 0 ||
									   memcmp(reader->buffer.data, "\xFE\xFF", 2) == 0))
		fail_at_record(reader, "is in UTF-16; save the file as UTF-8");
}

/* A line of VARTEXT, where a quoted field may hold line ends, or of TEXT. */
static bool
next_line(TdReader *reader, const TdLayout *layout, TdRecord *record)
{
	/* An indicator byte may look like a line end. */
	size_t indicators = td_decode_indicator_bytes(layout, &reader->format);

	if (reader->bytes_read == 0)
		skip_byte_order_mark(reader);
	for (bool more = true;;)
	{
		const char *start = reader->buffer.data + reader->start;
		const char *limit = start + buffered(reader);
		const char *end = NULL;

		if (buffered(reader) > indicators)
			end = reader->format.quote
					  ? td_decode_quoted_line_end(&reader->format, start, limit)
					  : memchr(start + indicators, '\n', buffered(reader) - indicators);
		if (end == NULL && more)
		{
			more = read_more(reader);
			continue;
		}
		if (end == NULL && (start == limit || (limit - start == 1 && *start == '\x1A')))
			return false;

		size_t length = (end ? end : limit) - start;
		bool carriage_return = length > indicators && start[length - 1] == '\r';

		take(reader, 0, length - carriage_return, carriage_return + (end != NULL), record);
		if (record->length > 0)
			return true;
	}
}

static bool
next_counted(TdReader *reader, TdRecord *record)
{
	size_t terminator = reader->format.kind == TD_RECORD_FORMATTED;
	uint16_t length;

	if (!have(reader, 1))
		return false;
	if (!have(reader, sizeof(length)))
		fail_at_record(reader, "is cut off");
	memcpy(&length, reader->buffer.data + reader->start, sizeof(length));
	if (!have(reader, sizeof(length) + length + terminator))
		fail_at_record(reader, "is cut off, or the file is not in this record format");

	char last = reader->buffer.data[reader->start + sizeof(length) + length + terminator - 1];

	if (terminator && last != '\n' && last != '\r')
		fail_at_record(reader, "has no end-of-record byte; is the file in the FORMATTED format?");
	take(reader, sizeof(length), length, terminator, record);
	return true;
}

static bool
next_unframed(TdReader *reader, const TdLayout *layout, TdRecord *record)
{
	if (!have(reader, 1))
		return false;
	for (;;)
	{
		size_t length = td_decode_record_size(
			layout, &reader->format, reader->buffer.data + reader->start, buffered(reader));

		if (length > 0 && length <= buffered(reader))
		{
			take(reader, 0, length, 0, record);
			return true;
		}
		if (!read_more(reader))
			fail_at_record(reader, "is cut off, or does not match the layout");
	}
}

bool
td_record_next(TdReader *reader, const TdLayout *layout, TdRecord *record)
{
	switch (reader->format.kind)
	{
		case TD_RECORD_TEXT:
		case TD_RECORD_VARTEXT:
			return next_line(reader, layout, record);
		case TD_RECORD_UNFORMATTED:
			return next_unframed(reader, layout, record);
		default:
			return next_counted(reader, record);
	}
}
