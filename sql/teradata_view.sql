-- Views, macros, SQL functions and triggers.
CREATE SCHEMA hr;
CREATE SCHEMA hr_views;
\set SHOW_CONTEXT never
\pset format unaligned
SET tdext.dialect = 'teradata';
DATABASE hr;
CT emp (id INT NOT NULL, name VARCHAR(10), boss INT, pay DECIMAL(7,2) FORMAT '$$,$$9.99') UNIQUE PRIMARY INDEX (id);
INS emp (1, 'Ada', NULL, 3000); INS emp (2, 'Bob', 1, 2000); INS emp (3, 'Cy', 2, 1000);

REPLACE VIEW hr_views.staff (No, Who, Pay) AS LOCKING ROW FOR ACCESS
SEL id, name, pay FROM emp WHERE pay < 2500 WITH CHECK OPTION;
CREATE VIEW top_paid AS SEL TOP 1 who, pay FROM hr_views.staff ORDER BY pay DESC;
CREATE RECURSIVE VIEW hr.chain (id, depth) AS (
  SEL id, 0 FROM emp WHERE boss IS NULL
  UNION ALL SEL e.id, depth + 1 FROM hr.chain c JOIN emp e ON e.boss = c.id);
SEL who, CAST(pay AS CHAR(9)) AS pay FROM top_paid WHERE who = 'BOB';
SEL * FROM chain ORDER BY 1;
INS hr_views.staff (4, 'Di', 9000);
SHOW VIEW hr_views.staff;
HELP VIEW top_paid;
CREATE VIEW top_paid AS SEL 1 AS one;
DROP TABLE top_paid;
COMMENT ON VIEW hr_views.staff IS 'most of us';

-- Views bind by name: they outlive changes to what they read.
REPLACE VIEW hr_views.staff AS SEL name (CHAR(2)) AS who, pay * 2 AS pay FROM emp;
SEL * FROM top_paid;
COMMENT ON VIEW hr_views.staff;
RENAME TABLE emp TO emp_old;
SEL * FROM top_paid;
CT emp (id INT, name VARCHAR(30), boss INT, pay INT);
INS emp (9, 'Zed', NULL, 5);
SEL * FROM top_paid;
ALTER TABLE emp DROP pay;
SEL * FROM top_paid;
DROP TABLE emp;
RENAME TABLE emp_old TO emp;
SEL * FROM top_paid;
SEL COUNT(*) FROM chain;

-- Macros.
CREATE MACRO raise (who VARCHAR(10) NOT NULL, pct DECIMAL(4,1) DEFAULT 10) AS (
  ABORT 'too much' WHERE :pct > 50;
  UPDATE emp SET pay = pay * (1 + :pct / 100) WHERE name = :who;
  SEL name, pay FROM emp WHERE name = :who;
);
EXEC raise ('cy', );
EXECUTE raise (pct = 20, who = 'CY');
EXEC raise ('cy', 60);
EXEC raise;
EXEC raise ('cy');
REPLACE MACRO one (low INT) AS (INS emp (:low + 10, 'New', 1, 1); SEL id, name FROM emp WHERE id > :low ORDER BY 1;);
EXEC one (2);
REPLACE MACRO several AS (SEL COUNT(*) AS n FROM emp; EXEC one (12); HELP MACRO raise;);
EXEC several;
REPLACE MACRO atomic AS (DEL emp WHERE id > 10; INS emp (1, 'Twin', NULL, 0););
EXEC atomic;
SEL COUNT(*) FROM emp;
REPLACE MACRO make (n (INTEGER, DEFAULT 2 * 3)) AS (CREATE VOLATILE TABLE made AS (SEL :n AS n) WITH DATA ON COMMIT PRESERVE ROWS;);
EXEC make;
SEL * FROM made;
SHOW MACRO one;
RENAME MACRO one TO uno;
DROP MACRO uno;
EXEC uno (1);
CREATE MACRO emp AS (SEL 1;);

-- SQL functions.
CREATE FUNCTION hr.gross (net DECIMAL(7,2), rate INTEGER) RETURNS DECIMAL(7,0)
LANGUAGE SQL CONTAINS SQL DETERMINISTIC SPECIFIC gross1 SQL SECURITY DEFINER COLLATION INVOKER INLINE TYPE 1
RETURN net * (100 + rate) / 100;
SEL gross(2.50, 0) AS even, gross(pay, 10) AS gross FROM emp WHERE id = 1;
REPLACE FUNCTION gross (net DECIMAL(7,2), rate INTEGER) RETURNS VARCHAR(9) SPECIFIC gross1 RETURN 'n/a';
SEL gross(1, 1) AS replaced;
HELP FUNCTION gross;
DROP SPECIFIC FUNCTION gross1;
CREATE FUNCTION ext (INTEGER) RETURNS INTEGER LANGUAGE C NO SQL PARAMETER STYLE SQL EXTERNAL NAME 'CS!ext!ext.c';

-- Triggers.
CREATE MULTISET TABLE audit (what VARCHAR(20), n DECIMAL(7,2));
CREATE TRIGGER cap BEFORE INSERT ON emp REFERENCING NEW ROW AS n FOR EACH ROW
WHEN (n.pay > 5000) (SET n.pay = 5000;);
CREATE TRIGGER changed AFTER UPDATE OF (pay) ON emp ORDER 1 REFERENCING OLD AS o NEW AS n FOR EACH ROW
BEGIN ATOMIC (INSERT INTO audit VALUES (n.name, n.pay - o.pay);) END;
CREATE TRIGGER gone AFTER DELETE ON emp REFERENCING OLD_TABLE AS leavers FOR EACH STATEMENT
INSERT INTO audit SELECT 'left', COUNT(*) FROM leavers;
INS emp (5, 'Eve', 1, 7000);
UPD emp SET pay = pay + 1 WHERE id = 5;
ALTER TRIGGER changed DISABLED;
UPD emp SET pay = pay + 1 WHERE id = 5;
DEL emp WHERE id > 10;
SEL pay FROM emp WHERE id = 5;
SEL * FROM audit ORDER BY 1;
SEL TriggerName, EnabledFlag, ActionTime, Event, Kind FROM DBC.TriggersV WHERE DatabaseName = 'hr' ORDER BY 1;
DROP TRIGGER cap;
DROP TABLE emp;
SEL TableName, TableKind FROM DBC.TablesV WHERE DatabaseName = 'hr' ORDER BY 1;

-- From PostgreSQL's dialect.
REPLACE MACRO two (n INT) AS (SEL :n AS a; SEL 'b' AS b, :n + 1 AS c;);
SET tdext.dialect = 'postgres';
SELECT tdext.run('EXEC hr.two (1)');
CALL hr.two(5);
SELECT tdext.run('REPLACE MACRO hr.two (n INT DEFAULT 3) AS (SEL :n + 1;); EXEC hr.two');
SET client_min_messages = warning;
RESET search_path;
DROP SCHEMA hr, hr_views CASCADE;
