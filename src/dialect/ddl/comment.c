/*
 * COMMENT: sets an object's comment or, without a string, returns it.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "utils/acl.h"

#include "src/dialect/ddl/database.h"
#include "src/dialect/ddl/object.h"
#include "src/dialect/names.h"

typedef enum Subject
{
	SUBJECT_DATABASE,
	SUBJECT_USER,
	SUBJECT_ROLE,
	SUBJECT_PROFILE,
	SUBJECT_COLUMN,
	SUBJECT_OBJECT
} Subject;

typedef struct Comment
{
	TdCommand command;
	Subject subject;
	TdObjectName name;
	const char *column;
	const char *text;
} Comment;

typedef struct Target
{
	ObjectAddress address;
	const char *sql;	   /* what follows COMMENT ON */
	const char *parameter; /* a routine's; its comment is in the routine's note */
	TdObject object;
} Target;

static Target
find_column(const TdTranslator *translator, const TdObjectName *name, const char *column)
{
	TdObject object = td_object_find(translator, name, false);
	Target target = {{object.catalog, object.oid}, .object = object};

	if (object.catalog != RelationRelationId)
		target.parameter = psprintf("comment %s", column);
	else
		target.address.objectSubId =
			td_lookup_column(translator, object.oid, column, name->name.location);
	target.sql = psprintf("COLUMN %s.%s", object.sql, td_name_quote(column));
	return target;
}

/* Without a kind, "a" is a database before an object, and "a.b" an object before a column. */
static Target
find_target(const TdTranslator *translator, const Comment *comment)
{
	const TdName *name = &comment->name.name;
	bool guess = comment->subject == SUBJECT_OBJECT && comment->name.kind == TD_OBJECT_ANY;
	bool database = OidIsValid(get_namespace_oid(name->schema ? name->schema : name->name, true));

	if (comment->column)
		return find_column(translator, &comment->name, comment->column);
	if (name->schema && (comment->subject == SUBJECT_COLUMN || (guess && !database)))
	{
		TdObjectName table = {TD_OBJECT_ANY, {.name = name->schema, .location = name->location}};

		return find_column(translator, &table, name->name);
	}
	if (comment->subject <= SUBJECT_USER || (guess && database && !name->schema))
		return (Target){{NamespaceRelationId,
						 td_lookup_database(translator, name->name, name->location, false)},
						psprintf("SCHEMA %s", td_name_quote(name->name))};
	if (comment->subject <= SUBJECT_PROFILE)
	{
		const char *role =
			comment->subject == SUBJECT_ROLE ? name->name : td_role_of_profile(name->name);

		return (Target){{AuthIdRelationId, get_role_oid(role, false)},
						psprintf("ROLE %s", td_name_quote(role))};
	}

	TdObjectName any = comment->name;

	if (any.kind == TD_OBJECT_TABLE)
		any.kind = TD_OBJECT_ANY;

	TdObject object = td_object_find(translator, &any, false);

	return (Target){{object.catalog, object.oid},
					psprintf("%s %s", td_object_classes[object.kind].keyword, object.sql),
					.object = object};
}

static void
set_comment(const void *command, TdScript *script)
{
	const Comment *comment = command;
	Target target = find_target(script->translator, comment);
	TdChanger changer = {0};

	if (OidIsValid(target.object.oid))
		changer =
			td_object_begin_change(script, &target.object, td_object_is_lent(&target.object, NULL),
								   ShareUpdateExclusiveLock);
	if (!target.parameter)
		td_script_emit(script, "COMMENT ON %s IS %s", target.sql, td_name_literal(comment->text));
	else if (script->running)
	{
		TdNote *note = td_note_read(target.object.catalog, target.object.oid, 0);

		td_note_set(note, target.parameter, comment->text[0] ? comment->text : NULL);
		td_note_write(target.object.catalog, target.object.oid, 0, note);
	}
	td_object_end_change(changer);
}

static char *
select_comment(const TdStatement *statement, TdTranslator *translator)
{
	Target target = find_target(translator, (const Comment *) statement);

	return psprintf("SELECT tdext.comment_on(%u, %u, %d, %s) AS \"CommentString\"",
					target.address.classId, target.address.objectId, target.address.objectSubId,
					target.parameter ? td_name_literal(target.parameter) : "NULL");
}

TdStatement *
td_comment_parse(TdParser *parser)
{
	/* In the order of Subject. */
	static const char *const subjects[] = {"DATABASE", "USER", "ROLE", "PROFILE", "COLUMN", NULL};
	Comment *comment = td_script_command(sizeof(Comment), "COMMENT", set_comment);

	td_parser_accept(parser, "ON");

	int subject =
		td_parser_peek(parser, 1)->word[0] == '.' ? -1 : td_parser_accept_any(parser, subjects);

	comment->subject = subject < 0 ? SUBJECT_OBJECT : (Subject) subject;
	comment->name.kind = TD_OBJECT_ANY;
	if (subject < 0 && td_parser_peek(parser, 1)->word[0] != '.')
		td_object_parse_kind(parser, &comment->name);
	td_object_parse_name(parser, &comment->name);
	if (td_parser_accept(parser, "."))
		comment->column = td_parser_name(parser);
	if (comment->subject == SUBJECT_COLUMN && !comment->name.name.schema)
		td_parser_error(parser, "a column with its table");
	if (td_parser_at_end(parser))
	{
		comment->command.statement =
			(TdStatement){.kind = TD_STATEMENT_SQL, .tag = "SELECT", .translate = select_comment};
		return &comment->command.statement;
	}
	if (!td_parser_accept(parser, "AS"))
		td_parser_accept(parser, "IS");
	comment->text = td_parser_accept(parser, "NULL") ? "" : td_parser_string(parser);
	return &comment->command.statement;
}
