-- Registries are the extension's own catalog tables (src/catalog/registry.h).  Each is declared as
--   CREATE MATERIALIZED VIEW tdext.name USING heap AS SELECT ... WHERE tdext.registry();
-- The condition keeps it empty, and stops a REFRESH from emptying it again.
CREATE FUNCTION tdext.registry(keep_row boolean DEFAULT false) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'td_sql_registry';

-- One row.  A node also holds the id of the cluster that it serves, its own id there, and its PE's.
CREATE MATERIALIZED VIEW tdext.identity_registry USING heap AS
SELECT ('x' || left(md5(gen_random_uuid()::text), 16))::bit(64)::bigint AS seed,
       0::bigint AS cluster, 0 AS node, 0::bigint AS pe_system, 0 AS pe_timeline
WHERE tdext.registry(true);

-- conninfo is bytes, so that nobody shows a password by accident.
CREATE MATERIALIZED VIEW tdext.node_registry USING heap AS
SELECT 0 AS id, ''::text AS name, ''::bytea AS conninfo, ''::text AS clique, 0 AS state
WHERE tdext.registry();
CREATE UNIQUE INDEX ON tdext.node_registry (id);

CREATE SEQUENCE tdext.layout_ids AS integer;
CREATE MATERIALIZED VIEW tdext.layout_registry USING heap AS
SELECT 0 AS id, ''::bytea AS owners, ''::bytea AS buddies WHERE tdext.registry();
CREATE UNIQUE INDEX ON tdext.layout_registry (id);

-- Contiguous maps.  A local one has no layout.
CREATE MATERIALIZED VIEW tdext.map_registry USING heap AS
SELECT 1 AS number, NULL::integer AS layout WHERE tdext.registry(true);
CREATE UNIQUE INDEX ON tdext.map_registry (number);
