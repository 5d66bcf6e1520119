/*
 * Notes which shells and mirrored objects a command touches, and has the nodes follow when it ends.
 *
 * A command inside another leaves alone what the outer one has touched, whose catalog may be half
 * changed.  A command that commits on its way, as CREATE INDEX CONCURRENTLY does, is followed
 * before each commit.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/cluster.h"
#include "common/string.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "src/compat/lock.h"
#include "src/catalog/catalog.h"
#include "src/catalog/mirrored.h"
#include "src/catalog/table.h"
#include "src/dispatch/mirror.h"
#include "src/dispatch/shard_ddl.h"
#include "src/commands/ddl_shards.h"
#include "src/commands/move.h"

typedef struct Note
{
	ObjectAddress object;	 /* a shell, a new index of any table, or what may be mirrored */
	int depth;				 /* of the outermost command that has touched it */
	bool lags;				 /* the shards are not made, or lack a column... */
	TransactionId caught_up; /* ...unless this subtransaction stands */
	bool carried;			 /* from an earlier transaction of the command */
} Note;

static ProcessUtility_hook_type next_utility;
static object_access_hook_type next_access;

static List *notes; /* in TopMemoryContext */
static int depth;
static const TdMap *next_map; /* of the transient relation that is being made */
static bool dropping_extension;

static bool
has_nodes(void)
{
	return !dropping_extension && td_member_list() != NIL;
}

static Note *
find_note(Oid class, Oid object)
{
	for (int i = list_length(notes) - 1; i >= 0; i--)
	{
		Note *note = list_nth(notes, i);

		if (note->object.classId == class && note->object.objectId == object)
			return note;
	}
	return NULL;
}

static Note *
add_note(Oid class, Oid object)
{
	Note *note = find_note(class, object);

	if (note != NULL)
		return note;

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	note = palloc(sizeof(Note));
	*note = (Note){{class, object}, depth};
	notes = lappend(notes, note);
	MemoryContextSwitchTo(caller);
	return note;
}

static void
forget_notes(int from_depth)
{
	ListCell *cell;

	foreach(cell, notes)
		if (((const Note *) lfirst(cell))->depth >= from_depth)
		{
			pfree(lfirst(cell));
			notes = foreach_delete_current(notes, cell);
		}
	if (notes == NIL)
		td_placement_catch_up_hook = NULL;
}

static void
catch_up(Relation shell)
{
	Note *note = find_note(RelationRelationId, RelationGetRelid(shell));

	if (note == NULL || !note->lags || TransactionIdIsCurrentTransactionId(note->caught_up))
		return;
	note->caught_up = GetCurrentTransactionId();
	td_shardddl_catch_up(shell);
}

static void
note_lag(Oid relid)
{
	Note *note = add_note(RelationRelationId, relid);

	note->lags = true;
	note->caught_up = InvalidTransactionId;
	td_placement_catch_up_hook = catch_up;
}

void
td_shards_note(Oid relid)
{
	if (has_nodes() && !find_note(RelationRelationId, relid) && td_placement_is_shell_oid(relid))
		(void) add_note(RelationRelationId, relid);
}

static void
follow_table(Oid relid)
{
	Relation rel = td_placement_is_shell_oid(relid) ? try_table_open(relid, AccessShareLock) : NULL;

	if (rel == NULL)
		return;
	if (td_placement_is_shell(rel))
		td_shardddl_match(rel);
	table_close(rel, NoLock);
}

static bool
is_locked_for_upkeep(Oid relid)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	return td_compat_lock_held(&tag, ShareUpdateExclusiveLock);
}

static void
follow_relation(Note *note)
{
	if (get_rel_relkind(note->object.objectId) == RELKIND_INDEX)
	{
		note->object.objectId = IndexGetRelation(note->object.objectId, false);
		if (find_note(RelationRelationId, note->object.objectId) != note)
			return;
	}
	if (!note->carried || is_locked_for_upkeep(note->object.objectId))
		follow_table(note->object.objectId);
}

