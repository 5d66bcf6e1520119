-- Teradata's functions of dates, times and intervals, and its system calendar.

CREATE FUNCTION tdext.date_to_integer(date) RETURNS integer
    AS 'MODULE_PATHNAME', 'td_date_to_integer' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.integer_to_date(integer) RETURNS date
    AS 'MODULE_PATHNAME', 'td_date_of_integer' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION tdext.add_months(date, months integer) RETURNS date
    AS 'MODULE_PATHNAME', 'td_date_add_months' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.add_months(moment timestamp, months integer) RETURNS timestamp
    IMMUTABLE STRICT PARALLEL SAFE RETURN moment + make_interval(months => months);
CREATE FUNCTION tdext.add_months(moment timestamptz, months integer) RETURNS timestamptz
    STABLE STRICT PARALLEL SAFE RETURN moment + make_interval(months => months);
CREATE FUNCTION tdext.oadd_months(date, months integer) RETURNS date
    AS 'MODULE_PATHNAME', 'td_date_oadd_months' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- Adding an interval of months fails where the day does not exist.
CREATE FUNCTION tdext.add_interval(date, interval) RETURNS date
    AS 'MODULE_PATHNAME', 'td_date_add_interval' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.add_interval(timestamp, interval) RETURNS timestamp
    IMMUTABLE STRICT PARALLEL SAFE RETURN tdext.add_interval($1::date, $2) + $1::time;
CREATE FUNCTION tdext.add_interval(timestamptz, interval) RETURNS timestamptz
    STABLE STRICT PARALLEL SAFE RETURN tdext.add_interval($1::timestamp, $2)::timestamptz;

-- Fields are numbered from YEAR (0) to SECOND (5).
CREATE FUNCTION tdext.parse_interval(text, first integer, last integer) RETURNS interval
    AS 'MODULE_PATHNAME', 'td_interval_parse' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.fit_interval(interval, first integer, last integer, digits integer, scale integer)
    RETURNS interval
    AS 'MODULE_PATHNAME', 'td_interval_fit' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.format_interval(interval, first integer, last integer, digits integer,
                                      scale integer) RETURNS text
    AS 'MODULE_PATHNAME', 'td_interval_format' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.interval_units(interval, field integer) RETURNS numeric
    AS 'MODULE_PATHNAME', 'td_interval_units' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.interval_days(interval) RETURNS integer
    IMMUTABLE STRICT PARALLEL SAFE RETURN tdext.interval_units($1, 2)::integer;
CREATE FUNCTION tdext.difference(timestamp, timestamp, last integer) RETURNS interval
    AS 'MODULE_PATHNAME', 'td_interval_difference' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- Fewer digits of seconds cut, where PostgreSQL would round into the next second or day.
CREATE FUNCTION tdext.cut_seconds(moment timestamp, scale integer) RETURNS timestamp
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN date_bin(interval '1 second' / 10 ^ scale, moment, timestamp '2000-01-01');
CREATE FUNCTION tdext.cut_seconds(moment timestamptz, scale integer) RETURNS timestamptz
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN date_bin(interval '1 second' / 10 ^ scale, moment, timestamptz '2000-01-01 00:00+00');
CREATE FUNCTION tdext.cut_seconds(moment time, scale integer) RETURNS time
    IMMUTABLE STRICT PARALLEL SAFE RETURN tdext.cut_seconds(date '2000-01-01' + moment, scale)::time;
CREATE FUNCTION tdext.cut_seconds(moment timetz, scale integer) RETURNS timetz
    IMMUTABLE STRICT PARALLEL SAFE RETURN moment - (moment::time - tdext.cut_seconds(moment::time, scale));

