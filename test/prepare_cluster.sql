-- Readies a database that has nodes for the regression and isolation suites.  pg_regress gives
-- these settings only to a database of its own making, which has none.
SELECT format('ALTER DATABASE %I SET %I = %L', current_database(), name, value)
FROM (VALUES ('lc_messages', 'C'), ('lc_monetary', 'C'), ('lc_numeric', 'C'), ('lc_time', 'C'),
             ('bytea_output', 'hex'), ('timezone_abbreviations', 'Default')) AS settings (name, value)
\gexec

-- Lets isolationtester see that a session is blocked when it waits on a node.  The server finds the
-- code of a built-in function by its OID, so replacing the function would change nothing.
SELECT to_regproc('pg_isolation_test_blocked_on_pe') IS NULL AS first_time \gset
\if :first_time
ALTER FUNCTION pg_catalog.pg_isolation_test_session_is_blocked RENAME TO pg_isolation_test_blocked_on_pe;
CREATE FUNCTION pg_catalog.pg_isolation_test_session_is_blocked(integer, integer[])
RETURNS boolean LANGUAGE sql VOLATILE STRICT
RETURN pg_isolation_test_blocked_on_pe($1, $2) OR tdext.blocking_pids($1) && $2;
\endif
