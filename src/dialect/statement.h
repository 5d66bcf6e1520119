/*
 * Statements, and how a family of them plugs into the grammar.
 */
#ifndef TD_DIALECT_STATEMENT_H
#define TD_DIALECT_STATEMENT_H

#include "nodes/params.h"
#include "tcop/dest.h"

#include "src/dialect/parser.h"
#include "src/dialect/translate.h"

typedef enum TdStatementKind
{
	TD_STATEMENT_SQL,	  /* translates to one PostgreSQL statement, with or without rows */
	TD_STATEMENT_COMMAND, /* run by C code; returns no rows */
	TD_STATEMENT_NATIVE,  /* native_text is ready without the catalog: SET, COPY, COMMIT */
	TD_STATEMENT_BEGIN,	  /* BT, which nests; native_text is "BEGIN" */
	TD_STATEMENT_END,	  /* ET; native_text is "COMMIT" */
} TdStatementKind;

typedef struct TdStatement TdStatement;

/* A family's own struct starts with this one. */
struct TdStatement
{
	TdStatementKind kind;
	const char *tag; /* the command tag, without counts: "SELECT", "CREATE MACRO" */
	const char *native_text;

	/* SQL: the statement to run.  COMMAND: what tdext.translate() shows; may be NULL. */
	char *(*translate)(const TdStatement *statement, TdTranslator *translator);

	/* COMMAND: does the work, inside a transaction and an SPI connection. */
	void (*execute)(const TdStatement *statement, TdTranslator *translator);

	/* Set by td_statement_parse(). */
	const char *request;
	int location;		 /* of its first token, LOCKING included */
	int length;			 /* without the semicolon */
	int parameter_count; /* the highest $n, or the number of ? */
	List *locks;		 /* TdLocking */
	List *using_fields;	 /* TdColumn: the names that USING gives to the parameters */
	TdChange *change;	 /* the tree of an INSERT, UPDATE, DELETE or MERGE; else NULL */
	TdQuery *query;		 /* a SELECT's tree; else NULL */
};

/*
 * Parses a statement up to its semicolon, or returns NULL with the position unchanged if it
 * belongs to another family.  Families are asked before the built-in statements (queries, DML,
 * transactions, EXPLAIN, and PostgreSQL's SET, RESET, SHOW, COPY and the like).
 */
typedef TdStatement *(*TdStatementFamily)(TdParser *parser);

/* Call while the library loads. */
extern void td_statement_register(TdStatementFamily family);

/* Parses one statement of any family and leaves the semicolon. */
extern TdStatement *td_statement_parse(TdParser *parser);

/* The same where other text may follow it. */
extern TdStatement *td_statement_parse_part(TdParser *parser);

/* What tdext.translate() shows: as td_statement_sql(), but what a COMMAND would run. */
extern char *td_statement_show(const TdStatement *statement, TdTranslator *translator);

/*
 * One PostgreSQL statement that does the work, for any kind: a COMMAND comes out as
 * DO LANGUAGE teradata.  Takes the locks that LOCKING asks for.
 */
extern char *td_statement_sql(const TdStatement *statement, TdTranslator *translator);

/* Takes the locks of a COMMAND and executes it; needs an SPI connection. */
extern void td_statement_execute(const TdStatement *statement, TdTranslator *translator);

/*
 * Runs a statement inside the caller's transaction.  Parameters ($n in the text) may be NULL; rows
 * go to the receiver, or nowhere if it is NULL.  Returns the activity count.
 */
extern uint64 td_statement_run(const TdStatement *statement, TdTranslator *translator,
							   ParamListInfo parameters, DestReceiver *receiver);

#endif
