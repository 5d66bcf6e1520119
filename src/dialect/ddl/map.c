/*
 * The statements about sparse maps, each of which calls one function.
 */
#include "postgres.h"

#include "src/dialect/ddl/map.h"
#include "src/dialect/ddl/script.h"
#include "src/dialect/names.h"
#include "src/dialect/parser.h"

typedef struct MapCommand
{
	TdCommand command;
	const char *sql;
} MapCommand;

static void
run_command(const void *command, TdScript *script)
{
	td_script_emit(script, "%s", ((const MapCommand *) command)->sql);
}

static TdStatement *
make_command(const char *tag, const char *sql)
{
	MapCommand *command = td_script_command(sizeof(MapCommand), tag, run_command);

	command->sql = sql;
	return &command->command.statement;
}

static const char *
parse_literal_name(TdParser *parser)
{
	return td_name_literal(td_parser_name(parser));
}

TdStatement *
td_map_parse_create(TdParser *parser)
{
	if (!td_parser_accept(parser, "MAP"))
		return NULL;

	const char *name = parse_literal_name(parser);

	td_parser_expect(parser, "FROM");

	const char *parent = parse_literal_name(parser);

	td_parser_expect(parser, "SPARSE");
	td_parser_expect(parser, "AMPCOUNT");
	td_parser_accept(parser, "=");

	int64 amps = td_parser_integer(parser);

	return make_command("CREATE MAP", psprintf("SELECT tdext.create_map(%s, %d, %s)", name,
											   (int) Max(Min(amps, PG_INT32_MAX), 0), parent));
}

TdStatement *
td_map_parse_drop(TdParser *parser)
{
	if (!td_parser_accept(parser, "MAP"))
		return NULL;
	return make_command("DROP MAP",
						psprintf("SELECT tdext.drop_map(%s)", parse_literal_name(parser)));
}

static List *
parse_grantees(TdParser *parser)
{
	List *grantees = NIL;

	do
		grantees = lappend(grantees, unconstify(char *, parse_literal_name(parser)));
	while (td_parser_accept(parser, ","));
	return grantees;
}

/* The right to create and drop maps is one privilege, on the schema that holds them. */
static TdStatement *
parse_system_right(TdParser *parser, bool revoke)
{
	List *roles = NIL;

	if (!td_parser_accept(parser, ", CREATE MAP"))
		td_parser_accept(parser, ", DROP MAP");
	if (!td_parser_accept(parser, "TO"))
		td_parser_expect(parser, revoke ? "FROM" : "TO");
	do
		roles = lappend(roles, (void *) td_name_quote(td_parser_name(parser)));
	while (td_parser_accept(parser, ","));
	return make_command(
		revoke ? "REVOKE" : "GRANT",
		psprintf("%s CREATE ON SCHEMA tdext_maps %s %s%s", revoke ? "REVOKE" : "GRANT",
				 revoke ? "FROM" : "TO", td_script_join(roles, ", "),
				 !revoke && td_parser_accept(parser, "WITH GRANT OPTION") ? " WITH GRANT OPTION"
																		  : ""));
}

TdStatement *
td_map_parse_grant(TdParser *parser, bool revoke)
{
	if (td_parser_accept(parser, "CREATE MAP") || td_parser_accept(parser, "DROP MAP"))
		return parse_system_right(parser, revoke);

	bool option = revoke && td_parser_accept(parser, "GRANT OPTION FOR MAP");

	if (!option && !td_parser_accept(parser, "MAP"))
		return NULL;
	td_parser_accept(parser, "=");

	const char *name = parse_literal_name(parser);

	if (!td_parser_accept(parser, "TO"))
		td_parser_expect(parser, revoke ? "FROM" : "TO");

	List *grantees = parse_grantees(parser);

	option |= !revoke && td_parser_accept(parser, "WITH GRANT OPTION");
	return make_command(revoke ? "REVOKE" : "GRANT",
						psprintf("SELECT tdext.%s_map(%s, grantee, %s) "
								 "FROM pg_catalog.unnest(ARRAY[%s]) grantee",
								 revoke ? "revoke" : "grant", name, option ? "true" : "false",
								 td_script_join(grantees, ", ")));
}
