-- ALTER TABLE keeps the definition and the rows in step.
CALL twin.reset();
SET search_path = t, public;
CREATE TABLE h.a (k int, b int, c varchar(9), d int, e int);
CREATE TABLE t.a (LIKE h.a) USING tdext
WITH (primary_index = 'k', partition_by = '(COLUMN ALL BUT (ROW(c, d), e), RANGE_N(b BETWEEN 0 AND 9 EACH 1))');
CREATE INDEX ON t.a (b);
SELECT twin.exec($$INSERT INTO a SELECT i, i % 10, 'c' || i, i / 2, 0 FROM generate_series(1, 2000) i$$);
SELECT tdext.pack('a');
SELECT twin.exec($$INSERT INTO a VALUES (2001, 1, 'c2001', 7, 0)$$);

-- Runs a change and tells what it did, and whether look-ups still find every row.
CREATE FUNCTION change(action text, on_heap boolean DEFAULT false, OUT rewritten boolean, OUT answers text, OUT definition text)
LANGUAGE plpgsql AS $$
DECLARE
  file oid := pg_relation_filenode('t.a');
BEGIN
  EXECUTE 'ALTER TABLE t.a ' || action;
  IF on_heap THEN
    EXECUTE 'ALTER TABLE h.a ' || action;
  END IF;
  rewritten := pg_relation_filenode('t.a') <> file;
  SELECT string_agg(DISTINCT left(twin.query('SELECT * FROM a WHERE ' || condition), 4), ' ') INTO answers
  FROM unnest(ARRAY['true', $q$k IN ('7', '2001')$q$, 'b = 1', $q$c IN ('c7', 'c2001')$q$]) condition;
  SELECT concat_ws(' ', CASE WHEN NOT multiset THEN 'set' END, index_kind, index_columns, partition_by,
                   (SELECT count(*) FROM pg_index WHERE indrelid = relid AND tdext.is_delta_index(indexrelid)))
  INTO definition FROM tdext.tables WHERE relid = 't.a'::regclass;
END $$;
\pset format unaligned
\pset tuples_only on
SELECT change('RENAME d TO renamed', true);
SELECT change('DROP renamed, DROP e', true);
SELECT change('ADD f int DEFAULT 5', true);
SELECT change('ALTER k TYPE bigint, ALTER b TYPE smallint', true);
SELECT change('ALTER k TYPE text', true);
SELECT change('SET (fallback, fillfactor = 90)');
SELECT change($$SET (unique_primary_index = 'k')$$);
SELECT change($$SET (primary_index = 'c', multiset = false, partition_by = 'CASE_N(b < 5, NO CASE)')$$);
SELECT change('ALTER c TYPE varchar(20)', true);
SELECT change('ALTER c TYPE tdext.varchar_ci(20)', true);
SELECT change('DROP f', true);
SELECT change($$SET (compression = zstd)$$);
SELECT change('RESET (partition_by, multiset, compression)');
SELECT change('RESET (primary_index)');
SELECT change($$SET (primary_amp = 'b')$$);
SELECT change('SET ACCESS METHOD heap');
SELECT relchecks FROM pg_class WHERE oid = 't.a'::regclass;
SELECT change($$SET ACCESS METHOD tdext, SET (unique_primary_index = 'k', partition_by = 'b + 1')$$);
SELECT change('SET UNLOGGED');
ALTER TABLE h.a ADD g int DEFAULT 1;
SELECT change($$ADD g int DEFAULT 1, SET (primary_index = 'k, g')$$);
ALTER TABLE h.a DROP g;
SELECT change($$DROP g, SET (primary_index = 'k')$$);
SELECT * FROM tdext.check_table('t.a');
\pset tuples_only off
\pset format aligned

-- A later subcommand finds the rows where the new definition says that they are.
CREATE TABLE tree (id int UNIQUE, parent int) USING tdext WITH (primary_index = 'parent');
INSERT INTO tree SELECT i, CASE WHEN i < 3 THEN 1000 END FROM generate_series(1, 5000) i;
ANALYZE tree;
ALTER TABLE tree SET (primary_index = 'id'), ADD FOREIGN KEY (parent) REFERENCES tree (id);

-- A change that the rows do not allow leaves the table as it was.
\set VERBOSITY terse
ALTER TABLE a SET (unique_primary_index = 'b');
ALTER TABLE a SET (partition_by = 'RANGE_N(b BETWEEN 1 AND 5)');
ALTER TABLE a ALTER b TYPE int USING -b;
ALTER TABLE a ALTER k TYPE json USING '1';
ALTER TABLE h.a SET (primary_index = 'k');
ALTER TABLE h.a SET ACCESS METHOD tdext, SET (unique_primary_index = 'b');
CREATE TABLE s (k int, n numeric, v text) USING tdext WITH (primary_index = 'k', multiset = false);
INSERT INTO s VALUES (1, 1.1, 'a'), (1, 1.2, 'a'), (1, 1.2, 'A');
ALTER TABLE s ALTER n TYPE int;
ALTER TABLE s ALTER v TYPE tdext.varchar_ci;
ALTER TABLE s DROP v;
ALTER TABLE s RESET (primary_index);
SELECT twin.query('TABLE a');

-- The definition cannot be dropped from under the table.
\set VERBOSITY default
ALTER TABLE a DROP k;
ALTER TABLE a DROP b CASCADE;
ALTER TABLE a DROP CONSTRAINT tdext_definition;
ALTER TABLE a RENAME CONSTRAINT tdext_definition TO other;
SET client_min_messages = warning;
CREATE FUNCTION bucket(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN $1 % 4 + 1;
CREATE DOMAIN key AS int;
CREATE TABLE parent (k key, v int, w int);
CREATE TABLE child () INHERITS (parent) USING tdext WITH (primary_index = 'k', partition_by = 'bucket(v)');
INSERT INTO child VALUES (1, 2, 3);
SELECT tdext.pack('child');
\set VERBOSITY terse
DROP FUNCTION bucket CASCADE;
DROP DOMAIN key CASCADE;
ALTER TABLE parent DROP k;
ALTER TABLE parent DROP w, ALTER k TYPE text;
SELECT * FROM parent WHERE k = '1' AND v = 2;
ALTER TABLE child RENAME TO grown;
SELECT indexrelid::regclass FROM pg_index WHERE indrelid = 'grown'::regclass;
CALL twin.reset();
