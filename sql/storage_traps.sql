-- Places where core assumes that a table is a heap.  Most would lose rows without an error.
CALL twin.reset();
SET search_path = t;
SET tdext.vectorize = off;
CREATE FUNCTION places(rel regclass, OUT packed bigint, OUT delta bigint) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format($q$SELECT count(*) FILTER (WHERE ctid >= '(2147483648,0)'),
                           count(*) FILTER (WHERE ctid < '(2147483648,0)') FROM %s$q$, rel)
  INTO packed, delta;
END $$;
CREATE FUNCTION estimate(query text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
  plan json;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  RETURN plan -> 0 -> 'Plan' ->> 'Plan Rows';
END $$;

-- VACUUM FULL and CLUSTER keep packed rows, and their indexes find them.
CREATE TABLE a (id int PRIMARY KEY, v text) USING tdext;
INSERT INTO a SELECT i, 'v' || i FROM generate_series(1000, 1, -1) i;
SELECT tdext.pack('a');
DELETE FROM a WHERE id % 10 = 0;
UPDATE a SET v = repeat('long', 100000) WHERE id = 7;
VACUUM FULL a;
SET enable_seqscan = off;
SELECT count(*), sum(length(v)) FROM a WHERE id > 0;
RESET enable_seqscan;
CLUSTER a USING a_pkey;
SELECT count(*), sum(length(v)) FROM a;
SELECT tdext.pack('a');
CLUSTER a;
-- On a cluster the offset of a TID also tells the node, and each node has its own order.
SELECT count(*) AS out_of_order
FROM (SELECT id < lag(id) OVER (PARTITION BY (ctid::text::point)[1]::int / 512 ORDER BY ctid) AS falls FROM a) s
WHERE falls;

-- VACUUM FULL forgets the defaults of added columns; the rows keep their values.
ALTER TABLE a ADD COLUMN added int DEFAULT 5;
ALTER TABLE a ALTER COLUMN added SET DEFAULT 6, DROP COLUMN v;
INSERT INTO a VALUES (2000);
SELECT added, count(*) FROM a GROUP BY 1 ORDER BY 1;
VACUUM FULL a;
SELECT added, count(*) FROM a GROUP BY 1 ORDER BY 1;
ALTER TABLE a ALTER COLUMN added TYPE text USING 'was ' || added;
SELECT added, count(*) FROM a GROUP BY 1 ORDER BY 1;

-- TRUNCATE in the creating transaction empties files in place, and rebuilds indexes first.
BEGIN;
CREATE TABLE b (id int PRIMARY KEY) USING tdext;
INSERT INTO b VALUES (1), (2);
SELECT tdext.pack('b');
SELECT count(*) FROM b;
TRUNCATE b;
INSERT INTO b VALUES (2), (3), (4);
SELECT tdext.pack('b');
SET LOCAL enable_seqscan = off;
SELECT array_agg(id) FROM b WHERE id > 0;
COMMIT;

-- Any other TRUNCATE may rebuild them while the TOAST index is stale; it can be rolled back.
BEGIN;
TRUNCATE b;
SELECT count(*) FROM b;
ROLLBACK;
SELECT array_agg(id) FROM b;
TRUNCATE b;
INSERT INTO b VALUES (2);
SELECT * FROM places('b');

-- A heap without a TOAST relation gets one when it is converted, with rows or without.
CREATE TABLE c (id int PRIMARY KEY);
CREATE TABLE c_empty (id int);
INSERT INTO c SELECT generate_series(1, 500);
ALTER TABLE c SET ACCESS METHOD tdext;
ALTER TABLE c_empty SET ACCESS METHOD tdext;
SELECT r.relname, m.amname AS toast_method
FROM pg_class r JOIN pg_class s ON s.oid = r.reltoastrelid JOIN pg_am m ON m.oid = s.relam
WHERE r.oid IN ('c'::regclass, 'c_empty'::regclass) ORDER BY 1;
SELECT * FROM places('c');
DELETE FROM c WHERE id > 400;
ALTER TABLE c SET ACCESS METHOD heap;
SELECT * FROM places('c');

-- The TIDs of an aborted container are not used again, so its index entries find nothing.
-- The table is local, since this shows TIDs and works on its TOAST relation.
CREATE TABLE d (id int UNIQUE) USING tdext WITH (map = 'td_localmap');
BEGIN;
INSERT INTO d SELECT generate_series(1, 300);
SAVEPOINT s;
SELECT tdext.pack('d');
SELECT min(ctid) FROM d;
ROLLBACK TO s;
SELECT * FROM places('d');
ROLLBACK;
INSERT INTO d SELECT generate_series(291, 600);
SELECT tdext.pack('d');
SELECT min(ctid) FROM d;
SET enable_seqscan = off;
SELECT count(*) FROM d WHERE id <= 300;
RESET enable_seqscan;

-- Marks have keys of their own, so the TOAST relation can be reindexed and rewritten.
SELECT count(*) FROM (SELECT FROM d FOR KEY SHARE) s;
SELECT count(*) FROM (SELECT FROM d FOR UPDATE) s;
BEGIN;
DELETE FROM d WHERE id < 400;
ROLLBACK;
DELETE FROM d WHERE id < 400 AND id % 2 = 0;
DELETE FROM d WHERE id < 400;
SELECT reltoastrelid::regclass AS toast FROM pg_class WHERE oid = 'd'::regclass \gset
REINDEX TABLE d;
REINDEX TABLE CONCURRENTLY d;
VACUUM FULL :toast;
SELECT count(*), min(id) FROM d;
INSERT INTO d VALUES (400);

-- ANALYZE samples packed rows, and does not disturb later inserts.
CREATE TABLE e (id int, kind int) USING tdext WITH (autovacuum_enabled = off);
INSERT INTO e SELECT i, i % 4 FROM generate_series(1, 40000) i;
SELECT tdext.pack('e');
SELECT estimate('TABLE e') AS before_analyze;
VACUUM e;
SELECT reltuples, estimate('TABLE e') AS after_vacuum FROM pg_class WHERE oid = 'e'::regclass;
SET tdext.vectorize = on;
DELETE FROM e WHERE id > 10000;
SET tdext.vectorize = off;
INSERT INTO e VALUES (0, 9);
ANALYZE e;
SELECT reltuples, estimate('TABLE e') AS after_analyze, estimate('SELECT * FROM e WHERE kind = 1')
FROM pg_class WHERE oid = 'e'::regclass;
SELECT n_distinct FROM pg_stats WHERE schemaname = 't' AND tablename = 'e' ORDER BY attname;
SELECT tdext.pack('e');
SELECT estimate('TABLE e') AS after_pack;

-- The sample of a parent is shared out by its children's rows, not by the sizes of their deltas.
CREATE TABLE family (kind int) PARTITION BY LIST (kind);
CREATE TABLE large PARTITION OF family FOR VALUES IN (1) USING tdext;
CREATE TABLE small PARTITION OF family FOR VALUES IN (2) USING heap;
INSERT INTO large SELECT 1 FROM generate_series(1, 18000);
INSERT INTO small SELECT 2 FROM generate_series(1, 2000);
SET default_statistics_target = 10;
ANALYZE family;
RESET default_statistics_target;
SELECT most_common_vals, most_common_freqs[1] BETWEEN 0.85 AND 0.95 AS nine_tenths
FROM pg_stats WHERE schemaname = 't' AND tablename = 'family';

-- Index builds cover packed rows and the delta, HOT chains and all.
UPDATE e SET kind = 8 WHERE id = 1;
UPDATE e SET kind = 7 WHERE id = 1;
\set VERBOSITY terse
CREATE UNIQUE INDEX e_unique ON e (kind);
CREATE UNIQUE INDEX CONCURRENTLY e_failed ON e (kind);
\set VERBOSITY default
INSERT INTO e VALUES (-1, 0);
DROP INDEX e_failed;
CREATE UNIQUE INDEX CONCURRENTLY e_id ON e (id);
CREATE INDEX e_partial ON e ((id * 2)) WHERE kind > 2;
SET enable_seqscan = off;
SELECT kind FROM e WHERE id = 1;
EXPLAIN (COSTS OFF) SELECT count(*) FROM e WHERE id * 2 < 100 AND kind > 2;
SELECT count(*) FROM e WHERE id * 2 < 100 AND kind > 2;

-- An index-only scan checks every packed row, and VACUUM removes the entries of dead ones.
-- A cluster makes it a plain index scan.
SET tdext.vectorize = on;
DELETE FROM e WHERE id BETWEEN 100 AND 9000;
SET tdext.vectorize = off;
SELECT count(*) AS by_index FROM twin.plan('SELECT count(id) FROM e WHERE id > 0') line
WHERE line ~ CASE WHEN EXISTS (SELECT FROM tdext.nodes WHERE id > 0) THEN 'Index Scan' ELSE 'Index Only Scan' END;
SELECT count(id) FROM e WHERE id > 0;
VACUUM e;
SELECT count(id) FROM e WHERE id > 0;

-- Hash, GiST and SP-GiST work; the types that need bitmap scans are refused.
CREATE TABLE f (id int, r int4range, EXCLUDE USING gist (r WITH &&)) USING tdext;
INSERT INTO f SELECT i, int4range(10 * i, 10 * i + 5) FROM generate_series(1, 100) i;
SELECT tdext.pack('f');
CREATE INDEX ON f USING hash (id);
CREATE INDEX ON f USING spgist (r);
ALTER TABLE f ADD EXCLUDE USING btree ((id + 1) WITH =);
INSERT INTO f VALUES (0, '[12,13)');
SELECT r FROM f WHERE id = 3;
SELECT id FROM f WHERE r @> 52;
CREATE INDEX ON f USING brin (id);
CREATE INDEX ON f USING gin ((ARRAY[id]));
CLUSTER f USING f_r_excl;
RESET enable_seqscan;
CALL twin.reset();
