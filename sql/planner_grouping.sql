-- DISTINCT aggregates, grouping sets, set operations, DISTINCT and windows, as steps.
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/test/planner/fixture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

SELECT t.check($$SELECT shop, count(DISTINCT item), sum(price), avg(qty), min(day), count(*) FROM sales GROUP BY shop$$);
SELECT t.check($$SELECT shop, count(DISTINCT item), sum(DISTINCT qty) FILTER (WHERE id < 9), stddev(price),
                   count(DISTINCT day), max(DISTINCT id) FROM sales GROUP BY shop$$);
SELECT t.check($$SELECT count(DISTINCT item), count(DISTINCT qty), count(*), avg(price) FROM sales WHERE id < 0$$);
SELECT t.check($$SELECT sum(DISTINCT 10 / qty) FILTER (WHERE qty <> 0) FROM sales$$);
SELECT t.check($$SELECT 1 FROM sales HAVING count(*) > 0$$);
SELECT twin.query($$SELECT 1 FROM sales WHERE 1 / qty = 1 HAVING 1 < 2$$);
SELECT t.check($$SELECT item + 1, item % 2, 7, count(*) FROM sales GROUP BY item, item + 1, item % 2, 3$$);

SELECT t.check($$SELECT shop, item, GROUPING(shop, item), sum(price), avg(qty), count(*) FROM sales
                 GROUP BY ROLLUP (shop, item)$$);
SELECT t.check($$SELECT shop, qty, count(DISTINCT item), variance(qty) FROM sales GROUP BY CUBE (shop, qty)$$);
SELECT t.check($$SELECT shop, count(*), sum(qty) FROM sales WHERE id < 0 GROUP BY GROUPING SETS (shop, (), ())$$);
SELECT t.check($$SELECT shop, count(*) FROM sales GROUP BY ROLLUP (shop) HAVING shop IS NULL$$);
SELECT t.check($$SELECT * FROM (SELECT shop, count(*) FROM sales GROUP BY ROLLUP (shop)) r WHERE shop IS NULL$$);

SELECT t.check($$SELECT shop, percentile_cont(0.37) WITHIN GROUP (ORDER BY price + qty DESC), count(*),
                   percentile_disc(0) WITHIN GROUP (ORDER BY day), percentile_disc(0.5) WITHIN GROUP (ORDER BY item::text)
                 FROM sales WHERE id < 40 GROUP BY shop$$);
SELECT t.check($$SELECT item, (SELECT percentile_cont(1) WITHIN GROUP (ORDER BY qty) FROM sales s WHERE s.item = i.item)
                 FROM items i$$);
SELECT t.check($$SELECT percentile_cont(2) WITHIN GROUP (ORDER BY qty) FROM sales$$);

-- A primary key lets other columns into the select list.
SELECT twin.exec('ALTER TABLE items ADD PRIMARY KEY (item)');
SELECT t.check($$SELECT i.item, name, count(*) FROM items i JOIN sales USING (item) GROUP BY i.item$$);

SELECT t.check(format('SELECT item, qty FROM sales %s SELECT item, kind::bigint FROM items, shops', operation))
FROM unnest('{UNION,UNION ALL,INTERSECT,INTERSECT ALL,EXCEPT,EXCEPT ALL}'::text[]) operation;
SELECT t.check_order($$SELECT price FROM sales UNION SELECT kind FROM items UNION SELECT 0.125 ORDER BY 1 DESC LIMIT 40$$);
SELECT t.check($$SELECT * FROM (SELECT qty FROM sales EXCEPT SELECT 0) e WHERE 1 / qty = 1$$);

SELECT t.check_order($$SELECT DISTINCT qty, shop % 2 FROM sales ORDER BY 1 NULLS FIRST, 2 DESC$$);
SELECT t.check_order($$SELECT DISTINCT ON (shop) shop, id FROM sales ORDER BY shop DESC, price, id$$);
SELECT t.check($$SELECT shop, item, sum(sum(price)) OVER (PARTITION BY shop), rank() OVER (ORDER BY sum(qty) DESC)
                 FROM sales GROUP BY 1, 2$$);
SELECT t.check($$SELECT * FROM (SELECT id, shop, row_number() OVER (PARTITION BY shop ORDER BY id) AS n FROM sales) s
                 WHERE n <= 2 AND shop < 3 AND id > 1$$);

-- Keys of other types, as groups, join keys and outer values.
CREATE TYPE h.mood AS ENUM ('low', 'high');
CREATE DOMAIN h.small AS smallint CHECK (VALUE < 100);
SELECT t.check(format($$WITH v AS (SELECT id, %s AS k FROM sales WHERE id < 60)
  SELECT count(*), count(DISTINCT a.k), min(a.id), sum((SELECT count(*) FROM v c WHERE c.k = a.k OR c.id = 1))
  FROM v a JOIN v b USING (k) WHERE a.k IN (SELECT k FROM v WHERE id < 9) GROUP BY a.k$$, key))
FROM unnest(ARRAY['qty::h.small', '(enum_range(NULL::h.mood))[qty]', 'ARRAY[qty, item % 2]', 'to_jsonb(qty)',
  $$(qty * 12 || ' hours')::interval$$, 'md5(qty::text)::uuid', 'qty::text::name', 'int4range(qty, 9)', 'qty::oid',
  'qty > 1', $$chr(65 + id % 2 * 32)::tdext.varchar_ci$$]) key;

-- The order of a subquery reaches what reads it.
SELECT t.check_order($$SELECT id + 1 FROM (SELECT * FROM sales ORDER BY price, id) s WHERE qty = 1$$);
SELECT t.check($$SELECT array_agg(id), string_agg(qty::text, '') FROM (SELECT * FROM sales ORDER BY price, id) s$$);

CALL twin.reset();
