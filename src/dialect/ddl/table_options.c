/*
 * The options that follow a table's name.  Fallback, journals and the map are the access method's;
 * the others tune Teradata's file system, and are only recorded.
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "src/catalog/map.h"
#include "src/dialect/ddl/table.h"
#include "src/dialect/names.h"

TdTableOptions
td_table_options_create(void)
{
	return (TdTableOptions){td_note_create(), td_note_create()};
}

static bool
parse_journal(TdParser *parser, TdNote *stored)
{
	static const char *const copies[] = {"NO", "DUAL", "NOT LOCAL", "LOCAL", NULL};
	static const char *const values[] = {"single", "no", "dual", "not local", "local"};

	if (td_parser_accept(parser, "WITH JOURNAL TABLE ="))
	{
		TdName journal = td_parser_object_name(parser);

		td_note_set(stored, "journal_table", td_name_qualify(journal.schema, journal.name));
		return true;
	}

	TdParser ahead = *parser;
	const char *value = values[td_parser_accept_any(&ahead, copies) + 1];
	bool before = td_parser_accept(&ahead, "BEFORE");
	bool after = !before && td_parser_accept(&ahead, "AFTER");

	if (!td_parser_accept(&ahead, "JOURNAL"))
		return false;
	*parser = ahead;
	if (!after)
		td_note_set(stored, "before_journal", !before && strstr(value, "local") ? "single" : value);
	if (!before)
		td_note_set(stored, "after_journal", value);
	return true;
}

static bool
is_system_map(const char *map)
{
	return strncmp(map, "td_", strlen("td_")) == 0;
}

static void
parse_map(TdParser *parser, TdTableOptions *options)
{
	const char *map = td_parser_name(parser);
	int start = td_parser_location(parser);

	if (td_parser_accept(parser, "COLOCATE USING"))
	{
		td_parser_accept(parser, "=");

		TdName name = td_parser_object_name(parser);

		/* Teradata's own sparse maps, such as TD_1AmpSparseMap_1Node, stand for the default. */
		if (!is_system_map(map) || strncmp(map, "td_map", strlen("td_map")) == 0)
			td_note_set(options->stored, "colocate",
						name.schema ? psprintf("%s_%s", name.schema, name.name) : name.name);
	}

	const char *colocation = td_parser_text_since(parser, start);
	const char *shown = td_template_quote_name(map);

	td_note_set(options->stored, "map", map);
	td_note_set(options->recorded, "map",
				is_system_map(map) && strcmp(map, TD_FIRST_MAP) != 0
					? psprintf("MAP = %s%s%s", asc_toupper(shown, strlen(shown)),
							   colocation[0] ? " " : "", colocation)
					: "");
}

static int64
parse_setting(TdParser *parser, const char *name, int64 maximum)
{
	td_parser_accept(parser, "=");

	int location = td_parser_location(parser);
	int64 value = td_parser_integer(parser);

	if (value < 0 || value > maximum)
		td_parser_error_at(parser, location,
						   psprintf("%s must be from 0 to " INT64_FORMAT, name, maximum));
	return value;
}

static char *
parse_percentage(TdParser *parser, const char *name)
{
	int64 value = parse_setting(parser, name, 100);

	td_parser_accept(parser, "PERCENT");
	return psprintf("%s = " INT64_FORMAT " PERCENT", name, value);
}

static char *
parse_block_size(TdParser *parser)
{
	static const char *const units[] = {"KBYTES", "KBYTE", "KILOBYTES", "KILOBYTE", NULL};

	td_parser_accept(parser, "=");

	TdTokenKind kind = td_parser_peek(parser, 0)->kind;

	if (kind != TD_TOKEN_INTEGER && kind != TD_TOKEN_DECIMAL)
		td_parser_error(parser, "a block size");

	double size = strtod(td_parser_next(parser)->text, NULL);

	if (td_parser_accept_any(parser, units) >= 0)
		size *= 1024;
	else if (!td_parser_accept(parser, "BYTES"))
		td_parser_accept(parser, "BYTE");
	return psprintf("DATABLOCKSIZE = %.0f BYTES", Min(size, (double) PG_INT32_MAX));
}

/* NAME = word, where DEFAULT removes the record. */
static char *
parse_word_setting(TdParser *parser, const char *name)
{
	td_parser_expect(parser, "=");

	const TdToken *token = td_parser_peek(parser, 0);

	if (token->kind != TD_TOKEN_WORD && token->kind != TD_TOKEN_INTEGER)
		td_parser_error(parser, psprintf("a value of %s", name));
	td_parser_next(parser);
	if (strcmp(token->word, "DEFAULT") == 0)
		return pstrdup("");
	return psprintf("%s = %s", name, token->word[0] ? token->word : token->text);
}

