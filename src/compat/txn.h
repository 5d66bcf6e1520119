/*
 * Version differences in finding a setting, and in the names of temporary files; and the one way to
 * set a transaction's clock.
 */
#ifndef TD_COMPAT_TXN_H
#define TD_COMPAT_TXN_H

#include "access/parallel.h"
#include "access/xact.h"
#include "common/file_utils.h"
#include "storage/fd.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"

/* The setting of exactly that name, which lasts as long as the process, or NULL. */
static inline struct config_generic *
td_compat_find_setting(const char *name)
{
#if PG_VERSION_NUM >= 160000
	return find_option(name, false, true, ERROR);
#else
	struct config_generic **settings = get_guc_variables();

	for (int i = 0; i < GetNumConfigOptions(); i++)
		if (strcmp(settings[i]->name, name) == 0)
			return settings[i];
	return NULL;
#endif
}

/* Sets what now() gives until the transaction ends.  Core offers that to parallel workers alone. */
static inline void
td_compat_set_transaction_start(TimestampTz start)
{
	int worker = ParallelWorkerNumber;

	ParallelWorkerNumber = 0;
	SetParallelStartTimestamps(start, GetCurrentStatementStartTimestamp());
	ParallelWorkerNumber = worker;
}

#endif
