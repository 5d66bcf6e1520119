\echo Use "CREATE EXTENSION tdext" to load this file. \quit

-- Loading the library fails with the remedy if the server did not preload it.
LOAD 'MODULE_PATHNAME';

CREATE SCHEMA tdext;
GRANT USAGE ON SCHEMA tdext TO PUBLIC;
COMMENT ON SCHEMA tdext IS 'functions, types and views of the tdext extension';

