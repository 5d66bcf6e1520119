-- Teradata's queries.
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/test/dialect/examples.sql
SET DateStyle = ISO;
CREATE SCHEMA queries;
SET search_path = queries;
CREATE TABLE emp (id int, name tdext.varchar_ci(10), dept int, pay numeric(6,2), boss int) USING tdext
  WITH (primary_index = 'id');
INSERT INTO emp VALUES (1, 'Ann', 10, 30, NULL), (2, 'bob', 10, 20, 1), (3, 'Cy', 20, 20, 1),
  (4, 'ann ', 20, NULL, 3), (5, 'Eve', NULL, 10, 3);
CREATE TABLE dept (dept int PRIMARY KEY, title text, "Code" char(4), date date);
INSERT INTO dept VALUES (10, 'Sales', 'S', '2024-01-01'), (20, 'sales', 'T', '2024-01-02'), (30, 'x', 'U', NULL);

-- Names, aliases and the order of clauses.
:examples;
SEL id * 2 AS a, a + 1 b, b (NAMED c) FROM emp WHERE c < 6 ORDER BY 1 => 2|3|3;4|5|5
SEL b + 1 AS a, id AS b FROM emp WHERE a = 2 => 2|1
SEL a AS b, b AS a FROM emp => ERROR 42703 5628
SEL -id AS id FROM emp WHERE id < 3 ORDER BY id => -2;-1
SEL dept / 10 AS d, COUNT(*) n WHERE id < 5 FROM emp HAVING n > 1 ORDER BY d DESC GROUP BY d => 2|2;1|2
SEL 7, 'x', NULL, dept + 0.5, COUNT(*) FROM emp GROUP BY 1, 2, 3, 4 HAVING dept + 0.5 > 15 => 7|x||20.5|2
SEL id + 9 AS k, d.title FROM emp e JOIN dept d ON k = d.dept => 10|Sales
SEL dept FROM emp, dept => ERROR 42702 3809
SEL name, COUNT(*) FROM emp => ERROR 42803 3504
SEL * FROM nothing => ERROR 42P01 3807
SEL * FROM nowhere.emp => ERROR 3F000 3802
SEL queries.emp.id, EMP."NAME" FROM Queries.Emp WHERE id = 3 => 3|Cy
SEL emp.name WHERE emp.dept = dept.dept AND dept.code = 'T' ORDER BY emp.id => Cy;ann_
SEL name WHERE emp.id = 3 => Cy
SEL (((id + 1) (NAMED x)) * 10) (NAMED z), x FROM emp WHERE x = 3 AND z > 0 => 30|3
SEL SUM(id) AS n, SUM(n) FROM emp => ERROR 42803 3568
SEL id FROM emp WHERE COUNT(*) > 1 => ERROR 42803 3569
SEL id FROM emp t WHERE EXISTS (SEL 1 FROM dept t WHERE t.dept = id * 30) => 1
SEL * FROM (SEL id, id FROM emp WHERE id = 2) t => 2|2
SEL (SEL id FROM emp) => ERROR 21000 3669
SEL COUNT(*) FROM emp a LEFT JOIN emp b JOIN dept d ON b.dept = d.dept ON a.boss = b.id CROSS JOIN (SEL 1 x) c WHERE d.dept = 20 => 2
LOCKING ROW FOR ACCESS LOCK TABLE emp IN READ MODE NOWAIT SEL COUNT(*) FROM emp => 5
SEL PARTITION, emp.PARTITION#L1, HASHAMP(HASHBUCKET(HASHROW(id))) BETWEEN 0 AND HASHAMP() FROM emp WHERE id = 1 => 0|0|t
\.

-- PostgreSQL's own string types are case specific, and a column may be called date.
:examples;
SEL dept, code || '.' FROM dept WHERE title = 'sales' OR title LIKE 'S_' OR code = 's' => 20|T   .
SEL dept FROM dept WHERE title (NOT CS) = 'SALES' AND title <> 'sales  ' => 10
SEL date FROM dept WHERE dept = 10 => 2024-01-01
SEL COUNT(*) FROM dept WHERE "date" < DATE => 2
\.

