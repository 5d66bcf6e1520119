/*
 * Version differences in finding a setting, and in the names of temporary files.
 */
#ifndef TD_COMPAT_TXN_H
#define TD_COMPAT_TXN_H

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

#endif
