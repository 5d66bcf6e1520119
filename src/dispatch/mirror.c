/*
 * Decides which objects need mirrors, and keeps the nodes' in step with the originals.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "common/hashfn.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "src/catalog/map.h"
#include "src/catalog/mirrored.h"
#include "src/catalog/registry.h"
#include "src/bynet/service.h"
#include "src/dispatch/shard_ddl.h"
#include "src/dispatch/shard_text.h"

/* A request that defines objects, each after those that it refers to. */
typedef struct Shipment
{
	StringInfoData request;
	ObjectAddresses *visited;
	List *changed;	/* of TdMirrored */
	bool refreshes; /* the nodes' mirrors may differ even if the original has not changed */
} Shipment;

bool
td_mirror_comes_with_extension(Oid class, Oid object)
{
	return OidIsValid(getExtensionOfObject(class, object));
}

static void
add_need(TdMirrorNeeds *needs, Oid class, Oid object)
{
	ObjectAddress *address = palloc(sizeof(ObjectAddress));

	ObjectAddressSet(*address, class, object);
	needs->objects = lappend(needs->objects, address);
}

/* An array or multirange type comes with the type that it is made of. */
static Oid
principal_type(Oid type)
{
	if (OidIsValid(get_element_type(type)))
		type = get_element_type(type);
	return type_is_multirange(type) ? get_multirange_range(type) : type;
}

void
td_mirror_need(TdMirrorNeeds *needs, Oid class, Oid object)
{
	if (class == TypeRelationId && object >= FirstNormalObjectId)
		object = principal_type(object);
	if (object < FirstNormalObjectId &&
		!(class == NamespaceRelationId && object == PG_PUBLIC_NAMESPACE))
		return;

	Oid extension = class == ExtensionRelationId ? object : getExtensionOfObject(class, object);

	if (extension == get_extension_oid("tdext", false))
		return;
	needs->calls_user_code |= class == ProcedureRelationId || class == OperatorRelationId;
	if (OidIsValid(extension))
		add_need(needs, ExtensionRelationId, extension);

	/* The labels of an extension's enum must get the PE's OIDs as well. */
	if (!OidIsValid(extension) || (class == TypeRelationId && type_is_enum(object)))
		add_need(needs, class, object);
}

static bool
need_function(Oid function, void *needs)
{
	td_mirror_need(needs, ProcedureRelationId, function);
	return false;
}

static bool
need_parts(Node *node, void *needs)
{
	if (node == NULL)
		return false;
	if (!IsA(node, List))
	{
		td_mirror_need(needs, TypeRelationId, exprType(node));
		td_mirror_need(needs, CollationRelationId, exprCollation(node));
	}
	if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		td_mirror_need(needs, OperatorRelationId, ((const OpExpr *) node)->opno);
	else if (IsA(node, ScalarArrayOpExpr))
		td_mirror_need(needs, OperatorRelationId, ((const ScalarArrayOpExpr *) node)->opno);
	else if (!IsA(node, CoerceViaIO))
		(void) check_functions_in_node(node, need_function, needs);
	return expression_tree_walker(node, need_parts, needs);
}

void
td_mirror_need_expression(TdMirrorNeeds *needs, Node *expression)
{
	(void) need_parts(expression, needs);
}

/*
 * Whoever changes an object holds this in share mode, and whoever describes it for the nodes
 * exclusively, so a first mirror cannot miss a concurrent change.
 */
static void
lock_object(const ObjectAddress *object, LOCKMODE mode)
{
	LockDatabaseObject(td_registry_oid("mirror_registry"), object->objectId,
					   (uint16) object->classId, mode);
}

static uint64
describe(const ObjectAddress *object, StringInfo bytes, TdMirrorNeeds *needs)
{
	int settings = td_shardtext_fix_settings();

	resetStringInfo(bytes);
	td_mirror_describe(bytes, object->classId, object->objectId, needs);
	AtEOXact_GUC(true, settings);
	return hash_bytes_extended((const uint8 *) bytes->data, bytes->len, 0) | 1;
}

static bool
is_current(const ObjectAddress *object, uint64 fingerprint)
{
	const TdMirrored *mirrored = td_mirrored_find(object->classId, object->objectId);

	return mirrored != NULL && mirrored->fingerprint == fingerprint;
}

