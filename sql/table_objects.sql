-- Tables that use their users' types, collations and functions, which a cluster mirrors on its
-- nodes, and DDL that changes several things at once.
CALL twin.reset();
SET client_min_messages = warning;
CREATE SCHEMA kinds;
CREATE TYPE kinds.mood AS ENUM ('sad', 'fine');
CREATE TYPE kinds.visit AS (gone text, day date, mood kinds.mood);
CREATE DOMAIN kinds.moods AS kinds.mood[] CHECK (cardinality(VALUE) < 3);
CREATE TYPE kinds.swing AS RANGE (subtype = kinds.mood);
CREATE TYPE kinds.stay AS RANGE (subtype = kinds.visit);
CREATE COLLATION kinds.bytes (locale = 'C');
CREATE FUNCTION kinds.twice(integer) RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT $1 * 2';
CREATE FUNCTION kinds.scaled(n integer) RETURNS integer LANGUAGE plpgsql IMMUTABLE STRICT
  AS 'BEGIN RETURN kinds.twice(n) + 1; END';
CREATE OPERATOR kinds.## (rightarg = integer, function = kinds.twice);

-- This value keeps a field that its type has lost.
CREATE TABLE h.seed AS SELECT ROW(repeat('x', 300), '2024-01-01', 'sad')::kinds.visit AS v;
ALTER TYPE kinds.visit DROP ATTRIBUTE gone;

CREATE TABLE h.guests (id integer, mood kinds.mood, last kinds.visit, visits kinds.visit[],
                       moods kinds.moods, swing kinds.swing, swings kinds.swing_multirange,
                       stays kinds.stay_multirange, name text COLLATE kinds.bytes);
CREATE TABLE t.guests (LIKE h.guests) USING tdext WITH (primary_index = 'mood, id');
SELECT twin.exec($$
  INSERT INTO guests
  SELECT i, m, v, ARRAY[v, NULL, ROW(NULL, m)::kinds.visit], ARRAY[m, NULL], kinds.swing(m, NULL),
         kinds.swing_multirange(kinds.swing(NULL, 'sad'), kinds.swing('fine', NULL)),
         kinds.stay_multirange(kinds.stay(v, NULL)), 'Guest ' || i
  FROM generate_series(1, 60) i, h.seed, LATERAL (SELECT (enum_range(NULL::kinds.mood))[i % 2 + 1]) e (m)$$);
SELECT twin.query('SELECT * FROM guests');
SELECT tdext.pack('t.guests');
SELECT twin.query('SELECT * FROM guests');
SELECT twin.query($$SELECT id FROM guests WHERE mood = 'fine' AND id = 7$$);
SELECT twin.exec($$INSERT INTO guests (moods) VALUES ('{sad,sad,sad}')$$);

-- Indexes call them.
SELECT twin.exec('CREATE INDEX by_scale ON guests (kinds.scaled(id), (OPERATOR(kinds.##) id))');
SELECT twin.exec($$CREATE INDEX by_name ON guests (name DESC) INCLUDE (last) WHERE mood > 'sad'$$);
SELECT twin.exec('CREATE INDEX by_swing ON guests USING gist (swing)');
SELECT twin.exec('CREATE INDEX by_visit ON guests USING hash (visits)');

-- The objects change under the table.
ALTER TYPE kinds.mood ADD VALUE 'calm' BEFORE 'fine';
ALTER TYPE kinds.mood RENAME VALUE 'sad' TO 'low';
ALTER TYPE kinds.visit ADD ATTRIBUTE nights integer;
ALTER TYPE kinds.visit RENAME ATTRIBUTE day TO arrival;
ALTER TYPE kinds.swing_multirange RENAME TO swings;
ALTER COLLATION kinds.bytes RENAME TO plain;
ALTER FUNCTION kinds.scaled RENAME TO stretched;
ALTER SCHEMA kinds RENAME TO sorts;
CREATE OR REPLACE FUNCTION sorts.stretched(n integer) RETURNS integer LANGUAGE plpgsql IMMUTABLE STRICT
  AS 'BEGIN RETURN sorts.twice(n) + 1; END';
