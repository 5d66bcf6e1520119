-- Tables of each kind, with packed, delta and deleted rows, for a user without special rights.
CREATE EXTENSION tdext;
CREATE ROLE smith LOGIN;
GRANT ALL ON SCHEMA public TO smith;
REVOKE EXECUTE ON FUNCTION pg_terminate_backend, pg_cancel_backend, pg_sleep, pg_sleep_for,
  pg_sleep_until FROM PUBLIC;
-- sqlsmith takes its tables from those that it may read; leave it ours.
REVOKE SELECT ON ALL TABLES IN SCHEMA dbc, sys_calendar FROM PUBLIC;
SET ROLE smith;

CREATE VIEW source AS
SELECT i AS id, (i % 7)::smallint AS small, nullif(i % 50, 3) * 1000000007::bigint AS big,
       (i / 7.0)::numeric(12, 2) AS amount, i / 3.0 AS quotient, sqrt(i::float8) AS real_number,
       DATE '2024-01-01' + i % 400 AS day, TIMESTAMP '2024-01-01' + i * INTERVAL '97 min' AS moment,
       nullif('word ' || i % 23, 'word 5') AS word, ('c' || i % 3)::char(4) AS code,
       ('Name ' || i % 31)::tdext.varchar_ci(9) AS name, i % 2 = 0 AS even,
       ARRAY[i % 3, i % 5] AS list, jsonb_build_object('k', i % 4) AS document
FROM generate_series(1, 600) AS i;

CREATE TABLE plain USING tdext AS TABLE source WITH NO DATA;
CREATE TABLE keyed USING tdext WITH (unique_primary_index = 'id') AS TABLE source WITH NO DATA;
CREATE TABLE set_table USING tdext WITH (primary_index = 'small, name', multiset = false)
  AS TABLE source WITH NO DATA;
CREATE TABLE ranged USING tdext WITH (primary_index = 'id', partition_by = $$(
  RANGE_N(day BETWEEN DATE '2024-01-01' AND DATE '2024-12-31' EACH INTERVAL '1' MONTH, NO RANGE, UNKNOWN),
  CASE_N(amount < 10, even, NO CASE OR UNKNOWN))$$) AS TABLE source WITH NO DATA;
CREATE TABLE grouped USING tdext WITH (primary_amp = 'word', partition_by = 'COLUMN (ROW(id, word), (day, code))')
  AS TABLE source WITH NO DATA;
CREATE TABLE indexed USING tdext AS TABLE source WITH NO DATA;
ALTER TABLE indexed ADD PRIMARY KEY (id);
CREATE INDEX ON indexed (lower(word), day) WHERE even;
CREATE TABLE heap_table AS SELECT * FROM source LIMIT 40;

DO $$
DECLARE
  relation regclass;
BEGIN
  FOR relation IN SELECT relid FROM tdext.tables WHERE schema_name = 'public' LOOP
    PERFORM set_config('tdext.load_min_rows', '1', true);
    EXECUTE format('INSERT INTO %s SELECT * FROM source WHERE id <= 200', relation);
    EXECUTE format('INSERT INTO %s SELECT * FROM source WHERE id BETWEEN 201 AND 300', relation);
    PERFORM set_config('tdext.load_min_rows', '1000', true);
    EXECUTE format('INSERT INTO %s SELECT * FROM source WHERE id BETWEEN 301 AND 330', relation);
    EXECUTE format('DELETE FROM %s WHERE id %% 11 = 0', relation);
    EXECUTE format('UPDATE %s SET amount = NULL WHERE id %% 13 = 0', relation);
    EXECUTE format('ANALYZE %s', relation);
  END LOOP;
END $$;
DROP VIEW source;