/* What has not changed is sent too, for a node that lacks it. */
static void
add_object(Shipment *shipment, const ObjectAddress *object)
{
	if (object_address_present(object, shipment->visited))
		return;

	StringInfo bytes = makeStringInfo();
	TdMirrorNeeds needs = {0};
	uint64 fingerprint = describe(object, bytes, &needs);
	ListCell *cell;

	check_stack_depth();
	add_exact_object_address(object, shipment->visited);
	if (!is_current(object, fingerprint))
	{
		lock_object(object, ExclusiveLock);
		fingerprint = describe(object, bytes, &needs);
	}
	foreach(cell, needs.objects)
		add_object(shipment, lfirst(cell));
	pq_sendint32(&shipment->request, object->classId);
	pq_sendint32(&shipment->request, object->objectId);
	pq_sendbyte(&shipment->request, shipment->refreshes || !is_current(object, fingerprint));
	pq_sendint32(&shipment->request, bytes->len);
	pq_sendbytes(&shipment->request, bytes->data, bytes->len);
	if (!is_current(object, fingerprint))
	{
		TdMirrored *changed = palloc(sizeof(TdMirrored));

		*changed = (TdMirrored){object->classId, object->objectId, fingerprint};
		shipment->changed = lappend(shipment->changed, changed);
	}
}

/* Whoever passes a node over holds this in share mode, and td_mirror_refresh() waits for them. */
static void
lock_node(int node, LOCKMODE mode)
{
	lock_object(&(ObjectAddress){InvalidOid, node}, mode);
}

static bool
is_passed_over(int node)
{
	if (td_member_get(node)->state == TD_MEMBER_DOWN)
		lock_node(node, ShareLock);
	if (td_member_get(node)->state != TD_MEMBER_DOWN)
		return false;
	td_mirrored_set_lag(node, true);
	return true;
}

static List *
all_nodes(void)
{
	List *nodes = NIL;
	ListCell *cell;

	td_map_lock_for_use();
	foreach(cell, td_member_list())
		if (!is_passed_over(((const TdMember *) lfirst(cell))->id))
			nodes = lappend_int(nodes, ((const TdMember *) lfirst(cell))->id);
	return nodes;
}

static void
call_nodes(const List *nodes, const StringInfoData *request)
{
	List *calls = NIL;
	ListCell *cell;

	foreach(cell, nodes)
		calls = lappend(calls, td_remote_call(lfirst_int(cell), request, td_shardddl_writing()));
	(void) td_call_wait_all(calls);
}

/* If anything has changed it goes to all nodes, and otherwise only to the given ones. */
static void
ship_as(const List *objects, const List *nodes, bool refreshes)
{
	Shipment shipment = {.visited = new_object_addresses(), .refreshes = refreshes};
	ListCell *cell;

	initStringInfo(&shipment.request);
	td_service_request(&shipment.request, "mirror.define");
	foreach(cell, objects)
		add_object(&shipment, lfirst(cell));
	call_nodes(shipment.changed != NIL ? all_nodes() : nodes, &shipment.request);
	foreach(cell, shipment.changed)
	{
		const TdMirrored *changed = lfirst(cell);

		td_mirrored_set(changed->class, changed->object, changed->fingerprint);
	}
}

static void
ship(const List *objects, const List *nodes)
{
	ship_as(objects, nodes, false);
}

static bool
exists(Oid class, Oid object)
{
	return getObjectIdentity(&(ObjectAddress){class, object}, true) != NULL;
}

/* The mirrored objects of a class, or with InvalidOid of every class. */
static void
need_all(TdMirrorNeeds *needs, Oid class)
{
	ListCell *cell;

	foreach(cell, td_mirrored_list())
	{
		const TdMirrored *mirrored = lfirst(cell);

		if ((!OidIsValid(class) || mirrored->class == class) &&
			exists(mirrored->class, mirrored->object))
			add_need(needs, mirrored->class, mirrored->object);
	}
}

/* Has the PE and the nodes forget the OIDs from before pg_upgrade.  Returns whether there were any.
 */
