/*
 * Renaming archived objects.  pg_dump's SQL quotes every name and qualifies every object, so this
 * is done token by token.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/cli/arc/rename.h"
#include "src/cli/failure.h"
#include "src/cli/server.h"

#define MAX_NAME_BYTES 63
#define PLAIN_NAME_BYTES "abcdefghijklmnopqrstuvwxyz0123456789_"

/* Where a token stands, for each open parenthesis. */
enum
{
	OUTSIDE_QUERY,
	IN_QUERY,	  /* at the level of a SELECT, and not in its FROM */
	IN_FROM,	  /* where a name is that of a relation */
	IN_CONDITION, /* of a join */
	IN_EXPRESSION /* deeper within a query */
};

/* Of an object or part; of a database if `name` is empty. */
typedef struct Change
{
	const char *database;
	const char *name;
	const char *new_database;
	const char *new_name;
} Change;

typedef struct Changes
{
	Change *list;
	int count;
} Changes;

static int
compare_changes(const void *left, const void *right)
{
	const Change *a = left;
	const Change *b = right;
	int order = strcmp(a->database, b->database);

	return order != 0 ? order : strcmp(a->name, b->name);
}

static const Change *
find_change(const Changes *changes, const char *database, const char *name)
{
	return bsearch(&(Change){database, name}, changes->list, changes->count, sizeof(Change),
				   compare_changes);
}

static const char *
folded(const char *written)
{
	char *name = td_pool_printf("%s", written);

	for (char *at = name; *at != '\0'; at++)
		if (isascii(*at))
			*at = (char) tolower((unsigned char) *at);
	return name;
}

static const char *
stored_name(const TdObjects *present, const char *database, const char *written)
{
	const char *existing = td_objects_resolve(present, database, written);

	if (existing == NULL && (*written == '\0' || strlen(written) > MAX_NAME_BYTES))
		td_fail("a new name has 1 to %d bytes", MAX_NAME_BYTES);
	return existing ? existing : folded(written);
}

/* The name of an index or sequence starts with its table's, and is cut in the middle if it must be.
 */
static const char *
part_name(const Change *table, const char *part, int number)
{
	size_t shared = strncmp(part, table->name, strlen(table->name)) == 0 ? strlen(table->name) : 0;
	char *name = td_pool_printf("%s%s%s", table->new_name, shared ? "" : "_", part + shared);
	int kept = MAX_NAME_BYTES - (int) strlen("_2147483647");

	if (strcmp(table->name, table->new_name) == 0)
		return part;
	if (strlen(name) <= MAX_NAME_BYTES)
		return name;
	while (kept > 0 && (name[kept] & 0x80) != 0)
		kept--;
	return td_pool_printf("%.*s_%d", kept, name, number);
}

/* The name that a definition adds to its database, beside its object's; or NULL. */
static const char *
name_of_part(const TdDefinition *definition)
{
	const char *type = definition->type;
	size_t table = strlen(definition->object->name);

	if (strcmp(type, "CONSTRAINT") == 0 && strlen(definition->name) > table)
		return definition->name + table + 1;
	if (definition->object->kind != TD_OBJECT_SEQUENCE &&
		(!strcmp(type, "INDEX") || !strcmp(type, "SEQUENCE") || !strcmp(type, "STATISTICS")))
		return definition->name;
	return NULL;
}

/* Sets the change of each object that the item has chosen. */
static void
plan_item(const TdObjects *objects, const TdArcItem *item, const TdObjects *present,
		  Change *of_object)
{
	const char *database = stored_name(present, NULL, item->name.database);
	const char *source = td_objects_resolve(objects, NULL, item->source.database);
	const char *renamed =
		item->name.object && strcasecmp(item->name.object, item->source.object) != 0
			? td_objects_resolve(objects, source, item->source.object)
			: NULL;

	for (int i = 0; i < objects->count; i++)
	{
		const TdObject *object = &objects->list[i];
		const char *name = object->kind == TD_OBJECT_DATABASE ? "" : object->name;

		if (object->item != item)
			continue;
		if (*name == '\0' && object->kind != TD_OBJECT_DATABASE)
			td_fail("%s cannot be copied under another name", td_objects_describe(object));
		of_object[i] = (Change){object->database, name, database,
								renamed != NULL && strcmp(name, renamed) == 0
									? stored_name(present, database, item->name.object)
									: name};
	}
}

