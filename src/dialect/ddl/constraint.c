/*
 * CHECK constraints and foreign keys.  A CHECK keeps its Teradata text as a template in its
 * comment.  A reference WITH NO CHECK OPTION is never enforced, and lives in the table's note.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "commands/defrem.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "src/catalog/table.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

static char *
name_template(const char *name)
{
	return name ? td_template_of_text(psprintf("CONSTRAINT %s ", td_template_quote_name(name)))
				: pstrdup("");
}

static const char *
choose_name(const TdScript *script, const char *schema, const char *table, const char *suffix)
{
	return script->running ? ChooseConstraintName(table, NULL, suffix,
												  LookupExplicitNamespace(schema, false), NIL)
						   : NULL;
}

static void
add_constraint(TdScript *script, const char *target, const char *name, const char *body,
			   const char *comment)
{
	td_script_emit(script, "ALTER TABLE %s ADD %s%s", target,
				   name ? psprintf("CONSTRAINT %s ", td_name_quote(name)) : "", body);
	if (comment && script->running)
		td_script_emit(script, "COMMENT ON CONSTRAINT %s ON %s IS %s", td_name_quote(name), target,
					   td_name_literal(psprintf("Teradata: %s", comment)));
}

static void
add_check(TdScript *script, TdTranslator *scope, const char *schema, const char *table,
		  const TdCheckDef *check)
{
	Oid relid = td_table_oid(script, schema, table);
	const char *sql = td_translate_condition(scope, check->condition.expr);
	const char *comment = NULL;

	if (script->running)
		comment = psprintf("%sCHECK ( %s )", name_template(check->name),
						   td_template_of_fragment(relid, &check->condition));
	add_constraint(script, td_name_qualify(schema, table),
				   check->name ? check->name : choose_name(script, schema, table, "check"),
				   psprintf("CHECK (%s)", sql), comment);
}

static char *
soft_reference_template(Oid relid, const TdReferenceDef *reference)
{
	const TdName *parent = &reference->parent;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, reference->parent_columns)
		names = lappend(names, td_template_quote_name(lfirst(cell)));

	const char *target = psprintf(
		"%s.%s%s",
		td_template_quote_name(parent->schema ? parent->schema
											  : get_namespace_name(get_rel_namespace(relid))),
		td_template_quote_name(parent->name),
		names ? psprintf(" ( %s )", td_script_join(names, " ,")) : "");

	return psprintf("FOREIGN KEY ( %s ) REFERENCES WITH NO CHECK OPTION %s",
					td_template_of_columns(relid, reference->columns), td_template_of_text(target));
}

static void
add_soft_reference(const TdScript *script, Oid relid, const TdReferenceDef *reference)
{
	ListCell *cell;

	foreach(cell, reference->columns)
		td_lookup_column(script->translator, relid, lfirst(cell), reference->parent.location);

	char *template =
		psprintf("%s%s", name_template(reference->name), soft_reference_template(relid, reference));
	TdNote *note = td_note_read(RelationRelationId, relid, 0);

	td_note_set_list(note, "reference", lappend(td_note_get_list(note, "reference"), template));
	td_note_write(RelationRelationId, relid, 0, note);
}

/*
 * The parent's key.  A foreign key needs a btree on it, which a unique primary index is not, so
 * the first reference to one builds it.
 */
static char *
prepare_parent_key(TdScript *script, const TdObject *parent, const TdReferenceDef *reference)
{
	List *keys = td_script_query(
		"SELECT key, has_btree FROM tdext.parent_keys(%u), CAST(%s AS name[]) AS wanted "
		"WHERE wanted = '{}' OR (columns <@ wanted AND columns @> wanted) "
		"ORDER BY is_primary DESC, has_btree DESC",
		parent->oid, td_script_array(reference->parent_columns));

	if (keys == NIL)
		td_script_error(script->translator, reference->parent.location, ERRCODE_INVALID_FOREIGN_KEY,
						3977, "table \"%s\" has no unique key for the reference", parent->name);

	char **key = linitial(keys);

	if (key[1][0] == 'f')
	{
		const char *btree = ChooseRelationName(parent->name, NULL, "parent", parent->schema, true);

		td_script_emit(script, "CREATE UNIQUE INDEX %s ON %s (%s)", td_name_quote(btree),
					   parent->sql, key[0]);
		td_script_emit(script, "COMMENT ON INDEX %s IS 'Teradata parent key'",
					   td_name_qualify(get_namespace_name_or_temp(parent->schema), btree));
	}
	return reference->parent_columns ? td_script_names(reference->parent_columns) : key[0];
}

