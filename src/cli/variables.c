/*
 * The &variables of a utility script.  Every value is text, and counts as a number where it is one.
 */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "src/cli/failure.h"
#include "src/cli/variables.h"

#define MAX_DEPTH 100
#define MAX_VALUE_BYTES 65536

typedef struct Evaluation
{
	const TdVariables *variables;
	TdWords *words;
	int depth;
} Evaluation;

/* The binary operators, loosest first.  A comparison's code says which orders make it true. */
static const struct
{
	const char *spelling;
	int level;
	const char *code;
} operators[] = {{"OR", 1, "|"},		 {"AND", 2, "&"},  {"< >", 4, "<>"}, {"NE", 4, "<>"},
				 {"!|^|NOT =", 4, "<>"}, {"< =", 4, "<="}, {"LE", 4, "<="},	 {"> =", 4, ">="},
				 {"GE", 4, ">="},		 {"<|LT", 4, "<"}, {">|GT", 4, ">"}, {"=|EQ", 4, "="},
				 {"| |", 5, "."},		 {"+", 6, "+"},	   {"-", 6, "-"},	 {"*", 7, "*"},
				 {"/", 7, "/"},			 {"MOD", 7, "%"}};

#define NOT_LEVEL 3
#define COMPARISON_LEVEL 4
#define SIGN_LEVEL 8

static TdVariable *
find(const TdVariables *variables, const char *name, size_t length)
{
	for (int i = 0; i < variables->count; i++)
		if (strncasecmp(variables->list[i].name, name, length) == 0 &&
			variables->list[i].name[length] == '\0')
			return &variables->list[i];
	return NULL;
}

void
td_variables_set(TdVariables *variables, const char *name, const char *value)
{
	TdVariable *variable = find(variables, name, strlen(name));

	if (strlen(value) > MAX_VALUE_BYTES)
		td_fail("a variable holds at most %d bytes", MAX_VALUE_BYTES);
	if (variable == NULL)
		variable = td_pool_push(variables->list, variables->count);
	*variable = (TdVariable){name, value};
}

void
td_variables_set_number(TdVariables *variables, const char *name, int64_t value)
{
	td_variables_set(variables, name, td_pool_printf("%lld", (long long) value));
}

void
td_variables_start(TdVariables *variables)
{
	time_t now = time(NULL);
	struct tm local = *localtime(&now);
	static const char *const days[] = {"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"};
	char *date =
		td_pool_printf("%04d/%02d/%02d", local.tm_year + 1900, local.tm_mon + 1, local.tm_mday);

	td_variables_set(variables, "SYSDATE4", date);
	td_variables_set(variables, "SYSDATE", date + 2);
	td_variables_set(variables, "SYSTIME",
					 td_pool_printf("%02d:%02d:%02d", local.tm_hour, local.tm_min, local.tm_sec));
	td_variables_set(variables, "SYSDAY", days[local.tm_wday]);
	td_variables_set(variables, "SYSOS", "UNIX");
	td_variables_set(variables, "SYSUSER", getenv("USER") ? getenv("USER") : "");
	td_variables_set(variables, "SYSRC", "0");
}

char *
td_variables_substitute(const TdVariables *variables, const char *text)
{
	TdText out = {0};

	for (const char *sign; (sign = strchr(text, '&')) != NULL;)
	{
		const char *end = sign + 1;

		while (td_words_is_name_byte(*end))
			end++;

		const TdVariable *variable = find(variables, sign + 1, end - sign - 1);

		/* As in 'R&D', an ampersand that names no variable is only a character. */
		td_text_append(&out, text, sign - text + (variable == NULL));
		td_text_add(&out, variable ? variable->value : "");
		text = variable ? end + (*end == '.') : sign + 1 + (sign[1] == '&');
	}
	td_text_add(&out, text);
	return td_pool_take(&out);
}

static bool
is_number(const char *text, double *number)
{
	char *end;

	*number = strtod(text, &end);
	return end != text && end[strspn(end, " ")] == '\0' && isfinite(*number);
}

static double
number_of(const char *text)
{
	double number;

	if (!is_number(text, &number))
		td_fail("'%s' is not a number", text);
	return number;
}

static const char *
compare(const char *left, const char *code, const char *right)
{
	double a;
	double b;
	int order =
		is_number(left, &a) && is_number(right, &b) ? (a > b) - (a < b) : strcasecmp(left, right);

	return strchr(code, order < 0 ? '<' : order > 0 ? '>' : '=') ? "1" : "0";
}

static const char *
calculate(const char *left, char code, const char *right)
{
	if (code == '.')
		return td_pool_printf("%s%s", left, right);

	double a = number_of(left);
	double b = number_of(right);
	bool are_integers = strchr(left, '.') == NULL && strchr(right, '.') == NULL;

	if (b == 0 && (code == '/' || code == '%'))
		td_fail("division by zero");
	return td_pool_printf("%.15g", code == '|'	  ? a != 0 || b != 0
								   : code == '&'  ? a != 0 && b != 0
								   : code == '+'  ? a + b
								   : code == '-'  ? a - b
								   : code == '*'  ? a * b
								   : code == '%'  ? fmod(a, b)
								   : are_integers ? trunc(a / b)
												  : a / b);
}

static const char *evaluate(Evaluation *evaluation, int least_level);

static const char *
evaluate_operand(Evaluation *evaluation)
{
	TdWords *words = evaluation->words;
	const char *value;

	if (td_words_accept(words, "NOT"))
		return number_of(evaluate(evaluation, NOT_LEVEL)) != 0 ? "0" : "1";
	if (td_words_accept(words, "-"))
		return calculate("0", '-', evaluate(evaluation, SIGN_LEVEL));
	if (td_words_accept(words, "("))
	{
		value = evaluate(evaluation, 0);
		td_words_expect(words, ")");
		return value;
	}
	if (td_words_at_number(words))
	{
		value = td_words_value(words);
		return td_words_accept(words, ".") ? td_pool_printf("%s.%s", value, td_words_value(words))
										   : value;
	}
	if (words->kind != TD_WORD_PLAIN)
		return td_words_value(words);

	const TdVariable *variable = find(evaluation->variables, words->text, words->length);

	if (variable == NULL)
		td_words_fail(words, "a number, a string or a variable");
	td_words_next(words);
	return variable->value;
}

static const char *
evaluate(Evaluation *evaluation, int least_level)
{
	if (++evaluation->depth > MAX_DEPTH)
		td_fail("an expression can nest at most %d deep", MAX_DEPTH);

	const char *value = evaluate_operand(evaluation);

	for (int i = 0; i < TD_COUNT(operators); i++)
	{
		if (operators[i].level < least_level ||
			!td_words_accept(evaluation->words, operators[i].spelling))
			continue;

		const char *right = evaluate(evaluation, operators[i].level + 1);

		value = operators[i].level == COMPARISON_LEVEL
					? compare(value, operators[i].code, right)
					: calculate(value, *operators[i].code, right);
		i = -1;
	}
	evaluation->depth--;
	return value;
}

const char *
td_variables_evaluate(const TdVariables *variables, TdWords *words)
{
	return evaluate(&(Evaluation){variables, words}, 0);
}