static Changes
plan_changes(const TdContents *contents, const TdObjects *present)
{
	const TdObjects *objects = &contents->objects;
	Change *of_object = td_pool_alloc(objects->count * sizeof(Change));
	Changes changes = {0};

	for (int i = 0; i < objects->count; i++)
	{
		const TdArcItem *item = objects->list[i].item;

		if (item == NULL || !item->has_source)
			continue;
		if (of_object[i].database == NULL)
			plan_item(objects, item, present, of_object);
		*td_pool_push(changes.list, changes.count) = of_object[i];
	}
	for (int i = 0; i < contents->count; i++)
	{
		const Change *whole = &of_object[contents->definitions[i].object - objects->list];
		const char *part = name_of_part(&contents->definitions[i]);

		if (whole->database != NULL && part != NULL)
			*td_pool_push(changes.list, changes.count) =
				(Change){whole->database, part, whole->new_database, part_name(whole, part, i)};
	}
	if (changes.count > 0)
		qsort(changes.list, changes.count, sizeof(Change), compare_changes);
	return changes;
}

/* The databases in which a routine looks for names: a list with commas. */
static const char *
rename_home(const Changes *changes, const char *list)
{
	TdText text = {0};

	for (TdWords words = td_words_open(list);
		 words.kind == TD_WORD_PLAIN || words.kind == TD_WORD_QUOTED; td_words_accept(&words, ","))
	{
		const char *start = words.text;
		const Change *change = find_change(changes, td_words_value(&words), "");

		if (change == NULL)
			continue;
		td_text_append(&text, list, start - list);
		if (change->new_database[strspn(change->new_database, PLAIN_NAME_BYTES)] == '\0')
			td_text_add(&text, change->new_database);
		else
			td_text_quote(&text, change->new_database, '"');
		list = words.previous_end;
	}
	td_text_add(&text, list);
	return td_pool_take(&text);
}

static const char *rename_in(const Changes *changes, const char *database, const char *sql);

/*
 * A view is made again from the text in its note when a table that it reads has been replaced.  The
 * copy of a user's database belongs to no user.
 */
static const char *
rename_in_note(const Changes *changes, const char *note)
{
	PGresult *result = td_server_query(
		"SELECT n ->> 'kind', n ->> 'home', n ->> 'text' FROM CAST($1 AS jsonb) n", 1, &note);
	const char *kind = td_server_text(result, 0, 0);
	const char *home = td_server_text(result, 0, 1);
	const char *text = td_server_text(result, 0, 2);
	TdWords words = td_words_open(kind);

	PQclear(result);
	if (*home == '\0' && !td_words_at(&words, "user"))
		return note;

	const char *parameters[] = {
		note, td_words_at(&words, "user") ? "database" : NULL,
		*home ? rename_home(changes, home) : NULL,
		td_words_at(&words, "view|join|hash") ? rename_in(changes, NULL, text) : NULL};

	result = td_server_query("SELECT $1::jsonb || jsonb_strip_nulls(jsonb_build_object("
							 "'kind', $2::text, 'home', $3::text, 'text', $4::text))",
							 TD_COUNT(parameters), parameters);
	note = td_server_text(result, 0, 0);
	PQclear(result);
	return note;
}

