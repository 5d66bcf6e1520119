-- Privileges, row security and barrier views hold in step plans.
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/test/planner/fixture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

CREATE ROLE regress_planner_user;
GRANT USAGE ON SCHEMA h, t TO regress_planner_user;
CREATE FUNCTION t.spy(x int) RETURNS boolean LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 0.001 AS
  'BEGIN IF x > 3 THEN RAISE ''saw %'', x; END IF; RETURN true; END';
SELECT twin.exec('CREATE VIEW open_view AS SELECT * FROM sales WHERE id <= 3'),
       twin.exec('CREATE VIEW hidden_view AS SELECT * FROM shops'),
       twin.exec('CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM sales WHERE id % 1000 <= 3'),
       twin.exec('CREATE VIEW invoker WITH (security_invoker) AS SELECT * FROM sales'),
       twin.exec('GRANT SELECT ON open_view, barrier, invoker, shops TO regress_planner_user'),
       twin.exec('GRANT SELECT (item, kind) ON items TO regress_planner_user');

SET ROLE regress_planner_user;
SELECT twin.query('SELECT count(*) FROM sales');
SELECT twin.query('SELECT count(*) FROM shops JOIN sales USING (shop) WHERE false');
SELECT twin.query('WITH s AS (SELECT * FROM sales) SELECT count(*) FROM shops WHERE shop IN (SELECT shop FROM s)');
SELECT twin.query('SELECT random() > 2, count(*) FROM sales');
SELECT twin.query('SELECT max(name) FROM items');
SELECT twin.query('SELECT count(*) FROM hidden_view');
SELECT twin.query('SELECT count(*) FROM invoker');
SELECT t.check('SELECT max(kind) FROM items');
SELECT t.check('SELECT sum(qty) FROM open_view');
SELECT t.check('SELECT count(*) FROM barrier WHERE t.spy(id)');
SELECT t.check('SELECT count(*) FROM barrier b JOIN items i ON i.item = b.id AND t.spy(b.id)');
SELECT twin.outline('SELECT count(*) FROM barrier WHERE t.spy(id) AND item > 1');

-- A cached plan is checked at each run.
PREPARE counted AS SELECT count(*) FROM t.shops WHERE t.spy(shop::int % 2);
EXECUTE counted;
RESET ROLE;
REVOKE EXECUTE ON FUNCTION t.spy FROM PUBLIC;
SET ROLE regress_planner_user;
EXECUTE counted;
RESET ROLE;
GRANT EXECUTE ON FUNCTION t.spy TO PUBLIC;
REVOKE SELECT ON t.shops FROM regress_planner_user;
SET ROLE regress_planner_user;
EXECUTE counted;
RESET ROLE;

SELECT twin.exec('GRANT SELECT ON sales TO regress_planner_user'),
       twin.exec('ALTER TABLE sales ENABLE ROW LEVEL SECURITY'),
       twin.exec('CREATE POLICY few ON sales USING (id IN (SELECT item FROM items WHERE item <= 3))');
PREPARE visible AS SELECT count(*) FROM t.sales;
EXECUTE visible;
SET ROLE regress_planner_user;
EXECUTE visible;
SELECT t.check('SELECT id FROM sales WHERE t.spy(id)');
SELECT t.check('SELECT id FROM invoker WHERE t.spy(id) AND random() < 2');
SELECT t.check('SELECT count(*) FROM items JOIN sales TABLESAMPLE SYSTEM (100) USING (item) WHERE t.spy(id)');
SELECT t.check('SELECT (SELECT max(id * 500000000) FROM sales s WHERE s.item = i.item) FROM items i');
SELECT t.check('SELECT count(*) FROM sales s, items i WHERE (t.spy(id) AND kind = 1) OR (id * 500000000 > 0 AND kind = 2)');
RESET ROLE;
SELECT twin.exec('GRANT UPDATE ON sales TO regress_planner_user');
SET ROLE regress_planner_user;
SELECT t.check_change('MERGE INTO sales s USING items i ON id = i.item AND t.spy(id) WHEN MATCHED THEN UPDATE SET qty = 1');
SELECT t.check_change('UPDATE sales s SET qty = (SELECT count(*) FROM items WHERE item > id AND t.spy(id))');
SELECT twin.exec('UPDATE sales s SET qty = (SELECT count(name) FROM items WHERE item = id)');
RESET ROLE;

DROP OWNED BY regress_planner_user;
DROP ROLE regress_planner_user;

CALL twin.reset();
