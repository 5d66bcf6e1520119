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
SELECT t.check($$SELECT item + 1, item % 2, 7, count(*) FROM sales GROUP BY item, item + 1, item % 2, 3$$);

SELECT t.check($$SELECT shop, item, GROUPING(shop, item), sum(price), avg(qty), count(*) FROM sales
                 GROUP BY ROLLUP (shop, item)$$);
SELECT t.check($$SELECT shop, qty, count(DISTINCT item), variance(qty) FROM sales GROUP BY CUBE (shop, qty)$$);
SELECT t.check($$SELECT shop, count(*), sum(qty) FROM sales WHERE id < 0 GROUP BY GROUPING SETS (shop, (), ())$$);
SELECT t.check($$SELECT shop, count(*) FROM sales GROUP BY ROLLUP (shop) HAVING shop IS NULL$$);
SELECT t.check($$SELECT * FROM (SELECT shop, count(*) FROM sales GROUP BY ROLLUP (shop)) r WHERE shop IS NULL$$);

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

-- The order of a subquery reaches what reads it.
SELECT t.check_order($$SELECT id + 1 FROM (SELECT * FROM sales ORDER BY price, id) s WHERE qty = 1$$);
SELECT t.check($$SELECT array_agg(id), string_agg(qty::text, '') FROM (SELECT * FROM sales ORDER BY price, id) s$$);

CALL twin.reset();
