
CREATE FUNCTION tdext.handler(internal) RETURNS table_am_handler
LANGUAGE c AS 'MODULE_PATHNAME', 'td_am_handler';

CREATE ACCESS METHOD tdext TYPE TABLE HANDLER tdext.handler;
COMMENT ON ACCESS METHOD tdext IS 'a heap delta and column containers';

CREATE FUNCTION tdext.pack(regclass) RETURNS void
LANGUAGE c STRICT VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'td_pack_sql';
COMMENT ON FUNCTION tdext.pack(regclass) IS 'packs the delta and merges runs now';
