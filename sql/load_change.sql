-- INSERT ... SELECT, UPDATE, DELETE and MERGE that are applied as sets.
CALL twin.reset();
SET tdext.load_min_rows = 20;

-- Runs a statement on both sides, says how tdext applies it, and compares the table afterwards.
CREATE FUNCTION pg_temp.change(stmt text, tab text DEFAULT 'a') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  how text := CASE WHEN EXISTS (SELECT FROM twin.plan(stmt) line WHERE line ~ 'Applied: as a set')
                   THEN 'set' ELSE 'rows' END;
  outcome text := twin.exec(stmt);
BEGIN
  RETURN concat_ws(' | ', how, outcome, twin.query('TABLE ' || tab),
                   (SELECT string_agg(problem, '; ') FROM tdext.check_table('t.' || tab)));
END $$;

CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE h.a (k int, gone int, v int NOT NULL DEFAULT 0 CHECK (v < 100000), d numeric(9, 2), s text,
                  m mood[], twice int GENERATED ALWAYS AS (v * 2) STORED CHECK (twice <> 1554));
CREATE TABLE t.a (LIKE h.a INCLUDING ALL) USING tdext WITH (primary_index = k);
CREATE TABLE h.b (k int, w int, note varchar(10));
CREATE TABLE t.b (LIKE h.b) USING tdext WITH (primary_index = w);
CREATE TABLE plain AS SELECT i AS k, i % 7 AS w FROM generate_series(1, 900, 3) i;
SELECT twin.exec('ALTER TABLE a DROP gone'), twin.exec('CREATE INDEX ON a (v)');
SELECT twin.exec($$INSERT INTO a (k, v, d, s, m)
                   SELECT i, i % 100, i / 7.0, 'row ' || i, '{sad,glad}' FROM generate_series(1, 2000) i$$);
SELECT twin.exec($$INSERT INTO a (k, v) VALUES (2001, 1), (2002, 2), (2003, 3), (NULL, 4)$$);
SELECT twin.exec($$INSERT INTO b SELECT i * 2, i, 'note ' || i FROM generate_series(500, 1200) i$$);
ANALYZE t.a, t.b, plain;

-- The new versions of packed rows are packed, and the index finds them.
SELECT pg_temp.change($$UPDATE a SET v = v + 1, s = s || '.' WHERE v < 50$$);
SELECT sum(rows - deleted_rows) AS packed FROM tdext.blocks('t.a') WHERE column_name = 'k';
SET enable_seqscan = off;
SET tdext.vectorize = off;
SELECT twin.query('SELECT k FROM a WHERE v = 50');
RESET tdext.vectorize;
RESET enable_seqscan;

-- Joins, subqueries, WITH, and a row that a join finds twice.
SELECT pg_temp.change('UPDATE a SET d = b.w, s = b.note FROM b WHERE a.k = b.k');
SELECT pg_temp.change('UPDATE a SET v = p.w FROM plain p WHERE a.k = p.k');
SELECT pg_temp.change('UPDATE a SET v = v + 1 FROM b WHERE a.k = b.w / 3');
SELECT pg_temp.change('UPDATE a SET d = (SELECT max(w) FROM b WHERE b.k = a.k) WHERE k > 900');
SELECT pg_temp.change($$WITH changes AS (SELECT w FROM b WHERE w % 2 = 0)
                        UPDATE a SET s = NULL, m = m || 'sad'::mood WHERE k IN (TABLE changes)$$);
SELECT pg_temp.change('DELETE FROM a USING b WHERE a.k = b.w AND b.w < 600');
SELECT pg_temp.change('DELETE FROM a WHERE k > 1900 AND NOT EXISTS (SELECT FROM b WHERE b.k = a.k)');

-- A new primary index.
SELECT pg_temp.change('UPDATE a SET k = k + 10000 WHERE v < 20');
SELECT pg_temp.change('UPDATE a SET k = -a.k FROM b WHERE a.k = b.w / 2');
SELECT twin.query('SELECT * FROM a WHERE k = 10101'), twin.query('SELECT * FROM a WHERE k = -350');

