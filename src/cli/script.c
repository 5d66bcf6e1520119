/*
 * The script reader of every utility.
 */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include <editline/readline.h>

#include "src/cli/failure.h"
#include "src/cli/script.h"
#include "src/cli/words.h"

#define MAX_NESTING 32
#define MAX_COMMAND_BYTES (64 << 20)
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct Source
{
	FILE *file;
	char *name;
	int64_t line_number;
	TdText line;	 /* the current line, ending in a newline */
	size_t consumed; /* how much of it has been handed out */
} Source;

struct TdScript
{
	TdScriptStyle style;
	bool interactive;
	Source sources[MAX_NESTING];
	int depth;
	TdText command;
	TdText place;
};

/* Finds where statements end, a line at a time. */
typedef struct Splitter
{
	char quote; /* the open quote, '*' in a comment, or 0 */
	int tokens; /* in this statement so far */
	bool defines;
	bool has_body; /* a macro, procedure, function or trigger: semicolons may be inside it */
	int nesting;
	char pending; /* 'B' or 'E' just after BEGIN or END, whose meaning the next token decides */
} Splitter;

static bool
is_one_of(const char *token, size_t length, const char *wanted)
{
	TdWords words = {.kind = TD_WORD_PLAIN, .text = token, .length = length};

	return td_words_token_is(&words, wanted);
}

static void
follow_body(Splitter *splitter, const char *token, size_t length)
{
	char pending = splitter->pending;

	splitter->pending = 0;
	if (pending == 'B' && !is_one_of(token, length, "TRANSACTION|("))
		splitter->nesting++;
	if (pending == 'E' && !is_one_of(token, length, "TRANSACTION|(|IF|WHILE|LOOP|FOR|REPEAT"))
		splitter->nesting--;

	if (is_one_of(token, length, "BEGIN|END"))
		splitter->pending = (char) toupper((unsigned char) *token);
	else if (*token == '(' || (pending != 'E' && is_one_of(token, length, "CASE")))
		splitter->nesting++;
	else if (*token == ')')
		splitter->nesting--;
}

/* Takes a token; true if it ends the statement. */
static bool
follow(Splitter *splitter, const char *token, size_t length)
{
	if (splitter->has_body)
		follow_body(splitter, token, length);
	else if (splitter->tokens == 0)
		splitter->defines = is_one_of(token, length, "CREATE|REPLACE");
	else if (splitter->defines && splitter->tokens == 1)
		splitter->has_body = is_one_of(token, length, "MACRO|PROCEDURE|FUNCTION|TRIGGER");
	splitter->tokens++;
	if (*token != ';' || splitter->nesting > 0)
		return false;
	*splitter = (Splitter){0};
	return true;
}

/* Moves *at past comments and blanks, and past the rest of an open string; false at the end. */
static bool
find_token(Splitter *splitter, const char **at)
{
	for (;;)
	{
		const char *text = *at;

		if (splitter->quote != 0)
		{
			const char *end =
				splitter->quote == '*' ? strstr(text, "*/") : strchr(text, splitter->quote);

			*at = end ? end + (splitter->quote == '*' ? 2 : 1) : text + strlen(text);
			if (end == NULL)
				return false;
			splitter->quote = 0;
		}
		else if (text[0] == '/' && text[1] == '*')
		{
			splitter->quote = '*';
			*at += 2;
		}
		else if (text[0] == '-' && text[1] == '-')
			*at += strcspn(text, "\n");
		else if (isspace((unsigned char) *text))
			(*at)++;
		else
			return *text != '\0';
	}
}

/* Moves *at past the statement's semicolon and returns true, or to the end of the text. */
static bool
find_end(Splitter *splitter, const char **at)
{
	while (find_token(splitter, at))
	{
		const char *token = (*at)++;

		while (td_words_is_name_byte(*token) && td_words_is_name_byte(**at))
			(*at)++;
		if (follow(splitter, token, *at - token))
			return true;
		if (*token == '\'' || *token == '"')
			splitter->quote = *token;
	}
	return false;
}

