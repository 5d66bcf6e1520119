-- Nodes, maps and AMPs.
CREATE VIEW tdext.nodes AS
SELECT name, (ARRAY['up', 'down', 'catching up'])[state + 1] AS state, id, clique
FROM tdext.node_registry
UNION ALL
SELECT 'local', 'up', 0, NULL WHERE NOT EXISTS (SELECT FROM tdext.node_registry);
COMMENT ON VIEW tdext.nodes IS 'the PostgreSQL instances that hold AMPs';

CREATE FUNCTION tdext.default_map() RETURNS text
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_default_map';

CREATE SCHEMA tdext_maps;
GRANT USAGE ON SCHEMA tdext_maps TO PUBLIC;
COMMENT ON SCHEMA tdext_maps IS 'sparse maps, each stored as a domain';

CREATE FUNCTION tdext.map_parent(name text) RETURNS text
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_map_parent';

CREATE VIEW tdext.maps AS
SELECT name, kind, tdext.hashamp(name) + 1 AS amps, name = tdext.default_map() AS is_default, parent
FROM (SELECT concat('td_map', number), 'contiguous', NULL FROM tdext.map_registry
      UNION ALL
      SELECT typname::text COLLATE "default", 'sparse', parent FROM pg_type, tdext.map_parent(typname) parent
      WHERE typnamespace = 'tdext_maps'::regnamespace AND parent IS NOT NULL
      OFFSET 0) m (name, kind, parent);
COMMENT ON VIEW tdext.maps IS 'the hash maps, which hand buckets to AMPs';

CREATE FUNCTION tdext.newest_map() RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT 'td_map' || max(substr(name, 7)::integer) FROM tdext.maps WHERE kind = 'contiguous');

-- An AMP's buckets begin and end at multiples of 16.
CREATE VIEW tdext.amps AS
SELECT m.name AS map, a.amp, coalesce(n.name, 'local') AS node, a.first_bucket, a.last_bucket,
       tdext.hashbakamp(a.first_bucket, m.name) AS fallback_amp, a.buckets
FROM tdext.map_registry r
CROSS JOIN concat('td_map', r.number) m (name)
CROSS JOIN LATERAL (
  SELECT tdext.hashamp(b, m.name) AS amp, min(b) AS first_bucket, max(b) + 15 AS last_bucket,
         16 * count(*)::integer AS buckets
  FROM generate_series(0, tdext.hashbucket(), 16) b GROUP BY 1 ORDER BY 1) a
LEFT JOIN tdext.layout_registry l ON l.id = r.layout
LEFT JOIN tdext.node_registry n ON n.id = get_byte(l.owners, a.first_bucket / 256);
COMMENT ON VIEW tdext.amps IS 'the node and the hash buckets of each AMP';

GRANT SELECT ON tdext.nodes, tdext.maps, tdext.amps TO PUBLIC;

CREATE FUNCTION tdext.add_node(name text, conninfo text, clique text DEFAULT NULL) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'td_sql_add_node';
CREATE FUNCTION tdext.alter_node(name text, conninfo text DEFAULT NULL, clique text DEFAULT NULL)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'td_sql_alter_node';
CREATE FUNCTION tdext.drop_node(name text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'td_sql_drop_node';

-- All that other instances ask of a node.
CREATE FUNCTION tdext.node_call(request bytea) RETURNS bytea
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'td_sql_node_call';
REVOKE ALL ON FUNCTION tdext.node_call FROM PUBLIC;
