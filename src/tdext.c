/*
 * The entry point of the library: registers every module, lowest layer first.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "src/base/settings.h"
#include "src/types/types.h"
#include "src/catalog/catalog.h"
#include "src/wal/wal.h"
#include "src/store/store.h"
#include "src/exec/exec.h"
#include "src/dispatch/run_node.h"
#include "src/bynet/bynet.h"
#include "src/txn/txn.h"
#include "src/journal/capture.h"
#include "src/dispatch/fallback/fallback.h"
#include "src/dispatch/move/move.h"
#include "src/am/am.h"
#include "src/write/upkeep.h"
#include "src/planner/planner.h"
#include "src/planner/rowscan.h"
#include "src/dialect/dialect.h"
#include "src/commands/load.h"
#include "src/commands/ddl.h"
#include "src/commands/dictionary.h"
#include "src/commands/inspect.h"
#include "src/commands/journal.h"
#include "src/commands/membership.h"
#include "src/commands/move_job.h"
#include "src/session/session.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("tdext must be loaded through shared_preload_libraries"),
			 errhint(
				 "Add tdext to shared_preload_libraries in postgresql.conf and restart the server.")));

	td_settings_init();
	td_types_init();
	td_catalog_init();
	td_wal_init();
	td_store_init();
	td_exec_init();
	td_bynet_init();
	td_txn_init();
	td_runnode_init();
	td_capture_init();
	td_fallback_init();
	td_movecopy_init();
	td_am_init();
	td_upkeep_init();
	td_planner_init();
	td_rowscan_init();
	td_dialect_init();
	td_load_init();
	td_ddl_init();
	td_inspect_init();
	td_journal_commands_init();
	td_dictionary_init();
	td_membership_init();
	td_mover_init();
	td_session_init();

	MarkGUCPrefixReserved("tdext");
}
