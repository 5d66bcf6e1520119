CREATE FUNCTION tdext.table_definition(
  regclass, OUT multiset boolean, OUT index_kind text, OUT index_name text,
  OUT index_columns name[], OUT partition_by text, OUT partition_levels integer,
  OUT column_level integer, OUT partitions bigint, OUT max_partitions bigint,
  OUT fallback boolean, OUT map text, OUT compression text)
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_table_definition';

CREATE VIEW tdext.tables AS
SELECT c.oid::regclass AS relid, n.nspname AS schema_name, c.relname AS table_name, d.*,
       'no'::text AS before_journal, 'no'::text AS after_journal,
       CASE WHEN d.fallback THEN 'none: one instance keeps no fallback copy' ELSE 'none' END
         AS protection
FROM pg_class c
JOIN pg_am a ON a.oid = c.relam AND a.amname = 'tdext'
JOIN pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN LATERAL tdext.table_definition(c.oid) d
WHERE c.relkind IN ('r', 'm') AND NOT pg_is_other_temp_schema(n.oid) AND d.map IS NOT NULL;
COMMENT ON VIEW tdext.tables IS
  'the definition of each tdext table; on one instance FALLBACK is recorded but protects nothing';

CREATE VIEW tdext.nodes AS SELECT 'local'::text AS name, 'up'::text AS state;
COMMENT ON VIEW tdext.nodes IS 'the PostgreSQL instances that hold AMPs';

CREATE VIEW tdext.maps AS
SELECT 'td_map1'::text AS name, 'contiguous'::text AS kind, tdext.hashamp() + 1 AS amps,
       true AS is_default;
COMMENT ON VIEW tdext.maps IS 'the hash maps, which hand buckets to AMPs';

CREATE VIEW tdext.amps AS
SELECT m.name AS map, amp, n.name AS node, amp * w.buckets AS first_bucket,
       (amp + 1) * w.buckets - 1 AS last_bucket,
       tdext.hashbakamp(amp * w.buckets, m.name) AS fallback_amp
FROM tdext.maps m, tdext.nodes n, generate_series(0, m.amps - 1) amp,
     LATERAL (SELECT (tdext.hashbucket() + 1) / m.amps AS buckets) w;
COMMENT ON VIEW tdext.amps IS 'the node and the hash buckets of each AMP';

GRANT SELECT ON tdext.tables, tdext.nodes, tdext.maps, tdext.amps TO PUBLIC;

CREATE FUNCTION tdext.add_node(name text, conninfo text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'td_sql_change_nodes';
CREATE FUNCTION tdext.drop_node(name text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'td_sql_change_nodes';
