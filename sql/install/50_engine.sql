-- What a step evaluates in place of a scalar subquery that gave several rows.  It is volatile so
-- that nothing evaluates it ahead of the rows.
CREATE FUNCTION tdext.too_many_rows(anyelement) RETURNS anyelement
  LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'td_params_too_many_rows';
