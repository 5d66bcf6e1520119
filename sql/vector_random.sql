-- Kernels with arithmetic or search of their own, on many values that hashes make up.
CALL twin.reset();
\pset tuples_only on
\pset format unaligned

CREATE FUNCTION h.word(seed int, alphabet text, longest int) RETURNS text LANGUAGE sql
RETURN (SELECT coalesce(string_agg(substr(alphabet, 1 + abs(hashint4(seed * 131 + k)) % length(alphabet), 1), ''), '')
        FROM generate_series(1, abs(hashint4(-seed)) % (longest + 1)) k);
CREATE TABLE h.r AS
SELECT i, h.word(i, CASE WHEN i % 4 = 0 THEN 'abcAäÄ ' ELSE 'abcdAB ' END, 75) AS s,
  (hashint4(i) % 10 ^ (1 + i % 9)::numeric / 1000)::numeric(15, 3) AS a,
  nullif(hashint4(-i) % 10 ^ (1 + i % 4)::numeric / 10, 0)::numeric(9, 1) AS b,
  hashint4(i * 7)::int8 * (i % 5000) AS n,
  timestamptz '2000-01-01 00:00Z' + hashint4(i * 3) * interval '1.000001 seconds' AS tz,
  date '2000-01-01' + hashint4(i * 5) % 700000 AS d
FROM generate_series(1, 2500) i;
CREATE TABLE t.r USING tdext AS TABLE h.r;

-- A checksum of each expression; it differs if any row does.
CREATE FUNCTION h.check(VARIADIC exprs text[]) RETURNS text LANGUAGE sql
RETURN twin.query((SELECT format('SELECT %s FROM r', string_agg(format('sum(hashtext(i || (%s)::text))', e), ', '))
                   FROM unnest(exprs) e));

SELECT h.check(VARIADIC array_agg(format(test, h.word(k, 'abcAä%%%_', 7))))
FROM generate_series(1, 40) k,
     unnest(ARRAY['s LIKE ''%%'' || %L || ''%%''', 's ILIKE %L', 's::tdext.varchar_ci NOT LIKE %L || ''%%''']) test;
SELECT h.check('upper(s)', 'lower(s)', 'strpos(s, ''abc'')', 'substr(s, i % 40 - 3, i % 17)', 'right(s, i % 20 - 10)');
SELECT h.check('a / b', 'b / nullif(a, 0)', 'n / b', 'round(a / b, 2)', 'round(a / b, 0)', '(n / b)::numeric(20, 3)',
               'tdext.decimal_divide(a, b, 1)', 'tdext.decimal_divide(n, b, 4)', 'a % b', 'a * b * n');
SELECT h.check('round(a, 2)', 'trunc(a, 1)', 'floor(a)', 'ceil(b)', 'tdext.round_even(a, 2)', 'round(a * n, 1)',
               'a::float8', 'b::int', 'n / 7', 'n::numeric::float8', '(n % 2000000000)::int % 13');
SET timezone = 'Australia/Lord_Howe';
SELECT h.check(VARIADIC array_agg(format(test, unit)))
FROM unnest('{year,quarter,month,week,day}'::text[]) unit,
     unnest(ARRAY['extract(%s FROM d)', 'extract(%s FROM tz)', 'date_trunc(%L, tz)', 'date_trunc(%L, d::timestamp)']) test;
SELECT h.check('extract(doy FROM d)', 'extract(minute FROM tz)', 'date_trunc(''hour'', tz)', 'tz::date', 'd - interval ''25 months''');
RESET timezone;

-- The orders that prefixes of strings give, a word at a time.
SELECT twin.ordered(format('SELECT i FROM r ORDER BY %s, i', key))
FROM unnest(ARRAY['s', 'repeat(left(s, 1), 7) || s DESC', 'left(s, i % 11)::char(20)',
                  '(''same start'' || left(s, 5))::tdext.varchar_ci', 'a / b', 'a * n DESC',
                  's COLLATE "und-x-icu"', 'repeat(''long'', 70) || left(s, 3) COLLATE "und-x-icu" DESC', 'tz - d']) key;
CALL twin.reset();
