/*
 * libFuzzer's entry to the readers of the tdext program.  TDEXT_READER picks one: "scripts" (the
 * three styles of script, and the commands that need no server) or "records" (every format).
 */
#include <stdlib.h>
#include <string.h>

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
		if (td_decode_record(&input->decoder, &record).number != 0)
			continue;
		for (int i = 0; i < layout->count; i++)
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

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *reader = getenv("TDEXT_READER");
	const void *mark = td_pool_mark();
	Input input = {data};

	if (size <= HEADER_SIZE || reader == NULL)
		return 0;
	(strcmp(reader, "scripts") == 0 ? fuzz_script : fuzz_records)(
		&input, fmemopen((void *) (data + HEADER_SIZE), size - HEADER_SIZE, "r"));
	td_pool_release(mark);
	return 0;
}
