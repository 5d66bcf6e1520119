/*
 * HELP and SHOW.  Each resolves a name and becomes a SELECT from a function of the dictionary,
 * which checks the user's rights when it runs.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "src/dialect/ddl/object.h"
#include "src/dialect/names.h"

typedef struct Help
{
	TdStatement statement;
	const char *function; /* of (catalog, object) */
	TdObjectName name;
} Help;

/* HELP COLUMN names columns in one to three parts, the last of which may be an asterisk. */
typedef struct ColumnName
{
	List *parts;
	int location;
} ColumnName;

typedef struct HelpColumn
{
	TdStatement statement;
	List *columns; /* ColumnName */
	List *tables;  /* TdName *, after FROM */
} HelpColumn;

/* SHOW of a query or DML gives the tables and views that it uses. */
typedef struct ShowObjects
{
	TdStatement statement;
	const TdStatement *shown;
} ShowObjects;

static char *
translate_help(const TdStatement *statement, TdTranslator *translator)
{
	const Help *help = (const Help *) statement;
	TdObject object = td_object_find(translator, &help->name, false);

	/* A constant of these types makes a cached plan follow its object. */
	return psprintf("SELECT * FROM tdext.%s(%u, %s::pg_catalog.%s)", help->function, object.catalog,
					td_name_literal(object.sql),
					object.catalog == RelationRelationId ? "regclass" : "regprocedure");
}

static Help *
make_help(const char *function)
{
	Help *help = palloc0(sizeof(Help));

	help->statement =
		(TdStatement){.kind = TD_STATEMENT_SQL, .tag = "SELECT", .translate = translate_help};
	help->function = function;
	return help;
}

static TdStatement *
parse_table(TdParser *parser, const char *function)
{
	Help *help = make_help(function);

	td_parser_accept(parser, "TEMPORARY");
	help->name.kind = TD_OBJECT_ANY;
	help->name.name = td_parser_object_name(parser);
	return &help->statement;
}

static TdObject
table_of_column(const TdTranslator *translator, const HelpColumn *help, const ColumnName *column)
{
	int count = list_length(column->parts);
	TdName name = {.location = column->location};
	TdObject table = {0};
	ListCell *cell;

	if (count > 1)
	{
		name.name = list_nth(column->parts, count - 2);
		name.schema = count > 2 ? linitial(column->parts) : NULL;
	}
	foreach(cell, count > 2 ? NIL : help->tables)
	{
		const TdName *listed = lfirst(cell);

		if (name.name && strcmp(name.name, listed->name) != 0)
			continue;
		table = td_lookup_object(translator, listed, TD_OBJECT_ANY, false);
		if (name.name || get_attnum(table.oid, llast(column->parts)) > 0)
			break;
	}
	if (!OidIsValid(table.oid) && !name.name)
		td_script_error(translator, column->location, ERRCODE_UNDEFINED_COLUMN, 5628,
						"HELP COLUMN needs the table of \"%s\"",
						(const char *) llast(column->parts));
	return OidIsValid(table.oid) ? table
								 : td_lookup_object(translator, &name, TD_OBJECT_ANY, false);
}

static char *
translate_help_column(const TdStatement *statement, TdTranslator *translator)
{
	const HelpColumn *help = (const HelpColumn *) statement;
	List *queries = NIL;
	ListCell *cell;

	foreach(cell, help->columns)
	{
		const ColumnName *column = lfirst(cell);
		const char *name = llast(column->parts);
		TdObject table = table_of_column(translator, help, column);

		queries = lappend(
			queries, psprintf("SELECT * FROM tdext.help_column(%s, %d)", td_name_literal(table.sql),
							  strcmp(name, "*") == 0 ? 0
													 : td_lookup_column(translator, table.oid, name,
																		column->location)));
	}
	return td_script_join(queries, " UNION ALL ");
}

static TdStatement *
parse_help_column(TdParser *parser)
{
	HelpColumn *help = palloc0(sizeof(HelpColumn));

	help->statement = (TdStatement){
		.kind = TD_STATEMENT_SQL, .tag = "SELECT", .translate = translate_help_column};
	do
	{
		ColumnName *column = palloc0(sizeof(ColumnName));

		column->location = td_parser_location(parser);
		do
			column->parts = lappend(column->parts,
									td_parser_accept(parser, "*") ? "*" : td_parser_name(parser));
		while (list_length(column->parts) < 3 && td_parser_accept(parser, "."));
		help->columns = lappend(help->columns, column);
	} while (td_parser_accept(parser, ","));
	while (td_parser_accept(parser, help->tables ? "," : "FROM"))
	{
		TdName *table = palloc(sizeof(TdName));

		*table = td_parser_object_name(parser);
		help->tables = lappend(help->tables, table);
	}
	if (!td_parser_at_end(parser))
		td_parser_unsupported(parser, td_parser_location(parser), "HELP COLUMN of an expression");
	return &help->statement;
}

