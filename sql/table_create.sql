-- Defining tables in PostgreSQL's spelling.
CALL twin.reset();
SET search_path = t, public;
SET datestyle = 'ISO, YMD';
SET timezone = 'UTC';
SET default_table_access_method = tdext;

CREATE TABLE plain (a int);
CREATE TABLE nupi (a int, "B c" text) WITH (primary_index = 'A, "B c"', primary_index_name = 'by_a', fillfactor = 80);
CREATE TABLE upi (a int, b text) WITH (unique_primary_index = 'a', multiset = false, fallback, map = 'TD_MAP1',
                                       before_journal = 'no', after_journal = false, compression = zstd);
CREATE TABLE amp (a int, b text) WITH (primary_amp = 'a', partition_by = 'COLUMN');
CREATE TABLE copied (LIKE upi INCLUDING ALL);
CREATE TABLE adapted (extra int, LIKE upi INCLUDING ALL) WITH (primary_index = 'b');
CREATE TABLE bare (LIKE upi);
CREATE TABLE as_heap (LIKE upi INCLUDING ALL) USING heap;
CREATE TABLE filled WITH (primary_index = 'a', multiset = false) AS SELECT i % 3 AS a FROM generate_series(1, 9) i;
CREATE TABLE unfilled WITH (primary_index = 'a') AS SELECT 1 AS a WITH NO DATA;
CREATE MATERIALIZED VIEW summary WITH (unique_primary_index = 'a') AS SELECT a FROM filled;
CREATE TABLE IF NOT EXISTS upi (a int) WITH (primary_amp = 'a');
SELECT table_name, multiset, index_kind, index_name, index_columns, fallback, compression,
       (SELECT count(*) FROM pg_index WHERE indrelid = relid AND tdext.is_delta_index(indexrelid)) AS delta_indexes
FROM tdext.tables WHERE schema_name = 't' ORDER BY 1;
SELECT map FROM tdext.tables WHERE relid = 'plain'::regclass;
CREATE TABLE near (a int) WITH (fallback, map = td_localmap);
SELECT protection FROM tdext.tables WHERE relid = 'near'::regclass;
SELECT reloptions FROM pg_class WHERE oid = 'nupi'::regclass;
SELECT relchecks, relhasindex FROM pg_class WHERE oid = 'as_heap'::regclass;
SELECT count(*) FROM filled;
SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'upi'::regclass;
REFRESH MATERIALIZED VIEW summary;
SELECT * FROM summary WHERE a = 2;
ALTER TABLE filled SET (multiset);
INSERT INTO filled VALUES (2);
REFRESH MATERIALIZED VIEW summary;

-- Each clause is printed as text that defines the same partitioning again.
CREATE FUNCTION shown(clause text, OUT printed text, OUT partitions bigint, OUT maximum bigint)
LANGUAGE plpgsql AS $$
DECLARE
  create_table constant text :=
    'CREATE TABLE p (a int, b bigint, d date, ts timestamp, tz timestamptz, s tdext.varchar_ci(9), "N" numeric) WITH (partition_by = %L)';
BEGIN
  EXECUTE format(create_table, clause);
  SELECT t.partition_by, t.partitions, t.max_partitions INTO printed, partitions, maximum FROM tdext.tables t WHERE relid = 'p'::regclass;
  DROP TABLE p;
  EXECUTE format(create_table, printed);
  ASSERT (SELECT (t.partition_by, t.partitions, t.max_partitions) = (printed, shown.partitions, maximum) FROM tdext.tables t WHERE relid = 'p'::regclass);
  DROP TABLE p;