/* Takes a string, and returns what it becomes; NULL if it stays. */
static const char *
rename_string(const Changes *changes, const char *database, const TdWords *before, TdWords *words)
{
	const char *value = td_words_value(words);
	const char *renamed = value;

	if (td_words_at(words, ": : \"regclass\""))
		renamed = rename_in(changes, database, value);
	else if (td_words_at(before, "\"tdext.home_databases\" TO"))
		renamed = rename_home(changes, value);
	else if (td_words_at(before, "SECURITY LABEL FOR \"tdext\""))
		renamed = rename_in_note(changes, value);
	return renamed != value ? td_pool_quote(renamed, '\'') : NULL;
}

static void
follow_query(TdText *places, const TdWords *previous, const TdWords *token)
{
	char *place = &places->data[places->length - 1];

	if (td_words_token_is(token, "("))
	{
		bool joins = *place == IN_FROM && td_words_token_is(previous, "FROM|JOIN|,|(");

		td_text_repeat(places,
					   *place == OUTSIDE_QUERY ? OUTSIDE_QUERY
					   : joins				   ? IN_FROM
											   : IN_EXPRESSION,
					   1);
	}
	else if (td_words_token_is(token, ")"))
		places->length -= places->length > 1;
	else if (td_words_token_is(token, ";"))
		*place = OUTSIDE_QUERY;
	else if (td_words_token_is(token, "SELECT|SEL"))
		*place = IN_QUERY;
	else if (*place == IN_QUERY && td_words_token_is(token, "FROM"))
		*place = td_words_token_is(previous, "DISTINCT") ? IN_QUERY : IN_FROM;
	else if (*place != IN_FROM && *place != IN_CONDITION)
		return;
	else if (td_words_token_is(token, "WHERE|GROUP|HAVING|QUALIFY|WINDOW|ORDER"))
		*place = IN_QUERY;
	else if (td_words_token_is(token, "ON|JOIN|,"))
		*place = td_words_token_is(token, "ON") ? IN_CONDITION : IN_FROM;
}

/* In a query, "sales"."region" may be a column of the table that has its database's name. */
static bool
is_column(char place, const TdWords *previous, TdWords name)
{
	td_words_next(&name);
	if (place == OUTSIDE_QUERY || place == IN_FROM || !td_words_accept(&name, "."))
		return false;
	td_words_next(&name);
	return !td_words_token_is(previous, ":|COLLATE") && !td_words_token_is(&name, "(|.");
}

/* In Teradata's dialect, for which `database` is NULL, a name needs no quotes and has no case. */
static bool
is_name(const TdWords *words, const char *database)
{
	return words->kind == TD_WORD_QUOTED || (words->kind == TD_WORD_PLAIN && database == NULL);
}

static const char *
take_name(TdWords *words, const char *database)
{
	const char *name = td_words_value(words);

	return database != NULL ? name : folded(name);
}

/* Takes a name with what qualifies it, and returns what its first two parts become, or NULL. */
static const char *
rename_name(const Changes *changes, const char *database, const TdWords *previous, TdWords *words)
{
	const char *first = take_name(words, database);
	TdWords ahead = *words;
	const Change *change = NULL;

	if (td_words_accept(&ahead, ".") && is_name(&ahead, database))
	{
		change = find_change(changes, first, take_name(&ahead, database));
		*words = ahead;
		return change ? td_pool_printf("%s.%s", td_pool_quote(change->new_database, '"'),
									   td_pool_quote(change->new_name, '"'))
					  : NULL;
	}
	if (database == NULL)
		return NULL;
	if (td_words_token_is(previous, "SCHEMA") && (change = find_change(changes, first, "")))
		return td_pool_quote(change->new_database, '"');
	if (td_words_token_is(previous, "INDEX|CONSTRAINT") &&
		(change = find_change(changes, database, first)))
		return td_pool_quote(change->new_name, '"');
	return NULL;
}

static void
skip_token(TdWords *words)
{
	const char *second = *words->text == '$' && !isdigit((unsigned char) words->text[1])
							 ? strchr(words->text + 1, '$')
							 : NULL;
	const char *tag = second ? td_pool_copy(words->text, second + 1 - words->text) : NULL;
	const char *closing = tag ? strstr(second + 1, tag) : NULL;

	if (closing != NULL)
		*words = td_words_open(closing + strlen(tag));
	else
		td_words_next(words);
}

