-- What a table's storage looks like.  Each function demands the right to read the whole table.
CREATE FUNCTION tdext.blocks(
  regclass, OUT container bigint, OUT run bigint, OUT first_partition bigint,
  OUT last_partition bigint, OUT column_name name, OUT rows bigint, OUT deleted_rows bigint,
  OUT encoding text, OUT raw_bytes bigint, OUT stored_bytes bigint)
RETURNS SETOF record
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'td_sql_blocks';
COMMENT ON FUNCTION tdext.blocks(regclass) IS 'rows, encoding and size of each container''s columns';

CREATE FUNCTION tdext.skew(regclass, OUT amp integer, OUT rows bigint, OUT bytes bigint)
RETURNS SETOF record
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 16 AS 'MODULE_PATHNAME', 'td_sql_skew';
COMMENT ON FUNCTION tdext.skew(regclass) IS 'rows and stored bytes of each AMP';

CREATE FUNCTION tdext.check_table(regclass, OUT container bigint, OUT index_name name,
                                  OUT problem text)
RETURNS SETOF record
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE ROWS 1 AS 'MODULE_PATHNAME', 'td_sql_check_table';
COMMENT ON FUNCTION tdext.check_table(regclass) IS 'one row for each problem; none when sound';

CREATE FUNCTION tdext.salvage(anyelement) RETURNS SETOF anyelement
LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'td_sql_salvage';
COMMENT ON FUNCTION tdext.salvage(anyelement) IS 'the rows of a table outside its damaged containers';

CREATE FUNCTION tdext.sizes(regclass, OUT delta_bytes bigint, OUT table_bytes bigint,
                            OUT index_bytes bigint)
LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'td_sql_sizes';
COMMENT ON FUNCTION tdext.sizes(regclass) IS
  'pg_relation_size, pg_table_size and pg_indexes_size, summed over the shards; needs no privilege';
