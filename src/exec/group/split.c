/*
 * Splitting aggregates, and the form in which their states travel.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "src/exec/group/split.h"
#include "src/exec/run.h"

#define NARROW_NUMERIC ((1 << 16) + VARHDRSZ)

bool
td_split_passes_result(const TdRecipe *recipe)
{
	return recipe->finish_rows != NULL || recipe->parts[0] == &td_float_sum_methods;
}

/* A partial aggregate keeps the whole's type in aggtranstype, which is not otherwise used. */
Aggref *
td_aggregate_partial(const Aggref *whole)
{
	TdRecipe recipe = td_recipe_find(whole);
	Aggref *partial = copyObjectImpl(whole);

	if (td_split_passes_result(&recipe))
		return partial;
	if (recipe.parts[0] == &td_call_methods && !td_call_can_travel(whole))
		return NULL;
	partial->aggsplit = AGGSPLIT_INITIAL_SERIAL;
	partial->aggtranstype = whole->aggtype;
	partial->aggtype = BYTEAOID;
	partial->aggcollid = InvalidOid;
	return partial;
}

/* The recipe of a variance depends on the digits of its argument, so a stand-in has few or any. */
Aggref *
td_aggregate_final(const Aggref *whole, Expr *partial)
{
	bool narrow = td_recipe_find(whole).parts[0] == &td_sum_methods;
	Aggref *final = copyObjectImpl(whole);
	ListCell *cell;

	final->aggsplit = AGGSPLIT_FINAL_DESERIAL;
	final->aggfilter = NULL;
	final->aggdirectargs = list_make1(partial);
	foreach(cell, final->args)
	{
		TargetEntry *entry = lfirst(cell);
		Oid type = exprType((Node *) entry->expr);

		entry->expr =
			(Expr *) makeNullConst(type, narrow && type == NUMERICOID ? NARROW_NUMERIC : -1,
								   exprCollation((Node *) entry->expr));
	}
	return final;
}

Aggref *
td_split_whole(const Aggref *half)
{
	Aggref *whole = palloc(sizeof(Aggref));

	*whole = *half;
	whole->aggsplit = AGGSPLIT_SIMPLE;
	whole->aggdirectargs = NIL;
	if (half->aggsplit == AGGSPLIT_INITIAL_SERIAL)
		whole->aggtype = half->aggtranstype;
	return whole;
}

const TdVector *
td_split_export(const TdAggregate *aggregate, char *rows, size_t width, int count, TdArena *arena)
{
	TdText *texts = td_arena_array(arena, TdText, count);
	int *starts = td_arena_array(arena, int, count + 1);
	StringInfo bytes = makeStringInfo();

	for (int i = 0; i < count; i++)
	{
		starts[i] = bytes->len;
		for (int p = 0; p < TD_RECIPE_PARTS && aggregate->parts[p] != NULL; p++)
		{
			TdAccumulator *part = aggregate->parts[p];
			char *state = rows + i * width + part->offset;

			if (part->methods->put != NULL)
				part->methods->put(part, state, bytes);
			else
				pq_sendbytes(bytes, state, part->methods->size);
		}
	}
	starts[count] = bytes->len;
	for (int i = 0; i < count; i++)
		texts[i] = td_text_make(bytes->data + starts[i], starts[i + 1] - starts[i]);
	return td_vector_wrap(TD_KIND_TEXT, texts, count, arena);
}

void
td_split_import(const TdAggregate *aggregate, TdTargets targets, const TdVector *states,
				TdArena *arena)
{
	char *rows = td_arena_alloc(arena, targets.count * targets.width);
	MemoryContext caller = MemoryContextSwitchTo(arena->context);
	int parts = 0;

	while (parts < TD_RECIPE_PARTS && aggregate->parts[parts] != NULL)
		parts++;
	for (int i = 0; i < targets.count; i++)
	{
		const TdText *text = &states->texts[td_vector_index(states, i)];
		StringInfoData bytes = {.data = unconstify(char *, td_text_data(text)),
								.len = td_vector_is_null(states, i) ? 0 : (int) text->length};

		for (int p = 0; p < parts; p++)
		{
			TdAccumulator *part = aggregate->parts[p];
			char *state = rows + i * targets.width + part->offset;

			if (part->methods->get != NULL)
				part->methods->get(part, state, &bytes);
			else
				pq_copymsgbytes(&bytes, state, part->methods->size);
		}
		pq_getmsgend(&bytes);
	}
	targets.few = 0;
	for (int p = 0; p < parts; p++)
		aggregate->parts[p]->methods->merge(aggregate->parts[p], &targets, rows, arena);
	MemoryContextSwitchTo(caller);
}
