/*
 * Teradata's intervals: a run of fields, of which the first has a stated number of digits.
 */
#ifndef TD_TYPES_INTERVALS_H
#define TD_TYPES_INTERVALS_H

#include "datatype/timestamp.h"

/* The precision of an interval that no declaration limits. */
#define TD_INTERVAL_MAX_DIGITS 12

/* The SQL functions take these as integers. */
typedef enum TdTimeField
{
	TD_FIELD_YEAR,
	TD_FIELD_MONTH,
	TD_FIELD_DAY,
	TD_FIELD_HOUR,
	TD_FIELD_MINUTE,
	TD_FIELD_SECOND
} TdTimeField;

/* Reads text such as '-3 04:05' as those fields; false if it does not fit them. */
extern bool td_interval_read(const char *text, TdTimeField first, TdTimeField last, Interval *span);

#endif
