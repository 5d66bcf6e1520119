-- The oracle of the other tests.  Schema h holds heap tables and schema t their tdext twins; each
-- function runs one statement against both and says what they agree on, or how they differ.
CREATE SCHEMA twin;
GRANT USAGE ON SCHEMA twin TO PUBLIC;

-- What a statement gives on one side: its rows, or its row count, or its SQLSTATE.
CREATE FUNCTION twin.outcome(side text, stmt text, mode text, OUT summary text, OUT found_rows text[],
                             OUT message text)
LANGUAGE plpgsql AS $$
DECLARE
  saved_path text := current_setting('search_path');
  r record;
  n bigint;
BEGIN
  found_rows := '{}';
  PERFORM set_config('search_path', side || ', public', true);
  IF mode = 'exec' THEN
    EXECUTE stmt;
    GET DIAGNOSTICS n = ROW_COUNT;
  ELSE
    FOR r IN EXECUTE stmt LOOP
      found_rows := found_rows || r::text;
    END LOOP;
    n := cardinality(found_rows);
  END IF;
  PERFORM set_config('search_path', saved_path, true);
  IF mode = 'query' THEN
    found_rows := ARRAY(SELECT x FROM unnest(found_rows) x ORDER BY x COLLATE "C");
  END IF;
  summary := n || ' rows';
EXCEPTION WHEN OTHERS THEN
  summary := 'error ' || SQLSTATE;
  found_rows := '{}';
  message := SQLERRM;
END $$;

CREATE FUNCTION twin.compare(stmt text, mode text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  h record := twin.outcome('h', stmt, mode);
  t record := twin.outcome('t', stmt, mode);
BEGIN
  IF h.summary <> t.summary THEN
    RETURN concat_ws(' ', 'DIFFERENT: heap', h.summary, h.message, '; tdext', t.summary, t.message);
  END IF;
  RETURN coalesce((SELECT format('DIFFERENT: heap %s; tdext %s', a, b)
                   FROM unnest(h.found_rows, t.found_rows) AS u(a, b) WHERE a <> b LIMIT 1),
                  'same: ' || h.summary);
END $$;

-- Rows in any order; rows in the same order; a statement that returns none.
CREATE FUNCTION twin.query(stmt text) RETURNS text LANGUAGE sql RETURN twin.compare(stmt, 'query');
CREATE FUNCTION twin.ordered(stmt text) RETURNS text LANGUAGE sql RETURN twin.compare(stmt, 'ordered');
CREATE FUNCTION twin.exec(stmt text) RETURNS text LANGUAGE sql RETURN twin.compare(stmt, 'exec');

-- The tdext side's plan, a line per row, to prove which path ran.
CREATE FUNCTION twin.plan(stmt text, options text DEFAULT 'COSTS OFF') RETURNS SETOF text
LANGUAGE plpgsql SET search_path = t, public AS $$
DECLARE
  line text;
BEGIN
  FOR line IN EXECUTE format('EXPLAIN (%s) %s', options, stmt) LOOP
    RETURN NEXT line;
  END LOOP;
END $$;

-- What that plan does, without where it does it: alike on one instance and on a cluster.  Steps,
-- spools and movements are left out, and so is the second phase of a grouping or a top-N.
CREATE FUNCTION twin.outline(stmt text) RETURNS SETOF text LANGUAGE sql AS $$
  SELECT line
  FROM (SELECT regexp_replace(line, ' (in|with) Spool \d+| \(global\)|PARTIAL |(?<=spool)_\d+', '', 'g'), place
        FROM twin.plan(stmt) WITH ORDINALITY p(line, place)
        WHERE line !~ '^ *(Step \d|Read Spool|Into Spool|Nodes:|Read On:|Merge Keys:)') l(line, place)
  GROUP BY line, CASE WHEN line !~ '^ *(Group Keys|Aggregates|Sort Keys|Limit):' THEN place END
  ORDER BY min(place)
$$;

-- Compares a query serially, with workers, and with workers and next to no memory.  Says so if it
-- does not run wholly in steps, or if workers do not start.
CREATE FUNCTION twin.modes(stmt text, mode text DEFAULT 'query', must_spill bool DEFAULT false) RETURNS text
LANGUAGE plpgsql SET tdext.amp_workers = 1 SET tdext.worker_threshold = 0 SET tdext.query_memory = '1GB' AS $$
DECLARE
  h record := twin.outcome('h', stmt, mode);
  t record;
  plan jsonb;
BEGIN
  FOR pass IN 1..3 LOOP
    PERFORM set_config('tdext.amp_workers', pass::text, true),
            set_config('tdext.query_memory', CASE pass WHEN 3 THEN '64kB' ELSE '1GB' END, true);
    t := twin.outcome('t', stmt, mode);
    IF (h.summary, h.found_rows) <> (t.summary, t.found_rows) THEN
      RETURN format('pass %s: %s', pass, twin.compare(stmt, mode));
    END IF;
  END LOOP;
  plan := twin.plan(stmt, format('ANALYZE %s, FORMAT JSON', (h.message IS NULL)::text))::jsonb #> '{0,Plan}';
  RETURN concat_ws(', ', 'same: ' || h.summary,
                   CASE WHEN NOT plan ? 'Steps' OR plan ? 'Plans' THEN 'NOT ALL IN STEPS' END,
                   CASE WHEN plan->>'Workers Launched' = '0' THEN 'no workers' END,
                   CASE WHEN must_spill AND NOT plan ? 'Nodes'
                         AND NOT plan @? '$.Steps[*].Operations[*] ? (@.Spilled > 0 && @."Spool Kind" != "Result")'
                        THEN 'NOT SPILLED' END);
END $$;

-- The same for a query that must spill, unless nodes share its rows.
CREATE FUNCTION twin.spill(stmt text, mode text DEFAULT 'query') RETURNS text LANGUAGE sql RETURN twin.modes(stmt, mode, true);

-- Empties both schemas.  A test starts with this.
CREATE PROCEDURE twin.reset()
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
  DROP SCHEMA IF EXISTS h, t CASCADE;
  CREATE SCHEMA h;
  CREATE SCHEMA t;
END $$;

-- The oracle notices a difference.
CALL twin.reset();
CREATE VIEW h.v AS SELECT 1 AS a;
CREATE VIEW t.v AS SELECT 2 AS a;
SELECT twin.query('SELECT a FROM v');
SELECT twin.query('SELECT a > 0 FROM v');
SELECT twin.query('SELECT 1 / (a - 1) FROM v');
