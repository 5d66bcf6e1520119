/*
 * The journal and the key in a table's definition, and the barriers that DDL leaves in the journal.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_policy.h"
#include "commands/policy.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "src/compat/storage.h"
#include "src/catalog/catalog.h"
#include "src/catalog/definition.h"
#include "src/catalog/options.h"
#include "src/catalog/table.h"
#include "src/bynet/service.h"
#include "src/dialect/ddl/notes.h"
#include "src/dialect/ddl/script.h"
#include "src/commands/journal.h"
#include "src/commands/journal_access.h"
#include "src/commands/journal_timeline.h"
#include "src/commands/map.h"

PG_FUNCTION_INFO_V1(td_sql_journal_options);

/* The journal of a definition, and the key of the table's rows in it. */
typedef struct Membership
{
	Oid journal;
	int64 key;
} Membership;

static const char *const image_options[] = {"before_journal", "after_journal"};

static Oid
default_journal(Oid schema)
{
	const char *oid =
		*(char **) linitial(td_script_query("SELECT tdext.default_journal(%u)::oid", schema));

	return oid != NULL ? atooid(oid) : InvalidOid;
}

static bool
states_option(const List *options, const char *name)
{
	ListCell *cell;

	foreach(cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return true;
	return false;
}

static bool
states_definition(const List *elements)
{
	ListCell *cell;

	foreach(cell, elements)
	{
		const Constraint *constraint = lfirst(cell);
		const TableLikeClause *like = lfirst(cell);

		if (IsA(constraint, Constraint) && constraint->conname != NULL &&
			strcmp(constraint->conname, TD_DEFINITION_NAME) == 0)
			return true;
		if (IsA(like, TableLikeClause) && (like->options & CREATE_TABLE_LIKE_CONSTRAINTS) &&
			td_catalog_is_tdext_oid(RangeVarGetRelid(like->relation, NoLock, true)))
			return true;
	}
	return false;
}

/* Whoever owns a journal can dump it.  In a Teradata database that is the owner of every table. */
static bool
owner_reads_all(Oid journal)
{
	Relation rel = table_open(journal, AccessShareLock);
	bool reads = has_privs_of_role(rel->rd_rel->relowner, GetUserId());

	table_close(rel, NoLock);
	return reads;
}

List *
td_journal_inherit(List *options, const RangeVar *table, const char *access_method,
				   const List *elements)
{
	List *defaults = NIL;

	if (strcmp(access_method ? access_method : default_table_access_method, "tdext") != 0 ||
		table->relpersistence != RELPERSISTENCE_PERMANENT || !td_catalog_present() ||
		IsBinaryUpgrade || states_option(options, "is_journal") || states_definition(elements))
		return options;
	options = td_map_inherit(options, table);

	Oid schema = RangeVarGetCreationNamespace(table);
	const TdNote *note = td_note_read(NamespaceRelationId, schema, 0);

	for (size_t i = 0; i < lengthof(image_options); i++)
	{
		const char *value = td_note_get(note, image_options[i]);

		if (value != NULL && strcmp(value, "no") != 0 && !states_option(options, image_options[i]))
			defaults = lappend(defaults, makeDefElem(pstrdup(image_options[i]),
													 (Node *) makeString(pstrdup(value)), -1));
	}
	if (defaults == NIL)
		return options;

	/* In a dump, a table without a definition is one without a journal. */
	Oid journal = default_journal(schema);

	if (!OidIsValid(journal) || !td_journal_is_open(journal))
		return options;
	if (td_note_get(note, "kind") == NULL && !owner_reads_all(journal))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("table \"%s\" cannot inherit the journal options of its schema",
							   table->relname),
						errdetail("The owner of journal \"%s\" could read its images.",
								  get_rel_name(journal)),
						errhint("Set before_journal and after_journal, to true or to false.")));
	return list_concat_copy(options, defaults);
}

static Membership
membership_in(const List *markers)
{
	ListCell *cell;

	foreach(cell, markers)
		if (td_marker_kind(lfirst(cell)) == TD_MARKER_JOURNAL)
			return (Membership){(Oid) td_marker_integer(lfirst(cell), 0),
								td_marker_integer(lfirst(cell), 1)};
	return (Membership){0};
}

static void
store_membership(Relation rel, Membership membership)
{
	List *names = list_make1(makeDefElem("journal_table", NULL, -1));

	for (size_t i = 0; i < lengthof(image_options) && !OidIsValid(membership.journal); i++)
		names = lappend(names, makeDefElem(pstrdup(image_options[i]), NULL, -1));

	List *markers = td_options_apply(rel, td_definition_read(rel), names, true);

	if (OidIsValid(membership.journal))
		markers = lappend(markers, td_options_journal_marker(membership.journal, membership.key));
	td_definition_store(rel, markers);
}

