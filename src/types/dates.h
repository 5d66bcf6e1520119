/*
 * Teradata's dates: years 1 to 9999, and their integer form (year - 1900) * 10000 + mmdd.
 */
#ifndef TD_TYPES_DATES_H
#define TD_TYPES_DATES_H

#include "utils/date.h"

extern const char *const td_date_month_names[12];

extern bool td_date_is_valid(int year, int month, int day);
extern _Noreturn void td_date_out_of_range(void);

/* False if the integer is no date. */
extern bool td_date_from_integer(int32 integer, int *year, int *month, int *day);

/* These raise an error outside Teradata's range. */
extern void td_date_split(DateADT date, int *year, int *month, int *day);
extern DateADT td_date_make(int year, int month, int day);

extern int td_date_days_in_month(int year, int month);

/* PostgreSQL's name for a zone given as 'Europe Central', 'GMT+5', '-03:30' or hours east. */
extern const char *td_date_zone_name(const char *zone);

#endif
