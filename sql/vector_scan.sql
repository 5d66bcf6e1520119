-- The table scan: skipping and filtering on packed data never change the rows.
CALL twin.reset();
SET tdext.load_min_rows = 1;
-- The containers that are counted here are those of one instance.  The end repeats the queries on
-- the default map.
SET tdext.default_map = td_localmap;
\pset tuples_only on
\pset format unaligned

-- Five containers with bounds of their own, one of them all null, then rows in the delta.
CREATE TABLE h.z AS
SELECT c, i,
  CASE WHEN c <> 2 THEN nullif(c * 100 + i % 50, 107) END AS n,
  (ARRAY[-9223372036854775808 + i, i, NULL, 9223372036854775807 - i, 0, 5])[c + 1]::int8 AS big,
  (ARRAY[i / 100.0, 'NaN', NULL, -i, CASE i WHEN 9 THEN 'NaN' ELSE 1.5 END, 2])[c + 1]::numeric(12, 2) AS d,
  (ARRAY[i, i * 0.001, NULL, 1e20 + i, CASE i % 2 WHEN 0 THEN 1.5 ELSE 2 END, 2])[c + 1] AS u,
  (ARRAY[i, 'NaN', NULL, '-0', CASE i WHEN 9 THEN 'NaN' ELSE 1.5 END, '-Infinity']::float8[])[c + 1] AS f,
  (ARRAY[date '2024-01-01' + i, 'infinity', NULL, '-infinity', '2020-01-01', '2024-01-02'])[c + 1] AS day,
  (ARRAY['apple' || i % 3, 'Banana', NULL, 'same prefix ' || md5(i::text), nullif('ä' || i % 4, 'ä2'), 'apple1'])[c + 1] AS s,
  (4000000000 + c)::oid AS o
FROM generate_series(0, 5) c, generate_series(0, 299) i;
ALTER TABLE h.z ADD ch char(8), ADD ci tdext.varchar_ci;
UPDATE h.z SET ch = left(s, 8), ci = s;
CREATE TABLE t.z (LIKE h.z) USING tdext;
DO $$ BEGIN
  FOR k IN 0..4 LOOP
    INSERT INTO t.z SELECT * FROM h.z WHERE c = k;
  END LOOP;
  INSERT INTO t.z SELECT * FROM h.z WHERE c = 5 ON CONFLICT DO NOTHING;
END $$;
SELECT twin.exec('DELETE FROM z WHERE i % 17 = 3');
SELECT twin.exec('ALTER TABLE z ADD extra text DEFAULT ''later''');

-- Whether the rows are those of a heap, and what EXPLAIN counted.
CREATE TABLE h.asked (stmt text, zone text DEFAULT current_setting('timezone'));
CREATE FUNCTION h.scan(stmt text) RETURNS text LANGUAGE sql AS $$
  INSERT INTO h.asked VALUES (stmt);
  SELECT concat_ws('; ', twin.query(stmt), string_agg(btrim(line), '; '))
  FROM twin.plan(stmt, 'ANALYZE') line WHERE line ~ '(Containers|Partitions):'
$$;

SELECT qual, h.scan('SELECT * FROM z WHERE ' || qual) FROM unnest(ARRAY[
  'n = 105', 'n <> 105', 'n < 0', '120 < n', 'n BETWEEN 40 AND 110', 'n > 110 AND n < 105', 'n > 5000000000',
  'n IN (3, 310, NULL)', 'n NOT IN (3, 310)', 'n = 1 OR n > 420', 'n IS NULL', 'n IS NOT NULL', 'n < 10.5',
  'big <= -9223372036854775808', 'big > 9223372036854775806', 'big < 0::int2', 'o > 5',
  'd = 1.5', 'd > 2.985', 'd < -1e30', 'd = ''NaN''', 'd < ''NaN''', 'd = 1.505', 'u = 2', 'u < 0.0025', 'u > 1e20',
  'f = ''NaN''', 'f > 1e300', 'f = 0', 'f < 1.5::float4', 'f <> 1.5',
  'day = ''infinity''', 'day < timestamp ''2024-01-02 00:00:01''', 'day >= timestamptz ''2024-10-01 12:00Z''',
  'day > current_date + 10000', 'day = timestamp ''2020-01-01 01:00''',
  's = ''Banana''', 's <> ''apple1''', 's < ''b'' COLLATE "C"', 's < ''b'' COLLATE "und-x-icu"',
  's > ''same prefix 8'' COLLATE "C"', 's LIKE ''%1''', 's IN (''apple0'', ''apple2'')', 'coalesce(s, ''ä1'') = ''ä1''',
  'ch = ''Banana''', 'ci = ''BANANA ''', 'extra = ''later''', 'extra <> ''later''',
  'n > 100 AND s LIKE ''ä%'' AND i % 2 = 0 AND f > 1', 'n <> 100 AND 1000 / (n - 100) > 100', 'false OR now() IS NULL']) qual;

-- A column under a cast or a monotonic function skips too, and so does a list of any length.
SELECT left(qual, 60), h.scan('SELECT * FROM z WHERE ' || qual) FROM unnest(ARRAY[
  'n > 300.5', 'n = 10.5', '105 = n::int8', 'n::numeric IN (3, 4.5, NULL)', 'big::numeric < -9223372036854775807.5',
  'extract(year FROM day) = 2020', 'extract(year FROM day) > 20000', 'day::timestamp < ''2021-01-01''',
  format('n = ANY (%L)', ARRAY(SELECT 300 + i % 30 FROM generate_series(1, 3000) i))]) qual;

