/*
 * Finds the objects that Teradata's DDL names.
 */
#ifndef TD_DIALECT_DDL_LOOKUP_H
#define TD_DIALECT_DDL_LOOKUP_H

#include "catalog/objectaddress.h"
#include "storage/lockdefs.h"

#include "src/dialect/ddl/notes.h"
#include "src/dialect/ddl/script.h"

/*
 * The setting that lists the databases in which a stored view or routine finds unqualified names.
 * It stands in for search_path, through which others could substitute operators.
 */
#define TD_HOME_DATABASES "tdext.home_databases"

typedef enum TdObjectKind
{
	TD_OBJECT_TABLE,
	TD_OBJECT_VIEW,
	TD_OBJECT_JOIN_INDEX,
	TD_OBJECT_HASH_INDEX,
	TD_OBJECT_MACRO,
	TD_OBJECT_PROCEDURE,
	TD_OBJECT_FUNCTION,
	TD_OBJECT_TRIGGER,
	TD_OBJECT_ANY
} TdObjectKind;

typedef struct TdObjectClass
{
	const char *phrase;		/* "JOIN INDEX" */
	const char *noun;		/* "join index": in messages, and the "kind" of its note */
	const char *keyword;	/* PostgreSQL's word in DROP and ALTER */
	const char *drop_right; /* the code of the right to drop it */
	int exists_error;
	int missing_error;
} TdObjectClass;

/* Indexed by TdObjectKind. */
extern const TdObjectClass td_object_classes[];

/* A relation or a routine; a trigger is its function. */
typedef struct TdObject
{
	TdObjectKind kind;
	Oid catalog; /* pg_class or pg_proc */
	Oid oid;	 /* InvalidOid: not found */
	Oid schema;
	Oid owner;
	const char *name;
	const char *sql; /* qualified; a routine's has its argument types */
} TdObject;

extern void td_lookup_init(void);

/* Takes TABLE, VIEW, MACRO and so on, or returns TD_OBJECT_ANY. */
extern TdObjectKind td_lookup_parse_kind(TdParser *parser);

/* The databases of TD_HOME_DATABASES (char *). */
extern List *td_lookup_home_databases(void);

/* All databases in which unqualified names are looked for, in order (char *). */
extern List *td_lookup_default_databases(void);

/* The value of TD_HOME_DATABASES for an object that is being created in this database. */
extern char *td_lookup_home_setting(const char *schema);

/* Records in a note where and in which session mode the object's text is to be read. */
extern void td_lookup_note_home(TdNote *note, const char *schema);

/* Reads names and text that way, until the caller leaves its level of settings. */
extern void td_lookup_enter_home(TdTranslator *translator, const TdNote *note);

/* Raises 3802 unless missing_ok. */
extern Oid td_lookup_database(const TdTranslator *translator, const char *name, int location,
							  bool missing_ok);
extern Oid td_lookup_database_owner(Oid schema);

/* Whether the name can be that of a volatile table: bare, or qualified by the user's name. */
extern bool td_lookup_may_be_volatile(const TdName *name);

/* The database of a new object.  A running script checks that the user may create in it. */
extern const char *td_lookup_new_schema(const TdScript *script, const TdName *name);

/* Raises 3803 or the like if the database has a relation or routine of this name. */
extern void td_lookup_refuse_existing(const TdScript *script, const char *schema,
									  const TdName *name);

/* Neither locks nor checks rights.  Raises an error if the name is that of another kind. */
extern TdObject td_lookup_object(const TdTranslator *translator, const TdName *name,
								 TdObjectKind kind, bool missing_ok);
extern TdObject td_lookup_in_schema(Oid schema, const char *name, TdObjectKind kind);
extern TdObject td_lookup_by_oid(Oid catalog, Oid oid);

/* Checks that the user owns the object (3523), and locks it if the script runs. */
extern void td_lookup_lock_owned(const TdScript *script, const TdObject *object, LOCKMODE mode);

/* Raises 5628. */
extern AttrNumber td_lookup_column(const TdTranslator *translator, Oid relid, const char *name,
								   int location);

#endif
