-- Sparse maps, moves between maps, and the advisor.  test/tap/cluster_moves.pl has them under load.
\set SHOW_CONTEXT never
\pset format unaligned
CREATE SCHEMA maps;
SET search_path = maps;
SELECT tdext.create_map('One', 1), tdext.create_map('few', 5, 'TD_Map1');
SELECT name, kind, amps, parent FROM tdext.maps WHERE kind = 'sparse' ORDER BY 1;
SELECT tdext.create_map('few', 2);
SELECT tdext.create_map('td_mine', 2);
SELECT tdext.create_map('child', 1, 'few');
SELECT tdext.drop_map('td_map1');
\set VERBOSITY sqlstate
SELECT tdext.create_map('huge', 100000);
\set VERBOSITY default

-- Packed and unpacked rows, a row too large for a container, twins, and columns that came and went.
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE TABLE orders (o_key int, gone int, moods mood[], note text, twice int GENERATED ALWAYS AS (o_key * 2) STORED)
USING tdext WITH (unique_primary_index = 'o_key', fallback, partition_by = 'RANGE_N(o_key BETWEEN 0 AND 9999 EACH 5000)');
CREATE UNIQUE INDEX ON orders (twice);
CREATE TABLE lines (l_key int, amount int) USING tdext WITH (primary_index = 'l_key');
CREATE TABLE bag (n int) USING tdext;
INSERT INTO orders SELECT i, 1, '{fine}', md5(i::text) FROM generate_series(1, 3000) i;
INSERT INTO lines SELECT i % 3000, i FROM generate_series(1, 6000) i;
INSERT INTO bag SELECT i % 50 FROM generate_series(1, 500) i;
SELECT count(tdext.pack(t)::text) FROM unnest('{orders,lines}'::regclass[]) t;
ALTER TABLE orders DROP gone, ADD since date DEFAULT '2020-01-01', ADD CHECK (o_key > 10) NOT VALID;
UPDATE orders SET note = repeat('long', 1000000) WHERE o_key = 77;
DELETE FROM lines WHERE amount % 7 = 0;
CREATE VIEW digest AS
SELECT (SELECT sum(hashtext(o::text)) FROM orders o) AS orders, (SELECT sum(hashtext(l::text)) FROM lines l) AS lines,
       (SELECT sum(n) FROM bag) AS bag, (SELECT sum(amount) FROM orders JOIN lines ON o_key = l_key) AS joined,
       (SELECT note FROM orders WHERE twice = 10) AS indexed;
CREATE TABLE expected USING heap AS TABLE digest;
PREPARE verdict AS
SELECT NOT EXISTS (TABLE digest EXCEPT TABLE expected) AS same,
       (SELECT count(*) FROM tdext.tables, tdext.check_table(relid) WHERE schema_name = 'maps') AS problems;
EXECUTE verdict;

ALTER TABLE orders SET (map = few);
ALTER TABLE lines SET (map = one);
ALTER TABLE bag SET (map = few);
EXECUTE verdict;
SELECT table_name, map, m.*, (SELECT count(*) FROM tdext.skew(relid) WHERE rows > 0) AS amps
FROM tdext.tables, tdext.table_map(relid) m WHERE schema_name = 'maps' ORDER BY 1;
SELECT amp, rows FROM tdext.skew('orders')
EXCEPT SELECT tdext.hashamp(tdext.hashbucket(tdext.hashrow(o_key)), 'few', 'maps_orders'), count(*) FROM orders GROUP BY 1;

-- One name, the same AMPs, also after a renaming.
ALTER TABLE lines SET (map = few, colocate = 'MAPS_orders');
ALTER TABLE orders RENAME TO sales;
SELECT amp FROM tdext.skew('lines') EXCEPT SELECT amp FROM tdext.skew('sales');
ALTER TABLE sales RENAME TO orders;
EXECUTE verdict;
ALTER TABLE lines SET (map = td_map1, colocate = x);
ALTER TABLE lines SET (map = nowhere);
SELECT tdext.hashamp(1, 'few');
SELECT tdext.drop_map('few');

-- In transactions, and to the PE and back.
BEGIN;
ALTER TABLE orders SET (map = td_localmap);
DELETE FROM orders;
ROLLBACK;
BEGIN;
UPDATE bag SET n = n + 1;
ALTER TABLE bag SET (map = one);
UPDATE bag SET n = n - 1;
ALTER TABLE orders SET (map = td_localmap);
COMMIT;
EXECUTE verdict;
ALTER TABLE orders RESET (map);
ALTER TABLE bag RESET (map);
EXECUTE verdict;

