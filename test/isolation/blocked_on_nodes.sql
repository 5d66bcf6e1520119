-- Lets isolationtester see that a session is blocked when it waits on a node.  The server finds the
-- code of a built-in function by its OID, so replacing the function would change nothing.
ALTER FUNCTION pg_catalog.pg_isolation_test_session_is_blocked RENAME TO pg_isolation_test_blocked_on_pe;
CREATE FUNCTION pg_catalog.pg_isolation_test_session_is_blocked(integer, integer[])
RETURNS boolean LANGUAGE sql VOLATILE STRICT
RETURN pg_isolation_test_blocked_on_pe($1, $2) OR tdext.blocking_pids($1) && $2;
