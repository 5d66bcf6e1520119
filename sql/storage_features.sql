-- What a heap table can do, on packed rows.
CALL twin.reset();
SET tdext.vectorize = off;
SET client_min_messages = warning;
CREATE PROCEDURE t.both_sides(ddl text) LANGUAGE plpgsql AS $$
BEGIN
  SET LOCAL search_path = h;
  SET LOCAL default_table_access_method = heap;
  EXECUTE ddl;
  SET LOCAL search_path = t;
  SET LOCAL default_table_access_method = tdext;
  EXECUTE ddl;
END $$;

-- Unique keys, ON CONFLICT and foreign keys.
CALL t.both_sides($$
  CREATE TABLE parent (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) STORED);
  CREATE TABLE child (id int GENERATED ALWAYS AS IDENTITY,
                      parent int REFERENCES parent ON UPDATE CASCADE ON DELETE CASCADE);
  CREATE TABLE strict_child (parent int REFERENCES parent DEFERRABLE);
  INSERT INTO parent SELECT i, 0 FROM generate_series(1, 20) i;
  INSERT INTO child (parent) SELECT i % 20 + 1 FROM generate_series(1, 60) i;
  INSERT INTO strict_child VALUES (20)$$);
SELECT tdext.pack('t.parent'), tdext.pack('t.child'), tdext.pack('t.strict_child');
SELECT twin.exec('INSERT INTO parent VALUES (1, 0)');
SELECT twin.exec('INSERT INTO parent VALUES (1, 0) ON CONFLICT DO NOTHING');
SELECT twin.query('INSERT INTO parent VALUES (1, 5), (21, 5) ON CONFLICT (id)
                   DO UPDATE SET n = parent.n + excluded.n RETURNING *');
SELECT twin.exec('INSERT INTO parent VALUES (2, 1), (2, 2) ON CONFLICT (id) DO UPDATE SET n = 1');
SELECT twin.exec('UPDATE parent SET id = 4 WHERE id = 3');
SELECT twin.exec('UPDATE parent SET id = 103 WHERE id = 3');
SELECT twin.exec('DELETE FROM parent WHERE id = 5');
SELECT twin.exec('DELETE FROM parent WHERE id = 20');
SELECT twin.exec('INSERT INTO child (parent) VALUES (5)');
SELECT twin.exec('INSERT INTO child (parent) VALUES (6)');
SELECT twin.query('SELECT * FROM parent p LEFT JOIN child c ON c.parent = p.id');

-- A pending check is not lost to a move.
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
INSERT INTO t.strict_child VALUES (999);
SELECT tdext.pack('t.strict_child');
ROLLBACK;

-- Triggers see old and new rows, also in transition tables.
CALL t.both_sides($ddl$
  CREATE TABLE log (entry text);
  CREATE FUNCTION log_row() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN
    INSERT INTO log VALUES (concat_ws(' ', TG_WHEN, TG_OP, OLD, NEW.n));
    RETURN coalesce(NEW, OLD);
  END $$;
  CREATE FUNCTION log_all() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN
    INSERT INTO log SELECT sum(id) FROM old_rows;
    RETURN NULL;
  END $$;
  CREATE TRIGGER b BEFORE UPDATE OR DELETE ON parent FOR EACH ROW EXECUTE FUNCTION log_row();
  CREATE TRIGGER a AFTER UPDATE OR DELETE ON parent FOR EACH ROW EXECUTE FUNCTION log_row();
  CREATE TRIGGER s AFTER UPDATE ON parent REFERENCING OLD TABLE old_rows EXECUTE FUNCTION log_all()
$ddl$);
SELECT twin.exec('UPDATE parent SET n = id WHERE id BETWEEN 7 AND 15');
SELECT twin.exec('DELETE FROM parent WHERE id BETWEEN 15 AND 17');
SELECT tdext.pack('t.parent');
SELECT twin.query('TABLE log');

-- Partitions of a PostgreSQL partitioned table, and row security.
CALL t.both_sides($$
  CREATE TABLE whole (a int, b text) PARTITION BY RANGE (a);
  CREATE TABLE low PARTITION OF whole FOR VALUES FROM (0) TO (10);
  CREATE TABLE high PARTITION OF whole FOR VALUES FROM (10) TO (100);
  INSERT INTO whole SELECT i, i FROM generate_series(1, 19) i;
  ALTER TABLE whole ENABLE ROW LEVEL SECURITY;
  CREATE POLICY even ON whole USING (a % 2 = 0)$$);
SELECT tdext.pack('t.low'), tdext.pack('t.high');
SELECT twin.query('UPDATE whole SET a = a + 5 RETURNING *');
SELECT tdext.pack('t.low'), tdext.pack('t.high');
SET ROLE pg_read_all_data;
SELECT count(*) FROM t.whole;
RESET ROLE;

-- Temporary and unlogged tables.
CREATE TEMP TABLE fleeting (a int PRIMARY KEY) USING tdext ON COMMIT DELETE ROWS;
BEGIN;
INSERT INTO fleeting VALUES (1), (2);
SELECT tdext.pack('fleeting');
UPDATE fleeting SET a = 3 WHERE a = 1;
SELECT array_agg(a ORDER BY a) FROM fleeting;
COMMIT;
INSERT INTO fleeting VALUES (2) RETURNING (SELECT count(*) FROM fleeting);
DROP TABLE fleeting;
CREATE UNLOGGED TABLE t.unlogged (a int) USING tdext;
INSERT INTO t.unlogged VALUES (1), (2);
SELECT tdext.pack('t.unlogged');
DELETE FROM t.unlogged WHERE a = 1;
ALTER TABLE t.unlogged SET LOGGED;
TABLE t.unlogged;

-- Materialized views.
CALL t.both_sides($$CREATE MATERIALIZED VIEW m AS SELECT id, n FROM parent;
                    CREATE UNIQUE INDEX ON m (id)$$);
SELECT twin.exec('UPDATE parent SET n = n + 1');
SELECT twin.exec('REFRESH MATERIALIZED VIEW m');
SELECT bool_and(ctid >= '(2147483648,0)') AS packed FROM t.m;
SELECT twin.exec('UPDATE parent SET n = -1 WHERE id < 10');
SELECT twin.exec('REFRESH MATERIALIZED VIEW CONCURRENTLY m');
SELECT twin.query('TABLE m');

-- A move runs index expressions as the owner.  One that fails after claiming rows leaves no trace.
CREATE FUNCTION t.fragile(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('regress.fail', true) = 'on' THEN
    RAISE 'failed as %', current_user;
  END IF;
  RETURN $1;
END $$;
-- The table is local, since no node has the setting or the role.
ALTER TABLE t.child SET (map = 'td_localmap');
UPDATE t.child SET parent = parent WHERE id < 30;
CREATE ROLE regress_storage_owner;
GRANT USAGE ON SCHEMA t TO regress_storage_owner;
ALTER TABLE t.child OWNER TO regress_storage_owner;
CREATE INDEX ON t.child (t.fragile(id));
\set VERBOSITY terse
SET regress.fail = on;
SELECT tdext.pack('t.child');
SET regress.fail = off;
\set VERBOSITY default
SELECT twin.exec('UPDATE child SET parent = 1 WHERE id % 2 = 1');
SELECT tdext.pack('t.child');
SELECT twin.query('TABLE child');
SELECT * FROM tdext.check_table('t.child');

-- A failed rewrite, another tablespace, and a dropped table that comes back.
ALTER TABLE t.parent ADD COLUMN broken int DEFAULT 1 / (random() * 0)::int;
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_storage LOCATION '';
ALTER TABLE t.parent SET TABLESPACE regress_storage;
SELECT twin.exec('UPDATE parent SET n = 9 WHERE id = 18');
BEGIN;
DROP TABLE t.parent CASCADE;
ROLLBACK;
SELECT twin.query('TABLE parent');
CALL twin.reset();
DROP TABLESPACE regress_storage;
DROP ROLE regress_storage_owner;