ALTER TYPE sorts.mood SET SCHEMA h;
SELECT twin.exec($$INSERT INTO guests (id, mood, last, name) VALUES (61, 'calm', ('2025-01-01', 'calm', 3), 'New')$$);
SELECT twin.ordered('SELECT mood, count(*), max((last).nights) FROM guests GROUP BY mood ORDER BY mood');
SET enable_seqscan = off;
SET tdext.vectorize = off;
SELECT twin.query('SELECT * FROM guests WHERE sorts.stretched(id) > 115');
SELECT twin.ordered($$SELECT name, last FROM guests WHERE mood > 'low' ORDER BY name DESC LIMIT 5$$);
SELECT twin.query($$SELECT id FROM guests WHERE swing @> 'calm'::h.mood$$);
RESET ALL;
SET client_min_messages = warning;
SELECT * FROM tdext.check_table('t.guests');

-- What is rolled back never happened.
BEGIN;
ALTER TYPE h.mood RENAME VALUE 'calm' TO 'still';
SAVEPOINT before;
DROP TYPE sorts.visit CASCADE;
TRUNCATE t.guests;
ROLLBACK TO before;
SELECT twin.query($$SELECT * FROM guests WHERE mood = 'still'$$);
ROLLBACK;
DROP TYPE sorts.visit CASCADE;
DROP FUNCTION sorts.twice CASCADE;
SELECT twin.query('SELECT * FROM guests');

-- One statement that adds, drops and reuses names, and checks the new columns.
CREATE TABLE h.orders (id integer PRIMARY KEY, note varchar(10), old integer, total numeric(6, 2));
CREATE TABLE t.orders (LIKE h.orders INCLUDING ALL) USING tdext WITH (primary_index = 'id');
SELECT twin.exec($$INSERT INTO orders SELECT i, 'n' || i, i, i FROM generate_series(1, 300) i$$);
SELECT twin.exec($$
  ALTER TABLE orders DROP COLUMN old, ADD COLUMN old text DEFAULT 'was' NOT NULL CHECK (old <> ''),
    ADD COLUMN parent integer DEFAULT 1 REFERENCES orders, ALTER COLUMN note TYPE text,
    ADD UNIQUE (note, old)$$);
SELECT twin.exec('ALTER TABLE orders ADD COLUMN orphan integer DEFAULT 0 REFERENCES orders');
SELECT twin.exec($$ALTER TABLE orders ALTER COLUMN old SET DEFAULT 'is'$$);
SELECT twin.exec('INSERT INTO orders (id) VALUES (301)');
SELECT twin.exec('ALTER TABLE orders ALTER COLUMN total TYPE text, ADD COLUMN late integer DEFAULT 9');
SELECT twin.query('SELECT * FROM orders');

-- A default is computed once, or once for each row.
ALTER TABLE t.orders ADD COLUMN stamp timestamptz DEFAULT statement_timestamp();
ALTER TABLE t.orders ADD COLUMN serial_number serial;
SELECT count(DISTINCT stamp) AS stamps, count(DISTINCT serial_number) AS numbers FROM t.orders;

-- Keys that omit the primary index are unique in the whole table.
CREATE TABLE h.pairs (id integer, code integer, span int4range);
CREATE TABLE t.pairs (LIKE h.pairs) USING tdext WITH (primary_index = 'id');
SELECT twin.exec('INSERT INTO pairs SELECT i, i, int4range(i, i + 1) FROM generate_series(1, 20) i');
SELECT string_agg(DISTINCT outcome, ', ') AS with_each_duplicate
FROM generate_series(1, 6) i,
     unnest(ARRAY['UNIQUE (code)', 'UNIQUE (code) DEFERRABLE', 'EXCLUDE USING gist (span WITH &&)']) rule,
     twin.exec(format('INSERT INTO pairs VALUES (0, %s, int4range(%1$s, %1$s + 1)); ALTER TABLE pairs ADD %s',
                      i, rule)) outcome;
