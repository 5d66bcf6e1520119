-- Core's executor on tables with primary indexes, whose rows may lie on several nodes.
CALL twin.reset();
SET tdext.vectorize = off;
SET client_min_messages = warning;

-- Runs DDL on both sides; tdext's gets the options in place of each {options}.
CREATE PROCEDURE public.both_sides(ddl text) LANGUAGE plpgsql AS $$
BEGIN
  SET LOCAL search_path = h;
  EXECUTE regexp_replace(ddl, '\{([a-z_]+ = [^}]*)\}', '', 'g');
  SET LOCAL search_path = t;
  EXECUTE regexp_replace(ddl, '\{([a-z_]+ = [^}]*)\}', 'USING tdext WITH (\1)', 'g');
END $$;

-- All that the error of a statement says on tdext's side.
CREATE FUNCTION public.failure(statement text) RETURNS text LANGUAGE plpgsql SET search_path = t AS $$
DECLARE
  detail text; schema text; tab text; con text;
BEGIN
  EXECUTE statement;
  RETURN 'none';
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, schema = SCHEMA_NAME, tab = TABLE_NAME, con = CONSTRAINT_NAME;
  RETURN concat_ws(E'\n', SQLSTATE || ' ' || SQLERRM, nullif(detail, ''), concat_ws('.', schema, tab, nullif(con, '')));
END $$;

-- Scans by index: of each kind of key, in order, and back and forth.
CREATE TYPE public.mood AS ENUM ('sad', 'fine', 'glad');
CREATE TYPE public.pair AS (a int, b text);
CALL both_sides($$
  CREATE TABLE s (k int, n int, w text, m public.mood, a int[], r int4range, p public.pair, at point) {primary_index = 'k'};
  INSERT INTO s SELECT i, nullif(i * 37 % 1009, 5), 'w' || i % 300, (enum_range(NULL::public.mood))[i % 3 + 1], ARRAY[i % 50, 1],
                       int4range(i, i + 3), (i % 20, 'x')::public.pair, point(i, i % 7) FROM generate_series(1, 1000) i;
  CREATE INDEX ON s (n DESC NULLS LAST, k);
  CREATE INDEX ON s (upper(w), k) WHERE k > 10;
  CREATE INDEX ON s USING hash (w);
  CREATE INDEX ON s (m) WITH (deduplicate_items = off);
  CREATE INDEX ON s (a);
  CREATE INDEX ON s (p);
  CREATE INDEX ON s USING gist (r);
  CREATE INDEX ON s USING gist (at);
  ANALYZE s$$);
SELECT tdext.pack('t.s');
SELECT twin.exec('UPDATE s SET w = w || ''!'' WHERE k % 9 = 0');
SET enable_seqscan = off;
SET enable_sort = off;
SELECT condition, twin.query('SELECT k, w FROM s WHERE ' || condition),
       (SELECT count(*) FROM twin.plan('SELECT k, w FROM s WHERE ' || condition) p WHERE p ~ 'Index Cond') AS by_index
FROM unnest(ARRAY[
  'n = 37', 'n = 37::bigint', 'n IS NULL', 'n = (SELECT NULL::int)', 'n IN (1, 2, NULL, 900)', 'n BETWEEN 10 AND 800',
  '(n, k) > (1000, 5)', 'upper(w) = ''W7'' AND k > 10', 'w = ''w7''', 'm = ''glad''', 'm IN (''sad'', ''fine'')',
  'a = ''{7,1}''', 'p = (3, ''x'')::pair', 'p = (SELECT ROW(3, ''x''::text))', 'r @> 52', 'r && ''[5,9)''',
  'at <@ circle ''((20,3),4)'''
]) condition;
SELECT twin.ordered(query) FROM unnest(ARRAY[
  'SELECT n, k FROM s ORDER BY n DESC NULLS LAST, k',
  'SELECT n, k FROM s ORDER BY n NULLS FIRST, k DESC LIMIT 300',
  'SELECT k FROM s WHERE k > 10 ORDER BY upper(w), k',
  'SELECT min(n), max(n), (SELECT count(*) FROM s) FROM s',
  'SELECT k FROM s ORDER BY at <-> point(500.1, 3) LIMIT 3'
]) query;
SET enable_hashjoin = off;
SET enable_nestloop = off;
SELECT twin.query('SELECT count(*), sum(x.k - 2 * y.k) FROM s x JOIN s y ON x.a = y.a');
RESET enable_hashjoin;
RESET enable_nestloop;
SELECT twin.query('SELECT (SELECT y.k FROM s y WHERE y.n > x.n ORDER BY y.n NULLS FIRST LIMIT 1) FROM s x WHERE k < 20');