char *
td_script_next_statement(const char **request)
{
	Splitter splitter = {0};

	while (find_token(&splitter, request) && **request == ';')
		(*request)++;

	const char *start = *request;

	find_end(&splitter, request);
	return *start != '\0' ? td_pool_copy(start, *request - start) : NULL;
}

static void
push_source(TdScript *script, FILE *file, const char *name)
{
	Source *source = &script->sources[script->depth++];

	*source = (Source){.file = file, .name = strdup(name)};
	td_text_clear(&source->line);
}

static void
pop_source(TdScript *script)
{
	Source *source = &script->sources[--script->depth];

	fclose(source->file);
	free(source->name);
	td_text_free(&source->line);
}

TdScript *
td_script_open(FILE *file, const char *name, TdScriptStyle style)
{
	TdScript *script = td_pool_alloc(sizeof(TdScript));

	script->style = style;
	script->interactive = file == stdin && isatty(STDIN_FILENO);
	td_text_add(&script->place, name);
	push_source(script, file, name);
	return script;
}

void
td_script_close(TdScript *script)
{
	while (script->depth > 0)
		pop_source(script);
	td_text_free(&script->command);
	td_text_free(&script->place);
}

bool
td_script_is_interactive(const TdScript *script)
{
	return script->interactive && script->depth == 1;
}

static bool
read_line(TdScript *script, const char *prompt)
{
	Source *source = &script->sources[script->depth - 1];
	char *line = NULL;
	size_t size = 0;
	ssize_t length;

	if (td_script_is_interactive(script))
		length = (line = readline(prompt)) ? (ssize_t) strlen(line) : -1;
	else
		length = getline(&line, &size, source->file);
	td_text_clear(&source->line);
	source->consumed = 0;
	if (length >= 0)
	{
		while (length > 0 && strchr("\r\n\x1A", line[length - 1]) != NULL && line[length - 1])
			length--;
		td_text_append(&source->line, line, length);
		td_text_add(&source->line, "\n");
		if (source->line_number++ == 0 && strncmp(line, BYTE_ORDER_MARK, 3) == 0)
			source->consumed = 3;
	}
	free(line);
	if (strlen(source->line.data) != source->line.length)
	{
		td_text_clear(&source->line);
		source->consumed = 0;
		td_fail_with(TD_EXIT_FATAL, "line %lld of %s has a NUL byte; save the script as UTF-8",
					 (long long) source->line_number, source->name);
	}
	return length >= 0;
}

void
td_script_include(TdScript *script, const char *path, int64_t skip)
{
	if (script->depth == MAX_NESTING)
		td_fail_with(TD_EXIT_FATAL, "scripts can run each other at most %d deep", MAX_NESTING);

	FILE *file = fopen(path, "r");

	if (file == NULL)
		td_fail("could not open \"%s\": %s", path, strerror(errno));
	push_source(script, file, path);
	while (skip-- > 0 && read_line(script, NULL))
		script->sources[script->depth - 1].consumed =
			script->sources[script->depth - 1].line.length;
}

/* Moves to the next token of a source; false at its end. */
static bool
skip_to_token(TdScript *script, Source *source)
{
	Splitter splitter = {0};

	do
	{
		const char *at = source->line.data + source->consumed;
		bool found = find_token(&splitter, &at);

		source->consumed = at - source->line.data;
		if (found)
			return true;
	} while (read_line(script, "tdext> "));
	if (splitter.quote != 0)
		td_fail("%s ends inside a comment", source->name);
	return false;
}

static void
take(TdScript *script, Source *source, const char *end)
{
	const char *start = source->line.data + source->consumed;

	source->consumed = end - source->line.data;
	if (script->command.length > MAX_COMMAND_BYTES)
		td_fail_with(TD_EXIT_FATAL, "a command can have at most %d MB", MAX_COMMAND_BYTES >> 20);
	td_text_append(&script->command, start, end - start);
}