-- Sorting, grouping and aggregates.
:examples;
SEL pay FROM emp ORDER BY pay => NULL;10.00;20.00;20.00;30.00
SEL CAST(id * 3 AS VARCHAR(2)) n, CAST(id AS CHAR(1)) FROM (SEL id + 7 AS id FROM emp WHERE id < 4) t ORDER BY id => 24|8;27|9;30|1
SEL id FROM emp ORDER BY dept DESC, name => 4;3;1;2;5
SEL id FROM emp ORDER BY dept NULLS LAST, pay DESC NULLS FIRST => 1;2;4;3;5
SEL COUNT(DISTINCT name), MAX(name), SUM(pay), AVG(id), TYPE(SUM(id)), TYPE(SUM(pay)), TYPE(AVG(pay)), TYPE(COUNT(*)) FROM emp => 4|Eve|80.00|3|INTEGER|DECIMAL(38,2)|FLOAT|INTEGER
SEL SUM(2000000000) FROM emp => ERROR 22003 2616
SEL SUM(CAST(2000000000 AS BIGINT)) / 3, SUM(id) / COUNT(*), SUM(pay) / 3, AVERAGE(id), MINIMUM(id) FROM emp => 3333333333|3|26.67|3|1
SEL MEDIAN(pay), MEDIAN(id * 1.0), PERCENTILE_CONT(0.25) WITHIN GROUP (ORDER BY pay), PERCENTILE_DISC(0.25) WITHIN GROUP (ORDER BY pay DESC), VAR_SAMP(id), SKEW(id), KURTOSIS(id) (DEC(4,2)) FROM emp => 20.00|3.0|17.50|30.00|2.5|0|-1.20
SEL dept, GROUPING(dept), COUNT(*) FROM emp GROUP BY ROLLUP (dept) ORDER BY 2, 1 => |0|1;10|0|2;20|0|2;|1|5
SEL COUNT(*) FROM (SEL dept, boss FROM emp GROUP BY GROUPING SETS ((dept, boss), (), CUBE (boss))) t => 10
SEL TRIM(TRAILING ',' FROM (XMLAGG(TRIM(name) || ',' ORDER BY id DESC) (VARCHAR(100)))) FROM emp WHERE id < 4 => Cy, bob, Ann
\.

-- Windows and QUALIFY.
:examples;
SEL SUM(id) OVER (ORDER BY id), SUM(id) OVER (ORDER BY id ROWS 1 PRECEDING), COUNT(*) OVER (PARTITION BY name) FROM emp ORDER BY id => 15|1|2;15|3|1;15|5|1;15|7|2;15|9|1
SEL id FROM emp QUALIFY ROW_NUMBER() OVER (PARTITION BY dept ORDER BY pay) = 1 ORDER BY 1 => 2;4;5
SEL id, RANK() OVER (ORDER BY pay DESC) r FROM emp QUALIFY r = 2 AND name <> 'CY' => 2|2
SEL DISTINCT dept FROM emp QUALIFY COUNT(*) OVER (PARTITION BY dept) > 1 ORDER BY dept DESC => 20;10
SEL dept, SUM(pay) s FROM emp GROUP BY 1 QUALIFY RANK() OVER (ORDER BY s DESC) <= 2 ORDER BY MAX(id) DESC => 20|20.00;10|50.00
SEL LAG(pay, 1, 0) OVER (ORDER BY id), LAST_VALUE(pay IGNORE NULLS) OVER (ORDER BY id), LAG(pay) IGNORE NULLS OVER (ORDER BY id), LEAD(pay IGNORE NULLS, 2) OVER (ORDER BY id) FROM emp ORDER BY id => 0.00|30.00||20.00;30.00|20.00|30.00|10.00;20.00|20.00|20.00|;20.00|20.00|20.00|;|10.00|20.00|
SEL FIRST_VALUE(pay IGNORE NULLS) OVER (ORDER BY pay), MEDIAN(pay) OVER (PARTITION BY dept) FROM emp ORDER BY id => 10.00|25.00;10.00|25.00;10.00|20.00;|20.00;10.00|10.00
SEL id, ROW_NUMBER() OVER (ORDER BY id RESET WHEN pay < MIN(pay) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 PRECEDING)) n FROM emp QUALIFY n > 1 ORDER BY 1 => 3|2;4|3;5|4
SEL boss + 1 AS b, SUM(COUNT(*)) OVER (ORDER BY b RESET WHEN b = 4 ROWS UNBOUNDED PRECEDING) FROM emp GROUP BY 1 ORDER BY 1 => |1;2|3;4|2
SEL CSUM(id, id), MSUM(id, 2, id), MAVG(id, 2, id), MDIFF(id, 2, id), RANK(id), QUANTILE(2, id) FROM emp ORDER BY id => 1|1|1||5|0;3|3|1.5||4|0;6|5|2.5|2|3|0;10|7|3.5|2|2|1;15|9|4.5|2|1|1
SEL MLINREG(id * 2, 3, id) FROM emp ORDER BY id => NULL;NULL;6;8;10
SEL dept, id FROM emp GROUP BY 1 QUALIFY RANK(id ASC) = 2 ORDER BY 1 => 10|2;20|4
\.