static bool
may_write_to(Oid journal, Relation rel)
{
	return get_rel_namespace(journal) == RelationGetNamespace(rel) ||
		   pg_class_aclcheck(journal, GetUserId(), ACL_INSERT) == ACLCHECK_OK;
}

static bool
can_have_journal(Relation rel)
{
	return rel->rd_rel->relkind == RELKIND_RELATION && RelationIsPermanent(rel);
}

/* Takes no lock, so that creating one table does not wait for DDL on all the others. */
static int64
key_of(Oid relid)
{
	Oid constraint = get_relation_constraint_oid(relid, TD_DEFINITION_NAME, true);
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	bool isnull = true;
	int64 key = 0;

	if (!HeapTupleIsValid(tuple))
		return 0;

	Datum tree = SysCacheGetAttr(CONSTROID, tuple, Anum_pg_constraint_conbin, &isnull);
	const BoolExpr *check = isnull ? NULL : stringToNode(TextDatumGetCString(tree));

	if (check != NULL && IsA(check, BoolExpr))
		key = membership_in(list_copy_tail(check->args, 1)).key;
	ReleaseSysCache(tuple);
	return key;
}

/*
 * A key gives access to the images that have it.  So one that comes with a definition, from a dump
 * or from another table, stays only if the user may restore the journal and no other table has it.
 */
static bool
may_keep_key(Relation rel, Membership stated)
{
	bool taken = false;
	ListCell *cell;

	if (stated.key <= 0 || !td_journal_permits(stated.journal, "RS"))
		return false;
	if (!td_journal_is_open(stated.journal))
		return true;
	foreach(cell, td_journal_tables(stated.journal))
		taken |=
			lfirst_oid(cell) != RelationGetRelid(rel) && key_of(lfirst_oid(cell)) == stated.key;
	return !taken;
}

static int64
new_key(void)
{
	uint64 key;

	if (!pg_strong_random(&key, sizeof(key)))
		ereport(ERROR,
				(errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate a random key")));
	return (int64) (key >> 2) + 1;
}

static Oid
choose_journal(Relation rel, Oid stated)
{
	Oid journal = OidIsValid(stated) ? stated : default_journal(RelationGetNamespace(rel));

	if (!OidIsValid(journal))
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 errmsg("table \"%s\" needs a journal, and its database has no default journal table",
					RelationGetRelationName(rel)),
			 errhint("Make one with tdext.create_journal(), or name one with journal_table.")));
	if (!may_write_to(journal, rel))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(journal));
	table_close(td_journal_open(journal, AccessShareLock), NoLock);
	return journal;
}

static Membership
choose_membership(Relation rel, Membership old, Membership stated)
{
	const TdTable *table = td_table_get(rel);
	bool copied = stated.key != 0 && stated.journal != old.journal;

	/* LIKE copies a definition also to tables that cannot share its journal. */
	if ((table->before_journal == NULL && table->after_journal == NULL) ||
		(copied && (!can_have_journal(rel) || !may_write_to(stated.journal, rel))))
		return (Membership){0};
	if (!can_have_journal(rel))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("\"%s\" cannot have a permanent journal", table->name),
						errdetail("Only permanent, logged tables can.")));
	if (OidIsValid(old.journal) && stated.journal == old.journal)
		return old;

	Oid journal = choose_journal(rel, stated.journal);

	if (journal == old.journal)
		return old;
	return (Membership){journal, may_keep_key(rel, stated) ? stated.key : new_key()};
}

static Membership
resolve(Relation rel, Membership old)
{
	const TdTable *table = td_table_get(rel);
	Membership stated = {table->journal, table->journal_key};
	Membership chosen = choose_membership(rel, old, stated);

	if (chosen.journal != stated.journal || chosen.key != stated.key)
		store_membership(rel, chosen);
	if (td_table_get(rel)->is_journal)
		td_journal_check(rel);
	return chosen;
}

void
td_journal_create_policy(Relation rel)
{
	CreatePolicyStmt *policy = makeNode(CreatePolicyStmt);
	RoleSpec *everyone = makeNode(RoleSpec);
	A_Const *always = makeNode(A_Const);

	everyone->roletype = ROLESPEC_PUBLIC;
	always->val.boolval = *makeBoolean(true);
	policy->policy_name = TD_JOURNAL_POLICY;
	policy->table = makeRangeVar(get_namespace_name(RelationGetNamespace(rel)),
								 pstrdup(RelationGetRelationName(rel)), -1);
	policy->cmd_name = "all";
	policy->roles = list_make1(everyone);
	policy->qual = (Node *) always;
	(void) CreatePolicy(policy);
}

