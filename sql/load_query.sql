-- INSERT ... SELECT and CREATE TABLE AS through the bulk loader.
CALL twin.reset();
\pset format unaligned
\pset tuples_only on

-- Runs are counted for each node, which has 16 AMPs.
CREATE FUNCTION pg_temp.packed(rel regclass) RETURNS text LANGUAGE sql AS $$
  SELECT format('%s rows in %s runs, %s problems', coalesce(sum(rows), 0),
                count(DISTINCT run) / (SELECT count(*) / 16 FROM tdext.skew(rel)),
                (SELECT count(*) FROM tdext.check_table(rel)))
  FROM (SELECT DISTINCT container, run, rows FROM tdext.blocks(rel)) b
$$;

CREATE TABLE h.x (gone int, a int NOT NULL, b text DEFAULT 'b', c int CHECK (c <> 13),
                  d int GENERATED ALWAYS AS (a + 1) STORED) USING heap;
CREATE TABLE t.x (LIKE h.x INCLUDING ALL) USING tdext WITH (primary_index = 'a');
SELECT twin.exec('ALTER TABLE x DROP gone'), twin.exec('CREATE UNIQUE INDEX ON x (d)');

-- One row short of tdext.load_min_rows, and just enough.
SELECT twin.exec('INSERT INTO x (a) SELECT generate_series(1, 999)');
SELECT pg_temp.packed('t.x');
SELECT twin.exec('INSERT INTO x (a) SELECT generate_series(1000, 1999)');
SELECT pg_temp.packed('t.x');

-- The statement does not see its own rows.
SELECT twin.exec('INSERT INTO x (a, b) SELECT a + 2000, b || a FROM x');
SELECT pg_temp.packed('t.x');

-- Constraints, among the held rows and after them.
SELECT twin.exec(format('INSERT INTO x (a, c) SELECT %s FROM generate_series(5001, 7000) i', list))
FROM unnest(ARRAY['nullif(i, 5002), 0', 'nullif(i, 6999), 0', 'i, i - 4990', 'i, 7010 - i',
                  'least(i, 6999), 0', 'i - 1003, 0']) list;
SELECT twin.query('SELECT * FROM x');
SELECT pg_temp.packed('t.x');

-- What needs each row as it is written takes the delta.
SELECT twin.exec('TRUNCATE x');
SELECT twin.query('INSERT INTO x (a) SELECT generate_series(1, 1000) RETURNING d');
SELECT twin.exec('INSERT INTO x (a) SELECT generate_series(501, 2000) ON CONFLICT DO NOTHING');
CREATE FUNCTION pg_temp.next_key() RETURNS int LANGUAGE plpgsql
AS $$ BEGIN RETURN (SELECT d FROM x ORDER BY d DESC LIMIT 1); END $$;
SELECT twin.exec('INSERT INTO x (a) SELECT pg_temp.next_key() FROM generate_series(1, 1000)');
SELECT twin.query('SELECT * FROM x');
SELECT pg_temp.packed('t.x');

-- A prepared statement decides anew each time, and EXPLAIN ANALYZE runs it.
TRUNCATE t.x;
PREPARE fill(int, int) AS INSERT INTO t.x (a) SELECT generate_series($1, $2);
SET plan_cache_mode = force_generic_plan;
EXECUTE fill(1, 10);
EXECUTE fill(11, 2010);
SELECT count(*) > 0 FROM twin.plan('EXECUTE fill(2011, 3010)', 'ANALYZE');
SELECT count(*) FROM t.x;
SELECT pg_temp.packed('t.x');
RESET plan_cache_mode;

-- A load that is rolled back leaves its keys free.
BEGIN;
SAVEPOINT before_load;
EXECUTE fill(5001, 7000);
ROLLBACK TO before_load;
EXECUTE fill(5001, 7000);
COMMIT;
SELECT count(*) FROM t.x;
SELECT pg_temp.packed('t.x');
DEALLOCATE fill;

-- A SET table drops the duplicates of a query, and refuses those of VALUES.
CREATE TABLE t.s (a int, b int) USING tdext WITH (primary_index = 'a', multiset = false);
SELECT (twin.outcome('t', 'INSERT INTO s SELECT i % 1500, 0 FROM generate_series(1, 2000) i', 'exec')).summary;
SELECT (twin.outcome('t', 'INSERT INTO s VALUES ' || string_agg(format('(%s, 1)', i % 1500), ','), 'exec')).summary
FROM generate_series(1, 2000) i;

-- New tables, also from a parallel plan.
CREATE TABLE t.few USING tdext AS SELECT generate_series(1, 10) a;
CREATE TABLE t.many USING tdext WITH (primary_index = 'a') AS SELECT generate_series(1, 3000) a;
CREATE MATERIALIZED VIEW t.view USING tdext AS SELECT generate_series(1, 3000) a;
CREATE TEMP TABLE private USING tdext AS SELECT generate_series(1, 3000) a;
CREATE TABLE h.source USING heap AS SELECT i AS a, i % 100 AS b FROM generate_series(1, 150000) i;
SET maintenance_work_mem = '1MB';
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
CREATE TABLE t.gathered USING tdext AS SELECT * FROM h.source;
RESET parallel_setup_cost;
SELECT rel, pg_temp.packed(rel) FROM unnest('{t.few,t.many,t.view,private,t.gathered}'::regclass[]) rel;
SELECT (SELECT sum(a) FROM t.few), (SELECT sum(a) FROM t.many), (SELECT sum(a) FROM t.gathered);

-- Input in random partition order, several times larger than memory, still makes one run in which
-- only neighbouring containers share a partition; alone and with workers.  This and the rest are
-- about the order of one instance's containers.
SET tdext.default_map = td_localmap;
CREATE TABLE t.ordered (a int, b int) USING tdext
WITH (primary_index = 'a', partition_by = 'RANGE_N(b BETWEEN 0 AND 99 EACH 1)');
CREATE VIEW t.overlap AS
SELECT count(*) > 2 AS several, count(*) FILTER (WHERE first_partition < before) AS overlapping
FROM (SELECT first_partition, lag(last_partition) OVER (ORDER BY container) AS before
      FROM tdext.blocks('t.ordered') WHERE column_name = 'a') b;
SET tdext.amp_workers = 1;
INSERT INTO t.ordered SELECT * FROM h.source;
SELECT *, pg_temp.packed('t.ordered') FROM t.overlap;
TRUNCATE t.ordered;
SET tdext.amp_workers = 3;
INSERT INTO t.ordered SELECT * FROM h.source;
SELECT *, pg_temp.packed('t.ordered') FROM t.overlap;
SELECT count(DISTINCT a), sum(b) FROM t.ordered;

-- Without a primary index, rows keep their order.
CREATE TABLE t.sequence USING tdext AS SELECT generate_series(1, 150000) a;
SELECT count(*) FROM (SELECT a, row_number() OVER (ORDER BY ctid) n FROM t.sequence) s WHERE a <> n;

CALL twin.reset();
