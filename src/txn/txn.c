/*
 * Sets up transactions across nodes.  Core runs callbacks in the reverse order of registration.
 */
#include "postgres.h"

#include "src/txn/branch.h"
#include "src/txn/commit.h"
#include "src/txn/deadlock.h"
#include "src/txn/envelope.h"
#include "src/txn/history.h"
#include "src/txn/launcher.h"
#include "src/txn/participant.h"
#include "src/txn/serial.h"
#include "src/txn/settings.h"
#include "src/txn/stall.h"
#include "src/txn/txn.h"
#include "src/txn/waits.h"

void
td_txn_init(void)
{
	td_stall_init();
	td_shipped_init();
	td_waits_init();

	/* A node's part. */
	td_history_init();
	td_branch_init();
	td_twin_init();
	td_handle_init();

	/* The PE's part. */
	td_serial_init();
	td_remote_init();
	td_commit_init();
	td_deadlock_init();
	td_launcher_init();
}