SELECT twin.exec('ALTER TABLE pairs ADD UNIQUE (code), ADD EXCLUDE USING gist (span WITH &&)');
SELECT twin.exec('ALTER TABLE pairs ALTER COLUMN code TYPE integer USING least(code, 19)');
SELECT twin.exec('REINDEX TABLE pairs');
SELECT twin.exec('ALTER TABLE pairs ALTER COLUMN code TYPE bigint');
SELECT twin.exec('ALTER TABLE pairs ALTER COLUMN span TYPE int4range USING int4range(least(id, 19), id + 1)');
SELECT twin.exec($$INSERT INTO pairs VALUES (0, 0, '[3,4)')$$);
CREATE UNIQUE INDEX CONCURRENTLY parity ON t.pairs ((id % 19)) WHERE id IN (1, 20);
DELETE FROM t.pairs WHERE id = 20;
REINDEX INDEX CONCURRENTLY t.parity;
INSERT INTO t.pairs (id) VALUES (1);
DROP INDEX CONCURRENTLY t.parity;
INSERT INTO t.pairs (id) VALUES (1);
SELECT * FROM tdext.check_table('t.pairs');

-- An index on a function of the whole row, whose body names the table and a mixed-case schema.
CREATE SCHEMA "Tools";
CREATE FUNCTION "Tools".joined(text, text) RETURNS text LANGUAGE sql IMMUTABLE AS $$SELECT $1 || ' ' || $2$$;
CREATE TABLE t.people (gone integer, id integer, first text, last text) USING tdext WITH (primary_index = 'id');
CREATE FUNCTION t.full_name(person t.people) RETURNS text LANGUAGE plpgsql IMMUTABLE SET search_path = "Tools" AS $$
DECLARE
  shown t.people.first%TYPE := joined(person.first, person.last);
BEGIN
  RETURN shown;
END $$;
INSERT INTO t.people SELECT 0, i, 'Ann', i FROM generate_series(1, 20) i;
CREATE UNIQUE INDEX ON t.people (t.full_name(people));
ALTER TABLE t.people DROP COLUMN gone, ADD COLUMN born date;
INSERT INTO t.people VALUES (21, 'Bob', '7');
INSERT INTO t.people VALUES (22, 'Ann', '7');
SET enable_seqscan = off;
SELECT id FROM t.people WHERE t.full_name(people) = 'Bob 7';
RESET enable_seqscan;

-- A schema or function whose name is merely a word of a body plays no part in it.
CREATE SCHEMA total;
CREATE FUNCTION total.upper(varchar) RETURNS text LANGUAGE sql IMMUTABLE RETURN 'captured';
CREATE FUNCTION t.loud(total varchar) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN upper(total); END';
CREATE UNIQUE INDEX ON t.people (id, t.loud(first));
CREATE FUNCTION t.total() RETURNS bigint LANGUAGE sql RETURN (SELECT count(*) FROM t.people);
INSERT INTO t.people VALUES (21, 'Eve', '7');
INSERT INTO t.people VALUES (21, 'EVE', '8');
SELECT * FROM tdext.check_table('t.people');
DROP SCHEMA "Tools", total CASCADE;

-- The owner must be allowed to call an index's function.
CREATE ROLE regress_objects_owner;
ALTER TABLE t.pairs OWNER TO regress_objects_owner;
CREATE FUNCTION t.secret(integer) RETURNS integer LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1; END';
REVOKE EXECUTE ON FUNCTION t.secret FROM PUBLIC;
CREATE INDEX ON t.pairs (t.secret(id));
DROP OWNED BY regress_objects_owner;
DROP ROLE regress_objects_owner;

-- DDL on a parent reaches inheritance children and partitions.
CREATE PROCEDURE t.families(side text, method text) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('search_path', side, true), set_config('default_table_access_method', method, true);
  CREATE TABLE elder (id integer, gone text, n integer);
  CREATE TABLE younger (own text) INHERITS (elder);
  CREATE TABLE whole (id integer PRIMARY KEY, n integer) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF whole FOR VALUES FROM (0) TO (50);
  CREATE TABLE high (n integer, gone text, id integer NOT NULL);
