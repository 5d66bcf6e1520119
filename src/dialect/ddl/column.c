/*
 * Columns: from Teradata's definition to PostgreSQL's and a note, and back.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

/* Indexed by TdCharset. */
static const char *const charset_names[] = {NULL,	   "LATIN",		"UNICODE",
											"GRAPHIC", "KANJISJIS", "KANJI1"};

/* What WITH DEFAULT stands for, in PostgreSQL's spelling. */
static const char *
system_default(const TdTranslator *translator, const TdColumnDef *column)
{
	const TdType *type = &column->type;

	if (td_type_is_number(type) || type->kind == TD_TYPE_INTERVAL)
		return "'0'";
	if (td_type_is_string(type))
		return type->kind == TD_TYPE_CHAR ? "' '" : "''";
	if (td_type_is_bytes(type))
		return psprintf("pg_catalog.decode(pg_catalog.repeat('00', %d), 'hex')",
						type->kind == TD_TYPE_BYTE ? type->length : 0);
	if (type->kind == TD_TYPE_DATE)
		return "CURRENT_DATE";
	if (!td_type_is_datetime(type))
		td_translate_unsupported(translator, column->location, "WITH DEFAULT for this type");
	return type->kind == TD_TYPE_TIME ? "CURRENT_TIME" : "CURRENT_TIMESTAMP";
}

char *
td_column_default_sql(TdTranslator *translator, const TdColumnDef *column)
{
	const TdExpr *expr = column->default_value.expr;

	if (!expr)
		return pstrdup(system_default(translator, column));
	if (expr->kind == TD_EXPR_NULL)
		return pstrdup("NULL");

	TdValue value = td_translate_expr(translator, expr);

	return pstrdup(
		td_translate_cast(translator, value, &column->type, TD_CAST_ASSIGN, expr->location).sql);
}

static bool
takes_core_identity(const TdType *type)
{
	return td_type_is_integer(type) && type->kind != TD_TYPE_BYTEINT;
}

static char *
sequence_options(const TdTranslator *translator, const TdColumnDef *column)
{
	const TdIdentity *identity = column->identity;
	const TdType *type = &column->type;
	int64 limit = type->kind == TD_TYPE_BYTEINT	   ? PG_INT8_MAX
				  : type->kind == TD_TYPE_SMALLINT ? PG_INT16_MAX
				  : type->kind == TD_TYPE_INTEGER  ? PG_INT32_MAX
												   : PG_INT64_MAX;

	if (!td_type_is_number(type) || type->kind == TD_TYPE_FLOAT ||
		(!td_type_is_integer(type) && type->scale > 0))
		td_script_error(translator, column->location, ERRCODE_DATATYPE_MISMATCH, 5784,
						"identity column \"%s\" must hold whole numbers", column->name);
	if (!td_type_is_integer(type) && type->precision > 0 && type->precision < 18)
	{
		limit = 0;
		for (int digit = 0; digit < type->precision; digit++)
			limit = limit * 10 + 9;
	}
	return psprintf("START WITH " INT64_FORMAT " INCREMENT BY " INT64_FORMAT
					" MINVALUE " INT64_FORMAT " MAXVALUE " INT64_FORMAT " %s",
					identity->start, identity->increment,
					Min(Max(identity->minimum, -limit), identity->start),
					Min(identity->maximum, limit), identity->cycle ? "CYCLE" : "NO CYCLE");
}

char *
td_column_sql(TdTranslator *translator, const TdColumnDef *column)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "%s %s", td_name_quote(column->name), td_type_sql(&column->type));
	if (column->nullable == TD_NO)
		appendStringInfoString(&sql, " NOT NULL");
	if (column->has_default == TD_YES)
		appendStringInfo(&sql, " DEFAULT (%s)", td_column_default_sql(translator, column));
	if (column->identity && takes_core_identity(&column->type))
		appendStringInfo(&sql, " GENERATED %s AS IDENTITY (%s)",
						 column->identity->always ? "ALWAYS" : "BY DEFAULT",
						 sequence_options(translator, column));
	return sql.data;
}

void
td_column_add_sequence(TdScript *script, const char *schema, const char *table,
					   const TdColumnDef *column)
{
	if (!column->identity || takes_core_identity(&column->type))
		return;

	const char *owner = td_name_qualify(schema, table);
	const char *name = td_name_quote(column->name);
	const char *sequence =
		td_name_qualify(schema, ChooseRelationName(table, column->name, "seq",
												   LookupExplicitNamespace(schema, true), false));
	const char *next = psprintf("pg_catalog.nextval(%s)", td_name_literal(sequence));

	td_script_emit(script, "CREATE SEQUENCE %s %s", sequence,
				   sequence_options(script->translator, column));
	td_script_emit(script, "ALTER SEQUENCE %s OWNED BY %s.%s", sequence, owner, name);
	td_script_emit(script, "ALTER TABLE %s ALTER %s SET DEFAULT %s", owner, name,
				   column->identity->always ? psprintf("tdext.always_generated(%s)", next) : next);
}

