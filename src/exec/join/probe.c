/*
 * The operator that joins a stream of rows to a join spool.
 *
 * After its input has ended it has one round of its own, if the spool has spilled or if the join
 * gives right rows by whether they were matched.
 */
#include "postgres.h"

#include "src/exec/join/spill.h"
#include "src/exec/methods.h"
#include "src/vector/expr.h"

#define PAGES_PER_MORSEL 8

typedef struct Probe
{
	const TdJoinShape *shape;
	TdProjection *keys;
	TdArena *arena;
	TdMatcher *matcher;
	TdJoinSpill *spill; /* NULL unless the spool has spilled */

	bool in_own_round;
	TdPageReader reader;
	int64 next_page;
	int64 end_page;
} Probe;

static TdSite *
spool_site(const TdSite *site)
{
	return td_run_spool_site(site->run, ((const TdProbe *) site->node)->spool);
}

static void *
open_probe(TdSite *site)
{
	const TdProbe *node = (const TdProbe *) site->node;
	Probe *probe = palloc0(sizeof(Probe));

	probe->shape = td_join_shape(spool_site(site));
	probe->keys = td_projection_compile(node->keys);
	probe->arena = td_arena_create();
	probe->matcher = td_match_create(probe->shape, node->residual);
	if (probe->shape->state->spilled)
		probe->spill = td_join_spill_open(probe->shape, probe->matcher);
	td_pages_reader_init(&probe->reader, probe->shape->layout, probe->shape->memory);
	return probe;
}

static void
put_left_rows(void *local, const TdBatch *batch)
{
	Probe *probe = local;
	const TdJoinTable *table = &probe->shape->state->table;
	TdArena *arena = probe->arena;

	td_arena_reset(arena);

	const TdVector **keys = td_projection_run(probe->keys, batch, arena)->columns;
	uint64 *hashes = table->direct ? NULL : td_arena_array(arena, uint64, batch->count);
	TdLeftRows left = {batch, td_join_key_cells(probe->shape, keys, batch->count, hashes, arena),
					   hashes};

	if (probe->spill != NULL)
		td_join_spill_put(probe->spill, &left);
	else
		td_match_begin(probe->matcher, table, &left);
}

static const TdBatch *
next_right_rows(Probe *probe)
{
	char *rows;

	if (probe->reader.left == 0)
	{
		if (probe->next_page == probe->end_page)
			return NULL;
		td_pages_open(&probe->reader, probe->shape->state->pages[probe->next_page++]);
	}

	int count = td_pages_read(&probe->reader, &rows);

	return td_match_right_rows(probe->matcher, rows, count);
}

static const TdBatch *
next_output(void *local)
{
	Probe *probe = local;

	if (!probe->in_own_round)
		return td_match_next(probe->matcher);
	return probe->spill != NULL ? td_join_spill_next(probe->spill) : next_right_rows(probe);
}

static void
close_probe(void *local)
{
	Probe *probe = local;

	if (probe->spill != NULL)
		td_join_spill_close(probe->spill);
}

static int64
plan_round(TdSite *site, int round)
{
	const TdSite *spool = spool_site(site);
	const TdJoinState *state = spool->shared;

	if (round > 0)
		return 0;
	if (state->spilled)
		return 1 << state->partition_bits;
	if (!td_join_shape(spool)->marks_right)
		return 0;
	return (state->rows->pages + PAGES_PER_MORSEL - 1) / PAGES_PER_MORSEL;
}

static void
begin_morsel(void *local, int round, int64 morsel)
{
	Probe *probe = local;

	probe->in_own_round = true;
	if (probe->spill != NULL)
		td_join_spill_begin(probe->spill, (int) morsel);
	probe->next_page = morsel * PAGES_PER_MORSEL;
	probe->end_page = Min(probe->next_page + PAGES_PER_MORSEL, probe->shape->state->rows->pages);
}

const TdOperatorMethods td_probe_methods = {
	.open = open_probe,
	.put = put_left_rows,
	.next = next_output,
	.close = close_probe,
	.plan_round = plan_round,
	.begin_morsel = begin_morsel,
};
