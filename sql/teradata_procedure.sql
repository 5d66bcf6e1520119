-- Stored procedures.  psql cuts a body at its semicolons, so each definition goes through DO.
CREATE SCHEMA sp;
\set SHOW_CONTEXT never
\pset format unaligned
SET tdext.dialect = 'teradata';
DATABASE sp;
CT acct (id INT NOT NULL, owner VARCHAR(10), balance DECIMAL(9,2)) UNIQUE PRIMARY INDEX (id);
CREATE MULTISET TABLE log (n INT, line VARCHAR(100));
INS acct (1, 'Ada', 100); INS acct (2, 'Bob', 50); INS acct (3, 'Cy', 0);

-- Parameters, variables, branches and loops.
DO LANGUAGE teradata $$
REPLACE PROCEDURE flow (IN n INTEGER, INOUT text VARCHAR(60), OUT total DECIMAL(5,1))
main: BEGIN
  DECLARE i, j INTEGER DEFAULT 0;
  DECLARE short CHAR(3) DEFAULT 'abcdef';
  SET total = 0.25;
  counting: WHILE i < n DO
    SET i = i + 1;
    IF i MOD 2 = 0 THEN ITERATE counting;
    ELSEIF i > 6 THEN LEAVE counting;
    ELSE SET total = total + :i;
    END IF;
  END WHILE counting;
  REPEAT SET j = j + 1; UNTIL j >= 3 END REPEAT;
  again: LOOP
    BEGIN
      DECLARE j VARCHAR(5) DEFAULT 'inner';
      SET text = text || ' ' || j || TRIM(main.j);
      LEAVE again;
    END;
  END LOOP again;
  CASE short WHEN 'x' THEN SET text = 'wrong'; WHEN 'ABC' THEN SET text = text || ' ' || short; END CASE;
  IF EXISTS (SEL 1 FROM acct WHERE balance > n) THEN
    SET text = text || ' ' || (SEL MAX(owner) FROM acct WHERE id < :j);
  END IF;
  CASE WHEN n < 100 THEN LEAVE main; END CASE;
END main $$;
CALL flow(20, 'start', total);
CALL flow(100, 'start', total);
CALL flow(1);
HELP PROCEDURE flow;

-- SELECT INTO, the status variables, and CALL from a procedure.
DO LANGUAGE teradata $$
REPLACE PROCEDURE lookup (IN id INT, OUT who CHAR(2), OUT amount INTEGER, OUT status VARCHAR(30))
BEGIN
  SELECT owner, balance + 0.9 INTO :who, amount FROM acct WHERE acct.id >= :id AND acct.id <= ABS(:id);
  SET status = SQLSTATE || '/' || TRIM(SQLCODE) || '/' || TRIM(CAST(ACTIVITY_COUNT AS INTEGER));
END;
REPLACE PROCEDURE outer_call (OUT result VARCHAR(60))
BEGIN
  DECLARE who, status VARCHAR(30);
  DECLARE key_value, amount INT DEFAULT 2;
  CALL lookup(key_value, :who, amount, status);
  UPDATE acct SET balance = balance WHERE id <= key_value;
  SET result = who || TRIM(amount) || ' ' || TRIM(key_value) || ' ' || TRIM(CAST(ACTIVITY_COUNT AS INT));
END $$;
CALL lookup(1, who, amount, status);
CALL lookup(9, who, amount, status);
CALL lookup(-3, who, amount, status);
CALL outer_call(result);