CREATE FUNCTION tdext.time_zone(text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_date_time_zone' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.time_zone(interval) RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE RETURN tdext.time_zone(btrim(tdext.format_interval($1, 3, 4, 2, 0)));

-- The calendar is 't' (Teradata), 'i' (ISO) or 'c' (COMPATIBLE).
CREATE FUNCTION tdext.calendar_number(date, field text, calendar "char") RETURNS integer
    AS 'MODULE_PATHNAME', 'td_calendar_number' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.calendar_day(date, field text, calendar "char") RETURNS date
    AS 'MODULE_PATHNAME', 'td_calendar_day' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION tdext.next_day(day date, weekday text) RETURNS date
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN tdext.calendar_day(day + 7, coalesce(
        '{"sun": "sunday", "mon": "monday", "tue": "tuesday", "wed": "wednesday",
          "thu": "thursday", "fri": "friday", "sat": "saturday"}'::jsonb ->> lower(left(weekday, 3)),
        weekday), 't');

CREATE FUNCTION tdext.months_between(a timestamp, b timestamp) RETURNS numeric
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN tdext.interval_units(tdext.difference(a, b, 1), 1)
        + CASE WHEN extract(day FROM a) = extract(day FROM b)
                    OR (extract(day FROM a::date + 1) = 1 AND extract(day FROM b::date + 1) = 1) THEN 0
               ELSE tdext.number_divide(extract(epoch FROM (a - date_trunc('month', a))
                                                           - (b - date_trunc('month', b))), 31 * 86400) END;

-- TRUNC and ROUND of a date, by Oracle's names of the units.
CREATE FUNCTION tdext.trunc_date(moment timestamp, unit text) RETURNS date
    IMMUTABLE PARALLEL SAFE
    RETURN CASE
        WHEN upper(unit) IN ('DD', 'DDD', 'J', 'HH', 'HH12', 'HH24', 'MI') THEN moment::date
        WHEN upper(unit) IN ('MM', 'MON', 'MONTH', 'RM') THEN tdext.calendar_day(moment::date, 'month_begin', 't')
        WHEN upper(unit) = 'Q' THEN tdext.calendar_day(moment::date, 'quarter_begin', 't')
        WHEN upper(unit) IN ('Y', 'YY', 'YYY', 'YYYY', 'SYYYY', 'YEAR', 'SYEAR')
            THEN tdext.calendar_day(moment::date, 'year_begin', 't')
        WHEN upper(unit) IN ('I', 'IY', 'IYY', 'IYYY') THEN tdext.calendar_day(moment::date, 'year_begin', 'i')
        WHEN upper(unit) IN ('D', 'DY', 'DAY') THEN tdext.calendar_day(moment::date, 'week_begin', 't')
        WHEN upper(unit) = 'IW' THEN tdext.calendar_day(moment::date, 'week_begin', 'i')
        WHEN upper(unit) = 'WW' THEN tdext.calendar_day(moment::date, 'week_begin', 'c')
        WHEN upper(unit) = 'W' THEN moment::date - (extract(day FROM moment)::integer - 1) % 7
        WHEN upper(unit) IN ('CC', 'SCC') THEN date_trunc('century', moment)::date
        ELSE date_trunc(unit, moment)::date END;
CREATE FUNCTION tdext.round_date(moment timestamp, unit text) RETURNS date
    IMMUTABLE PARALLEL SAFE
    RETURN tdext.trunc_date(CASE
        WHEN upper(unit) IN ('DD', 'DDD', 'J') THEN moment + interval '12 hours'
        WHEN upper(unit) IN ('MM', 'MON', 'MONTH', 'RM') THEN moment - interval '15 days' + interval '1 month'
        WHEN upper(unit) = 'Q' THEN moment - interval '15 days' + interval '2 months'
        WHEN upper(unit) IN ('D', 'DY', 'DAY', 'IW', 'WW', 'W') THEN moment + interval '3 days 12 hours'
        WHEN upper(unit) IN ('CC', 'SCC') THEN moment + interval '50 years'
        WHEN upper(unit) IN ('HH', 'HH12', 'HH24', 'MI') THEN moment
        ELSE moment + interval '6 months' END, unit);

-- The pictures of TO_CHAR and TO_DATE are Oracle's, and nearly PostgreSQL's.
CREATE FUNCTION tdext.oracle_picture(picture text) RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN regexp_replace(regexp_replace(regexp_replace(regexp_replace(picture,
        'X(?=FF)', '.', 'gi'), 'FF(?![1-6])[7-9]?', 'US', 'gi'), 'RR', 'YY', 'gi'), 'TZR', 'TZH:TZM', 'gi');