END $$;
CALL t.families('h', 'heap');
CALL t.families('t', 'tdext');
SELECT twin.exec(statement) FROM unnest(ARRAY[
  'INSERT INTO elder SELECT i, i, i FROM generate_series(1, 30) i',
  'INSERT INTO younger SELECT i, i, i, i FROM generate_series(31, 60) i',
  'ALTER TABLE elder DROP COLUMN gone, ADD COLUMN late integer DEFAULT 3, ALTER COLUMN n TYPE numeric',
  'ALTER TABLE elder RENAME n TO amount',
  'ALTER TABLE elder ADD CHECK (id < 60)',
  'INSERT INTO whole SELECT i, i FROM generate_series(1, 49) i',
  'INSERT INTO high SELECT i, i, i FROM generate_series(49, 70) i; ALTER TABLE high DROP COLUMN gone',
  'ALTER TABLE whole ATTACH PARTITION high FOR VALUES FROM (50) TO (100)',
  'DELETE FROM high WHERE id = 49; ALTER TABLE whole ATTACH PARTITION high FOR VALUES FROM (50) TO (100)',
  'CREATE INDEX ON whole (n); ALTER TABLE whole ALTER COLUMN n TYPE bigint, ADD COLUMN late integer DEFAULT 4',
  'UPDATE whole SET id = id + 30 WHERE id > 45 AND id < 55',
  'INSERT INTO whole VALUES (60)']) statement;
SELECT twin.query('SELECT * FROM ' || name) FROM unnest('{elder,younger,whole,high}'::text[]) name;
ALTER TABLE t.whole DETACH PARTITION t.low CONCURRENTLY;
TRUNCATE t.whole, ONLY t.elder;
SELECT (SELECT count(*) FROM t.low) AS low, (SELECT count(*) FROM t.high) AS high, count(*) AS elder FROM t.elder;

-- An event trigger uses the table that a command has just made or changed.
CREATE FUNCTION t.stamp() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO t.watched (id) SELECT count(*) FROM t.watched;
END $$;
CREATE EVENT TRIGGER stamp ON ddl_command_end EXECUTE FUNCTION t.stamp();
CREATE TABLE t.watched (id integer, gone text) USING tdext WITH (primary_index = 'id');
ALTER TABLE t.watched ADD COLUMN n integer DEFAULT 5, DROP COLUMN gone;
ALTER TABLE t.watched ALTER COLUMN id TYPE bigint;
CREATE UNIQUE INDEX watched_id ON t.watched (id);
ALTER TABLE t.watched SET (primary_index = 'n');
DROP EVENT TRIGGER stamp;
SELECT * FROM t.watched ORDER BY id;
SELECT * FROM tdext.check_table('t.watched');

-- The planner knows a table's size before ANALYZE, and exactly after it.
CREATE FUNCTION t.estimate() RETURNS jsonb LANGUAGE sql SET tdext.vectorize = off
  RETURN twin.plan('SELECT * FROM sized', 'FORMAT JSON')::jsonb #> '{0,Plan,Plan Rows}';
CREATE TABLE t.sized USING tdext WITH (primary_index = 'id') AS
SELECT id, id % 10 AS digit FROM generate_series(1, 40000) id;
SELECT t.estimate();
DELETE FROM t.sized WHERE id > 35000;
ANALYZE t.sized;
SELECT t.estimate(), n_distinct FROM pg_stats WHERE tablename = 'sized' AND attname = 'digit';
VACUUM FULL t.sized;
VACUUM t.sized;
SELECT t.estimate(), reltuples FROM pg_class WHERE oid = 't.sized'::regclass;
SELECT table_bytes > 35000 AS has_bytes FROM tdext.sizes('t.sized');

DROP SCHEMA sorts CASCADE;
CALL twin.reset();