/* Whether the PostgreSQL type leaves out part of Teradata's. */
static bool
needs_spelling(const TdType *type)
{
	return !OidIsValid(type->oid) &&
		   (type->kind == TD_TYPE_NUMBER || type->kind == TD_TYPE_CLOB || td_type_is_bytes(type) ||
			(type->kind >= TD_TYPE_INTERVAL && type->kind <= TD_TYPE_XML));
}

static char *
spelling(const TdType *type)
{
	if ((type->kind == TD_TYPE_JSON || type->kind == TD_TYPE_XML) && type->length > 0)
		return psprintf("%s(%d)", td_type_name(type), type->length);
	return td_type_name(type);
}

void
td_column_note_type(TdNote *note, const TdType *type)
{
	td_note_set(note, "type", needs_spelling(type) ? spelling(type) : NULL);
	td_note_set(note, "format", type->format);
	td_note_set(note, "title", type->title);
	td_note_set(note, "uppercase", type->uppercase ? "yes" : NULL);
	td_note_set(note, "charset",
				type->charset > TD_CHARSET_LATIN ? charset_names[type->charset] : NULL);
}

void
td_column_note(TdNote *note, const TdColumnDef *column)
{
	td_note_set_name(note, column->written_name);
	td_column_note_type(note, &column->type);
	if (column->compress)
		td_note_set(note, "compress", column->compress[0] ? column->compress : NULL);
	if (column->storage)
		td_note_set(note, "storage", column->storage + 1);
	if (column->has_default == TD_NO)
		td_note_set(note, "default", NULL);
	if (column->has_default == TD_YES)
		td_note_set(note, "default",
					column->default_value.expr
						? psprintf("DEFAULT %s", td_template_source(&column->default_value))
						: "WITH DEFAULT");
}

/* Takes the recorded spelling unless the column has since been given another type. */
static void
apply_spelling(TdType *type, const char *text)
{
	TdType noted = td_parse_type(td_parser_create(text));

	noted.case_rule = type->case_rule;
	if (needs_spelling(&noted) && strcmp(td_type_sql(&noted), td_type_sql(type)) == 0)
		*type = noted;
}

static void
apply_notes(Oid relid, TdColumnInfo *columns, int count)
{
	TdNote **notes = td_note_read_columns(relid, count);

	for (int i = 0; i < count; i++)
	{
		const TdNote *note = notes[i + 1];
		TdType *type = &columns[i].type;

		if (!note)
			continue;
		if (td_note_get(note, "type"))
			apply_spelling(type, td_note_get(note, "type"));
		type->format = td_note_get(note, "format");
		type->title = td_note_get(note, "title");
		type->uppercase = td_note_get(note, "uppercase") && td_type_is_string(type);
		for (TdCharset charset = TD_CHARSET_UNICODE; charset <= TD_CHARSET_KANJI1; charset++)
			if (td_note_is(note, "charset", charset_names[charset]))
				type->charset = charset;
		if (td_note_get(note, "name"))
			columns[i].written_name = td_note_full_name(note, get_attname(relid, i + 1, false));
	}
}

char *
td_column_type_text(const TdType *type)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfoString(&text, spelling(type));
	if (td_type_is_string(type) || type->kind == TD_TYPE_JSON)
		appendStringInfo(&text, " CHARACTER SET %s",
						 charset_names[Max(type->charset, TD_CHARSET_LATIN)]);
	if (type->uppercase)
		appendStringInfoString(&text, " UPPERCASE");
	if (td_type_is_string(type))
		appendStringInfo(&text, " %sCASESPECIFIC", td_type_is_case_specific(type) ? "" : "NOT ");
	if (type->format)
		appendStringInfo(&text, " FORMAT %s", td_template_quote_string(type->format));
	if (type->title)
		appendStringInfo(&text, " TITLE %s", td_template_quote_string(type->title));
	return text.data;
}

List *
td_column_list(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	int count;
	TdColumnInfo *infos = td_type_columns(relid, &count);
	List *columns = NIL;

	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);

		if (attribute->attisdropped)
			continue;

		TdColumn *column = palloc(sizeof(TdColumn));

		*column =
			(TdColumn){pstrdup(NameStr(attribute->attname)), infos[i].written_name, infos[i].type};
		columns = lappend(columns, column);
	}
	relation_close(relation, NoLock);
	return columns;
}

TdTranslator *
td_column_scope(const TdTranslator *translator, List *columns)
{
	TdTranslator *scope = td_translator_create(translator->request);

	scope->find_variable = translator->find_variable;
	scope->variables = translator->variables;
	scope->default_schema = translator->default_schema;
	td_translator_add_columns(scope, NULL, columns);
	return scope;
}

void
td_column_init(void)
{
	td_type_columns_hook = apply_notes;
}
