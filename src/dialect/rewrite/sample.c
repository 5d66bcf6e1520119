/*
 * SAMPLE.  The rows of each stratum are shuffled, and each sample takes the next so many.
 */
#include "postgres.h"

#include "src/dialect/rewrite/rewrite.h"

static bool
is_fraction(const TdValue *size)
{
	return !td_type_is_integer(&size->type) && size->type.kind != TD_TYPE_UNKNOWN &&
		   (size->literal == NULL || strchr(size->literal, '.') != NULL);
}

/* The rows that a sum of sizes asks for, where "total" is the number in the stratum. */
static const char *
row_count(const char *sum, bool fraction)
{
	return fraction ? psprintf("pg_catalog.round((%s) * total)", sum) : sum;
}

static List *
sample_sizes(TdTranslator *translator, const TdSampleStratum *stratum)
{
	TdScope *scope = translator->scope;
	ListCell *cell;

	translator->scope = NULL;

	List *sizes = td_rewrite_values(translator, stratum->sizes);

	translator->scope = scope;
	foreach(cell, sizes)
	{
		TdValue *size = lfirst(cell);

		if (!td_type_is_number(&size->type))
			*size = td_cast_to(translator, *size, TD_TYPE_BIGINT, -1);
	}
	return sizes;
}

static char *
without_replacement(TdTranslator *translator, const TdQuery *query, const char *shuffled)
{
	StringInfoData choice;
	int id = 0;
	ListCell *stratum;
	ListCell *cell;

	initStringInfo(&choice);
	foreach(stratum, query->sample)
	{
		const char *sum = "0";

		foreach(cell, sample_sizes(translator, lfirst(stratum)))
		{
			const TdValue *size = lfirst(cell);

			sum = psprintf("%s + %s", sum, size->sql);
			appendStringInfo(&choice, " WHEN stratum = %d AND place <= %s THEN %d",
							 foreach_current_index(stratum) + 1, row_count(sum, is_fraction(size)),
							 ++id);
		}
	}
	return psprintf(
		"SELECT * FROM (SELECT *, CASE%s END AS sampleid FROM (%s) AS shuffled) AS chosen "
		"WHERE chosen.sampleid IS NOT NULL",
		choice.data, shuffled);
}

static char *
with_replacement(TdTranslator *translator, const TdQuery *query, const char *shuffled)
{
	List *draws = NIL;
	ListCell *stratum;
	ListCell *cell;

	foreach(stratum, query->sample)
		foreach(cell, sample_sizes(translator, lfirst(stratum)))
		{
			const TdValue *size = lfirst(cell);

			draws = lappend(
				draws,
				psprintf(
					"SELECT stratum, %d AS sampleid, (1 + pg_catalog.floor(pg_catalog.random() * total))::bigint AS place "
					"FROM shuffled, pg_catalog.generate_series(1, (%s)::bigint) WHERE stratum = %d AND place = 1",
					list_length(draws) + 1, row_count(size->sql, is_fraction(size)),
					foreach_current_index(stratum) + 1));
		}
	return psprintf("WITH shuffled AS MATERIALIZED (%s), draws AS MATERIALIZED (%s) "
					"SELECT * FROM shuffled JOIN draws USING (stratum, place)",
					shuffled, td_rewrite_join(draws, " UNION ALL "));
}

TdValue
td_sample_input(TdTranslator *translator, const TdExpr *expr)
{
	TdScope *scope = translator->scope;
	List *sampled = scope->sampled;

	scope->sampled = NIL;

	TdValue value = td_translate_expr(translator, expr);

	scope->sampled = sampled;
	if (value.literal != NULL || value.type.kind == TD_TYPE_UNKNOWN)
		return value;
	value = td_select_finish(value, TD_OUTPUT_NESTED);
	scope->sampled = lappend(sampled, td_value_copy(value));
	return td_value(value.type, "rows.c%d", list_length(scope->sampled));
}

char *
td_sample_rows(TdTranslator *translator, const TdQuery *query, const char *rows)
{
	const TdSampleStratum *first = linitial(query->sample);
	const TdValue *size = linitial(sample_sizes(translator, first));

	if (first->condition == NULL && list_length(first->sizes) == 1 && !is_fraction(size) &&
		!query->sample_replacement)
		return psprintf("SELECT *, 1 AS sampleid%s ORDER BY pg_catalog.random() LIMIT %s", rows,
						size->sql);

	const char *shuffled = psprintf(
		"SELECT *, pg_catalog.row_number() OVER (PARTITION BY stratum ORDER BY pg_catalog.random()) AS place, "
		"pg_catalog.count(*) OVER (PARTITION BY stratum) AS total%s",
		rows);

	return query->sample_replacement ? with_replacement(translator, query, shuffled)
									 : without_replacement(translator, query, shuffled);
}