-- Cursors.
DO LANGUAGE teradata $$
REPLACE PROCEDURE walk (OUT names VARCHAR(60), OUT opened INT)
BEGIN
  DECLARE name VARCHAR(10);
  DECLARE done BYTEINT DEFAULT 0;
  DECLARE c SCROLL CURSOR FOR SELECT owner FROM acct ORDER BY id DESC FOR READ ONLY;
  DECLARE CONTINUE HANDLER FOR NOT FOUND SET done = 1;
  SET names = '';
  OPEN c;
  SET opened = ACTIVITY_COUNT;
  FETCH c INTO name;
  WHILE done = 0 DO
    SET names = names || name;
    FETCH NEXT FROM c INTO name;
  END WHILE;
  FETCH FIRST FROM c INTO name;
  CLOSE c;
  SET names = names || '/' || name;
  FOR r AS cur CURSOR FOR SEL id, owner AS who FROM acct WHERE id < 3 ORDER BY 1 DO
    FOR s AS SEL COUNT(*) AS n FROM acct WHERE id > r.id DO
      IF r.who <> 'BOB' THEN SET names = names || ' ' || r.who || TRIM(s.n); END IF;
      INSERT INTO log VALUES (r.id, :r.who);
    END FOR;
  END FOR;
END $$;
CALL walk(names, opened);
SEL * FROM log ORDER BY 1;
DEL log;

-- Handlers.  A handled error undoes only its own statement.
DO LANGUAGE teradata $$
REPLACE PROCEDURE careful ()
BEGIN
  DECLARE n INT DEFAULT 0;
  DECLARE message VARCHAR(80);
  DECLARE overdrawn CONDITION;
  DECLARE missing CONDITION FOR SQLSTATE '42000';
  DECLARE CONTINUE HANDLER FOR missing INS log (1, 'missing ' || TRIM(SQLCODE));
  DECLARE CONTINUE HANDLER FOR SQLEXCEPTION
  BEGIN
    SET n = n + 1;
    INS log (1 + n, SQLSTATE || ' ' || TRIM(SQLCODE));
  END;
  DROP TABLE no_such_table;
  INS acct (1, 'Twin', 0);
  IF 1 / (n - 1) = 1 THEN INS log (0, 'not reached'); END IF;
  BEGIN
    DECLARE EXIT HANDLER FOR overdrawn
    BEGIN
      GET DIAGNOSTICS EXCEPTION 1 message = MESSAGE_TEXT;
      INS log (4, message);
      RESIGNAL SQLSTATE 'U0001';
    END;
    SIGNAL overdrawn SET MESSAGE_TEXT = 'no money';
    INS log (0, 'not reached');
  END;
  SET n = 1 / (n - n);
  INS log (9, 'end ' || SQLSTATE);
END;
REPLACE PROCEDURE careless (IN how INT)
BEGIN
  DECLARE EXIT HANDLER FOR SQLSTATE '23505' RESIGNAL;
  INS log (10 + how, 'kept');
  IF how = 1 THEN INS acct (1, 'Twin', 0); END IF;
  SIGNAL SQLSTATE '01H01' SET MESSAGE_TEXT = 'only a warning';
  SIGNAL SQLSTATE 'U0002' SET MESSAGE_TEXT = 'gave up';
END $$;
CALL careful();
CALL careless(1);
CALL careless(2);
SEL * FROM log ORDER BY 1, 2;
DEL log;

-- An error without a handler keeps the statements that had finished, also those of a nested call.
DO LANGUAGE teradata $$
REPLACE PROCEDURE step (IN divisor INT, OUT quotient INT)
BEGIN
  DECLARE message VARCHAR(80);
  DECLARE EXIT HANDLER FOR SQLEXCEPTION
  BEGIN
    GET DIAGNOSTICS EXCEPTION 1 message = MESSAGE_TEXT;
    INS log (2, message);
    RESIGNAL;
  END;
  INS log (1, 'started');
  BT;
  INS log (0, 'undone');
  SET quotient = 6 / divisor;
  ET;
END;
REPLACE PROCEDURE job (OUT quotient INT)
BEGIN
  SET quotient = -1;
  BEGIN
    DECLARE CONTINUE HANDLER FOR SQLEXCEPTION INS log (3, 'caller saw ' || TRIM(SQLCODE));
    CALL step(0, quotient);
    INS log (4, 'quotient is still ' || TRIM(quotient));
  END;
  CALL step(0, quotient);
  INS log (0, 'not reached');
