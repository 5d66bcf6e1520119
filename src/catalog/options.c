/*
 * Turns table options into markers.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type_d.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "src/base/errors.h"
#include "src/catalog/clause.h"
#include "src/catalog/definition.h"
#include "src/catalog/map.h"
#include "src/catalog/options.h"

typedef enum OptionKind
{
	OPTION_INDEX,
	OPTION_INDEX_NAME,
	OPTION_COLOCATION,
	OPTION_PARTITIONING,
	OPTION_JOURNAL_TABLE,
	OPTION_FLAG,
	OPTION_MAP,
	OPTION_COMPRESSION,
	OPTION_JOURNAL
} OptionKind;

typedef struct Option
{
	const char *name;
	OptionKind kind;
	TdMarkerKind marker; /* OPTION_INDEX */
	bool unstated;		 /* OPTION_FLAG */
} Option;

static const Option known_options[] = {
	{"primary_index", OPTION_INDEX, TD_MARKER_PRIMARY_INDEX},
	{"unique_primary_index", OPTION_INDEX, TD_MARKER_UNIQUE_PRIMARY_INDEX},
	{"primary_amp", OPTION_INDEX, TD_MARKER_PRIMARY_AMP},
	{"primary_index_name", OPTION_INDEX_NAME},
	{"partition_by", OPTION_PARTITIONING},
	{"multiset", OPTION_FLAG, .unstated = true},
	{"fallback", OPTION_FLAG, .unstated = false},
	{"map", OPTION_MAP},
	{"colocate", OPTION_COLOCATION},
	{"compression", OPTION_COMPRESSION},
	{"before_journal", OPTION_JOURNAL},
	{"after_journal", OPTION_JOURNAL},
	{"journal_table", OPTION_JOURNAL_TABLE},
	{"is_journal", OPTION_FLAG, .unstated = false},
};

static const Option *
find_option(const DefElem *element)
{
	for (int i = 0; element->defnamespace == NULL && i < lengthof(known_options); i++)
		if (strcmp(element->defname, known_options[i].name) == 0)
			return &known_options[i];
	return NULL;
}

List *
td_options_split(const List *options, List **rest)
{
	List *ours = NIL;
	ListCell *cell;

	*rest = NIL;
	foreach(cell, options)
		if (find_option(lfirst(cell)))
			ours = lappend(ours, lfirst(cell));
		else
			*rest = lappend(*rest, lfirst(cell));
	return ours;
}

static bool
is_marker_of(const FuncExpr *marker, const Option *option)
{
	switch (td_marker_kind(marker))
	{
		case TD_MARKER_TABLE_OPTION:
			return strcmp(td_marker_text(marker, 0), option->name) == 0;
		case TD_MARKER_ROW_LEVEL:
		case TD_MARKER_COLUMN_LEVEL:
		case TD_MARKER_COLUMN_GROUP:
			return option->kind == OPTION_PARTITIONING;
		case TD_MARKER_JOURNAL:
			return option->kind == OPTION_JOURNAL_TABLE;
		default:
			return option->kind == OPTION_INDEX;
	}
}

static List *
index_markers(Relation rel, const Option *option, const char *value)
{
	List *columns = NIL;
	List *names;
	ListCell *cell;

	if (!SplitIdentifierString(pstrdup(value), ',', &names) || names == NIL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"%s\" must be a list of column names", option->name)));
	foreach(cell, names)
		columns = lappend(columns, td_clause_column(rel, lfirst(cell)));
	return list_make1(td_marker_make(option->marker, columns));
}

static List *
option_markers(const Option *option, const char *value)
{
	return list_make1(
		td_marker_make(TD_MARKER_TABLE_OPTION,
					   list_make2(td_constant_text(option->name), td_constant_text(value))));
}

static const char *
journal_copies(const char *option, const char *value)
{
	static const char *const copies[] = {"single", "dual", "local", "not local"};
	bool is_after = strcmp(option, "after_journal") == 0;
	bool flag = false;

	if (parse_bool(value, &flag) || pg_strcasecmp(value, "none") == 0)
		return flag ? "single" : "no";
	for (int i = 0; i < (is_after ? lengthof(copies) : 2); i++)
		if (pg_strcasecmp(value, copies[i]) == 0)
			return copies[i];
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("invalid value for option \"%s\": %s", option, value),
			 is_after ? errhint("Use \"no\", \"single\", \"dual\", \"local\" or \"not local\".")
					  : errhint("Use \"no\", \"single\" or \"dual\".")));
}

PG_FUNCTION_INFO_V1(td_sql_journal_copies);

Datum
td_sql_journal_copies(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(journal_copies(text_to_cstring(PG_GETARG_TEXT_PP(0)),
													text_to_cstring(PG_GETARG_TEXT_PP(1)))));
}

/* A bare name is looked for beside the table first. */
static Oid
find_journal(Relation rel, const char *value)
{
	RangeVar *name = makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(value)));
	Oid journal =
		name->schemaname ? InvalidOid : get_relname_relid(name->relname, RelationGetNamespace(rel));

	if (!OidIsValid(journal))
		journal = RangeVarGetRelid(name, NoLock, true);
	if (!OidIsValid(journal))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("journal \"%s\" does not exist", value), td_errnumber(3807)));
	return journal;
}

