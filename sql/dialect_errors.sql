-- What the translator refuses, and where its errors point.
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/test/dialect/examples.sql

-- Bad syntax is found before any name is looked up, in whichever statement it is.
SELECT tdext.run($$SEL * FROM nothing;
SEL 'é', a FROM t WHERE a = = 1$$);
SELECT tdext.translate($$SEL 'abc$$);
SELECT tdext.run($$SEL 1; SET work_mem TO TO$$);

-- Later errors point into the request too, even those that PostgreSQL finds in the translation.
SELECT tdext.run($$SEL 'é', nothing FROM (SEL 1 a) t$$);
SELECT tdext.run($$SEL 'é' || a, b, COUNT(*) FROM (SEL 1 a, 2 b) t GROUP BY a$$);

:examples;
SELEC 1 => ERROR 42601 3706
SEL FROM t => ERROR 42601 3706
SEL 1 FROM t WHERE => ERROR 42601 3706
SEL 1 FROM t SEL 2 => ERROR 42601 3706
SEL (1 FROM t => ERROR 42601 3706
SEL 1 FROM a JOIN b => ERROR 42601 3706
SEL 1 FROM t WHERE a = 1 WHERE a = 2 => ERROR 42601 3706
SEL CAST(1 AS DECIMAL(39)) => ERROR 42601 3706
SEL 1 /* open => ERROR 42601 3706
INS t => ERROR 42601 3706
UPD t SET => ERROR 42601 3706
SEL 1 FROM t GROUP BY ROLLUP (()) => ERROR 42601 3706
SEL * FROM TD_UNPIVOT(ON (SEL 1 a) USING VALUE_COLUMNS('v, w') UNPIVOT_COLUMN('n') COLUMN_LIST('a')) u => ERROR 42601 3706
SEL * FROM (SEL 'a' k, 1 v) s PIVOT (SUM(v) FOR k IN ('')) p => ERROR 42601 3706
SEL RANK(a) FROM (SEL 1 a) t GROUP BY RANK(a) => ERROR 42P20 5479
SEL a FROM t WITH SUM(a) BY b => ERROR 0A000
CURRENT VALIDTIME SEL * FROM t => ERROR 0A000
SEL * FROM t FOR SYSTEM_TIME AS OF DATE => ERROR 0A000
SEL * FROM READ_NOS(USING LOCATION('x')) d => ERROR 0A000
SEL * FROM nPath(ON t PARTITION BY a ORDER BY b USING MODE(x)) d => ERROR 0A000
SEL AND CONSUME TOP 1 * FROM q => ERROR 0A000
SEL NEW ST_GEOMETRY('POINT(1 1)') => ERROR 0A000
INS t SEL * FROM u LOGGING ALL ERRORS => ERROR 0A000
; ; =>
\.

-- Limits are refused quickly, and what is below them works.
SELECT pg_temp.outcome('SEL ' || repeat('(', n) || '1' || repeat(')', n)) FROM unnest('{900, 100000}'::int[]) n;
SELECT pg_temp.outcome('SEL ' || repeat('NOT ', 100000) || '1 = 1');
SELECT pg_temp.outcome('SEL 0' || repeat(' + 1', n)) FROM unnest('{2048, 100000}'::int[]) n;
SELECT pg_temp.outcome('SEL 1 WHERE 5 IN (0' || repeat(', 5', 5000) || ')' || repeat(' OR 1 = 2', 3500));
SELECT pg_temp.outcome('SEL 1 a0' || string_agg(format(', a%s + a%1$s a%s', n - 1, n), '')) FROM generate_series(1, 60) n;
SELECT pg_temp.outcome('SEL 1 AS ' || repeat('é', n)) FROM unnest('{128, 129}'::int[]) n;
SELECT pg_temp.outcome('SEL 1' || repeat(' ', 33 * 1024 * 1024));

-- Quotes, backslashes and control characters stay text.
SET standard_conforming_strings = off;
SELECT tdext.run(E'SEL ''\\''''); --'' AS "x"";--", CHAR2HEXINT(''\001\0611\002'') || ''$$''');
RESET standard_conforming_strings;

-- Objects of the user's cannot stand in for the built-in ones.
CREATE TEMP TABLE text (a int);
CREATE TEMP TABLE date (a int);
SELECT tdext.run($$SEL SUBSTR(DATE '2024-03-05' || 'x', 7)$$);
