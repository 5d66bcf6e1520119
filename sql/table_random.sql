-- Seeded random DML, DDL and upkeep against a heap twin.  test/long/table_random.sh runs it longer.
\set ECHO none
\if :{?seed} \else \set seed 0.125 \endif
\if :{?steps} \else \set steps 120 \endif
CALL twin.reset();
SET client_min_messages = warning;
CREATE TABLE h.r (k int, p int, s tdext.varchar_ci, v numeric);
CREATE TABLE t.r (LIKE h.r) USING tdext WITH (primary_index = 'k', partition_by = 'RANGE_N(p BETWEEN 0 AND 99 EACH 10, NO RANGE, UNKNOWN)');
CREATE TABLE h.history (step serial, action text, outcome text);

CREATE FUNCTION h.upto(n int) RETURNS int LANGUAGE sql RETURN floor(random() * n);
CREATE FUNCTION h.one_of(VARIADIC choices text[]) RETURNS text LANGUAGE sql RETURN choices[1 + h.upto(cardinality(choices))];

CREATE FUNCTION h.condition() RETURNS text LANGUAGE sql RETURN h.one_of(
  format('k = %s', h.upto(40)), format('k IN (%s, %s, %s)', h.upto(9), h.upto(300), h.upto(9000)), 'k IS NULL',
  format('p = %s', h.upto(140) - 20), format('p >= %1$s AND p < %1$s + %2$s', h.upto(140) - 20, h.upto(30)),
  format('p IS NULL OR p > %s', h.upto(140)), format('s = ''S%s''', h.upto(30)),
  format('k = %s AND s = ''s%s''', h.upto(40), h.upto(30)), format('v < %s', h.upto(50)), format('k %% 7 = %s', h.upto(7)));

CREATE FUNCTION h.new_rows(n int) RETURNS text LANGUAGE sql RETURN format(
  'SELECT nullif(i %% %s, 13), nullif(i * 7 %% 140 - 20, 1), (''s'' || i %% 30)::tdext.varchar_ci, i %% 500 / 4.0 FROM generate_series(%2$s, %2$s + %3$s) i',
  h.one_of('40', '300', '1000000', '1000000'), h.one_of('1', h.upto(900000)::text, h.upto(900000)::text), n);

