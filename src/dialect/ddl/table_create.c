/*
 * CREATE TABLE: settles the kind and the primary index by Teradata's rules, and makes the table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "utils/lsyscache.h"

#include "src/dialect/ddl/rights.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/dialect.h"
#include "src/dialect/names.h"

Oid
td_table_oid(const TdScript *script, const char *schema, const char *table)
{
	return script->running ? get_relname_relid(table, LookupExplicitNamespace(schema, true))
						   : InvalidOid;
}

void
td_table_set_primary(TdNote *stored, TdPrimaryKind kind, const TdIndexDef *index)
{
	if (kind != TD_PRIMARY_INDEX && kind != TD_PRIMARY_AMP)
		return;
	td_note_set(stored,
				kind == TD_PRIMARY_AMP ? "primary_amp"
				: index->unique		   ? "unique_primary_index"
									   : "primary_index",
				td_script_names(index->columns));
	td_note_set(stored, "primary_index_name", index->name);
}

static bool
can_be_hashed(const TdType *type)
{
	return type->kind != TD_TYPE_CLOB && type->kind != TD_TYPE_BLOB &&
		   (type->kind < TD_TYPE_PERIOD || type->kind > TD_TYPE_XML);
}

static bool
promote_constraint(TdTableDef *table, TdIndexRole role)
{
	ListCell *cell;

	foreach(cell, table->constraints.indexes)
	{
		TdIndexDef *index = lfirst(cell);

		if (index->role == role)
		{
			table->primary = *index;
			table->constraints.indexes =
				list_delete_ptr(list_copy(table->constraints.indexes), index);
			return true;
		}
	}
	return false;
}

static void
choose_primary(TdTableDef *table)
{
	ListCell *cell;

	table->primary_kind = TD_PRIMARY_NONE;
	if (table->levels != NIL && table->multiset != TD_NO)
		return;
	if (!promote_constraint(table, TD_ROLE_PRIMARY_KEY) &&
		!promote_constraint(table, TD_ROLE_UNIQUE_CONSTRAINT))
		foreach(cell, table->columns)
		{
			const TdColumnDef *column = lfirst(cell);

			if (table->primary.columns == NIL && can_be_hashed(&column->type))
				table->primary.columns = list_make1(pstrdup(column->name));
		}
	if (table->primary.columns != NIL)
		table->primary_kind = TD_PRIMARY_INDEX;
}

static bool
is_multiset(const TdTableDef *table)
{
	bool multiset =
		table->primary_kind != TD_PRIMARY_INDEX || td_dialect_session_mode == TD_MODE_ANSI;
	ListCell *cell;

	foreach(cell, table->levels)
		multiset |= ((const TdLevelDef *) lfirst(cell))->columnar != NULL;
	return table->multiset == TD_UNSTATED ? multiset : table->multiset == TD_YES;
}

static TdColumnDef *
find_column(const TdScript *script, const TdTableDef *table, const char *name, int location)
{
	ListCell *cell;

	foreach(cell, table->columns)
		if (strcmp(((TdColumnDef *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	td_script_error(script->translator, location, ERRCODE_UNDEFINED_COLUMN, 5628,
					"column \"%s\" of \"%s\" does not exist", name, table->name.name);
}

static List *
scope_columns(const TdScript *script, const TdTableDef *table)
{
	List *columns = NIL;
	ListCell *cell;

	if (list_length(table->columns) > MaxHeapAttributeNumber)
		td_script_error(script->translator, table->name.location, ERRCODE_TOO_MANY_COLUMNS, 3919,
						"tables can have at most %d columns", MaxHeapAttributeNumber);
	foreach(cell, table->columns)
	{
		const TdColumnDef *column = lfirst(cell);
		TdColumn *entry = palloc(sizeof(TdColumn));

		if (find_column(script, table, column->name, -1) != column)
			td_script_error(script->translator, column->location, ERRCODE_DUPLICATE_COLUMN, 3515,
							"column \"%s\" specified more than once", column->name);
		*entry = (TdColumn){column->name, column->written_name, column->type};
		columns = lappend(columns, entry);
	}
	return columns;
}

char *
td_table_create_head(const TdTableDef *table, const char *schema)
{
	if (table->lifetime == TD_LIFETIME_VOLATILE)
		return psprintf("CREATE TEMPORARY TABLE %s", td_name_quote(table->name.name));
	return psprintf("CREATE TABLE %s", td_name_qualify(schema, table->name.name));
}

char *
td_table_create_tail(const TdTableDef *table, const TdNote *stored)
{
	return psprintf(
		"USING tdext%s%s", stored->keys ? psprintf(" WITH (%s)", td_table_options_sql(stored)) : "",
		table->lifetime == TD_LIFETIME_VOLATILE && !table->preserve_rows ? " ON COMMIT DELETE ROWS"
																		 : "");
}

static TdNote *
storage_options(const TdTableDef *table, const char *schema, TdTranslator *scope)
{
	Oid database = get_namespace_oid(schema, true);
	TdNote *stored = td_note_create();

	td_table_set_primary(stored, table->primary_kind, &table->primary);
	td_note_set(stored, "multiset", is_multiset(table) ? "true" : "false");
	if (table->levels != NIL)
		td_note_set(stored, "partition_by",
					td_partitioning_sql(scope, table->levels, table->groups));
	if (OidIsValid(database) &&
		td_note_is(td_note_read(NamespaceRelationId, database, 0), "fallback", "true"))
		td_note_set(stored, "fallback", "true");
	td_note_merge(stored, table->options.stored);
	return stored;
}

static void
label_columns(TdScript *script, const TdTableDef *table, const char *schema)
{
	ListCell *cell;

	foreach(cell, table->columns)
	{
		const TdColumnDef *column = lfirst(cell);
		TdNote *note = td_note_create();

		td_column_add_sequence(script, schema, table->name.name, column);
		td_column_note(note, column);
		if (note->keys != NIL)
			td_script_emit(script, "SECURITY LABEL FOR " TD_NOTE_PROVIDER " ON COLUMN %s.%s IS %s",
						   td_name_qualify(schema, table->name.name), td_name_quote(column->name),
						   td_name_literal(td_note_text(note)));
	}
}

static void
create_from_columns(TdScript *script, TdTableDef *table, const char *schema)
{
	TdTranslator *scope = td_column_scope(script->translator, scope_columns(script, table));
	List *columns = NIL;
	ListCell *cell;

	if (table->primary_kind == TD_PRIMARY_UNSTATED)
		choose_primary(table);
	foreach(cell, table->primary.columns)
	{
		TdColumnDef *column = find_column(script, table, lfirst(cell), table->primary.location);

		if (table->primary.role == TD_ROLE_PRIMARY_KEY)
			column->nullable = TD_NO;
	}
	foreach(cell, table->columns)
		columns = lappend(columns, td_column_sql(script->translator, lfirst(cell)));
	td_script_emit(script, "%s (\n    %s)\n%s", td_table_create_head(table, schema),
				   td_script_join(columns, ",\n    "),
				   td_table_create_tail(table, storage_options(table, schema, scope)));
	label_columns(script, table, schema);
	if (script->running && table->levels != NIL)
		td_partitioning_record(td_table_oid(script, schema, table->name.name), table->levels);
	td_constraint_add_all(script, scope, schema, table->name.name, &table->constraints);
}

/* A column of CREATE TABLE AS: the query's, under whatever the list says about it. */
static TdColumnDef *
derive_column(const TdColumn *source, const TdColumnDef *listed)
{
	TdColumnDef *column = palloc0(sizeof(TdColumnDef));

	*column = listed ? *listed
					 : (TdColumnDef){.name = source->name,
									 .written_name = source->written_name,
									 .location = -1};
	if (column->type.kind != TD_TYPE_UNKNOWN)
		return column;

	TdType stated = column->type;

	column->type =
		source->type.kind == TD_TYPE_UNKNOWN ? td_type_make(TD_TYPE_INTEGER) : source->type;
	if (stated.format)
		column->type.format = stated.format;
	if (stated.title)
		column->type.title = stated.title;
	if (stated.case_rule != TD_CASE_DEFAULT)
		column->type.case_rule = stated.case_rule;
	column->type.uppercase |= stated.uppercase;
	return column;
}

