-- Small tables for the planner's regression tests, in schemas h and t, and a function that says
-- whether the two agree on a statement and what ran it.
CALL twin.reset();
CREATE TABLE h.sales AS
  SELECT g AS id, nullif(g % 13, 12) AS item, nullif(g % 7, 6)::bigint AS shop,
         date '2024-01-01' + g % 90 AS day, nullif(g % 5, 4) AS qty,
         (g % 31 * 1.25)::numeric(8,2) AS price
  FROM generate_series(1, 600) g;
CREATE TABLE h.items AS
  SELECT g AS item, 'item ' || g AS name, nullif(g % 4, 3) AS kind FROM generate_series(2, 15) g;
CREATE TABLE h.shops AS
  SELECT nullif(g, 8) AS shop, chr(97 + g % 3) AS region FROM generate_series(1, 8) g;
CREATE TABLE t.sales (LIKE h.sales) USING tdext WITH (primary_index = 'id', partition_by =
  $$RANGE_N(day BETWEEN DATE '2024-01-01' AND DATE '2024-12-31' EACH INTERVAL '1' MONTH)$$);
CREATE TABLE t.items (LIKE h.items) USING tdext;
CREATE TABLE t.shops (LIKE h.shops) USING tdext;
INSERT INTO t.sales SELECT * FROM h.sales;
INSERT INTO t.items SELECT * FROM h.items;
INSERT INTO t.shops SELECT * FROM h.shops;
DO $$ BEGIN PERFORM tdext.pack('t.sales'); END $$;
ANALYZE h.sales, h.items, h.shops, t.sales, t.items, t.shops;

CREATE FUNCTION t.runner(stmt text) RETURNS text LANGUAGE sql AS $$
  SELECT CASE WHEN plan NOT LIKE '%Custom Scan (tdext)%' THEN 'core'
              WHEN plan NOT LIKE 'Custom Scan (tdext)%' THEN 'core above steps'
              WHEN plan LIKE '%Read Feed%' THEN 'steps with a feed' ELSE 'steps' END
  FROM (SELECT string_agg(line, ' ') FROM twin.plan(stmt) line) p(plan)
$$;
CREATE FUNCTION t.check(stmt text) RETURNS text LANGUAGE sql
  RETURN twin.query(stmt) || ' by ' || t.runner(stmt);
CREATE FUNCTION t.check_order(stmt text) RETURNS text LANGUAGE sql
  RETURN twin.ordered(stmt) || ' by ' || t.runner(stmt);
CREATE FUNCTION t.check_change(stmt text) RETURNS text LANGUAGE sql
  RETURN t.runner(stmt) || ', ' || twin.exec(stmt);
