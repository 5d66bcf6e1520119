/*
 * The objects of a server or of an archive, and those that a statement chooses among them.
 */
#ifndef TD_CLI_ARC_OBJECTS_H
#define TD_CLI_ARC_OBJECTS_H

#include "src/cli/arc/statement.h"

/* These letters are in archives. */
typedef enum TdObjectKind
{
	TD_OBJECT_DATABASE = 'd',
	TD_OBJECT_TABLE = 'r',
	TD_OBJECT_JOURNAL = 'j',
	TD_OBJECT_PARENT = 'p', /* a table that PostgreSQL partitions */
	TD_OBJECT_VIEW = 'v',
	TD_OBJECT_MATERIALIZED_VIEW = 'm',
	TD_OBJECT_FOREIGN_TABLE = 'f',
	TD_OBJECT_SEQUENCE = 'S',
	TD_OBJECT_ROUTINE = 'x',
	TD_OBJECT_OTHER = 'o'
} TdObjectKind;

/* So are these. */
typedef enum TdChoice
{
	TD_UNCHOSEN = '-',
	TD_NEEDED = 'n', /* by a chosen object; it is made if it is missing, and never replaced */
	TD_CHOSEN = 'c',
	TD_EXCLUDED = 'e' /* by EXCLUDE TABLES; a restore of its database leaves it alone */
} TdChoice;

/* An object with its parts: indexes, constraints, triggers, sequences.  No string is NULL. */
typedef struct TdObject
{
	TdObjectKind kind;
	const char *database; /* as stored, like the name */
	const char *name;	  /* of a database, the same */
	const char *written;  /* the name in full, in its creator's case */
	const char *parent;	  /* a database's owner; the identity of a partition's table */
	const char *journal;  /* the identity of a table's */
	const char *type;	  /* as DROP spells it */
	const char *identity; /* qualified, with every name in quotes */
	const char *owner;

	/* On a server. */
	uint32_t catalog;
	uint32_t oid;

	/* In an archive. */
	TdChoice archived;		/* on a server, TD_CHOSEN */
	int section;			/* that has its rows; 0 for none */
	const char *columns;	/* of those rows */
	const char *condition;	/* that chose their partitions, as it was written */
	const char *partitions; /* the same, from td_arc_partitions() */
	const char *position;	/* in its journal */

	/* By the present statement. */
	TdChoice choice;
	const TdArcItem *item;
} TdObject;

typedef struct TdObjects
{
	TdObject *list;
	int count;
	TdObject **by_identity;
} TdObjects;

/* Every user's object on the server, in the order of catalog and oid; in the pool. */
extern TdObjects td_objects_list(void);
extern TdObject *td_objects_find(const TdObjects *objects, uint32_t catalog, uint32_t oid);

/* Call when identities have been set or changed. */
extern void td_objects_index(TdObjects *objects);

/* After a COPY has renamed objects two may have one identity; these find one that is chosen. */
extern TdObject *td_objects_find_identity(const TdObjects *objects, const char *identity);
extern TdObject *td_objects_find_database(const TdObjects *objects, const char *stored);

/* The stored name of a database, or with `database` of an object in it; NULL if there is none. */
extern const char *td_objects_resolve(const TdObjects *objects, const char *database,
									  const char *written);

/* Sets each choice.  `file` names the archive that the objects are from, or is NULL. */
extern void td_objects_choose(TdObjects *objects, const TdArcStatement *statement,
							  const char *file);

/* Does the item's EXCLUDE TABLES name the object? */
extern bool td_objects_is_excluded(const TdArcItem *item, const TdObject *object);

/* A table or view of any kind, but no journal. */
extern bool td_objects_is_relation(const TdObject *object);

/* For messages: its type and its name. */
extern const char *td_objects_describe(const TdObject *object);

#endif
