-- Which partitions a condition leaves, and that the answer is still heap's.
CALL twin.reset();
SET tdext.vectorize = off;
SET timezone = 'UTC';
CREATE TABLE h.p AS
SELECT nullif(i % 120 - 10, 50) AS a, i % 7 AS b, date '2023-12-01' + i % 430 AS d,
       timestamp '2024-01-01' + i * interval '7 hours' AS ts, chr(65 + i % 58)::tdext.varchar_ci(2) AS s
FROM generate_series(1, 1200) i;

CREATE FUNCTION public.try(clause text, VARIADIC conditions text[])
RETURNS TABLE (condition text, partitions text, answer text) LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
  DROP TABLE IF EXISTS t.p;
  EXECUTE format('CREATE TABLE t.p USING tdext WITH (partition_by = %L) AS TABLE h.p', clause);
  PERFORM tdext.pack('t.p');
  FOREACH condition IN ARRAY conditions LOOP
    SELECT max(substring(line FROM 'Partitions: (.*)')) INTO partitions FROM twin.plan('SELECT * FROM p WHERE ' || condition, 'ANALYZE') line;
    IF condition ~ 'partition' THEN
      EXECUTE format('SELECT (SELECT count(*) FROM t.p WHERE %1$s) || '' of '' || (SELECT count(*) FILTER (WHERE %1$s) FROM t.p)', condition) INTO answer;
    ELSE
      answer := twin.query('SELECT * FROM p WHERE ' || condition);
    END IF;
    RETURN NEXT;
  END LOOP;
END $$;

SELECT * FROM try('RANGE_N(a BETWEEN 1 AND 40 EACH 10, 61 AND 100 EACH 10, NO RANGE, UNKNOWN)',
  'a = 10', 'a > 10 AND a <= 30', 'a BETWEEN 35 AND 65', 'a = 45', 'a < 1', 'a >= 91', 'a IS NULL', 'a IS NOT NULL',
  'a IN (5, 6, 95, NULL)', 'a = 5 OR a IS NULL', 'a = 5 OR b = 1', 'a <> 5', 'a = 5000000000', 'a > 10.5 AND a < 20.5',
  'a = (SELECT 15)', 'a = (SELECT NULL::int)', 'a = b', 'a = 5 + (random() * 0)::int',
  'tdext.partition(p) = 2', 'tdext.partition(p)::int IN (1, 9, 99)', 'tdext.partition(p, 1) > 7');
SELECT * FROM try($$RANGE_N(d BETWEEN '2024-01-01' AND '2024-12-31' EACH INTERVAL '1' MONTH, NO RANGE)$$,
  $$d >= '2024-03-01' AND d < '2024-04-01'$$, $$d >= '2024-03-01' AND d < date '2024-03-01' + interval '3' month$$,
  $$d = timestamptz '2024-05-05 00:00+00'$$, $$d = to_date('2024-02-29', 'YYYY-MM-DD')$$,
  'extract(year FROM d) = 2023', $$date_trunc('month', d::timestamp) = '2024-06-01'$$, $$d > 'infinity'$$);
SELECT * FROM try($$RANGE_N(ts::date BETWEEN '2024-01-01' AND '2024-12-31' EACH 1)$$,
  $$ts::date = '2024-02-02'$$, $$ts >= '2024-02-02 12:00' AND ts < '2024-02-04'$$, $$ts > date '2024-12-01'$$);
SELECT * FROM try('RANGE_N(extract(month FROM d)::int BETWEEN 1 AND 12 EACH 1)',
  $$d = '2024-03-31'$$, $$d IN ('2023-12-01', '2024-12-05', '2024-06-06')$$, $$d = 'infinity'$$, 'extract(month FROM d)::int > 10');
ALTER TABLE h.p ADD tz timestamptz;
UPDATE h.p SET tz = ts;
SELECT * FROM try($$RANGE_N(tz::date BETWEEN '2024-01-01' AND '2024-12-31' EACH 1)$$, $$tz::date = '2024-02-02'$$);
SET timezone = 'Asia/Tokyo';
SELECT twin.query($$SELECT * FROM p WHERE tz::date = '2024-02-02'$$);
SET timezone = 'UTC';
SELECT * FROM try($$RANGE_N(s BETWEEN 'a', 'h', 'p' AND 'z', NO RANGE)$$,
  $$s = 'H'$$, $$s >= 'i' AND s < 'Q'$$, $$s IN ('b', '_')$$, $$s::text COLLATE "C" < 'a'$$, $$s::tdext.varchar_cs > 'Z'$$);
