/*
 * The handles of a node's backend.
 *
 * A handle's resource owner and memory hang under the top transaction's.  When it must go in the
 * abort of a subtransaction, they are handed to that, and core frees them in its usual order.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "libpq/pqformat.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "src/txn/envelope.h"
#include "src/txn/handle.h"

typedef struct Handle
{
	TdHandle public;
	dlist_node in_all;
	uint64 name;
	const TdHandleKind *kind;
	ResourceOwner owner;
	int level; /* of the transaction whose abort ends it */
} Handle;

/* The newest first. */
static dlist_head handles = DLIST_STATIC_INIT(handles);

static Handle *entered;
static ResourceOwner owner_outside;
static int level_of_call;
static int level_of_new;

void
td_handle_begin_call(int owner_level)
{
	level_of_call = GetCurrentTransactionNestLevel();
	level_of_new = Max(Min(owner_level, level_of_call), 1);
}

static Handle *
find_handle(uint64 name)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &handles)
	{
		Handle *handle = dlist_container(Handle, in_all, iterator.cur);

		if (handle->name == name)
			return handle;
	}
	return NULL;
}

void
td_handle_leave(void)
{
	if (entered == NULL)
		return;
	PopActiveSnapshot();
	CurrentResourceOwner = owner_outside;
	entered = NULL;
}

static TdHandle *
enter(Handle *handle)
{
	td_handle_leave();
	entered = handle;
	owner_outside = CurrentResourceOwner;
	CurrentResourceOwner = handle->owner;
	PushActiveSnapshot(handle->public.snapshot);
	return &handle->public;
}

TdHandle *
td_handle_open(StringInfo request, const TdHandleKind *kind)
{
	uint64 name = pq_getmsgint64(request);

	if (!IsTransactionBlock() || find_handle(name) != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_PROTOCOL_VIOLATION),
				 errmsg("a handle for a %s needs a transaction and a new name", kind->name)));
	td_handle_leave();

	MemoryContext context =
		AllocSetContextCreate(TopTransactionContext, "tdext handle", ALLOCSET_DEFAULT_SIZES);
	Handle *handle = MemoryContextAlloc(context, sizeof(Handle));

	MemoryContextSetIdentifier(context, kind->name);
	*handle = (Handle){.public.context = context,
					   .name = name,
					   .kind = kind,
					   .owner = ResourceOwnerCreate(TopTransactionResourceOwner, "tdext handle"),
					   .level = level_of_new};
	handle->public.snapshot = RegisterSnapshotOnOwner(GetActiveSnapshot(), handle->owner);
	dlist_push_head(&handles, &handle->in_all);
	return enter(handle);
}

TdHandle *
td_handle_resume(StringInfo request, const TdHandleKind *kind)
{
	Handle *handle = find_handle(pq_getmsgint64(request));

	if (handle == NULL || handle->kind != kind)
		ereport(ERROR, (errcode(ERRCODE_INVALID_CURSOR_STATE),
						errmsg("the node has no such %s", kind->name)));
	return enter(handle);
}

static bool
is_current_context_inside(MemoryContext ancestor)
{
	MemoryContext context = CurrentMemoryContext;

	while (context != NULL && context != ancestor)
		context = MemoryContextGetParent(context);
	return context != NULL;
}

void
td_handle_close(TdHandle *handle)
{
	Handle *whole = (Handle *) handle;

	if (entered != whole)
		enter(whole);
	if (whole->kind->close != NULL && handle->state != NULL)
		whole->kind->close(handle->state);
	td_handle_leave();
	dlist_delete(&whole->in_all);

	/* Whatever is left goes without a warning, but locks pass to the transaction. */
	ResourceOwnerRelease(whole->owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
	ResourceOwnerRelease(whole->owner, RESOURCE_RELEASE_LOCKS, true, false);
	ResourceOwnerRelease(whole->owner, RESOURCE_RELEASE_AFTER_LOCKS, false, false);
	ResourceOwnerDelete(whole->owner);
	if (is_current_context_inside(handle->context))
		MemoryContextSwitchTo(CurTransactionContext);
	MemoryContextDelete(handle->context);
}

void
td_handle_close_named(uint64 name)
{
	Handle *handle = find_handle(name);

	if (handle != NULL)
		td_handle_close(&handle->public);
}

static void
end_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		while (!dlist_is_empty(&handles))
			td_handle_close(&dlist_head_element(Handle, in_all, &handles)->public);
	dlist_init(&handles);
	entered = NULL;
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	int level = GetCurrentTransactionNestLevel();
	bool aborts = event == SUBXACT_EVENT_ABORT_SUB;
	dlist_mutable_iter iterator;

	/* A handler's own subtransaction may end while the call goes on. */
	if (aborts && entered != NULL && level <= level_of_call)
	{
		entered->level = level;
		entered = NULL;
	}
	dlist_foreach_modify(iterator, &handles)
	{
		Handle *handle = dlist_container(Handle, in_all, iterator.cur);

		if (handle->level >= level && event == SUBXACT_EVENT_COMMIT_SUB)
			handle->level = level - 1;
		else if (handle->level >= level && aborts)
		{
			dlist_delete(&handle->in_all);
			ResourceOwnerNewParent(handle->owner, CurTransactionResourceOwner);
			MemoryContextSetParent(handle->public.context, CurTransactionContext);
		}
	}
}

void
td_handle_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
