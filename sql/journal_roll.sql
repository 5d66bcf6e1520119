-- Journals: every write path is captured, and rolls bring back the rows of each checkpoint.
\set SHOW_CONTEXT never
\pset format unaligned
SET client_min_messages = warning;
CREATE SCHEMA jr;
SET search_path = jr;
SELECT tdext.create_journal('jr', 'log');
SELECT tdext.set_journal_defaults('jr', before_journal => 'single', after_journal => 'single');

CREATE TABLE copies (checkpoint text, of_table regclass, contents text[]);
CREATE FUNCTION contents(of_table regclass) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  result text[];
BEGIN
  EXECUTE format('SELECT ARRAY(SELECT r::text COLLATE "C" FROM %s r ORDER BY 1)', of_table) INTO result;
  RETURN result;
END $$;
CREATE VIEW journaled AS SELECT relid FROM tdext.tables WHERE journal_table = 'log'::regclass;
CREATE PROCEDURE mark(name text) LANGUAGE sql AS $$
  SELECT tdext.checkpoint('log', name);
  INSERT INTO copies SELECT name, relid, contents(relid) FROM journaled $$;
CREATE FUNCTION differing(name text) RETURNS text LANGUAGE sql RETURN (
  SELECT coalesce(string_agg(of_table::text, ', ') FILTER (WHERE contents <> contents(of_table)), 'none')
         || ' of ' || count(*)
  FROM copies WHERE checkpoint = name);

CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (day date, m mood);
CREATE TABLE keyed (id int PRIMARY KEY, gone int, n numeric, note text UNIQUE)
  USING tdext WITH (primary_index = 'id');
CREATE TABLE loose (a int, b tdext.varchar_ci(10), c numeric) USING tdext;
CREATE TABLE once (a int, b int) USING tdext WITH (primary_index = 'a', multiset = false);
CREATE TABLE ranged (id int, k int) USING tdext
  WITH (primary_index = 'id', partition_by = 'RANGE_N(k BETWEEN 0 AND 9 EACH 1)');
CREATE TABLE odd (id int, j json, p point, m mood, r pair[], c regclass, f float8[],
                  g int GENERATED ALWAYS AS (id * 2) STORED) USING tdext WITH (primary_index = 'id');
ALTER TABLE keyed DROP gone;
CALL mark('empty');

-- Loads, single rows, and values that compare equal without being the same.
INSERT INTO keyed SELECT i, i / 4.0, 'note ' || i FROM generate_series(1, 3000) i;
INSERT INTO loose SELECT i % 500, 'x', 1 FROM generate_series(1, 3000) i;
INSERT INTO loose VALUES (1, 'X', 1), (1, 'x ', 1), (1, 'x', 1.00), (NULL, NULL, 'NaN'), (2, 'y', 1e40);
INSERT INTO once SELECT i % 1500, 0 FROM generate_series(1, 4000) i;
INSERT INTO ranged SELECT i, i % 10 FROM generate_series(1, 3000) i;
INSERT INTO odd SELECT i, '{"a":  1}', point(i, 0.1), 'glad', ARRAY[('2024-02-03', 'sad')::pair], 'jr.loose',
                       '{0.30000000000000004,NULL}' FROM generate_series(1, 1100) i;
COPY once FROM stdin;
-1	1
-2	\N
\.
CALL mark('loaded');

BEGIN;
SET LOCAL DateStyle = 'German';
SET LOCAL extra_float_digits = -5;
UPDATE keyed SET n = -n WHERE id % 100 = 0;
UPDATE keyed SET id = -id, note = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 70) i) WHERE id = 7;
SAVEPOINT s;
DELETE FROM keyed WHERE id > 10;
TRUNCATE loose;
SELECT count(*) FROM tdext.history(NULL::loose) WHERE change = 'truncate';
ROLLBACK TO s;
INSERT INTO keyed VALUES (8, 0, 'new'), (4000, 0, 'newer') ON CONFLICT (id) DO UPDATE SET n = 88;
MERGE INTO once USING (VALUES (3), (9999)) v (a) ON once.a = v.a
  WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (v.a, 5);