-- MERGE takes the first action that applies, and refuses to change a row twice.
SELECT pg_temp.change($$MERGE INTO a USING b ON a.k = b.k
                        WHEN MATCHED AND a.v > 90 THEN DELETE
                        WHEN MATCHED AND a.v > 80 THEN DO NOTHING
                        WHEN MATCHED AND a.v > 70 THEN UPDATE SET k = a.k + 20000
                        WHEN MATCHED THEN UPDATE SET v = a.v + 1, s = b.note
                        WHEN NOT MATCHED AND b.w % 5 = 0 THEN INSERT (k) VALUES (-b.k)
                        WHEN NOT MATCHED THEN INSERT (k, v, s) VALUES (b.k, b.w % 60, b.note)$$);
SELECT pg_temp.change($$MERGE INTO a USING plain p ON a.k = p.k WHEN NOT MATCHED THEN INSERT (k) VALUES (p.k)$$);
SELECT pg_temp.change($$MERGE INTO a USING b ON a.k = b.w / 2 * 2 WHEN MATCHED THEN UPDATE SET v = 1$$);

-- Constraints, and a failure that leaves nothing behind.
SELECT pg_temp.change('UPDATE a SET v = nullif(k, 1299) % 100');
SELECT pg_temp.change('UPDATE a SET v = abs(k) * 100 WHERE k > 0');
SELECT pg_temp.change('UPDATE a SET v = k WHERE k > 0');
SELECT pg_temp.change('UPDATE a SET v = 1 / (k - 1299) WHERE k > 0');
UPDATE t.a SET v = CASE k WHEN 1299 THEN 777 ELSE v END;

-- One transaction changes its own new versions, and a savepoint takes that back.
BEGIN;
SELECT pg_temp.change('UPDATE a SET v = v + 1');
SELECT twin.query('SELECT k FROM a WHERE v = 30 FOR UPDATE');
SELECT pg_temp.change('UPDATE a SET v = v + 1');
SAVEPOINT s;
SELECT pg_temp.change('DELETE FROM a WHERE v > 10');
ROLLBACK TO s;
SELECT pg_temp.change('UPDATE a SET d = v');
COMMIT;

-- Parameters of a generic plan.
PREPARE raise_by (int) AS UPDATE t.a SET v = v + $1 WHERE v > $1;
SET plan_cache_mode = force_generic_plan;
EXECUTE raise_by(3);
EXECUTE raise_by(40);
RESET plan_cache_mode;
UPDATE h.a SET v = v + 3 WHERE v > 3;
UPDATE h.a SET v = v + 40 WHERE v > 40;
SELECT twin.query('TABLE a');

-- The rows of one key, which on a cluster their node changes by itself.
SET plan_cache_mode = force_generic_plan;
CREATE TABLE h.one (k bigint, gone int, v int NOT NULL CHECK (v < 10), at timestamp, s varchar(3));
CREATE TABLE t.one (LIKE h.one INCLUDING ALL) USING tdext WITH (primary_index = k);
SELECT twin.exec('INSERT INTO one SELECT i / 2, 0, i % 2 FROM generate_series(0, 99) i'), twin.exec('ALTER TABLE one DROP gone');
PREPARE add_to_h (int, int) AS UPDATE h.one SET v = v + $2, at = current_date WHERE k = $1;
PREPARE add_to_t (int, int) AS UPDATE t.one SET v = v + $2, at = current_date WHERE k = $1;
BEGIN;
SELECT args, h.summary = t.summary AS same, h.message
FROM unnest('{"1, 1","1, 7","1, 1","2, NULL","NULL, 1","999, 20"}'::text[]) args,
     twin.outcome('h', format('EXECUTE add_to_h(%s)', args), 'exec') h,
     twin.outcome('t', format('EXECUTE add_to_t(%s)', args), 'exec') t;
COMMIT;
RESET plan_cache_mode;
SELECT stmt, twin.exec(stmt), twin.query('TABLE one')
FROM unnest(ARRAY['UPDATE one SET s = v * 1000 WHERE k = 3', 'UPDATE one SET s = k WHERE k = 3 AND v = 1',
                  'UPDATE one SET k = 60 WHERE k = 4', 'DELETE FROM one WHERE k = 5 AND 1 / v = 1',
                  'DELETE FROM one WHERE k = 6', 'DELETE FROM one WHERE k = 6']) stmt;