-- Whatever the order of a scan, going back gives the same rows again.
CREATE FUNCTION public.scrolls(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  c refcursor;
  seen int[] := '{}';
  k int;
  place int := 0;
  step int;
BEGIN
  OPEN c SCROLL FOR EXECUTE query;
  FOREACH step IN ARRAY ARRAY[450, -3, 1, -449, 2, 999, -2, 5, -1001] LOOP
    FOR i IN 1..abs(step) LOOP
      IF step > 0 THEN FETCH NEXT FROM c INTO k; ELSE FETCH PRIOR FROM c INTO k; END IF;
      place := least(greatest(place + sign(step), 0), 1001);
      IF FOUND <> (place BETWEEN 1 AND 1000) OR seen[place] <> k THEN
        RETURN format('%s at place %s', k, place);
      END IF;
      IF FOUND THEN seen[place] := k; END IF;
    END LOOP;
  END LOOP;
  RETURN count(DISTINCT x) || ' rows' FROM unnest(seen) x;
END $$;
SELECT scrolls('SELECT k FROM t.s ORDER BY m'), scrolls('SELECT k FROM t.s ORDER BY m DESC');
RESET enable_seqscan;
RESET enable_sort;
SELECT scrolls('SELECT k FROM t.s');

-- A cursor outlives the savepoints in its loop, and does not see what they write.
DO $$
DECLARE
  r record;
  n int := 0;
BEGIN
  FOR r IN SELECT k FROM t.s LOOP
    n := n + 1;
    CONTINUE WHEN n % 100 <> 1;
    BEGIN
      INSERT INTO t.s (k) VALUES (-r.k);
      PERFORM 1 / (n % 200 - 1);
    EXCEPTION WHEN division_by_zero THEN
    END;
  END LOOP;
  ASSERT n = 1000;
END $$;
WITH gone AS (DELETE FROM t.s WHERE k < 0 RETURNING k) SELECT count(*) FROM gone;

-- A condition sees no row that one before it rejects.
CREATE FUNCTION public.not_five(int) RETURNS boolean LANGUAGE plpgsql COST 0.1 AS 'BEGIN RETURN $1 <> 5; END';
SELECT twin.query('SELECT k FROM s WHERE not_five(k) AND 100 / (k - 5) > 30'),
       twin.query('SELECT k FROM s WHERE 100 / (k - 5) > 30'),
       twin.query('SELECT k FROM s WHERE k = 1 OR n < 0 AND n = (SELECT k FROM s)');

-- By TID, by sample, and where workers would be welcome.
SELECT k FROM t.s WHERE ctid = ANY (ARRAY(SELECT ctid FROM t.s WHERE k IN (8, 9))) ORDER BY k;
SELECT count(*) FROM t.s WHERE ctid > '(0,0)';
SELECT count(*), sum(k) FROM t.s TABLESAMPLE BERNOULLI (100);
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET min_parallel_index_scan_size = 0;
SELECT twin.query('SELECT count(*), sum(n) FROM s'), twin.query('SELECT count(*) FROM s WHERE n > 3'),
       twin.query('SELECT count(*) FROM (TABLE s UNION ALL TABLE s) u');
RESET parallel_setup_cost;
RESET min_parallel_index_scan_size;

-- A changed primary index; keys that pass each other.
CALL both_sides($$
  CREATE TABLE u (k int, code text, v int, UNIQUE (k), UNIQUE (code)) {primary_index = 'k'};
  CREATE UNIQUE INDEX u_big ON u ((v / 10)) WHERE v >= 1000;
  INSERT INTO u SELECT i, 'c' || i, i FROM generate_series(1, 40) i$$);
SELECT tdext.pack('t.u');
SELECT twin.query('UPDATE u SET k = k + 100 WHERE k % 2 = 0 RETURNING *'),
       twin.query('UPDATE u SET v = v + 1 RETURNING *'),
       twin.exec('UPDATE u SET k = -k FROM (VALUES (1), (1), (3), (3)) j(x) WHERE k = x');
BEGIN;
DECLARE c CURSOR FOR SELECT k FROM t.u WHERE code = 'c5' FOR UPDATE;
FETCH c;
UPDATE t.u SET k = k + 1000 WHERE CURRENT OF c;
UPDATE t.u SET k = k + 1000 WHERE code = 'c5';
SAVEPOINT s;
UPDATE t.u SET k = k + 1001 WHERE CURRENT OF c;
ROLLBACK TO s;
UPDATE t.u SET k = k + 1000 WHERE CURRENT OF c;
DELETE FROM t.u WHERE CURRENT OF c RETURNING k;
ROLLBACK;
CREATE TABLE t.upi (k int, v int) USING tdext WITH (unique_primary_index = 'k');
INSERT INTO t.upi SELECT i, i FROM generate_series(1, 30) i;
UPDATE t.upi SET k = 31 - k;
SELECT count(*), bool_and(k + v = 31) FROM t.upi;
SELECT failure('UPDATE upi SET k = 7 WHERE k IN (1, 30)');

-- Unique keys that omit the primary index.
SELECT twin.exec(statement) FROM unnest(ARRAY[
  $$INSERT INTO u VALUES (200, 'c7', 0)$$,
  $$INSERT INTO u VALUES (200, 'new', 0), (201, 'other', 0), (202, 'new', 0)$$,
  $$INSERT INTO u VALUES (200, NULL, 1000), (201, NULL, 1010), (202, NULL, 0)$$,
  $$INSERT INTO u VALUES (203, NULL, 1011)$$,
  $$INSERT INTO u SELECT i, 'c' || i - 300, 0 FROM generate_series(340, 900) i$$,
  $$INSERT INTO u SELECT i, 'd' || i, 0 FROM generate_series(300, 400) i$$,
  $$UPDATE u SET code = 'c9' WHERE k = 7$$,
  $$UPDATE u SET code = 'c9', k = 8 WHERE k = 7$$,
  $$UPDATE u SET v = 1005 WHERE k = 7$$,
  $$WITH gone AS (DELETE FROM u WHERE code = 'c9' RETURNING code) INSERT INTO u SELECT 210, code FROM gone$$,
  $$CREATE UNIQUE INDEX ON u (v)$$,
  $$CREATE UNIQUE INDEX ON u (code) NULLS NOT DISTINCT$$
]) statement;
SELECT twin.query($$INSERT INTO u VALUES (220, 'c11', 1), (221, 'e', 1), (222, 'c13', 1) ON CONFLICT (code)
                    DO UPDATE SET k = excluded.k, v = u.v + 1 RETURNING *$$),
       twin.query($$INSERT INTO u VALUES (15, 'f', 1), (223, 'f', 1), (224, 'f', 1), (225, 'e', 1)
                    ON CONFLICT DO NOTHING RETURNING *$$),
       twin.exec($$INSERT INTO u VALUES (230, 'g', 1), (231, 'g', 1) ON CONFLICT (code) DO UPDATE SET v = 0$$),
       twin.exec($$INSERT INTO u VALUES (15, 'h', 1) ON CONFLICT (code) DO NOTHING$$),
       twin.exec($$INSERT INTO u VALUES (232, 'e', 1) ON CONFLICT (k) DO NOTHING$$);
SELECT twin.query($$INSERT INTO u VALUES (221, 'i', 1), (240, 'j', 1) ON CONFLICT (k) DO UPDATE SET v = 2 RETURNING k, xmax = 0$$),
       twin.exec($$MERGE INTO u USING (VALUES ('c15'), ('c17'), ('k')) m(c) ON code = c
                   WHEN MATCHED AND c = 'c15' THEN DELETE WHEN MATCHED THEN UPDATE SET k = 250
                   WHEN NOT MATCHED THEN INSERT VALUES (251, c)$$),
       twin.query('TABLE u');

-- Errors name what the user made, and show only what the user may read.
SELECT failure(statement) FROM unnest(ARRAY[
  $$INSERT INTO u VALUES (19, 'x')$$, $$INSERT INTO u VALUES (260, 'c19')$$,
  $$INSERT INTO upi VALUES (40), (41), (42), (3), (43)$$, $$CREATE UNIQUE INDEX ON u ((k / 2)) WHERE k IN (250, 251)$$
]) statement;
CREATE ROLE regress_changes_writer;
GRANT USAGE ON SCHEMA t TO regress_changes_writer;
GRANT INSERT, SELECT (v) ON t.u, t.upi TO regress_changes_writer;
SET ROLE regress_changes_writer;
SELECT failure(statement) FROM unnest(ARRAY[
  $$INSERT INTO u VALUES (19, 'x')$$, $$INSERT INTO u VALUES (260, 'c19')$$, $$INSERT INTO upi VALUES (3)$$
]) statement;
RESET ROLE;
GRANT SELECT (k) ON t.u, t.upi TO regress_changes_writer;
SET ROLE regress_changes_writer;
SELECT failure(statement) FROM unnest(ARRAY[$$INSERT INTO u VALUES (19, 'x')$$, $$INSERT INTO upi VALUES (3)$$]) statement;
RESET ROLE;

-- Deferrable and exclusion constraints.
CALL both_sides($$
  CREATE TABLE d (k int UNIQUE DEFERRABLE, place int UNIQUE DEFERRABLE, note text, during int4range,
                  EXCLUDE USING gist (during WITH &&) DEFERRABLE) {primary_index = 'k'};
  CREATE TABLE x (k int, during int4range, EXCLUDE USING gist (during WITH &&)) {primary_index = 'k'};
  INSERT INTO d SELECT i, i, '', int4range(10 * i, 10 * i + 10) FROM generate_series(1, 12) i;
  INSERT INTO x SELECT k, during FROM d$$);
SELECT twin.exec(statement) FROM unnest(ARRAY[
  $$UPDATE d SET place = 13 - place$$,
  $$UPDATE d SET k = 13 - k$$,
  $$UPDATE d SET during = int4range(lower(during) + 10, upper(during) + 10)$$,
  $$UPDATE d SET place = 1 WHERE k = 5$$,
  $$INSERT INTO d VALUES (5)$$,
  $$INSERT INTO d VALUES (20, 20, '', '[35,36)')$$,
  $$SET CONSTRAINTS ALL DEFERRED; INSERT INTO d VALUES (20, 3); UPDATE d SET note = 'in place' WHERE k = 20;
    SET CONSTRAINTS ALL IMMEDIATE$$,
  $$SET CONSTRAINTS ALL DEFERRED; INSERT INTO d VALUES (20, 3); UPDATE d SET k = 21 WHERE k = 20;
    SET CONSTRAINTS ALL IMMEDIATE$$,
  $$SET CONSTRAINTS ALL DEFERRED; INSERT INTO d VALUES (20, 3, '', '[45,46)'); UPDATE d SET note = 'in place' WHERE k = 20;
    DELETE FROM d WHERE place = 3 AND k <> 20; SET CONSTRAINTS ALL IMMEDIATE$$,
  $$INSERT INTO x VALUES (20, '[35,36)')$$,
  $$INSERT INTO x SELECT i, int4range(10 * i, 10 * i + 10) FROM generate_series(12, 300) i$$,
  $$INSERT INTO x VALUES (20, '[35,36)'), (21, '[1,3)'), (22, '[2,4)') ON CONFLICT DO NOTHING$$,
  $$UPDATE x SET k = k + 50$$,
  $$ALTER TABLE x ADD EXCLUDE ((k / 2) WITH =)$$
]) statement;
SELECT twin.query('TABLE d'), twin.query('TABLE x');
SELECT failure($$INSERT INTO x VALUES (1, '[35,36)')$$);

-- Foreign keys to a secondary key and to the primary index, with triggers that watch.
CALL both_sides($ddl$
  CREATE TABLE parent (k int PRIMARY KEY, code text UNIQUE) {primary_index = 'k'};
  CREATE TABLE child (id int GENERATED ALWAYS AS IDENTITY, k int REFERENCES parent ON UPDATE CASCADE ON DELETE SET NULL,
                      code text REFERENCES parent (code) DEFERRABLE) {primary_index = 'k'};
  CREATE TABLE plain (k int REFERENCES parent);
  CREATE TABLE log (entry text) {multiset = true};
  CREATE FUNCTION log_rows() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN
    INSERT INTO log SELECT o::text || n::text FROM o JOIN n USING (id);
    RETURN NULL;
  END $$;
  CREATE TRIGGER log AFTER UPDATE ON child REFERENCING OLD TABLE o NEW TABLE n EXECUTE FUNCTION log_rows();
  INSERT INTO parent SELECT i, 'p' || i FROM generate_series(1, 12) i;
  INSERT INTO child (k, code) SELECT i % 6 + 1, 'p' || i % 3 + 7 FROM generate_series(1, 18) i;
  INSERT INTO plain VALUES (12)$ddl$);
SELECT twin.exec(statement) FROM unnest(ARRAY[
  $$INSERT INTO child (k) VALUES (99)$$,
  $$INSERT INTO child (code) VALUES ('p99')$$,
  $$UPDATE parent SET k = k + 20 WHERE k < 10$$,
  $$UPDATE parent SET code = 'q' WHERE code = 'p7'$$,
  $$DELETE FROM parent WHERE k = 22$$,
  $$DELETE FROM parent WHERE k = 12$$,
  $$INSERT INTO plain VALUES (22)$$,
  $$SET CONSTRAINTS ALL DEFERRED; INSERT INTO child (code) VALUES ('p99'); UPDATE child SET k = 21 WHERE code = 'p99';
    SET CONSTRAINTS ALL IMMEDIATE$$,
  $$SET CONSTRAINTS ALL DEFERRED; INSERT INTO child (code) VALUES ('p99'); DELETE FROM child WHERE code = 'p99';
    SET CONSTRAINTS ALL IMMEDIATE$$,
  $$ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES parent$$
]) statement;
SELECT twin.query('TABLE child'), twin.query('TABLE log');
COPY t.child (k, code) FROM stdin;
21	p7
23	p8
24	p9
\.
COPY t.child (k, code) FROM stdin;
21	p7
22	p8
\.
COPY (SELECT count(*) FROM t.child) TO stdout;

-- The statistics count each change once.
BEGIN;
CREATE TABLE t.counted (k int, v int) USING tdext WITH (primary_index = 'k');
INSERT INTO t.counted VALUES (1), (2), (3), (4), (5), (6);
UPDATE t.counted SET k = k + 10 WHERE k < 5;
DELETE FROM t.counted WHERE k = 5;
SELECT n_tup_ins, n_tup_upd, n_tup_del FROM pg_stat_xact_user_tables WHERE relid = 't.counted'::regclass;
ROLLBACK;

CALL twin.reset();
DROP ROUTINE both_sides, failure, scrolls, not_five;
DROP TYPE mood, pair;
DROP ROLE regress_changes_writer;
