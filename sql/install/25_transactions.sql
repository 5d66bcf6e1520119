-- The registries of src/txn/, whose C structs have these columns in this order.

-- On the PE: committed transactions that some node may not have finished.  A node is a bit.
CREATE MATERIALIZED VIEW tdext.decision_registry USING heap AS
SELECT '0'::xid8 AS xid, 0::bigint AS low_nodes, 0::bigint AS high_nodes, 0 AS nonce
WHERE tdext.registry();

-- On the PE: dead rows by which serializable readers find the writers of distributed tables.
CREATE MATERIALIZED VIEW tdext.witness_registry USING heap AS
SELECT 0::oid AS relid WHERE tdext.registry();
CREATE INDEX ON tdext.witness_registry (relid);

-- On a node: the PE's transactions that have committed here lately.
CREATE MATERIALIZED VIEW tdext.ledger_registry USING heap AS
SELECT 0::bigint AS cluster, '0'::xid8 AS xid, false AS is_floor WHERE tdext.registry();

CREATE FUNCTION tdext.blocking_pids(pid integer) RETURNS integer[]
LANGUAGE c STRICT VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'td_sql_blocking_pids';
COMMENT ON FUNCTION tdext.blocking_pids(integer) IS
'the sessions whose locks a session waits for, on the PE or on any node';
REVOKE ALL ON FUNCTION tdext.blocking_pids(integer) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION tdext.blocking_pids(integer) TO pg_monitor;

CREATE FUNCTION tdext.stall_commits(step text) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'td_sql_stall_commits';
COMMENT ON FUNCTION tdext.stall_commits(text) IS
'holds distributed commits at a step on this instance, for testing; NULL lets them go';
REVOKE ALL ON FUNCTION tdext.stall_commits(text) FROM PUBLIC;

CREATE FUNCTION tdext.stalled_process() RETURNS integer
LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_stalled_process';
COMMENT ON FUNCTION tdext.stalled_process() IS 'a process that tdext.stall_commits() has held';
REVOKE ALL ON FUNCTION tdext.stalled_process() FROM PUBLIC;
