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