FuncExpr *
td_options_journal_marker(Oid journal, int64 key)
{
	Const *name =
		makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(journal), false, true);

	return td_marker_make(TD_MARKER_JOURNAL, list_make2(name, td_constant_integer(key)));
}

static List *
make_markers(Relation rel, const Option *option, DefElem *element)
{
	const char *value =
		element->arg == NULL && option->kind >= OPTION_FLAG ? "true" : defGetString(element);
	bool flag = true;
	bool is_flag = parse_bool(value, &flag);

	switch (option->kind)
	{
		case OPTION_INDEX:
			return index_markers(rel, option, value);
		case OPTION_INDEX_NAME:
			return option_markers(option, value);
		case OPTION_COLOCATION:
			if (value[0] == '\0')
				ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
								errmsg("a colocation name must not be empty")));
			return option_markers(option,
								  downcase_truncate_identifier(value, (int) strlen(value), false));
		case OPTION_PARTITIONING:
			return td_clause_parse(rel, value);
		case OPTION_FLAG:
			if (!is_flag)
				ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
								errmsg("invalid value for boolean option \"%s\": %s", option->name,
									   value)));
			return flag == option->unstated ? NIL : option_markers(option, flag ? "true" : "false");
		case OPTION_MAP:
			return option_markers(option, td_map_lookup(value)->name);
		case OPTION_COMPRESSION:
			if (pg_strcasecmp(value, "zstd") == 0)
				return option_markers(option, "zstd");
			if (pg_strcasecmp(value, "auto") != 0)
				ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
								errmsg("invalid value for option \"%s\": %s", option->name, value),
								errhint("Use \"auto\" or \"zstd\".")));
			break;
		case OPTION_JOURNAL:
			value = journal_copies(option->name, value);
			return strcmp(value, "no") == 0 ? NIL : option_markers(option, value);
		case OPTION_JOURNAL_TABLE:
			return list_make1(td_options_journal_marker(find_journal(rel, value), 0));
	}
	return NIL;
}

static void
check_conflicts(const List *options, int place)
{
	const Option *option = find_option(list_nth(options, place));

	for (int i = 0; i < place; i++)
	{
		const Option *earlier = find_option(list_nth(options, i));

		if (earlier == option)
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("parameter \"%s\" specified more than once", option->name)));
		if (earlier->kind == OPTION_INDEX && option->kind == OPTION_INDEX)
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("options \"%s\" and \"%s\" cannot be used together",
								   earlier->name, option->name)));
	}
}

bool
td_options_is_about_map(const DefElem *element)
{
	const Option *option = find_option(element);

	return option != NULL && (option->kind == OPTION_MAP || option->kind == OPTION_COLOCATION);
}

static const Option *
option_named(const char *name)
{
	return find_option(makeDefElem(unconstify(char *, name), NULL, -1));
}

static FuncExpr *
find_marker(const List *markers, const char *name)
{
	ListCell *cell;

	foreach(cell, markers)
		if (is_marker_of(lfirst(cell), option_named(name)))
			return lfirst(cell);
	return NULL;
}

List *
td_options_without_map(const List *markers)
{
	return list_delete_ptr(list_delete_ptr(list_copy(markers), find_marker(markers, "map")),
						   find_marker(markers, "colocate"));
}

/*
 * A table on a sparse map always has a colocation name, so that it keeps its AMPs when it is
 * renamed.  One that it had before stays unless it is stated anew.
 */
static List *
settle_colocation(Relation rel, List *markers, bool is_stated)
{
	const FuncExpr *marker = find_marker(markers, "map");
	const TdMap *map = marker ? td_map_find(td_marker_text(marker, 1)) : NULL;
	FuncExpr *colocation = find_marker(markers, "colocate");

	if (map != NULL && map->parent != NULL)
		return colocation ? markers
						  : list_concat(markers, option_markers(option_named("colocate"),
																td_map_default_colocation(rel)));
	if (is_stated)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("only a table on a sparse map takes a colocation name")));
	return list_delete_ptr(markers, colocation);
}

List *
td_options_apply(Relation rel, const List *markers, const List *options, bool reset)
{
	List *result = list_copy(markers);
	bool names_map = false;
	bool states_colocation = false;

	for (int i = 0; i < list_length(options); i++)
	{
		DefElem *element = list_nth(options, i);
		const Option *option = find_option(element);
		ListCell *cell;

		if (reset && element->arg != NULL)
			ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
							errmsg("RESET must not include values for parameters")));
		foreach(cell, result)
			if (is_marker_of(lfirst(cell), option))
				result = foreach_delete_current(result, cell);
		names_map |= td_options_is_about_map(element);
		if (reset)
			continue;
		states_colocation |= option->kind == OPTION_COLOCATION;
		check_conflicts(options, i);
		result = list_concat(result, make_markers(rel, option, element));
	}
	return names_map ? settle_colocation(rel, result, states_colocation) : result;
}
