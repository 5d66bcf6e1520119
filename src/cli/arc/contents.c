/*
 * The first section of an archive.  It is a list of strings that each end in a zero byte.
 */
#include <stdlib.h>
#include <string.h>

#include "src/cli/arc/contents.h"
#include "src/cli/failure.h"

#define OBJECT_TEXTS(o)                                                                            \
	{                                                                                              \
		&(o)->database, &(o)->name, &(o)->written, &(o)->parent, &(o)->journal, &(o)->type,        \
			&(o)->identity, &(o)->owner, &(o)->columns, &(o)->condition, &(o)->partitions,         \
			&(o)->position                                                                         \
	}

typedef struct Strings
{
	const char *at;
	const char *end;
} Strings;

static bool
is_wanted(const TdObject *object)
{
	return object->choice == TD_CHOSEN || object->choice == TD_NEEDED;
}

static bool
need(TdObject *object)
{
	if (object->choice != TD_UNCHOSEN || object->archived == TD_EXCLUDED ||
		td_objects_is_relation(object))
		return false;
	object->choice = TD_NEEDED;
	return true;
}

void
td_contents_add_needs(TdContents *contents)
{
	/* What a definition needs mostly comes before it, so few passes are made. */
	for (bool added = true; added;)
	{
		added = false;
		for (int i = contents->count - 1; i >= 0; i--)
		{
			const TdDefinition *definition = &contents->definitions[i];

			for (int n = 0; n < definition->need_count && is_wanted(definition->object); n++)
				added |= need(definition->needs[n]);
		}
	}
}

static void
put(TdArchive *archive, const char *text)
{
	td_archive_write(archive, text, strlen(text) + 1);
}

static void
put_number(TdArchive *archive, int number)
{
	char digits[16];

	snprintf(digits, sizeof(digits), "%d", number);
	put(archive, digits);
}

/* `numbers` has each object's number in the archive, or -1. */
static void
write_definition(TdArchive *archive, const TdDefinition *definition, const TdObject *first,
				 const int *numbers)
{
	put_number(archive, definition->phase);
	put_number(archive, numbers[definition->object - first]);
	put(archive, definition->type);
	put(archive, definition->name);
	put(archive, definition->sql);
	for (int i = 0; i < definition->need_count; i++)
		if (numbers[definition->needs[i] - first] >= 0)
			put_number(archive, numbers[definition->needs[i] - first]);
	put(archive, "");
}

void
td_contents_write(const TdContents *contents, TdArchive *archive)
{
	const TdObjects *objects = &contents->objects;
	int *numbers = td_pool_alloc(objects->count * sizeof(int));
	int count = 0;

	for (int i = 0; i < objects->count; i++)
		numbers[i] = objects->list[i].choice != TD_UNCHOSEN ? count++ : -1;
	put_number(archive, contents->kind);
	put(archive, contents->created);
	put(archive, contents->encoding);
	put_number(archive, count);
	for (const TdObject *object = objects->list; object < objects->list + objects->count; object++)
	{
		const char *const *texts[] = OBJECT_TEXTS(object);

		if (object->choice == TD_UNCHOSEN)
			continue;
		put_number(archive, object->kind);
		put_number(archive, object->choice);
		put_number(archive, object->section);
		for (int i = 0; i < TD_COUNT(texts); i++)
			put(archive, *texts[i]);
	}
	for (int i = 0; i < contents->count; i++)
		if (is_wanted(contents->definitions[i].object))
			write_definition(archive, &contents->definitions[i], objects->list, numbers);
	td_archive_end_section(archive, 0);
}

static _Noreturn void
fail_on_contents(void)
{
	td_fail_with(TD_EXIT_FATAL, "the archive's table of contents is damaged");
}

static const char *
get(Strings *strings)
{
	const char *text = strings->at;

	if (text >= strings->end)
		fail_on_contents();
	strings->at += strlen(text) + 1;
	return text;
}

static int
get_number(Strings *strings, long limit)
{
	long number = strtol(get(strings), NULL, 10);

	if (number < 0 || number >= limit)
		fail_on_contents();
	return (int) number;
}

static int
get_letter(Strings *strings, const char *letters)
{
	int letter = get_number(strings, INT8_MAX);

	if (letter == 0 || strchr(letters, letter) == NULL)
		fail_on_contents();
	return letter;
}

static void
read_object(Strings *strings, TdObject *object, int sections)
{
	const char **texts[] = OBJECT_TEXTS(object);

	object->kind = get_letter(strings, "drjpvmfSxo");
	object->archived = get_letter(strings, "nce");
	object->section = get_number(strings, sections);
	object->choice = TD_UNCHOSEN;
	for (int i = 0; i < TD_COUNT(texts); i++)
		*texts[i] = get(strings);
}

static void
read_definition(Strings *strings, TdDefinition *definition, const TdObjects *objects)
{
	definition->phase = get_letter(strings, "bagr");
	definition->object = &objects->list[get_number(strings, objects->count)];
	definition->type = get(strings);
	definition->name = get(strings);
	definition->sql = get(strings);
	while (strings->at < strings->end && *strings->at != '\0')
	{
		TdObject *needed = &objects->list[get_number(strings, objects->count)];

		*td_pool_push(definition->needs, definition->need_count) = needed;
	}
	get(strings);
}

static Strings
read_strings(TdArchive *archive)
{
	size_t total = 0;
	size_t length;

	td_archive_seek(archive, 0);
	while (td_archive_read(archive, &length) != NULL)
		total += length;

	char *start = td_pool_alloc(total + 1);
	char *end = start;

	td_archive_seek(archive, 0);
	for (const char *bytes; (bytes = td_archive_read(archive, &length)) != NULL;)
	{
		if (length > total - (end - start))
			fail_on_contents();
		end = mempcpy(end, bytes, length);
	}
	return (Strings){start, end};
}

TdContents *
td_contents_read(TdArchive *archive)
{
	TdContents *contents = td_pool_alloc(sizeof(TdContents));
	TdObjects *objects = &contents->objects;
	Strings strings = read_strings(archive);

	contents->kind = get_letter(&strings, "DYJ");
	contents->created = get(&strings);
	contents->encoding = get(&strings);
	objects->count = get_number(&strings, strings.end - strings.at);
	objects->list = td_pool_alloc(objects->count * sizeof(TdObject));
	for (int i = 0; i < objects->count; i++)
		read_object(&strings, &objects->list[i], td_archive_section_count(archive));
	td_objects_index(objects);
	while (strings.at < strings.end)
		read_definition(&strings, td_pool_push(contents->definitions, contents->count), objects);
	return contents;
}
