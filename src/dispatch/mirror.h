/*
 * Mirrors: the copies that nodes keep of the users' types, collations, functions, schemas and
 * extensions that shards need.
 *
 * Every node that holds a shard has every mirror, under the original's name.  Mirrors belong to the
 * bootstrap superuser; a domain has no constraints there, and no function is SECURITY DEFINER.
 */
#ifndef TD_DISPATCH_MIRROR_H
#define TD_DISPATCH_MIRROR_H

#include "access/htup.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "src/catalog/layout.h"

/* What a description refers to. */
typedef struct TdMirrorNeeds
{
	List *objects; /* of ObjectAddress */
	bool calls_user_code;
} TdMirrorNeeds;

/* Adds an object unless it is built in.  Raises an error for one that cannot be mirrored. */
extern void td_mirror_need(TdMirrorNeeds *needs, Oid class, Oid object);

/* The same for all that an expression refers to. */
extern void td_mirror_need_expression(TdMirrorNeeds *needs, Node *expression);

/* Is the object part of tdext or another extension, so that it needs no mirror of its own? */
extern bool td_mirror_comes_with_extension(Oid class, Oid object);

/* Mirrors what is not mirrored yet, on all nodes. */
extern void td_mirror_provide(const TdMirrorNeeds *needs);

/* Gives all mirrors to those nodes of a layout that are about to get their first shard. */
extern void td_mirror_prepare_nodes(const TdLayout *layout);

/* Brings all mirrors up to date on a node that has been down. */
extern void td_mirror_refresh(int node);

/*
 * The list is of ObjectAddresses that a command has changed or dropped, mirrored or not.  The first
 * is called before the shards follow that command, and the second after.  An address without an
 * object stands for a new function, which the body of a mirrored one may name.
 */
extern void td_mirror_follow_changes(const List *objects);
extern void td_mirror_follow_drops(const List *objects);

/* In mirror_describe.c: writes an object for td_mirror_define(), and adds what that refers to. */
extern void td_mirror_describe(StringInfo message, Oid class, Oid object, TdMirrorNeeds *needs);

/*
 * In mirror_body.c: adds what the definition of a function may name.  Returns the search path under
 * which its mirror must run, or "" if it sets its own.
 */
extern const char *td_mirror_need_body(HeapTuple function, const char *definition,
									   TdMirrorNeeds *needs);

/* In mirror_define.c, on a node: the handlers of the services mirror.*. */
extern void td_mirror_serve_define(StringInfo request, StringInfo reply);
extern void td_mirror_serve_drop(StringInfo request, StringInfo reply);
extern void td_mirror_serve_keep(StringInfo request, StringInfo reply);
extern void td_mirror_serve_forget(StringInfo request, StringInfo reply);

#endif
