/*
 * Turns table options into markers.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "src/catalog/clause.h"
#include "src/catalog/definition.h"
#include "src/catalog/map.h"
#include "src/catalog/options.h"

typedef enum OptionKind
{
	OPTION_INDEX,
	OPTION_INDEX_NAME,
	OPTION_PARTITIONING,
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
	{"compression", OPTION_COMPRESSION},
	{"before_journal", OPTION_JOURNAL},
	{"after_journal", OPTION_JOURNAL},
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
			if ((!is_flag || flag) && pg_strcasecmp(value, "none") != 0)
				ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
								errmsg("table \"%s\" cannot have a permanent journal",
									   RelationGetRelationName(rel)),
								errhint("Use WAL archiving for point-in-time recovery.")));
			break;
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

List *
td_options_apply(Relation rel, const List *markers, const List *options, bool reset)
{
	List *result = list_copy(markers);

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
		if (reset)
			continue;
		check_conflicts(options, i);
		result = list_concat(result, make_markers(rel, option, element));
	}
	return result;
}
