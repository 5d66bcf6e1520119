-- PERIOD: a range that holds its beginning but not its end, and is never empty.

CREATE TYPE tdext.timerange AS RANGE (SUBTYPE = time, MULTIRANGE_TYPE_NAME = tdext.timemultirange);
CREATE TYPE tdext.timetzrange AS RANGE (SUBTYPE = timetz, MULTIRANGE_TYPE_NAME = tdext.timetzmultirange);

CREATE FUNCTION tdext.invalid_period(first text, next text) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE data_exception USING MESSAGE = format('period begins at %s, which is not before its end %s', first, next),
        DETAIL = 'Teradata error 9102.';
END $$;

DO $install$
DECLARE
    t record;
BEGIN
    FOR t IN SELECT * FROM (VALUES
        ('date', 'daterange'), ('timestamp', 'tsrange'), ('timestamptz', 'tstzrange'),
        ('time', 'tdext.timerange'), ('timetz', 'tdext.timetzrange')) AS types (bound, range)
    LOOP
        EXECUTE format($sql$
            CREATE FUNCTION tdext.period(first %1$s, next %1$s) RETURNS %2$s
                IMMUTABLE STRICT PARALLEL SAFE
                RETURN CASE WHEN first < next THEN %2$s(first, next)
                            WHEN tdext.invalid_period(first::text, next::text) THEN NULL END;
            CREATE FUNCTION tdext.period_before(a %2$s, b %2$s) RETURNS %2$s
                IMMUTABLE PARALLEL SAFE
                RETURN CASE WHEN a && b AND lower(a) < lower(b) THEN %2$s(lower(a), lower(b)) END;
            CREATE FUNCTION tdext.period_after(a %2$s, b %2$s) RETURNS %2$s
                IMMUTABLE PARALLEL SAFE
                RETURN CASE WHEN a && b AND upper(a) > upper(b) THEN %2$s(upper(b), upper(a)) END;
            CREATE FUNCTION tdext.period_union(a %2$s, b %2$s) RETURNS %2$s
                IMMUTABLE PARALLEL SAFE RETURN CASE WHEN a && b OR a -|- b THEN a + b END;
            CREATE FUNCTION tdext.format_period(period %2$s, picture text) RETURNS text
                STABLE STRICT PARALLEL SAFE
                RETURN '(''' || tdext.format_value(lower(period), picture) || ''', '''
                    || tdext.format_value(upper(period), picture) || ''')';
            $sql$, t.bound, t.range);
    END LOOP;
END
$install$;

CREATE FUNCTION tdext.period_bound(string text, number integer) RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE RETURN btrim(split_part(string, ',', number), ' ()''');

-- NORMALIZE: the merged periods of a group, or one NULL if it has none.
CREATE FUNCTION tdext.normalized(anymultirange) RETURNS SETOF anyrange
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 2 AS $$
    SELECT period FROM (SELECT) AS one LEFT JOIN pg_catalog.unnest($1) AS period ON true
$$;

-- EXPAND ON: the steps of a period, or one NULL for a NULL period.  Without an anchor they start at
-- its beginning.  With one they start at the anchor's points inside it, or, for whole_steps, are
-- all those that overlap it.
CREATE FUNCTION tdext.expand_period(empty boolean, low timestamp, high timestamp, step interval,
                                    anchor text DEFAULT NULL, whole_steps boolean DEFAULT false)
    RETURNS TABLE (first timestamp, next timestamp)
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE ROWS 30 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    steps integer := 0;
BEGIN
    IF empty IS NULL THEN
        RETURN NEXT;
    END IF;
    IF (step > interval '0') IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the interval of EXPAND ON must be positive';
    END IF;
    next := CASE WHEN anchor IS NULL THEN low ELSE tdext.calendar_day((low - step)::date, anchor, 't') END;
    WHILE next < high LOOP
        first := next;
        steps := steps + 1;
        next := CASE WHEN anchor IS NULL THEN least(low + steps * step, high)
                     ELSE tdext.calendar_day((first + step)::date, anchor, 't') END;
        IF first >= low OR (whole_steps AND next > low) THEN
            RETURN NEXT;
        END IF;
    END LOOP;
END $$;
