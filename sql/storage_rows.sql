-- Reading and changing rows that are packed, in the delta, or some of each.
CALL twin.reset();
SET tdext.vectorize = off;
CREATE TABLE h.r (id int, grp int, amount numeric(10,2), note text);
CREATE TABLE t.r (LIKE h.r) USING tdext;
CREATE VIEW t.places AS
SELECT count(*) FILTER (WHERE ctid >= '(2147483648,0)') AS packed,
       count(*) FILTER (WHERE ctid < '(2147483648,0)') AS delta FROM t.r;

SELECT twin.exec($$INSERT INTO r SELECT i, i % 7, i / 3.0, nullif('note ' || i % 100, 'note 5')
                   FROM generate_series(1, 70000) i RETURNING id$$);
TABLE t.places;
SELECT tdext.pack('t.r');
SELECT twin.exec($$INSERT INTO r VALUES (70001, 1, 1, 'late'), (70002, NULL, NULL, NULL)$$);
TABLE t.places;
SELECT twin.ordered('SELECT md5(string_agg(r::text, $$,$$ ORDER BY id)) FROM r');

-- One row, every other row, a dense range, and a join in no particular order.
SELECT twin.query('UPDATE r SET note = $$one$$ WHERE id = 300 RETURNING *');
SELECT twin.exec('DELETE FROM r WHERE id % 2 = 0 AND id < 5000');
SELECT twin.exec('UPDATE r SET amount = amount + 1 WHERE id BETWEEN 65000 AND 70001');
SELECT twin.exec('UPDATE r SET grp = -1 FROM (SELECT i * 7919 % 70000 FROM generate_series(1, 300) i) v(k)
                  WHERE id = k');
SELECT twin.query('DELETE FROM r WHERE id IN (1, 65001, 70002) RETURNING *');
SELECT twin.exec($$MERGE INTO r USING (VALUES (3), (5), (4)) v(k) ON id = k
                   WHEN MATCHED AND id = 3 THEN DELETE WHEN MATCHED THEN UPDATE SET note = 'merged'
                   WHEN NOT MATCHED THEN INSERT (id) VALUES (k)$$);
SELECT twin.exec($$MERGE INTO r USING (VALUES (7), (7)) v(k) ON id = k
                   WHEN MATCHED THEN UPDATE SET grp = 0$$);
SELECT twin.exec('UPDATE r SET grp = k FROM (VALUES (9), (9)) v(k) WHERE id = k');
TABLE t.places;
SELECT twin.query('SELECT count(*), sum(hashtext(r::text)) FROM r');

-- Rollback undoes marks, also rows that were added to a mark after it was inserted.
BEGIN;
SELECT twin.exec('DELETE FROM r WHERE id BETWEEN 10000 AND 10100');
SAVEPOINT s;
SELECT twin.exec('DELETE FROM r WHERE id BETWEEN 10101 AND 10200');
SELECT twin.query('SELECT id FROM r WHERE id BETWEEN 10000 AND 10300 FOR UPDATE');
ROLLBACK TO s;
SELECT twin.exec('UPDATE r SET grp = 77 WHERE id BETWEEN 10000 AND 10300');
COMMIT;
BEGIN;
SELECT twin.exec('DELETE FROM r');
SELECT tdext.pack('t.r');
ROLLBACK;
SELECT twin.query('SELECT count(*), sum(hashtext(r::text)) FROM r');
SELECT tdext.pack('t.r');
TABLE t.places;
SELECT twin.query('SELECT count(*), sum(hashtext(r::text)) FROM r');

-- A parallel scan, which takes a local table, with and without the leader.
ALTER TABLE t.r SET (map = 'td_localmap');
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
INSERT INTO t.r VALUES (0, 0, 0, 'delta');
SELECT count(*) > 0 AS parallel FROM twin.plan('SELECT count(*) FROM r') p WHERE p ~ 'Parallel';
SELECT count(*), sum(id) FROM t.r;
SET parallel_leader_participation = off;
SELECT count(*), sum(id) FROM t.r;
SELECT count(*), sum(id) FROM h.r;
RESET ALL;
SET tdext.vectorize = off;

-- Scrolling across the edges between one instance's containers and delta; WHERE CURRENT OF.
CREATE TABLE t.s (a int) USING tdext WITH (map = 'td_localmap');
INSERT INTO t.s VALUES (1), (2), (3);
SELECT tdext.pack('t.s');
DELETE FROM t.s WHERE a = 2;
INSERT INTO t.s VALUES (4), (5);
BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT a FROM t.s;
FETCH ALL FROM c;
FETCH BACKWARD 3 FROM c;
FETCH 1 FROM c;
FETCH BACKWARD ALL FROM c;
FETCH 1 FROM c;
UPDATE t.s SET a = a + 10 WHERE CURRENT OF c RETURNING a;
UPDATE t.s SET a = a + 10 WHERE CURRENT OF c RETURNING a;
FETCH ALL FROM c;
SELECT tdext.pack('t.s');
ROLLBACK;

-- By TID, and system columns.
SELECT a, xmax, tableoid::regclass FROM t.s WHERE ctid = (SELECT ctid FROM t.s WHERE a = 3);
SELECT count(*) FROM t.s WHERE ctid IN ('(2147483649,2)', '(2147483649,200)', '(2147483649,999)',
                                        '(4000000000,1)', '(2147483648,1)', '(77,1)');

-- A transaction may pack its own rows.
BEGIN;
INSERT INTO t.s VALUES (6);
SELECT tdext.pack('t.s');
UPDATE t.s SET a = 7 WHERE a = 6;
SELECT tdext.pack('t.s');
SELECT array_agg(a), bool_and(ctid >= '(2147483648,0)') AS packed FROM t.s;
COMMIT;

-- TABLESAMPLE reaches both places, and repeats.
SELECT count(*) FROM t.r TABLESAMPLE SYSTEM (100);
SELECT count(*) BETWEEN 500 AND 850 AS about_right FROM t.r TABLESAMPLE BERNOULLI (1) REPEATABLE (1);
SELECT (SELECT sum(id) FROM t.r TABLESAMPLE SYSTEM (5) REPEATABLE (2)) =
       (SELECT sum(id) FROM t.r TABLESAMPLE SYSTEM (5) REPEATABLE (2)) AS repeats;

-- No columns, and values larger than a page.
CREATE TABLE t.nothing () USING tdext;
INSERT INTO t.nothing SELECT FROM generate_series(1, 3);
SELECT tdext.pack('t.nothing');
SELECT count(*) FROM t.nothing;
CREATE TABLE h.big (id int, v text);
CREATE TABLE t.big (LIKE h.big) USING tdext;
SELECT twin.exec($$INSERT INTO big SELECT i, (SELECT string_agg(md5(i || '.' || k), '')
                   FROM generate_series(1, 3000) k) FROM generate_series(1, 3) i RETURNING id$$);
SELECT tdext.pack('t.big');
SELECT twin.exec('UPDATE big SET id = -id WHERE id = 2');
SELECT twin.query('SELECT id, md5(v) FROM big');

-- A moved row leaves no toasted value behind, and keeps them all if the move is rolled back.
-- The table is local, since this reads its TOAST relation.
CREATE TABLE h.long (id int, v text);
CREATE TABLE t.long (LIKE h.long) USING tdext WITH (map = 'td_localmap');
ALTER TABLE t.long ALTER v SET STORAGE EXTERNAL;
SELECT reltoastrelid::regclass AS toast FROM pg_class WHERE oid = 't.long'::regclass \gset
SELECT twin.exec($$INSERT INTO long VALUES (1, repeat('a', 9000)), (2, repeat('b', 9000))$$);
BEGIN;
SELECT tdext.pack('t.long');
ROLLBACK;
SELECT count(DISTINCT chunk_id) AS toasted FROM :toast WHERE chunk_id >= 10000;
SELECT tdext.pack('t.long');
SELECT count(DISTINCT chunk_id) AS toasted FROM :toast WHERE chunk_id >= 10000;
SELECT twin.query('SELECT id, md5(v) FROM long');

-- Who may pack what.
SELECT tdext.pack('h.r');
SELECT tdext.pack('t.places');
SELECT tdext.pack(NULL);
BEGIN READ ONLY;
SELECT tdext.pack('t.s');
ROLLBACK;
CREATE ROLE regress_storage_reader;
GRANT USAGE ON SCHEMA t TO regress_storage_reader;
GRANT SELECT, UPDATE ON t.s TO regress_storage_reader;
SET ROLE regress_storage_reader;
SELECT tdext.pack('t.s');
UPDATE t.s SET a = 8 WHERE a = 7 RETURNING a;
RESET ROLE;
CALL twin.reset();
DROP ROLE regress_storage_reader;