-- A move is no change to a journal, and a journal moves too.
SELECT tdext.create_journal('maps', 'log');
CREATE TABLE kept (n int) USING tdext WITH (primary_index = 'n', before_journal, after_journal, journal_table = 'log');
INSERT INTO kept SELECT generate_series(1, 100);
SELECT tdext.checkpoint('log', 'full') > 0 AS taken;
DELETE FROM kept WHERE n > 40;
CREATE TABLE events USING heap AS SELECT count(*) FROM log;
ALTER TABLE kept SET (map = one);
ALTER TABLE kept SET (map = td_localmap);
ALTER TABLE kept SET (map = few);
ALTER TABLE log SET (map = one);
SELECT count(*) FROM log EXCEPT TABLE events;
SELECT FROM tdext.rollback('kept', 'full');
SELECT count(*), sum(n) FROM kept;

-- The advisor keeps tables that join together.
SELECT relid, join_group, proposed_map, colocate, needs_move, reason FROM tdext.advise_maps(100000000)
WHERE relid::text IN ('orders', 'lines', 'bag');
SELECT relid, proposed_map, needs_move, reason FROM tdext.advise_maps(-1) WHERE relid::text IN ('orders', 'lines', 'bag');
SELECT tdext.start_mover(3, '{orders,lines}', 100000000);
CALL tdext.await_moves();
SELECT table_name, map FROM tdext.tables WHERE schema_name = 'maps' ORDER BY 1;
EXECUTE verdict;
SELECT tdext.queue_move('bag', 'one', workers => 0);
SELECT tdext.queue_move('expected', 'one');

-- Rights.
CREATE ROLE regress_mapper;
GRANT ALL ON SCHEMA maps TO regress_mapper;
SET ROLE regress_mapper;
SELECT tdext.create_map('mine', 1);
CREATE TABLE mine (a int) USING tdext WITH (map = one);
CREATE TABLE mine (a int) USING tdext;
ALTER TABLE mine SET (map = one);
ALTER TABLE bag SET (map = td_localmap);
SELECT tdext.queue_move('bag', 'td_map1');
SELECT tdext.unqueue_move('bag');
SELECT tdext.drain_node('node1');
RESET ROLE;

SET tdext.dialect = 'teradata';
GRANT MAP one TO regress_mapper;
GRANT CREATE MAP TO regress_mapper;
CREATE MAP two FROM TD_Map1 SPARSE AMPCOUNT = 2;
CREATE DATABASE mapped AS PERM = 1e6, DEFAULT MAP = two OVERRIDE ON ERROR;
CREATE TABLE mapped.inherits (a INTEGER);
CREATE TABLE mapped.states, MAP = one COLOCATE USING here (a INTEGER);
INSERT INTO mapped.states VALUES (1);
ALTER TABLE mapped.states, MAP = two COLOCATE USING mapped_inherits;
SHOW TABLE mapped.states;
SEL TableName, MapName, ColocationName FROM DBC.TablesV WHERE DatabaseName = 'mapped' ORDER BY 1;
SEL MapName, MapKind, ParentMapName, NumberOfAMPs FROM DBC.MapsV WHERE SystemDefined = 'N' ORDER BY 1;
SEL HASHAMP(MAP = two) AS highest,
    CASE WHEN HASHAMP(HASHBUCKET(HASHROW(a)) MAP = two COLOCATE USING = mapped_inherits) <= HASHAMP() THEN 'y' END AS in_parent
FROM mapped.states;
DROP MAP two;
DELETE DATABASE mapped;
DROP DATABASE mapped;
DROP MAP two;
RESET tdext.dialect;

SET ROLE regress_mapper;
SELECT tdext.create_map('mine', 1), tdext.drop_map('mine');
ALTER TABLE mine SET (map = one);
RESET ROLE;
SELECT tdext.revoke_map('one', 'regress_mapper');
SET client_min_messages = warning;
DROP SCHEMA maps CASCADE;
DROP OWNED BY regress_mapper;
DROP ROLE regress_mapper;
SELECT tdext.drop_map('one'), tdext.drop_map('few');
