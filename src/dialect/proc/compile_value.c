/*
 * Compiles a routine's expressions.  One over variables alone is translated now; one that reads a
 * table or a row is left to embedded.c.
 */
#include "postgres.h"

#include "src/dialect/names.h"
#include "src/dialect/proc/program.h"

static bool
find_variable(TdTranslator *translator, List *names, bool colon, TdValue *value)
{
	const TdVariable *variable = NULL;

	if (list_length(names) <= 2)
		variable = td_program_find(translator->variables, TD_VARIABLE_VALUE,
								   list_length(names) == 2 ? linitial(names) : NULL, llast(names));
	if (variable)
		*value = (TdValue){.sql = variable->sql, .type = variable->type};
	return variable != NULL;
}

static TdTranslator *
create_translator(const TdBlock *block, const TdFragment *fragment)
{
	TdTranslator *translator = td_translator_create(fragment->request);

	translator->find_variable = find_variable;
	translator->variables = unconstify(TdBlock *, block);
	return translator;
}

static int
compare_cells(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

static int
compare_entries(const void *a, const void *b)
{
	return compare_cells(a, b);
}

/* The words and names in a fragment, sorted. */
static List *
mentioned_names(const TdFragment *fragment)
{
	TdParser *parser = td_parser_create(td_template_source(fragment));
	List *names = NIL;

	for (int i = 0; i < parser->count; i++)
	{
		const TdToken *token = &parser->tokens[i];

		if (strcmp(token->word, "SEL") == 0)
			names = lappend(names, "select");
		if (token->kind == TD_TOKEN_WORD || token->kind == TD_TOKEN_QUOTED_NAME)
			names = lappend(names, td_name_fold(token->text));
	}
	list_sort(names, compare_cells);
	return names;
}

static bool
mentions(const List *names, const char *name)
{
	ListCell key = {.ptr_value = unconstify(char *, name)};

	return names != NIL && name &&
		   bsearch(&key, names->elements, list_length(names), sizeof(ListCell), compare_entries);
}

static const char *
declared_type(const TdVariable *variable)
{
	if (variable->kind == TD_VARIABLE_VALUE)
		return td_column_type_text(&variable->type);
	return variable->kind == TD_VARIABLE_TRIGGER_ROW ? "ROW" : "CURSOR";
}

/* What a fragment may need of the variables in scope, the innermost first. */
typedef struct Needs
{
	List *declarations;
	List *values;
	bool reads_rows;
} Needs;

static Needs
find_needs(const TdBlock *block, const TdFragment *fragment)
{
	List *names = mentioned_names(fragment);
	Needs needs = {.reads_rows = mentions(names, "select")};
	ListCell *cell;

	for (; block; block = block->parent)
		foreach(cell, block->variables)
		{
			const TdVariable *variable = lfirst(cell);

			if ((variable->kind > TD_VARIABLE_TRIGGER_ROW && !variable->updatable) ||
				!mentions(names, variable->name))
				continue;
			needs.reads_rows |= variable->kind != TD_VARIABLE_VALUE;
			needs.values = lappend(needs.values, pstrdup(variable->sql));
			needs.declarations = lappend(
				needs.declarations,
				psprintf("%s%s%s %s",
						 mentions(names, block->label) ? td_template_quote_name(block->label) : "",
						 mentions(names, block->label) ? "." : "",
						 td_template_quote_name(variable->name), declared_type(variable)));
		}
	return needs;
}

char *
td_program_embed(const TdBlock *block, const TdFragment *fragment)
{
	Needs needs = find_needs(block, fragment);

	return psprintf("%s, %s, ROW(%s)", td_name_literal(td_template_source(fragment)),
					td_name_literal(td_script_join(needs.declarations, ", ")),
					td_script_join(needs.values, ", "));
}

char *
td_program_value_sql(const TdBlock *block, const TdFragment *value, const TdType *type)
{
	TdTranslator *translator = create_translator(block, value);

	if (find_needs(block, value).reads_rows)
		return psprintf("tdext.evaluate(NULL::%s, %s, %s)", td_type_base_sql(type),
						td_name_literal(td_column_type_text(type)), td_program_embed(block, value));
	return pstrdup(td_translate_cast(translator, td_translate_expr(translator, value->expr), type,
									 TD_CAST_ASSIGN, value->start)
					   .sql);
}

char *
td_program_condition_sql(const TdBlock *block, const TdFragment *condition)
{
	if (find_needs(block, condition).reads_rows)
		return psprintf("tdext.evaluate(NULL::boolean, '', %s)",
						td_program_embed(block, condition));
	return pstrdup(td_translate_condition(create_translator(block, condition), condition->expr));
}

char *
td_program_argument_sql(const TdBlock *block, const TdFragment *value)
{
	TdTranslator *translator = create_translator(block, value);

	if (find_needs(block, value).reads_rows)
		td_translate_unsupported(translator, value->start, "a row's column or a query after USING");
	return pstrdup(td_translate_expr(translator, value->expr).sql);
}
