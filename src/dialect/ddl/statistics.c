/*
 * COLLECT STATISTICS, which is ANALYZE, and DROP STATISTICS.  The table's note lists what has been
 * asked for, as templates, for HELP STATISTICS and DBC.StatsV.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "src/dialect/ddl/rights.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

/* COLUMN (...) or INDEX ... */
typedef struct Subject
{
	int location;
	List *expressions; /* TdFragment * */
	TdIndexDef *index;
	const char *name;
} Subject;

typedef struct Statistics
{
	TdCommand command;
	TdName table;
	TdName source; /* FROM */
	List *subjects;
} Statistics;

static const char *const statistics_words[] = {"STATISTICS", "STATISTIC", "STATS", "STAT", NULL};
static const char *const subject_words[] = {
	"COLUMN", "COLUMNS", "INDEX", "UNIQUE INDEX", "PRIMARY INDEX", "UNIQUE PRIMARY INDEX", NULL};

static TdFragment *
parse_expression(TdParser *parser)
{
	TdFragment *fragment = palloc(sizeof(TdFragment));

	*fragment = td_template_parse(parser, td_parse_value);
	return fragment;
}

static Subject *
parse_subject(TdParser *parser)
{
	Subject *subject = palloc0(sizeof(Subject));

	subject->location = td_parser_location(parser);
	if (td_parser_accept_any(parser, subject_words) >= 2)
	{
		subject->index = palloc0(sizeof(TdIndexDef));
		if (td_parser_at_name(parser) && td_parser_peek(parser, 1)->word[0] != '(')
			subject->index->name = td_parser_name(parser);
		else
			subject->index = td_index_parse(parser, false);
	}
	else if (td_parser_accept(parser, "("))
	{
		do
			subject->expressions = lappend(subject->expressions, parse_expression(parser));
		while (td_parser_accept(parser, ","));
		td_parser_expect(parser, ")");
	}
	else
		subject->expressions = list_make1(parse_expression(parser));
	if (td_parser_accept(parser, "AS") ||
		(td_parser_at_name(parser) && td_parser_at_any(parser, subject_words) < 0))
		subject->name = td_parser_name(parser);
	return subject;
}

static List *
parse_subjects(TdParser *parser)
{
	List *subjects = NIL;

	if (td_parser_at_any(parser, subject_words) < 0)
		return NIL;
	do
		subjects = lappend(subjects, parse_subject(parser));
	while (td_parser_accept(parser, ",") || td_parser_at_any(parser, subject_words) >= 0);
	return subjects;
}

/* Sampling and thresholds are ANALYZE's to decide. */
static void
skip_collection_options(TdParser *parser)
{
	static const char *const words[] = {
		"AND",	"NO",  "SYSTEM",	   "SAMPLE",		 "PERCENT",		"THRESHOLD",
		"DAYS", "DAY", "MAXINTERVALS", "MAXVALUELENGTH", "FOR CURRENT", NULL};

	if (!td_parser_accept(parser, "USING"))
		return;
	for (;;)
	{
		TdTokenKind kind = td_parser_peek(parser, 0)->kind;

		if (kind == TD_TOKEN_INTEGER || kind == TD_TOKEN_DECIMAL)
			td_parser_next(parser);
		else if (td_parser_accept_any(parser, words) < 0)
			return;
	}
}

static TdStatement *
parse_statistics(TdParser *parser, const char *tag, TdCommandBody body)
{
	Statistics *statistics = td_script_command(sizeof(Statistics), tag, body);

	if (td_parser_at(parser, "FOR SAMPLE"))
		td_parser_unsupported(parser, td_parser_location(parser), "a query capture database");
	skip_collection_options(parser);
	statistics->subjects = parse_subjects(parser);
	td_parser_accept(parser, "ON");
	td_parser_accept(parser, "TEMPORARY");
	statistics->table = td_parser_object_name(parser);
	skip_collection_options(parser);
	statistics->subjects = list_concat(statistics->subjects, parse_subjects(parser));
	if (td_parser_accept(parser, "FROM"))
	{
		td_parser_accept(parser, "TEMPORARY");
		statistics->source = td_parser_object_name(parser);
		parse_subjects(parser);
	}
	if (td_parser_accept(parser, "VALUES"))
		td_parser_skip_parentheses(parser);
	return &statistics->command.statement;
}

