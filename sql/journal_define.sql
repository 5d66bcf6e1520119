-- Journals: both spellings, inheritance, the dictionary, and who may do what.
\set SHOW_CONTEXT never
\pset format unaligned
SET client_min_messages = warning;
SET tdext.dialect = 'teradata';

CREATE DATABASE bank AS PERM = 1e6, DUAL BEFORE JOURNAL, AFTER JOURNAL, DEFAULT JOURNAL TABLE = bank.jnl;
CREATE DATABASE branch AS PERM = 1e6, DEFAULT JOURNAL TABLE = bank.jnl;
CREATE DATABASE plain AS PERM = 1e6;
CT bank.inherited (a INT);
CT bank.without, NO JOURNAL (a INT);
CT bank.half, NO BEFORE JOURNAL, LOCAL AFTER JOURNAL (a INT);
CT branch.unjournaled (a INT);
CT branch.bare, JOURNAL (a INT);
CT plain.named, BEFORE JOURNAL, NOT LOCAL AFTER JOURNAL, WITH JOURNAL TABLE = bank.jnl (a INT);
CREATE TABLE bank.copied AS bank.half WITH NO DATA;
CREATE TABLE bank.selected AS (SEL 1 AS a) WITH DATA;
CREATE GLOBAL TEMPORARY TABLE bank.template (a INT);
CREATE VOLATILE TABLE scratch AS bank.inherited WITH NO DATA;
ALTER TABLE bank.without, DUAL AFTER JOURNAL;
ALTER TABLE branch.bare, NO AFTER JOURNAL;
SEL DatabaseName, TableName, TableKind, JournalFlag FROM DBC.TablesV
WHERE DatabaseName IN ('bank', 'branch', 'plain') ORDER BY 1, 2;
SEL DatabaseName, JournalFlag FROM DBC.DatabasesV WHERE DatabaseName IN ('bank', 'branch') ORDER BY 1;
SEL * FROM DBC.Journals ORDER BY 1, 2;
SHOW TABLE plain.named;
CHECKPOINT bank.jnl, NAMED Monday;
CHECKPOINT bank.jnl;
CHECKPOINT;
SEL EventNum, TRIM(EventType), DatabaseName, TableName, CheckpointName, JournalSaved FROM DBC.EventsV ORDER BY 1;

CT plain.bad, JOURNAL (a INT);
CT plain.bad, JOURNAL, WITH JOURNAL TABLE = bank.nothing (a INT);
CT plain.bad, JOURNAL, WITH JOURNAL TABLE = bank.half (a INT);
CREATE VOLATILE TABLE bad, JOURNAL, WITH JOURNAL TABLE = bank.jnl (a INT);
CREATE GLOBAL TEMPORARY TABLE bank.bad, JOURNAL (a INT);
CHECKPOINT bank.half;
MODIFY DATABASE plain AS BEFORE JOURNAL;
MODIFY DATABASE plain AS DROP DEFAULT JOURNAL TABLE;
MODIFY DATABASE bank AS DEFAULT JOURNAL TABLE = second;
DELETE DATABASE bank;
MODIFY DATABASE bank AS DROP DEFAULT JOURNAL TABLE = jnl;
MODIFY DATABASE branch AS DROP DEFAULT JOURNAL TABLE;
ALTER TABLE branch.bare, NO JOURNAL;
DROP TABLE plain.named;
MODIFY DATABASE bank AS DROP DEFAULT JOURNAL TABLE;
MODIFY DATABASE plain AS DEFAULT JOURNAL TABLE = own, AFTER JOURNAL;
DELETE DATABASE branch;
DROP DATABASE branch;
DROP DATABASE bank;
DROP DATABASE plain;
DROP TABLE scratch;
RESET tdext.dialect;

-- PostgreSQL's spelling.
CREATE ROLE regress_keeper;
CREATE ROLE regress_clerk;
CREATE SCHEMA jd AUTHORIZATION regress_keeper;
CREATE SCHEMA jd_other AUTHORIZATION regress_clerk;
GRANT USAGE ON SCHEMA jd TO PUBLIC;
SET ROLE regress_keeper;
SET search_path = jd;
SELECT tdext.create_journal('jd', 'log');
CREATE TABLE pay (id serial, clerk name, amount int) USING tdext
  WITH (primary_index = 'id', before_journal = true, after_journal = 'dual');
CREATE TABLE shown (amount int);
SELECT table_name, before_journal, after_journal, journal_table FROM tdext.tables WHERE schema_name = 'jd' ORDER BY 1;
INSERT INTO pay (clerk, amount) VALUES ('regress_clerk', 1), ('other', 2), ('other', 3);
SELECT lastval();
DELETE FROM pay WHERE amount = 1;
INSERT INTO shown VALUES (3);
CREATE TABLE bad (a int) USING tdext WITH (before_journal = 'local');
CREATE UNLOGGED TABLE bad (a int) USING tdext WITH (after_journal);
CREATE MATERIALIZED VIEW bad USING tdext WITH (after_journal) AS SELECT 1;
ALTER TABLE pay SET UNLOGGED;

