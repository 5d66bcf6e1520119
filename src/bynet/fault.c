/*
 * Errors of nodes and links, kept until somebody waits for them.
 */
#include "postgres.h"

#include "src/bynet/link_state.h"

static const struct
{
	int code;
	size_t offset;
} fields[] = {
	{PG_DIAG_MESSAGE_PRIMARY, offsetof(ErrorData, message)},
	{PG_DIAG_MESSAGE_DETAIL, offsetof(ErrorData, detail)},
	{PG_DIAG_MESSAGE_HINT, offsetof(ErrorData, hint)},
	{PG_DIAG_CONTEXT, offsetof(ErrorData, context)},
	{PG_DIAG_SCHEMA_NAME, offsetof(ErrorData, schema_name)},
	{PG_DIAG_TABLE_NAME, offsetof(ErrorData, table_name)},
	{PG_DIAG_COLUMN_NAME, offsetof(ErrorData, column_name)},
	{PG_DIAG_DATATYPE_NAME, offsetof(ErrorData, datatype_name)},
	{PG_DIAG_CONSTRAINT_NAME, offsetof(ErrorData, constraint_name)},
};

#define FIELD(error, i) (*(char **) ((char *) (error) + fields[i].offset))

ErrorData *
td_fault_copy(const ErrorData *error, MemoryContext context)
{
	ErrorData *copy = MemoryContextAllocZero(context, sizeof(ErrorData));

	copy->elevel = ERROR;
	copy->sqlerrcode = error->sqlerrcode;
	copy->filename = __FILE__;
	copy->funcname = __func__;
	for (int i = 0; i < lengthof(fields); i++)
		if (FIELD(error, i) != NULL)
			FIELD(copy, i) = MemoryContextStrdup(context, FIELD(error, i));
	return copy;
}

ErrorData *
td_fault_make(const TdLink *link, const char *problem, const char *detail)
{
	ErrorData error = {.sqlerrcode = ERRCODE_CONNECTION_FAILURE,
					   .message = psprintf("node \"%s\" %s", link->peer->member.name, problem),
					   .detail = detail ? pchomp(detail) : NULL};

	return td_fault_copy(&error, td_link_context);
}

/* Is it about the node itself, so that whoever reads it must know which? */
static bool
blames_node(int code)
{
	int category = ERRCODE_TO_CATEGORY(code);

	return category == ERRCODE_CONNECTION_EXCEPTION || category == ERRCODE_SYSTEM_ERROR ||
		   category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_INTERNAL_ERROR;
}

ErrorData *
td_fault_from_result(const TdLink *link, const PGresult *result)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
	ErrorData error = {0};

	if (state == NULL || strlen(state) != 5 || severity == NULL || strcmp(severity, "ERROR") != 0)
		return td_fault_make(link, "closed the connection", PQresultErrorMessage(result));
	error.sqlerrcode = MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4]);
	for (int i = 0; i < lengthof(fields); i++)
		FIELD(&error, i) = PQresultErrorField(result, fields[i].code);
	if (blames_node(error.sqlerrcode))
		error.context = psprintf("%s%son node \"%s\"", error.context ? error.context : "",
								 error.context ? "\n" : "", link->peer->member.name);
	return td_fault_copy(&error, td_link_context);
}

void
td_fault_clear(ErrorData **error)
{
	if (*error != NULL)
		FreeErrorData(*error);
	*error = NULL;
}

void
td_fault_raise(ErrorData **error)
{
	ErrorData *copy = td_fault_copy(*error, CurrentMemoryContext);

	td_fault_clear(error);
	ThrowErrorData(copy);
	pg_unreachable();
}