DELETE FROM loose WHERE c::text = '1.00' OR a = 3;
UPDATE loose SET b = 'X' WHERE a = 4;
UPDATE odd SET j = '[]', m = 'sad' WHERE id <= 3;
COMMIT;
BEGIN;
DELETE FROM once;
ROLLBACK;
SELECT tdext.alter_ranges('ranged', 'DROP RANGE BETWEEN 0 AND 4 EACH 1', true);
SELECT tdext.alter_ranges('ranged', 'ADD RANGE BETWEEN 0 AND 4 EACH 1');
CALL mark('changed');

-- Changes that are applied as a set.
BEGIN;
UPDATE once SET b = 7 WHERE a > 100;
DELETE FROM loose WHERE a > 100;
MERGE INTO keyed USING generate_series(2000, 3500) i ON id = i
  WHEN MATCHED THEN UPDATE SET n = 0 WHEN NOT MATCHED THEN INSERT VALUES (i, 1, i);
SELECT change, count(*) FROM tdext.history(NULL::once) WHERE change ~ 'update' GROUP BY 1 ORDER BY 1;
SELECT * FROM tdext.rollback_database('jr', 'changed') ORDER BY table_name::text;
SELECT differing('changed');
ROLLBACK;

-- Moves are no changes.
SELECT tdext.pack(relid) FROM journaled \g /dev/null
VACUUM FULL loose;
ALTER TABLE once SET (primary_index = 'b, a');
SELECT count(*) FROM tdext.rollback_database('jr', 'changed', dry_run => true) WHERE deleted + inserted > 0;
TRUNCATE loose, odd;
INSERT INTO loose VALUES (1, 'last', 1);
CALL mark('truncated');

SELECT change, count(*) FROM tdext.history(NULL::once) GROUP BY 1 ORDER BY 1;
SELECT change, (image).id, (image).n, length((image).note), changed_by = session_user AS mine
FROM tdext.history(NULL::keyed) WHERE (image).id IN (8, 100) ORDER BY (image).id, event, change DESC;
SELECT change, image FROM tdext.history(NULL::odd) WHERE (image).id = 1;

-- A dry run counts, and changes nothing.
SELECT * FROM tdext.rollback_database('jr', 'LOADED', dry_run => true) ORDER BY table_name::text;
SELECT differing('truncated');
SELECT * FROM tdext.rollback_database('jr', 'loaded') ORDER BY table_name::text;
SELECT differing('loaded');
SET enable_seqscan = off;
SELECT id, n FROM keyed WHERE note IN ('note 7', 'note 100', 'newer') ORDER BY id;
RESET enable_seqscan;
SELECT sum(deleted), sum(inserted) FROM tdext.rollforward_database('jr', 'changed');
SELECT differing('changed');
SELECT sum(deleted), sum(inserted) FROM tdext.rollback_database('jr', 'empty');
SELECT differing('empty');
SELECT sum(deleted), sum(inserted) FROM tdext.rollforward_database('jr');
SELECT differing('truncated');
SELECT sum(deleted), sum(inserted) FROM tdext.rollforward_database('jr');
SELECT count(*) FROM journaled, tdext.check_table(relid);

-- Without a checkpoint, a roll goes back to the start of the journal, or of the table's journaling.
SELECT * FROM tdext.rollback('once');
CREATE TABLE late USING tdext WITH (before_journal = no, after_journal = no) AS SELECT 1 AS a;
ALTER TABLE late SET (before_journal);
INSERT INTO late VALUES (2);
SELECT * FROM tdext.rollback('late');
\set VERBOSITY terse
SELECT * FROM tdext.rollback('late', 'loaded');
\set VERBOSITY default
SELECT * FROM tdext.rollforward('late');
BEGIN;
CREATE TABLE guarded (a int) USING tdext WITH (fallback, before_journal = no, after_journal = no);
INSERT INTO guarded VALUES (1);
ALTER TABLE guarded SET (before_journal);
INSERT INTO guarded VALUES (2);
SELECT change, image FROM tdext.history(NULL::guarded);
ROLLBACK;
CREATE TABLE made USING tdext WITH (primary_index = 'a', multiset = false) AS SELECT i % 2 AS a FROM generate_series(1, 5) i;
SELECT * FROM tdext.rollback('made', 'loaded');