-- TOP and SAMPLE.
:examples;
SEL TOP 2 id FROM emp ORDER BY id DESC => 5;4
SEL TOP 2 WITH TIES pay FROM emp ORDER BY pay DESC => 30.00;20.00;20.00
SEL TOP 21 PERCENT id FROM emp ORDER BY name DESC => 5;3
SEL TOP 40 PERCENT WITH TIES pay FROM emp ORDER BY 1 DESC => 30.00;20.00;20.00
SEL COUNT(*), COUNT(DISTINCT id) FROM (SEL * FROM emp SAMPLE 3) t => 3|3
SEL COUNT(*) FROM (SEL * FROM emp SAMPLE RANDOMIZED ALLOCATION .4) t => 2
SEL COUNT(*) FROM (SEL DISTINCT name FROM emp SAMPLE 100) t => 4
SEL SAMPLEID FROM emp SAMPLE 1, 2, 9 ORDER BY SAMPLEID => 1;2;2;3;3
SEL CASE SAMPLEID WHEN 1 THEN 'train' ELSE 'test' END AS part FROM emp SAMPLE .6, .4 ORDER BY part => test;test;train;train;train
SEL SAMPLEID s, dept + 1 + s * 100, CASE WHEN s = 2 THEN COUNT(*) END FROM emp WHERE dept > 0 GROUP BY dept QUALIFY RANK() OVER (ORDER BY dept) < 9 SAMPLE WHEN dept = 10 THEN 1 ELSE 1 END ORDER BY -SAMPLEID => 2|221|2;1|111|
SEL id FROM emp WHERE SAMPLEID = 1 SAMPLE 1 => ERROR 0A000
SEL dept, SAMPLEID FROM emp WHERE dept > 0 SAMPLE WHEN dept = 20 THEN 0.5 ELSE 1, 1 END ORDER BY 2 => 20|1;10|2;10|3
SEL COUNT(*) FROM (SEL id FROM emp SAMPLE WITH REPLACEMENT 12) t => 12
\.

-- Set operations and WITH.
:examples;
SEL 'ab' UNION ALL SEL 'cdef' ORDER BY 1 DESC => cd;ab
SEL 1 x UNION SEL 1.9 UNION SEL 1000 UNION SEL NULL ORDER BY x => NULL;1;1000
SEL NULL UNION ALL SEL DATE '2024-01-01' UNION ALL SEL '2024-01-02' ORDER BY 1 => NULL;2024-01-01;2024-01-02
SEL n, TYPE(n + 1) FROM (SEL NULL n) t UNION ALL SEL 5, 'x' ORDER BY 1 => |INTEGER;5|x
SEL dept FROM dept MINUS SEL dept FROM emp => 30
(SEL 'CY') INTERSECT (SEL SUBSTR(UPPER(name), 1, 2) FROM emp) ORDER BY 1 => CY
SEL 1 UNION SEL 1, 2 => ERROR 42601 3653
WITH b AS (SEL x + 1 y FROM a), a (x) AS (SEL 1), emp AS (SEL id FROM emp WHERE id = 5) SEL y, id FROM b, emp => 2|5
WITH RECURSIVE r (id, depth, path) AS (SEL id, 0, CAST(name AS VARCHAR(9)) FROM emp WHERE boss IS NULL UNION ALL SEL e.id, depth + 100, path || '/' || e.name FROM r JOIN emp e ON e.boss = r.id) SEL depth, path FROM r WHERE id IN (2, 5) ORDER BY 1 => 100|Ann/bob;200|Ann/Cy/Ev
WITH RECURSIVE r (n) AS (SEL 1.0 UNION ALL SEL 9 UNION ALL SEL n * 2 FROM r WHERE n < 2 UNION ALL SEL n + 0.5 FROM r WHERE n < 2) SEL n FROM r ORDER BY 1 => 1.0;1.5;2.0;2.0;3.0;9.0
\.

