/*
 * Databases, users, roles and profiles, and the state of a session.
 *
 * A database is a schema with a note.  A user is a login role and a schema of the same name.  A
 * profile is a role without login whose name starts with TD_PROFILE_PREFIX.
 */
#ifndef TD_DIALECT_DDL_DATABASE_H
#define TD_DIALECT_DDL_DATABASE_H

#include "src/dialect/ddl/notes.h"
#include "src/dialect/ddl/script.h"

#define TD_PROFILE_PREFIX "Profile "

typedef enum TdSpace
{
	TD_SPACE_PERM,
	TD_SPACE_SPOOL,
	TD_SPACE_TEMP,
	TD_SPACE_COUNT
} TdSpace;

/* What follows AS in CREATE or MODIFY of a database, user or profile. */
typedef struct TdDatabaseOptions
{
	TdNote *recorded;			   /* an empty value stands for NULL */
	TdExpr *sizes[TD_SPACE_COUNT]; /* NULL: not stated */
	bool has_password;
	const char *password; /* NULL: none */
	TdName journal;		  /* DEFAULT JOURNAL TABLE; may have no name */
	bool drops_journal;
} TdDatabaseOptions;

/* database_options.c */
extern TdDatabaseOptions td_database_parse_options(TdParser *parser, bool profile);

/* The options as changes to a note, with the sizes worked out. */
extern TdNote *td_database_evaluate_options(const TdScript *script,
											const TdDatabaseOptions *options);

/* database.c.  The caller has taken the verb; NULL if something else is named. */
extern TdStatement *td_database_parse_create(TdParser *parser);
extern TdStatement *td_database_parse_modify(TdParser *parser);
extern TdStatement *td_database_parse_drop(TdParser *parser);
extern TdStatement *td_database_parse_delete(TdParser *parser);
extern TdStatement *td_database_parse_give(TdParser *parser);

/* Whether Teradata ships a database of this name. */
extern bool td_database_is_system(const char *name);

/* The databases and users that it owns, directly or not (char *). */
extern List *td_database_descendants(const char *name);

/* role.c */
extern TdStatement *td_role_parse_create(TdParser *parser);
extern TdStatement *td_role_parse_modify(TdParser *parser);
extern TdStatement *td_role_parse_drop(TdParser *parser);
extern char *td_role_of_profile(const char *profile);

/* Makes a role, after checking the user's right to and that the name is free (5612). */
extern void td_role_create(TdScript *script, const char *name, int location, bool login);

/* Drops a role with its privileges.  Its tables pass to the owners of their databases. */
extern void td_role_drop(TdScript *script, const char *name);

/* Gives a user's role the settings that the user's note and profile call for, where they changed.
 */
extern void td_role_apply_settings(TdScript *script, const char *user, const TdNote *note,
								   const TdNote *changes);

/* password.c */
extern void td_password_init(void);

/* The text without its password; NULL if it has none. */
extern char *td_password_mask(const char *text);

/* Takes the password out of the text that pg_stat_activity shows. */
extern void td_password_hide_activity(void);
extern void td_password_set(TdScript *script, const char *user, const char *password);

/* session.c.  NULL if the statement is none of DATABASE, SET QUERY_BAND, SET ROLE and the like. */
extern void td_session_state_init(void);
extern TdStatement *td_session_state_parse(TdParser *parser);

/* What GetQueryBand() and ACCOUNT give. */
extern char *td_session_state_bands(void);
extern char *td_session_state_account_string(void);

#endif
