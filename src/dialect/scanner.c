/*
 * The scanner of Teradata SQL.  Server encodings never use ASCII bytes inside a multibyte
 * character, so it works on bytes.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "src/base/errors.h"
#include "src/dialect/scanner.h"

typedef struct Scanner
{
	const char *request;
	const char *at;
	const char *start; /* of the token being read */
	int markers;	   /* ? markers so far in this statement */
} Scanner;

int
td_scanner_errposition(const char *request, int location)
{
	if (request == NULL || location < 0)
		return 0;
	return errposition(pg_mbstrlen_with_len(request, location) + 1);
}

static _Noreturn void
scan_error(const Scanner *scanner, const char *message)
{
	ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR), errmsg("%s", message), td_errnumber(3706),
					td_scanner_errposition(scanner->request, scanner->start - scanner->request)));
}

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* The length of the white space at a position: no-break spaces and byte-order marks count. */
static int
blank_length(const char *at)
{
	if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
		return 1;
	if (!IS_HIGHBIT_SET(*at) || GetDatabaseEncoding() != PG_UTF8)
		return 0;
	if (strncmp(at, "\xC2\xA0", 2) == 0)
		return 2;
	return strncmp(at, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

static bool
at_broken_bars(const char *at)
{
	return strncmp(at, "\xC2\xA6\xC2\xA6", 4) == 0 && GetDatabaseEncoding() == PG_UTF8;
}

static bool
at_word_byte(const char *at)
{
	char c = *at;

	if (IS_HIGHBIT_SET(c))
		return blank_length(at) == 0 && !at_broken_bars(at);
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' ||
		   c == '$' || c == '#';
}

static void
skip_blanks_and_comments(Scanner *scanner)
{
	for (;;)
	{
		int blank = blank_length(scanner->at);

		scanner->start = scanner->at;
		if (blank > 0)
			scanner->at += blank;
		else if (strncmp(scanner->at, "--", 2) == 0)
			scanner->at += strcspn(scanner->at, "\r\n");
		else if (strncmp(scanner->at, "/*", 2) == 0)
		{
			const char *end = scanner->at + 2;

			while (*end != '\0' && (end[0] != '*' || end[1] != '/'))
				end++;
			if (*end == '\0')
				scan_error(scanner, "unterminated comment");
			scanner->at = end + 2;
		}
		else
			return;
	}
}

/* Reads from an opening quote to its partner; a doubled quote stands for one. */
static char *
scan_quoted(Scanner *scanner)
{
	char quote = *scanner->at++;
	const char *end = scanner->at;

	for (; *end != quote || end[1] == quote; end += *end == quote ? 2 : 1)
		if (*end == '\0')
			scan_error(scanner, quote == '"' ? "unterminated quoted name" : "unterminated string");

	char *text = palloc(end - scanner->at + 1);
	char *out = text;

	for (; scanner->at < end; scanner->at += *scanner->at == quote ? 2 : 1)
		*out++ = *scanner->at;
	*out = '\0';
	scanner->at++;
	return text;
}

static uint64
hex_value(const Scanner *scanner, const char *digits, int count)
{
	uint64 value = 0;

	for (int i = 0; i < count; i++)
	{
		char c = pg_ascii_toupper(digits[i]);

		if (!is_digit(c) && (c < 'A' || c > 'F'))
			scan_error(scanner, "invalid hexadecimal digit");
		value = value << 4 | (is_digit(c) ? c - '0' : c - 'A' + 10);
	}
	return value;
}

static void
append_code_point(const Scanner *scanner, StringInfo text, pg_wchar code)
{
	unsigned char bytes[MAX_UNICODE_EQUIVALENT_STRING + 1];

	if (!is_valid_unicode_codepoint(code) || is_utf16_surrogate_first(code) ||
		is_utf16_surrogate_second(code))
		ereport(ERROR,
				(errcode(ERRCODE_UNTRANSLATABLE_CHARACTER),
				 errmsg("character U+%04X cannot be stored in a string", code), td_errnumber(6706),
				 td_scanner_errposition(scanner->request, scanner->start - scanner->request)));
	pg_unicode_to_server(code, bytes);
	appendStringInfoString(text, (char *) bytes);
}

/* 'hex'XC holds Latin characters, or UTF-16 code units after _Unicode. */
static char *
decode_hex_characters(const Scanner *scanner, const char *digits, int width)
{
	StringInfoData text;

	initStringInfo(&text);
	for (; *digits != '\0'; digits += width)
		append_code_point(scanner, &text, hex_value(scanner, digits, width));
	return text.data;
}

/* Hexadecimal integers are two's complement numbers of the stated size. */
static char *
decode_hex_integer(const Scanner *scanner, const char *digits, int bytes)
{
	int count = strlen(digits);
	int unused = 64 - 8 * bytes;

	if (count == 0 || count > 2 * bytes)
		scan_error(scanner, "hexadecimal integer does not fit its type");
	return psprintf(INT64_FORMAT, (int64) (hex_value(scanner, digits, count) << unused) >> unused);
}

static void
make_bytes(const Scanner *scanner, TdToken *token)
{
	int count = strlen(token->text);

	for (int i = 0; i < count; i++)
		hex_value(scanner, token->text + i, 1);
	token->kind = TD_TOKEN_BYTES;
	if (count % 2 != 0)
		token->text = psprintf("%s0", token->text);
}

static bool
accept_suffix(Scanner *scanner, const char *suffix)
{
	int length = strlen(suffix);

	if (pg_strncasecmp(scanner->at, suffix, length) != 0 || at_word_byte(scanner->at + length))
		return false;
	scanner->at += length;
	return true;
}

static void
scan_string(Scanner *scanner, TdToken *token, bool unicode)
{
	static const struct
	{
		const char *suffix;
		int bytes;
	} integers[] = {{"X", 4}, {"XI", 4}, {"XI1", 1}, {"XI2", 2}, {"XI4", 4}, {"XI8", 8}};

	token->kind = TD_TOKEN_STRING;
	token->text = scan_quoted(scanner);
	if (accept_suffix(scanner, "XB") || accept_suffix(scanner, "XBF") ||
		accept_suffix(scanner, "XBV"))
		make_bytes(scanner, token);
	else if (accept_suffix(scanner, "XC") || accept_suffix(scanner, "XCF") ||
			 accept_suffix(scanner, "XCV"))
		token->text = decode_hex_characters(scanner, token->text, unicode ? 4 : 2);
	else
		for (size_t i = 0; i < lengthof(integers); i++)
			if (accept_suffix(scanner, integers[i].suffix))
			{
				token->kind = TD_TOKEN_INTEGER;
				token->text = decode_hex_integer(scanner, token->text, integers[i].bytes);
				break;
			}
}

/* U&'...' or U&"...", with an optional UESCAPE 'c'. */
static void
scan_unicode_escapes(Scanner *scanner, TdToken *token)
{
	StringInfoData text;
	char escape = '\\';

	token->kind = *scanner->at == '"' ? TD_TOKEN_QUOTED_NAME : TD_TOKEN_STRING;

	const char *source = scan_quoted(scanner);
	Scanner ahead = *scanner;

	skip_blanks_and_comments(&ahead);
	if (accept_suffix(&ahead, "UESCAPE"))
	{
		skip_blanks_and_comments(&ahead);
		if (ahead.at[0] != '\'' || ahead.at[1] == '\0' || ahead.at[2] != '\'')
			scan_error(&ahead, "UESCAPE needs one character in quotes");
		escape = ahead.at[1];
		scanner->at = ahead.at + 3;
	}

	initStringInfo(&text);
	while (*source != '\0')
	{
		if (*source != escape || *++source == escape)
		{
			appendStringInfoChar(&text, *source++);
			continue;
		}

		int width = *source == '+' ? 6 : 4;

		source += *source == '+';
		append_code_point(scanner, &text, hex_value(scanner, source, width));
		source += width;
	}
	token->text = text.data;
}

static void
skip_digits(Scanner *scanner)
{
	while (is_digit(*scanner->at))
		scanner->at++;
}

static void
scan_number(Scanner *scanner, TdToken *token)
{
	token->kind = TD_TOKEN_INTEGER;
	skip_digits(scanner);
	if (*scanner->at == '.')
	{
		token->kind = TD_TOKEN_DECIMAL;
		scanner->at++;
		skip_digits(scanner);
	}
	if (*scanner->at == 'e' || *scanner->at == 'E')
	{
		const char *exponent = scanner->at + 1;

		/* Teradata prints a blank for a positive exponent's sign, and reads it back. */
		exponent += *exponent == '+' || *exponent == '-' ||
					(*exponent == ' ' && token->kind == TD_TOKEN_DECIMAL);
		if (is_digit(*exponent))
		{
			token->kind = TD_TOKEN_FLOAT;
			scanner->at = exponent;
			skip_digits(scanner);
		}
	}

	char *text = pnstrdup(scanner->start, scanner->at - scanner->start);
	char *blank = strchr(text, ' ');

	if (blank != NULL)
		*blank = '+';
	token->text = text;
}

/* PostgreSQL's $tag$ ... $tag$, so that DO and tdext.run() work in a Teradata session. */
static bool
scan_dollar_string(Scanner *scanner, TdToken *token)
{
	const char *end = scanner->at + 1;

	while (*end != '$' && at_word_byte(end))
		end++;
	if (*end++ != '$')
		return false;

	int length = end - scanner->at;
	const char *close = end;

	while ((close = strchr(close, '$')) != NULL && strncmp(close, scanner->at, length) != 0)
		close++;
	if (close == NULL)
		scan_error(scanner, "unterminated dollar-quoted string");
	token->kind = TD_TOKEN_STRING;
	token->text = pnstrdup(end, close - end);
	scanner->at = close + length;
	return true;
}

static bool
is_charset_prefix(const char *word)
{
	return strcmp(word, "_LATIN") == 0 || strcmp(word, "_UNICODE") == 0 ||
		   strcmp(word, "_KANJISJIS") == 0 || strcmp(word, "_KANJI1") == 0 ||
		   strcmp(word, "_GRAPHIC") == 0;
}

/* A word, or a literal that starts like one. */
static void
scan_word(Scanner *scanner, TdToken *token)
{
	while (at_word_byte(scanner->at))
		scanner->at++;

	int length = scanner->at - scanner->start;
	char *word = pnstrdup(scanner->start, length);
	const char *after = scanner->at + (word[0] == '_' ? strspn(scanner->at, " ") : 0);

	for (int i = 0; i < length; i++)
		word[i] = pg_ascii_toupper(word[i]);

	if (is_charset_prefix(word) && pg_strncasecmp(after, "U&'", 3) == 0)
	{
		scanner->at = after + 2;
		scan_unicode_escapes(scanner, token);
	}
	else if (strcmp(word, "U") == 0 && after[0] == '&' && (after[1] == '\'' || after[1] == '"'))
	{
		scanner->at++;
		scan_unicode_escapes(scanner, token);
	}
	else if (*after == '\'' && (is_charset_prefix(word) || strcmp(word, "N") == 0))
	{
		scanner->at = after;
		scan_string(scanner, token, strcmp(word, "_UNICODE") == 0);
	}
	else if (*after == '\'' && strcmp(word, "X") == 0)
	{
		token->text = scan_quoted(scanner);
		make_bytes(scanner, token);
	}
	else if (word[0] == '$' && length > 1 && (int) strspn(word + 1, "0123456789") == length - 1)
	{
		token->kind = TD_TOKEN_PARAMETER;
		token->text = word + 1;
	}
	else
	{
		token->kind = TD_TOKEN_WORD;
		token->text = pnstrdup(scanner->start, length);
		token->word = word;
	}
}

static void
scan_symbol(Scanner *scanner, TdToken *token)
{
	static const char *const pairs[][2] = {{"<=", "<="}, {">=", ">="}, {"<>", "<>"}, {"!=", "<>"},
										   {"^=", "<>"}, {"||", "||"}, {"!!", "||"}, {"**", "**"}};

	token->kind = TD_TOKEN_SYMBOL;
	if (at_broken_bars(scanner->at))
	{
		token->text = token->word = "||";
		scanner->at += 4;
		return;
	}
	for (size_t i = 0; i < lengthof(pairs); i++)
		if (scanner->at[0] == pairs[i][0][0] && scanner->at[1] == pairs[i][0][1])
		{
			token->text = token->word = pairs[i][1];
			scanner->at += 2;
			return;
		}
	if (*scanner->at == ';')
		scanner->markers = 0;
	token->text = token->word = pnstrdup(scanner->at++, 1);
}

static void
scan_token(Scanner *scanner, TdToken *token)
{
	skip_blanks_and_comments(scanner);

	char c = *scanner->at;

	*token = (TdToken){.location = scanner->at - scanner->request, .text = "", .word = ""};
	if (c == '\0')
		return;
	if (c == '\'')
		scan_string(scanner, token, false);
	else if (c == '"')
	{
		token->kind = TD_TOKEN_QUOTED_NAME;
		token->text = scan_quoted(scanner);
	}
	else if (is_digit(c) || (c == '.' && is_digit(scanner->at[1])))
		scan_number(scanner, token);
	else if (c == '?')
	{
		token->kind = TD_TOKEN_PARAMETER;
		token->text = psprintf("%d", ++scanner->markers);
		scanner->at++;
	}
	else if (!at_word_byte(scanner->at))
		scan_symbol(scanner, token);
	else if (c != '$' || !scan_dollar_string(scanner, token))
		scan_word(scanner, token);
	token->length = scanner->at - scanner->start;
}

static void
pair_parentheses(const char *request, TdToken *tokens, int count)
{
	int open[TD_MAX_NESTING];
	int depth = 0;

	for (int i = 0; i < count; i++)
	{
		if (tokens[i].word[0] == ')' && depth > 0)
			tokens[open[--depth]].partner = i;
		if (tokens[i].word[0] != '(')
			continue;
		if (depth == TD_MAX_NESTING)
			ereport(ERROR, (errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
							errmsg("statement is nested more than %d levels deep", TD_MAX_NESTING),
							td_scanner_errposition(request, tokens[i].location)));
		tokens[i].partner = count - 1;
		open[depth++] = i;
	}
}

TdToken *
td_scanner_scan(const char *request, int *count)
{
	Scanner scanner = {.request = request, .at = request};
	Size capacity = 24;
	TdToken *tokens = palloc(capacity * sizeof(TdToken));

	if (strnlen(request, TD_MAX_REQUEST_BYTES + 1) > TD_MAX_REQUEST_BYTES)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("request is longer than %d bytes", TD_MAX_REQUEST_BYTES)));
	*count = 0;
	do
	{
		CHECK_FOR_INTERRUPTS();
		if (*count == TD_MAX_REQUEST_TOKENS)
			ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
							errmsg("request has more than %d tokens", TD_MAX_REQUEST_TOKENS)));
		if ((Size) *count == capacity)
		{
			capacity *= 2;
			tokens = repalloc(tokens, capacity * sizeof(TdToken));
		}
		scan_token(&scanner, &tokens[*count]);
	} while (tokens[(*count)++].kind != TD_TOKEN_END);

	pair_parentheses(request, tokens, *count);
	return tokens;
}