-- The last checkpoint of a name going back, the first going forward, or the one of an event.
INSERT INTO made VALUES (1);
SELECT tdext.checkpoint('log', 'twice') AS first \gset
INSERT INTO made VALUES (2);
SELECT tdext.checkpoint('log', 'twice') > :first;
INSERT INTO made VALUES (3);
SELECT * FROM tdext.rollback('made', 'twice');
SELECT * FROM tdext.rollback('made', event => :first);
SELECT * FROM tdext.rollback('made', 'empty');
SELECT * FROM tdext.rollforward('made', 'twice');
SELECT * FROM tdext.rollforward('made', 'loaded');
SELECT * FROM tdext.rollback('made', 'never');
SELECT * FROM tdext.rollback('made', 'loaded', 0);

-- Constraints hold, or nothing changes.
CREATE TABLE child (id int REFERENCES keyed) USING tdext;
INSERT INTO child VALUES (4000);
SELECT * FROM tdext.rollback('keyed', 'loaded');
BEGIN;
SELECT * FROM tdext.roll('{keyed, child}', 'back', 'loaded');
ROLLBACK;
DROP TABLE child;
ALTER TABLE loose ADD CHECK (a <> 499);
SELECT * FROM tdext.roll('{keyed, loose}', 'back', 'loaded');
ALTER TABLE loose DROP CONSTRAINT loose_a_check;
INSERT INTO made VALUES (5);
ALTER TABLE late SET (after_journal);
INSERT INTO late VALUES (1);
CALL mark('doubled');
DELETE FROM late;
ALTER TABLE late ADD UNIQUE (a) DEFERRABLE;
SELECT * FROM tdext.rollback('late', 'doubled');
SELECT differing('doubled');

-- No roll crosses a change of columns, though history does; a new name is none.
\set VERBOSITY terse
ALTER TABLE made RENAME a TO b;
ALTER TABLE made RENAME TO renamed;
SELECT * FROM tdext.rollback('renamed', 'twice', dry_run => true);
ALTER TABLE renamed RENAME b TO a;
ALTER TABLE renamed ADD c int DEFAULT 7;
SELECT * FROM tdext.rollback('renamed', 'doubled');
CALL mark('wider');
DELETE FROM renamed WHERE a = 5;
SELECT change, image FROM tdext.history(NULL::renamed) WHERE (image).a = 5;
SELECT * FROM tdext.rollback('renamed', 'wider');
ALTER TABLE renamed ALTER c TYPE int USING c + 1;
SELECT * FROM tdext.rollback('renamed', 'wider');

-- The daily cycle, and recovery from it.
CREATE TABLE daily (id int GENERATED ALWAYS AS IDENTITY, day int) USING tdext WITH (primary_index = 'id');
INSERT INTO daily (day) VALUES (0);
CREATE TABLE archive AS SELECT *, tdext.journal_position('daily') AS position FROM daily;
SELECT * FROM tdext.saved_journal('log');
INSERT INTO daily (day) VALUES (1);
SELECT tdext.checkpoint('log', 'night', with_save => true) > 0;
INSERT INTO daily (day) VALUES (2);
CREATE TABLE day1 AS SELECT * FROM tdext.saved_journal('log');
SELECT tdext.delete_journal('log', 'saved');
SELECT area, kind, checkpoint_name FROM tdext.journal_events WHERE journal = 'log'::regclass ORDER BY kind;
SELECT * FROM tdext.rollback('keyed', 'loaded');
SELECT * FROM tdext.rollback('daily', dry_run => true);
UPDATE daily SET day = -1 WHERE day = 0;
SELECT tdext.checkpoint('log', 'night', with_save => true) > 0;
CREATE TABLE day2 AS SELECT * FROM tdext.saved_journal('log');
SELECT tdext.delete_journal('log', 'saved');
INSERT INTO daily (day) VALUES (3);

CREATE PROCEDURE restore() LANGUAGE sql AS $$
  SELECT tdext.begin_restore('daily', position) FROM archive;
  TRUNCATE daily RESTART IDENTITY;
  INSERT INTO daily OVERRIDING SYSTEM VALUE SELECT id, day FROM archive $$;