CREATE FUNCTION tdext.to_timestamp(string text, picture text) RETURNS timestamp
    STABLE STRICT PARALLEL SAFE SET TimeZone = 'UTC'
    RETURN pg_catalog.to_timestamp(string, tdext.oracle_picture(picture))::timestamp;

CREATE FUNCTION tdext.to_timestamp(seconds double precision) RETURNS timestamp
    IMMUTABLE STRICT PARALLEL SAFE RETURN timezone('UTC', pg_catalog.to_timestamp(seconds));

CREATE SCHEMA sys_calendar;
COMMENT ON SCHEMA sys_calendar IS 'Teradata''s system calendar';

CREATE VIEW sys_calendar.calendar AS
SELECT calendar_date,
       tdext.calendar_number(calendar_date, 'day_of_week', 't') AS day_of_week,
       tdext.calendar_number(calendar_date, 'day_of_month', 't') AS day_of_month,
       tdext.calendar_number(calendar_date, 'day_of_year', 't') AS day_of_year,
       day_of_calendar,
       tdext.calendar_number(calendar_date, 'weekday_of_month', 't') AS weekday_of_month,
       tdext.calendar_number(calendar_date, 'week_of_month', 't') AS week_of_month,
       tdext.calendar_number(calendar_date, 'week_of_year', 't') AS week_of_year,
       tdext.calendar_number(calendar_date, 'week_of_calendar', 't') AS week_of_calendar,
       tdext.calendar_number(calendar_date, 'month_of_quarter', 't') AS month_of_quarter,
       tdext.calendar_number(calendar_date, 'month_of_year', 't') AS month_of_year,
       tdext.calendar_number(calendar_date, 'month_of_calendar', 't') AS month_of_calendar,
       tdext.calendar_number(calendar_date, 'quarter_of_year', 't') AS quarter_of_year,
       tdext.calendar_number(calendar_date, 'quarter_of_calendar', 't') AS quarter_of_calendar,
       tdext.calendar_number(calendar_date, 'year_of_calendar', 't') AS year_of_calendar
FROM (SELECT date '1899-12-31' + day_of_calendar AS calendar_date, day_of_calendar
      FROM generate_series(1, date '2100-12-31' - date '1899-12-31') AS day_of_calendar) AS days;
COMMENT ON VIEW sys_calendar.calendar IS 'one row per day from 1900 to 2100';

CREATE VIEW sys_calendar.caldates AS SELECT calendar_date AS cdate FROM sys_calendar.calendar;

-- Every day is a business day, as in a calendar that has no pattern and no exceptions.
CREATE VIEW sys_calendar.businesscalendar AS
SELECT *, 1 AS isbusinessday,
       weekbegin AS businessweekbegin, weekend AS businessweekend,
       monthbegin AS businessmonthbegin, monthend AS businessmonthend,
       quarterbegin AS businessquarterbegin, quarterend AS businessquarterend,
       yearbegin AS businessyearbegin, yearend AS businessyearend
FROM (SELECT *,
             tdext.calendar_number(calendar_date, 'week_of_quarter', 't') AS week_of_quarter,
             tdext.calendar_day(calendar_date, 'week_begin', 't') AS weekbegin,
             tdext.calendar_day(calendar_date, 'week_end', 't') AS weekend,
             tdext.calendar_day(calendar_date, 'month_begin', 't') AS monthbegin,
             tdext.calendar_day(calendar_date, 'month_end', 't') AS monthend,
             tdext.calendar_day(calendar_date, 'quarter_begin', 't') AS quarterbegin,
             tdext.calendar_day(calendar_date, 'quarter_end', 't') AS quarterend,
             tdext.calendar_day(calendar_date, 'year_begin', 't') AS yearbegin,
             tdext.calendar_day(calendar_date, 'year_end', 't') AS yearend
      FROM sys_calendar.calendar) AS days;

GRANT USAGE ON SCHEMA sys_calendar TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA sys_calendar TO PUBLIC;