END $$;
CALL job(quotient);
SEL n, line, COUNT(*) FROM log GROUP BY 1, 2 ORDER BY 1;
DEL log;
-- Not so within the caller's own transaction, request or function.
BT; INS log (0, 'undone'); CALL job(quotient);
INS log (0, 'undone') \; CALL job(quotient);
DO LANGUAGE teradata 'CALL job(quotient)';
SEL COUNT(*) FROM log;

-- Each statement has its own time, and a failed one leaves no memory behind.
CREATE SET TABLE ticks (at_time TIMESTAMP(6) DEFAULT CURRENT_TIMESTAMP(6), n INT);
DO LANGUAGE teradata $$
REPLACE PROCEDURE tick (OUT moved VARCHAR(3), OUT held INT)
BEGIN
  DECLARE i INT DEFAULT 0;
  DECLARE began TIMESTAMP(6) DEFAULT CURRENT_TIMESTAMP(6);
  DECLARE CONTINUE HANDLER FOR SQLEXCEPTION SET i = i + 1;
  INS ticks (n) VALUES (1);
  INS ticks (n) VALUES (1);
  WHILE i < 20 DO INS acct (1, 'Twin', 0); END WHILE;
  SET moved = CASE WHEN CURRENT_TIMESTAMP(6) > began THEN 'yes' END;
  SEL COUNT(*) INTO held FROM "pg_catalog".pg_backend_memory_contexts WHERE name = 'tdext cursor';
END $$;
CALL tick(moved, held);
SEL COUNT(*) FROM ticks;

-- Transactions: an error or ROLLBACK undoes everything since BT.
DO LANGUAGE teradata $$
REPLACE PROCEDURE move (IN amount INT, IN target INT)
BEGIN
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; INS log (amount, 'failed'); END;
  INS log (amount, 'begun');
  BT;
  UPD acct SET balance = balance - amount WHERE id = 1;
  UPD acct SET balance = balance + amount WHERE id = 6 / target;
  IF (SEL balance FROM acct WHERE id = 1) < 0 THEN
    ROLLBACK;
    INS log (amount, 'refused');
  ELSE
    ET;
  END IF;
END $$;
CALL move(10, 2);
CALL move(20, 0);
CALL move(500, 2);
SEL * FROM log ORDER BY 1, 2;
SEL id, balance FROM acct ORDER BY 1;

-- In ANSI mode an error undoes its request, and ROLLBACK all since COMMIT.
SET tdext.session_mode = 'ansi';
DO LANGUAGE teradata $$
REPLACE PROCEDURE ansi ()
BEGIN
  DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END;
  DEL log;
  INS log (1, 'kept');
  INS acct (1, 'Twin', 0);
  COMMIT;
  INS log (2, 'undone');
  ROLLBACK WORK;
END $$;
SET tdext.session_mode = 'teradata';
CALL ansi();
SEL * FROM log;

-- Updatable cursors.
DO LANGUAGE teradata $$
REPLACE PROCEDURE positioned ()
BEGIN
  DECLARE k INT;
  DECLARE c CURSOR FOR SEL n FROM log FOR UPDATE;
  INS log SEL id + 1, owner FROM acct;
  OPEN c;
  FETCH c INTO k;
  WHILE SQLCODE = 0 DO
    IF k MOD 2 = 1 THEN DELETE FROM log WHERE CURRENT OF c; END IF;
    FETCH c INTO k;
  END WHILE;
  CLOSE c;
  FOR r AS d CURSOR FOR SEL n FROM log DO UPDATE log SET n = r.n * 10 WHERE CURRENT OF d; END FOR;
END $$;
CALL positioned();
SEL * FROM log ORDER BY 1;

