/*
 * Global temporary tables, and which temporary tables a name may resolve to.
 *
 * A global temporary table is a permanent template that takes no rows.  A session's first use makes
 * an instance: a temporary table with the template's owner and privileges, so that the session's
 * own statements and those of a procedure see the same rows.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "src/dialect/ddl/rights.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

#define SEAL_NAME "tdext_global_temporary"

static bool translating_stored;

bool
td_temporary_is_template(Oid relid)
{
	return OidIsValid(get_relation_constraint_oid(relid, SEAL_NAME, true));
}

void
td_temporary_seal(TdScript *script, const char *table)
{
	td_script_emit(script, "ALTER TABLE %s ADD CONSTRAINT " SEAL_NAME " CHECK (false)", table);
}

void
td_temporary_unseal(TdScript *script, const char *table)
{
	td_script_emit(script, "ALTER TABLE %s DROP CONSTRAINT " SEAL_NAME, table);
}

static char *
instance_name(const TdObject *template)
{
	return td_name_fold(psprintf("%s of %u", template->name, template->oid));
}

Oid
td_temporary_instance(Oid template_id)
{
	TdObject template = td_lookup_by_oid(RelationRelationId, template_id);
	TdObject instance = td_lookup_by_oid(
		RelationRelationId,
		get_relname_relid(instance_name(&template), LookupExplicitNamespace("pg_temp", true)));

	if (OidIsValid(instance.oid) && instance.owner != template.owner)
		td_script_error(NULL, -1, ERRCODE_INSUFFICIENT_PRIVILEGE, 3523,
						"the instance of global temporary table \"%s\" has another owner",
						template.name);
	return instance.oid;
}

void
td_temporary_drop_instance(TdScript *script, const TdObject *template)
{
	TdObject instance = td_lookup_by_oid(RelationRelationId, td_temporary_instance(template->oid));

	if (!OidIsValid(instance.oid))
		return;

	TdActing acting = td_script_act_as(instance.owner, true);

	td_script_emit(script, "DROP TABLE %s", instance.sql);
	td_script_end_acting(acting);
}

void
td_temporary_refuse_in_use(const TdScript *script, const TdObject *template)
{
	if (script->running && OidIsValid(td_temporary_instance(template->oid)))
		td_script_error(NULL, -1, ERRCODE_OBJECT_IN_USE, 5337,
						"global temporary table \"%s\" is in use in this session", template->name);
}

static Oid
materialize(Oid template_id)
{
	TdObject template = td_lookup_by_oid(RelationRelationId, template_id);
	TdTableDef table = {.name.name = instance_name(&template),
						.lifetime = TD_LIFETIME_VOLATILE,
						.options = td_table_options_create()};

	if (pg_class_aclcheck(template_id, GetUserId(),
						  ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE) != ACLCHECK_OK)
		td_script_error(NULL, -1, ERRCODE_INSUFFICIENT_PRIVILEGE, 3523,
						"permission denied for table %s", template.name);
	LockRelationOid(template_id, AccessShareLock);
	table.preserve_rows =
		td_note_is(td_note_read(RelationRelationId, template_id, 0), "on_commit", "PRESERVE");

	TdActing acting = td_script_act_as(template.owner, false);

	SPI_connect();

	TdScript *script = td_script_create(td_translator_create(""), "");

	td_table_copy_definition(script, &table, "pg_temp", &template);

	TdObject instance = td_lookup_by_oid(RelationRelationId, td_temporary_instance(template_id));

	td_rights_restore(script, &instance, td_rights_save(&template));
	SPI_finish();
	td_script_end_acting(acting);
	LockRelationOid(instance.oid, AccessShareLock);
	return instance.oid;
}

static Oid
find_permanent(const TdName *name)
{
	List *schemas = name->schema ? list_make1(pstrdup(name->schema)) : td_lookup_home_databases();
	ListCell *cell;

	foreach(cell, schemas)
	{
		Oid relid = RangeVarGetRelid(makeRangeVar(lfirst(cell), pstrdup(name->name), -1),
									 AccessShareLock, true);

		if (OidIsValid(relid))
			return relid;
	}
	return InvalidOid;
}

/*
 * A routine that runs with its owner's rights must not touch its caller's temporary table, whose
 * defaults, checks or triggers would run with those rights.
 */
static bool
may_use_temporary(Oid relid)
{
	return !translating_stored &&
		   (GetUserId() == GetOuterUserId() ||
			td_lookup_by_oid(RelationRelationId, relid).owner == GetUserId());
}

static Oid
resolve(const TdName *name, Oid relid)
{
	if (OidIsValid(relid) && isTempNamespace(get_rel_namespace(relid)) && !may_use_temporary(relid))
	{
		relid = find_permanent(name);
		if (!OidIsValid(relid))
			td_script_error(NULL, -1, ERRCODE_UNDEFINED_TABLE, 3807,
							translating_stored
								? "a view cannot read volatile table \"%s\""
								: "volatile table \"%s\" is not visible with another user's rights",
							name->name);
	}
	else if (!OidIsValid(relid) && !name->schema)
		relid = find_permanent(name);
	if (!OidIsValid(relid) || !td_temporary_is_template(relid))
		return relid;
	if (translating_stored)
		td_script_error(NULL, -1, ERRCODE_FEATURE_NOT_SUPPORTED, 0,
						"a view of global temporary table \"%s\" is not supported", name->name);

	Oid instance = td_temporary_instance(relid);

	if (!OidIsValid(instance))
		return materialize(relid);
	LockRelationOid(instance, AccessShareLock);
	return instance;
}

char *
td_temporary_translate_stored(TdTranslator *translator, const TdQuery *query, List **columns)
{
	bool outer = translating_stored;
	char *volatile sql = NULL;

	translating_stored = true;
	PG_TRY();
	{
		sql = td_translate_query(translator, query, columns);
	}
	PG_FINALLY();
	{
		translating_stored = outer;
	}
	PG_END_TRY();
	return sql;
}

void
td_temporary_init(void)
{
	td_translate_relation_hook = resolve;
}
