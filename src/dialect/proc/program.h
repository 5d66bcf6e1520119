/*
 * The body of a macro, procedure or trigger as a list of instructions; see README.md.
 */
#ifndef TD_DIALECT_PROC_PROGRAM_H
#define TD_DIALECT_PROC_PROGRAM_H

#include "src/dialect/ddl/table.h"

/* Variables of the compiled routine.  Capitals keep them apart from the user's. */
#define TD_VAR_SQLCODE "\"SqlCode\""
#define TD_VAR_SQLSTATE "\"SqlState\""
#define TD_VAR_ACTIVITY "\"Activity\""
#define TD_VAR_MESSAGE "\"Message\""
#define TD_VAR_RAISED "\"Raised\""
#define TD_VAR_CONDITION "\"Condition\""

#define TD_SUCCEEDED TD_VAR_SQLCODE " := 0; " TD_VAR_SQLSTATE " := '00000';"

/* The SQLSTATE of a condition that was declared without one. */
#define TD_USER_CONDITION "45000"

/* The number of an instruction, from 1. */
typedef struct TdLabel
{
	int address;
} TdLabel;

typedef enum TdVariableKind
{
	TD_VARIABLE_VALUE,
	TD_VARIABLE_LOOP_ROW,	 /* of FOR: its sql is the cursor's handle */
	TD_VARIABLE_TRIGGER_ROW, /* OLD or NEW */
	TD_VARIABLE_CURSOR,
	TD_VARIABLE_STATEMENT, /* of PREPARE: holds the text */
	TD_VARIABLE_CONDITION
} TdVariableKind;

typedef struct TdVariable
{
	TdVariableKind kind;
	const char *name;
	const char *sql;
	TdType type;		  /* VALUE */
	const char *sqlstate; /* CONDITION; NULL if it has none */

	/* CURSOR */
	TdFragment query;
	struct TdVariable *prepared; /* in place of the query */
	bool returned;
	bool to_client;
	bool fetched;	/* a FETCH names it */
	bool updatable; /* a WHERE CURRENT OF names it */
} TdVariable;

typedef struct TdHandler
{
	TdLabel start;
	List *sqlstates;  /* char * */
	List *conditions; /* TdVariable, those without a SQLSTATE */
	bool exception;
	bool warning;
	bool not_found;
} TdHandler;

/* A compound statement, a loop, or the action of a handler. */
typedef struct TdBlock
{
	struct TdBlock *parent;
	const char *label;
	List *variables; /* TdVariable */
	List *handlers;	 /* TdHandler */
	bool is_action;	 /* the parent's handlers do not cover it */
	TdLabel *repeat; /* a loop's: where ITERATE goes */
	TdLabel end;
} TdBlock;

/* Where a value goes. */
typedef struct TdTarget
{
	const TdVariable *variable; /* NULL: nowhere */
	const char *field;			/* of a trigger's row */
} TdTarget;

typedef enum TdOperation
{
	TD_OP_PLPGSQL,	   /* text */
	TD_OP_JUMP,		   /* to jump */
	TD_OP_JUMP_UNLESS, /* value */
	TD_OP_ASSIGN,	   /* targets: value, or declared, or else text of the type of source_type */
	TD_OP_RUN,		   /* value: a statement; its rows become a result set */
	TD_OP_RUN_INTO,	   /* value: a SELECT of at most one row; targets */
	TD_OP_CALL,		   /* value: a CALL */
	TD_OP_RETURNED,	   /* follows it; targets by argument */
	TD_OP_PREPARE,	   /* variable, value */
	TD_OP_EXECUTE,	   /* variable or else value; arguments */
	TD_OP_OPEN,		   /* variable, arguments */
	TD_OP_FETCH,	   /* variable, targets, text: the direction; with jump, a FOR loop's */
	TD_OP_CLOSE,	   /* variable */
	TD_OP_SIGNAL,	   /* text: the SQLSTATE, or NULL for RESIGNAL; variable; value: the message */
	TD_OP_BEGIN,
	TD_OP_COMMIT,
	TD_OP_ROLLBACK
} TdOperation;

typedef struct TdInstruction
{
	TdOperation operation;
	TdBlock *block;
	TdLabel *jump;
	TdLabel *resume;  /* where a CONTINUE handler goes on; NULL for the next instruction */
	TdFragment value; /* a statement's has no expr */
	const char *text;
	TdType source_type;
	const TdColumnDef *declared;
	TdVariable *variable;
	List *targets;	 /* TdTarget */
	List *arguments; /* TdFragment * */
} TdInstruction;

typedef struct TdProgram
{
	List *instructions;
	List *variables;   /* every TdVariable that the routine must declare */
	List *statements;  /* a macro's TdStatements */
	int resumptions;   /* CONTINUE handlers, each with a variable "Resume n" */
	bool is_procedure; /* each statement is a request of its own */
	TdBlock *root;	   /* holds the parameters */
	TdBlock *current;  /* while parsing */
} TdProgram;

/* program.c */
extern TdProgram *td_program_create(void);
extern TdInstruction *td_program_add(TdProgram *program, TdOperation operation);
extern void td_program_add_jump(TdProgram *program, TdLabel *label);

/* Makes the label stand for the next instruction. */
extern void td_program_place(const TdProgram *program, TdLabel *label);
extern TdBlock *td_program_open_block(TdProgram *program, const char *label);
extern void td_program_close_block(TdProgram *program);

/* Adds a variable to a block.  Unless sql names one that exists, the routine will declare it. */
extern TdVariable *td_program_declare(TdProgram *program, TdBlock *block, TdVariableKind kind,
									  const char *name, const char *sql);

/* The innermost variable of that name, in the block with that label if one is given; or NULL. */
extern TdVariable *td_program_find(const TdBlock *block, TdVariableKind kind, const char *label,
								   const char *name);

/* control_parse.c: one statement of a procedure, without its semicolon. */
extern void td_program_parse_statement(TdParser *parser, TdProgram *program);

/* program_parse.c: a statement that holds no other. */
extern void td_program_parse_simple(TdParser *parser, TdProgram *program);
extern TdFragment td_program_parse_cursor_query(TdParser *parser);
extern const char *td_program_parse_sqlstate(TdParser *parser);
extern TdVariable *td_program_prepared(TdProgram *program, const char *name);

/* One statement of a macro or trigger; and any number with their semicolons, up to ")" or END. */
extern void td_program_parse_request(TdParser *parser, TdProgram *program);
extern void td_program_parse_requests(TdParser *parser, TdProgram *program);

/* compile.c.  row_columns (TdColumn) and result are a trigger's; else NIL and "". */
extern char *td_program_compile(const TdProgram *program, List *row_columns, const char *result);

/* compile_value.c: PL/pgSQL expressions. */
extern char *td_program_value_sql(const TdBlock *block, const TdFragment *value,
								  const TdType *type);
extern char *td_program_condition_sql(const TdBlock *block, const TdFragment *condition);
extern char *td_program_argument_sql(const TdBlock *block, const TdFragment *value);

/* The arguments with which embedded.c runs a fragment: its text, declarations and values. */
extern char *td_program_embed(const TdBlock *block, const TdFragment *fragment);

#endif
