/*
 * Notes: what Teradata's dictionary knows about an object and PostgreSQL's catalog does not.
 *
 * A note is a security label of the provider "tdext" holding a JSON object of strings.  So it
 * follows renames, goes with its object, and is dumped with it.  The object's owner can write any
 * note, and everyone can read it: never trust one beyond that owner's rights, and keep no secret.
 */
#ifndef TD_DIALECT_DDL_NOTES_H
#define TD_DIALECT_DDL_NOTES_H

#include "nodes/pg_list.h"

#define TD_NOTE_PROVIDER "tdext"

/* Parallel lists of char *. */
typedef struct TdNote
{
	List *keys;
	List *values;
} TdNote;

extern void td_note_init(void);

extern TdNote *td_note_create(void);

/* NULL if the key is absent. */
extern const char *td_note_get(const TdNote *note, const char *key);
extern bool td_note_is(const TdNote *note, const char *key, const char *value);

/* A NULL value removes the key. */
extern void td_note_set(TdNote *note, const char *key, const char *value);

/* Sets every key of the changes; an empty value removes its key. */
extern void td_note_merge(TdNote *note, const TdNote *changes);

/* A list of strings, kept under "key.1", "key.2" and so on. */
extern List *td_note_get_list(const TdNote *note, const char *key);
extern void td_note_set_list(TdNote *note, const char *key, List *values);

/* The label; NULL for an empty note. */
extern char *td_note_text(const TdNote *note);

/* An object without a note has an empty one. */
extern TdNote *td_note_read(Oid catalog, Oid object, int column);

/* A relation's notes by attribute number, its own at 0.  Those that are absent are NULL. */
extern TdNote **td_note_read_columns(Oid relid, int count);

/* The caller has checked its right to change the object, and has locked it. */
extern void td_note_write(Oid catalog, Oid object, int column, const TdNote *note);

/* Keeps a name as it was written, in case and length, and gives it back while it is current. */
extern void td_note_set_name(TdNote *note, const char *written);
extern const char *td_note_full_name(const TdNote *note, const char *stored);

/* The time as notes keep it, in seconds since 1970. */
extern char *td_note_now(void);

/* Records who made or changed the object, and when. */
extern void td_note_stamp(TdNote *note);

#endif
