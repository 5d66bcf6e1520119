-- Both return how many rows left the table.
CREATE FUNCTION tdext.alter_ranges(tbl regclass, changes text, with_delete boolean DEFAULT false,
                                   with_insert regclass DEFAULT NULL) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'td_sql_alter_ranges';
CREATE FUNCTION tdext.to_current(tbl regclass, with_delete boolean DEFAULT false,
                                 with_insert regclass DEFAULT NULL) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'td_sql_to_current';
