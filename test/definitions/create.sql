-- Tables of every kind, with packed, delta and deleted rows, for the dump and upgrade tests.
CREATE SCHEMA shop;
SET search_path = shop;
SET default_table_access_method = tdext;
SET timezone = 'Asia/Karachi';
SET datestyle = 'SQL, DMY';

CREATE FUNCTION region(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN $1 % 4 + 1;

CREATE TABLE sales (gone int, id int, day date, note tdext.varchar_ci(20), amount numeric(12,2))
WITH (primary_index = 'id', primary_index_name = 'by_id', fallback, fillfactor = 90,
      partition_by = $$RANGE_N(day BETWEEN '2024-03-01' AND '2024-12-31' EACH INTERVAL '1' MONTH, NO RANGE)$$);
CREATE INDEX ON sales (amount);
CREATE TABLE first_name (id int, "Odd ""name""" text)
WITH (unique_primary_index = 'id', multiset = false, partition_by = 'region(id)');
ALTER TABLE first_name RENAME TO customers;
CREATE TABLE tags (id int, tag tdext.varchar_ci(9), at timestamptz)
WITH (primary_index = 'tag', multiset = false, compression = zstd,
      partition_by = $$(COLUMN (ROW(id, at) NO AUTO COMPRESS), RANGE_N(tag BETWEEN *, 'T3' AND *) ADD 2,
                        RANGE_N(at BETWEEN '2024-03-01' AND '2025-02-28' EACH INTERVAL '1' MONTH))$$);
CREATE TABLE recent (id int, day date)
WITH (primary_amp = 'id', partition_by = 'CASE_N(day >= CURRENT_DATE - 30, NO CASE)');
CREATE TABLE plain (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY);

INSERT INTO sales SELECT 0, i, date '2024-01-01' + i % 365, 'n' || i % 7, i / 100.0 FROM generate_series(1, 3000) i;
INSERT INTO customers SELECT i, 'c' || i FROM generate_series(1, 3000) i;
INSERT INTO tags SELECT i, 't' || i % 7, timestamptz '2024-03-01' + i * interval '1 hour' FROM generate_series(1, 3000) i;
INSERT INTO recent SELECT i, current_date - i FROM generate_series(1, 3000) i;
INSERT INTO plain SELECT FROM generate_series(1, 3000);
ALTER TABLE sales DROP gone;
SELECT tdext.alter_ranges('sales', $$ADD RANGE BETWEEN '2024-01-01' AND '2024-02-29' EACH INTERVAL '1' MONTH$$);
UPDATE sales SET amount = 0 WHERE id <= 10;
UPDATE customers SET id = id + 5000 WHERE id = 1;
UPDATE tags SET id = -id WHERE id = 1;
DELETE FROM sales WHERE id % 100 = 0;

CREATE MATERIALIZED VIEW totals WITH (unique_primary_index = 'note') AS
SELECT note, sum(amount) FROM sales GROUP BY note;
CREATE VIEW numbered AS SELECT id, tdext.partition(sales) FROM sales;
