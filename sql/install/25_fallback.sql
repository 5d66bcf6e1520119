-- On the PE: the copies of slices that are, or have been, out of date (src/catalog/copies.h).
CREATE MATERIALIZED VIEW tdext.copy_registry USING heap AS
SELECT 0::bigint AS storage, 0 AS slice, 0 AS node, 0 AS state WHERE tdext.registry();
CREATE UNIQUE INDEX ON tdext.copy_registry (storage, slice, node);

-- On a node: the down-AMP recovery journal, with the changes that the other copy has missed.
CREATE MATERIALIZED VIEW tdext.recovery_registry USING heap AS
SELECT 0::bigint AS storage, 0 AS slice, ''::bytea AS changes WHERE tdext.registry();
CREATE INDEX ON tdext.recovery_registry (storage, slice);

CREATE VIEW tdext.stale_copies AS
SELECT p.relid::regclass, o.name AS owner, n.name AS node,
       CASE c.state WHEN 1 THEN 'catch up' ELSE 'rebuild' END AS needs
FROM tdext.copy_registry c
JOIN tdext.placement_registry p ON p.storage = c.storage AND p.fallback
JOIN tdext.node_registry n ON n.id = c.node
JOIN tdext.node_registry o ON o.id = c.slice
WHERE c.state <> 0;
COMMENT ON VIEW tdext.stale_copies IS 'the copies of FALLBACK tables that a node has yet to bring up to date';

CREATE VIEW tdext.tables AS
SELECT c.oid::regclass AS relid, n.nspname AS schema_name, c.relname AS table_name, d.*,
       j.before_journal, j.after_journal, j.journal_table,
       CASE WHEN c.oid IN (SELECT relid FROM tdext.stale_copies) THEN 'partial: a copy is out of date'
            WHEN p.fallback THEN 'fallback'
            WHEN d.fallback THEN 'none: one instance keeps no fallback copy'
            ELSE 'none' END AS protection
FROM pg_class c
JOIN pg_am a ON a.oid = c.relam AND a.amname = 'tdext'
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN tdext.placement_registry p ON p.relid = c.oid
CROSS JOIN LATERAL tdext.table_definition(c.oid) d
CROSS JOIN LATERAL tdext.journal_options(c.oid) j
WHERE c.relkind IN ('r', 'm') AND NOT pg_is_other_temp_schema(n.oid) AND d.map IS NOT NULL;
COMMENT ON VIEW tdext.tables IS
  'the definition of each tdext table; on one instance FALLBACK is recorded but protects nothing';

GRANT SELECT ON tdext.stale_copies, tdext.tables TO PUBLIC;

CREATE FUNCTION tdext.rebuild_node(name text, conninfo text DEFAULT NULL) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'td_sql_rebuild_node';
