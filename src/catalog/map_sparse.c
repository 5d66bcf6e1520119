/*
 * Sparse maps: a few AMPs of a contiguous map, which a colocation name chooses.
 *
 * Each is stored as a domain in the schema tdext_maps, whose default reads "4 AMPs of td_map1".  So
 * it has an owner, grants and a comment, and a dump restores it before the tables that name it.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/primnodes.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "src/catalog/map.h"

#define SCHEMA "tdext_maps"
#define BEFORE_PARENT " AMPs of "

static char *
folded(const char *name)
{
	return downcase_truncate_identifier(name, (int) strlen(name), false);
}

static bool
has_drained_node(const TdLayout *layout)
{
	for (int i = 0; layout != NULL && i < layout->nslices; i++)
		if (td_map_is_drained(layout->slices[i]))
			return true;
	return false;
}

/* A system that a dump was restored onto may lack the parent, or have one with fewer AMPs. */
const TdMap *
td_map_find_sparse(const char *name)
{
	Oid domain = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(folded(name)),
								 ObjectIdGetDatum(get_namespace_oid(SCHEMA, true)));
	const Const *stored = OidIsValid(domain) ? (Const *) get_typdefault(domain) : NULL;

	if (stored == NULL || !IsA(stored, Const) || stored->consttype != TEXTOID ||
		stored->constisnull)
		return NULL;

	char *rest;
	long amps = strtol(TextDatumGetCString(stored->constvalue), &rest, 10);

	if (amps < 1 || strncmp(rest, BEFORE_PARENT, strlen(BEFORE_PARENT)) != 0)
		return NULL;

	const TdMap *parent = td_map_find_contiguous(rest + strlen(BEFORE_PARENT));
	TdMap *map = palloc(sizeof(TdMap));

	if (parent == NULL || has_drained_node(parent->layout))
		parent = llast(td_map_list());
	*map = (TdMap){.name = folded(name),
				   .layout = parent->layout,
				   .parent = parent,
				   .domain = domain,
				   .amps = (int) Min(amps, td_map_amp_count(parent->layout))};
	return map;
}

/* They go round the nodes, so that a map of several AMPs has the use of several machines. */
int
td_map_sparse_amp(const TdMap *map, int place)
{
	int all = td_map_amp_count(map->parent->layout);
	int nodes = all / TD_NODE_AMPS;
	int turn = (map->first_turn + place) % all;

	return turn % nodes * TD_NODE_AMPS + turn / nodes;
}

int
td_map_sparse_place(int amps, int32 bucket)
{
	return bucket / TD_CELL_BUCKETS * amps / TD_LAYOUT_CELLS;
}

int
td_map_first_turn(const TdMap *map, const char *colocation)
{
	const char *name = folded(colocation);

	return (int) (hash_bytes((const uint8 *) name, (int) strlen(name)) %
				  td_map_amp_count(map->parent->layout));
}

const TdMap *
td_map_colocate(const TdMap *map, const char *colocation)
{
	if (map->parent == NULL)
		return map;

	const TdLayout *whole = map->parent->layout;
	TdMap *chosen = palloc(sizeof(TdMap));

	*chosen = *map;
	chosen->first_turn = td_map_first_turn(map, colocation);
	if (whole == NULL)
		return chosen;

	TdLayout *layout = palloc0(sizeof(TdLayout));

	for (int cell = 0; cell < TD_LAYOUT_CELLS; cell++)
	{
		int amp = td_map_sparse_amp(chosen, td_map_sparse_place(map->amps, cell * TD_CELL_BUCKETS));
		int slice = whole->slices[amp / TD_NODE_AMPS];

		layout->owners[cell] = slice;
		layout->buddies[slice] = whole->buddies[slice];
	}
	td_layout_complete(layout);
	chosen->layout = layout;
	return chosen;
}

char *
td_map_default_colocation(Relation rel)
{
	return folded(psprintf("%s_%s", get_namespace_name(RelationGetNamespace(rel)),
						   RelationGetRelationName(rel)));
}

const TdMap *
td_map_for_table(const TdMap *map, Relation rel, const char *colocation)
{
	if (map->parent == NULL)
		return map;

	TdMap *chosen = unconstify(
		TdMap *, td_map_colocate(map, colocation ? colocation : td_map_default_colocation(rel)));

	if (chosen->layout != NULL)
		chosen->layout = td_layout_store(chosen->layout);
	return chosen;
}
