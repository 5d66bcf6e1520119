/*
 * The dialect's settings, and the two steps that a session takes with a request.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/guc.h"
#include "utils/plancache.h"

#include "src/dialect/dialect.h"
#include "src/dialect/rewrite/rewrite.h"

int td_dialect_session_mode = TD_MODE_TERADATA;
int td_dialect_ansi_dates = false;
bool td_dialect_field_mode = false;
uint64 td_dialect_activity_count = 0;

static const struct config_enum_entry session_modes[] = {{"teradata", TD_MODE_TERADATA, false},
														 {"btet", TD_MODE_TERADATA, true},
														 {"ansi", TD_MODE_ANSI, false},
														 {NULL, 0, false}};

static const struct config_enum_entry date_forms[] = {
	{"integerdate", false, false}, {"ansidate", true, false}, {NULL, 0, false}};

/* These settings change what a text translates to, so prepared statements must be read again. */
static void
assign_session_mode(int mode, void *extra)
{
	if (mode != td_dialect_session_mode)
		ResetPlanCache();
}

static void
assign_date_form(int ansi, void *extra)
{
	if (ansi != td_dialect_ansi_dates)
		ResetPlanCache();
}

void
td_dialect_init(void)
{
	DefineCustomEnumVariable(
		"tdext.session_mode", "Sets the Teradata session mode.",
		"ANSI mode makes strings case specific, refuses to cut them, and needs COMMIT.",
		&td_dialect_session_mode, TD_MODE_TERADATA, session_modes, PGC_USERSET, 0, NULL,
		assign_session_mode, NULL);
	DefineCustomEnumVariable("tdext.dateform", "Sets the default FORMAT of a DATE in Teradata SQL.",
							 "It is YY/MM/DD under integerdate and YYYY-MM-DD under ansidate.",
							 &td_dialect_ansi_dates, false, date_forms, PGC_USERSET, 0, NULL,
							 assign_date_form, NULL);
	DefineCustomBoolVariable("tdext.field_mode",
							 "Returns the results of Teradata queries as formatted text.", NULL,
							 &td_dialect_field_mode, false, PGC_USERSET, 0, NULL, NULL, NULL);
}

List *
td_dialect_parse(const char *request)
{
	TdParser *parser = td_parser_create(request);
	List *statements = NIL;

	while (td_parser_peek(parser, 0)->kind != TD_TOKEN_END)
		if (!td_parser_accept(parser, ";"))
			statements = lappend(statements, td_statement_parse(parser));
	return statements;
}

/* Only the built-in statements are known to leave the marks where they can be found again. */
TdTranslation *
td_dialect_translate_with(const TdStatement *statement, TdTranslator *translator)
{
	TdTranslation *translation = palloc0(sizeof(TdTranslation));
	bool marks = statement->query != NULL || statement->change != NULL;

	translator->mark_positions = marks;
	translation->sql = td_statement_sql(statement, translator);
	translator->mark_positions = false;
	if (marks)
		translation->marks = td_rewrite_unmark(translation->sql);
	return translation;
}

TdTranslation *
td_dialect_translate(const TdStatement *statement, const Oid *parameter_types, int parameter_count)
{
	TdTranslator *translator = td_translator_create(statement->request);

	translator->parameter_types = parameter_types;
	translator->parameter_count = parameter_count;
	translator->field_mode = td_dialect_field_mode && statement->query != NULL;
	return td_dialect_translate_with(statement, translator);
}

int
td_dialect_request_position(const TdStatement *statement, const TdTranslation *translation,
							int position)
{
	const char *at = translation->sql;
	int location = statement->location;

	if (position <= 0)
		return 0;
	for (; position > 1 && *at != '\0'; position--)
		at += pg_encoding_mblen(GetDatabaseEncoding(), at);
	for (int i = 0; i < list_length(translation->marks) &&
					list_nth_int(translation->marks, i) <= at - translation->sql;
		 i += 2)
		location = Max(list_nth_int(translation->marks, i + 1), statement->location);
	return pg_mbstrlen_with_len(statement->request, location) + 1;
}
