-- The tables that random queries read, in schemas h and t.  :scale multiplies their sizes.
-- Each keeps its rows in another way: in the delta, packed, mixed with some deleted, or in a heap.
CALL twin.reset();
SET client_min_messages = warning;
DROP SCHEMA IF EXISTS rq CASCADE;
RESET client_min_messages;
CREATE SCHEMA rq;

CREATE FUNCTION rq.pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql
  RETURN choices[1 + floor(random() * cardinality(choices))];

-- A collation under which different strings are equal, where the server has ICU.
DO $$
BEGIN
  CREATE COLLATION rq.loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN OTHERS THEN
  CREATE COLLATION rq.loose FROM "C";
END $$;

-- Floats are multiples of a quarter, so that their sums do not depend on the order of addition.
CREATE FUNCTION rq.rows(count int, keys int)
RETURNS TABLE (k int, i int, n numeric(12,2), f float8, s text, d date, id int, b bigint, w smallint,
               v numeric, r real, c char(4), u tdext.varchar_ci, z timestamp, o boolean)
LANGUAGE sql AS $$
  SELECT CASE WHEN random() > 0.08 THEN floor(random() * keys)::int END,
         rq.pick(NULL, '0', '0', '1', '2', '3', '5', '-1', '-7', '40', '2147483647', '-2147483648')::int,
         rq.pick(NULL, '0', '1', '1.5', '-2.25', '3', '99.99', (random() * 50)::numeric::text,
                 (random() * 9999999999)::numeric::text, CASE WHEN random() < 0.1 THEN 'NaN' END)::numeric,
         rq.pick(NULL, '0', '-0', '1', '1.5', '-2.25', '3', '100', '2',
                 rq.pick('NaN', 'Infinity', '-Infinity', '0.25'))::float8,
         rq.pick(NULL, '', 'a', 'A', 'a ', 'ab', 'Ab', 'b', 'é', 'É', 'a_b%', 'a string of many bytes',
                 'a string of many bytes too', 'x' || floor(random() * keys)),
         rq.pick(NULL, '2024-02-29', '1999-12-31', '2000-01-01',
                 (date '2024-01-01' + floor(random() * 300)::int)::text,
                 (date '2024-01-01' + floor(random() * 10)::int)::text)::date,
         g,
         rq.pick(NULL, '0', '1', '3', '-1', '4294967296', '9223372036854775807',
                 '-9223372036854775808', floor(random() * keys)::text)::bigint,
         rq.pick(NULL, '0', '1', '2', '5', '32767', '-32768')::smallint,
         rq.pick(NULL, '1', '1.0', '1.00', '1.5', '0', '-3', '0.000000000000000000001', '1e30',
                 rq.pick('NaN', 'Infinity', '-Infinity', '2'))::numeric,
         rq.pick(NULL, '0', '1', '1.5', '-2.25', '3', 'NaN')::real,
         rq.pick(NULL, '', 'a', 'a ', 'A', 'ab', 'é', 'abcd'),
         rq.pick(NULL, '', 'a', 'A', 'a ', 'ab', 'AB', 'b', 'A String Of Many Bytes')::tdext.varchar_ci,
         rq.pick(NULL, '2024-02-29', '2024-01-03 12:30', '1999-12-31 23:59:59.999999', 'infinity',
                 '-infinity', '2024-01-05')::timestamp,
         rq.pick(NULL, 'true', 'false')::boolean
  FROM generate_series(1, count) g
$$;

DO $$ BEGIN PERFORM setseed(0.5); END $$;
CREATE TABLE h.delta (k int, i int, n numeric(12,2), f float8, s text, d date, id int NOT NULL,
  b bigint, w smallint, v numeric, r real, c char(4), u tdext.varchar_ci, z timestamp, o boolean);
CREATE TABLE h.packed (LIKE h.delta);
CREATE TABLE h.mixed (LIKE h.delta);
CREATE TABLE h.empty (LIKE h.delta);
CREATE TABLE h.plain (LIKE h.delta);
CREATE TABLE t.delta (LIKE h.delta) USING tdext;
CREATE TABLE t.packed (LIKE h.delta) USING tdext WITH (primary_index = 'id, b');
CREATE TABLE t.mixed (LIKE h.delta) USING tdext WITH (primary_index = 'id, w', partition_by =
  $$RANGE_N(d BETWEEN DATE '2024-01-01' AND DATE '2024-12-31' EACH INTERVAL '1' MONTH, NO RANGE, UNKNOWN)$$);
CREATE TABLE t.empty (LIKE h.delta) USING tdext;
CREATE TABLE t.plain (LIKE h.delta);

INSERT INTO h.delta SELECT * FROM rq.rows(12 * :scale, 20 * :scale);
INSERT INTO h.packed SELECT * FROM rq.rows(30 * :scale, 20 * :scale);
INSERT INTO h.mixed SELECT * FROM rq.rows(50 * :scale, 20 * :scale);
INSERT INTO h.plain SELECT * FROM rq.rows(10 * :scale, 20 * :scale);
INSERT INTO t.delta SELECT * FROM h.delta;
INSERT INTO t.plain SELECT * FROM h.plain;
INSERT INTO t.packed SELECT * FROM h.packed;
INSERT INTO t.mixed SELECT * FROM h.mixed WHERE id % 5 <> 0;
DO $$ BEGIN PERFORM tdext.pack('t.packed'), tdext.pack('t.mixed'); END $$;
INSERT INTO t.mixed SELECT * FROM h.mixed WHERE id % 5 = 0;
DELETE FROM h.mixed WHERE id % 11 = 0;
DELETE FROM t.mixed WHERE id % 11 = 0;

-- A barrier view, and a table of PostgreSQL's own partitioning.
CREATE TABLE h.parted AS TABLE h.packed;
CREATE TABLE t.parted (LIKE h.delta) PARTITION BY RANGE (k);
CREATE TABLE t.parted_low PARTITION OF t.parted FOR VALUES FROM (0) TO (8) USING tdext WITH (primary_index = 'k');
CREATE TABLE t.parted_rest PARTITION OF t.parted DEFAULT USING tdext WITH (primary_index = 'k');
INSERT INTO t.parted TABLE h.parted;
CREATE VIEW h.guarded WITH (security_barrier) AS SELECT * FROM h.mixed WHERE id % 3 <> 1;
CREATE VIEW t.guarded WITH (security_barrier) AS SELECT * FROM t.mixed WHERE id % 3 <> 1;

-- The indexes keep heap's correlated subqueries fast.  One tdext table stays unanalyzed.
CREATE INDEX ON h.delta (k);
CREATE INDEX ON h.packed (k);
CREATE INDEX ON h.mixed (k);
CREATE INDEX ON h.plain (k);
CREATE INDEX ON h.parted (k);
ANALYZE h.parted, h.delta, h.packed, h.mixed, h.empty, h.plain, t.delta, t.mixed, t.empty, t.plain;
