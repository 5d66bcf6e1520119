/*
 * CREATE TABLE AS another table.  LIKE copies the columns, the checks and with them the table's
 * definition; notes, secondary indexes and identity are copied here.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

/* The source's notes, but for those about its life and its rights. */
static void
copy_notes(Oid source, Oid target, bool statistics)
{
	static const char *const own[] = {"right ",	   "reference.", "creat", "name",
									  "on_commit", "kind",		 "text"};
	TdNote *note = td_note_read(RelationRelationId, source, 0);
	TdNote *copy = td_note_create();
	ListCell *cell;

	foreach(cell, note->keys)
	{
		const char *key = lfirst(cell);
		bool keep = statistics || strncmp(key, "statistics", strlen("statistics")) != 0;

		for (size_t i = 0; i < lengthof(own); i++)
			keep &= strncmp(key, own[i], strlen(own[i])) != 0;
		if (keep)
			td_note_set(copy, key, td_note_get(note, key));
	}
	td_note_write(RelationRelationId, target, 0, copy);
	foreach(cell, td_column_list(source))
	{
		const char *name = ((const TdColumn *) lfirst(cell))->name;

		note = td_note_read(RelationRelationId, source, get_attnum(source, name));
		if (note->keys != NIL)
			td_note_write(RelationRelationId, target, get_attnum(target, name), note);
	}
}

/* Gives the copy sequences of its own, where LIKE would have it share the source's. */
static void
copy_sequences(TdScript *script, const char *schema, const char *table, Oid source)
{
	ListCell *cell;

	foreach(cell,
			td_script_query("SELECT column_name, is_always, start, increment, minimum, "
							"maximum, cycles FROM tdext.identity_columns(%u) WHERE NOT is_core",
							source))
	{
		char **row = lfirst(cell);
		TdIdentity identity = {.always = row[1][0] == 't',
							   .start = strtoi64(row[2], NULL, 10),
							   .increment = strtoi64(row[3], NULL, 10),
							   .minimum = strtoi64(row[4], NULL, 10),
							   .maximum = strtoi64(row[5], NULL, 10),
							   .cycle = row[6][0] == 't'};
		TdColumnDef column = {.name = row[0],
							  .location = -1,
							  .type = td_type_decimal(TD_MAX_DECIMAL_DIGITS, 0),
							  .identity = &identity};

		td_column_add_sequence(script, schema, table, &column);
	}
}

static void
rename_columns(TdScript *script, const TdTableDef *table, const char *target, List *sources)
{
	if (list_length(table->columns) != list_length(sources))
		td_script_error(script->translator, table->name.location, ERRCODE_INVALID_TABLE_DEFINITION,
						3812, "table \"%s\" lists %d columns, but its source has %d",
						table->name.name, list_length(table->columns), list_length(sources));

	/* By way of names that no column has, since two may swap. */
	for (int i = 0; i < list_length(sources); i++)
		td_script_emit(script, "ALTER TABLE %s RENAME %s TO \"Column %d\"", target,
					   td_name_quote(((const TdColumn *) list_nth(sources, i))->name), i);
	for (int i = 0; i < list_length(sources); i++)
	{
		const TdColumnDef *column = list_nth(table->columns, i);

		if (column->type.kind != TD_TYPE_UNKNOWN || column->has_default != TD_UNSTATED)
			td_translate_unsupported(script->translator, column->location,
									 "a type or default for a column that is copied from a table");
		td_script_emit(script, "ALTER TABLE %s RENAME \"Column %d\" TO %s", target, i,
					   td_name_quote(column->name));
		if (column->nullable == TD_NO)
			td_script_emit(script, "ALTER TABLE %s ALTER %s SET NOT NULL", target,
						   td_name_quote(column->name));
	}
}

