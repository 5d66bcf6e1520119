/*
 * libFuzzer's target for Teradata SQL.  It runs inside a single-user server, so that it reaches the
 * rewrite as well as the scanner and the grammar.  Beside what the sanitizers find, an input fails
 * if it causes an internal error, or translates to text that PostgreSQL cannot parse.
 */
#include "postgres.h"

#include <sanitizer/asan_interface.h>
#include <signal.h>

#include "access/xact.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "src/dialect/dialect.h"

#define RED_ZONE 16
#define MAX_ARGUMENTS 32

extern int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*test)(const uint8 *, size_t));

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names */
extern void *__wrap_palloc(Size size);
extern void *__wrap_palloc0(Size size);
extern void *__wrap_repalloc(void *pointer, Size size);
extern void __wrap_pfree(void *pointer);
extern void *__real_repalloc(void *pointer, Size size);
extern void __real_pfree(void *pointer);

PG_FUNCTION_INFO_V1(td_fuzz_dialect);

static MemoryContext input_memory = NULL;

/* Memory contexts hide overruns from the sanitizer, so each piece gets a red zone of its own. */
void *
__wrap_palloc(Size size)
{
	char *piece = MemoryContextAlloc(CurrentMemoryContext, size + RED_ZONE);

	if (CurrentMemoryContext == input_memory)
		ASAN_POISON_MEMORY_REGION(piece + size, RED_ZONE);
	return piece;
}

void *
__wrap_palloc0(Size size)
{
	return memset(__wrap_palloc(size), 0, size);
}

static void
remove_red_zone(void *pointer)
{
	ASAN_UNPOISON_MEMORY_REGION(pointer, GetMemoryChunkSpace(pointer) - RED_ZONE);
}

void *
__wrap_repalloc(void *pointer, Size size)
{
	remove_red_zone(pointer);
	return __real_repalloc(pointer, size);
}

void
__wrap_pfree(void *pointer)
{
	remove_red_zone(pointer);
	__real_pfree(pointer);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Ends the run if the error that was just caught is a fault of ours. */
static void
judge_error(const char *translation)
{
	MemoryContextSwitchTo(input_memory);

	const ErrorData *error = CopyErrorData();

	FlushErrorState();
	if (error->sqlerrcode != ERRCODE_INTERNAL_ERROR && translation == NULL)
		return;
	fprintf(stderr, "%s\n%s\n", error->message, translation != NULL ? translation : "");
	abort();
}

static void
check_translation(const TdStatement *statement)
{
	ResourceOwner owner = CurrentResourceOwner;
	const char *volatile translation = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(input_memory);
	PG_TRY();
	{
		translation = td_dialect_translate(statement, NULL, 0)->sql;
		raw_parser(translation, RAW_PARSE_DEFAULT);
	}
	PG_CATCH();
	{
		judge_error(translation);
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	CurrentResourceOwner = owner;
	MemoryContextSwitchTo(input_memory);
}

static int
test_input(const uint8 *data, size_t size)
{
	List *volatile statements = NIL;
	ListCell *cell;

	/* The server checks a request's encoding before the dialect sees it. */
	if (!pg_verifymbstr((const char *) data, size, true))
		return 0;

	/* With sizes of its own, the context's first block is freed and not kept for reuse. */
	input_memory = AllocSetContextCreate(TopMemoryContext, "fuzz input", 0, 16384, 1048576);

	MemoryContext previous = MemoryContextSwitchTo(input_memory);
	char *request = strndup((const char *) data, size);

	PG_TRY();
	{
		statements = td_dialect_parse(request);
	}
	PG_CATCH();
	{
		judge_error(NULL);
	}
	PG_END_TRY();
	foreach(cell, statements)
		if (((TdStatement *) lfirst(cell))->query != NULL ||
			((TdStatement *) lfirst(cell))->change != NULL)
			check_translation(lfirst(cell));

	free(request);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(input_memory);
	input_memory = NULL;
	return 0;
}

/* Takes libFuzzer's command line, one argument a line, and does not return. */
Datum
td_fuzz_dialect(PG_FUNCTION_ARGS)
{
	char *arguments[MAX_ARGUMENTS + 1] = {"fuzz"};
	char **argv = arguments;
	int argc = 1;

	for (char *line = strtok(text_to_cstring(PG_GETARG_TEXT_PP(0)), "\n");
		 line != NULL && argc < MAX_ARGUMENTS; line = strtok(NULL, "\n"))
		arguments[argc++] = line;

	/* A single-user server has not turned on the check of its stack. */
	set_stack_base();

	/* libFuzzer leaves alone the signals that have a handler. */
	signal(SIGALRM, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	PG_RETURN_INT32(LLVMFuzzerRunDriver(&argc, &argv, test_input));
}
