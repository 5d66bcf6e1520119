/*
 * The SQLCODE and SQLSTATE that a procedure's handlers see for an error.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

#include "src/dialect/dialect.h"
#include "src/dialect/proc/conditions.h"

#define DETAIL_PREFIX "Teradata error "

/* SIGNAL keeps the SQLSTATE that it was given. */
#define SIGNAL_NUMBER 7603

/* What stands for an error that Teradata has no number for: "internal error". */
#define UNKNOWN_NUMBER 3610

static const struct
{
	int number;
	const char *sqlstate;
} sqlstates[] = {
	{2616, "22003"}, {2617, "22003"}, {2618, "22012"}, {2620, "22021"}, {2621, "22021"},
	{2631, "40001"}, {2665, "22007"}, {2666, "22007"}, {2801, "23505"}, {2802, "23505"},
	{2803, "23505"}, {3504, "53003"}, {3523, "42502"}, {3524, "42502"}, {3534, "52010"},
	{3535, "22021"}, {3604, "23502"}, {3669, "21000"}, {3706, "42000"}, {3707, "42000"},
	{3802, "42000"}, {3803, "52010"}, {3804, "52010"}, {3805, "52010"}, {3807, "42000"},
	{3809, "52002"}, {3810, "52003"}, {3811, "23502"}, {3812, "42000"}, {3813, "42000"},
	{3824, "52004"}, {3996, "22001"}, {5317, "23000"}, {5628, "52003"}, {7601, "20000"},
	{7610, "24502"}, {7627, "21000"}, {7631, "24501"}, {7632, "02000"},
};

static int
number_in_detail(const char *detail)
{
	if (strncmp(detail, DETAIL_PREFIX, strlen(DETAIL_PREFIX)) != 0)
		return 0;
	return (int) (strtoul(detail + strlen(DETAIL_PREFIX), NULL, 10) % 10000);
}

int
td_condition_code(const char *state)
{
	return strlen(state) == 5 ? MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4]) : 0;
}

int
td_condition_teradata_number(int sqlstate, const char *detail)
{
	int number = detail ? number_in_detail(detail) : 0;

	if (number == 0)
		number = td_dialect_error_number(sqlstate);
	return number ? number : UNKNOWN_NUMBER;
}

PG_FUNCTION_INFO_V1(td_condition_number);

/* (PostgreSQL's SQLSTATE, detail) */
Datum
td_condition_number(PG_FUNCTION_ARGS)
{
	int sqlstate = td_condition_code(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	PG_RETURN_INT32(td_condition_teradata_number(sqlstate, text_to_cstring(PG_GETARG_TEXT_PP(1))));
}

PG_FUNCTION_INFO_V1(td_condition_state);

/* (PostgreSQL's SQLSTATE, Teradata's number).  A number without a class of its own is Tnnnn. */
Datum
td_condition_state(PG_FUNCTION_ARGS)
{
	int number = PG_GETARG_INT32(1);

	if (number == SIGNAL_NUMBER || number == UNKNOWN_NUMBER)
		PG_RETURN_DATUM(PG_GETARG_DATUM(0));
	for (size_t i = 0; i < lengthof(sqlstates); i++)
		if (sqlstates[i].number == number)
			PG_RETURN_TEXT_P(cstring_to_text(sqlstates[i].sqlstate));
	PG_RETURN_TEXT_P(cstring_to_text(psprintf("T%04d", number)));
}

PG_FUNCTION_INFO_V1(td_condition_detail);

/* (PostgreSQL's SQLSTATE, detail): the detail with which RESIGNAL raises an error again. */
Datum
td_condition_detail(PG_FUNCTION_ARGS)
{
	int number = td_dialect_error_number(td_condition_code(text_to_cstring(PG_GETARG_TEXT_PP(0))));
	const char *detail = text_to_cstring(PG_GETARG_TEXT_PP(1));

	if (number != 0 && number_in_detail(detail) == 0)
		detail = psprintf(DETAIL_PREFIX "%d.%s%s", number, detail[0] ? " " : "", detail);
	PG_RETURN_TEXT_P(cstring_to_text(detail));
}
