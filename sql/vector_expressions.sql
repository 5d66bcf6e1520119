-- Every kernel against core's executor: on ordinary values, on nulls and zeros, and at the extremes.
CALL twin.reset();
SET tdext.load_min_rows = 1;

-- Groups 0 and 1 hold what kernels compute themselves, in 1 with nulls and zeros; 2 holds extremes,
-- and 3 NaNs and infinities.  Within a group each column meets each of its values in its neighbours.
CREATE FUNCTION h.pick(g int, i int, VARIADIC groups text[]) RETURNS text LANGUAGE sql
  RETURN (SELECT nullif(v[1 + i % cardinality(v)], '-') FROM string_to_array(groups[g + 1], '|') v);
CREATE TABLE h.v AS
SELECT g, i,
  h.pick(g, i, '1|-7|12|100', '0|-|3|-1', '32767|-32768|-1|5', '2|-')::int2 AS i2,
  h.pick(g, i / 2, '3|-20|181|7|1', '-|0|-5|9|2', '2147483647|-2147483648|-1|2|1', '1')::int4 AS i4,
  h.pick(g, i, '5|-3000000000|41', '0|-|77', '9223372036854775807|-9223372036854775808|-1',
         '9007199254740993|-4|1')::int8 AS i8,
  h.pick(g, i / 3, '2.5|-3.5|0.05|1234.45|7', '0|-|-0.5|1.5|99.99', '9999999999999.99|-0.01',
         'NaN|1|-')::numeric(15, 2) AS d2,
  h.pick(g, i, '1|2.50|-0.125|10000|3.0|0.0001|-45', '0|0.00|-|1.5|-2|7.250|1',
         '1e30|-1e-25|999999999999999999|0.000000000000000001|-9223372036854775807|1.00000000000000000000|3',
         'NaN|Infinity|-Infinity|1.0|-|0|2')::numeric AS dn,
  h.pick(g, i, '1.5|-0.1|3e5', '0|-0|-|2.5', '3e38|1e-38|-3e38', 'NaN|Infinity|-Infinity|1')::float4 AS f4,
  h.pick(g, i / 4, '0.1|-2.5|7|3.5', '-0|-|0|0.5', '1e308|1e-308|2147483647.5',
         'NaN|-Infinity|Infinity|2')::float8 AS f8,
  h.pick(g, i, '2024-02-29|1999-12-31|2021-01-03|1970-01-01|2018-11-04|2023-03-31|1900-03-01',
         '2000-01-01|-|2020-12-31', '4713-01-01 BC|0001-01-01|9999-12-31|200000-01-01',
         'infinity|-infinity|2024-01-01|1582-10-10')::date AS d,
  h.pick(g, i / 2, '2024-02-29 00:00|1969-12-31 23:59:59.999999|2021-11-07 01:30|2018-11-04 12:34:56.7',
         '-|2000-01-01|1883-11-18 12:01', '0001-01-01 BC|294276-12-31|9999-12-31 23:59',
         'infinity|-infinity|2024-01-01')::timestamp AS ts,
  h.pick(g, i, '2021-11-07 05:30Z|2021-11-07 06:30Z|2018-11-04 03:00Z|2018-02-18 02:30Z|2077-07-01 00:00:01.5Z',
         '-|1850-01-01 00:00Z|2000-01-01 00:00Z', '0001-01-01 00:00Z|294276-01-01 00:00Z',
         'infinity|-infinity|2024-01-01 00:00Z')::timestamptz AS tz,
  h.pick(g, i, '00:00|12:34:56.789|23:59:59', '-|01:00', '24:00|00:00:00.000001', '06:00')::time AS tm,
  h.pick(g, i, 't|f', 't|f|-', 't', 'f')::bool AS p,
  h.pick(g, i / 3, 't|f', 't|f|-', 'f|-', '-')::bool AS q,
  h.pick(g, i, 'abc|ABC|abd  |b|special requests sleep|a_c%|abcdefghijklm', '|-| |  ab |ab',
         'äöü|Straße|ÄÖÜ|日本語のテキストです|İi|aäc', 'xxabxx|a\c|' || repeat('ab', 40) || 'c') AS s,
  h.pick(g, i / 2, 'abc|b|abd|abcdefghijklm', '-||ab', 'ä|äöü|日本', E'ab\t|ab|x')::varchar(20) AS vc,
  h.pick(g, i / 3, 'abc|b|ABC', '-||ab', 'äöü|ä', E'ab\t|ab')::char(14) AS ch
