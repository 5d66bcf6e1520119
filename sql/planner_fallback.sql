-- What the engine does not take runs in core, above or below it.
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/test/planner/fixture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION t.unsafe(x int) RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN x + 1; END';
CREATE SEQUENCE h.counter;
CREATE SEQUENCE t.counter;

-- Volatile and parallel-unsafe functions run above the steps, once for each row, in order.
SELECT twin.outline($$SELECT nextval('counter'), sum(qty) FROM sales GROUP BY item ORDER BY item LIMIT 3$$);
SELECT t.check_order($$SELECT nextval('counter'), sum(qty) FROM sales GROUP BY item ORDER BY item LIMIT 3 OFFSET 2$$);
SELECT twin.query($$SELECT last_value FROM counter$$);
SELECT t.check($$SELECT t.unsafe(item), count(*) FROM sales JOIN items USING (item) GROUP BY 1$$);
SELECT t.check($$SELECT item FROM sales GROUP BY item HAVING t.unsafe(count(*)::int) > 47$$);
SELECT t.check($$SELECT id FROM sales s JOIN items i USING (item) WHERE t.unsafe(qty) = kind AND price > 9$$);
SELECT t.check($$SELECT * FROM sales s LEFT JOIN items i ON t.unsafe(s.item) = i.item WHERE price > 30$$);
SELECT t.check($$SELECT * FROM sales s JOIN items i USING (item) FULL JOIN shops p ON t.unsafe(p.shop::int) = s.shop$$);
SELECT t.check($$SELECT t.unsafe(id), (SELECT max(kind) FROM items WHERE item < qty + 3) FROM sales WHERE id < 30$$);

-- Clauses and expressions that are not on the allow-list.
SELECT t.check($$SELECT shop, percentile_cont(0.5) WITHIN GROUP (ORDER BY qty), array_agg(id ORDER BY id)
                 FROM sales WHERE price > 30 GROUP BY shop$$);
SELECT t.check($$SELECT item, generate_series(1, count(*)) FROM sales GROUP BY item$$);
SELECT t.check($$SELECT qty FROM sales WHERE id < 99 ORDER BY qty FETCH FIRST 3 ROWS WITH TIES$$);
SELECT t.check($$SELECT id, n FROM sales JOIN items USING (item), generate_series(1, kind) n$$);
SELECT t.check($$SELECT ARRAY(SELECT id FROM sales s WHERE s.item = i.item ORDER BY id) FROM items i$$);
SELECT t.check($$SELECT s FROM sales s$$);
SELECT t.check($$SELECT price::money, count(*) FROM sales GROUP BY 1$$);
SELECT t.check($$SELECT count(*) FROM (SELECT * FROM sales WHERE qty = 1 FOR UPDATE) s$$);

-- Core feeds the steps.
SELECT t.check($$WITH RECURSIVE r(n) AS (SELECT min(item) FROM items UNION ALL SELECT n + 2 FROM r WHERE n < 9)
                 SELECT n, count(*) FROM r JOIN sales ON item = n GROUP BY n$$);
SELECT t.check($$WITH c AS (SELECT nextval('counter') AS n) SELECT count(*) FROM sales, c a, c b WHERE a.n = b.n$$);
SELECT t.check($$SELECT id, names FROM sales JOIN (SELECT kind, string_agg(name, ',' ORDER BY name) AS names
                 FROM items WHERE item > 3 GROUP BY kind) k ON kind = qty$$);

-- Rescans with new parameters.
SELECT t.check($$SELECT n, (SELECT count(*) FROM sales JOIN generate_series(1, 5) g ON g = qty WHERE item = n), t.unsafe(n)
                 FROM generate_series(1, 4) n$$);

-- Lookups stay with core, also through a join.
SELECT t.check($$SELECT * FROM sales WHERE id = 7$$);
SELECT t.check($$SELECT sum(qty) FROM sales JOIN items USING (item) WHERE id IN (7, 8)$$);
CREATE INDEX ON t.sales (price);
SELECT t.check($$SELECT id FROM sales WHERE price = 2.5$$);
SELECT t.check($$SELECT count(*) FROM sales WHERE price > 2.5$$);
SELECT t.check($$SELECT max(price) FROM sales$$);

