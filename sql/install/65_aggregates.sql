-- Aggregates that Teradata has and PostgreSQL lacks.

-- IGNORE NULLS: a strict transition function never sees a NULL.
CREATE FUNCTION tdext.keep_old(anyelement, anyelement) RETURNS anyelement
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS 'SELECT $1';
CREATE FUNCTION tdext.keep_new(anyelement, anyelement) RETURNS anyelement
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS 'SELECT $2';
CREATE AGGREGATE tdext.first_not_null(anyelement) (SFUNC = tdext.keep_old, STYPE = anyelement, PARALLEL = SAFE);
CREATE AGGREGATE tdext.last_not_null(anyelement) (SFUNC = tdext.keep_new, STYPE = anyelement, PARALLEL = SAFE);

-- The value that lies so many values back; the state holds that many, the newest first.
CREATE FUNCTION tdext.keep_recent(anyarray, anyelement, back integer) RETURNS anyarray
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN $2 IS NULL THEN $1
                ELSE (pg_catalog.array_prepend($2, coalesce($1, pg_catalog.array_fill(
                         CASE WHEN false THEN $2 END, ARRAY[back]))))[1:back] END
$$;
CREATE FUNCTION tdext.oldest(anyarray) RETURNS anyelement
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS 'SELECT $1[pg_catalog.cardinality($1)]';
CREATE AGGREGATE tdext.recent_not_null(anyelement, back integer) (
    SFUNC = tdext.keep_recent, STYPE = anyarray, FINALFUNC = tdext.oldest, PARALLEL = SAFE);

-- MIN and MAX of bytes and periods.
CREATE FUNCTION tdext.keep_least(anyelement, anyelement) RETURNS anyelement
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS 'SELECT least($1, $2)';
CREATE FUNCTION tdext.keep_greatest(anyelement, anyelement) RETURNS anyelement
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS 'SELECT greatest($1, $2)';
CREATE AGGREGATE tdext.min_of(anyelement) (
    SFUNC = tdext.keep_least, COMBINEFUNC = tdext.keep_least, STYPE = anyelement, PARALLEL = SAFE);
CREATE AGGREGATE tdext.max_of(anyelement) (
    SFUNC = tdext.keep_greatest, COMBINEFUNC = tdext.keep_greatest, STYPE = anyelement, PARALLEL = SAFE);

-- MEDIAN and the percentiles over a window: the partition is sorted once, and each row picks.
CREATE FUNCTION tdext.sort_values(anycompatiblearray) RETURNS anycompatiblearray
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    AS 'SELECT ARRAY(SELECT v FROM pg_catalog.unnest($1) AS v WHERE v IS NOT NULL ORDER BY v)';
CREATE AGGREGATE tdext.sorted(anycompatible) (
    SFUNC = array_append, STYPE = anycompatiblearray, FINALFUNC = tdext.sort_values, PARALLEL = SAFE);
CREATE FUNCTION tdext.percentile(sorted double precision[], fraction double precision,
                                 continuous boolean, descending boolean)
    RETURNS double precision IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT sorted[floor(place)::integer] + (place - floor(place))
                   * (sorted[ceil(place)::integer] - sorted[floor(place)::integer])
            FROM (SELECT CASE WHEN continuous THEN 1 + fraction * (cardinality(sorted) - 1)
                              ELSE greatest(ceil(fraction * cardinality(sorted)), 1) END) AS ranks (rank),
                 LATERAL (SELECT CASE WHEN descending THEN cardinality(sorted) + 1 - rank
                                      ELSE rank END) AS places (place));

-- SKEW and KURTOSIS, from the exact sums of the powers 0 to 4.
CREATE FUNCTION tdext.add_powers(s numeric[], x double precision) RETURNS numeric[]
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT ARRAY[s[1] + 1, s[2] + v, s[3] + v * v, s[4] + v * v * v, s[5] + v * v * v * v]
            FROM (SELECT x::numeric) AS exact (v));
CREATE FUNCTION tdext.central_sums(s numeric[], OUT n double precision, OUT m2 double precision,
                                   OUT m3 double precision, OUT m4 double precision)
    IMMUTABLE STRICT PARALLEL SAFE
    BEGIN ATOMIC
        SELECT s[1], (s[1] * s[3] - s[2] * s[2]) / s[1],
               (s[1] * s[1] * s[4] - 3 * s[1] * s[2] * s[3] + 2 * s[2] * s[2] * s[2]) / (s[1] * s[1]),
               (s[1] * s[1] * s[1] * s[5] - 4 * s[1] * s[1] * s[2] * s[4] + 6 * s[1] * s[2] * s[2] * s[3]
                - 3 * s[2] * s[2] * s[2] * s[2]) / (s[1] * s[1] * s[1])
        WHERE s[1] > 0;
    END;
CREATE FUNCTION tdext.skewness_of(numeric[]) RETURNS double precision
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT n / ((n - 1) * (n - 2)) * m3 / (m2 / (n - 1)) ^ 1.5
            FROM tdext.central_sums($1) WHERE n > 2 AND m2 > 0);
CREATE FUNCTION tdext.kurtosis_of(numeric[]) RETURNS double precision
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT (n * (n + 1) / (n - 1) * m4 / (m2 / (n - 1)) ^ 2 - 3 * (n - 1) ^ 2) / ((n - 2) * (n - 3))
            FROM tdext.central_sums($1) WHERE n > 3 AND m2 > 0);
CREATE AGGREGATE tdext.skewness(double precision) (
    SFUNC = tdext.add_powers, STYPE = numeric[], INITCOND = '{0,0,0,0,0}',
    FINALFUNC = tdext.skewness_of, PARALLEL = SAFE);
CREATE AGGREGATE tdext.kurtosis(double precision) (
    SFUNC = tdext.add_powers, STYPE = numeric[], INITCOND = '{0,0,0,0,0}',
    FINALFUNC = tdext.kurtosis_of, PARALLEL = SAFE);