static void
add_reference(TdScript *script, const char *schema, const char *table,
			  const TdReferenceDef *reference)
{
	const char *parent_sql = td_name_qualify(reference->parent.schema, reference->parent.name);
	const char *key = td_script_names(reference->parent_columns);

	if (script->running)
	{
		TdName name = reference->parent;

		if (!name.schema && OidIsValid(td_table_oid(script, schema, name.name)) &&
			!OidIsValid(td_lookup_object(script->translator, &name, TD_OBJECT_TABLE, true).oid))
			name.schema = schema;

		TdObject parent = td_lookup_object(script->translator, &name, TD_OBJECT_TABLE, false);

		parent_sql = parent.sql;
		key = prepare_parent_key(script, &parent, reference);
	}
	add_constraint(script, td_name_qualify(schema, table),
				   reference->name ? reference->name : choose_name(script, schema, table, "fkey"),
				   psprintf("FOREIGN KEY (%s) REFERENCES %s%s", td_script_names(reference->columns),
							parent_sql, key[0] ? psprintf(" (%s)", key) : ""),
				   reference->enforcement == TD_ENFORCE_BATCH ? "WITH CHECK OPTION" : NULL);
}

void
td_constraint_add_all(TdScript *script, TdTranslator *scope, const char *schema, const char *table,
					  const TdConstraints *constraints)
{
	ListCell *cell;

	foreach(cell, constraints->indexes)
		td_index_create(script, schema, table, lfirst(cell));
	foreach(cell, constraints->checks)
		add_check(script, scope, schema, table, lfirst(cell));
	foreach(cell, constraints->references)
	{
		const TdReferenceDef *reference = lfirst(cell);

		if (reference->enforcement != TD_ENFORCE_NEVER)
			add_reference(script, schema, table, reference);
		else if (script->running)
			add_soft_reference(script, td_table_oid(script, schema, table), reference);
	}
}

/* Forgets the unenforced references whose template holds this text. */
static bool
drop_soft_references(const TdScript *script, Oid relid, const char *text)
{
	TdNote *note = td_note_read(RelationRelationId, relid, 0);
	List *before = td_note_get_list(note, "reference");
	List *after = NIL;
	ListCell *cell;

	foreach(cell, before)
		if (!strstr(lfirst(cell), text))
			after = lappend(after, lfirst(cell));
	td_note_set_list(note, "reference", after);
	if (script->running)
		td_note_write(RelationRelationId, relid, 0, note);
	return list_length(after) < list_length(before);
}

/* Drops the constraints that a condition on pg_constraint picks. */
static bool
drop_where(TdScript *script, const TdObject *table, const char *condition)
{
	List *rows = td_script_query("SELECT conname FROM pg_constraint WHERE conrelid = %u "
								 "AND conname !~ '^tdext_' AND %s",
								 table->oid, condition);
	ListCell *cell;

	foreach(cell, rows)
		td_script_emit(script, "ALTER TABLE %s DROP CONSTRAINT %s", table->sql,
					   td_name_quote(((char **) lfirst(cell))[0]));
	return rows != NIL;
}

static _Noreturn void
no_such_constraint(const TdScript *script, const TdObject *table, int location)
{
	td_script_error(script->translator, location, ERRCODE_UNDEFINED_OBJECT, 3978,
					"table \"%s\" has no such constraint", table->name);
}

void
td_constraint_drop_named(TdScript *script, const TdObject *table, const char *name, int location)
{
	TdIndexDef index = {.name = name};

	if (!td_index_drop(script, table, &index) &&
		!drop_where(script, table, psprintf("conname = %s", td_name_literal(name))) &&
		!drop_soft_references(script, table->oid, psprintf("%sFOREIGN", name_template(name))))
		no_such_constraint(script, table, location);
}

static bool
drop_reference(TdScript *script, const TdObject *table, const TdReferenceDef *reference)
{
	List *numbers = NIL;
	ListCell *cell;

	foreach(cell, reference->columns)
		numbers = lappend(numbers, psprintf("%d", td_lookup_column(script->translator, table->oid,
																   lfirst(cell), -1)));
	if (drop_where(script, table,
				   psprintf("contype = 'f' AND conkey = '{%s}' AND confrelid IN "
							"(SELECT oid FROM pg_class WHERE relname = %s)",
							td_script_join(numbers, ","), td_name_literal(reference->parent.name))))
		return true;
	return !script->running ||
		   drop_soft_references(script, table->oid, soft_reference_template(table->oid, reference));
}

/* A CHECK without a name stands for all that have none. */
void
td_constraint_drop_all(TdScript *script, const TdObject *table, const TdConstraints *constraints)
{
	ListCell *cell;

	foreach(cell, constraints->indexes)
		if (!td_index_drop(script, table, lfirst(cell)))
			no_such_constraint(script, table, ((const TdIndexDef *) lfirst(cell))->location);
	if (constraints->checks != NIL &&
		!drop_where(script, table,
					"contype = 'c' AND obj_description(oid, 'pg_constraint') ~ '^Teradata: CHECK'"))
		no_such_constraint(script, table, -1);
	foreach(cell, constraints->references)
		if (!drop_reference(script, table, lfirst(cell)))
			no_such_constraint(script, table, -1);
}