-- What needs each row is left to core.  A statement trigger does not, and sees the finished set.
SELECT pg_temp.change('UPDATE a SET v = v + 1 WHERE k BETWEEN 1000 AND 1200 RETURNING k');
SELECT pg_temp.change('UPDATE a SET v = v + (random() * 0)::int WHERE k BETWEEN 1000 AND 1200');
SELECT pg_temp.change($$UPDATE a SET m[1] = 'glad' WHERE k BETWEEN 1000 AND 1200$$);
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_LEVEL = 'STATEMENT' THEN
    RAISE NOTICE '% of %', (SELECT count(*) FROM a WHERE d = 5), TG_TABLE_SCHEMA;
  END IF;
  RETURN NEW;
END $$;
SELECT twin.exec('CREATE TRIGGER whole AFTER UPDATE ON a EXECUTE FUNCTION tell()');
SELECT pg_temp.change('UPDATE a SET d = 5');
SELECT twin.exec('DROP TRIGGER whole ON a'),
       twin.exec('CREATE TRIGGER each BEFORE UPDATE ON a FOR EACH ROW EXECUTE FUNCTION tell()');
SELECT pg_temp.change('UPDATE a SET d = 6 WHERE k BETWEEN 1000 AND 1200');
SELECT pg_temp.change('DELETE FROM a WHERE k < 100');
DROP FUNCTION tell CASCADE;

-- A unique primary index may pass through duplicates, and a unique index holds across slices.
CREATE TABLE h.u (k int UNIQUE DEFERRABLE, code int UNIQUE, v int);
CREATE TABLE t.u (k int, code int UNIQUE, v int) USING tdext WITH (unique_primary_index = k);
SELECT twin.exec('INSERT INTO u SELECT i, i, 0 FROM generate_series(1, 1000) i');
ANALYZE t.u;
SELECT pg_temp.change('UPDATE u SET k = k + 1', 'u');
SELECT pg_temp.change('UPDATE u SET v = k', 'u');
SELECT pg_temp.change('UPDATE u SET k = least(k, 1000)', 'u');
SELECT pg_temp.change('UPDATE u SET code = code + 5000', 'u');
SELECT pg_temp.change('UPDATE u SET code = CASE k WHEN 7 THEN 5900 ELSE code END', 'u');
SELECT pg_temp.change('MERGE INTO u USING b ON u.k = b.k WHEN NOT MATCHED THEN INSERT VALUES (b.w, -b.w)', 'u');
SELECT twin.exec('INSERT INTO u SELECT k + 5000, w + 5400 FROM b'), twin.query('TABLE u');

-- A SET table drops the duplicates of a query, and refuses those of an update.
CREATE TABLE t.once (k int, v int) USING tdext WITH (primary_index = k, multiset = false);
CREATE FUNCTION pg_temp.affected(stmt text) RETURNS text LANGUAGE sql
RETURN (twin.outcome('t', stmt, 'exec')).summary;
SELECT pg_temp.affected('INSERT INTO once SELECT w / 10, w % 3 FROM b');
SELECT pg_temp.affected('INSERT INTO once SELECT w / 10, w % 4 FROM b WHERE w < 520');
SELECT pg_temp.affected('UPDATE once SET v = v + 1');
SELECT pg_temp.affected('UPDATE once SET v = v / 2');
SELECT count(*), count(DISTINCT (k, v)), sum(v) FROM t.once;

-- Tables without a primary index, and with partitions.
CREATE TABLE h.n AS TABLE h.b;
CREATE TABLE t.n USING tdext AS TABLE t.b;
ANALYZE t.n;
SELECT pg_temp.change('UPDATE n SET w = w + k', 'n');
SELECT pg_temp.change('MERGE INTO n USING a ON a.k = n.k WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (a.k)', 'n');
CREATE TABLE h.p (k int, w int CHECK (w BETWEEN 1 AND 2000), kind text);
CREATE TABLE t.p USING tdext WITH (primary_index = k, partition_by = 'RANGE_N(w BETWEEN 1 AND 2000 EACH 100)')
AS SELECT k, w, 'fixed' AS kind FROM t.b;
INSERT INTO h.p SELECT k, w, 'fixed' FROM h.b;
SELECT pg_temp.change('UPDATE p SET w = w + 350', 'p'), twin.query('SELECT * FROM p WHERE w BETWEEN 901 AND 1000');
SELECT pg_temp.change('UPDATE p SET w = w + 1000', 'p');

