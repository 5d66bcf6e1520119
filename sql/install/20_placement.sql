-- Markers: the stored form of a table's definition.  They are never evaluated.
CREATE FUNCTION tdext.primary_index(VARIADIC "any") RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_marker';
CREATE FUNCTION tdext.unique_primary_index(VARIADIC "any") RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_marker';
CREATE FUNCTION tdext.primary_amp(VARIADIC "any") RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_marker';
CREATE FUNCTION tdext.table_option(name text, value text) RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_marker';
CREATE FUNCTION tdext.row_level(number bigint, add bigint, maximum bigint, rotation bigint,
                                source bigint) RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_marker';
CREATE FUNCTION tdext.column_level(all_but boolean, add bigint, maximum bigint,
                                   auto_compress boolean) RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_marker';
CREATE FUNCTION tdext.column_group(columns record, format bigint, auto_compress boolean)
RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_marker';
CREATE FUNCTION tdext.journal(journal regclass, key bigint) RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_marker';

-- The delta's hash index.
CREATE FUNCTION tdext.delta_key(VARIADIC "any") RETURNS integer
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_delta_key';
CREATE FUNCTION tdext.is_delta_index(regclass) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_is_delta_index';

-- From values to AMPs.  A NULL map is the default one.
CREATE FUNCTION tdext.hashrow() RETURNS bytea
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_hashrow';
CREATE FUNCTION tdext.hashrow(VARIADIC "any") RETURNS bytea
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_hashrow';
CREATE FUNCTION tdext.hashbucket() RETURNS integer
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_hashbucket';
CREATE FUNCTION tdext.hashbucket(row_hash bytea) RETURNS integer
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_hashbucket';
CREATE FUNCTION tdext.hashamp(map text DEFAULT NULL) RETURNS integer
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_highest_amp';
CREATE FUNCTION tdext.hashamp(bucket integer, map text DEFAULT NULL, colocate text DEFAULT NULL) RETURNS integer
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_hashamp';
CREATE FUNCTION tdext.hashbakamp(map text DEFAULT NULL) RETURNS integer
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_highest_amp';
CREATE FUNCTION tdext.hashbakamp(bucket integer, map text DEFAULT NULL, colocate text DEFAULT NULL) RETURNS integer
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_hashbakamp';

-- Partition numbers.
CREATE FUNCTION tdext.range_n(test "any", starts "any", ends "any", sizes "any",
                              options text DEFAULT '', zone_seconds integer DEFAULT NULL)
RETURNS bigint
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_sql_range_n';

CREATE FUNCTION tdext.case_n_support(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'td_sql_case_n_support';
CREATE FUNCTION tdext.case_n(conditions boolean[], options text DEFAULT '') RETURNS bigint
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE SUPPORT tdext.case_n_support
AS 'MODULE_PATHNAME', 'td_sql_case_n';

CREATE FUNCTION tdext.partition_support(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'td_sql_partition_support';
CREATE FUNCTION tdext.partition(table_row record, level integer DEFAULT 0) RETURNS bigint
LANGUAGE c STABLE STRICT PARALLEL SAFE SUPPORT tdext.partition_support
AS 'MODULE_PATHNAME', 'td_sql_partition';

-- Lets INSERT pass over a duplicate.  No table has it as a trigger; a statement adds it.
CREATE FUNCTION tdext.drop_duplicate() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'td_sql_drop_duplicate';