-- Table functions, PIVOT, EXPAND ON and NORMALIZE.
:examples;
SEL * FROM TABLE (STRTOK_SPLIT_TO_TABLE(1, 'a,,b', ',') RETURNS (k INT, n INT, t VARCHAR(9) CHARACTER SET UNICODE)) AS d => 1|1|a;1|2|b
SEL d.* FROM TABLE (STRTOK_SPLIT_TO_TABLE(emp.id, emp.name, 'ov') RETURNS (id INT, n INT, t CHAR(1))) d WHERE n = 2 ORDER BY id => 2|2|b;5|2|e
WITH s AS (SEL 7 k, 'a1b22c' v) SEL k, t FROM TABLE (REGEXP_SPLIT_TO_TABLE(s.k, s.v, '\d+', 'c') RETURNS (k INT, n INT, t VARCHAR(5))) d WHERE t = 'C' => 7|c
SEL p.*, ten_total FROM (SEL boss, dept, pay FROM emp) s PIVOT (SUM(pay) AS total, COUNT(*) AS n FOR dept IN (10 AS ten, 20)) p ORDER BY 1 => |30.00|1||0|30.00;1|20.00|1|20.00|1|20.00;3||0||1|
SEL * FROM (SEL id, dept, boss FROM emp WHERE id IN (1, 2)) s UNPIVOT (v FOR what IN (dept AS 'D', boss)) u ORDER BY 1, 2 => 1|D|10;2|boss|1;2|D|10
SEL * FROM TD_UNPIVOT(ON (SEL id, dept, boss FROM emp WHERE id = 1) USING VALUE_COLUMNS('v') UNPIVOT_COLUMN('w') COLUMN_LIST('dept', 'boss') COLUMN_ALIAS_LIST('d', 'b') INCLUDE_NULLS('Yes')) u ORDER BY 2 => 1|b|;1|d|10
SEL BEGIN(d) FROM (SEL PERIOD '(2024-01-30, 2024-02-02)' p) t EXPAND ON p AS d ORDER BY 1 => 2024-01-30;2024-01-31;2024-02-01
SEL BEGIN(d) FROM (SEL PERIOD '(2024-01-15, 2024-04-30)' p) t EXPAND ON p d BY ANCHOR MONTH_END FOR PERIOD '(2024-02-01, 2025-01-01)' => 2024-02-29;2024-03-31
SEL d FROM (SEL PERIOD '(2024-01-01, 2024-01-04)' p) t EXPAND ON p d BY INTERVAL '2' DAY => [2024-01-01,2024-01-03);[2024-01-03,2024-01-04)
SEL NORMALIZE ON OVERLAPS PERIOD(DATE '2024-01-01' + id, DATE '2024-01-02' + id + id / 4) FROM emp WHERE id > 2 ORDER BY 1 => [2024-01-04,2024-01-05);[2024-01-05,2024-01-08)
SEL * FROM TABLE (CSVLD('a,"b,""c",,5', ',', '"') RETURNS (a CHAR(1), b VARCHAR(9), c VARCHAR(9), d INT)) pivot => a|b,"c||5
SEL * FROM JSON_TABLE(ON (SEL 1, NEW JSON('{"n": "x", "a": [{"v": 5}, {"v": 6}]}'), 2) USING ROWEXPR('$.a[*]') COLEXPR('[{"jsonpath": "$.v", "type": "INTEGER"}, {"jsonpath": "$.n", "type": "CHAR(1)", "fromRoot": true}, {"ordinal": true}]')) t (k, v, n, o, e) => 1|5|x|0|2;1|6|x|1|2
SEL JSONKeys FROM JSON_KEYS(ON (SEL NEW JSON('{"a": [{"b": 1}], "c": 2}')) USING DEPTH(2) QUOTES('N')) t ORDER BY 1 => a;a[0];c
SEL NORMALIZE boss, PERIOD(DATE '2024-01-01' + id, DATE '2024-01-02' + id) FROM emp WHERE id > 1 ORDER BY 1 => 1|[2024-01-03,2024-01-05);3|[2024-01-05,2024-01-07)
\.

-- Comparisons stay bare, so a primary-index probe or an index can serve them.
SELECT tdext.translate($$SEL id FROM emp WHERE id = '3' AND name IN ('a', 'b') AND pay * 2 > 1$$);
SELECT tdext.translate($$SEL dept FROM dept WHERE title = 'a' AND "date" BETWEEN '2024-01-01' AND 1240301$$);

SELECT * FROM tdext.query('SEL name, pay / 3 FROM emp WHERE id = 2') AS t (name text, third numeric);
SELECT * FROM tdext.describe($$SEL Name, pay / 3 (FORMAT '9.9', TITLE 'Third') t, Count(*) FROM emp GROUP BY 1, 2$$);

SET client_min_messages = warning;
DROP SCHEMA queries CASCADE;
