-- EXPLAIN of step plans, in each format.  These are the steps and counters of one instance;
-- test/tap/cluster_queries.pl has a cluster's.
SET tdext.default_map = td_localmap;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/test/planner/fixture.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION t.document(stmt text, options text, OUT plan text) LANGUAGE plpgsql SET search_path = t AS
  $$ BEGIN EXECUTE format('EXPLAIN (%s) %s', options, stmt) INTO plan; END $$;

\set query 'SELECT kind, sum(price), rank() OVER (ORDER BY count(*)) FROM sales JOIN items USING (item) WHERE day < \'2024-02-01\' AND kind > 0 AND qty < (SELECT max(shop) FROM shops) GROUP BY kind ORDER BY 2 DESC LIMIT 5'
SELECT twin.plan(:'query');
SELECT twin.plan('SELECT id + 1 FROM sales WHERE qty = 1', 'COSTS OFF, VERBOSE');
SELECT t.document('SELECT count(*) FROM sales WHERE qty = 1', 'COSTS OFF, FORMAT JSON')::jsonb #> '{0,Plan,Steps}';
SELECT count(*) FROM t.document(:'query', 'ANALYZE, FORMAT YAML') plan, regexp_matches(plan, '- Step: \d', 'g');
SELECT count(*) FROM t.document(:'query', 'ANALYZE, FORMAT XML') plan, regexp_matches(plan, '<Step>\d', 'g');

-- The counters are true.
SELECT jsonb_path_query(plan::jsonb, '$[0].Plan.Steps[0].Operations[0]') - 'Plan Rows' - 'Filter',
       jsonb_path_query(plan::jsonb, '$[0].Plan.Steps[0]') - 'Operations' - 'Actual Time'
FROM t.document($$SELECT count(*) FROM sales WHERE day < '2024-02-01'$$, 'ANALYZE, FORMAT JSON') plan;
SELECT line FROM twin.plan($$SELECT count(*) FROM sales WHERE day > '2025-01-01'$$,
                           'ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF') line WHERE line ~ 'Step|read=|Launched';

SELECT line FROM twin.plan('SELECT random(), count(*) FROM sales') line WHERE line LIKE '%Fallback%';

CALL twin.reset();
