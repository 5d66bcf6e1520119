/*
 * Parsing the objects and options of an ARC statement.
 */
#include <string.h>
#include <strings.h>

#include "src/cli/arc/statement.h"
#include "src/cli/failure.h"
#include "src/cli/utilities.h"

/* FILEDEF=(name, path) on the command line. */
typedef struct FileDefinition
{
	const char *name;
	const char *path;
} FileDefinition;

static FileDefinition *files;
static int file_count;

bool
td_arc_take_parameter(const char *argument)
{
	TdWords words = td_words_open(argument);

	/* Each statement uses one session, so their number changes nothing. */
	if (td_words_accept(&words, "SESSIONS ="))
		td_words_number(&words);
	else if (td_words_accept(&words, "FILEDEF = ("))
	{
		const char *name = td_words_value(&words);

		td_words_expect(&words, ",");

		const char *end = strrchr(words.text, ')');

		if (end == NULL || end[1] != '\0')
			td_fail("FILEDEF takes (name, path)");
		*td_pool_push(files, file_count) =
			(FileDefinition){name, td_pool_copy(words.text, end - words.text)};
		return true;
	}
	else
		return false;
	td_words_expect_done(&words);
	return true;
}

static const char *
path_of(const char *file)
{
	for (int i = 0; i < file_count; i++)
		if (strcasecmp(files[i].name, file) == 0)
			return files[i].path;
	return file;
}

static TdArcName
parse_name(TdWords *words)
{
	TdArcName name = {td_words_value(words)};

	if (td_words_accept(words, "."))
		name.object = td_words_value(words);
	return name;
}

static TdArcName
parse_name_in_parentheses(TdWords *words)
{
	td_words_expect(words, "(");

	TdArcName name = parse_name(words);

	td_words_expect(words, ")");
	return name;
}

/* (table, database.table, ...) */
static void
parse_tables(TdWords *words, TdArcName **names, int *count)
{
	td_words_expect(words, "(");
	do
	{
		TdArcName name = parse_name(words);

		*td_pool_push(*names, *count) = name.object ? name : (TdArcName){NULL, name.database};
	} while (td_words_accept(words, ","));
	td_words_expect(words, ")");
}

/* (! condition !) */
static const char *
parse_condition(TdWords *words)
{
	td_words_expect(words, "( !");

	const char *condition = td_words_until(words, "! )");

	td_words_expect(words, "! )");
	return condition;
}

static bool
parse_copy_option(TdWords *words, TdArcItem *item)
{
	if (td_words_accept(words, "FROM"))
	{
		item->source = parse_name_in_parentheses(words);
		item->has_source = true;
	}
	else if (td_words_accept(words, "NO FALLBACK"))
		item->no_fallback = true;
	else if (td_words_accept(words, "NO JOURNAL"))
		item->no_journal = true;
	else if (td_words_accept(words, "WITH JOURNAL TABLE"))
	{
		td_words_accept(words, "=");
		item->journal =
			td_words_at(words, "(") ? parse_name_in_parentheses(words) : parse_name(words);
		if (item->journal.object == NULL)
			td_fail("WITH JOURNAL TABLE takes database.table");
	}
	/* A journal's images find their table under any name. */
	else if (td_words_accept(words, "APPLY TO"))
		parse_tables(words, &(TdArcName *){NULL}, &(int){0});
	else
		return false;
	return true;
}

static void
parse_item_option(TdWords *words, TdArcItem *item, int options)
{
	if (td_words_accept(words, "EXCLUDE TABLES|TABLE"))
		parse_tables(words, &item->excluded, &item->excluded_count);
	else if ((options & TD_ARC_PARTITIONS) && td_words_accept(words, "PARTITIONS WHERE"))
		item->condition = parse_condition(words);
	else if (!((options & TD_ARC_PARTITIONS) &&
			   td_words_accept(words, "ALL|QUALIFIED PARTITIONS")) &&
			 !((options & TD_ARC_COPY) && parse_copy_option(words, item)))
		td_words_fail(words, "an option that this statement supports for an object");
}

static void
parse_item(TdWords *words, TdArcItem *item, int options)
{
	item->name = item->source = parse_name_in_parentheses(words);
	item->with_descendants = td_words_accept(words, "ALL");
	while (td_words_accept(words, "("))
	{
		do
			parse_item_option(words, item, options);
		while (td_words_accept(words, ","));
		td_words_expect(words, ")");
	}
	if (item->source.object == NULL)
		item->source.object = item->name.object;
	if (item->name.object == NULL)
		item->name.object = item->source.object;
	if (item->with_descendants && (item->name.object != NULL || item->has_source))
		td_fail("ALL goes with a database, and not with FROM");
	if (item->condition != NULL && item->name.object == NULL)
		td_fail("PARTITIONS WHERE goes with a table");
}