/* Applies what the statement says itself about the kind, the primary index and partitioning. */
static void
override_layout(TdScript *script, const TdTableDef *table, const char *target, TdTranslator *scope,
				Oid relid)
{
	TdNote *stored = td_note_create();

	if (table->primary_kind != TD_PRIMARY_UNSTATED || table->levels != NIL)
		td_script_emit(script, "ALTER TABLE %s RESET (partition_by, primary_index_name)", target);
	td_table_set_primary(stored, table->primary_kind, &table->primary);
	if (table->multiset != TD_UNSTATED)
		td_note_set(stored, "multiset", table->multiset == TD_YES ? "true" : "false");
	else if (table->primary_kind == TD_PRIMARY_NONE || table->primary_kind == TD_PRIMARY_AMP)
		td_note_set(stored, "multiset", "true");
	if (table->levels != NIL)
		td_note_set(stored, "partition_by", td_partitioning_sql(scope, table->levels, NIL));
	td_note_merge(stored, table->options.stored);
	if (stored->keys != NIL)
		td_script_emit(script, "ALTER TABLE %s SET (%s)", target, td_table_options_sql(stored));
	if (table->primary_kind == TD_PRIMARY_NONE)
		td_script_emit(script, "ALTER TABLE %s RESET (primary_index)", target);
	if (script->running && table->levels != NIL)
		td_partitioning_record(relid, table->levels);
}

void
td_table_copy_definition(TdScript *script, const TdTableDef *table, const char *schema,
						 const TdObject *source)
{
	const char *name = table->name.name;
	const char *target = td_name_qualify(schema, name);
	List *columns = td_column_list(source->oid);
	ListCell *cell;

	td_script_emit(script,
				   "%s (LIKE %s INCLUDING DEFAULTS INCLUDING CONSTRAINTS INCLUDING IDENTITY "
				   "INCLUDING COMMENTS) %s",
				   td_table_create_head(table, schema), source->sql,
				   td_table_create_tail(table, td_note_create()));

	Oid relid = td_table_oid(script, schema, name);

	if (td_temporary_is_template(source->oid))
		td_temporary_unseal(script, target);
	if (script->running)
		copy_notes(source->oid, relid, table->with_statistics);
	copy_sequences(script, schema, name, source->oid);
	if (!table->has_layout)
		foreach(cell, td_index_list(source->oid))
			td_index_create(script, schema, name, lfirst(cell));
	if (table->columns != NIL)
		rename_columns(script, table, target, columns);
	foreach(cell, table->columns)
		((TdColumn *) list_nth(columns, foreach_current_index(cell)))->name =
			((const TdColumnDef *) lfirst(cell))->name;

	TdTranslator *scope = td_column_scope(script->translator, columns);

	override_layout(script, table, target, scope, relid);
	td_constraint_add_all(script, scope, schema, name, &table->constraints);
}

/* New identity values go on after the copied ones. */
static void
advance_sequences(TdScript *script, const char *target, Oid relid)
{
	ListCell *cell;

	foreach(cell, td_script_query("SELECT column_name, sequence, increment > 0, start, minimum, "
								  "maximum FROM tdext.identity_columns(%u)",
								  relid))
	{
		char **row = lfirst(cell);
		bool ascends = row[2][0] == 't';

		td_script_emit(script,
					   "SELECT pg_catalog.setval(%s, pg_catalog.%s(%s)::bigint) FROM %s "
					   "WHERE %s BETWEEN %s AND %s",
					   td_name_literal(row[1]), ascends ? "max" : "min", td_name_quote(row[0]),
					   target, td_name_quote(row[0]), row[ascends ? 3 : 4], row[ascends ? 5 : 3]);
	}
}

void
td_table_copy(TdScript *script, const TdTableDef *table, const char *schema)
{
	TdObject source = td_lookup_object(script->translator, &table->source, TD_OBJECT_TABLE, false);
	const char *target = td_name_qualify(schema, table->name.name);

	LockRelationOid(source.oid, AccessShareLock);
	td_table_copy_definition(script, table, schema, &source);
	if (!table->with_data)
		return;
	if (td_temporary_is_template(source.oid) && OidIsValid(td_temporary_instance(source.oid)))
		source = td_lookup_by_oid(RelationRelationId, td_temporary_instance(source.oid));
	td_script_emit(script, "INSERT INTO %s OVERRIDING SYSTEM VALUE SELECT * FROM %s", target,
				   source.sql);
	if (script->running)
		advance_sequences(script, target, td_table_oid(script, schema, table->name.name));
}
