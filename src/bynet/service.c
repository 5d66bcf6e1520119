/*
 * tdext.node_call(): checks who calls, and finds the service.
 */
#include "postgres.h"

#include "catalog/pg_authid_d.h"
#include "fmgr.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "varatt.h"

#include "src/catalog/member.h"
#include "src/bynet/hello.h"
#include "src/bynet/service.h"

#define NODE_ROLE "tdext_node"
#define MAX_SERVICES 128

PG_FUNCTION_INFO_V1(td_sql_node_call);

static struct
{
	const char *name;
	TdServiceHandler handler;
} services[MAX_SERVICES];
static int nservices;

void
td_service_register(const char *name, TdServiceHandler handler)
{
	if (nservices == MAX_SERVICES)
		elog(ERROR, "too many services");
	services[nservices].name = name;
	services[nservices++].handler = handler;
}

void
td_service_put_string(StringInfo message, const char *string)
{
	appendBinaryStringInfo(message, string, (int) strlen(string) + 1);
}

const char *
td_service_get_string(StringInfo message)
{
	const char *start = message->data + message->cursor;

	return pq_getmsgbytes(message, (int) strnlen(start, message->len - message->cursor) + 1);
}

int
td_service_get_node(StringInfo message)
{
	int node = pq_getmsgbyte(message);

	if (node < 1 || node > TD_MAX_NODES)
		ereport(ERROR,
				(errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("invalid node number %d", node)));
	return node;
}

void
td_service_request(StringInfo request, const char *name)
{
	td_service_put_string(request, name);
}

static void
refuse_unknown_service(void)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < nservices; i++)
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "", services[i].name);
	ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("a request names no known service"),
					errdetail("This node serves %s.", names.data)));
}

void
td_service_run(StringInfo request, StringInfo reply)
{
	const char *name = td_service_get_string(request);

	check_stack_depth();
	if (td_service_node() == 0 && strcmp(name, TD_HELLO_SERVICE) != 0)
		ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
						errmsg("this connection is not a link of a cluster")));
	for (int i = 0; i < nservices; i++)
		if (strcmp(services[i].name, name) == 0)
		{
			services[i].handler(request, reply);
			return;
		}
	refuse_unknown_service();
}

/* A user's code that a service runs is in a restricted operation, or under another user id. */
static void
check_caller(void)
{
	Oid caller = GetUserId();

	if (caller == GetSessionUserId() && !InSecurityRestrictedOperation() &&
		!InLocalUserIdChange() &&
		(superuser_arg(caller) || is_member_of_role(caller, get_role_oid(NODE_ROLE, true))))
		return;
	ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("only role \"%s\" may call a node", NODE_ROLE)));
}

Datum
td_sql_node_call(PG_FUNCTION_ARGS)
{
	bytea *bytes = PG_GETARG_BYTEA_P(0);
	StringInfoData request = {VARDATA(bytes), (int) VARSIZE(bytes) - VARHDRSZ};
	StringInfoData reply;
	Oid caller;
	int security;

	check_caller();
	td_hello_check_link();
	GetUserIdAndSecContext(&caller, &security);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security | SECURITY_LOCAL_USERID_CHANGE);
	pq_begintypsend(&reply);
	td_service_run(&request, &reply);
	pq_getmsgend(&request);
	SetUserIdAndSecContext(caller, security);
	PG_RETURN_BYTEA_P(pq_endtypsend(&reply));
}
