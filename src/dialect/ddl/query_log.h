/*
 * The query log: which requests are logged, and the record of each.
 *
 * Failed and rolled-back requests are logged too, so the records are lines in a file, outside any
 * transaction.  The rules are in the note of the PostgreSQL database.
 */
#ifndef TD_DIALECT_DDL_QUERY_LOG_H
#define TD_DIALECT_DDL_QUERY_LOG_H

#include "src/dialect/statement.h"

typedef struct TdQueryLogRule
{
	int text_chars;	 /* of QueryText */
	bool whole_text; /* WITH SQL */
} TdQueryLogRule;

/* query_log_rules.c.  NULL if the statement is not about query logging. */
extern TdStatement *td_query_log_parse(TdParser *parser);

/* False if the user's requests are not logged. */
extern bool td_query_log_find_rule(const char *user, TdQueryLogRule *rule);

/* query_log.c.  Called for each statement of a client's request, and each time that it runs. */
extern void td_query_log_begin(const char *request, const char *tag);

/* Called with each message for the client; ReadyForQuery writes the record. */
extern void td_query_log_reply(char type, const char *body);

#endif
