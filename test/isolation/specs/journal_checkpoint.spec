# A checkpoint never splits a transaction, and a roll excludes writers but not readers.

setup
{
	CREATE SCHEMA jc;
	SELECT tdext.create_journal('jc', 'log');
	CREATE TABLE jc.t (a int) USING tdext WITH (primary_index = 'a', before_journal, after_journal);
	CREATE TABLE jc.archive (a int, position text);
	INSERT INTO jc.t VALUES (1);
}

teardown { DROP SCHEMA jc CASCADE; }

session writer
step begin_write { BEGIN; INSERT INTO jc.t VALUES (2); }
step flush { SELECT count(*) FROM tdext.history(NULL::jc.t); }
step write { INSERT INTO jc.t VALUES (3); }
step commit_write { COMMIT; }

session keeper
step begin_keep { BEGIN; }
step begin_old { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM jc.t; }
step mark { SELECT tdext.checkpoint('jc.log', 'c') > 0 AS marked; }
step mark_at_once { SELECT tdext.checkpoint('jc.log', 'c', wait => false) > 0 AS marked; }
step roll_back { SELECT deleted, inserted FROM tdext.rollback('jc.t', 'c'); }
step commit_keep { COMMIT; }
step archive { INSERT INTO jc.archive SELECT a, tdext.journal_position('jc.t') FROM jc.t; }
step restore
{
	SELECT FROM tdext.begin_restore('jc.t', (SELECT min(position) FROM jc.archive));
	DELETE FROM jc.t;
	INSERT INTO jc.t SELECT a FROM jc.archive;
	SELECT deleted, inserted FROM tdext.rollforward('jc.t');
}

session other
step read { SELECT a FROM jc.t ORDER BY a; }
step write_other { INSERT INTO jc.t VALUES (4); }

# It waits for writers, whose changes come before it.
permutation begin_write mark write commit_write roll_back read

# Without waiting, a transaction that is open comes after it as a whole.
permutation begin_write mark_at_once write commit_write roll_back read

# Unless that has numbered an event already.
permutation begin_write flush mark_at_once write commit_write roll_back read

# Nobody commits a change until the checkpoint's transaction ends.
permutation begin_keep mark write commit_keep roll_back read

# A roll waits for a writer and undoes its change, whatever its own snapshot.
permutation mark begin_old begin_write roll_back commit_write read write commit_keep read

# An archive misses an event that is numbered before one that it sees; the roll makes up for it.
permutation begin_write flush write_other archive commit_write restore read