static List *
index_columns(const TdScript *script, const TdObject *table, const Subject *subject)
{
	List *columns = subject->index->columns;
	ListCell *cell;

	if (columns == NIL)
		foreach(cell, td_script_query("SELECT unnest(columns) FROM tdext.indexes_of(%u) "
									  "WHERE index_name = %s",
									  table->oid, td_name_literal(subject->index->name)))
			columns = lappend(columns, *(char **) lfirst(cell));
	if (columns == NIL)
		td_script_error(script->translator, subject->location, ERRCODE_UNDEFINED_OBJECT, 3526,
						"table \"%s\" has no such index", table->name);
	return columns;
}

static bool
is_partition(const char *name)
{
	return strcmp(name, "partition") == 0 ||
		   strncmp(name, "partition#l", strlen("partition#l")) == 0;
}

/* The template of a subject.  Adds its columns to the list; an expression adds them all. */
static char *
describe(const TdScript *script, const TdObject *table, const Subject *subject, List **columns)
{
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, subject->index ? index_columns(script, table, subject) : NIL)
	{
		*columns =
			list_append_unique_int(*columns, td_lookup_column(script->translator, table->oid,
															  lfirst(cell), subject->location));
		parts = lappend(parts, td_template_of_columns(table->oid, list_make1(lfirst(cell))));
	}
	foreach(cell, subject->expressions)
	{
		const TdFragment *fragment = lfirst(cell);
		const char *name =
			fragment->expr->kind == TD_EXPR_COLUMN ? llast(fragment->expr->names) : NULL;
		AttrNumber column = 0;

		if (name && (!is_partition(name) || get_attnum(table->oid, name) > 0))
			column = td_lookup_column(script->translator, table->oid, name, fragment->start);
		*columns = list_append_unique_int(*columns, column);
		parts = lappend(parts, td_template_of_fragment(table->oid, fragment));
	}
	return td_script_join(parts, ",");
}

static int
find_string(List *strings, const char *wanted)
{
	for (int i = 0; wanted && i < list_length(strings); i++)
		if (pg_strcasecmp(list_nth(strings, i), wanted) == 0)
			return i;
	return -1;
}

static int
find_named(const TdObject *table, const Subject *subject, List *names)
{
	const TdFragment *only =
		list_length(subject->expressions) == 1 ? linitial(subject->expressions) : NULL;

	if (!only || only->expr->kind != TD_EXPR_COLUMN ||
		get_attnum(table->oid, llast(only->expr->names)) > 0)
		return -1;
	return find_string(names, llast(only->expr->names));
}

/* Adds or removes the subjects in the note, and returns their columns; 0 stands for all. */
static List *
record_subjects(const TdScript *script, const TdObject *table, List *subjects, bool drop)
{
	TdNote *note = td_note_read(RelationRelationId, table->oid, 0);
	List *templates = drop && subjects == NIL ? NIL : td_note_get_list(note, "statistics");
	List *names = list_truncate(td_note_get_list(note, "statistics_name"), list_length(templates));
	List *columns = NIL;
	ListCell *cell;

	while (list_length(names) < list_length(templates))
		names = lappend(names, "");
	foreach(cell, subjects)
	{
		const Subject *subject = lfirst(cell);
		int place = find_named(table, subject, names);
		char *template = place < 0 ? describe(script, table, subject, &columns) : NULL;

		if (template)
			place = find_string(templates, template);
		else
			columns = lappend_int(columns, 0);
		if (drop && place >= 0)
		{
			templates = list_delete_nth_cell(templates, place);
			names = list_delete_nth_cell(names, place);
		}
		else if (!drop && place < 0)
		{
			templates = lappend(templates, template);
			names = lappend(names, pstrdup(subject->name ? subject->name : ""));
		}
	}
	note = td_note_read(RelationRelationId, table->oid, 0);
	td_note_set_list(note, "statistics", templates);
	td_note_set_list(note, "statistics_name", names);
	td_note_set(note, "statistics_time",
				drop ? (subjects ? td_note_get(note, "statistics_time") : NULL) : td_note_now());
	td_note_write(RelationRelationId, table->oid, 0, note);
	return columns;
}

