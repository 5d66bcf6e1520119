-- Join planning: outer-join reduction, implied conditions, join order and join filters.
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/test/planner/fixture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

-- Each unmatched row appears once, whatever the conditions.
SELECT t.check($$SELECT * FROM sales s LEFT JOIN items i ON i.item = s.item AND i.kind = 1$$);
SELECT t.check($$SELECT * FROM items i LEFT JOIN sales s ON i.item = s.item AND i.kind = 1$$);
SELECT t.check($$SELECT * FROM items FULL JOIN sales USING (item) FULL JOIN shops USING (shop)$$);
SELECT t.check($$SELECT * FROM items i FULL JOIN shops p ON false$$);
SELECT t.check($$SELECT * FROM items i LEFT JOIN (SELECT shop, 1 AS one, coalesce(region, 'x') FROM shops) p
                 ON p.shop = i.item$$);
SELECT t.check($$SELECT * FROM items i JOIN shops p ON p.shop IS NOT DISTINCT FROM i.kind$$);
SELECT t.check($$SELECT * FROM items i JOIN shops p ON p.shop < i.kind$$);
SELECT t.check($$SELECT count(*) FROM sales a JOIN sales b ON a.day = b.day::timestamp AND a.qty = b.price$$);

-- A strict condition makes an outer join inner, and IS NULL makes it an anti join.
SELECT twin.outline($$SELECT s.id FROM sales s LEFT JOIN items i USING (item) WHERE i.kind = 1$$);
SELECT twin.outline($$SELECT s.id FROM sales s LEFT JOIN items i USING (item) WHERE i.item IS NULL$$);
SELECT t.check($$SELECT * FROM sales s LEFT JOIN items i USING (item) WHERE i.item IS NULL$$);
SELECT t.check($$SELECT * FROM sales s LEFT JOIN items i USING (item) WHERE i.kind IS NULL$$);

-- Constants cross equalities, and an OR yields its join key and a condition for each table.
SELECT twin.outline($$SELECT count(*) FROM sales s, shops p WHERE s.shop = p.shop AND p.shop IN (1, 2)$$);
SELECT twin.outline($$SELECT count(*) FROM sales s, items i
                   WHERE (s.item = i.item AND kind = 1 AND qty = 2) OR (s.item = i.item AND kind = 2 AND qty = 3)$$);

-- A join filter passes through a grouping into the scan, but never through a limit.
SELECT twin.outline($$SELECT name, total FROM items JOIN (SELECT item, sum(price) AS total FROM sales GROUP BY item) s
                      USING (item) WHERE name = 'item 3'$$);
SELECT t.check($$SELECT * FROM items JOIN (SELECT * FROM sales ORDER BY id LIMIT 50) s USING (item) WHERE kind = 1$$);
SELECT t.check($$SELECT * FROM items JOIN (SELECT item, rank() OVER (ORDER BY id) FROM sales) s USING (item)
                 WHERE kind = 1$$);

-- Past the sizes of the exhaustive search and of one join graph.
SELECT t.check('SELECT count(*) FROM items i0 ' ||
               string_agg(format('%s JOIN items i%s ON i%2$s.item = i%s.item', CASE WHEN g % 4 = 0 THEN 'LEFT' END,
                                 g, g / 2), ' ' ORDER BY g))
FROM (VALUES (11), (20), (70)) n(count), generate_series(1, count) g GROUP BY count ORDER BY count;

-- Each branch of a union probes its own copy of a small table.
SELECT t.check($$SELECT count(*), count(kind) FROM (SELECT item FROM sales UNION ALL SELECT qty FROM sales) u
                 LEFT JOIN items USING (item)$$);

-- Many rows are grouped before they are joined, unless that could raise an error.
SELECT twin.exec('CREATE VIEW many AS SELECT s.* FROM sales s, sales WHERE sales.id <= 100');
\set query 'SELECT name, kind, count(qty), avg(price), max(day) FROM items LEFT JOIN many USING (item) GROUP BY 1, 2'
SELECT line FROM twin.outline(:'query') line WHERE line ~ 'Join$|Group Keys';
SELECT t.check(:'query');
SELECT t.check($$SELECT name, count(*) FROM items LEFT JOIN many USING (item) GROUP BY 1$$);
SELECT t.check($$SELECT name, sum(1 / item) FROM many JOIN items USING (item) GROUP BY 1$$);

-- Heap tables, VALUES and functions take part.
SELECT t.check($$SELECT * FROM sales JOIN h.items USING (item)$$);
SELECT t.check($$SELECT * FROM sales JOIN (VALUES (1, 'a'), (2, NULL)) v(item, label) USING (item)$$);
SELECT t.check($$SELECT * FROM sales JOIN generate_series(1, 9) item USING (item) WHERE item <> 2$$);

-- The partitions of a table are scanned as one.
CREATE TABLE h.parts (LIKE h.sales) PARTITION BY RANGE (id);
CREATE TABLE h.part PARTITION OF h.parts DEFAULT;
CREATE TABLE t.parts (LIKE h.sales) PARTITION BY RANGE (id);
CREATE TABLE t.part1 PARTITION OF t.parts FOR VALUES FROM (0) TO (100) USING tdext;
CREATE TABLE t.part2 (price numeric(8,2), qty int, day date, shop bigint, item int, id int) USING tdext;
ALTER TABLE t.parts ATTACH PARTITION t.part2 DEFAULT;
SELECT twin.exec('INSERT INTO parts SELECT * FROM sales');
SELECT t.check($$SELECT kind, sum(price) FROM parts JOIN items USING (item) WHERE id > 50 GROUP BY kind$$);

-- A table that was never analyzed is estimated from a sample.
CREATE TABLE t.fresh USING tdext WITH (autovacuum_enabled = off) AS
  SELECT g AS id, g % 4 AS quarter FROM generate_series(1, 20000) g;
CREATE FUNCTION t.estimate(stmt text) RETURNS numeric LANGUAGE sql RETURN
  (SELECT substring(line FROM 'rows=(\d+)')::numeric FROM twin.plan(stmt, 'COSTS') line LIMIT 1);
SELECT t.estimate('SELECT id FROM fresh WHERE quarter = 1') / t.estimate('SELECT id FROM fresh') BETWEEN 0.2 AND 0.3,
       t.estimate('SELECT DISTINCT quarter FROM fresh');

-- Extended statistics count.
CREATE TABLE t.paired USING tdext AS SELECT g % 10 AS a, g % 10 AS b FROM generate_series(1, 1000) g;
CREATE STATISTICS t.pairs ON a, b FROM t.paired;
ANALYZE t.paired;
SELECT t.estimate('SELECT * FROM paired WHERE a = 1 AND b = 1');

CALL twin.reset();