static bool
forget_outdated(void)
{
	StringInfo request = makeStringInfo();
	bool any = false;
	ListCell *cell;

	td_service_request(request, "mirror.forget");
	foreach(cell, td_mirrored_list())
	{
		const TdMirrored *mirrored = lfirst(cell);

		if (!mirrored->outdated)
			continue;
		pq_sendint32(request, mirrored->class);
		pq_sendint32(request, mirrored->object);
		td_mirrored_set(mirrored->class, mirrored->object, 0);
		any = true;
	}
	if (any)
		call_nodes(all_nodes(), request);
	return any;
}

/* Nodes then find the mirrors again by their names. */
static void
renew_outdated(void)
{
	TdMirrorNeeds needs = {0};

	if (!forget_outdated())
		return;
	need_all(&needs, TypeRelationId);
	td_shardddl_add_needs(&needs);
	ship(needs.objects, NIL);
}

void
td_mirror_provide(const TdMirrorNeeds *needs)
{
	renew_outdated();
	ship(needs->objects, NIL);
}

void
td_mirror_prepare_nodes(const TdLayout *layout)
{
	TdMirrorNeeds all = {0};
	List *nodes = NIL;

	for (int node = 1; node <= TD_MAX_NODES; node++)
	{
		if (!td_layout_has_node(layout, node, true) ||
			(td_mirrored_list() == NIL && !td_mirrored_lags(node)) || td_placement_any_on(node) ||
			is_passed_over(node))
			continue;
		if (td_mirrored_lags(node))
			td_mirror_refresh(node);
		else
			nodes = lappend_int(nodes, node);
	}
	if (nodes == NIL)
		return;
	renew_outdated();
	need_all(&all, InvalidOid);
	ship(all.objects, nodes);
}

/* A mirror whose drop the node has missed would be in the way of a new object of that name. */
static void
drop_others(int node)
{
	StringInfo request = makeStringInfo();
	ListCell *cell;

	td_service_request(request, "mirror.keep");
	foreach(cell, td_mirrored_list())
	{
		pq_sendint32(request, ((const TdMirrored *) lfirst(cell))->class);
		pq_sendint32(request, ((const TdMirrored *) lfirst(cell))->object);
	}
	call_nodes(list_make1_int(node), request);
}

void
td_mirror_refresh(int node)
{
	TdMirrorNeeds all = {0};

	lock_node(node, ExclusiveLock);
	renew_outdated();
	drop_others(node);
	td_mirrored_set_lag(node, false);
	if (td_mirrored_list() == NIL)
		return;
	need_all(&all, InvalidOid);
	ship_as(all.objects, list_make1_int(node), true);
}

void
td_mirror_follow_changes(const List *objects)
{
	TdMirrorNeeds changed = {0};
	ListCell *cell;

	if (objects != NIL)
		renew_outdated();
	foreach(cell, objects)
	{
		ObjectAddress object = *(const ObjectAddress *) lfirst(cell);

		if (!OidIsValid(object.objectId))
			need_all(&changed, object.classId);
		if (!exists(object.classId, object.objectId))
			continue;
		if (object.classId == TypeRelationId)
			object.objectId = principal_type(object.objectId);
		lock_object(&object, ShareLock);
		if (td_mirrored_find(object.classId, object.objectId) != NULL)
		{
			add_need(&changed, object.classId, object.objectId);

			/* The search paths of functions may name it. */
			if (object.classId == NamespaceRelationId)
				need_all(&changed, ProcedureRelationId);
		}
	}
	ship(changed.objects, NIL);
}

void
td_mirror_follow_drops(const List *objects)
{
	StringInfo request = makeStringInfo();
	bool any = false;
	ListCell *cell;

	td_service_request(request, "mirror.drop");
	foreach(cell, objects)
	{
		const ObjectAddress *object = lfirst(cell);

		if (td_mirrored_find(object->classId, object->objectId) == NULL ||
			exists(object->classId, object->objectId))
			continue;
		pq_sendint32(request, object->classId);
		pq_sendint32(request, object->objectId);
		td_mirrored_set(object->classId, object->objectId, 0);
		any = true;
	}
	if (any)
		call_nodes(all_nodes(), request);
}
