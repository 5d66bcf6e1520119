-- Subqueries become joins, with the answers and errors that running them row by row gives.
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/test/planner/fixture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

-- NULLs in IN and NOT IN, on either side.
SELECT t.check($$SELECT * FROM items WHERE item NOT IN (SELECT item FROM sales)$$);
SELECT t.check($$SELECT * FROM items WHERE item NOT IN (SELECT item FROM sales WHERE item > 0)$$);
SELECT t.check($$SELECT * FROM sales WHERE item NOT IN (SELECT item FROM items WHERE kind = 9)$$);
SELECT t.check($$SELECT * FROM sales s WHERE qty NOT IN (SELECT kind FROM items i WHERE i.item = s.item)$$);
SELECT t.check($$SELECT id, qty IN (SELECT kind FROM items), qty IN (SELECT kind FROM items i WHERE i.item = s.item)
                 FROM sales s$$);
SELECT t.check($$SELECT item, kind > ALL (SELECT qty FROM sales s WHERE s.id < i.item) FROM items i$$);
SELECT t.check($$SELECT * FROM items i WHERE kind = 0 OR NOT EXISTS (SELECT FROM sales s WHERE s.item = i.item)$$);
SELECT t.check($$SELECT * FROM sales WHERE (item, qty) NOT IN (SELECT item, kind FROM items)$$);

-- Aggregates over no rows.
SELECT t.check($$SELECT item, (SELECT count(*) FROM sales s WHERE s.item = i.item),
                   (SELECT coalesce(sum(qty), -1) + count(DISTINCT shop) FROM sales s WHERE s.item = i.item) FROM items i$$);
SELECT t.check($$SELECT * FROM items i WHERE 0 = (SELECT count(qty) FROM sales s WHERE s.item = i.item)$$);
SELECT t.check($$SELECT item, (SELECT count(*) FROM sales s WHERE s.item = i.item HAVING count(*) <> 46) FROM items i$$);
SELECT t.check($$SELECT item, (SELECT count(*) FROM sales s WHERE s.item > i.item OR i.kind IS NULL) FROM items i$$);

-- The outer keys filter the subquery's scan.
SELECT twin.outline($$SELECT name FROM items i
                      WHERE name = 'item 3' AND item < (SELECT avg(price) FROM sales s WHERE s.item = i.item)$$);

-- Limits, set operations, windows and further subqueries under a correlation.
SELECT t.check($$SELECT item, (SELECT id FROM sales s WHERE s.item = i.item ORDER BY id DESC LIMIT 1 OFFSET 1) FROM items i$$);
SELECT t.check($$SELECT * FROM items i LEFT JOIN LATERAL
                   (SELECT id, i.kind + qty FROM sales s WHERE s.item = i.item ORDER BY id LIMIT 2) s ON true$$);
SELECT t.check($$SELECT * FROM items i, LATERAL (SELECT shop FROM shops WHERE shop < i.kind UNION SELECT i.item) u$$);
SELECT t.check($$SELECT * FROM items i, LATERAL (SELECT rank() OVER (ORDER BY shop) FROM shops WHERE shop > i.kind) w$$);
SELECT t.check($$SELECT * FROM items i, LATERAL (VALUES ('item', item), ('kind', kind)) v$$);
SELECT t.check($$SELECT * FROM items i WHERE EXISTS (SELECT FROM shops p WHERE NOT EXISTS
                   (SELECT FROM sales s WHERE s.item = i.item AND s.shop = p.shop AND id < 50) AND shop < 3)$$);

-- Outer values that are equal but not alike stay apart.
SELECT t.check($$SELECT x, (SELECT max(x::text || id) FROM sales WHERE id < 3)
                 FROM (VALUES (1.0), (1.00), (NULL)) v(x), shops WHERE shop = 1$$);

