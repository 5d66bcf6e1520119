/*
 * The &variables of a utility script, and the expressions that set and test them.
 */
#ifndef TD_CLI_VARIABLES_H
#define TD_CLI_VARIABLES_H

#include "src/cli/words.h"

typedef struct TdVariable
{
	const char *name;
	const char *value;
} TdVariable;

typedef struct TdVariables
{
	TdVariable *list;
	int count;
} TdVariables;

/* Sets SYSDATE and the other variables of the clock, and SYSRC. */
extern void td_variables_start(TdVariables *variables);
extern void td_variables_set(TdVariables *variables, const char *name, const char *value);
extern void td_variables_set_number(TdVariables *variables, const char *name, int64_t value);

/* The text with each &name replaced.  A dot ends a name and is dropped; && is one ampersand. */
extern char *td_variables_substitute(const TdVariables *variables, const char *text);

/* Evaluates an expression; a comparison gives "1" or "0". */
extern const char *td_variables_evaluate(const TdVariables *variables, TdWords *words);

#endif