-- Like twin.exec(), with a statement for each side.
CREATE FUNCTION h.both_sides(on_heap text, on_tdext text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  h record := twin.outcome('h', on_heap, 'exec');
  t record := twin.outcome('t', on_tdext, 'exec');
BEGIN
  RETURN CASE WHEN h.summary = t.summary THEN 'same: ' || h.summary
              ELSE concat_ws(' ', 'DIFFERENT: heap', h.summary, h.message, '; tdext', t.summary, t.message) END;
END $$;

-- Heap imitates UPI and SET by a constraint that is checked when the statement ends.
CREATE FUNCTION h.redefine(OUT action text, OUT outcome text) LANGUAGE plpgsql AS $$
DECLARE
  columns text := h.one_of('k', 'k', 'k, s', 's', 'p, k, v');
  kind text := h.one_of('nupi', 'nupi', 'upi', 'set', 'set', 'amp', 'none');
BEGIN
  action := 'ALTER TABLE r ' || CASE kind
    WHEN 'nupi' THEN format('SET (multiset, primary_index = %L)', columns)
    WHEN 'upi' THEN format('SET (multiset, unique_primary_index = %L)', columns)
    WHEN 'set' THEN format('SET (multiset = false, primary_index = %L)', columns)
    WHEN 'amp' THEN format('SET (multiset, primary_amp = %L)', columns)
    ELSE 'RESET (multiset, primary_index)' END;
  IF kind IN ('upi', 'set') AND random() < 0.7 THEN
    PERFORM twin.exec(format('DELETE FROM r WHERE ROW(%1$s)::text IN (SELECT ROW(%1$s)::text FROM r GROUP BY 1 HAVING count(*) > 1)',
                             CASE kind WHEN 'upi' THEN columns ELSE 'k, p, s, v' END));
  END IF;
  outcome := h.both_sides('ALTER TABLE r DROP CONSTRAINT IF EXISTS imitation' || CASE WHEN kind IN ('upi', 'set') THEN
    format(', ADD CONSTRAINT imitation UNIQUE NULLS NOT DISTINCT (%s) DEFERRABLE', CASE kind WHEN 'upi' THEN columns ELSE 'k, p, s, v' END)
    ELSE '' END, action);
END $$;

-- Slides the first level's ranges, deleting the rows that they leave if asked to.
CREATE FUNCTION h.slide(deletes boolean, OUT action text, OUT outcome text) LANGUAGE plpgsql AS $$
DECLARE
  bounds int[] := (SELECT regexp_match(partition_by, 'RANGE_N\(p BETWEEN (-?\d+) AND (-?\d+) EACH 10, NO RANGE, UNKNOWN')::int[]
                    FROM tdext.tables WHERE relid = 't.r'::regclass);
  low int := bounds[1] + CASE WHEN random() < 0.5 THEN 10 ELSE -10 END;
  high int := bounds[2] + low - bounds[1];
  removed bigint;
BEGIN
  outcome := 'same: other partitioning';
  IF bounds IS NULL THEN
    RETURN;
  END IF;
  action := format('DROP RANGE BETWEEN %1$s AND %2$s ADD RANGE BETWEEN %3$s AND %4$s EACH 10',
                   VARIADIC CASE WHEN low > bounds[1] THEN ARRAY[low - 10, low - 1, high - 9, high]
                                 ELSE ARRAY[high + 1, high + 10, low, low + 9] END);
  removed := tdext.alter_ranges('t.r', action || CASE WHEN deletes THEN ' DROP RANGE BETWEEN NO RANGE' ELSE '' END, deletes);
  IF deletes THEN
    DELETE FROM h.r WHERE p NOT BETWEEN low AND high;
    PERFORM tdext.alter_ranges('t.r', 'ADD RANGE BETWEEN NO RANGE');
  END IF;
  outcome := twin.query('SELECT count(*) FROM r');
END $$;

CREATE FUNCTION h.act(OUT action text, OUT outcome text) LANGUAGE plpgsql AS $$
DECLARE
  choice int := h.upto(100);
  source text := h.new_rows(h.one_of('0', '5', '200', '200', '9000')::int);
BEGIN
  IF choice < 25 THEN
    action := 'INSERT INTO r (k, p, s, v) ' || source;
    outcome := CASE WHEN (SELECT multiset FROM tdext.tables WHERE relid = 't.r'::regclass) THEN twin.exec(action)
                    ELSE h.both_sides(action || ' EXCEPT SELECT k, p, s, v FROM r', action) END;
  ELSIF choice < 66 THEN
    action := h.one_of(
      format('INSERT INTO r (k, p, s, v) VALUES (%s, %s, ''s%s'', 1)', h.upto(40), h.upto(3), h.upto(2)),
      'DELETE FROM r WHERE ' || h.condition(), 'DELETE FROM r WHERE k % 3 = 0',
      format('UPDATE r SET %s WHERE %s', h.one_of('k = k + 1', 'p = p + 15', 'v = v + 0.25', 's = ''s1'''), h.condition()),
      format('MERGE INTO r USING generate_series(%1$s, %1$s + 3) i ON k = i WHEN MATCHED THEN UPDATE SET v = v + 1'
             ' WHEN NOT MATCHED THEN INSERT (k, p, s, v) VALUES (i, i, ''s0'', 0)', h.upto(60)));
    outcome := twin.exec(action);
  ELSIF choice < 73 THEN
    SELECT * INTO action, outcome FROM h.redefine();
  ELSIF choice < 82 THEN
    SELECT * INTO action, outcome FROM h.slide(random() < 0.5);
  ELSIF choice < 86 THEN
    action := h.one_of('ALTER TABLE r ADD x int DEFAULT 7', 'ALTER TABLE r DROP x', 'ALTER TABLE r ALTER k TYPE bigint',
                       'ALTER TABLE r ALTER k TYPE int', 'CREATE INDEX by_v ON r (v)', 'DROP INDEX by_v', 'TRUNCATE r');
    outcome := twin.exec(action);
  ELSE
    action := CASE WHEN choice < 96 THEN 'SELECT tdext.pack(''t.r'')' ELSE format('ALTER TABLE t.r SET (partition_by = %L)', h.one_of(
      'RANGE_N(p BETWEEN 0 AND 99 EACH 10, NO RANGE, UNKNOWN)', 'CASE_N(p < 10, k < 20, NO CASE, UNKNOWN)', 'COLUMN (ROW(k, s))',
      '(RANGE_N(p BETWEEN 0 AND 49 EACH 10, NO RANGE, UNKNOWN) ADD 1, CASE_N(v < 9, NO CASE))')) END;
    EXECUTE action;
    outcome := 'same: tdext only';
  END IF;
END $$;

-- One action, now and then rolled back, and then some queries.
CREATE PROCEDURE h.step() LANGUAGE plpgsql AS $$
DECLARE
  done record;
BEGIN
  BEGIN
    SELECT * INTO done FROM h.act();
    IF random() < 0.1 THEN
      RAISE SQLSTATE 'TD000';
    END IF;
  EXCEPTION WHEN SQLSTATE 'TD000' THEN
    done.action := done.action || ' (rolled back)';
  END;
  INSERT INTO h.history (action, outcome) VALUES (done.action, done.outcome);
  INSERT INTO h.history (action, outcome)
  SELECT query, twin.query(query)
  FROM (SELECT 'SELECT count(*), sum(k), sum(p), sum(v), max(s) FROM r WHERE ' || h.condition() FROM generate_series(1, 2)) s(query);
END $$;

SELECT setseed(:seed) \gset
SELECT CASE WHEN i % 25 = 0 THEN h.one_of('VACUUM t.r', 'VACUUM ANALYZE t.r', 'VACUUM FULL t.r', 'REINDEX TABLE t.r')
            WHEN i % 7 = 0 THEN 'SET tdext.vectorize = ' || h.one_of('on', 'off')
            ELSE 'CALL h.step()' END
FROM generate_series(1, :steps) i \gexec
\set ECHO all
SELECT * FROM h.history WHERE outcome NOT LIKE 'same%' ORDER BY step LIMIT 3;
SELECT count(*) > :steps AS ran, left(twin.query('TABLE r'), 4) AS at_the_end FROM h.history;
SELECT * FROM tdext.check_table('t.r');
CALL twin.reset();