FROM generate_series(0, 3) g, generate_series(0, 59) i;
ALTER TABLE h.v ADD ci tdext.varchar_ci, ADD cc tdext.char_ci(14), ADD cs tdext.varchar_cs;
UPDATE h.v SET ci = s, cc = vc, cs = vc;

-- A container for each group, so that the extremes do not keep the others from their kernels.
CREATE TABLE t.v (LIKE h.v) USING tdext;
DO $$ BEGIN
  FOR k IN 0..3 LOOP
    INSERT INTO t.v SELECT * FROM h.v WHERE g = k;
  END LOOP;
END $$;

-- Each line holds expressions.  Lists the groups in which a line differs or misses the engine, and
-- says how many comparisons ended in rows and how many in the same error.
CREATE FUNCTION h.check(lines text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  line text;
  stmt text;
  verdict text;
  passed int := 0;
  failed int := 0;
BEGIN
  FOREACH line IN ARRAY string_to_array(btrim(lines, E' \n'), E'\n') LOOP
    FOR g IN 0..3 LOOP
      stmt := format('SELECT i, %s FROM v WHERE g = %s', line, g);
      verdict := twin.query(stmt);
      passed := passed + (verdict = 'same: 60 rows')::int;
      failed := failed + (verdict ~ '^same: error (22|0A)')::int;
      IF verdict <> 'same: 60 rows' AND verdict !~ '^same: error (22|0A)' THEN
        RETURN NEXT format('%s, group %s: %s', btrim(line), g, verdict);
      END IF;
    END LOOP;
    IF (SELECT twin.plan(stmt) LIMIT 1) NOT LIKE 'Custom Scan (tdext)%' THEN
      RETURN NEXT format('%s: not vectorized', btrim(line));
    END IF;
  END LOOP;
  RETURN NEXT format('%s with rows, %s with errors', passed, failed);
END $$;
\pset tuples_only on
\pset format unaligned

-- Arithmetic and comparison of every pair of numeric types.
SELECT h.check(string_agg(format('%1$s + %2$s, %1$s - %2$s
    %1$s * %2$s
    %1$s / %2$s
    %1$s < %2$s, %1$s <= %2$s, %1$s = %2$s, %1$s <> %2$s, %1$s >= %2$s, %1$s > %2$s', a, b), E'\n'))
FROM unnest('{i2,i4,i8,d2,dn,f4,f8}'::text[]) a, unnest('{i2,i4,i8,d2,dn,f4,f8}'::text[]) b
WHERE a <= b;

-- With constants, and casts.
SELECT h.check(string_agg(format('%1$s + 1, 1 - %1$s, %1$s * 3, %1$s / 4, -%1$s, abs(%1$s)
    100 / %1$s
    %1$s < 2.5, 2.505 > %1$s, %1$s = 1, %1$s <> 7.000, %1$s >= 1e30, %1$s BETWEEN -3 AND 12
    %1$s < ''NaN''::numeric, %1$s > ''-Infinity''::float8, %1$s <= 1 / 3.0, %1$s = NULL
    %1$s IN (1, 7), %1$s NOT IN (1, NULL), %1$s IN (0, 1, 2, 3, 5, 7, 12, 2.5), %1$s NOT IN (0, 1, 2, 3, 5, 7, NULL)
    %1$s::int2
    %1$s::int4
    %1$s::int8
    %1$s::numeric, %1$s::float8, round(%1$s), trunc(%1$s), floor(%1$s), ceil(%1$s)
    %1$s::float4, sqrt(abs(%1$s::float8))
    %1$s::numeric(12, 1), %1$s::numeric(30, 4)', a), E'\n'))
FROM unnest('{i2,i4,i8,d2,dn,f4,f8}'::text[]) a;

SELECT h.check($$
  i4 % 7, i4 % -1, i8 % 1000, i2 % 2::int2, i4 & 5, i8 | i8, p::int
  i4 % i2, mod(i8, i8)
  d2 % 0.3, dn % 7
  mod(dn, d2)
  round(d2, 1), round(dn, 5), trunc(dn, 2), round(d2, -1), round(dn, i % 3)
  d2 * (1 - dn) * (1 + d2), (d2 * d2) * (d2 * d2) * d2, d2 / 7 + 1, dn / 0.003, dn / 30000
  sqrt(f8)
  round(d2 / 8, 2), round(dn / d2, 1), round(i4 / -2.0, 0), (d2 / 3)::numeric(8, 3), round(d2 / nullif(dn, 0), 17)
  (d2 / 0.07)::numeric(4, 1)
  tdext.round_even(d2, 0), tdext.round_even(d2, 1), tdext.round_even(dn, 2), tdext.round_even(dn, 9)
  tdext.decimal_divide(d2, dn, 2), tdext.decimal_divide(dn, 2, 0), tdext.decimal_divide(i4, -8, 2)
  tdext.fit_text(vc, 13)
  tdext.fit_text(vc, 3)
$$);

-- Logic and conditionals.  A guarded division or cast raises nothing.
SELECT h.check($$
  p AND q, p OR q, NOT p, p IS TRUE, p IS NOT TRUE, q IS FALSE, q IS NOT FALSE, p IS UNKNOWN, p < q
  (p AND q) OR (NOT p AND i4 > 1) OR s LIKE 'a%', i4 IS NULL, s IS NOT NULL, (i2, i4) IS NULL
  i2 IS DISTINCT FROM i4, d2 IS NOT DISTINCT FROM dn, s IS DISTINCT FROM vc, f4 IS DISTINCT FROM f8
  CASE WHEN i4 <> 0 THEN 100 / i4 END, i4 <> 0 AND 100 / i4 > 1, i4 = 0 OR 100 / i4 > 1, 100 / nullif(i4, 0)
  CASE WHEN p THEN d2 WHEN q THEN dn ELSE 0 END, CASE WHEN p THEN d2 * d2 ELSE 0 END + 1
  CASE WHEN p THEN d2 ELSE 1 END * CASE WHEN q THEN 1.5 ELSE 2 END, CASE WHEN p THEN d2 ELSE 7 END / 3
  CASE i2 WHEN 1 THEN 'one' WHEN 12 THEN 'a dozen or thereabouts' WHEN 3 THEN NULL ELSE 'other' END
  CASE s WHEN 'abc' THEN CASE i2 WHEN 1 THEN vc ELSE s END WHEN vc THEN ch END, CASE WHEN p THEN q END
  CASE ARRAY[i2] WHEN '{1}' THEN 1 END, CASE WHEN p THEN ARRAY[s] END, CASE WHEN i < 0 THEN 1 / (g - g) END
  coalesce(i2, i4, 9), coalesce(dn, d2, 0), coalesce(s, vc, 'none'), coalesce(p, q), coalesce(i, 1 / (i - i))
  coalesce(d2, dn, 0.125), coalesce(NULL, f4, f8), CASE WHEN p THEN f8 WHEN q THEN 1 END, least(i2, i8), greatest(d2, 1.00)
  nullif(s, 'abc'), nullif(d2, 7), nullif(i2, i4), nullif(f8, 'NaN'), length(nullif(s, vc))
  greatest(i2, i4, 3), least(d2, dn), greatest(dn, 1.000), least(f4, f8), greatest(s, vc), least(d, ts)
  i4 = ANY ('{}'), i4 <> ALL ('{}'), i4 = ANY (NULL), i4 < ALL ('{5,200}'), i4 = ANY (ARRAY[i2, 3])
  i4::text, i2::oid::int4, ROW(i2, s), concat(s, i4, p), num_nulls(i2, s), (ARRAY[i2, i4])[2]
$$);

-- Dates and times, in zones whose clocks jump at midnight and by odd amounts.
CREATE VIEW h.calendar AS
SELECT concat_ws(E'\n', string_agg(format('extract(%1$s FROM d)
    extract(%1$s FROM ts), extract(%1$s FROM tz), date_part(%1$L, ts), date_part(%1$L, tz)
    extract(%1$s FROM tm), date_part(%1$L, tm)
    date_trunc(%2$L, ts), date_trunc(%2$L, tz)
    date_trunc(%2$L, d)', unit, regexp_replace(unit, '.*do.|epoch', 'milliseconds')), E'\n'), $$d + 1, d - 400, d - '2000-01-01'::date
  d::timestamp, d::timestamptz
  ts::date, tz::date, tz::timestamp, ts::time, tz::time, to_char(d, 'YYYY-Mon')
  d + interval '1 month', ts - interval '1 year 1 day 01:00', ts + interval '-13 months', d - interval '90 days'
  date_bin('15 minutes', ts, '2001-01-01 00:05'), date_bin('7 days', tz, '2024-01-01 00:00Z'), date_bin('1 day', ts, ts)
  ts - '2021-11-07 02:00', tz - ts
  d < ts, d = tz, ts >= tz, d <= timestamp '2024-02-29 00:00:01', d = timestamp '2024-02-29', tm > '12:00'
  d >= timestamptz '2018-11-04 03:00Z', timestamptz 'infinity' > d, ts < date '2021-11-07', d <> 'infinity'
  tz >= date '2018-11-04', tz = timestamp '2021-11-07 01:30', ts < timestamptz '2021-11-07 06:00Z', ts < date '5874897-01-01'$$) AS lines
FROM unnest('{year,quarter,month,week,day,dow,isodow,doy,hour,minute,second,epoch,decade}'::text[]) unit;
SET timezone = 'America/Sao_Paulo';
SELECT regexp_replace(h.check(lines), '^2\d\d with rows.*', 'over 200 with rows') FROM h.calendar;
SET timezone = 'America/New_York';
SELECT regexp_replace(h.check(lines), '^2\d\d with rows.*', 'over 200 with rows') FROM h.calendar;
RESET timezone;

-- Strings, under the default, C, ICU and nondeterministic collations.
CREATE COLLATION h.blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
SELECT h.check(string_agg(format($$s %1$s < vc, s %1$s = vc, s %1$s >= 'abd', ch %1$s = 'abc', ch %1$s < 'ab!', ch %1$s <> vc
    s %1$s IN ('abc', 'b'), s %1$s IN ('abc', 'b', 'ab', '', 'äöü', 'x', 'y'), ch %1$s IN ('abc', 'b', 'ab', '', 'äöü', 'x', 'y')
    upper(s %1$s), lower(s %1$s), greatest(s %1$s, vc)$$, c), E'\n'))
FROM unnest(ARRAY['', 'COLLATE "C"', 'COLLATE "und-x-icu"', 'COLLATE "tr-x-icu"', 'COLLATE h.blind']) c;
SELECT h.check(string_agg(format('s LIKE %1$L, s NOT LIKE %1$L, ch LIKE %1$L, s ILIKE %1$L, ci LIKE %1$L, cc NOT LIKE %1$L, cs LIKE %1$L',
                                 pattern), E'\n'))
FROM unnest(ARRAY['', '%', '_', 'abc', 'ab%', '%c', '%b%', 'a_c', '___', '%special%requests%', '%_ü', 'ä%', '%ab_b%c',
                  'a\_c\%', '%\\%', 'ab%bc', '%%a%%', '%本_の%', '%abc', '%bababc%']) pattern;
SELECT h.check($$
  s LIKE vc, s LIKE ANY ('{a%,%p}'), s ~ '^a.c', s COLLATE "tr-x-icu" ILIKE '%I%'
  length(s), length(ch), octet_length(s), octet_length(ch), char_length(ci), s || vc, ch || '.', '<' || s
  substr(s, 2), substr(s, 0, 3), substring(s FROM -5 FOR 7), substr(s, 2, 2147483647), substr(s, i4, 2)
  substr(s, 1, i2)
  left(s, 2), left(s, -2), right(s, 3), right(s, -1), left(s, i2), right(s, i2)
  btrim(s), ltrim(s), rtrim(s), btrim(s, 'x'), rtrim(s, 'bc'), ch::text, s::varchar(3), s::char(4)
  strpos(s, 'c'), position(vc IN s), strpos(s, ''), starts_with(s, vc), s::bytea > 'ab'
  ci = 'ABC ', ci < cc, ci = cc, ci > 'ab', cs = 'abc  ', cs < 'ab', ci = cs, ci IN ('abc', 'ÄÖÜ')
  ci IN ('abc ', 'B', 'ab', '', 'ÄÖÜ', 'x', 'y'), greatest(ci, 'abd'), CASE ci WHEN 'ABD' THEN 1 END
$$);

-- A dictionary entry that no selected row has raises no error.
CREATE TABLE h.mixed AS SELECT i, CASE WHEN i % 3 = 0 THEN 'n/a' ELSE (i % 5)::text END AS s
FROM generate_series(1, 3000) i;
CREATE TABLE t.mixed USING tdext AS TABLE h.mixed;
SELECT twin.query('SELECT sum(s::int) FROM mixed WHERE i % 3 <> 0');
SELECT twin.query('SELECT sum(CASE WHEN i % 3 <> 0 THEN s::int END) FROM mixed');
SELECT twin.query('SELECT count(*) FROM mixed WHERE s <> ''n/a'' AND s::int > 2');
SELECT twin.query('SELECT sum(s::int) FROM mixed');

-- The right to call a function is checked, kernel or not.
CREATE ROLE regress_vector;
GRANT USAGE ON SCHEMA h, t TO regress_vector;
GRANT SELECT ON h.mixed, t.mixed TO regress_vector;
BEGIN;
REVOKE EXECUTE ON FUNCTION upper(text) FROM PUBLIC;
SET LOCAL ROLE regress_vector;
SELECT twin.query('SELECT upper(s) FROM mixed');
ROLLBACK;
CALL twin.reset();
DROP ROLE regress_vector;