/* Settles the columns, and returns the query that fills them. */
static char *
derive_columns(TdScript *script, TdTableDef *table)
{
	List *sources;
	const char *query = td_translate_query(script->translator, table->query, &sources);
	List *listed = table->columns;
	List *names = NIL;
	List *values = NIL;
	bool converts = false;
	ListCell *cell;

	if (listed != NIL && list_length(listed) != list_length(sources))
		td_script_error(script->translator, table->name.location, ERRCODE_INVALID_TABLE_DEFINITION,
						3812, "table \"%s\" lists %d columns, but its query has %d",
						table->name.name, list_length(listed), list_length(sources));
	table->columns = NIL;
	foreach(cell, sources)
	{
		const TdColumn *source = lfirst(cell);
		int place = foreach_current_index(cell);
		TdColumnDef *column = derive_column(source, listed ? list_nth(listed, place) : NULL);
		TdValue value = {.sql = psprintf("c%d", place), .type = source->type};

		table->columns = lappend(table->columns, column);
		names = lappend(names, pstrdup(value.sql));
		if (source->type.kind == TD_TYPE_UNKNOWN)
			value.sql = "NULL";
		else if (listed)
			value = td_translate_cast(script->translator, value, &column->type, TD_CAST_ASSIGN,
									  column->location);
		converts |= strcmp(value.sql, llast(names)) != 0;
		values = lappend(values, pstrdup(value.sql));
	}
	return converts ? psprintf("SELECT %s FROM (%s) AS source (%s)", td_script_join(values, ", "),
							   query, td_script_join(names, ", "))
					: pstrdup(query);
}