-- Foreign keys are checked for every value that is loaded, and spare an update of other columns.
CREATE TABLE h.parent (id int PRIMARY KEY, name text UNIQUE, n int);
CREATE TABLE t.parent (LIKE h.parent INCLUDING ALL) USING tdext WITH (primary_index = id);
CREATE TABLE h.child (k int PRIMARY KEY, id int, name text, above int, n int);
CREATE TABLE t.child (LIKE h.child INCLUDING ALL) USING tdext WITH (primary_index = k, multiset = false);
SELECT twin.exec($$ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES parent ON DELETE CASCADE,
                   ADD FOREIGN KEY (name) REFERENCES parent (name), ADD FOREIGN KEY (above) REFERENCES child$$),
       twin.exec($$INSERT INTO parent SELECT i, 'p' || i, 0 FROM generate_series(0, 29) i$$);
SELECT twin.exec(format($$INSERT INTO child SELECT i, %s, 'p' || %s, %s, 0 FROM generate_series(1, 200) i$$, VARIADIC keys))
FROM (VALUES ('{i / 200 * 30, i % 2, 200}'::text[]), ('{i % 3, i / 199 * 31, 200}'), ('{i % 3, i % 2, 200 + i / 150}'),
             ('{"nullif(i % 4, 3)", i % 2, 200}')) v (keys);
ANALYZE t.parent, t.child;
SELECT pg_temp.change('UPDATE child SET n = k', 'child'), pg_temp.change('UPDATE parent SET n = id', 'parent');
SELECT pg_temp.change('UPDATE child SET id = k', 'child');
SELECT pg_temp.change('UPDATE parent SET name = id', 'parent');
SELECT pg_temp.change('DELETE FROM parent WHERE id = 2', 'child');

-- A key that is compared through a cast is left to core, which checks the right to call that.
SELECT twin.exec('CREATE TABLE exact (id numeric PRIMARY KEY)'), twin.exec('INSERT INTO exact VALUES (0), (1)'),
       twin.exec('ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES exact');
SELECT pg_temp.change('UPDATE child SET n = 0', 'child');

-- A row that is updated before its check is still checked.
CREATE FUNCTION touch(key int) RETURNS int LANGUAGE plpgsql AS 'BEGIN UPDATE child SET n = 1 WHERE k = key; RETURN 0; END';
SELECT twin.exec('INSERT INTO child (k, id, n) SELECT i, (302 - i) * 99, touch(i - 1) FROM generate_series(301, 302) i');
DROP FUNCTION touch;

-- A constraint may read the whole row, or the table's OID.
SELECT twin.exec('ALTER TABLE parent ADD CONSTRAINT short CHECK (length(parent::text) < 14)');
SELECT pg_temp.change('UPDATE parent SET n = n + 1', 'parent');
SELECT pg_temp.change('UPDATE parent SET n = n * 1000', 'parent');
SELECT twin.exec('ALTER TABLE parent DROP CONSTRAINT short, ADD CHECK (tableoid > 100)');
SELECT pg_temp.change('UPDATE parent SET n = n + 1', 'parent');

-- The key of a new table may be a constant.
CREATE TABLE t.c USING tdext WITH (primary_index = one) AS SELECT 1 AS one, w FROM t.b;
SELECT count(*) FROM t.c WHERE one = 1;

-- It may come from a prepared statement, and EXPLAIN respects WITH NO DATA.
PREPARE halves AS SELECT w / 2 AS k FROM t.b;
CREATE TABLE t.halves USING tdext WITH (primary_index = k, multiset = false) AS EXECUTE halves;
SELECT count(*) > 0 AS explained FROM twin.plan('CREATE TABLE t.empty USING tdext AS TABLE b WITH NO DATA', 'ANALYZE');
SELECT (SELECT count(*) FROM t.halves) AS halves, (SELECT count(*) FROM t.empty) AS empty;

-- Rights are those of the statement, and an error shows only the columns that the user may know.
CREATE ROLE regress_changer;
GRANT USAGE ON SCHEMA h, t TO regress_changer;
GRANT UPDATE (v) ON h.a, t.a TO regress_changer;
SET ROLE regress_changer;
SELECT twin.exec('UPDATE a SET v = 1'), twin.exec('UPDATE a SET v = k'), twin.exec('DELETE FROM a');
UPDATE t.a SET v = NULL;
RESET ROLE;
SELECT twin.query('TABLE a');
DROP OWNED BY regress_changer;
DROP ROLE regress_changer;
DROP TABLE plain;
CALL twin.reset();
DROP TYPE mood;
