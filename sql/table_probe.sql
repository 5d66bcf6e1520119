-- Equality on the primary index probes; other conditions skip containers.
CALL twin.reset();
SET tdext.vectorize = off;
SET max_parallel_workers_per_gather = 0;
CREATE TABLE h.a (k int, g int, s text, n numeric(9,2), f float8, d date);
CREATE TABLE t.a (LIKE h.a) USING tdext WITH (primary_index = 'k');
CREATE TABLE h.b (name tdext.varchar_ci(12), code char(4), id uuid, n numeric, v int);
CREATE TABLE t.b (LIKE h.b) USING tdext WITH (primary_index = 'name, code, id, n');
CREATE TABLE public.wanted (k bigint);
INSERT INTO wanted VALUES (3), (3), (10007), (NULL), (-1), (99999);
CREATE FUNCTION public.load_run(first int) RETURNS text LANGUAGE sql RETURN twin.exec(format(
  $$INSERT INTO a SELECT CASE WHEN i %% 10 = 0 THEN 0 WHEN i %% 999 > 0 THEN i END, i, 's' || i, i / 4.0, i / 8.0,
                         date '2020-01-01' + i / 100 FROM generate_series(%s, %s) i$$, first, first + 9999));
SELECT load_run(first) FROM unnest(ARRAY[1, 10001, 20001]) first;
SELECT twin.exec($$INSERT INTO a VALUES (3, -1), (-1, -1), (0, -1)$$);
SELECT twin.exec($$INSERT INTO b SELECT 'Name' || i % 50, 'c' || i % 2, md5((i % 5)::text)::uuid, i % 4 / 2.0, i FROM generate_series(1, 400) i$$);
SELECT tdext.pack('t.b');
SELECT twin.exec($$INSERT INTO b SELECT * FROM b WHERE v < 9$$);
ANALYZE t.a, t.b, wanted;

-- The answer, the kind of scan and the containers that it read.  On a cluster each load has left a
-- container on every node, and a scan meets them all, so its counts are given per node.
CREATE FUNCTION public.try(statement text, OUT answer text, OUT scan text, OUT containers text)
LANGUAGE sql AS $$
  SELECT twin.query(statement), scan,
         'read=' || (counts[1]::int + nodes - 1) / nodes || ' skipped=' || counts[2]::int / nodes
  FROM (SELECT max(substring(line FROM 'Tdext\w+|Seq Scan on [ab]')) AS scan,
               max(regexp_match(line, 'Containers: read=(\d+) skipped=(\d+)')) AS counts,
               CASE WHEN bool_or(line ~ 'TdextProbe') THEN 1
                    ELSE coalesce(max(regexp_count(line, 'node\d')) FILTER (WHERE line ~ 'Nodes:'), 1) END AS nodes
        FROM twin.plan(statement, 'ANALYZE') line) plan
$$;
SELECT * FROM unnest(ARRAY[
  'k = 3', '10007 = k', 'k = 3::bigint', 'k = 3.0', 'k = 3.5', 'k = 0', 'k IS NULL', 'k = 123456',
  'k IN (3, 3, 10007, NULL)', 'k = 3 OR (k = 4 AND g > 4)', 'k = (SELECT max(k) FROM wanted)', 'k = ANY (''{}'')',
  'k = 3 OR g = 5', 'k = g + 4', 'k = 3::float8',
  'g < 100', 'g > 20000::bigint', 'g IN (5, 25000)', 'g > 29999.5', 'g IS NULL', 'n >= 7500', 'n < 0.25', 'f = 1300',
  'f > ''NaN''', 'd = timestamp ''2020-01-05''', 'extract(year FROM d) > 2020', 'g < 100 AND s LIKE ''%7''',
  's = ''s9999''', 's IN (''s30000'', NULL)', 's COLLATE "C" >= ''s4''', 's COLLATE "C" < ''s10000'''
]) condition, try('SELECT * FROM a WHERE ' || condition);
SELECT * FROM try($$SELECT v FROM b WHERE name = 'NAME1 ' AND code = 'c1' AND id = md5('1')::uuid AND n = 0.50$$);
SELECT * FROM try($$SELECT v FROM b WHERE name IN ('name1', 'name6') AND code = ANY ('{c0,c1}'::text[]) AND id = md5('1')::uuid AND n IN (0.5, 1)$$);
SELECT * FROM try($$SELECT v FROM b WHERE name = 'name1' AND code = 'c1' AND n = 0.5$$);
SELECT * FROM try($$SELECT a, tableoid = 'a'::regclass, xmin::text <> '0' FROM a WHERE k = 3$$);

-- Joins, subqueries and parameters.
SELECT twin.outline('SELECT s FROM wanted LEFT JOIN a USING (k)');
SELECT * FROM try('SELECT s FROM wanted LEFT JOIN a USING (k)');
SELECT * FROM try('SELECT (SELECT count(*) FROM a WHERE a.k = w.k + 1) FROM wanted w');
SELECT answer, scan, containers ~ 'read=[1-3] skipped=1[5-7]' AS skips
FROM try('SELECT (SELECT count(*) FROM a WHERE a.g = w.k) FROM wanted w');
SET plan_cache_mode = force_generic_plan;
PREPARE by_key(int[]) AS SELECT k, g FROM t.a WHERE k = ANY ($1) ORDER BY 1, 2;
SELECT twin.outline($$EXECUTE by_key('{}')$$);
EXECUTE by_key('{3, 4}');
EXECUTE by_key(NULL);

-- Writing and locking through a probe.
SELECT twin.outline('UPDATE a SET g = 0 WHERE k = 3 RETURNING g');
SELECT twin.query('UPDATE a SET g = g + 1 WHERE k = 3 RETURNING *'),
       twin.query('UPDATE a SET k = 5 WHERE k IN (4, 5) RETURNING *'),
       twin.query('DELETE FROM a WHERE k = 0 AND g % 3 = 0 RETURNING *'),
       twin.query('SELECT * FROM a WHERE k = 0 FOR UPDATE');
SELECT twin.exec($$MERGE INTO a USING (SELECT DISTINCT k FROM wanted) w ON a.k = w.k
                   WHEN MATCHED THEN UPDATE SET s = 'merged' WHEN NOT MATCHED THEN INSERT VALUES (w.k)$$),
       twin.query('SELECT * FROM a WHERE k IN (0, 3, 4, 5, 99999)');
BEGIN;
DECLARE probed CURSOR FOR SELECT g FROM t.a WHERE k = 11;
FETCH probed;
DELETE FROM t.a WHERE CURRENT OF probed RETURNING g;
DECLARE scanned SCROLL CURSOR FOR SELECT g / 100 FROM t.a WHERE g BETWEEN 10101 AND 10103;
FETCH ALL scanned;
FETCH BACKWARD 2 scanned;
ROLLBACK;

-- Turned off.
SET tdext.enable_row_scan = off;
SELECT * FROM try('SELECT * FROM a WHERE k = 3');
RESET tdext.enable_row_scan;

-- In parallel, which takes a local table.
TRUNCATE h.a, t.a;
ALTER TABLE t.a SET (map = 'td_localmap');
SELECT load_run(first) FROM unnest(ARRAY[1, 10001, 20001]) first;
ANALYZE t.a;
SET max_parallel_workers_per_gather = 2;
SET min_parallel_table_scan_size = 0;
SET parallel_setup_cost = 0;
SELECT twin.plan('SELECT count(*) FROM a WHERE g > 15000');
SELECT * FROM try('SELECT count(*), sum(n) FROM a WHERE g > 15000');
DROP FUNCTION try, load_run;
DROP TABLE wanted;
CALL twin.reset();