END $$;
\pset format unaligned
SELECT s.* FROM unnest(ARRAY[
  $$range_n(a between 1 and 25 each 10, no range or unknown)$$,
  $$RANGE_N(a BETWEEN *, 0 EACH 5, 12 AND 20, 5 * 6 AND *, UNKNOWN)$$,
  $$RANGE_N(a BETWEEN 1 AND 65535 EACH 1)$$,
  $$RANGE_N(b BETWEEN -1 AND 9000000000 EACH 1)$$,
  $$RANGE_N(d BETWEEN '2024-01-01' AND DATE '2026-12-31' EACH INTERVAL '1' MONTH, NO RANGE, UNKNOWN) -- months$$,
  $$RANGE_N(ts::date BETWEEN '2020-01-01' EACH INTERVAL '1' YEAR, '2024-01-01' AND '2024-12-31' EACH INTERVAL '7' DAY)$$,
  $$RANGE_N(ts BETWEEN '2024-01-01' AND '2024-01-31 23:59:59' EACH INTERVAL '90' MINUTE)$$,
  $$RANGE_N(tz BETWEEN '2024-01-01' AND '2024-12-31' EACH INTERVAL '3' MONTH)$$,
  $$RANGE_N(tz::date BETWEEN '2024-01-01' AND '2024-12-31' EACH INTERVAL '1' DAY)$$,
  $$RANGE_N(s BETWEEN 'a', 'h''', 'p' AND 'z', NO RANGE)$$,
  $$RANGE_N(d BETWEEN CURRENT_DATE - 9 AND CURRENT_DATE EACH INTERVAL '1' DAY)$$,
  $$CASE_N(a < 10, b BETWEEN 1 AND 2, s IN ('x', 'y'), NO CASE, UNKNOWN)$$,
  $$CASE_N(d >= CURRENT_DATE, NO CASE)$$,
  $$a % 10 + 1$$, $$(extract(month FROM d))$$, $$CASE WHEN a < 0 AND b < 0 THEN 1 ELSE 2 END$$,
  $$(RANGE_N(a BETWEEN 1 AND 30 EACH 10), RANGE_N(b BETWEEN 1 AND 4 EACH 1) ADD 6)$$,
  $$(RANGE_N(a BETWEEN 1 AND 1000 EACH 1) ADD 0, CASE_N(b < 0, NO CASE), RANGE_N(b BETWEEN 1 AND 99 EACH 1))$$,
  $$COLUMN$$, $$COLUMN NO AUTO COMPRESS (a AUTO COMPRESS, (b, "N"))$$,
  $$(COLUMN ALL BUT (ROW(a, b) NO AUTO COMPRESS, COLUMN(s)) ADD 3, RANGE_N(a BETWEEN 1 AND 9 EACH 1))$$
]) clause, shown(clause) s;
\pset format aligned

-- PARTITION and PARTITION#Ln.
CREATE TABLE two (a int, b int) WITH (partition_by = '(RANGE_N(a BETWEEN 1 AND 30 EACH 10), RANGE_N(b BETWEEN 1 AND 4 EACH 1, UNKNOWN) ADD 5)');
INSERT INTO two VALUES (25, 2), (1, NULL);
CREATE VIEW numbered AS
SELECT a, tdext.partition(two), tdext.partition(two, 1) AS l1, tdext.partition(two, 2) AS l2, tdext.partition(two, 3) AS l3 FROM two;
SELECT * FROM numbered ORDER BY a;
SELECT k, tdext.partition(two, 2) FROM (VALUES (1), (2)) v(k) LEFT JOIN two ON a = k ORDER BY k;
SELECT tdext.partition(NULL::plain), tdext.partition(ROW(1)::plain), tdext.partition(ROW(1, 'x')::amp);
SELECT tdext.partition(ROW(1, 2));
SELECT tdext.partition(two, 63) FROM two;

-- A row that fits no partition, on each way in.
INSERT INTO two VALUES (31, 1);
INSERT INTO two VALUES (NULL, 1);
UPDATE two SET b = 9;
\set VERBOSITY sqlstate
INSERT INTO two SELECT i, 1 FROM generate_series(1, 40) i;
COPY two FROM stdin;
1	1
1	7
\.
CREATE TABLE bad WITH (partition_by = 'a') AS SELECT 65536 AS a;
SELECT count(*) FROM two;
\set VERBOSITY default