-- Statements that change rows.  A trigger makes core change them one by one, also on a cluster.
CREATE FUNCTION t.watch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
BEGIN;
CREATE TRIGGER watch AFTER DELETE ON t.sales FOR EACH ROW EXECUTE FUNCTION t.watch();
CREATE TRIGGER watch AFTER UPDATE ON t.items FOR EACH ROW EXECUTE FUNCTION t.watch();
SELECT line FROM twin.outline($$DELETE FROM sales s USING items i WHERE s.item = i.item AND kind = 1$$) line
WHERE line ~ 'Target|target|Inner Join';
SELECT count(*) FROM twin.plan($$UPDATE items i SET kind = (SELECT count(*) FROM sales s WHERE s.item = i.item)$$) line
WHERE line ~ 'CTE subquery values';
SELECT line FROM twin.plan($$MERGE INTO sales s USING items i ON s.item = i.item AND kind = 1 WHEN MATCHED THEN DELETE$$) line
WHERE line ~ 'Target';
ROLLBACK;
SELECT t.check_change($$UPDATE sales SET qty = qty + 1 WHERE day > '2024-03-20' AND t.unsafe(item) > 5$$);
SELECT t.check_change($$DELETE FROM sales s WHERE price > (SELECT avg(price) + 15 FROM sales i WHERE i.item = s.item)$$);
SELECT twin.query($$UPDATE sales s SET qty = 0 FROM items i, shops p WHERE kind = qty AND region = 'a' AND p.shop > s.shop
                    RETURNING s$$);
SELECT t.check_change($$INSERT INTO shops SELECT max(item), 'z' FROM sales GROUP BY qty$$);
SELECT t.check_change($$UPDATE items i SET kind = total FROM (SELECT item, sum(qty) AS total FROM sales GROUP BY item) s
                        WHERE s.item = i.item$$);
SELECT t.check_change($$UPDATE items i SET (name, kind) = (SELECT max(day)::text, count(*) FROM sales s WHERE s.item = i.item)
                        WHERE item < 5$$);
SELECT t.check_change($$UPDATE sales s SET price = price + coalesce((SELECT max(kind) FROM items i WHERE i.item = s.item), 7),
                          shop = (SELECT count(*) FROM shops p WHERE p.shop < s.qty OR s.item IS NULL) WHERE id % 3 = 0$$);
SELECT t.check_change($$UPDATE items i SET kind = (SELECT id FROM sales s WHERE s.item = i.item) WHERE item % 20 > 11$$);
SELECT t.check_change($$UPDATE items i SET kind = (SELECT id FROM sales s WHERE s.item = i.item)$$);
SELECT t.check_change($$DELETE FROM shops p USING sales s, items i WHERE s.item = i.item AND s.shop = p.shop AND id < 4$$);
SELECT t.check_change($$DELETE FROM items i WHERE NOT EXISTS (SELECT FROM sales s WHERE s.item = i.item AND qty > 1)$$);
SELECT t.check_change($$MERGE INTO items i USING (SELECT item, count(*) FROM sales GROUP BY item) s ON s.item = i.item
                        WHEN MATCHED THEN UPDATE SET kind = count WHEN NOT MATCHED THEN INSERT VALUES (s.item)$$);
SELECT t.check_change($$MERGE INTO sales s USING items i ON s.item = i.item AND qty = kind
                        WHEN MATCHED AND price > 20 THEN DELETE WHEN MATCHED THEN UPDATE SET price = price + shop
                        WHEN NOT MATCHED THEN INSERT VALUES (-i.item, i.item, 1, '2024-01-01')$$);
SELECT t.check_change($$MERGE INTO items i USING sales s ON s.item = i.item WHEN MATCHED THEN UPDATE SET kind = qty$$);
SELECT t.check($$WITH gone AS (DELETE FROM shops WHERE shop = 5 RETURNING shop)
                 SELECT count(*) FROM sales JOIN gone USING (shop)$$);
SELECT t.check_change($$CREATE TABLE totals AS SELECT item, sum(price) FROM sales GROUP BY item$$);
SELECT twin.query('TABLE sales'), twin.query('TABLE items'), twin.query('TABLE shops'), twin.query('TABLE totals');

SELECT line FROM twin.plan($$SELECT * FROM sales WHERE ctid = '(0,1)' AND qty > 0$$) line WHERE line ~ 'Scan';

-- A few keys are probed for, and many are found by steps.
CREATE TABLE t.stock USING tdext WITH (primary_index = 'id') AS SELECT g AS id, g % 9 AS qty FROM generate_series(1, 100000) g;
ANALYZE t.stock;
CREATE TRIGGER watch AFTER DELETE ON t.stock FOR EACH ROW EXECUTE FUNCTION t.watch();
SELECT substring(line FROM 'Tdext\w+')
FROM unnest('{2,5000}'::int[]) keys,
     twin.plan(format('MERGE INTO stock USING generate_series(1, %s) key ON id = key WHEN MATCHED THEN DELETE', keys)) line
WHERE line ~ 'Tdext';

-- Nothing changes for heap tables, or with the engine off.
SELECT t.runner('SELECT count(*) FROM h.sales JOIN h.items USING (item)');
SET tdext.vectorize = off;
SELECT t.check('SELECT count(*) FROM sales JOIN items USING (item)');
RESET tdext.vectorize;

CALL twin.reset();
