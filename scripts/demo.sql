-- The tour of "make demo": the same generated sales in a Teradata table and in a heap table.
SET client_min_messages = warning;
CREATE SCHEMA IF NOT EXISTS demo;
SET search_path = demo;
DROP TABLE IF EXISTS sales, sales_heap;

\echo
SET tdext.dialect = 'teradata';
\set ECHO queries
CREATE MULTISET TABLE sales, NO FALLBACK (
    id       INTEGER NOT NULL,
    sold     DATE FORMAT 'YYYY-MM-DD',
    store    SMALLINT,
    product  VARCHAR(20) CHARACTER SET LATIN NOT CASESPECIFIC,
    quantity BYTEINT,
    amount   DECIMAL(12,2))
PRIMARY INDEX (id)
PARTITION BY RANGE_N(sold BETWEEN DATE '2024-01-01' AND DATE '2026-12-31' EACH INTERVAL '1' MONTH);
\set ECHO none
SET tdext.dialect = 'postgres';

\echo
\echo Loading 3,000,000 generated rows into it, and into a heap table
CREATE TABLE sales_heap (id integer NOT NULL, sold date, store smallint, product varchar(20),
                         quantity smallint, amount numeric(12,2));
INSERT INTO sales_heap
SELECT id, DATE '2024-01-01' + id / 2740, 1 + floor(random() ^ 2 * 200),
       (ARRAY['Apples', 'Bread', 'Cheese', 'Coffee', 'Eggs', 'Milk', 'Rice', 'Tea'])[1 + floor(random() * 8)],
       1 + floor(random() * 12), 1 + random() * 99
FROM generate_series(1, 3000000) AS id;
INSERT INTO sales SELECT * FROM sales_heap;
VACUUM ANALYZE sales, sales_heap;

SELECT pg_size_pretty(table_bytes + index_bytes) AS "tdext size",
       pg_size_pretty(pg_total_relation_size('sales_heap')) AS "heap size"
FROM tdext.sizes('sales');

-- The best of three runs of a query on one table, and a digest of its answer.
CREATE FUNCTION pg_temp.measure(query text, source text, OUT ms numeric, OUT answer text)
LANGUAGE plpgsql AS $$
DECLARE
  started timestamptz;
  run text := format('CREATE TEMP TABLE answer AS ' || query, source);
BEGIN
  FOR attempt IN 1..3 LOOP
    started := clock_timestamp();
    EXECUTE run;
    ms := least(ms, 1000 * extract(epoch FROM clock_timestamp() - started));
    SELECT md5(string_agg(a::text, ',' ORDER BY a::text)) INTO answer FROM answer AS a;
    DROP TABLE answer;
  END LOOP;
END $$;

SELECT label AS query, round(t.ms, 1) AS "tdext, ms", round(h.ms, 1) AS "heap, ms",
       round(h.ms / t.ms) || 'x' AS faster, t.answer = h.answer AS "same answer"
FROM (VALUES
  ('revenue by product', 'SELECT product, sum(amount * quantity), avg(quantity) FROM %I GROUP BY 1'),
  ('best stores of a quarter', $$SELECT store, sum(amount) FROM %I
     WHERE sold BETWEEN '2025-04-01' AND '2025-06-30' GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5$$),
  ('large coffee orders by day', $$SELECT sold, count(*) FROM %I
     WHERE product = 'Coffee' AND quantity > 9 GROUP BY 1$$)) AS q(label, query),
  pg_temp.measure(query, 'sales') AS t, pg_temp.measure(query, 'sales_heap') AS h;

SET tdext.dialect = 'teradata';
\set ECHO queries
SEL TOP 3 PARTITION, MIN(sold) AS first_day, COUNT(*) AS orders
FROM sales WHERE product = 'TEA' GROUP BY 1 ORDER BY 1;
