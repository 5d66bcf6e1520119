/*
 * The list of nodes, and what this database is to a cluster.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "src/catalog/catalog.h"
#include "src/catalog/member.h"
#include "src/catalog/registry.h"

typedef struct Identity
{
	uint64 seed;
	TdMembership membership;
} Identity;

static void *
build_member(const Datum *values, const bool *nulls)
{
	TdMember *member = palloc(sizeof(TdMember));

	member->id = DatumGetInt32(values[0]);
	member->name = TextDatumGetCString(values[1]);
	member->conninfo = TextDatumGetCString(values[2]);
	member->clique = nulls[3] ? NULL : TextDatumGetCString(values[3]);
	member->state = DatumGetInt32(values[4]);
	return member;
}

static void *
build_identity(const Datum *values, const bool *nulls)
{
	Identity *identity = palloc(sizeof(Identity));

	identity->seed = DatumGetUInt64(values[0]);
	identity->membership =
		(TdMembership){.cluster = DatumGetUInt64(values[1]),
					   .node = DatumGetInt32(values[2]),
					   .reign = {DatumGetUInt64(values[3]), DatumGetUInt32(values[4])}};
	return identity;
}

static TdRegistryCache members = {"node_registry", build_member};
static TdRegistryCache identities = {"identity_registry", build_identity};

List *
td_member_list(void)
{
	/* pg_upgrade makes the registries one by one, and fills them last. */
	return td_catalog_present() && !IsBinaryUpgrade ? td_registry_cached(&members) : NIL;
}

bool
td_member_any(void)
{
	return td_registry_cached(&members) != NIL;
}

const TdMember *
td_member_find(int id)
{
	ListCell *cell;

	foreach(cell, td_member_list())
		if (((TdMember *) lfirst(cell))->id == id)
			return lfirst(cell);
	return NULL;
}

const TdMember *
td_member_get(int id)
{
	const TdMember *member = td_member_find(id);

	if (member == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("node number %d is no longer in the cluster", id)));
	return member;
}

const TdMember *
td_member_named(const char *name)
{
	ListCell *cell;

	foreach(cell, td_member_list())
		if (strcmp(((TdMember *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("node \"%s\" does not exist", name),
					errhint("The view tdext.nodes lists the nodes.")));
}

/* Replaces the row of that id, or with NULL deletes it. */
static void
write_member(int id, Datum *values, bool *nulls)
{
	Relation rel = td_registry_open(members.name, RowExclusiveLock);
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(id));
	td_registry_replace(td_registry_scan(rel, NULL, 1, &key), values, nulls);
	td_registry_changed(rel);
	table_close(rel, NoLock);
}

void
td_member_store(const TdMember *member)
{
	Datum values[] = {Int32GetDatum(member->id), CStringGetTextDatum(member->name),
					  CStringGetTextDatum(member->conninfo),
					  member->clique ? CStringGetTextDatum(member->clique) : 0,
					  Int32GetDatum(member->state)};
	bool nulls[] = {false, false, false, member->clique == NULL, false};

	write_member(member->id, values, nulls);
}

void
td_member_remove(int id)
{
	write_member(id, NULL, NULL);
}

static const Identity *
identity(void)
{
	return linitial(td_registry_cached(&identities));
}

/* A copy of the database, made with TEMPLATE, gets another id, so the nodes refuse it. */
uint64
td_member_cluster_id(void)
{
	return (identity()->seed ^ ((uint64) MyDatabaseId << 1)) | 1;
}

TdMembership
td_member_membership(void)
{
	return identity()->membership;
}

void
td_member_set_membership(TdMembership membership)
{
	Relation rel = td_registry_open(identities.name, ExclusiveLock);
	Datum values[] = {Int64GetDatum(identity()->seed), Int64GetDatum(membership.cluster),
					  Int32GetDatum(membership.node), UInt64GetDatum(membership.reign.system),
					  UInt32GetDatum(membership.reign.timeline)};
	SysScanDesc scan = td_registry_scan(rel, NULL, 0, NULL);

	td_registry_put(rel, &systable_getnext(scan)->t_self, values, NULL);
	systable_endscan(scan);
	td_registry_changed(rel);
	table_close(rel, NoLock);
}
