/*
 * What all objects in a database share: being created, replaced, dropped and granted.
 */
#ifndef TD_DIALECT_DDL_OBJECT_H
#define TD_DIALECT_DDL_OBJECT_H

#include "nodes/parsenodes.h"

#include "src/dialect/ddl/lookup.h"
#include "src/dialect/ddl/notes.h"

/* A view or routine to be made. */
typedef struct TdDefinition
{
	TdObjectKind kind;
	const char *schema;
	TdName name;
	bool replace;
	const char *sql;	   /* what follows CREATE [OR REPLACE] */
	const char *signature; /* a function's qualified name and argument types; else NULL */
	TdNote *note;		   /* to be merged into its note */
} TdDefinition;

/* object.c.  A replacement keeps the rights and the comment.  No OID when only showing. */
extern TdObject td_object_define(TdScript *script, const TdDefinition *definition);

/* Records the statement that made or changed an object, with these changes (or NULL). */
extern void td_object_record(const TdScript *script, const TdObject *object, const TdNote *changes);

/* Checks the right to drop it, and suspends the views that read it. */
extern void td_object_drop(TdScript *script, const TdObject *object);

/*
 * Whether the current user may change an object that they do not own: by the right to drop it, or
 * by another (a code, or NULL).  The change then runs as the owner, so it must hold no user's code.
 */
extern bool td_object_is_lent(const TdObject *object, const char *other_right);

typedef struct TdChanger
{
	bool lent;
	TdActing acting;
} TdChanger;

/* Locks an object that the user owns (3523), or else has been lent, and then acts as its owner. */
extern TdChanger td_object_begin_change(const TdScript *script, const TdObject *object, bool lent,
										LOCKMODE mode);
extern void td_object_end_change(TdChanger changer);

/* Drops tables (Oid) that may refer to each other, with the current user's own rights. */
extern void td_object_drop_tables(TdScript *script, List *tables);

/* A name as DROP, RENAME, COMMENT, HELP, SHOW and GRANT give it. */
typedef struct TdObjectName
{
	TdObjectKind kind;
	TdName name;
	bool specific;	/* SPECIFIC FUNCTION */
	bool has_types; /* a function with its list of types */
	List *types;	/* TdType * */
} TdObjectName;

/* object_parse.c.  Takes a kind if one comes next. */
extern void td_object_parse_kind(TdParser *parser, TdObjectName *name);
extern void td_object_parse_name(TdParser *parser, TdObjectName *name);
extern TdObject td_object_find(const TdTranslator *translator, const TdObjectName *name,
							   bool missing_ok);
extern TdStatement *td_object_parse_drop(TdParser *parser);
extern TdStatement *td_object_parse_rename(TdParser *parser);

/* comment.c */
extern TdStatement *td_comment_parse(TdParser *parser);

/* view.c.  The caller has taken CREATE or REPLACE. */
extern TdStatement *td_view_parse(TdParser *parser, bool replace, bool abbreviated);
extern TdStatement *td_view_parse_index(TdParser *parser);

/* The tree of SELECT * FROM name. */
extern TdQuery *td_view_select_all(const TdName *name);

/*
 * Teradata's views bind by name, so their tables may be dropped and made again.  Suspending cuts
 * the Teradata views that read a relation loose from it: they raise an error when read.  Resuming
 * compiles again the suspended views that mention a name.
 */
extern void td_view_suspend_readers(const TdScript *script, const TdObject *relation);
extern void td_view_resume(const TdScript *script, const char *name);

/* Forgets the text of a view that CREATE OR REPLACE VIEW has just defined anew. */
extern void td_view_after_replace(const ViewStmt *statement);

/* statistics.c */
extern TdStatement *td_statistics_parse_collect(TdParser *parser);
extern TdStatement *td_statistics_parse_drop(TdParser *parser);

/* What follows HELP or SHOW, if that is STATISTICS. */
extern bool td_statistics_parse_table(TdParser *parser, TdName *table);

/* help.c.  The caller has taken HELP or SHOW; NULL if SHOW names a setting. */
extern TdStatement *td_help_parse(TdParser *parser);
extern TdStatement *td_help_parse_show(TdParser *parser);

#endif