static TdStatement *
parse_statistics(TdParser *parser, const char *function)
{
	Help *help = make_help(function);
	TdParser ahead = *parser;

	help->name.kind = TD_OBJECT_ANY;
	td_parser_accept(&ahead, "SUMMARY");
	td_parser_accept(&ahead, "CURRENT");
	if (!td_statistics_parse_table(&ahead, &help->name.name))
		return NULL;
	*parser = ahead;
	return &help->statement;
}

static TdStatement *
parse_help_object(TdParser *parser)
{
	Help *help = make_help(NULL);

	td_parser_accept(parser, "TEMPORARY");
	td_object_parse_kind(parser, &help->name);
	if (help->name.kind == TD_OBJECT_ANY)
	{
		if (td_parser_at_end(parser))
			td_parser_error(parser, "what to describe");
		td_parser_unsupported(parser, td_parser_location(parser), "this form of HELP");
	}
	help->function = help->name.kind == TD_OBJECT_TRIGGER ? "help_trigger"
					 : help->name.kind >= TD_OBJECT_MACRO ? "help_routine"
														  : "help_table";
	if (help->name.kind == TD_OBJECT_TABLE || help->name.kind == TD_OBJECT_TRIGGER)
		help->name.kind = TD_OBJECT_ANY;
	td_object_parse_name(parser, &help->name);
	if (td_parser_at(parser, "ATTRIBUTES") || td_parser_at(parser, "ATTR"))
		td_parser_unsupported(parser, td_parser_location(parser), "HELP PROCEDURE ... ATTRIBUTES");
	return &help->statement;
}

TdStatement *
td_help_parse(TdParser *parser)
{
	TdStatement *statement = parse_statistics(parser, "help_statistics");

	if (statement)
		return statement;
	if (td_parser_accept(parser, "SESSION"))
		return td_script_fixed("SELECT", "SELECT * FROM tdext.help_session()");
	if (td_parser_accept(parser, "DATABASE") || td_parser_accept(parser, "USER"))
		return td_script_fixed("SELECT", psprintf("SELECT * FROM tdext.help_database(%s)",
												  td_name_literal(td_parser_name(parser))));
	if (td_parser_accept(parser, "VOLATILE TABLE"))
		return td_parser_at_end(parser)
				   ? td_script_fixed("SELECT", "SELECT * FROM tdext.help_volatile_tables()")
				   : parse_table(parser, "help_table");
	if (td_parser_accept(parser, "COLUMN"))
		return parse_help_column(parser);
	if (td_parser_accept(parser, "CONSTRAINT"))
		td_parser_unsupported(parser, td_parser_location(parser), "HELP CONSTRAINT");
	if (!td_parser_accept(parser, "INDEX") && !td_parser_accept(parser, "TEMPORARY INDEX"))
		return parse_help_object(parser);
	statement = parse_table(parser, "help_index");
	if (td_parser_at(parser, "("))
		td_parser_unsupported(parser, td_parser_location(parser), "HELP INDEX of one index");
	return statement;
}

static char *
translate_show_objects(const TdStatement *statement, TdTranslator *translator)
{
	List *relations = NIL;
	ListCell *cell;

	td_statement_show(((const ShowObjects *) statement)->shown, translator);
	foreach(cell, translator->relations)
		relations =
			lappend(relations, pstrdup(td_lookup_by_oid(RelationRelationId, lfirst_oid(cell)).sql));
	return psprintf("SELECT * FROM tdext.show_objects(%s::pg_catalog.regclass[])",
					td_script_array(relations));
}

static TdStatement *
parse_show_objects(TdParser *parser)
{
	ShowObjects *show = palloc0(sizeof(ShowObjects));

	show->statement = (TdStatement){
		.kind = TD_STATEMENT_SQL, .tag = "SELECT", .translate = translate_show_objects};
	show->shown = td_statement_parse_part(parser);
	return &show->statement;
}

TdStatement *
td_help_parse_show(TdParser *parser)
{
	static const char *const verbs[] = {"SEL", "SELECT", "WITH", "INSERT", "INS", "UPDATE",
										"UPD", "DELETE", "DEL",	 "MERGE",  NULL};
	static const char *const lacking[] = {
		"QUALIFIED", "IN XML",		"TYPE",			 "METHOD",	   "MAP",			"CAST",
		"FILE",		 "ERROR TABLE", "AUTHORIZATION", "CONSTRAINT", "QUERY LOGGING", NULL};
	TdStatement *statement = parse_statistics(parser, "show_statistics");
	Help *help = make_help("show_object");

	if (statement)
		return statement;
	if (td_parser_at_any(parser, verbs) >= 0)
		return parse_show_objects(parser);
	if (td_parser_at_any(parser, lacking) >= 0)
		td_parser_unsupported(parser, td_parser_location(parser),
							  psprintf("SHOW %s", lacking[td_parser_at_any(parser, lacking)]));
	td_parser_accept(parser, "TEMPORARY");
	td_object_parse_kind(parser, &help->name);
	if (help->name.kind == TD_OBJECT_ANY)
		return NULL;
	td_object_parse_name(parser, &help->name);
	return &help->statement;
}
