CREATE FUNCTION tdext.table_definition(
  regclass, OUT multiset boolean, OUT index_kind text, OUT index_name text,
  OUT index_columns name[], OUT partition_by text, OUT partition_levels integer,
  OUT column_level integer, OUT partitions bigint, OUT max_partitions bigint,
  OUT fallback boolean, OUT map text, OUT compression text)
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_table_definition';

CREATE FUNCTION tdext.journal_options(
  regclass, OUT before_journal text, OUT after_journal text, OUT journal_table regclass,
  OUT journal_key bigint, OUT is_journal boolean)
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_journal_options';
CREATE FUNCTION tdext.journal_copies(option text, value text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_journal_copies';

CREATE VIEW tdext.tables AS
SELECT c.oid::regclass AS relid, n.nspname AS schema_name, c.relname AS table_name, d.*,
       j.before_journal, j.after_journal, j.journal_table,
       CASE WHEN d.fallback THEN 'none: one instance keeps no fallback copy' ELSE 'none' END
         AS protection
FROM pg_class c
JOIN pg_am a ON a.oid = c.relam AND a.amname = 'tdext'
JOIN pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN LATERAL tdext.table_definition(c.oid) d
CROSS JOIN LATERAL tdext.journal_options(c.oid) j
WHERE c.relkind IN ('r', 'm') AND NOT pg_is_other_temp_schema(n.oid) AND d.map IS NOT NULL;
COMMENT ON VIEW tdext.tables IS
  'the definition of each tdext table; on one instance FALLBACK is recorded but protects nothing';

GRANT SELECT ON tdext.tables TO PUBLIC;
