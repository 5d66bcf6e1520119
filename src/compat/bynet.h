/*
 * Version differences in wait sets and database locales.
 */
#ifndef TD_COMPAT_BYNET_H
#define TD_COMPAT_BYNET_H

#include "catalog/pg_database.h"
#include "storage/latch.h"
#include "utils/memutils.h"

/* The set lasts until it is freed. */
#if PG_VERSION_NUM >= 170000
#define td_compat_wait_set(events) CreateWaitEventSet(NULL, events)
#define TD_ANUM_DATABASE_LOCALE Anum_pg_database_datlocale
#else
#define td_compat_wait_set(events) CreateWaitEventSet(TopMemoryContext, events)
#define TD_ANUM_DATABASE_LOCALE Anum_pg_database_daticulocale
#endif

#define TD_SERVER_MAJOR (PG_VERSION_NUM / 10000)

#endif
