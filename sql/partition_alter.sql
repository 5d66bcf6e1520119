-- ADD RANGE, DROP RANGE and TO CURRENT.
CALL twin.reset();
SET search_path = t, public;
SET datestyle = 'ISO, YMD';
SET default_table_access_method = tdext;
CREATE FUNCTION clause(regclass) RETURNS text LANGUAGE sql RETURN (SELECT partition_by FROM tdext.tables WHERE relid = $1);

-- Rows by partition, found once by elimination and once without it.
CREATE FUNCTION spread(tbl regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE result text;
BEGIN
  EXECUTE format($q$SELECT string_agg(p || ':' || n || CASE WHEN n <> (SELECT count(*) FROM %1$s x WHERE tdext.partition(x) = p) THEN ' LOST' ELSE '' END, ' ' ORDER BY p)
                    FROM (SELECT tdext.partition(x) AS p, count(*) AS n FROM %1$s x GROUP BY 1) s$q$, tbl) INTO result;
  RETURN result;
END $$;

CREATE TABLE r (k int, a int) WITH (primary_index = 'k', partition_by = 'RANGE_N(a BETWEEN 1 AND 30 EACH 10)');
CREATE INDEX ON r (a);
CREATE TABLE saved (k int, a int) USING heap;
INSERT INTO r VALUES (1, 5), (2, 15), (3, 25);
SELECT tdext.pack('r');
INSERT INTO r VALUES (4, 5), (5, 16);
SELECT tdext.alter_ranges('r', 'DROP RANGE BETWEEN 1 AND 10');
SELECT tdext.alter_ranges('r', 'DROP RANGE BETWEEN 1 AND 10 ADD RANGE BETWEEN 31 AND 40 EACH 10', with_delete => true);
SELECT clause('r'), spread('r');
SELECT tdext.alter_ranges('r', 'ADD RANGE BETWEEN -19 AND 10 EACH 10');
INSERT INTO r VALUES (6, -15), (7, 5);
SELECT tdext.pack('r');
SELECT clause('r'), spread('r');
BEGIN;
SELECT tdext.alter_ranges('r', 'DROP RANGE WHERE PARTITION IN (1, 4)', with_insert => 'saved');
SELECT clause('r'), spread('r'), (SELECT array_agg(k ORDER BY k) FROM saved);
ROLLBACK;

-- With NO RANGE nothing is deleted, and its rows move into ranges that come to cover them.
SELECT tdext.alter_ranges('r', 'ADD RANGE BETWEEN NO RANGE, UNKNOWN');
INSERT INTO r VALUES (8, 45), (9, 99), (10, NULL);
SELECT tdext.pack('r');
SELECT tdext.alter_ranges('r', 'DROP RANGE BETWEEN -19 AND 0 EACH 10, ADD RANGE BETWEEN 41 AND 50', with_delete => true);
SELECT clause('r'), spread('r');
BEGIN;
SELECT k FROM r WHERE k = 9 FOR UPDATE;
SELECT tdext.alter_ranges('r', 'ADD RANGE BETWEEN 91 AND *');
SELECT spread('r');
COMMIT;
SELECT tdext.alter_ranges('r', 'DROP RANGE BETWEEN NO RANGE', with_delete => true);
SELECT clause('r'), spread('r');
SELECT k, a FROM r WHERE k IN (2, 6, 8, 9) ORDER BY k;
SELECT * FROM tdext.check_table('r');

-- A rolling window drops whole containers and leaves the others where they are.
CREATE TABLE sales (id int, day date)
WITH (primary_index = 'id', partition_by = $$RANGE_N(day BETWEEN '2024-01-01' AND '2024-02-29' EACH INTERVAL '1' MONTH)$$);
INSERT INTO sales SELECT i, date '2024-01-15' + i % 2 * 30 FROM generate_series(1, 100000) i;
SELECT ctid AS kept FROM sales WHERE id = 1 \gset
SELECT tdext.alter_ranges('sales', $$DROP RANGE BETWEEN '2024-01-01' AND '2024-01-31'
  ADD RANGE BETWEEN '2024-03-01' AND '2024-03-31' EACH INTERVAL '1' MONTH$$, true);
SELECT clause('sales'), spread('sales'), (SELECT ctid = :'kept' FROM sales WHERE id = 1) AS in_place;

-- Months that are counted from the 31st keep their bounds.
CREATE TABLE ends (day date) WITH (partition_by = $$RANGE_N(day BETWEEN '2023-01-31' AND '2023-07-30' EACH INTERVAL '1' MONTH)$$);
SELECT tdext.alter_ranges('ends', 'DROP RANGE WHERE PARTITION = 1');
SELECT clause('ends');

-- A later level uses up its ADD, and then the table is numbered afresh.
CREATE TABLE m (a int, b int) WITH (partition_by = '(RANGE_N(a BETWEEN 1 AND 2 EACH 1), RANGE_N(b BETWEEN 1 AND 2 EACH 1) ADD 1)');
INSERT INTO m SELECT 1 + i % 2, 1 + i / 2 % 2 FROM generate_series(1, 40) i;
SELECT tdext.pack('m');
SELECT tdext.alter_ranges('m', 'ADD RANGE#L2 BETWEEN 0 AND 0 EACH 1');
SELECT clause('m'), spread('m');
SELECT tdext.alter_ranges('m', 'ADD RANGE#L2 BETWEEN 3 AND 4 EACH 1');
SELECT clause('m'), spread('m');
SELECT tdext.alter_ranges('m', 'DROP RANGE#L2 WHERE PARTITION#L2 <= 2', true);
SELECT clause('m'), spread('m');

-- The current date is frozen until TO CURRENT.  These two zones are 26 hours apart.
SET timezone = 'Etc/GMT+12';
CREATE TABLE recent (day date) WITH (partition_by = 'RANGE_N(day BETWEEN CURRENT_DATE - 5 AND CURRENT_DATE + 5 EACH 1)');
CREATE TABLE aging (day date) WITH (partition_by = 'CASE_N(day > CURRENT_DATE - 5, NO CASE)');
INSERT INTO recent VALUES (current_date - 5), (current_date);
INSERT INTO aging VALUES (current_date - 4), (current_date);
SELECT tdext.pack('recent'), tdext.pack('aging');
SET timezone = 'Etc/GMT-14';
SELECT spread('recent'), spread('aging');
\set VERBOSITY terse
SELECT tdext.to_current('recent');
SELECT tdext.to_current('recent', with_delete => true), tdext.to_current('aging');
SELECT clause('recent'), spread('recent') ~ '^[45]:1$' AS moved_up, spread('aging');

-- Refusals.
SELECT tdext.alter_ranges('recent', 'DROP RANGE WHERE PARTITION = 1');
SELECT tdext.to_current('r');
SELECT tdext.alter_ranges('r', 'ADD RANGE BETWEEN 15 AND 25');
SELECT tdext.alter_ranges('r', 'DROP RANGE BETWEEN 11 AND 15');
SELECT tdext.alter_ranges('r', 'DROP RANGE WHERE true', true);
SELECT tdext.alter_ranges('r', 'ADD RANGE BETWEEN UNKNOWN');
SELECT tdext.alter_ranges('r', 'ADD RANGE#L2 BETWEEN 1 AND 2');
SELECT tdext.alter_ranges('r', 'DROP RANGE WHERE a = 1');
SELECT tdext.alter_ranges('r', 'DROP RANGE WHERE PARTITION = 1', with_insert => 'r');
SELECT tdext.alter_ranges('r', 'DROP RANGE WHERE PARTITION = 1', true, 'saved');
SELECT tdext.alter_ranges('r', NULL);
SELECT tdext.alter_ranges(NULL, '');
SELECT tdext.alter_ranges('saved', '');
SELECT tdext.alter_ranges('r', 'DROP RANGE WHERE PARTITION = 1', true) FROM r;
ALTER TABLE r ADD UNIQUE (k);
CREATE TABLE child (k int REFERENCES r (k));
SELECT tdext.alter_ranges('r', 'DROP RANGE WHERE PARTITION = 1', true);
CREATE ROLE regress_range_stranger;
GRANT USAGE ON SCHEMA t TO regress_range_stranger;
SET ROLE regress_range_stranger;
SELECT tdext.alter_ranges('r', 'DROP RANGE WHERE PARTITION = 1', true);
SELECT tdext.to_current('recent');
RESET ROLE;
DROP OWNED BY regress_range_stranger;
DROP ROLE regress_range_stranger;
CALL twin.reset();
