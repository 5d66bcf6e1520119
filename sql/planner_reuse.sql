-- Prepared statements and cursors over step plans.
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/test/planner/fixture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

SET search_path = t;
PREPARE top(int, bigint) AS SELECT item, sum(qty) FROM sales WHERE shop > $1 GROUP BY item ORDER BY 2 DESC, 1 LIMIT $2;
SET plan_cache_mode = force_generic_plan;
SELECT twin.outline('EXECUTE top(1, 2)');
EXECUTE top(1, 2);
EXECUTE top(4, 1);
EXECUTE top(NULL, 1);
EXECUTE top(1, -1);
SET plan_cache_mode = force_custom_plan;
EXECUTE top(1, 2);
RESET plan_cache_mode;

-- A cached plan follows changes to its tables, views and inlined functions.
CREATE FUNCTION inner_factor() RETURNS int LANGUAGE sql STABLE PARALLEL SAFE RETURN 1;
CREATE FUNCTION scaled(x int) RETURNS int LANGUAGE sql STABLE PARALLEL SAFE AS 'SELECT x * t.inner_factor()';
CREATE VIEW chosen AS SELECT * FROM sales WHERE id <= 3;
PREPARE total AS SELECT sum(scaled(qty)) FROM chosen;
EXECUTE total;
CREATE OR REPLACE FUNCTION inner_factor() RETURNS int LANGUAGE sql STABLE PARALLEL SAFE RETURN 10;
EXECUTE total;
CREATE OR REPLACE VIEW chosen AS SELECT * FROM sales WHERE id <= 2;
EXECUTE total;
BEGIN;
EXECUTE total;
SELECT relation::regclass::text FROM pg_locks
WHERE pid = pg_backend_pid() AND relation IN ('sales'::regclass, 'chosen'::regclass) ORDER BY 1;
COMMIT;

BEGIN;
DECLARE scrolling SCROLL CURSOR FOR SELECT qty, count(*) FROM sales GROUP BY qty ORDER BY qty;
FETCH 2 FROM scrolling;
FETCH LAST FROM scrolling;
FETCH BACKWARD 2 FROM scrolling;
DECLARE held CURSOR WITH HOLD FOR SELECT kind, count(*) FROM sales JOIN items USING (item) GROUP BY 1 ORDER BY 1;
FETCH 2 FROM held;
FETCH PRIOR FROM held;
DECLARE unsorted CURSOR FOR SELECT id > 0 FROM chosen UNION ALL SELECT true FROM items;
MOVE 4 IN unsorted;
FETCH BACKWARD 2 FROM unsorted;
DECLARE later CURSOR FOR SELECT count(*) FROM sales;
DELETE FROM sales WHERE id > 10;
FETCH later;
DECLARE updating CURSOR FOR SELECT * FROM items WHERE item = 3;
FETCH updating;
UPDATE items SET name = 'current' WHERE CURRENT OF updating;
COMMIT;
FETCH ALL FROM held;
CLOSE held;
SELECT item FROM items WHERE name = 'current';
RESET search_path;

CALL twin.reset();
