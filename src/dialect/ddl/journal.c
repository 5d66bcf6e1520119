/*
 * CHECKPOINT, and a database's DEFAULT JOURNAL TABLE.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "utils/lsyscache.h"

#include "src/dialect/ddl/journal.h"
#include "src/dialect/ddl/lookup.h"
#include "src/dialect/names.h"

typedef struct Checkpoint
{
	TdStatement statement;
	TdName journal;
	const char *name;
} Checkpoint;

static char *
translate_checkpoint(const TdStatement *statement, TdTranslator *translator)
{
	const Checkpoint *checkpoint = (const Checkpoint *) statement;
	TdObject journal = td_lookup_object(translator, &checkpoint->journal, TD_OBJECT_TABLE, false);

	return psprintf("SELECT tdext.checkpoint(%s, %s) AS \"EventNumber\"",
					td_name_literal(journal.sql),
					checkpoint->name ? td_name_literal(checkpoint->name) : "NULL");
}

TdStatement *
td_journal_parse_checkpoint(TdParser *parser)
{
	TdTokenKind next = td_parser_peek(parser, 1)->kind;

	if ((next != TD_TOKEN_WORD && next != TD_TOKEN_QUOTED_NAME) ||
		!td_parser_accept(parser, "CHECKPOINT"))
		return NULL;

	Checkpoint *checkpoint = palloc0(sizeof(Checkpoint));

	checkpoint->statement =
		(TdStatement){.kind = TD_STATEMENT_SQL, .tag = "SELECT", .translate = translate_checkpoint};
	checkpoint->journal = td_parser_object_name(parser);
	if (td_parser_accept(parser, ", NAMED"))
		checkpoint->name = td_parser_written_name(parser);
	return &checkpoint->statement;
}

/* The name of the database's own journal, or NULL. */
static const char *
own_journal(Oid schema)
{
	List *rows = td_script_query("SELECT journal_name FROM tdext.journals WHERE schema_name = %s",
								 td_name_literal(get_namespace_name(schema)));

	return rows != NIL ? *(char **) linitial(rows) : NULL;
}

void
td_journal_drop_own(TdScript *script, Oid schema)
{
	const char *name = own_journal(schema);

	if (name != NULL)
		td_script_emit(script, "SELECT tdext.drop_journal(%s)",
					   td_name_literal(td_name_qualify(get_namespace_name(schema), name)));
}

static void
drop_default(TdScript *script, Oid schema, const TdName *named)
{
	char **journal = linitial(td_script_query(
		"SELECT max(journal_name) FROM tdext.journals WHERE journal = tdext.default_journal(%u)",
		schema));
	TdNote *note = td_note_read(NamespaceRelationId, schema, 0);

	if (journal[0] == NULL || (named->name != NULL && strcmp(named->name, journal[0]) != 0))
		td_script_error(script->translator, -1, ERRCODE_UNDEFINED_TABLE, 3807,
						"database \"%s\" has no such default journal table",
						get_namespace_name(schema));
	if (td_note_get(note, "journal_table") == NULL)
		td_journal_drop_own(script, schema);
	td_note_set(note, "journal_table", NULL);
	td_note_set(note, "before_journal", NULL);
	td_note_set(note, "after_journal", NULL);
	td_note_write(NamespaceRelationId, schema, 0, note);
}

static bool
is_own(const TdName *journal, const char *database)
{
	return journal->schema == NULL || strcmp(journal->schema, database) == 0;
}

static bool
states_images(const TdNote *recorded, const char *key)
{
	return td_note_get(recorded, key) != NULL && !td_note_is(recorded, key, "no");
}

void
td_journal_apply_options(TdScript *script, const char *database, const TdDatabaseOptions *options)
{
	const TdName *journal = &options->journal;
	const char *name = td_name_literal(td_name_quote(database));
	const char *chosen = "NULL";
	bool creates = !options->drops_journal && journal->name != NULL && is_own(journal, database);

	if (journal->name == NULL && !options->drops_journal &&
		!states_images(options->recorded, "before_journal") &&
		!states_images(options->recorded, "after_journal"))
		return;
	if (!script->running)
	{
		if (creates)
			td_script_emit(script, "SELECT tdext.create_journal(%s, %s)", name,
						   td_name_literal(journal->name));
		return;
	}

	Oid schema = td_lookup_database(script->translator, database, -1, false);
	TdActing acting = td_script_act_as(td_lookup_database_owner(schema), true);
	const char *own = own_journal(schema);

	if (options->drops_journal)
		drop_default(script, schema, journal);
	else
	{
		if (creates && (own == NULL || strcmp(own, journal->name) != 0))
			td_script_emit(script, "SELECT tdext.create_journal(%s, %s)", name,
						   td_name_literal(journal->name));
		if (journal->name != NULL)
			chosen = td_name_literal(
				creates
					? td_name_qualify(database, journal->name)
					: td_lookup_object(script->translator, journal, TD_OBJECT_TABLE, false).sql);
		td_script_emit(script, "SELECT tdext.set_journal_defaults(%s, journal_table => %s)", name,
					   chosen);
	}
	td_script_end_acting(acting);
}