-- Reading a definition runs its owner's functions as that owner.
CREATE ROLE regress_table_owner;
CREATE FUNCTION offset_of(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS
$$BEGIN RAISE NOTICE 'runs as %', current_user; RETURN $1; END$$;
SET client_min_messages = warning;
CREATE TABLE owned (a int) WITH (partition_by = 'a + offset_of(1)');
ALTER TABLE owned OWNER TO regress_table_owner;
GRANT SELECT ON owned TO PUBLIC;
RESET client_min_messages;
SELECT partition_by FROM tdext.table_definition('owned');
DROP TABLE owned;
DROP ROLE regress_table_owner;

-- Definitions that are refused, leaving nothing behind.
CREATE TABLE bad (a int) USING heap WITH (primary_index = 'a');
CREATE TABLE bad USING heap WITH (primary_index = 'a') AS SELECT 1 AS a;
CREATE TABLE bad (a int) PARTITION BY RANGE (a) WITH (primary_index = 'a');
CREATE TABLE bad (a int) WITH (primary_index = 'b');
CREATE TABLE bad (a int) WITH (primary_index = 'ctid');
CREATE TABLE bad (a int) WITH (primary_index = '');
CREATE TABLE bad (a int) WITH (primary_index = 'a, a');
CREATE TABLE bad (a json) WITH (primary_index = 'a');
CREATE TABLE bad (a int) WITH (primary_index = 'a', primary_amp = 'a');
CREATE TABLE bad (a int) WITH (multiset = false);
CREATE TABLE bad (a int) WITH (multiset = 'maybe');
CREATE TABLE bad (a int) WITH (map = 'td_map2');
CREATE TABLE bad (a int) WITH (after_journal = 'dual');
CREATE TABLE bad (a int) WITH (compression = 'lz4');
CREATE TABLE bad (a int) WITH (partition_by = 'RANGE_N(a BETWEEN 1 AND 20, 20 AND 39)');
CREATE TABLE bad (a int) WITH (partition_by = 'RANGE_N(a BETWEEN 1, 20)');
CREATE TABLE bad (a int) WITH (partition_by = 'RANGE_N(a BETWEEN 1 AND *, 20 AND 30)');
CREATE TABLE bad (a int) WITH (partition_by = 'RANGE_N(a BETWEEN 1 AND a)');
CREATE TABLE bad (a int) WITH (partition_by = 'RANGE_N(a BETWEEN 1 AND 2 + + EACH 1)');
CREATE TABLE bad (a int) WITH (partition_by = 'RANGE_N(a BETWEEN 1 AND 9');
CREATE TABLE bad (a int) WITH (partition_by = 'a); DROP TABLE plain; --');
CREATE TABLE bad (a int) WITH (partition_by = '(SELECT 1)');
CREATE TABLE bad (a int) WITH (partition_by = 'a * random()');
CREATE TABLE bad (a int) WITH (partition_by = '7');
CREATE TABLE bad (a text) WITH (partition_by = 'a');
CREATE TABLE bad (a int) WITH (partition_by = '(a, CASE_N(a < 1, NO CASE))');
CREATE TABLE bad (a int) WITH (partition_by = '(COLUMN, COLUMN)');
CREATE TABLE bad (a int) WITH (partition_by = 'COLUMN (a, (a))');
CREATE TABLE bad (a bigint) WITH (partition_by = '(RANGE_N(a BETWEEN 1 AND 9e9 EACH 1), RANGE_N(a BETWEEN 1 AND 9e9 EACH 1))');
CREATE TABLE bad (a int CONSTRAINT tdext_definition CHECK (a > 0));
CREATE TABLE bad (a int, CONSTRAINT tdext_definition CHECK (true OR tdext.row_level(a, '-1', '0', '0', NULL)) NO INHERIT);
SELECT to_regclass('bad');
CALL twin.reset();
