-- Sorts, top-N, limits and window functions against core's executor.
CALL twin.reset();
SET tdext.load_min_rows = 1;
\pset tuples_only on
\pset format unaligned

CREATE TABLE h.r AS
SELECT i AS id, i % 7 AS g,
  nullif(hashint4(i) % 40, 3) AS n,
  (ARRAY[0, -1, 9223372036854775807, -9223372036854775808, NULL, hashint4(i)])[1 + i % 6] AS big,
  (CASE WHEN i % 97 = 0 THEN 'NaN' ELSE nullif(i % 23, 5) / 4.0 END)::numeric(9, 2) AS d,
  (ARRAY[i % 9, 1.50, 0.125, NULL, -2.5, 1.5000001, CASE i % 50 WHEN 6 THEN 1e25 WHEN 13 THEN -1e-22 END])[1 + i % 7] AS u,
  (ARRAY['NaN', 'Infinity', '-Infinity', NULL, i % 11, -0.5]::float8[])[1 + i % 6] AS f,
  (ARRAY['', 'a', 'B', 'ä', NULL, 'a ', E'a\t', 'a long common prefix ' || i % 13, repeat('x', 70) || i % 5])[1 + i % 9] AS s,
  date '2024-01-01' + i % 45 AS day, make_interval(days => i % 4, hours => i % 50) AS span
FROM generate_series(1, 400) i;
CREATE TABLE t.r USING tdext AS TABLE h.r;

-- Lists the statements that differ or leave the named operator to core.
CREATE FUNCTION h.check(operator text, stmts text[]) RETURNS SETOF text LANGUAGE sql
BEGIN ATOMIC
  SELECT format('%s: %s', stmt, verdict) FROM unnest(stmts) stmt, twin.ordered(stmt) verdict
  WHERE verdict NOT LIKE 'same: % rows' OR NOT EXISTS (SELECT FROM twin.plan(stmt) line WHERE line LIKE '%Spool%' || operator || '%')
  UNION ALL SELECT cardinality(stmts) || ' checked';
END;

CREATE COLLATION h.blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE VIEW h.orders AS
SELECT format('SELECT id, s FROM r ORDER BY %s %s, id', key, direction) AS stmt
FROM unnest(ARRAY['n', 'big', 'd', 'u', 'f', 's', 's COLLATE "C"', 's COLLATE "und-x-icu"', 's COLLATE h.blind',
                  's::char(30) COLLATE "C"', 's::tdext.varchar_ci', 'span', 'md5(n::text)::uuid', 'n > 0', 'g, s COLLATE "C", u']) key,
     unnest(ARRAY['', 'DESC', 'NULLS FIRST', 'DESC NULLS LAST']) direction;
SELECT h.check('Sort', array_agg(stmt)) FROM h.orders;
SELECT h.check('Top-N', array_agg(stmt || ' LIMIT 70 OFFSET 3')) FROM h.orders;

SELECT twin.ordered('SELECT id FROM r ORDER BY id ' || tail), tail
FROM unnest(ARRAY['LIMIT 0', 'LIMIT NULL', 'OFFSET 399', 'OFFSET 400', 'LIMIT -1', 'OFFSET -1',
                  'LIMIT 9223372036854775807 OFFSET 5']) tail;
SELECT twin.query('SELECT count(*) FROM (SELECT id FROM r LIMIT 17 OFFSET 390) x');

-- Every kind of frame, with every kind of function.
SELECT h.check('Window', array_agg(format(
  'SELECT id, count(*) OVER w, count(n) OVER w, sum(n) OVER w, sum(big) OVER w, sum(d) OVER w, sum(u) OVER w,
     avg(n) OVER w, avg(u) OVER w, min(n) OVER w, max(s) OVER w, max(f) OVER w, stddev(n) OVER w,
     bool_or(n > 30) OVER w, sum(100 / n) FILTER (WHERE n <> 0) OVER w, sum(g::float8) OVER w %s
   FROM r WHERE id < 150 WINDOW w AS (PARTITION BY g %% 2 ORDER BY %s BETWEEN %s) ORDER BY id',
  CASE WHEN mode LIKE '%id%' THEN
    ', first_value(s) OVER w, last_value(d) OVER w, nth_value(u, 2) OVER w, string_agg(s, '','') OVER w' END,
  mode, frame)))
FROM unnest(ARRAY['n, id ROWS', 'n GROUPS', 'n RANGE', 'n DESC RANGE', 'n NULLS FIRST RANGE', 'id RANGE']) mode,
     unnest(ARRAY['UNBOUNDED PRECEDING AND CURRENT ROW', 'CURRENT ROW AND UNBOUNDED FOLLOWING',
                  '3 PRECEDING AND 2 FOLLOWING', '5 PRECEDING AND 2 PRECEDING', '1 FOLLOWING AND 4 FOLLOWING',
                  '2 PRECEDING AND 5 PRECEDING', 'CURRENT ROW AND CURRENT ROW']) frame;