/* A semicolon and a blank end a command within its line, unless it ends in free text. */
static const char *
end_of_command(const Source *source)
{
	for (TdWords words = td_words_open(source->line.data + source->consumed);
		 words.kind != TD_WORD_END && !td_words_token_is(&words, "OS|REMARK|THEN");
		 td_words_next(&words))
		if (*words.text == ';' && isspace((unsigned char) words.text[1]))
			return words.text + 1;
	return source->line.data + source->line.length;
}

/* A line goes on in the next if it ends in a blank and a dash, or within a list of severities. */
static void
take_line(TdScript *script, Source *source)
{
	TdText *command = &script->command;

	do
	{
		take(script, source, end_of_command(source));
		while (command->length > 0 && isspace((unsigned char) command->data[command->length - 1]))
			command->data[--command->length] = '\0';
		if (command->length >= 2 && strcmp(command->data + command->length - 2, " -") == 0)
			command->data[--command->length] = '\0';
		else if (command->data[command->length - 1] != ',' ||
				 !strcasestr(command->data, "SEVERITY"))
			return;
	} while (read_line(script, "   ... "));
}

static void
take_statement(TdScript *script, Source *source)
{
	Splitter splitter = {0};

	do
	{
		const char *at = source->line.data + source->consumed;
		bool ended = find_end(&splitter, &at);

		take(script, source, at);
		if (ended)
			return;
	} while (read_line(script, "   ... "));
	if (splitter.quote != 0 || splitter.nesting > 0)
		td_fail("the script ends inside this statement");
}

/* In BTEQ the next statement joins the request if it is on the same line, or led by a semicolon. */
static bool
request_continues(TdScript *script, Source *source)
{
	const char *at = source->line.data + source->consumed;
	Splitter splitter = {0};

	if (find_token(&splitter, &at))
		return *at != '.';
	return !td_script_is_interactive(script) && skip_to_token(script, source) &&
		   source->line.data[source->consumed] == ';';
}

char *
td_script_next(TdScript *script)
{
	while (script->depth > 0 && !skip_to_token(script, &script->sources[script->depth - 1]))
		pop_source(script);
	if (script->depth == 0)
		return NULL;

	Source *source = &script->sources[script->depth - 1];
	const char *first = source->line.data + source->consumed;
	TdWords words = td_words_open(first + (*first == '.'));

	td_text_clear(&script->place);
	td_text_printf(&script->place, "%s, line %lld", source->name, (long long) source->line_number);
	td_text_clear(&script->command);

	/* A password may hold a quote, and BTEQ's "=n" repeats a request. */
	if (td_words_at(&words, "LOGON") || (*first == '=' && script->style == TD_SCRIPT_BTEQ) ||
		(*first == '.' && script->style != TD_SCRIPT_MLOAD && !td_words_at(&words, "DEFINE|BEGIN")))
		take_line(script, source);
	else
		do
			take_statement(script, source);
		while (script->style == TD_SCRIPT_BTEQ && request_continues(script, source));

	char *command = td_pool_copy(script->command.data, script->command.length);

	if (td_script_is_interactive(script))
		add_history(td_script_without_password(command));
	return command;
}

bool
td_script_releases_load(const char *request)
{
	TdWords words = td_words_open(request);

	if (!td_words_accept(&words, "RELEASE MLOAD"))
		return false;
	td_words_until(&words, "");
	td_words_accept(&words, ";");
	return words.kind == TD_WORD_END;
}

char *
td_script_place(const TdScript *script)
{
	return td_pool_copy(script->place.data, script->place.length);
}

const char *
td_script_without_password(const char *command)
{
	bool makes_user = false;

	for (TdWords words = td_words_open(command); words.kind != TD_WORD_END; td_words_next(&words))
	{
		const char *comma;

		if (td_words_at(&words, "LOGON") && (comma = strchr(words.text, ',')) != NULL)
			return td_pool_copy(command, comma + 1 - command);
		makes_user |= td_words_at(&words, "USER");
		if (td_words_at(&words, "LOGDATA") || (makes_user && td_words_at(&words, "PASSWORD")))
			return td_pool_printf("%.*s ...", (int) (words.text + words.length - command), command);
	}
	return command;
}
