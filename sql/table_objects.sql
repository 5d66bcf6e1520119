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
CREATE UNIQUE INDEX CONCURRENTLY parity ON t.pairs ((id % 19)) WHERE id IN (1, 20);
DELETE FROM t.pairs WHERE id = 20;
REINDEX INDEX CONCURRENTLY t.parity;
INSERT INTO t.pairs (id) VALUES (1);
DROP INDEX CONCURRENTLY t.parity;
INSERT INTO t.pairs (id) VALUES (1);
SELECT * FROM tdext.check_table('t.pairs');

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