/* Options that are a fixed phrase; one that restores the default is recorded as nothing. */
static bool
parse_phrase(TdParser *parser, TdNote *recorded)
{
	static const struct
	{
		const char *phrase;
		const char *key;
		const char *shown;
	} phrases[] = {
		{"NO LOG", "log", "NO LOG"},
		{"LOG", "log", ""},
		{"QUEUE", "queue", "QUEUE"},
		{"DEFAULT FREESPACE", "freespace", ""},
		{"DEFAULT MERGEBLOCKRATIO", "mergeblockratio", ""},
		{"NO MERGEBLOCKRATIO", "mergeblockratio", "NO MERGEBLOCKRATIO"},
		{"DEFAULT DATABLOCKSIZE", "datablocksize", ""},
		{"MINIMUM DATABLOCKSIZE", "datablocksize", "MINIMUM DATABLOCKSIZE"},
		{"MIN DATABLOCKSIZE", "datablocksize", "MINIMUM DATABLOCKSIZE"},
		{"MAXIMUM DATABLOCKSIZE", "datablocksize", "MAXIMUM DATABLOCKSIZE"},
		{"MAX DATABLOCKSIZE", "datablocksize", "MAXIMUM DATABLOCKSIZE"},
		{"WITH NO CONCURRENT ISOLATED LOADING", "loading", "WITH NO CONCURRENT ISOLATED LOADING"},
		{"WITH NO ISOLATED LOADING", "loading", ""},
		{"WITH CONCURRENT ISOLATED LOADING", "loading", "WITH CONCURRENT ISOLATED LOADING"},
		{"WITH ISOLATED LOADING", "loading", "WITH CONCURRENT ISOLATED LOADING"},
	};
	static const char *const loads[] = {"FOR ALL", "FOR INSERT", "FOR NONE", NULL};

	for (size_t i = 0; i < lengthof(phrases); i++)
		if (td_parser_accept(parser, phrases[i].phrase))
		{
			int load = td_parser_accept_any(parser, loads);

			td_note_set(recorded, phrases[i].key,
						load >= 0 && strstr(phrases[i].shown, "LOADING")
							? psprintf("%s %s", phrases[i].shown, loads[load])
							: phrases[i].shown);
			return true;
		}
	return false;
}

static bool
parse_recorded(TdParser *parser, TdNote *recorded)
{
	static const char *const words[] = {"CHECKSUM", "BLOCKCOMPRESSION", "BLOCKCOMPRESSIONALGORITHM",
										"BLOCKCOMPRESSIONLEVEL", NULL};
	int word = td_parser_accept_any(parser, words);

	if (word >= 0)
		td_note_set(recorded, td_name_fold(words[word]), parse_word_setting(parser, words[word]));
	else if (td_parser_accept(parser, "FREESPACE"))
		td_note_set(recorded, "freespace", parse_percentage(parser, "FREESPACE"));
	else if (td_parser_accept(parser, "MERGEBLOCKRATIO"))
		td_note_set(recorded, "mergeblockratio", parse_percentage(parser, "MERGEBLOCKRATIO"));
	else if (td_parser_accept(parser, "DATABLOCKSIZE"))
		td_note_set(recorded, "datablocksize", parse_block_size(parser));
	else
		return parse_phrase(parser, recorded);
	return true;
}

bool
td_table_parse_option(TdParser *parser, TdTableOptions *options)
{
	bool no_fallback = td_parser_accept(parser, "NO FALLBACK");

	if (no_fallback || td_parser_accept(parser, "FALLBACK"))
	{
		td_parser_accept(parser, "PROTECTION");
		td_note_set(options->stored, "fallback", no_fallback ? "false" : "true");
	}
	else if (td_parser_accept(parser, "MAP ="))
		parse_map(parser, options);
	else if (td_parser_at(parser, "NORMALIZE"))
		td_parser_unsupported(parser, td_parser_location(parser), "a normalized table");
	else if (!parse_journal(parser, options->stored) && !parse_recorded(parser, options->recorded))
		return false;
	td_parser_accept(parser, "IMMEDIATE");
	return true;
}

/* A map that Teradata makes itself and this system lacks stands for the default one. */
static const char *
option_value(const char *key, const char *value)
{
	if (strcmp(key, "map") == 0 && is_system_map(value) && td_map_find(value) == NULL)
		return td_map_default()->name;
	return value;
}

char *
td_table_options_sql(const TdNote *stored)
{
	List *options = NIL;

	for (int i = 0; i < list_length(stored->keys); i++)
	{
		const char *key = list_nth(stored->keys, i);

		options = lappend(
			options, psprintf("%s = %s", key,
							  td_name_literal(option_value(key, list_nth(stored->values, i)))));
	}
	return td_script_join(options, ", ");
}