static void
follow_notes(int from_depth)
{
	List *relations = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach(cell, notes)
	{
		Note *note = lfirst(cell);

		if (note->depth >= from_depth && note->object.classId == RelationRelationId)
			relations = lappend(relations, note);
		else if (note->depth >= from_depth && !note->carried)
			others = lappend(others, &note->object);
	}
	if ((relations == NIL && others == NIL) || !has_nodes())
		return;
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	td_mirror_follow_changes(others);
	foreach(cell, relations)
		follow_relation(lfirst(cell));
	td_mirror_follow_drops(others);
	PopActiveSnapshot();
}

static bool
can_leave(Relation rel)
{
	return rel->rd_rel->relkind == RELKIND_RELATION &&
		   rel->rd_rel->relpersistence != RELPERSISTENCE_TEMP;
}

const TdMap *
td_shards_map_of(Relation rel, const TdTable *table)
{
	td_map_lock_for_use();

	const TdMap *map = table->map ? td_map_find(table->map) : NULL;

	return td_map_for_table(map ? map : td_map_default(), rel, table->colocation);
}

const TdMap *
td_shards_wanted_map(Relation rel)
{
	return !IsBinaryUpgrade && td_catalog_present() && can_leave(rel)
			   ? td_shards_map_of(rel, td_table_get(rel))
			   : NULL;
}

static void
allot(Oid relid, const char *map, const TdLayout *layout)
{
	TdPlacementRecord record = td_placement_allot(map, layout);

	td_placement_write(relid, &record);
	note_lag(relid);
}

void
td_shards_place(Relation rel, const TdMap *map)
{
	TdPlacementRecord record;

	if (map->layout == NULL)
		return;
	if (td_placement_read(RelationGetRelid(rel), &record))
	{
		namestrcpy(&record.map, map->name);
		td_placement_write(RelationGetRelid(rel), &record);
	}
	else
		allot(RelationGetRelid(rel), map->name, map->layout);
	CacheInvalidateRelcache(rel);
	CommandCounterIncrement();
}

/* The relation is not visible yet, and gets its shards when the first row comes. */
static void
place_transient(Oid transient, Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	const TdMap *map = next_map;
	TdPlacementRecord record;

	if (!td_catalog_is_tdext(rel))
		map = td_shards_wanted_map(rel);
	if (map != NULL && map->layout != NULL)
		allot(transient, map->name, map->layout);
	else if (map == NULL && td_placement_read(relid, &record))
		allot(transient, NameStr(record.map), td_layout_get(record.layout));
	table_close(rel, NoLock);
}

Oid
td_shards_make_transient(Relation rel, const TdMap *map, LOCKMODE lock)
{
	Oid transient;

	next_map = map;
	PG_TRY();
	{
		transient = make_new_heap(RelationGetRelid(rel), rel->rd_rel->reltablespace,
								  rel->rd_rel->relam, rel->rd_rel->relpersistence, lock);
	}
	PG_FINALLY();
	{
		next_map = NULL;
	}
	PG_END_TRY();
	return transient;
}

static void
relation_created(Oid relid)
{
	Relation rel = RelationIdGetRelation(relid);

	if (rel->rd_rel->relkind == RELKIND_INDEX)
		(void) add_note(RelationRelationId, relid);
	else if (OidIsValid(rel->rd_rel->relrewrite) && td_catalog_is_tdext(rel))
		place_transient(relid, rel->rd_rel->relrewrite);
	RelationClose(rel);
}

/* The table that a relation of a rewrite will replace, or InvalidOid. */
static Oid
rewritten_by(Oid relid)
{
	if (get_rel_relkind(relid) != RELKIND_RELATION)
		return InvalidOid;
	return GetSysCacheOid1(RELOID, Anum_pg_class_relrewrite, ObjectIdGetDatum(relid));
}

/* Core alters a transient relation only when it swaps the files. */
static void
relation_changed(Oid relid, bool has_new_column)
{
	Oid original = rewritten_by(relid);

	if (OidIsValid(original))
	{
		if (td_shardddl_swap(original, relid))
			note_lag(original);
	}
	else if (get_rel_relkind(relid) == RELKIND_INDEX)
		td_shards_note(IndexGetRelation(relid, true));
	else
	{
		td_shards_note(relid);
		if (has_new_column && find_note(RelationRelationId, relid))
			note_lag(relid);
		if (OidIsValid(get_rel_type_id(relid)))
			(void) add_note(TypeRelationId, get_rel_type_id(relid));
	}
}