/* While its journal is being restored, so is the table, and the dump has the policy. */
static void
match_policy(Relation rel, Oid journal)
{
	ObjectAddress policy = {
		PolicyRelationId, get_relation_policy_oid(RelationGetRelid(rel), TD_JOURNAL_POLICY, true)};

	if (OidIsValid(policy.objectId) && !OidIsValid(journal))
		performDeletion(&policy, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	else if (!OidIsValid(policy.objectId) && OidIsValid(journal) && td_journal_is_open(journal))
		td_journal_create_policy(rel);
	CommandCounterIncrement();
}

static bool
keeps_definitions(void)
{
	return IsBinaryUpgrade || td_service_node() != 0;
}

static void
add_event(Relation rel, Membership membership, const char *kind, const char *detail)
{
	if (get_rel_name(membership.journal) == NULL || !td_journal_is_open(membership.journal))
		return;
	td_journal_push_snapshot();
	(void) td_journal_note(membership.journal, (TdJournalRow){.kind = kind,
															  .table_key = membership.key,
															  .name = RelationGetRelationName(rel),
															  .detail = detail});
	PopActiveSnapshot();
}

void
td_journal_define(Oid relid)
{
	if (keeps_definitions() || !td_catalog_is_tdext_oid(relid))
		return;

	Relation rel = table_open(relid, NoLock);

	int64 stated_key = td_table_get(rel)->journal_key;

	/* LIKE adds its definition by ALTER TABLE, which has been settled. */
	Membership membership =
		td_table_get(rel)->writes_images ? (Membership){0} : resolve(rel, (Membership){0});

	if (OidIsValid(membership.journal))
		match_policy(rel, membership.journal);

	/* It takes the place of a table that was dropped with its rows. */
	if (OidIsValid(membership.journal) && membership.key == stated_key)
		add_event(rel, membership, TD_EVENT_POSITION, TD_UNKNOWN_POSITION);
	table_close(rel, NoLock);
}

static bool
was_journal(const List *markers)
{
	ListCell *cell;

	foreach(cell, markers)
		if (td_marker_kind(lfirst(cell)) == TD_MARKER_TABLE_OPTION &&
			strcmp(td_marker_text(lfirst(cell), 0), "is_journal") == 0)
			return true;
	return false;
}

void
td_journal_settle(Relation rel, const List *old_markers, bool columns_changed)
{
	if (keeps_definitions())
		return;

	Membership old = membership_in(old_markers);
	Membership new = td_catalog_is_tdext(rel) ? resolve(rel, old) : (Membership){0};

	if (OidIsValid(old.journal) || OidIsValid(new.journal))
		match_policy(rel, new.journal);
	if (was_journal(old_markers))
		td_journal_check(rel);
	if (old.key == new.key && columns_changed)
		add_event(rel, new, TD_EVENT_BARRIER, "a change of its columns");
	if (old.key != new.key)
	{
		add_event(rel, old, TD_EVENT_BARRIER, "the end of its journaling");
		add_event(rel, new, TD_EVENT_BARRIER, TD_BARRIER_BEGIN);
	}
}

void
td_journal_policy_dropped(Oid relid)
{
	if (!td_catalog_is_tdext_oid(relid) || !td_owns_relation(relid, GetUserId()))
		return;

	Relation rel = table_open(relid, AccessExclusiveLock);
	const List *markers = td_definition_read(rel);

	if (OidIsValid(membership_in(markers).journal))
	{
		store_membership(rel, (Membership){0});
		td_journal_settle(rel, markers, false);
	}
	table_close(rel, NoLock);
}

Datum
td_sql_journal_options(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	Relation rel = td_catalog_is_tdext_oid(relid) ? try_table_open(relid, AccessShareLock) : NULL;
	TupleDesc desc;

	if (rel == NULL)
		PG_RETURN_NULL();
	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");

	const TdTable *table = td_table_get(rel);
	Datum values[] = {CStringGetTextDatum(table->before_journal ? table->before_journal : "no"),
					  CStringGetTextDatum(table->after_journal ? table->after_journal : "no"),
					  ObjectIdGetDatum(table->journal), Int64GetDatum(table->journal_key),
					  BoolGetDatum(table->is_journal)};
	bool nulls[] = {false, false, !OidIsValid(table->journal), !OidIsValid(table->journal), false};

	table_close(rel, AccessShareLock);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, nulls)));
}
