-- The ways into Teradata SQL from any session.

CREATE FUNCTION tdext.run(request text) RETURNS SETOF text
    AS 'MODULE_PATHNAME', 'td_run' LANGUAGE c STRICT ROWS 1;
COMMENT ON FUNCTION tdext.run(text) IS
    'runs Teradata statements; returns each result row as a line, with | between its columns';

CREATE FUNCTION tdext.query(request text) RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'td_run_query' LANGUAGE c STRICT;
COMMENT ON FUNCTION tdext.query(text) IS 'runs one Teradata SELECT and returns its rows';

CREATE FUNCTION tdext.translate(request text) RETURNS text
    AS 'MODULE_PATHNAME', 'td_run_translate' LANGUAGE c STRICT;
COMMENT ON FUNCTION tdext.translate(text) IS
    'the PostgreSQL text of Teradata statements, without running them';

CREATE FUNCTION tdext.describe(request text)
    RETURNS TABLE (name text, title text, type text, format text, uppercase boolean)
    AS 'MODULE_PATHNAME', 'td_run_describe' LANGUAGE c STRICT ROWS 10;
COMMENT ON FUNCTION tdext.describe(text) IS 'the result columns of one Teradata SELECT';

CREATE FUNCTION tdext.teradata_call() RETURNS language_handler
    AS 'MODULE_PATHNAME', 'td_run_no_call' LANGUAGE c;
CREATE FUNCTION tdext.teradata_inline(internal) RETURNS void
    AS 'MODULE_PATHNAME', 'td_run_inline' LANGUAGE c STRICT;
CREATE TRUSTED LANGUAGE teradata HANDLER tdext.teradata_call INLINE tdext.teradata_inline;
COMMENT ON LANGUAGE teradata IS 'Teradata SQL in DO blocks';

CREATE FUNCTION tdext.abort_if(condition boolean, message text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'td_support_abort_if' LANGUAGE c STRICT;
CREATE FUNCTION tdext.next_identity(regclass, attnum integer) RETURNS bigint
    AS 'MODULE_PATHNAME', 'td_support_next_identity' LANGUAGE c STRICT;
CREATE FUNCTION tdext.one_source_each(pairs bigint, targets bigint) RETURNS boolean
    AS 'MODULE_PATHNAME', 'td_support_one_source_each' LANGUAGE c STABLE STRICT PARALLEL SAFE;
