/*
 * libFuzzer's entry to the readers of the tdext program.  TDEXT_READER picks one: "scripts" (the
 * three styles of script, and the commands that need no server), "records" (every format) or
 * "archives" (a file, or a table of contents within a sound one).
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/cli/arc/rename.h"
#include "src/cli/decode.h"
#include "src/cli/failure.h"
#include "src/cli/report.h"
#include "src/cli/screen.h"
#include "src/cli/script.h"
#include "src/cli/task.h"
#include "src/cli/variables.h"

#define HEADER_SIZE 10

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct Input
{
	const uint8_t *header; /* chooses the style, or the format and the layout */
	size_t size;		   /* of what follows it */
	TdScript *script;
	const char *command;
	TdTask *task;
	TdVariables variables;
	TdReportStyle style;
	TdReader *reader;
	TdRecordFormat format;
	TdDecoder decoder;
} Input;

static void
read_command(void *argument)
{
	Input *input = argument;

	input->command = NULL;
	input->command = td_script_next(input->script);
}

static void
parse_command(void *argument)
{
	static TdColumn columns[] = {{"a", .in_primary_index = true, .type = "INTEGER"},
								 {"b", TD_COLUMN_STRING, .type = "CHAR(1)"}};
	static const TdTable table = {.columns = columns, .count = TD_COUNT(columns)};
	Input *input = argument;
	const char *command = td_variables_substitute(&input->variables, input->command);
	TdWords words = td_words_open(command + (*command == '.'));
	TdRecordFormat format = {0};

	td_script_without_password(command);
	for (const char *rest = command; td_script_next_statement(&rest) != NULL;)
		;
	if (td_words_accept(&words, "SET"))
		td_variables_set(&input->variables, "v", td_variables_evaluate(&input->variables, &words));
	else if (td_words_accept(&words, "COPY DATA TABLES"))
		td_arc_parse(&words, ~0);
	else if (!td_words_at(&words, "TABLE") && !td_record_parse_format(&words, &format) &&
			 !td_report_set(&input->style, &words) && !td_task_command(input->task, &words) &&
			 input->task->layout_count > 0)
		td_dml_analyze(td_dml_parse(command), &table, input->task->layouts[0]);
}

static void
fuzz_script(Input *input, FILE *file)
{
	input->script = td_script_open(file, "script", input->header[0] % 3);
	input->task = td_pool_alloc(sizeof(TdTask));
	td_report_defaults(&input->style);
	while (td_failure_catch(read_command, input).severity == 0 && input->command != NULL)
		td_failure_catch(parse_command, input);
	td_script_close(input->script);
	td_text_free(&input->style.separator);
	td_text_free(&input->style.null_text);
	td_text_free(&input->style.heading);
	td_text_free(&input->style.footing);
}

/* A line that passes whole must be one whose values pass one by one. */
static void
compare_screens(Input *input, const TdRecord *record, bool decoded)
{
	const TdLayout *layout = input->decoder.layout;
	TdColumn *columns = td_pool_alloc(layout->count * sizeof(TdColumn));
	char *line = td_pool_alloc(record->length + 1 + (size_t) layout->count * TD_SCREEN_NULL_BYTES);

	for (int i = 0; i < layout->count; i++)
	{
		TdColumnKind kind = input->header[2 + i] / 16 % (TD_COLUMN_STRING + 1);

		if (layout->fields[i].expression != NULL || layout->fields[i].drop_trailing != NULL)
			return;
		columns[i] = (TdColumn){"c", kind, kind == TD_COLUMN_INTEGER ? INT32_MAX : 3,
								kind == TD_COLUMN_INTEGER ? 0 : 2};
	}
	*(char *) mempcpy(line, record->bytes, record->length) = '|';
	if (strlen(line) <= record->length ||
		td_screen_line(columns, layout, line, line + record->length) == NULL)
		return;
	for (int i = 0; i < layout->count; i++)
		if (!decoded || td_screen_value(&columns[i], input->decoder.values[i], &(TdProblem){0}) !=
							TD_VALUE_GOOD)
			abort();
}

