-- What must be the same after the tables of create.sql have been restored or upgraded.
SET search_path = shop;
SET timezone = 'UTC';
SET client_min_messages = warning;

SELECT t.*, c.reloptions, ARRAY(SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = relid ORDER BY 1)
FROM tdext.tables t JOIN pg_class c ON c.oid = relid ORDER BY table_name;

SELECT format('SELECT %1$L, tdext.partition(t), count(*), md5(string_agg(t::text, '''' ORDER BY t::text))'
              ' FROM %1$I t GROUP BY 2 ORDER BY 2', table_name),
       format('SELECT * FROM tdext.check_table(%L)', table_name)
FROM tdext.tables ORDER BY table_name \gexec

-- Probes and elimination find packed and delta rows.
SELECT * FROM sales WHERE id IN (7, 77) ORDER BY id;
SELECT count(*) FROM sales WHERE day BETWEEN '2024-02-01' AND '2024-03-31';

-- The definition is still enforced.
CREATE FUNCTION pg_temp.refusal(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE statement;
  RAISE 'accepted';
EXCEPTION WHEN OTHERS THEN
  RETURN SQLERRM;
END $$;
SELECT pg_temp.refusal(statement) FROM unnest(ARRAY[
  'INSERT INTO customers VALUES (2)', 'INSERT INTO customers VALUES (5001)', 'INSERT INTO customers VALUES (NULL)',
  $$INSERT INTO tags VALUES (-1, 'T1', '2024-02-29 20:00+00')$$]) statement;