static const char *
choose_schema(const TdScript *script, const TdTableDef *table)
{
	if (table->lifetime != TD_LIFETIME_VOLATILE)
		return td_lookup_new_schema(script, &table->name);
	if (script->running && !td_lookup_may_be_volatile(&table->name))
		td_script_error(script->translator, table->name.location, ERRCODE_INVALID_TABLE_DEFINITION,
						5340, "volatile table \"%s\" can be qualified only by the user's name",
						table->name.name);
	return "pg_temp";
}

static void
record_table(TdScript *script, const TdTableDef *table, const char *schema)
{
	TdObject object =
		td_lookup_by_oid(RelationRelationId, td_table_oid(script, schema, table->name.name));
	TdNote *changes = td_note_create();

	*changes = (TdNote){list_copy(table->options.recorded->keys),
						list_copy(table->options.recorded->values)};
	td_note_set_name(changes, table->name.written_name);
	if (table->lifetime != TD_LIFETIME_PERMANENT)
		td_note_set(changes, "on_commit", table->preserve_rows ? "PRESERVE" : "DELETE");
	if (table->primary.role != TD_ROLE_INDEX)
		td_note_set(changes, "index_type", table->primary.role == TD_ROLE_PRIMARY_KEY ? "K" : "U");
	td_object_record(script, &object, changes);
	if (table->with_statistics)
		td_script_emit(script, "ANALYZE %s", object.sql);
	td_rights_adopt(script, &object);
	if (table->lifetime == TD_LIFETIME_PERMANENT)
		td_view_resume(script, object.name);
}

/* The tree is shared with later runs of the statement, so it is settled in a copy. */
static TdTableDef *
copy_definition(const TdTableDef *original)
{
	TdTableDef *table = palloc(sizeof(TdTableDef));
	ListCell *cell;

	*table = *original;
	table->columns = NIL;
	foreach(cell, original->columns)
	{
		TdColumnDef *column = palloc(sizeof(TdColumnDef));

		*column = *(const TdColumnDef *) lfirst(cell);
		table->columns = lappend(table->columns, column);
	}
	return table;
}

/* A global temporary table is only a template, so it sheds the journal that it has inherited. */
static void
refuse_journal(TdScript *script, const TdTableDef *table, const char *target)
{
	static const char *const keys[] = {"before_journal", "after_journal"};

	for (size_t i = 0; i < lengthof(keys); i++)
		if (td_note_get(table->options.stored, keys[i]) &&
			!td_note_is(table->options.stored, keys[i], "no"))
			td_translate_unsupported(script->translator, table->name.location,
									 "a journal for a global temporary table");
	if (script->running)
		td_script_emit(script, "ALTER TABLE %s RESET (before_journal, after_journal)", target);
}

void
td_table_create(const void *command, TdScript *script)
{
	TdTableDef *table = copy_definition(command);
	const char *schema = choose_schema(script, table);
	const char *target = td_name_qualify(schema, table->name.name);
	bool fills = table->with_data && table->lifetime != TD_LIFETIME_GLOBAL_TEMPORARY;

	if (table->if_not_exists && OidIsValid(td_table_oid(script, schema, table->name.name)))
		return;
	if (table->with_data && !fills)
		td_script_error(script->translator, table->name.location, ERRCODE_INVALID_TABLE_DEFINITION,
						3706, "global temporary table \"%s\" must be created WITH NO DATA",
						table->name.name);
	td_lookup_refuse_existing(script, schema, &table->name);
	if (table->source.name &&
		td_lookup_object(script->translator, &table->source, TD_OBJECT_ANY, false).kind ==
			TD_OBJECT_VIEW)
		table->query = td_view_select_all(&table->source);
	if (table->source.name && !table->query)
		td_table_copy(script, table, schema);
	else
	{
		const char *query = table->query ? derive_columns(script, table) : NULL;

		create_from_columns(script, table, schema);
		if (fills)
			td_script_emit(script, "INSERT INTO %s OVERRIDING SYSTEM VALUE %s", target, query);
	}
	if (table->lifetime == TD_LIFETIME_GLOBAL_TEMPORARY)
	{
		refuse_journal(script, table, target);
		td_temporary_seal(script, target);
	}
	if (script->running)
		record_table(script, table, schema);
}
