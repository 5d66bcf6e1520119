-- UNIQUE PRIMARY INDEX and SET, on every way in.
CALL twin.reset();
SET search_path = t, public;
SET default_table_access_method = tdext;
CREATE FUNCTION stored(statement text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE n bigint;
BEGIN
  EXECUTE statement;
  GET DIAGNOSTICS n = ROW_COUNT;
  RETURN n;
END $$;

-- Keys 1 to 20,000 are packed and key 0 is in the delta.
CREATE TABLE u (k int, v text) WITH (unique_primary_index = 'k');
INSERT INTO u SELECT i, 'v' FROM generate_series(1, 20000) i;
SELECT tdext.pack('u');
INSERT INTO u VALUES (0, 'v'), (NULL, 'v');
INSERT INTO u VALUES (7, 'packed');
INSERT INTO u VALUES (0, 'delta');
INSERT INTO u VALUES (NULL, 'null');
INSERT INTO u VALUES (-1, 'twice'), (-1, 'twice');
UPDATE u SET k = 8 WHERE k = 7;
UPDATE u SET k = 8 WHERE k = 0;
MERGE INTO u USING (VALUES (-5)) s(k) ON u.k = s.k WHEN NOT MATCHED THEN INSERT VALUES (9, 'merged');
\set VERBOSITY sqlstate
INSERT INTO u SELECT i, 'overlaps packed' FROM generate_series(20000, 40000) i;
INSERT INTO u SELECT i, 'overlaps delta' FROM generate_series(-20000, 0) i;
INSERT INTO u SELECT 30000 + i % 19999, 'overlaps itself' FROM generate_series(1, 20000) i;
COPY u FROM stdin;
-1	new
5	old
\.
\set VERBOSITY default
SELECT count(*) FROM u;

-- A key is free again once its row is deleted, changed or rolled back.
BEGIN;
DELETE FROM u WHERE k = 1;
UPDATE u SET k = -2 WHERE k = 2;
SAVEPOINT s;
INSERT INTO u VALUES (1, 'undone'), (2, 'undone');
INSERT INTO u SELECT i, 'undone' FROM generate_series(20001, 40000) i;
DELETE FROM u WHERE k = 3;
ROLLBACK TO s;
INSERT INTO u VALUES (1, 'again'), (2, 'again'), (20001, 'again');
INSERT INTO u VALUES (3, 'never deleted');
ROLLBACK;
DELETE FROM u WHERE k > 100;
SELECT stored($$INSERT INTO u SELECT i, 'again' FROM generate_series(101, 20000) i$$);

-- An UPDATE may pass through duplicates.  ON CONFLICT DO NOTHING needs no other index.
SELECT stored('UPDATE u SET k = k + 1 WHERE k > 19000'), stored('UPDATE u SET k = 3 - k WHERE k IN (1, 2)');
WITH changed AS (UPDATE u SET k = 5 WHERE k = 6) SELECT 1;
INSERT INTO u VALUES (5, 'skipped'), (-7, 'new'), (-7, 'skipped') ON CONFLICT DO NOTHING RETURNING *;
SELECT count(*), count(DISTINCT k) FROM u;

-- A trigger or a generated column changes a key that the statement does not name.
CREATE TABLE derived (v int, k int GENERATED ALWAYS AS (v / 2) STORED) WITH (unique_primary_index = 'k');
CREATE TABLE triggered (v int, k int) WITH (unique_primary_index = 'k');
CREATE FUNCTION halve() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.k := NEW.v / 2; RETURN NEW; END';
CREATE TRIGGER halve BEFORE INSERT OR UPDATE ON triggered FOR EACH ROW EXECUTE FUNCTION halve();
INSERT INTO derived VALUES (0), (2);
INSERT INTO triggered VALUES (0), (2);
UPDATE derived SET v = 1;
UPDATE triggered SET v = 1;

-- The key need not hold the partitioning column, and strings follow their type's case rule.
CREATE TABLE names (name tdext.varchar_ci(9), exact text, part int)
WITH (unique_primary_index = 'name, exact', partition_by = 'part');
INSERT INTO names VALUES ('al', 'x', 1), ('al', 'X', 1);
SELECT tdext.pack('names');
INSERT INTO names VALUES ('AL', 'x  ', 2);

-- Where the key does fix the partition, only that one is searched.
CREATE TABLE days (k int, day int) WITH (unique_primary_index = 'k, day', partition_by = 'day');
INSERT INTO days SELECT i % 2, 1 + i / 2 FROM generate_series(0, 1999) i;
INSERT INTO days SELECT k, day FROM generate_series(0, 2) k, unnest(ARRAY[1, 500, 1000]) day
ON CONFLICT DO NOTHING RETURNING *;

-- SET: single rows are refused, and INSERT ... SELECT drops them.
CREATE TABLE s (k int, n numeric, j json, twice int GENERATED ALWAYS AS (k * 2) STORED)
WITH (primary_index = 'k', multiset = false);
INSERT INTO s VALUES (1, 1.0, '{}'), (1, NULL, NULL), (1, 1.0, '{ }');
INSERT INTO s VALUES (1, 1.00, '{}');
INSERT INTO s VALUES (1, NULL, NULL);
UPDATE s SET n = 1, j = '{}' WHERE n IS NULL;
INSERT INTO s SELECT * FROM (VALUES (1, 1, '{}'::json), (2, 2, '[]'), (2, 2, '[]')) v RETURNING *;
SELECT stored($$INSERT INTO s SELECT i % 3, i % 2, '{}' FROM generate_series(1, 50) i$$);
SELECT stored($$INSERT INTO s SELECT i % 10, i % 15000, '{}' FROM generate_series(1, 20000) i$$);
SELECT stored($$INSERT INTO s SELECT i % 10, i, '{}' FROM generate_series(5000, 25000) i$$);
SELECT tdext.pack('s');
INSERT INTO s VALUES (3, 24003, '{}');
\set VERBOSITY sqlstate
COPY s FROM stdin;
3	24003	{}
\.
\set VERBOSITY default
SELECT count(*), count(DISTINCT (k, n, j::text)) FROM s;

-- In ANSI mode a duplicate is always an error.
SET tdext.session_mode = ansi;
INSERT INTO s SELECT 3, 24003, '{}';
CREATE TABLE strict WITH (primary_index = 'k', multiset = false) AS SELECT 1 AS k FROM generate_series(1, 2);
RESET tdext.session_mode;

-- A dropped row fires no AFTER trigger and troubles no secondary index.
CREATE TABLE su (k int, v int UNIQUE) WITH (unique_primary_index = 'k', multiset = false);
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS
$$BEGIN RAISE NOTICE '% %', TG_WHEN, NEW; RETURN NEW; END$$;
SELECT stored('INSERT INTO su SELECT i % 3000, i % 3000 FROM generate_series(1, 6000) i');
CREATE TRIGGER a AFTER INSERT ON su FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER b BEFORE INSERT ON su FOR EACH ROW EXECUTE FUNCTION announce();
INSERT INTO su SELECT i, i FROM generate_series(2999, 3000) i;
INSERT INTO su SELECT 1, -1;

-- A load into a SET table indexes only the rows that it keeps.
CREATE TABLE sl (k int, v int UNIQUE) WITH (primary_index = 'k', multiset = false);
SELECT stored('INSERT INTO sl SELECT i % 3, i % 1500 FROM generate_series(1, 3000) i');
SELECT stored('INSERT INTO sl SELECT i % 3, i FROM generate_series(1000, 2999) i');
SELECT count(*), count(*) FILTER (WHERE ctid >= '(2147483648,0)') AS packed FROM sl;
SELECT * FROM tdext.check_table('sl');
\set VERBOSITY sqlstate
INSERT INTO sl SELECT 4, i FROM generate_series(2999, 4000) i;
\set VERBOSITY default

-- Rows of one primary index value that differ only in a string, a decimal or json.
CREATE TABLE skewed (k int, s tdext.varchar_ci(9), n numeric, j json) WITH (primary_index = 'k', multiset = false);
SELECT stored($$INSERT INTO skewed SELECT 1, 's' || i % 7, i % 11 / 2.0, to_json(i % 13) FROM generate_series(1, 2000) i$$);
SELECT stored($$INSERT INTO skewed SELECT 1, 's', 1, to_json(i) FROM generate_series(1, 20000) i$$);
INSERT INTO skewed VALUES (1, 'S3 ', 1.5, '3');
INSERT INTO skewed VALUES (1, 's', 1.00, '19999');
INSERT INTO skewed VALUES (1, 's', 1, '19999 '), (1, NULL, 1, '19999');

-- An UPDATE of many such rows is checked in one pass at its end.
SELECT stored($$UPDATE skewed SET j = to_json(j::text::int + 1) WHERE s = 's' AND j::text ~ '^(1[5-9]|20)...$'$$);
\set VERBOSITY sqlstate
UPDATE skewed SET j = to_json(CASE j::text WHEN '7777' THEN 1 ELSE -j::text::int END) WHERE s = 's' AND j::text::int BETWEEN 5000 AND 7777;
UPDATE skewed SET j = to_json(CASE j::text WHEN '7777' THEN 20001 ELSE -j::text::int END) WHERE s = 's' AND j::text::int BETWEEN 5000 AND 7777;
\set VERBOSITY default

-- Each INSERT of a statement follows its own rule, also through a partitioned parent.
WITH other AS (INSERT INTO sl SELECT 1, 1) INSERT INTO sl VALUES (2, 2);
WITH other AS (INSERT INTO sl VALUES (0, -3)) INSERT INTO sl SELECT 2, 2;
CREATE TABLE parent (k int, v int) PARTITION BY LIST (v);
CREATE TABLE child_set (v int, k int) WITH (primary_index = 'k', multiset = false);
ALTER TABLE parent ATTACH PARTITION child_set FOR VALUES IN (0);
CREATE TABLE child_unique PARTITION OF parent FOR VALUES IN (1) WITH (unique_primary_index = 'k', multiset = false);
CREATE TABLE child_heap PARTITION OF parent FOR VALUES IN (2) USING heap;
INSERT INTO parent SELECT i % 2, i % 3 FROM generate_series(1, 12) i;
INSERT INTO parent VALUES (0, 0), (0, 1), (2, 1) ON CONFLICT DO NOTHING;
INSERT INTO parent VALUES (0, 0);
SELECT v, count(*) FROM parent GROUP BY v ORDER BY v;

-- A statement that failed inside an UPDATE does not take over its checks.
CREATE TABLE never (k int CHECK (false)) USING heap;
CREATE FUNCTION fail() RETURNS int LANGUAGE sql AS 'INSERT INTO never VALUES (1) RETURNING k';
CREATE FUNCTION recover() RETURNS int LANGUAGE plpgsql AS
'BEGIN RETURN fail(); EXCEPTION WHEN check_violation THEN RETURN 8; END';
UPDATE u SET k = recover() WHERE k = 7;

-- The delta's index comes back when it is dropped, and the checks hold after it is rebuilt.
DROP INDEX u_delta_hash;
INSERT INTO u VALUES (-7, 'dropped');
DROP INDEX CONCURRENTLY u_delta_hash;
REINDEX INDEX CONCURRENTLY u_delta_hash;
INSERT INTO u VALUES (-7, 'new index');
REINDEX TABLE u;
INSERT INTO u VALUES (-7, 'reindexed');
VACUUM FULL u;
INSERT INTO u VALUES (-7, 'rewritten');

-- Values are shown only to those who could select them.
CREATE ROLE regress_unique_writer;
GRANT USAGE ON SCHEMA t TO regress_unique_writer;
GRANT INSERT ON u TO regress_unique_writer;
SET ROLE regress_unique_writer;
INSERT INTO u VALUES (5, 'hidden');
SELECT tdext.drop_duplicate();
RESET ROLE;
CALL twin.reset();
DROP ROLE regress_unique_writer;