CALL restore();
SELECT * FROM tdext.rollforward('daily');
SELECT * FROM tdext.rollforward('daily', area => 'restored');
SELECT tdext.restore_journal('log', 'day2');
SELECT * FROM tdext.rollforward('daily', area => 'restored');
SELECT tdext.restore_journal('log', 'day1');
SELECT * FROM tdext.rollforward('daily', area => 'restored');
SELECT * FROM tdext.rollforward('daily', area => 'restored');
SELECT tdext.restore_journal('log', 'day2');
SELECT * FROM tdext.rollforward('daily', 'night', area => 'restored');
SELECT * FROM tdext.rollforward('daily');
INSERT INTO daily (day) VALUES (4);
SELECT * FROM daily ORDER BY id;
SELECT * FROM tdext.rollback('daily', area => 'restored');
SELECT * FROM daily ORDER BY id;
CALL restore();
INSERT INTO daily OVERRIDING SYSTEM VALUE VALUES (9, 9);
SELECT * FROM tdext.rollforward('daily', area => 'restored');

-- Damaged images and rows that are missing are refused.
CALL restore();
CREATE TABLE bad AS SELECT * FROM day1;
UPDATE bad SET images = substr(images, 1, length(images) - 1);
SELECT tdext.restore_journal('log', 'bad');
SELECT * FROM tdext.rollforward('daily', area => 'restored');
UPDATE bad SET images = set_byte(images, 0, 99);
SELECT tdext.restore_journal('log', 'bad');
SELECT * FROM tdext.rollforward('daily', area => 'restored');
DELETE FROM bad WHERE kind = 'save';
SELECT tdext.restore_journal('log', 'bad');
SELECT tdext.restore_journal('log', 'day1');
BEGIN;
SELECT tdext.begin_restore('daily', position) FROM archive;
DELETE FROM daily;
SELECT * FROM tdext.rollforward('daily', area => 'restored');
SELECT tdext.restore_journal('log', 'day2');
SELECT * FROM tdext.rollforward('daily', area => 'restored');
ROLLBACK;
SELECT tdext.begin_restore('daily', '1 nonsense');
SELECT tdext.delete_journal('log', 'restored');
SELECT count(*) FROM log WHERE restored;

-- No damage to a batch of rows or of a container does worse than raise an error.
CREATE TABLE fuzzed (id int, n numeric, t text, d date, u uuid) USING tdext;
CREATE TABLE origin AS SELECT tdext.journal_position('fuzzed') AS position;
INSERT INTO fuzzed SELECT i, i * 1.5, 'v' || i % 7, '2024-01-01'::date + i, NULL FROM generate_series(1, 1000) i;
INSERT INTO fuzzed VALUES (0, 1e30, 'one', NULL, '00000000-0000-0000-0000-000000000001');
SELECT tdext.checkpoint('log', with_save => true) > 0;
CREATE TABLE sound AS SELECT * FROM tdext.saved_journal('log');
SELECT tdext.begin_restore('fuzzed', position), setseed(0.25) FROM origin;
DO $$
DECLARE
  refused int := 0;
BEGIN
  FOR i IN 1..25 LOOP
    BEGIN
      DELETE FROM bad;
      INSERT INTO bad SELECT * FROM sound;
      UPDATE bad SET images = set_byte(images, (random() ^ 3 * (length(images) - 1))::int, (random() * 255)::int);
      PERFORM tdext.restore_journal('log', 'bad');
      PERFORM tdext.rollforward('fuzzed', area => 'restored', dry_run => true);
    EXCEPTION WHEN data_corrupted OR data_exception OR feature_not_supported OR object_not_in_prerequisite_state THEN
      refused := refused + 1;
    END;
  END LOOP;
  ASSERT refused > 0;
END $$;

-- A partitioned table stands for its partitions, and a Teradata session reads history too.
CREATE TABLE parted (a int, b int) PARTITION BY LIST (a);
CREATE TABLE part1 PARTITION OF parted FOR VALUES IN (1) USING tdext WITH (before_journal);
CREATE TABLE part2 PARTITION OF parted FOR VALUES IN (2) USING tdext WITH (before_journal);
INSERT INTO parted SELECT 1, i FROM generate_series(1, 2000) i;
SELECT tdext.checkpoint('log', 'parted') > 0;
UPDATE parted SET a = 2 WHERE b % 100 = 0;
SET tdext.dialect = 'teradata';
SELECT change, sum((image).b) FROM tdext.history(NULL::jr.part2) GROUP BY 1;
SET tdext.dialect = 'postgres';
SELECT * FROM tdext.rollback('parted', 'parted');
SELECT a, count(*) FROM parted GROUP BY 1;

DROP SCHEMA jr CASCADE;
