-- Every kind of value survives every layout, and tdext.blocks shows how it is stored.
CALL twin.reset();
\pset format unaligned
\pset tuples_only on

CREATE TYPE h.mood AS ENUM ('sad', 'fine');
CREATE TYPE h.pair AS (x float8, y text);
CREATE DOMAIN h.price AS numeric(8,2);
CREATE TABLE h.x USING heap AS
SELECT i, i % 2 = 0 AS bool, (i % 200 - 100)::"char" AS char1, (i % 50)::int2 AS int2,
       (ARRAY[-9223372036854775808, 9223372036854775807, i])[1 + i % 3] AS int8,
       (4294967295 - i)::oid AS oid, (ARRAY['NaN', '-0', '-Infinity', i::text])[1 + i % 4]::float4 AS float4,
       i / 7.0::float8 AS float8, (i * 0.25)::h.price AS price,
       round(i / 7.0, i % 6) AS mixed_scales, (i::numeric ^ 9 / 7)::numeric(38,5) AS wide,
       (ARRAY['NaN', 'Infinity', '-Infinity', '1e-30', '0.000', '1e400', i::text])[1 + i % 7]::numeric AS special,
       (i * 3)::money AS money, date '2000-01-01' + i AS date, time '00:00' + i * interval '1 s' AS time,
       timestamp '2001-01-01' + i * interval '1 min' AS timestamp, i * interval '1 mon 1 day 1 s' AS interval,
       timetz '01:00+02' + i * interval '1 s' AS timetz, md5(i::text)::uuid AS uuid, ('n' || i)::name AS name,
       point(i, -i) AS point, ('(1,' || i || ')')::tid AS tid, ('10.0.0.' || i % 256)::inet AS inet,
       (i % 3)::text::char(5) AS bpchar, 'the quick ' || i || ' brown foxes' AS text, ''::text AS empty,
       repeat(md5(i::text), 10) AS long_text, decode(md5(i::text), 'hex') AS bytea, i::bit(12) AS bit,
       jsonb_build_object('k', i) AS jsonb, ARRAY[i, NULL]::int8[] AS array, int8range(i, i + 5) AS range,
       (ARRAY['sad', 'fine'])[1 + i % 2]::h.mood AS mood, ROW(i, 'y')::h.pair AS pair,
       to_tsvector('simple', 'word' || i) AS tsvector, NULL::text AS nothing,
       CASE WHEN i % 3 > 0 THEN i * 1.5 END AS some_numerics,
       CASE WHEN i % 3 > 0 THEN md5(i::text)::uuid END AS some_uuids,
       CASE WHEN i > 1100 THEN 'late' END AS some_texts
FROM generate_series(1, 1200) i;

CREATE FUNCTION pg_temp.load(options text) RETURNS text
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
  DROP TABLE IF EXISTS t.x;
  EXECUTE format('CREATE TABLE t.x (LIKE h.x) USING tdext WITH (%s)', options);
  INSERT INTO t.x SELECT * FROM h.x;
  RETURN format('%s; %s; %s problems', twin.query('SELECT * FROM x'),
                twin.query('SELECT x::text, pg_column_size(mixed_scales + 0) FROM x WHERE i = 1111'),
                (SELECT count(*) FROM tdext.check_table('t.x')));
END $$;

SET check_function_bodies = off;
CREATE FUNCTION pg_temp.encodings() RETURNS SETOF text LANGUAGE sql AS $$
  SELECT encoding || ': ' || string_agg(column_name, ' ' ORDER BY column_name) FROM tdext.blocks('t.x')
  WHERE container = (SELECT min(container) FROM tdext.blocks('t.x'))
    AND column_name IN ('i', 'int8', 'price', 'bpchar', 'text', 'empty', 'long_text', 'bytea', 'nothing')
  GROUP BY encoding ORDER BY encoding COLLATE "C"
$$;
CREATE FUNCTION pg_temp.size() RETURNS numeric LANGUAGE sql
AS $$ SELECT sum(stored_bytes) FROM tdext.blocks('t.x') $$;

