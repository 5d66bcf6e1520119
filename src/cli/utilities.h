/*
 * The subcommands.  Each returns the program's exit code, or fails.
 */
#ifndef TD_CLI_UTILITIES_H
#define TD_CLI_UTILITIES_H

#include "src/cli/script.h"

extern int td_bteq_run(TdScript *script);
extern int td_fastload_run(TdScript *script);
extern int td_multiload_run(TdScript *script);
extern int td_tpump_run(TdScript *script);
extern int td_fastexport_run(TdScript *script);
extern int td_arc_run(TdScript *script);

/* Whether a command-line argument is one of ARC's NAME=value parameters, which then applies. */
extern bool td_arc_take_parameter(const char *argument);

typedef struct TdCsvOptions
{
	const char *table;
	const char *path;
	const char *delimiter;	/* NULL: from the file's first lines */
	const char *date_order; /* "dmy", "mdy" or NULL */
	const char *rejects;	/* NULL: beside the file */
	bool decimal_comma;
} TdCsvOptions;

extern int td_csv_load(const TdCsvOptions *options);

#endif
