/*
 * Handles: state on a node that outlives a call, such as a scan from which the PE pulls batches.
 *
 * The PE names a handle, so it can send the calls that use one without waiting for the call that
 * opens it.  That call needs TdRemoteAccess.keeps.  A handle survives the rollback of a savepoint
 * if the PE's cursor that it serves does.
 */
#ifndef TD_TXN_HANDLE_H
#define TD_TXN_HANDLE_H

#include "lib/stringinfo.h"
#include "utils/snapshot.h"

/* The PE's name for one handle on each of any number of nodes. */
typedef struct TdHandleName TdHandleName;

/* The name lies in the current memory context, and is released when that is reset or deleted. */
extern TdHandleName *td_handle_name(void);

/* Writes the name into a request for that node. */
extern void td_handle_put(StringInfo request, TdHandleName *name, int node);

/*
 * Closes the handles of that name with the next call to each node, or with the transaction.  It
 * neither waits nor raises an error, and the name may be used again for new handles.
 */
extern void td_handle_release(TdHandleName *name);

/* The rest is for handlers. */
typedef struct TdHandleKind
{
	const char *name;

	/*
	 * Ends the state in good order, under the handle's resource owner and snapshot; may be NULL.
	 * An abort does not call it, but releases the owner and deletes the context.
	 */
	void (*close)(void *state);
} TdHandleKind;

typedef struct TdHandle
{
	MemoryContext context; /* lasts as long as the handle; the handler switches to it */
	Snapshot snapshot;	   /* the active snapshot of the call that opened it, registered */
	void *state;		   /* the handler's */
} TdHandle;

/*
 * Both read a name from the request and enter its handle: until the call ends, the handle's
 * resource owner is current and its snapshot active.  If the call fails, the handle is gone.
 * td_handle_resume() raises an error unless there is such a handle of that kind.
 */
extern TdHandle *td_handle_open(StringInfo request, const TdHandleKind *kind);
extern TdHandle *td_handle_resume(StringInfo request, const TdHandleKind *kind);

/* Closes the entered handle before the PE asks for it, as at the end of a scan. */
extern void td_handle_close(TdHandle *handle);

#endif