-- An error comes only from a row that asks for the subquery.
SELECT t.check($$SELECT (SELECT id FROM sales s WHERE s.item = i.item) FROM items i$$);
SELECT t.check($$SELECT * FROM items WHERE item = (SELECT id FROM sales)$$);
SELECT t.check($$SELECT CASE WHEN item > 11 THEN (SELECT id FROM sales s WHERE s.item = i.item) END FROM items i$$);
SELECT t.check($$SELECT CASE WHEN item > 99 THEN (SELECT id FROM sales) END FROM items$$);
SELECT t.check($$SELECT (SELECT id FROM sales) FROM items WHERE item > 99$$);
SELECT t.check($$SELECT (SELECT sum(1 / item) FROM sales s WHERE s.item = i.item) FROM items i$$);
SELECT t.check($$SELECT CASE WHEN kind > 0 THEN (SELECT sum(id / i.kind) FROM sales) END FROM items i$$);
SELECT t.check($$SELECT CASE WHEN item > 99 THEN (SELECT sum(1 / item) FROM sales) END FROM items$$);
SELECT t.check($$SELECT (SELECT sum(1 / item) FROM sales) FROM items WHERE item > 99$$);
SELECT t.check($$SELECT (SELECT sum(1 / item) FROM sales) FROM items$$);
SELECT t.check($$SELECT * FROM items WHERE item > 99 AND kind < (SELECT 1 / count(*) FROM sales WHERE id < 0)$$);
SELECT t.check($$SELECT * FROM items WHERE item > 99 AND kind < (SELECT max(region::int) FROM sales JOIN shops USING (shop))$$);
SELECT t.check($$SELECT * FROM items WHERE kind < (SELECT sum(qty) / count(*) FROM sales)$$);
SELECT t.check($$SELECT EXISTS (SELECT FROM sales WHERE 1 / item = 9) FROM items WHERE item > 99$$);
SELECT t.check($$SELECT * FROM items WHERE item > 99 AND kind = (SELECT id FROM sales)$$);
SELECT t.check($$SELECT * FROM sales WHERE qty > 99 AND day = (SELECT day FROM sales)$$);
SELECT t.check($$SELECT * FROM sales WHERE price = (SELECT price FROM sales)$$);
SELECT t.check($$SELECT * FROM items WHERE item > 99 AND kind NOT IN (SELECT 1 / item FROM sales)$$);
SELECT t.check($$SELECT CASE WHEN 0 = 0 THEN 0 ELSE (SELECT max(item) + 1 / 0 FROM items) END FROM sales$$);
SELECT t.check($$SELECT * FROM (SELECT item, (SELECT sum(1 / (item - 2)) FROM sales s WHERE s.item = i.item) FROM items i) q
                 WHERE item > 2$$);
SELECT t.check($$SELECT * FROM items LEFT JOIN (SELECT 1 / item, item FROM sales) s USING (item)$$);
SELECT t.check_order($$SELECT item, (SELECT id FROM sales s WHERE s.item = i.item) FROM items i ORDER BY item DESC LIMIT 3$$);
SELECT t.check_order($$SELECT item, (SELECT count(*) FROM sales s WHERE s.item = i.item AND qty > kind)
                       FROM items i ORDER BY kind, item DESC LIMIT 9 OFFSET 1$$);

-- A CTE or a repeated subquery is computed once.
SELECT twin.outline($$WITH total AS (SELECT item, sum(qty) FROM sales GROUP BY item)
                      SELECT item FROM total WHERE sum = (SELECT max(sum) FROM total)$$);
SELECT count(*) FROM twin.plan($$SELECT * FROM items WHERE item < (SELECT avg(qty) FROM sales)
                                 OR kind > (SELECT avg(qty) FROM sales)$$) line WHERE line LIKE '%Scan sales%';
SELECT t.check($$WITH total AS (SELECT item, shop, sum(qty) FROM sales GROUP BY 1, 2)
                 SELECT * FROM total a JOIN total b USING (item) WHERE a.shop = 1 AND b.shop = 2$$);
SELECT t.check($$WITH most AS (SELECT item, shop, max(qty) FROM sales GROUP BY 1, 2) SELECT item
                 FROM (SELECT item, (SELECT count(*) FROM most WHERE max > 1) FROM most WHERE shop = 1) unused$$);
SELECT t.check($$WITH positive AS MATERIALIZED (SELECT * FROM sales JOIN items USING (item))
                 SELECT * FROM positive WHERE 10 / item > 1$$);

CALL twin.reset();
