/*
 * The nodes of the cluster, as the PE's database lists them.
 */
#ifndef TD_CATALOG_MEMBER_H
#define TD_CATALOG_MEMBER_H

#include "nodes/pg_list.h"

/* Node ids run from 1 to this, and fit in seven bits.  The id of a dropped node is used again. */
#define TD_MAX_NODES 120

typedef enum TdMemberState
{
	TD_MEMBER_UP,
	TD_MEMBER_DOWN,
	TD_MEMBER_CATCHING_UP
} TdMemberState;

typedef struct TdMember
{
	int id;
	char *name;
	char *conninfo; /* may hold a password: never show it */
	char *clique;	/* or NULL */
	TdMemberState state;
} TdMember;

/*
 * The TdMembers of the current database in the order of their ids; NIL on one instance, on a node,
 * and without the extension.  Cached, read-only, and valid until the transaction ends.
 */
extern List *td_member_list(void);

/* Whether there are nodes, even while DROP EXTENSION is under way. */
extern bool td_member_any(void);

/* Both raise an error if there is no such node. */
extern const TdMember *td_member_get(int id);
extern const TdMember *td_member_named(const char *name);

/* NULL if there is no such node. */
extern const TdMember *td_member_find(int id);

/* Adds or replaces the node of that id; removes it.  The caller holds td_map_lock_for_change(). */
extern void td_member_store(const TdMember *member);
extern void td_member_remove(int id);

/* What nodes know this PE's database by; never 0. */
extern uint64 td_member_cluster_id(void);

/* Tells a PE from the one whose standby it was. */
typedef struct TdReign
{
	uint64 system;
	uint32 timeline;
} TdReign;

/* The cluster that this database is a node of, its id there, and its PE; all 0 if it is none. */
typedef struct TdMembership
{
	uint64 cluster;
	int node;
	TdReign reign;
} TdMembership;

extern TdMembership td_member_membership(void);
extern void td_member_set_membership(TdMembership membership);

#endif
