/*
 * Teradata's numbers for the errors that PostgreSQL raises while it runs a translation.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "src/base/errors.h"
#include "src/dialect/dialect.h"

static const struct
{
	int sqlstate;
	int number;
} numbers[] = {
	{ERRCODE_INVALID_ARGUMENT_FOR_POWER_FUNCTION, 2604},
	{ERRCODE_INVALID_ARGUMENT_FOR_LOG, 2607},
	{ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, 2616},
	{ERRCODE_DIVISION_BY_ZERO, 2618},
	{ERRCODE_INVALID_TEXT_REPRESENTATION, 2620},
	{ERRCODE_T_R_DEADLOCK_DETECTED, 2631},
	{ERRCODE_DISK_FULL, 2644},
	{ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, 2646},
	{ERRCODE_SUBSTRING_ERROR, 2663},
	{ERRCODE_INVALID_DATETIME_FORMAT, 2665},
	{ERRCODE_DATETIME_FIELD_OVERFLOW, 2665},
	{ERRCODE_FOREIGN_KEY_VIOLATION, 2700},
	{ERRCODE_UNIQUE_VIOLATION, 2803},
	{ERRCODE_QUERY_CANCELED, 3110},
	{ERRCODE_GROUPING_ERROR, 3504},
	{ERRCODE_INSUFFICIENT_PRIVILEGE, 3523},
	{ERRCODE_WITH_CHECK_OPTION_VIOLATION, 3564},
	{ERRCODE_NOT_NULL_VIOLATION, 3604},
	{ERRCODE_CARDINALITY_VIOLATION, 3669},
	{ERRCODE_SYNTAX_ERROR, 3706},
	{ERRCODE_UNDEFINED_SCHEMA, 3802},
	{ERRCODE_DUPLICATE_TABLE, 3803},
	{ERRCODE_UNDEFINED_TABLE, 3807},
	{ERRCODE_AMBIGUOUS_COLUMN, 3809},
	{ERRCODE_STRING_DATA_RIGHT_TRUNCATION, 3996},
	{ERRCODE_CHECK_VIOLATION, 5317},
	{ERRCODE_WINDOWING_ERROR, 5479},
	{ERRCODE_UNDEFINED_FUNCTION, 5589},
	{ERRCODE_DUPLICATE_SCHEMA, 5612},
	{ERRCODE_UNDEFINED_COLUMN, 5628},
	{ERRCODE_CHARACTER_NOT_IN_REPERTOIRE, 6706},
	{ERRCODE_UNTRANSLATABLE_CHARACTER, 6706},
	{ERRCODE_LOCK_NOT_AVAILABLE, 7423},
	{ERRCODE_INTERVAL_FIELD_OVERFLOW, 7453},
};

int
td_dialect_error_number(int sqlstate)
{
	for (size_t i = 0; i < lengthof(numbers); i++)
		if (numbers[i].sqlstate == sqlstate)
			return numbers[i].number;
	return 0;
}

static bool
raised_by(const ErrorData *error, const char *prefix)
{
	return error->funcname != NULL && strncmp(error->funcname, prefix, strlen(prefix)) == 0;
}

void
td_dialect_number_errors(void *unused)
{
	static const char prefix[] = "Teradata error ";
	int number = td_dialect_error_number(geterrcode());

	if (number == 0)
		return;

	/* Only a copy shows the error's detail, and it cannot be made in the error's own context. */
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	ErrorData *error = CopyErrorData();

	MemoryContextSwitchTo(previous);
	if (error->sqlerrcode == ERRCODE_CARDINALITY_VIOLATION &&
		(raised_by(error, "ExecMerge") || strcmp(error->message, TD_CHANGED_TWICE) == 0))
	{
		number = 7547;
		errmsg("target row is updated by more than one source row");
	}
	else if (error->sqlerrcode == ERRCODE_GROUPING_ERROR && raised_by(error, "check_agg_arguments"))
		number = 3568;
	else if (error->sqlerrcode == ERRCODE_GROUPING_ERROR && raised_by(error, "check_agglevels"))
		number = 3569;
	if (error->elevel >= ERROR && error->detail == NULL)
		td_errnumber(number);
	else if (error->elevel >= ERROR && strncmp(error->detail, prefix, strlen(prefix)) != 0)
		td_errnumber_detail(number, "%s", error->detail);
	FreeErrorData(error);
}
