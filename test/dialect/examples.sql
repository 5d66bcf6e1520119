-- Included by the tests of the Teradata dialect.  They copy lines of the form
--
--     request => result
--
-- into the view "examples", which runs each at once and reports it if it gives anything else.  A
-- result is its rows with ";" between them, "|" between columns and "_" for a blank at either end
-- of a column, or "ERROR sqlstate number".  A line without "=>" must succeed and give no rows.
\set ECHO none
CREATE TEMP VIEW examples AS SELECT ''::text AS line;

CREATE FUNCTION pg_temp.outcome(request text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  detail text;
BEGIN
  RETURN (SELECT coalesce(string_agg(coalesce(regexp_replace(
                   line, '(?<=(?:^|\|) *) | (?= *(?:\||$))', '_', 'g'), 'NULL'), ';'), '')
          FROM tdext.run(request) AS line);
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
  RETURN concat_ws(' ', 'ERROR', SQLSTATE, substring(detail FROM '^Teradata error (\d+)'))
         || E'\n' || SQLERRM;
END $$;

CREATE FUNCTION pg_temp.check_example() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  outcome text := pg_temp.outcome(split_part(NEW.line, ' =>', 1));
BEGIN
  IF split_part(outcome, E'\n', 1) <> btrim(split_part(NEW.line, ' =>', 2)) THEN
    RAISE WARNING E'%\ngives %', NEW.line, outcome;
  END IF;
  RETURN NEW;
END $$;

CREATE TRIGGER check_example INSTEAD OF INSERT ON examples
  FOR EACH ROW EXECUTE FUNCTION pg_temp.check_example();

\set examples 'COPY examples FROM STDIN (FORMAT csv, DELIMITER E''\\001'', QUOTE E''\\002'', FORCE_NOT_NULL (line))'
\set ECHO all
