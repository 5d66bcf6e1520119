/*
 * Noticing that a shipped setting has changed, and making it on a node.
 *
 * A message holds the version, and then either a zero byte or names and values up to an empty name.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/memutils.h"

#include "src/compat/txn.h"
#include "src/bynet/service.h"
#include "src/txn/remote.h"
#include "src/txn/settings.h"

#define MAX_SHIPPED 64

typedef struct Shipped
{
	const char *name;
	const struct config_generic *setting; /* on the PE, once it has been looked up */
	double number;						  /* on the PE, the value of any but a string */
	char *text;							  /* the value in the current version */
} Shipped;

static const char *const standard_names[] = {
	/* Values depend on these. */
	"DateStyle",
	"IntervalStyle",
	"TimeZone",
	"array_nulls",
	"bytea_output",
	"extra_float_digits",
	"lc_monetary",
	"lc_numeric",
	"lc_time",
	"timezone_abbreviations",
	"xmlbinary",
	"xmloption",

	/* Waits and resources on these. */
	"deadlock_timeout",
	"default_toast_compression",
	"hash_mem_multiplier",
	"lock_timeout",
	"maintenance_work_mem",
	"temp_file_limit",
	"work_mem",
	"tdext.amp_workers",
	"tdext.debug_pack_at_commit",
	"tdext.load_min_rows",
	"tdext.node_timeout",
	"tdext.query_memory",
	"tdext.vectorize",
	"tdext.worker_threshold",
};

static Shipped shipped[MAX_SHIPPED];
static int nshipped;

/* A backend is either a PE's or a node's. */
static uint32 version;
static bool applied;

static Shipped *
find_shipped(const char *name)
{
	for (int i = 0; i < nshipped; i++)
		if (strcmp(shipped[i].name, name) == 0)
			return &shipped[i];
	return NULL;
}

void
td_remote_ship_setting(const char *name)
{
	if (nshipped == MAX_SHIPPED)
		elog(ERROR, "too many shipped settings");
	if (find_shipped(name) == NULL)
		shipped[nshipped++].name = name;
}

static void
set_text(Shipped *entry, const char *text)
{
	char *copy = MemoryContextStrdup(TopMemoryContext, text);

	if (entry->text != NULL)
		pfree(entry->text);
	entry->text = copy;
}

static double
number_of(const struct config_generic *setting)
{
	switch (setting->vartype)
	{
		case PGC_BOOL:
			return *((const struct config_bool *) setting)->variable;
		case PGC_INT:
			return *((const struct config_int *) setting)->variable;
		case PGC_REAL:
			return *((const struct config_real *) setting)->variable;
		case PGC_ENUM:
			return *((const struct config_enum *) setting)->variable;
		default:
			return 0;
	}
}

/* This runs for every call, so it reads the variable instead of looking the name up. */
static bool
has_changed(const Shipped *entry)
{
	if (entry->text == NULL)
		return true;
	if (entry->setting->vartype != PGC_STRING)
		return entry->number != number_of(entry->setting);

	const char *text = *((const struct config_string *) entry->setting)->variable;

	return strcmp(entry->text, text ? text : "") != 0;
}

static void
refresh(Shipped *entry)
{
	if (entry->setting == NULL && (entry->setting = td_compat_find_setting(entry->name)) == NULL)
		elog(ERROR, "setting \"%s\" does not exist", entry->name);
	if (!has_changed(entry))
		return;

	const char *text = GetConfigOption(entry->name, false, false);

	set_text(entry, text ? text : "");
	entry->number = number_of(entry->setting);
	version = Max(version + 1, 1);
}

uint32
td_shipped_put(StringInfo message, uint32 known)
{
	for (int i = 0; i < nshipped; i++)
		refresh(&shipped[i]);
	pq_sendint32(message, version);
	for (int i = 0; known != version && i < nshipped; i++)
	{
		td_service_put_string(message, shipped[i].name);
		td_service_put_string(message, shipped[i].text);
	}
	td_service_put_string(message, "");
	return version;
}

static void
take_values(StringInfo message)
{
	uint32 wanted = pq_getmsgint(message, 4);
	bool any = false;

	for (const char *name; *(name = td_service_get_string(message)) != '\0'; any = true)
	{
		Shipped *entry = find_shipped(name);

		if (entry == NULL)
			ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
							errmsg("a call carries an unknown setting")));
		version = 0;
		applied = false;
		set_text(entry, td_service_get_string(message));
	}
	if (any)
		version = wanted;
	if (version != wanted)
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
						errmsg("the node has missed a change of the session's settings")));
}

void
td_shipped_apply(StringInfo message)
{
	take_values(message);
	for (int i = 0; !applied && i < nshipped; i++)
		if (shipped[i].text != NULL &&
			strcmp(shipped[i].text, GetConfigOption(shipped[i].name, false, false)) != 0)
			SetConfigOption(shipped[i].name, shipped[i].text, PGC_SUSET, PGC_S_SESSION);
	applied = true;
}

void
td_shipped_note_rollback(void)
{
	applied = false;
}

void
td_shipped_init(void)
{
	for (int i = 0; i < lengthof(standard_names); i++)
		td_remote_ship_setting(standard_names[i]);
}
