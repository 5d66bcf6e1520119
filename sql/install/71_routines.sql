-- What compiled macros, procedures and triggers call; see src/dialect/proc/README.md.

CREATE FUNCTION tdext.run_embedded(statement text, declarations text, variables record)
    RETURNS bigint AS 'MODULE_PATHNAME', 'td_embedded_run' LANGUAGE c;
CREATE FUNCTION tdext.run_dynamic(request text, arguments record)
    RETURNS bigint AS 'MODULE_PATHNAME', 'td_embedded_run_dynamic' LANGUAGE c;
CREATE FUNCTION tdext.evaluate(result anyelement, type text, expression text, declarations text,
                               variables record)
    RETURNS anyelement AS 'MODULE_PATHNAME', 'td_embedded_evaluate' LANGUAGE c;
CREATE FUNCTION tdext.exec_macro(macro regprocedure, arguments record)
    RETURNS SETOF record AS 'MODULE_PATHNAME', 'td_embedded_exec_macro' LANGUAGE c STRICT;

CREATE FUNCTION tdext.cursor_open(handle integer, statement text, declarations text,
                                  variables record, arguments record, purpose text DEFAULT 'fetch')
    RETURNS integer AS 'MODULE_PATHNAME', 'td_embedded_open' LANGUAGE c;
CREATE FUNCTION tdext.cursor_count(handle integer)
    RETURNS bigint AS 'MODULE_PATHNAME', 'td_result_count_sql' LANGUAGE c;
CREATE FUNCTION tdext.cursor_fetch(handle integer, direction text, columns integer)
    RETURNS boolean AS 'MODULE_PATHNAME', 'td_result_fetch_sql' LANGUAGE c;
CREATE FUNCTION tdext.cursor_value(variable anyelement, handle integer, place integer, type text)
    RETURNS anyelement AS 'MODULE_PATHNAME', 'td_embedded_cursor_value' LANGUAGE c;
CREATE FUNCTION tdext.cursor_close(handle integer)
    RETURNS integer AS 'MODULE_PATHNAME', 'td_result_close_sql' LANGUAGE c;
CREATE FUNCTION tdext.cursor_release(handle integer)
    RETURNS integer AS 'MODULE_PATHNAME', 'td_result_release_sql' LANGUAGE c;
CREATE FUNCTION tdext.cursors_end(to_caller integer[], to_client integer[], others integer[])
    RETURNS void AS 'MODULE_PATHNAME', 'td_result_end_sql' LANGUAGE c STRICT;

CREATE FUNCTION tdext.next_result()
    RETURNS SETOF record AS 'MODULE_PATHNAME', 'td_result_next_sql' LANGUAGE c;
COMMENT ON FUNCTION tdext.next_result() IS
    'the rows of the next result set that a macro or procedure left in this transaction';

CREATE FUNCTION tdext.error_number(sqlstate text, detail text) RETURNS integer
    AS 'MODULE_PATHNAME', 'td_condition_number' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.error_state(sqlstate text, number integer) RETURNS text
    AS 'MODULE_PATHNAME', 'td_condition_state' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.error_detail(sqlstate text, detail text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_condition_detail' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION tdext.defer_error(sqlstate text, message text, detail text, hint text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'td_invocation_defer_error' LANGUAGE c STRICT;
CREATE FUNCTION tdext.next_request() RETURNS void
    AS 'MODULE_PATHNAME', 'td_invocation_next_request' LANGUAGE c;
