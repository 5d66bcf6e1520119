-- Seeded random queries give heap's answers.  test/long/random_queries.sh runs many more.
\getenv source PG_ABS_SRCDIR
\set scale 1
\set ECHO none
\i :source/test/planner/random_tables.sql
\i :source/test/planner/random_queries.sql
\set ECHO all
SET jit = off;

SELECT * FROM rq.faults(1, 250);
SELECT rq.share_in_engine(1, 100) > 0.7 AS mostly_in_engine;
SET tdext.worker_threshold = 0;
SET tdext.exchange_threshold = 0;
SELECT * FROM rq.faults(251, 290);

CALL twin.reset();
SET client_min_messages = warning;
DROP SCHEMA rq CASCADE;