static void
relation_dropped(Oid relid)
{
	if (get_rel_relkind(relid) == RELKIND_INDEX)
		td_shards_note(IndexGetRelation(relid, true));
	else if (get_rel_relkind(relid) == RELKIND_RELATION)
	{
		td_shardddl_drop(relid, rewritten_by(relid));
		td_move_forget_table(relid);
	}
}

/*
 * The registries are the cluster: without them the nodes are forgotten, as they would be by
 * pg_restore --clean, and a commit across nodes cannot be decided.
 */
static void
watch_registries(Oid relid)
{
	if (dropping_extension || get_rel_relkind(relid) != RELKIND_MATVIEW ||
		get_rel_namespace(relid) != get_namespace_oid("tdext", true) ||
		!pg_str_endswith(get_rel_name(relid), "_registry"))
		return;
	if (td_member_any() || td_remote_written_nodes() != NIL)
		ereport(ERROR, (errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
						errmsg("cannot drop extension \"tdext\" while the database has nodes"),
						errhint("Drop them with tdext.drop_node(), in an earlier transaction.")));
	dropping_extension = true;
}

static bool
may_be_mirrored(ObjectAccessType access, Oid class, Oid object)
{
	if (access == OAT_DROP)
		return td_mirrored_find(class, object) != NULL;

	/* The catalog shows a function at this point only if it is being replaced. */
	if (access == OAT_POST_CREATE)
		return class == ProcedureRelationId &&
			   SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(object));
	return class == TypeRelationId || class == ProcedureRelationId ||
		   class == CollationRelationId || class == NamespaceRelationId ||
		   class == ExtensionRelationId;
}

static void
object_access(ObjectAccessType access, Oid class, Oid object, int column, void *argument)
{
	bool is_relation = class == RelationRelationId && column == 0;

	if (next_access)
		next_access(access, class, object, column, argument);
	if (access == OAT_DROP && is_relation)
		watch_registries(object);
	if ((access != OAT_POST_CREATE && access != OAT_POST_ALTER && access != OAT_DROP) ||
		!has_nodes())
		return;
	if (is_relation && access == OAT_POST_CREATE)
		relation_created(object);
	else if (is_relation && access == OAT_DROP)
		relation_dropped(object);
	else if (class == RelationRelationId || class == IndexRelationId)
		relation_changed(object, access == OAT_POST_CREATE);
	else if (may_be_mirrored(access, class, object))
		(void) add_note(class, object);
	else if (class == ProcedureRelationId && access == OAT_POST_CREATE)
		(void) add_note(class, InvalidOid);
}

static void
process_utility(PlannedStmt *plan, const char *text, bool read_only, ProcessUtilityContext caller,
				ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	bool was_dropping = dropping_extension;

	depth++;
	PG_TRY();
	{
		(next_utility ? next_utility : standard_ProcessUtility)(
			plan, text, read_only, caller, parameters, environment, destination, completion);
		follow_notes(depth);
	}
	PG_FINALLY();
	{
		forget_notes(depth--);
		dropping_extension = was_dropping;
	}
	PG_END_TRY();
}

/* Only a table that stays locked can be changed further, and without a word to the hooks. */
static void
carry_notes(void)
{
	ListCell *cell;

	foreach(cell, notes)
	{
		Note *note = lfirst(cell);

		note->carried = true;
		note->lags = false;
		if (note->depth == 0 || !is_locked_for_upkeep(note->object.objectId))
		{
			pfree(note);
			notes = foreach_delete_current(notes, cell);
		}
	}
	td_placement_catch_up_hook = NULL;
}

static void
end_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		follow_notes(0);
		carry_notes();
	}
	else if (event == XACT_EVENT_ABORT)
		forget_notes(0);
}

void
td_shards_init(void)
{
	td_shardddl_init();
	next_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	next_access = object_access_hook;
	object_access_hook = object_access;

	/* Callbacks run in reverse order, so this precedes the commit across nodes. */
	RegisterXactCallback(end_transaction, NULL);
}