static TdObject
open_table(const TdScript *script, const TdName *name)
{
	TdObject table = td_lookup_object(script->translator, name, TD_OBJECT_ANY, false);

	if (table.kind != TD_OBJECT_JOIN_INDEX && table.kind != TD_OBJECT_HASH_INDEX)
		table = td_lookup_object(script->translator, name, TD_OBJECT_TABLE, false);
	if (!has_privs_of_role(GetUserId(), table.owner) && !td_rights_held_on(&table, "ST") &&
		!td_rights_held_on(&table, "DT") &&
		pg_class_aclcheck(table.oid, GetUserId(), ACL_TRUNCATE) != ACLCHECK_OK)
		td_script_error(script->translator, name->location, ERRCODE_INSUFFICIENT_PRIVILEGE, 3523,
						"permission denied for statistics of table %s", table.name);
	LockRelationOid(table.oid, ShareUpdateExclusiveLock);
	return table;
}

/* The subjects that another table has. */
static List *
copy_subjects(const TdScript *script, const TdName *name)
{
	TdObject source = td_lookup_object(script->translator, name, TD_OBJECT_TABLE, false);
	List *subjects = NIL;
	ListCell *cell;

	foreach(cell, td_note_get_list(td_note_read(RelationRelationId, source.oid, 0), "statistics"))
	{
		const char *text = td_template_render(source.oid, lfirst(cell));

		if (text)
			subjects = lappend(subjects, parse_subject(td_parser_create(psprintf("(%s)", text))));
	}
	return subjects;
}

static void
collect(const void *command, TdScript *script)
{
	const Statistics *statistics = command;
	const TdName *name = &statistics->table;
	List *subjects = statistics->subjects;
	List *names = NIL;
	ListCell *cell;

	if (!script->running)
	{
		td_script_emit(script, "ANALYZE %s", td_name_qualify(name->schema, name->name));
		return;
	}

	TdObject table = open_table(script, name);

	if (table.kind != TD_OBJECT_TABLE)
		return;
	if (subjects == NIL && statistics->source.name)
		subjects = copy_subjects(script, &statistics->source);

	List *columns = record_subjects(script, &table, subjects, false);

	foreach(cell, list_member_int(columns, 0) ? NIL : columns)
		names = lappend(names, get_attname(table.oid, (AttrNumber) lfirst_int(cell), false));
	if (td_temporary_is_template(table.oid) && OidIsValid(td_temporary_instance(table.oid)))
		table = td_lookup_by_oid(RelationRelationId, td_temporary_instance(table.oid));

	TdActing acting = td_script_act_as(table.owner, true);

	td_script_emit(script, "ANALYZE %s%s", table.sql,
				   names ? psprintf(" (%s)", td_script_names(names)) : "");
	td_script_end_acting(acting);
}

static void
drop(const void *command, TdScript *script)
{
	const Statistics *statistics = command;

	if (!script->running)
		return;

	TdObject table = open_table(script, &statistics->table);

	if (table.kind == TD_OBJECT_TABLE)
		record_subjects(script, &table, statistics->subjects, true);
}

TdStatement *
td_statistics_parse_collect(TdParser *parser)
{
	td_parser_accept(parser, "SUMMARY");
	if (td_parser_accept_any(parser, statistics_words) < 0)
		return NULL;
	return parse_statistics(parser, "COLLECT STATISTICS", collect);
}

TdStatement *
td_statistics_parse_drop(TdParser *parser)
{
	if (td_parser_accept_any(parser, statistics_words) < 0)
		return NULL;
	return parse_statistics(parser, "DROP STATISTICS", drop);
}

bool
td_statistics_parse_table(TdParser *parser, TdName *table)
{
	if (td_parser_accept_any(parser, statistics_words) < 0)
		return false;
	td_parser_accept(parser, "VALUES");
	td_parser_accept(parser, "SEQUENCED");
	*table = ((Statistics *) parse_statistics(parser, NULL, NULL))->table;
	return true;
}
