-- BYTEINT.  The check raises the overflow error itself, in place of a constraint violation.

CREATE FUNCTION tdext.byteint_fits(smallint) RETURNS boolean
    AS 'MODULE_PATHNAME', 'td_byteint_fits' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE DOMAIN tdext.byteint AS smallint CHECK (tdext.byteint_fits(VALUE));
COMMENT ON DOMAIN tdext.byteint IS 'BYTEINT: an integer from -128 to 127';
