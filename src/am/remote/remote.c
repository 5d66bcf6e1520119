/*
 * Installs the callbacks of shells.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "src/dispatch/index_check.h"
#include "src/am/remote/forward.h"

TableAmRoutine td_forward_local;

void
td_remote_install(TableAmRoutine *routine)
{
	td_forward_local = *routine;
	td_forward_scans(routine);
	td_forward_samples(routine);
	td_forward_fetches(routine);
	td_forward_indexes(routine);
	td_forward_inserts(routine);
	td_forward_changes(routine);
	td_forward_statements_init();
	td_forward_serve_init();
	td_rowservice_init();
	td_indexcheck_init();
}

MemoryContext
td_forward_enter(void)
{
	return MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "tdext row call", ALLOCSET_DEFAULT_SIZES));
}

void
td_forward_leave(MemoryContext caller)
{
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}
