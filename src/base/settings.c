/*
 * Settings that more than one layer reads.
 */
#include "postgres.h"

#include <sched.h>
#include <unistd.h>

#include "miscadmin.h"
#include "utils/guc.h"

#include "src/base/settings.h"

#define MAX_AMP_WORKERS 256

int td_settings_dialect = TD_DIALECT_POSTGRES;
bool td_settings_vectorize = true;
int td_settings_amp_workers = 0;
void (*td_settings_teradata_dialect_hook)(void) = NULL;

static int processor_count;

static const struct config_enum_entry dialects[] = {
	{"postgres", TD_DIALECT_POSTGRES, false},
	{"teradata", TD_DIALECT_TERADATA, false},
	{NULL, 0, false},
};

static void
assign_dialect(int dialect, void *extra)
{
	if (dialect == TD_DIALECT_TERADATA && td_settings_teradata_dialect_hook)
		td_settings_teradata_dialect_hook();
}

/* The processors that the server may run on, which a cpuset can make fewer than the machine's. */
static int
count_processors(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		return CPU_COUNT(&allowed);
	return (int) Max(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

void
td_settings_init(void)
{
	processor_count = count_processors();

	DefineCustomEnumVariable("tdext.dialect", "The SQL dialect in which the client writes.", NULL,
							 &td_settings_dialect, TD_DIALECT_POSTGRES, dialects, PGC_USERSET, 0,
							 NULL, assign_dialect, NULL);
	DefineCustomBoolVariable("tdext.vectorize", "Runs queries on tdext tables in batches.",
							 "Off runs PostgreSQL's executor over the same storage.",
							 &td_settings_vectorize, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL,
							 NULL);
	DefineCustomIntVariable("tdext.amp_workers",
							"The most processes that work on one query or load.",
							"The session's own process counts as one. 0 means one per processor.",
							&td_settings_amp_workers, 0, 0, MAX_AMP_WORKERS, PGC_USERSET,
							GUC_EXPLAIN, NULL, NULL, NULL);
}

int
td_settings_amp_count(void)
{
	int wanted = td_settings_amp_workers > 0 ? td_settings_amp_workers : processor_count;

	return Min(Min(wanted, MAX_AMP_WORKERS), max_parallel_workers + 1);
}