-- Dynamic SQL, tables made on the way, and result sets.
DO LANGUAGE teradata $$
REPLACE PROCEDURE report (IN name VARCHAR(30), IN low INT, OUT copied INT)
DYNAMIC RESULT SETS 2
BEGIN
  DECLARE text VARCHAR(200);
  DECLARE first_set CURSOR WITH RETURN ONLY FOR SEL COUNT(*) AS n FROM work;
  DECLARE second_set CURSOR WITH RETURN ONLY FOR s;
  CREATE VOLATILE TABLE work AS (SEL * FROM acct WHERE id >= :low) WITH DATA ON COMMIT PRESERVE ROWS;
  CALL DBC.SysExecSQL('CREATE TABLE ' || :name || ' AS acct WITH NO DATA;');
  SET text = 'INSERT INTO ' || name || ' SELECT * FROM work';
  EXECUTE IMMEDIATE text;
  SET copied = ACTIVITY_COUNT;
  PREPARE d FROM 'DELETE FROM work WHERE owner = ?';
  SET text = 'cy';
  EXECUTE d USING text;
  SET text = 'SEL owner FROM ' || name || ' WHERE id > ? ORDER BY 1';
  PREPARE s FROM text;
  OPEN second_set USING low;
  OPEN first_set;
  DROP TABLE work;
END;
REPLACE PROCEDURE wrapper () BEGIN DECLARE n INT; CALL report('copy2', 1, n); END $$;
CALL report('copy1', 2, copied);
CALL wrapper();
CALL DBC.SysExecSQL('DROP TABLE copy2');

-- In field mode the results of macros and returned cursors follow FORMAT and TITLE.
DO LANGUAGE teradata $$
REPLACE MACRO formatted AS (SEL balance (FORMAT '9(4).99', TITLE 'Due') FROM acct WHERE id = 2;);
REPLACE PROCEDURE returns_formatted () DYNAMIC RESULT SETS 1
BEGIN
  DECLARE c CURSOR WITH RETURN ONLY FOR SEL DATE '2024-03-05' (FORMAT 'DD.MM.YYYY', TITLE 'Day');
  OPEN c;
END;
REPLACE MACRO touch AS (DEL log WHERE n < 0; UPD acct SET balance = balance;) $$;
SET tdext.field_mode = on;
EXEC formatted;
CALL returns_formatted();
SET tdext.field_mode = off;
-- A macro has the count of its last statement.
EXEC touch;
\echo :ROW_COUNT

-- A global temporary table is the same one inside and outside.
CREATE GLOBAL TEMPORARY TABLE shared (n INT) ON COMMIT PRESERVE ROWS;
REPLACE PROCEDURE add_one () INSERT INTO shared SELECT MAX(n) + 1 FROM shared;
INS shared (1);
CALL add_one();
SEL * FROM shared ORDER BY 1;
ALTER PROCEDURE add_one COMPILE;
SHOW PROCEDURE add_one;
DROP PROCEDURE add_one;
CALL add_one();

-- Mistakes are found when the procedure is made.
REPLACE PROCEDURE bad () SET nothing = 1;
REPLACE PROCEDURE bad (OUT a INT) SET a = b;
REPLACE PROCEDURE bad () LEAVE nowhere;
REPLACE PROCEDURE bad () OPEN c;
REPLACE PROCEDURE bad () LANGUAGE JAVA NO SQL PARAMETER STYLE JAVA EXTERNAL NAME 'jar:a.b';

-- From PostgreSQL's dialect.
SET tdext.dialect = 'postgres';
CALL sp.lookup(2, NULL, NULL, NULL);
CALL sp.job(NULL);
SELECT count(*) FROM sp.log WHERE line = 'started';
BEGIN;
DO $$ DECLARE n int; BEGIN CALL sp.report('copy3', 1, n); END $$;
SELECT * FROM tdext.next_result() AS (owner tdext.varchar_ci);
SELECT * FROM tdext.next_result() AS (n text);
ROLLBACK;
SELECT tdext.cursor_fetch(1, 'next', 0);
SET client_min_messages = warning;
RESET search_path;
DROP SCHEMA sp CASCADE;