SELECT * FROM try('CASE_N(a < 10, a BETWEEN 10 AND 19, b = 1, NO CASE, UNKNOWN)',
  'a = 5', 'a = 15', 'a > 12 AND a < 14', 'a > 30', 'a > 30 AND b = 2', 'a IN (5, 15)', 'a IS NULL', 'b = 1',
  'a = (SELECT 5)', 'tdext.partition(p) = 4');
SELECT * FROM try('b % 4 + 1', 'b = 6', 'b IN (1, 5, 2)', 'b > 3', 'b % 4 + 1 = 2', 'tdext.partition(p) < 3');
SELECT * FROM try($$(COLUMN, RANGE_N(b BETWEEN 0 AND 6 EACH 1), RANGE_N(a BETWEEN -10 AND 109 EACH 20, UNKNOWN) ADD 3)$$,
  'b = 1', 'a = 1', 'a = 1 AND b IN (1, 6)', '(a = 1 AND b = 1) OR (a = 99 AND b = 2)', 'tdext.partition(p) = 12',
  'tdext.partition(p) BETWEEN 12 AND 22', 'tdext.partition(p, 3) = 7');

-- A generic plan eliminates by its parameters, and whole containers go unread.
-- The table lies in one place, so that each partition fills one container.
CREATE TABLE t.days (day int, v int) USING tdext WITH (partition_by = 'CASE_N(day % 2 = 0, NO CASE)', map = td_localmap);
INSERT INTO t.days SELECT i, i FROM generate_series(1, 131072) i;
SET plan_cache_mode = force_generic_plan;
SET max_parallel_workers_per_gather = 0;
PREPARE by_partition(int) AS SELECT count(*) FROM t.days WHERE tdext.partition(days) = $1;
SELECT trim(line) FROM twin.plan('EXECUTE by_partition(2)', 'ANALYZE') line WHERE line ~ 'Partitions|Containers';
EXECUTE by_partition(2);
EXECUTE by_partition(3);

-- A condition on a parameter switches an arm of OR off, and guards its operands.
CREATE TABLE t.few USING tdext WITH (partition_by = 'RANGE_N(a BETWEEN 1 AND 10 EACH 1)') AS SELECT generate_series(1, 10) AS a;
PREPARE optional(int) AS SELECT count(*) FROM t.few WHERE ($1 <> 0 AND a = 10 / $1) OR $1 = 0;
SELECT trim(line) FROM twin.plan('EXECUTE optional(2)', 'ANALYZE') line WHERE line ~ 'Partitions';
EXECUTE optional(2);
EXECUTE optional(0);

-- Seeded property: no condition loses a row, however the levels have been turned.
SELECT count(*) FROM try('(RANGE_N(b BETWEEN 2 AND 6 EACH 1, NO RANGE) ADD 2, RANGE_N(a BETWEEN 20 AND 99 EACH 9, NO RANGE, UNKNOWN) ADD 4)', 'true');
SELECT tdext.alter_ranges('t.p', 'ADD RANGE#L1 BETWEEN 0 AND 1 EACH 1, ADD RANGE#L2 BETWEEN -5 AND 10 EACH 8');
SELECT setseed(0.75);
CREATE FUNCTION public.atom() RETURNS text LANGUAGE sql RETURN
  CASE WHEN random() < 0.5 THEN format('a %s %s', (ARRAY['=', '<', '<=', '>', '>='])[1 + floor(random() * 5)], floor(random() * 130) - 15)
       WHEN random() < 0.8 THEN format('b %s %s', (ARRAY['=', '<', '<=', '>', '>='])[1 + floor(random() * 5)], floor(random() * 9) - 1)
       ELSE 'a IS NULL' END;
SELECT left(twin.query(format('SELECT count(*), sum(a * b) FROM p WHERE %s AND (%s OR %s AND %s)', atom(), atom(), atom(), atom())), 4) AS verdict, count(*)
FROM generate_series(1, 200) GROUP BY 1;
DROP FUNCTION try, atom;
CALL twin.reset();