static void
read_records(void *argument)
{
	static const char *const types[] = {"VARCHAR(5)", "CHAR(3)", "VARCHAR(300)",   "TIME(2)",
										"BYTEINT",	  "BIGINT",	 "DECIMAL(38,38)", "DECIMAL(4,1)",
										"FLOAT",	  "DATE",	 "BYTE(2)",		   "VARBYTE(4)"};
	Input *input = argument;
	TdLayout *layout = td_pool_alloc(sizeof(TdLayout));
	TdRecord record;

	for (int i = 2; i < HEADER_SIZE && (i == 2 || input->header[i] != 0); i++)
	{
		TdField *field = td_record_add_field(layout, td_pool_printf("f%d", i));
		TdWords type = td_words_open(types[input->header[i] % TD_COUNT(types)]);

		field->type = td_field_parse_type(&type);
		field->position = input->header[i] >= 240 ? input->header[i] - 240 : 0;
		field->expression = input->header[i] == 100 ? "1" : NULL;
		field->drop_trailing = input->header[i] == 120 ? " " : NULL;
	}
	input->decoder = td_decode_begin(layout, &input->format);
	while (td_record_next(input->reader, layout, &record))
	{
		bool decoded = td_decode_record(&input->decoder, &record).number == 0;

		if (input->format.kind == TD_RECORD_VARTEXT && input->header[1] == 0)
			compare_screens(input, &record, decoded);
		for (int i = 0; i < layout->count && decoded; i++)
			for (TdColumnKind kind = TD_COLUMN_INTEGER; kind <= TD_COLUMN_STRING; kind++)
				td_screen_value(&(TdColumn){"c", kind, 9, kind == TD_COLUMN_INTEGER ? 0 : 2},
								input->decoder.values[i], &(TdProblem){0});
	}
}

static void
fuzz_records(Input *input, FILE *file)
{
	uint8_t flags = input->header[1];

	input->format = (TdRecordFormat){input->header[0] % 5, flags & 1, "|",
									 .trim_leading = flags & 2, .trim_trailing = flags & 4};
	if (input->format.kind == TD_RECORD_VARTEXT)
	{
		input->format.delimiter[1] = flags & 8 ? '~' : '\0';
		input->format.quote = flags & 16 ? '"' : '\0';
		input->format.quote_required = (flags & 48) == 48;
	}
	input->reader = td_record_open_file(file, "records", &input->format);
	td_failure_catch(read_records, input);
	td_record_close(input->reader);
	td_text_free(&input->decoder.room);
}

static void
read_archive(void *argument)
{
	Input *input = argument;
	const uint8_t *bytes = input->header + HEADER_SIZE;
	TdWords words = td_words_open("(a.b) (FROM (c.d))");
	TdArchive *archive;

	/* No mutation gets past a checksum, so the contents are mostly put in a sound file. */
	if (input->header[HEADER_SIZE - 1] % 2 == 1)
	{
		const char *path = td_pool_printf("%s.arc", getenv("TDEXT_CORPUS"));

		archive = td_archive_create(path);
		td_archive_write(archive, bytes, input->size);
		td_archive_end_section(archive, 0);
		td_archive_finish(archive);
		archive = td_archive_open(path);
		unlink(path);
	}
	else
		archive = td_archive_open_file(fmemopen((void *) bytes, input->size, "r"), "archive");

	TdContents *contents = td_contents_read(archive);

	td_objects_choose(&contents->objects, td_arc_parse(&words, TD_ARC_COPY), "archive");
	td_rename_contents(contents, &contents->objects);
	td_contents_add_needs(contents);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *reader = getenv("TDEXT_READER");
	const void *mark = td_pool_mark();
	Input input = {data, size - HEADER_SIZE};

	if (size <= HEADER_SIZE || reader == NULL)
		return 0;
	if (strcmp(reader, "archives") == 0)
		td_failure_catch(read_archive, &input);
	else
		(strcmp(reader, "scripts") == 0 ? fuzz_script : fuzz_records)(
			&input, fmemopen((void *) (data + HEADER_SIZE), input.size, "r"));
	td_archive_close();
	td_pool_release(mark);
	return 0;
}