SELECT pg_temp.load($$primary_index = 'i'$$);
SELECT pg_temp.encodings();
SELECT pg_temp.size() AS automatic \gset
SELECT pg_temp.load($$primary_index = 'i', compression = 'zstd'$$);
SELECT DISTINCT encoding, pg_temp.size() < :automatic FROM tdext.blocks('t.x') WHERE column_name = 'text';
SELECT pg_temp.load($$partition_by = 'COLUMN NO AUTO COMPRESS'$$);
SELECT pg_temp.encodings();
SELECT bool_and(stored_bytes > raw_bytes) FROM tdext.blocks('t.x') WHERE column_name IN ('i', 'price', 'text');
SELECT pg_temp.load($$partition_by = 'COLUMN (ROW (i, text, mixed_scales, special, some_uuids, nothing), COLUMN (int8, price))'$$);
SELECT DISTINCT column_name FROM tdext.blocks('t.x') WHERE encoding LIKE 'row, %' ORDER BY 1;
SELECT twin.query('SELECT sum(mixed_scales), count(some_uuids), max(text) FROM x WHERE i BETWEEN 100 AND 900');

-- Columns added and dropped after the load.  Old rows keep the default that they were given.
SELECT twin.exec($$ALTER TABLE x ADD new_int int DEFAULT 7, ADD new_text text DEFAULT 'old',
                   ADD new_numeric numeric DEFAULT 1.50, ADD new_nan numeric DEFAULT 'NaN',
                   ADD new_float float4 DEFAULT -1.5, ADD new_point point DEFAULT '(1,2)',
                   ADD new_null text, DROP long_text$$);
SELECT twin.exec($$ALTER TABLE x ALTER new_text SET DEFAULT 'new'$$);
SELECT twin.query('SELECT * FROM x');
SELECT twin.query($$SELECT count(*) FROM x WHERE new_int = 7 AND new_text = 'old' AND new_float < 0$$);
SELECT DISTINCT column_name, encoding, stored_bytes FROM tdext.blocks('t.x')
WHERE column_name ~ 'new_(int|null)|long' ORDER BY 1;
SELECT * FROM tdext.check_table('t.x');

-- Containers end on bytes as well as on rows, and toasted values are copied out of their table.
CALL twin.reset();
CREATE TABLE h.x USING heap AS SELECT i, repeat(md5(i::text), 65536) AS big FROM generate_series(1, 16) i;
CREATE TABLE h.source USING heap AS TABLE h.x;
SET tdext.load_min_rows = 1;
CREATE TABLE t.x USING tdext AS TABLE h.source;
DROP TABLE h.source;
SELECT twin.query('SELECT i, hashtext(big) FROM x');
SELECT count(*) > 1, min(encoding) FROM tdext.blocks('t.x') WHERE column_name = 'big';

-- The most columns that a table can have, and none.
DO $$ BEGIN
  EXECUTE (SELECT format('CREATE TABLE t.widest USING tdext AS SELECT %s FROM generate_series(1, 3) i',
                         string_agg(format('(i + %s)::int2 AS c%1$s', n), ', '))
           FROM generate_series(1, 1600) n);
END $$;
SELECT sum(c1), sum(c1600), (SELECT count(DISTINCT column_name) FROM tdext.blocks('t.widest')) FROM t.widest;
CREATE TABLE t.narrowest USING tdext AS SELECT FROM generate_series(1, 70000);
SELECT count(*), (tdext.sizes('t.narrowest')).delta_bytes < 70000 FROM t.narrowest;

-- Row counts around the size of one instance's container.
CREATE TABLE t.edge (a int) USING tdext WITH (map = td_localmap);
CREATE FUNCTION pg_temp.fill(n int) RETURNS text LANGUAGE sql AS $$
  TRUNCATE t.edge;
  INSERT INTO t.edge SELECT generate_series(1, n);
  SELECT format('%s in %s', (SELECT count(DISTINCT a) FROM t.edge), array_agg(rows)) FROM tdext.blocks('t.edge');
$$;
SELECT pg_temp.fill(n) FROM unnest('{0,1,65536,65537}'::int[]) n;

CALL twin.reset();
