-- Running a step plan: when workers start, streaming, cursors, parameters and failures.
\set SHOW_CONTEXT never
CALL twin.reset();
CREATE TABLE h.f AS SELECT g AS id, g % 100 AS few, repeat('x', g % 40) || g AS name FROM generate_series(1, 20000) g;
CREATE TABLE t.f USING tdext AS TABLE h.f;
ANALYZE t.f;
CREATE FUNCTION t.figure(stmt text, path jsonpath) RETURNS jsonb LANGUAGE sql
  RETURN (SELECT jsonb_path_query_first(p::jsonb, path) FROM twin.plan(stmt, 'ANALYZE, FORMAT JSON') p);
CREATE FUNCTION t.workers(stmt text) RETURNS jsonb LANGUAGE sql RETURN t.figure(stmt, '$.**."Workers Launched"');
SET search_path = t;
SET tdext.amp_workers = 3;

-- Workers start only for enough work, and a query is right without them.
SET tdext.worker_threshold = '1h';
SELECT workers('SELECT sum(id) FROM f');
SET tdext.worker_threshold = 0;
SELECT workers('SELECT sum(id) FROM f');
SET max_parallel_workers = 0;
SELECT workers('SELECT sum(id) FROM f'), sum(id) FROM f;
RESET max_parallel_workers;
CREATE TEMP TABLE mine USING tdext AS TABLE f;
SELECT workers('SELECT sum(id) FROM mine'), sum(id) FROM mine;
DROP TABLE mine;

-- A query inside a worker runs there alone.
CREATE FUNCTION total(wanted int) RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE
  AS 'BEGIN RETURN (SELECT sum(id) FROM t.f WHERE few = wanted); END';
SELECT sum(total(few)) FROM f WHERE id % 1001 = 0;

-- A plain scan and a limit are streamed, and read no more than is fetched.
SELECT workers('SELECT * FROM f');
SELECT figure('SELECT * FROM f LIMIT 5', '$.**.Operations[0]."Actual Rows"')::int < 20000 AS stopped;

-- Cursors, also two at once with spilled results, and statements that write what they select.
SET tdext.query_memory = '64kB';
BEGIN;
DECLARE sorted SCROLL CURSOR WITH HOLD FOR SELECT name, count(*) FROM f GROUP BY name ORDER BY name COLLATE "C";
DECLARE joined CURSOR FOR SELECT length(a.name) > 0 AS ok FROM f a JOIN f b USING (name);
FETCH 2 FROM sorted;
FETCH 1 FROM joined;
SAVEPOINT s;
MOVE 10000 IN joined;
SELECT count(DISTINCT name) / 0 FROM f;
ROLLBACK TO s;
FETCH 1 FROM joined;
FETCH BACKWARD 1 FROM sorted;
CREATE TABLE sums USING heap AS SELECT few, sum(id) FROM f GROUP BY few;
INSERT INTO sums SELECT few, count(*) FROM f GROUP BY few;
COMMIT;
FETCH LAST FROM sorted;
CLOSE sorted;
SELECT count(*), sum(sum) FROM sums;
RESET tdext.query_memory;

-- The step plans of one statement share its budget: the second spills while the first holds rows.
CREATE FUNCTION spilled(stmt text) RETURNS bool LANGUAGE sql
  RETURN figure(stmt, '$.** ? (@.Spilled > 0)') IS NOT NULL;
SET tdext.amp_workers = 1;
SET tdext.query_memory = '8MB';
SELECT n, spilled(format('SELECT generate_series(1, 1) FROM %s', string_agg(format(
  '(SELECT * FROM (SELECT a.name, b.few FROM f a JOIN f b USING (name) WHERE a.id > %s OFFSET 0) j WHERE random() < 2 LIMIT 1) s%1$s', g), ', ')))
FROM (VALUES (1), (8)) v(n), generate_series(1, n) g GROUP BY n ORDER BY n;

-- Nor do many small joins pass it together.
SET tdext.query_memory = '64MB';
SELECT figure('SELECT count(*) FROM f ' || string_agg(format(
  'LEFT JOIN (SELECT id, repeat(name, 5) AS name FROM f OFFSET 0) f%s USING (id)', g), ' ') ||
  ' WHERE concat(' || string_agg(format('f%s.name', g), ', ') || ') IS NOT NULL', '$.**."Peak Memory"')::int < 96 * 1024 AS bounded
FROM generate_series(1, 36) g;
RESET tdext.query_memory;
SET tdext.amp_workers = 3;

-- Parameters of a generic plan, and of each rescan.
SET plan_cache_mode = force_generic_plan;
PREPARE q(int, text) AS SELECT count(*), max(name || $2) FROM f WHERE id < $1;
EXECUTE q(3, 'a');
EXECUTE q(5, NULL);
DEALLOCATE q;
RESET plan_cache_mode;
SELECT twin.query('SELECT g, s.* FROM generate_series(1, 3) g,
                   LATERAL (SELECT few, sum(id) FROM f WHERE few < g GROUP BY 1 ORDER BY 1 DESC LIMIT g) s');

-- Sorted rows keep their order through a spool that workers fill.
SELECT twin.spill('SELECT name, row_number() OVER (PARTITION BY few ORDER BY id) FROM f ORDER BY few, id', 'ordered');

-- Rows from a core plan, values, wide rows, and an error in whichever process meets it.
SELECT twin.query('SELECT sum(id) FROM f JOIN generate_series(1, 5000, 7) g ON g = id');
SELECT twin.spill($$SELECT v.tag, count(*) FROM f JOIN (VALUES (1, 'a'), (2, NULL)) v(few, tag) USING (few) GROUP BY 1$$);
SELECT twin.spill('SELECT md5(wide), n FROM (SELECT repeat(name, 9000) AS wide, count(*) AS n FROM f WHERE id < 20 GROUP BY 1) s');
SELECT twin.modes('SELECT sum(1 / (id - 19999)) FROM f');

RESET ALL;
CALL twin.reset();
