/*
 * Macros, procedures, SQL functions and triggers: their definition and their use.
 */
#ifndef TD_DIALECT_PROC_ROUTINE_H
#define TD_DIALECT_PROC_ROUTINE_H

#include "src/dialect/ddl/object.h"
#include "src/dialect/proc/program.h"

typedef struct TdParameter
{
	TdColumnDef *column;
	bool in;
	bool out;
	bool optional; /* it has a default in PostgreSQL's catalog */
} TdParameter;

/* routine.c.  The caller has taken CREATE or REPLACE; NULL if no such routine comes next. */
extern TdStatement *td_routine_parse(TdParser *parser, bool replace, bool abbreviated);

/* ALTER PROCEDURE ... COMPILE, which has nothing to do: statements are translated as they run. */
extern TdStatement *td_routine_parse_compile(TdParser *parser);

/* The parameters of any routine (TdParameter), with Teradata's attributes where it has them. */
extern List *td_routine_parameters(const TdObject *routine);

/* The body of a macro, or NULL if it was not made from Teradata's text. */
extern TdProgram *td_routine_macro_program(const TdObject *macro);

/* What follows the signature in the definition of a compiled routine. */
extern char *td_routine_body_sql(const char *schema, bool invoker, const TdProgram *program,
								 List *row_columns, const char *result);

/* trigger.c */
extern TdStatement *td_trigger_parse(TdParser *parser, bool replace);
extern TdStatement *td_trigger_parse_alter(TdParser *parser);

/* call.c.  The caller has taken CALL or EXEC. */
extern TdStatement *td_call_parse(TdParser *parser, TdObjectKind kind);
extern bool td_call_is_call(const TdStatement *statement);
extern List *td_call_arguments(const TdStatement *call);

/* The arguments, from 1, for which a CALL returns a value. */
extern List *td_call_outputs(const TdStatement *call, const TdTranslator *translator);

#endif
