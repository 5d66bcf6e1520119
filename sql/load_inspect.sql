-- tdext.skew and tdext.check_table, and who may call them and tdext.blocks.
CALL twin.reset();
\pset format unaligned
\pset tuples_only on

CREATE TABLE t.x (a int, b int) USING tdext WITH (primary_index = 'a');
INSERT INTO t.x SELECT least(i, 1500), i FROM generate_series(1, 2000) i;
INSERT INTO t.x VALUES (1, 0), (2, 0);
DELETE FROM t.x WHERE b BETWEEN 10 AND 19;
SELECT column_name, sum(rows), sum(deleted_rows), sum(raw_bytes) FROM tdext.blocks('t.x') GROUP BY 1 ORDER BY 1;

-- Each live row counts once, on the AMP of its hash.
SELECT count(*) = tdext.hashamp() + 1, sum(rows), bool_and(rows = n), bool_and(bytes > 0)
FROM tdext.skew('t.x')
FULL JOIN (SELECT tdext.hashamp(tdext.hashbucket(tdext.hashrow(a))) AS amp, count(*) AS n
           FROM t.x GROUP BY 1) expected USING (amp);
CREATE TABLE t.even USING tdext AS SELECT generate_series(1, 1600) a;
SELECT sum(rows), max(rows) - min(rows) <= 1 FROM tdext.skew('t.even');

-- Where nothing is damaged, salvage returns every live row.
ALTER TABLE t.even ADD gone int, ADD note text DEFAULT 'old';
INSERT INTO t.even VALUES (0);
ALTER TABLE t.even DROP gone, ADD late int DEFAULT 7;
DELETE FROM t.even WHERE a > 1;
SELECT * FROM tdext.salvage(NULL::t.even) ORDER BY a;
SELECT * FROM tdext.salvage(1);

-- Functions that break their promise to be immutable make an index and a partitioning go wrong.
CREATE FUNCTION t.f(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1; END';
CREATE INDEX by_key ON t.x (t.f(b));
CREATE INDEX by_predicate ON t.x (b) WHERE t.f(b) > 1000;
CREATE TABLE t.parted (a int) USING tdext WITH (partition_by = 'CASE_N(t.f(a) < 500, NO CASE)');
INSERT INTO t.parted SELECT generate_series(1, 1000);
SELECT * FROM tdext.check_table('t.x') UNION ALL SELECT * FROM tdext.check_table('t.parted');
CREATE OR REPLACE FUNCTION t.f(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 + 1; END';
SELECT DISTINCT container IS NOT NULL, index_name, regexp_replace(regexp_replace(problem, '^node \S+ ', ''), '\d+', 'N', 'g')
FROM unnest('{t.x,t.parted}'::regclass[]) relid, tdext.check_table(relid) ORDER BY 1, 2;
REINDEX TABLE t.x;
SELECT * FROM tdext.check_table('t.x');

CREATE FUNCTION t.states(argument text) RETURNS text LANGUAGE sql AS $$
  SELECT string_agg((twin.outcome('t', format('SELECT count(*) FROM tdext.%s(%s)', f, argument), 'query')).summary, ', ')
  FROM unnest('{blocks,skew,check_table}'::text[]) f
$$;
CREATE TABLE h.x (a int) USING heap;
SELECT t.states(argument) FROM unnest(ARRAY['NULL', '0', '''h.x''', '''t.by_key''']) argument;

-- They need the right to read every column and every row.
CREATE ROLE regress_load_inspect;
GRANT USAGE ON SCHEMA t TO regress_load_inspect;
CREATE FUNCTION t.states_as_user() RETURNS text LANGUAGE sql SET role = regress_load_inspect
AS $$ SELECT t.states('''t.x''') || ', ' || (twin.outcome('t', 'SELECT count(*) FROM tdext.salvage(NULL::x)', 'query')).summary $$;
SELECT t.states_as_user();
GRANT SELECT (a) ON t.x TO regress_load_inspect;
SELECT t.states_as_user();
GRANT SELECT (b) ON t.x TO regress_load_inspect;
SELECT t.states_as_user();
ALTER TABLE t.x ENABLE ROW LEVEL SECURITY;
SELECT t.states_as_user();

CALL twin.reset();
DROP ROLE regress_load_inspect;