/* `database` is the one that the SQL's own object was in.  The bodies of routines stay as they are.
 */
static const char *
rename_in(const Changes *changes, const char *database, const char *sql)
{
	TdText text = {0};
	TdWords previous = td_words_open("");
	TdWords clause = td_words_open(sql); /* what a string would be the value of */
	TdText places = {0};

	td_text_repeat(&places, OUTSIDE_QUERY, 1);
	for (TdWords words = clause; words.kind != TD_WORD_END;)
	{
		TdWords token = words;
		const char *renamed = NULL;

		if (td_words_at(&words, "\"tdext.home_databases\"|SECURITY"))
			clause = words;
		if (words.kind == TD_WORD_STRING && database != NULL)
		{
			renamed = rename_string(changes, database, &clause, &words);
			clause = td_words_open("");
		}
		else if (is_name(&words, database) && !td_words_token_is(&previous, ".") &&
				 !is_column(places.data[places.length - 1], &previous, words))
			renamed = rename_name(changes, database, &previous, &words);
		else
			skip_token(&words);
		follow_query(&places, &previous, &token);
		previous = token;
		if (renamed == NULL)
			continue;
		td_text_append(&text, sql, token.text - sql);
		td_text_add(&text, renamed);
		sql = words.previous_end;
	}
	td_text_free(&places);
	td_text_add(&text, sql);
	return td_pool_take(&text);
}

/* A trigger's action would still be that of the original, in the original's database. */
static void
drop_triggers(TdContents *contents)
{
	int kept = 0;

	for (int n = 0; n < contents->count; n++)
	{
		const TdDefinition *definition = &contents->definitions[n];
		const TdObject *object = definition->object;
		const TdArcItem *item = object->item;

		if (item == NULL || !item->has_source || item->name.object == NULL ||
			object->kind == TD_OBJECT_JOURNAL ||
			(strcmp(definition->type, "TRIGGER") != 0 &&
			 strncmp(definition->sql, "COMMENT ON TRIGGER", strlen("COMMENT ON TRIGGER")) != 0))
			contents->definitions[kept++] = *definition;
		else if (strcmp(definition->type, "TRIGGER") == 0)
			printf("**** A trigger of %s is not copied\n", td_objects_describe(object));
	}
	contents->count = kept;
}

static void
rename_object(const Changes *changes, TdObject *object)
{
	bool is_database = object->kind == TD_OBJECT_DATABASE;
	const Change *change = find_change(changes, object->database, is_database ? "" : object->name);

	if (is_database && change != NULL)
		object->identity = td_pool_quote(change->new_database, '"');
	else
		object->identity = rename_in(changes, object->database, object->identity);
	if (change == NULL)
		return;
	object->database = change->new_database;
	if (is_database || strcmp(object->name, change->new_name) != 0)
		object->name = object->written = is_database ? change->new_database : change->new_name;
}

void
td_rename_contents(TdContents *contents, const TdObjects *present)
{
	Changes changes = plan_changes(contents, present);

	if (changes.count == 0)
		return;
	drop_triggers(contents);
	for (int n = 0; n < contents->count; n++)
	{
		TdDefinition *definition = &contents->definitions[n];
		const TdObject *object = definition->object;

		if (object->choice != TD_CHOSEN)
			continue;
		definition->sql = rename_in(&changes, object->database, definition->sql);
		/* A copy does not need the database of the original. */
		for (int i = 0; i < definition->need_count && object->item->has_source; i++)
			if (definition->needs[i]->kind == TD_OBJECT_DATABASE)
				definition->needs[i] = definition->object;
	}
	for (int i = 0; i < contents->objects.count; i++)
		if (contents->objects.list[i].item != NULL)
			rename_object(&changes, &contents->objects.list[i]);
	td_objects_index(&contents->objects);
}