SELECT h.check('Window', array_agg(format(
  'SELECT id, rank() OVER p, dense_rank() OVER p, percent_rank() OVER p, cume_dist() OVER p, sum(d) OVER p,
     row_number() OVER w, ntile(4) OVER w, ntile(nullif(n, 7) %% 2 + 90) OVER w, lag(s) OVER w, lead(d, 2) OVER w,
     lag(d, n %% 3, 0.5) OVER w, lead(span, -1, span) OVER w, count(*) OVER (PARTITION BY %1$s), max(n) OVER ()
   FROM r WINDOW p AS (PARTITION BY %1$s ORDER BY n), w AS (PARTITION BY %1$s ORDER BY n, id) ORDER BY id', key)))
FROM unnest(ARRAY['g', 's', 'u', 'f, g', 's COLLATE h.blind', 'id']) key;

SELECT twin.query(format('SELECT id, %s FROM r', call)), call
FROM unnest(ARRAY['sum(n) OVER (ORDER BY day RANGE interval ''1 week'' PRECEDING)',
                  'sum(n) OVER (ORDER BY id ROWS -1 PRECEDING)', 'sum(n) OVER (ORDER BY id ROWS NULL PRECEDING)',
                  'sum(n) OVER (ORDER BY id RANGE -1 PRECEDING)', 'ntile(0) OVER ()', 'nth_value(n, 0) OVER ()',
                  'sum(n) OVER (ORDER BY id ROWS 2 PRECEDING EXCLUDE CURRENT ROW)']) call;

-- An argument is computed only for the rows that it is fetched from.
SELECT h.check('Window', ARRAY[
  'SELECT lag(100 / (400 - id)) OVER w, lead(d / (id - 1), 1, 1.0 / (id / 400)) OVER w, first_value(7 / g) OVER w,
     nth_value(s || 7 / g || u, 2) OVER w, last_value(span * n) OVER w, lag(1, 2, 0) OVER w, lag(n > 0) OVER w
   FROM r WINDOW w AS (ORDER BY id) ORDER BY id']);
SELECT twin.query('SELECT lead(100 / (400 - id)) OVER (ORDER BY id) FROM r');

-- Enough rows for ranges and workers, and with the least memory, for runs on disk.
CREATE TABLE h.many AS
SELECT i AS id, hashint4(i) % 1000 AS n, i % 3 AS g, nullif(repeat('k', 60) || hashint4(i) % 5000, repeat('k', 60) || 7) AS s
FROM generate_series(1, 42000) i;
CREATE TABLE t.many USING tdext AS TABLE h.many;
CREATE VIEW h.large AS SELECT ARRAY[
  'SELECT sum(hashint8(r * 1000000 + id)) FROM (SELECT id, row_number() OVER (ORDER BY s COLLATE "C" DESC, id) r FROM many) x',
  'SELECT sum(hashint8(a + id)), count(b) FROM (SELECT id, sum(n) OVER w a, lag(s, 3000) OVER w b FROM many
     WINDOW w AS (PARTITION BY g ORDER BY n, id ROWS 5000 PRECEDING)) x',
  'SELECT id FROM many ORDER BY g, n DESC, id OFFSET 41000',
  'SELECT id, s FROM many ORDER BY n, id LIMIT 20 OFFSET 9000',
  'SELECT id FROM many ORDER BY nullif(g, 1)::text::char(3), s::tdext.varchar_ci NULLS FIRST, n / 7.0, id OFFSET 41000',
  'SELECT id FROM many ORDER BY s DESC, id LIMIT 30',
  'SELECT id FROM many ORDER BY nullif(n, 0) NULLS FIRST, id DESC LIMIT 100',
  'SELECT id FROM many ORDER BY id DESC LIMIT 5',
  'SELECT id FROM (SELECT id, n FROM many ORDER BY n, id OFFSET 1) x WHERE id % 5000 = 0 LIMIT 7'] AS stmts;
SET tdext.amp_workers = 2;
SET tdext.worker_threshold = 0;
SELECT h.check('', stmts) FROM h.large;
SET tdext.query_memory = '4MB';
SELECT h.check('', stmts) FROM h.large;
SELECT count(*) > 0 AS spilled FROM h.large, twin.plan(stmts[1], 'ANALYZE') line WHERE line LIKE '%Spill%';
RESET ALL;
CALL twin.reset();
