/*
 * How Teradata's names and literals are spelled in PostgreSQL.
 */
#ifndef TD_DIALECT_NAMES_H
#define TD_DIALECT_NAMES_H

#define TD_MAX_NAME_CHARS 128

/*
 * The name under which PostgreSQL stores a Teradata name: in lower case and, when longer than 63
 * bytes, cut and ended with a digest of the whole.  Applying it to its result changes nothing.
 */
extern char *td_name_fold(const char *written);

/* Whether a folded name stands for a value without parentheses, as DATE and USER do. */
extern bool td_name_is_builtin_value(const char *name);

/* A stored name as it must appear in SQL text, with an optional schema. */
extern const char *td_name_quote(const char *name);
extern const char *td_name_qualify(const char *schema, const char *name);

/* A string as a literal of unknown type, whatever standard_conforming_strings is. */
extern char *td_name_literal(const char *text);

#endif