static const char *
parse_database(TdWords *words)
{
	TdArcName name = parse_name_in_parentheses(words);

	if (name.object != NULL)
		td_fail("EXCLUDE takes databases; for a table write (%s) (EXCLUDE TABLES (%s))",
				name.database, name.object);
	return name.database;
}

static void
parse_exclusions(TdWords *words, TdArcStatement *statement)
{
	do
	{
		TdArcExclusion *exclusion = td_pool_push(statement->exclusions, statement->exclusion_count);

		exclusion->first = parse_database(words);
		exclusion->with_descendants = td_words_accept(words, "ALL");
		if (td_words_accept(words, "TO"))
			exclusion->last = parse_database(words);
	} while (td_words_at(words, ", (") && td_words_accept(words, ","));
}

static bool
parse_checkpoint_option(TdWords *words, TdArcStatement *statement)
{
	if (td_words_accept(words, "WITH SAVE"))
		statement->with_save = true;
	else if (td_words_accept(words, "USE ACCESS LOCK"))
		statement->access_lock = true;
	else if (td_words_accept(words, "NAMED"))
		statement->checkpoint = td_words_value(words);
	else
		return false;
	return true;
}

static bool
parse_roll_option(TdWords *words, TdArcStatement *statement)
{
	if (td_words_accept(words, "TO"))
	{
		if (!td_words_at_number(words))
			statement->checkpoint = td_words_value(words);
		td_words_accept(words, ",");
		if (td_words_at_number(words))
			statement->event = td_words_value(words);
	}
	else if (td_words_accept(words, "USE RESTORED JOURNAL"))
		statement->restored_journal = true;
	else if (td_words_accept(words, "NO DELETE"))
		statement->keeps_journal = true;
	else if (td_words_accept(words, "DRY RUN"))
		statement->dry_run = true;
	else
		return td_words_accept(words, "USE CURRENT JOURNAL") || td_words_accept(words, "DELETE") ||
			   td_words_accept(words, "PRIMARY DATA");
	return true;
}

static bool
parse_analyze_option(TdWords *words, TdArcStatement *statement)
{
	statement->is_long |= td_words_at(words, "LONG");
	return td_words_accept(words, "ALL|*|DISPLAY|LONG|VALIDATE");
}

/* There are no utility locks, every archive is online, and indexes are always built. */
static bool
skip_option(TdWords *words)
{
	static const char *const options[] = {
		"RELEASE LOCK|LOCKS",	"USE GROUP READ LOCK",
		"USE READ LOCK",		"NO BUILD",
		"KEEP LOGGING",			"NONEMPTY DATABASE|DATABASES",
		"BACKUP NOT DOWN",		"SKIP JOIN INDEX|INDEXES",
		"SKIP STAT COLLECTION", "INDEXES|ABORT|ONLINE|NOSYNC|FORCED|OVERRIDE|ALL"};

	for (int i = 0; i < TD_COUNT(options); i++)
		if (td_words_accept(words, options[i]))
			return true;
	return false;
}

static void
parse_option(TdWords *words, TdArcStatement *statement, int options)
{
	if ((options & TD_ARC_FILE) && td_words_accept(words, "FILE"))
	{
		if (statement->file != NULL)
			td_fail("a statement takes one FILE");
		td_words_accept(words, "=");
		statement->file = path_of(td_words_path(words));
	}
	else if (td_words_accept(words, "EXCLUDE"))
		parse_exclusions(words, statement);
	else if (!((options & TD_ARC_CHECKPOINT) && parse_checkpoint_option(words, statement)) &&
			 !((options & TD_ARC_ROLL) && parse_roll_option(words, statement)) &&
			 !((options & TD_ARC_ANALYZE) && parse_analyze_option(words, statement)) &&
			 !skip_option(words))
		td_words_fail(words, "an option that this statement supports");
}

TdArcStatement *
td_arc_parse(TdWords *words, int options)
{
	TdArcStatement *statement = td_pool_alloc(sizeof(TdArcStatement));

	for (; !td_words_done(words); td_words_accept(words, ","))
	{
		if (td_words_at(words, "("))
			parse_item(words, td_pool_push(statement->items, statement->count), options);
		else if ((options & TD_ARC_COPY) && td_words_accept(words, "ALL FROM ARCHIVE"))
			*td_pool_push(statement->items, statement->count) =
				(TdArcItem){{"DBC"}, {"DBC"}, .with_descendants = true};
		else
			parse_option(words, statement, options);
	}
	if (statement->count == 0 && !(options & TD_ARC_ANALYZE))
		td_fail("the statement needs a (database) or a (database.table)");
	if (statement->file == NULL && (options & TD_ARC_FILE))
		td_fail("the statement needs FILE = name");
	return statement;
}
