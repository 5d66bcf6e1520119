/*
 * The range check of the domain tdext.byteint.
 */
#include "postgres.h"

#include "fmgr.h"

#include "src/base/errors.h"

PG_FUNCTION_INFO_V1(td_byteint_fits);

Datum
td_byteint_fits(PG_FUNCTION_ARGS)
{
	int16 value = PG_GETARG_INT16(0);

	if (value < PG_INT8_MIN || value > PG_INT8_MAX)
		ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE), errmsg("byteint out of range"),
						td_errnumber(2616)));
	PG_RETURN_BOOL(true);
}
