/*
 * The handshake: versions, encoding, collation, and the identity of cluster and node.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "access/xact.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "src/compat/bynet.h"
#include "src/bynet/admission.h"
#include "src/bynet/hello.h"
#include "src/bynet/link.h"
#include "src/bynet/reign.h"
#include "src/bynet/service.h"

/* What a link's session must have, whatever the node's own configuration says. */
static const char *const link_settings[][2] = {
	{"search_path", "pg_catalog"},
	{"statement_timeout", "0"},
	{"lock_timeout", "0"},
	{"transaction_timeout", "0"},
	{"idle_session_timeout", "0"},
	{"idle_in_transaction_session_timeout", "0"},
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_read_only", "off"},
	{"client_min_messages", "error"},
	{"jit", "off"},

	/* Requests hold users' values, and the passwords of peers. */
	{"log_parameter_max_length", "0"},
	{"log_parameter_max_length_on_error", "0"},

	/* Work and locks must not outlive a PE that is gone. */
	{"client_connection_check_interval", "1s"},
	{"tcp_keepalives_idle", "5"},
	{"tcp_keepalives_interval", "2"},
	{"tcp_keepalives_count", "5"},
};

static int serving_as;
static uint64 served_cluster;

int
td_service_node(void)
{
	return serving_as;
}

void
td_hello_check_link(void)
{
	if (serving_as != 0 && (td_member_membership().cluster != served_cluster ||
							td_member_membership().node != serving_as))
		ereport(FATAL, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the database is no longer node %d of this cluster", serving_as)));
}

static const char *
database_text(HeapTuple database, AttrNumber column)
{
	bool isnull;
	Datum value = SysCacheGetAttr(DATABASEOID, database, column, &isnull);

	return isnull ? "-" : TextDatumGetCString(value);
}

/* All that decides how values are laid out, hashed and sorted. */
static char *
describe_database(void)
{
	HeapTuple database = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
	const uint16 probe = 1;
	char *description = psprintf(
		"PostgreSQL %d, %d-bit %s-endian, encoding %s, collation %s, ctype %s, locale %s, version %s",
		TD_SERVER_MAJOR, SIZEOF_VOID_P * 8, *(const uint8 *) &probe ? "little" : "big",
		GetDatabaseEncodingName(), database_text(database, Anum_pg_database_datcollate),
		database_text(database, Anum_pg_database_datctype),
		database_text(database, TD_ANUM_DATABASE_LOCALE),
		database_text(database, Anum_pg_database_datcollversion));

	ReleaseSysCache(database);
	return description;
}

StringInfo
td_hello_request(int node, TdHelloPurpose purpose)
{
	static char *description;
	static uint64 cluster;
	StringInfo request = makeStringInfo();
	TdReign reign = serving_as ? (TdReign){0} : td_reign_own(); /* a peer has none */
	ListCell *cell;

	if (IsTransactionState())
		cluster = serving_as ? td_member_membership().cluster : td_member_cluster_id();
	if (description == NULL)
		description = MemoryContextStrdup(TopMemoryContext, describe_database());
	td_service_request(request, TD_HELLO_SERVICE);
	pq_sendint32(request, TD_WIRE_VERSION);
	td_service_put_string(request, description);
	pq_sendint64(request, cluster);
	pq_sendbyte(request, node);
	pq_sendint64(request, reign.system);
	pq_sendint32(request, reign.timeline);
	pq_sendint32(request, td_link_timeout_ms);
	pq_sendbyte(request, purpose);
	if (purpose == TD_HELLO_JOIN)
		foreach(cell, td_member_list())
			pq_sendbyte(request, ((TdMember *) lfirst(cell))->id);
	return request;
}

void
td_hello_take_reply(int node, const char *reply, int length)
{
	uint32 connections;

	if (length != sizeof(connections))
		return;
	memcpy(&connections, reply, sizeof(connections));
	td_admission_note_capacity(node, (int) pg_ntoh32(connections));
}

static void
refuse(const char *reason, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("%s", reason),
					hint ? errhint("%s", hint) : 0));
}

/* The rest of the request lists the ids that the cluster has given out. */
static void
join(StringInfo request, TdMembership asked)
{
	TdMembership now = td_member_membership();

	if (asked.cluster == td_member_cluster_id() || td_member_list() != NIL)
		refuse("The database is a PE.", NULL);
	if (now.cluster != 0 && now.cluster != asked.cluster)
		refuse("The database is a node of another cluster.", "Use a new database.");
	while (request->cursor < request->len)
		if (td_service_get_node(request) == now.node && now.node != asked.node)
			refuse("The database is a node of this cluster already.", NULL);
	if (max_prepared_xacts == 0)
		refuse("Prepared transactions are disabled.",
			   "Set max_prepared_transactions on the node, and restart it.");
	td_member_set_membership(asked);
}

static void
set(const char *name, const char *value)
{
	if (GetConfigOption(name, true, false) != NULL)
		SetConfigOption(name, value, PGC_SUSET, PGC_S_SESSION);
}

static void
serve_hello(StringInfo request, StringInfo reply)
{
	uint32 version = pq_getmsgint(request, 4);

	if (version != TD_WIRE_VERSION)
		refuse(psprintf("It speaks version %d of the protocol, not %u.", TD_WIRE_VERSION, version),
			   "Install the same release of tdext on every instance.");

	const char *theirs = td_service_get_string(request);
	const char *ours = describe_database();
	TdMembership asked;

	if (strcmp(theirs, ours) != 0)
		refuse(psprintf("It has %s; the PE has %s.", ours, theirs), NULL);
	asked.cluster = pq_getmsgint64(request);
	asked.node = td_service_get_node(request);
	asked.reign.system = pq_getmsgint64(request);
	asked.reign.timeline = pq_getmsgint(request, 4);
	set("tdext.node_timeout", psprintf("%u", pq_getmsgint(request, 4)));

	TdHelloPurpose purpose = pq_getmsgbyte(request);

	if (purpose == TD_HELLO_JOIN)
		join(request, asked);
	if (td_member_membership().cluster != asked.cluster ||
		td_member_membership().node != asked.node)
		refuse("The database is not that node of this cluster.", NULL);
	if (asked.reign.timeline != 0)
		td_reign_admit(asked.reign);
	for (int i = 0; i < lengthof(link_settings); i++)
		set(link_settings[i][0], link_settings[i][1]);
	serving_as = purpose == TD_HELLO_SERVE ? asked.node : 0;
	served_cluster = asked.cluster;
	pq_sendint32(reply, MaxConnections);
}

void
td_hello_init(void)
{
	td_service_register(TD_HELLO_SERVICE, serve_hello);
}
