/*
 * Teradata's FORMAT pictures, from values to text and back.
 */
#ifndef TD_TYPES_FORMAT_H
#define TD_TYPES_FORMAT_H

/* A date, a time of day, or both. */
typedef struct TdDatetime
{
	int year;
	int month;
	int day;
	int hour;
	int minute;
	int second;
	int microsecond;
	bool has_zone;
	int zone; /* seconds east of UTC */
} TdDatetime;

extern bool td_format_is_number_picture(const char *picture);
extern bool td_format_is_datetime_picture(const char *picture);

/* The most characters that a picture gives.  These raise error 3530 for an invalid one. */
extern int td_format_number_width(const char *picture);
extern int td_format_datetime_width(const char *picture);
extern char *td_format_datetime(const TdDatetime *value, const char *picture);

/*
 * A number as PostgreSQL reads it, from text that may have blanks, a currency sign, commas and a
 * trailing sign; blank text is 0.  NULL if it is no number.
 */
extern char *td_format_read_number(const char *text);

/* Reads by the picture, if any, and failing that perhaps in ISO form; false if neither fits. */
extern bool td_format_read_datetime(const char *text, const char *picture, bool iso_too,
									bool has_date, TdDatetime *value);

/* Teradata's number for text that is no valid date, time or timestamp. */
static inline int
td_format_error_number(bool has_date, bool has_clock)
{
	return !has_clock ? 2665 : has_date ? 6760 : 6758;
}

extern _Noreturn void td_format_invalid_picture(const char *picture);

#endif