-- The journal is no table to change.
INSERT INTO log (part, kind, restored) VALUES (0, 'checkpoint', false);
DELETE FROM log;
TRUNCATE log;
CREATE INDEX ON log (event);
ALTER TABLE log ADD x int;
ALTER TABLE log SET (primary_index = 'event');
ALTER TABLE log RESET (is_journal);
SELECT tdext.drop_journal('log');
DROP TABLE log CASCADE;

-- A stranger can do nothing.
SET ROLE regress_clerk;
SELECT * FROM tdext.history(NULL::pay);
SELECT tdext.checkpoint('log');
SELECT tdext.delete_journal('log', 'saved');
SELECT tdext.saved_journal('log');
SELECT tdext.restore_journal('log', 'shown');
SELECT tdext.rollback('pay', dry_run => true);
SELECT tdext.journal_position('pay');
SELECT tdext.begin_restore('pay', NULL);
SELECT tdext.create_journal('jd_other', 'log'), tdext.set_journal_defaults('jd', 'no');
SELECT count(*) FROM tdext.journal_events;
CREATE TABLE jd_other.t (a int) USING tdext WITH (after_journal, journal_table = 'jd.log');

-- Nobody's table is journaled unasked where another user could read the images.
SET ROLE regress_keeper;
GRANT CREATE ON SCHEMA jd TO regress_clerk;
SELECT tdext.set_journal_defaults('jd', after_journal => 'on');
SET ROLE regress_clerk;
CREATE TABLE private (a int) USING tdext;
CREATE TABLE private (a int) USING tdext WITH (before_journal = false, after_journal = false);
SELECT after_journal FROM tdext.tables WHERE relid = 'private'::regclass;
DROP TABLE private;

-- A reader sees the history that the policies allow, and no image in the journal itself.
SET ROLE regress_keeper;
GRANT SELECT ON ALL TABLES IN SCHEMA jd TO regress_clerk;
GRANT INSERT ON pay, log TO regress_clerk;
ALTER TABLE pay ENABLE ROW LEVEL SECURITY;
SET ROLE regress_clerk;
SELECT change, image FROM tdext.history(NULL::pay);
SET ROLE regress_keeper;
CREATE POLICY own ON pay USING (clerk = current_user OR EXISTS (SELECT FROM shown WHERE amount = pay.amount));
SELECT count(*) FROM tdext.history(NULL::pay);
SET ROLE regress_clerk;
INSERT INTO pay VALUES (9, current_user, 9);
SELECT change, image FROM tdext.history(NULL::pay) ORDER BY event, (image).id;
SELECT count(*) FROM log;
SET row_security = off;
SELECT count(*) FROM tdext.history(NULL::pay);
RESET row_security;

-- A copy of the definition has a history of its own, and a position opens no other.
CREATE TABLE jd_other.twin (LIKE pay INCLUDING CONSTRAINTS) USING tdext;
SELECT journal_table, (SELECT count(*) FROM tdext.history(NULL::jd_other.twin)) FROM tdext.tables WHERE table_name = 'twin';
SELECT tdext.begin_restore('jd_other.twin', regexp_replace(tdext.journal_position('pay'), ' [0-9]+:.*', ''));
SELECT * FROM tdext.rollforward('jd_other.twin', dry_run => true);
SET ROLE regress_keeper;
SELECT tdext.checkpoint('log', with_save => true) > 0;
SELECT count(*) FROM tdext.saved_journal('log');

-- The policy that marks a table as journaled comes and goes with its journaling.
CREATE TABLE marked (a int) USING tdext;
DROP POLICY tdext_journaled ON marked;
SELECT after_journal FROM tdext.tables WHERE relid = 'marked'::regclass;
ALTER TABLE marked SET (before_journal);
SELECT policyname, permissive, qual FROM pg_policies WHERE tablename = 'marked';
ALTER TABLE marked SET ACCESS METHOD heap;
SELECT count(*) FROM pg_policies WHERE tablename = 'marked';

-- Bad arguments.
SELECT tdext.checkpoint(NULL);
SELECT tdext.checkpoint('log', '');
SELECT tdext.checkpoint('shown');
SELECT tdext.checkpoint(0);
SELECT tdext.delete_journal('log', 'active');
SELECT tdext.roll('{pay}', 'sideways');
SELECT tdext.roll('{pay, NULL}', 'back');
SELECT tdext.rollback(NULL);
SELECT tdext.rollback('shown');
SELECT tdext.history(1);
SELECT tdext.guard_journal();
BEGIN READ ONLY;
SELECT * FROM tdext.rollback('pay', dry_run => true);
SELECT * FROM tdext.rollback('pay');
ROLLBACK;

RESET ROLE;
DROP SCHEMA jd, jd_other CASCADE;
DROP ROLE regress_keeper, regress_clerk;