-- Samoa left out 30 December 2011, and Alaska had 18 October 1867 twice.
CREATE TABLE h.clock (tz timestamptz, ts timestamp);
CREATE TABLE t.clock (LIKE h.clock) USING tdext;
SELECT twin.exec(format($$INSERT INTO clock SELECT x, x AT TIME ZONE 'UTC'
                          FROM generate_series(%L, timestamptz %1$L + interval '120 hours', '1 hour') x$$, start::text || ' 00:00Z'))
FROM unnest('{1867-10-16,2011-12-28,2024-01-01}'::date[]) start;
SET timezone = 'Pacific/Apia';
SELECT qual, h.scan('SELECT * FROM clock WHERE ' || qual) FROM unnest(ARRAY[
  'ts::date = ''2011-12-30''', 'date_trunc(''month'', ts) >= ''2012-01-01''', 'tz::date = ''2011-12-30''',
  'tz::date = ''2011-12-31''', 'tz::date <= ''2011-12-29''', 'extract(year FROM tz) IN (2012, 2013)']) qual;
SET timezone = 'America/Sitka';
SELECT h.scan('SELECT * FROM clock WHERE tz::date = ''1867-10-18''');
SELECT h.scan('SELECT * FROM clock WHERE tz::date >= ''1867-10-19''');
RESET timezone;

-- Conditions that can fail run in core's order, which is not the one written.
SELECT twin.query('SELECT i FROM z WHERE ' || qual) FROM unnest(ARRAY[
  '1000 / (n - 100) > 100 AND n - 100 <> 0', 'substr(s, 6)::int > 0 AND s ~ ''^apple''']) qual;

-- An array of a subquery's rows is joined, not searched.
SELECT twin.query(stmt), NOT EXISTS (SELECT FROM twin.plan(stmt) line WHERE line LIKE '%Fallback%') FROM unnest(ARRAY[
  'i = ANY (ARRAY(SELECT n FROM z))', 'n <> ALL (ARRAY(SELECT i FROM z WHERE c = 1))',
  'n > ALL (ARRAY(SELECT big FROM z WHERE c = 9))', 's = ANY (ARRAY(SELECT s FROM z y WHERE y.i = z.i + 1 AND c = 0))']) test,
  format('SELECT c, i, %1$s FROM z WHERE (%1$s) IS NOT FALSE AND (%1$s OR i < 9)', test) stmt;
SELECT twin.query('SELECT c, i FROM z WHERE i = ANY (ARRAY(SELECT ARRAY[n, c] FROM z))');

-- A parameter that only a guard keeps from failing.
SET plan_cache_mode = force_generic_plan;
PREPARE guarded(int) AS SELECT count(*) FROM t.z WHERE $1 = 0 OR n < 100 / $1;
EXECUTE guarded(0);
EXECUTE guarded(10);
DEALLOCATE guarded;
PREPARE listed(int, int[]) AS
SELECT count(*) FILTER (WHERE $1 = 0 OR n IN (100 / $1, $1, 1, 2, 3, 4, 5, 6)), count(n = ANY ($2::int8[])),
       count(*) FILTER (WHERE s <> ALL ($2::text[] || 'Banana'::text)) FROM t.z;
EXECUTE listed(0, '{}');
EXECUTE listed(10, NULL);
EXECUTE listed(10, '{1,2,3,4,5,6,7,NULL}');
DEALLOCATE listed;
RESET plan_cache_mode;

-- System columns.
SELECT count(DISTINCT ctid::text), count(*), min(tableoid::regclass::text) FROM t.z;

-- Partitions are eliminated by quals and by the keys of a join, here with a heap table.
CREATE TABLE h.sales AS SELECT i AS id, date '2024-01-01' + i % 366 AS day FROM generate_series(1, 20000) i;
CREATE TABLE t.sales (LIKE h.sales) USING tdext WITH (primary_index = 'id',
  partition_by = $$RANGE_N(day BETWEEN DATE '2024-01-01' AND DATE '2024-12-31' EACH INTERVAL '1' MONTH)$$);
INSERT INTO t.sales TABLE h.sales;
CREATE TABLE h.holidays AS SELECT date '2024-12-24' + i AS day, repeat('x', 100000) AS note FROM generate_series(0, 2) i;
ANALYZE h.holidays, t.sales;
SELECT h.scan('SELECT count(*), sum(id) FROM sales WHERE day BETWEEN ''2024-03-10'' AND ''2024-04-02''');
SELECT h.scan('SELECT count(*) FROM sales WHERE day > ''2025-01-01''');
SELECT h.scan('SELECT sum(id), sum(length(note)) FROM sales JOIN h.holidays USING (day)');

-- A top-N has its cutoff after the first container, and skips the rest.
CREATE TABLE h.log (id int);
CREATE TABLE t.log (id int) USING tdext;
SELECT twin.exec(format('INSERT INTO log SELECT generate_series(%s, %s)', k * 2000, k * 2000 + 1999))
FROM generate_series(0, 2) k;
SET tdext.amp_workers = 1;
SELECT h.scan('SELECT id FROM log ORDER BY id LIMIT 3');
SELECT h.scan('SELECT id FROM log ORDER BY id DESC LIMIT 3');
RESET tdext.amp_workers;

RESET tdext.default_map;
ALTER TABLE t.z SET (map = td_map1);
ALTER TABLE t.clock SET (map = td_map1);
ALTER TABLE t.sales SET (map = td_map1);
ALTER TABLE t.log SET (map = td_map1);
SELECT count(*), string_agg(stmt, '; ') FILTER (WHERE outcome !~ '^same') AS different
FROM h.asked, set_config('timezone', zone, true) applied, twin.query(stmt || ' -- in ' || applied) outcome;
CALL twin.reset();
