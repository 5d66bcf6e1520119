/*
 * Teradata's rights on top of PostgreSQL's privileges.
 *
 * A right is recorded in the note of its database or object, under "right CODE grantee".  One that
 * PostgreSQL has is also granted: on the object, or on every object of the database, now and when
 * Teradata's DDL creates another.  A record counts only for a role that holds USAGE on the schema
 * in its own name, so it does not pass to a later role of the same name.
 */
#ifndef TD_DIALECT_DDL_RIGHTS_H
#define TD_DIALECT_DDL_RIGHTS_H

#include "src/dialect/ddl/object.h"

/* A GRANT or REVOKE for one grantee. */
typedef struct TdGrant
{
	bool revoke;
	bool grant_option;	 /* WITH GRANT OPTION, or GRANT OPTION FOR */
	List *codes;		 /* char *: as in DBC.AllRightsV */
	const char *grantee; /* a role, a database, or "public" */
} TdGrant;

/* Whether the note of a database, or of an object in it, gives the current user a right (NULL:
 * any). */
extern bool td_rights_held(const TdNote *note, Oid schema, const char *code, bool grant_option);

/* The same from either note of an object. */
extern bool td_rights_held_on(const TdObject *object, const char *code);

/* The PostgreSQL privilege behind a right on this kind of object, or NULL. */
extern const char *td_rights_privilege(const char *code, TdObjectKind kind);

extern void td_rights_on_database(TdScript *script, const char *database, const TdGrant *grant);
extern void td_rights_on_object(TdScript *script, const TdObject *object, const TdGrant *grant);
extern void td_rights_on_columns(TdScript *script, const TdObject *table, const char *code,
								 List *columns, const TdGrant *grant);

/* Rights such as CREATE ROLE, which are only recorded, in the note of the grantee's role. */
extern void td_rights_on_system(TdScript *script, const TdGrant *grant);

/* Hands a new object to its database, and gives it the rights granted on that database. */
extern void td_rights_adopt(TdScript *script, TdObject *object);

/* An object's privileges, to be put on the one that takes its place; its owner's among them. */
extern List *td_rights_save(const TdObject *object);
extern void td_rights_restore(TdScript *script, const TdObject *object, List *saved);

/* grant.c.  The caller has taken GRANT or REVOKE. */
extern TdStatement *td_grant_parse(TdParser *parser, bool revoke);

#endif
